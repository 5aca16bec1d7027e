//! Applies a batch of changes, many at once. A folder is made when its first file needs it.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::api::{self, DriveError, DriveResult};
use super::create::create;
use super::modify::{self, Seen};
use super::tree::PathTree;
use super::{Context, feed, kept, locked};
use crate::{Attributes, Change, Content, FileKind, Hash, Obstacle, Outcome, RelPath, Result};

/// A change in Drive's terms.
enum Job<'a> {
    Create(&'a RelPath, Content),
    Update(Seen, Content, Attributes),
    Move(Seen, &'a RelPath),
    Trash(Seen),
    Dismiss {
        rivals: Vec<Seen>,
        /// The file itself, if the rivals go only because it has the same content.
        equal: Option<Seen>,
    },
}

impl Job<'_> {
    /// The binary attachment that would be lost by it.
    fn displaced_attachment(&self) -> Option<&Seen> {
        let displaced = match self {
            Job::Update(seen, ..) | Job::Trash(seen) => Some(seen),
            Job::Dismiss { rivals, equal: None } => rivals.first(),
            Job::Create(..) | Job::Move(..) | Job::Dismiss { .. } => None,
        };
        displaced.filter(|seen| FileKind::of(&seen.node.name) == FileKind::BinaryAttachment)
    }
}

/// Leaves `tree` as Drive is afterwards, so that a further batch can follow on the same snapshot.
pub(super) fn apply(context: Context<'_>, tree: &mut PathTree, root: &str, changes: &[Change]) -> Result<Vec<Outcome>> {
    tree.add_folder("", root);
    let mut jobs: Vec<DriveResult<Job<'_>>> = changes.iter().map(|change| job(context, tree, change)).collect();
    let displaced = Vec::from_iter(jobs.iter().flatten().filter_map(Job::displaced_attachment));
    let unkept = kept::keep_all(context, tree, root, &displaced)?;
    for job in &mut jobs {
        let content = job.as_ref().ok().and_then(Job::displaced_attachment).and_then(|seen| seen.node.content());
        if let Some(error) = content.and_then(|content| unkept.get(&content.hash)) {
            *job = Err(error.clone());
        }
    }
    let mut folders = Folders { tree, new: HashMap::new() };
    let mut new_files = 0;
    for job in jobs.iter().flatten() {
        if let Job::Create(path, _) | Job::Move(_, path) = job {
            let lacking = path.ancestors().filter(|folder| !tree.folders.contains_key(*folder));
            folders.new.extend(lacking.map(|folder| (folder, OnceLock::new())));
        }
        new_files += usize::from(matches!(job, Job::Create(..)));
    }
    locked(context.ids).expected = new_files + folders.new.len();

    let results = api::in_parallel(&jobs, |job| {
        let result = job.as_ref().map_err(DriveError::clone).and_then(|job| run(context, &folders, job));
        (context.host.tick)();
        context.save()?;
        result
    })?;

    for (path, made) in folders.new {
        if let Some(Ok(id)) = made.into_inner() {
            tree.add_folder(path, &id);
        }
    }
    for (change, result) in changes.iter().zip(&results) {
        let Ok(ids) = result else { continue };
        match change {
            Change::Write { expected: Some(_), .. } => {}
            Change::Write { path, .. } => tree.add_files(path, ids),
            Change::Delete { path, .. } | Change::Dismiss { path, .. } => tree.remove_files(path, ids),
            Change::Move { from, to, .. } => {
                tree.remove_files(from, ids);
                tree.add_files(to, ids);
            }
        }
    }
    Ok(api::outcomes(results))
}

/// What `apply` would refuse, once the deletions and moves among `changes` have made room.
pub(super) fn foresee(tree: &PathTree, changes: &[Change]) -> Vec<Outcome> {
    let mut tree = tree.clone();
    for change in changes {
        if let Change::Delete { path, .. } | Change::Move { from: path, .. } = change {
            tree.files.remove(path.as_str());
        }
    }
    let foresee = |change: &Change| match change {
        Change::Write { path, expected: None, .. } | Change::Move { to: path, .. } if tree.is_obstructed(path) => {
            Outcome::Failed(Obstacle::Obstructed)
        }
        _ => Outcome::Done,
    };
    changes.iter().map(foresee).collect()
}

