//! Moves the remote's branch to a new commit, and its version records with it.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::claim::{self, PushClaim};
use super::connection::{CallOptions, Connection};
use super::objects::Oid;
use super::process::{self, Finished};
use super::repo::{MEMORY_SETTINGS, Repo, git};
use super::{Location, explain};
use crate::{Backoff, Error, ErrorKind, Host, IoContext, Result};

/// How long somebody else's lock on the branch is waited for.
const LOCK_TIMEOUT: Duration = Duration::from_secs(15);
/// Each try sends the commit again, so they grow rarer.
const LOCK_BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));

const LOST_RACE: [&str; 7] = [
    "stale info",
    "fetch first",
    "non-fast-forward",
    "cannot lock ref",
    "failed to update ref",
    "incorrect old value",
    "reference already exists",
];

#[derive(PartialEq, Eq)]
pub(super) enum Pushed {
    Accepted,
    /// The commit does not fit what is there now.
    Stale,
    /// The remote names its objects with the other hash function, which an empty one shows only now.
    OtherHash,
    /// Nothing has moved, and the branch alone may fare better.
    RecordsRefused,
}

enum PushError {
    /// Somebody else's lock file, by its path, is in the way.
    Locked(String),
    Other(Error),
}

impl From<Error> for PushError {
    fn from(error: Error) -> PushError {
        PushError::Other(error)
    }
}

/// Moves a ref from `old` to `new`, or not at all.
pub(super) struct Update<'a> {
    pub reference: &'a str,
    pub old: Option<&'a Oid>,
    pub new: &'a Oid,
}

/// Makes both updates or neither, so that no record tells of a commit that lost a race.
pub(super) struct Push<'a> {
    pub repo: &'a Repo,
    /// Its new commit is a child of the old.
    pub branch: Update<'a>,
    pub records: Option<Update<'a>>,
}

