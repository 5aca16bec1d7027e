//! Files that were replaced or deleted, kept until it is certain that no edit went with them.
//!
//! A program may hold the old file open and append to it, and a kill may strand a file between a
//! swap and its check. So each batch first writes a journal of what it is about to take out, and
//! later runs hash those files again. One that has changed is a rival of its path.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::disk::{self, if_present};
use super::{Layout, scan};
use crate::{Content, Hash, Host, IoContext, MAX_FILE_SIZE, RelPath, Result};

// Dropbox and OneDrive leave names of this shape alone.
const TEMPORARY_PREFIX: &str = ".~memsync-";
const TEMPORARY_SUFFIX: &str = ".tmp";
const JOURNAL_SUFFIX: &str = ".journal";

/// Covers a program that had found the old file, but not yet opened it, at the time of the swap.
const MIN_STAY: Duration = Duration::from_secs(2);
/// Where the system cannot tell whether the file is still open.
const BLIND_STAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn temporary_name(batch: u64, index: usize) -> String {
    format!("{TEMPORARY_PREFIX}{batch:016x}-{index}{TEMPORARY_SUFFIX}")
}

pub(super) fn is_temporary_name(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

/// A file about to be taken out.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// Its change's place in the batch.
    pub index: usize,
    pub path: RelPath,
    /// The expected version and the new one: the caller has both.
    pub harmless: Vec<Hash>,
}

pub(super) struct Aside {
    folder: PathBuf,
}

impl Aside {
    pub fn new(private: &Path) -> Aside {
        Aside { folder: private.join("aside") }
    }

    /// Writes a batch's journal, and returns what to flush before anything is taken out.
    pub fn announce(&self, batch: u64, records: &[Record]) -> Result<Vec<PathBuf>> {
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
    pub fn stow(&self, file: &Path) -> io::Result<()> {
        match fs::rename(file, self.place(file.file_name().unwrap_or_default())) {
            // On another mount it stays where it is, and `review` looks there too.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Ok(()),
            result => result,
        }
    }

    /// Returns the files that hold an edit, and removes those that never can. `temporary` are the
    /// temporary files that the scan found among the notes.
    pub fn review(
        &self,
        layout: &Layout,
        host: Host<'_>,
        temporary: Vec<PathBuf>,
    ) -> Result<Vec<(RelPath, Content, PathBuf)>> {
        let (mut rivals, mut announced, mut garbage) = (Vec::new(), HashSet::new(), Vec::new());
        for (batch, journal) in self.journals().cannot("list", &self.folder)? {
            let Some((records, age)) = if_present(read_journal(&journal)).cannot("read", &journal)? else { continue };
            let mut is_finished = true;
            for record in records {
                let name = temporary_name(batch, record.index);
                let beside = layout.on_disk(record.path.folder()).join(&name);
                // The user may have moved the folder since, with the file in it.
                let moved = || temporary.iter().find(|file| file.ends_with(&name)).cloned();
                let place = [self.place(&name), beside].into_iter().find(|file| file.is_file()).or_else(moved);
                announced.insert(name);
                let Some(file) = place else { continue };
                // Asked before hashing: once no writer is left, the hash is final.
                let is_final = match disk::direct().open(&file).map(|opened| disk::has_writer(&opened)) {
                    Ok(Some(has_writer)) => !has_writer && age > MIN_STAY,
                    _ => age > BLIND_STAY,
                };
                match scan::keep(host, &file)? {
                    Ok(Some(content)) if !record.harmless.contains(&content.hash) => {
                        rivals.push((record.path, content, file))
                    }
                    Ok(_) if is_final => {
                        garbage.push(file);
                        continue;
                    }
                    Ok(Some(_)) if !host.read_only && !file.starts_with(&self.folder) => {
                        tolerate(self.stow(&file), &file)?
                    }
                    _ => {}
                }
                is_finished = false;
            }
            if is_finished {
                garbage.push(journal);
            }
        }
        let is_announced =
            |file: &PathBuf| file.file_name().is_some_and(|name| announced.contains(&*name.to_string_lossy()));
        garbage.extend(temporary.iter().filter(|file| !is_announced(file)).cloned());
        for file in garbage.iter().filter(|_| !host.read_only) {
            tolerate(fs::remove_file(file), file)?;
        }
        Ok(rivals)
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

fn read_journal(journal: &Path) -> io::Result<(Vec<Record>, Duration)> {
    let file = disk::direct().open(journal)?;
    let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
    match serde_json::from_reader(io::BufReader::new(file.take(4 * MAX_FILE_SIZE))) {
        Ok(records) => Ok((records, age)),
        Err(error) if error.is_io() => Err(error.into()),
        // A journal that was cut short was never flushed, so its batch took nothing out.
        Err(_) => Ok((Vec::new(), age)),
    }
}

/// Housekeeping is left to someone who may write, or was just done by another reader.
fn tolerate(result: io::Result<()>, file: &Path) -> Result<()> {
    use io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
    match result {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied | ReadOnlyFilesystem) => Ok(()),
        result => result.cannot("clear away", file),
    }
}
