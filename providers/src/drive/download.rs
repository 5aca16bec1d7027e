//! Downloads, checked against Drive's checksums.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use md5::{Digest, Md5};
use reqwest::Method;

use super::api::{self, DriveError, DriveResult};
use super::index::Node;
use super::rate_limit::Cost;
use super::{Context, feed, resume};
use crate::content::Digesting;
use crate::{Content, FileKind, Hash, IoContext, Obstacle, Result, attachment_in_object};

/// A download that does not match its checksum may have been damaged on the way.
const CHECKSUM_TRIES: u32 = 2;

/// The MD5 of something in the store, since Drive names revisions by nothing else.
pub(super) fn md5_of(context: Context<'_>, hash: Hash) -> Result<String> {
    let mut stream = Digesting(context.host.store.open(hash)?, Md5::new());
    io::copy(&mut stream, &mut io::sink()).cannot("read", "a stored version")?;
    Ok(hex::encode(stream.1.finalize()))
}

/// Downloads a file or a revision into the store. Also returns its MD5.
pub(super) fn media(context: Context<'_>, path: &str, kind: FileKind) -> DriveResult<(Content, String)> {
    context.api.retry(|| {
        let response = context
            .api
            .send(Cost::Download, || Ok(context.api.request(Method::GET, path).query(&[("alt", "media")])))?;
        let (content, md5) =
            keep(context.for_kind(kind), response.body.take(kind.max_size() + 1))?.map_err(api::transient)?;
        if content.size > kind.max_size() { Err(DriveError::Blocked(kind.too_large())) } else { Ok((content, md5)) }
    })
}

/// Puts a stream into the store, and also returns its MD5. The inner error is the stream's.
fn keep(context: Context<'_>, stream: impl Read) -> Result<io::Result<(Content, String)>> {
    let mut stream = Digesting(stream, Md5::new());
    Ok(context.host.store.keep(&mut stream)?.map(|content| (content, hex::encode(stream.1.finalize()))))
}

/// Like `keep`, for a finished download. Afterwards the file is gone.
pub(super) fn keep_file(context: Context<'_>, path: &Path, kind: FileKind) -> Result<(Content, String)> {
    let file = File::open(path).cannot("open", path)?;
    if let (FileKind::BinaryAttachment, Some(attachments)) = (kind, context.host.store.attachments()) {
        let mut stream = Digesting(context.host.cancellable(file), Md5::new());
        let content = Content::of_stream(&mut stream).cannot("read", path)?;
        let md5 = hex::encode(stream.1.finalize());
        // Windows renames no file that is open.
        drop(stream.0);
        return attachments.take(path, content).map(|()| (content, md5));
    }
    let kept = keep(context, file)?.cannot("read", path)?;
    context.host.cache.flush()?;
    fs::remove_file(path).cannot("remove", path)?;
    Ok(kept)
}

/// Downloads the version of a file that the index names. A download names no revision, so only
/// the checksums can tell that it is that one.
pub(super) fn head(context: Context<'_>, id: &str) -> DriveResult<Content> {
    (context.host.tick)();
    let node = context.index().nodes.get(id).cloned().ok_or(DriveError::Stale)?;
    let listed = node.blob().ok_or(DriveError::Stale)?;
    let kind = attachment_in_object(&node.name).map_or(FileKind::of(&node.name), |_| FileKind::BinaryAttachment);
    for _ in 0..CHECKSUM_TRIES {
        let downloaded = if (resume::LARGE..=kind.max_size()).contains(&listed.size) && !context.host.read_only {
            resume::download(context, id, listed.size).and_then(|file| Ok(keep_file(context, &file, kind)?))
        } else {
            media(context, &format!("/drive/v3/files/{id}"), kind)
        };
        if let Some((content, md5)) = api::found(downloaded)?
            && md5 == listed.md5
            && content.size == listed.size
            && listed.hash.is_none_or(|hash| hash == content.hash)
        {
            context.index().learn_hash(id, &md5, content.hash);
            context.save()?;
            return Ok(content);
        }
        if feed::refresh(context, id)?.as_ref().and_then(Node::revision) != Some(&listed.revision) {
            return Err(DriveError::Stale);
        }
    }
    Err(DriveError::Blocked(Obstacle::Unreadable("what Drive sends does not match its own checksum".into())))
}
