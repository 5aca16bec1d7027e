//! The application layer: one typed call for each thing that memsync does.
//!
//! Every call takes an [`App`], which says where it is made and who is asking. What follows from that is
//! decided here and in no front end. Paths and patterns are given as a user types them in that folder.

mod caller;
pub mod config;
pub mod doctor;
pub mod history;
pub mod hook;
pub mod memory;
pub mod remotes;
pub mod resolve;
pub mod schedule;
pub mod scope;
pub mod setup;
pub mod status;
pub mod team;
pub mod transfer;
pub mod watch;

use std::path::{Path, PathBuf};

use memsync_engine::frontend::Frontend;
use memsync_engine::notice::{Notice, Notices};
use memsync_engine::session::{Access, Session};
use memsync_engine::workspace::Workspace;
use memsync_providers::Result;

pub use self::caller::{Caller, Dialog, Prompt, Reply};

pub struct App<'a> {
    folder: PathBuf,
    caller: Caller<'a>,
    frontend: &'a dyn Frontend,
    notices: Notices,
}

impl<'a> App<'a> {
    pub fn new(folder: &Path, caller: Caller<'a>, frontend: &'a dyn Frontend) -> App<'a> {
        App { folder: folder.into(), caller, frontend, notices: Notices::default() }
    }

    /// The folder that the caller is in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What the calls so far have remarked on, whether they succeeded or not.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.notices.take()
    }

    /// The workspace around the folder.
    pub fn workspace(&self) -> Result<Workspace> {
        Workspace::find(&self.folder)
    }

    /// Like `workspace`, but where there is none, the folder can become one.
    fn here(&self) -> Result<Workspace> {
        Workspace::nearest_or_here(&self.folder)
    }

    fn open(&self, access: Access, workspace: &Workspace) -> Result<Session<'a>> {
        let session = Session::open_for(access, workspace, self.frontend)?;
        self.collect_notices(&session);
        Ok(session)
    }

    /// Runs `work` under the workspace's lock.
    fn with_session<T>(
        &self,
        access: Access,
        workspace: &Workspace,
        work: impl FnOnce(&mut Session<'a>) -> Result<T>,
    ) -> Result<T> {
        let mut session = self.open(access, workspace)?;
        let result = work(&mut session);
        self.collect_notices(&session);
        result
    }

    fn collect_notices(&self, session: &Session<'_>) {
        for notice in session.notices().take() {
            self.notices.add(notice);
        }
    }
}

fn write_access(dry_run: bool) -> Access {
    if dry_run { Access::DryRun } else { Access::Write }
}
