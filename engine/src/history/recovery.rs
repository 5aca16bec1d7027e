//! What a command did to the files here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use memsync_providers::{Hash, RelPath};
use serde::Serialize;

use super::version::Version;
use crate::reason::{Reason, Refused};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Recovery {
    pub files: Vec<Recovered>,
    pub refused: Vec<Refused>,
    /// Files that history does not have at the time that was restored. They stay.
    pub later: Vec<RelPath>,
    /// A part of the remote's history could not be read, so files may be missing or too old.
    pub history_is_damaged: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Recovered {
    pub path: RelPath,
    /// What the file is now. `None` if it was taken away.
    pub version: Option<Hash>,
    /// What it was before, which is in history.
    pub replaced: Option<Hash>,
    /// When and where the version was made, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

impl Recovered {
    pub(super) fn new(path: RelPath, version: &Version, replaced: Option<Hash>) -> Recovered {
        Recovered {
            path,
            version: version.version,
            replaced,
            time: version.known_time(),
            machine: version.machine.clone(),
        }
    }
}

impl Recovery {
    pub(super) fn refuse(&mut self, path: RelPath, reason: Reason) {
        self.refused.push(Refused { path, reason });
    }

    /// Moves the files that could not be written to `refused`.
    pub(super) fn without(mut self, failures: BTreeMap<RelPath, Reason>) -> Recovery {
        self.files.retain(|file| !failures.contains_key(&file.path));
        self.refused.extend(failures.into_iter().map(|(path, reason)| Refused { path, reason }));
        self.refused.sort_by(|a, b| a.path.cmp(&b.path));
        self
    }
}
