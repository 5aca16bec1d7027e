//! Opening a workspace's state, and repairing it when it is damaged.

use memsync_providers::{Error, ErrorKind, Result};
use tempfile::TempDir;

use super::lock::is_read_only;
use crate::identity::Identity;
use crate::notice::{Notice, Notices, Repair};
use crate::state::{Attachments, State};
use crate::workspace::Workspace;

pub(super) struct OpenState {
    pub state: State,
    pub identity: Identity,
    /// Holds the copy that is used in place of the real state. Last, so that the state is closed first.
    copy: Option<TempDir>,
}

impl OpenState {
    /// The caller holds the lock.
    pub fn new(workspace: &Workspace, is_dry_run: bool, notices: &Notices) -> Result<OpenState> {
        // Even a dry run writes to the database, in a transaction that it never commits.
        let needs_copy = is_dry_run && is_read_only(workspace);
        let mut copy = needs_copy.then(|| State::scratch_copy(&workspace.private())).transpose()?;
        let (state, identity) = match open(workspace, copy.as_ref(), is_dry_run) {
            Err(error) if error.kind == ErrorKind::DamagedState => {
                notices.add(repair(workspace, &mut copy, is_dry_run, error)?);
                open(workspace, copy.as_ref(), is_dry_run)?
            }
            opened => opened?,
        };
        if state.was_lost {
            notices.add(Notice::StateLost);
            // So that it is said once, whatever this command goes on to do.
            state.commit()?;
        }
        Ok(OpenState { state, identity, copy })
    }

    /// For use while another run holds the lock. `None` if the state needs work that takes the lock.
    pub fn beside_writer(workspace: &Workspace) -> Result<Option<OpenState>> {
        match State::beside_writer(&workspace.private()) {
            Ok(Some(state)) => {
                Ok(Some(OpenState { identity: Identity::check(&state, workspace.root())?, state, copy: None }))
            }
            Err(error) if error.kind != ErrorKind::DamagedState => Err(error),
            Ok(None) | Err(_) => Ok(None),
        }
    }

    /// Repairs the state after `suspicion`, and says what that cost.
    pub fn repair(&mut self, workspace: &Workspace, suspicion: Error) -> Result<Notice> {
        let is_dry_run = self.state.is_dry_run;
        // Closes the database, which a repair may have to rename.
        self.state = State::open(&workspace.private().join("none"), true)?;
        let repaired = repair(workspace, &mut self.copy, is_dry_run, suspicion);
        (self.state, self.identity) = open(workspace, self.copy.as_ref(), is_dry_run)?;
        repaired
    }
}

fn open(workspace: &Workspace, copy: Option<&TempDir>, is_dry_run: bool) -> Result<(State, Identity)> {
    let mut state = State::open(copy.map_or(&workspace.private(), TempDir::path), is_dry_run)?;
    // A copy of the state has none of them.
    state.attachments = Attachments::new(&workspace.private(), is_dry_run);
    let identity = Identity::check(&state, workspace.root())?;
    state.manifest().check_remotes()?;
    Ok((state, identity))
}

/// A dry run repairs a copy.
fn repair(workspace: &Workspace, copy: &mut Option<TempDir>, is_dry_run: bool, suspicion: Error) -> Result<Notice> {
    if is_dry_run && copy.is_none() {
        *copy = Some(State::scratch_copy(&workspace.private())?);
    }
    match State::repair(copy.as_ref().map_or(&workspace.private(), TempDir::path))? {
        Some(repair) => Ok(Notice::StateRepaired(Repair { is_copy: is_dry_run, ..repair })),
        None => Err(Error::new(ErrorKind::Io, "cannot use .memsync/state.db, although it passes every check")
            .detail(suspicion.detail.unwrap_or(suspicion.message))),
    }
}
