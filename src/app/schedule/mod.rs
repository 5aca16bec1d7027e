//! Regular runs through the system's own scheduler.

mod check;
mod job;
mod launchd;
mod run;
mod scheduler;
mod systemd;
mod timing;
mod windows;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memsync_engine::paths::{PRIVATE_FOLDER, resolved};
use memsync_engine::remotes::Remote;
use memsync_engine::session::Access;
use memsync_engine::workspace::Workspace;
use memsync_providers::folder::disk::{self, if_present};
use memsync_providers::{Error, IoContext, Remedy, Result};
use serde::Serialize;

pub use self::check::{ScheduleStatus, strays};
pub(super) use self::check::{examine, explain_absence, inspect};
use self::job::name_for;
pub(crate) use self::job::told_file;
pub use self::job::{Job, LastRun};
pub use self::run::run;
pub use self::scheduler::Scheduler;
pub use self::timing::{Timing, parse_interval, parse_time_of_day};
use super::App;

/// In `.memsync/`. It holds the path under which the folder was scheduled, and so leads back after a move.
const TRACE: &str = "schedule";

/// The files and commands that make up one workspace's schedule.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    pub scheduler: Scheduler,
    pub name: String,
    pub files: Vec<File>,
    pub start: Vec<Vec<String>>,
    pub stop: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct File {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug)]
pub struct ScheduleRequest {
    pub timing: Timing,
    /// Also pull from the default remote.
    pub sync: bool,
    /// Another than the native one suits only a dry run.
    pub scheduler: Scheduler,
    pub dry_run: bool,
}

pub struct Scheduled {
    pub job: Job,
    pub schedule: Schedule,
    /// Where the runs push to.
    pub remotes: Vec<Remote>,
    /// Nothing runs while the user is logged out, and they can change that.
    pub stops_at_logout: bool,
}

pub struct Ended {
    pub schedule: Schedule,
    pub was_there: bool,
}

/// Replaces any earlier schedule of the workspace.
pub fn install(app: &App<'_>, request: &ScheduleRequest) -> Result<Scheduled> {
    let workspace = app.workspace()?;
    let remotes = app.with_session(Access::ReadNow, &workspace, |session| session.remotes().all())?;
    if remotes.is_empty() {
        return Err(Error::usage("this workspace has no remote yet").remedy(Remedy::AddRemote));
    }
    let mut job = new_job(text_of(workspace.root())?, request)?;
    let schedule = Schedule::of(&job, request.scheduler)?;
    if !request.dry_run {
        replace(&workspace, &mut job)?;
    }
    Ok(Scheduled { job, schedule, remotes, stops_at_logout: !request.dry_run && stops_at_logout() })
}

/// The folder need not be a workspace any more, nor exist.
pub fn remove(app: &App<'_>, request: &ScheduleRequest) -> Result<Ended> {
    let folder = resolved(&std::path::absolute(app.folder()).cannot("find", app.folder())?);
    let (root, workspace) = if !folder.is_dir() || (!is_workspace(&folder) && is_scheduled(text_of(&folder)?)?) {
        (text_of(&folder)?.to_owned(), None)
    } else {
        let workspace = app.here()?;
        (scheduled_as(&workspace)?.map_or_else(|| text_of(workspace.root()).map(String::from), Ok)?, Some(workspace))
    };
    let job = Job::load(&root)?.map_or_else(|| new_job(&root, request), Ok)?;
    let ended = Ended { schedule: Schedule::of(&job, request.scheduler)?, was_there: is_scheduled(&root)? };
    if !request.dry_run {
        end(&root)?;
        workspace.map_or(Ok(()), |workspace| remove_file(&trace(&workspace)))?;
    }
    Ok(ended)
}

impl Schedule {
    fn of(job: &Job, scheduler: Scheduler) -> Result<Schedule> {
        let controls = scheduler.controls(&job.name())?;
        let file = |(path, text): (&PathBuf, String)| File { path: path.to_string_lossy().into(), text };
        let files = controls.paths.iter().zip(scheduler.texts(job)?).map(file).collect();
        Ok(Schedule { scheduler, name: job.name(), files, start: controls.start, stop: controls.stop })
    }
}

fn new_job(root: &str, request: &ScheduleRequest) -> Result<Job> {
    Ok(Job {
        root: root.into(),
        program: this_program()?,
        timing: request.timing,
        sync: request.sync,
        variables: job::present_variables(),
        installed: None,
    })
}

fn this_program() -> Result<String> {
    text_of(&std::env::current_exe().cannot("find", "memsync itself")?).map(String::from)
}

/// Hands `job` to the scheduler, in place of the one that the workspace had.
fn replace(workspace: &Workspace, job: &mut Job) -> Result<()> {
    let schedule = Schedule::of(job, Scheduler::NATIVE)?;
    scheduled_as(workspace)?.map_or(Ok(()), |old| end(&old))?;
    job.installed = None;
    job.save()?;
    disk::replace(&trace(workspace), job.root.as_bytes())?;
    for file in &schedule.files {
        disk::replace(Path::new(&file.path), file.text.as_bytes())?;
    }
    for command in &schedule.start {
        scheduler::run(command).map_err(|error| {
            error.hint("The files are written, but the schedule has not started.").remedy(Remedy::ScheduleByHand)
        })?;
    }
    job.installed = Some(Timestamp::now());
    job.save()
}

fn end(root: &str) -> Result<()> {
    if is_scheduled(root)? {
        // A schedule that never started cannot be stopped, and its files must go all the same.
        let _was_running = scheduler::run(&Scheduler::NATIVE.controls(&name_for(root))?.stop);
    }
    files_of(root)?.iter().try_for_each(|path| remove_file(path))
}

/// The path under which the workspace has a schedule: its own, or the one that it was moved from.
fn scheduled_as(workspace: &Workspace) -> Result<Option<String>> {
    if let Some(root) = workspace.root().to_str()
        && is_scheduled(root)?
    {
        return Ok(Some(root.into()));
    }
    let Some(old) = memsync_engine::text::read(&trace(workspace))? else { return Ok(None) };
    // A copy leaves the schedule to its original.
    let has_moved = !is_workspace(&old) || resolved(Path::new(&old)) == workspace.root();
    Ok((has_moved && is_scheduled(&old)?).then_some(old))
}

/// Version 0.1 wrote only the scheduler's files.
fn is_scheduled(root: &str) -> Result<bool> {
    let [job, ..] = Job::files(root)?;
    Ok(job.exists() || Scheduler::NATIVE.controls(&name_for(root))?.paths.iter().any(|path| path.exists()))
}

fn files_of(root: &str) -> Result<Vec<PathBuf>> {
    Ok(Scheduler::NATIVE.controls(&name_for(root))?.paths.into_iter().chain(Job::files(root)?).collect())
}

fn stops_at_logout() -> bool {
    Scheduler::NATIVE == Scheduler::Systemd && systemd::stops_at_logout()
}

fn is_workspace(root: impl AsRef<Path>) -> bool {
    root.as_ref().join(PRIVATE_FOLDER).is_dir()
}

fn trace(workspace: &Workspace) -> PathBuf {
    workspace.private().join(TRACE)
}

fn remove_file(path: &Path) -> Result<()> {
    if_present(fs::remove_file(path)).map(drop).cannot("remove", path)
}

fn text_of(path: &Path) -> Result<&str> {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| Error::usage(format!("a scheduler cannot be given the path {}", path.display())))
}
