//! The remotes whose history counts beside this machine's own.

use std::collections::HashSet;
use std::rc::Rc;

use memsync_providers::{Content, Error, ErrorKind, RelPath, Result};

use super::commits::Commits;
use super::packed::Packed;
use super::record::RemoteHistory;
use crate::config::Config;
use crate::context::Context;
use crate::model::Role;
use crate::notice::Notice;
use crate::remotes::{Address, Reach, Remote, Remotes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contact {
    Online,
    /// Only what earlier runs have learned.
    Offline,
}

pub(super) struct Sources<'s> {
    context: Context<'s>,
    /// The main ones come first. The others are backups, which are asked only for what the first does not have.
    sources: Vec<Source<'s>>,
    main_count: usize,
    /// Why a main one could not be asked. This machine's history may do without it.
    failure: Option<Error>,
}

struct Source<'s> {
    remote: Remote,
    history: Box<dyn RemoteHistory + 's>,
    reach: Rc<Reach>,
    /// One that has failed is not waited for again.
    is_offline: bool,
    need: Need,
    /// Why it could not be asked, if it is no main one.
    failure: Option<Error>,
}

/// How much the questions so far depend on a backup.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    None,
    /// No remote is known to have the path, which may be mistyped.
    Perhaps,
    Sure,
}

/// The files in one path for which the first remote does not answer, and the backups that may.
#[derive(Default)]
pub(super) struct Gap {
    pub backups: Vec<usize>,
    first: Option<Rc<Reach>>,
    known_to_first: HashSet<RelPath>,
}

impl Gap {
    pub fn holds(&self, file: &RelPath) -> bool {
        !self.known_to_first.contains(file) || self.first.as_ref().is_some_and(|first| !first.covers(file))
    }
}

pub(super) fn history_of<'s>(
    context: Context<'s>,
    config: &'s Config,
    remote: &Remote,
) -> Result<Box<dyn RemoteHistory + 's>> {
    Ok(match &remote.address {
        Address::Git(location) => Box::new(Commits::new(context, config, &remote.name, location)?),
        Address::Folder(_) | Address::Drive(_) => Box::new(Packed::new(context, config, remote)?),
    })
}

