//! A pack's bytes: a `tar` in `zstd`, with a list of versions first and their contents after it.
//!
//! `docs/history.md` describes the format. A pack is untrusted, so every part of reading it is bounded.

use std::collections::HashSet;
use std::io::{self, Read, Write};

use jiff::Timestamp;
use memsync_providers::{Attributes, Content, FileKind, Hash, IoContext, MAX_FILE_SIZE, Mode, RelPath, Result};
use serde::{Deserialize, Serialize};

use crate::lineage::{Details, Node, VersionId, machine_name};

const ENDING: &str = ".tar.zst";
const LIST: &str = "versions.jsonl";
/// So many digits of a content's hash name its folder.
const FOLDER_DIGITS: usize = 16;

pub(super) const MAX_VERSIONS: u64 = 100_000;
const MAX_LIST_SIZE: u64 = 64 << 20;
const MAX_LINE: usize = 64 << 10;
const MAX_UNPACKED_SIZE: u64 = 512 << 20;
/// The largest window, as a power of two. It is also the memory that unpacking takes.
const MAX_WINDOW_LOG: u32 = 24;
/// A larger content is listed and not stored, so that even at its worst a pack stays within the limit of a file.
const MAX_CONTENT_SIZE: u64 = MAX_FILE_SIZE - (4 << 20);

/// One line of the list. Fields that a later format adds are passed over.
#[derive(Serialize, Deserialize)]
struct Line {
    path: RelPath,
    parents: Vec<VersionId>,
    /// Only where the rest is left out. Otherwise it follows from the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<VersionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<Hash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    renamed_from: Option<RelPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    modified: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<String>,
}

/// A version with its line, which a compaction copies as it is.
pub(super) struct Listed {
    pub node: Node,
    line: String,
}

impl From<Node> for Listed {
    fn from(node: Node) -> Listed {
        let (details, content) = (node.details.as_ref(), node.content());
        let line = Line {
            path: node.path.clone(),
            parents: node.parents.clone(),
            id: details.is_none().then_some(node.id),
            time: node.time(),
            machine: details.and_then(|details| details.machine.clone()),
            sha256: content.map(|content| content.hash),
            size: content.map(|content| content.size),
            renamed_from: details.and_then(|details| details.renamed_from.clone()),
            modified: node.attributes().modified,
            mode: node.attributes().mode.map(|mode| mode.to_string()),
        };
        let line = serde_json::to_string(&line).unwrap_or_else(|error| unreachable!("a line is plain JSON: {error}"));
        Listed { node, line }
    }
}

impl Listed {
    fn parse(text: &str) -> Option<Listed> {
        let Line { path, parents, id, time, machine, sha256, size, renamed_from, modified, mode } =
            serde_json::from_str(text).ok().filter(|_| text.len() <= MAX_LINE)?;
        let content = match (sha256, size) {
            (Some(hash), Some(size)) if size <= FileKind::of(&path).max_size() => Some(Content { hash, size }),
            (None, None) => None,
            _ => return None,
        };
        let machine = machine.as_deref().map(machine_name);
        let attributes = Attributes { modified, mode: mode.as_deref().and_then(Mode::parse) };
        let node = match (time, id) {
            (Some(time), _) => Node::new(path, parents, Details { content, renamed_from, machine, time, attributes }),
            (None, id) => Node { id: id?, path, parents, details: None },
        };
        Some(Listed { node, line: text.into() })
    }
}

pub(super) fn is_pack_name(name: &str) -> bool {
    name.ends_with(ENDING)
}

/// No other push can choose it, and it tells a pack that is cut or altered.
pub(super) fn name_for(bytes: &[u8]) -> String {
    format!("{:016x}-{}{ENDING}", fastrand::u64(..), Hash::of(bytes))
}

pub(super) enum Effort {
    /// For a push, which someone waits for.
    Quick,
    /// For many versions of the same files, which then cost little more than one.
    Thorough,
}

