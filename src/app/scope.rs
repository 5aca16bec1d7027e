//! Widening and narrowing what is synced: `include`, `exclude` and `forget`.

use memsync_engine::exclusions::Exclusion;
use memsync_engine::model::Role;
use memsync_engine::notice::Notice;
use memsync_engine::remotes::Remote;
use memsync_engine::scope::Patterns;
use memsync_engine::session::{Access, Session};
use memsync_engine::sync::Forgetting;
use memsync_providers::{Error, ErrorKind, Result};
use serde::Serialize;

use super::{App, Prompt, write_access};

/// With no patterns, it only lists.
#[derive(Clone, Debug, Default)]
pub struct ScopeChange {
    pub patterns: Vec<String>,
    /// Take the patterns back.
    pub remove: bool,
    pub dry_run: bool,
}

impl ScopeChange {
    fn access(&self) -> Access {
        if self.patterns.is_empty() { Access::ReadNow } else { write_access(self.dry_run) }
    }

    /// The patterns that are added, and those that are removed.
    fn split(&self, located: Vec<String>) -> (Vec<String>, Vec<String>) {
        if self.remove { (Vec::new(), located) } else { (located, Vec::new()) }
    }
}

/// What a workspace has come to sync besides Markdown. Patterns read from the workspace's root.
#[derive(Clone, Debug, Serialize)]
pub struct Included {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub include: Vec<String>,
}

/// What a workspace has come to keep home. Patterns read from the workspace's root.
#[derive(Clone, Debug, Serialize)]
pub struct Excluded {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub exclusions: Vec<Exclusion>,
    /// The remotes that have this machine's rules as they are now.
    pub told: Vec<String>,
    /// Synced files that an added pattern matches. They stay on the remote.
    pub still_there: Vec<String>,
}

pub fn include(app: &App<'_>, change: &ScopeChange) -> Result<Included> {
    let workspace = app.workspace()?;
    let (added, removed) = change.split(workspace.locate_patterns(&change.patterns)?);
    app.with_session(change.access(), &workspace, |session| {
        let mut include = session.included()?;
        if !removed.is_empty() {
            session.remove_included(&removed)?;
            include.retain(|pattern| !removed.contains(pattern));
        } else if !added.is_empty() {
            session.include(&added)?;
            note_missing(session, &added);
            include = session.included()?;
        }
        Ok(Included { added, removed, include })
    })
}

/// Keeps files off the named remote, or off all. With `here_only`, the other machines do not hear of it.
pub fn exclude(app: &App<'_>, change: &ScopeChange, remote: Option<&str>, here_only: bool) -> Result<Excluded> {
    // A rule must be possible before the first push.
    let workspace = if change.patterns.is_empty() || change.remove { app.workspace()? } else { app.here()? };
    let (added, removed) = change.split(workspace.locate_patterns(&change.patterns)?);
    app.with_session(change.access(), &workspace, |session| {
        let remote = remote.map(|name| session.remotes().saved(name)).transpose()?;
        let name = remote.as_ref().map(|remote| remote.name.as_str());
        let before = session.exclusions(|editor| editor.list())?;
        if !removed.is_empty() {
            session.exclusions(|mut editor| editor.remove(&removed, name))?;
        } else if !added.is_empty() {
            session.exclusions(|mut editor| editor.add(&added, name, here_only))?;
            note_missing(session, &added);
        }
        let mut exclusions = session.exclusions(|editor| editor.list())?;
        let remotes = remote.clone().map_or_else(|| session.remotes().all(), |remote| Ok(vec![remote]))?;
        let is_shared = |one: &&Exclusion| one.machine.is_none() && !one.here_only;
        let has_news = !before.iter().filter(is_shared).eq(exclusions.iter().filter(is_shared));
        let told = if has_news && !change.dry_run { tell(session, &remotes)? } else { Vec::new() };
        let still_there = session.exclusions(|editor| editor.synced_among(&added, name))?;
        exclusions.retain(|one| name.is_none() || one.remote.is_none() || one.remote.as_deref() == name);
        Ok(Excluded { added, removed, exclusions, told, still_there })
    })
}

/// Whether `forget` went ahead.
#[derive(Debug)]
pub enum Forgot {
    Done(Forgetting),
    /// It was a dry run, or nobody could be asked.
    Preview(Forgetting),
}

/// Takes files and folders off the named remote, or off all, for good. That needs `yes`, or a person's answer.
pub fn forget(app: &App<'_>, typed: &[String], remote: Option<&str>, yes: bool, dry_run: bool) -> Result<Forgot> {
    let workspace = app.workspace()?;
    let paths = workspace.locate_all(typed)?;
    if paths.iter().any(String::is_empty) {
        return Err(Error::usage("the whole workspace cannot be forgotten")
            .hint("To be rid of a whole remote, delete it where it is."));
    }
    let preview = app.with_session(Access::DryRun, &workspace, |session| session.forget(&paths, remote))?;
    if let Some(unknown) = preview.unknown.first() {
        return Err(Error::usage(format!("there is no {unknown}, here or on any remote that answers")));
    }
    match app.caller.dialog() {
        _ if dry_run => return Ok(Forgot::Preview(preview)),
        _ if yes && !app.caller.is_agent() => {}
        Some(dialog) if dialog.confirm(Prompt::Forget(&preview))? => {}
        Some(_) => return Err(Error::new(ErrorKind::NeedsPerson, "cancelled; nothing was changed")),
        None => return Ok(Forgot::Preview(preview)),
    }
    app.with_session(Access::Write, &workspace, |session| session.forget(&paths, remote)).map(Forgot::Done)
}

/// Puts this machine's rules on the remotes at once, since another machine may push before this one does.
fn tell(session: &mut Session<'_>, remotes: &[Remote]) -> Result<Vec<String>> {
    let mut told = Vec::new();
    for remote in remotes.iter().filter(|remote| remote.role != Role::Mailbox) {
        if !session.remotes().was_used(remote)? {
            continue;
        }
        match session.share_exclusions(remote) {
            Ok(true) => told.push(remote.name.clone()),
            Ok(false) => session.notices().add(Notice::RulesNotShared { address: remote.address.to_string() }),
            Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
            Err(error) => {
                session.notices().add(Notice::RulesSharedLater { remote: remote.name.clone(), cause: error.message });
            }
        }
    }
    Ok(told)
}

/// A plain path that names nothing may be mistyped.
fn note_missing(session: &Session<'_>, patterns: &[String]) {
    let root = session.workspace().root();
    for path in patterns.iter().filter(|path| !Patterns::has_wildcard(path) && !root.join(path).exists()) {
        session.notices().add(Notice::NoSuchFileYet { path: path.clone() });
    }
}
