//! Status and diff: looking without carrying.

use jiff::{SignedDuration, Timestamp};
use memsync_engine::exclusions::Exclusion;
use memsync_engine::model::Role;
use memsync_engine::remotes::{Remote, RemoteInfo};
use memsync_engine::session::{Access, Session};
use memsync_engine::sync::{DiffForm, FileDiff, KeptHome};
use memsync_engine::workspace::Workspace;
use memsync_notes::memory::{Summary, summaries};
use memsync_providers::{Error, ErrorKind, Remedy, Result};
use serde::Serialize;

use super::App;
use super::caller::Caller;
use super::schedule::{self, ScheduleStatus};
use super::transfer::{RemoteRun, add_backups_behind, add_failing_backups};

#[derive(Clone, Debug, Default)]
pub struct StatusRequest {
    /// Contact no remote, and wait for no other run.
    pub offline: bool,
    /// How long a remote may go without a complete push.
    pub max_age: Option<SignedDuration>,
    /// Only this one, which may be a backup.
    pub remote: Option<String>,
}

#[derive(Debug)]
pub struct Status {
    pub workspace: Workspace,
    /// A backup is compared only if it was named.
    pub comparisons: Vec<RemoteRun>,
    pub remotes: Vec<RemoteInfo>,
    /// For the backups that were not compared.
    pub kept_off_backups: Vec<KeptOff>,
    /// Those that this machine has made.
    pub exclusions: Vec<Exclusion>,
    /// Those of `remotes` that are past `max_age`.
    pub overdue: Vec<RemoteInfo>,
    pub schedule: Option<ScheduleStatus>,
    pub projects: Vec<Summary>,
    /// Set if `max_age` was asked about and nothing is backed up at all.
    pub failure: Option<Error>,
}

/// The files that other machines' exclusions keep off a backup.
#[derive(Debug, Serialize)]
pub struct KeptOff {
    pub remote: RemoteInfo,
    pub kept_home: Vec<KeptHome>,
}

fn kept_off_backups(session: &mut Session<'_>) -> Result<Vec<KeptOff>> {
    let mut all = Vec::new();
    for backup in session.remotes().all()?.iter().filter(|remote| remote.role == Role::Backup) {
        let kept_home = session.kept_home(backup)?;
        if !kept_home.is_empty() {
            all.push(KeptOff { remote: session.remotes().describe(backup)?, kept_home });
        }
    }
    Ok(all)
}

pub fn status(app: &App<'_>, request: &StatusRequest) -> Result<Status> {
    let workspace = app.here()?;
    let access = if workspace.exists() {
        if request.offline { Access::ReadNow } else { Access::Read }
    } else if !summaries(&workspace)?.is_empty() {
        // A memory that another tool laid out is no workspace yet, and still has projects to list.
        Access::DryRun
    } else {
        return Err(schedule::explain_absence(&workspace));
    };
    // A check of the backups' age is run for its exit code.
    let caller = match app.caller {
        Caller::Script if request.max_age.is_some() => Caller::QuietScript,
        caller => caller,
    };
    let (comparisons, remotes, kept_off_backups, exclusions) = app.with_session(access, &workspace, |session| {
        let remotes = match &request.remote {
            Some(name) => vec![session.remotes().saved(name)?],
            None => session.remotes().all()?,
        };
        super::remotes::note_missing_default(session)?;
        let mut comparisons: Vec<RemoteRun> = Vec::new();
        for remote in remotes.iter().filter(|remote| request.remote.is_some() || remote.role != Role::Backup) {
            if !comparisons.last().is_some_and(RemoteRun::is_cancelled) {
                let compare = |session: &mut Session<'_>| session.status(remote, request.offline, &caller.options());
                comparisons.push(RemoteRun::of(session, remote, compare)?);
            }
        }
        add_failing_backups(session, &mut comparisons)?;
        add_backups_behind(session, &mut comparisons)?;
        let described = remotes.iter().map(|remote| session.remotes().describe(remote)).collect::<Result<Vec<_>>>()?;
        let kept_off = if request.remote.is_none() { kept_off_backups(session)? } else { Vec::new() };
        let mut exclusions = session.exclusions(|editor| editor.list())?;
        exclusions.retain(|one| one.machine.is_none());
        Ok((comparisons, described, kept_off, exclusions))
    })?;
    let overdue =
        remotes.iter().filter(|remote| request.max_age.is_some_and(|age| is_overdue(remote, age))).cloned().collect();
    let failure = (remotes.is_empty() && request.max_age.is_some()).then(|| {
        Error::new(ErrorKind::NeedsPerson, "this workspace has no remote, so nothing is backed up")
            .remedy(Remedy::AddRemote)
    });
    let schedule = schedule::inspect(app, &workspace, &remotes);
    Ok(Status {
        projects: summaries(&workspace)?,
        workspace,
        comparisons,
        remotes,
        kept_off_backups,
        exclusions,
        overdue,
        schedule,
        failure,
    })
}

fn is_overdue(remote: &RemoteInfo, max_age: SignedDuration) -> bool {
    remote.role != Role::Mailbox
        && remote.health.last_push.is_none_or(|time| Timestamp::now().duration_since(time) > max_age)
}

/// How the files here differ from those of the named remote, or else of the default one.
pub fn diff(app: &App<'_>, paths: &[String], remote: Option<&str>, form: DiffForm) -> Result<(Remote, Vec<FileDiff>)> {
    let workspace = app.workspace()?;
    let paths = workspace.locate_all(paths)?;
    app.with_session(Access::Read, &workspace, |session| {
        let remote = session.remotes().chosen(remote)?;
        let files = session.diff(&remote, &paths, form, app.caller.audience())?;
        Ok((remote, files))
    })
}
