//! Comparing a workspace with a remote, and carrying the differences across.

mod diff;
mod first_contact;
mod include;
mod inspect;
mod link;
mod merge;
mod plan;
mod report;
mod reporting;
mod run;
mod transfer;

pub use self::diff::{Diff, FileDiff};
pub use self::plan::{ConflictKind, Edit, Side};
pub use self::report::{Conflict, FileChange, Held, LeftOut, Report, Skipped, Vanished};
pub use self::run::{Direction, Options};
pub use crate::state::Action;
