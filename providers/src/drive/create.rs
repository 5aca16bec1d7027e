//! Creates files and folders under ids that are stored beforehand, so that a retry makes no duplicate.

use std::collections::HashMap;
use std::time::SystemTime;

use reqwest::Method;
use serde_json::json;

use super::api::{self, DriveError, DriveResult};
use super::index::{Node, NodeKind};
use super::journal::{Reservation, Sent};
use super::rate_limit::Cost;
use super::upload::{self, Upload};
use super::wire::{self, FIELDS, Ids};
use super::{Context, download, feed, locked, properties};
use crate::{Content, Result};

/// The ids for a run's new files.
#[derive(Default)]
pub(super) struct IdSupply {
    /// What earlier runs set out to create, by key.
    reserved: HashMap<String, String>,
    spare: Vec<String>,
    /// How many more will be needed. They are asked for together.
    pub expected: usize,
}

/// Learns which of the files that earlier runs set out to create exist, since the feed lags.
pub(super) fn find_interrupted(context: Context<'_>) -> Result<()> {
    let now = SystemTime::now();
    locked(context.ids).reserved.clear();
    api::all(&context.journal.reservations.all(), |(id, reservation)| {
        // Of a damaged record only the id is left, which is enough to find the file.
        let is_ours = reservation.as_ref().is_none_or(|reservation| reservation.remote == context.remote);
        let is_listed = context.index().nodes.contains_key(id);
        // An upload can go on only under the id with which it began.
        let is_part_sent = context.index().sessions.keys().any(|key| key.split(' ').next() == Some(id));
        if is_ours && (is_listed || feed::refresh(context, id)?.is_some()) {
            context.save()?;
        } else if !is_part_sent && !reservation.as_ref().is_some_and(|reservation| reservation.sent.may_still_land(now))
        {
            return Ok(context.journal.reservations.remove(context.host, id)?);
        }
        if is_ours && let Some(reservation) = reservation {
            locked(context.ids).reserved.insert(reservation.key.clone(), id.clone());
        }
        Ok(())
    })
}

/// Ends the reservations of the files that the saved index knows, once that is durable.
pub(super) fn release_ids(context: Context<'_>) -> Result<()> {
    let mut used = context.journal.reservations.all();
    used.retain(|(id, reservation)| {
        reservation.as_ref().is_none_or(|reservation| reservation.remote == context.remote)
            && context.index().nodes.contains_key(id)
    });
    if used.is_empty() || context.host.read_only {
        return Ok(());
    }
    context.host.cache.flush()?;
    for (id, reservation) in used {
        context.journal.reservations.remove(context.host, &id)?;
        if let Some(reservation) = reservation {
            locked(context.ids).reserved.remove(&reservation.key);
        }
    }
    Ok(())
}

fn id_for(context: Context<'_>, key: &str) -> Result<String> {
    let mut supply = locked(context.ids);
    if let Some(id) = supply.reserved.get(key) {
        return Ok(id.clone());
    }
    if supply.spare.is_empty() {
        let count = supply.expected.clamp(1, 1000).to_string();
        let Ids { ids } =
            context.api.get(Cost::Get, "/drive/v3/files/generateIds", &[("count", &count), ("space", "drive")])?;
        supply.spare = ids;
    }
    supply.expected = supply.expected.saturating_sub(1);
    let id = supply.spare.pop().filter(|id| wire::is_id(id)).ok_or_else(|| api::transient("it gave no usable ids"))?;
    supply.reserved.insert(key.into(), id.clone());
    Ok(id)
}

/// Creates a file, or with no content a folder, and returns its id. `key` names it across runs, and for one of the
/// user's files it is the path.
pub(super) fn create(
    context: Context<'_>,
    key: &str,
    parent: &str,
    name: &str,
    content: Option<Content>,
) -> DriveResult<String> {
    let (id, node) = find_or_create(context, key, parent, name, content)?.ok_or(DriveError::Stale)?;
    // Drive answers with My Drive's id in place of "root".
    if node.name != name || (node.parent != parent && parent != "root") {
        return Err(DriveError::Stale);
    } else if node.is_in_trash {
        // A folder above it was trashed, and the feed has yet to say so.
        feed::refresh_ancestors(context, parent)?;
        return Err(DriveError::Stale);
    }
    // An attachment may have changed here since it was sent.
    let md5_of = |hash| download::md5_of(context, hash).map_err(|error| DriveError::from(error).after_write());
    match (content, node.kind) {
        (None, NodeKind::Folder) => Ok(id),
        (Some(content), NodeKind::File(blob)) if blob.md5 == md5_of(content.hash)? => {
            context.index().learn_hash(&id, &blob.md5, content.hash);
            Ok(id)
        }
        // An earlier try made it, and someone may have edited it since.
        (Some(_), NodeKind::File(_)) => Err(DriveError::Unconfirmed),
        _ => Err(DriveError::Stale),
    }
}

/// What `key` stands for, as it is now: an earlier run may have made it, and others changed it since.
/// `None` if it or its folder is gone.
pub(super) fn find_or_create(
    context: Context<'_>,
    key: &str,
    parent: &str,
    name: &str,
    content: Option<Content>,
) -> DriveResult<Option<(String, Node)>> {
    let id = id_for(context, key)?;
    let media_type = if content.is_some() { upload::media_type(name) } else { wire::FOLDER };
    let mut metadata = json!({ "id": id, "name": name, "parents": [parent], "mimeType": media_type });
    if let Some(content) = content {
        properties::add_for_create(&mut metadata, (context.host.attributes)(key), content);
    }
    let post = |path| context.api.request(Method::POST, path).query(&[("fields", FIELDS)]);
    let reserve = || {
        let sent = Sent::now(content.map_or(0, |content| content.size));
        context.journal.reservations.set(
            context.host,
            &id,
            Reservation { remote: context.remote.into(), key: key.into(), sent },
        )
    };
    let created = context.api.retry(|| match content {
        Some(content) => {
            let request = &|| post("/upload/drive/v3/files");
            let upload =
                Upload { request, before_sending: &reserve, version: &id, metadata: &metadata, media_type, content };
            upload::send(context, &upload)
        }
        None => api::json(context.api.send(Cost::Write, || {
            reserve()?;
            Ok(post("/drive/v3/files").json(&metadata))
        })?),
    });
    match created {
        Ok(file) => Ok(Some((id, context.index().learn(file)))),
        Err(DriveError::Exists) => {
            let node = feed::refresh(context, &id)?;
            if node.is_none() {
                // It was deleted for good, and its id cannot be used again.
                context.journal.reservations.remove(context.host, &id)?;
                locked(context.ids).reserved.remove(key);
            }
            Ok(node.map(|node| (id, node)))
        }
        Err(DriveError::NotFound) if wire::is_id(parent) => feed::refresh(context, parent).map(|_| None),
        Err(error) => Err(error),
    }
}
