//! The parallel walk, and the stat cache that spares it most hashing.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use rayon::prelude::*;

use super::aside::is_temporary_name;
use super::disk::{Disk, if_present};
use crate::listing::remove_indices;
use crate::path::nfc;
use crate::system::{self, Stat};
use crate::{
    AttachmentStore, CacheEdit, Content, Entry, Error, FileKind, Hash, Host, IoContext, MAX_DEPTH, MAX_FILE_SIZE,
    MAX_FILES, Obstacle, Outcome, Privacy, RelPath, Result, Scope, Snapshot,
};

/// How often new hashes go to the cache, so that a scan which is killed need not start over.
const SAVE_INTERVAL: Duration = Duration::from_millis(300);

pub(super) struct Scan {
    pub snapshot: Snapshot,
    pub spellings: HashMap<String, String>,
    /// memsync's own temporary files, left by a run that was killed.
    pub temporary: Vec<PathBuf>,
}

pub(super) fn scan(disk: Disk, root: &Path, host: Host<'_>, scope: &dyn Scope) -> Result<Scan> {
    let start = system::nanoseconds(SystemTime::now());
    let walk = Walk { root, host, scope, seen: AtomicUsize::new(0), findings: Mutex::default() };
    let files = walk.folder("")?;
    let found = std::mem::take(&mut *walk.findings());
    let CacheLookup { mut entries, mut unhashed, edits } = CacheLookup::of(host, files)?;
    if host.has_git_limit {
        // Only after the lookup, so that their hashes stay in the cache for other remotes.
        unhashed.retain(|(_, stat)| stat.size <= MAX_FILE_SIZE);
        for (_, entry) in &mut entries {
            if matches!(entry, Entry::File(content) if content.size > MAX_FILE_SIZE) {
                *entry = Entry::Unknown(Obstacle::TooLargeForGit);
            }
        }
    }

    let unsaved = UnsavedEdits(Mutex::new((edits, Instant::now())));
    let hash = |(index, stat): &(usize, Stat)| {
        host.check_cancelled()?;
        (host.tick)();
        let path = entries[*index].0.as_str();
        let file = root.join(found.spellings.get(path).map_or(path, String::as_str));
        let kept = keep(disk, host, &file, FileKind::of(path))?;
        if let Ok(Some(content)) = &kept
            && stat.is_settled(start)
            && content.size == stat.size
        {
            unsaved.add(host, (path.into(), Some([stat.to_bytes().as_flattened(), &content.hash.0].concat())))?;
        }
        Ok(kept)
    };
    let hashed = unhashed.par_iter().map(hash).collect::<Result<Vec<_>>>();
    let saved = host.cache.save(unsaved.0.into_inner().unwrap_or_else(PoisonError::into_inner).0);
    let mut gone = Vec::new();
    for ((index, _), result) in unhashed.into_iter().zip(hashed?) {
        match result {
            Ok(Some(content)) => entries[index].1 = Entry::File(content),
            Ok(None) => gone.push(index),
            Err(obstacle) => entries[index].1 = Entry::Unknown(obstacle),
        }
    }
    saved?;

    remove_indices(&mut entries, &gone);
    entries.extend(found.unknown);
    let mut snapshot =
        Snapshot { refused: found.refused, left_out: found.left_out, private: found.private, ..Snapshot::default() };
    snapshot.set_entries(entries);
    Ok(Scan { snapshot, spellings: found.spellings, temporary: found.temporary })
}

/// The walk's files, with the hashes that the stat cache has for them.
struct CacheLookup {
    /// A file whose hash is not known yet has [`Hash::EMPTY`] for now.
    entries: Vec<(RelPath, Entry)>,
    /// Those files, by their index in `entries`.
    unhashed: Vec<(usize, Stat)>,
    /// Removes the cache entries of files that have changed or are gone.
    edits: Vec<CacheEdit>,
}

impl CacheLookup {
    /// The files and the cache are both in path order, so one pass over both matches them.
    fn of(host: Host<'_>, pieces: Vec<Vec<ScannedFile>>) -> Result<CacheLookup> {
        let entries = Vec::with_capacity(pieces.iter().map(Vec::len).sum());
        let mut lookup = CacheLookup { entries, unhashed: Vec::new(), edits: Vec::new() };
        let mut files = pieces.into_iter().flatten().peekable();
        host.cache.load(&mut |key, value| {
            while let Some(uncached) = files.next_if(|(path, _)| path.as_str() < key) {
                lookup.add(uncached, None);
            }
            let mut hash = None;
            if let Some((path, stat)) = files.next_if(|(path, _)| path.as_str() == key) {
                hash = cached_hash(value, stat);
                lookup.add((path, stat), hash);
            }
            if hash.is_none() {
                lookup.edits.push((key.to_owned(), None));
            }
        })?;
        for uncached in files {
            lookup.add(uncached, None);
        }
        Ok(lookup)
    }

