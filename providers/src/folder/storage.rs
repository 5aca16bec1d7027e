//! A folder remote's history: one file for each object, in `.memsync-remote/history`.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::disk::{self, Disk, if_present};
use super::{history_folder, scan};
use crate::storage::is_object_name;
use crate::{
    Error, ErrorKind, FileKind, Hash, Host, IoContext, MAX_FILE_SIZE, MAX_FILES, Mode, Object, Privacy, Result,
    Storage, object_for_attachment, system,
};

pub(super) const UNFINISHED_PREFIX: &str = ".unfinished-";
/// By then, the run that began a file has surely ended.
const UNFINISHED_AGE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct FolderStorage {
    pub disk: Disk,
    folder: PathBuf,
}

impl FolderStorage {
    pub fn new(marker_folder: &Path) -> FolderStorage {
        FolderStorage { disk: Disk::default(), folder: history_folder(marker_folder) }
    }

    fn entries(&self) -> Result<Vec<(String, fs::Metadata)>> {
        if self.folder.is_symlink() {
            let message = format!("{} is a link, which memsync does not follow", self.folder.display());
            return Err(Error::new(ErrorKind::Denied, message));
        }
        let mut entries = Vec::new();
        for entry in
            if_present(fs::read_dir(&self.folder)).cannot("list", &self.folder)?.into_iter().flatten().take(MAX_FILES)
        {
            let entry = entry.cannot("list", &self.folder)?;
            let metadata = if_present(entry.metadata()).cannot("list", &self.folder)?;
            entries.extend(entry.file_name().into_string().ok().zip(metadata.filter(fs::Metadata::is_file)));
        }
        Ok(entries)
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let file = match disk::direct().open(self.folder.join(name)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
                return Ok(None);
            }
            opened => opened?,
        };
        let mut bytes = Vec::new();
        let size = file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
        Ok((size as u64 <= MAX_FILE_SIZE).then_some(bytes))
    }

    fn write(&self, unfinished: &Path, name: &str, bytes: &[u8], privacy: Option<Privacy>) -> io::Result<()> {
        let mut changed_folders = vec![self.folder.clone()];
        match fs::create_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made.map(|()| changed_folders.extend(self.folder.parent().map(PathBuf::from)))?,
        }
        let mut file = system::create_file(unfinished, Mode { is_executable: false, privacy })?;
        file.write_all(bytes)?;
        self.disk.flush_open(&file)?;
        // Windows renames no file that is open.
        drop(file);
        self.disk.rename(unfinished, &self.folder.join(name))?;
        self.disk.flush(&changed_folders)
    }

    /// What a killed run has left of an object may hold anything. A run that is still writing one fails, and
    /// sends it again the next time.
    pub fn remove_unfinished(&self) -> Result<()> {
        let mut names = self.entries()?.into_iter().map(|(name, _)| name);
        names.try_for_each(|name| if name.starts_with(UNFINISHED_PREFIX) { self.remove(&name) } else { Ok(()) })
    }

    fn remove(&self, name: &str) -> Result<()> {
        let file = self.folder.join(name);
        if_present(fs::remove_file(&file)).map(drop).cannot("remove", &file)
    }
}

impl Storage for FolderStorage {
    fn list(&mut self) -> Result<Vec<Object>> {
        // iCloud leaves `.NAME.icloud` for an object that it has not downloaded. That is there, and cannot be read.
        let real_name = |name: &str| Some(name.strip_prefix('.')?.strip_suffix(".icloud")?.to_owned());
        let named = self.entries()?.into_iter().map(|(name, metadata)| (real_name(&name).unwrap_or(name), metadata));
        let objects = named.filter(|(name, _)| !name.is_empty() && is_object_name(name));
        Ok(objects
            .map(|(name, metadata)| Object { name, size: metadata.len(), privacy: system::privacy(&metadata) })
            .collect())
    }

    fn get(&mut self, _: Host<'_>, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        names.iter().map(|name| self.read(name).cannot("read", self.folder.join(name))).collect()
    }

    fn put(&mut self, _: Host<'_>, name: &str, bytes: &[u8], privacy: Option<Privacy>) -> Result<()> {
        let unfinished = format!("{UNFINISHED_PREFIX}{name}");
        let written = self.write(&self.folder.join(&unfinished), name, bytes, privacy).cannot("write to", &self.folder);
        // On a full disk, the piece that was written would keep it full.
        written.or_else(|error| self.remove(&unfinished).and(Err(error)))
    }

    fn delete(&mut self, _: Host<'_>, names: &[&str]) -> Result<()> {
        let names: HashSet<&str> = names.iter().copied().collect();
        for (name, metadata) in self.entries()? {
            let is_old = || metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > UNFINISHED_AGE));
            if names.contains(name.as_str()) || (name.starts_with(UNFINISHED_PREFIX) && is_old()) {
                self.remove(&name)?;
            }
        }
        Ok(())
    }

    fn read_attachments(&mut self, host: Host<'_>, hashes: &[Hash]) -> Result<()> {
        for hash in hashes {
            let file = self.folder.join(object_for_attachment(*hash));
            // The caller sees in the store which it has got.
            let _unless_unreadable = scan::keep(self.disk, host, &file, FileKind::BinaryAttachment)?;
        }
        Ok(())
    }

    fn restrict_object(&mut self, name: &str, privacy: Privacy) -> Result<()> {
        let file = self.folder.join(name);
        disk::restrict(&file, privacy).map(drop).cannot("set the permissions of", &file)
    }
}
