//! The system's own scheduler: the files that it reads, and the commands that control it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use memsync_providers::{Error, ErrorKind, IoContext, Result};
use serde::Serialize;
use strum::{EnumMessage, VariantArray};

use super::job::Job;
use super::{launchd, systemd, windows};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, VariantArray, EnumMessage)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    Systemd,
    Launchd,
    Windows,
}

/// Where a scheduler keeps the job of one name, and how that is controlled.
pub(super) struct Controls {
    pub paths: Vec<PathBuf>,
    pub start: Vec<Vec<String>>,
    pub stop: Vec<String>,
    /// Succeeds if the job is waiting for its time.
    pub query: Vec<String>,
}

impl Scheduler {
    pub const NATIVE: Scheduler = if cfg!(windows) {
        Scheduler::Windows
    } else if cfg!(target_os = "macos") {
        Scheduler::Launchd
    } else {
        Scheduler::Systemd
    };

    pub(super) fn controls(self, name: &str) -> Result<Controls> {
        match self {
            Scheduler::Systemd => systemd::controls(name),
            Scheduler::Launchd => launchd::controls(name),
            Scheduler::Windows => windows::controls(name),
        }
    }

    /// One for each of `Controls::paths`.
    pub(super) fn texts(self, job: &Job) -> Result<Vec<String>> {
        Ok(match self {
            Scheduler::Systemd => vec![systemd::service(job), systemd::timer(job)],
            Scheduler::Launchd => vec![launchd::agent(job)?],
            Scheduler::Windows => vec![windows::task(job)],
        })
    }
}

pub(super) fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).into()).collect()
}

/// Returns what the command printed.
pub(super) fn run(command: &[String]) -> Result<String> {
    let output =
        Command::new(&command[0]).args(&command[1..]).stdin(Stdio::null()).output().cannot("start", &command[0])?;
    if !output.status.success() {
        return Err(Error::new(ErrorKind::Io, format!("`{}` failed", command.join(" ")))
            .detail(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
