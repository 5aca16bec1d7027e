//! Runs one Git process: streams its input and output, and ends it if it hangs unwatched.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
#[cfg(target_os = "linux")]
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};

use std::time::Duration;

use crate::{Error, ErrorKind, IoContext, Result, joined};

const MAX_MESSAGE: usize = 64 << 10;

pub(super) type Input<'a> = dyn Write + Send + 'a;
pub(super) type Output<'a> = dyn BufRead + Send + 'a;
pub(super) type Feed<'a> = &'a (dyn Fn(&mut Input<'_>) -> io::Result<()> + Sync);

pub(super) struct Finished<T> {
    /// What was made of the output, or the exit code of a failure.
    pub result: Result<T, Option<i32>>,
    pub stderr: String,
    pub timed_out: bool,
}

impl<T> Finished<T> {
    /// For commands that stay on this machine.
    pub fn succeeded(self) -> Result<T> {
        self.result.map_err(|_| super::explain::local_failure(&self.stderr))
    }
}

pub(super) fn text(output: &mut Output<'_>) -> io::Result<String> {
    let mut bytes = Vec::new();
    output.take(crate::MAX_FILE_SIZE).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// With `patience`, the process and its children are killed once it has been silent that long.
pub(super) fn run<T: Send>(
    mut command: Command,
    patience: Option<Duration>,
    feed: Option<Feed<'_>>,
    consume: impl FnOnce(&mut Output<'_>) -> io::Result<T> + Send,
) -> Result<Finished<T>> {
    #[cfg(unix)]
    if patience.is_some() {
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
    }
    command
        .stdin(if feed.is_some() { Stdio::piped() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = match command.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Error::new(ErrorKind::NotInstalled, "Git is not installed, or not on the PATH").hint(
                "Install it from https://git-scm.com/downloads, or sync with a folder or Google Drive instead.",
            ));
        }
        spawned => spawned.cannot("start", "git")?,
    };
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(stdout), Some(mut stderr)) = (stdout, stderr) else {
        return Err(Error::new(ErrorKind::Io, "cannot read Git's output"));
    };

    // In a wide pipe neither end waits for the other. It may be refused, which costs only time.
    #[cfg(target_os = "linux")]
    if let Some(stdin) = &stdin {
        let _widened = [stdin.as_fd(), stdout.as_fd()].map(|pipe| rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20));
    }

    // Not a scoped thread: an SSH connection that is kept for reuse holds this pipe open after Git ends.
    let (events, inbox) = mpsc::channel();
    let messages = events.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = stderr.read(&mut buffer) {
            if messages.send(Some(buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });

    std::thread::scope(|threads| {
        let feeding = feed.zip(stdin).map(|(feed, stdin)| {
            threads.spawn(move || {
                let mut stdin = BufWriter::with_capacity(64 << 10, stdin);
                feed(&mut stdin).and_then(|()| stdin.flush())
            })
        });
        let consuming = threads.spawn(move || {
            let consumed = consume(&mut BufReader::with_capacity(64 << 10, stdout));
            events.send(None).map_err(io::Error::other).and(consumed)
        });
        let (mut message, mut timed_out) = (Vec::new(), false);
        let mut note = |chunk: Vec<u8>| {
            message.extend(chunk);
            message.drain(..message.len().saturating_sub(MAX_MESSAGE));
        };
        loop {
            match inbox.recv_timeout(patience.unwrap_or(Duration::MAX)) {
                Ok(Some(chunk)) => note(chunk),
                Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    timed_out = true;
                    kill(&mut child).cannot("stop", "git")?;
                }
            }
        }
        let consumed = joined(consuming);
        if consumed.as_ref().is_err_and(is_ours) {
            kill(&mut child).cannot("stop", "git")?;
        }
        let fed = feeding.map_or(Ok(()), joined);
        let status = child.wait().cannot("wait for", "git")?;
        while let Some(Ok(Some(chunk))) = (!status.success()).then(|| inbox.recv_timeout(Duration::from_millis(200))) {
            note(chunk);
        }
        let result = match (fed, consumed) {
            (Err(error), _) | (_, Err(error)) if is_ours(&error) => return Err(error).cannot("talk to", "git"),
            _ if !status.success() => Err(status.code()),
            (fed, consumed) => Ok(fed.and(consumed).cannot("talk to", "git")?),
        };
        Ok(Finished { result, stderr: String::from_utf8_lossy(&message).into_owned(), timed_out })
    })
}

/// Whether the failure began on memsync's side of the pipe, and so explains Git's own.
fn is_ours(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<Error>())
}

fn kill(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    if rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL)
        .is_ok()
    {
        return Ok(());
    }
    child.kill()
}
