//! Moves large files in a way that a later try or a later run can take up where it stopped.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, LOCATION, RANGE};
use reqwest::{Method, StatusCode};

use super::Context;
use super::api::{self, DriveError, DriveResult, Response};
use super::index::UploadSession;
use super::rate_limit::Cost;
use super::upload::Upload;
use super::wire::File;
use crate::folder::disk;
use crate::{Content, Error, ErrorKind, IoContext, Result};

/// Google documents single-request uploads up to this size, and a session above it.
pub(super) const LARGE: u64 = 5_000_000;
/// Drive wants a multiple of 256 KiB.
const CHUNK: u64 = 4 << 20;
/// Drive keeps an upload session for a week, and a part of a download is kept as long.
const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Drops what was kept of transfers that nobody took up again.
pub(super) fn drop_abandoned(context: Context<'_>) -> Result<()> {
    let is_old = |time: SystemTime| time.elapsed().is_ok_and(|age| age > LIFE);
    let mut index = context.index();
    let old = index.sessions.iter().filter(|(_, session)| is_old(session.started));
    for key in Vec::from_iter(old.map(|(key, _)| key.clone())) {
        index.sessions.set(&key, None);
    }
    let folder = context.journal.downloads();
    if context.host.read_only || !folder.is_dir() {
        return Ok(());
    }
    for entry in fs::read_dir(&folder).cannot("read", &folder)? {
        let part = entry.cannot("read", &folder)?.path();
        if is_old(fs::metadata(&part).and_then(|metadata| metadata.modified()).cannot("read", &part)?) {
            fs::remove_file(&part).cannot("remove", &part)?;
        }
    }
    Ok(())
}

/// One try at a large upload.
pub(super) fn upload(context: Context<'_>, upload: &Upload<'_>) -> DriveResult<File> {
    let key = format!("{} {}", upload.version, upload.content.hash);
    let known = context.index().sessions.get(&key).map(|session| session.url.clone());
    let result = match known.filter(|url| context.api.is_own(url)) {
        Some(url) => {
            (upload.before_sending)()?;
            match put(context, &url, format!("bytes */{}", upload.content.size), &[]) {
                Ok(progress) => send_rest(context, &url, upload.content, progress),
                // The session has expired.
                Err(DriveError::NotFound | DriveError::Blocked(_)) => start(context, &key, upload),
                Err(error) => Err(error),
            }
        }
        None => start(context, &key, upload),
    };
    if !matches!(result, Err(DriveError::Transient(..) | DriveError::Fatal(_))) {
        context.index().sessions.set(&key, None);
    }
    result
}

fn start(context: Context<'_>, key: &str, upload: &Upload<'_>) -> DriveResult<File> {
    let answer = context.api.send(Cost::Write, || {
        (upload.before_sending)()?;
        let request = (upload.request)().query(&[("uploadType", "resumable")]);
        Ok(request.header("X-Upload-Content-Type", upload.media_type).json(upload.metadata))
    })?;
    let url = answer.headers.get(LOCATION).and_then(|url| url.to_str().ok()).filter(|url| context.api.is_own(url));
    let url = url.ok_or_else(|| Error::new(ErrorKind::Denied, "Google Drive gave no usable address for an upload"))?;
    context.index().sessions.set(key, Some(UploadSession { url: url.into(), started: SystemTime::now() }));
    context.save()?;
    context.host.cache.flush()?;
    send_rest(context, url, upload.content, UploadStatus::Received(0))
}

enum UploadStatus {
    /// Drive has so many bytes.
    Received(u64),
    Complete(Box<File>),
}

