//! The reasons for which an attachment is in scope.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use memsync_providers::folder::evicted_by_icloud;
use memsync_providers::{Content, Hash, RelPath, Result, has_attachment_name};

use super::private::{self, Private, Unlinked};
use super::{References, cache};
use crate::model::{Side, has_markdown_name};
use crate::references::{FileIndex, Resolver};
use crate::scope::is_vault;
use crate::sync::link::Link;
use crate::sync::observed::Observed;
use crate::sync::{keep_home, withhold};

type Paths = BTreeSet<RelPath>;

/// The attachments that are in scope, whether or not the scan has taken them, and those that stay home with their
/// notes. `kept_home` are the notes that another machine has excluded.
pub(super) fn choose(link: &mut Link<'_>, observed: &Observed, kept_home: &References) -> Result<(Paths, Private)> {
    let [here, there] = Side::BOTH.map(|side| present(observed, side));
    // What was carried stays in scope, so that the removal of a link is no deletion.
    let mut chosen: Paths = observed.baseline.paths().filter(|path| path.is_attachment()).cloned().collect();
    let (ancestry, mut vaults) = (link.context.state.ancestry(), Vaults::new(link.context.workspace.root()));
    let mut new_in_vault = Paths::new();
    for path in here.union(&there) {
        if chosen.contains(path) {
            continue;
        }
        let is_in_vault = vaults.hold(path);
        let is_asked_for = || observed.rules.includes(path) || link.anyway.matches(path);
        if (is_in_vault && (there.contains(path) || is_asked_for())) || ancestry.is_on_record(link.id, path)? {
            chosen.insert(path.clone());
        } else if is_in_vault {
            new_in_vault.insert(path.clone());
        }
    }
    let mut private = Private::default();
    if !here.is_subset(&chosen) {
        // Those that another machine has excluded are kept home later, and named with its rule.
        chosen.extend(keep_home::covered(link, observed, new_in_vault.iter())?);
        add_those_of_default_remote(link, observed, &(&here - &new_in_vault), &mut chosen)?;
        add_renamed(link, observed, &here, &mut chosen);
        add_linked(link, observed, Side::Here, &observed.references, &here, &mut chosen)?;
        let files = &new_in_vault - &chosen;
        if !files.is_empty() {
            let unlinked = Unlinked { vaults: vaults.around(&files), files };
            private = private::find(link, observed, kept_home, &here, &unlinked)?;
            chosen.extend(unlinked.files.into_iter().filter(|path| !private.holds(path)));
        }
        if !private.attachments.is_empty() {
            // A canvas that no note links travels, and takes its pictures along.
            add_linked(link, observed, Side::Here, &observed.references, &here, &mut chosen)?;
            private.attachments.retain(|path, _| !chosen.contains(path));
        }
    }
    // A note on the remote brings in only what is there too, so it makes nothing leave this machine.
    if !there.is_subset(&chosen) {
        let references = cache::references(link, observed, Side::There)?;
        add_linked(link, observed, Side::There, &references, &there, &mut chosen)?;
    }
    Ok((chosen, private))
}

/// The attachments on one side that no rule keeps out.
fn present(observed: &Observed, side: Side) -> Paths {
    let snapshot = &observed.sides[side];
    let listed = snapshot.entries.paths().filter(|path| path.is_attachment()).cloned();
    let left_out = snapshot.left_out.iter().map(|path| real_name(path)).filter(|path| has_attachment_name(path));
    let all = listed.chain(left_out.filter_map(|path| RelPath::new(&path).ok()));
    all.filter(|path| observed.rules.could_take(path)).collect()
}

/// A file that iCloud has evicted is still there, under the name that it had.
pub(super) fn real_name(path: &str) -> Cow<'_, str> {
    evicted_by_icloud(path).map_or(path.into(), Cow::Owned)
}

