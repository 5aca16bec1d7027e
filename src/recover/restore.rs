//! Putting earlier versions back, as a new edit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use memsync_providers::is_within;

use super::{Recovered, Recovery, Refused};
use crate::sync::{Action, Write};
use crate::{Error, ErrorKind, Hash, RelPath, Result, Session, time};

#[derive(Clone, Debug)]
pub enum Wanted {
    /// Of a file, the newest version that is not the present one. Of a folder, the missing files.
    Previous,
    /// The version whose hash starts with these digits.
    Version(String),
    /// The files as they were then. Files that came later stay.
    At(Timestamp),
}

impl Session<'_> {
    /// `paths` are files or folders. What is replaced goes to history first, synced or not.
    pub fn restore(&mut self, paths: &[String], wanted: &Wanted, remote: Option<&str>) -> Result<Recovery> {
        let mut files = BTreeMap::new();
        for path in paths {
            let found = match wanted {
                Wanted::Previous => self.previous(path, remote)?,
                Wanted::Version(digits) => self.numbered(path, &digits.trim().to_lowercase(), remote)?,
                Wanted::At(time) => self.at(path, *time, remote)?,
            };
            if found.is_empty() {
                let (name, typed) = (
                    if path.is_empty() { "this folder" } else { path },
                    crate::text::shell_word(&self.workspace.typed(path)),
                );
                let problem = match wanted {
                    Wanted::Previous if self.workspace.root().join(path).is_dir() => {
                        format!("no file is missing from {name}")
                    }
                    Wanted::Previous if !self.workspace.root().join(path).exists() => {
                        format!("there is no file {name}, here or in history")
                    }
                    Wanted::Previous => format!("history has no other version of {name}"),
                    Wanted::Version(digits) => format!("history has no version {digits} of {name}"),
                    Wanted::At(time) => format!("history has nothing of {name} from {} or earlier", time::local(*time)),
                };
                return Err(Error::new(ErrorKind::NeedsPerson, problem)
                    .hint(format!("`memsync log {typed}` lists the versions; --version or --at picks one.")));
            }
            files.extend(found);
        }
        self.put_back(files)
    }

    pub(super) fn put_back(&self, files: BTreeMap<RelPath, Hash>) -> Result<Recovery> {
        let (mut local, mut recovery, mut writes) =
            (self.look_at(files.keys().cloned())?, Recovery::default(), Vec::new());
        for (path, hash) in files {
            match (local.file(&path), self.state.content(hash)?) {
                (Ok(present), Some(content)) => {
                    let replaced = present.map(|file| file.hash);
                    if let Some(write) = Write::new(&path, Action::Restored, replaced, Some(content), [None, None]) {
                        writes.push(write);
                        recovery.files.push(Recovered { path, version: Some(hash), replaced });
                    }
                }
                (Err(error), _) => {
                    recovery.refused.push(Refused { path, reason: format!("cannot be replaced: {error}") })
                }
                (_, None) => {
                    recovery.refused.push(Refused { path, reason: "is no longer kept in that version".into() })
                }
            }
        }
        let failures = self.write_here(&mut local, self.state.begin_run(None)?, None, writes)?;
        self.state.commit()?;
        Ok(recovery.without(failures))
    }

    fn previous(&mut self, path: &str, remote: Option<&str>) -> Result<BTreeMap<RelPath, Hash>> {
        let file = RelPath::new(path).ok().filter(|_| !self.workspace.root().join(path).is_dir());
        if let Some(file) = &file {
            let present = self.look_at([file.clone()])?.file(file)?.map(|file| file.hash);
            let is_other = |hash: &Hash| Some(*hash) != present && *hash != Hash::EMPTY;
            if let Some(hash) = self.state.versions_of(file)?.into_iter().find(is_other) {
                return Ok([(file.clone(), hash)].into());
            }
        }
        // First the files that are tracked and gone; if none, those of the last deletion.
        let mut tracked: BTreeMap<RelPath, Hash> = BTreeMap::new();
        for remote in self.remotes()?.iter().rev() {
            let observed = self.observe(&mut self.offline_link(remote)?, crate::sync::Look::Offline)?;
            tracked.extend(observed.held_here().filter(|(file, _)| is_within(file, path)));
        }
        let mut deleted = self.state.deletions(path)?;
        let local = self.look_at(deleted.keys().cloned())?;
        deleted.retain(|file, _| {
            !tracked.contains_key(file)
                && local.file(file).is_ok_and(|present| present.is_none_or(|file| file.size == 0))
        });
        if tracked.is_empty() {
            let last = deleted.values().map(|(run, _)| *run).max();
            tracked
                .extend(deleted.extract_if(.., |_, (run, _)| Some(*run) == last).map(|(file, (_, hash))| (file, hash)));
        }
        if let Some(example) = deleted.keys().next() {
            let number = crate::text::count(deleted.len(), "file");
            self.notice(format!("Not restored: {number} deleted earlier, such as {example}. The same command again goes one deletion further back."));
        }
        match (file, self.remote_with_commits(remote)?) {
            (Some(file), Some(remote)) if tracked.is_empty() => {
                let present = self.look_at([file.clone()])?.file(&file)?;
                let mut committed = self
                    .committed_versions(&remote, path, 4)?
                    .into_iter()
                    .filter(|past| past.path == file && past.content != present);
                Ok(committed.find_map(|past| Some((past.path, past.content?.hash))).into_iter().collect())
            }
            _ => Ok(tracked),
        }
    }

    fn numbered(&self, path: &str, digits: &str, remote: Option<&str>) -> Result<BTreeMap<RelPath, Hash>> {
        let file = RelPath::new(path).map_err(|_| Error::usage("--version needs the path of a file"))?;
        if !(4..=64).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::usage(format!("{digits} is not a version"))
                .hint("Give at least the first four characters of one that `memsync log` shows."));
        }
        let is_meant = |hash: &Hash| hash.starts_with(digits);
        let mut found: Vec<Hash> = self.state.versions_of(&file)?.into_iter().filter(is_meant).collect();
        if let Some(remote) = self.remote_with_commits(remote)?.filter(|_| found.is_empty()) {
            found.extend(
                self.committed_versions(&remote, path, usize::MAX)?
                    .into_iter()
                    .filter(|past| past.path == file)
                    .filter_map(|past| Some(past.content?.hash))
                    .filter(is_meant),
            );
        }
        if found.iter().any(|hash| *hash != found[0]) {
            return Err(Error::usage(format!("several versions of {path} start with {digits}"))
                .hint("Give more of its characters."));
        }
        Ok(found.pop().map(|hash| (file, hash)).into_iter().collect())
    }

    /// This machine's own history counts first; a Git remote's commits fill in the files that it
    /// does not reach back to.
    fn at(&mut self, path: &str, time: Timestamp, remote: Option<&str>) -> Result<BTreeMap<RelPath, Hash>> {
        let mut files = self.state.files_at(path, time)?;
        if let Some(remote) = self.remote_with_commits(remote)?.filter(|_| !files.contains_key(path)) {
            match self.committed_files(&remote, path, time) {
                Ok(committed) => {
                    committed.into_iter().for_each(|(file, hash)| _ = files.entry(file).or_insert(Some(hash)))
                }
                Err(error) if files.is_empty() => return Err(error),
                Err(error) => self.notice(format!("Only this machine's history was used: {error}.")),
            }
        }
        Ok(files.into_iter().filter_map(|(file, hash)| Some((file, hash?))).collect())
    }
}
