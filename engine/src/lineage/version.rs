//! One version of one path.

use jiff::Timestamp;
use memsync_providers::{Attributes, Content, Hash, RelPath, printable};
use serde::{Deserialize, Serialize};

const LONGEST_MACHINE_NAME: usize = 64;

/// A hash of path, content and parents. So a revert is a new version, and two machines that see the same
/// outside edit, or make the same merge, name the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct VersionId(pub Hash);

/// A version, as one remote has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub id: VersionId,
    pub path: RelPath,
    /// In order.
    pub parents: Vec<VersionId>,
    /// `None` for an ancestor of that path which was never on this remote.
    pub details: Option<Details>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Details {
    /// `None` for a deletion.
    pub content: Option<Content>,
    pub renamed_from: Option<RelPath>,
    /// Who pushed it. `None` if it was only found there, as after an edit by hand.
    pub machine: Option<String>,
    /// When it was pushed, or found.
    pub time: Timestamp,
    /// They are no part of the id.
    pub attributes: Attributes,
}

impl Node {
    pub fn new(path: RelPath, mut parents: Vec<VersionId>, details: Details) -> Node {
        parents.sort();
        parents.dedup();
        Node { id: id_of(&path, details.content, &parents), path, parents, details: Some(details) }
    }

    /// Its id tells that, even where nothing else is known.
    pub fn is_deletion(&self) -> bool {
        self.id == id_of(&self.path, None, &self.parents)
    }

    /// `None` for a deletion, and where only the id is known.
    pub fn content(&self) -> Option<Content> {
        self.details.as_ref()?.content
    }

    /// Whether it is known to have this content, where `None` is a deletion.
    pub fn has(&self, hash: Option<Hash>) -> bool {
        self.details.as_ref().is_some_and(|details| details.content.map(|content| content.hash) == hash)
    }

    /// What a new pack holds of it. A binary attachment is only listed.
    pub fn packed_content(&self) -> Option<Content> {
        self.content().filter(|_| !self.path.is_binary_attachment())
    }

    pub fn time(&self) -> Option<Timestamp> {
        Some(self.details.as_ref()?.time)
    }

    /// Its parents are then versions of that path.
    pub fn renamed_from(&self) -> Option<&RelPath> {
        self.details.as_ref()?.renamed_from.as_ref()
    }

    pub fn attributes(&self) -> Attributes {
        self.details.as_ref().map(|details| details.attributes).unwrap_or_default()
    }

    pub fn was_pushed(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.machine.is_some())
    }
}

fn id_of(path: &RelPath, content: Option<Content>, parents: &[VersionId]) -> VersionId {
    let content = content.map_or("deleted".into(), |content| content.hash.to_string());
    let mut text = format!("memsync version\n{path}\n{content}\n");
    for parent in parents {
        text += &format!("{}\n", parent.0);
    }
    VersionId(Hash::of(text.as_bytes()))
}

/// A machine's name as it may be stored and shown: one short line.
pub(crate) fn machine_name(name: &str) -> String {
    let words: Vec<&str> = name.split_whitespace().collect();
    printable(&words.join(" ")).chars().take(LONGEST_MACHINE_NAME).collect()
}
