//! The binary attachments that a remote has kept beside its packs, since a push replaced or deleted them.
//!
//! The provider puts them there. They go when no version names them any more.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use memsync_providers::{Hash, Privacy, Result, attachment_in_object, object_for_attachment};

use super::{Packs, format};
use crate::lineage::{Node, VersionId};
use crate::state::Owner;

fn hashes<'n>(versions: impl IntoIterator<Item = &'n Node>) -> HashSet<Hash> {
    versions.into_iter().filter_map(Node::content).map(|content| content.hash).collect()
}

impl Packs<'_, '_> {
    /// Gets these attachments into the store, as far as the remote has kept them.
    pub fn fetch_attachments(&mut self, wanted: &[Hash]) -> Result<()> {
        self.context.with_host(Owner::Remote(self.remote), |host| self.storage.read_attachments(host, wanted))
    }

    fn kept_attachments(&mut self) -> Result<HashSet<Hash>> {
        Ok(self.storage.list()?.iter().filter_map(|object| attachment_in_object(&object.name)).collect())
    }

    fn delete_attachments<'h>(&mut self, unwanted: impl IntoIterator<Item = &'h Hash>) -> Result<()> {
        let names = Vec::from_iter(unwanted.into_iter().copied().map(object_for_attachment));
        if names.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(names.iter().map(String::as_str));
        self.context.with_host(Owner::Remote(self.remote), |host| self.storage.delete(host, &names))
    }

    /// Deletes the attachments that only these versions name. Call it while their packs are still there.
    pub(super) fn drop_attachments_of(&mut self, dropped: &HashSet<VersionId>) -> Result<()> {
        if dropped.is_empty() {
            return Ok(());
        }
        let versions = self.context.state.ancestry().attachments(self.remote)?;
        let (going, staying): (Vec<&Node>, Vec<&Node>) = versions.iter().partition(|node| dropped.contains(&node.id));
        self.drop_attachments(&hashes(going), &staying)
    }

    /// Deletes these attachments, unless one of the versions that stay has the same content.
    pub(super) fn drop_attachments(&mut self, unwanted: &HashSet<Hash>, staying: &[&Node]) -> Result<()> {
        let (unwanted, kept) = (unwanted - &hashes(staying.iter().copied()), self.kept_attachments()?);
        self.delete_attachments(unwanted.intersection(&kept))
    }

    /// Deletes the attachments that no version has named since before `cutoff`, such as the loser of a conflict
    /// that nobody had pushed.
    pub(super) fn drop_unnamed_attachments(&mut self, now: Timestamp, cutoff: Timestamp) -> Result<()> {
        let (state, key) = (self.context.state, self.remote.key("unnamed"));
        let known = state.ancestry().packs(self.remote)?;
        // A pack that could not be read may name any of them.
        if self.storage.list()?.iter().any(|one| format::is_pack_name(&one.name) && !known.contains_key(&one.name)) {
            return Ok(());
        }
        let earlier: BTreeMap<Hash, Timestamp> = state.load(&key)?;
        let unnamed = &self.kept_attachments()? - &hashes(&state.ancestry().attachments(self.remote)?);
        let since = unnamed.into_iter().map(|hash| (hash, earlier.get(&hash).copied().unwrap_or(now)));
        let (due, waiting): (BTreeMap<_, _>, BTreeMap<_, _>) = since.partition(|(_, since)| *since < cutoff);
        self.delete_attachments(due.keys())?;
        state.save(&key, &waiting)
    }

    pub(super) fn restrict_attachments(&mut self, path: &str, privacy: Privacy) -> Result<()> {
        let versions = self.context.state.ancestry().within(self.remote, path)?;
        for hash in hashes(versions.iter().filter(|node| node.path.is_binary_attachment())) {
            self.storage.restrict_object(&object_for_attachment(hash), privacy)?;
        }
        Ok(())
    }
}
