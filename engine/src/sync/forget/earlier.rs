//! Follows a file back through its renames.

use std::collections::{BTreeSet, HashMap, HashSet};

use memsync_providers::{RelPath, Result, is_within};

use crate::exclusions::Earlier;
use crate::lineage::VersionId;
use crate::state::{RemoteId, State};
use crate::sync::pending::Rename;

/// The versions that the files in `path` had under other names, back to where each was created.
/// `pending` are the renames that are on no record yet.
pub(super) fn find(state: &State, remotes: &[RemoteId], path: &str, pending: &[Rename]) -> Result<BTreeSet<Earlier>> {
    let (ancestry, mut found) = (state.ancestry(), BTreeSet::new());
    let mut next: Vec<(RelPath, VersionId)> = Vec::new();
    for remote in remotes {
        for node in ancestry.within(*remote, path)? {
            if let Some(old) = node.renamed_from() {
                next.extend(node.parents.iter().map(|parent| (old.clone(), *parent)));
            }
        }
    }
    for rename in pending.iter().filter(|rename| is_within(&rename.to, path) && !is_within(&rename.from, path)) {
        let graph = ancestry.graph(&rename.from)?;
        for content in [rename.base, Some(rename.left_behind.hash)].into_iter().filter(Option::is_some) {
            found.insert(Earlier { path: rename.from.clone(), id: None, content });
            let ids = remotes.iter().flat_map(|remote| graph.newest_with(*remote, content));
            next.extend(ids.map(|id| (rename.from.clone(), id)));
        }
    }

    let (mut graphs, mut seen) = (HashMap::new(), HashSet::new());
    while let Some((name, id)) = next.pop() {
        if is_within(&name, path) || !seen.insert((name.clone(), id)) {
            continue;
        }
        if !graphs.contains_key(&name) {
            graphs.insert(name.clone(), ancestry.graph(&name)?);
        }
        // What came before a deletion was another file.
        let Some(node) = graphs[&name].node(id).filter(|node| !node.is_deletion()) else { continue };
        for old in node.renamed_from().into_iter().chain([&name]) {
            next.extend(node.parents.iter().map(|parent| (old.clone(), *parent)));
        }
        found.insert(Earlier { path: name, id: Some(id), content: node.content().map(|content| content.hash) });
    }
    Ok(found)
}
