//! The workspace and one remote, side by side: looking at both, reading from them and writing to them.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use memsync_providers::folder::Folder;
use memsync_providers::{
    Anchor, Attributes, Content, Entry, Error, ErrorKind, Hash, Host, Outcome, Provider, RelPath, Remedy, Result,
    Snapshot, Storage, WriteRecords, joined,
};

use super::attachments::{self, Private, References};
use super::attributes::AttributeCarrier;
use super::distinct_times::renew_repeated;
use super::keep_home::{self, Hidden};
use super::observed::Observed;
use super::pending::Renames;
use super::plan::{Step, files_on};
use super::recorder::{Rebase, Recorder};
use super::screening::{Screened, Screening};
use super::{copies, discards, intents};
use crate::config::Config;
use crate::context::Context;
use crate::exclusions::{Forgotten, OwnRules, Place, RuleObjects};
use crate::files::{Target, Write, failures, paths_of};
use crate::model::{Action, Role, Side, Sides};
use crate::packs::Packs;
use crate::remotes::{Remote, Remotes};
use crate::scope::{Attachments, Patterns, RemoteView, Rules};
use crate::state::{Baseline, Event, Owner, PrivatePaths, RemoteId, RunId};

pub(crate) struct Link<'s> {
    pub context: Context<'s>,
    pub remote: Remote,
    pub id: RemoteId,
    pub providers: Sides<Box<dyn Provider>>,
    /// For each side, the paths that must be private when they are written there.
    pub private: Sides<PrivatePaths>,
    /// `None` if the secret check is off.
    pub screened: Option<Screened>,
    /// Whether all of the remote's history could be read at the last look.
    pub is_history_whole: bool,
    /// `None` where no ancestry is kept.
    pub(super) recorder: Option<Recorder<'s>>,
    /// The renames that the last look has shown as followed, though they are not yet.
    pub renames: Renames,
    /// What the run was asked to look at.
    pub selection: Patterns,
    /// What each of the other remotes carries, if not everything.
    pub other_parts: Vec<Patterns>,
    /// The files to send although another machine has excluded them.
    pub(super) anyway: Patterns,
    pub(super) own_rules: OwnRules,
    pub(super) machine: String,
    /// Its name, unless it is this one.
    pub default_remote: Option<String>,
    include: Vec<String>,
    carries_attachments: bool,
    pub(super) keep_days: u16,
    /// Only a push, a pull or a sync may repair anything on the remote.
    only_looks: bool,
    /// Groups this command's changes in history, once there are any.
    run: Option<RunId>,
}

/// What did not travel, and on which side it was stopped.
pub(crate) type Stopped = HashMap<RelPath, (Side, Outcome)>;

pub(crate) fn stopped_on(side: Side, outcomes: HashMap<RelPath, Outcome>) -> Stopped {
    outcomes.into_iter().map(|(path, outcome)| (path, (side, outcome))).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    Quick,
    /// Also into ignored folders, to say what is left out.
    Survey,
    /// A survey that takes the remote to be as it was at the last contact.
    Offline,
}

