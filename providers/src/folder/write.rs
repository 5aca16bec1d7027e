//! Conditional, atomic and durable changes to a folder.
//!
//! A batch has four phases: write every new version beside its target; flush; put each in place;
//! flush the folders. So a file is never seen half-written, and the disk is waited for twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::aside::{Aside, Record, temporary_name};
use super::disk::{self, if_present};
use super::{Layout, conflict_copy};
use crate::error::is_disk_full;
use crate::path::nfc;
use crate::{Change, Content, Error, Hash, Host, IoContext, Obstacle, Outcome, RelPath, Result, unportable};

/// Why a change was not made.
#[derive(Clone)]
enum Stop {
    Stale,
    Blocked(Obstacle),
    Fatal(Error),
}

type Step<T = ()> = Result<T, Stop>;

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Stop {
        match error.downcast::<Error>() {
            Ok(error) => Stop::Fatal(error),
            Err(error) if is_disk_full(&error) => {
                Stop::Fatal(Error::new(crate::ErrorKind::DiskFull, "the disk is full").detail(error.to_string()))
            }
            Err(error) if error.kind() == IoKind::NotFound => Stop::Stale,
            Err(error) => Stop::Blocked(Obstacle::Unwritable(error.to_string())),
        }
    }
}

pub(super) struct Writer<'a> {
    layout: &'a Layout,
    aside: &'a Aside,
    host: Host<'a>,
    is_remote: bool,
    batch: u64,
}

