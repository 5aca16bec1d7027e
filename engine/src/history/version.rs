//! One version of a file, as history tells of it.

use jiff::Timestamp;
use memsync_providers::{Attributes, Content, Hash, RelPath};
use serde::Serialize;

use super::record::Record;
use crate::model::Action;
use crate::state::Event;
use crate::sync::Diff;

#[derive(Clone, Debug, Serialize)]
pub struct Version {
    /// When it was made, if the remote says so. Otherwise, when this machine met it.
    pub time: Timestamp,
    pub path: RelPath,
    /// What this machine did with it.
    pub action: Action,
    /// `None` for a deletion.
    pub version: Option<Hash>,
    /// `None` also if its bytes are lost.
    pub size: Option<u64>,
    /// Where it was made, if that is known.
    pub machine: Option<String>,
    pub renamed_from: Option<RelPath>,
    /// What it changed, if that was asked for and both texts are kept.
    pub change: Option<Diff>,
    /// What it took the place of.
    #[serde(skip)]
    pub(super) replaced: Option<Hash>,
    /// As far as its source gave them.
    #[serde(skip)]
    pub(super) attributes: Attributes,
}

impl Version {
    /// `own_name` is this machine's. The size is left for later, since most versions of a long list are never shown.
    pub(super) fn made_here(event: &Event, time: Timestamp, own_name: &str) -> Version {
        // What is set aside or taken in a conflict may be either side's.
        let is_own = matches!(
            event.action,
            Action::Pushed | Action::Merged | Action::Restored | Action::Undone | Action::Written
        );
        Version {
            time,
            path: event.path.clone(),
            action: event.action,
            version: event.after,
            size: None,
            machine: is_own.then(|| own_name.into()),
            renamed_from: None,
            change: None,
            replaced: event.before,
            attributes: Attributes::default(),
        }
    }

    /// A version whose bytes are all that history still has.
    pub(super) fn undated(path: &RelPath, hash: Hash) -> Version {
        Version::made_here(&Event::unchanged(path, Action::Kept, Some(hash), [None, None]), Timestamp::UNIX_EPOCH, "")
    }

    /// `None` if history has kept only its bytes.
    pub fn known_time(&self) -> Option<Timestamp> {
        Some(self.time).filter(|time| *time != Timestamp::UNIX_EPOCH)
    }

    /// `None` for a deletion, and where the size is not known.
    pub(super) fn file(&self) -> Option<(RelPath, Content)> {
        // An attachment is asked for by its hash alone.
        let size = self.size.or(self.path.is_binary_attachment().then_some(0))?;
        Some((self.path.clone(), Content { hash: self.version?, size }))
    }

    /// Whether this is a remote's version, which this machine at most carried.
    pub(super) fn is_from_remote(&self) -> bool {
        matches!(self.action, Action::Pushed | Action::Pulled | Action::Adopted | Action::Committed)
    }
}

impl From<Record> for Version {
    fn from(record: Record) -> Version {
        Version {
            time: record.time,
            path: record.path,
            action: Action::Committed,
            version: record.content.map(|content| content.hash),
            size: record.content.map(|content| content.size),
            machine: record.machine,
            renamed_from: record.renamed_from,
            change: None,
            replaced: record.replaced.map(|content| content.hash),
            attributes: record.attributes,
        }
    }
}