fn job<'a>(context: Context<'_>, tree: &PathTree, change: &'a Change) -> DriveResult<Job<'a>> {
    // The index may have moved on since the snapshot, so the place is compared too.
    let seen = |path: &RelPath, id: &str, hash: Hash| {
        let node = context.index().nodes.get(id)?.clone();
        (node.content()?.hash == hash && tree.is_at(&node, path)).then(|| Seen { id: id.into(), node })
    };
    let primary =
        |path: &RelPath, hash| tree.primary(path).and_then(|id| seen(path, id, hash)).ok_or(DriveError::Stale);
    let check_free = |path: &RelPath| match tree.primary(path) {
        Some(_) => Err(DriveError::Stale),
        None if tree.is_obstructed(path) => Err(DriveError::Blocked(Obstacle::Obstructed)),
        None => Ok(()),
    };
    match change {
        Change::Write { path, expected: None, content } => check_free(path).map(|()| Job::Create(path, *content)),
        Change::Write { path, expected: Some(expected), content } => {
            Ok(Job::Update(primary(path, *expected)?, *content, (context.host.attributes)(path)))
        }
        Change::Move { from, to, content } => {
            let seen = primary(from, content.hash)?;
            check_free(to).map(|()| Job::Move(seen, to))
        }
        Change::Delete { path, expected } => Ok(Job::Trash(primary(path, *expected)?)),
        Change::Dismiss { path, rival } => {
            let ids = tree.files.get(path.as_str()).into_iter().flatten().skip(1);
            let rivals: Vec<Seen> = ids.filter_map(|id| seen(path, id, *rival)).collect();
            let equal = primary(path, *rival).ok();
            if rivals.is_empty() { Err(DriveError::Stale) } else { Ok(Job::Dismiss { rivals, equal }) }
        }
    }
}

/// Returns the ids of the files that it made or changed.
fn run(context: Context<'_>, folders: &Folders<'_, '_>, job: &Job<'_>) -> DriveResult<Vec<String>> {
    let id = match job {
        Job::Create(path, content) => {
            create(context, path, &folders.id(context, path.folder())?, path.name(), Some(*content))?
        }
        Job::Update(seen, content, attributes) => {
            modify::update(context, seen, *content, *attributes)?;
            seen.id.clone()
        }
        Job::Move(seen, to) => {
            modify::rename(context, seen, &folders.id(context, to.folder())?, to.name())?;
            seen.id.clone()
        }
        Job::Trash(seen) => {
            modify::trash(context, seen)?;
            seen.id.clone()
        }
        Job::Dismiss { rivals, equal } => {
            // If the file was overwritten since, its rival is the only copy of that content.
            if let Some(file) = equal
                && !feed::refresh(context, &file.id)?.is_some_and(|now| file.is_still(&now))
            {
                return Err(DriveError::Stale);
            }
            rivals.iter().try_for_each(|rival| modify::trash(context, rival))?;
            return Ok(rivals.iter().map(|rival| rival.id.clone()).collect());
        }
    };
    Ok(vec![id])
}

/// The folders that a batch's files go to.
struct Folders<'tree, 'path> {
    tree: &'tree PathTree,
    /// Each is made once, by the first job that asks for it.
    new: HashMap<&'path str, OnceLock<DriveResult<String>>>,
}

impl Folders<'_, '_> {
    fn id(&self, context: Context<'_>, path: &str) -> DriveResult<String> {
        let Some(new) = self.new.get(path) else {
            return self.tree.folders.get(path).cloned().ok_or(DriveError::Stale);
        };
        let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut is_maker = false;
        let made = new.get_or_init(|| {
            is_maker = true;
            create(context, &format!("{path}/"), &self.id(context, above)?, name, None)
        });
        match made.clone() {
            // One folder's trouble counts once towards giving up the whole batch.
            Err(DriveError::Transient(error, _)) if !is_maker => Err(DriveError::Blocked(api::kept_failing(error))),
            made => made,
        }
    }
}
