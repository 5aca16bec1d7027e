//! One push, pull or sync from end to end: what must hold before files travel, and what is recorded after.

use jiff::Timestamp;
use memsync_providers::{Error, ErrorKind, Host, RelPath, Remedy, Result};

use super::first_contact;
use super::link::{Link, Look};
use super::observed::Observed;
use super::options::Options;
use super::plan::Deletions;
use super::pushers::Pushers;
use super::report::{Confirmation, Held, Report, trouble_in};
use super::run::Run;
use super::{keep_home, once_there, renames, reporting};
use crate::config::ConfigFile;
use crate::context::Context;
use crate::exclusions::Heard;
use crate::model::{Direction, Role, Side, Sides};
use crate::notice::Notice;
use crate::remotes::{Remote, RemoteEditor, RemoteInfo, Remotes};
use crate::state::{Owner, RemoteId};

pub(crate) struct Transfer<'a, 's> {
    context: Context<'s>,
    config: &'s mut ConfigFile,
    remote: Remote,
    direction: Direction,
    options: &'a Options,
    /// A first contact broke off, and has left downloads that the next run can use.
    pub is_unfinished: bool,
}

impl<'a, 's> Transfer<'a, 's> {
    pub fn new(
        context: Context<'s>,
        config: &'s mut ConfigFile,
        remote: &Remote,
        direction: Direction,
        options: &'a Options,
    ) -> Transfer<'a, 's> {
        // Only a pull reads from a backup, which may have been changed by anything since.
        let is_backup_sync = direction == Direction::Sync && remote.role == Role::Backup;
        let direction = if is_backup_sync { Direction::Push } else { direction };
        let remote = Remote { is_saved: config.values.remotes.contains_key(&remote.name), ..remote.clone() };
        Transfer { context, config, remote, direction, options, is_unfinished: false }
    }

    pub fn run(&mut self) -> Result<Report> {
        let was_saved = self.remote.is_saved;
        let result = self.carry();
        match &result {
            // The session repairs the state, and runs this again.
            Err(error) if error.kind == ErrorKind::DamagedState => return result,
            Ok(report) if report.to_confirm.is_some() => return self.context.state.commit().and(result),
            Err(error) if !was_saved && self.refused_all(error)? => {
                // Such an address must not stay as the default, in the way of the corrected one.
                return RemoteEditor::new(self.context, self.config).remove(&self.remote.name).and(result);
            }
            Err(error) if !self.remote.is_saved && self.was_interrupted(error)? => {
                self.context.state.commit()?;
                self.is_unfinished = true;
                return result;
            }
            _ => {}
        }
        let recorded = self.record_health(&result);
        let mut report = result?;
        recorded?;
        report.remote = self.describe()?;
        Ok(report)
    }

