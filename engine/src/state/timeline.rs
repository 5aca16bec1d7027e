//! Questions to history.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use memsync_providers::{Hash, RelPath, Result};
use rusqlite::params;

use super::history::{EVENT_COLUMNS, Timeline, event_at};
use super::{Event, RemoteId, RunId, hash_at, path_at, time_at, variant_at};
use crate::model::Action;

/// The rows of the path `?1`, or of all below it. `0` is the character after `/`.
const WITHIN: &str = "(path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0'))";
/// Rows that tell what the file here was.
pub(super) const HAPPENED: &str = "state = 0 AND action != 'kept'";

/// A move is two rows that follow each other: `new` makes the file at its new path, and `old` takes it away.
const IS_MOVE: &str = "old.id = new.id + 1 AND new.id = old.id - 1 AND old.run = new.run AND old.action = new.action \
    AND new.before IS NULL AND old.after IS NULL AND old.before = new.after";

pub(super) fn within(path: &str) -> &'static str {
    if path.is_empty() { "?1 = ''" } else { WITHIN }
}

pub(crate) struct Logged {
    pub event: Event,
    pub time: Timestamp,
    /// No earlier row holds `before`: it was an edit that had never been synced.
    pub replaced_unsynced: bool,
    pub is_confirmed: bool,
    pub renamed_from: Option<RelPath>,
}

pub(crate) struct Deletion {
    pub run: RunId,
    pub action: Action,
    /// What the file held last.
    pub before: Hash,
}

pub(crate) struct PastRun {
    pub id: RunId,
    pub time: Timestamp,
    pub remote: Option<RemoteId>,
    pub events: Vec<Event>,
    /// Something was pushed or recorded afterwards, so this is not what was done last.
    pub is_overtaken: bool,
}

