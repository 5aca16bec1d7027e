//! Getting earlier versions back: listing them, restoring, undoing, and pulling as of a past time.

mod changes;
mod choose;
mod chosen;
mod commits;
mod log;
mod moment;
mod packed;
mod record;
mod recovery;
mod restore;
mod sources;
mod undo;
mod version;

use std::collections::BTreeSet;
use std::io::{Cursor, Read};
use std::path::Path;

use jiff::Timestamp;
use memsync_providers::{Error, ErrorKind, Remedy, Result};

use self::choose::{Chooser, Purpose};
use self::chosen::Chosen;
use self::log::Log;
use self::sources::{Contact, Sources};
use crate::config::Config;
use crate::context::Context;
use crate::model::Role;
use crate::notice::Notice;
use crate::paths::resolved;
use crate::reason::Reason;
use crate::remotes::{Address, Remote};
use crate::scope::{Attachments, Patterns, Rules};
use crate::sync::FileDiff;

pub use self::choose::Wanted;
pub use self::recovery::{Recovered, Recovery};
pub use self::undo::{Consent, Undone};
pub use self::version::Version;

#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    pub limit: usize,
    pub remote: Option<String>,
    /// Contact no remote.
    pub offline: bool,
    /// Give each version its diff.
    pub with_changes: bool,
}

/// The earlier versions of a workspace's files. Where a method takes `remote`, that names the remote whose
/// history counts beside this machine's. With none it is the default one, and then the first Git remote.
/// The backups then answer for the files that the default one does not carry or know.
pub struct History<'s> {
    context: Context<'s>,
    config: &'s Config,
}

