//! A second copy of who this workspace and its remotes are, in a small file beside the database.
//!
//! Without it, damage to the database would make a remote look new, and a push would fill the empty
//! mount point of an unplugged disk. It also has other machines' exclusions.
//! The database leads; the copy is read only to start a new one.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::PoisonError;

use memsync_providers::folder::disk::{self, if_present};
use memsync_providers::{IoContext, Result};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{RemoteId, State};

pub(super) const FILE: &str = "identities.json";
/// Set in a new database that takes the place of one whose remotes are not known.
const ALL_LOST: &str = "identities lost";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Identities {
    meta: BTreeMap<String, String>,
    remotes: Vec<RemoteRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RemoteRow {
    id: i64,
    name: String,
    anchor_id: Option<String>,
    anchor_position: Option<String>,
}

impl Identities {
    /// `None` if the file is missing or damaged. The next commit writes it anew.
    pub fn load(private: &Path) -> Result<Option<Identities>> {
        let file = private.join(FILE);
        let bytes = if_present(fs::read(&file)).cannot("read", &file)?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Which places these are, whatever was pushed to them since.
    fn places(&self) -> Vec<(&str, Option<&str>)> {
        self.remotes.iter().map(|remote| (remote.name.as_str(), remote.anchor_id.as_deref())).collect()
    }
}

impl State {
    /// Fills a new database from the copy. `was_used` says that the workspace has had one before.
    pub(super) fn restore_identities(&self, was_used: bool) -> Result<()> {
        let Some(copy) = self.identities.lock().unwrap_or_else(PoisonError::into_inner).clone() else {
            return if was_used { self.set_meta(ALL_LOST, "") } else { Ok(()) };
        };
        for (key, value) in &copy.meta {
            self.set_meta(key, value)?;
        }
        for remote in &copy.remotes {
            let row = params![remote.id, remote.name, remote.anchor_id, remote.anchor_position];
            self.execute("INSERT OR IGNORE INTO remotes VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// Brings the copy in line with what was just committed.
    pub(super) fn copy_identities(&self) -> Result<()> {
        let meta = "SELECT key, value FROM meta WHERE key IN ('id', 'root', 'exclusions') OR key GLOB 'unverified *'";
        let now = Identities {
            meta: self.rows(meta, [], |row| row.try_into())?,
            remotes: self.rows("SELECT id, name, anchor_id, anchor_position FROM remotes ORDER BY id", [], |row| {
                let (id, name, anchor_id, anchor_position) = row.try_into()?;
                Ok(RemoteRow { id, name, anchor_id, anchor_position })
            })?,
        };
        let mut copy = self.identities.lock().unwrap_or_else(PoisonError::into_inner);
        if copy.as_ref() == Some(&now) {
            return Ok(());
        }
        let file = self.private.join(FILE);
        let bytes = serde_json::to_vec(&now).cannot("write", &file)?;
        // A push only moves a position, and an older one still names the same place: no need to flush.
        if copy.as_ref().is_some_and(|copy| copy.places() == now.places()) {
            disk::replace_unflushed(&file, &bytes)?;
        } else {
            disk::replace(&file, &bytes)?;
        }
        *copy = Some(now);
        Ok(())
    }

    /// If the database and its copy were both lost, marks those of the saved remotes that nothing is known of.
    pub fn doubt_lost_remotes<'a>(&self, saved: impl Iterator<Item = &'a String>) -> Result<()> {
        if self.meta(ALL_LOST)?.is_none() {
            return Ok(());
        }
        for name in saved {
            if self.manifest().known_remote(name)?.is_none() {
                self.set_meta(&self.manifest().remote_id(name)?.key("unverified"), "")?;
            }
        }
        self.manifest().mark_baselines_lost()?;
        self.remove_meta(ALL_LOST)
    }

    /// Whether the remote may have been used although it has no anchor.
    pub fn is_unverified(&self, remote: RemoteId) -> Result<bool> {
        Ok(self.meta(&remote.key("unverified"))?.is_some())
    }
}
