//! What a provider needs from its caller.

use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Attributes, Content, Error, ErrorKind, FileKind, Hash, Privacy, Result};

/// The caller's services, lent for one call.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub store: &'a dyn Store,
    pub cache: &'a dyn Cache,
    /// Called once for each file read or written.
    pub tick: &'a (dyn Fn() + Sync),
    /// Polled often. Once it is true, the call saves what it has learned and fails with `Cancelled`.
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
    /// How private a file or a folder must be when it is written. The root is the empty path.
    pub privacy: &'a (dyn Fn(&str) -> Option<Privacy> + Sync),
    /// What a file that is written should get, as far as the place can keep it. A moved file keeps its own, but
    /// on a disk it takes a time that is given.
    pub attributes: &'a (dyn Fn(&str) -> Attributes + Sync),
    /// The user asked only to look: the cache may be written, but no file of the place may change.
    pub only_looks: bool,
    /// A dry run: not even housekeeping may write.
    pub read_only: bool,
    /// The files are bound for Git, so a scan need not read an attachment that is too large for it.
    pub has_git_limit: bool,
}

impl<'a> Host<'a> {
    /// A host that shows no progress and is never cancelled.
    pub fn new(store: &'a dyn Store, cache: &'a dyn Cache) -> Host<'a> {
        Host {
            store,
            cache,
            tick: &|| {},
            is_cancelled: &|| false,
            privacy: &|_| None,
            attributes: &|_| Attributes::default(),
            only_looks: false,
            read_only: false,
            has_git_limit: false,
        }
    }

    /// The same host, with the store that takes files of this kind.
    pub fn for_kind(self, kind: FileKind) -> Host<'a> {
        match (kind, self.store.attachments()) {
            (FileKind::BinaryAttachment, Some(store)) => Host { store, ..self },
            _ => self,
        }
    }

    /// Makes a long read fail once the run has been cancelled.
    pub(crate) fn cancellable<R: Read>(self, stream: R) -> Cancellable<'a, R> {
        Cancellable(self, stream)
    }

    /// Fails once the run has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if (self.is_cancelled)() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

pub(crate) struct Cancellable<'a, R>(Host<'a>, R);

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.check_cancelled()?;
        self.1.read(buffer)
    }
}

/// Contents by hash. Everything that a provider reads goes in, and all it writes comes out.
pub trait Store: Sync {
    /// Keeps all of `stream`. The inner error is the stream's, the outer one the store's.
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>>;

    /// It need not count what is among its [`attachments`](Store::attachments).
    fn has(&self, hash: Hash) -> Result<bool>;

    /// Streams kept bytes. If they have another hash, the reader fails before it yields the last of them: with
    /// `Changed` for an attachment.
    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>>;

    /// The part that takes binary attachments, if it treats them differently. `open` finds them too.
    fn attachments(&self) -> Option<&dyn AttachmentStore> {
        None
    }
}

/// Holds binary attachments on their way, with no copy where it can.
pub trait AttachmentStore: Store {
    /// Notes where this content can be read. The file stays where it is, and may change at any time.
    fn refer(&self, file: &Path, content: Content);

    /// Like `keep`, by moving a file that is in the caller's private folder.
    fn take(&self, file: &Path, content: Content) -> Result<()>;
}

/// A key with its new value, or with `None` to remove it.
pub type CacheEdit = (String, Option<Vec<u8>>);

/// Whatever makes a provider's next snapshot cheap. All of it may be lost between two runs.
///
/// The host makes the store and the cache durable about once a second. So a long call that saves as
/// it goes keeps its progress when it is killed.
pub trait Cache: Sync {
    /// Visits every entry, in the byte order of the keys.
    fn load(&self, each: &mut dyn FnMut(&str, &[u8])) -> Result<()>;

    /// Applies all of `edits` or none.
    fn save(&self, edits: Vec<CacheEdit>) -> Result<()>;

    /// Makes what was saved survive a crash.
    fn flush(&self) -> Result<()>;
}

pub(crate) fn cache_entry(key: impl Into<String>, value: &impl Serialize) -> Result<CacheEdit> {
    Ok((key.into(), Some(encoded(value)?)))
}

pub(crate) fn encoded(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(|error| Error::new(ErrorKind::Io, format!("cannot encode a cache entry: {error}")))
}

/// An entry that does not decode is a cache miss.
pub(crate) fn cached<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

/// Which paths take part. Paths are `/`-separated and relative to the provider's root.
pub trait Scope: Sync {
    /// Whether anything below `folder` can be in scope. Its ancestors were entered.
    fn enters(&self, folder: &str) -> bool;

    /// Whether `file` is in scope. Its folder was entered.
    fn takes(&self, file: &str) -> bool;

    /// Lets the scope read the ignore files among `names`, all that `folder` holds, before any of
    /// them is judged. Only a provider that walks a disk calls it.
    fn study(&self, _folder: &str, _on_disk: &Path, _names: &mut dyn Iterator<Item = &str>) -> Result<()> {
        Ok(())
    }

    /// Whether every folder above `path` is entered.
    fn reaches(&self, path: &str) -> bool {
        path.match_indices('/').all(|(end, _)| self.enters(&path[..end]))
    }
}
