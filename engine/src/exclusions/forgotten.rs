//! Which versions belong to a file that is to be forgotten.
//!
//! All versions of its path do. Of an earlier name only its own do, since other notes may have had that name too.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use memsync_providers::{Hash, RelPath, Result};
use serde::{Deserialize, Serialize};

use super::heard::{Heard, HeardRule};
use super::rule::{Pattern, exact_hash_of};
use crate::lineage::{Details, Node, VersionId};
use crate::state::{RemoteId, State};

const KEY: &str = "forgotten";
/// The most versions that one rule names, so that it fits on the remote.
const MAX_SHARED: usize = 10_000;

/// What this machine has found out about each path that it was told to forget.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ForgetRecords(pub BTreeMap<String, ForgetRecord>);

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ForgetRecord {
    /// The remotes that the person agreed to. On one that is added later, the path may be someone else's.
    pub addresses: BTreeSet<String>,
    pub earlier: BTreeSet<Earlier>,
}

/// A remote, by its name here and its address.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub name: &'a str,
    pub address: &'a str,
}

/// A version under an earlier name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Earlier {
    pub path: RelPath,
    /// `None` if it is on no record.
    pub id: Option<VersionId>,
    /// `None` if only its id is known.
    pub content: Option<Hash>,
}

impl ForgetRecords {
    pub fn load(state: &State) -> Result<ForgetRecords> {
        state.load(KEY)
    }

    pub fn save(&self, state: &State) -> Result<()> {
        state.save(KEY, self)
    }

    pub(super) fn remove(state: &State, path: &str) -> Result<()> {
        let mut records = ForgetRecords::load(state)?;
        records.0.remove(path);
        records.save(state)
    }

    fn get(&self, path: &str, remote: Place<'_>) -> Option<&ForgetRecord> {
        self.0.get(path).filter(|record| record.addresses.contains(remote.address))
    }

    /// What tells the other machines to forget a path. `None` where it is only excluded.
    pub(super) fn pattern(&self, path: &str, remote: Place<'_>) -> Option<Pattern> {
        let ids = self.get(path, remote)?.earlier.iter().filter_map(|version| version.id);
        Some(Pattern::Forgotten { path: exact_hash_of(path), earlier: ids.take(MAX_SHARED).collect() })
    }
}

/// All that one remote's history is to be rid of.
#[derive(Default, Serialize)]
pub(crate) struct Forgotten {
    paths: BTreeSet<Hash>,
    /// Under earlier names. None is a deletion.
    earlier: BTreeSet<VersionId>,
    /// A sync that meets such a content would put it on record again, under a new id.
    contents: BTreeSet<(RelPath, Hash)>,
}

/// What becomes of a version.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Revision {
    Dropped,
    /// Other notes have had its name, and their ancestry needs its id.
    IdOnly,
    /// It stays, and no longer says where it came from.
    WithoutOldName,
}

impl Revision {
    /// What is left of the version.
    pub fn apply(&self, node: Node) -> Option<Node> {
        let details = match self {
            Revision::Dropped => return None,
            Revision::IdOnly => None,
            Revision::WithoutOldName => node.details.map(|details| Details { renamed_from: None, ..details }),
        };
        Some(Node { details, ..node })
    }
}

impl Forgotten {
    /// What this machine must not send. `own` are the paths that it was told to forget.
    pub fn for_sending(state: &State, own: &[String], remote: Place<'_>) -> Result<Forgotten> {
        Forgotten::load(state, own, remote, |_| true)
    }

    /// What it takes out of the packs. Another machine's rule counts only on the remote that still has it.
    pub fn for_purging(state: &State, own: &[String], remote: Place<'_>) -> Result<Forgotten> {
        Forgotten::load(state, own, remote, |heard| heard.is_standing)
    }

    fn load(state: &State, own: &[String], remote: Place<'_>, counts: fn(&HeardRule) -> bool) -> Result<Forgotten> {
        let (mut forgotten, records) = (Forgotten::default(), ForgetRecords::load(state)?);
        for (path, record) in own.iter().filter_map(|path| Some((path, records.get(path, remote)?))) {
            forgotten.paths.insert(exact_hash_of(path));
            for Earlier { path, id, content } in &record.earlier {
                forgotten.earlier.extend(*id);
                forgotten.contents.extend(content.map(|content| (path.clone(), content)));
            }
        }
        for heard in &Heard::load(state)?.rules {
            if heard.remote == remote.name && heard.holds_for(remote.name) && counts(heard) {
                forgotten.add(heard);
            }
        }
        Ok(forgotten)
    }

