//! Whether a workspace's schedule works, and mending it where that needs no decision.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use memsync_engine::model::Role;
use memsync_engine::notice::Notice;
use memsync_engine::paths::config_folder;
use memsync_engine::remotes::RemoteInfo;
use memsync_engine::time::{ago, local};
use memsync_engine::workspace::Workspace;
use memsync_providers::folder::disk;
use memsync_providers::{Error, ErrorKind, Remedy, Result};

use super::job::{Job, LastRun};
use super::scheduler::{self, Scheduler};
use super::{is_scheduled, is_workspace, replace, scheduled_as, stops_at_logout, text_of, this_program, trace};
use crate::app::App;

/// How long after its time a run counts as missed.
const MISSED_AFTER: SignedDuration = SignedDuration::from_hours(1);
const END: Remedy = Remedy::EndSchedule { folder: None };

#[derive(Clone, Debug, Default)]
pub struct ScheduleStatus {
    /// Such as "every day at 21:30", if that is known.
    pub when: Option<String>,
    /// Whether it pulls too.
    pub sync: bool,
    pub next_run: Option<Timestamp>,
    pub last_run: Option<LastRun>,
    pub problem: Option<Error>,
}

/// `None` if the workspace has no schedule. It starts no program, unless there is something to mend.
pub fn inspect(app: &App<'_>, workspace: &Workspace, remotes: &[RemoteInfo]) -> Option<ScheduleStatus> {
    // With no home folder there are no schedules.
    config_folder().ok()?;
    let status = find(app, workspace).and_then(|job| job.map(|job| status_of(&job, remotes)).transpose());
    status.unwrap_or_else(|error| Some(ScheduleStatus { problem: Some(error), ..ScheduleStatus::default() }))
}

/// Like `inspect`, and asks the scheduler too. Returns what was found, in words.
pub fn examine(app: &App<'_>, workspace: &Workspace, remotes: &[RemoteInfo]) -> Option<Result<String>> {
    let status = inspect(app, workspace, remotes)?;
    let job = workspace.root().to_str().and_then(|root| Job::load(root).transpose());
    let asked = job.map_or(Ok(()), |job| ask_scheduler(&job?));
    let last = status.last_run.map_or("it has not run yet".into(), |run| format!("it last ran {}", ago(run.started)));
    let finding = format!("{}; {last}", status.when.unwrap_or_default());
    Some(asked.and(status.problem.map_or(Ok(finding), Err)))
}

/// What is wrong with each schedule whose folder is no workspace now.
pub fn strays() -> Result<Vec<Error>> {
    let jobs = if config_folder().is_ok() { Job::all()? } else { Vec::new() };
    let stray = |job: Job| {
        problem(format!("{} has a schedule, but was moved or is no longer a workspace", job.root))
            .remedy(Remedy::FindMovedFolder)
            .remedy(Remedy::EndSchedule { folder: Some(job.root) })
    };
    Ok(jobs.into_iter().filter(|job| !is_workspace(&job.root)).map(stray).collect())
}

/// The error for a folder that is no workspace, with a word on the schedule that it has left behind.
pub fn explain_absence(workspace: &Workspace) -> Error {
    if workspace.root().to_str().is_some_and(|root| is_scheduled(root).unwrap_or(false)) {
        let detail = "It still has a schedule, which fails until the folder has its remotes again.";
        return workspace.absent().detail(detail).remedy(END);
    }
    workspace.absent()
}

/// The workspace's job, mended if the folder or memsync has moved.
fn find(app: &App<'_>, workspace: &Workspace) -> Result<Option<Job>> {
    let any = || Remedy::Schedule { every: "daily".into(), at: None, sync: false };
    let Some(root) = scheduled_as(workspace)? else {
        if trace(workspace).exists() {
            let message = "this folder was copied from one with a schedule, and has none of its own on this computer";
            return Err(problem(message).remedy(any()).remedy(Remedy::ForgetSchedule));
        }
        return Ok(None);
    };
    if !workspace.exists() {
        return Err(explain_absence(workspace));
    }
    let Some(mut job) = Job::load(&root)? else {
        let message = "the schedule is of an older kind, which makes up for no missed run and cannot be checked";
        return Err(problem(message).remedy(any()));
    };
    let may_mend = !app.caller.is_agent();
    let is_program_gone = !Path::new(&job.program).exists();
    if may_mend && (is_program_gone || Path::new(&root) != workspace.root()) {
        let gone = if is_program_gone { std::mem::replace(&mut job.program, this_program()?) } else { root };
        job.root = text_of(workspace.root())?.into();
        replace(workspace, &mut job)?;
        app.notices.add(Notice::ScheduleMended { old_path: gone });
    } else if may_mend && !trace(workspace).exists() {
        // `.memsync` was made anew.
        disk::replace(&trace(workspace), root.as_bytes())?;
    }
    Ok(Some(job))
}

fn status_of(job: &Job, remotes: &[RemoteInfo]) -> Result<ScheduleStatus> {
    let (now, last_run) = (Timestamp::now(), LastRun::load(&job.root)?);
    let has_files = Scheduler::NATIVE.controls(&job.name())?.paths.iter().all(|path| path.exists());
    let is_installed = has_files && job.installed.is_some();
    let missed = job.due_after(last_run.as_ref()).filter(|due| now.duration_since(*due) > MISSED_AFTER);
    let problem = if !is_installed {
        Some(not_running(job))
    } else if let Some(due) = missed {
        let error = problem(format!("the scheduled run of {} has not happened", local(due)));
        Some(error.hint("If the computer was asleep or off, it follows within minutes.").remedy(Remedy::CheckSchedule))
    } else {
        last_run.as_ref().filter(|run| is_unmended_failure(run, remotes)).map(|run| {
            let error = problem(format!("the scheduled run of {} failed", local(run.started)));
            error.detail(run.output.trim()).remedy(Remedy::PushAll)
        })
    };
    Ok(ScheduleStatus {
        when: Some(job.timing.to_string()),
        sync: job.sync,
        next_run: job.timing.next_after(now).filter(|_| is_installed),
        last_run,
        problem,
    })
}

/// Whether the run failed, and nothing else tells of that or has made up for it.
fn is_unmended_failure(run: &LastRun, remotes: &[RemoteInfo]) -> bool {
    let is_failing_backup = |remote: &RemoteInfo| remote.role == Role::Backup && remote.health.is_failing();
    run.exit > Some(1)
        && !remotes.iter().any(is_failing_backup)
        && remotes.iter().any(|remote| remote.health.last_success < Some(run.started))
}

fn ask_scheduler(job: &Job) -> Result<()> {
    scheduler::run(&Scheduler::NATIVE.controls(&job.name())?.query)
        .map_err(|cause| Error { detail: cause.detail, ..not_running(job) })?;
    // On a desktop, the user is logged in whenever the notes change.
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    if !has_desktop && stops_at_logout() {
        return Err(problem("the schedule does not run while you are logged out").remedy(Remedy::Linger));
    }
    Ok(())
}

fn not_running(job: &Job) -> Error {
    problem("the system's scheduler is not running this folder's schedule").remedy(job.renewal()).remedy(END)
}

fn problem(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::NeedsPerson, message)
}
