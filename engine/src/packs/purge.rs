//! Takes forgotten files out of the packs, and keeps them out.
//!
//! A compaction that crosses a purge can bring versions back. So each machine that knows of a forgotten file looks
//! at the packs that are new to it, with every push.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use memsync_providers::{Hash, IoContext, Privacy, Result};

use super::compact::{Candidate, Omit, within_limits};
use super::{Packs, format};
use crate::exclusions::{Forgotten, Revision};
use crate::lineage::{Node, VersionId};
use crate::state::{PackId, Sending};

impl Packs<'_, '_> {
    /// Purges if a pack that has not been looked at holds anything forgotten. Returns whether none is left.
    pub fn purge_if_needed(&mut self, forgotten: &Forgotten) -> Result<bool> {
        if forgotten.is_empty() {
            return Ok(true);
        }
        let (state, key) = (self.context.state, self.remote.key("purged"));
        let digest = Some(Hash::of(&serde_json::to_vec(forgotten).cannot("list", "what is forgotten")?));
        let (last_digest, last_pack): (Option<Hash>, PackId) = state.load(&key)?;
        let checked = if last_digest == digest { last_pack } else { PackId::default() };
        let newest = state.ancestry().packs(self.remote)?.values().map(|pack| pack.id).max().unwrap_or_default();
        if newest <= checked {
            return Ok(true);
        }
        let mut suspects = state.ancestry().packed_after(self.remote, checked)?;
        suspects.retain(|(node, _)| forgotten.may_have(node));
        let mut nodes = Vec::new();
        for path in BTreeSet::from_iter(suspects.iter().map(|(node, _)| &node.path)) {
            nodes.extend(state.ancestry().within(self.remote, path)?);
        }
        let revisions = forgotten.revisions(&nodes);
        if suspects.iter().any(|(node, is_in_pack)| *is_in_pack && revisions.contains_key(&node.id)) {
            // The next push looks again, since Git may yet refuse the new packs.
            return self.purge(forgotten, HashSet::new());
        }
        self.revise_rows(&nodes, &revisions)?;
        state.save(&key, &(digest, newest)).map(|()| true)
    }

    /// Reads every pack, since two may hold the same version, and replaces those that hold anything forgotten.
    /// `removed` are the contents of forgotten files, which may be on no record. Returns whether it reached all.
    pub fn purge(&mut self, forgotten: &Forgotten, mut removed: HashSet<Hash>) -> Result<bool> {
        let (ancestry, packs) = (self.context.state.ancestry(), self.list()?);
        let (mut nodes, mut ids_by_pack) = (ancestry.within(self.remote, "")?, HashMap::new());
        self.read(&packs, |name, bytes| {
            Ok(format::read(name, bytes, |_| false, |_| Ok(Ok(())))?.map(|versions| {
                ids_by_pack.insert(name.to_owned(), Vec::from_iter(versions.iter().map(|listed| listed.node.id)));
                nodes.extend(versions.into_iter().map(|listed| listed.node));
            }))
        })?;
        let (revisions, known) = (forgotten.revisions(&nodes), ancestry.packs(self.remote)?);

        let ids = forgotten.among(&nodes);
        let (going, staying): (Vec<&Node>, Vec<&Node>) = nodes.iter().partition(|node| ids.contains(&node.id));
        removed.extend(going.into_iter().filter_map(Node::content).map(|content| content.hash));
        self.drop_attachments(&removed, &staying)?;

        let mut is_complete = !self.storage.is_unreadable();
        let mut groups: BTreeMap<Option<Privacy>, Vec<Candidate>> = BTreeMap::new();
        for pack in packs {
            match ids_by_pack.get(&pack.name).zip(known.get(&pack.name)) {
                Some((ids, known)) if ids.iter().any(|id| revisions.contains_key(id)) => {
                    groups.entry(pack.privacy).or_default().push((pack, *known));
                }
                Some(_) => {}
                None => is_complete = false,
            }
        }
        for mut rest in groups.into_values() {
            while !rest.is_empty() {
                let group = within_limits(rest.clone());
                rest.drain(..group.len());
                is_complete &= self.replace(&group, Omit::Forgotten(&revisions))?;
            }
        }
        if is_complete {
            self.revise_rows(&nodes, &revisions)?;
        }
        Ok(is_complete)
    }

    /// Makes this machine's account of the remote's history agree with the purged packs.
    fn revise_rows(&self, nodes: &[Node], revisions: &HashMap<VersionId, Revision>) -> Result<()> {
        let ancestry = self.context.state.ancestry();
        for node in nodes {
            match revisions.get(&node.id) {
                Some(Revision::Dropped) => ancestry.remove(self.remote, node)?,
                Some(Revision::IdOnly) => {
                    ancestry.remove(self.remote, node)?;
                    ancestry.add(self.remote, &Node { details: None, ..node.clone() }, Sending::Never)?;
                }
                Some(Revision::WithoutOldName) | None => {}
            }
        }
        Ok(())
    }
}
