//! The remotes whose history counts beside this machine's own.

use memsync_providers::{Content, Error, ErrorKind, RelPath, Result};

use super::commits::Commits;
use super::packed::Packed;
use super::record::RemoteHistory;
use crate::config::Config;
use crate::context::Context;
use crate::model::Role;
use crate::notice::Notice;
use crate::remotes::{Address, Remote, Remotes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contact {
    Online,
    /// Only what earlier runs have learned.
    Offline,
}

pub(super) struct Sources<'s> {
    context: Context<'s>,
    config: &'s Config,
    /// The remaining remotes. They are asked only for the bytes of an attachment that nobody else has.
    others: Vec<Remote>,
    /// With whether each is offline. One that has failed is not waited for again.
    sources: Vec<(Box<dyn RemoteHistory + 's>, bool)>,
    /// Why a remote could not be asked. This machine's history may do without it.
    failure: Option<Error>,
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
    /// The named remote. With no name, the default one and then the first Git one. Nothing is contacted yet.
    pub fn find(context: Context<'s>, config: &'s Config, name: Option<&str>) -> Result<Sources<'s>> {
        let (remotes, mut found) = (
            Remotes::new(context, config),
            Sources { context, config, others: Vec::new(), sources: Vec::new(), failure: None },
        );
        let mut candidates = match name {
            Some(name) => vec![remotes.saved(name)?],
            // A mistake in the remotes' settings must not close this machine's history.
            None => found.unless_failed(remotes.all())?.unwrap_or_default(),
        };
        candidates.retain(|remote| remote.role != Role::Mailbox);
        let first_git = candidates.iter().position(|remote| matches!(remote.address, Address::Git(_)));
        for (number, remote) in candidates.iter().enumerate() {
            if number == 0 || Some(number) == first_git {
                found.sources.push((history_of(context, config, remote)?, false));
            } else {
                found.others.push(remote.clone());
            }
        }
        Ok(found)
    }

    /// Contacts none of them, whatever is asked.
    pub fn stay_offline(&mut self) {
        self.others.clear();
        self.sources.iter_mut().for_each(|(_, is_offline)| *is_offline = true);
    }

    pub fn count(&self) -> usize {
        self.sources.len()
    }

    /// Puts a question to one of them. `None` if it cannot answer.
    pub fn ask<T>(
        &mut self,
        number: usize,
        contact: Contact,
        question: impl FnOnce(&mut dyn RemoteHistory) -> Result<T>,
    ) -> Result<Option<T>> {
        if let (source, false) = &mut self.sources[number]
            && contact == Contact::Online
        {
            let refreshed = source.refresh();
            self.sources[number].1 = self.unless_failed(refreshed)?.is_none();
        }
        let answer = question(&mut *self.sources[number].0);
        self.unless_failed(answer)
    }

    /// Gets these contents into the store, as far as any remote has them.
    pub fn fetch(&mut self, files: impl IntoIterator<Item = (RelPath, Content)>) -> Result<()> {
        let store = self.context.state.contents();
        let mut absent = store.absent(files)?;
        for number in 0..self.count() {
            if !absent.is_empty() {
                self.ask(number, Contact::Online, |source| source.fetch(&absent))?;
                absent = store.absent(absent)?;
            }
        }
        absent.retain(|(path, _)| path.is_binary_attachment());
        for remote in self.others.clone() {
            if !absent.is_empty() {
                let mut source = history_of(self.context, self.config, &remote)?;
                self.unless_failed(source.refresh().and_then(|()| source.fetch(&absent)))?;
                absent = store.absent(absent)?;
            }
        }
        Ok(())
    }

    /// For when nothing was found, which a remote's failure then explains.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.failure.take()
    }

    /// Says so if the answers had to do without a remote.
    pub fn finish(self) {
        if let Some(error) = self.failure {
            self.context.notices.add(Notice::LocalHistoryOnly { cause: error.message });
        }
    }

    fn unless_failed<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if !matches!(error.kind, ErrorKind::Cancelled | ErrorKind::DamagedState) => {
                self.failure.get_or_insert(error);
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}
