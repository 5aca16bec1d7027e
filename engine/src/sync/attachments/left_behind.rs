//! Names the files that synced notes refer to, and that do not travel with them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ignore::WalkBuilder;
use memsync_providers::{Entry, MAX_DEPTH, Obstacle, RelPath, has_attachment_name, nfc, printable};

use crate::model::{Side, has_markdown_name};
use crate::reason::Reason;
use crate::references::{FileIndex, Place, Resolver, Usage};
use crate::scope::{Excluded, Patterns, is_noise};
use crate::sync::link::Link;
use crate::sync::observed::Observed;
use crate::sync::report::{LeftBehind, Report};

/// The search for a bare name ends after so many files, since a link may lead to a whole disk.
const MAX_SEARCHED: usize = 50_000;

/// Fills in `left_behind`, and gives each skipped file its note. A reference to no file at all is not memsync's matter.
pub(in crate::sync) fn add_left_behind(link: &Link<'_>, observed: &Observed, report: &mut Report) {
    if observed.references.is_empty() {
        return;
    }
    let (root, here) = (link.context.workspace.root(), &observed.sides.here);
    let resolver = Resolver::new(root);
    let all = here.entries.paths().map(RelPath::as_str).chain(here.left_out.iter().map(String::as_str));
    // What can travel comes first, as it does when the attachments are chosen.
    let (takeable, others): (Vec<&str>, Vec<&str>) =
        all.filter(|path| !has_markdown_name(path)).partition(|path| here.entries.has(path));
    let (takeable, others) = (FileIndex::from_iter(takeable), FileIndex::from_iter(others));
    let unscanned = LazyCell::new(|| unscanned_files(root, observed));
    let unscanned = LazyCell::new(|| unscanned.iter().map(String::as_str).collect::<FileIndex<'_>>());

    let skipped: HashMap<String, usize> =
        report.skipped.iter().enumerate().map(|(index, skipped)| (skipped.path.clone(), index)).collect();
    let mut behind = BTreeMap::new();
    for (note, references) in observed.references.iter().filter(|(note, _)| link.selection.selects(note)) {
        if report.secrets.iter().any(|withheld| withheld.path == *note) {
            continue;
        }
        for reference in references {
            let among = |files| Some(Place::Inside((*resolver.resolve(note, reference, files).first()?).into()));
            let place = among(&takeable)
                .or_else(|| resolver.places(note, reference).into_iter().find(|place| exists(root, place)))
                .or_else(|| among(&others))
                .or_else(|| if reference.is_partial() { among(&unscanned) } else { None });
            let (path, reason) = match place {
                Some(Place::Outside(path)) => (path, Some(Reason::OutsideFolder)),
                Some(Place::Inside(path)) => {
                    if let Some(skipped) = skipped.get(&path).map(|index| &mut report.skipped[*index])
                        && skipped.needs_person
                    {
                        skipped.note.get_or_insert_with(|| note.clone());
                        continue;
                    }
                    let reason = why_behind(observed, &link.selection, &path);
                    (path, reason)
                }
                None => continue,
            };
            let Some(reason) = reason else { continue };
            let is_intended = reason.is_choice() || (reason == Reason::OutsideFolder && reference.usage == Usage::Link);
            let path = printable(&path).replace(['\n', '\t'], " ");
            let file = LeftBehind { path: path.clone(), note: note.clone(), reason, is_intended, is_new: true };
            behind.entry(path).or_insert(file).is_intended &= is_intended;
        }
    }
    report.skipped.retain(|skipped| skipped.needs_person || !behind.contains_key(&skipped.path));
    report.left_behind = behind.into_values().collect();
}

fn exists(root: &Path, place: &Place) -> bool {
    let (Place::Inside(path) | Place::Outside(path)) = place;
    root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
}

/// `None` if the file travels, or waits only for its note.
fn why_behind(observed: &Observed, selection: &Patterns, path: &str) -> Option<Reason> {
    let (rules, here) = (&observed.rules, &observed.sides.here);
    if !rules.carries(path) {
        return Some(Reason::NotInPart);
    }
    match rules.ignores(path).or_else(|| rules.excludes(path)) {
        Some(Excluded::ByIgnoreFile) => return Some(Reason::Ignored),
        Some(Excluded::ByGitignore) => return Some(Reason::Gitignored),
        Some(Excluded::OtherWorkspace) => return Some(Reason::InOtherWorkspace),
        // The ignore file is named instead.
        Some(Excluded::InDoubt) => return None,
        Some(Excluded::Quietly) => return Some(Reason::NeverSynced),
        Some(Excluded::NotMarkdown) if rules.are_attachments_off() => return Some(Reason::AttachmentsOff),
        Some(Excluded::NotMarkdown) if !has_attachment_name(path) => return Some(Reason::NotAnAttachment),
        Some(Excluded::NotMarkdown | Excluded::Unlinked) | None => {}
    }
    let path = match RelPath::new(path) {
        Ok(path) => path,
        Err(obstacle) => return Some(Reason::Obstacle(obstacle)),
    };
    match path.ancestors().chain([path.as_str()]).find_map(|path| here.entries.row(path)) {
        Some((folder, Entry::Unknown(Obstacle::Link))) if *folder != path => Some(Reason::BehindLink),
        Some((_, Entry::Unknown(obstacle))) => Some(Reason::Obstacle(obstacle.clone())),
        Some((_, Entry::File(content))) => {
            let is_due = Side::BOTH.iter().any(|side| observed.sides[*side].file(&path) != Some(*content));
            (is_due && !selection.selects(&path)).then_some(Reason::NotSelected)
        }
        None => None,
    }
}

/// The files in the folders that the scan has passed by, and in those that links lead to.
fn unscanned_files(root: &Path, observed: &Observed) -> Vec<String> {
    let links = observed.sides.here.entries.iter().filter(|(_, entry)| *entry == Entry::Unknown(Obstacle::Link));
    let mut folders = observed.rules.folders_left_out();
    folders.extend(links.map(|(path, _)| path.to_string()));
    let walk = |folder: &String| {
        let mut walk = WalkBuilder::new(root.join(folder));
        walk.standard_filters(false).hidden(true).max_depth(Some(MAX_DEPTH));
        // What cannot be listed is not named, and nothing else depends on it.
        walk.filter_entry(|entry| !is_noise(&entry.file_name().to_string_lossy())).build().flatten()
    };
    let shown = folders.iter().filter(|folder| !folder.split('/').any(|name| name.starts_with('.') || is_noise(name)));
    let files =
        shown.flat_map(walk).take(MAX_SEARCHED).filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let path_of = |entry: ignore::DirEntry| {
        Some(nfc(entry.path().strip_prefix(root).ok()?.to_str()?).replace(std::path::MAIN_SEPARATOR, "/"))
    };
    files.filter_map(path_of).collect()
}