fn send_rest(context: Context<'_>, url: &str, content: Content, mut progress: UploadStatus) -> DriveResult<File> {
    let mut source = context.host.store.open(content.hash)?;
    let (mut position, mut failed_at) = (0, 0);
    loop {
        let start = match progress {
            UploadStatus::Complete(file) => return Ok(*file),
            UploadStatus::Received(start) if (position..content.size).contains(&start) => start,
            UploadStatus::Received(_) => return Err(api::transient("it lost a part of an upload")),
        };
        let mut chunk = Vec::with_capacity(CHUNK as usize);
        let mut sent = context.host.cancellable(source.by_ref().take(start - position));
        io::copy(&mut sent, &mut io::sink()).cannot("read", "a stored version")?;
        source.by_ref().take(CHUNK).read_to_end(&mut chunk).cannot("read", "a stored version")?;
        position = start + chunk.len() as u64;
        progress = match put(context, url, format!("bytes {start}-{}/{}", position - 1, content.size), &chunk) {
            // A long upload may break off any number of times, as long as it gets on. The last chunk may have
            // landed, which the caller must learn.
            Err(DriveError::Transient(..)) if position < content.size && start >= failed_at + 2 * CHUNK => {
                let status = put(context, url, format!("bytes */{}", content.size), &[])?;
                (source, position, failed_at) = (context.host.store.open(content.hash)?, 0, start);
                status
            }
            result => result?,
        };
    }
}

fn put(context: Context<'_>, url: &str, range: String, chunk: &[u8]) -> DriveResult<UploadStatus> {
    let answer = context.api.send(Cost::Write, || {
        let request = context.api.put(url).header(CONTENT_RANGE, &range).header(CONTENT_LENGTH, chunk.len());
        Ok(request.timeout(api::time_to_send(CHUNK)).body(chunk.to_vec()))
    })?;
    if answer.status != api::UPLOAD_INCOMPLETE {
        return api::json(answer).map(UploadStatus::Complete);
    }
    let last = answer.headers.get(RANGE).and_then(|range| range.to_str().ok()?.strip_prefix("bytes=0-")?.parse().ok());
    Ok(UploadStatus::Received(last.map_or(0, |last: u64| last.saturating_add(1))))
}

/// Downloads a large file, and returns where it is. The caller must take it away: if the file was edited between
/// two parts, it matches neither version, and the next call has to start afresh.
pub(super) fn download(context: Context<'_>, id: &str, size: u64) -> DriveResult<PathBuf> {
    let path = context.journal.downloads().join(id);
    if !path.is_file() {
        context.journal.make_folder()?;
        // This makes it private to the user.
        disk::replace(&path, b"")?;
    }
    let mut part = OpenOptions::new().read(true).write(true).open(&path).cannot("open", &path)?;
    let mut fetch_rest = || {
        let start = part.seek(io::SeekFrom::End(0)).cannot("read", &path)?;
        if start >= size {
            return Ok(());
        }
        let sent = context.api.send(Cost::Download, || {
            let request = context.api.request(Method::GET, &format!("/drive/v3/files/{id}")).query(&[("alt", "media")]);
            Ok(request.header(RANGE, format!("bytes={start}-")))
        });
        match sent {
            // The file may have become shorter than the part, which the checksum then shows.
            Err(DriveError::Blocked(_)) if start > 0 => Ok(()),
            sent => append(sent?, &mut part, &path, size),
        }
    };
    let length = || fs::metadata(&path).map(|part| part.len()).cannot("read", &path);
    loop {
        let before = length()?;
        match context.api.retry(&mut fetch_rest) {
            // A long download may break off any number of times, as long as it gets on.
            Err(DriveError::Transient(..)) if length()? >= before + CHUNK => {}
            result => return result.map(|()| path.clone()),
        }
    }
}

fn append(answer: Response<'_>, part: &mut fs::File, path: &Path, size: u64) -> DriveResult {
    if answer.status != StatusCode::PARTIAL_CONTENT {
        // The range was ignored, and this is the whole file.
        part.set_len(0).and_then(|()| part.rewind()).cannot("write", path)?;
    }
    let mut body = answer.body.take(size);
    let mut buffer = vec![0; 64 << 10];
    loop {
        match body.read(&mut buffer).map_err(api::transient)? {
            0 => return Ok(()),
            length => part.write_all(&buffer[..length]).cannot("write", path)?,
        }
    }
}