/// `open` gives each content, or `None` if it is not at hand.
pub(super) fn write<'a>(
    versions: &[Listed],
    effort: Effort,
    mut open: impl FnMut(Content) -> Result<Option<Box<dyn Read + 'a>>>,
) -> Result<Vec<u8>> {
    let mut pack = || -> io::Result<Vec<u8>> {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
        if let Effort::Thorough = effort {
            encoder.long_distance_matching(true)?;
            encoder.window_log(MAX_WINDOW_LOG)?;
        }
        let mut tar = tar::Builder::new(encoder);
        let list: String = versions.iter().flat_map(|listed| [&listed.line, "\n"]).collect();
        append(&mut tar, LIST, list.len() as u64, list.as_bytes())?;
        let mut stored = HashSet::new();
        for Listed { node, .. } in versions {
            if let Some(content) = node.content().filter(|content| content.size <= MAX_CONTENT_SIZE)
                && stored.insert(content.hash)
                && let Some(stream) = open(content)?
            {
                append(&mut tar, &format!("{}/{}", folder_of(content.hash), node.path), content.size, stream)?;
            }
        }
        tar.into_inner()?.finish()
    };
    pack().cannot("make", "a pack")
}

fn folder_of(hash: Hash) -> String {
    hash.to_string()[..FOLDER_DIGITS].into()
}

fn append(tar: &mut tar::Builder<impl Write>, path: &str, size: u64, stream: impl Read) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o600);
    tar.append_data(&mut header, path, stream)
}

/// What is wrong with a pack. It completes a sentence that starts with its name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Damage {
    #[error("does not have the bytes that its name stands for")]
    Altered,
    #[error("cannot be unpacked within the limits")]
    Unreadable,
    #[error("has a list of versions that cannot be read")]
    BadList,
}

/// Returns the versions, and hands `take` each content that `is_wanted`. The caller must check the content's hash,
/// and say whether it could read the stream. The outer error is the caller's own.
pub(super) fn read(
    name: &str,
    bytes: &[u8],
    is_wanted: impl Fn(Hash) -> bool,
    mut take: impl FnMut(&mut dyn Read) -> Result<io::Result<()>>,
) -> Result<Result<Vec<Listed>, Damage>> {
    if !name.ends_with(&format!("-{}{ENDING}", Hash::of(bytes))) {
        return Ok(Err(Damage::Altered));
    }
    let mut decoder = zstd::Decoder::with_buffer(bytes).cannot("read", name)?;
    decoder.window_log_max(MAX_WINDOW_LOG).cannot("read", name)?;
    let mut archive = tar::Archive::new(decoder.take(MAX_UNPACKED_SIZE));
    // Raw, or the reader would gather a long name of any size in memory.
    let mut entries = archive.entries().cannot("read", name)?.raw(true);
    let Some(Ok(list)) = entries.next() else { return Ok(Err(Damage::Unreadable)) };
    let Some(versions) = read_list(list) else { return Ok(Err(Damage::BadList)) };

    let hashes = versions.iter().filter_map(|listed| listed.node.content()).map(|content| content.hash);
    let mut wanted: HashSet<Vec<u8>> =
        hashes.filter(|hash| is_wanted(*hash)).map(|hash| folder_of(hash).into()).collect();
    while !wanted.is_empty()
        && let Some(entry) = entries.next()
    {
        let Ok(mut entry) = entry else { return Ok(Err(Damage::Unreadable)) };
        // Even where a name is too long for the header, the header has its start.
        let folder = &entry.header().as_old().name[..FOLDER_DIGITS];
        let is_taken = entry.header().entry_type().is_file() && wanted.remove(folder);
        if is_taken && (entry.size() > MAX_FILE_SIZE || take(&mut entry)?.is_err()) {
            return Ok(Err(Damage::Unreadable));
        }
    }
    Ok(Ok(versions))
}

fn read_list(entry: tar::Entry<'_, impl Read>) -> Option<Vec<Listed>> {
    let size = entry.size();
    if size > MAX_LIST_SIZE || *entry.path_bytes() != *LIST.as_bytes() {
        return None;
    }
    let text = io::read_to_string(entry).ok().filter(|text| text.len() as u64 == size)?;
    if text.lines().nth(MAX_VERSIONS as usize).is_some() {
        return None;
    }
    text.lines().map(Listed::parse).collect()
}
