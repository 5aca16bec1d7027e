//! How a push, a pull or a sync is to go.

use super::plan::Deletions;
use super::report::Held;
use crate::config::Config;
use crate::scope::Patterns;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Carry out deletions. `None` leaves it to the config.
    pub delete: Option<bool>,
    /// Merge files that were changed on both sides, when pulling. `None` leaves it to the config.
    pub merge: Option<bool>,
    /// Go on where a person would be asked: a first contact, a copied workspace, a mass deletion,
    /// the loss of most text, or files that a remote had before it was reset.
    pub yes: bool,
    pub only: Patterns,
    /// The files to send although another machine has excluded them.
    pub anyway: Patterns,
    pub audience: Audience,
    /// Set if there is a person to ask. The run then stops at the first question that has no answer
    /// here, and puts it in its report's `to_confirm`.
    pub answers: Option<Answers>,
    /// Words the commit for a push of one new entry of the log, from its bytes.
    pub entry_subject: Option<EntrySubject>,
}

pub type EntrySubject = fn(&[u8]) -> Option<String>;

/// Who reads the report. Only a conflict that a person was shown can be settled by discarding a side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    Person,
    /// Perhaps nobody, as under cron. A conflict counts as shown the first time, but not again when
    /// its versions have moved.
    Unknown,
    Nobody,
}

/// What a person has said to each [`Confirmation`](super::Confirmation) so far.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// Whether the first transfer goes ahead.
    pub first_contact: Option<bool>,
    /// The deletions to carry out, as they were shown. One whose file has changed since stays held.
    pub deletions: Option<Vec<Held>>,
}

impl Options {
    pub(super) fn deletions(&self, config: &Config) -> Deletions<'static> {
        match (self.delete.unwrap_or(config.delete), self.yes) {
            (false, _) => Deletions::Hold,
            (true, true) => Deletions::CarryEvenIfMost,
            (true, false) => Deletions::Carry,
        }
    }
}
