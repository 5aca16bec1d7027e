//! The versions of one path on all remotes, and the questions that ancestry answers.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use memsync_providers::Hash;

use crate::lineage::{Node, VersionId};

pub(super) type Ids = HashSet<VersionId>;

/// `R` names a remote.
pub(crate) struct Graph<R> {
    rows: Vec<(R, Node)>,
    /// For each id, the row that says most about it.
    best: HashMap<VersionId, usize>,
}

impl<R: Copy + PartialEq> Graph<R> {
    pub fn new(rows: Vec<(R, Node)>) -> Graph<R> {
        let mut graph = Graph { rows: Vec::with_capacity(rows.len()), best: HashMap::new() };
        for (remote, node) in rows {
            graph.add(remote, node);
        }
        graph
    }

    pub fn add(&mut self, remote: R, node: Node) {
        // Only the parents of a whole version are vouched for by its id.
        if self.node(node.id).is_none_or(|known| known.details.is_none() || (node.was_pushed() && !known.was_pushed()))
        {
            self.best.insert(node.id, self.rows.len());
        }
        self.rows.push((remote, node));
    }

    pub fn node(&self, id: VersionId) -> Option<&Node> {
        Some(&self.rows[*self.best.get(&id)?].1)
    }

    /// Whether the version is known to have this content, where `None` is a deletion.
    pub fn has(&self, id: VersionId, hash: Option<Hash>) -> bool {
        self.node(id).is_some_and(|node| node.has(hash))
    }

