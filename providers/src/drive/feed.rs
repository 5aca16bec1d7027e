//! Brings the index up to date: one flat listing the first time, the change feed after that.

use std::collections::HashSet;

use serde::de::DeserializeOwned;

use super::Work;
use super::api::{self, Api, Step, Stop};
use super::index::Node;
use super::pace::Cost;
use super::wire::{self, Change, FIELDS, File, Page};
use crate::{Error, ErrorKind, MAX_DEPTH, MAX_FILES, Result};

pub(super) const PAGE: usize = 1000;
/// Pages may be short or empty, but a list that brings nothing new for this many never ends.
const MAX_IDLE_PAGES: usize = 200;

/// Visits every item of a list, and returns where the feed continues, if it is one. `each` says
/// whether the item is one that this list had not given before.
pub(super) fn pages<T: DeserializeOwned>(
    api: &Api,
    path: &str,
    query: &[(&str, &str)],
    first: Option<&str>,
    mut each: impl FnMut(T) -> bool,
) -> Step<Option<String>> {
    let (mut token, mut items, mut idle_pages) = (first.map(String::from), 0, 0);
    loop {
        let size = PAGE.to_string();
        let mut query = [query, &[("pageSize", &size)]].concat();
        query.extend(token.as_deref().map(|token| ("pageToken", token)));
        let page: Page<T> = api.get(Cost::List, path, &query)?;
        let new = page.items.into_iter().map(&mut each).filter(|is_new| *is_new).count();
        (items, idle_pages) = (items + new, if new == 0 { idle_pages + 1 } else { 0 });
        if page.incomplete_search {
            return Err(api::passing("it listed only some of the files"));
        } else if items > MAX_FILES {
            return Err(Error::too_many_files("Google Drive").into());
        } else if idle_pages > MAX_IDLE_PAGES {
            return Err(Error::new(ErrorKind::TooLarge, "Google Drive's list of files does not end").into());
        } else if page.next_page_token.is_none() {
            return Ok(page.new_start_page_token);
        }
        token = page.next_page_token;
    }
}

/// Asks for one file by id, which is never stale, and takes the answer in.
pub(super) fn refresh(work: Work<'_>, id: &str) -> Step<Option<Node>> {
    let file = api::found(work.api.get::<File>(Cost::Get, &format!("/drive/v3/files/{id}"), &[("fields", FIELDS)]))?;
    let mut index = work.index();
    if file.is_none() {
        index.nodes.set(id, None);
    }
    Ok(file.map(|file| index.learn(file)))
}

pub(super) fn catch_up(work: Work<'_>, roots: &[String]) -> Result<()> {
    let account = work.api.credentials.fingerprint();
    let cursor = work.index().cursor().filter(|cursor| cursor.account == account).map(|cursor| cursor.token.clone());
    let (token, doubted) = match cursor.map(|cursor| follow(work, &cursor)) {
        Some(Ok(followed)) => followed,
        // Drive no longer knows the cursor.
        None | Some(Err(Stop::NotFound | Stop::Blocked(_))) => list_all(work)?,
        Some(Err(stop)) => return Err(stop.into()),
    };
    // Of files that matter here, a deletion is believed only once it is confirmed by id.
    let (ours, others): (Vec<_>, Vec<_>) = doubted.into_iter().partition(|(id, _)| is_below(work, id, roots));
    api::all(&ours, |(id, _)| refresh(work, id).map(drop))?;
    let mut index = work.index();
    for (id, file) in others {
        match file {
            Some(file) => _ = index.learn(file),
            None => index.nodes.set(&id, None),
        }
    }
    index.set_cursor(token, account);
    Ok(())
}

/// Files that seem to be gone, with what Drive said of those that are only in the trash.
type Doubted = Vec<(String, Option<File>)>;

fn follow(work: Work<'_>, cursor: &str) -> Step<(String, Doubted)> {
    let fields = format!("nextPageToken,newStartPageToken,changes(fileId,removed,file({FIELDS}))");
    let (mut doubted, mut seen) = (Vec::new(), HashSet::new());
    let next = pages(
        work.api,
        "/drive/v3/changes",
        &[("fields", &fields), ("includeRemoved", "true")],
        Some(cursor),
        |change: Change| {
            let Some(id) = change.file_id.filter(|id| wire::is_id(id)) else { return false };
            let mut index = work.index();
            let was_alive = index.nodes.get(&id).is_some_and(|node| !node.was_trashed);
            match change.file {
                Some(file) if !(was_alive && file.is_in_trash()) => _ = index.learn(file),
                file => doubted.push((id.clone(), file)),
            }
            seen.insert(id)
        },
    )?;
    Ok((next.ok_or_else(|| api::passing("its change feed ended without a cursor"))?, doubted))
}

fn list_all(work: Work<'_>) -> Step<(String, Doubted)> {
    // Taken first, so that the feed covers whatever changes while the list is read.
    let start: Page<File> = work.api.get(Cost::Get, "/drive/v3/changes/startPageToken", &[])?;
    let (fields, mut seen) = (format!("nextPageToken,incompleteSearch,files({FIELDS})"), HashSet::new());
    pages(work.api, "/drive/v3/files", &[("fields", &fields)], None, |file: File| {
        (work.host.tick)();
        let is_new = seen.insert(file.id.clone());
        work.index().learn(file);
        is_new
    })?;
    let unlisted = work.index().nodes.keys().filter(|id| !seen.contains(*id)).map(|id| (id.clone(), None)).collect();
    Ok((start.new_start_page_token.ok_or_else(|| api::passing("it gave no cursor for its change feed"))?, unlisted))
}

fn is_below(work: Work<'_>, id: &str, roots: &[String]) -> bool {
    let index = work.index();
    let lineage = std::iter::successors(Some(id), |id| index.nodes.get(*id).map(|node| node.parent.as_str()));
    lineage.take(2 * MAX_DEPTH).any(|id| roots.iter().any(|root| root == id))
}
