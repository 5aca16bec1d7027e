//! The second defence: after a write, makes sure that it replaced only the version it meant to.
//!
//! The first, `If-Match` in version 2 of the API, is not documented, and a tool that sets a file's
//! modification time slips past it. A request that got no answer may land at any moment of the next
//! minutes, on top of later writes, so each is watched until that time is over.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{self, DriveError, DriveResult};
use super::index::Node;
use super::journal::{Intent, Writes};
use super::rate_limit::Cost;
use super::wire::{FIELDS, File, Revision};
use super::{Context, create, download, feed};
use crate::{FileKind, Obstacle, Result};

/// After this long Drive has dropped whatever a write replaced.
const REVISION_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// So many of the watched files are asked for by id in every run. The feed tells of the others.
const CLOSELY_WATCHED: usize = 16;

/// Learns the fate of the writes that earlier runs sent and never saw through. Returns the ids of
/// the files that cannot be trusted, since an overwritten edit may be missing from them.
pub(super) fn finish_interrupted(context: Context<'_>) -> Result<HashMap<String, Obstacle>> {
    // Taken before any request, so that a write is given up only by a check that began after its time.
    let now = SystemTime::now();
    let mut untrusted = HashMap::new();
    let mut watched = Vec::new();
    for (id, writes) in context.journal.writes.all() {
        let Some(writes) = writes else {
            let why = format!(
                "the record of an interrupted write to it is damaged. Look among its versions on Drive for an edit \
                 that was overwritten, then delete {}",
                context.journal.writes.path(&id).display()
            );
            untrusted.insert(id, Obstacle::Unreadable(why));
            continue;
        };
        // A file that does not show may be one that only another sign-in can see.
        if context.index().nodes.contains_key(&id) {
            watched.push((id, writes));
        } else if writes.intents.iter().all(|intent| intent.sent.age(now) > REVISION_LIFE) {
            context.journal.writes.remove(context.host, &id)?;
        }
    }
    watched.sort_by_key(|(_, writes)| Reverse(writes.intents.last().map(|intent| intent.sent)));

    let is_over = |intent: &Intent| !intent.sent.may_still_land(now);
    let ranked = Vec::from_iter(watched.iter().enumerate());
    let results = api::in_parallel(&ranked, |(rank, (id, writes))| {
        if *rank < CLOSELY_WATCHED || writes.checked.is_none() || writes.intents.iter().any(is_over) {
            feed::refresh(context, id)?;
        }
        audit(context, id, Finish::Expired(now))?;
        Ok(context.save()?)
    })?;
    for (result, (id, _)) in results.into_iter().zip(&watched) {
        match result {
            Ok(()) | Err(DriveError::NotFound) => {}
            Err(DriveError::Blocked(why)) => _ = untrusted.insert(id.clone(), why),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(untrusted)
}

/// Checks a write that has just been made. Fails with `Stale` if it took an edit away, which is then
/// back. If its request `was_answered`, the newest intent ends here.
pub(super) fn check_write(context: Context<'_>, id: &str, was_answered: bool) -> DriveResult {
    let has_rescued = audit(context, id, if was_answered { Finish::Newest } else { Finish::Nothing })?;
    if has_rescued { Err(DriveError::Stale) } else { Ok(()) }
}

/// Which intents an audit stops watching.
#[derive(Clone, Copy)]
enum Finish {
    /// Those whose requests can no longer land at this time.
    Expired(SystemTime),
    /// The newest, whose request was answered, once Drive shows it. Revisions that lack it prove nothing.
    Newest,
    Nothing,
}

/// Brings back every edit that the recorded writes to a file overwrote, and says whether there was
/// one. Then drops the intents that are finished.
fn audit(context: Context<'_>, id: &str, finish: Finish) -> DriveResult<bool> {
    let Some(mut writes) = context.journal.writes.get(id) else { return Ok(false) };
    let node = context.index().nodes.get(id).cloned().ok_or(DriveError::NotFound)?;
    let has_updates = writes.intents.iter().any(|intent| !intent.is_trash());
    let mut revisions = Vec::new();
    if !has_updates {
        writes.checked = node.revision().map(String::from);
    } else if writes.checked.as_deref() != node.revision() {
        revisions = list_revisions(context, id)?;
        writes.checked = revisions.last().map(|head| head.id.clone());
    }

    let overwritten = overwritten(&mut writes, &revisions);
    let is_wrongly_trashed = is_wrongly_trashed(&writes, &node);
    let needs_rescue = is_wrongly_trashed || !overwritten.is_empty();
    if needs_rescue && !context.may_write() {
        let why = "an edit of it was overwritten on Drive, and the next push or pull brings that back";
        return Err(DriveError::Blocked(Obstacle::Unreadable(why.into())));
    }
    if is_wrongly_trashed {
        patch_metadata(context, id, &json!({ "trashed": false })).map_err(not_rescued)?;
    }
    let mut rescued = HashSet::new();
    for revision in overwritten {
        if rescued.insert(&revision.md5_checksum) {
            rescue(context, id, &node, revision).map_err(not_rescued)?;
        }
        writes.settled.push(revision.id.clone());
    }

    drop_finished(&mut writes, finish, &node, &revisions);
    context.journal.update(context.host, id, writes)?;
    Ok(needs_rescue)
}

fn drop_finished(writes: &mut Writes, finish: Finish, node: &Node, revisions: &[Revision]) {
    let is_rightly_trashed = node.was_trashed && !is_wrongly_trashed(writes, node);
    let intents = std::mem::take(&mut writes.intents);
    for (index, intent) in intents.iter().enumerate() {
        let has_landed = if intent.is_trash() { node.was_trashed } else { replaced_by(intent, revisions).is_some() };
        let is_finished = match finish {
            Finish::Expired(now) => !intent.sent.may_still_land(now),
            Finish::Newest => index + 1 == intents.len() && has_landed,
            Finish::Nothing => false,
        };
        if !is_finished {
            writes.intents.push(intent.clone());
        } else if intent.is_trash() && is_rightly_trashed {
            // An earlier request to trash it that lands late now only repeats this one, which is no loss.
            for earlier in writes.intents.iter_mut().filter(|earlier| earlier.is_trash()) {
                earlier.planned_on = intent.planned_on.clone();
            }
        }
    }
}

fn not_rescued(error: DriveError) -> DriveError {
    let why = match error {
        DriveError::Blocked(obstacle) => format!("that {obstacle}"),
        DriveError::NotFound => "Drive does not find that version or its folder".into(),
        error => return error,
    };
    DriveError::Blocked(Obstacle::Unreadable(format!(
        "an edit of it is left only among its versions on Drive, and {why}"
    )))
}

/// Oldest first.
fn list_revisions(context: Context<'_>, id: &str) -> DriveResult<Vec<Revision>> {
    let path = format!("/drive/v3/files/{id}/revisions");
    let query = [("fields", "nextPageToken,revisions(id,md5Checksum,keepForever)")];
    let mut revisions = Vec::new();
    let mut seen = HashSet::new();
    let each = |revision: Revision| {
        let is_new = seen.insert(revision.id.clone());
        if is_new {
            revisions.push(revision);
        }
        is_new
    };
    match feed::pages(context.api, &path, &query, None, each, |_| Ok(())) {
        Err(DriveError::NotFound) if feed::refresh(context, id)?.is_some() => {
            Err(DriveError::Blocked(Obstacle::Unreadable("Drive does not list its versions just now".into())))
        }
        listed => listed.map(|_| revisions),
    }
}

/// The revisions between the one that an update was planned on and its last landing, if it landed.
/// Only its MD5 tells which revisions are its own.
fn replaced_by<'a>(intent: &Intent, revisions: &'a [Revision]) -> Option<&'a [Revision]> {
    let is_ours = |revision: &Revision| Some(&revision.md5_checksum) == intent.md5.as_ref();
    let start = match revisions.iter().position(|revision| revision.id == intent.planned_on.revision) {
        Some(planned) => planned + 1,
        // That revision has expired, and so have all older ones except the pinned. Start after those.
        None => revisions.iter().position(|revision| !revision.keep_forever || is_ours(revision))?,
    };
    let later = &revisions[start..];
    Some(&later[..later.iter().rposition(is_ours)?])
}

