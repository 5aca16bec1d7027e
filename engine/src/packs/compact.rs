//! Keeps the packs few, and drops the versions that have had their time.
//!
//! It writes one pack that covers others, reads it back, and deletes only the packs that it read. So two
//! machines may compact at once, and a listing may miss a pack, without any version being lost.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use jiff::{SignedDuration, Timestamp};
use memsync_providers::{Content, Error, ErrorKind, Hash, IoContext, Object, Privacy, Result};

use super::format::{self, Effort, Listed, MAX_VERSIONS};
use super::{Packs, fitting};
use crate::exclusions::Revision;
use crate::lineage::VersionId;
use crate::notice::Notice;
use crate::state::{KnownPack, Owner, PackId};

/// So many packs of one size class become one. A version is then rewritten only a few times in its life.
const FAN_IN: usize = 16;
/// Merging packs with more bytes and versions than this gains little.
const FULL: (u64, u64) = (1 << 20, 256);
/// The most that one compaction takes on, packed and unpacked.
const MAX_PACKED: u64 = 48 << 20;
const MAX_UNPACKED: u64 = 256 << 20;
const DAY: SignedDuration = SignedDuration::from_hours(24);

pub(super) type Candidate = (Object, KnownPack);

impl Packs<'_, '_> {
    /// Makes at most one compaction, so that no push waits long.
    pub fn tidy(&mut self, keep_days: u16) -> Result<()> {
        match self.compact(keep_days) {
            // The push does not depend on it, and the history is whole.
            Err(error) if !matches!(error.kind, ErrorKind::Cancelled | ErrorKind::DamagedState) => {
                self.context.notices.add(Notice::NotCompacted { address: self.address.clone(), cause: error.message });
                Ok(())
            }
            compacted => compacted,
        }
    }

    fn compact(&mut self, keep_days: u16) -> Result<()> {
        let known = self.context.state.ancestry().packs(self.remote)?;
        // A pack that failed its check is not known, and so never deleted.
        let mut packs = Vec::from_iter(
            self.list()?.into_iter().filter_map(|pack| known.get(&pack.name).map(|known| (pack, *known))),
        );
        packs.sort_by_key(|(pack, _)| pack.size);
        if self.storage.is_beside_commits() {
            // These have no contents to unpack.
            packs.iter_mut().for_each(|(_, known)| known.size = 0);
        }

        let mut classes: BTreeMap<(u32, Option<Privacy>), Vec<Candidate>> = BTreeMap::new();
        for (pack, known) in packs.iter().filter(|(pack, known)| pack.size < FULL.0 || known.versions < FULL.1) {
            let class = known.versions.max(1).ilog(FAN_IN as u64);
            classes.entry((class, pack.privacy)).or_default().push((pack.clone(), *known));
        }
        let mut crowded = classes.into_values().filter(|class| class.len() >= FAN_IN).map(within_limits);
        match crowded.find(|group| group.len() > 1) {
            Some(group) => self.replace(&group, Omit::Expired(&HashSet::new())).map(drop),
            None => self.expire(packs, keep_days),
        }
    }

    /// Once a day, drops the versions that were replaced more than `keep_days` ago. Age counts up to the
    /// last such day, so that a single run under a clock that is years ahead takes nothing with it.
    fn expire(&mut self, mut packs: Vec<Candidate>, keep_days: u16) -> Result<()> {
        let (state, key, now) = (self.context.state, self.remote.key("expired"), Timestamp::now());
        let last = state.meta(&key)?.and_then(|time| time.parse::<Timestamp>().ok());
        if last.is_some_and(|last| now.duration_since(last).abs() < DAY) {
            return Ok(());
        }
        let Some(cutoff) = last.and_then(|last| last.min(now).checked_sub(DAY * i32::from(keep_days)).ok()) else {
            return state.set_meta(&key, &now.to_string());
        };
        self.drop_unnamed_attachments(now, cutoff)?;
        // This machine must have known the successor that long too, since its own date may be wrong.
        let old = state.ancestry().seen_before(self.remote, cutoff)?;
        let old_enough = old.iter().filter(|(node, _)| node.time().is_none_or(|time| time < cutoff));
        let expired: HashSet<VersionId> = old_enough.flat_map(|(node, _)| node.parents.iter().copied()).collect();
        let affected: HashSet<PackId> =
            old.iter().filter(|(node, _)| expired.contains(&node.id)).map(|(_, pack)| *pack).collect();
        packs.retain(|(_, known)| affected.contains(&known.id));

        let (all, privacy) = (packs.len(), packs.first().and_then(|(pack, _)| pack.privacy));
        packs.retain(|(pack, _)| pack.privacy == privacy);
        let group = within_limits(packs);
        if !group.is_empty() {
            self.replace(&group, Omit::Expired(&expired))?;
        }
        // Any others are for the next push.
        if group.len() == all { state.set_meta(&key, &now.to_string()) } else { Ok(()) }
    }

