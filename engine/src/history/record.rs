//! What a remote remembers, whether it keeps commits or packs.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use memsync_providers::{Attributes, Content, Hash, RelPath, Result};

use crate::config::Config;
use crate::context::Context;
use crate::reason::Refused;
use crate::scope::{Attachments, Patterns, Rules};
use crate::state::RemoteId;

/// One version on a remote.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub path: RelPath,
    pub time: Timestamp,
    pub machine: Option<String>,
    /// `None` for a deletion.
    pub content: Option<Content>,
    /// What it took the place of, where that is known.
    pub replaced: Option<Content>,
    pub renamed_from: Option<RelPath>,
    pub attributes: Attributes,
}

/// A remote's files at one moment.
#[derive(Default)]
pub(super) struct Past {
    /// Each file's last version up to then, which may be its deletion.
    pub files: BTreeMap<RelPath, Record>,
    pub refused: Vec<Refused>,
    /// Files that may have been there, but whose history does not reach back that far.
    pub unrecorded: Vec<RelPath>,
    /// How many are left out because they are not Markdown.
    pub other_files: usize,
    /// A part of the history could not be read, so a file may be missing or too old.
    pub is_damaged: bool,
    /// Its times are cut to the second.
    pub has_whole_seconds: bool,
}

/// A `path` is that of a file or of a folder. Until `refresh` has worked, the answers hold what is known here.
pub(super) trait RemoteHistory {
    fn remote(&self) -> RemoteId;

    /// Contacts the remote, unless that has just been done.
    fn refresh(&mut self) -> Result<()>;

    /// Newest first, and at least `limit` if there are so many.
    fn versions(&mut self, path: &str, limit: usize) -> Result<Vec<Record>>;

    /// What each file that is deleted now held last.
    fn before_deletion(&mut self, path: &str) -> Result<Vec<Record>>;

    /// The files that `rules` take, all of which must be in `path`.
    fn files_at(&mut self, path: &str, rules: &Rules, time: Timestamp) -> Result<Past>;

    /// Whether a version that this machine synced with the remote is on record there.
    fn has_recorded(&self, path: &RelPath, version: Option<Hash>) -> Result<bool>;

    /// Whether a version came on record only after `time`, when a machine found it there. That is so for one
    /// that memsync 0.1 pushed.
    fn was_found_after(&self, _path: &RelPath, _version: Option<Hash>, _time: Timestamp) -> Result<bool> {
        Ok(false)
    }

    /// Gets these contents into the store, as far as the remote has them.
    fn fetch(&mut self, files: &[(RelPath, Content)]) -> Result<()>;
}

/// Of `changes`, newest first, the last one with content of each file whose very last is a deletion.
/// `describe` gives a change's path, and whether it is a deletion.
pub(super) fn last_before_deletion<T>(changes: Vec<T>, describe: impl Fn(&T) -> (&RelPath, bool)) -> Vec<T> {
    let (mut settled, mut deleted, mut found) = (HashSet::new(), HashSet::new(), Vec::new());
    for change in changes {
        let (path, is_deletion) = describe(&change);
        if is_deletion {
            deleted.insert(path.clone());
        } else if settled.insert(path.clone()) && deleted.contains(path) {
            found.push(change);
        }
    }
    found
}

/// A remote's history is as untrusted as its files, so it delivers only what a pull would.
pub(super) fn rules_within(context: Context<'_>, config: &Config, path: &str) -> Result<Rules> {
    let rules = Rules::load(context.workspace.root(), &config.include, Patterns::paths([path.to_owned()]))?;
    Ok(rules.with_attachments(config.attachments_or_off(Attachments::All)))
}
