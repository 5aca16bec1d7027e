//! Conditional, atomic and durable changes to a folder.
//!
//! A batch has four phases: write every new version beside its target; flush; put each in place;
//! flush the folders. So a file is never seen half-written, and the disk is waited for twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::aside::{Aside, JournalRecord, spare_name, temporary_name};
use super::disk::{self, Disk, if_present};
use super::{DiskLayout, attributes, conflict_copy};
use crate::error::is_disk_full;
use crate::path::nfc;
use crate::{
    Change, Content, Error, Hash, Host, IoContext, Mode, Obstacle, Outcome, Privacy, RelPath, Result, system,
    unportable,
};

/// Why a change was not made.
#[derive(Clone)]
enum WriteError {
    Stale,
    Blocked(Obstacle),
    Fatal(Error),
}

type WriteResult<T = ()> = Result<T, WriteError>;

impl From<Error> for WriteError {
    fn from(error: Error) -> WriteError {
        if error.kind == crate::ErrorKind::Changed { WriteError::Stale } else { WriteError::Fatal(error) }
    }
}

impl From<io::Error> for WriteError {
    fn from(error: io::Error) -> WriteError {
        match error.downcast::<Error>() {
            Ok(error) => error.into(),
            Err(error) if is_disk_full(&error) => {
                WriteError::Fatal(Error::new(crate::ErrorKind::DiskFull, "the disk is full").detail(error.to_string()))
            }
            Err(error) if matches!(error.kind(), IoKind::NotFound | IoKind::AlreadyExists) => WriteError::Stale,
            Err(error) => WriteError::Blocked(Obstacle::Unwritable(error.to_string())),
        }
    }
}

pub(super) struct Writer<'a> {
    disk: Disk,
    layout: &'a DiskLayout,
    aside: &'a Aside,
    host: Host<'a>,
    is_remote: bool,
    batch: u64,
}

