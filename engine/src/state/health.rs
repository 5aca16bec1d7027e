//! How each remote's runs have been going.
//!
//! It is kept outside the database and never flushed, so that a run with nothing to do does not
//! wait for the disk. What a power cut leaves of it reads as "never", which errs towards a warning.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use memsync_providers::folder::disk::{self, if_present};
use memsync_providers::{IoContext, Result};
use serde::{Deserialize, Serialize};

use super::RemoteId;
use super::manifest::Manifest;

pub(super) const FOLDER: &str = "health";
/// How far a right clock may be set back, as when it is synchronised.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(1);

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
    /// The last failure was something left for a person, and no error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_reached: bool,
    /// The last complete push was dated in the future, so nobody knows when it was.
    #[serde(skip)]
    pub clock_was_ahead: bool,
}

impl Health {
    /// Whether the latest run was a failure.
    pub fn is_failing(&self) -> bool {
        self.last_failure > self.last_success
    }

    /// A time in the future comes from a wrong clock. It proves no success, and hides no later one.
    fn without_future(mut self, now: Timestamp) -> Health {
        let is_future = |time: &Timestamp| time.duration_since(now) > CLOCK_SLACK;
        self.clock_was_ahead = self.last_push.as_ref().is_some_and(is_future);
        for success in [&mut self.last_success, &mut self.last_push, &mut self.last_pull] {
            *success = success.filter(|time| !is_future(time)).map(|time| time.min(now));
        }
        self.last_failure = self.last_failure.map(|time| time.min(now));
        self
    }
}

impl Manifest<'_> {
    fn health_file(&self, remote: RemoteId) -> PathBuf {
        self.0.private.join(FOLDER).join(format!("{}.json", remote.0))
    }

    pub fn health(&self, name: &str) -> Result<Health> {
        let Some(file) = self.known_remote(name)?.map(|id| self.health_file(id)) else { return Ok(Health::default()) };
        let bytes = if_present(fs::read(&file)).cannot("read", &file)?;
        let health: Health = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Ok(health.without_future(Timestamp::now()))
    }

    /// The remote's id must have been committed, or another remote could be given it.
    pub fn set_health(&self, remote: RemoteId, health: &Health) -> Result<()> {
        let file = self.health_file(remote);
        disk::replace_unflushed(&file, &serde_json::to_vec(health).cannot("write", &file)?)
    }

    pub(super) fn forget_health(&self, remote: RemoteId) -> Result<()> {
        let file = self.health_file(remote);
        if self.0.is_dry_run { Ok(()) } else { if_present(fs::remove_file(&file)).map(drop).cannot("remove", &file) }
    }
}