    fn add(&mut self, (path, stat): ScannedFile, hash: Option<Hash>) {
        if hash.is_none() {
            self.unhashed.push((self.entries.len(), stat));
        }
        self.entries.push((path, Entry::File(Content { hash: hash.unwrap_or(Hash::EMPTY), size: stat.size })));
    }
}

/// A cache value is a stat followed by a hash. The hash counts only while the file has that stat.
fn cached_hash(value: &[u8], stat: Stat) -> Option<Hash> {
    value.strip_prefix(stat.to_bytes().as_flattened())?.try_into().ok().map(Hash)
}

/// Edits to the stat cache, and when the last ones were saved.
struct UnsavedEdits(Mutex<(Vec<CacheEdit>, Instant)>);

impl UnsavedEdits {
    fn add(&self, host: Host<'_>, edit: CacheEdit) -> Result<()> {
        let (edits, last_save) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        edits.push(edit);
        if last_save.elapsed() > SAVE_INTERVAL {
            host.cache.save(std::mem::take(edits))?;
            *last_save = Instant::now();
        }
        Ok(())
    }
}

/// Reads a file into the store, which may only refer to an attachment. `None` if it is gone.
pub(super) fn keep(
    disk: Disk,
    host: Host<'_>,
    file: &Path,
    kind: FileKind,
) -> Result<Result<Option<Content>, Obstacle>> {
    let mut stream = match if_present(disk.open(file)) {
        Ok(Some(opened)) => opened.take(kind.max_size() + 1),
        Ok(None) => return Ok(Ok(None)),
        Err(error) => return Ok(Err(unreadable(error))),
    };
    let read = match (kind, host.store.attachments()) {
        (FileKind::BinaryAttachment, Some(attachments)) => {
            let hashed = Content::of_stream(host.cancellable(stream));
            if hashed.is_err() {
                host.check_cancelled()?;
            }
            hashed.inspect(|content| attachments.refer(file, *content))
        }
        _ => host.store.keep(&mut stream)?,
    };
    Ok(match read {
        Ok(content) if content.size > kind.max_size() => Err(kind.too_large()),
        Ok(content) => Ok(Some(content)),
        Err(error) => Err(unreadable(error)),
    })
}

/// Tells the store where an attachment is. Its hash is checked when it is read, so this checks only the size.
pub(super) fn refer(disk: Disk, attachments: &dyn AttachmentStore, file: &Path, content: Content) -> Outcome {
    match if_present(disk.open(file).and_then(|opened| opened.metadata())) {
        Ok(Some(found)) if found.is_file() && found.len() == content.size => {
            attachments.refer(file, content);
            Outcome::Done
        }
        Ok(_) => Outcome::Stale,
        Err(error) => Outcome::Failed(unreadable(error)),
    }
}

/// The file for which `path` stands, if that is the `.NAME.icloud` that iCloud leaves when it frees the space.
pub fn evicted_by_icloud(path: &str) -> Option<String> {
    let path = path.strip_suffix(".icloud")?;
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    Some(format!("{folder}{}", name.strip_prefix('.')?))
}

fn unreadable(error: std::io::Error) -> Obstacle {
    Obstacle::Unreadable(error.to_string())
}

type ScannedFile = (RelPath, Stat);

/// All that the walk meets besides the files that it takes.
#[derive(Default)]
struct Findings {
    unknown: Vec<(RelPath, Entry)>,
    refused: Vec<(String, Obstacle)>,
    left_out: Vec<String>,
    private: HashMap<String, Privacy>,
    spellings: HashMap<String, String>,
    temporary: Vec<PathBuf>,
}

struct Walk<'a> {
    root: &'a Path,
    host: Host<'a>,
    scope: &'a dyn Scope,
    seen: AtomicUsize,
    findings: Mutex<Findings>,
}

struct DirItem {
    name: String,
    is_unicode: bool,
    kind: fs::FileType,
    entry: fs::DirEntry,
}