impl<'a> Writer<'a> {
    pub fn new(layout: &'a DiskLayout, aside: &'a Aside, host: Host<'a>, is_remote: bool) -> Writer<'a> {
        Writer { disk: layout.disk, layout, aside, host, is_remote, batch: fastrand::u64(..) }
    }

    pub fn apply(&self, changes: &[Change]) -> Result<Vec<Outcome>> {
        // One for each change. A change that has failed takes no part in the later phases.
        let mut results: Vec<WriteResult> = changes.iter().map(|change| self.check_name(change)).collect();
        let mut folders = self.prepare_folders(changes, &mut results);
        if changes.iter().any(|change| change.path().is_binary_attachment()) {
            folders.extend(self.aside.history.ancestors().take(2).map(PathBuf::from));
        }
        if let Err(error) = self.stage_all(changes, &mut results) {
            // Gives a full disk its room back.
            for file in self.staged_files(changes, &results) {
                if_present(fs::remove_file(file)).cannot("clean up in", &self.layout.root)?;
            }
            return Err(error);
        }
        // On a disk that ignores case, `A.md` must be gone before `a.md` can be made.
        self.commit_where(changes, &mut results, |change| vacated(change).is_some());
        self.commit_where(changes, &mut results, |change| vacated(change).is_none());
        self.remove_emptied_folders(changes);
        self.disk.flush(&folders).cannot("flush", &self.layout.root)?;
        let outcome = |result| match result {
            Ok(()) => Ok(Outcome::Done),
            Err(WriteError::Stale) => Ok(Outcome::Stale),
            Err(WriteError::Blocked(obstacle)) => Ok(Outcome::Failed(obstacle)),
            Err(WriteError::Fatal(error)) => Err(error),
        };
        results.into_iter().map(outcome).collect()
    }

    fn check_name(&self, change: &Change) -> WriteResult {
        match check_name(change.path(), self.is_remote) {
            Some(obstacle) => Err(WriteError::Blocked(obstacle)),
            None => Ok(()),
        }
    }

    /// Writes the new versions beside their targets and the batch's journal, and makes them durable.
    fn stage_all(&self, changes: &[Change], results: &mut [WriteResult]) -> Result<()> {
        let root = &self.layout.root;
        let in_bulk = self.disk.flushes_in_bulk(changes.len());
        let flushed_early = self.disk.flushing_meanwhile(root, changes.len(), || {
            results.par_iter_mut().zip(changes).enumerate().for_each(|(index, (result, change))| {
                if let (Ok(()), Change::Write { path, expected, content }) = (&result, change) {
                    *result = self.stage(&self.temporary(index, path), path, expected.is_some(), *content, !in_bulk);
                }
            })
        });
        for result in results.iter() {
            if let Err(WriteError::Fatal(error)) = result {
                return Err(error.clone());
            }
        }
        let records: Vec<JournalRecord> =
            unfailed(changes, results).filter_map(|(index, change)| record_of(index, change)).collect();
        let mut unflushed =
            if records.is_empty() { Vec::new() } else { self.aside.write_journal(self.batch, &records)? };
        if in_bulk {
            unflushed.extend(self.staged_files(changes, results));
        }
        flushed_early.cannot("flush", root)?;
        let flushed = if unflushed.is_empty() { self.disk.drain(root) } else { self.disk.flush(&unflushed) };
        flushed.cannot("flush", root)
    }

    fn staged_files(&self, changes: &[Change], results: &[WriteResult]) -> Vec<PathBuf> {
        let writes = unfailed(changes, results).filter(|(_, change)| matches!(change, Change::Write { .. }));
        writes.map(|(index, change)| self.temporary(index, change.path())).collect()
    }

    fn commit_where(&self, changes: &[Change], results: &mut [WriteResult], is_due: fn(&Change) -> bool) {
        results.par_iter_mut().zip(changes).enumerate().for_each(|(index, (result, change))| {
            if result.is_ok() && is_due(change) {
                *result = self.commit(index, change);
            }
        });
    }

    fn temporary(&self, index: usize, path: &RelPath) -> PathBuf {
        self.layout.on_disk(path.folder()).join(temporary_name(self.batch, index))
    }

    /// Checks that no folder on the way is a link, makes the missing ones, and returns them all.
    fn prepare_folders(&self, changes: &[Change], results: &mut [WriteResult]) -> Vec<PathBuf> {
        let mut folders: BTreeMap<&str, WriteResult> = BTreeMap::from([("", Ok(()))]);
        // Moves go first, since they may respell a folder that new files go into.
        let mut order: Vec<_> = changes.iter().zip(results).filter(|(_, result)| result.is_ok()).collect();
        order.sort_by_key(|(change, _)| !matches!(change, Change::Move { .. }));
        for (change, result) in order {
            *result = self.prepare_folders_of(change, &mut folders);
        }
        let sources = changes.iter().filter_map(vacated).map(RelPath::folder);
        let touched: BTreeSet<&str> = folders.into_keys().chain(sources).collect();
        touched.into_iter().map(|folder| self.layout.on_disk(folder)).collect()
    }

    /// `prepared` has the result for each folder that an earlier change needed.
    fn prepare_folders_of<'c>(&self, change: &'c Change, prepared: &mut BTreeMap<&'c str, WriteResult>) -> WriteResult {
        let creates = match change {
            Change::Dismiss { .. } => return Ok(()),
            Change::Delete { .. } => false,
            Change::Write { expected, .. } => expected.is_none(),
            Change::Move { from, to, .. } => {
                from.ancestors().try_for_each(|folder| self.check_is_folder(folder))?;
                self.respell_folders(from, to)?;
                true
            }
        };
        for folder in change.path().ancestors() {
            prepared.entry(folder).or_insert_with(|| self.prepare_folder(folder, creates)).clone()?;
        }
        Ok(())
    }

    fn check_is_folder(&self, folder: &str) -> WriteResult {
        if fs::symlink_metadata(self.layout.on_disk(folder))?.is_dir() {
            Ok(())
        } else {
            Err(WriteError::Blocked(Obstacle::Obstructed))
        }
    }

