//! The providers' caches.

use memsync_providers::{Cache, CacheEdit};
use rusqlite::params;

use super::{RemoteId, State};
use crate::Result;

#[derive(Clone, Copy)]
pub(crate) enum Owner {
    /// The stat cache for a scan of the whole workspace.
    Workspace,
    /// The stat cache for a scan of the part that one remote carries.
    PartFor(RemoteId),
    Remote(RemoteId),
    /// The stat cache for the folder of the entry log.
    EntryFiles,
    /// The text of each entry, by the hash of its file.
    EntryTexts,
}

impl Owner {
    pub(super) fn number(self) -> i64 {
        match self {
            Owner::Workspace => 0,
            Owner::EntryFiles => -1,
            Owner::EntryTexts => -2,
            Owner::PartFor(remote) => -1000 - remote.0,
            Owner::Remote(remote) => remote.0,
        }
    }
}

pub(crate) struct StateCache<'a> {
    state: &'a State,
    owner: i64,
}

impl State {
    pub fn cache(&self, owner: Owner) -> StateCache<'_> {
        StateCache { state: self, owner: owner.number() }
    }

    pub fn drop_caches(&self) -> Result<()> {
        self.execute("DELETE FROM caches", []).map(drop)
    }
}

impl Cache for StateCache<'_> {
    fn load(&self, each: &mut dyn FnMut(&str, &[u8])) -> Result<()> {
        self.state.rows("SELECT key, value FROM caches WHERE owner = ? ORDER BY key", [self.owner], |row| {
            each(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?);
            Ok(())
        })
    }

    fn save(&self, edits: Vec<CacheEdit>) -> Result<()> {
        edits.into_iter().try_for_each(|(key, value)| {
            match value {
                Some(value) => self
                    .state
                    .execute("INSERT OR REPLACE INTO caches VALUES (?, ?, ?)", params![self.owner, key, value]),
                None => self.state.execute("DELETE FROM caches WHERE owner = ? AND key = ?", params![self.owner, key]),
            }
            .map(drop)
        })
    }

    fn flush(&self) -> Result<()> {
        self.state.commit()
    }
}
