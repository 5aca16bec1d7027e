//! The store's part for binary attachments, which are too large to be kept twice.
//!
//! A content is read from wherever it lies: among the notes, on a folder remote, in `.memsync/incoming/` while it is
//! on its way from a server, or in `.memsync/history/` once it has been replaced or deleted here.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use memsync_providers::folder::disk::{self, if_present};
use memsync_providers::folder::history_folder;
use memsync_providers::{
    AttachmentStore, Content, Entry, Error, ErrorKind, Hash, IoContext, Result, Snapshot, Store, attachment_in_object,
    object_for_attachment, system,
};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};

/// A download that an interrupted run has left waits this long for a run that needs it.
const INCOMING_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const BUFFER_SIZE: usize = 64 << 10;

pub(crate) struct Attachments {
    history: PathBuf,
    is_dry_run: bool,
    known: Arc<Mutex<Known>>,
}

/// What this run has learned. None of it is saved.
#[derive(Default)]
struct Known {
    sizes: HashMap<Hash, u64>,
    /// Files that are not memsync's own, with the size that they had.
    references: HashMap<Hash, Vec<(PathBuf, u64)>>,
    /// Files that turned out to hold something else.
    changed: HashSet<(Hash, PathBuf)>,
    incoming: PathBuf,
    is_incoming_used: bool,
    /// Where a run that may not write has its `incoming`.
    scratch: Option<TempDir>,
}

fn locked(known: &Mutex<Known>) -> MutexGuard<'_, Known> {
    known.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Attachments {
    pub fn new(private: &Path, is_dry_run: bool) -> Attachments {
        let known = Known { incoming: private.join("incoming"), ..Known::default() };
        Attachments { history: history_folder(private), is_dry_run, known: Arc::new(Mutex::new(known)) }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        locked(&self.known)
    }

    /// Learns the sizes of a side's attachments, which their version records need.
    pub fn note_sizes(&self, snapshot: &Snapshot) {
        let files = snapshot.entries.iter().filter_map(|(path, entry)| match entry {
            Entry::File(content) => Some((path, content)),
            Entry::Unknown(_) => None,
        });
        let attachments = files.filter(|(path, _)| path.is_binary_attachment());
        self.known().sizes.extend(attachments.map(|(_, content)| (content.hash, content.size)));
    }

    /// The version with this hash, if this run has met it. Its bytes may not be at hand.
    pub(super) fn met(&self, hash: Hash) -> Option<Content> {
        self.known().sizes.get(&hash).map(|size| Content { hash, size: *size })
    }

    fn in_history(&self, hash: Hash) -> PathBuf {
        self.history.join(object_for_attachment(hash))
    }

    /// A file that should hold this content.
    pub(super) fn locate(&self, hash: Hash) -> Option<(PathBuf, Content)> {
        let mut known = self.known();
        let own = [self.in_history(hash), known.incoming.join(hash.to_string())].map(|file| (file, None));
        let others = known.references.get(&hash).into_iter().flatten().map(|(file, size)| (file.clone(), Some(*size)));
        let (file, size) = own.into_iter().chain(others).find_map(|(file, size)| {
            let found = fs::symlink_metadata(&file).ok().filter(fs::Metadata::is_file)?.len();
            let fits = size.is_none_or(|size| size == found) && !known.changed.contains(&(hash, file.clone()));
            fits.then_some((file, found))
        })?;
        known.is_incoming_used |= file.starts_with(&known.incoming);
        known.sizes.entry(hash).or_insert(size);
        Some((file, Content { hash, size }))
    }

    /// Like `open`, and the reader outlives the session.
    pub fn reader(&self, hash: Hash) -> Result<Checked> {
        let (path, content) = self.locate(hash).ok_or_else(|| changed(hash))?;
        let file = if_present(disk::direct().open(&path)).cannot("read", &path)?.ok_or_else(|| changed(hash))?;
        Ok(Checked { rest: file.take(content.size), so_far: Sha256::new(), hash, path, known: self.known.clone() })
    }

    /// Reads this machine's own copy of a replaced attachment, if it has one. A damaged one no longer counts afterwards.
    pub fn check_kept(&self, hash: Hash) -> Result<()> {
        let kept = self.in_history(hash);
        if self.locate(hash).is_none_or(|(file, _)| file != kept) {
            return Ok(());
        }
        unless_changed(io::copy(&mut self.reader(hash)?, &mut io::sink()).map(drop).cannot("read", &kept))
    }

    /// Puts a content that is at hand into this machine's history. One that has changed meanwhile is not there to keep.
    pub fn preserve(&self, hash: Hash) -> Result<()> {
        self.check_kept(hash)?;
        let kept = self.in_history(hash);
        let Some((file, _)) = self.locate(hash).filter(|(file, _)| *file != kept && !self.is_dry_run) else {
            return Ok(());
        };
        let copy = || -> io::Result<()> {
            fs::create_dir_all(&self.history)?;
            if file.starts_with(&self.known().incoming) {
                fs::rename(&file, &kept)?;
            } else {
                let mut copy = NamedTempFile::new_in(self.use_incoming()?)?;
                io::copy(&mut io::BufReader::with_capacity(BUFFER_SIZE, self.reader(hash)?), &mut copy)?;
                copy.persist(&kept)?;
            }
            self.known().changed.remove(&(hash, kept.clone()));
            disk::flush(&Vec::from_iter(kept.ancestors().take(3).map(PathBuf::from)))
        };
        unless_changed(copy().cannot("write", &kept))
    }

    /// Makes the folder for downloads if need be.
    fn use_incoming(&self) -> io::Result<PathBuf> {
        let mut known = self.known();
        if self.is_dry_run && known.scratch.is_none() {
            let scratch = system::private_temp_folder()?;
            (known.incoming, known.scratch) = (scratch.path().into(), Some(scratch));
        }
        known.is_incoming_used = true;
        fs::create_dir_all(&known.incoming).map(|()| known.incoming.clone())
    }

    /// Where a download goes.
    fn place_for(&self, content: Content) -> io::Result<PathBuf> {
        let file = self.use_incoming()?.join(content.hash.to_string());
        let mut known = self.known();
        known.changed.remove(&(content.hash, file.clone()));
        known.sizes.insert(content.hash, content.size);
        Ok(file)
    }

    /// Removes the download of a content that has arrived.
    pub fn release(&self, hash: Hash) -> Result<()> {
        let file = self.known().incoming.join(hash.to_string());
        if self.is_dry_run { Ok(()) } else { if_present(fs::remove_file(&file)).map(drop).cannot("remove", &file) }
    }

    /// Removes all downloads, unless the job had no use for any: they are then for a run that was interrupted.
    pub fn end_job(&self) {
        let mut known = self.known();
        if !self.is_dry_run && std::mem::take(&mut known.is_incoming_used) {
            // Windows removes no folder with an open file in it. A later job does.
            let _left_for_later = fs::remove_dir_all(&known.incoming);
        }
    }

    /// Removes from this machine's history all that is not `needed`, and the downloads that nobody came back for.
    pub(super) fn prune(&self, needed: &HashSet<Hash>) -> Result<()> {
        let is_unneeded = |entry: &fs::DirEntry| {
            attachment_in_object(&entry.file_name().to_string_lossy()).is_none_or(|hash| !needed.contains(&hash))
        };
        let is_abandoned = |entry: &fs::DirEntry| {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > INCOMING_LIFE))
        };
        let incoming = self.known().incoming.clone();
        remove_where(&self.history, is_unneeded).cannot("clean up in", &self.history)?;
        remove_where(&incoming, is_abandoned).cannot("clean up in", &incoming)
    }
}

