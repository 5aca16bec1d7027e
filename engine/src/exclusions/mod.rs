//! The rules that keep files off a remote, and how they reach the other machines.
//!
//! A machine's own rules narrow its scope. It also puts them on each remote, as one small object beside the packs.
//! The other machines remember what they read there, and send no new file that matches.

mod editor;
mod forgotten;
mod heard;
mod object;
mod own;
mod rule;

pub use self::editor::{Exclusion, ExclusionEditor};
pub(crate) use self::forgotten::{Earlier, ForgetRecords, Forgotten, Place, Revision};
pub(crate) use self::heard::{Heard, HeardRule};
pub(crate) use self::object::{Alias, RuleObjects};
pub(crate) use self::own::{OwnRules, rules_of_ignore_files};
pub(crate) use self::rule::{Levels, Matcher};
