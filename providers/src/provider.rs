//! The contract that every provider keeps. `conformance` tests it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{Attributes, Content, Hash, Host, Listing, Obstacle, Privacy, RelPath, Result, Scope, Storage};

/// A place that holds files.
///
/// Every other method works on what the latest [`snapshot`](Provider::snapshot) saw. Version
/// tokens (stat data, blob ids, revisions) stay inside the provider; callers name a version by
/// its content.
pub trait Provider: Send {
    /// Lists what is in `scope`, and changes no file.
    ///
    /// With the anchor of an earlier contact it fails with `Gone`, `Replaced` or `Rewound` unless
    /// this is the same place and it has only moved forward. Bytes that had to be read to learn
    /// a hash go to the store, and so do those of every rival.
    fn snapshot(&mut self, host: Host<'_>, scope: &dyn Scope, known: Option<&Anchor>) -> Result<Snapshot>;

    /// Copies the files' bytes into the store. Each is answered, in order: `Done` if the store now
    /// holds that content, `Stale` if the file has changed since the snapshot.
    ///
    /// A binary attachment on a disk is only referred to, so a change may not show until it is read from the
    /// store. The rival of one may be asked for too, since a snapshot need not download it.
    fn read(&mut self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>>;

    /// Answers each file in order, with as much as the place knows and no request to a server.
    fn attributes(&self, files: &[&RelPath]) -> Vec<Attributes> {
        vec![Attributes::default(); files.len()]
    }

    /// Counts one of the snapshot's possible copies among the rivals of its original, so that it can be dismissed.
    fn regard_as_rival(&mut self, _copy: &PossibleCopy) {}

    /// Makes the place exist and be recognisable, if it is not yet. Call it before `apply`.
    fn establish(&mut self, host: Host<'_>) -> Result<()>;

    /// Carries out each change whose expected version is still there, checked as part of the
    /// write, and answers each in order. `Done` means durable. A file is at all times wholly old
    /// or wholly new. After an error, any of the changes may have happened.
    ///
    /// A binary attachment that is replaced, deleted or dismissed stays in the place's history, since the caller
    /// has no copy. A write whose content turns out to have `Changed` in the store is `Stale`.
    ///
    /// No two changes of a batch name the same path, unless both dismiss.
    fn apply(&mut self, host: Host<'_>, batch: &Batch<'_>) -> Result<Vec<Outcome>>;

    /// For a dry run: `Failed` for each change that `apply` is sure to refuse, and `Done` for the
    /// others. The deletions and moves among `changes` count as having made room. It changes
    /// nothing, and the contents need not be in the store.
    fn foresee(&mut self, _host: Host<'_>, changes: &[Change]) -> Result<Vec<Outcome>> {
        Ok(vec![Outcome::Done; changes.len()])
    }

    /// Makes listed files and folders at least this private, where the place can. Returns how many it changed.
    fn restrict(&mut self, _paths: &[(&str, Privacy)]) -> Result<usize> {
        Ok(0)
    }

    /// Removes for good what the place itself still keeps of deleted and replaced files, such as its trash.
    /// It touches no file of a snapshot.
    fn erase(&mut self, _host: Host<'_>, _is_unwanted: &IsUnwanted<'_>) -> Result<()> {
        Ok(())
    }

    /// Makes files that others wrote durable, so that the caller may rely on having seen them.
    fn persist(&mut self, _files: &[RelPath]) -> Result<()> {
        Ok(())
    }

    /// The lineages of those of `files` that were lately renamed, where the place keeps a log of its own.
    fn lineages(&mut self, _host: Host<'_>, _files: &[RelPath]) -> Result<HashMap<RelPath, Lineage>> {
        Ok(HashMap::new())
    }

    /// Where the place keeps its history, if it keeps any.
    fn storage(&mut self) -> Option<&mut dyn Storage> {
        None
    }

    /// How to recognise this place, as of the last call. `None` until it is established.
    fn anchor(&self) -> Option<Anchor>;
}

/// Judges a file by its path, and by its content where that is known.
pub type IsUnwanted<'a> = dyn Fn(&str, Option<Hash>) -> bool + 'a;

/// Which place this is, and how far it has come. The caller stores it without reading it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub id: String,
    pub position: String,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The place does not exist yet; it reads as empty.
    pub missing: bool,
    /// The likely reason why it is missing, where the provider can tell.
    pub missing_hint: Option<String>,
    pub entries: Listing<Entry>,
    /// The files and folders that not everyone may read. The root is the empty path.
    pub private: HashMap<String, Privacy>,
    /// Paths whose files were not deleted, but moved to somewhere outside this place.
    pub moved_out: BTreeSet<RelPath>,
    /// Further versions that claim a path: a duplicate file, a sync client's conflict copy, or an edit
    /// that reached a file while it was being replaced. One may equal the entry itself.
    pub rivals: BTreeMap<RelPath, Vec<Content>>,
    /// Files among the entries that are named as a sync client names a copy, and as a person may name a note.
    pub possible_copies: Vec<PossibleCopy>,
    /// Files in scope whose names cannot be a [`RelPath`]. These names are not safe to print.
    pub refused: Vec<(String, Obstacle)>,
    /// Files that the scope did not take, from folders that it entered. Not safe to print.
    pub left_out: Vec<String>,
}

impl Snapshot {
    /// Sets the entries. Two for one path are two spellings of it, and neither can be trusted.
    pub(crate) fn set_entries(&mut self, entries: Vec<(RelPath, Entry)>) {
        self.entries = Listing::new(entries, |first| *first = Entry::Unknown(Obstacle::NameClash));
    }

    pub fn file(&self, path: &str) -> Option<Content> {
        match self.entries.get(path) {
            Some(Entry::File(content)) => Some(*content),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    File(Content),
    /// Something is here, but its content is not known. This covers all paths below it too.
    Unknown(Obstacle),
}

/// What a file has been, since it was created.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The latest first.
    pub old_paths: Vec<RelPath>,
    /// Under any of its paths.
    pub versions: HashSet<Hash>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PossibleCopy {
    pub copy: RelPath,
    pub original: RelPath,
    /// The copy's.
    pub content: Content,
}

pub struct Batch<'a> {
    pub changes: &'a [Change],
    /// Describes the changes, for places that keep a log.
    pub message: &'a str,
    /// Only for a storage [beside commits](Storage::is_beside_commits), and not called if that can take nothing.
    pub records: Option<&'a WriteRecords<'a>>,
}

/// Puts into the storage what is to go with a commit. The changes that are `Done` are those in the commit.
pub type WriteRecords<'a> = dyn Fn(&[Outcome], &mut dyn Storage) -> Result<()> + 'a;

impl<'a> Batch<'a> {
    pub fn new(changes: &'a [Change], message: &'a str) -> Batch<'a> {
        Batch { changes, message, records: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Creates the file if `expected` is `None`, else replaces that version. Folders are made as needed.
    Write {
        path: RelPath,
        expected: Option<Hash>,
        content: Content,
    },
    Delete {
        path: RelPath,
        expected: Hash,
    },
    /// Gives a file another path, where nothing may be yet.
    Move {
        from: RelPath,
        to: RelPath,
        content: Content,
    },
    /// Removes the rivals of `path` that have this content.
    Dismiss {
        path: RelPath,
        rival: Hash,
    },
}

impl Change {
    /// The path whose state the change sets.
    pub fn path(&self) -> &RelPath {
        match self {
            Change::Write { path, .. }
            | Change::Delete { path, .. }
            | Change::Move { to: path, .. }
            | Change::Dismiss { path, .. } => path,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Nothing was done, as the place has changed since the snapshot. Take a new one and plan again.
    Stale,
    /// As `Stale`, but the change may have been made, and others may build on it.
    Unconfirmed,
    Failed(Obstacle),
}

impl Outcome {
    /// Whether a new snapshot may lead further.
    pub fn needs_new_snapshot(&self) -> bool {
        matches!(self, Outcome::Stale | Outcome::Unconfirmed)
    }

    /// Whether only a later snapshot can tell if the change was made.
    pub fn is_uncertain(&self) -> bool {
        matches!(self, Outcome::Unconfirmed | Outcome::Failed(Obstacle::KeptFailing(_)))
    }
}
