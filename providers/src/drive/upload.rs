//! Sending bytes, and creating files and folders in a way that is safe to retry.

use std::io::{self, Read};

use reqwest::Method;
use reqwest::blocking::{Body, RequestBuilder};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use serde_json::{Value, json};

use super::api::{self, Step, Stop};
use super::index::{Kind, Pending, Sent};
use super::pace::Cost;
use super::wire::{self, FIELDS, File, Ids};
use super::{Work, download, feed};
use crate::{Content, Error, ErrorKind, IoContext, Result};

/// Google documents single-request uploads up to this size, and a session above it.
const MAX_SIMPLE_UPLOAD: u64 = 5_000_000;

/// Gives each of `keys` an id, and makes those durable before anything is sent under them.
pub(super) fn reserve_ids(work: Work<'_>, keys: &[String]) -> Result<()> {
    let lacking = keys.iter().filter(|key| !work.index().pending.contains_key(*key)).count();
    let mut fresh = Vec::new();
    while fresh.len() < lacking {
        let count = (lacking - fresh.len()).min(1000).to_string();
        let Ids { ids } =
            work.api.get(Cost::Get, "/drive/v3/files/generateIds", &[("count", &count), ("space", "drive")])?;
        if ids.is_empty() || !ids.iter().all(|id| wire::is_id(id)) {
            return Err(api::passing("it gave no usable ids").into());
        }
        fresh.extend(ids);
    }
    for key in keys {
        let mut index = work.index();
        let id = index.pending.get(key).map(|pending| pending.id.clone()).or_else(|| fresh.pop());
        index.pending.set(key, id.map(|id| Pending { id, sent: Sent::now() }));
    }
    work.checkpoint()
}

/// Creates a file, or with no content a folder, under the id reserved for `key`. Returns that id.
pub(super) fn create(work: Work<'_>, key: &str, parent: &str, name: &str, content: Option<Content>) -> Step<String> {
    let id = work.index().pending.get(key).ok_or(Stop::Stale)?.id.clone();
    let metadata = json!({ "id": id, "name": name, "parents": [parent], "mimeType": if content.is_some() { media_type(name) } else { wire::FOLDER } });
    let post = |path| work.api.request(Method::POST, path).query(&[("fields", FIELDS)]);
    let created = work.api.retry(|| match content {
        Some(content) => send(work, &|| post("/upload/drive/v3/files"), &metadata, media_type(name), content),
        None => api::json(work.api.send(Cost::Write, || Ok(post("/drive/v3/files").json(&metadata)))?),
    });
    let node = match created {
        Ok(file) => Some(work.index().learn(file)),
        // An earlier try landed after all, perhaps in an earlier run and with other content.
        Err(Stop::Exists) => feed::refresh(work, &id)?,
        Err(Stop::NotFound) => feed::refresh(work, parent).map(|_| None)?,
        Err(stop) => return Err(stop),
    };
    work.index().pending.set(key, None);
    let node = node.filter(|node| node.name == name).ok_or(Stop::Stale)?;
    if node.is_in_trash {
        // A folder above it was trashed, and the feed has yet to say so.
        return Err(refresh_lineage(work, parent).err().unwrap_or(Stop::Stale));
    }
    match (content, node.kind) {
        (None, Kind::Folder) => Ok(id),
        (Some(content), Kind::File(blob)) if blob.md5 == download::md5_of(work, content.hash)? => {
            work.index().learn_hash(&id, &blob.md5, content.hash);
            Ok(id)
        }
        _ => Err(Stop::Stale),
    }
}

/// Asks again for a folder and for all above it that are in the trash.
pub(super) fn refresh_lineage(work: Work<'_>, folder: &str) -> Step {
    let mut next = Some(folder.to_owned()).filter(|id| wire::is_id(id));
    for _ in 0..2 * crate::MAX_DEPTH {
        let Some(id) = next else { break };
        next = feed::refresh(work, &id)?
            .filter(|node| node.is_in_trash && !node.was_trashed)
            .map(|node| node.parent)
            .filter(|id| wire::is_id(id));
    }
    Ok(())
}

pub(super) fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "md" | "markdown" | "mdc" | "mdx" => "text/markdown",
        _ => mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream"),
    }
}

/// One try at uploading `content` with `metadata` to the address that `target` builds.
pub(super) fn send(
    work: Work<'_>,
    target: &dyn Fn() -> RequestBuilder,
    metadata: &Value,
    media_type: &str,
    content: Content,
) -> Step<File> {
    let patience = api::time_to_send(content.size);
    if content.size <= MAX_SIMPLE_UPLOAD {
        return api::json(work.api.send(Cost::Write, || {
            // The content cannot hold its own hash.
            let boundary = content.hash;
            let mut body = format!("--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{metadata}\r\n--{boundary}\r\nContent-Type: {media_type}\r\n\r\n").into_bytes();
            work.host.store.open(content.hash)?.read_to_end(&mut body).cannot("read", "a stored version")?;
            body.extend(format!("\r\n--{boundary}--").bytes());
            Ok(target().query(&[("uploadType", "multipart")]).header(CONTENT_TYPE, format!("multipart/related; boundary={boundary}")).timeout(patience).body(body))
        })?);
    }
    let session = work.api.send(Cost::Write, || {
        Ok(target().query(&[("uploadType", "resumable")]).header("X-Upload-Content-Type", media_type).json(metadata))
    })?;
    let path = session.headers().get(LOCATION).and_then(|url| work.api.own_path(url.to_str().ok()?));
    let path =
        path.ok_or_else(|| Error::new(ErrorKind::Denied, "Google Drive gave no usable address for an upload"))?;
    // A request's body must own its source, so the store is read into a pipe. If that fails, the
    // upload is cut short and changes nothing.
    std::thread::scope(|threads| {
        api::json(work.api.send(Cost::Write, || {
            let (reader, mut writer) = io::pipe().cannot("open", "a pipe")?;
            threads.spawn(move || io::copy(&mut work.host.store.open(content.hash)?, &mut writer));
            Ok(work
                .api
                .request(Method::PUT, path)
                .header(CONTENT_LENGTH, content.size)
                .timeout(patience)
                .body(Body::sized(reader, content.size)))
        })?)
    })
}