    fn carry(&mut self) -> Result<Report> {
        if self.direction != Direction::Pull {
            self.context.identity.check_not_a_copy()?;
        }
        let answers = self.options.answers.as_ref().filter(|_| !self.options.yes);
        if answers.is_some_and(|answers| answers.first_contact == Some(false)) {
            return Err(Error::new(ErrorKind::NeedsPerson, "cancelled; nothing was transferred"));
        }
        let config = self.config.values.clone();
        if !self.remote.is_saved {
            self.begin_first_contact()?;
        }

        let mut link = Link::for_transfer(self.context, &config, &self.remote)?;
        link.selection = self.options.only.clone();
        link.anyway = self.options.anyway.clone();
        let (state, info) = (self.context.state, self.describe()?);
        let is_first = state.manifest().anchor(link.id)?.is_none() && info.health.last_success.is_none();
        // A first run that was interrupted has not said what a first run says.
        let has_completed = state.meta(&self.completed_key())?.is_some();
        let mut report = Report::new(info, state.is_dry_run, is_first || !has_completed);
        let observed = renames::observe(&mut link, if is_first { Look::Survey } else { Look::Quick })?;
        let needs_answer = is_first && answers.is_some_and(|answers| answers.first_contact.is_none());
        if needs_answer && first_contact::is_worth_asking(&observed, self.direction) {
            return first_contact::preview(&mut link, &observed, self.direction, &self.options.only, report);
        }
        self.check_found(&observed)?;

        let mut deletions = self.options.deletions(&config);
        let confirmed: Vec<RelPath>;
        if let Some(answers) = answers.filter(|_| self.direction == Direction::Sync && self.options.delete.is_none()) {
            let mut held = self.deletions_to_offer(&observed, deletions);
            Pushers::new(&link).name(&observed, &mut held)?;
            if let Some(agreed) = &answers.deletions {
                let is_agreed = |held: &Held| {
                    agreed.binary_search_by_key(&&held.path, |one| &one.path).is_ok_and(|at| agreed[at] == *held)
                };
                confirmed = held.into_iter().filter(is_agreed).map(|held| held.path).collect();
                if !confirmed.is_empty() {
                    deletions = Deletions::CarryThese(&confirmed);
                }
            } else if !held.is_empty() {
                return Ok(Report { held, to_confirm: Some(Confirmation::Deletions), ..report });
            }
        }

        if let Some(path) = observed.unknown_among(self.options.only.plain_paths()) {
            report.notices.push(Notice::UnknownPath { path: path.clone() });
        }
        if is_first {
            let left_out = report.left_out.insert(reporting::left_out(&observed));
            super::elsewhere::drop_from_unlinked(&link, &self.config.values, left_out)?;
        }
        if self.direction != Direction::Pull {
            once_there::accept_unused_place(&link, self.options)?;
        }
        self.establish(&mut link, &observed)?;
        if self.direction != Direction::Pull {
            // Ahead of the files, since a long push may be interrupted. The run's end tells if they did not fit.
            keep_home::start_sharing(&mut link, &observed)?;
        }
        if self.direction != Direction::Pull
            && let paths @ 1.. = restrict_copies(&mut link, &observed)?
        {
            report.notices.push(Notice::MadePrivate { paths });
        }
        let merges = self.options.merge.unwrap_or(config.merge);
        Run { link, direction: self.direction, deletions, merges, options: self.options, report }.finish(observed)
    }

    fn describe(&self) -> Result<RemoteInfo> {
        Remotes::new(self.context, &self.config.values).describe(&self.remote)
    }

    fn id(&self) -> Result<RemoteId> {
        self.context.state.manifest().remote_id(&self.remote.name)
    }

    fn completed_key(&self) -> String {
        format!("completed {}", self.remote.name)
    }

    /// Starts from nothing with a remote that is not saved yet, unless a first contact with this very
    /// address was interrupted. The name may have stood for another.
    fn begin_first_contact(&self) -> Result<()> {
        let (state, address) = (self.context.state, self.remote.address.to_string());
        if state.meta(&self.id()?.key("address"))?.as_ref() != Some(&address) {
            state.manifest().forget_remote(self.id()?)?;
            Heard::drop_remote(state, &self.remote.name)?;
            state.set_meta(&self.id()?.key("address"), &address)?;
        }
        Ok(())
    }

    fn check_found(&self, observed: &Observed) -> Result<()> {
        let (there, address) = (&observed.sides.there, &self.remote.address);
        if !there.missing || self.direction != Direction::Pull || self.remote.role == Role::Mailbox {
            return Ok(());
        }
        let error =
            Error::new(ErrorKind::NeverUsed, format!("{address} was not found: nothing has been pushed there yet"));
        Err(match there.missing_hint.as_deref().or(address.kind().not_found_hint) {
            Some(hint) => error.hint(hint),
            None => error.remedy(Remedy::PushFirst),
        })
    }

    /// The held deletions, in path order. When most files are gone at once, a quick yes is not enough.
    fn deletions_to_offer(&self, observed: &Observed, deletions: Deletions<'_>) -> Vec<Held> {
        let plan = observed.plan(deletions, &self.options.only);
        if plan.vanished == Sides::default() { observed.all_held(&plan) } else { Vec::new() }
    }

