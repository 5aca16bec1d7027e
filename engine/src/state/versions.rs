//! What is known of each remote's history: its versions, and the packs that hold them.

use std::collections::HashMap;

use jiff::Timestamp;
use memsync_providers::{Attributes, Content, Hash, Mode, RelPath, Result};
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::timeline::within;
use super::{RemoteId, State, hash_at, path_at, time_at};
use crate::lineage::{Details, Graph, Node, VersionId};

const COLUMNS: &str = "path, id, parents, time, hash, size, renamed_from, machine, modified, mode";

#[derive(Clone, Copy)]
pub(crate) struct Ancestry<'a>(pub(super) &'a State);

/// A pack that was read later has a higher one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PackId(i64);

#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownPack {
    pub id: PackId,
    pub versions: u64,
    /// Of its contents, unpacked.
    pub size: u64,
}

/// Where a version stands with its remote.
#[derive(Clone, Copy)]
pub(crate) enum Sending {
    Due,
    Done(PackId),
    /// The remote takes no packs.
    Never,
}

/// These rows are only evidence, so one that cannot be read is passed over.
fn node_at(row: &Row<'_>) -> Option<Node> {
    let read = || -> rusqlite::Result<Node> {
        let parents: Vec<u8> = row.get(2)?;
        let size = row.get::<_, Option<i64>>(5)?.unwrap_or_default().unsigned_abs();
        let content = hash_at(row, 4)?.map(|hash| Content { hash, size });
        let renamed_from = row.get::<_, Option<String>>(6)?.and_then(|path| RelPath::new(&path).ok());
        let (machine, attributes) = (row.get(7)?, attributes_at(row, 8)?);
        Ok(Node {
            id: VersionId(Hash(row.get(1)?)),
            path: path_at(row, 0)?,
            parents: parents.as_chunks().0.iter().map(|id| VersionId(Hash(*id))).collect(),
            details: time_at(row, 3)?.map(|time| Details { content, renamed_from, machine, time, attributes }),
        })
    };
    read().ok()
}

/// From the columns `modified` and `mode`.
fn attributes_at(row: &Row<'_>, index: usize) -> rusqlite::Result<Attributes> {
    let (modified, mode): (Option<i64>, Option<String>) = (row.get(index)?, row.get(index + 1)?);
    Ok(Attributes {
        modified: modified.and_then(|time| Timestamp::from_nanosecond(time.into()).ok()),
        mode: mode.as_deref().and_then(Mode::parse),
    })
}

