//! The parallel walk, and the stat cache that spares it most hashing.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use rayon::prelude::*;

use super::aside::is_temporary_name;
use super::disk::{self, Stat, if_present};
use crate::host::{cache_entry, cached};
use crate::path::nfc;
use crate::{
    Content, Entry, Error, Host, IoContext, MAX_DEPTH, MAX_FILE_SIZE, MAX_FILES, Obstacle, RelPath, Result, Scope,
    Snapshot,
};

pub(super) struct Scan {
    pub snapshot: Snapshot,
    pub spellings: HashMap<String, String>,
    /// memsync's own temporary files, left by a run that was killed.
    pub temporary: Vec<PathBuf>,
}

pub(super) fn scan(root: &Path, host: Host<'_>, scope: &dyn Scope) -> Result<Scan> {
    let start = disk::nanoseconds(SystemTime::now());
    let walk = Walk { root, scope, seen: AtomicUsize::new(0) };
    let mut found = Found::merged(walk.folder("")?);
    found.files.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));

    let mut edits = Vec::new();
    let mut unmatched = found.files.iter_mut().peekable();
    host.cache.load(&mut |key, value| {
        while unmatched.next_if(|file| file.path.as_str() < key).is_some() {}
        let file = unmatched.next_if(|file| file.path.as_str() == key);
        match (file, cached::<(Stat, crate::Hash)>(value)) {
            (Some(file), Some((stat, hash))) if file.stat == stat => {
                file.content = Some(Content { hash, size: stat.size })
            }
            _ => edits.push((key.to_owned(), None)),
        }
    })?;

    let spellings: HashMap<_, _> = found.spellings.into_iter().collect();
    let mut entries = found.unknown;
    entries.reserve(found.files.len());
    let mut unhashed = Vec::new();
    for file in found.files {
        match file.content {
            Some(content) => entries.push((file.path, Entry::File(content))),
            None => unhashed.push(file),
        }
    }
    let hash = |file: &File| {
        (host.tick)();
        keep(host, &root.join(spellings.get(file.path.as_str()).map_or(file.path.as_str(), String::as_str)))
    };
    let hashed: Vec<_> = unhashed.par_iter().map(hash).collect::<Result<_>>()?;
    for (file, result) in unhashed.into_iter().zip(hashed) {
        match result {
            Ok(Some(content)) => {
                if file.stat.is_settled(start) && content.size == file.stat.size {
                    edits.push(cache_entry(file.path.as_str(), &(file.stat, content.hash))?);
                }
                entries.push((file.path, Entry::File(content)));
            }
            Ok(None) => {}
            Err(obstacle) => entries.push((file.path, Entry::Unknown(obstacle))),
        }
    }
    host.cache.save(edits)?;

    let mut snapshot = Snapshot { refused: found.refused, left_out: found.left_out, ..Snapshot::default() };
    snapshot.set_entries(entries);
    Ok(Scan { snapshot, spellings, temporary: found.temporary })
}

/// Copies a file into the store. `None` if it is gone.
pub(super) fn keep(host: Host<'_>, file: &Path) -> Result<Result<Option<Content>, Obstacle>> {
    let opened = match if_present(disk::direct().open(file)) {
        Ok(Some(opened)) => opened,
        Ok(None) => return Ok(Ok(None)),
        Err(error) => return Ok(Err(unreadable(error))),
    };
    Ok(match host.store.keep(&mut opened.take(MAX_FILE_SIZE + 1))? {
        Ok(content) if content.size > MAX_FILE_SIZE => Err(Obstacle::TooLarge),
        Ok(content) => Ok(Some(content)),
        Err(error) => Err(unreadable(error)),
    })
}

fn unreadable(error: std::io::Error) -> Obstacle {
    Obstacle::Unreadable(error.to_string())
}

struct File {
    path: RelPath,
    stat: Stat,
    content: Option<Content>,
}

/// What one folder holds.
#[derive(Default)]
struct Found {
    files: Vec<File>,
    unknown: Vec<(RelPath, Entry)>,
    refused: Vec<(String, Obstacle)>,
    left_out: Vec<String>,
    spellings: Vec<(String, String)>,
    temporary: Vec<PathBuf>,
}

impl Found {
    fn merged(folders: Vec<Found>) -> Found {
        let mut all = Found::default();
        all.files.reserve(folders.iter().map(|folder| folder.files.len()).sum());
        for folder in folders {
            all.files.extend(folder.files);
            all.unknown.extend(folder.unknown);
            all.refused.extend(folder.refused);
            all.left_out.extend(folder.left_out);
            all.spellings.extend(folder.spellings);
            all.temporary.extend(folder.temporary);
        }
        all
    }

