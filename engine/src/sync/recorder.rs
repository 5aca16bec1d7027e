//! Gives each version that a sync meets its place in the ancestry, and draws on that before planning.
//!
//! No table says which version a file here is. It descends from each of its baselines, and a baseline is the
//! newest version with that content on its remote.

use jiff::Timestamp;
use memsync_providers::{Attributes, Change, Hash, RelPath, Result};

use crate::files::Write;
use crate::lineage::{Ancestor, Compared, Details, Graph, Node, VersionId};
use crate::model::{Action, Side};
use crate::state::{Event, RemoteId, Sending, State};
use crate::sync::observed::Observed;
use crate::sync::pending::Renames;

pub(super) struct Recorder<'s> {
    pub state: &'s State,
    pub remote: RemoteId,
    pub machine: String,
    /// Whether versions wait for a pack.
    pub takes_packs: bool,
    /// Whether packs go with commits. No push can cross another there, so what looks like it is a missing record.
    pub is_beside_commits: bool,
}

/// A base that ancestry offers in place of the baseline.
pub(super) struct Rebase {
    pub path: RelPath,
    pub ancestor: Ancestor,
}

impl Recorder<'_> {
    /// The files that differ and have changed on the remote, where ancestry knows a better base.
    pub fn better_bases(&self, observed: &Observed) -> Result<Vec<Rebase>> {
        let mut found = Vec::new();
        for path in observed.changed_there().map(|(path, _)| path).chain(observed.gone_from(Side::There)) {
            let [here, there] = Side::BOTH.map(|side| observed.sides[side].file(path).map(|file| file.hash));
            let baseline = observed.baseline.get(path).copied();
            if here == there {
                continue;
            } else if here.or(baseline).is_none() {
                // On first contact, files that only one side has are copied.
                if !observed.baseline.is_empty() && self.was_deleted_here(path, there)? {
                    let ancestor = Ancestor { content: observed.sides.there.file(path), passed_over: Vec::new() };
                    found.push(Rebase { path: path.clone(), ancestor });
                }
                continue;
            }
            let mut graph = self.state.ancestry().graph(path)?;
            let others = self.other_ancestors(&mut graph, path)?;
            if let Some(ancestor) = graph.ancestor(self.remote, Compared { baseline, here, there }, &others)
                && ancestor.content.map(|content| content.hash) != baseline
                && (ancestor.passed_over.is_empty() || !self.is_beside_commits)
            {
                for id in &ancestor.passed_over {
                    self.state.ancestry().add_passed_over(path, *id)?;
                }
                found.push(Rebase { path: path.clone(), ancestor });
            }
        }
        Ok(found)
    }

    /// Whether a file that is new on this remote is a version which came and went here through another.
    /// If it were pulled, it would run round a ring of remotes ahead of its deletion.
    fn was_deleted_here(&self, path: &RelPath, there: Option<Hash>) -> Result<bool> {
        if !self.state.timeline().was_synced(path)? {
            return Ok(false);
        }
        let graph = self.state.ancestry().graph(path)?;
        Ok(graph.is_replaced_by(self.remote, there, &self.other_deletions(&graph, path)?))
    }

    /// The deletions on other remotes with which the workspace has no version of the file in common.
    fn other_deletions(&self, graph: &Graph<RemoteId>, path: &RelPath) -> Result<Vec<VersionId>> {
        let mut deletions = Vec::from_iter(graph.deletions().filter(|(remote, _)| *remote != self.remote));
        if !deletions.is_empty() {
            let baselines = self.state.manifest().other_baselines(self.remote, path)?;
            deletions.retain(|(remote, _)| baselines.iter().all(|(other, _)| other != remote));
        }
        Ok(graph.newest(deletions.into_iter().map(|(_, id)| id)))
    }

    /// Takes in a write that was made.
    pub fn record(&self, write: &Write, renames: &Renames, now: Timestamp) -> Result<()> {
        if let [new, old] = &write.events[..]
            && renames.to(&new.path).is_some()
        {
            return self.record_followed(new, old, write.recorded, now);
        }
        let old_path = if let Change::Move { from, .. } = &write.change { Some(from) } else { None };
        for event in &write.events {
            if event.action == Action::Pushed {
                self.pushed(event, old_path.filter(|old| **old != event.path), write.recorded, now)?;
            } else {
                self.found(event, write.recorded)?;
            }
        }
        Ok(())
    }

    /// Takes in a move that followed the other side's rename. Its text and its baseline are not the file here, so
    /// they say nothing of what that descends from.
    fn record_followed(&self, new: &Event, old: &Event, attributes: Attributes, now: Timestamp) -> Result<()> {
        if new.action != Action::Pushed {
            return self.found(old, Attributes::default());
        }
        self.pushed_alone(new, Some(&old.path), attributes, now)?;
        self.pushed(old, None, Attributes::default(), now)
    }

    /// Takes in a push that landed although its run, at `time`, never learned of it. The file here may have
    /// met other remotes since, so their baselines say nothing of it.
    pub fn record_landed(&self, event: &Event, old_path: Option<&RelPath>, time: Timestamp) -> Result<()> {
        let mut graph = self.state.ancestry().graph(&event.path)?;
        let replaced = self.replaced(&mut graph, event, old_path)?;
        if graph.has_push(self.remote, &replaced, event.after) {
            return Ok(());
        }
        self.pushed_alone(event, old_path, Attributes::default(), time)
    }

    /// Whoever pushes a file before the record of its earlier deletion has arrived may repeat the id of its first
    /// version. History would then say that the file is gone. `deleted` are the paths of records that just came.
    pub fn record_recreated(&self, observed: &Observed, deleted: &[RelPath]) -> Result<()> {
        for path in deleted {
            let Some(file) = observed.sides.there.file(path) else { continue };
            let Some(time) = self.state.timeline().created_at(path, file.hash, self.remote)? else { continue };
            let graph = self.state.ancestry().graph(path)?;
            let heads = graph.heads(self.remote);
            let is_earlier_deletion =
                |id: &VersionId| graph.node(*id).is_some_and(|head| head.has(None) && head.time() <= Some(time));
            let attributes = self.state.ancestry().attributes(path, file.hash)?;
            if heads.iter().all(is_earlier_deletion)
                && let Some(details) = self.details(Some(file.hash), Some(&self.machine), attributes, time)?
            {
                self.add(&graph, Node::new(path.clone(), heads, details))?;
            }
        }
        Ok(())
    }

    /// The versions that will be due once `writes` are made. It records nothing, since they may yet fail.
    pub fn due_after<'w>(&self, mut writes: impl Iterator<Item = &'w Write>, renames: &Renames) -> Result<Vec<Node>> {
        let now = Timestamp::now();
        self.state.try_out(|| {
            writes.try_for_each(|write| self.record(write, renames, now))?;
            self.state.ancestry().due(self.remote)
        })
    }

    /// Takes in that the remote has what has become the baseline. If it is not on record, it becomes a child of
    /// the last version known there.
    pub fn found(&self, event: &Event, attributes: Attributes) -> Result<()> {
        let (path, hash) = (&event.path, event.base_after);
        if hash == event.base_before {
            return Ok(());
        }
        let mut graph = self.state.ancestry().graph(path)?;
        let recorded = graph.newest_with(self.remote, hash);
        let before = event.base_before.map(|hash| graph.newest_with(self.remote, Some(hash))).unwrap_or_default();
        let past = graph.with_ancestors(before);
        if recorded.iter().any(|id| !past.contains(id)) {
            return Ok(());
        }
        let parents = match event.base_before {
            Some(before) => {
                self.vouched_baseline(&mut graph, self.remote, path, before)?;
                graph.parents_of_found(self.remote)
            }
            // Nothing says that a file which is new here was made from any version on record.
            None => graph.newest_with(self.remote, None),
        };
        let Some(details) = self.details(hash, None, attributes, Timestamp::now())? else { return Ok(()) };
        self.add(&graph, Node::new(path.clone(), parents, details))
    }

    fn pushed(&self, event: &Event, old_path: Option<&RelPath>, attributes: Attributes, now: Timestamp) -> Result<()> {
        let path = &event.path;
        let mut graph = self.state.ancestry().graph(path)?;
        let mut parents = self.replaced(&mut graph, event, old_path)?;
        if event.before.is_none() {
            if graph.has_push(self.remote, &parents, event.after) && self.was_sent_ahead(&graph)? {
                return Ok(());
            }
            // It may have been there before, and the record of its deletion be late or missing.
            parents.extend(graph.newest_with(self.remote, event.after));
            parents.extend(self.other_deletions(&graph, path)?);
        }
        parents.extend(self.other_ancestors(&mut graph, path)?);
        let Some(details) = self.details(event.after, Some(&self.machine), attributes, now)? else { return Ok(()) };
        let mut details = Details { renamed_from: old_path.cloned(), ..details };

        let mut parents = graph.newest(parents);
        if let [only] = parents[..]
            && let Some(same) = graph.node(only).filter(|node| node.has(event.after))
            && !graph.was_on(self.remote, only)
            && same.parents.iter().all(|id| graph.node(*id).is_some())
        {
            // It came from another remote, and stays the version that it is there.
            parents = same.parents.clone();
            details.machine = same.details.as_ref().and_then(|details| details.machine.clone()).or(details.machine);
        }
        let (mut node, superseded) = (Node::new(path.clone(), parents, details.clone()), graph.superseded(self.remote));
        // Under the id of an older version, it would count as replaced already.
        while superseded.contains(&node.id) {
            node = Node::new(path.clone(), vec![node.id], details.clone());
        }
        self.add(&graph, node)?;
        self.state.ancestry().clear_passed_over(path)
    }

    /// Notes that a first push puts its files on record at `now`, before they are there.
    pub fn start_ahead(&self, now: Timestamp) -> Result<()> {
        self.state.set_meta(&self.remote.key("ahead"), &now.to_string())
    }

    fn was_sent_ahead(&self, graph: &Graph<RemoteId>) -> Result<bool> {
        let ahead: Option<Timestamp> = self.state.meta(&self.remote.key("ahead"))?.and_then(|time| time.parse().ok());
        Ok(graph.on(self.remote).all(|node| node.time() <= ahead))
    }

    /// Records a push as the child of what it replaced on this remote, and of nothing else.
    fn pushed_alone(
        &self,
        event: &Event,
        old_path: Option<&RelPath>,
        attributes: Attributes,
        time: Timestamp,
    ) -> Result<()> {
        let mut graph = self.state.ancestry().graph(&event.path)?;
        let parents = self.replaced(&mut graph, event, old_path)?;
        let Some(details) = self.details(event.after, Some(&self.machine), attributes, time)? else { return Ok(()) };
        self.add(&graph, Node::new(event.path.clone(), parents, Details { renamed_from: old_path.cloned(), ..details }))
    }

    /// The versions on this remote that a push took the place of.
    fn replaced(
        &self,
        graph: &mut Graph<RemoteId>,
        event: &Event,
        old_path: Option<&RelPath>,
    ) -> Result<Vec<VersionId>> {
        if let Some(replaced) = event.before {
            return self.baseline_versions(graph, self.remote, &event.path, replaced);
        }
        let mut replaced = graph.newest_with(self.remote, None);
        if let Some((old, moved)) = old_path.zip(event.after) {
            replaced.extend(self.baseline_versions(&mut self.state.ancestry().graph(old)?, self.remote, old, moved)?);
        }
        Ok(replaced)
    }

    /// Puts on record the files that were synced before there was any.
    pub fn adopt_baselines(&self, observed: &Observed, renames: &Renames) -> Result<()> {
        for (path, hash) in observed.baseline.iter() {
            let is_there = observed.sides.there.file(path).is_some_and(|file| file.hash == *hash);
            // One that is only shown at this path goes on record when the rename is followed.
            if is_there && observed.rules.excludes(path).is_none() && renames.to(path).is_none() {
                self.baseline_versions(&mut self.state.ancestry().graph(path)?, self.remote, path, *hash)?;
            }
        }
        Ok(())
    }

    /// The versions that the file here descends from, besides its baseline with this remote.
    fn other_ancestors(&self, graph: &mut Graph<RemoteId>, path: &RelPath) -> Result<Vec<VersionId>> {
        let mut ancestors = self.state.ancestry().passed_over(path)?;
        // The others went with a remote that was reset, and would leave a gap in this one's history.
        ancestors.retain(|id| graph.node(*id).is_some());
        let baselines = self.state.manifest().other_baselines(self.remote, path)?;
        if !baselines.is_empty() && !self.state.timeline().was_undone(path, self.remote)? {
            for (remote, hash) in baselines {
                ancestors.extend(self.vouched_baseline(graph, remote, path, hash)?);
            }
        }
        Ok(ancestors)
    }

    /// Like `baseline_versions`, but it adds only what predates the record. Around a rename, a baseline may be a
    /// version that the remote never had under this path.
    fn vouched_baseline(
        &self,
        graph: &mut Graph<RemoteId>,
        remote: RemoteId,
        path: &RelPath,
        hash: Hash,
    ) -> Result<Vec<VersionId>> {
        if graph.on(remote).next().is_some() || self.state.timeline().came_with_move(path, hash)? {
            return Ok(graph.newest_with(remote, Some(hash)));
        }
        self.baseline_versions(graph, remote, path, hash)
    }

    /// The versions that a baseline stands for. One that is not on record is put there, with no parent.
    fn baseline_versions(
        &self,
        graph: &mut Graph<RemoteId>,
        remote: RemoteId,
        path: &RelPath,
        hash: Hash,
    ) -> Result<Vec<VersionId>> {
        let recorded = graph.newest_with(remote, Some(hash));
        if !recorded.is_empty() {
            return Ok(recorded);
        }
        let since = self.state.timeline().synced_at(path, hash)?.unwrap_or_else(Timestamp::now);
        let Some(details) = self.details(Some(hash), None, Attributes::default(), since)? else {
            return Ok(Vec::new());
        };
        let node = Node::new(path.clone(), Vec::new(), details);
        let sending = if remote == self.remote { self.sending() } else { Sending::Due };
        self.state.ancestry().add(remote, &node, sending)?;
        graph.add(remote, node.clone());
        Ok(vec![node.id])
    }

    /// `None` if the content is no longer in the store.
    fn details(
        &self,
        hash: Option<Hash>,
        machine: Option<&str>,
        attributes: Attributes,
        time: Timestamp,
    ) -> Result<Option<Details>> {
        let content = self.state.contents().described(hash)?;
        let attributes = if content.is_some() { attributes } else { Attributes::default() };
        let details = Details { content, renamed_from: None, machine: machine.map(String::from), time, attributes };
        Ok((content.is_some() == hash.is_some()).then_some(details))
    }

    /// The remote learns of ancestors that it never had by their ids alone.
    fn add(&self, graph: &Graph<RemoteId>, node: Node) -> Result<()> {
        for ancestor in graph.missing_from(self.remote, &node.parents) {
            self.state.ancestry().add(self.remote, &Node { details: None, ..ancestor.clone() }, self.sending())?;
        }
        self.state.ancestry().add(self.remote, &node, self.sending())
    }

    fn sending(&self) -> Sending {
        if self.takes_packs { Sending::Due } else { Sending::Never }
    }
}