/// Adds what the synced notes of one side refer to, directly or through canvases.
fn add_linked(
    link: &Link<'_>,
    observed: &Observed,
    side: Side,
    references: &References,
    present: &Paths,
    chosen: &mut Paths,
) -> Result<()> {
    let resolver = Resolver::new(link.context.workspace.root());
    let files: FileIndex<'_> = present.iter().map(RelPath::as_str).collect();
    let is_synced = |path: &RelPath| has_markdown_name(path) || chosen.contains(path) || observed.rules.includes(path);
    let mut sources: Vec<_> = references.iter().filter(|(path, _)| is_synced(path)).collect();
    while let Some((note, found)) = sources.pop() {
        let linked = found.iter().flat_map(|reference| resolver.resolve(note, reference, &files));
        let new: Vec<&RelPath> =
            linked.filter_map(|path| present.get(path)).filter(|path| !chosen.contains(*path)).collect();
        if new.is_empty() || (side == Side::Here && withhold::stays_home(link, observed, note)?) {
            continue;
        }
        for path in new {
            if chosen.insert(path.clone())
                && let Ok(canvas) = references.binary_search_by_key(&path, |(path, _)| path)
            {
                sources.push(&references[canvas]);
            }
        }
    }
    Ok(())
}

/// A backup gets all that the default remote has, even on a machine that cannot tell that the folder is a vault.
/// But if any note is kept from the backup, those attachments may be that note's.
fn add_those_of_default_remote(link: &Link<'_>, observed: &Observed, here: &Paths, chosen: &mut Paths) -> Result<()> {
    let Some(default) = &link.default_remote else { return Ok(()) };
    let manifest = link.context.state.manifest();
    let tracked = manifest.baseline(manifest.remote_id(default)?)?;
    let notes = || tracked.paths().filter(|path| has_markdown_name(path));
    if link.remote.carries_all()
        && notes().all(|note| observed.rules.excludes(note).is_none())
        && keep_home::covered(link, observed, notes())?.is_empty()
    {
        chosen.extend(here.iter().filter(|path| tracked.has(path)).cloned());
    }
    Ok(())
}

/// Adds the files with the very bytes of an attachment that is gone from here. Else its rename would be a deletion.
fn add_renamed(link: &Link<'_>, observed: &Observed, here: &Paths, chosen: &mut Paths) {
    let gone = observed.baseline.paths().filter(|path| path.is_attachment() && !here.contains(*path));
    let contents =
        gone.filter(|path| observed.rules.could_take(path)).filter_map(|path| observed.sides.there.file(path));
    let contents: HashMap<Hash, u64> =
        contents.filter(|file| file.size > 0).map(|file| (file.hash, file.size)).collect();
    if contents.is_empty() {
        return;
    }
    let sizes: HashSet<u64> = contents.values().copied().collect();
    // A file that cannot be read is no match, which leaves the deletion held.
    let read = |path: &RelPath| {
        let file = link.context.workspace.root().join(path.as_str());
        file.symlink_metadata().ok().filter(|found| found.is_file() && sizes.contains(&found.len()))?;
        File::open(file).and_then(Content::of_stream).ok()
    };
    for path in here {
        if !chosen.contains(path)
            && observed
                .sides
                .here
                .file(path)
                .or_else(|| read(path))
                .is_some_and(|content| contents.contains_key(&content.hash))
        {
            chosen.insert(path.clone());
        }
    }
}

/// Tells which folders are vaults, with one look at each.
struct Vaults<'a> {
    root: &'a Path,
    known: HashMap<&'a str, bool>,
}

impl<'a> Vaults<'a> {
    fn new(root: &'a Path) -> Vaults<'a> {
        Vaults { root, known: HashMap::new() }
    }

    /// What is hidden in a vault belongs to some program, and the editor does not show it.
    fn hold(&mut self, file: &'a RelPath) -> bool {
        for folder in file.ancestors().rev().chain([""]) {
            if file[folder.len()..].trim_start_matches('/').starts_with('.') {
                return false;
            } else if *self.known.entry(folder).or_insert_with(|| is_vault(&self.root.join(folder))) {
                return true;
            }
        }
        false
    }

    /// All the vaults that hold any of `files`. One may lie inside another.
    fn around(&self, files: &Paths) -> Vec<String> {
        let folders: BTreeSet<&str> = files.iter().flat_map(|file| file.ancestors().chain([""])).collect();
        let is_one =
            |folder: &&str| self.known.get(folder).copied().unwrap_or_else(|| is_vault(&self.root.join(folder)));
        folders.into_iter().filter(is_one).map(String::from).collect()
    }
}
