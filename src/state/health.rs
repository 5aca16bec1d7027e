//! How each remote's runs have been going.
//!
//! It is kept outside the database and never flushed, so that a run with nothing to do does not
//! wait for the disk. What a power cut leaves of it reads as "never", which errs towards a warning.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memsync_providers::IoContext;
use memsync_providers::folder::disk::if_present;
use serde::{Deserialize, Serialize};

use super::{RemoteId, State};
use crate::Result;

const FOLDER: &str = "health";

/// How a remote's transfers have been going.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Health {
    pub last_success: Option<Timestamp>,
    /// The last push that left nothing for a person to do.
    pub last_push: Option<Timestamp>,
    pub last_pull: Option<Timestamp>,
    pub last_failure: Option<Timestamp>,
    /// The cause of the last failure.
    pub failure: Option<String>,
}

impl Health {
    /// Whether the latest run was a failure.
    pub fn is_failing(&self) -> bool {
        self.last_failure > self.last_success
    }
}

/// For a new database, whose remotes will take the ids of the old one's.
pub(super) fn clear(private: &Path) -> Result<()> {
    if_present(fs::remove_dir_all(private.join(FOLDER))).map(drop).cannot("clear", private.join(FOLDER))
}

impl State {
    fn health_file(&self, remote: RemoteId) -> PathBuf {
        self.private.join(FOLDER).join(format!("{}.json", remote.0))
    }

    pub fn health(&self, name: &str) -> Result<Health> {
        let Some(file) = self.known_remote(name)?.map(|id| self.health_file(id)) else { return Ok(Health::default()) };
        let bytes = if_present(fs::read(&file)).cannot("read", &file)?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    /// The remote's id must have been committed, or another remote could be given it.
    pub fn set_health(&self, remote: RemoteId, health: &Health) -> Result<()> {
        let file = self.health_file(remote);
        let write = || -> io::Result<()> {
            fs::create_dir_all(self.private.join(FOLDER))?;
            fs::write(file.with_extension("new"), serde_json::to_vec(health)?)?;
            fs::rename(file.with_extension("new"), &file)
        };
        write().cannot("write", &file)
    }

    pub(super) fn forget_health(&self, remote: RemoteId) -> Result<()> {
        let file = self.health_file(remote);
        if self.is_preview { Ok(()) } else { if_present(fs::remove_file(&file)).map(drop).cannot("remove", &file) }
    }
}
