//! What people and agents have ticked off on this machine: allowed secrets and read messages.

use std::collections::HashSet;

use rusqlite::params;

use super::State;
use crate::{Hash, Result};

impl State {
    pub fn allowed_secrets(&self, path: &str) -> Result<HashSet<Hash>> {
        self.rows("SELECT hash FROM allowed_secrets WHERE path = ?", [path], |row| Ok(Hash(row.get(0)?)))
    }

    pub fn allow_secret(&self, path: &str, fingerprint: Hash) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO allowed_secrets VALUES (?, ?)", params![path, fingerprint.0]).map(drop)
    }

    pub fn read_entries(&self, reader: &str) -> Result<HashSet<Hash>> {
        self.rows("SELECT entry FROM read_entries WHERE reader = ?", [reader], |row| Ok(Hash(row.get(0)?)))
    }

    pub fn mark_read(&self, reader: &str, entries: &[Hash]) -> Result<()> {
        entries.iter().try_for_each(|entry| {
            self.execute("INSERT OR IGNORE INTO read_entries VALUES (?, ?)", params![reader, entry.0]).map(drop)
        })
    }
}