    fn prepare_folder(&self, folder: &str, creates: bool) -> WriteResult {
        let on_disk = self.layout.on_disk(folder);
        if creates {
            match system::create_folder(&on_disk, (self.host.privacy)(folder)) {
                Err(error) if error.kind() == IoKind::AlreadyExists => {}
                result => return result.map_err(|error| not_created(error, &on_disk, true)),
            }
            if is_spelled_otherwise(&on_disk)? {
                return Err(WriteError::Blocked(Obstacle::NameClash));
            }
        }
        self.check_is_folder(folder)?;
        self.follow_privacy(folder, (self.host.privacy)(folder))
    }

    /// In the workspace, tightens a file or folder that is about to get private text. On a remote, which a team may
    /// share, that is for the caller of `restrict` to decide.
    fn follow_privacy(&self, path: &str, privacy: Option<Privacy>) -> WriteResult {
        if !self.is_remote
            && let Some(privacy) = privacy
        {
            disk::restrict(&self.layout.on_disk(path), privacy)?;
        }
        Ok(())
    }

    /// Moves a replaced or deleted file aside. On a remote it is made private first, since it leaves its private folder.
    /// An attachment goes into history instead, if it was `checked` to have a hash.
    fn move_aside(&self, file: &Path, path: &RelPath, checked: Option<Hash>) -> WriteResult {
        if self.is_remote
            && let Some(privacy) = path.ancestors().chain([path.as_str()]).find_map(self.host.privacy)
        {
            disk::restrict(file, privacy)?;
        }
        // If that fails, the file waits aside, and each later run tries again.
        if path.is_binary_attachment()
            && checked.is_some_and(|hash| self.aside.keep(self.layout, file, path, hash).is_ok())
        {
            return Ok(());
        }
        Ok(self.aside.move_aside(self.disk, file)?)
    }

    /// On a disk that ignores case, `Notes/a.md` becomes `notes/a.md` only by renaming the folder.
    fn respell_folders(&self, from: &RelPath, to: &RelPath) -> WriteResult {
        for (old, new) in from.ancestors().zip(to.ancestors()) {
            let on_disk = self.layout.on_disk(new);
            if old != new && old.to_lowercase() == new.to_lowercase() && is_spelled_otherwise(&on_disk)? {
                self.disk.rename(&self.layout.on_disk(old), &on_disk)?;
            }
        }
        Ok(())
    }

    /// Writes the new version beside its target. It starts from the mode of the file that it `replaces`.
    fn stage(&self, temporary: &Path, path: &RelPath, replaces: bool, content: Content, flushes: bool) -> WriteResult {
        self.host.check_cancelled()?;
        (self.host.tick)();
        let mut source = self.host.store.open(content.hash)?;
        if path.is_binary_attachment() {
            source = Box::new(self.host.cancellable(source));
        }
        let wanted = (self.host.attributes)(path);
        let mut mode = wanted.mode.unwrap_or_default();
        mode.privacy = Privacy::stricter(mode.privacy, (self.host.privacy)(path));
        if replaces {
            self.follow_privacy(path, mode.privacy)?;
            mode = Mode { is_executable: false, privacy: Some(Privacy::Owner) };
        }
        let old = replaces.then(|| fs::symlink_metadata(self.layout.on_disk(path))).transpose()?;
        let mut file = system::create_file(temporary, mode)?;
        let mut fill = || -> WriteResult {
            if let Some(old) = &old {
                attributes::inherit_mode(&file, old, wanted.mode)?;
            }
            let room = usize::try_from(content.size.min(1 << 18)).unwrap_or_default();
            io::copy(&mut io::BufReader::with_capacity(room.max(8 << 10), &mut source), &mut file)?;
            attributes::set_time(self.disk, &file, wanted.modified)?;
            if flushes {
                self.disk.flush_open(&file)?;
            }
            Ok(())
        };
        let filled = fill();
        drop(file);
        filled.or_else(|error| discard(temporary, error))
    }

