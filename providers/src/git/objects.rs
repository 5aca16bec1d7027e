//! Reads commits, trees and blobs from the private repository.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufRead, Read};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::process::{self, Input, Output};
use super::repo::Repo;
use crate::content::{Digesting, decode_hex};
use crate::{Content, Error, ErrorKind, FileKind, Hash, Host, MAX_FILE_SIZE, MAX_FILES, Obstacle, Result};

/// Listings are refused past these, so that a small hostile repository cannot fill the memory.
const MAX_PATH_BYTES: u64 = 16 << 10;
const MAX_LISTING_BYTES: usize = 256 << 20;

/// A larger blob is never held in memory whole.
const SMALL_BLOB: u64 = 1 << 20;

/// The id of a Git object, in SHA-1 or SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Oid {
    /// A SHA-1 is followed by zeros.
    padded: Hash,
    is_sha256: bool,
}

impl Oid {
    pub fn parse(digits: &str) -> Option<Oid> {
        let mut oid = Oid { padded: Hash([0; 32]), is_sha256: digits.len() == 64 };
        let length = oid.bytes().len();
        decode_hex(digits, &mut oid.padded.0[..length]).map(|()| oid)
    }

    pub fn is_sha256(&self) -> bool {
        self.is_sha256
    }

    fn bytes(&self) -> &[u8] {
        &self.padded.0[..if self.is_sha256 { 32 } else { 20 }]
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.padded.to_string()[..2 * self.bytes().len()])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ItemKind {
    File,
    Executable,
    Link,
    Submodule,
}

pub(super) fn unexpected(output: &str) -> Error {
    Error::new(ErrorKind::Io, "Git gave an unexpected answer").detail(output.trim())
}

pub(super) fn resolve(host: Host<'_>, repo: &Repo, name: &str) -> Result<Oid> {
    let output = process::output(host, repo.command(&["rev-parse", "--verify", name]))?;
    Oid::parse(output.trim()).ok_or_else(|| unexpected(&output))
}

pub(super) fn descends_from(host: Host<'_>, repo: &Repo, commit: &Oid, ancestor: &Oid) -> Result<bool> {
    let command = repo.command(&["merge-base", "--is-ancestor", &ancestor.to_string(), &commit.to_string()]);
    let finished = process::run(host, command, None, process::text)?;
    // All of the commit's history is here, so a commit that is not here is no part of it.
    let is_absent = finished.stderr.contains(&ancestor.to_string()) && finished.stderr.contains("Not a valid");
    if finished.result == Err(Some(1)) || is_absent { Ok(false) } else { finished.succeeded().map(|_| true) }
}

/// Visits everything but the folders in a commit, with its path as raw bytes.
pub(super) fn list(
    host: Host<'_>,
    repo: &Repo,
    commit: &Oid,
    mut each: impl FnMut(&[u8], ItemKind, Oid) + Send,
) -> Result<()> {
    let read = |output: &mut Output<'_>| -> io::Result<()> {
        let (mut line, mut count, mut total) = (Vec::new(), 0, 0);
        while output.take(MAX_PATH_BYTES).read_until(0, &mut line)? > 0 {
            (count, total) = (count + 1, total + line.len());
            if count > MAX_FILES || total > MAX_LISTING_BYTES {
                return Err(Error::too_many_files("the repository").into());
            }
            if line.pop() != Some(0) {
                return Err(
                    Error::new(ErrorKind::TooLarge, "the repository holds a path that is too long to be real").into()
                );
            }
            let tab = line.iter().position(|byte| *byte == b'\t').unwrap_or_default();
            let header = String::from_utf8_lossy(&line[..tab]);
            let oid = header.rsplit(' ').next().and_then(Oid::parse).ok_or_else(|| unexpected(&header))?;
            let kind = match header.split(' ').next() {
                Some("040000") => None,
                Some("120000") => Some(ItemKind::Link),
                Some("160000") => Some(ItemKind::Submodule),
                Some("100755") => Some(ItemKind::Executable),
                _ => Some(ItemKind::File),
            };
            if let Some(kind) = kind {
                each(&line[tab + 1..], kind, oid);
            }
            line.clear();
        }
        Ok(())
    };
    // Folders are listed too, so that an endless tree of empty ones meets the limit.
    let command = repo.command(&["ls-tree", "-r", "-t", "-z", "--full-tree", &commit.to_string()]);
    process::run(host, command, None, read)?.succeeded()
}

pub(super) enum Header {
    Blob(Oid, u64),
    Missing(Oid),
}

/// Reads the line that comes before a blob. `None` at the end.
pub(super) fn next_header(output: &mut dyn BufRead) -> io::Result<Option<Header>> {
    let mut line = String::new();
    if output.read_line(&mut line)? == 0 {
        return Ok(None);
    }
    let header = match line.trim_end().split_once(" blob ") {
        Some((blob, size)) => Oid::parse(blob).zip(size.parse().ok()).map(|(blob, size)| Header::Blob(blob, size)),
        None => line.trim_end().strip_suffix(" missing").and_then(Oid::parse).map(Header::Missing),
    };
    Ok(Some(header.ok_or_else(|| unexpected(&line))?))
}

/// Why a blob is missing. From the private repository that is damage, which a new fetch mends.
pub(super) fn missing(repo: &Repo, blob: &Oid) -> Result<&'static str> {
    if repo.remote_is_partial_clone() {
        Ok("that repository is a partial clone, which lacks its content")
    } else if repo.local_git_folder().is_some() {
        Ok("that repository is damaged, and lacks its content")
    } else {
        Err(unexpected(&format!("{blob} missing")))
    }
}

