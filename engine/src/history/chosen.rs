//! The versions that a person asked for.

use std::collections::BTreeMap;
use std::rc::Rc;

use memsync_providers::{Content, RelPath};

use super::record::Past;
use super::version::Version;
use crate::context::Context;
use crate::notice::Notice;
use crate::reason::Refused;
use crate::remotes::Reach;

#[derive(Default)]
pub(super) struct Chosen {
    /// By the path that each is to have. A version's own path is the one that it had then.
    pub files: BTreeMap<RelPath, Version>,
    pub refused: Vec<Refused>,
    /// A part of a remote's history could not be read, so these may be the wrong ones.
    pub is_doubtful: bool,
    /// Of the remotes that were asked.
    pub reaches: Vec<Rc<Reach>>,
}

impl Chosen {
    /// Takes in the files that it has no version of yet. Returns those of which the remote has no record.
    pub fn fill_in(&mut self, past: Past) -> Vec<RelPath> {
        self.add_missing(past.files.into_values().map(Version::from));
        self.refused.extend(past.refused);
        self.is_doubtful |= past.is_damaged;
        past.unrecorded
    }

    /// Takes in the wanted files of `other`, unless it has a later version.
    pub fn take_newer(&mut self, other: Chosen, is_wanted: impl Fn(&RelPath) -> bool) {
        for (path, version) in other.files.into_iter().filter(|(path, _)| is_wanted(path)) {
            if self.files.get(&path).is_none_or(|known| known.time < version.time) {
                self.files.insert(path, version);
            }
        }
        self.refused.extend(other.refused.into_iter().filter(|refused| is_wanted(&refused.path)));
        self.is_doubtful |= other.is_doubtful;
    }

    /// Whether history would have `file` if it had been there. Only then does its absence make it a later one.
    pub fn would_know(&self, file: &str) -> bool {
        self.reaches.is_empty() || self.reaches.iter().any(|reach| reach.covers(file))
    }

    pub fn add_missing(&mut self, versions: impl IntoIterator<Item = Version>) {
        for version in versions {
            self.files.entry(version.path.clone()).or_insert(version);
        }
    }

    /// The contents that a remote may have to supply.
    pub fn contents(&self) -> Vec<(RelPath, Content)> {
        self.files.values().filter_map(Version::file).collect()
    }

    /// Drops the files that were deleted by then, and names those of which no source knew.
    pub fn close(&mut self, context: Context<'_>, mut unrecorded: Vec<RelPath>) {
        unrecorded.retain(|path| !self.files.contains_key(path));
        self.refused.retain(|refused| !self.files.contains_key(&refused.path));
        self.files.retain(|_, version| version.version.is_some());
        self.drop_displaced();
        if let Some(example) = unrecorded.first().filter(|_| !self.files.is_empty()) {
            context.notices.add(Notice::NoHistoryThen { files: unrecorded.len(), example: example.clone() });
        }
    }

    /// A file and a folder cannot have had one name at once. So the older had gone, even if no record says so.
    fn drop_displaced(&mut self) {
        let mut displaced = Vec::new();
        for (path, inner) in &self.files {
            for (folder, outer) in path.ancestors().filter_map(|folder| self.files.get_key_value(folder)) {
                displaced.push(if outer.time < inner.time { folder.clone() } else { path.clone() });
            }
        }
        for path in displaced {
            self.files.remove(&path);
        }
    }
}
