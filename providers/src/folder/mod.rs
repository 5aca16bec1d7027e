//! A folder on a disk: a remote, or the workspace itself.

mod aside;
mod attributes;
mod conflict_copy;
pub mod disk;
mod foresee;
mod marker;
mod scan;
mod storage;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use self::aside::Aside;
use self::disk::Disk;
use self::marker::Marker;
pub use self::scan::evicted_by_icloud;
use self::storage::FolderStorage;
use crate::system::System;
use crate::{
    Anchor, Attributes, Batch, Change, Content, Entry, Error, ErrorKind, FileKind, Hash, Host, IoContext, IsUnwanted,
    Obstacle, Outcome, PossibleCopy, Privacy, Provider, RelPath, Result, Scope, Snapshot, Storage,
};

/// Where a folder keeps its history, given memsync's own folder in it. A workspace has only attachments there.
pub fn history_folder(private: &Path) -> PathBuf {
    private.join("history")
}

/// Lists and hashes files without tidying up, so `host` needs no store that keeps them. Also returns the paths
/// that are spelled in another way on disk.
pub fn look_at(root: &Path, host: Host<'_>, scope: &dyn Scope) -> Result<(Snapshot, HashMap<String, String>)> {
    scan::scan(Disk::default(), root, host, scope).map(|scan| (scan.snapshot, scan.spellings))
}

pub struct Folder {
    layout: DiskLayout,
    aside: Aside,
    /// The lock file, which shows what the disk makes of an ordinary file.
    sample: PathBuf,
    /// Only a remote has these two.
    marker: Option<Marker>,
    storage: Option<FolderStorage>,
}

/// Where the snapshot's paths are on disk.
#[derive(Default)]
struct DiskLayout {
    disk: Disk,
    root: PathBuf,
    /// Files and folders whose name on disk is not in NFC.
    spellings: HashMap<String, String>,
    rivals: HashMap<(RelPath, Hash), Vec<PathBuf>>,
}

impl DiskLayout {
    fn on_disk(&self, path: &str) -> PathBuf {
        if self.spellings.is_empty() {
            return self.root.join(path);
        }
        match (self.spellings.get(path), path.rsplit_once('/')) {
            (Some(spelling), _) => self.root.join(spelling),
            (None, Some((folder, name))) => self.on_disk(folder).join(name),
            (None, None) => self.root.join(path),
        }
    }
}

impl Folder {
    /// The user's own folder. `private` is a folder on the same disk that is out of scope. The
    /// caller keeps other runs out.
    pub fn workspace(root: &Path, private: &Path) -> Folder {
        Folder {
            layout: DiskLayout { root: root.into(), ..DiskLayout::default() },
            aside: Aside::new(private),
            sample: private.join("lock"),
            marker: None,
            storage: None,
        }
    }

    /// A folder shared with other workspaces. `writer` names this one in the push counter, and
    /// must be usable as a file name.
    pub fn remote(root: &Path, writer: &str) -> Folder {
        let marker = Marker::new(root, writer);
        let folder = Folder::workspace(root, marker.folder());
        Folder { storage: Some(FolderStorage::new(marker.folder())), marker: Some(marker), ..folder }
    }

    /// The same folder through other system calls, so that tests can play another system.
    pub fn on(mut self, system: &'static dyn System) -> Folder {
        self.layout.disk = Disk(system);
        if let Some(marker) = &mut self.marker {
            marker.disk = Disk(system);
        }
        if let Some(storage) = &mut self.storage {
            storage.disk = Disk(system);
        }
        self
    }

    fn scan(&mut self, host: Host<'_>, scope: &dyn Scope) -> Result<(Snapshot, aside::Review)> {
        let scan = scan::scan(self.layout.disk, &self.layout.root, host, scope)?;
        self.layout.spellings = scan.spellings;
        Ok((scan.snapshot, self.aside.review(&self.layout, host, scan.temporary)?))
    }

    /// Tells a remote that has yet to be made from one that cannot be reached.
    fn is_missing(&self, known: Option<&Anchor>) -> Result<bool> {
        let root = &self.layout.root;
        let shown = root.display();
        if root.is_dir() {
            Ok(false)
        } else if fs::exists(root).cannot("reach", root)? {
            Err(Error::new(ErrorKind::Unreachable, format!("{shown} is a file, not a folder")))
        } else if !root.parent().is_some_and(Path::is_dir) || root.is_symlink() {
            Err(Error::new(
                ErrorKind::Unreachable,
                format!("cannot reach {shown}: the folder that should hold it does not exist"),
            )
            .hint("Check the address, and that the disk is connected."))
        } else if known.is_some() || self.marker.is_none() {
            Err(Error::new(ErrorKind::Gone, format!("the folder {shown} is gone; is its disk connected?")))
        } else {
            Ok(true)
        }
    }
}

