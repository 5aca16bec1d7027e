//! Applies a batch of changes: folders first, level by level, then all files at once.

use std::collections::{BTreeSet, HashMap};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use reqwest::header::{CONTENT_LENGTH, IF_MATCH};
use serde_json::json;

use super::api::{self, Step, Stop};
use super::index::{Intent, Node, Sent};
use super::pace::Cost;
use super::tree::Tree;
use super::wire::{self, FIELDS_V2, File};
use super::{Work, download, guard, upload};
use crate::{Change, Content, Hash, Obstacle, Outcome, RelPath, Result};

/// A file as the plan saw it.
struct Seen {
    id: String,
    node: Node,
}

/// A change in Drive's terms.
enum Job<'a> {
    Create(&'a RelPath, Content),
    Update(Seen, Content, String),
    Move(Seen, &'a RelPath),
    Trash(Vec<Seen>),
    Refused(Outcome),
}

pub(super) fn apply(work: Work<'_>, tree: &mut Tree, root: &str, changes: &[Change]) -> Result<Vec<Outcome>> {
    let jobs: Vec<Job<'_>> = changes.iter().map(|change| job(work, tree, change)).collect::<Result<_>>()?;
    let new_paths = jobs
        .iter()
        .filter_map(|job| if let Job::Create(path, _) | Job::Move(_, path) = job { Some(*path) } else { None });
    let folders: BTreeSet<&str> =
        new_paths.flat_map(RelPath::ancestors).filter(|folder| !tree.folders.contains_key(*folder)).collect();
    let mut keys: Vec<String> = folders.iter().map(|folder| format!("{folder}/")).collect();
    for job in &jobs {
        let intend = |seen: &Seen, md5: Option<&String>| {
            let intent =
                seen.node.blob().map(|blob| Intent { planned_on: blob.clone(), md5: md5.cloned(), sent: Sent::now() });
            work.index().intents.set(&seen.id, intent);
        };
        match job {
            Job::Create(path, _) => keys.push(path.to_string()),
            Job::Update(seen, _, md5) => intend(seen, Some(md5)),
            Job::Trash(files) => files.iter().for_each(|seen| intend(seen, None)),
            Job::Move(..) | Job::Refused(_) => {}
        }
    }
    upload::reserve_ids(work, &keys)?;

    tree.folders.insert(String::new(), root.into());
    let unmade = make_folders(work, tree, folders)?;
    let parent = |path: &RelPath| {
        tree.folders.get(path.folder()).ok_or_else(|| stop_of(path.ancestors().find_map(|folder| unmade.get(folder))))
    };
    let run = |job: &Job<'_>| {
        let step = match job {
            Job::Create(path, content) => {
                upload::create(work, path, parent(path)?, path.name(), Some(*content)).map(drop)
            }
            Job::Update(seen, content, md5) => update(work, seen, *content, md5),
            Job::Move(seen, to) => rename(work, seen, parent(to)?, to.name()),
            Job::Trash(files) => files.iter().try_for_each(|seen| trash(work, seen)),
            Job::Refused(outcome) => Err(stop_of(Some(outcome))),
        };
        (work.host.tick)();
        step
    };
    let outcomes = api::outcomes(api::fan_out(&jobs, run)?);
    for (job, change) in jobs.iter().zip(changes) {
        if let (Job::Trash(files), Some(ids)) = (job, tree.files.get_mut(change.path().as_str())) {
            ids.retain(|id| !files.iter().any(|seen| seen.id == *id));
        }
    }
    Ok(outcomes)
}

fn stop_of(outcome: Option<&Outcome>) -> Stop {
    if let Some(Outcome::Failed(obstacle)) = outcome { Stop::Blocked(obstacle.clone()) } else { Stop::Stale }
}

fn job<'a>(work: Work<'_>, tree: &Tree, change: &'a Change) -> Result<Job<'a>> {
    let seen = |id: &str, hash: Hash| {
        let node = work
            .index()
            .nodes
            .get(id)
            .filter(|node| node.content().is_some_and(|content| content.hash == hash))
            .cloned();
        node.map(|node| Seen { id: id.into(), node })
    };
    let primary = |path: &RelPath, hash| seen(tree.primary(path)?, hash);
    let if_free = |path: &RelPath, job| {
        let is_blocked = tree.is_used_folder(path) || path.ancestors().any(|folder| tree.primary(folder).is_some());
        tree.primary(path).is_none().then_some(if is_blocked {
            Job::Refused(Outcome::Failed(Obstacle::Obstructed))
        } else {
            job
        })
    };
    let job = match change {
        Change::Write { path, expected: None, content } => if_free(path, Job::Create(path, *content)),
        Change::Write { path, expected: Some(expected), content } => {
            let md5 = download::md5_of(work, content.hash)?;
            primary(path, *expected).map(|seen| Job::Update(seen, *content, md5))
        }
        Change::Move { from, to, content } => {
            primary(from, content.hash).and_then(|seen| if_free(to, Job::Move(seen, to)))
        }
        Change::Delete { path, expected } => primary(path, *expected).map(|seen| Job::Trash(vec![seen])),
        Change::Dismiss { path, rival } => {
            let twins: Vec<Seen> =
                tree.files.get(path.as_str()).into_iter().flatten().skip(1).filter_map(|id| seen(id, *rival)).collect();
            (!twins.is_empty()).then_some(Job::Trash(twins))
        }
    };
    Ok(job.unwrap_or(Job::Refused(Outcome::Stale)))
}