    /// Whether a machine has pushed any of them.
    pub fn has_pushed<'a>(&self, ids: impl IntoIterator<Item = &'a VersionId>) -> bool {
        ids.into_iter().any(|id| self.node(*id).is_some_and(Node::was_pushed))
    }

    /// Each deletion, with a remote that it was made on.
    pub fn deletions(&self) -> impl Iterator<Item = (R, VersionId)> {
        self.rows.iter().filter(|(_, node)| node.has(None)).map(|(remote, node)| (*remote, node.id))
    }

    /// Whether the file on `remote`, with this content, was pushed there as a version that `later` descend from.
    pub fn is_replaced_by(&self, remote: R, hash: Option<Hash>, later: &[VersionId]) -> bool {
        let (heads, past) = (self.heads(remote), self.with_ancestors(later.iter().copied()));
        let file = Vec::from_iter(self.on(remote).filter(|node| heads.contains(&node.id) && node.has(hash)));
        !file.is_empty() && file.iter().all(|node| node.was_pushed() && past.contains(&node.id))
    }

    pub fn was_on(&self, remote: R, id: VersionId) -> bool {
        self.on(remote).any(|node| node.id == id)
    }

    /// The versions from which one on `remote` descends.
    pub fn superseded(&self, remote: R) -> Ids {
        self.with_ancestors(self.on(remote).flat_map(|node| node.parents.iter().copied()))
    }

    /// The versions that have been on `remote`.
    pub fn on(&self, remote: R) -> impl Iterator<Item = &Node> {
        self.rows.iter().filter(move |(other, node)| *other == remote && node.details.is_some()).map(|(_, node)| node)
    }

    /// `ids` and all their ancestors, without going past those for which `stops_at` is true.
    pub(super) fn walk(&self, ids: impl IntoIterator<Item = VersionId>, stops_at: impl Fn(VersionId) -> bool) -> Ids {
        let (mut seen, mut next) = (Ids::new(), Vec::from_iter(ids));
        while let Some(id) = next.pop() {
            if seen.insert(id) && !stops_at(id) {
                next.extend(self.node(id).into_iter().flat_map(|node| &node.parents));
            }
        }
        seen
    }

    /// `ids` and all their ancestors.
    pub fn with_ancestors(&self, ids: impl IntoIterator<Item = VersionId>) -> Ids {
        self.walk(ids, |_| false)
    }

    /// `ids` and their ancestors, back to where the file was created or got this path.
    pub fn since_creation(&self, ids: Vec<VersionId>) -> Vec<&Node> {
        let is_start = |id| self.node(id).is_some_and(|node| node.has(None) || node.renamed_from().is_some());
        self.walk(ids, is_start).into_iter().filter_map(|id| self.node(id)).collect()
    }

    /// Those of `ids` that are no ancestor of another, in order.
    pub fn newest(&self, ids: impl IntoIterator<Item = VersionId>) -> Vec<VersionId> {
        let mut ids = BTreeSet::from_iter(ids);
        if ids.len() > 1 {
            let older =
                self.with_ancestors(ids.iter().filter_map(|id| self.node(*id)).flat_map(|node| node.parents.clone()));
            ids.retain(|id| !older.contains(id));
        }
        ids.into_iter().collect()
    }

    /// The versions on `remote` that none there has replaced.
    pub fn heads(&self, remote: R) -> Vec<VersionId> {
        self.newest(self.on(remote).map(|node| node.id))
    }

    /// The versions with this content that were pushed to `remote`, and that none there has replaced.
    pub fn unreplaced_pushes(&self, remote: R, hash: Hash) -> Vec<VersionId> {
        // A file that came before its pack was put on record as found, with parents that were only a guess.
        let pushed: HashSet<Hash> =
            self.on(remote).filter(|node| node.was_pushed()).filter_map(|node| Some(node.content()?.hash)).collect();
        let is_guess =
            |node: &Node| !node.was_pushed() && node.content().is_some_and(|file| pushed.contains(&file.hash));
        let heads = self.newest(self.on(remote).filter(|node| !is_guess(node)).map(|node| node.id));
        let pushes = self.on(remote).filter(|node| node.was_pushed() && node.has(Some(hash)));
        pushes.map(|node| node.id).filter(|id| heads.contains(id)).collect()
    }

    /// Whether a push of this content over `replaced` is on record as a head of `remote`. The loser of two
    /// crossed pushes stays a head, so content alone does not tell.
    pub fn has_push(&self, remote: R, replaced: &[VersionId], hash: Option<Hash>) -> bool {
        let heads = self.heads(remote);
        let mut same = self.on(remote).filter(|node| heads.contains(&node.id) && node.has(hash) && node.was_pushed());
        same.any(|node| self.with_ancestors([node.id]).is_superset(&replaced.iter().copied().collect()))
    }

    /// The newest versions on `remote` with this content, where `None` is a deletion.
    pub fn newest_with(&self, remote: R, hash: Option<Hash>) -> Vec<VersionId> {
        self.newest(self.on(remote).filter(|node| node.has(hash)).map(|node| node.id))
    }

    /// What the path was on `remote` at `time`. Ancestry decides before any clock does.
    pub fn at(&self, remote: R, time: Timestamp) -> Option<&Node> {
        let by_then = || self.on(remote).filter(move |node| node.time() <= Some(time));
        let newest = self.newest(by_then().map(|node| node.id));
        by_then().filter(|node| newest.contains(&node.id)).max_by_key(|node| (node.time(), node.id))
    }

    /// The versions on `remote`, each after its ancestors and otherwise by time.
    pub fn oldest_first(&self, remote: R) -> Vec<&Node> {
        let mut next: Vec<(&Node, bool)> = self.on(remote).map(|node| (node, false)).collect();
        next.sort_by_key(|(node, _)| Reverse((node.time(), node.id)));
        let there: Ids = next.iter().map(|(node, _)| node.id).collect();
        let (mut seen, mut ordered) = (Ids::new(), Vec::new());
        while let Some((node, are_parents_done)) = next.pop() {
            if are_parents_done {
                ordered.extend(there.contains(&node.id).then_some(node));
            } else if seen.insert(node.id) {
                next.push((node, true));
                next.extend(node.parents.iter().filter_map(|id| Some((self.node(*id)?, false))));
            }
        }
        ordered
    }

    /// Whether a version after `time` has a parent that is not known, which may have been the file then.
    pub fn has_gap_after(&self, remote: R, time: Timestamp) -> bool {
        let mut later = self.on(remote).filter(|node| node.time() > Some(time) && node.renamed_from().is_none());
        later.any(|node| node.parents.iter().any(|id| self.node(*id).is_none()))
    }

    /// Whether the first version on `remote` is known to be where the file began there.
    pub fn starts_at_creation(&self, remote: R) -> bool {
        self.oldest_first(remote).first().is_none_or(|first| {
            first.renamed_from().is_some()
                || (first.was_pushed() && first.parents.iter().all(|id| self.node(*id).is_some()))
        })
    }

    /// The ancestors of `ids` that `remote` has not even by id.
    pub fn missing_from(&self, remote: R, ids: &[VersionId]) -> Vec<&Node> {
        let there: Ids = self.rows.iter().filter(|(other, _)| *other == remote).map(|(_, node)| node.id).collect();
        let missing =
            self.walk(ids.iter().copied(), |id| there.contains(&id)).into_iter().filter(|id| !there.contains(id));
        missing.filter_map(|id| self.node(id)).collect()
    }
}
