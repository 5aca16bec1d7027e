//! The files of the branch's latest commit, remembered between runs with their SHA-256.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Location;
use super::commit::Made;
use super::objects::{self, Kind, Oid};
use super::repo::Repo;
use crate::host::{cache_entry, cached};
use crate::path::nfc;
use crate::{
    Cache, Change, Content, Entry, Error, Hash, Host, Listing, Obstacle, Outcome, RelPath, Result, Scope, Snapshot,
};

/// Sorts before every path, and can be none.
const TIP_KEY: &str = "";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Item {
    pub kind: Kind,
    pub blob: Oid,
    /// Known once the blob has been in scope.
    content: Option<Content>,
    /// The path in Git, where that is not in NFC.
    spelling: Option<Box<str>>,
    flaw: Option<Flaw>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Flaw {
    Twice,
    NotUnicode,
}

/// A path here may be one that is not safe to use.
type Items = Listing<Item, Arc<str>>;

/// Everything below the subfolder, in scope or not, by its path in NFC.
#[derive(Default)]
pub(super) struct Tree {
    tip: Option<Oid>,
    items: Items,
    /// Keys whose cache entries are out of date.
    unsaved: Vec<String>,
}

impl Tree {
    pub fn load(cache: &dyn Cache) -> Result<Tree> {
        let (mut saved, mut items, mut unsaved) = (None, Vec::new(), Vec::new());
        cache.load(&mut |key, value| match key {
            TIP_KEY => saved = cached::<(Oid, usize)>(value),
            _ => match cached(value) {
                Some(item) => items.push((key.into(), item)),
                None => unsaved.push(key.to_owned()),
            },
        })?;
        // A listing with entries missing would read as deletions.
        let tip = saved.filter(|(_, count)| *count == items.len()).map(|(tip, _)| tip);
        Ok(Tree { tip, items: Listing::new(items, |_| {}), unsaved })
    }

    fn save(&mut self, cache: &dyn Cache) -> Result<()> {
        let edit = |key: String| match (&self.tip, self.items.get(&key)) {
            (Some(tip), _) if key == TIP_KEY => cache_entry(key, &(tip, self.items.len())),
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

    pub fn clear(&mut self) {
        self.replace(None, Items::default());
    }

    fn replace(&mut self, tip: Option<Oid>, items: Items) {
        let changed = items.iter().filter(|(path, item)| self.items.get(path) != Some(item)).map(|(path, _)| path);
        let removed = self.items.paths().filter(|path| !items.has(path));
        self.unsaved.extend(changed.chain(removed).map(ToString::to_string).chain([TIP_KEY.into()]));
        (self.tip, self.items) = (tip, items);
    }

    /// Lists `tip`, keeping the hashes of the blobs that are already known.
    pub fn move_to(&mut self, repo: &Repo, tip: &Oid, location: &Location) -> Result<()> {
        if self.tip() == Some(tip) {
            return Ok(());
        }
        let known: HashMap<&Oid, Content> =
            self.items.iter().filter_map(|(_, item)| Some((&item.blob, item.content?))).collect();
        let prefix = if location.subfolder().is_empty() { String::new() } else { format!("{}/", location.subfolder()) };
        let (mut items, mut obstruction) = (Vec::new(), None);
        objects::list(repo, tip, |raw, kind, blob| {
            let whole = String::from_utf8_lossy(raw);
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
        self.replace(Some(tip.clone()), Listing::new(items, |first| first.flaw = Some(Flaw::Twice)));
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
            let may_be_folder = matches!(item.kind, Kind::Link | Kind::Submodule)
                && !key[folder.len()..].contains('.')
                && scope.enters(key);
            if !is_reached {
                continue;
            } else if !may_be_folder && !scope.takes(key) {
                snapshot.left_out.push(key.to_string());
                continue;
            }
            let entry = match (item.flaw, item.kind, item.content) {
                (Some(Flaw::NotUnicode), ..) => {
                    Some(Entry::Unknown(Obstacle::Unreadable("its name is not valid Unicode".into())))
                }
                (Some(Flaw::Twice), ..) => Some(Entry::Unknown(Obstacle::NameClash)),
                (_, Kind::Link, _) => Some(Entry::Unknown(Obstacle::Link)),
                (_, Kind::Submodule, _) => Some(Entry::Unknown(Obstacle::NotAFile("a submodule"))),
                (.., content) => content.map(Entry::File),
            };
            match (RelPath::sharing(key.clone()), entry) {
                (Err(obstacle), _) => snapshot.refused.push((key.to_string(), obstacle)),
                (Ok(path), Some(entry)) => entries.push((path, entry)),
                (Ok(path), None) => unhashed.push((path, item)),
            }
        }
        let blobs: Vec<&Oid> = unhashed.iter().map(|(_, item)| &item.blob).collect();
        let kept = objects::keep(repo, host, &blobs)?;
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

    fn holds(&self, path: &str, hash: Hash) -> bool {
        self.item(path).is_some_and(|item| item.content.is_some_and(|content| content.hash == hash))
    }

    pub fn read(&self, repo: &Repo, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>> {
        let blobs: Vec<&Oid> = files.iter().filter_map(|(path, _)| Some(&self.item(path)?.blob)).collect();
        let mut kept = objects::keep(repo, host, &blobs)?.into_iter();
        let outcome = |(path, expected): &(RelPath, Content)| match self.item(path).and_then(|_| kept.next()) {
            Some(Ok(content)) if content == *expected => Outcome::Done,
            Some(Err(obstacle)) => Outcome::Failed(obstacle),
            _ => Outcome::Stale,
        };
        Ok(files.iter().map(outcome).collect())
    }

    /// Says of each change whether it can go into a commit on top of this tree.
    pub fn check(&self, changes: &[Change]) -> Vec<Outcome> {
        let expect = |path, hash| if self.holds(path, hash) { Outcome::Done } else { Outcome::Stale };
        let check = |change| match change {
            &Change::Write { ref path, expected: Some(expected), .. } | &Change::Delete { ref path, expected } => {
                expect(path, expected)
            }
            Change::Write { path, .. } => self.check_free(path),
            Change::Move { from, to, content } if self.holds(from, content.hash) => self.check_free(to),
            Change::Move { .. } | Change::Dismiss { .. } => Outcome::Stale,
        };
        changes.iter().map(check).collect()
    }

    /// Git would silently replace a file with a folder of the same name, and the reverse.
    fn check_free(&self, path: &RelPath) -> Outcome {
        if self.items.has(path) {
            Outcome::Stale
        } else if !self.items.below(path).is_empty() || path.ancestors().any(|folder| self.items.has(folder)) {
            Outcome::Failed(Obstacle::Obstructed)
        } else {
            Outcome::Done
        }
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
    pub fn advance(&mut self, cache: &dyn Cache, made: Made, changes: &[&Change]) -> Result<()> {
        let (mut blobs, mut edits) = (made.blobs.into_iter(), Vec::<(Arc<str>, _)>::new());
        for change in changes {
            let path = change.path();
            let spelling = Some(self.spelled(path)).filter(|spelled| spelled != path.as_str()).map(Box::from);
            let new = match change {
                Change::Write { content, .. } => {
                    let kind = self.item(path).map_or(Kind::File, |old| old.kind);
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
        self.save(cache)
    }
}
