//! Turns ids and parents into paths. Duplicate folders read as one, and duplicate files as rivals.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::api::{self, DriveError};
use super::index::{Index, Node, NodeKind};
use super::{Context, download, guard, moved};
use crate::path::nfc;
use crate::storage::{OWN_FOLDER, is_object_name};
use crate::{Entry, FileKind, MAX_DEPTH, Obstacle, Outcome, RelPath, Result, Scope, Snapshot};

#[derive(Clone, Default)]
pub(super) struct PathTree {
    /// The ids of the files at each path, in scope or not, oldest first. Every machine takes the
    /// first for the file itself.
    pub files: BTreeMap<String, Vec<String>>,
    /// The folder at each path that takes new files.
    pub folders: HashMap<String, String>,
    /// The path of each folder by its id, duplicates too.
    folder_paths: HashMap<String, String>,
    /// Folders whose files were not looked at.
    unentered: HashSet<String>,
    /// The ids of the history's objects, by name.
    pub objects: HashMap<String, Vec<String>>,
    /// The folder that takes new objects.
    pub object_folder: Option<String>,
}

impl PathTree {
    pub fn primary(&self, path: &str) -> Option<&str> {
        Some(self.files.get(path)?.first()?)
    }

    /// Of duplicates, the first to be added takes new files.
    pub fn add_folder(&mut self, path: &str, id: &str) {
        self.folders.entry(path.into()).or_insert_with(|| id.into());
        self.folder_paths.insert(id.into(), path.into());
    }

    pub fn add_files(&mut self, path: &str, ids: &[String]) {
        self.files.entry(path.into()).or_default().extend_from_slice(ids);
    }

    pub fn remove_files(&mut self, path: &str, ids: &[String]) {
        let mut left = self.files.remove(path).unwrap_or_default();
        left.retain(|id| !ids.contains(id));
        if !left.is_empty() {
            self.files.insert(path.into(), left);
        }
    }

    pub fn is_at(&self, node: &Node, path: &RelPath) -> bool {
        nfc(&node.name) == path.name() && self.folder_paths.get(&node.parent).is_some_and(|at| at == path.folder())
    }

    /// Whether a folder is where a file at `path` would be, or a file where one of its folders would be.
    pub fn is_obstructed(&self, path: &RelPath) -> bool {
        self.is_used_folder(path) || path.ancestors().any(|folder| self.primary(folder).is_some())
    }

    /// Whether `path` is a folder with files in it. memsync trashes no folders, so an empty one
    /// must not stand in a file's way.
    fn is_used_folder(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        self.unentered.contains(path)
            || self.files.range(prefix.clone()..).next().is_some_and(|(inner, _)| inner.starts_with(&prefix))
    }
}

pub(super) fn snapshot(
    context: Context<'_>,
    roots: &[String],
    scope: &dyn Scope,
    mut unread: HashMap<String, Obstacle>,
) -> Result<(PathTree, Snapshot)> {
    let (mut snapshot, mut entries) = (Snapshot::default(), Vec::new());
    let (mut tree, specials) = walk(&context.index(), roots, scope, &unread, &mut snapshot);
    make_way_for_folders(context, &mut tree, scope)?;
    snapshot.moved_out = moved::moved_out(&mut context.index(), roots, &tree, scope);
    let mut notes = Vec::new();
    for (path, ids) in &tree.files {
        if !scope.takes(path) {
            snapshot.left_out.push(path.clone());
            continue;
        }
        match RelPath::new(path) {
            Ok(path) => notes.push((path, ids)),
            Err(obstacle) => snapshot.refused.push((path.clone(), obstacle)),
        }
    }
    for (path, obstacle) in specials {
        match RelPath::new(&path) {
            Ok(path)
                if obstacle == Obstacle::TooDeep || (scope.takes(&path) && !tree.files.contains_key(path.as_str())) =>
            {
                entries.push((path, Entry::Unknown(obstacle)))
            }
            _ => snapshot.refused.push((path, obstacle)),
        }
    }

    unread.extend(fill_gaps(context, &notes)?);
    let index = context.index();
    for (path, ids) in notes {
        let kind = FileKind::of(&path);
        let version = |id: &String| match (unread.get(id.as_str()), index.nodes.get(id).and_then(Node::blob)) {
            (Some(obstacle), _) => Err(obstacle.clone()),
            (_, Some(blob)) if blob.size > kind.max_size() => Err(kind.too_large()),
            _ => index.nodes.get(id).and_then(Node::content).ok_or_else(kept_changing),
        };
        match ids.iter().map(version).collect::<Result<Vec<_>, _>>() {
            Ok(mut versions) => {
                entries.push((path.clone(), Entry::File(versions.remove(0))));
                if !versions.is_empty() {
                    snapshot.rivals.insert(path, versions);
                }
            }
            Err(obstacle) => entries.push((path, Entry::Unknown(obstacle))),
        }
    }
    snapshot.set_entries(entries);
    Ok((tree, snapshot))
}