impl Walk<'_> {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn skip(&self, path: &str, obstacle: Obstacle) {
        match RelPath::new(path) {
            Ok(path) => self.findings().unknown.push((path, Entry::Unknown(obstacle))),
            Err(obstacle) => self.findings().refused.push((path.into(), obstacle)),
        }
    }

    /// Walks the folder that is spelled `spelled` on disk. Returns its files in path order, in pieces.
    fn folder(&self, spelled: &str) -> Result<Vec<Vec<ScannedFile>>> {
        self.host.check_cancelled()?;
        let (on_disk, folder) = (self.root.join(spelled), nfc(spelled));
        let listed = match self.list(&on_disk) {
            Ok(listed) => listed,
            // An error that wraps one of memsync's, such as too many files, stops the run too.
            Err(error) if spelled.is_empty() || error.get_ref().is_some() => {
                return Err(error).cannot("list", self.root);
            }
            Err(error) => {
                self.skip(&folder, unreadable(error));
                return Ok(Vec::new());
            }
        };
        self.scope.study(&folder, &on_disk, &mut listed.iter().map(|item| item.name.as_str()))?;
        if let Some(metadata) = if_present(fs::metadata(&on_disk)).cannot("list", &on_disk)? {
            self.note_privacy(&folder, &metadata);
        }

        let (mut taken, mut subfolders) = (Vec::with_capacity(listed.len()), Vec::new());
        let (mut unusual_names, mut raw) = (HashSet::new(), String::new());
        for item in &listed {
            raw.clear();
            raw.extend([spelled, if spelled.is_empty() { "" } else { "/" }, &item.name]);
            let path = nfc(&raw);
            if !raw.is_ascii() && path != raw {
                self.findings().spellings.insert(path.to_string(), raw.clone());
            }
            let clashes = !item.name.is_ascii() && !unusual_names.insert(path.to_string());
            let is_folder = item.kind.is_dir() || (item.kind.is_symlink() && item.entry.path().is_dir());
            if is_temporary_name(&item.name) && item.kind.is_file() {
                self.findings().temporary.push(item.entry.path());
            } else if is_folder
                && (matches!(&*item.name, ".git" | ".memsync" | ".memsync-remote") || !self.scope.enters(&path))
            {
                continue;
            } else if let Some(evicted) = evicted_by_icloud(&path).filter(|evicted| self.scope.takes(evicted)) {
                self.skip(&evicted, Obstacle::Unreadable("iCloud has not downloaded it".into()));
            } else if !is_folder && !self.scope.takes(&path) {
                self.findings().left_out.push(path.into());
            } else if !item.is_unicode {
                self.findings()
                    .refused
                    .push((path.into(), Obstacle::Unreadable("its name is not valid Unicode".into())));
            } else if clashes {
                self.skip(&path, Obstacle::NameClash);
            } else if item.kind.is_symlink() {
                self.skip(&path, Obstacle::Link);
            } else if is_folder && path.matches('/').count() >= MAX_DEPTH {
                self.skip(&path, Obstacle::TooDeep);
            } else if is_folder {
                subfolders.push((format!("{path}/"), raw.clone()));
            } else {
                match RelPath::new(&path) {
                    Ok(path) => taken.push((path, &item.entry)),
                    Err(obstacle) => self.skip(&path, obstacle),
                }
            }
        }
        taken.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let stat = |(path, entry)| self.stat(path, entry);
        let mut files: Vec<ScannedFile> = if taken.len() > 256 {
            taken.into_par_iter().filter_map(stat).collect()
        } else {
            taken.into_iter().filter_map(stat).collect()
        };
        // Closes the folder before going deeper, since each entry keeps it open.
        drop(listed);

        subfolders.sort_unstable();
        let below: Vec<_> = subfolders.par_iter().map(|(_, spelled)| self.folder(spelled)).collect::<Result<_>>()?;
        // Each subfolder's files sort between two of this folder's own. Going backwards splits them off cheaply.
        let mut pieces = Vec::new();
        for ((prefix, _), inner) in subfolders.iter().zip(below).rev() {
            pieces.push(files.drain(files.partition_point(|file| file.0.as_str() < prefix.as_str())..).collect());
            pieces.extend(inner.into_iter().rev());
        }
        pieces.push(files);
        Ok(pieces.into_iter().rev().filter(|piece| !piece.is_empty()).collect())
    }

    fn stat(&self, path: RelPath, entry: &fs::DirEntry) -> Option<ScannedFile> {
        let kind = FileKind::of(&path);
        let obstacle = match if_present(system::stat(entry)).transpose()? {
            Ok((metadata, _)) if !metadata.is_file() => Obstacle::NotAFile("a pipe or a device"),
            Ok((metadata, _)) if metadata.len() > kind.max_size() => kind.too_large(),
            Ok((metadata, stat)) => {
                self.note_privacy(&path, &metadata);
                return Some((path, stat));
            }
            Err(error) => unreadable(error),
        };
        self.skip(&path, obstacle);
        None
    }

    fn note_privacy(&self, path: &str, metadata: &fs::Metadata) {
        if let Some(privacy) = system::privacy(metadata) {
            self.findings().private.insert(path.into(), privacy);
        }
    }

    fn list(&self, folder: &Path) -> std::io::Result<Vec<DirItem>> {
        let mut listed = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (name, is_unicode) = match entry.file_name().into_string() {
                Ok(name) => (name, true),
                Err(name) => (name.to_string_lossy().into_owned(), false),
            };
            listed.push(DirItem { name, is_unicode, kind: entry.file_type()?, entry });
            if listed.len() > MAX_FILES {
                break;
            }
        }
        if self.seen.fetch_add(listed.len(), Ordering::Relaxed) + listed.len() > MAX_FILES {
            return Err(Error::too_many_files(self.root.display()).into());
        }
        Ok(listed)
    }
}
