//! Which file a reference means.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use memsync_providers::nfc;

use super::{Reference, Syntax};

/// Where a path in a note leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// From the workspace's root.
    Inside(String),
    /// A full path.
    Outside(String),
}

/// Files by their names in small letters, since editors on macOS and Windows find a file in any letter case.
#[derive(Default)]
pub(crate) struct FileIndex<'a>(HashMap<String, Vec<Indexed<'a>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Indexed<'a> {
    lowercase: String,
    path: &'a str,
}

impl<'a> FromIterator<&'a str> for FileIndex<'a> {
    fn from_iter<Paths: IntoIterator<Item = &'a str>>(paths: Paths) -> Self {
        let mut index = FileIndex::default();
        for path in paths {
            let file = Indexed { lowercase: path.to_lowercase(), path };
            index.0.entry(name_of(path).to_lowercase()).or_default().push(file);
        }
        for namesakes in index.0.values_mut() {
            namesakes.sort_unstable();
        }
        index
    }
}

impl<'a> FileIndex<'a> {
    /// In order. There may be thousands, since some programs call every picture `image.png`.
    fn namesakes(&self, path: &str) -> &[Indexed<'a>] {
        self.0.get(&name_of(path).to_lowercase()).map_or(&[], Vec::as_slice)
    }

    fn at(&self, path: &str) -> Option<&'a str> {
        let (namesakes, lowercase) = (self.namesakes(path), path.to_lowercase());
        let rest = &namesakes[namesakes.partition_point(|file| file.lowercase < lowercase)..];
        let fitting = rest.iter().take_while(|file| file.lowercase == lowercase);
        fitting.map(|file| file.path).min_by_key(|other| *other != path)
    }

    /// Of the files whose paths end in `ending`, the nearest to `note`.
    fn ending_in(&self, ending: &str, note: &str) -> Option<&'a str> {
        let folded = format!("/{}", ending.to_lowercase());
        let shared_folders = |path: &str| path.split('/').zip(note.split('/')).take_while(|(a, b)| a == b).count();
        let fitting =
            self.namesakes(ending).iter().filter(|file| file.lowercase.ends_with(&folded)).map(|file| file.path);
        fitting.min_by_key(|path| (!path.ends_with(ending), Reverse(shared_folders(path)), path.len()))
    }
}

/// Follows references for one workspace. It goes by names alone, and never looks at the disk.
pub(crate) struct Resolver {
    /// The workspace's full path, with a slash after each name.
    root: String,
}

impl Resolver {
    pub fn new(root: &Path) -> Resolver {
        let root = nfc(&root.to_string_lossy()).replace(std::path::MAIN_SEPARATOR, "/");
        Resolver { root: format!("{}/", root.trim_end_matches('/')) }
    }

    /// The files among `files` that a reference in `note` means. That is one at most, but for a wikilink that
    /// fits both beside its note and at the top, where editors differ.
    pub fn resolve<'a>(&self, note: &str, reference: &Reference, files: &FileIndex<'a>) -> Vec<&'a str> {
        for spelling in reference.spellings.iter().filter(|spelling| !files.namesakes(spelling).is_empty()) {
            let at = |place| if let Place::Inside(path) = place { files.at(&path) } else { None };
            let mut fitting = self.places_of(note, spelling).into_iter().filter_map(at);
            let Some(nearest) = fitting.next().or_else(|| files.ending_in(partial_path(spelling)?, note)) else {
                continue;
            };
            let topmost = fitting.next_back().filter(|other| reference.syntax == Syntax::Wiki && *other != nearest);
            return [nearest].into_iter().chain(topmost).collect();
        }
        Vec::new()
    }

    /// Every place that a reference names by its path, the likeliest first.
    pub fn places(&self, note: &str, reference: &Reference) -> Vec<Place> {
        reference.spellings.iter().flat_map(|spelling| self.places_of(note, spelling)).collect()
    }

    fn places_of(&self, note: &str, path: &str) -> Vec<Place> {
        let is_full = matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/', ..]);
        let mut places = vec![self.place(&if is_full { path.into() } else { self.beside(note, path) })];
        // A vault or a site may start at any folder above the note. Logseq writes `../assets` at every depth.
        let from_top = match path.trim_start_matches(['.', '/']) {
            rest if rest.starts_with("assets/") && path.starts_with("../") => Some(rest),
            _ => path.strip_prefix('/').or(partial_path(path)),
        };
        if let Some(rest) = from_top {
            let folders = note.rmatch_indices('/').map(|(slash, _)| &note[..=slash]).chain([""]);
            places.extend(folders.map(|folder| self.place(&format!("{}{folder}{rest}", self.root))));
        }
        places.dedup();
        places
    }

    fn beside(&self, note: &str, path: &str) -> String {
        format!("{}{}{path}", self.root, &note[..note.len() - name_of(note).len()])
    }

    fn place(&self, full_path: &str) -> Place {
        let mut names = Vec::new();
        for (index, name) in full_path.split('/').enumerate() {
            match name {
                // The slashes at the start of a full path stay.
                "" if index > 1 => {}
                "." => {}
                ".." => names.truncate(names.len().saturating_sub(1).max(1)),
                _ => names.push(name),
            }
        }
        let path = names.join("/");
        match path.strip_prefix(&self.root) {
            Some(inside) => Place::Inside(inside.into()),
            None => Place::Outside(path),
        }
    }
}

impl Reference {
    /// Whether it may mean a file in any folder, as a bare name does.
    pub fn is_partial(&self) -> bool {
        self.spellings.iter().any(|spelling| partial_path(spelling).is_some())
    }
}

/// `None` if the path says where it starts.
fn partial_path(path: &str) -> Option<&str> {
    Some(path).filter(|path| !["/", "./", "../"].iter().any(|start| path.starts_with(start)))
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