impl<'s> Link<'s> {
    /// A link that changes nothing on the remote.
    pub fn open(context: Context<'s>, config: &Config, remote: &Remote) -> Result<Link<'s>> {
        let remotes = Remotes::new(context, config);
        Link::new(context, config, remote, remotes.connect(remote, &remotes.work_folder(&remote.name))?)
    }

    pub fn for_transfer(context: Context<'s>, config: &Config, remote: &Remote) -> Result<Link<'s>> {
        Ok(Link { only_looks: false, ..Link::open(context, config, remote)? })
    }

    /// A link whose remote side is never called.
    pub fn offline(context: Context<'s>, config: &Config, remote: &Remote) -> Result<Link<'s>> {
        let private = context.workspace.private();
        Link::new(context, config, remote, Box::new(Folder::workspace(&private, &private)))
    }

    fn new(context: Context<'s>, config: &Config, remote: &Remote, mut there: Box<dyn Provider>) -> Result<Link<'s>> {
        let (state, takes_packs) = (context.state, there.storage().is_some());
        let is_beside_commits = there.storage().is_some_and(|storage| storage.is_beside_commits());
        let id = state.manifest().remote_id(&remote.name)?;
        // Entries never change. And with no packs, ancestry is of use only between remotes.
        let keeps_ancestry = remote.role != Role::Mailbox && (takes_packs || config.remotes.len() > 1);
        Ok(Link {
            is_history_whole: true,
            recorder: keeps_ancestry.then(|| Recorder {
                state,
                remote: id,
                machine: config.machine_name(),
                takes_packs,
                is_beside_commits,
            }),
            context,
            remote: remote.clone(),
            id,
            providers: Sides { here: context.local(), there },
            private: Sides::default(),
            screened: config.checks_secrets().then(Screened::default),
            renames: Renames::default(),
            selection: Patterns::default(),
            other_parts: other_parts(config, remote)?,
            anyway: Patterns::default(),
            own_rules: OwnRules::of(config),
            machine: config.machine_name(),
            default_remote: config.default.clone().filter(|name| *name != remote.name),
            include: config.include.clone(),
            carries_attachments: config.carries_attachments(),
            keep_days: config.days_kept(),
            only_looks: true,
            run: None,
        })
    }

    /// Whose cache a side's provider uses.
    pub fn owner(&self, side: Side) -> Owner {
        match side {
            Side::There => Owner::Remote(self.id),
            // A scan drops the entries of files that it did not see.
            Side::Here if self.remote.carries_all() && !self.own_rules.singles_out(&self.remote.name) => {
                Owner::Workspace
            }
            Side::Here => Owner::PartFor(self.id),
        }
    }

    /// Remembers which place the remote is, and how far it has come.
    pub fn save_anchor(&self) -> Result<()> {
        self.context.state.manifest().set_anchor(self.id, self.providers.there.anchor())
    }

    /// Finds every file where it really is. Whoever plans from it calls `renames::observe` instead.
    pub fn observe(&mut self, look: Look) -> Result<Observed> {
        self.renames = Renames::default();
        let state = self.context.state;
        self.context.frontend.stage("Comparing", None);
        let rules = Rules::load(self.context.workspace.root(), &self.include, self.remote.carried()?)?;
        let name = &self.remote.name;
        let mut rules = rules.excluding(&self.own_rules.patterns(name), &self.own_rules.forgotten(name))?;
        if self.carries_attachments {
            rules.set_attachments(Attachments::These(attachments::last_chosen(state, self.id)?));
        }
        let known = state.manifest().anchor(self.id)?;
        let (baseline, sides) = self.snapshots(&rules, look, look != Look::Offline, known.as_ref())?;
        let discards = state.manifest().discards(self.id)?;
        let is_baseline_lost = state.manifest().is_baseline_lost(self.id)?;
        let mut observed = Observed {
            baseline,
            is_baseline_lost,
            sides,
            discards,
            rules,
            unconfirmed: HashMap::new(),
            references: References::new(),
            private: Private::default(),
            hidden: Hidden::default(),
        };
        let mut unreadable_rules = Vec::new();
        if look == Look::Offline {
            self.assume_remote_unchanged(&mut observed)?;
        } else if known.is_none() && self.providers.there.anchor().is_none() && state.is_unverified(self.id)? {
            let cause = "looks unused, and memsync's record of it was lost; is its disk connected?";
            return Err(self.with_way_back(Error::new(ErrorKind::Gone, format!("{} {cause}", self.remote.address))));
        } else {
            unreadable_rules = keep_home::read_rules(self)?;
            self.read_history(&observed)?;
        }
        attachments::settle(self, &mut observed, look)?;
        self.private.here = state.note_privacy(&observed.sides.here)?;
        self.private.here.extend(observed.sides.there.private.clone());
        self.private.there = std::mem::take(&mut observed.sides.here.private);
        if look == Look::Offline {
            keep_home::hide(self, &mut observed, unreadable_rules)?;
            return Ok(observed);
        }
        intents::settle(self, &mut observed)?;
        copies::make_rivals(self, &mut observed)?;
        discards::drop_spent(self, &mut observed)?;
        keep_home::hide(self, &mut observed, unreadable_rules)?;
        discards::follow_confirmed_deletions(self, &mut observed)?;
        discards::follow_restores(self, &mut observed)?;
        self.use_better_bases(&mut observed)?;
        Ok(observed)
    }

    /// Scans the workspace again, and perhaps the remote, after the rules have changed.
    pub(super) fn look_again(&mut self, observed: &mut Observed, look: Look, also_there: bool) -> Result<()> {
        let known = self.context.state.manifest().anchor(self.id)?;
        let (_, Sides { here, there }) = self.snapshots(&observed.rules, look, also_there, known.as_ref())?;
        observed.sides.here = here;
        if also_there {
            observed.sides.there = there;
            self.read_history(observed)?;
        }
        Ok(())
    }

    /// `None` if the remote keeps none.
    pub fn packs(&mut self) -> Option<Packs<'_, 's>> {
        let storage = self.providers.there.storage().filter(|_| self.recorder.is_some())?;
        Some(Packs { context: self.context, remote: self.id, address: self.remote.address.to_string(), storage })
    }

    /// What must not go into the remote's history.
    pub(super) fn forgotten(&self) -> Result<Forgotten> {
        let place = Place { name: &self.remote.name, address: &self.remote.address.to_string() };
        Forgotten::for_sending(self.context.state, &self.own_rules.forgotten(&self.remote.name), place)
    }

    /// What must come out of it.
    pub(super) fn to_purge(&self) -> Result<Forgotten> {
        let place = Place { name: &self.remote.name, address: &self.remote.address.to_string() };
        Forgotten::for_purging(self.context.state, &self.own_rules.forgotten(&self.remote.name), place)
    }

    /// `None` if the remote carries no rules.
    pub(super) fn rule_objects(&mut self) -> Option<RuleObjects<'_, 's>> {
        let (owner, Remote { name, role, address, .. }) = (Owner::Remote(self.id), &self.remote);
        let storage = self.providers.there.storage().filter(|_| *role != Role::Mailbox)?;
        Some(RuleObjects { context: self.context, owner, remote: name, storage, is_disk: address.kind().is_disk })
    }

    fn read_history(&mut self, observed: &Observed) -> Result<()> {
        let store = self.context.state.contents();
        // One pack then spares the download of all its files.
        let to_download = || {
            let in_scope = observed
                .changed_there()
                .filter(|(path, _)| !path.is_binary_attachment() && observed.rules.could_take(path));
            let absent = store.absent(in_scope.map(|(path, content)| (path.clone(), content)))?;
            Ok(absent.into_iter().map(|(_, content)| content.hash).collect())
        };
        let Some(news) = self.packs().map(|mut packs| packs.catch_up(to_download)).transpose()? else { return Ok(()) };
        self.is_history_whole = news.is_whole;
        self.recorder.as_ref().map_or(Ok(()), |recorder| recorder.record_recreated(observed, &news.deleted))
    }

    /// Lets ancestry correct the baseline, for this look only. The planner then needs to know nothing of it.
    fn use_better_bases(&mut self, observed: &mut Observed) -> Result<()> {
        let Some(recorder) = &self.recorder else { return Ok(()) };
        let found = recorder.better_bases(observed)?;
        let mergeable = found.iter().filter(|one| !one.path.is_binary_attachment());
        let bases: Vec<_> = mergeable.filter_map(|one| Some((one.path.clone(), one.ancestor.content?))).collect();
        if let Some(mut packs) = self.packs() {
            packs.fetch(&bases)?;
        }
        let mut edits = Vec::new();
        for Rebase { path, ancestor } in found {
            let base = ancestor.content.map(|content| content.hash);
            let is_a_side = Side::BOTH.iter().any(|side| observed.sides[*side].file(&path) == ancestor.content);
            // A merge needs the text of its base, but a crossed push is a conflict even without.
            if is_a_side
                || path.is_binary_attachment()
                || base.is_none_or(|base| base == Hash::EMPTY)
                || !ancestor.passed_over.is_empty()
                || self.context.state.contents().content_of(base)?.is_some()
            {
                edits.push((path, base));
            }
        }
        observed.baseline.edit(edits);
        Ok(())
    }

    /// Reads the baseline and both sides, all at once.
    fn snapshots(
        &mut self,
        rules: &Rules,
        look: Look,
        also_there: bool,
        known: Option<&Anchor>,
    ) -> Result<(Baseline, Sides<Snapshot>)> {
        let (context, id, only_looks, survey) = (self.context, self.id, self.only_looks, look != Look::Quick);
        let [own_cache, remote_cache] = Side::BOTH.map(|side| self.owner(side));
        let mut remote_rules = rules.fixed_part();
        if self.carries_attachments && self.remote.address.kind().lists_checksums {
            // That reads no file, and spares a second listing when a new one turns out to be in scope.
            remote_rules.set_attachments(Attachments::All);
        }
        let store = Screening { store: context.state.contents(), screened: self.screened.as_ref() };
        let has_git_limit = self.remote.address.kind().needs_git;
        let Sides { here, there } = &mut self.providers;
        let list_there = || {
            if !also_there {
                return Ok(Snapshot::default());
            }
            context.with_host(remote_cache, |host| {
                there.snapshot(Host { only_looks, ..host }, &RemoteView(remote_rules.view(survey)), known)
            })
        };
        let (here, there, baseline) = std::thread::scope(|threads| {
            let there = threads.spawn(list_there);
            let baseline = threads.spawn(|| context.state.manifest().baseline(id));
            let here = context.with_host(own_cache, |host| {
                let snapshot =
                    here.snapshot(Host { store: &store, has_git_limit, ..host }, &rules.view(survey), None)?;
                if !there.is_finished() {
                    context.state.let_readers_in()?;
                }
                Ok(snapshot)
            });
            (here, joined(there), joined(baseline))
        });
        let there = there.map_err(|error| self.with_way_back(error))?;
        if self.remote.address.local_path().is_none() {
            // The next call to a server may hang.
            context.state.let_readers_in()?;
        }
        let sides = Sides { here: here?, there };
        Side::BOTH.iter().for_each(|side| context.state.attachments.note_sizes(&sides[*side]));
        Ok((baseline?, sides))
    }

    fn assume_remote_unchanged(&self, observed: &mut Observed) -> Result<()> {
        // A file that a pull has written, and not yet confirmed, is no edit made here.
        let mut arrived = Vec::new();
        for (_, event) in self.context.state.timeline().intents(self.id)? {
            let found = observed.sides.here.file(&event.path).map(|file| file.hash);
            if event.action == Action::Pulled && found == event.after {
                arrived.push((event.path, event.base_after));
            }
        }
        observed.baseline.edit(HashMap::<_, _>::from_iter(arrived));
        // Sizes play no part in planning.
        let as_last_seen =
            |(path, hash): &(RelPath, Hash)| (path.clone(), Entry::File(Content { hash: *hash, size: 0 }));
        observed.sides.there.entries = observed.baseline.iter().map(as_last_seen).collect();
        Ok(())
    }

    /// Gets the versions that `steps` have on one side into the store, as a stage of its own.
    /// Returns what became of those it could not.
    pub fn fetch(&mut self, side: Side, steps: &[&Step]) -> Result<HashMap<RelPath, Outcome>> {
        let absent = self.absent(side, steps)?;
        if !absent.is_empty() {
            self.context.frontend.stage("Reading", Some(absent.len()));
        }
        self.read(side, absent)
    }

    /// For comparing and merging, so it passes over binary attachments.
    pub fn fetch_both_sides(&mut self, steps: &[&Step]) -> Result<HashMap<RelPath, Outcome>> {
        let steps = &Vec::from_iter(steps.iter().copied().filter(|step| !step.path.is_binary_attachment()));
        let mut unread = self.fetch(Side::Here, steps)?;
        unread.extend(self.fetch(Side::There, steps)?);
        Ok(unread)
    }

    /// The versions on one side that are not in the store.
    pub fn absent(&self, side: Side, steps: &[&Step]) -> Result<Vec<(RelPath, Content)>> {
        self.context.state.contents().absent(files_on(steps, side))
    }

    pub fn read(&mut self, side: Side, files: Vec<(RelPath, Content)>) -> Result<HashMap<RelPath, Outcome>> {
        if files.is_empty() {
            return Ok(HashMap::new());
        }
        let real: Vec<_> =
            files.iter().map(|(path, file)| (self.renames.real_path(side, path).clone(), *file)).collect();
        let outcomes = self.context.with_host(self.owner(side), |host| self.providers[side].read(host, &real))?;
        Ok(failures(files.into_iter().map(|(path, _)| path), outcomes))
    }

    /// Makes files on one side durable.
    pub fn persist(&mut self, side: Side, paths: &[RelPath]) -> Result<()> {
        let real: Vec<RelPath> = paths.iter().map(|path| self.renames.real_path(side, path).clone()).collect();
        self.providers[side].persist(&real)
    }

    /// Applies `writes` to one side, and returns what became of those that were not made.
    pub fn write(&mut self, side: Side, mut writes: Vec<Write>, message: &str) -> Result<HashMap<RelPath, Outcome>> {
        if writes.is_empty() {
            return Ok(HashMap::new());
        }
        let attributes = AttributeCarrier::prepare(self, side, &mut writes)?;
        if side == Side::There && self.remote.address.kind().is_disk {
            renew_repeated(self, &mut writes)?;
        }
        let deferred = self.renames.take_baseline_changes(side, &mut writes);
        let outcomes = self.apply(side, &writes, message)?;
        let now = Timestamp::now();
        for write in made(&writes, &outcomes) {
            attributes.note_done(self, write)?;
            if let Some(recorder) = &self.recorder {
                recorder.record(write, &self.renames, now)?;
            }
        }
        if side == Side::There
            && let Some(mut packs) = self.packs().filter(|packs| packs.storage.is_beside_commits())
        {
            // What has gone with the commit is no longer due.
            packs.catch_up(|| Ok(HashSet::new()))?;
        }
        let failures = failures(paths_of(&writes), outcomes);
        for event in deferred.iter().filter(|event| !failures.contains_key(&event.path)) {
            self.record(event)?;
        }
        Ok(failures)
    }

    /// Hands `writes` to a side's provider. One that makes a commit gets their version records with them.
    fn apply(&mut self, side: Side, writes: &[Write], message: &str) -> Result<Vec<Outcome>> {
        let (context, run, owner, remote) = (self.context, self.run()?, self.owner(side), Some(self.id));
        let forgotten = self.forgotten()?;
        let recorder = self.recorder.as_ref().filter(|recorder| side == Side::There && recorder.is_beside_commits);
        let records = recorder.map(|recorder| {
            |outcomes: &[Outcome], storage: &mut dyn Storage| {
                let address = self.remote.address.to_string();
                let mut packs = Packs { context, remote: recorder.remote, address, storage };
                packs.tidy(self.keep_days)?;
                packs.put_lists(&forgotten.without(recorder.due_after(made(writes, outcomes), &self.renames)?))
            }
        });
        let records = records.as_ref().map(|records| records as &WriteRecords<'_>);
        let target =
            Target { provider: &mut *self.providers[side], owner, run, remote, private: &self.private[side], records };
        target.write(context, writes, message).map_err(|error| self.with_way_back(error))
    }

    /// Records an event that moves a baseline and changes no file.
    pub fn record(&mut self, event: &Event) -> Result<()> {
        let at_old_path = self.renames.move_baseline(event);
        let stored = at_old_path.as_ref().unwrap_or(event);
        let timeline = self.context.state.timeline();
        timeline.confirm(timeline.intend(self.run()?, stored)?, stored, Some(self.id))?;
        let on_remote = Event { path: self.renames.real_path(Side::There, &event.path).clone(), ..event.clone() };
        self.recorder.as_ref().map_or(Ok(()), |recorder| recorder.found(&on_remote, Attributes::default()))
    }

    /// Puts a version that is in the store into the history of `path`.
    pub fn keep_version(&mut self, path: &RelPath, version: Hash) -> Result<()> {
        let event = Event { after: Some(version), ..Event::unchanged(path, Action::Kept, None, [None, None]) };
        let timeline = self.context.state.timeline();
        if path.is_binary_attachment() {
            self.context.state.attachments.preserve(version)?;
        }
        timeline.confirm(timeline.intend(self.run()?, &event)?, &event, None)
    }

    fn run(&mut self) -> Result<RunId> {
        match self.run {
            Some(run) => Ok(run),
            None => Ok(*self.run.insert(self.context.state.timeline().begin_run(Some(self.id))?)),
        }
    }

    fn with_way_back(&self, error: Error) -> Error {
        match error.kind {
            ErrorKind::Gone | ErrorKind::Replaced | ErrorKind::Rewound => {
                error.remedy(Remedy::ResetRemote { remote: self.remote.name.clone() })
            }
            _ => error,
        }
    }
}

fn other_parts(config: &Config, remote: &Remote) -> Result<Vec<Patterns>> {
    let others = config.remotes.iter().filter(|(name, other)| **name != remote.name && !other.only.is_empty());
    others.map(|(_, other)| Patterns::new(&other.only)).collect()
}

fn made<'w>(writes: &'w [Write], outcomes: &[Outcome]) -> impl Iterator<Item = &'w Write> {
    writes.iter().zip(outcomes).filter(|(_, outcome)| **outcome == Outcome::Done).map(|(write, _)| write)
}