impl<'s> Sources<'s> {
    /// The named remote. With no name, the default one and the first Git one, and then the other backups.
    /// Nothing is contacted yet.
    pub fn find(context: Context<'s>, config: &'s Config, name: Option<&str>) -> Result<Sources<'s>> {
        let remotes = Remotes::new(context, config);
        let mut found = Sources { context, sources: Vec::new(), main_count: 0, failure: None };
        let mut candidates = match name {
            Some(name) => vec![remotes.saved(name)?],
            // A mistake in the remotes' settings must not close this machine's history.
            None => unless_failed(remotes.all(), &mut found.failure)?.unwrap_or_default(),
        };
        candidates.retain(|remote| remote.role != Role::Mailbox);
        let first_git = candidates.iter().position(|remote| matches!(remote.address, Address::Git(_)));
        for (number, remote) in candidates.into_iter().enumerate() {
            let Some(reach) = unless_failed(Reach::of(context, config, &remote), &mut found.failure)? else { break };
            let (history, reach) = (history_of(context, config, &remote)?, Rc::new(reach));
            let source = Source { remote, history, reach, is_offline: false, need: Need::None, failure: None };
            if number == 0 || Some(number) == first_git {
                found.sources.insert(found.main_count, source);
                found.main_count += 1;
            } else {
                found.sources.push(source);
            }
        }
        Ok(found)
    }

    /// Contacts none of them, whatever is asked.
    pub fn stay_offline(&mut self) {
        self.sources.iter_mut().for_each(|source| source.is_offline = true);
    }

    /// How many main ones there are.
    pub fn count(&self) -> usize {
        self.main_count
    }

    /// Contacts nothing, so it is best called after the first remote was asked.
    pub fn gap(&mut self, path: &str) -> Result<Gap> {
        let Some((first, backups)) = self.sources.split_first_mut().filter(|(_, rest)| !rest.is_empty()) else {
            return Ok(Gap::default());
        };
        let known = |source: &Source<'_>| self.context.state.timeline().known_on(source.history.remote(), path);
        let mut gap = Gap { backups: Vec::new(), first: Some(first.reach.clone()), known_to_first: known(first)? };
        for (number, backup) in (1..).zip(backups) {
            let is_left_to_it = if path.is_empty() {
                first.reach.is_narrowed && !backup.reach.is_narrowed
            } else {
                !first.reach.covers(path) && backup.reach.covers(path)
            };
            let need = if is_left_to_it || known(backup)?.iter().any(|file| gap.holds(file)) {
                Need::Sure
            } else if gap.known_to_first.is_empty() {
                Need::Perhaps
            } else {
                continue;
            };
            backup.need = backup.need.max(need);
            gap.backups.push(number);
        }
        Ok(gap)
    }

    /// Puts a question to one of them. `None` if it cannot answer.
    pub fn ask<T>(
        &mut self,
        number: usize,
        contact: Contact,
        question: impl FnOnce(&mut dyn RemoteHistory) -> Result<T>,
    ) -> Result<Option<T>> {
        let source = &mut self.sources[number];
        let failure = if number < self.main_count { &mut self.failure } else { &mut source.failure };
        if !source.is_offline && contact == Contact::Online {
            source.is_offline = unless_failed(source.history.refresh(), failure)?.is_none();
        }
        unless_failed(question(&mut *source.history), failure)
    }

    /// Gets these contents into the store, as far as any remote has them.
    pub fn fetch(&mut self, files: impl IntoIterator<Item = (RelPath, Content)>) -> Result<()> {
        let store = self.context.state.contents();
        let mut absent = store.absent(files)?;
        for number in 0..self.sources.len() {
            // Any backup may have the bytes of an attachment that nobody else has.
            let is_needed = number < self.main_count || self.sources[number].need != Need::None;
            let wanted = absent.iter().filter(|(path, _)| is_needed || path.is_binary_attachment());
            let wanted = Vec::from_iter(wanted.cloned());
            if !wanted.is_empty() {
                self.ask(number, Contact::Online, |source| source.fetch(&wanted))?;
                absent = store.absent(absent)?;
            }
        }
        Ok(())
    }

    /// The name of a backup that could not be asked, and that may have versions of `file`.
    pub fn backup_away(&self, file: &str) -> Option<&str> {
        let is_away = |source: &&Source<'_>| source.failure.is_some() && source.reach.covers(file);
        self.sources.iter().find(is_away).map(|source| source.remote.name.as_str())
    }

    /// The reach of each remote whose history has had its say.
    pub fn reaches(&self) -> Vec<Rc<Reach>> {
        let (main, backups) = self.sources.split_at(self.main_count);
        let asked = backups.iter().filter(|backup| backup.need != Need::None && backup.failure.is_none());
        main.iter().chain(asked).map(|source| source.reach.clone()).collect()
    }

    /// The failure of a backup that is known to be needed.
    pub fn take_backup_failure(&mut self) -> Option<Error> {
        self.sources.iter_mut().filter(|source| source.need == Need::Sure).find_map(|source| source.failure.take())
    }

    /// For when nothing was found, which a remote's failure then explains.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.failure.take().or_else(|| self.take_backup_failure())
    }

    /// Says so if the answers had to do without a remote.
    pub fn finish(self) {
        if let Some(error) = self.failure {
            self.context.notices.add(Notice::LocalHistoryOnly { cause: error.message });
        }
        for Source { remote, failure, .. } in self.sources {
            if let Some(error) = failure {
                self.context.notices.add(Notice::BackupNotAsked { remote: remote.name, cause: error.message });
            }
        }
    }
}

/// Keeps the first error that history can do without in `failure`.
fn unless_failed<T>(result: Result<T>, failure: &mut Option<Error>) -> Result<Option<T>> {
    match result {
        Err(error) if !matches!(error.kind, ErrorKind::Cancelled | ErrorKind::DamagedState) => {
            failure.get_or_insert(error);
            Ok(None)
        }
        result => result.map(Some),
    }
}
