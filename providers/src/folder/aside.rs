//! Files that were replaced or deleted, kept until it is certain that no edit went with them.
//!
//! A program may hold the old file open and append to it, and a kill may strand a file between a
//! swap and its check. So each batch first writes a journal of what it is about to take out, and
//! later runs hash those files again. One that has changed is a rival of its path.
//!
//! A binary attachment is moved straight into the folder's history instead, and watched there.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::disk::{self, Disk, if_present};
use super::storage::UNFINISHED_PREFIX;
use super::{DiskLayout, history_folder, scan};
use crate::{
    Content, FileKind, Hash, Host, IoContext, IsUnwanted, MAX_FILE_SIZE, RelPath, Result, object_for_attachment, system,
};

// Dropbox and OneDrive leave names of this shape alone.
const TEMPORARY_PREFIX: &str = ".~memsync-";
const TEMPORARY_SUFFIX: &str = ".tmp";
const JOURNAL_SUFFIX: &str = ".journal";

/// How long every file is kept, for a program that had found it but not yet opened it at the time of the swap.
const MIN_RETENTION: Duration = Duration::from_secs(2);
/// How long a file is kept where the system cannot tell whether it is still open.
const FALLBACK_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
/// FAT keeps times in steps of two seconds.
const CLOCK_MARGIN: Duration = Duration::from_secs(3);

pub(super) fn temporary_name(batch: u64, index: usize) -> String {
    format!("{TEMPORARY_PREFIX}{batch:016x}-{index}{TEMPORARY_SUFFIX}")
}

/// Where a disk with no swap holds the old file while the new one takes its place.
pub(super) fn spare_name(batch: u64, index: usize) -> String {
    format!("{TEMPORARY_PREFIX}{batch:016x}-{index}-old{TEMPORARY_SUFFIX}")
}

