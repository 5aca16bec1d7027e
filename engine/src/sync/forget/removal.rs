//! Forgets files on one remote. The rule goes first, so that no other machine sends them again meanwhile.

use std::collections::{BTreeSet, HashSet};

use memsync_providers::{
    Batch, Change, Content, Entry, Error, ErrorKind, Hash, Outcome, RelPath, Result, Scope, Snapshot, is_within,
};

use super::ForgottenOn;
use crate::exclusions::{ForgetRecords, Forgotten};
use crate::model::{Side, has_markdown_name};
use crate::scope::Patterns;
use crate::sync::keep_home;
use crate::sync::link::{Link, Look};

/// It names no file, since a commit stays.
const MESSAGE: &str = "Forget files";

pub(super) struct Removal<'s> {
    link: Link<'s>,
    targets: Targets,
    /// The contents of the files that were deleted.
    removed: HashSet<Hash>,
    pub done: ForgottenOn,
}

/// What is to go. As a scope it takes such files whatever the rules say, since they are excluded by now.
struct Targets {
    paths: Vec<String>,
    part: Patterns,
    earlier_names: BTreeSet<RelPath>,
    /// The contents that are the forgotten file's, under its earlier names.
    earlier: HashSet<(String, Hash)>,
}

/// The versions that are to leave the remote, and the changes that take them off.
struct Found {
    files: Vec<(RelPath, Content)>,
    changes: Vec<Change>,
}

impl Targets {
    fn has_path(&self, file: &str) -> bool {
        self.paths.iter().any(|path| is_within(file, path)) && self.part.selects(file)
    }

    fn has(&self, file: &str, content: Option<Hash>) -> bool {
        self.has_path(file) || content.is_some_and(|content| self.earlier.contains(&(file.to_owned(), content)))
    }
}

impl Scope for Targets {
    fn enters(&self, folder: &str) -> bool {
        self.paths.iter().any(|path| is_within(folder, path) || is_within(path, folder))
            || self.earlier_names.iter().any(|name| is_within(name, folder))
    }

    fn takes(&self, file: &str) -> bool {
        self.has_path(file) || (self.earlier_names.contains(file) && self.part.selects(file))
    }
}