    fn commit(&self, index: usize, change: &Change) -> WriteResult {
        let (target, temporary) = (self.layout.on_disk(change.path()), self.temporary(index, change.path()));
        match change {
            Change::Write { expected: None, .. } => {
                self.create(&temporary, &target).or_else(|error| discard(&temporary, error))
            }
            Change::Write { path, expected: Some(expected), content } => {
                self.replace(index, path, *expected, content.hash)
            }
            Change::Delete { path, expected } => {
                self.check_hash(&target, *expected)?;
                self.disk.rename(&target, &temporary)?;
                if let Err(error) = self.check_hash(&temporary, *expected) {
                    self.create(&temporary, &target)?;
                    return Err(error);
                }
                self.move_aside(&temporary, path, Some(*expected))
            }
            Change::Move { from, to, content } => {
                // An edit after this check travels with the file, and is seen at the new path.
                let source = self.layout.on_disk(from);
                self.check_hash(&source, content.hash)?;
                if let Some(time) = (self.host.attributes)(to).modified {
                    attributes::touch(self.disk, &source, time)?;
                }
                let respells = from.to_lowercase() == to.to_lowercase();
                if respells
                    && (is_spelled_otherwise(&target)?
                        || source.ancestors().any(|old| is_spelled_otherwise(old).unwrap_or(false)))
                {
                    Ok(self.disk.rename(&source, &target)?)
                } else {
                    self.create(&source, &target)
                }
            }
            Change::Dismiss { path, rival } => {
                for file in self.layout.rivals.get(&(path.clone(), *rival)).ok_or(WriteError::Stale)? {
                    self.check_hash(file, *rival)?;
                    // This batch's journal lists its hash, so it is a rival again only if it is edited again.
                    let aside = self.aside.place(temporary_name(self.batch, index));
                    match self.disk.rename(file, &aside) {
                        Ok(()) if path.is_binary_attachment() => self.move_aside(&aside, path, Some(*rival))?,
                        Err(error) if error.kind() == IoKind::CrossesDevices && path.is_binary_attachment() => {
                            self.aside.keep(self.layout, file, path, *rival)?;
                            fs::remove_file(file)?;
                        }
                        Err(error) if error.kind() == IoKind::CrossesDevices => fs::remove_file(file)?,
                        result => result?,
                    }
                }
                Ok(())
            }
        }
    }

    /// Never renames over the old file: it is taken out, and checked once nothing can replace it.
    fn replace(&self, index: usize, path: &RelPath, expected: Hash, new: Hash) -> WriteResult {
        let (target, temporary) = (self.layout.on_disk(path), self.temporary(index, path));
        let spare = temporary.with_file_name(spare_name(self.batch, index));
        // Checking first as well keeps a stale write from showing even for an instant.
        self.check_hash(&target, expected).or_else(|error| discard(&temporary, error))?;
        match self.disk.exchange(&temporary, &target, &spare) {
            // The files stay as they are, for the next snapshot to sort out.
            Err(_) if spare.exists() => return Err(WriteError::Stale),
            Err(error) => return discard(&temporary, error.into()),
            Ok(()) => {}
        }
        let Err(error) = self.check_hash(&temporary, expected) else {
            return self.move_aside(&temporary, path, Some(expected));
        };
        // The old file was edited after the first check. Put it back, unless the new file has been
        // edited too. Whichever file is left over is kept aside.
        if self.check_hash(&target, new).is_ok() {
            self.disk.exchange(&temporary, &target, &spare)?;
        }
        self.move_aside(&temporary, path, None)?;
        Err(error)
    }

    fn check_hash(&self, file: &Path, expected: Hash) -> WriteResult {
        let is_expected =
            fs::symlink_metadata(file)?.is_file() && Content::of_stream(self.disk.open(file)?)?.hash == expected;
        if is_expected { Ok(()) } else { Err(WriteError::Stale) }
    }

    /// Renames `source` to `target` without replacing anything but a tree of empty folders.
    fn create(&self, source: &Path, target: &Path) -> WriteResult {
        match self.disk.rename_new(source, target) {
            Err(error) if error.kind() == IoKind::AlreadyExists => {}
            result => return result.map_err(|error| not_created(error, target, source.exists())),
        }
        let existing = fs::symlink_metadata(target)?;
        if is_spelled_otherwise(target)? {
            Err(WriteError::Blocked(Obstacle::NameClash))
        } else if existing.is_file() {
            Err(WriteError::Stale)
        } else if existing.is_dir() && remove_empty_tree(target).is_ok() {
            Ok(self.disk.rename_new(source, target)?)
        } else {
            Err(WriteError::Blocked(Obstacle::Obstructed))
        }
    }