impl Timeline<'_> {
    /// The rows of a file or a folder, newest first.
    pub fn log(&self, path: &str) -> Result<Vec<Logged>> {
        let is_news = "NOT EXISTS (SELECT 1 FROM history older \
            WHERE older.path = new.path AND older.id < new.id AND older.after = new.before AND older.state = 0)";
        let sql = format!(
            "SELECT {EVENT_COLUMNS}, time, before IS NOT NULL AND before IS NOT after AND {is_news}, state = 0, \
             (SELECT path FROM history old WHERE {IS_MOVE}) \
             FROM history new CROSS JOIN runs ON runs.id = run WHERE {} ORDER BY new.id DESC",
            within(path)
        );
        self.0.rows(&sql, [path], |row| {
            Ok(Logged {
                event: event_at(row)?,
                time: time_at(row, 6)?.unwrap_or_default(),
                replaced_unsynced: row.get(7)?,
                is_confirmed: row.get(8)?,
                renamed_from: row.get::<_, Option<String>>(9)?.and_then(|path| RelPath::new(&path).ok()),
            })
        })
    }

    /// Every version of a file that history names, newest first.
    pub fn versions_of(&self, path: &RelPath) -> Result<Vec<Hash>> {
        let pairs: Vec<_> = self.0.rows(
            "SELECT after, before FROM history WHERE path = ? ORDER BY id DESC",
            [path.as_str()],
            |row| Ok([hash_at(row, 0)?, hash_at(row, 1)?]),
        )?;
        let mut seen = HashSet::new();
        Ok(pairs.into_iter().flatten().flatten().filter(|hash| seen.insert(*hash)).collect())
    }

    /// Whether a change to the file was undone after it was last synced with `remote`. It then no longer
    /// descends from all of its baselines.
    pub fn was_undone(&self, path: &RelPath, remote: RemoteId) -> Result<bool> {
        let sql = "SELECT action = 'undone' FROM history CROSS JOIN runs ON runs.id = run \
            WHERE path = ?1 AND (action = 'undone' OR remote = ?2 AND state = 0 AND action != 'kept') ORDER BY history.id DESC";
        Ok(self.0.row(sql, params![path.as_str(), remote.0], |row| row.get(0))?.unwrap_or(false))
    }

    /// When this content of the file was last carried or found equal.
    pub fn synced_at(&self, path: &RelPath, hash: Hash) -> Result<Option<Timestamp>> {
        let sql = "SELECT time FROM history CROSS JOIN runs ON runs.id = run \
            WHERE path = ? AND base_after = ? AND base_before IS NOT base_after ORDER BY history.id DESC";
        Ok(self.0.row(sql, params![path.as_str(), hash.0], |row| time_at(row, 0))?.flatten())
    }

    /// Whether the file brought this baseline along from another path.
    pub fn came_with_move(&self, path: &RelPath, baseline: Hash) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM history new CROSS JOIN history old ON {IS_MOVE} WHERE new.path = ? AND new.base_after = ?"
        );
        Ok(self.0.row(&sql, params![path.as_str(), baseline.0], |_| Ok(()))?.is_some())
    }

    /// The versions that a restore or an undo has put back.
    pub fn restored_versions(&self) -> Result<HashSet<Hash>> {
        let sql = "SELECT after FROM history WHERE action IN ('restored', 'undone') AND after IS NOT NULL";
        self.0.rows(sql, [], |row| Ok(Hash(row.get(0)?)))
    }

    /// Whether the last thing done to the file was to delete or empty it, in a sync or to settle one. A move is
    /// no deletion that anyone has confirmed.
    pub fn is_deletion_confirmed(&self, path: &RelPath) -> Result<bool> {
        let sql = format!(
            "SELECT action IN ('pushed', 'pulled', 'resolved') AND before IS NOT NULL AND coalesce(after = ?2, 1) \
             AND NOT EXISTS (SELECT 1 FROM history new WHERE {IS_MOVE}) \
             FROM history old WHERE path = ?1 AND {HAPPENED} ORDER BY id DESC"
        );
        Ok(self.0.row(&sql, params![path.as_str(), Hash::EMPTY.0], |row| row.get(0))?.unwrap_or(false))
    }

    /// Whether the last thing done to the file was to restore an empty version over `replaced`.
    pub fn was_restored_empty(&self, path: &RelPath, replaced: Hash) -> Result<bool> {
        let sql = format!(
            "SELECT action = 'restored' AND after IS ?2 AND before IS ?3 \
             FROM history WHERE path = ?1 AND {HAPPENED} ORDER BY id DESC"
        );
        Ok(self.0.row(&sql, params![path.as_str(), Hash::EMPTY.0, replaced.0], |row| row.get(0))?.unwrap_or(false))
    }

    /// The files in `path` that a remote has or has had, as far as this machine knows.
    pub fn known_on(&self, remote: RemoteId, path: &str) -> Result<HashSet<RelPath>> {
        let rows = format!("WHERE remote = ?2 AND {}", within(path));
        let sql = format!("SELECT path FROM baselines {rows} UNION SELECT path FROM versions {rows}");
        self.0.rows(&sql, params![path, remote.0], |row| path_at(row, 0))
    }

    /// Whether any remote has ever had a version of this file in common with the workspace.
    pub fn was_synced(&self, path: &RelPath) -> Result<bool> {
        let sql = "SELECT 1 FROM history WHERE path = ? AND state = 0 AND action IN ('pushed', 'pulled', 'adopted')";
        Ok(self.0.row(sql, [path.as_str()], |_| Ok(()))?.is_some())
    }

    /// The last row up to `time` of each file in `path`. With `remote`, syncs with other remotes do not count:
    /// a push to a backup says nothing about how current the file was.
    pub fn files_at(&self, path: &str, time: Timestamp, remote: Option<RemoteId>) -> Result<Vec<(Event, Timestamp)>> {
        // SQLite takes the other columns from the row that has the maximum.
        let sql = format!(
            "SELECT {EVENT_COLUMNS}, time, max(history.id) FROM history CROSS JOIN runs ON runs.id = run \
             WHERE {} AND {HAPPENED} AND time <= ?2 AND coalesce(remote = ?3, 1) GROUP BY path",
            within(path)
        );
        self.0.rows(&sql, params![path, time.as_millisecond(), remote.map(|remote| remote.0)], |row| {
            Ok((event_at(row)?, time_at(row, 6)?.unwrap_or_default()))
        })
    }

    /// The last deletion of each file in `path` that was ever deleted, and not just renamed.
    pub fn deletions(&self, path: &str) -> Result<BTreeMap<RelPath, Deletion>> {
        let sql = "SELECT run, after FROM history WHERE before IS NULL AND after IS NOT NULL AND action != 'kept'";
        let added: HashSet<(i64, [u8; 32])> = self.0.rows(sql, [], |row| row.try_into())?;
        let sql = format!(
            "SELECT path, run, action, before FROM history \
             WHERE {} AND state = 0 AND before IS NOT NULL AND (after IS NULL OR after = ?2) ORDER BY id",
            within(path)
        );
        let all: Vec<(RelPath, Deletion)> = self.0.rows(&sql, params![path, Hash::EMPTY.0], |row| {
            Ok((
                path_at(row, 0)?,
                Deletion { run: RunId(row.get(1)?), action: variant_at(row, 2)?, before: Hash(row.get(3)?) },
            ))
        })?;
        Ok(all.into_iter().filter(|(_, deletion)| !added.contains(&(deletion.run.0, deletion.before.0))).collect())
    }

    /// The latest run that changed files here and has not been undone, with those changes in order.
    pub fn last_undoable(&self) -> Result<Option<PastRun>> {
        let undoable = "action IN ('pulled', 'merged', 'resolved', 'restored')";
        let sql = format!(
            "SELECT run, time, remote FROM history CROSS JOIN runs ON runs.id = run WHERE {undoable} AND NOT undone ORDER BY history.id DESC"
        );
        let found = self.0.row(&sql, [], |row| {
            Ok((row.get(0)?, time_at(row, 1)?.unwrap_or_default(), row.get::<_, Option<i64>>(2)?))
        })?;
        let Some((id, time, remote)) = found else { return Ok(None) };
        let events = self.0.rows(
            &format!("SELECT {EVENT_COLUMNS} FROM history WHERE run = ? AND {undoable} ORDER BY id"),
            [id],
            event_at,
        )?;
        // A sync pushes its merges in the very run that made them.
        let later = "SELECT 1 FROM history WHERE run > ?1 AND action IN ('pushed', 'written') \
            OR run = ?1 AND action = 'pushed' AND path IN (SELECT path FROM history WHERE run = ?1 AND action = 'merged') \
            ORDER BY id DESC";
        let is_overtaken = self.0.row(later, [id], |_| Ok(()))?.is_some();
        Ok(Some(PastRun { id: RunId(id), time, remote: remote.map(RemoteId), events, is_overtaken }))
    }

    /// The other remotes that `path` was compared with after `run`, and not pushed to, with their baselines before.
    pub fn baselines_before(&self, run: &PastRun, path: &RelPath) -> Result<Vec<(RemoteId, Option<Hash>)>> {
        // SQLite takes the other columns from the row that has the minimum.
        let sql = format!(
            "SELECT remote, base_before, min(history.id) FROM history CROSS JOIN runs ON runs.id = run \
             WHERE path = ? AND run > ? AND remote != ? AND remote IN (SELECT id FROM remotes) AND {HAPPENED} \
             GROUP BY remote HAVING sum(action = 'pushed') = 0"
        );
        let parameters = params![path.as_str(), run.id.0, run.remote.map(|remote| remote.0)];
        self.0.rows(&sql, parameters, |row| Ok((RemoteId(row.get(0)?), hash_at(row, 1)?)))
    }

    pub fn mark_undone(&self, run: RunId) -> Result<()> {
        // A push may have landed all the same, and the remote's history must hear of it.
        self.0.execute("UPDATE history SET state = 2 WHERE run = ? AND state = 1 AND action != 'pushed'", [run.0])?;
        self.0.execute("UPDATE runs SET undone = 1 WHERE id = ?", [run.0]).map(drop)
    }
}
