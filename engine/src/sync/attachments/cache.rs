//! The references of each version of a note, found once and then kept by its hash.

use std::collections::{HashMap, HashSet};

use memsync_providers::{Cache, CacheEdit, Content, Entry, Error, ErrorKind, Hash, RelPath, Result, Snapshot};
use rayon::prelude::*;

use super::References;
use crate::model::{Side, has_markdown_name, is_entry_name};
use crate::references::{self, Reference};
use crate::state::Owner;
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

    let (cache, mut known) = (state.cache(Owner::References), HashMap::with_capacity(notes.len()));
    let mut edits: Vec<CacheEdit> = Vec::new();
    cache.load(&mut |name, value| match parse_key(name).zip(postcard::from_bytes::<Vec<Reference>>(value).ok()) {
        Some((key, found)) => _ = known.insert(key, found),
        None => edits.push((name.into(), None)),
    })?;
    if side == Side::Here && link.remote.carries_all() && known.len() > 2 * notes.len() + SPARE_ENTRIES {
        let in_use: HashSet<Key> = notes.iter().map(|(_, content)| key_of(content.hash)).collect();
        edits.extend(known.extract_if(|key, _| !in_use.contains(key)).map(|(key, _)| (key_name(key), None)));
    }
    let unknown = notes.iter().filter(|(_, content)| !known.contains_key(&key_of(content.hash)));
    for (key, found) in search(link, side, unknown.map(|(path, content)| ((*path).clone(), *content)).collect())? {
        let value = postcard::to_vec(&found)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot encode a cache entry: {error}")))?;
        edits.push((key_name(key), Some(value)));
        known.insert(key, found);
    }
    if !edits.is_empty() {
        cache.save(edits)?;
    }

    let (mut all, mut is_complete) = (References::new(), true);
    for (path, content) in notes {
        match known.get(&key_of(content.hash)) {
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
fn search(link: &mut Link<'_>, side: Side, notes: Vec<(RelPath, Content)>) -> Result<Vec<(Key, Vec<Reference>)>> {
    let context = link.context;
    let store = context.state.contents();
    let search_one = |(path, content): &(RelPath, Content)| {
        context.check_cancelled()?;
        let bytes = store.bytes_if_kept(content.hash)?;
        Ok(bytes.map(|bytes| (key_of(content.hash), references::find(path, &bytes))))
    };
    let screened = link.screened.as_ref();
    let search_unless_plain = |note @ (path, content): &(RelPath, Content)| {
        let is_plain = has_markdown_name(path) && screened.is_some_and(|screened| screened.is_plain(content.hash));
        if is_plain { Ok(Some((key_of(content.hash), Vec::new()))) } else { search_one(note) }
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
