//! Comparing a workspace with a remote, and carrying the differences across.

mod aliases;
pub(crate) mod attachments;
mod attributes;
mod carry;
pub(crate) mod conflicts;
pub(crate) mod copies;
mod diff;
mod discards;
mod distinct_times;
mod elsewhere;
mod first_contact;
mod forget;
mod gutting;
mod intents;
mod keep_home;
pub(crate) mod link;
mod lost_folders;
mod merge;
pub(crate) mod observed;
mod offered;
mod once_there;
mod options;
pub(crate) mod pending;
pub(crate) mod plan;
mod publish;
mod pushers;
mod read_back;
mod recorder;
pub(crate) mod renames;
mod report;
mod reporting;
mod run;
mod said;
mod screening;
mod slices;
mod status;
mod transfer;
pub(crate) mod versions;
mod withhold;

pub use self::diff::{Changes, Diff, DiffForm, FileDiff};
pub use self::elsewhere::BackupBehind;
pub(crate) use self::elsewhere::backup_behind;
pub(crate) use self::forget::forget;
pub use self::forget::{Forgetting, ForgottenOn};
pub use self::gutting::Gutted;
pub(crate) use self::keep_home::share;
pub use self::keep_home::{KeptHome, UnreadableRules};
pub use self::lost_folders::LostFolder;
pub use self::merge::{NotMerged, Region, RegionReason, Words, WordsKind};
pub use self::offered::Offered;
pub use self::options::{Answers, Audience, EntrySubject, Options};
pub use self::plan::Vanished;
pub use self::read_back::ReadBack;
pub(crate) use self::read_back::read_back;
pub use self::report::{
    Confirmation, Conflict, FileChange, Held, LeftBehind, LeftOut, PrivateAttachment, Report, Skipped, Withheld,
    trouble_in,
};
pub(crate) use self::status::{diff, kept_home, status};
pub(crate) use self::transfer::Transfer;
pub(crate) use self::withhold::allow;
