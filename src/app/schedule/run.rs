//! One scheduled run.
//!
//! The transfer is a second process. So on every system it has no terminal, gets the saved variables and has a
//! time limit, and what it prints is kept.

use std::io::{self, PipeReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use memsync_engine::workspace::Workspace;
use memsync_providers::{Error, ErrorKind, IoContext, Remedy, Result};
use wait_timeout::ChildExt;

use super::job::{Job, LastRun, SSH_AGENT, transfer_arguments};
use super::{is_workspace, text_of};

/// A transfer that needs longer goes on with the next run.
const LIMIT_HOURS: u64 = 2;
/// For a run that is so stuck that it cannot end its transfer.
pub(super) const SCHEDULERS_LIMIT_HOURS: u64 = LIMIT_HOURS + 1;
/// A run that starts this long after its time is catching up.
const LATE: SignedDuration = SignedDuration::from_mins(3);
/// How long a computer that has just woken gets to find its network and its disks.
const TIME_TO_WAKE: Duration = Duration::from_secs(30);
const OUTPUT_KEPT: u64 = 8 << 10;

/// Fails if the transfer could not be started or had to be ended, since it cannot tell of that itself.
pub fn run(root: &Path, sync: bool) -> Result<LastRun> {
    let root = text_of(root)?;
    let mut run = LastRun { started: Timestamp::now(), exit: None, output: String::new() };
    // Files that were copied from a dry run come with no job.
    let job = Job::load(root)?;
    if let Some(job) = &job {
        let due = job.due_after(LastRun::load(root)?.as_ref());
        if due.is_some_and(|due| run.started.duration_since(due) > LATE) {
            thread::sleep(TIME_TO_WAKE);
        }
    }
    // A full disk here must not keep the notes from their backup, so the error waits for the last attempt.
    let _tried_again_below = run.save(root);
    let result = transfer(root, sync, job.as_ref());
    (run.exit, run.output) = match &result {
        Ok((exit, output)) => (Some(*exit), output.clone()),
        Err(error) => (Some(3), error.message.clone()),
    };
    result.and(run.save(root)).map(|()| run)
}

impl Job {
    /// When the first run after the last one was or is due.
    pub(super) fn due_after(&self, last_run: Option<&LastRun>) -> Option<Timestamp> {
        self.timing.next_after(self.installed.max(last_run.map(|run| run.started))?)
    }
}

fn transfer(root: &str, sync: bool, job: Option<&Job>) -> Result<(u8, String)> {
    // Otherwise the transfer would take a workspace further up for this one.
    if !is_workspace(root) {
        let message = format!("{root} was moved or is no longer a workspace, so its schedule cannot run");
        let error = Error::new(ErrorKind::NoWorkspace, message);
        return Err(error.remedy(Remedy::FindMovedFolder).remedy(Remedy::EndSchedule { folder: Some(root.into()) }));
    }
    let mut command = Command::new(std::env::current_exe().cannot("find", "memsync itself")?);
    command.arg("-C").arg(Workspace::exactly(Path::new(root))?.root()).args(transfer_arguments(sync));
    for (name, value) in job.iter().flat_map(|job| &job.variables) {
        // An agent's socket may be another one after each login, and the scheduler may know the new one.
        if name != SSH_AGENT || Path::new(value).exists() {
            command.env(name, value);
        }
    }
    output_within(command, Duration::from_hours(LIMIT_HOURS)).cannot("run", "the scheduled transfer")?.ok_or_else(
        || {
            let message = format!("the scheduled run for {root} was ended after {LIMIT_HOURS} hours");
            Error::new(ErrorKind::Io, message).hint("The next run goes on from there.")
        },
    )
}

/// The exit code and the start of the output, or `None` if the time ran out.
fn output_within(mut command: Command, limit: Duration) -> io::Result<Option<(u8, String)>> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // It holds the pipe open.
    drop(command);
    let output = thread::spawn(|| start_of(reader));
    let Some(status) = child.wait_timeout(limit)? else {
        // Whatever a transfer has started ends with it.
        child.kill()?;
        return child.wait().map(|_| None);
    };
    let output = output.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(Some((status.code().and_then(|code| code.try_into().ok()).unwrap_or(3), output)))
}

/// Reads to the end, so that the writer never waits.
fn start_of(mut reader: PipeReader) -> io::Result<String> {
    let mut bytes = Vec::new();
    reader.by_ref().take(OUTPUT_KEPT).read_to_end(&mut bytes)?;
    io::copy(&mut reader, &mut io::sink())?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Option<(u8, String)> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        output_within(command, limit).unwrap()
    }

    #[test]
    fn a_long_output_is_cut_and_blocks_nothing() {
        let (exit, output) = shell("echo first >&2; seq 100000; exit 4", Duration::from_mins(1)).unwrap();
        assert_eq!((exit, output.len() as u64, output.starts_with("first\n1\n")), (4, OUTPUT_KEPT, true));
    }

    #[test]
    fn a_run_that_hangs_is_ended() {
        assert_eq!(shell("exec sleep 600", Duration::from_millis(10)), None);
    }
}