    fn remove_emptied_folders(&self, changes: &[Change]) {
        let folders: BTreeSet<&str> = changes.iter().filter_map(vacated).flat_map(RelPath::ancestors).collect();
        for folder in folders.into_iter().rev().filter(|folder| self.check_is_folder(folder).is_ok()) {
            // This fails for a folder that is not empty, which should stay.
            let _still_in_use = fs::remove_dir(self.layout.on_disk(folder));
        }
    }
}

/// Why no file may be written under this name, if none may.
pub(super) fn check_name(path: &RelPath, is_remote: bool) -> Option<Obstacle> {
    let reason = if cfg!(windows) { unportable(path) } else { None };
    let is_copy = is_remote && conflict_copy::original_of(path).is_some();
    reason
        .or(is_copy.then_some("it is named like a sync client's conflict copy"))
        .map(|why| Obstacle::Unwritable(why.into()))
}

pub(super) fn vacated(change: &Change) -> Option<&RelPath> {
    match change {
        Change::Delete { path, .. } | Change::Move { from: path, .. } => Some(path),
        _ => None,
    }
}

fn record_of(index: usize, change: &Change) -> Option<JournalRecord> {
    let harmless = match change {
        Change::Write { expected, content, .. } => vec![(*expected)?, content.hash],
        Change::Delete { expected, .. } | Change::Dismiss { rival: expected, .. } => vec![*expected],
        Change::Move { .. } => return None,
    };
    Some(JournalRecord { index, path: change.path().clone(), harmless })
}

/// The changes that have not failed so far, each with its index in the batch.
fn unfailed<'a>(changes: &'a [Change], results: &[WriteResult]) -> impl Iterator<Item = (usize, &'a Change)> {
    changes.iter().enumerate().filter(|(index, _)| results[*index].is_ok())
}

fn discard<T>(temporary: &Path, error: WriteError) -> WriteResult<T> {
    // If a program holds it, a later scan clears it away.
    let _left_for_later = fs::remove_file(temporary);
    Err(error)
}

/// FAT and NTFS disks answer a name that they cannot hold with "not found" or "invalid".
fn not_created(error: io::Error, target: &Path, has_source: bool) -> WriteError {
    let is_vague = matches!(error.kind(), IoKind::NotFound | IoKind::InvalidInput);
    match target.file_name().and_then(|name| unportable(name.to_str()?)) {
        Some(reason) if is_vague && has_source && target.parent().is_some_and(Path::is_dir) => {
            WriteError::Blocked(Obstacle::Unwritable(format!("this disk refuses the name; {reason}")))
        }
        _ => error.into(),
    }
}

fn remove_empty_tree(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_tree(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}

/// Whether `path` exists only because the disk ignores letter case.
pub(super) fn is_spelled_otherwise(path: &Path) -> io::Result<bool> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
        return Ok(false);
    };
    // Where the name in the opposite case is absent, the disk tells cases apart: no need to list.
    let flipped = if name.to_uppercase() == name { name.to_lowercase() } else { name.to_uppercase() };
    if flipped == name || !fs::exists(folder.join(flipped))? || !fs::exists(path)? {
        return Ok(false);
    }
    for entry in fs::read_dir(folder)? {
        if nfc(&entry?.file_name().to_string_lossy()) == nfc(name) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_the_disk_refuses_is_not_taken_for_a_race() {
        let folder = tempfile::tempdir().unwrap();
        let is_refused = |name, has_source| {
            matches!(
                not_created(IoKind::NotFound.into(), &folder.path().join(name), has_source),
                WriteError::Blocked(_)
            )
        };
        assert!(is_refused("why?.md", true));
        assert!(!is_refused("why?.md", false) && !is_refused("gone/why?.md", true) && !is_refused("plain.md", true));
    }
}
