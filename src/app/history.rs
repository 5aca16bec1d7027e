//! Earlier versions: listing them, and bringing them back.
//!
//! `remote` names the remote whose history counts beside this machine's; with none, it is the default one.

use std::fs;
use std::io::Read;
use std::path::PathBuf;

use jiff::Timestamp;
use memsync_engine::history::{Consent, LogOptions, Recovery, Undone, Version, Wanted};
use memsync_engine::remotes::Address;
use memsync_engine::session::Access;
use memsync_engine::sync::FileDiff;
use memsync_engine::workspace::Workspace;
use memsync_providers::{Error, ErrorKind, IoContext, Remedy, Result};

use super::caller::Prompt;
use super::{App, write_access};

/// An undo that takes away this many files is asked about. One undo too many reaches the first pull.
const MANY_REMOVED: usize = 3;

/// The newest versions in `path`, or everywhere. It waits for no other run.
pub fn log(app: &App<'_>, path: Option<&str>, options: &LogOptions) -> Result<Vec<Version>> {
    let workspace = app.workspace()?;
    let path = path.map_or(Ok(String::new()), |path| workspace.locate(path))?;
    app.with_session(Access::ReadNow, &workspace, |session| session.history(|history| history.log(&path, options)))
}

/// One version of a file, with its bytes.
pub fn show(
    app: &App<'_>,
    path: &str,
    wanted: &Wanted,
    remote: Option<&str>,
) -> Result<(Version, Box<dyn Read + Send>)> {
    let workspace = app.workspace()?;
    let path = workspace.locate(path)?;
    app.with_session(Access::Read, &workspace, |session| session.history(|history| history.show(&path, wanted, remote)))
}

/// What has changed in `paths` since `time`; everywhere if there are none.
pub fn changes_since(app: &App<'_>, paths: &[String], time: Timestamp, remote: Option<&str>) -> Result<Vec<FileDiff>> {
    let workspace = app.workspace()?;
    let paths = if paths.is_empty() { vec![String::new()] } else { workspace.locate_all(paths)? };
    app.with_session(Access::Read, &workspace, |session| {
        session.history(|history| history.changes_since(&paths, time, remote))
    })
}

#[derive(Clone, Debug)]
pub struct RestoreRequest {
    /// Files or folders.
    pub paths: Vec<String>,
    pub wanted: Wanted,
    pub remote: Option<String>,
    /// Write into this folder, and leave the notes alone.
    pub to: Option<PathBuf>,
    pub dry_run: bool,
}

pub fn restore(app: &App<'_>, request: &RestoreRequest) -> Result<Recovery> {
    let RestoreRequest { paths, wanted, remote, to, dry_run } = request;
    let workspace = app.workspace()?;
    let (paths, remote) = (workspace.locate_all(paths)?, remote.as_deref());
    let access = if to.is_some() && !dry_run { Access::Read } else { write_access(*dry_run) };
    app.with_session(access, &workspace, |session| {
        session.history(|history| match to {
            Some(folder) => history.restore_to(folder, &paths, wanted, remote, *dry_run),
            None => history.restore(&paths, wanted, remote),
        })
    })
}

/// Takes back what the last command did to the files here. `None` if there is nothing.
pub fn undo(app: &App<'_>, yes: bool) -> Result<Option<Undone>> {
    let workspace = app.workspace()?;
    let take_back = |access, consent| {
        app.with_session(access, &workspace, |session| session.history(|history| history.undo(consent)))
    };
    let consent = match app.caller.dialog() {
        _ if yes => Consent::Any,
        None => Consent::Latest,
        Some(dialog) => {
            let Some(next) = take_back(Access::DryRun, Consent::Any)? else { return Ok(None) };
            if may_surprise(&next) && !dialog.confirm(Prompt::Undo(&next))? {
                return Err(Error::new(ErrorKind::NeedsPerson, "cancelled; nothing was undone"));
            }
            Consent::Shown(next.time)
        }
    };
    take_back(Access::Write, consent)
}

fn may_surprise(undo: &Undone) -> bool {
    let files = &undo.recovery.files;
    let removed = files.iter().filter(|file| file.version.is_none() && file.replaced.is_some()).count();
    !files.is_empty() && (undo.is_overtaken || removed >= MANY_REMOVED)
}

/// Writes the notes that were at `address` at `time` into the caller's folder, which must be empty. It stays an
/// ordinary folder, so that no push can send the old versions by accident.
pub fn pull_at(app: &App<'_>, address: &str, time: Timestamp, only: &[String], dry_run: bool) -> Result<Recovery> {
    let workspace = Workspace::exactly(app.folder())?;
    let (root, address) = (workspace.root(), Address::require(address, workspace.root())?);
    for entry in fs::read_dir(root).cannot("list", root)? {
        if entry.cannot("list", root)?.file_name() != ".DS_Store" {
            return Err(Error::usage(format!("{} is not empty", root.display()))
                .hint("Run this in a new, empty folder.")
                .remedy(Remedy::RestoreInPlace));
        }
    }
    app.with_session(write_access(dry_run), &workspace, |session| {
        session.history(|history| history.pull_at(&address, time, only))
    })
}
