//! What is known of the Drive between runs: every file that the app sees, the place in the change
//! feed, and the writes that may be under way.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::wire;
use crate::host::{cache_entry, cached};
use crate::{Cache, CacheEdit, Content, Hash, Result};

/// A write whose reply was lost can still commit. 35 seconds have been seen.
const LATE_WRITE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    pub name: String,
    pub parent: String,
    pub kind: Kind,
    /// Also through a folder above it. The feed does not tell when that ends.
    pub is_in_trash: bool,
    /// It was itself put in the trash.
    pub was_trashed: bool,
    /// Rises with every change, and sometimes without one.
    pub version: u64,
    pub created: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Folder,
    File(Blob),
    Document,
    Shortcut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Blob {
    pub size: u64,
    pub md5: String,
    pub revision: String,
    /// Drive sometimes gives none; it is then learned by downloading.
    pub hash: Option<Hash>,
}

impl Node {
    pub fn blob(&self) -> Option<&Blob> {
        if let Kind::File(blob) = &self.kind { Some(blob) } else { None }
    }

    pub fn content(&self) -> Option<Content> {
        self.blob().and_then(|blob| Some(Content { hash: blob.hash?, size: blob.size }))
    }

    pub fn revision(&self) -> Option<&str> {
        self.blob().map(|blob| blob.revision.as_str())
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub token: String,
    /// Whose view of Drive this is.
    pub account: String,
    /// A listing with entries missing would read as deletions.
    nodes: usize,
}

/// When a write was last sent.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Sent(SystemTime);

impl Sent {
    pub fn now() -> Sent {
        Sent(SystemTime::now())
    }

    pub fn may_still_land(self) -> bool {
        self.0.elapsed().unwrap_or_else(|ahead| ahead.duration()) < LATE_WRITE
    }
}

/// The id under which something is being created. Every retry uses it, so there is no duplicate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Pending {
    pub id: String,
    pub sent: Sent,
}

/// A write to an existing file, kept until it is known to have replaced only what it meant to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Intent {
    /// The version that the plan saw.
    pub planned_on: Blob,
    /// The MD5 of what is being written; `None` if the file is being trashed.
    pub md5: Option<String>,
    pub sent: Sent,
}

/// A map that knows which of its entries the cache has yet to hear of.
pub(super) struct Table<T> {
    entries: HashMap<String, T>,
    unsaved: HashSet<String>,
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { entries: HashMap::new(), unsaved: HashSet::new() }
    }
}

impl<T> std::ops::Deref for Table<T> {
    type Target = HashMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<T: PartialEq + Serialize + DeserializeOwned> Table<T> {
    pub fn set(&mut self, key: &str, value: Option<T>) {
        if self.entries.get(key) != value.as_ref() {
            self.unsaved.insert(key.into());
            match value {
                Some(value) => self.entries.insert(key.into(), value),
                None => self.entries.remove(key),
            };
        }
    }

    fn load(&mut self, key: &str, bytes: &[u8]) {
        self.entries.extend(cached(bytes).map(|value| (key.to_owned(), value)));
    }

    fn edits(&mut self, prefix: &str) -> Vec<Result<CacheEdit>> {
        let edit = |key: String| match self.entries.get(&key) {
            Some(value) => cache_entry(format!("{prefix}/{key}"), value),
            None => Ok((format!("{prefix}/{key}"), None)),
        };
        self.unsaved.drain().map(edit).collect()
    }
}

#[derive(Default)]
pub(super) struct Index {
    /// By id.
    pub nodes: Table<Node>,
    /// By what is being created.
    pub pending: Table<Pending>,
    /// By the file's id.
    pub intents: Table<Intent>,
    cursor: Table<Cursor>,
}

impl Index {
    pub fn load(cache: &dyn Cache) -> Result<Index> {
        let mut index = Index::default();
        cache.load(&mut |key, bytes| match key.split_once('/') {
            Some(("node", key)) => index.nodes.load(key, bytes),
            Some(("pending", key)) => index.pending.load(key, bytes),
            Some(("intent", key)) => index.intents.load(key, bytes),
            Some(("cursor", key)) => index.cursor.load(key, bytes),
            _ => {}
        })?;
        if index.cursor().is_some_and(|cursor| cursor.nodes != index.nodes.len()) {
            index.cursor.set("", None);
        }
        Ok(index)
    }

    pub fn save(&mut self, cache: &dyn Cache) -> Result<()> {
        self.cursor.set("", self.cursor().map(|cursor| Cursor { nodes: self.nodes.len(), ..cursor.clone() }));
        let edits = [
            self.nodes.edits("node"),
            self.pending.edits("pending"),
            self.intents.edits("intent"),
            self.cursor.edits("cursor"),
        ];
        cache.save(edits.into_iter().flatten().collect::<Result<_>>()?)
    }

    pub fn cursor(&self) -> Option<&Cursor> {
        self.cursor.get("")
    }

    pub fn set_cursor(&mut self, token: String, account: String) {
        self.cursor.set("", Some(Cursor { token, account, nodes: self.nodes.len() }));
    }

    /// Takes in a file as Drive described it, unless something newer is known. That is what keeps a
    /// lagging feed from undoing this machine's own writes.
    pub fn learn(&mut self, file: wire::File) -> Node {
        let (id, mut node) = file.into_node();
        let old = self.nodes.get(&id);
        if let (Kind::File(new), Some(old)) = (&mut node.kind, old.and_then(Node::blob))
            && (&new.revision, &new.md5) == (&old.revision, &old.md5)
        {
            new.hash = new.hash.or(old.hash);
        }
        if old.is_none_or(|old| old.version <= node.version) {
            self.nodes.set(&id, Some(node.clone()));
        }
        node
    }

    /// Notes the SHA-256 of a file's content, which has this MD5.
    pub fn learn_hash(&mut self, id: &str, md5: &str, hash: Hash) {
        let mut node = self.nodes.get(id).cloned();
        if let Some(Node { kind: Kind::File(blob), .. }) = &mut node
            && blob.md5 == md5
        {
            blob.hash = Some(hash);
            self.nodes.set(id, node);
        }
    }

    /// The ids and nodes in each folder, oldest first, without those that were trashed.
    pub fn children(&self) -> HashMap<&str, Vec<(&str, &Node)>> {
        let mut children: HashMap<&str, Vec<(&str, &Node)>> = HashMap::new();
        for (id, node) in self.nodes.iter().filter(|(_, node)| !node.was_trashed) {
            children.entry(&node.parent).or_default().push((id, node));
        }
        children.values_mut().for_each(|nodes| nodes.sort_by_key(|(id, node)| (&node.created, *id)));
        children
    }
}
