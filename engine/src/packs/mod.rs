//! The history that a remote keeps beside its files, as packs that never change.
//!
//! A push adds a pack, and a reader takes the union of all. So writers need no lock and no clock.

mod attachments;
mod compact;
mod format;
mod purge;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use memsync_providers::{Content, Hash, MAX_FILE_SIZE, Object, Privacy, RelPath, Result, Storage, Store};
use rayon::prelude::*;

use self::format::{Damage, Effort, Listed};
use crate::context::Context;
use crate::lineage::Node;
use crate::notice::Notice;
use crate::state::{Contents, Owner, PrivatePaths, RemoteId};

/// A push is cut into packs with about this much content, so that it resumes and memory stays flat.
const PACK_SIZE: u64 = 8 << 20;
const PACK_VERSIONS: usize = 10_000;
/// So much content is packed side by side.
const PACKED_AT_ONCE: u64 = 2 * PACK_SIZE;
/// So many bytes of packs are downloaded at once.
const BATCH_SIZE: u64 = 8 << 20;
/// Each may take much memory, if it is hostile.
const UNPACKED_AT_ONCE: usize = 2;
/// After this many damaged packs, one run reads no more.
const MAX_DAMAGED: usize = 20;

/// A pack's name and its bytes.
type Downloaded<'a> = (&'a str, Vec<u8>);

/// What came of reading the packs that were new.
pub(crate) struct News {
    /// Whether all could be read.
    pub is_whole: bool,
    /// The paths of the deletions that they record.
    pub deleted: Vec<RelPath>,
}

/// One remote's packs, for the length of one step.
pub(crate) struct Packs<'a, 's> {
    pub context: Context<'s>,
    pub remote: RemoteId,
    pub address: String,
    pub storage: &'a mut dyn Storage,
}

impl Packs<'_, '_> {
    fn list(&mut self) -> Result<Vec<Object>> {
        let mut packs = self.storage.list()?;
        packs.retain(|pack| format::is_pack_name(&pack.name));
        packs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(packs)
    }

    /// Reads the packs that are new here. `wanted` gives the contents that are worth keeping on the way.
    pub fn catch_up(&mut self, wanted: impl FnOnce() -> Result<HashSet<Hash>>) -> Result<News> {
        let (remote, ancestry) = (self.remote, self.context.state.ancestry());
        let (mut gone, mut new) = (ancestry.packs(remote)?, self.list()?);
        new.retain(|pack| gone.remove(&pack.name).is_none());
        for pack in gone.into_values() {
            ancestry.forget_pack(pack.id)?;
        }
        let mut deleted = Vec::new();
        if new.is_empty() {
            return Ok(News { is_whole: true, deleted });
        }
        let wanted = if self.storage.is_beside_commits() { HashSet::new() } else { wanted()? };
        let is_whole = self.read_into_store(&new, &wanted, &self.context.state.contents(), |name, versions| {
            let nodes = Vec::from_iter(versions.into_iter().map(|listed| listed.node));
            deleted.extend(nodes.iter().filter(|node| node.has(None)).map(|node| node.path.clone()));
            ancestry.add_pack(remote, name, &nodes)
        })?;
        Ok(News { is_whole, deleted })
    }

    /// Gets these contents of these files into the store, as far as packs have them.
    pub fn fetch(&mut self, files: &[(RelPath, Content)]) -> Result<()> {
        let state = self.context.state;
        let (mut names, mut listed) = (HashSet::new(), Vec::new());
        for (path, content) in state.contents().absent(files.iter().cloned())? {
            let packs = state.ancestry().packs_with(self.remote, &path, Some(content.hash))?;
            listed.extend((!packs.is_empty()).then_some((path, content)));
            names.extend(packs);
        }
        if self.storage.is_beside_commits() {
            let owner = Owner::Remote(self.remote);
            self.context.with_host(owner, |host| self.storage.read_from_commits(host, &listed))?;
        } else if !names.is_empty() {
            let wanted = listed.iter().map(|(_, content)| content.hash).collect();
            let packs = Vec::from_iter(self.list()?.into_iter().filter(|pack| names.contains(&pack.name)));
            // Packs that were written before attachments were kept apart hold them too.
            let are_attachments = listed.iter().all(|(path, _)| path.is_binary_attachment());
            let store: &dyn Store = if are_attachments { &state.attachments } else { &state.contents() };
            self.read_into_store(&packs, &wanted, store, |_, _| Ok(()))?;
        }
        Ok(())
    }

