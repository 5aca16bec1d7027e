//! The files of the branch's latest commit, remembered between runs with their SHA-256.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Location;
use super::commit::NewCommit;
use super::filters::{self, AttributesFile, Filter, Filters};
use super::objects::{self, ItemKind, Oid};
use super::repo::Repo;
use crate::host::{cache_entry, cached};
use crate::path::nfc;
use crate::{
    Attributes, Cache, CacheEdit, Change, Content, Entry, Error, FileKind, Hash, Host, Listing, Mode, Obstacle,
    Outcome, RelPath, Result, Scope, Snapshot,
};

/// The cache key of the listed commit. It sorts before every path, and no path is empty.
const TIP_KEY: &str = "";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Item {
    pub kind: ItemKind,
    pub blob: Oid,
    /// Known once the blob has been in scope.
    content: Option<Content>,
    /// The path in Git, where that is not in NFC.
    spelling: Option<Box<str>>,
    flaw: Option<Flaw>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Flaw {
    NameClash,
    NotUnicode,
    Filtered(Box<Filter>),
}

/// A path here may be one that is not safe to use.
type Items = Listing<Item, Arc<str>>;

/// Everything below the subfolder, in scope or not, by its path in NFC.
#[derive(Default)]
pub(super) struct Tree {
    tip: Option<Oid>,
    items: Items,
    filters: Filters,
    /// Keys whose cache entries are out of date.
    unsaved: Vec<String>,
}

impl Tree {
    pub fn load(cache: &dyn Cache) -> Result<Tree> {
        let (mut saved, mut items, mut unsaved) = (None, Vec::new(), Vec::new());
        cache.load(&mut |key, value| match key {
            TIP_KEY => saved = cached::<(Oid, usize, Filters)>(value),
            _ => match cached(value) {
                Some(item) => items.push((key.into(), item)),
                None => unsaved.push(key.to_owned()),
            },
        })?;
        // Missing entries would read as deletions, so the tip is dropped unless the listing and its filters
        // are complete. The commit is then listed again, and the old entries only spare hashing.
        let saved = saved.filter(|(_, count, filters)| *count == items.len() && filters.is_complete());
        let (tip, filters) = saved.map(|(tip, _, filters)| (Some(tip), filters)).unwrap_or_default();
        Ok(Tree { tip, items: Listing::new(items, |_| {}), filters, unsaved })
    }

    fn save(&mut self, cache: &dyn Cache) -> Result<()> {
        let edit = |key: String| match (&self.tip, self.items.get(&key)) {
            (Some(tip), _) if key == TIP_KEY => cache_entry(key, &(tip, self.items.len(), &self.filters)),
            (_, Some(item)) => cache_entry(key, item),
            _ => Ok((key, None)),
        };
        let edits = self.unsaved.iter().cloned().map(edit).collect::<Result<_>>()?;
        self.unsaved.clear();
        cache.save(edits)
    }

    pub fn tip(&self) -> Option<&Oid> {
        self.tip.as_ref()
    }

    pub fn item(&self, path: &str) -> Option<&Item> {
        self.items.get(path)
    }

    pub fn paths_below(&self, folder: &str) -> impl Iterator<Item = &str> {
        self.items.below(folder).iter().map(|(path, _)| &**path)
    }

    pub fn filters(&self) -> &Filters {
        &self.filters
    }

    pub fn clear(&mut self) {
        self.filters = Filters::default();
        self.replace(None, Items::default());
    }

    fn replace(&mut self, tip: Option<Oid>, items: Items) {
        let changed = items.iter().filter(|(path, item)| self.items.get(path) != Some(item)).map(|(path, _)| path);
        let removed = self.items.paths().filter(|path| !items.has(path));
        self.unsaved.extend(changed.chain(removed).map(ToString::to_string).chain([TIP_KEY.into()]));
        (self.tip, self.items) = (tip, items);
    }

    /// Lists `tip`, keeping the hashes of the blobs that are already known.
    pub fn move_to(&mut self, host: Host<'_>, repo: &Repo, tip: &Oid, location: &Location) -> Result<()> {
        if self.tip() == Some(tip) {
            return Ok(());
        }
        let known: HashMap<&Oid, Content> =
            self.items.iter().filter_map(|(_, item)| Some((&item.blob, item.content?))).collect();
        let prefix = location.prefix();
        let (mut items, mut attribute_files, mut obstruction) = (Vec::new(), Vec::new(), None);
        objects::list(host, repo, tip, |raw, kind, blob| {
            let whole = String::from_utf8_lossy(raw);
            if let Some(folder) = whole.strip_suffix(filters::FILE_NAME)
                && (folder.is_empty() || folder.ends_with('/'))
                && (folder.starts_with(&prefix) || prefix.starts_with(folder))
            {
                let blob = matches!(kind, ItemKind::File | ItemKind::Executable).then(|| blob.clone());
                attribute_files.push(AttributesFile { folder: folder.into(), blob });
            }
            if prefix.strip_prefix(&*whole).is_some_and(|rest| rest.starts_with('/')) {
                obstruction = Some(whole.to_string());
            }
            let Some(spelled) = whole.strip_prefix(&prefix) else { return };
            let path = nfc(spelled);
            let item = Item {
                kind,
                content: known.get(&blob).copied(),
                blob,
                spelling: (path != spelled).then(|| spelled.into()),
                flaw: std::str::from_utf8(raw).is_err().then_some(Flaw::NotUnicode),
            };
            items.push((Arc::from(path), item));
        })?;
        if let Some(file) = obstruction {
            return Err(Error::usage(format!("cannot use {location}: {file} is not a folder there")));
        }
        let filters = self.filters.updated(host, repo, attribute_files)?;
        if !filters.is_empty() {
            let in_git =
                |(path, item): &(Arc<str>, Item)| format!("{prefix}{}", item.spelling.as_deref().unwrap_or(path));
            let paths: Vec<_> = items.iter().map(in_git).collect();
            for ((_, item), filter) in items.iter_mut().zip(filters.of(host, repo, &paths)?) {
                if let Some(filter) = filter {
                    item.flaw = Some(Flaw::Filtered(filter.into()));
                }
            }
        }
        self.filters = filters;
        self.replace(Some(tip.clone()), Listing::new(items, |first| first.flaw = Some(Flaw::NameClash)));
        Ok(())
    }

    pub fn snapshot(&mut self, repo: &Repo, host: Host<'_>, scope: &dyn Scope) -> Result<Snapshot> {
        let (mut snapshot, mut entries, mut unhashed) =
            (Snapshot::default(), Vec::with_capacity(self.items.len()), Vec::new());
        let (mut last_folder, mut is_reached) = ("", true);
        for (key, item) in self.items.rows_mut() {
            let folder = key.rsplit_once('/').map_or("", |(folder, _)| folder);
            if folder != last_folder {
                (last_folder, is_reached) = (folder, scope.reaches(key));
            }
            // A link or a submodule may stand for a folder of notes.
            let may_be_folder = matches!(item.kind, ItemKind::Link | ItemKind::Submodule)
                && !key[folder.len()..].contains('.')
                && scope.enters(key);
            if !is_reached {
                continue;
            } else if !may_be_folder && !scope.takes(key) {
                snapshot.left_out.push(key.to_string());
                continue;
            }
            let entry = match (&item.flaw, item.kind, item.content) {
                (Some(Flaw::NotUnicode), ..) => {
                    Some(Entry::Unknown(Obstacle::Unreadable("its name is not valid Unicode".into())))
                }
                (Some(Flaw::NameClash), ..) => Some(Entry::Unknown(Obstacle::NameClash)),
                (_, ItemKind::Link, _) => Some(Entry::Unknown(Obstacle::Link)),
                (_, ItemKind::Submodule, _) => Some(Entry::Unknown(Obstacle::NotAFile("a submodule"))),
                (Some(Flaw::Filtered(filter)), ..) => Some(Entry::Unknown(filter.obstacle())),
                (.., content) => content.map(Entry::File),
            };
            match (RelPath::sharing(key.clone()), entry) {
                (Err(obstacle), _) => snapshot.refused.push((key.to_string(), obstacle)),
                (Ok(path), Some(entry)) => entries.push((path, entry)),
                (Ok(path), None) => unhashed.push((path, item)),
            }
        }
        let blobs: Vec<_> = unhashed.iter().map(|(path, item)| (&item.blob, FileKind::of(path))).collect();
        let progress = HashSaver::new(host.cache, unhashed.iter().map(|(path, item)| (path, &**item)));
        let kept = objects::keep_reporting(repo, host, &blobs, &|blob, content| progress.note(blob, content));
        let kept = kept.or_else(|error| progress.save().and(Err(error)))?;
        if kept.iter().any(Result::is_ok) {
            // Saving the progress may have removed it.
            self.unsaved.push(TIP_KEY.into());
        }
        for ((path, item), result) in unhashed.into_iter().zip(kept) {
            if let Ok(content) = result {
                item.content = Some(content);
                self.unsaved.push(path.to_string());
            }
            entries.push((path, result.map_or_else(Entry::Unknown, Entry::File)));
        }
        self.save(host.cache)?;
        snapshot.set_entries(entries);
        Ok(snapshot)
    }

    /// Git keeps no time, and does not say who may read a file.
    pub fn attributes(&self, path: &str) -> Attributes {
        let mode = |item: &Item| Mode { is_executable: item.kind == ItemKind::Executable, privacy: None };
        Attributes { modified: None, mode: self.item(path).map(mode) }
    }

    /// What a file is once it has been written.
    pub fn kind_to_write(&self, host: Host<'_>, path: &str) -> ItemKind {
        if (host.attributes)(path).or(self.attributes(path)).is_executable() {
            ItemKind::Executable
        } else {
            ItemKind::File
        }
    }

    pub fn holds(&self, path: &str, hash: Hash) -> bool {
        self.item(path).is_some_and(|item| item.content.is_some_and(|content| content.hash == hash))
    }

    pub fn read(&self, repo: &Repo, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>> {
        let blobs: Vec<_> =
            files.iter().filter_map(|(path, _)| Some((&self.item(path)?.blob, FileKind::of(path)))).collect();
        let mut kept = objects::keep(repo, host, &blobs)?.into_iter();
        let outcome = |(path, expected): &(RelPath, Content)| match self.item(path).and_then(|_| kept.next()) {
            Some(Ok(content)) if content == *expected => Outcome::Done,
            Some(Err(obstacle)) => Outcome::Failed(obstacle),
            _ => Outcome::Stale,
        };
        Ok(files.iter().map(outcome).collect())
    }

    /// The path in Git. A new file joins its folder, however that is spelled.
    pub fn spelled(&self, path: &RelPath) -> String {
        if let Some(item) = self.item(path) {
            return item.spelling.as_deref().unwrap_or(path).into();
        }
        let sibling = path
            .ancestors()
            .rev()
            .filter(|folder| !folder.is_ascii())
            .find_map(|folder| Some((folder, &self.items.below(folder).first()?.1)));
        match sibling {
            Some((folder, Item { spelling: Some(spelling), .. })) => {
                let names: Vec<_> = spelling.split('/').take(folder.split('/').count()).collect();
                format!("{}{}", names.join("/"), &path[folder.len()..])
            }
            _ => path.to_string(),
        }
    }

    /// Follows a commit that the remote has accepted.
    pub fn advance(&mut self, host: Host<'_>, made: NewCommit, changes: &[&Change]) -> Result<()> {
        let (mut blobs, mut edits) = (made.blobs.into_iter(), Vec::<(Arc<str>, _)>::new());
        for change in changes {
            let path = change.path();
            let spelling = Some(self.spelled(path)).filter(|spelled| spelled != path.as_str()).map(Box::from);
            let new = match change {
                Change::Write { content, .. } => {
                    let kind = self.kind_to_write(host, path);
                    blobs.next().map(|blob| Item { kind, blob, content: Some(*content), spelling, flaw: None })
                }
                Change::Move { from, .. } => {
                    edits.push((from.as_str().into(), None));
                    self.item(from).map(|item| Item { spelling, ..item.clone() })
                }
                Change::Delete { .. } | Change::Dismiss { .. } => None,
            };
            edits.push((path.as_str().into(), new));
        }
        self.unsaved.extend(edits.iter().map(|(path, _)| path.to_string()));
        self.items.edit(edits);
        self.tip = Some(made.commit);
        self.unsaved.push(TIP_KEY.into());
        self.save(host.cache)
    }
}

/// Saves the hashes that a long snapshot has learned so far, so that a killed run is not repeated.
struct HashSaver<'a> {
    cache: &'a dyn Cache,
    /// One path for each blob is enough, since a new listing finds the hashes by their blobs.
    items: HashMap<&'a Oid, (&'a RelPath, &'a Item)>,
    unsaved: Mutex<UnsavedHashes>,
}

struct UnsavedHashes {
    since: Instant,
    contents: Vec<(Oid, Content)>,
}

impl<'a> HashSaver<'a> {
    const INTERVAL: Duration = Duration::from_millis(200);

    fn new(cache: &'a dyn Cache, items: impl Iterator<Item = (&'a RelPath, &'a Item)>) -> HashSaver<'a> {
        let items = items.map(|(path, item)| (&item.blob, (path, item))).collect();
        HashSaver { cache, items, unsaved: Mutex::new(UnsavedHashes { since: Instant::now(), contents: Vec::new() }) }
    }

    fn note(&self, blob: &Oid, content: Content) -> Result<()> {
        let mut unsaved = self.unsaved.lock().unwrap_or_else(PoisonError::into_inner);
        unsaved.contents.push((blob.clone(), content));
        let is_due = unsaved.since.elapsed() > HashSaver::INTERVAL;
        drop(unsaved);
        if is_due { self.save() } else { Ok(()) }
    }

    fn save(&self) -> Result<()> {
        let mut unsaved = self.unsaved.lock().unwrap_or_else(PoisonError::into_inner);
        // Without its tip, the half-updated cache is never taken for the listing of a commit.
        let mut edits: Vec<CacheEdit> = vec![(TIP_KEY.into(), None)];
        for (blob, content) in unsaved.contents.drain(..) {
            if let Some((path, item)) = self.items.get(&blob) {
                edits.push(cache_entry(path.as_str(), &Item { content: Some(content), ..(*item).clone() })?);
            }
        }
        unsaved.since = Instant::now();
        self.cache.save(edits)
    }
}