    /// Saves the remote, which has now answered, and makes it recognisable.
    fn establish(&mut self, link: &mut Link<'_>, observed: &Observed) -> Result<()> {
        RemoteEditor::new(self.context, self.config).save(&mut self.remote)?;
        self.context.state.remove_meta(&link.id.key("address"))?;
        let is_pull = self.direction == Direction::Pull;
        if !is_pull || !observed.sides.there.entries.is_empty() {
            let (owner, private) = (link.owner(Side::There), &link.private.there);
            // Where single files have no permissions, one private note makes the whole new place private.
            let strictest = private.values().min().filter(|_| !self.remote.address.kind().has_file_permissions);
            let privacy = |path: &str| strictest.or(private.get(path)).copied();
            match self
                .context
                .with_host(owner, |host| link.providers.there.establish(Host { privacy: &privacy, ..host }))
            {
                // A folder that is read-only cannot be marked, and can still be pulled from.
                Err(error) if is_pull && error.kind == ErrorKind::Io => {}
                result => result?,
            }
        }
        link.save_anchor()
    }

    /// Whether a new remote let itself be read and then refused the push, with nothing carried.
    fn refused_all(&self, error: &Error) -> Result<bool> {
        Ok(self.remote.is_saved
            && matches!(error.kind, ErrorKind::Denied | ErrorKind::SignInNeeded)
            && self.remote.address.kind().refuses_late
            && self.context.state.manifest().baseline(self.id()?)?.is_empty())
    }

    /// Whether a first contact broke off after the remote had begun to answer, so that there is progress to keep.
    fn was_interrupted(&self, error: &Error) -> Result<bool> {
        match error.kind {
            ErrorKind::Cancelled => Ok(true),
            ErrorKind::Unreachable => self.context.state.has_cache(Owner::Remote(self.id()?)),
            _ => Ok(false),
        }
    }

    fn record_health(&mut self, result: &Result<Report>) -> Result<()> {
        let state = self.context.state;
        if !self.remote.is_saved {
            return RemoteEditor::new(self.context, self.config).forget(&self.remote.name);
        } else if state.is_dry_run {
            return Ok(());
        }
        match result {
            // Keeps what was downloaded, or opens a new transaction if a full disk ended the last.
            Err(_) => state.commit()?,
            Ok(report) if report.first_contact => state.set_meta(&self.completed_key(), "")?,
            Ok(_) => {}
        }
        let (mut health, now) = (state.manifest().health(&self.remote.name)?, Timestamp::now());
        let only = &self.options.only;
        let is_whole = only.is_empty() || (self.remote.role == Role::Mailbox && only.is_entries_only());
        if result.is_ok() && is_whole && self.direction != Direction::Push {
            health.last_pull = Some(now);
        }
        if let Some(cause) = trouble_in(result) {
            health.last_failure = Some(now);
            health.failure = Some(cause);
            health.was_reached = result.is_ok();
        } else if is_whole {
            health.last_success = Some(now);
            if self.direction != Direction::Pull {
                health.last_push = Some(now);
            }
        }
        let id = self.id()?;
        state.timeline().shrink_if_due()?;
        state.timeline().prune_daily(now, self.config.values.days_kept())?;
        state.commit()?;
        state.manifest().set_health(id, &health)
    }
}

/// Tightens the copies of files and folders that were made private after they were pushed. Returns how many.
fn restrict_copies(link: &mut Link<'_>, observed: &Observed) -> Result<usize> {
    if link.private.there.is_empty() {
        return Ok(0);
    }
    if !link.remote.address.kind().has_file_permissions {
        // The place is private as a whole or not at all, so the notes that are yet to be sent count too.
        let paths: Vec<_> = link.private.there.iter().map(|(path, privacy)| (path.as_str(), *privacy)).collect();
        return link.providers.there.restrict(&paths);
    }
    // Where every new file is private, as with a strict umask, being so says nothing about one file.
    // Acting on it would lock a team out of its shared folder.
    let usual = link.context.workspace.usual_privacy()?;
    let (there, private) = (&observed.sides.there, link.private.there.clone());
    let mut exposed = Vec::new();
    for (path, privacy) in &private {
        let is_there = there.file(path).is_some() || !there.entries.below(path).is_empty();
        if is_there && privacy.is_stricter_than(usual) && privacy.is_stricter_than(there.private.get(path).copied()) {
            exposed.push((path.as_str(), *privacy));
        }
    }
    if let Some(mut packs) = link.packs().filter(|packs| !packs.context.state.is_dry_run) {
        for (path, privacy) in &exposed {
            packs.restrict(path, *privacy)?;
        }
    }
    link.providers.there.restrict(&exposed)
}