impl<'a> Writer<'a> {
    pub fn new(layout: &'a Layout, aside: &'a Aside, host: Host<'a>, is_remote: bool) -> Writer<'a> {
        Writer { layout, aside, host, is_remote, batch: fastrand::u64(..) }
    }

    pub fn apply(&self, changes: &[Change]) -> Result<Vec<Outcome>> {
        let root = &self.layout.root;
        let mut steps: Vec<Step> = changes.iter().map(|change| self.check_name(change)).collect();
        let folders = self.prepare_folders(changes, &mut steps);
        let flushed_early = disk::flushing_meanwhile(root, changes.len(), || {
            steps.par_iter_mut().zip(changes).enumerate().for_each(|(index, (step, change))| {
                if let (Ok(()), Change::Write { path, expected, content }) = (&step, change) {
                    *step = self.stage(&self.temporary(index, path), path, *expected, *content);
                }
            })
        });

        let ready = || changes.iter().enumerate().filter(|(index, _)| steps[*index].is_ok());
        let writes = ready().filter(|(_, change)| matches!(change, Change::Write { .. }));
        let mut staged: Vec<PathBuf> = writes.map(|(index, change)| self.temporary(index, change.path())).collect();
        let records: Vec<Record> = ready().filter_map(|(index, change)| record_of(index, change)).collect();
        let prepared = first_fatal(&steps).and_then(|()| {
            let count = staged.len();
            if !records.is_empty() {
                staged.extend(self.aside.announce(self.batch, &records)?);
            }
            let flushed = flushed_early.and_then(|()| disk::flush(&staged)).cannot("flush", root);
            staged.truncate(count);
            flushed
        });
        if let Err(error) = prepared {
            // Gives a full disk its room back.
            staged
                .iter()
                .try_for_each(|file| if_present(fs::remove_file(file)).map(drop))
                .cannot("clean up in", root)?;
            return Err(error);
        }
        drop(staged);

        // On a disk that ignores case, `A.md` must be gone before `a.md` can be made.
        for vacates in [true, false] {
            steps.par_iter_mut().zip(changes).enumerate().for_each(|(index, (step, change))| {
                if step.is_ok() && vacated(change).is_some() == vacates {
                    *step = self.commit(index, change);
                }
            });
        }
        self.remove_emptied_folders(changes);
        disk::flush(&folders).cannot("flush", root)?;
        first_fatal(&steps)?;
        let outcome = |step| match step {
            Ok(()) => Outcome::Done,
            Err(Stop::Blocked(obstacle)) => Outcome::Failed(obstacle),
            Err(_) => Outcome::Stale,
        };
        Ok(steps.into_iter().map(outcome).collect())
    }

    fn temporary(&self, index: usize, path: &RelPath) -> PathBuf {
        self.layout.on_disk(path.folder()).join(temporary_name(self.batch, index))
    }

    fn check_name(&self, change: &Change) -> Step {
        let path = change.path();
        let reason = if cfg!(windows) { unportable(path) } else { None };
        let is_copy = self.is_remote && conflict_copy::original_of(path).is_some();
        match reason.or(is_copy.then_some("it is named like a sync client's conflict copy")) {
            Some(reason) => Err(Stop::Blocked(Obstacle::Unwritable(reason.into()))),
            None => Ok(()),
        }
    }

    /// Checks that no folder on the way is a link, makes the missing ones, and returns them all.
    fn prepare_folders(&self, changes: &[Change], steps: &mut [Step]) -> Vec<PathBuf> {
        let mut folders: BTreeMap<&str, Step> = BTreeMap::from([("", Ok(()))]);
        // Moves go first, since they may respell a folder that new files go into.
        let mut order: Vec<_> = changes.iter().zip(steps).filter(|(_, step)| step.is_ok()).collect();
        order.sort_by_key(|(change, _)| !matches!(change, Change::Move { .. }));
        for (change, step) in order {
            let creates = matches!(change, Change::Write { expected: None, .. } | Change::Move { .. });
            let mut prepare =
                |folder, creates| folders.entry(folder).or_insert_with(|| self.prepare_folder(folder, creates)).clone();
            *step = match change {
                Change::Dismiss { .. } => Ok(()),
                Change::Move { from, to, .. } => (|| {
                    from.ancestors().try_for_each(|folder| self.is_plain_folder(folder))?;
                    self.respell_folders(from, to)?;
                    to.ancestors().try_for_each(|folder| prepare(folder, true))
                })(),
                _ => change.path().ancestors().try_for_each(|folder| prepare(folder, creates)),
            };
        }
        let sources = changes.iter().filter_map(vacated).map(RelPath::folder);
        let touched: BTreeSet<&str> = folders.into_keys().chain(sources).collect();
        touched.into_iter().map(|folder| self.layout.on_disk(folder)).collect()
    }

    fn is_plain_folder(&self, folder: &str) -> Step {
        if fs::symlink_metadata(self.layout.on_disk(folder))?.is_dir() {
            Ok(())
        } else {
            Err(Stop::Blocked(Obstacle::Obstructed))
        }
    }

    fn prepare_folder(&self, folder: &str, creates: bool) -> Step {
        let on_disk = self.layout.on_disk(folder);
        if creates {
            match fs::create_dir(&on_disk) {
                Err(error) if error.kind() == IoKind::AlreadyExists => {}
                result => return result.map_err(|error| not_created(error, &on_disk, true)),
            }
            if is_spelled_otherwise(&on_disk)? {
                return Err(Stop::Blocked(Obstacle::NameClash));
            }
        }
        self.is_plain_folder(folder)
    }

    /// On a disk that ignores case, `Notes/a.md` becomes `notes/a.md` only by renaming the folder.
    fn respell_folders(&self, from: &RelPath, to: &RelPath) -> Step {
        for (old, new) in from.ancestors().zip(to.ancestors()) {
            let on_disk = self.layout.on_disk(new);
            if old != new && old.to_lowercase() == new.to_lowercase() && is_spelled_otherwise(&on_disk)? {
                fs::rename(self.layout.on_disk(old), on_disk)?;
            }
        }
        Ok(())
    }

    fn stage(&self, temporary: &Path, path: &RelPath, expected: Option<Hash>, content: Content) -> Step {
        (self.host.tick)();
        let mut source = self.host.store.open(content.hash).map_err(Stop::Fatal)?;
        let mut file = File::create_new(temporary)?;
        let mut fill = || {
            if expected.is_some() {
                let mode = fs::symlink_metadata(self.layout.on_disk(path))?.permissions();
                if mode != file.metadata()?.permissions() {
                    file.set_permissions(mode)?;
                }
            }
            let room = usize::try_from(content.size.min(1 << 18)).unwrap_or_default();
            io::copy(&mut io::BufReader::with_capacity(room.max(8 << 10), &mut source), &mut file)
        };
        fill().map(drop).or_else(|error| {
            fs::remove_file(temporary)?;
            Err(error.into())
        })
    }

    fn commit(&self, index: usize, change: &Change) -> Step {
        let (target, temporary) = (self.layout.on_disk(change.path()), self.temporary(index, change.path()));
        match change {
            Change::Write { expected: None, .. } => {
                create(&temporary, &target).or_else(|stop| discard(&temporary, stop))
            }
            Change::Write { expected: Some(expected), content, .. } => {
                self.replace(&temporary, &target, *expected, content.hash)
            }
            Change::Delete { expected, .. } => {
                expect(&target, *expected)?;
                fs::rename(&target, &temporary)?;
                if let Err(stop) = expect(&temporary, *expected) {
                    create(&temporary, &target)?;
                    return Err(stop);
                }
                Ok(self.aside.stow(&temporary)?)
            }
            Change::Move { from, to, content } => {
                // An edit after this check travels with the file, and is seen at the new path.
                let source = self.layout.on_disk(from);
                expect(&source, content.hash)?;
                let respells = from.to_lowercase() == to.to_lowercase();
                if respells
                    && (is_spelled_otherwise(&target)?
                        || source.ancestors().any(|old| is_spelled_otherwise(old).unwrap_or(false)))
                {
                    Ok(fs::rename(source, target)?)
                } else {
                    create(&source, &target)
                }
            }
            Change::Dismiss { path, rival } => {
                for file in self.layout.rivals.get(&(path.clone(), *rival)).ok_or(Stop::Stale)? {
                    expect(file, *rival)?;
                    // Under this batch's journal it is harmless, until it changes again.
                    let name = self.aside.place(temporary_name(self.batch, index));
                    match fs::rename(file, name) {
                        Err(error) if error.kind() == IoKind::CrossesDevices => fs::remove_file(file)?,
                        result => result?,
                    }
                }
                Ok(())
            }
        }
    }

    fn replace(&self, temporary: &Path, target: &Path, expected: Hash, new: Hash) -> Step {
        // Checking first as well keeps a stale write from showing even for an instant.
        let swapped = expect(target, expected)
            .and_then(|()| Ok(disk::swap(temporary, target)?))
            .or_else(|stop| discard(temporary, stop))?;
        if !swapped {
            return fs::rename(temporary, target).or_else(|error| discard(temporary, error.into()));
        }
        let Err(stop) = expect(temporary, expected) else { return Ok(self.aside.stow(temporary)?) };
        // An edit came out. It goes back, unless yet another has reached the new file; either
        // way, what is left over stays aside.
        if expect(target, new).is_ok() {
            disk::swap(temporary, target)?;
        }
        self.aside.stow(temporary)?;
        Err(stop)
    }

    fn remove_emptied_folders(&self, changes: &[Change]) {
        let folders: BTreeSet<&str> = changes.iter().filter_map(vacated).flat_map(RelPath::ancestors).collect();
        for folder in folders.into_iter().rev().filter(|folder| self.is_plain_folder(folder).is_ok()) {
            // A folder that holds anything at all refuses, and stays.
            let _still_in_use = fs::remove_dir(self.layout.on_disk(folder));
        }
    }
}

fn vacated(change: &Change) -> Option<&RelPath> {
    match change {
        Change::Delete { path, .. } | Change::Move { from: path, .. } => Some(path),
        _ => None,
    }
}

fn record_of(index: usize, change: &Change) -> Option<Record> {
    let harmless = match change {
        Change::Write { expected, content, .. } => vec![(*expected)?, content.hash],
        Change::Delete { expected, .. } | Change::Dismiss { rival: expected, .. } => vec![*expected],
        Change::Move { .. } => return None,
    };
    Some(Record { index, path: change.path().clone(), harmless })
}

fn first_fatal(steps: &[Step]) -> Result<()> {
    steps.iter().try_for_each(|step| if let Err(Stop::Fatal(error)) = step { Err(error.clone()) } else { Ok(()) })
}

fn expect(file: &Path, expected: Hash) -> Step {
    let is_expected =
        fs::symlink_metadata(file)?.is_file() && Content::of_stream(disk::direct().open(file)?)?.hash == expected;
    if is_expected { Ok(()) } else { Err(Stop::Stale) }
}

fn discard<T>(temporary: &Path, stop: Stop) -> Step<T> {
    if_present(fs::remove_file(temporary))?;
    Err(stop)
}

/// Renames `source` to `target` without replacing anything but a tree of empty folders.
fn create(source: &Path, target: &Path) -> Step {
    match disk::rename_new(source, target) {
        Err(error) if error.kind() == IoKind::AlreadyExists => {}
        result => return result.map_err(|error| not_created(error, target, source.exists())),
    }
    let existing = fs::symlink_metadata(target)?;
    if is_spelled_otherwise(target)? {
        Err(Stop::Blocked(Obstacle::NameClash))
    } else if existing.is_file() {
        Err(Stop::Stale)
    } else if existing.is_dir() && remove_empty_tree(target).is_ok() {
        Ok(disk::rename_new(source, target)?)
    } else {
        Err(Stop::Blocked(Obstacle::Obstructed))
    }
}

/// FAT and NTFS disks answer a name that they cannot hold with "not found" or "invalid".
fn not_created(error: io::Error, target: &Path, has_source: bool) -> Stop {
    let is_vague = matches!(error.kind(), IoKind::NotFound | IoKind::InvalidInput);
    match target.file_name().and_then(|name| unportable(name.to_str()?)) {
        Some(reason) if is_vague && has_source && target.parent().is_some_and(Path::is_dir) => {
            Stop::Blocked(Obstacle::Unwritable(format!("this disk refuses the name; {reason}")))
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
fn is_spelled_otherwise(path: &Path) -> io::Result<bool> {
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
            matches!(not_created(IoKind::NotFound.into(), &folder.path().join(name), has_source), Stop::Blocked(_))
        };
        assert!(is_refused("why?.md", true));
        assert!(!is_refused("why?.md", false) && !is_refused("gone/why?.md", true) && !is_refused("plain.md", true));
    }
}
