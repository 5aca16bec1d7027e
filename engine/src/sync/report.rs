//! What a push, pull, sync or status found and did.

use memsync_providers::{Hash, RelPath, Result};
use serde::{Serialize, Serializer};

use super::diff::{Changes, Diff};
use super::elsewhere::BackupBehind;
use super::gutting::Gutted;
use super::keep_home::{KeptHome, UnreadableRules};
use super::lost_folders::LostFolder;
use super::merge::{NotMerged, Region};
use super::offered::Offered;
use super::plan::Vanished;
use crate::model::{ConflictKind, Edit, Side};
use crate::notice::Notice;
use crate::reason::Reason;
use crate::remotes::RemoteInfo;
use crate::secrets::Finding;
use crate::text::count;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub remote: RemoteInfo,
    /// Nothing was changed: `pushed`, `pulled` and `merged` say what would have been.
    pub dry_run: bool,
    /// The remote was not contacted.
    pub offline: bool,
    /// This workspace had not synced with the remote before.
    pub first_contact: bool,
    pub pushed: Vec<FileChange>,
    pub pulled: Vec<FileChange>,
    pub merged: Vec<RelPath>,
    /// Changes that were seen and left for a push.
    pub to_push: Vec<FileChange>,
    pub to_pull: Vec<FileChange>,
    pub held: Vec<Held>,
    pub conflicts: Vec<Conflict>,
    pub skipped: Vec<Skipped>,
    /// Files that synced notes refer to, and that do not travel with them. One that failed is in `skipped`.
    pub left_behind: Vec<LeftBehind>,
    /// Files that are not pushed because they seem to hold secrets.
    pub secrets: Vec<Withheld>,
    pub vanished: Vec<Vanished>,
    /// Edits that are held because most notes have lost most of their text.
    pub gutted: Vec<Gutted>,
    /// New files that are not pushed, because another machine has excluded them.
    pub kept_home: Vec<KeptHome>,
    pub unreadable_rules: UnreadableRules,
    /// Files that are not pushed, because the remote had them before it was reset and no longer has.
    pub once_there: Vec<RelPath>,
    pub lost_folder: LostFolder,
    /// The remote is a backup, and no file goes to it.
    pub empty_backup: bool,
    /// Files on the remote that another machine has included, and this one has not.
    pub offered: Offered,
    /// Other remotes, which are backups and whose last run failed.
    #[serde(serialize_with = "names")]
    pub failing_backups: Vec<RemoteInfo>,
    /// Backups for which changes wait that this remote does not carry.
    #[serde(serialize_with = "names_of_behind")]
    pub backups_behind: Vec<BackupBehind>,
    /// Files that were changed or deleted on a backup, other than by a push.
    pub changed_on_backup: Vec<RelPath>,
    /// Remarks that need no action, such as names that some systems cannot hold.
    #[serde(flatten, serialize_with = "crate::notice::texts_and_codes")]
    pub notices: Vec<Notice>,
    /// Given by `status` and at first contact.
    pub left_out: Option<LeftOut>,
    /// Set if the run stopped to ask, and carried nothing.
    #[serde(skip)]
    pub to_confirm: Option<Confirmation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FileChange {
    pub path: RelPath,
    #[serde(flatten)]
    pub edit: Edit,
    /// It was renamed, and its content was changed too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub also_changed: bool,
}

/// A deletion that waits to be asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Held {
    pub path: RelPath,
    /// Where the file was deleted or emptied.
    pub side: Side,
    #[serde(flatten)]
    pub edit: Edit,
    /// The file still exists, but outside the remote's folder.
    pub moved_out: bool,
    /// The other machine that deleted it, if history knows.
    pub machine: Option<String>,
    /// The version that the other side still has.
    #[serde(skip)]
    pub(crate) version: Option<Hash>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    pub path: RelPath,
    pub kind: ConflictKind,
    pub here: Option<Hash>,
    pub there: Option<Hash>,
    /// The other machine that made the remote's version, if history knows.
    pub machine: Option<String>,
    /// Further versions: twin files, conflict copies, or an edit that reached a replaced file.
    pub other_versions: Vec<Hash>,
    pub merges_cleanly: bool,
    /// No earlier run had met it.
    pub is_new: bool,
    /// A person has seen these very versions before.
    #[serde(skip)]
    pub was_shown: bool,
    /// A digest of the versions described. `None` if they were not looked at.
    #[serde(skip)]
    pub(crate) fingerprint: Option<Hash>,
    /// The two sides against each other.
    #[serde(flatten)]
    pub diff: Diff,
    /// Set if the versions are text and do not merge.
    pub not_merged: Option<NotMerged>,
    /// Where the edits meet.
    pub regions: Vec<Region>,
    /// Set if both sides changed a version that is known.
    pub changes: Option<Changes>,
}

/// A path that was left alone on both sides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// Safe to print, which the real name may not be.
    pub path: String,
    pub side: Side,
    #[serde(flatten)]
    pub reason: Reason,
    /// False for links and the like, which are only noted.
    pub needs_person: bool,
    /// A note that embeds or links it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<RelPath>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LeftBehind {
    /// Safe to print. A full path if the file is outside the workspace.
    pub path: String,
    /// The first note that embeds or links it.
    pub note: RelPath,
    #[serde(flatten)]
    pub reason: Reason,
    /// A person has chosen this, so it is not said again and again.
    pub is_intended: bool,
    /// No earlier transfer has named it.
    pub is_new: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Withheld {
    pub path: RelPath,
    pub findings: Vec<Finding>,
}

