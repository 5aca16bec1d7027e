//! Writing files so that a crash is harmless and nothing is lost.

mod entries;
mod journal;
mod local;
mod write;

pub use self::entries::EntryFiles;
pub use self::journal::{Journal, TextChange, Transaction};
pub(crate) use self::local::{LocalFiles, Named};
pub(crate) use self::write::{Target, Write, failures, paths_of};
