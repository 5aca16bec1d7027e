//! Who is asking, and all that follows from it.

use memsync_engine::history::Undone;
use memsync_engine::model::Direction;
use memsync_engine::remotes::Address;
use memsync_engine::sync::{Audience, Forgetting, Held, Options, Report};
use memsync_providers::{Error, RelPath, Result};

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    /// Someone who reads the answer, and can be asked.
    Person(&'a dyn Dialog),
    /// A command with nobody to ask. Its output is taken to be read.
    Script,
    /// A command that prints only trouble, as under cron. Perhaps nobody reads it.
    QuietScript,
    /// A schedule, a watcher or an agent's hook. Nobody reads the answer.
    Timer,
    /// A model. It reaches only its workspace and the saved remotes, and nothing is deleted on its word.
    Agent,
}

/// Puts questions to a person. No lock is held meanwhile, so they may take their time.
pub trait Dialog {
    fn confirm(&self, prompt: Prompt<'_>) -> Result<bool>;

    /// Carry out these held deletions?
    fn confirm_deletions(&self, held: &[Held]) -> Result<Reply>;

    /// Signs in after `cause` has stopped a transfer. Returns an address to use instead, if one was chosen.
    fn sign_in(&self, cause: &Error, address: &Address, direction: Direction) -> Result<Option<String>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    No,
    Yes,
    /// Yes, and change the setting so that the question does not come again.
    Always,
}

/// A question with yes or no for an answer.
#[derive(Clone, Copy)]
pub enum Prompt<'a> {
    /// Make this first transfer? A Git repository around the workspace tracks those files.
    FirstContact { preview: &'a Report, tracked_by_git: &'a [RelPath] },
    /// Take this off the remotes for good?
    Forget(&'a Forgetting),
    /// Take this back?
    Undo(&'a Undone),
}

impl<'a> Caller<'a> {
    pub(super) fn dialog(self) -> Option<&'a dyn Dialog> {
        if let Caller::Person(dialog) = self { Some(dialog) } else { None }
    }

    pub(super) fn is_agent(self) -> bool {
        matches!(self, Caller::Agent)
    }

    /// Whether the conflicts in an answer count as shown.
    pub(super) fn audience(self) -> Audience {
        match self {
            Caller::Person(_) | Caller::Script => Audience::Person,
            Caller::QuietScript => Audience::Unknown,
            Caller::Timer | Caller::Agent => Audience::Nobody,
        }
    }

    /// What every transfer for this caller starts from.
    pub(super) fn options(self) -> Options {
        Options {
            delete: self.is_agent().then_some(false),
            audience: self.audience(),
            entry_subject: Some(memsync_notes::team::commit_subject),
            ..Options::default()
        }
    }
}