    /// Replaces packs of equal privacy with one that holds the rest of their versions. Returns whether it could
    /// read, and so replace, them all.
    pub(super) fn replace(&mut self, group: &[Candidate], omit: Omit<'_>) -> Result<bool> {
        let packs: Vec<Object> = group.iter().map(|(pack, _)| pack.clone()).collect();
        let mut spool = Spool::new()?;
        let (mut versions, mut covered) = (Vec::<Listed>::new(), Vec::new());
        self.read(&packs, |name, bytes| {
            // Older packs hold attachments, which their known sizes leave out.
            if spool.size > MAX_UNPACKED {
                return Ok(Ok(()));
            }
            Ok(format::read(name, bytes, |_| true, |stream| spool.add(stream))?.map(|listed| {
                versions.extend(listed);
                covered.push(name.to_owned());
            }))
        })?;
        let mut versions: Vec<Listed> = versions.into_iter().filter_map(|listed| omit.apply(listed)).collect();
        // The fullest and earliest account of each version stays.
        versions.sort_by_key(|Listed { node, .. }| {
            (node.id, node.path.clone(), node.details.is_none(), !node.was_pushed(), node.time())
        });
        versions.dedup_by(|a, b| (a.node.id, &a.node.path) == (b.node.id, &b.node.path));
        // Side by side, a file's versions compress to little more than one.
        versions.sort_by_key(|Listed { node, .. }| (node.path.clone(), node.time()));

        let (state, owner) = (self.context.state, Owner::Remote(self.remote));
        if !versions.is_empty() {
            let bytes = format::write(&versions, Effort::Thorough, |content| spool.open(content))?;
            let name = self.put(&bytes, packs.first().and_then(|pack| pack.privacy))?;
            if self.context.with_host(owner, |host| self.storage.get(host, &[&name]))?.pop() != Some(Some(bytes)) {
                return Err(Error::new(ErrorKind::Io, format!("the pack {name} did not read back as it was written")));
            }
            state.ancestry().add_pack(
                self.remote,
                &name,
                &Vec::from_iter(versions.into_iter().map(|listed| listed.node)),
            )?;
        }
        let names: Vec<&str> = covered.iter().map(String::as_str).collect();
        if let Omit::Expired(expired) = omit {
            self.drop_attachments_of(expired)?;
            self.context.with_host(owner, |host| self.storage.delete(host, &names))?;
        } else {
            self.context.with_host(owner, |host| self.storage.delete_for_good(host, &names))?;
        }
        let mut deleted = group.iter().filter(|(pack, _)| covered.contains(&pack.name));
        deleted.try_for_each(|(_, known)| state.ancestry().forget_pack(known.id))?;
        Ok(covered.len() == group.len())
    }
}

/// What a new pack leaves out.
#[derive(Clone, Copy)]
pub(super) enum Omit<'a> {
    Expired(&'a HashSet<VersionId>),
    Forgotten(&'a HashMap<VersionId, Revision>),
}

impl Omit<'_> {
    fn apply(self, listed: Listed) -> Option<Listed> {
        match self {
            Omit::Expired(expired) => (!expired.contains(&listed.node.id)).then_some(listed),
            Omit::Forgotten(revisions) => match revisions.get(&listed.node.id) {
                Some(revision) => revision.apply(listed.node).map(Listed::from),
                None => Some(listed),
            },
        }
    }
}

/// The first of `packs`, as many as one compaction takes on.
pub(super) fn within_limits(mut packs: Vec<Candidate>) -> Vec<Candidate> {
    let count = fitting(packs.iter().map(|(pack, _)| pack.size), MAX_PACKED)
        .min(fitting(packs.iter().map(|(_, known)| known.size), MAX_UNPACKED))
        .min(fitting(packs.iter().map(|(_, known)| known.versions), MAX_VERSIONS));
    packs.truncate(count.min(2 * FAN_IN));
    packs
}

/// Holds contents in a temporary file between reading and writing, so that memory stays flat.
struct Spool {
    file: File,
    size: u64,
    /// By hash and size both, since a list may lie about either.
    offsets: HashMap<(Hash, u64), u64>,
}

impl Spool {
    fn new() -> Result<Spool> {
        Ok(Spool { file: tempfile::tempfile().cannot("make", "a temporary file")?, size: 0, offsets: HashMap::new() })
    }

    /// The inner error is the stream's.
    fn add(&mut self, stream: &mut dyn Read) -> Result<io::Result<()>> {
        let mut bytes = Vec::new();
        if let Err(error) = stream.read_to_end(&mut bytes) {
            return Ok(Err(error));
        }
        let offset = self.file.seek(SeekFrom::End(0)).cannot("write", "a temporary file")?;
        self.file.write_all(&bytes).cannot("write", "a temporary file")?;
        self.size += bytes.len() as u64;
        self.offsets.insert((Hash::of(&bytes), bytes.len() as u64), offset);
        Ok(Ok(()))
    }

    fn open(&self, content: Content) -> Result<Option<Box<dyn Read + '_>>> {
        let Some(offset) = self.offsets.get(&(content.hash, content.size)) else { return Ok(None) };
        (&self.file).seek(SeekFrom::Start(*offset)).cannot("read", "a temporary file")?;
        Ok(Some(Box::new((&self.file).take(content.size))))
    }
}
