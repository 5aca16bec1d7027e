//! The record of every change to a file. A row is written before its change, so it is also the
//! intent by which the next run recognises a write whose answer never came.

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{RemoteId, State, hash_at, name_of, path_at, variant_at};
use crate::{Hash, RelPath, Result, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunId(pub(super) i64);

/// What was done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pushed,
    Pulled,
    /// Found to be equal on both sides.
    Adopted,
    Merged,
    /// A version that was set aside: it lost a conflict, went into a merge, or was an unsynced edit.
    Kept,
    Resolved,
    Restored,
    Undone,
    /// Written by a checkpoint or another memory command.
    Written,
    /// Known only from a Git remote's commits.
    Committed,
}

impl Action {
    /// The side that `before` and `after` describe.
    pub(crate) fn side(self) -> Side {
        if self == Action::Pushed { Side::There } else { Side::Here }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub path: RelPath,
    pub action: Action,
    pub before: Option<Hash>,
    pub after: Option<Hash>,
    pub base_before: Option<Hash>,
    pub base_after: Option<Hash>,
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

impl State {
    pub fn begin_run(&self, remote: Option<RemoteId>) -> Result<RunId> {
        self.execute(
            "INSERT INTO runs (time, remote) VALUES (?, ?)",
            params![Timestamp::now().as_millisecond(), remote.map(|remote| remote.0)],
        )?;
        self.with(|db| Ok(RunId(db.last_insert_rowid())))
    }

    /// Records what is about to be done.
    pub fn intend(&self, run: RunId, event: &Event) -> Result<EventId> {
        let [before, after, base_before, base_after] =
            [event.before, event.after, event.base_before, event.base_after].map(|hash| hash.map(|hash| hash.0));
        let sql = "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1)";
        self.execute(
            sql,
            params![run.0, event.path.as_str(), name_of(event.action), before, after, base_before, base_after],
        )?;
        self.with(|db| Ok(EventId(db.last_insert_rowid())))
    }

    /// Records that it was done, and moves the baseline with it.
    pub fn confirm(&self, id: EventId, event: &Event, remote: Option<RemoteId>) -> Result<()> {
        self.execute("UPDATE history SET state = 0 WHERE id = ?", [id.0])?;
        remote.map_or(Ok(()), |remote| self.set_baseline(remote, &event.path, event.base_after))
    }

    /// Records that it was certainly not done.
    pub fn retract(&self, id: EventId) -> Result<()> {
        self.execute("DELETE FROM history WHERE id = ?", [id.0]).map(drop)
    }

    /// Stops waiting for an intent. Its versions stay recoverable.
    pub fn abandon(&self, id: EventId) -> Result<()> {
        self.execute("UPDATE history SET state = 2 WHERE id = ?", [id.0]).map(drop)
    }

    /// The intents of earlier runs whose fate is not known, oldest first.
    pub fn intents(&self, remote: RemoteId) -> Result<Vec<(EventId, Event)>> {
        let sql = format!(
            "SELECT {EVENT_COLUMNS}, history.id FROM history INDEXED BY intents CROSS JOIN runs ON runs.id = run WHERE state = 1 AND remote = ?"
        );
        self.rows(&sql, [remote.0], |row| Ok((EventId(row.get(6)?), event_at(row)?)))
    }
}
