//! The history that a folder or Drive keeps in packs.

use std::collections::HashSet;

use jiff::Timestamp;
use memsync_providers::{Content, Error, ErrorKind, Hash, Host, RelPath, Result, Snapshot};

use super::record::{Past, Record, RemoteHistory, last_before_deletion, rules_within};
use crate::config::Config;
use crate::context::Context;
use crate::files::Named;
use crate::lineage::{Graph, Node};
use crate::model::Side;
use crate::remotes::Remote;
use crate::scope::{Excluded, Rules};
use crate::state::{NoCache, RemoteId};
use crate::sync::link::{Link, Look};

pub(super) struct Packed<'s> {
    context: Context<'s>,
    config: &'s Config,
    remote: Remote,
    id: RemoteId,
    /// Once the remote has answered, the way to it and its files.
    contact: Option<(Link<'s>, Snapshot)>,
}

impl<'s> Packed<'s> {
    pub fn new(context: Context<'s>, config: &'s Config, remote: &Remote) -> Result<Packed<'s>> {
        let id = context.state.manifest().remote_id(&remote.name)?;
        Ok(Packed { context, config, remote: remote.clone(), id, contact: None })
    }

    /// The graph of each file in `path`, in path order.
    fn graphs(&self, path: &str) -> Result<Vec<(RelPath, Graph<RemoteId>)>> {
        let mut graphs: Vec<(RelPath, Graph<RemoteId>)> = Vec::new();
        for node in self.context.state.ancestry().within(self.id, path)? {
            match graphs.last_mut() {
                Some((path, graph)) if *path == node.path => graph.add(self.id, node),
                _ => graphs.push((node.path.clone(), Graph::new(vec![(self.id, node)]))),
            }
        }
        Ok(graphs)
    }

    /// A binary attachment is kept beside the packs, or is still a plain file, or is in an older pack.
    fn fetch_attachments(&mut self, files: Vec<(RelPath, Content)>) -> Result<()> {
        let Some((link, present)) = self.contact.as_mut().filter(|_| !files.is_empty()) else { return Ok(()) };
        let Some(mut packs) = link.packs() else { return Ok(()) };
        let (state, store) = (self.context.state, self.context.state.contents());
        let hashes = |files: &[(RelPath, Content)]| HashSet::<_>::from_iter(files.iter().map(|file| file.1.hash));
        packs.fetch_attachments(&Vec::from_iter(hashes(&files)))?;

        let files = store.absent(files)?;
        let wanted = hashes(&files);
        let is_wanted = |content: Option<Content>| content.is_some_and(|content| wanted.contains(&content.hash));
        let mut paths = Vec::from_iter(present.entries.paths().filter(|path| is_wanted(present.file(path))).cloned());
        let recorded = state.ancestry().attachments(self.id)?.into_iter().filter(|node| is_wanted(node.content()));
        paths.extend(recorded.map(|node| node.path));
        if !paths.is_empty() {
            read_plain(Link::open(self.context, self.config, &self.remote)?, paths, wanted)?;
        }
        packs.fetch(&files)
    }
}