/// Drive lets a file and a folder have one name, and no disk does. The file becomes `NAME (file).md`.
fn make_way_for_folders(context: Context<'_>, tree: &mut PathTree, scope: &dyn Scope) -> Result<()> {
    let is_in_the_way =
        |path: &&String| tree.folders.contains_key(*path) && tree.is_used_folder(path) && scope.takes(path);
    for path in tree.files.keys().filter(is_in_the_way).cloned().collect::<Vec<_>>() {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let (stem, ending) = name.split_at(name.rfind('.').filter(|dot| *dot > 0).unwrap_or(name.len()));
        let (name, ids) = (format!("{stem} (file){ending}"), tree.files.remove(&path).unwrap_or_default());
        if context.may_write() {
            api::all(&ids, |id| guard::patch_metadata(context, id, &serde_json::json!({ "name": name })))?;
        }
        let (index, duplicates) = (context.index(), tree.files.entry(format!("{folder}{name}")).or_default());
        duplicates.extend(ids);
        duplicates.sort_by_key(|id| (index.nodes.get(id).map(|node| node.created.clone()), id.clone()));
    }
    Ok(())
}

fn kept_changing() -> Obstacle {
    Obstacle::Unreadable("it changed while it was being read".into())
}

/// Also returns the paths that hold something other than a file or an ordinary folder.
fn walk(
    index: &Index,
    roots: &[String],
    scope: &dyn Scope,
    untrusted: &HashMap<String, Obstacle>,
    snapshot: &mut Snapshot,
) -> (PathTree, Vec<(String, Obstacle)>) {
    // A file that may have gone to the trash with an edit must not read as deleted.
    let children = index.children_where(|id, node| !node.was_trashed || untrusted.contains_key(id));
    let mut tree = PathTree::default();
    let mut specials = Vec::new();
    roots.iter().for_each(|root| tree.add_folder("", root));
    let mut visited: HashSet<&str> = roots.iter().map(String::as_str).collect();
    let mut queue = vec![(String::new(), roots.iter().map(String::as_str).collect::<Vec<_>>())];
    while let Some((prefix, folders)) = queue.pop() {
        let mut inside: Vec<_> = folders.iter().filter_map(|folder| children.get(folder)).flatten().collect();
        inside.sort_by_key(|(id, node)| (&node.created, *id));
        let mut subfolders: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (id, node) in inside {
            if !visited.insert(id) {
                continue;
            }
            let path = format!("{prefix}{}", nfc(&node.name));
            let is_one_name = !node.name.contains('/') && !matches!(node.name.as_str(), "" | "." | "..");
            match node.kind {
                NodeKind::File(_) if !is_one_name && !scope.takes(&path) => snapshot.left_out.push(path),
                _ if !is_one_name => snapshot.refused.push((path, Obstacle::UnsafeName)),
                NodeKind::File(_) => tree.files.entry(path).or_default().push((*id).into()),
                NodeKind::Folder if path == OWN_FOLDER => {
                    tree.object_folder.get_or_insert_with(|| (*id).into());
                    for (id, object) in
                        children.get(id).into_iter().flatten().filter(|(_, node)| is_object_name(&node.name))
                    {
                        tree.objects.entry(object.name.clone()).or_default().push((*id).into());
                    }
                }
                // The history of another remote inside this one.
                NodeKind::Folder if node.name == OWN_FOLDER => {}
                NodeKind::Folder => subfolders.entry(path).or_default().push(id),
                NodeKind::Document => specials.push((path, Obstacle::NotAFile("a Google Doc or the like"))),
                NodeKind::Shortcut => specials.push((path, Obstacle::NotAFile("a shortcut"))),
            }
        }
        for (path, ids) in subfolders {
            ids.iter().for_each(|id| tree.add_folder(&path, id));
            if !scope.enters(&path) {
                tree.unentered.insert(path);
            } else if path.matches('/').count() >= MAX_DEPTH {
                specials.push((path, Obstacle::TooDeep));
            } else {
                queue.push((path + "/", ids));
            }
        }
    }
    (tree, specials)
}

/// Downloads the files whose SHA-256 Drive does not give, and the rivals that the store lacks.
/// Returns why some could not be had.
fn fill_gaps(context: Context<'_>, notes: &[(RelPath, &Vec<String>)]) -> Result<HashMap<String, Obstacle>> {
    let mut wanted = Vec::new();
    for (path, ids) in notes {
        let kind = FileKind::of(path);
        for (place, id) in ids.iter().enumerate() {
            let blob = context.index().nodes.get(id).and_then(Node::blob).map(|blob| (blob.size, blob.hash));
            match blob {
                Some((size, _)) if size > kind.max_size() => {}
                Some((_, Some(_))) if place == 0 || kind == FileKind::BinaryAttachment => {}
                Some((_, Some(hash))) if context.host.store.has(hash)? => {}
                _ => wanted.push(id.as_str()),
            }
        }
    }
    // A file that changes in mid-download is tried once more, as the version that it is by then.
    let read = |id: &&str| match download::head(context, id) {
        Err(DriveError::Stale) => download::head(context, id),
        result => result,
    };
    let outcomes = api::outcomes(api::in_parallel(&wanted, read)?);
    let failure = |(id, outcome)| match outcome {
        Outcome::Done => None,
        Outcome::Stale | Outcome::Unconfirmed => Some((id, kept_changing())),
        Outcome::Failed(obstacle) => Some((id, obstacle)),
    };
    Ok(wanted.into_iter().map(String::from).zip(outcomes).filter_map(failure).collect())
}