/// The revisions that an update replaced without having seen them. Settles those that it had seen,
/// and those whose content is back in place.
fn overwritten<'a>(writes: &mut Writes, revisions: &'a [Revision]) -> Vec<&'a Revision> {
    let mut unseen = HashSet::new();
    for intent in &writes.intents {
        let Some(replaced) = replaced_by(intent, revisions) else { continue };
        if !writes.settled.contains(&intent.planned_on.revision) {
            writes.settled.push(intent.planned_on.revision.clone());
        }
        // Saving the same bytes again is no edit. Going back to them after a change is one.
        let edits = replaced.iter().skip_while(|revision| revision.md5_checksum == intent.planned_on.md5);
        let others = edits.filter(|revision| Some(&revision.md5_checksum) != intent.md5.as_ref());
        unseen.extend(others.map(|revision| &revision.id));
    }
    let mut lost = Vec::new();
    for revision in revisions.iter().filter(|revision| unseen.contains(&revision.id)) {
        if writes.settled.contains(&revision.id) {
            continue;
        } else if revisions.last().is_some_and(|head| head.md5_checksum == revision.md5_checksum) {
            writes.settled.push(revision.id.clone());
        } else {
            lost.push(revision);
        }
    }
    lost
}

/// Whether the file went to the trash with an edit that none of the requests to trash it had seen.
fn is_wrongly_trashed(writes: &Writes, node: &Node) -> bool {
    let meant: Vec<&str> =
        writes.intents.iter().filter(|intent| intent.is_trash()).map(|intent| &*intent.planned_on.md5).collect();
    node.was_trashed && !meant.is_empty() && !node.blob().is_some_and(|blob| meant.contains(&&*blob.md5))
}

