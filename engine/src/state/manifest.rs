//! What is known about each remote: its identity, its baseline, its open conflicts.

use std::collections::{BTreeMap, HashSet};

use memsync_providers::{Anchor, Hash, Listing, RelPath, Result};
use rusqlite::params;

use super::history::UNLANDED;
use super::{Owner, State, name_of, path_at, variant_at};
use crate::model::ConflictKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RemoteId(pub(super) i64);

impl RemoteId {
    /// The key in `meta` for a fact about this remote.
    pub(crate) fn key(self, topic: &str) -> String {
        format!("{topic} {}", self.0)
    }
}

/// For each path, the last version that both sides had.
pub(crate) type Baseline = Listing<Hash>;

/// A conflict that an earlier run met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KnownConflict {
    pub kind: ConflictKind,
    /// A digest of the versions that a person was last shown. `None` if only unattended runs met it.
    pub shown: Option<Hash>,
}

const BASELINE_LOST: &str = "baseline lost";
const ONCE_THERE: &str = "once there";
const NEVER_SHOWN: Hash = Hash([0; 32]);

fn executable_key(remote: RemoteId, path: &str) -> String {
    format!("{} {path}", remote.key("executable"))
}

/// The part of the state that is about remotes.
#[derive(Clone, Copy)]
pub(crate) struct Manifest<'a>(pub(super) &'a State);