impl<'s> History<'s> {
    pub(crate) fn new(context: Context<'s>, config: &'s Config) -> History<'s> {
        History { context, config }
    }

    /// The newest versions of a file or of the files in a folder, newest first.
    pub fn log(&self, path: &str, options: &LogOptions) -> Result<Vec<Version>> {
        let (context, machine) = (self.context, &self.config.machine_name());
        let mut sources = Sources::find(context, self.config, options.remote.as_deref())?;
        if options.offline {
            sources.stay_offline();
        }
        let mut log = Log { context, machine, sources: &mut sources, contact: Contact::Online };
        let mut versions = log.versions(path, options.limit)?;
        if versions.is_empty() && options.limit > 0 && !context.workspace.root().join(path).exists() {
            if let Some(failure) = log.sources.take_backup_failure() {
                return Err(failure);
            }
            log.contact = Contact::Offline;
            let known = log.versions("", usize::MAX)?;
            sources.finish();
            let error = Error::usage(format!("there is no {path}, here or in history"));
            return Err(with_closest_path(context, error, path, &known));
        }
        if options.with_changes {
            changes::add_changes(context, &mut sources, &mut versions)?;
        }
        sources.finish();
        Ok(versions)
    }

    /// One version of a file, with a reader of its bytes that outlives the session.
    pub fn show(&self, path: &str, wanted: &Wanted, remote: Option<&str>) -> Result<(Version, Box<dyn Read + Send>)> {
        let is_folder = || {
            Error::usage(format!(
                "{} is a folder, and only a file has a version to show",
                if path.is_empty() { "this" } else { path }
            ))
        };
        if self.context.workspace.root().join(path).is_dir() {
            return Err(is_folder());
        }
        let mut chosen = self.choose_surely(&[path.into()], wanted, remote, Purpose::Copy)?;
        let refusal = |reason| Error::new(ErrorKind::NeedsPerson, format!("{path} {reason}"));
        let version = chosen
            .files
            .remove(path)
            .ok_or_else(|| chosen.refused.pop().map_or_else(is_folder, |file| refusal(file.reason)))?;
        let state = self.context.state;
        let content = state.contents().content_of(version.version)?.ok_or_else(|| refusal(Reason::VersionNotKept))?;
        let reader: Box<dyn Read + Send> = match state.contents().bytes_if_kept(content.hash)? {
            Some(bytes) => Box::new(Cursor::new(bytes)),
            None => Box::new(state.attachments.reader(content.hash)?),
        };
        Ok((Version { size: Some(content.size), ..version }, reader))
    }

    /// What has changed in `paths`, which are files or folders, since `time`.
    pub fn changes_since(&self, paths: &[String], time: Timestamp, remote: Option<&str>) -> Result<Vec<FileDiff>> {
        let past = self.choose_surely(paths, &Wanted::At(time), remote, Purpose::Compare)?;
        if let Some(file) = past.refused.first() {
            return Err(Error::new(ErrorKind::NeedsPerson, format!("{} {}", file.path, file.reason)));
        }
        changes::since(self.context, self.config, paths, &past, time)
    }

    /// `paths` are files or folders. What is replaced goes to history first, synced or not.
    pub fn restore(&self, paths: &[String], wanted: &Wanted, remote: Option<&str>) -> Result<Recovery> {
        let chosen = self.choose_surely(paths, wanted, remote, Purpose::Copy)?;
        let later = match wanted {
            Wanted::At(_) => changes::made_later(self.context, self.config, paths, &chosen)?,
            _ => Vec::new(),
        };
        Ok(Recovery { later, ..restore::put_back(self.context, chosen)? })
    }

    fn choose_surely(
        &self,
        paths: &[String],
        wanted: &Wanted,
        remote: Option<&str>,
        purpose: Purpose,
    ) -> Result<Chosen> {
        let chosen = Chooser::new(self.context, self.config, remote)?.choose(paths, wanted, purpose)?;
        if chosen.is_doubtful {
            let message =
                "the remote's history is damaged or not all there, so memsync cannot be sure what the files were then";
            return Err(Error::new(ErrorKind::NeedsPerson, message).remedy(Remedy::RestoreElsewhere));
        }
        Ok(chosen)
    }

    /// Like `restore`, but writes the files below `folder`, where it replaces nothing. The notes stay as they are.
    pub fn restore_to(
        &self,
        folder: &Path,
        paths: &[String],
        wanted: &Wanted,
        remote: Option<&str>,
        dry_run: bool,
    ) -> Result<Recovery> {
        let folder = resolved(folder);
        if folder.starts_with(self.context.workspace.root()) {
            let message = format!("{} is inside the workspace, where a push would send the copies", folder.display());
            return Err(Error::usage(message).hint("Choose a folder outside it."));
        }
        restore::export(
            self.context,
            &folder,
            Chooser::new(self.context, self.config, remote)?.choose(paths, wanted, Purpose::Copy)?,
            dry_run,
        )
    }

    /// Takes back the last pull, merge, resolve or restore, and then the one before. Baselines go
    /// back with the files. A file that was edited since is left alone. `None` if there is nothing.
    pub fn undo(&self, consent: Consent) -> Result<Option<Undone>> {
        let Some(run) = self.context.state.timeline().last_undoable()? else { return Ok(None) };
        undo::check_consent(&run, consent)?;
        undo::take_back(self.context, run).map(Some)
    }

    /// Writes the notes that were at `address` at `time`, and does not save it as a remote. If there
    /// is `only`, it selects the files, Markdown or not.
    pub fn pull_at(&self, address: &Address, time: Timestamp, only: &[String]) -> Result<Recovery> {
        let rules = Rules::load(self.context.workspace.root(), only, Patterns::new(only)?)?
            .with_attachments(self.config.attachments_or_off(Attachments::All));
        let remote = Remote {
            name: "past".into(),
            address: address.clone(),
            role: Role::Default,
            only: Vec::new(),
            is_saved: false,
        };
        let mut source = sources::history_of(self.context, self.config, &remote)?;
        source.refresh()?;
        let (past, mut chosen) = (source.files_at("", &rules, time)?, Chosen::default());
        if past.files.is_empty() && past.refused.is_empty() && past.other_files == 0 {
            let oldest = source.versions("", usize::MAX)?.into_iter().map(|record| record.time).min();
            return Err(no_history_then(address, time, oldest));
        } else if past.other_files > 0 {
            self.context.notices.add(Notice::OtherFilesLeftOut { files: past.other_files });
        }
        let unrecorded = chosen.fill_in(past);
        chosen.close(self.context, unrecorded);
        source.fetch(&chosen.contents())?;
        restore::put_back(self.context, chosen)
    }
}

fn no_history_then(address: &Address, time: Timestamp, oldest: Option<Timestamp>) -> Error {
    let message = format!("{address} has no history from {} or earlier", crate::time::local(time));
    let error = Error::new(ErrorKind::NeverUsed, message);
    match oldest.filter(|oldest| *oldest > time) {
        Some(oldest) => {
            error.remedy(Remedy::PullAsOf { address: address.to_string(), time: crate::time::local(oldest) })
        }
        None => error.hint("Without --at, you get the notes as they are now."),
    }
}

fn with_closest_path(context: Context<'_>, error: Error, path: &str, known: &[Version]) -> Error {
    let places = known.iter().flat_map(|version| version.path.ancestors().chain([version.path.as_str()]));
    match closest_path(path, places.collect()) {
        Some(near) => error.hint(format!("Did you mean {}?", context.workspace.typed(near))),
        None => error,
    }
}

/// The place that a mistyped `path` most likely means: one of the same name, or else one spelled much like it.
fn closest_path<'a>(path: &str, places: BTreeSet<&'a str>) -> Option<&'a str> {
    let stem = |path: &str| Path::new(path).file_stem().map(|stem| stem.to_string_lossy().to_lowercase());
    let same_name = places.iter().copied().find(|place| stem(place) == stem(path));
    same_name.or_else(|| similar::get_close_matches(path, &Vec::from_iter(places), 1, 0.7).pop())
}