    fn add(&mut self, path: &str, stat: Result<Stat, Obstacle>) {
        match (RelPath::new(path), stat) {
            (Err(obstacle), _) => self.refused.push((path.into(), obstacle)),
            (Ok(path), Ok(stat)) => self.files.push(File { path, stat, content: None }),
            (Ok(path), Err(obstacle)) => self.unknown.push((path, Entry::Unknown(obstacle))),
        }
    }
}

struct Walk<'a> {
    root: &'a Path,
    scope: &'a dyn Scope,
    seen: AtomicUsize,
}

struct Listed {
    name: String,
    is_unicode: bool,
    kind: fs::FileType,
    entry: fs::DirEntry,
}

impl Walk<'_> {
    /// Walks the folder that is spelled `spelled` on disk.
    fn folder(&self, spelled: &str) -> Result<Vec<Found>> {
        let (on_disk, folder) = (self.root.join(spelled), nfc(spelled));
        let mut found = Found::default();
        let listed = match self.list(&on_disk) {
            Ok(listed) => listed,
            Err(error) if spelled.is_empty() || error.get_ref().is_some() => {
                return Err(error).cannot("list", self.root);
            }
            Err(error) => {
                found.add(&folder, Err(unreadable(error)));
                return Ok(vec![found]);
            }
        };
        let mut names =
            listed.iter().filter(|item| item.kind.is_file() || item.kind.is_symlink()).map(|item| item.name.as_str());
        self.scope.study(&folder, &on_disk, &mut names)?;
        let mut files = Vec::with_capacity(listed.len());

        let (mut subfolders, mut unusual_names, mut raw) = (Vec::new(), HashSet::new(), String::new());
        for item in listed {
            raw.clear();
            raw.extend([spelled, if spelled.is_empty() { "" } else { "/" }, &item.name]);
            let path = nfc(&raw);
            if path != raw {
                found.spellings.push((path.to_string(), raw.clone()));
            }
            let clashes = !item.name.is_ascii() && !unusual_names.insert(path.to_string());
            let is_folder = item.kind.is_dir() || (item.kind.is_symlink() && item.entry.path().is_dir());
            if is_temporary_name(&item.name) && item.kind.is_file() {
                found.temporary.push(item.entry.path());
            } else if is_folder
                && (matches!(&*item.name, ".git" | ".memsync" | ".memsync-remote") || !self.scope.enters(&path))
            {
            } else if !is_folder && !self.scope.takes(&path) {
                found.left_out.push(path.into());
            } else if !item.is_unicode {
                found.refused.push((path.into(), Obstacle::Unreadable("its name is not valid Unicode".into())));
            } else if clashes {
                found.add(&path, Err(Obstacle::NameClash));
            } else if item.kind.is_symlink() {
                found.add(&path, Err(Obstacle::Link));
            } else if is_folder && path.matches('/').count() >= MAX_DEPTH {
                found.add(&path, Err(Obstacle::TooDeep));
            } else if is_folder {
                subfolders.push(raw.clone());
            } else {
                files.push((path.into_owned(), item.entry));
            }
        }
        let stat = |(path, entry): (String, fs::DirEntry)| {
            let stat = match if_present(entry.metadata()).transpose()? {
                Ok(metadata) if !metadata.is_file() => Err(Obstacle::NotAFile("a pipe or a device")),
                Ok(metadata) if metadata.len() > MAX_FILE_SIZE => Err(Obstacle::TooLarge),
                result => result.map(|metadata| Stat::of(&metadata)).map_err(unreadable),
            };
            Some((path, stat))
        };
        found.files.reserve(files.len());
        if files.len() > 256 {
            files
                .into_par_iter()
                .filter_map(stat)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|(path, stat)| found.add(&path, stat));
        } else {
            files.into_iter().filter_map(stat).for_each(|(path, stat)| found.add(&path, stat));
        }
        let below: Vec<_> = subfolders.par_iter().map(|subfolder| self.folder(subfolder)).collect::<Result<_>>()?;
        Ok(below.into_iter().flatten().chain([found]).collect())
    }

    fn list(&self, folder: &Path) -> std::io::Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (name, is_unicode) = match entry.file_name().into_string() {
                Ok(name) => (name, true),
                Err(name) => (name.to_string_lossy().into_owned(), false),
            };
            listed.push(Listed { name, is_unicode, kind: entry.file_type()?, entry });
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
