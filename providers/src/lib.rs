//! The places where memsync keeps files, behind one [`Provider`] trait.
//!
//! A provider lists, reads and conditionally writes files. It knows nothing of baselines,
//! conflicts or history: those belong to the `memsync-engine` crate.

mod attributes;
mod content;
mod error;
mod host;
mod kind;
mod listing;
mod obstacle;
mod path;
mod provider;
mod remedy;
mod retry;
mod storage;

#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
pub mod drive;
pub mod folder;
pub mod git;
pub mod system;

pub use attributes::{Attributes, Mode};
pub use content::{Content, Hash};
pub use error::{Error, ErrorKind, IoContext, Result};
pub use host::{AttachmentStore, Cache, CacheEdit, Host, Scope, Store};
pub use kind::FileKind;
pub use listing::Listing;
pub use obstacle::Obstacle;
pub use path::{RelPath, folded, has_attachment_name, is_within, nfc, printable, unportable};
pub use provider::{
    Anchor, Batch, Change, Entry, IsUnwanted, Lineage, Outcome, PossibleCopy, Provider, Snapshot, WriteRecords,
};
pub use remedy::Remedy;
pub use retry::Backoff;
pub use storage::{Object, Storage, attachment_in_object, object_for_attachment};
pub use system::Privacy;

/// A larger file is skipped by name.
pub const MAX_FILE_SIZE: u64 = 64 << 20;
/// Takes the place of that limit for a binary attachment, except on Git.
pub const MAX_ATTACHMENT_SIZE: u64 = 2 << 30;
/// A file inside more folders than this is skipped by name.
pub const MAX_DEPTH: usize = 64;
/// A place that holds more files than this is refused as a whole.
pub const MAX_FILES: usize = 1_000_000;

/// Waits for a thread, and passes its panic on.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
