//! The second defence: after a write, makes sure that it replaced only the version it meant to.
//!
//! The first, `If-Match` in version 2 of the API, is not documented, and a tool that sets a file's
//! modification time slips past it.

use std::collections::{HashMap, HashSet};

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{self, Step, Stop};
use super::index::{Blob, Intent};
use super::pace::Cost;
use super::wire::{FIELDS, File, Revision};
use super::{Work, download, feed, upload};
use crate::{Obstacle, Result};

/// Learns the fate of the writes that earlier runs sent and never saw through. Returns the ids of
/// the files where Drive refuses to give an overwritten version back.
pub(super) fn finish_interrupted(work: Work<'_>) -> Result<HashMap<String, Obstacle>> {
    let intents: Vec<_> = work.index().intents.iter().map(|(id, intent)| (id.clone(), intent.clone())).collect();
    let check = |(id, intent): &(String, Intent)| {
        feed::refresh(work, id)?;
        if !work.host.read_only {
            audit(work, id, intent.sent.may_still_land())?;
        }
        Ok(())
    };
    let mut stuck = HashMap::new();
    for (step, (id, _)) in api::fan_out(&intents, check)?.into_iter().zip(&intents) {
        match step {
            Err(Stop::Blocked(why)) => drop(stuck.insert(
                id.clone(),
                Obstacle::Unreadable(format!("an edit of it is left only among its versions on Drive, and {why}")),
            )),
            step => step?,
        }
    }

    let pending: Vec<_> = work.index().pending.iter().map(|(key, pending)| (key.clone(), pending.clone())).collect();
    api::all(&pending, |(key, pending)| {
        let is_listed = work.index().nodes.contains_key(&pending.id);
        if is_listed || feed::refresh(work, &pending.id)?.is_some() || !pending.sent.may_still_land() {
            work.index().pending.set(key, None);
        }
        Ok(())
    })?;
    Ok(stuck)
}

/// Checks the intent on a file, and brings back any edit that its write took away. Says whether
/// there was one. The intent stays while its write `may_still_land`.
pub(super) fn audit(work: Work<'_>, id: &str, may_still_land: bool) -> Step<bool> {
    let Some(mut intent) = work.index().intents.get(id).cloned() else { return Ok(false) };
    let found = match intent.md5.clone() {
        Some(md5) => api::found(audit_update(work, id, &md5, &mut intent.planned_on))?,
        None => api::found(audit_trash(work, id, &intent.planned_on))?,
    };
    // A list of revisions that does not show the write yet proves nothing.
    let stays =
        found.is_some_and(|finding| may_still_land || (finding == Finding::NotLanded && intent.sent.may_still_land()));
    work.index().intents.set(id, stays.then_some(intent));
    Ok(found == Some(Finding::Rescued))
}

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    NotLanded,
    Clean,
    Rescued,
}

/// Moves `planned_on` past what it has checked, so that nothing is rescued twice.
fn audit_update(work: Work<'_>, id: &str, md5: &str, planned_on: &mut Blob) -> Step<Finding> {
    let (mut revisions, mut seen) = (Vec::new(), HashSet::new());
    let fields = "nextPageToken,revisions(id,md5Checksum,keepForever)";
    feed::pages(
        work.api,
        &format!("/drive/v3/files/{id}/revisions"),
        &[("fields", fields)],
        None,
        |revision: Revision| {
            let is_new = seen.insert(revision.id.clone());
            revisions.extend(is_new.then_some(revision));
            is_new
        },
    )?;
    match revisions.iter().position(|revision| revision.id == planned_on.revision) {
        Some(planned) => _ = revisions.drain(..=planned),
        // It has expired, and so has all that is older, but for what was pinned.
        None => revisions.retain(|revision| !revision.keep_forever || revision.md5_checksum == md5),
    }
    let Some(ours) = revisions.iter().rposition(|revision| revision.md5_checksum == md5) else {
        return Ok(Finding::NotLanded);
    };
    let mut finding = Finding::Clean;
    for revision in revisions[..ours]
        .iter()
        .filter(|revision| revision.md5_checksum != md5 && revision.md5_checksum != planned_on.md5)
    {
        rescue(work, id, revision)?;
        finding = Finding::Rescued;
    }
    planned_on.revision = revisions[ours].id.clone();
    Ok(finding)
}

/// Makes an overwritten revision a twin of its file, so that every machine sees a conflict. Putting
/// it back as the head would let two rescuers overwrite each other.
fn rescue(work: Work<'_>, id: &str, revision: &Revision) -> Step {
    let path = format!("/drive/v3/files/{id}/revisions/{}", revision.id);
    if !revision.keep_forever {
        // Only a pinned revision can be downloaded.
        patch::<Value>(work, &path, "id", &json!({ "keepForever": true }))?;
    }
    let (content, md5) = download::media(work, &path)?;
    if md5 != revision.md5_checksum {
        return Err(api::passing("an overwritten version does not match its checksum"));
    }
    let node = work.index().nodes.get(id).cloned().ok_or(Stop::NotFound)?;
    let key = format!("rescue {id} {}", revision.id);
    upload::reserve_ids(work, std::slice::from_ref(&key))?;
    upload::create(work, &key, &node.parent, &node.name, Some(content)).map(drop)
}

/// Takes the file out of the trash again if it went there with an edit.
fn audit_trash(work: Work<'_>, id: &str, planned_on: &Blob) -> Step<Finding> {
    let node = work.index().nodes.get(id).cloned().ok_or(Stop::NotFound)?;
    if !node.was_trashed {
        return Ok(Finding::NotLanded);
    } else if node.blob().is_some_and(|blob| blob.md5 == planned_on.md5) {
        return Ok(Finding::Clean);
    }
    amend(work, id, &json!({ "trashed": false })).map(|()| Finding::Rescued)
}

/// Makes a change that can cost no edit, and so needs no condition.
pub(super) fn amend(work: Work<'_>, id: &str, change: &Value) -> Step {
    let file = patch::<File>(work, &format!("/drive/v3/files/{id}"), FIELDS, change)?;
    work.index().learn(file);
    Ok(())
}

fn patch<T: serde::de::DeserializeOwned>(work: Work<'_>, path: &str, fields: &str, change: &Value) -> Step<T> {
    work.api.retry(|| {
        api::json(work.api.send(Cost::Write, || {
            Ok(work.api.request(Method::PATCH, path).query(&[("fields", fields)]).json(change))
        })?)
    })
}
