//! Copies binary attachments into the history before they are replaced or trashed.
//!
//! Drive makes the copy by itself. A move would hide an edit that slips in, which the checks around a write bring back.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::json;

use super::api::{self, DriveError, DriveResult};
use super::modify::Seen;
use super::rate_limit::Cost;
use super::tree::PathTree;
use super::wire::{FIELDS, File};
use super::{Context, download, feed, storage};
use crate::{Content, Hash, Result, object_for_attachment};

/// Keeps each of `files` that the history lacks. Returns why some contents could not be kept.
pub(super) fn keep_all(
    context: Context<'_>,
    tree: &mut PathTree,
    root: &str,
    files: &[&Seen],
) -> Result<HashMap<Hash, DriveError>> {
    let mut lacking = Vec::from_iter(files.iter().filter_map(|seen| Some((*seen, seen.node.content()?))));
    lacking.retain(|(_, content)| !is_kept(context, tree, *content));
    lacking.sort_by_key(|(_, content)| content.hash);
    lacking.dedup_by_key(|(_, content)| content.hash);
    if lacking.is_empty() {
        return Ok(HashMap::new());
    }
    let folder = storage::object_folder(context, tree, root)?;
    let results = api::in_parallel(&lacking, |(seen, content)| {
        let id = keep(context, seen, *content, &folder)?;
        context.save()?;
        Ok(id)
    })?;
    tree.object_folder = Some(folder);
    let mut failures = HashMap::new();
    for ((_, content), result) in lacking.into_iter().zip(results) {
        match result {
            Ok(id) => tree.objects.entry(object_for_attachment(content.hash)).or_default().insert(0, id),
            Err(error) => _ = failures.insert(content.hash, error),
        }
    }
    Ok(failures)
}

fn is_kept(context: Context<'_>, tree: &PathTree, content: Content) -> bool {
    let index = context.index();
    let mut ids = tree.objects.get(&object_for_attachment(content.hash)).into_iter().flatten();
    ids.any(|id| index.nodes.get(id).is_some_and(|node| node.content() == Some(content)))
}

/// Returns the copy's id.
fn keep(context: Context<'_>, seen: &Seen, content: Content, folder: &str) -> DriveResult<String> {
    let (name, path) = (object_for_attachment(content.hash), format!("/drive/v3/files/{}/copy", seen.id));
    let request = || {
        let request = context.api.request(Method::POST, &path).query(&[("fields", FIELDS)]);
        Ok(request.json(&json!({ "name": name, "parents": [folder] })).timeout(api::time_to_send(content.size / 100)))
    };
    let copy: File = match context.api.retry(|| api::json(context.api.send(Cost::Write, request)?)) {
        // An owner or an administrator can forbid copies.
        Err(DriveError::Blocked(_)) if download::head(context, &seen.id)? == content => {
            return storage::upload_object(context, folder, &name, content);
        }
        Err(DriveError::NotFound) => {
            feed::refresh(context, &seen.id)?;
            feed::refresh(context, folder)?;
            return Err(DriveError::Stale);
        }
        copied => copied?,
    };
    let id = copy.id.clone();
    let node = context.index().learn(copy);
    match (node.blob(), seen.node.blob()) {
        (Some(copied), Some(wanted)) if copied.md5 == wanted.md5 && !node.is_in_trash => {
            context.index().learn_hash(&id, &wanted.md5, content.hash);
            Ok(id)
        }
        // A copy names no revision, and the file has been edited.
        _ => {
            storage::delete_object(context, &id)?;
            feed::refresh(context, &seen.id)?;
            feed::refresh(context, folder)?;
            Err(DriveError::Stale)
        }
    }
}
