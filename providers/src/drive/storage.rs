//! A Drive remote's history: one file for each object, in the folder `.memsync-remote`.
//!
//! The index lists them along with the notes, so a listing costs no request.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::sync::Mutex;

use reqwest::Method;
use serde_json::json;

use super::api::{self, DriveError, DriveResult};
use super::index::Node;
use super::rate_limit::Cost;
use super::tree::PathTree;
use super::upload::{self, Upload};
use super::wire::FIELDS;
use super::{Context, Drive, create, download, locked};
use crate::storage::OWN_FOLDER;
use crate::{
    Content, Error, ErrorKind, Hash, Host, IoContext, MAX_FILE_SIZE, Object, Privacy, Result, Storage, Store,
    object_for_attachment,
};

const MEDIA_TYPE: &str = "application/octet-stream";

impl Storage for Drive {
    fn list(&mut self) -> Result<Vec<Object>> {
        let index = locked(&self.index);
        let describe = |(name, ids): (&String, &Vec<String>)| {
            let size = ids.iter().find_map(|id| index.nodes.get(id).and_then(Node::blob))?.size;
            Some(Object { name: name.clone(), size, privacy: None })
        };
        Ok(self.tree.objects.iter().filter_map(describe).collect())
    }

    fn get(&mut self, host: Host<'_>, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let buffer = Buffer::default();
        let context = self.context(Host { store: &buffer, ..host });
        let get = |name: &&str| match self.tree.objects.get(*name).and_then(|ids| ids.first()) {
            Some(id) => match download::head(context, id) {
                Err(DriveError::Stale | DriveError::Blocked(_)) => Ok(None),
                content => Ok(locked(&buffer.0).get(&content?.hash).cloned()),
            },
            None => Ok(None),
        };
        context.finish(
            api::in_parallel(names, get).and_then(|results| Ok(results.into_iter().collect::<DriveResult<_>>()?)),
        )
    }

    fn put(&mut self, host: Host<'_>, name: &str, mut bytes: &[u8], _: Option<Privacy>) -> Result<()> {
        let buffer = Buffer::default();
        let content = buffer.keep(&mut bytes)?.cannot("read", name)?;
        let context = self.context(Host { store: &buffer, ..host });
        let root =
            self.roots.first().ok_or_else(|| Error::usage("establish the folder before adding to its history"))?;
        let add = || -> DriveResult<(String, String)> {
            let folder = object_folder(context, &self.tree, root)?;
            Ok((upload_object(context, &folder, name, content)?, folder))
        };
        let (id, folder) = context.finish(add().map_err(Error::from))?;
        self.tree.object_folder = Some(folder);
        self.tree.objects.entry(name.into()).or_default().push(id);
        Ok(())
    }

    fn read_attachments(&mut self, host: Host<'_>, hashes: &[Hash]) -> Result<()> {
        let context = self.context(host);
        let ids = hashes.iter().filter_map(|hash| self.tree.objects.get(&object_for_attachment(*hash))?.first());
        context.finish(api::all(&Vec::from_iter(ids), |id| match download::head(context, id) {
            Ok(_) | Err(DriveError::Stale | DriveError::Blocked(_)) => Ok(()),
            Err(error) => Err(error),
        }))
    }

    /// For good, since the trash would count against the user's space and keep what is to be forgotten.
    fn delete(&mut self, host: Host<'_>, names: &[&str]) -> Result<()> {
        let ids: Vec<String> = names.iter().filter_map(|name| self.tree.objects.remove(*name)).flatten().collect();
        let context = self.context(host);
        context.finish(api::all(&ids, |id| delete_object(context, id)))
    }
}

pub(super) fn delete_object(context: Context<'_>, id: &str) -> DriveResult {
    let request = || Ok(context.api.request(Method::DELETE, &format!("/drive/v3/files/{id}")));
    api::found(context.api.retry(|| context.api.send(Cost::Write, request).map(drop)))?;
    context.index().forget(id);
    Ok(())
}

/// The id of the folder that takes new objects. It is made if need be.
pub(super) fn object_folder(context: Context<'_>, tree: &PathTree, root: &str) -> DriveResult<String> {
    match &tree.object_folder {
        Some(folder) => Ok(folder.clone()),
        None => create::create(context, &format!("{OWN_FOLDER}/"), root, OWN_FOLDER, None),
    }
}

/// It reserves no id, which saves a request: a retry may leave a duplicate, and that holds the same bytes.
pub(super) fn upload_object(context: Context<'_>, folder: &str, name: &str, content: Content) -> DriveResult<String> {
    let upload = Upload {
        request: &|| context.api.request(Method::POST, "/upload/drive/v3/files").query(&[("fields", FIELDS)]),
        before_sending: &|| Ok(()),
        version: name,
        metadata: &json!({ "name": name, "parents": [folder], "mimeType": MEDIA_TYPE }),
        media_type: MEDIA_TYPE,
        content,
    };
    let file = context.api.retry(|| upload::send(context, &upload))?;
    let id = file.id.clone();
    let (node, md5) = (context.index().learn(file), download::md5_of(context, content.hash)?);
    if node.is_in_trash || node.blob().is_none_or(|blob| blob.md5 != md5) {
        return Err(DriveError::Stale);
    }
    Ok(id)
}

/// Holds objects on their way, which have no place in the caller's store.
#[derive(Default)]
struct Buffer(Mutex<HashMap<Hash, Vec<u8>>>);

impl Store for Buffer {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        let mut bytes = Vec::new();
        Ok(stream.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes).map(|_| {
            let content = Content::of(&bytes);
            locked(&self.0).insert(content.hash, bytes);
            content
        }))
    }

    fn has(&self, hash: Hash) -> Result<bool> {
        Ok(locked(&self.0).contains_key(&hash))
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        let bytes = locked(&self.0).get(&hash).cloned();
        Ok(Box::new(Cursor::new(
            bytes.ok_or_else(|| Error::new(ErrorKind::Io, format!("{} was not kept", hash.short())))?,
        )))
    }
}
