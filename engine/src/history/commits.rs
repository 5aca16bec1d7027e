//! The history that a Git remote keeps in its commits.

use std::collections::HashSet;

use jiff::Timestamp;
use memsync_providers::git::{self, FileChange, Git, PastVersion};
use memsync_providers::{
    Attributes, Content, Entry, Error, ErrorKind, Hash, Host, Outcome, Provider, RelPath, Result, Scope,
};

use super::record::{Past, Record, RemoteHistory, last_before_deletion, rules_within};
use crate::config::Config;
use crate::context::Context;
use crate::lineage::machine_name;
use crate::packs::Packs;
use crate::reason::{Reason, Refused};
use crate::remotes::Remotes;
use crate::scope::{Excluded, RemoteView, Rules};
use crate::state::{NoCache, Owner, RemoteId};

pub(super) struct Commits<'s> {
    context: Context<'s>,
    config: &'s Config,
    name: String,
    id: RemoteId,
    location: git::Location,
    /// Set while it stands at the branch's newest commit.
    git: Option<Git>,
}

impl<'s> Commits<'s> {
    pub fn new(context: Context<'s>, config: &'s Config, name: &str, location: &git::Location) -> Result<Commits<'s>> {
        let id = context.state.manifest().remote_id(name)?;
        Ok(Commits { context, config, name: name.into(), id, location: location.clone(), git: None })
    }

    /// Reads those of the newest changes in `path` that `select` leaves.
    fn read(&self, path: &str, limit: usize, select: fn(Vec<FileChange>) -> Vec<FileChange>) -> Result<Vec<Record>> {
        let Some(git) = &self.git else { return Ok(Vec::new()) };
        let rules = rules_within(self.context, self.config, path)?;
        let versions = self.with_host(|host| {
            git.read_changes(host, select(git.changes(host, &RemoteView(rules.view(false)), path, limit)?))
        })?;
        let record = |PastVersion { change, content, replaced }| Record { replaced, ..record_of(change, content) };
        Ok(versions.into_iter().map(record).collect())
    }

    /// The cache describes the newest commit only, so it is left out.
    fn with_host<T>(&self, work: impl FnOnce(Host<'_>) -> Result<T>) -> Result<T> {
        self.context.with_host(Owner::Remote(self.id), |host| work(Host { cache: &NoCache, ..host }))
    }
}

impl RemoteHistory for Commits<'_> {
    fn remote(&self) -> RemoteId {
        self.id
    }

    fn refresh(&mut self) -> Result<()> {
        if self.git.is_some() {
            return Ok(());
        }
        let mut git = Remotes::new(self.context, self.config).connect_to_git(&self.name, &self.location)?;
        let anchor = self.context.state.manifest().anchor(self.id)?;
        let snapshot =
            self.context.with_host(Owner::Remote(self.id), |host| git.snapshot(host, &NoFiles, anchor.as_ref()))?;
        if snapshot.missing {
            return Err(Error::new(ErrorKind::NeverUsed, format!("nothing has been pushed to {} yet", self.location)));
        }
        if !self.context.state.is_beside_writer {
            // The records have the times and the private bits, which a commit lacks.
            let address = self.location.to_string();
            Packs { context: self.context, remote: self.id, address, storage: &mut git }
                .catch_up(|| Ok(HashSet::new()))?;
        }
        self.git = Some(git);
        Ok(())
    }

    fn versions(&mut self, path: &str, limit: usize) -> Result<Vec<Record>> {
        self.read(path, limit, |changes| changes)
    }

    fn before_deletion(&mut self, path: &str) -> Result<Vec<Record>> {
        self.read(path, usize::MAX, |changes| {
            last_before_deletion(changes, |change| (&change.path, change.is_deletion()))
        })
    }

    fn files_at(&mut self, path: &str, rules: &Rules, time: Timestamp) -> Result<Past> {
        let (mut past, scope) = (Past { has_whole_seconds: true, ..Past::default() }, RemoteView(rules.view(false)));
        let Some(mut git) = self.git.take() else { return Ok(past) };
        self.with_host(|host| {
            let Some(snapshot) = git.go_back(host, &scope, time.as_second())? else { return Ok(()) };
            past.other_files =
                snapshot.left_out.iter().filter(|path| rules.excludes(path) == Some(Excluded::NotMarkdown)).count();
            for change in git.changes(host, &scope, path, usize::MAX)? {
                let content = snapshot.file(&change.path);
                if content.is_some() || change.is_deletion() {
                    past.files.entry(change.path.clone()).or_insert_with(|| record_of(change, content));
                }
            }
            let mut files = Vec::new();
            for (path, entry) in snapshot.entries {
                match entry {
                    Entry::File(content) => files.push((path, content)),
                    Entry::Unknown(obstacle) => past.refused.push(Refused { path, reason: Reason::Obstacle(obstacle) }),
                }
            }
            let absent = self.context.state.contents().absent(files)?;
            for (outcome, (path, _)) in git.read(host, &absent)?.into_iter().zip(absent) {
                if outcome != Outcome::Done {
                    past.refused.push(Refused { path, reason: Reason::UnreadableCommit });
                }
            }
            Ok(())
        })?;
        for refused in &past.refused {
            past.files.remove(&refused.path);
        }
        Ok(past)
    }

    /// Nothing reaches a branch without a commit.
    fn has_recorded(&self, _: &RelPath, _: Option<Hash>) -> Result<bool> {
        Ok(true)
    }

    /// Listing a version reads it. This machine's own record has no bytes of a binary attachment, and was not listed.
    fn fetch(&mut self, files: &[(RelPath, Content)]) -> Result<()> {
        for (path, _) in files.iter().filter(|(path, _)| path.is_binary_attachment()) {
            self.versions(path, usize::MAX)?;
        }
        Ok(())
    }
}

fn record_of(change: FileChange, content: Option<Content>) -> Record {
    Record {
        time: Timestamp::from_second(change.time).unwrap_or_default(),
        machine: change.author.as_deref().map(machine_name),
        attributes: Attributes { modified: None, mode: change.mode() },
        path: change.path,
        content,
        replaced: None,
        renamed_from: change.renamed_from,
    }
}

/// Lets a snapshot fetch without reading a file.
struct NoFiles;

impl Scope for NoFiles {
    fn enters(&self, _: &str) -> bool {
        false
    }

    fn takes(&self, _: &str) -> bool {
        false
    }
}