impl Provider for Folder {
    fn snapshot(&mut self, host: Host<'_>, scope: &dyn Scope, known: Option<&Anchor>) -> Result<Snapshot> {
        if self.is_missing(known)? {
            return Ok(Snapshot { missing: true, ..Snapshot::default() });
        }
        let _lock = self.marker.as_mut().map(|marker| marker.begin_reading(known)).transpose()?;
        let (mut snapshot, mut review) = self.scan(host, scope)?;
        if !review.stranded.is_empty() {
            // The review has put back files that the first scan did not see.
            (snapshot, review) = self.scan(host, scope)?;
        }
        // A file that could not be put back must not read as deleted.
        let stranded = Entry::Unknown(Obstacle::Unreadable("a run was interrupted while replacing it".into()));
        let paths = BTreeSet::from_iter(review.stranded);
        snapshot.entries.edit(paths.into_iter().map(|path| (path, Some(stranded.clone()))));
        let mut rivals = review.rivals;
        if self.marker.is_some() {
            rivals.extend(conflict_copy::take_from(&mut snapshot, &self.layout, host)?);
            snapshot.possible_copies = conflict_copy::lookalikes(&snapshot.entries);
        }
        self.layout.rivals.clear();
        for (path, content, file) in rivals {
            snapshot.rivals.entry(path.clone()).or_default().push(content);
            self.layout.rivals.entry((path, content.hash)).or_default().push(file);
        }
        Ok(snapshot)
    }

    fn read(&mut self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>> {
        let read_one = |(path, expected): &(RelPath, Content)| {
            host.check_cancelled()?;
            (host.tick)();
            let (disk, file, kind) = (self.layout.disk, self.layout.on_disk(path), FileKind::of(path));
            if let (FileKind::BinaryAttachment, Some(attachments)) = (kind, host.store.attachments()) {
                return Ok(scan::refer(disk, attachments, &file, *expected));
            }
            Ok(match scan::keep(disk, host, &file, kind)? {
                Ok(Some(content)) if content == *expected => Outcome::Done,
                Ok(_) => Outcome::Stale,
                Err(obstacle) => Outcome::Failed(obstacle),
            })
        };
        files.par_iter().map(read_one).collect()
    }

    fn attributes(&self, files: &[&RelPath]) -> Vec<Attributes> {
        attributes::read(&self.layout, &self.sample, files)
    }

    fn regard_as_rival(&mut self, PossibleCopy { copy, original, content }: &PossibleCopy) {
        let file = self.layout.on_disk(copy);
        self.layout.rivals.entry((original.clone(), content.hash)).or_default().push(file);
    }

    fn establish(&mut self, host: Host<'_>) -> Result<()> {
        self.marker.as_mut().map_or(Ok(()), |marker| marker.establish((host.privacy)("")))
    }

    fn apply(&mut self, host: Host<'_>, batch: &Batch<'_>) -> Result<Vec<Outcome>> {
        let writer = write::Writer::new(&self.layout, &self.aside, host, self.marker.is_some());
        let Some(marker) = &mut self.marker else { return writer.apply(batch.changes) };
        let _lock = marker.begin_writing()?;
        // Counting before and after gives a backup taken in mid-push a count of its own.
        marker.count_push()?;
        let outcomes = writer.apply(batch.changes)?;
        marker.count_push()?;
        Ok(outcomes)
    }

    fn foresee(&mut self, _: Host<'_>, changes: &[Change]) -> Result<Vec<Outcome>> {
        if let Some(marker) = &self.marker
            && !changes.is_empty()
        {
            marker.check_writable()?;
        }
        Ok(foresee::outcomes(&self.layout, self.marker.is_some(), changes))
    }

    fn restrict(&mut self, paths: &[(&str, Privacy)]) -> Result<usize> {
        let mut changed = 0;
        for (path, privacy) in paths {
            let on_disk = self.layout.on_disk(path);
            changed += usize::from(disk::restrict(&on_disk, *privacy).cannot("set the permissions of", &on_disk)?);
        }
        Ok(changed)
    }

    fn erase(&mut self, _: Host<'_>, is_unwanted: &IsUnwanted<'_>) -> Result<()> {
        let _lock = self.marker.as_mut().map(Marker::begin_writing).transpose()?;
        self.aside.erase(&self.layout, is_unwanted)?;
        self.storage.as_ref().map_or(Ok(()), FolderStorage::remove_unfinished)
    }

    fn persist(&mut self, files: &[RelPath]) -> Result<()> {
        let mut folders: Vec<&RelPath> = files.iter().collect();
        folders.dedup_by_key(|file| file.folder());
        let folders: BTreeSet<&str> = folders.into_iter().flat_map(|file| file.ancestors().chain([""])).collect();
        let paths: Vec<PathBuf> =
            files.iter().map(RelPath::as_str).chain(folders).map(|path| self.layout.on_disk(path)).collect();
        self.layout.disk.flush(&paths).cannot("flush", &self.layout.root)
    }

    fn storage(&mut self) -> Option<&mut dyn Storage> {
        Some(self.storage.as_mut()?)
    }

    fn anchor(&self) -> Option<Anchor> {
        self.marker.as_ref()?.anchor()
    }
}
