//! Brings the remote's branch and its version records into the private repository.

use super::connection::{CallOptions, Connection};
use super::explain;
use super::objects::{self, Oid};
use super::process::Finished;
use super::records::{self, Records};
use super::repo::{FETCHED, Repo};
use super::resume::{Resume, Unfinished};
use crate::{Host, Result};

pub(super) const FETCH: [&str; 7] = [
    "fetch",
    "--progress",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
    "--update-shallow",
];

pub(super) struct Fetch<'a> {
    pub host: Host<'a>,
    pub repo: &'a Repo,
    pub connection: &'a mut Connection,
    pub records: &'a mut Records,
}

impl Fetch<'_> {
    /// Makes `tip`, or a later state of the branch, available in the private repository, and returns it.
    pub fn branch(&mut self, branch: &str, tip: &Oid) -> Result<Oid> {
        let (host, repo) = (self.host, self.repo);
        if repo.local_git_folder().is_some() {
            return Ok(tip.clone());
        }
        if let Some(unfinished) = Unfinished::load(repo)? {
            Resume { host, repo, connection: self.connection }.run(unfinished)?;
        }
        let mut fetched = tip.clone();
        if repo.fetched().as_ref() != Some(tip) {
            Unfinished::new(tip).save(repo)?;
            self.branch_with_records(branch)?;
            fetched = objects::resolve(host, repo, FETCHED)?;
        }
        Unfinished::clear(repo)?;
        repo.tidy(host)?;
        Ok(fetched)
    }

    /// Fetches records that have not come with the branch, as when they moved alone.
    pub fn missed_records(&mut self) -> Result<()> {
        let Some(refspec) = self.records.refspec(self.repo) else { return Ok(()) };
        let finished = self.run_git(&[&refspec])?;
        if finished.result.is_err() && !finished.timed_out && may_be_due_to_records(&finished.stderr) {
            return self.records.pause(self.repo);
        }
        self.check(&finished)?;
        self.records.note_fetched(self.repo);
        Ok(())
    }

    fn branch_with_records(&mut self, branch: &str) -> Result<()> {
        let branch = format!("+refs/heads/{branch}:{FETCHED}");
        if let Some(records) = self.records.refspec(self.repo) {
            let finished = self.run_git(&[&branch, &records])?;
            if finished.result.is_ok() {
                self.records.note_fetched(self.repo);
                return Ok(());
            } else if finished.timed_out || !may_be_due_to_records(&finished.stderr) {
                return self.check(&finished);
            }
            self.run_git(&[&branch]).and_then(|finished| self.check(&finished))?;
            return self.records.pause(self.repo);
        }
        self.run_git(&[&branch]).and_then(|finished| self.check(&finished))
    }

    fn run_git(&mut self, refspecs: &[&str]) -> Result<Finished<String>> {
        let url = self.connection.location.url().to_owned();
        let command = || self.repo.command(&[&FETCH[..], &["--", &url], refspecs].concat());
        self.connection.run(self.host, CallOptions::TRANSFER, &command)
    }

    fn check(&self, finished: &Finished<String>) -> Result<()> {
        if finished.result.is_ok() {
            return Ok(());
        }
        // The server answered a moment ago, so an unexplained failure may be the repository's own.
        if self.repo.is_reused() && !finished.timed_out && !explain::is_explained(&finished.stderr) {
            return Err(explain::local_failure(&finished.stderr));
        }
        Err(self.connection.failure(finished))
    }
}

/// Whether the branch alone might be fetched: Git names the records' ref, or objects that it could not get.
fn may_be_due_to_records(output: &str) -> bool {
    let signs = ["repository corruption", "not our ref", "fsck error", "did not send all necessary objects"];
    output.contains(records::NAMESPACE) || output.contains(records::OWN_REF) || explain::says(output, &signs)
}