pub(super) fn is_temporary_name(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

/// A file about to be taken out.
#[derive(Serialize, Deserialize)]
pub(super) struct JournalRecord {
    /// Its change's index in the batch.
    pub index: usize,
    pub path: RelPath,
    /// The hashes that mean "not edited": the expected version, and then any new one.
    pub harmless: Vec<Hash>,
}

impl JournalRecord {
    /// The version that must go into history, if the file is a binary attachment. The caller has stored any other.
    fn to_keep(&self) -> Option<Hash> {
        self.harmless.first().copied().filter(|_| self.path.is_binary_attachment())
    }
}

#[derive(Default)]
pub(super) struct Review {
    /// The files that hold an edit, each with the path that it claims.
    pub rivals: Vec<(RelPath, Content, PathBuf)>,
    /// Paths whose files a kill left in the middle of being replaced. Unless only looking, they are back.
    pub stranded: Vec<RelPath>,
}

pub(super) struct Aside {
    folder: PathBuf,
    pub history: PathBuf,
}

impl Aside {
    pub fn new(private: &Path) -> Aside {
        Aside { folder: private.join("aside"), history: history_folder(private) }
    }

    /// Writes a batch's journal, and returns what to flush before anything is taken out.
    pub fn write_journal(&self, batch: u64, records: &[JournalRecord]) -> Result<Vec<PathBuf>> {
        let journal = self.folder.join(format!("{batch:016x}{JOURNAL_SUFFIX}"));
        let write = || -> io::Result<()> {
            if self.folder.is_symlink() {
                return Err(io::Error::other("its folder is a link"));
            }
            fs::create_dir_all(&self.folder)?;
            fs::write(&journal, serde_json::to_vec(records)?)
        };
        write().cannot("write", &journal)?;
        Ok(journal.ancestors().take(3).map(Path::to_path_buf).collect())
    }

    pub fn place(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    /// Moves a file that was taken out away from the user's notes.
    pub fn move_aside(&self, disk: Disk, file: &Path) -> io::Result<()> {
        match disk.rename(file, &self.place(file.file_name().unwrap_or_default())) {
            // On another mount, or while a program holds it, it stays where it is. `review` looks there too.
            Err(error) if matches!(error.kind(), io::ErrorKind::CrossesDevices | io::ErrorKind::ResourceBusy) => Ok(()),
            result => result,
        }
    }

    fn in_history(&self, attachment: Hash) -> PathBuf {
        self.history.join(object_for_attachment(attachment))
    }

    /// Moves an attachment that was taken out of `path` into history. It stays as private as its folders made it.
    pub fn keep(&self, layout: &DiskLayout, file: &Path, path: &RelPath, hash: Hash) -> io::Result<()> {
        let disk = layout.disk;
        let folders = path.ancestors().filter_map(|folder| fs::metadata(layout.on_disk(folder)).ok());
        if let Some(privacy) = folders.filter_map(|folder| system::privacy(&folder)).min() {
            disk::restrict(file, privacy)?;
        }
        if self.history.is_symlink() {
            return Err(io::Error::other("the folder for history is a link"));
        }
        fs::create_dir_all(&self.history)?;
        let kept = self.in_history(hash);
        if disk.open(&kept).and_then(Content::of_stream).is_ok_and(|found| found.hash == hash) {
            return self.move_aside(disk, file);
        }
        match disk.rename(file, &kept) {
            Err(error) if matches!(error.kind(), io::ErrorKind::CrossesDevices | io::ErrorKind::ResourceBusy) => {
                let copy = tempfile::Builder::new().prefix(UNFINISHED_PREFIX).tempfile_in(&self.history)?;
                let copy = copy.into_temp_path();
                fs::copy(file, &copy)?;
                disk.flush(&[copy.to_path_buf()])?;
                Ok(copy.persist(&kept)?)
            }
            result => result,
        }
    }

    /// Looks whether an attachment was written to after it went into history, and says whether that can still happen.
    fn watch_kept(
        &self,
        disk: Disk,
        host: Host<'_>,
        (batch, age): (u64, Duration),
        record: JournalRecord,
        review: &mut Review,
    ) -> Result<bool> {
        let Some(hash) = record.to_keep().filter(|_| !self.history.is_symlink()) else { return Ok(false) };
        let mut file = self.in_history(hash);
        let Some(metadata) = if_present(fs::symlink_metadata(&file)).cannot("read", &file)? else { return Ok(false) };
        let is_final = is_final(&file, age);
        // It may be gigabytes, and be watched for a day.
        if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age + CLOCK_MARGIN)) {
            return Ok(!is_final);
        }
        let content = match scan::keep(disk, host, &file, FileKind::BinaryAttachment)? {
            Ok(Some(content)) if content.hash != hash => content,
            _ => return Ok(!is_final),
        };
        let aside = self.place(temporary_name(batch, record.index));
        if !host.read_only && disk.rename_new(&file, &aside).is_ok() {
            file = aside;
            host.store.attachments().inspect(|attachments| attachments.refer(&file, content));
        }
        review.rivals.push((record.path, content, file));
        Ok(true)
    }

    /// Finds the files that hold an edit, and removes those that never can. `temporary` are the
    /// temporary files that the scan found among the notes.
    pub fn review(&self, layout: &DiskLayout, host: Host<'_>, temporary: Vec<PathBuf>) -> Result<Review> {
        let mut unjournaled: HashMap<String, PathBuf> = temporary
            .into_iter()
            .map(|file| (file.file_name().unwrap_or_default().to_string_lossy().into_owned(), file))
            .collect();
        let (mut review, mut garbage) = (Review::default(), Vec::new());
        for (batch, journal) in self.journals().cannot("list", &self.folder)? {
            let Some((records, age)) = if_present(read_journal(&journal)).cannot("read", &journal)? else { continue };
            let mut is_finished = true;
            for record in records {
                // The user may have moved the folder since, with the file in it.
                let [file, spare] = [temporary_name, spare_name].map(|name| {
                    let name = name(batch, record.index);
                    let (beside, moved) = (layout.on_disk(record.path.folder()).join(&name), unjournaled.remove(&name));
                    [self.place(&name), beside].into_iter().find(|file| file.is_file()).or(moved)
                });
                let file = match (file, spare) {
                    (Some(new), Some(old)) => {
                        review.half_exchanged(layout, host, record, &new, old)?;
                        is_finished = false;
                        continue;
                    }
                    (Some(file), None) | (None, Some(file)) => file,
                    (None, None) => {
                        is_finished &= !self.watch_kept(layout.disk, host, (batch, age), record, &mut review)?;
                        continue;
                    }
                };
                // Asked before hashing: once no writer is left, the hash is final.
                let is_final = is_final(&file, age);
                match scan::keep(layout.disk, host, &file, FileKind::of(&record.path))? {
                    Ok(Some(content)) if !record.harmless.contains(&content.hash) => {
                        review.rivals.push((record.path, content, file))
                    }
                    // The run that took it out did not get as far.
                    Ok(Some(Content { hash, .. }))
                        if record.to_keep() == Some(hash) && !self.in_history(hash).exists() =>
                    {
                        if !host.read_only {
                            let _left_for_later = self.keep(layout, &file, &record.path, hash);
                        }
                    }
                    Ok(_) if is_final => {
                        garbage.push(file);
                        continue;
                    }
                    Ok(Some(_)) if !host.read_only && !file.starts_with(&self.folder) => {
                        ignore_if_denied_or_raced(self.move_aside(layout.disk, &file), &file)?
                    }
                    _ => {}
                }
                is_finished = false;
            }
            if is_finished {
                garbage.push(journal);
            }
        }
        garbage.extend(unjournaled.into_values());
        if !host.read_only {
            for file in &garbage {
                ignore_if_denied_or_raced(fs::remove_file(file), file)?;
            }
        }
        Ok(review)
    }

    /// Removes the unwanted files at once, and their names from the journals.
    pub fn erase(&self, layout: &DiskLayout, is_unwanted: &IsUnwanted<'_>) -> Result<()> {
        for (batch, journal) in self.journals().cannot("list", &self.folder)? {
            let Some((records, _)) = if_present(read_journal(&journal)).cannot("read", &journal)? else { continue };
            let (unwanted, kept): (Vec<_>, Vec<_>) = records
                .into_iter()
                .partition(|record| record.harmless.iter().any(|hash| is_unwanted(&record.path, Some(*hash))));
            for record in &unwanted {
                for name in [temporary_name(batch, record.index), spare_name(batch, record.index)] {
                    for file in [self.place(&name), layout.on_disk(record.path.folder()).join(&name)] {
                        if_present(fs::remove_file(&file)).cannot("remove", &file)?;
                    }
                }
            }
            if !unwanted.is_empty() {
                disk::replace(&journal, &serde_json::to_vec(&kept).cannot("write", &journal)?)?;
            }
        }
        Ok(())
    }

    fn journals(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut journals = Vec::new();
        if self.folder.is_symlink() {
            return Ok(journals);
        }
        for entry in if_present(fs::read_dir(&self.folder))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            let batch = name.to_str().and_then(|name| u64::from_str_radix(name.strip_suffix(JOURNAL_SUFFIX)?, 16).ok());
            journals.extend(batch.map(|batch| (batch, entry.path())));
        }
        Ok(journals)
    }
}

