//! The references of each version of a note, found once and then kept by its hash.

use std::collections::{HashMap, HashSet};

use memsync_providers::{Cache, CacheEdit, Content, Entry, Error, ErrorKind, Hash, RelPath, Result, Snapshot};
use rayon::prelude::*;

use super::References;
use crate::model::{Side, has_markdown_name, is_entry_name};
use crate::references::{self, Reference};
use crate::state::{Owner, State};
use crate::sync::link::Link;
use crate::sync::observed::Observed;

/// Starts each key. Change it when references are found or stored in another way.
const FORMAT: char = 'a';
/// Nothing larger is read into memory to be searched.
const LARGEST_TEXT: u64 = 64 << 20;
/// So many outdated entries may pile up, besides one for each note.
const SPARE_ENTRIES: usize = 1000;

/// Half of a hash is enough to tell versions apart.
type Key = u128;

/// One owner's entries, with the changes that are not saved yet.
pub(super) struct ReferenceCache<'s> {
    state: &'s State,
    owner: Owner,
    known: HashMap<Key, Vec<Reference>>,
    edits: Vec<CacheEdit>,
}

impl<'s> ReferenceCache<'s> {
    pub fn load(state: &'s State, owner: Owner) -> Result<ReferenceCache<'s>> {
        let (mut known, mut edits) = (HashMap::new(), Vec::new());
        state.cache(owner).load(&mut |name, value| match parse_key(name).zip(postcard::from_bytes(value).ok()) {
            Some((key, found)) => _ = known.insert(key, found),
            None => edits.push((name.into(), None)),
        })?;
        Ok(ReferenceCache { state, owner, known, edits })
    }

    pub fn get(&self, version: Hash) -> Option<&Vec<Reference>> {
        self.known.get(&key_of(version))
    }

    pub fn insert(&mut self, version: Hash, found: Vec<Reference>) -> Result<()> {
        let value = postcard::to_vec(&found)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot encode a cache entry: {error}")))?;
        self.edits.push((key_name(key_of(version)), Some(value)));
        self.known.insert(key_of(version), found);
        Ok(())
    }

    /// Does nothing until they have piled up.
    pub fn drop_outdated(&mut self, in_use: impl ExactSizeIterator<Item = Hash>) {
        if self.known.len() > 2 * in_use.len() + SPARE_ENTRIES {
            let in_use: HashSet<Key> = in_use.map(key_of).collect();
            let outdated = self.known.extract_if(|key, _| !in_use.contains(key));
            self.edits.extend(outdated.map(|(key, _)| (key_name(key), None)));
        }
    }

    pub fn save(&mut self) -> Result<()> {
        if self.edits.is_empty() { Ok(()) } else { self.state.cache(self.owner).save(std::mem::take(&mut self.edits)) }
    }
}

/// What the notes and canvases in scope on one side refer to.
pub(super) fn references(link: &mut Link<'_>, observed: &Observed, side: Side) -> Result<References> {
    let (state, snapshot) = (link.context.state, &observed.sides[side]);
    // Where no note refers to any file, an idle run need not even read the cache.
    let (plain_key, digest) = (link.id.key("plain notes"), digest(snapshot));
    if side == Side::Here && state.meta(&plain_key)?.as_ref() == Some(&digest) {
        return Ok(References::new());
    }
    let mut notes = Vec::new();
    for (path, entry) in snapshot.entries.iter().filter(|(path, _)| references::can_refer(path)) {
        // The remote was listed by wider rules.
        if let Entry::File(content) = entry
            && content.size <= LARGEST_TEXT
            && !is_entry_name(path)
            && (side == Side::Here || observed.rules.excludes(path).is_none())
        {
            notes.push((path, *content));
        }
    }

    let mut cache = ReferenceCache::load(state, Owner::References)?;
    if side == Side::Here && link.remote.carries_all() {
        cache.drop_outdated(notes.iter().map(|(_, content)| content.hash));
    }
    let unknown = notes.iter().filter(|(_, content)| cache.get(content.hash).is_none());
    for (version, found) in search(link, side, unknown.map(|(path, content)| ((*path).clone(), *content)).collect())? {
        cache.insert(version, found)?;
    }
    cache.save()?;

    let (mut all, mut is_complete) = (References::new(), true);
    for (path, content) in notes {
        match cache.get(content.hash) {
            Some(found) if found.is_empty() => {}
            Some(found) => all.push((path.clone(), found.clone())),
            None => is_complete = false,
        }
    }
    if side == Side::Here && is_complete && all.is_empty() {
        state.set_meta(&plain_key, &digest)?;
    }
    Ok(all)
}

/// Reads these versions. One that cannot be read is left out, and tried again by the next look.
fn search(link: &mut Link<'_>, side: Side, notes: Vec<(RelPath, Content)>) -> Result<Vec<(Hash, Vec<Reference>)>> {
    let context = link.context;
    let store = context.state.contents();
    let search_one = |(path, content): &(RelPath, Content)| {
        context.check_cancelled()?;
        let bytes = store.bytes_if_kept(content.hash)?;
        Ok(bytes.map(|bytes| (content.hash, references::find(path, &bytes))))
    };
    let screened = link.screened.as_ref();
    let search_unless_plain = |note @ (path, content): &(RelPath, Content)| {
        let is_plain = has_markdown_name(path) && screened.is_some_and(|screened| screened.is_plain(content.hash));
        if is_plain { Ok(Some((content.hash, Vec::new()))) } else { search_one(note) }
    };
    let stored: Vec<_> = notes.par_iter().map(search_unless_plain).collect::<Result<_>>()?;
    let absent: Vec<_> =
        notes.into_iter().zip(&stored).filter_map(|(note, found)| found.is_none().then_some(note)).collect();
    link.read(side, absent.clone())?;
    let fetched: Vec<_> = absent.par_iter().map(search_one).collect::<Result<_>>()?;
    Ok(stored.into_iter().chain(fetched).flatten().collect())
}

/// Stands for all the versions of a snapshot.
fn digest(snapshot: &Snapshot) -> String {
    let keys = snapshot.entries.iter().filter_map(|(path, entry)| match entry {
        // A file that gets another extension may become a note.
        Entry::File(content) => Some(key_of(content.hash).rotate_left(path.bytes().last().map_or(0, u32::from))),
        Entry::Unknown(_) => None,
    });
    key_name(keys.fold(0, Key::wrapping_add))
}

fn key_of(hash: Hash) -> Key {
    Key::from_be_bytes(hash.0.as_chunks().0[0])
}

fn key_name(key: Key) -> String {
    format!("{FORMAT}{key:032x}")
}

fn parse_key(name: &str) -> Option<Key> {
    Key::from_str_radix(name.strip_prefix(FORMAT)?, 16).ok()
}
