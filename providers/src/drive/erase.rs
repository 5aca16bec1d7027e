//! Deletes files from Drive's trash for good, which takes their revisions along.
//!
//! It deletes no folder, since that would take files with it that the app cannot see.

use std::collections::HashSet;

use super::index::{Index, NodeKind};
use super::storage::delete_object;
use super::{Context, api, feed};
use crate::path::nfc;
use crate::{IsUnwanted, Result};

pub(super) fn erase(context: Context<'_>, roots: &[String], is_unwanted: &IsUnwanted<'_>) -> Result<()> {
    let ids = unwanted_in_trash(&context.index(), roots, is_unwanted);
    // Someone may just have taken it out of the trash.
    api::all(&ids, |id| match feed::refresh(context, id)? {
        Some(node) if node.is_in_trash => delete_object(context, id),
        _ => Ok(()),
    })
}

fn unwanted_in_trash(index: &Index, roots: &[String], is_unwanted: &IsUnwanted<'_>) -> Vec<String> {
    let (children, mut visited, mut found) = (index.children_where(|_, _| true), HashSet::new(), Vec::new());
    // Each folder with its path, and whether it is in the trash. The feed need not say so of its files.
    let mut queue = Vec::from_iter(roots.iter().map(|root| (root.as_str(), String::new(), false)));
    while let Some((folder, prefix, is_in_trash)) = queue.pop() {
        for (id, node) in children.get(folder).into_iter().flatten().filter(|(id, _)| visited.insert(*id)) {
            let (path, is_in_trash) = (format!("{prefix}{}", nfc(&node.name)), is_in_trash || node.was_trashed);
            match &node.kind {
                NodeKind::Folder => queue.push((*id, path + "/", is_in_trash)),
                NodeKind::File(blob) if is_in_trash && is_unwanted(&path, blob.hash) => found.push((*id).to_owned()),
                _ => {}
            }
        }
    }
    found
}
