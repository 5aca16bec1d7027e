//! Failures that stop a whole run. A single file's trouble is an [`Obstacle`](crate::Obstacle).

use std::io;
use std::path::Path;

use serde::Serialize;

use crate::Remedy;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The command, address or text given cannot be used.
    Usage,
    /// The current folder is not in a workspace.
    NoWorkspace,
    /// Refused until a person has looked.
    NeedsPerson,
    /// Nothing was ever pushed to this address.
    NeverUsed,
    /// A remote that was used before is no longer there.
    Gone,
    /// A different remote now answers at the address.
    Replaced,
    /// The remote has lost pushes that it once had.
    Rewound,
    Unreachable,
    /// The remote answered, and said no.
    Denied,
    SignInNeeded,
    /// Another run holds the lock.
    Busy,
    /// Stopped on request, or at a time limit. What was done so far is kept.
    Cancelled,
    DiskFull,
    /// A file changed while it was being read. For a write, that means to look again.
    Changed,
    /// Past a stated limit.
    TooLarge,
    /// A program that memsync needs is not installed.
    NotInstalled,
    /// The caller's own state is corrupt.
    DamagedState,
    /// The caller's own state was written by a later version.
    NewerState,
    Io,
}

#[derive(Clone, Debug, thiserror::Error, Serialize)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause, in plain words.
    pub message: String,
    /// Another program's own text, with credentials removed.
    pub detail: Option<String>,
    /// Advice that needs no command of memsync's.
    pub hint: Option<String>,
    /// What to ask of memsync next. A front end words them after the hint.
    #[serde(skip)]
    pub remedies: Vec<Remedy>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into(), detail: None, hint: None, remedies: Vec::new() }
    }

    pub fn usage(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Usage, message)
    }

    pub fn cancelled() -> Error {
        Error::new(ErrorKind::Cancelled, "stopped before the end")
            .hint("What was done so far is kept. The same command goes on from there.")
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Error {
        self.detail = Some(detail.into()).filter(|text: &String| !text.is_empty());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Error {
        self.hint = Some(hint.into());
        self
    }

    pub fn remedy(mut self, remedy: Remedy) -> Error {
        self.remedies.push(remedy);
        self
    }

    pub(crate) fn too_many_files(place: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::TooLarge, format!("{place} holds more than 1,000,000 files"))
            .hint("Sync a smaller folder.")
    }
}

pub(crate) fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Lets a reader carry a run-stopping error through `io::copy`; [`IoContext`] unwraps it again.
impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        io::Error::other(error)
    }
}

/// Names the action and the path in an I/O failure.
pub trait IoContext<T> {
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            error.into().downcast::<Error>().unwrap_or_else(|error| {
                let kind = if is_disk_full(&error) { ErrorKind::DiskFull } else { ErrorKind::Io };
                Error::new(kind, format!("cannot {action} {}: {error}", path.as_ref().display()))
            })
        })
    }
}
