//! Why a path was left as it is. Each reason has a stable code, which is its name in snake case.

use memsync_providers::{Hash, Obstacle, Outcome, RelPath, Remedy};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use strum::IntoStaticStr;

use crate::model::Side;

/// It prints as the rest of a sentence that starts with the path, and names no command.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// Its code is the obstacle's own.
    #[error("{0}")]
    Obstacle(Obstacle),
    #[error("kept changing during the transfer")]
    KeptChanging,
    #[error("is a workspace of its own, and is synced only from there")]
    OtherWorkspace,
    /// The path is an ignore file, and this is what is wrong with it.
    #[error("{0}, so nothing that it could cover is synced")]
    UnreadableRules(String),
    /// The path is a note or a folder that stays home.
    #[error("{0}; it stays home and may show new attachments, so those that no synced note links stay home too")]
    UnreadablePrivateNote(Obstacle),

    #[error("is outside this folder")]
    OutsideFolder,
    #[error("is in a folder that is a link, which memsync does not follow")]
    BehindLink,
    #[error("is not a kind of file that travels with a note")]
    NotAnAttachment,
    #[error("has a name or a place that memsync leaves to other programs")]
    NeverSynced,
    #[error("is excluded, or left out by a .memsyncignore")]
    Ignored,
    #[error("is left out by a .gitignore")]
    Gitignored,
    #[error("is in a workspace of its own")]
    InOtherWorkspace,
    #[error("is not in the part that this remote carries")]
    NotInPart,
    #[error("is not among the files that this run was asked for")]
    NotSelected,
    #[error("stays here, since the setting attachments is false")]
    AttachmentsOff,

    #[error("has changed since it was last shown, so it is a conflict again")]
    ChangedSinceShown,
    #[error("is a conflict that has not been shown yet")]
    NotShown,
    #[error("is one of many files that vanished at once")]
    Vanished(Side),
    #[error("could not be read just now")]
    NotRead,
    #[error("is still being written to by another program, so it is a conflict again")]
    StillWritten,
    #[error("is no longer a conflict")]
    NoConflict,
    #[error("is deleted or a folder on one side, so there is nothing to merge")]
    NothingToMerge,
    #[error("has no two UTF-8 texts to merge")]
    NotText,
    #[error("is a folder on one side")]
    Folder,
    #[error("does not merge: both sides changed the same part")]
    EditsMeet,
    #[error("does not merge: it would be larger than 64 MiB")]
    MergeTooLarge,
    #[error("does not merge: too much of it changed to compare")]
    MergeTooComplex,
    #[error("still has conflict markers")]
    HasMarkers,
    #[error("would be larger than 64 MiB")]
    EditTooLarge,
    #[error("came back empty from the editor")]
    EditEmpty,
    /// What a person typed was not used, for that reason, and is kept as this version.
    #[error("{reason} (your text is in history as version {})", version.short())]
    EditKept { reason: Box<Reason>, version: Hash },

    #[error("was edited at that very moment")]
    EditedJustNow,
    #[error("has been edited since{}", earlier.map(|hash| format!("; its earlier version is {}", hash.short())).unwrap_or_default())]
    EditedSince { earlier: Option<Hash> },
    #[error("holds a version that cannot go back to its earlier name")]
    OnlyCopy,
    /// Something else stands at the path or above it, as the text says.
    #[error("cannot be replaced: {0}")]
    Blocked(String),
    #[error("is no longer kept in that version")]
    VersionNotKept,
    #[error("needs the backup {0}, which cannot be reached")]
    BackupAway(String),
    #[error("is no longer kept in its earlier version")]
    EarlierVersionNotKept,
    #[error("is in that folder already, with another text")]
    AlreadyThere,
    #[error("could not be read from the commit")]
    UnreadableCommit,
}

impl Reason {
    /// Why a change was not made. `if_stale` is what it means here that the file has moved on.
    pub(crate) fn of(outcome: &Outcome, if_stale: Reason) -> Reason {
        match outcome {
            Outcome::Failed(obstacle) => Reason::Obstacle(obstacle.clone()),
            Outcome::Stale | Outcome::Unconfirmed | Outcome::Done => if_stale,
        }
    }

    /// Whether a person has asked for the file to be left out.
    pub(crate) fn is_choice(&self) -> bool {
        use Reason::*;
        matches!(self, Ignored | Gitignored | InOtherWorkspace | NotInPart | NotSelected | AttachmentsOff)
    }

    pub fn code(&self) -> &'static str {
        match self {
            Reason::Obstacle(obstacle) => obstacle.into(),
            other => other.into(),
        }
    }

    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Reason::Vanished(Side::Here) => Some(Remedy::SettleVanishedHere),
            Reason::Vanished(Side::There) => Some(Remedy::SettleVanishedThere),
            Reason::NothingToMerge | Reason::NotText | Reason::Folder | Reason::MergeTooLarge => {
                Some(Remedy::ChooseSide)
            }
            Reason::EditsMeet | Reason::MergeTooComplex => Some(Remedy::EditOrChooseSide),
            Reason::EditKept { version, .. } => Some(Remedy::RestoreVersion { version: *version }),
            _ => None,
        }
    }
}

/// In JSON it is two fields, to be flattened into what has the reason.
impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("reason", &self.to_string())?;
        fields.serialize_entry("code", self.code())?;
        fields.end()
    }
}

/// A path that was left as it is.
#[derive(Clone, Debug, Serialize)]
pub struct Refused {
    pub path: RelPath,
    #[serde(flatten)]
    pub reason: Reason,
}