fn remove_where(folder: &Path, is_due: impl Fn(&fs::DirEntry) -> bool) -> io::Result<()> {
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        if entry.file_type()?.is_file() && is_due(&entry) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn changed(hash: Hash) -> Error {
    Error::new(ErrorKind::Changed, format!("the file with the version {} changed while it was read", hash.short()))
        .hint("Try again.")
}

fn unless_changed(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.kind == ErrorKind::Changed { Ok(()) } else { Err(error) })
}

impl Store for Attachments {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        let folder = self.use_incoming().cannot("make", "a folder for downloads")?;
        let mut file = NamedTempFile::new_in(&folder).cannot("write to", &folder)?;
        let (mut buffer, mut whole, mut size) = (vec![0; BUFFER_SIZE], Sha256::new(), 0);
        loop {
            let bytes = match stream.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => &buffer[..length],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Ok(Err(error)),
            };
            file.write_all(bytes).cannot("write to", &folder)?;
            whole.update(bytes);
            size += bytes.len() as u64;
        }
        let content = Content { hash: Hash(whole.finalize().into()), size };
        // Not flushed, since it is checked whenever it is read.
        file.persist(self.place_for(content).cannot("write to", &folder)?).cannot("write to", &folder)?;
        Ok(Ok(content))
    }

    fn has(&self, hash: Hash) -> Result<bool> {
        Ok(self.locate(hash).is_some())
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.reader(hash)?))
    }
}

impl AttachmentStore for Attachments {
    fn refer(&self, file: &Path, content: Content) {
        let mut known = self.known();
        known.changed.remove(&(content.hash, file.into()));
        known.sizes.insert(content.hash, content.size);
        let (references, reference) = (known.references.entry(content.hash).or_default(), (file.into(), content.size));
        if !references.contains(&reference) {
            references.push(reference);
        }
    }

    fn take(&self, file: &Path, content: Content) -> Result<()> {
        self.place_for(content).and_then(|place| fs::rename(file, place)).cannot("move", file)
    }
}

/// Reads an attachment, and checks it against its hash.
pub(crate) struct Checked {
    rest: io::Take<File>,
    so_far: Sha256,
    hash: Hash,
    path: PathBuf,
    known: Arc<Mutex<Known>>,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.rest.read(buffer)?;
        self.so_far.update(&buffer[..length]);
        // Checked before the last bytes are given out, since a reader may never ask for more.
        let has_ended = self.rest.limit() == 0 || (length == 0 && !buffer.is_empty());
        if has_ended && Hash(self.so_far.clone().finalize().into()) != self.hash {
            locked(&self.known).changed.insert((self.hash, self.path.clone()));
            return Err(changed(self.hash).into());
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_while_it_is_read_never_yields_its_end() {
        let folder = tempfile::tempdir().unwrap();
        let (attachments, file) = (Attachments::new(folder.path(), false), folder.path().join("a.png"));
        let content = Content::of(b"0123456789");
        for changed_to in ["012345678x", "01234567"] {
            fs::write(&file, "0123456789").unwrap();
            attachments.refer(&file, content);
            let (mut reader, mut read) = (attachments.open(content.hash).unwrap(), vec![0; 4]);
            reader.read_exact(&mut read).unwrap();
            fs::write(&file, changed_to).unwrap();
            assert_eq!(reader.read_to_end(&mut read).cannot("read", &file).unwrap_err().kind, ErrorKind::Changed);
            assert!(read.len() < 10 && !attachments.has(content.hash).unwrap());
        }
    }
}