/// What a person is asked before a transfer goes on. The report around it says what is at stake.
#[derive(Clone, Debug)]
pub enum Confirmation {
    /// Whether to make a first push, or a first pull into a folder with notes.
    FirstContact {
        /// Files that would be carried although a Git repository around the workspace tracks them.
        tracked_by_git: Vec<RelPath>,
    },
    /// Whether to carry out the held deletions.
    Deletions,
}

/// The files that are not synced.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LeftOut {
    /// Notes on either side that a `.gitignore` here matches.
    pub gitignored: Vec<String>,
    /// Files that were synced, are now out of scope, and are still on the remote.
    pub still_there: Vec<RelPath>,
    /// Attachments that no synced note embeds or links.
    pub unlinked_here: Vec<String>,
    pub unlinked_there: Vec<String>,
    /// New attachments of a vault that only notes which stay home link.
    pub private_attachments: Vec<PrivateAttachment>,
    /// How many other files are not Markdown and not included.
    pub other_here: usize,
    pub other_there: usize,
    /// A pattern for the most common kind among those.
    pub common_pattern: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PrivateAttachment {
    pub path: RelPath,
    /// One of the notes or canvases that link it.
    pub note: RelPath,
}

impl FileChange {
    pub(super) fn new(path: RelPath, edit: Edit) -> FileChange {
        FileChange { path, edit, also_changed: false }
    }
}

impl LeftBehind {
    /// Whether a person who has not been told yet should be. A setting that covers all attachments, or all but a
    /// part of the folder, holds no surprise.
    pub fn is_news(&self) -> bool {
        self.is_new && !matches!(self.reason, Reason::AttachmentsOff | Reason::NotInPart | Reason::NotSelected)
    }
}

impl Conflict {
    /// One of which nothing is known but its kind.
    pub(super) fn new(path: RelPath, kind: ConflictKind) -> Conflict {
        Conflict {
            path,
            kind,
            here: None,
            there: None,
            machine: None,
            other_versions: Vec::new(),
            merges_cleanly: false,
            is_new: false,
            was_shown: false,
            fingerprint: None,
            diff: Diff::default(),
            not_merged: None,
            regions: Vec::new(),
            changes: None,
        }
    }
}

impl Report {
    pub(crate) fn new(remote: RemoteInfo, dry_run: bool, first_contact: bool) -> Report {
        Report {
            remote,
            dry_run,
            first_contact,
            offline: false,
            pushed: Vec::new(),
            pulled: Vec::new(),
            merged: Vec::new(),
            to_push: Vec::new(),
            to_pull: Vec::new(),
            held: Vec::new(),
            conflicts: Vec::new(),
            skipped: Vec::new(),
            left_behind: Vec::new(),
            secrets: Vec::new(),
            vanished: Vec::new(),
            gutted: Vec::new(),
            kept_home: Vec::new(),
            unreadable_rules: UnreadableRules::default(),
            once_there: Vec::new(),
            lost_folder: LostFolder::default(),
            empty_backup: false,
            offered: Offered::default(),
            failing_backups: Vec::new(),
            backups_behind: Vec::new(),
            changed_on_backup: Vec::new(),
            notices: Vec::new(),
            left_out: None,
            to_confirm: None,
        }
    }

    /// Whether something is left that only a person can settle.
    pub fn needs_person(&self) -> bool {
        self.trouble().is_some()
    }

    /// That something, in a few words.
    pub fn trouble(&self) -> Option<String> {
        let counts = [
            (self.conflicts.len(), "conflict", ""),
            (self.secrets.len(), "file", " held back for secrets"),
            (self.skipped.iter().filter(|skipped| skipped.needs_person).count(), "file", " skipped"),
            (self.vanished.iter().map(|vanished| vanished.gone).sum(), "file", " gone at once"),
            (self.gutted.iter().map(|gutted| gutted.paths.len()).sum(), "note", " with most of the text gone"),
            (self.changed_on_backup.len(), "file", " changed on the backup"),
            (self.unreadable_rules.files.len(), "file", " held back for rules that cannot be read"),
            (self.once_there.len(), "file", " held back since the reset"),
            (self.lost_folder.files.len(), "file", " held back since an excluded folder is gone"),
        ];
        let parts: Vec<_> = counts
            .iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, rest)| count(*number, noun) + rest)
            .chain(self.empty_backup.then(|| "it is empty".into()))
            .collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

/// What a transfer left for a person to do, or why it failed, in a few words.
pub fn trouble_in(result: &Result<Report>) -> Option<String> {
    result.as_ref().map_or_else(|error| Some(error.message.clone()), Report::trouble)
}

fn names<S: Serializer>(remotes: &[RemoteInfo], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(remotes.iter().map(|remote| &remote.name))
}

fn names_of_behind<S: Serializer>(backups: &[BackupBehind], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(backups.iter().map(|backup| &backup.remote.name))
}