impl Ancestry<'_> {
    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl Fn(&Row<'_>) -> Option<T>,
    ) -> Result<Vec<T>> {
        let rows: Vec<Option<T>> = self.0.rows(sql, parameters, |row| Ok(read(row)))?;
        Ok(rows.into_iter().flatten().collect())
    }

    pub fn graph(&self, path: &RelPath) -> Result<Graph<RemoteId>> {
        let sql = format!("SELECT {COLUMNS}, remote FROM versions WHERE path = ?");
        Ok(Graph::new(self.rows(&sql, [path.as_str()], |row| Some((RemoteId(row.get(10).ok()?), node_at(row)?)))?))
    }

    /// The versions of a file or of the files in a folder, in path order.
    pub fn within(&self, remote: RemoteId, path: &str) -> Result<Vec<Node>> {
        let sql = format!("SELECT {COLUMNS} FROM versions WHERE {} AND remote = ?2 ORDER BY path", within(path));
        self.rows(&sql, params![path, remote.0], node_at)
    }

    /// Those of the latest version of the file with this content, on any remote.
    pub fn attributes(&self, path: &RelPath, hash: Hash) -> Result<Attributes> {
        let sql = "SELECT modified, mode FROM versions WHERE path = ? AND hash = ? \
            ORDER BY coalesce(modified, mode) IS NULL, time DESC LIMIT 1";
        let found = self.rows(sql, params![path.as_str(), hash.0], |row| attributes_at(row, 0).ok())?;
        Ok(found.into_iter().next().unwrap_or_default())
    }

    /// The file's versions on `remote` that have the size of `content`, and other bytes.
    pub fn of_equal_size(&self, remote: RemoteId, path: &RelPath, content: Content) -> Result<Vec<Node>> {
        let sql = format!("SELECT {COLUMNS} FROM versions WHERE path = ? AND remote = ? AND size = ? AND hash != ?");
        self.rows(&sql, params![path.as_str(), remote.0, content.size.cast_signed(), content.hash.0], node_at)
    }

    /// Whether a machine has ever pushed a version of the file to `remote`.
    pub fn was_pushed(&self, remote: RemoteId, path: &RelPath) -> Result<bool> {
        let sql = "SELECT 1 FROM versions WHERE path = ? AND remote = ? AND machine IS NOT NULL LIMIT 1";
        Ok(self.0.row(sql, params![path.as_str(), remote.0], |_| Ok(()))?.is_some())
    }

    /// Whether the history of `remote` has any version of the file.
    pub fn is_on_record(&self, remote: RemoteId, path: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM versions WHERE path = ? AND remote = ? LIMIT 1";
        Ok(self.0.row(sql, params![path, remote.0], |_| Ok(()))?.is_some())
    }

    /// The attachments for which `is_on_record` holds.
    pub fn attachments_on_record(&self, remote: RemoteId) -> Result<Vec<RelPath>> {
        let sql = "SELECT DISTINCT path FROM versions WHERE remote = ?";
        self.rows(sql, [remote.0], |row| path_at(row, 0).ok().filter(RelPath::is_attachment))
    }

    /// Of two accounts of one version, it keeps the fuller, and then the earlier.
    pub fn add(&self, remote: RemoteId, node: &Node, sending: Sending) -> Result<()> {
        const SQL: &str = "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET \
            (parents, time, hash, size, renamed_from, machine, pack, modified, mode) = (excluded.parents, excluded.time, excluded.hash, \
            excluded.size, excluded.renamed_from, excluded.machine, excluded.pack, \
            coalesce(excluded.modified, modified), coalesce(excluded.mode, mode)) \
            WHERE (excluded.time IS NULL, excluded.machine IS NULL, coalesce(excluded.time, 0)) \
            <= (time IS NULL, machine IS NULL, coalesce(time, 0))";
        let parents: Vec<u8> = node.parents.iter().flat_map(|parent| parent.0.0).collect();
        let (details, content) = (node.details.as_ref(), node.content());
        let pack = match sending {
            Sending::Due => None,
            Sending::Done(pack) => Some(pack.0),
            Sending::Never => Some(0),
        };
        let row = params![
            node.path.as_str(),
            node.id.0.0,
            remote.0,
            parents,
            node.time().map(Timestamp::as_millisecond),
            content.map(|content| content.hash.0),
            content.map(|content| content.size.cast_signed()),
            details.and_then(|details| details.renamed_from.as_deref()),
            details.and_then(|details| details.machine.as_deref()),
            Timestamp::now().as_millisecond(),
            pack,
            node.attributes().modified.and_then(|time| i64::try_from(time.as_nanosecond()).ok()),
            node.attributes().mode.map(|mode| mode.to_string()),
        ];
        let is_kept = self.0.execute(SQL, row)? > 0;
        if !is_kept && let (Sending::Done(pack), Some(_)) = (sending, details) {
            // A better account that is still due stays so, or only this machine would have it.
            let sql = "UPDATE versions SET pack = ? WHERE path = ? AND id = ? AND remote = ? AND pack IS NOT NULL";
            self.0.execute(sql, params![pack.0, node.path.as_str(), node.id.0.0, remote.0])?;
        }
        Ok(())
    }

    pub fn remove(&self, remote: RemoteId, node: &Node) -> Result<()> {
        let sql = "DELETE FROM versions WHERE path = ? AND id = ? AND remote = ?";
        self.0.execute(sql, params![node.path.as_str(), node.id.0.0, remote.0]).map(drop)
    }

    /// The versions that came with packs after `pack`, each with whether its pack is still there.
    pub fn packed_after(&self, remote: RemoteId, pack: PackId) -> Result<Vec<(Node, bool)>> {
        let sql =
            format!("SELECT {COLUMNS}, pack IN (SELECT id FROM packs) FROM versions WHERE remote = ? AND pack > ?");
        self.rows(&sql, [remote.0, pack.0], |row| Some((node_at(row)?, row.get(10).ok()?)))
    }

    /// The versions that are still to be sent, in path order.
    pub fn due(&self, remote: RemoteId) -> Result<Vec<Node>> {
        let sql =
            format!("SELECT {COLUMNS} FROM versions INDEXED BY unsent WHERE pack IS NULL AND remote = ? ORDER BY path");
        self.rows(&sql, [remote.0], node_at)
    }

    /// The names of the packs that hold this content of the file, or with no content any version in the file or folder.
    pub fn packs_with(&self, remote: RemoteId, path: &str, hash: Option<Hash>) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT DISTINCT name FROM versions CROSS JOIN packs ON packs.id = pack \
             WHERE {} AND versions.remote = ?2 AND coalesce(hash = ?3, ?3 IS NULL)",
            within(path)
        );
        self.rows(&sql, params![path, remote.0, hash.map(|hash| hash.0)], |row| row.get(0).ok())
    }

    /// Whether any remote's pack holds this content of the file.
    pub fn is_packed(&self, path: &RelPath, hash: Hash) -> Result<bool> {
        let sql = "SELECT 1 FROM versions CROSS JOIN packs ON packs.id = pack WHERE path = ? AND hash = ?";
        Ok(self.0.row(sql, params![path.as_str(), hash.0], |_| Ok(()))?.is_some())
    }

    /// The versions that this machine has known since before `cutoff`, with their packs.
    pub fn seen_before(&self, remote: RemoteId, cutoff: Timestamp) -> Result<Vec<(Node, PackId)>> {
        let sql = format!("SELECT {COLUMNS}, pack FROM versions WHERE remote = ? AND seen < ?");
        self.rows(&sql, [remote.0, cutoff.as_millisecond()], |row| Some((node_at(row)?, PackId(row.get(10).ok()?))))
    }

    /// The versions of binary attachments that are in a pack, or due for one.
    pub fn attachments(&self, remote: RemoteId) -> Result<Vec<Node>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM versions WHERE remote = ? AND hash IS NOT NULL AND path NOT GLOB '*.md' \
             AND (pack IS NULL OR pack IN (SELECT id FROM packs))"
        );
        self.rows(&sql, [remote.0], |row| node_at(row).filter(|node| node.path.is_binary_attachment()))
    }

    /// By name.
    pub fn packs(&self, remote: RemoteId) -> Result<HashMap<String, KnownPack>> {
        let read = |row: &Row<'_>| {
            let (id, name, versions, size): (i64, String, i64, i64) = row.try_into().ok()?;
            Some((name, KnownPack { id: PackId(id), versions: versions.unsigned_abs(), size: size.unsigned_abs() }))
        };
        Ok(self
            .rows("SELECT id, name, versions, size FROM packs WHERE remote = ?", [remote.0], read)?
            .into_iter()
            .collect())
    }

    /// Records a pack with all that it holds.
    pub fn add_pack(&self, remote: RemoteId, name: &str, nodes: &[Node]) -> Result<()> {
        let size: u64 = nodes.iter().filter_map(Node::packed_content).map(|content| content.size).sum();
        let row = params![remote.0, name, nodes.len() as i64, size.cast_signed()];
        self.0.execute("INSERT OR REPLACE INTO packs VALUES (NULL, ?, ?, ?, ?)", row)?;
        let pack = self.0.with(|db| Ok(PackId(db.last_insert_rowid())))?;
        nodes.iter().try_for_each(|node| self.add(remote, node, Sending::Done(pack)))
    }

    pub fn forget_pack(&self, pack: PackId) -> Result<()> {
        self.0.execute("DELETE FROM packs WHERE id = ?", [pack.0]).map(drop)
    }

    pub fn passed_over(&self, path: &RelPath) -> Result<Vec<VersionId>> {
        self.rows("SELECT id FROM passed_over WHERE path = ?", [path.as_str()], |row| {
            Some(VersionId(Hash(row.get(0).ok()?)))
        })
    }

    pub fn add_passed_over(&self, path: &RelPath, id: VersionId) -> Result<()> {
        self.0.execute("INSERT OR IGNORE INTO passed_over VALUES (?, ?)", params![path.as_str(), id.0.0]).map(drop)
    }

    pub fn clear_passed_over(&self, path: &RelPath) -> Result<()> {
        self.0.execute("DELETE FROM passed_over WHERE path = ?", [path.as_str()]).map(drop)
    }
}