impl RemoteHistory for Packed<'_> {
    fn remote(&self) -> RemoteId {
        self.id
    }

    fn refresh(&mut self) -> Result<()> {
        if self.contact.is_none() && !self.context.state.is_beside_writer {
            let mut link = Link::open(self.context, self.config, &self.remote)?;
            let files = link.observe(Look::Quick)?.sides.there;
            if files.missing {
                return Err(Error::new(
                    ErrorKind::NeverUsed,
                    format!("nothing has been pushed to {} yet", self.remote.address),
                ));
            }
            self.contact = Some((link, files));
        }
        Ok(())
    }

    fn versions(&mut self, path: &str, _: usize) -> Result<Vec<Record>> {
        let (rules, mut found) = (rules_within(self.context, self.config, path)?, Vec::new());
        for (_, graph) in self.graphs(path)?.iter().filter(|(path, _)| rules.excludes(path).is_none()) {
            // A version that a slow clock dates before its parent still comes after it.
            let mut latest = Timestamp::MIN;
            for record in graph.oldest_first(self.id).into_iter().filter_map(|node| record_of(graph, node)) {
                latest = latest.max(record.time);
                found.push((latest, record));
            }
        }
        found.sort_by_key(|(time, _)| *time);
        Ok(found.into_iter().rev().map(|(_, record)| record).collect())
    }

    fn before_deletion(&mut self, path: &str) -> Result<Vec<Record>> {
        Ok(last_before_deletion(self.versions(path, usize::MAX)?, |record| (&record.path, record.content.is_none())))
    }

    fn files_at(&mut self, path: &str, rules: &Rules, time: Timestamp) -> Result<Past> {
        let is_damaged = self.contact.as_ref().is_some_and(|(link, _)| !link.is_history_whole);
        let (mut past, graphs) = (Past { is_damaged, ..Past::default() }, self.graphs(path)?);
        for (path, graph) in &graphs {
            let record = graph.at(self.id, time).and_then(|node| record_of(graph, node));
            match (rules.excludes(path), record) {
                (None, Some(record)) => {
                    past.is_damaged |= record.content.is_some() && graph.has_gap_after(self.id, time);
                    past.files.insert(path.clone(), record);
                }
                (None, None) if !graph.starts_at_creation(self.id) => past.unrecorded.push(path.clone()),
                (Some(Excluded::NotMarkdown), Some(Record { content: Some(_), .. })) => past.other_files += 1,
                _ => {}
            }
        }
        for (path, _) in self.contact.iter().flat_map(|(_, files)| files.entries.iter()) {
            if rules.excludes(path).is_none() && graphs.binary_search_by_key(&path, |(path, _)| path).is_err() {
                past.unrecorded.push(path.clone());
            }
        }
        Ok(past)
    }

    fn has_recorded(&self, path: &RelPath, version: Option<Hash>) -> Result<bool> {
        Ok(!self.context.state.ancestry().graph(path)?.newest_with(self.id, version).is_empty())
    }

    fn was_found_after(&self, path: &RelPath, version: Option<Hash>, time: Timestamp) -> Result<bool> {
        let graph = self.context.state.ancestry().graph(path)?;
        Ok(graph
            .on(self.id)
            .filter(|node| node.has(version))
            .all(|node| !node.was_pushed() && node.time() > Some(time)))
    }

    fn fetch(&mut self, files: &[(RelPath, Content)]) -> Result<()> {
        let (attachments, files): (Vec<_>, Vec<_>) =
            files.iter().cloned().partition(|(path, _)| path.is_binary_attachment());
        self.fetch_attachments(attachments)?;
        let Some((link, present)) = &mut self.contact else { return Ok(()) };
        if let Some(mut packs) = link.packs() {
            packs.fetch(&files)?;
        }
        // A content that no pack holds may still be the plain file.
        let plain = files.iter().filter(|(path, content)| present.file(path) == Some(*content));
        link.read(Side::There, self.context.state.contents().absent(plain.cloned())?).map(drop)
    }
}

/// Gets the `wanted` contents that `paths` have on the remote into the store. They need not be in scope here.
fn read_plain(mut link: Link<'_>, paths: Vec<RelPath>, mut wanted: HashSet<Hash>) -> Result<()> {
    let (context, scope) = (link.context, Named::new(paths.iter().cloned()));
    let known = context.state.manifest().anchor(link.id)?;
    let snapshot = context.with_host(link.owner(Side::There), |host| {
        // A scan of a disk would drop all other files from its cache.
        let cache = if link.remote.address.kind().is_disk { &NoCache } else { host.cache };
        link.providers.there.snapshot(Host { cache, only_looks: true, ..host }, &scope, known.as_ref())
    })?;
    let mut found = Vec::new();
    for path in paths {
        let rivals = snapshot.rivals.get(&path).into_iter().flatten().copied();
        for content in snapshot.file(&path).into_iter().chain(rivals) {
            if wanted.remove(&content.hash) {
                found.push((path.clone(), content));
            }
        }
    }
    link.read(Side::There, context.state.contents().absent(found)?).map(drop)
}

fn record_of(graph: &Graph<RemoteId>, node: &Node) -> Option<Record> {
    let details = node.details.clone()?;
    let parent = node.parents.iter().filter_map(|id| graph.node(*id)).max_by_key(|parent| parent.time());
    Some(Record {
        path: node.path.clone(),
        time: details.time,
        machine: details.machine,
        content: details.content,
        replaced: parent.and_then(Node::content),
        renamed_from: details.renamed_from,
        attributes: details.attributes,
    })
}
