//! One command's use of a workspace.

mod computers;
mod lock;
mod opened;

use memsync_providers::folder::disk;
use memsync_providers::{Error, ErrorKind, RelPath, Remedy, Result};

use self::computers::Arrival;
use self::lock::{Lock, is_read_only};
use self::opened::OpenState;
use crate::config::{Config, ConfigFile};
use crate::connector::{Connector, DefaultConnector};
use crate::context::Context;
use crate::exclusions::{ExclusionEditor, OwnRules};
use crate::files::{EntryFiles, Journal};
use crate::frontend::Frontend;
use crate::history::History;
use crate::identity::Identity;
use crate::model::{Direction, has_markdown_name};
use crate::notice::{Notice, Notices};
use crate::remotes::{Logins, Remote, RemoteEditor, Remotes};
use crate::resolve::Resolver;
use crate::scope::{IGNORE_FILE, ignore_file_including, ignore_file_without, included_paths};
use crate::secrets::Finding;
use crate::settings::Setting;
use crate::sync::link::Link;
use crate::sync::{
    self, Audience, Conflict, DiffForm, FileDiff, Forgetting, KeptHome, Options, ReadBack, Report, Transfer, conflicts,
};
use crate::workspace::Workspace;

/// What a session is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write,
    /// Operations report what they would do, and no file changes, here or there.
    DryRun,
    /// For operations that change no note. It also works on a read-only disk.
    Read,
    /// Like `Read`, but it never waits for another run. Beside one it sees that run's last saved
    /// step and saves nothing, so it suits only operations that show no new conflict.
    ReadNow,
    /// Like `Write`, also where a cloud has brought the workspace from another computer. That one is then refused.
    TakeOver,
}

/// Holds the workspace's lock and its open state, and lends them to one job at a time.
pub struct Session<'a> {
    workspace: Workspace,
    access: Access,
    frontend: &'a dyn Frontend,
    connector: &'a dyn Connector,
    notices: Notices,
    config: ConfigFile,
    opened: OpenState,
    /// Last, so that the state is closed before the lock is let go.
    lock: Lock,
}