impl Review {
    /// The `old` file was moved away, and the `new` one never took its place.
    fn half_exchanged(
        &mut self,
        layout: &DiskLayout,
        host: Host<'_>,
        record: JournalRecord,
        new: &Path,
        old: PathBuf,
    ) -> Result<()> {
        let target = old.with_file_name(layout.on_disk(&record.path).file_name().unwrap_or_default());
        if if_present(fs::symlink_metadata(&target)).cannot("read", &target)?.is_none() {
            if !host.read_only && !host.only_looks {
                ignore_if_denied_or_raced(layout.disk.rename_new(&old, &target), &old)?;
            }
            self.stranded.push(record.path);
            return Ok(());
        }
        // Another program created a file while the path was empty. It is not based on the old file, so that is a rival.
        let kind = FileKind::of(&record.path);
        if let Ok(Some(content)) = scan::keep(layout.disk, host, &old, kind)? {
            self.rivals.push((record.path.clone(), content, old));
        }
        if let Ok(Some(content)) = scan::keep(layout.disk, host, new, kind)?
            && !record.harmless.contains(&content.hash)
        {
            self.rivals.push((record.path, content, new.into()));
        }
        Ok(())
    }
}

/// Whether no program can still write to a file that was taken out `age` ago.
fn is_final(file: &Path, age: Duration) -> bool {
    match system::has_writer(file) {
        Some(has_writer) => !has_writer && age > MIN_RETENTION,
        None => age > FALLBACK_RETENTION && !system::is_open_anywhere(file),
    }
}

fn read_journal(journal: &Path) -> io::Result<(Vec<JournalRecord>, Duration)> {
    let file = disk::direct().open(journal)?;
    let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
    match serde_json::from_reader(io::BufReader::new(file.take(4 * MAX_FILE_SIZE))) {
        Ok(records) => Ok((records, age)),
        Err(error) if error.is_io() => Err(error.into()),
        // A journal that was cut short was never flushed, so its batch took nothing out.
        Err(_) => Ok((Vec::new(), age)),
    }
}

/// Housekeeping may fail because this user cannot write, a program holds the file, or another reader has just
/// done it. A later run tries again.
fn ignore_if_denied_or_raced(result: io::Result<()>, file: &Path) -> Result<()> {
    use io::ErrorKind::{AlreadyExists, NotFound, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    match result.map_err(system::explained_for_rename) {
        Err(error)
            if matches!(
                error.kind(),
                AlreadyExists | NotFound | PermissionDenied | ReadOnlyFilesystem | ResourceBusy
            ) =>
        {
            Ok(())
        }
        result => result.cannot("clear away", file),
    }
}