/// Adds the folders to `tree`, and returns why some could not be made.
fn make_folders<'a>(
    work: Work<'_>,
    tree: &mut Tree,
    mut waiting: BTreeSet<&'a str>,
) -> Result<HashMap<&'a str, Outcome>> {
    let split = |folder: &'a str| folder.rsplit_once('/').unwrap_or(("", folder));
    let mut unmade = HashMap::new();
    loop {
        let ready: Vec<&str> = waiting.extract_if(.., |folder| tree.folders.contains_key(split(folder).0)).collect();
        if ready.is_empty() {
            return Ok(unmade);
        }
        let make = |folder: &&'a str| {
            upload::create(work, &format!("{folder}/"), &tree.folders[split(folder).0], split(folder).1, None)
        };
        for (folder, made) in ready.iter().zip(api::fan_out(&ready, make)?) {
            match made {
                Ok(id) => _ = tree.folders.insert((*folder).into(), id),
                Err(stop) => unmade.extend([*folder].into_iter().zip(api::outcomes(vec![Err(stop)]))),
            }
        }
    }
}

/// Changes a file only while it is as the plan saw it. `write` gets a way to build its request
/// with the condition on it. After a failure that leaves it open whether the write landed, the
/// file is looked at again, and `is_done` tells.
///
/// Returns the file afterwards, and whether a write that went unanswered may yet land.
fn conditionally(
    work: Work<'_>,
    seen: &Seen,
    is_done: impl Fn(&Node) -> bool,
    write: impl Fn(&dyn Fn(Method, &str) -> RequestBuilder) -> Step<File>,
) -> (Step<Node>, bool) {
    let (path, mut is_unanswered) = (format!("/drive/v2/files/{}", seen.id), false);
    let step = work.api.retry(|| {
        let mut file: File = api::json(
            work.api.send(Cost::Get, || Ok(work.api.request(Method::GET, &path).query(&[("fields", FIELDS_V2)])))?,
        )?;
        let etag = file.etag.take().ok_or_else(|| api::passing("it gave no version tag for a file"))?;
        let now = work.index().learn(file);
        if is_unanswered && is_done(&now) {
            return Ok(now);
        } else if now.is_in_trash
            || (now.revision(), &now.name, &now.parent) != (seen.node.revision(), &seen.node.name, &seen.node.parent)
        {
            return if now.is_in_trash && !now.was_trashed {
                upload::refresh_lineage(work, &now.parent).and(Err(Stop::Stale))
            } else {
                Err(Stop::Stale)
            };
        }
        let written = write(&|method, path| {
            work.api.request(method, path).query(&[("fields", FIELDS_V2)]).header(IF_MATCH, &etag)
        });
        is_unanswered |= matches!(written, Err(Stop::Passing(..)));
        match written {
            Ok(file) => Ok(work.index().learn(file)),
            // Another look brings the index up to date, and tells a late write of ours from a stranger's.
            Err(Stop::Stale) => match super::feed::refresh(work, &seen.id)? {
                Some(now) if is_unanswered && is_done(&now) => Ok(now),
                _ => Err(Stop::Stale),
            },
            Err(stop) => Err(stop),
        }
    });
    if matches!(step, Err(Stop::NotFound)) {
        work.index().nodes.set(&seen.id, None);
    }
    (step, is_unanswered)
}

/// Runs the second defence on a write that landed or may have.
fn audited(work: Work<'_>, seen: &Seen, (step, is_unanswered): (Step<Node>, bool)) -> Step<Node> {
    if step.is_err() && !is_unanswered {
        work.index().intents.set(&seen.id, None);
        return step;
    }
    let node = step?;
    if guard::audit(work, &seen.id, is_unanswered)? { Err(Stop::Stale) } else { Ok(node) }
}

fn update(work: Work<'_>, seen: &Seen, content: Content, md5: &str) -> Step {
    let is_ours = |node: &Node| node.blob().is_some_and(|blob| blob.md5 == md5);
    let path = format!("/upload/drive/v2/files/{}", seen.id);
    // No modification time is sent: the version tag follows it.
    let write = |request: &dyn Fn(Method, &str) -> RequestBuilder| {
        upload::send(work, &|| request(Method::PUT, &path), &json!({}), upload::media_type(&seen.node.name), content)
    };
    let node = audited(work, seen, conditionally(work, seen, is_ours, write))?;
    work.index().learn_hash(&seen.id, md5, content.hash);
    // A file in the trash still accepts uploads.
    if is_ours(&node) && !node.is_in_trash { Ok(()) } else { Err(Stop::Stale) }
}

fn trash(work: Work<'_>, seen: &Seen) -> Step {
    let path = format!("/drive/v2/files/{}/trash", seen.id);
    // Drive answers 411 to a POST without a length, and reqwest sends none for an empty body.
    let write = |request: &dyn Fn(Method, &str) -> RequestBuilder| {
        api::json(work.api.send(Cost::Write, || Ok(request(Method::POST, &path).header(CONTENT_LENGTH, 0)))?)
    };
    audited(work, seen, conditionally(work, seen, |node| node.was_trashed, write)).map(drop)
}

/// An edit that slips in travels with the file, so there is nothing to audit.
fn rename(work: Work<'_>, seen: &Seen, parent: &str, name: &str) -> Step {
    let path = format!("/drive/v2/files/{}", seen.id);
    let parents = [("addParents", parent), ("removeParents", &seen.node.parent)];
    let parents = if parent == seen.node.parent || !wire::is_id(&seen.node.parent) { &[][..] } else { &parents };
    let write =
        |request: &dyn Fn(Method, &str) -> RequestBuilder| {
            api::json(work.api.send(Cost::Write, || {
                Ok(request(Method::PATCH, &path).query(parents).json(&json!({ "title": name })))
            })?)
        };
    let node = conditionally(work, seen, |node| node.name == name && node.parent == parent, write).0?;
    if node.is_in_trash { upload::refresh_lineage(work, parent).and(Err(Stop::Stale)) } else { Ok(()) }
}
