//! The history that a Git remote keeps in its commits.

use std::collections::{BTreeSet, HashSet};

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
use crate::references::{self, Resolver};
use crate::remotes::Remotes;
use crate::scope::{Attachments, Excluded, RemoteView, Rules};
use crate::state::{NoCache, Owner, RemoteId};
use crate::sync::attachments::last_chosen;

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
        let rules = rules_within(self.context, self.config, path)?
            .with_attachments(self.config.attachments_or_off(Attachments::These(self.synced_attachments(path)?)));
        let versions = self.with_host(|host| {
            git.read_changes(host, select(git.changes(host, &RemoteView(rules.view(false)), path, limit)?))
        })?;
        let record = |PastVersion { change, content, replaced }| Record { replaced, ..record_of(change, content) };
        Ok(versions.into_iter().map(record).collect())
    }

    /// Commits also hold pictures that have nothing to do with the notes. Records expire, so one that is
    /// `asked_for` by name counts too.
    fn synced_attachments(&self, asked_for: &str) -> Result<BTreeSet<RelPath>> {
        let mut synced = last_chosen(self.context.state, self.id)?;
        synced.extend(self.context.state.ancestry().attachments_on_record(self.id)?);
        synced.extend(RelPath::new(asked_for));
        Ok(synced)
    }

    /// Leaves out the attachments that were never synced, and that no note of that time refers to.
    fn drop_unrelated_attachments(&self, past: &mut Past, path: &str, rules: &Rules) -> Result<()> {
        let synced = self.synced_attachments(path)?;
        let is_unrelated = |file: &RelPath| file.is_attachment() && !synced.contains(file) && !rules.includes(file);
        let all = past.files.keys().chain(past.refused.iter().map(|refused| &refused.path));
        let candidates: Vec<RelPath> = all.filter(|file| is_unrelated(file)).cloned().collect();
        let mut unrelated: HashSet<&str> = candidates.iter().map(RelPath::as_str).collect();
        let (index, resolver) = (unrelated.iter().copied().collect(), Resolver::new(self.context.workspace.root()));
        for (note, record) in past.files.iter().filter(|(note, _)| references::can_refer(note)) {
            let Some(content) = record.content.filter(|_| !unrelated.is_empty()) else { continue };
            let text = self.context.state.contents().bytes_if_kept(content.hash)?.unwrap_or_default();
            for file in references::find(note, &text).iter().flat_map(|one| resolver.resolve(note, one, &index)) {
                unrelated.remove(file);
            }
        }
        let dropped = past.files.extract_if(.., |file, _| unrelated.contains(file.as_str()));
        past.other_files += dropped.filter(|(_, record)| record.content.is_some()).count();
        past.refused.retain(|refused| !unrelated.contains(refused.path.as_str()));
        Ok(())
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
        self.drop_unrelated_attachments(&mut past, path, rules)?;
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