impl<'a> Session<'a> {
    /// Waits for up to 30 seconds if another run holds the workspace.
    pub fn open(workspace: &Workspace, frontend: &'a dyn Frontend) -> Result<Session<'a>> {
        Session::open_for(Access::Write, workspace, frontend)
    }

    pub fn open_for(access: Access, workspace: &Workspace, frontend: &'a dyn Frontend) -> Result<Session<'a>> {
        workspace.check_root()?;
        let notices = Notices::default();
        let (lock, opened) = lock_and_open(access, workspace, &notices)?;
        let is_dry_run = opened.state.is_dry_run;
        // After the state, which tells whether a newer version wrote settings that this one does not know.
        let config = ConfigFile::load(&workspace.private(), is_dry_run)?;
        let workspace = workspace.clone();
        let mut session =
            Session { workspace, access, frontend, connector: &DefaultConnector, notices, config, opened, lock };
        session.with_repair(|session| session.doubt_lost_remotes())?;
        if !is_dry_run {
            session.journal(|journal| journal.finish_pending())?;
            let (context, config) = session.parts();
            Logins::new(context, config).move_out_of_config();
        }
        Ok(session)
    }

    pub fn with_connector(self, connector: &'a dyn Connector) -> Session<'a> {
        Session { connector, ..self }
    }

    /// Lets other runs have the workspace during `pause`, as while a person thinks. Anything may change meanwhile.
    pub fn unlocked<T>(self, pause: impl FnOnce() -> T) -> Result<(Session<'a>, T)> {
        let Session { workspace, access, frontend, connector, notices, opened, mut lock, .. } = self;
        let is_provisional = std::mem::take(&mut lock.is_provisional);
        drop((opened, lock));
        let value = pause();
        let mut session = Session::open_for(access, &workspace, frontend)?.with_connector(connector);
        session.lock.is_provisional |= is_provisional;
        for notice in std::mem::replace(&mut session.notices, notices).take() {
            session.notices.add(notice);
        }
        Ok((session, value))
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn config(&self) -> &Config {
        &self.config.values
    }

    pub fn is_dry_run(&self) -> bool {
        self.opened.state.is_dry_run
    }

    /// What the user should hear about the workspace itself.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    pub fn remotes(&self) -> Remotes<'_> {
        Remotes::new(self.context(), self.config())
    }

    /// The remote that a saved name or an address stands for; with neither, the default one.
    pub fn remote(&self, typed: Option<&str>) -> Result<Remote> {
        self.remotes().find(typed)
    }

    pub fn remote_editor(&mut self) -> RemoteEditor<'_> {
        let (context, config) = self.parts();
        RemoteEditor::new(context, config)
    }

    pub fn push(&mut self, remote: &Remote, options: &Options) -> Result<Report> {
        self.transfer(remote, Direction::Push, options)
    }

    pub fn pull(&mut self, remote: &Remote, options: &Options) -> Result<Report> {
        self.transfer(remote, Direction::Pull, options)
    }

    pub fn sync(&mut self, remote: &Remote, options: &Options) -> Result<Report> {
        self.transfer(remote, Direction::Sync, options)
    }

    /// Conflicts and files that could not be carried are in the report; an error means that the run
    /// as a whole could not go on.
    pub fn transfer(&mut self, remote: &Remote, direction: Direction, options: &Options) -> Result<Report> {
        self.with_repair(|session| {
            let OpenState { state, identity, .. } = &mut session.opened;
            if identity.copy_of.is_some() && direction != Direction::Pull && options.yes {
                // The copy becomes a workspace of its own.
                *identity = Identity::assign(state, session.workspace.root())?;
                state.drop_workspace_caches()?;
            }
            let (context, config) = session.parts();
            let mut transfer = Transfer::new(context, config, remote, direction, options);
            let result = transfer.run();
            if transfer.is_unfinished {
                session.lock.is_provisional = false;
            }
            result
        })
    }

    /// What a sync with these options would find. `offline` takes the remote to be as it was at the last contact.
    pub fn status(&mut self, remote: &Remote, offline: bool, options: &Options) -> Result<Report> {
        self.with_repair(|session| sync::status(session.context(), session.config(), remote, offline, options))
    }

    /// How the two sides differ in `paths`, which are files or folders; in everything if there are none.
    pub fn diff(
        &mut self,
        remote: &Remote,
        paths: &[String],
        form: DiffForm,
        audience: Audience,
    ) -> Result<Vec<FileDiff>> {
        self.with_repair(|session| sync::diff(session.link(remote)?, paths, form, audience))
    }

    /// For a run with no audience that puts some of its conflicts before a person after all.
    pub fn mark_shown(&mut self, remote: &Remote, conflicts: &[Conflict]) -> Result<()> {
        conflicts::mark_shown(&self.opened.state, remote, conflicts)
    }

    pub fn read_back(&self, remote: &Remote) -> Result<ReadBack> {
        sync::read_back(self.context(), self.config(), remote)
    }

    /// Accepts the secrets that a file and its name hold now, and returns them. Later ones are held again.
    pub fn allow(&mut self, path: &RelPath) -> Result<Vec<Finding>> {
        self.with_repair(|session| sync::allow(session.context(), path))
    }

    /// Syncs what `patterns` match from now on.
    pub fn include(&mut self, patterns: &[String]) -> Result<()> {
        let root = self.workspace.root();
        OwnRules::of(self.config()).check_not_excluded(patterns)?;
        let ignore_file = ignore_file_including(root, &self.config().include, patterns)?;
        if let Some(text) = ignore_file.filter(|_| !self.is_dry_run()) {
            disk::replace(&root.join(IGNORE_FILE), text.as_bytes())?;
        }
        let others: Vec<String> = patterns.iter().filter(|pattern| !has_markdown_name(pattern)).cloned().collect();
        if !others.is_empty() {
            self.config.include(&others)?;
        }
        self.config.save()
    }

    /// The patterns that widen the scope, and the paths that are synced although a `.gitignore` matches them.
    pub fn included(&self) -> Result<Vec<String>> {
        let mut paths = included_paths(self.workspace.root())?;
        paths.retain(|path| !self.config().include.contains(path));
        Ok([self.config().include.clone(), paths].concat())
    }

    /// Takes back an earlier `include`. No file is deleted, here or there.
    pub fn remove_included(&mut self, patterns: &[String]) -> Result<()> {
        let (root, included) = (self.workspace.root(), self.included()?);
        if let Some(unknown) = patterns.iter().find(|pattern| !included.contains(pattern)) {
            return Err(Error::usage(format!("{unknown} is not included")).remedy(Remedy::ListIncluded));
        }
        if let Some(text) = ignore_file_without(root, patterns)?.filter(|_| !self.is_dry_run()) {
            disk::replace(&root.join(IGNORE_FILE), text.as_bytes())?;
        }
        let old = self.config().include.clone();
        let kept: Vec<&str> = old.iter().filter(|pattern| !patterns.contains(pattern)).map(String::as_str).collect();
        self.config.set_list(None, "include", &kept)?;
        self.config.save()
    }

    pub fn exclusions<T>(&mut self, mut work: impl FnMut(ExclusionEditor<'_>) -> Result<T>) -> Result<T> {
        self.with_repair(|session| {
            let (context, config) = session.parts();
            work(ExclusionEditor::new(context, config))
        })
    }

    /// Tells a remote of this machine's exclusions, and carries no file. Returns whether it took them.
    pub fn share_exclusions(&mut self, remote: &Remote) -> Result<bool> {
        self.with_repair(|session| sync::share(session.link(remote)?))
    }

    /// Takes files and folders off a saved remote, or off all, and out of the history there. It excludes them too.
    pub fn forget(&mut self, paths: &[String], remote: Option<&str>) -> Result<Forgetting> {
        self.with_repair(|session| {
            let only = remote.map(|typed| session.remotes().saved(typed)).transpose()?.map(|remote| remote.name);
            let (context, config) = session.parts();
            sync::forget(context, config, paths, only.as_deref())
        })
    }

    /// The files that other machines' exclusions keep off a remote, which is not contacted.
    pub fn kept_home(&mut self, remote: &Remote) -> Result<Vec<KeptHome>> {
        self.with_repair(|session| sync::kept_home(session.context(), session.config(), remote))
    }

    /// The changes that wait for a backup and do not go to the default remote. Neither is contacted.
    pub fn backup_behind(&mut self, backup: &Remote) -> Result<Option<sync::BackupBehind>> {
        self.with_repair(|session| sync::backup_behind(session.context(), session.config(), backup))
    }

    /// Changes a setting to a value as a person types it.
    pub fn set(&mut self, setting: Setting, typed: &str) -> Result<()> {
        if setting == Setting::Default {
            return self.remote_editor().set_default(typed).map(drop);
        }
        self.config.set(setting.key(), setting.parse(typed)?)?;
        self.config.save()
    }

    /// Keeps a new workspace although nothing has been saved in it.
    pub fn make_permanent(&mut self) -> Result<()> {
        self.config.save_if_new()
    }

    /// Checks the whole state, repairs any damage, and returns how many versions are stored.
    pub fn check_state(&mut self) -> Result<usize> {
        self.with_repair(|session| session.opened.state.check_integrity())
    }

    pub fn resolver<T>(&mut self, remote: &Remote, mut work: impl FnMut(Resolver<'_>) -> Result<T>) -> Result<T> {
        self.with_repair(|session| work(Resolver::new(session.link(remote)?)?))
    }

    pub fn history<T>(&mut self, mut work: impl FnMut(History<'_>) -> Result<T>) -> Result<T> {
        self.with_repair(|session| work(History::new(session.context(), session.config())))
    }

    pub fn journal<T>(&mut self, mut work: impl FnMut(Journal<'_>) -> Result<T>) -> Result<T> {
        self.with_repair(|session| work(Journal::new(session.context(), &session.config)))
    }

    pub fn entry_files(&self) -> EntryFiles<'_> {
        EntryFiles::new(self.context(), &self.config)
    }

    /// Runs `work`. If it meets damaged state, that is repaired and `work` runs once more.
    pub fn with_repair<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let result = match work(self) {
            Err(error) if error.kind == ErrorKind::DamagedState => {
                self.notices.add(self.opened.repair(&self.workspace, error)?);
                self.doubt_lost_remotes()?;
                work(self)
            }
            result => result,
        };
        result.inspect(|_| self.opened.state.attachments.end_job())
    }

    fn doubt_lost_remotes(&self) -> Result<()> {
        self.opened.state.doubt_lost_remotes(self.config().remotes.keys())
    }

    fn link(&self, remote: &Remote) -> Result<Link<'_>> {
        Link::open(self.context(), self.config(), remote)
    }

    fn context(&self) -> Context<'_> {
        let Session { workspace, frontend, connector, notices, opened, .. } = self;
        Context {
            workspace,
            identity: &opened.identity,
            state: &opened.state,
            frontend: *frontend,
            connector: *connector,
            notices,
        }
    }

    /// For a job that changes the settings.
    fn parts(&mut self) -> (Context<'_>, &mut ConfigFile) {
        let Session { workspace, frontend, connector, notices, opened, config, .. } = self;
        let (identity, state) = (&opened.identity, &opened.state);
        (Context { workspace, identity, state, frontend: *frontend, connector: *connector, notices }, config)
    }
}

fn lock_and_open(access: Access, workspace: &Workspace, notices: &Notices) -> Result<(Lock, OpenState)> {
    if access == Access::ReadNow
        && Lock::is_taken(workspace)
        && let Some(opened) = OpenState::beside_writer(workspace)?
    {
        notices.add(Notice::AnotherRun);
        return Ok((Lock::none(workspace), opened));
    }
    let is_dry_run = match access {
        Access::Write | Access::TakeOver => false,
        Access::DryRun => true,
        Access::Read | Access::ReadNow => is_read_only(workspace),
    };
    let lock = if is_dry_run { Lock::take_if_there(workspace)? } else { Lock::take(workspace)? };
    // Before the state is opened, since even a look may write to it.
    let arrival = Arrival::find(workspace)?;
    if let Some(arrival) = &arrival
        && access != Access::TakeOver
        && !is_read_only(workspace)
    {
        arrival.check()?;
    }
    let mut opened = OpenState::new(workspace, is_dry_run, notices)?;
    if let Some(arrival) = arrival.filter(|_| !is_dry_run) {
        // Two computers must not count their pushes to a folder under one id.
        if arrival.is_new_computer() && opened.identity.copy_of.is_none() {
            opened.identity = Identity::assign(&opened.state, workspace.root())?;
            opened.state.commit()?;
        }
        arrival.record()?;
    }
    Ok((lock, opened))
}