impl<'s> Removal<'s> {
    pub fn new(link: Link<'s>, paths: &[String]) -> Result<Removal<'s>> {
        let records = ForgetRecords::load(link.context.state)?;
        let versions = paths.iter().filter_map(|path| records.0.get(path)).flat_map(|record| &record.earlier);
        let targets = Targets {
            paths: paths.to_vec(),
            part: link.remote.carried()?,
            earlier_names: versions.clone().map(|version| version.path.clone()).collect(),
            earlier: versions.filter_map(|version| Some((version.path.to_string(), version.content?))).collect(),
        };
        Ok(Removal { link, targets, removed: HashSet::new(), done: ForgottenOn::default() })
    }

    /// Returns whether nothing is left to do.
    pub fn attempt(&mut self) -> Result<bool> {
        let (context, owner) = (self.link.context, self.link.owner(Side::There));
        let observed = self.link.observe(Look::Quick)?;
        let (forgotten, known) = (self.link.to_purge()?, context.state.manifest().anchor(self.link.id)?);
        self.count_versions(&forgotten)?;
        let there = &mut self.link.providers.there;
        let snapshot = context.with_host(owner, |host| there.snapshot(host, &self.targets, known.as_ref()))?;
        let Found { files, changes } = self.find(&snapshot)?;
        self.done.files.extend(files.iter().map(|(path, _)| path.clone()));
        if context.state.is_dry_run || (self.link.providers.there.anchor().is_none() && files.is_empty()) {
            self.done.is_shared = true;
            return Ok(true);
        }

        context.with_host(owner, |host| self.link.providers.there.establish(host))?;
        keep_home::start_sharing(&mut self.link, &observed)?;
        if !self.keep_here(&files)? || !self.apply(&changes)? {
            return Ok(false);
        }
        self.removed.extend(files.iter().map(|(_, content)| content.hash));
        self.drop_baselines()?;
        if known.is_some() {
            self.link.save_anchor()?;
        }
        self.done.is_shared = keep_home::finish_sharing(&mut self.link, &observed)?;
        forgotten.drop_due(context.state, self.link.id)?;
        let mut is_purged = true;
        if let Some(mut packs) = self.link.packs() {
            is_purged = packs.purge(&forgotten, self.removed.clone())?;
            is_purged &= context.with_host(owner, |host| packs.storage.flush(host))?;
        }
        let is_unwanted = |path: &str, content| self.targets.has(path, content);
        context.with_host(owner, |host| self.link.providers.there.erase(host, &is_unwanted))?;
        Ok(is_purged)
    }

    /// It also tells, under each earlier name, the forgotten file's contents from those of other notes.
    fn count_versions(&mut self, forgotten: &Forgotten) -> Result<()> {
        let (ancestry, remote, mut count) = (self.link.context.state.ancestry(), self.link.id, 0);
        for path in &self.targets.paths {
            count += ancestry.within(remote, path)?.iter().filter(|node| node.content().is_some()).count();
        }
        for name in &self.targets.earlier_names {
            let nodes = ancestry.within(remote, name)?;
            let ids = forgotten.among(&nodes);
            let (own, others): (Vec<_>, Vec<_>) =
                nodes.iter().filter(|node| node.path == *name).partition(|node| ids.contains(&node.id));
            for content in own.iter().filter_map(|node| node.content()) {
                self.targets.earlier.insert((name.to_string(), content.hash));
                count += 1;
            }
            for content in others.iter().filter_map(|node| node.content()) {
                self.targets.earlier.remove(&(name.to_string(), content.hash));
            }
        }
        self.done.versions = self.done.versions.max(count);
        Ok(())
    }

    fn find(&mut self, snapshot: &Snapshot) -> Result<Found> {
        let (mut files, mut changes) = (Vec::new(), Vec::new());
        for (path, rivals) in &snapshot.rivals {
            for (index, rival) in rivals.iter().enumerate() {
                if self.targets.has(path, Some(rival.hash)) && !rivals[..index].contains(rival) {
                    files.push((path.clone(), *rival));
                    changes.push(Change::Dismiss { path: path.clone(), rival: rival.hash });
                }
            }
        }
        self.done.left.clear();
        for (path, entry) in snapshot.entries.iter() {
            match entry {
                Entry::File(content) if !self.targets.has(path, Some(content.hash)) => {}
                _ if !self.is_carried(path)? => self.done.left.push(path.clone()),
                Entry::File(content) => {
                    files.push((path.clone(), *content));
                    changes.push(Change::Delete { path: path.clone(), expected: content.hash });
                }
                Entry::Unknown(obstacle) => {
                    return Err(Error::new(ErrorKind::NeedsPerson, format!("{path} {obstacle}")));
                }
            }
        }
        Ok(Found { files, changes })
    }

    /// A folder may hold other things than notes, such as the code of a repository.
    fn is_carried(&self, path: &RelPath) -> Result<bool> {
        let state = self.link.context.state;
        Ok(has_markdown_name(path)
            || self.targets.paths.iter().any(|asked| asked == path.as_str())
            || state.timeline().was_synced(path)?
            || state.ancestry().is_on_record(self.link.id, path)?)
    }

    /// Puts the versions that this machine never had into its own history, so that no edit is lost.
    fn keep_here(&mut self, files: &[(RelPath, Content)]) -> Result<bool> {
        let (state, mut news) = (self.link.context.state, Vec::new());
        for (path, content) in files {
            if !state.timeline().versions_of(path)?.contains(&content.hash) {
                news.push((path.clone(), *content));
            }
        }
        if !self.link.read(Side::There, state.contents().absent(news.iter().cloned())?)?.is_empty() {
            return Ok(false);
        }
        news.iter().try_for_each(|(path, content)| self.link.keep_version(path, content.hash))?;
        state.commit().map(|()| true)
    }

    /// Rivals go first, in a batch of their own. Returns whether all changes were made.
    fn apply(&mut self, changes: &[Change]) -> Result<bool> {
        let (context, owner) = (self.link.context, self.link.owner(Side::There));
        for batch in changes.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
            let there = &mut self.link.providers.there;
            let outcomes = context.with_host(owner, |host| there.apply(host, &Batch::new(batch, MESSAGE)))?;
            for (change, outcome) in batch.iter().zip(outcomes) {
                match outcome {
                    Outcome::Done => {}
                    Outcome::Stale | Outcome::Unconfirmed => return Ok(false),
                    Outcome::Failed(obstacle) => {
                        return Err(Error::new(ErrorKind::NeedsPerson, format!("{} {obstacle}", change.path())));
                    }
                }
            }
        }
        Ok(true)
    }

    /// If the rule is ever lifted, the files are then new, and not deleted on the remote.
    fn drop_baselines(&self) -> Result<()> {
        let (manifest, remote) = (self.link.context.state.manifest(), self.link.id);
        for (path, base) in manifest.baseline(remote)? {
            if self.targets.has(&path, Some(base)) {
                manifest.set_baseline(remote, &path, None)?;
            }
        }
        let conflicts = manifest.conflicts(remote)?.into_keys();
        conflicts
            .filter(|path| self.targets.has_path(path))
            .try_for_each(|path| manifest.set_conflict(remote, &path, None))
    }
}