/// Makes an overwritten revision a duplicate of its file, so that every machine sees a conflict. Putting
/// it back as the head would let two rescuers overwrite each other.
fn rescue(context: Context<'_>, id: &str, node: &Node, revision: &Revision) -> DriveResult {
    let path = format!("/drive/v3/files/{id}/revisions/{}", revision.id);
    if !revision.keep_forever {
        // Only a pinned revision can be downloaded.
        patch::<Value>(context, &path, "id", &json!({ "keepForever": true }))?;
    }
    let (content, md5) = download::media(context, &path, FileKind::of(&node.name))?;
    if md5 != revision.md5_checksum {
        return Err(api::transient("an overwritten version does not match its checksum"));
    }
    let key = format!("rescue {id} {}", revision.id);
    let (duplicate, _) =
        create::find_or_create(context, &key, &node.parent, &node.name, Some(content))?.ok_or(DriveError::NotFound)?;
    context.index().learn_hash(&duplicate, &md5, content.hash);
    // The index may still have the overwritten revision as the file's content. The duplicate would then look
    // identical to the file, and be dismissed.
    feed::refresh(context, id).map(drop)
}

/// Changes a file's metadata. That cannot lose an edit, so it needs no `If-Match`.
pub(super) fn patch_metadata(context: Context<'_>, id: &str, change: &Value) -> DriveResult {
    let file = patch::<File>(context, &format!("/drive/v3/files/{id}"), FIELDS, change)?;
    context.index().learn(file);
    Ok(())
}

fn patch<T: serde::de::DeserializeOwned>(
    context: Context<'_>,
    path: &str,
    fields: &str,
    change: &Value,
) -> DriveResult<T> {
    context.api.retry(|| {
        api::json(context.api.send(Cost::Write, || {
            Ok(context.api.request(Method::PATCH, path).query(&[("fields", fields)]).json(change))
        })?)
    })
}
