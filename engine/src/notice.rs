//! Remarks that stop nothing. Each has a stable code, which is its name in snake case.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use memsync_providers::{Hash, RelPath, Remedy};
use serde::Serializer;
use serde::ser::SerializeMap;
use strum::IntoStaticStr;

use crate::text::{count, sentence};

const AFRESH: &str = "Files whose record was lost are compared afresh: equal ones are adopted, one-sided ones copied, \
    and differing ones are conflicts.";

/// It prints as plain words that name no command. A front end may add its wording of the [`remedy`](Notice::remedy).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Notice {
    #[error(".memsync/state.db was missing or empty, so this machine's history is gone. {AFRESH}")]
    StateLost,
    #[error("{0}")]
    StateRepaired(Repair),
    #[error("Another run is under way, so this shows how things stood at its last saved step.")]
    AnotherRun,
    #[error("An interrupted checkpoint could not be finished: {cause}. Its text is in {}.", kept_in.display())]
    JournalSetAside { cause: String, kept_in: PathBuf },
    #[error("The password of {address} is not kept, so give it in the address each time: {cause}.")]
    PasswordNotKept { address: String, cause: String },
    #[error("The password of {address} is still in .memsync/config.toml: {cause}.")]
    PasswordInConfig { address: String, cause: String },
    #[error("A Git password that is no longer used could not be removed: {cause}.")]
    PasswordNotRemoved { cause: String },
    #[error("There is no default remote.")]
    NoDefaultRemote { backup: String },
    #[error("The history of {address} is not whole: its pack {name} {problem}. No note is affected.")]
    DamagedPack { address: String, name: String, problem: String },
    #[error("The history of {address} could not be tidied, which is tried again with the next push: {cause}.")]
    NotCompacted { address: String, cause: String },
    #[error(
        "History does not reach back that far for {}, such as {example}, which may have been there.",
        count(*files, "file")
    )]
    NoHistoryThen { files: usize, example: RelPath },
    #[error("Only this machine's history was used: {}", sentence(cause))]
    LocalHistoryOnly { cause: String },
    #[error("The backup {remote} could not be asked about the files that only it may have: {}", sentence(cause))]
    BackupNotAsked { remote: String, cause: String },
    #[error(
        "Not restored: {} deleted earlier, such as {example}. The same command again goes one deletion further back.",
        count(*files, "file")
    )]
    EarlierDeletions { files: usize, example: RelPath },
    #[error("Left out, because not Markdown: {}.", count(*files, "file"))]
    OtherFilesLeftOut { files: usize },
    #[error("Skipped {path}, which {problem}.")]
    MalformedEntry { path: RelPath, problem: String },
    #[error("Saves cannot be watched here ({cause}), so they leave with the next poll.")]
    SavesNotWatched { cause: String },
    #[error("This folder is not in a workspace, so only the machine was checked.")]
    OnlyMachineChecked,
    #[error("The schedule still pointed to {old_path}, and has been mended.")]
    ScheduleMended { old_path: String },
    #[error("There is no {path} here yet.")]
    NoSuchFileYet { path: String },
    #[error("{path} is not a synced file or folder on either side")]
    UnknownPath { path: String },
    #[error(
        "{address} has not taken this machine's exclusions. Until a push gets them there, make them on the other machines too."
    )]
    RulesNotShared { address: String },
    #[error("The other machines hear of this with the next push to {remote}, which cannot be made now: {cause}.")]
    RulesSharedLater { remote: String, cause: String },
    #[error("A forgotten file may still be in a pack of {address} that cannot be read just now.")]
    NotPurged { address: String },
    #[error("made {} on the remote as private as here", count(*paths, "path"))]
    MadePrivate { paths: usize },
    #[error("{} differ only in letter case; macOS and Windows can hold only one of them", paths.join(" and "))]
    CaseClash { paths: Vec<String> },
    #[error("{path} is a link to {target}, and links stay on their machine.")]
    LinkStaysHere { path: RelPath, target: RelPath },
    #[error("On {machine}, {path} is a link to {target}, and links stay on their machine.")]
    LinkElsewhere { path: RelPath, target: RelPath, machine: String },
    #[error("{path} cannot be pulled on every system: {problem}")]
    UnportableName { path: RelPath, problem: String },
}

impl Notice {
    pub fn code(&self) -> &'static str {
        self.into()
    }

    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Notice::StateRepaired(repair) if repair.lost_history => Some(Remedy::ShowLog),
            Notice::NoDefaultRemote { backup } => Some(Remedy::MakeDefault { remote: backup.clone() }),
            Notice::OtherFilesLeftOut { .. } => Some(Remedy::PullAllFiles),
            Notice::LinkStaysHere { path, target } | Notice::LinkElsewhere { path, target, .. } => {
                Some(Remedy::MakeLink { path: path.to_string(), target: target.to_string() })
            }
            Notice::MalformedEntry { path, .. } => Some(Remedy::RestoreFile { path: path.to_string() }),
            _ => None,
        }
    }
}

/// In JSON, notices are a list of texts with a list of their codes beside it.
pub(crate) fn texts_and_codes<S: Serializer>(notices: &[Notice], serializer: S) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(Some(2))?;
    fields.serialize_entry("notices", &Vec::from_iter(notices.iter().map(Notice::to_string)))?;
    fields.serialize_entry("notice_codes", &Vec::from_iter(notices.iter().map(Notice::code)))?;
    fields.end()
}

/// Gathers notices, each once, until someone takes them.
#[derive(Default)]
pub struct Notices(Mutex<Vec<Notice>>);

impl Notices {
    pub fn add(&self, notice: Notice) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !all.contains(&notice) {
            all.push(notice);
        }
    }

    pub fn take(&self) -> Vec<Notice> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// What a repair of the state cost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repair {
    /// Only a copy was repaired, for a run that may not write.
    pub is_copy: bool,
    /// Where the damaged database is now, if it had to be rebuilt.
    pub set_aside: Option<PathBuf>,
    /// The versions of files that could not be read.
    pub lost: Vec<(RelPath, Hash)>,
    /// Some of the manifest is gone, so those files are compared afresh.
    pub lost_baselines: bool,
    /// The list of versions could not be read to its end, so `lost` may not name them all.
    pub lost_history: bool,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_copy {
            write!(f, "memsync's state is damaged. This run used a repaired copy of it.")?;
        } else {
            write!(f, "memsync's state was damaged, and has been repaired.")?;
            if let Some(file) = &self.set_aside {
                write!(f, " The damaged file is set aside as {}.", file.display())?;
            }
        }
        if !self.lost.is_empty() {
            let named =
                Vec::from_iter(self.lost.iter().take(5).map(|(path, hash)| format!("{} of {path}", hash.short())));
            let more = if self.lost.len() > named.len() { ", …" } else { "" };
            write!(f, " {} could not be read: {}{more}.", count(self.lost.len(), "version"), named.join(", "))?;
        }
        if self.lost_baselines {
            write!(f, " {AFRESH}")?;
        }
        if self.lost_history {
            write!(f, " Some or all of this machine's history may be gone.")?;
        }
        Ok(())
    }
}