impl Push<'_> {
    pub fn run(&self, host: Host<'_>, connection: &mut Connection) -> Result<Pushed> {
        let start = Instant::now();
        let should_retry = |error: &PushError, _| match error {
            PushError::Locked(lock) => start.elapsed() <= LOCK_TIMEOUT && !self.is_long_held(lock),
            PushError::Other(_) => false,
        };
        match LOCK_BACKOFF.retry_unless_cancelled(host, || self.attempt(host, connection), should_retry) {
            Ok(pushed) => Ok(pushed),
            Err(PushError::Locked(lock)) => Err(explain::locked(&connection.location, &lock)),
            Err(PushError::Other(error)) => Err(error),
        }
    }

    fn attempt(&self, host: Host<'_>, connection: &mut Connection) -> Result<Pushed, PushError> {
        let finished = self.run_git(host, connection)?;
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| finished.stderr.contains(phrase));
        if finished.result.is_ok() {
            Ok(Pushed::Accepted)
        } else if self.may_be_due_to_records(&finished, connection) {
            Ok(Pushed::RecordsRefused)
        } else if let Some(lock) = explain::lock_in_the_way(&finished.stderr) {
            Err(PushError::Locked(lock.into()))
        } else if says(&["does not support this repository's hash algorithm"]) {
            Ok(Pushed::OtherHash)
        } else if says(&LOST_RACE) && !says(&["Permission denied", "No space left", "exists; cannot create"]) {
            Ok(Pushed::Stale)
        } else {
            Err(connection.failure(&finished).into())
        }
    }

    /// A hook refuses all refs alike, so any refusal counts unless the branch has plainly lost a race.
    fn may_be_due_to_records(&self, finished: &Finished<String>, connection: &Connection) -> bool {
        let Some(records) = self.records.as_ref().filter(|_| !finished.timed_out) else { return false };
        let mut on_branch = finished.stderr.lines().filter(|line| !line.contains(records.reference));
        if on_branch.any(|line| explain::says(line, &["stale info", "cannot lock ref"])) {
            return false;
        }
        explain::says(&finished.stderr, &[records.reference, "--atomic", "corrupt", "unable to read"])
            || connection.failure(finished).kind == ErrorKind::Denied
    }

    fn updates(&self) -> impl Iterator<Item = &Update<'_>> {
        [&self.branch].into_iter().chain(&self.records)
    }

    /// Fails if this account may not push, and changes nothing.
    pub fn dry_run(&self, host: Host<'_>, connection: &mut Connection) -> Result<()> {
        let location = connection.location.clone();
        let finished = connection.run(host, CallOptions::FIRST, &|| self.command(&location, &["--dry-run"]))?;
        if finished.result.is_err() && !LOST_RACE.iter().any(|phrase| finished.stderr.contains(phrase)) {
            return Err(connection.failure(&finished));
        }
        if self.is_checked_out(host)? {
            return Err(explain::remote_failure(&location, explain::CHECKED_OUT));
        }
        Ok(())
    }

    /// Whether a repository on this machine has the branch checked out, and so refuses pushes to it.
    fn is_checked_out(&self, host: Host<'_>) -> Result<bool> {
        let Some(folder) = self.repo.local_git_folder() else { return Ok(false) };
        let ask = |arguments: &[&str]| -> Result<String> {
            let mut command = git();
            command.env("GIT_DIR", &folder).args(arguments);
            Ok(process::run(host, command, None, process::text)?.result.unwrap_or_default())
        };
        let line = format!("branch {}", self.branch.reference);
        Ok(ask(&["worktree", "list", "--porcelain"])?.lines().any(|listed| listed == line)
            && matches!(ask(&["config", "receive.denyCurrentBranch"])?.trim_end(), "" | "refuse" | "true"))
    }

    fn run_git(&self, host: Host<'_>, connection: &mut Connection) -> Result<Finished<String>> {
        let location = connection.location.clone();
        let command = || self.command(&location, &[]);
        let Some(folder) = self.repo.local_git_folder() else {
            return connection.run(host, CallOptions::TRANSFER, &command);
        };
        let mut claims = Vec::new();
        for Update { reference, new, .. } in self.updates() {
            claim::clear_dead_pushes(&folder, reference).cannot("clear an interrupted push from", &folder)?;
            // Where none can be made, Git says whether it can push. The locks of a killed push then stay.
            claims.extend(PushClaim::make(&folder, reference, new).ok());
        }
        let heartbeat = || claims.iter().for_each(PushClaim::heartbeat);
        let finished =
            connection.run(host, CallOptions { heartbeat: Some(&heartbeat), ..CallOptions::TRANSFER }, &command)?;
        // The claim of a Git that was killed stays, for the next push to clear.
        if !finished.timed_out && finished.result != Err(None) && !finished.stderr.contains("unexpected disconnect") {
            claims.into_iter().try_for_each(PushClaim::withdraw).cannot("tidy", &folder)?;
        }
        Ok(finished)
    }

    fn command(&self, location: &Location, options: &[&str]) -> Command {
        let mut command = self.repo.command(&["push", "--progress", "--no-verify", "--no-signed", "--no-follow-tags"]);
        command.arg("--recurse-submodules=no").args(self.records.as_ref().map(|_| "--atomic")).args(options);
        for Update { reference, old, .. } in self.updates() {
            // This overwrites nothing on the branch, since the leased commit is the new one's parent. It is stricter
            // than a plain push, which would also be accepted by a branch that was rewound meanwhile.
            command.arg(format!("--force-with-lease={reference}:{}", old.map(Oid::to_string).unwrap_or_default()));
        }
        if location.local_path().is_some() {
            // By default Git flushes neither loose objects nor the branch. A pack needs fewer flushes.
            // On macOS the default method leaves them in the disk's cache.
            let settings = ["core.fsync=committed,reference", "core.fsyncMethod=fsync", "receive.unpackLimit=16"];
            let settings = [&settings[..], &MEMORY_SETTINGS].concat().join(" -c ");
            command.arg(format!("--receive-pack=git -c {settings} receive-pack"));
        }
        command.args(["--", location.url()]);
        command.args(self.updates().map(|Update { reference, new, .. }| format!("{new}:{reference}")));
        command
    }

    fn is_long_held(&self, lock: &str) -> bool {
        let age = || Path::new(lock).symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
        self.repo.local_git_folder().is_some() && age().is_some_and(|age| age > LOCK_TIMEOUT)
    }
}
