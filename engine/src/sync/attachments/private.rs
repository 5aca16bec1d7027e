//! Keeps at home the new attachments of a vault that only notes which stay home link.

use std::collections::{BTreeMap, BTreeSet};

use memsync_providers::{Entry, Obstacle, RelPath, Result};

use super::References;
use super::home_notes::HomeNotes;
use crate::references::{FileIndex, Resolver, can_refer};
use crate::sync::link::Link;
use crate::sync::observed::Observed;
use crate::sync::{keep_home, withhold};

/// What stays home with the notes that do.
#[derive(Default)]
pub(crate) struct Private {
    /// Each attachment, with a note or a canvas that links it.
    pub attachments: BTreeMap<RelPath, RelPath>,
    /// The notes and folders that stay home and cannot be read. They may link any attachment.
    pub unreadable: Vec<(String, Obstacle)>,
}

impl Private {
    pub(super) fn holds(&self, attachment: &RelPath) -> bool {
        !self.unreadable.is_empty() || self.attachments.contains_key(attachment)
    }
}

/// The new attachments that would leave only because they are in a vault.
pub(super) struct Unlinked {
    pub files: BTreeSet<RelPath>,
    /// The vaults that they are in.
    pub vaults: Vec<String>,
}

/// `kept_home` are the notes that another machine has excluded, and `here` is all that a link can mean.
pub(super) fn find(
    link: &Link<'_>,
    observed: &Observed,
    kept_home: &References,
    here: &BTreeSet<RelPath>,
    unlinked: &Unlinked,
) -> Result<Private> {
    let resolver = Resolver::new(link.context.workspace.root());
    let linked_by = |(note, found): &(RelPath, Vec<_>), files: &FileIndex<'_>| -> Vec<&RelPath> {
        let linked = found.iter().flat_map(|reference| resolver.resolve(note, reference, files));
        linked.filter_map(|path| unlinked.files.get(path)).collect()
    };
    let files: FileIndex<'_> = here.iter().map(RelPath::as_str).collect();
    let mut sources = Vec::from_iter(kept_home);
    for source @ (note, _) in &observed.references {
        if !linked_by(source, &files).is_empty() && withhold::stays_home(link, observed, note)? {
            sources.push(source);
        }
    }

    let links_a_canvas = |source: &&_| linked_by(source, &files).iter().any(|path| can_refer(path));
    let must_search = !observed.rules.is_usual() || sources.iter().any(links_a_canvas);
    let home = if must_search { HomeNotes::search(link, &observed.rules, unlinked)? } else { HomeNotes::default() };
    sources.extend(home.references.iter().filter(|(note, _)| !unlinked.files.contains(note)));

    // A link may mean a namesake in an excluded folder.
    let files: FileIndex<'_> =
        here.iter().map(RelPath::as_str).chain(home.attachments.iter().map(String::as_str)).collect();
    let mut attachments = BTreeMap::new();
    while let Some(source) = sources.pop() {
        for path in linked_by(source, &files) {
            if !attachments.contains_key(path) {
                attachments.insert(path.clone(), source.0.clone());
                let canvas = home.references.binary_search_by_key(&path, |(path, _)| path);
                sources.extend(canvas.ok().map(|index| &home.references[index]));
            }
        }
    }
    Ok(Private { attachments, unreadable: [home.unreadable, unreadable_of_other_rules(link, observed)?].concat() })
}

/// The notes and folders that the scan could not read, and that another machine has excluded.
fn unreadable_of_other_rules(link: &Link<'_>, observed: &Observed) -> Result<Vec<(String, Obstacle)>> {
    let mut unreadable = BTreeMap::new();
    for (path, entry) in observed.sides.here.entries.iter() {
        if let Entry::Unknown(obstacle @ (Obstacle::Unreadable(_) | Obstacle::TooLarge)) = entry {
            let is_folder = link.context.workspace.root().join(path.as_str()).is_dir();
            // Rules are matched against files, so a folder is judged by a note in it.
            let note = if is_folder { RelPath::new(&format!("{path}/note.md")).ok() } else { Some(path.clone()) };
            unreadable
                .extend(note.filter(|note| can_refer(note)).map(|note| (note, (path.to_string(), obstacle.clone()))));
        }
    }
    let covered = keep_home::covered(link, observed, unreadable.keys())?;
    Ok(covered.iter().filter_map(|note| unreadable.remove(note)).collect())
}
