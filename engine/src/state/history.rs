//! The record of every change to a file. A row is written before its change, so it is also the
//! intent by which the next run recognises a write whose answer never came.

use jiff::Timestamp;
use memsync_providers::{Hash, RelPath, Result};
use rusqlite::{Row, params};

use super::{RemoteId, State, hash_at, name_of, path_at, time_at, variant_at};
use crate::model::Action;

/// The key of a remote's newest intent that a look did not find.
pub(super) const UNLANDED: &str = "unlanded";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunId(pub(super) i64);

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub path: RelPath,
    pub action: Action,
    pub before: Option<Hash>,
    pub after: Option<Hash>,
    pub base_before: Option<Hash>,
    pub base_after: Option<Hash>,
}

impl Event {
    /// Whether this creates the very file that `old` takes away.
    pub fn is_move_of(&self, old: &Event) -> bool {
        self.action == old.action && (self.before, old.after) == (None, None) && self.after == old.before
    }

    /// The file stays at `version`, and its baseline goes from the first of `bases` to the second.
    pub fn unchanged(path: &RelPath, action: Action, version: Option<Hash>, bases: [Option<Hash>; 2]) -> Event {
        let [base_before, base_after] = bases;
        Event { path: path.clone(), action, before: version, after: version, base_before, base_after }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct EventId(i64);

pub(super) const EVENT_COLUMNS: &str = "path, action, before, after, base_before, base_after";

pub(super) fn event_at(row: &Row<'_>) -> rusqlite::Result<Event> {
    Ok(Event {
        path: path_at(row, 0)?,
        action: variant_at(row, 1)?,
        before: hash_at(row, 2)?,
        after: hash_at(row, 3)?,
        base_before: hash_at(row, 4)?,
        base_after: hash_at(row, 5)?,
    })
}

/// The part of the state that records what was done to each file.
#[derive(Clone, Copy)]
pub(crate) struct Timeline<'a>(pub(super) &'a State);

impl Timeline<'_> {
    pub fn begin_run(&self, remote: Option<RemoteId>) -> Result<RunId> {
        self.0.execute(
            "INSERT INTO runs (time, remote) VALUES (?, ?)",
            params![Timestamp::now().as_millisecond(), remote.map(|remote| remote.0)],
        )?;
        self.0.with(|db| Ok(RunId(db.last_insert_rowid())))
    }

    /// Records what is about to be done.
    pub fn intend(&self, run: RunId, event: &Event) -> Result<EventId> {
        let [before, after, base_before, base_after] =
            [event.before, event.after, event.base_before, event.base_after].map(|hash| hash.map(|hash| hash.0));
        let sql = "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1)";
        self.0.execute(
            sql,
            params![run.0, event.path.as_str(), name_of(event.action), before, after, base_before, base_after],
        )?;
        self.0.with(|db| Ok(EventId(db.last_insert_rowid())))
    }

    /// Records that it was done, and moves the baseline with it.
    pub fn confirm(&self, id: EventId, event: &Event, remote: Option<RemoteId>) -> Result<()> {
        self.0.execute("UPDATE history SET state = 0 WHERE id = ?", [id.0])?;
        remote.map_or(Ok(()), |remote| self.0.manifest().set_baseline(remote, &event.path, event.base_after))
    }

    /// Records that it was certainly not done.
    pub fn retract(&self, id: EventId) -> Result<()> {
        self.0.execute("DELETE FROM history WHERE id = ?", [id.0]).map(drop)
    }

    /// Stops waiting for an intent. Its versions stay recoverable.
    pub fn abandon(&self, id: EventId) -> Result<()> {
        self.0.execute("UPDATE history SET state = 2 WHERE id = ?", [id.0]).map(drop)
    }

    /// Whether `path` has been synced with `remote` since the intent `id`.
    pub fn is_outdated(&self, id: EventId, path: &RelPath, remote: RemoteId) -> Result<bool> {
        let sql = "SELECT 1 FROM history CROSS JOIN runs ON runs.id = run \
            WHERE path = ? AND remote = ? AND history.id > ? AND state = 0 AND action != 'kept'";
        Ok(self.0.row(sql, params![path.as_str(), remote.0, id.0], |_| Ok(()))?.is_some())
    }

    pub fn is_in_undone_run(&self, id: EventId) -> Result<bool> {
        let sql = "SELECT 1 FROM history CROSS JOIN runs ON runs.id = run WHERE history.id = ? AND undone";
        Ok(self.0.row(sql, [id.0], |_| Ok(()))?.is_some())
    }

    /// Notes that the remaining intents have been looked for and not found.
    pub fn note_unlanded(&self, remote: RemoteId) -> Result<()> {
        let Some(newest) = self.intents(remote)?.iter().map(|(id, _)| id.0).max() else { return Ok(()) };
        let (key, newest) = (remote.key(UNLANDED), newest.to_string());
        if self.0.meta(&key)?.as_ref() == Some(&newest) { Ok(()) } else { self.0.set_meta(&key, &newest) }
    }

    /// When a push landed that was never confirmed: at its last attempt. `None` if a look since did not find it.
    pub fn landing_time(&self, event: &Event, remote: RemoteId) -> Result<Option<Timestamp>> {
        let unlanded: i64 = self.0.meta(&remote.key(UNLANDED))?.and_then(|id| id.parse().ok()).unwrap_or(0);
        let sql = "SELECT time FROM history CROSS JOIN runs ON runs.id = run WHERE path = ? AND remote = ? \
            AND action = 'pushed' AND after IS ? AND history.id > ? ORDER BY history.id DESC";
        let parameters = params![event.path.as_str(), remote.0, event.after.map(|hash| hash.0), unlanded];
        Ok(self.0.row(sql, parameters, |row| time_at(row, 0))?.flatten())
    }

    /// When a push from here last created the file on `remote` with this content.
    pub fn created_at(&self, path: &RelPath, hash: Hash, remote: RemoteId) -> Result<Option<Timestamp>> {
        let sql = "SELECT time FROM history CROSS JOIN runs ON runs.id = run WHERE path = ? AND remote = ? \
            AND action = 'pushed' AND state = 0 AND before IS NULL AND after = ? ORDER BY history.id DESC";
        Ok(self.0.row(sql, params![path.as_str(), remote.0, hash.0], |row| time_at(row, 0))?.flatten())
    }

    /// The intents of earlier runs whose fate is not known, oldest first.
    pub fn intents(&self, remote: RemoteId) -> Result<Vec<(EventId, Event)>> {
        let sql = format!(
            "SELECT {EVENT_COLUMNS}, history.id FROM history INDEXED BY intents CROSS JOIN runs ON runs.id = run WHERE state = 1 AND remote = ?"
        );
        self.0.rows(&sql, [remote.0], |row| Ok((EventId(row.get(6)?), event_at(row)?)))
    }
}