enum BlobData {
    Read(Vec<u8>),
    Kept(Result<Content, Obstacle>),
}

/// A small blob is left for another core to hash and store. A large one is streamed at once.
fn next_blob(repo: &Repo, host: Host<'_>, output: &mut dyn BufRead) -> io::Result<Option<(Oid, BlobData)>> {
    let (id, size) = match next_header(output)? {
        Some(Header::Blob(id, size)) => (id, size),
        Some(Header::Missing(id)) => {
            let obstacle = Obstacle::Unreadable(missing(repo, &id)?.into());
            return Ok(Some((id, BlobData::Kept(Err(obstacle)))));
        }
        None => return Ok(None),
    };
    let blob = if size <= SMALL_BLOB {
        let mut bytes = vec![0; size as usize];
        output.read_exact(&mut bytes).map(|()| BlobData::Read(bytes))?
    } else {
        BlobData::Kept(keep_checked(host, &id, size, output.take(size))?)
    };
    // Fails if the blob was cut short, as its closing line feed is then missing.
    output.read_exact(&mut [0]).map(|()| Some((id, blob)))
}

/// Copies blobs into the store, and answers each in order.
pub(super) fn keep(repo: &Repo, host: Host<'_>, blobs: &[(&Oid, FileKind)]) -> Result<Vec<Result<Content, Obstacle>>> {
    keep_reporting(repo, host, blobs, &|_, _| Ok(()))
}

/// Like [`keep`], and calls `on_kept` as soon as each is in the store.
pub(super) fn keep_reporting(
    repo: &Repo,
    host: Host<'_>,
    blobs: &[(&Oid, FileKind)],
    on_kept: &(dyn Fn(&Oid, Content) -> Result<()> + Sync),
) -> Result<Vec<Result<Content, Obstacle>>> {
    let mut kept = HashMap::new();
    for wanted in [FileKind::Ordinary, FileKind::BinaryAttachment] {
        let ids = Vec::from_iter(blobs.iter().filter(|(_, kind)| *kind == wanted).map(|(id, _)| *id));
        kept.extend(keep_all_but_huge(repo, host.for_kind(wanted), &ids, on_kept)?);
    }
    let too_large = |kind| if kind == FileKind::Ordinary { Obstacle::TooLarge } else { Obstacle::TooLargeForGit };
    Ok(blobs.iter().map(|(id, kind)| kept.get(*id).cloned().unwrap_or(Err(too_large(*kind)))).collect())
}

fn keep_all_but_huge(
    repo: &Repo,
    host: Host<'_>,
    blobs: &[&Oid],
    on_kept: &(dyn Fn(&Oid, Content) -> Result<()> + Sync),
) -> Result<HashMap<Oid, Result<Content, Obstacle>>> {
    if blobs.is_empty() {
        return Ok(HashMap::new());
    }
    let cat_file = |mode| repo.command(&["cat-file", mode, "--buffer"]);
    // A second Git tells the sizes on the way in, so that a huge blob is never unpacked.
    let ask_for_all_but_huge = |input: &mut Input<'_>| {
        let ask = |input: &mut Input<'_>| blobs.iter().try_for_each(|blob| writeln!(input, "{blob}"));
        let mut passed_on = Ok(());
        let pass_on = |sizes: &mut Output<'_>| {
            while let Some(header) = next_header(sizes)? {
                if let Header::Blob(blob, ..=MAX_FILE_SIZE) | Header::Missing(blob) = header
                    && passed_on.is_ok()
                {
                    passed_on = writeln!(input, "{blob}");
                }
            }
            Ok(())
        };
        process::run(host, cat_file("--batch-check"), Some(&ask), pass_on)?.succeeded()?;
        passed_on
    };
    let keep_all = |output: &mut Output<'_>| {
        let keep = |next: io::Result<(Oid, BlobData)>| {
            host.check_cancelled()?;
            let (id, blob) = next?;
            let kept = match blob {
                BlobData::Read(bytes) => keep_checked(host, &id, bytes.len() as u64, &bytes[..])?,
                BlobData::Kept(kept) => kept,
            };
            if let Ok(content) = kept {
                on_kept(&id, content)?;
            }
            Ok((id, kept))
        };
        std::iter::from_fn(|| next_blob(repo, host, output).transpose()).par_bridge().map(keep).collect()
    };
    process::run(host, cat_file("--batch"), Some(&ask_for_all_but_huge), keep_all)?.succeeded()
}

/// Git checks what it fetches, but not what it reads from an alternate, so check the id here.
fn keep_checked(host: Host<'_>, blob: &Oid, size: u64, stream: impl Read) -> io::Result<Result<Content, Obstacle>> {
    (host.tick)();
    let header = format!("blob {size}\0");
    let (content, id) = if blob.is_sha256() {
        keep_digesting(host, stream, Sha256::new_with_prefix(header))?
    } else {
        keep_digesting(host, stream, Sha1::new_with_prefix(header))?
    };
    Ok(if id == blob.bytes() {
        Ok(content)
    } else {
        Err(Obstacle::Unreadable("it does not match Git's checksum".into()))
    })
}

fn keep_digesting(host: Host<'_>, stream: impl Read, digest: impl Digest) -> io::Result<(Content, Vec<u8>)> {
    let mut stream = Digesting(stream, digest);
    Ok((host.store.keep(&mut stream)??, stream.1.finalize().to_vec()))
}