impl Manifest<'_> {
    pub(super) fn known_remote(&self, name: &str) -> Result<Option<RemoteId>> {
        self.0.row("SELECT id FROM remotes WHERE name = ?", [name], |row| row.get(0).map(RemoteId))
    }

    pub fn remote_id(&self, name: &str) -> Result<RemoteId> {
        match self.known_remote(name)? {
            Some(id) => Ok(id),
            None => {
                self.0.execute("INSERT INTO remotes (name) VALUES (?)", [name])?;
                let id = self.0.with(|db| Ok(RemoteId(db.last_insert_rowid())))?;
                // A database that was lost may have given this id to another remote.
                self.forget_health(id).map(|()| id)
            }
        }
    }

    /// Reads the table that every report draws on, so that damage there shows while it can be repaired.
    pub fn check_remotes(&self) -> Result<()> {
        let names: Vec<String> = self.0.rows("SELECT name FROM remotes", [], |row| row.get(0))?;
        names.iter().try_for_each(|name| self.anchor(self.remote_id(name)?).map(drop))
    }

    /// Forgets all about a remote. History stays.
    pub fn forget_remote(&self, remote: RemoteId) -> Result<()> {
        for table in ["baselines", "discards", "conflicts", "packs", "versions"] {
            self.0.execute(&format!("DELETE FROM {table} WHERE remote = ?"), [remote.0])?;
        }
        self.0.execute(
            "DELETE FROM caches WHERE owner IN (?, ?, ?, ?)",
            [Owner::Remote, Owner::PartFor, Owner::HomeNotes, Owner::HomeReferences]
                .map(|owner| owner(remote).number()),
        )?;
        for keys in [
            "unverified",
            "address",
            "slice *",
            "ahead",
            "published",
            "expired",
            "unnamed",
            "kept home",
            ONCE_THERE,
            "offered",
            "purged",
            UNLANDED,
            BASELINE_LOST,
        ] {
            self.0.execute("DELETE FROM meta WHERE key GLOB ?", [remote.key(keys)])?;
        }
        for topic in ["attachments", "plain notes", "said"] {
            self.0.remove_meta(&remote.key(topic))?;
        }
        self.0.execute("DELETE FROM meta WHERE key GLOB ?", [executable_key(remote, "*")])?;
        self.forget_health(remote)?;
        self.0.execute("DELETE FROM remotes WHERE id = ?", [remote.0]).map(drop)
    }

    /// Forgets all about a remote, but for the files that it had.
    pub fn reset_remote(&self, name: &str) -> Result<()> {
        let remote = self.remote_id(name)?;
        let mut files = self.once_there(remote)?;
        files.extend(self.baseline(remote)?);
        self.forget_remote(remote)?;
        self.0.save(&self.remote_id(name)?.key(ONCE_THERE), &files)
    }

    /// The baseline from before a reset, without the files that have been synced or settled since.
    pub fn once_there(&self, remote: RemoteId) -> Result<BTreeMap<RelPath, Hash>> {
        let mut files: BTreeMap<RelPath, Hash> = self.0.load(&remote.key(ONCE_THERE))?;
        if !files.is_empty() {
            let baseline = self.baseline(remote)?;
            files.retain(|path, _| !baseline.has(path));
            self.0.save(&remote.key(ONCE_THERE), &files)?;
        }
        Ok(files)
    }

    pub fn clear_once_there(&self, remote: RemoteId) -> Result<()> {
        self.0.save(&remote.key(ONCE_THERE), &BTreeMap::<RelPath, Hash>::new())
    }

    pub fn anchor(&self, remote: RemoteId) -> Result<Option<Anchor>> {
        let sql = "SELECT anchor_id, anchor_position FROM remotes WHERE id = ? AND anchor_id IS NOT NULL";
        self.0.row(sql, [remote.0], |row| Ok(Anchor { id: row.get(0)?, position: row.get(1)? }))
    }

    pub fn set_anchor(&self, remote: RemoteId, anchor: Option<Anchor>) -> Result<()> {
        let Some(anchor) = anchor else { return Ok(()) };
        let sql = "UPDATE remotes SET anchor_id = ?2, anchor_position = ?3 WHERE id = ?1 AND (anchor_id IS NOT ?2 OR anchor_position IS NOT ?3)";
        self.0.execute(sql, params![remote.0, anchor.id, anchor.position]).map(drop)
    }

    pub fn baseline(&self, remote: RemoteId) -> Result<Baseline> {
        self.0.rows("SELECT path, hash FROM baselines WHERE remote = ? ORDER BY path", [remote.0], |row| {
            Ok((path_at(row, 0)?, Hash(row.get(1)?)))
        })
    }

    /// The baselines that `path` has with the remotes but this one.
    pub fn other_baselines(&self, remote: RemoteId, path: &RelPath) -> Result<Vec<(RemoteId, Hash)>> {
        let sql = "SELECT remote, hash FROM remotes CROSS JOIN baselines ON remote = id WHERE id != ? AND path = ?";
        self.0.rows(sql, params![remote.0, path.as_str()], |row| Ok((RemoteId(row.get(0)?), Hash(row.get(1)?))))
    }

    /// Notes for every remote that a file without a baseline may have had one.
    pub(super) fn mark_baselines_lost(&self) -> Result<()> {
        self.0.execute("INSERT OR REPLACE INTO meta SELECT ? || ' ' || id, '' FROM remotes", [BASELINE_LOST]).map(drop)
    }

    pub fn is_baseline_lost(&self, remote: RemoteId) -> Result<bool> {
        Ok(self.0.meta(&remote.key(BASELINE_LOST))?.is_some())
    }

    /// Every file has been compared afresh, and no doubt is left.
    pub fn mark_baseline_whole(&self, remote: RemoteId) -> Result<()> {
        self.0.remove_meta(&remote.key(BASELINE_LOST))
    }

    /// How many baselines there are, over all remotes.
    pub fn tracked_files(&self) -> Result<u32> {
        Ok(self.0.row("SELECT count(*) FROM baselines", [], |row| row.get(0))?.unwrap_or_default())
    }

    pub fn set_baseline(&self, remote: RemoteId, path: &str, hash: Option<Hash>) -> Result<()> {
        match hash {
            Some(hash) => {
                self.0.execute("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?)", params![remote.0, path, hash.0])
            }
            None => self.0.execute("DELETE FROM baselines WHERE remote = ? AND path = ?", params![remote.0, path]),
        }
        .map(drop)
    }

    /// The files that were executable when they last travelled to or from the remote.
    pub fn executables(&self, remote: RemoteId) -> Result<HashSet<RelPath>> {
        let sql = "SELECT value FROM meta WHERE key GLOB ?";
        self.0.rows(sql, [executable_key(remote, "*")], |row| path_at(row, 0))
    }

    pub fn set_executable(&self, remote: RemoteId, path: &RelPath, is_executable: bool) -> Result<()> {
        let key = executable_key(remote, path);
        if is_executable { self.0.set_meta(&key, path) } else { self.0.remove_meta(&key) }
    }

    pub fn discards(&self, remote: RemoteId) -> Result<HashSet<(RelPath, Hash)>> {
        self.0.rows("SELECT path, hash FROM discards WHERE remote = ?", [remote.0], |row| {
            Ok((path_at(row, 0)?, Hash(row.get(1)?)))
        })
    }

    pub fn set_discard(&self, remote: RemoteId, path: &str, hash: Hash, is_discarded: bool) -> Result<()> {
        let sql = if is_discarded {
            "INSERT OR IGNORE INTO discards VALUES (?, ?, ?)"
        } else {
            "DELETE FROM discards WHERE remote = ? AND path = ? AND hash = ?"
        };
        self.0.execute(sql, params![remote.0, path, hash.0]).map(drop)
    }

    /// The conflicts as of the last comparison.
    pub fn conflicts(&self, remote: RemoteId) -> Result<BTreeMap<RelPath, KnownConflict>> {
        let sql = "SELECT path, kind, versions FROM conflicts WHERE remote = ?";
        self.0.rows(sql, [remote.0], |row| {
            let shown = Some(Hash(row.get(2)?)).filter(|versions| *versions != NEVER_SHOWN);
            Ok((path_at(row, 0)?, KnownConflict { kind: variant_at(row, 1)?, shown }))
        })
    }

    /// The paths in conflict with any remote.
    pub fn conflicted_paths(&self) -> Result<Vec<RelPath>> {
        self.0.rows("SELECT DISTINCT path FROM conflicts ORDER BY path", [], |row| path_at(row, 0))
    }

    pub fn set_conflict(&self, remote: RemoteId, path: &str, conflict: Option<KnownConflict>) -> Result<()> {
        match conflict {
            Some(KnownConflict { kind, shown }) => self.0.execute(
                "INSERT OR REPLACE INTO conflicts VALUES (?, ?, ?, ?)",
                params![remote.0, path, name_of(kind), shown.unwrap_or(NEVER_SHOWN).0],
            ),
            None => self.0.execute("DELETE FROM conflicts WHERE remote = ? AND path = ?", params![remote.0, path]),
        }
        .map(drop)
    }
}