    fn read_into_store(
        &mut self,
        packs: &[Object],
        wanted: &HashSet<Hash>,
        store: &dyn Store,
        mut each: impl FnMut(&str, Vec<Listed>) -> Result<()>,
    ) -> Result<bool> {
        let unpack = |(name, bytes): &Downloaded<'_>| {
            format::read(name, bytes, |hash| wanted.contains(&hash), |stream| Ok(store.keep(stream)?.map(drop)))
        };
        self.download(packs, |some| {
            let lists: Vec<_> = some.par_iter().map(unpack).collect::<Result<_>>()?;
            let mut outcomes = Vec::new();
            for ((name, _), list) in some.iter().zip(lists) {
                outcomes.push(match list {
                    Ok(versions) => Ok(each(name, versions)?),
                    Err(damage) => Err(damage),
                });
            }
            Ok(outcomes)
        })
    }

    /// Like `download`, for one pack at a time.
    fn read(
        &mut self,
        packs: &[Object],
        mut each: impl FnMut(&str, &[u8]) -> Result<Result<(), Damage>>,
    ) -> Result<bool> {
        self.download(packs, |some| some.iter().map(|(name, bytes)| each(name, bytes)).collect())
    }

    /// Hands over a few packs at a time, and names those that turn out to be damaged. Returns whether all were read.
    fn download(
        &mut self,
        mut packs: &[Object],
        mut take: impl FnMut(&[Downloaded<'_>]) -> Result<Vec<Result<(), Damage>>>,
    ) -> Result<bool> {
        let (mut damaged, mut is_any_gone) = (0, false);
        while !packs.is_empty() && damaged < MAX_DAMAGED {
            self.context.check_cancelled()?;
            let batch;
            (batch, packs) = packs.split_at(fitting(packs.iter().map(|pack| pack.size), BATCH_SIZE).min(100));
            let mut names: Vec<&str> = batch.iter().map(|pack| pack.name.as_str()).collect();
            // One that is too large fills a batch by itself.
            names.retain(|_| batch[0].size <= MAX_FILE_SIZE);
            let answers = self.context.with_host(Owner::Remote(self.remote), |host| self.storage.get(host, &names))?;
            let (mut downloaded, mut outcomes) = (Vec::new(), Vec::new());
            for (pack, bytes) in batch.iter().zip(answers.into_iter().chain([None])) {
                match bytes {
                    Some(bytes) => downloaded.push((pack.name.as_str(), bytes)),
                    None if pack.size > MAX_FILE_SIZE => outcomes.push((pack.name.as_str(), Err(Damage::Unreadable))),
                    // It is another user's, or it has been compacted and the next listing has what covers it.
                    None => is_any_gone |= pack.privacy.is_none(),
                }
            }
            for some in downloaded.chunks(UNPACKED_AT_ONCE) {
                outcomes.extend(some.iter().map(|(name, _)| *name).zip(take(some)?));
            }
            for (name, outcome) in outcomes {
                if let Err(damage) = outcome {
                    let (address, name, problem) = (self.address.clone(), name.into(), damage.to_string());
                    self.context.notices.add(Notice::DamagedPack { address, name, problem });
                    damaged += 1;
                }
            }
            if !packs.is_empty() {
                self.context.state.commit()?;
            }
        }
        Ok(damaged == 0 && !is_any_gone)
    }

    /// Sends the versions that are due. A pack is as private as the files in it. Returns whether there were any.
    pub fn publish(&mut self, private: &PrivatePaths) -> Result<bool> {
        let (state, store) = (self.context.state, self.context.state.contents());
        let mut groups: BTreeMap<Option<Privacy>, Vec<Node>> = BTreeMap::new();
        for node in state.ancestry().due(self.remote)? {
            let places = node.path.ancestors().chain([node.path.as_str()]);
            groups.entry(places.filter_map(|path| private.get(path).copied()).min()).or_default().push(node);
        }
        for (privacy, nodes) in &groups {
            let parts = cut(nodes, size_of_version, PACK_SIZE, PACK_VERSIONS);
            let size_of_part = |part: &&[Node]| part.iter().map(size_of_version).sum();
            for (round, parts) in cut(&parts, size_of_part, PACKED_AT_ONCE, usize::MAX).into_iter().enumerate() {
                self.context.check_cancelled()?;
                if round > 0 {
                    state.commit()?;
                }
                let packs: Vec<_> = parts.par_iter().map(|part| pack_of(store, part)).collect::<Result<_>>()?;
                for (part, bytes) in parts.iter().zip(packs) {
                    let name = self.put(&bytes, *privacy)?;
                    state.ancestry().add_pack(self.remote, &name, part)?;
                }
            }
        }
        Ok(!groups.is_empty())
    }

    /// Puts packs with no contents. Whether they arrive with their commit, the next `catch_up` tells.
    pub fn put_lists(&mut self, nodes: &[Node]) -> Result<()> {
        for part in nodes.chunks(PACK_VERSIONS) {
            let listed: Vec<Listed> = part.iter().cloned().map(Listed::from).collect();
            self.put(&format::write(&listed, Effort::Quick, |_| Ok(None))?, None)?;
        }
        Ok(())
    }

    /// Returns the new pack's name.
    fn put(&mut self, bytes: &[u8], privacy: Option<Privacy>) -> Result<String> {
        let name = format::name_for(bytes);
        self.context.with_host(Owner::Remote(self.remote), |host| self.storage.put(host, &name, bytes, privacy))?;
        Ok(name)
    }

    /// Makes the earlier versions of a file or a folder as private as it has become.
    pub fn restrict(&mut self, path: &str, privacy: Privacy) -> Result<()> {
        for name in self.context.state.ancestry().packs_with(self.remote, path, None)? {
            self.storage.restrict_object(&name, privacy)?;
        }
        self.restrict_attachments(path, privacy)
    }
}

fn pack_of(store: Contents<'_>, nodes: &[Node]) -> Result<Vec<u8>> {
    let listed: Vec<Listed> = nodes.iter().cloned().map(Listed::from).collect();
    let packed: HashSet<Hash> = nodes.iter().filter_map(Node::packed_content).map(|content| content.hash).collect();
    let open =
        |Content { hash, .. }| (packed.contains(&hash) && store.has(hash)?).then(|| store.open(hash)).transpose();
    format::write(&listed, Effort::Quick, open)
}

fn size_of_version(node: &Node) -> u64 {
    node.packed_content().map_or(0, |content| content.size)
}

/// Cuts `items` into runs that fit into `room`, with at most `most` in each.
fn cut<T>(mut items: &[T], size: impl Fn(&T) -> u64, room: u64, most: usize) -> Vec<&[T]> {
    let mut runs = Vec::new();
    while !items.is_empty() {
        let run;
        (run, items) = items.split_at(fitting(items.iter().take(most).map(&size), room));
        runs.push(run);
    }
    runs
}

/// How many of the first `sizes` fit into `room`. The very first always does.
fn fitting(sizes: impl Iterator<Item = u64>, room: u64) -> usize {
    let (mut count, mut total) = (0, 0);
    for size in sizes {
        total += size;
        if total > room && count > 0 {
            break;
        }
        count += 1;
    }
    count
}
