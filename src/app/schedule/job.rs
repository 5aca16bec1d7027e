//! What memsync remembers of a schedule. It is kept with the user's settings, so that it outlasts the workspace.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memsync_engine::paths::config_folder;
use memsync_providers::folder::disk::{self, if_present};
use memsync_providers::{Hash, IoContext, Remedy, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::timing::Timing;

const JOB: &str = "json";
const LAST_RUN: &str = "last-run";
const TOLD: &str = "told";

/// Variables that a scheduler does not set, and that go into its files. None holds a secret.
const PUBLIC: [&str; 4] = ["PATH", "XDG_CONFIG_HOME", "MEMSYNC_GOOGLE_CREDENTIALS", "MEMSYNC_GOOGLE_URL"];
/// These may hold a password. Other users can ask a scheduler for a job's variables, so it never gets them.
const PRIVATE: [&str; 15] = [
    "MEMSYNC_MACHINE",
    SSH_AGENT,
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_SSL_CAINFO",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
pub(super) const SSH_AGENT: &str = "SSH_AUTH_SOCK";

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub root: String,
    pub program: String,
    pub timing: Timing,
    /// Whether it pulls too.
    pub sync: bool,
    pub(super) variables: BTreeMap<String, String>,
    /// When the scheduler accepted it.
    pub(super) installed: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub started: Timestamp,
    /// `None` while it is under way, and if the computer stopped meanwhile.
    pub exit: Option<u8>,
    /// The start of what it printed.
    pub output: String,
}

/// What a scheduler calls the schedule of a folder.
pub(super) fn name_for(root: &str) -> String {
    format!("memsync-{}", Hash::of(root.as_bytes()).short())
}

/// The present values of the variables that a run needs.
pub(super) fn present_variables() -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for name in PUBLIC.into_iter().chain(PRIVATE) {
        let Some(mut value) = std::env::var(name).ok().filter(|value| !value.contains(char::is_control)) else {
            continue;
        };
        if name == "MEMSYNC_GOOGLE_CREDENTIALS" {
            // The run starts in another folder.
            value = std::path::absolute(&value).map_or(value, |path| path.display().to_string());
        }
        variables.insert(name.into(), value);
    }
    variables
}

/// What a run does, after `-C FOLDER`.
pub(super) fn transfer_arguments(sync: bool) -> [&'static str; 4] {
    ["-q", if sync { "sync" } else { "push" }, "--all", "--notify"]
}

impl Job {
    pub fn name(&self) -> String {
        name_for(&self.root)
    }

    /// The names of the variables that only memsync's own file holds.
    pub fn private_variables(&self) -> Vec<&str> {
        self.variables.keys().map(String::as_str).filter(|name| !PUBLIC.contains(name)).collect()
    }

    pub(super) fn public_variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.variables.iter().filter(|(name, _)| PUBLIC.contains(&name.as_str()))
    }

    /// What the scheduler gives memsync, after `-C FOLDER`.
    pub(super) fn arguments(&self) -> Vec<&'static str> {
        [&transfer_arguments(self.sync)[..], &["--scheduled"]].concat()
    }

    /// Making the same schedule anew.
    pub(super) fn renewal(&self) -> Remedy {
        Remedy::Schedule { every: self.timing.every(), at: self.timing.at(), sync: self.sync }
    }

    pub(super) fn load(root: &str) -> Result<Option<Job>> {
        read(&file(root, JOB)?)
    }

    /// Those of all of this user's folders.
    pub(super) fn all() -> Result<Vec<Job>> {
        let (folder, mut jobs) = (folder()?, Vec::<Job>::new());
        for entry in if_present(fs::read_dir(&folder)).cannot("list", &folder)?.into_iter().flatten() {
            let path = entry.cannot("list", &folder)?.path();
            if path.extension().is_some_and(|extension| extension == JOB) {
                jobs.extend(read(&path)?);
            }
        }
        jobs.sort_by(|a, b| a.root.cmp(&b.root));
        Ok(jobs)
    }

    /// Only the user can read the file.
    pub(super) fn save(&self) -> Result<()> {
        let path = file(&self.root, JOB)?;
        disk::replace(&path, &serde_json::to_vec_pretty(self).cannot("write", &path)?)
    }

    /// All files that memsync keeps for the schedule of a folder.
    pub(super) fn files(root: &str) -> Result<[PathBuf; 3]> {
        Ok([file(root, JOB)?, file(root, LAST_RUN)?, file(root, TOLD)?])
    }
}

impl LastRun {
    pub(super) fn load(root: &str) -> Result<Option<LastRun>> {
        read(&file(root, LAST_RUN)?)
    }

    pub(super) fn save(&self, root: &str) -> Result<()> {
        let path = file(root, LAST_RUN)?;
        disk::replace_unflushed(&path, &serde_json::to_vec_pretty(self).cannot("write", &path)?)
    }
}

/// Holds the failure of a folder's unattended runs that the user was last told of.
pub fn told_file(root: &Path) -> Result<PathBuf> {
    file(&root.to_string_lossy(), TOLD)
}

fn folder() -> Result<PathBuf> {
    Ok(config_folder()?.join("memsync").join("schedules"))
}

fn file(root: &str, extension: &str) -> Result<PathBuf> {
    Ok(folder()?.join(name_for(root)).with_extension(extension))
}

/// A damaged file counts as a missing one, so that it stops no backup.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = if_present(fs::read(path)).cannot("read", path)?;
    Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}