    fn add(&mut self, heard: &HeardRule) {
        if let Pattern::Forgotten { path, earlier } = &heard.rule.pattern {
            self.paths.insert(*path);
            self.earlier.extend(earlier);
            self.contents.extend(heard.synced.iter().flatten().cloned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn has_path(&self, path: &RelPath) -> bool {
        path.ancestors().chain([path.as_str()]).any(|path| self.paths.contains(&exact_hash_of(path)))
    }

    /// Whether a version is reason to look at the others of its path.
    pub fn may_have(&self, node: &Node) -> bool {
        self.has_path(&node.path) || node.parents.iter().chain([&node.id]).any(|id| self.earlier.contains(id))
    }

    /// The forgotten ones among `nodes`. Under an earlier name, that takes in later edits, up to the deletion.
    pub fn among(&self, nodes: &[Node]) -> HashSet<VersionId> {
        let mut children: HashMap<VersionId, Vec<&Node>> = HashMap::new();
        for node in nodes.iter().filter(|node| node.renamed_from().is_none()) {
            node.parents.iter().for_each(|parent| children.entry(*parent).or_default().push(node));
        }
        let is_found_again = |node: &Node| {
            let is_known = |hash| hash != Hash::EMPTY && self.contents.contains(&(node.path.clone(), hash));
            !node.was_pushed() && node.content().is_some_and(|content| is_known(content.hash))
        };
        let mut next = Vec::from_iter(nodes.iter().filter(|node| is_found_again(node)).map(|node| node.id));
        next.extend(&self.earlier);
        let mut found: HashSet<VersionId> = next.iter().copied().collect();
        while let Some(id) = next.pop() {
            for child in children.get(&id).into_iter().flatten() {
                if found.insert(child.id) && !child.is_deletion() {
                    next.push(child.id);
                }
            }
        }
        found.extend(nodes.iter().filter(|node| self.has_path(&node.path)).map(|node| node.id));
        found
    }

    /// What must change among `nodes`, which are all the versions of their paths.
    pub fn revisions(&self, nodes: &[Node]) -> HashMap<VersionId, Revision> {
        let forgotten = self.among(nodes);
        let in_use: HashSet<&RelPath> =
            nodes.iter().filter(|node| !forgotten.contains(&node.id)).map(|node| &node.path).collect();
        let revision = |node: &Node| match (forgotten.contains(&node.id), in_use.contains(&node.path)) {
            (true, false) => Some(Revision::Dropped),
            (true, true) => node.details.as_ref().map(|_| Revision::IdOnly),
            (false, _) => node.renamed_from().filter(|old| self.has_path(old)).map(|_| Revision::WithoutOldName),
        };
        nodes.iter().filter_map(|node| Some((node.id, revision(node)?))).collect()
    }

    pub fn without(&self, mut nodes: Vec<Node>) -> Vec<Node> {
        if !self.is_empty() {
            let forgotten = self.among(&nodes);
            nodes.retain(|node| !forgotten.contains(&node.id));
        }
        nodes
    }

    /// Drops the forgotten versions that are waiting for a pack.
    pub fn drop_due(&self, state: &State, remote: RemoteId) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let due = state.ancestry().due(remote)?;
        let forgotten = self.among(&due);
        due.iter()
            .filter(|node| forgotten.contains(&node.id))
            .try_for_each(|node| state.ancestry().remove(remote, node))
    }
}

impl Heard {
    /// For each newly heard rule to forget, finds what this machine has of that file under whichever name.
    pub fn look_up_forgotten(&mut self, state: &State, name: &str, remote: RemoteId) -> Result<()> {
        let is_new = |heard: &&mut HeardRule| heard.remote == name && heard.is_forgotten() && heard.synced.is_none();
        let new = Vec::from_iter(self.rules.iter_mut().filter(is_new));
        if new.is_empty() {
            return Ok(());
        }
        let (nodes, baseline) = (state.ancestry().within(remote, "")?, state.manifest().baseline(remote)?);
        for heard in new {
            let (mut forgotten, mut synced) = (Forgotten::default(), BTreeSet::new());
            forgotten.add(heard);
            let ids = forgotten.among(&nodes);
            for node in nodes.iter().filter(|node| ids.contains(&node.id)) {
                let Some(base) = baseline.get(&node.path).copied().filter(|base| node.has(Some(*base))) else {
                    continue;
                };
                if state.ancestry().graph(&node.path)?.newest_with(remote, Some(base)).contains(&node.id) {
                    synced.insert((node.path.clone(), base));
                }
            }
            heard.copies = synced.iter().map(|(path, _)| path.clone()).collect();
            synced.extend(baseline.iter().filter(|(path, _)| forgotten.has_path(path)).cloned());
            heard.synced = Some(synced);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use memsync_providers::{Attributes, Content};

    use super::*;

    fn version(path: &str, text: Option<&str>, parent: Option<&Node>) -> Node {
        let details = Details {
            content: text.map(|text| Content::of(text.as_bytes())),
            renamed_from: parent.map(|parent| parent.path.clone()).filter(|old| old.as_str() != path),
            machine: Some("a".into()),
            time: Timestamp::UNIX_EPOCH,
            attributes: Attributes::default(),
        };
        Node::new(RelPath::new(path).unwrap(), parent.map(|parent| parent.id).into_iter().collect(), details)
    }

    #[test]
    fn another_note_under_the_earlier_name_keeps_its_history() {
        let secret = version("Untitled.md", Some("secret"), None);
        let crossed = version("Untitled.md", Some("secret, edited elsewhere"), Some(&secret));
        let renamed = version("diary/a.md", Some("secret"), Some(&secret));
        let vacated = version("Untitled.md", None, Some(&secret));
        let other = version("Untitled.md", Some("harmless"), Some(&vacated));
        let moved_out = version("public.md", Some("cleaned"), Some(&renamed));
        let similar = version("Diary/a.md", Some("another folder"), None);
        let forgotten =
            Forgotten { paths: [exact_hash_of("diary")].into(), earlier: [secret.id].into(), ..Forgotten::default() };

        // The remote may know the deletion by its id alone.
        let stub = Node { details: None, ..vacated.clone() };
        let nodes = [&secret, &crossed, &renamed, &stub, &other, &moved_out, &similar].map(Node::clone);
        let expected = [
            (secret.id, Revision::IdOnly),
            (crossed.id, Revision::IdOnly),
            (renamed.id, Revision::Dropped),
            (moved_out.id, Revision::WithoutOldName),
        ];
        assert_eq!(forgotten.revisions(&nodes), expected.into());

        let dropped = [(secret.id, Revision::Dropped), (vacated.id, Revision::Dropped)];
        assert_eq!(forgotten.revisions(&[secret, vacated]), dropped.into());
    }
}
