//! Finds the versions that a person means.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use memsync_providers::{Content, Error, ErrorKind, Hash, RelPath, Remedy, Result, is_within};

use super::chosen::Chosen;
use super::log::Log;
use super::record::RemoteHistory;
use super::sources::{Contact, Sources};
use super::version::Version;
use super::{moment, with_closest_path};
use crate::config::Config;
use crate::context::Context;
use crate::files::LocalFiles;
use crate::model::Action;
use crate::notice::Notice;
use crate::reason::{Reason, Refused};
use crate::remotes::Remotes;
use crate::sync::link::{Link, Look};
use crate::sync::renames;
use crate::time;

/// How far to look in a remote's history for the version before the present one.
const RECENT: usize = 50;

#[derive(Clone, Debug)]
pub enum Wanted {
    /// Of a file, the newest version that is not the present one. Of a folder, the missing files.
    Previous,
    /// Of a file, the newest version in history.
    Newest,
    /// The version whose hash starts with these digits.
    Version(String),
    /// The files as they were then. Files that came later stay.
    At(Timestamp),
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// This needs no bytes of binary attachments.
    Compare,
    Copy,
}

pub(super) struct Chooser<'s> {
    context: Context<'s>,
    config: &'s Config,
    sources: Sources<'s>,
}

impl<'s> Chooser<'s> {
    pub fn new(context: Context<'s>, config: &'s Config, remote: Option<&str>) -> Result<Chooser<'s>> {
        Ok(Chooser { context, config, sources: Sources::find(context, config, remote)? })
    }

    /// Gets their bytes into the store too. Fails if there is nothing for one of `paths`.
    pub fn choose(mut self, paths: &[String], wanted: &Wanted, purpose: Purpose) -> Result<Chosen> {
        let mut all = Chosen::default();
        for path in paths {
            let found = match wanted {
                Wanted::Previous => self.previous(path)?,
                Wanted::Newest => self.newest(path)?,
                Wanted::Version(digits) => self.numbered(path, &digits.trim().to_lowercase())?,
                Wanted::At(time) => self.at(path, *time)?,
            };
            if found.files.is_empty() && found.refused.is_empty() {
                let error = self.sources.take_failure().map_or_else(|| self.nothing_for(path, wanted), Ok)?;
                self.sources.finish();
                return Err(error);
            }
            all.files.extend(found.files);
            all.refused.extend(found.refused);
            all.is_doubtful |= found.is_doubtful;
        }
        let mut files = all.contents();
        match purpose {
            Purpose::Compare => files.retain(|(path, _)| !path.is_binary_attachment()),
            Purpose::Copy => self.find_attachments_here(&all)?,
        }
        self.sources.fetch(files.clone())?;
        self.refuse_those_away(&mut all, files)?;
        all.reaches = self.sources.reaches();
        self.sources.finish();
        Ok(all)
    }

    /// A version is not lost while a backup that may have it cannot be asked.
    fn refuse_those_away(&self, chosen: &mut Chosen, mut needed: Vec<(RelPath, Content)>) -> Result<()> {
        needed.retain(|(path, _)| self.sources.backup_away(path).is_some());
        let absent: HashSet<Hash> =
            self.context.state.contents().absent(needed)?.into_iter().map(|(_, content)| content.hash).collect();
        let is_absent = |_: &RelPath, found: &mut Version| found.version.is_some_and(|hash| absent.contains(&hash));
        for (path, version) in chosen.files.extract_if(.., is_absent) {
            let backup = self.sources.backup_away(&version.path);
            let reason = backup.map_or(Reason::VersionNotKept, |name| Reason::BackupAway(name.into()));
            chosen.refused.push(Refused { path, reason });
        }
        Ok(())
    }

    /// Spares the download of those that are still files here, or that were kept here whole.
    fn find_attachments_here(&self, chosen: &Chosen) -> Result<()> {
        let mut paths = Vec::new();
        for (path, version) in chosen.files.iter().filter(|(_, version)| version.path.is_binary_attachment()) {
            version.version.map_or(Ok(()), |hash| self.context.state.attachments.check_kept(hash))?;
            paths.extend([path.clone(), version.path.clone()]);
        }
        if paths.is_empty() { Ok(()) } else { LocalFiles::read(self.context, paths).map(drop) }
    }

    fn nothing_for(&mut self, path: &str, wanted: &Wanted) -> Result<Error> {
        let name = if path.is_empty() { "this folder" } else { path };
        let on_disk = self.context.workspace.root().join(path);
        let problem = match wanted {
            Wanted::Previous if on_disk.is_dir() => format!("no file is missing from {name}"),
            Wanted::Previous | Wanted::Newest if !on_disk.exists() => {
                format!("there is no file {name}, here or in history")
            }
            Wanted::Previous => format!("history has no other version of {name}"),
            Wanted::Newest => format!("history has no version of {name}"),
            Wanted::Version(digits) => format!("history has no version {digits} of {name}"),
            Wanted::At(time) => format!("history has nothing of {name} from {} or earlier", time::local(*time)),
        };
        let error = Error::new(ErrorKind::NeedsPerson, problem);
        if on_disk.exists() || !self.log(path, 1, Contact::Offline)?.is_empty() {
            return Ok(error.remedy(Remedy::ListVersions { typed: self.context.workspace.typed(path) }));
        }
        let known = self.log("", usize::MAX, Contact::Offline)?;
        Ok(with_closest_path(self.context, error, path, &known))
    }

    fn log(&mut self, path: &str, limit: usize, contact: Contact) -> Result<Vec<Version>> {
        let machine = &self.config.machine_name();
        Log { context: self.context, machine, sources: &mut self.sources, contact }.versions(path, limit)
    }

    /// Empty if `path` is a folder.
    fn of_file(&mut self, path: &str, limit: usize, contact: Contact) -> Result<Vec<Version>> {
        let mut versions = self.log(path, limit, contact)?;
        versions.retain(|version| version.path.as_str() == path || !is_within(&version.path, path));
        Ok(versions)
    }

    /// A version that this machine has, with what is known of where and when it was made.
    fn described(&mut self, file: &RelPath, hash: Hash) -> Result<Version> {
        let origin = |versions: Vec<Version>| {
            versions.into_iter().filter(|found| found.version == Some(hash)).min_by_key(|found| !found.is_from_remote())
        };
        let mut found = origin(self.of_file(file, usize::MAX, Contact::Offline)?);
        let came_from_elsewhere = |found: &Version| match found.action {
            Action::Pulled => found.machine.is_none(),
            action => matches!(action, Action::Restored | Action::Undone),
        };
        if found.as_ref().is_some_and(came_from_elsewhere) {
            found = origin(self.of_file(file, RECENT, Contact::Online)?).or(found);
        }
        Ok(found.unwrap_or_else(|| Version::undated(file, hash)))
    }

    fn newest(&mut self, path: &str) -> Result<Chosen> {
        let versions = self.of_file(path, RECENT, Contact::Online)?.into_iter().filter(|found| found.version.is_some());
        // One that was only set aside is the last choice.
        Ok(only(path, versions.min_by_key(|found| found.action == Action::Kept)))
    }

    fn previous(&mut self, path: &str) -> Result<Chosen> {
        let file = RelPath::new(path).ok().filter(|_| !self.context.workspace.root().join(path).is_dir());
        let Some(file) = file else { return self.missing(path) };
        let (timeline, present) =
            (self.context.state.timeline(), LocalFiles::read(self.context, [file.clone()])?.version(&file)?);
        let own = self.first_usable(timeline.versions_of(&file)?, present)?;
        if own.is_none() {
            // It may be a folder that is gone.
            let missing = self.missing(path)?;
            if !missing.files.is_empty() {
                return Ok(missing);
            }
        }
        // A pull may have passed over versions that this machine never had.
        let last = timeline.log(path)?.into_iter().map(|logged| logged.event).find(|event| event.path == file);
        if own.is_none() || last.as_ref().is_some_and(|last| last.action == Action::Pulled && own != last.after) {
            let mut versions = self.of_file(path, RECENT, Contact::Online)?;
            let is_last = |found: &Version| {
                found.action != Action::Committed && last.as_ref().is_some_and(|last| last.after == found.version)
            };
            versions.drain(..versions.iter().position(is_last).unwrap_or_default());
            if let Some(hash) = self.first_usable(versions.iter().filter_map(|found| found.version), present)? {
                return Ok(only(path, versions.into_iter().find(|found| found.version == Some(hash))));
            }
        }
        Ok(only(path, own.map(|hash| self.described(&file, hash)).transpose()?))
    }

    /// The first that is not the `present` one, nor empty, nor left in an editor with the markers of a conflict.
    fn first_usable(&self, versions: impl IntoIterator<Item = Hash>, present: Option<Hash>) -> Result<Option<Hash>> {
        for hash in versions.into_iter().filter(|hash| Some(*hash) != present && *hash != Hash::EMPTY) {
            let bytes = self.context.state.contents().bytes_if_kept(hash)?;
            if !bytes.is_some_and(|bytes| memsync_merge::has_markers(&String::from_utf8_lossy(&bytes))) {
                return Ok(Some(hash));
            }
        }
        Ok(None)
    }

    /// The files in `path` that are tracked and gone; if there are none, those of the last deletion.
    fn missing(&mut self, path: &str) -> Result<Chosen> {
        let (mut missing, mut pulled) = (HashMap::new(), HashSet::new());
        for remote in Remotes::new(self.context, self.config).all()?.iter().rev() {
            let observed = renames::observe(&mut Link::offline(self.context, self.config, remote)?, Look::Offline)?;
            missing.extend(observed.held_here().filter(|(file, _)| is_within(file, path)));
        }
        let mut deleted = self.context.state.timeline().deletions(path)?;
        let here = LocalFiles::read(self.context, deleted.keys().cloned())?;
        let is_still_gone =
            |file: &RelPath| here.file(file).is_ok_and(|present| present.is_none_or(|file| file.size == 0));
        deleted.retain(|file, _| !missing.contains_key(file) && is_still_gone(file));
        if missing.is_empty() {
            let last = deleted.values().map(|deletion| deletion.run).max();
            for (file, deletion) in deleted.extract_if(.., |_, deletion| Some(deletion.run) == last) {
                pulled.extend((deletion.action == Action::Pulled).then(|| file.clone()));
                missing.insert(file, deletion.before);
            }
        }
        if let Some(example) = deleted.keys().next() {
            self.context.notices.add(Notice::EarlierDeletions { files: deleted.len(), example: example.clone() });
        }

        let mut chosen = Chosen::default();
        if !pulled.is_empty() && self.sources.count() > 0 {
            // Another machine may have edited a file before it deleted it.
            let ask = |source: &mut dyn RemoteHistory| source.before_deletion(path);
            let mut last = self.sources.ask(0, Contact::Online, ask)?.unwrap_or_default();
            let gap = self.sources.gap(path)?;
            for number in gap.backups.iter().filter(|_| pulled.iter().any(|file| gap.holds(file))) {
                let records = self.sources.ask(*number, Contact::Online, ask)?.unwrap_or_default();
                last.extend(records.into_iter().filter(|record| gap.holds(&record.path)));
            }
            let is_wanted = |found: &Version| pulled.contains(&found.path) && found.version != Some(Hash::EMPTY);
            chosen.add_missing(last.into_iter().map(Version::from).filter(is_wanted));
        }
        if !missing.is_empty() {
            let known = self.log(path, usize::MAX, Contact::Offline)?.into_iter();
            chosen.add_missing(
                known.filter(|found| found.version.is_some() && missing.get(&found.path) == found.version.as_ref()),
            );
        }
        chosen.add_missing(missing.iter().map(|(file, hash)| Version::undated(file, *hash)));
        Ok(chosen)
    }

    fn numbered(&mut self, path: &str, digits: &str) -> Result<Chosen> {
        let file = RelPath::new(path).map_err(|_| Error::usage("a version needs the path of a file"))?;
        if !(4..=64).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::usage(format!("{digits} is not a version"))
                .hint("Give at least the first four characters of one.")
                .remedy(Remedy::ListVersions { typed: self.context.workspace.typed(path) }));
        }
        let (mut hashes, mut versions) = (self.context.state.timeline().versions_of(&file)?, Vec::new());
        hashes.retain(|hash| hash.starts_with(digits));
        if hashes.is_empty() {
            versions = self.of_file(path, usize::MAX, Contact::Online)?;
            versions.retain(|found| found.version.is_some_and(|hash| hash.starts_with(digits)));
            hashes = versions.iter().filter_map(|found| found.version).collect();
        }
        let Some(hash) = hashes.first().copied() else { return Ok(Chosen::default()) };
        if hashes.iter().any(|other| *other != hash) {
            return Err(Error::usage(format!("several versions of {path} start with {digits}"))
                .hint("Give more of its characters."));
        }
        let version = versions.into_iter().next().map_or_else(|| self.described(&file, hash), Ok)?;
        Ok(only(path, Some(version)))
    }

    fn at(&mut self, path: &str, time: Timestamp) -> Result<Chosen> {
        let found = moment::files_at(self.context, self.config, &mut self.sources, path, time)?;
        if !found.files.is_empty() || !found.refused.is_empty() || path.is_empty() {
            return Ok(found);
        }
        // The file may have had another name then.
        let versions = self.of_file(path, usize::MAX, Contact::Online)?.into_iter();
        let then = versions.filter(|found| found.action != Action::Kept).find(|found| found.time <= time);
        let renamed = then.filter(|then| then.path.as_str() != path && then.version.is_some());
        Ok(Chosen { is_doubtful: found.is_doubtful, ..only(path, renamed) })
    }
}

fn only(path: &str, version: Option<Version>) -> Chosen {
    Chosen { files: RelPath::new(path).ok().zip(version).into_iter().collect(), ..Chosen::default() }
}
