//! Syncing again and again: deletions wait a moment, and each piece of trouble is reported once.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use memsync_engine::model::Role;
use memsync_engine::remotes::Remote;
use memsync_engine::scope::Patterns;
use memsync_engine::session::{Access, Session};
use memsync_engine::sync::{Options, Report};
use memsync_engine::workspace::Workspace;
use memsync_providers::{RelPath, Result};

use super::App;
use super::caller::Caller;
use super::transfer::RemoteRun;

/// A file counts as deleted only once it has been gone this long: editors save by renaming it away.
pub const DELETION_DELAY: Duration = Duration::from_secs(3);

/// Backups get their turn in a round that carries something, and otherwise this often.
const BACKUP_INTERVAL: Duration = Duration::from_secs(60);

/// What one round must know of those before it.
pub struct Rounds {
    workspace: Workspace,
    remotes: HashMap<String, Seen>,
    last_backup: Option<Instant>,
}

pub struct Round {
    /// The reports hold only trouble that the round before did not have.
    pub runs: Vec<RemoteRun>,
    pub tracked_files: u32,
}

/// What has been seen of one remote.
#[derive(Default)]
struct Seen {
    reported: HashSet<(Trouble, String)>,
    gone_since: HashMap<RelPath, Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trouble {
    Conflict,
    Held,
    Secret,
    Skipped,
    Gutted,
    HeldBack,
}

impl Rounds {
    /// Fails if there is nothing to sync with.
    pub fn new(app: &App<'_>) -> Result<Rounds> {
        let workspace = app.workspace()?;
        app.with_session(Access::Write, &workspace, |session| session.remotes().usual())?;
        Ok(Rounds { workspace, remotes: HashMap::new(), last_backup: None })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Syncs once with the usual remotes, and pushes to the backups if that is due. It holds the lock only meanwhile.
    pub fn sync(&mut self, app: &App<'_>) -> Result<Round> {
        // A workspace whose disk is away must not be made anew in its place.
        if !self.workspace.exists() {
            return Err(self.workspace.absent());
        }
        app.with_session(Access::Write, &self.workspace, |session| {
            let mut runs = Vec::new();
            let mut turn = |session: &mut Session<'_>, remote: &Remote| {
                let seen = self.remotes.entry(remote.name.clone()).or_default();
                RemoteRun::of(session, remote, |session| seen.sync(session, remote, app.caller))
            };
            for remote in session.remotes().usual()? {
                runs.push(turn(session, &remote)?);
            }
            let mut reports = runs.iter().filter_map(|run| run.result.as_ref().ok());
            let has_carried = reports.any(|report| report.pushed.len() + report.pulled.len() + report.merged.len() > 0);
            if has_carried || self.last_backup.is_none_or(|time| time.elapsed() >= BACKUP_INTERVAL) {
                for backup in session.remotes().all()?.iter().filter(|remote| remote.role == Role::Backup) {
                    runs.push(turn(session, backup)?);
                }
                self.last_backup = Some(Instant::now());
            }
            Ok(Round { runs, tracked_files: session.remotes().tracked_files()? })
        })
    }

    /// Whether a file is gone that does not count as deleted yet.
    pub fn awaits_deletion(&self) -> bool {
        self.remotes.values().flat_map(|seen| seen.gone_since.values()).any(|since| since.elapsed() < DELETION_DELAY)
    }
}

impl Seen {
    fn sync(&mut self, session: &mut Session<'_>, remote: &Remote, caller: Caller<'_>) -> Result<Report> {
        let options = Options { delete: Some(false), ..caller.options() };
        let mut report = session.sync(remote, &options)?;
        let since = |path: &RelPath| self.gone_since.get(path).copied().unwrap_or_else(Instant::now);
        self.gone_since = report.held.iter().map(|held| (held.path.clone(), since(&held.path))).collect();
        report.held.retain(|held| self.gone_since[&held.path].elapsed() >= DELETION_DELAY);
        if session.config().delete && !report.held.is_empty() && report.vanished.is_empty() {
            let only = Patterns::paths(report.held.iter().map(|held| held.path.to_string()));
            let deleted = session.sync(remote, &Options { delete: Some(true), only, ..options })?;
            report.pushed.extend(deleted.pushed);
            report.pulled.extend(deleted.pulled);
            report.held = deleted.held;
        }

        let earlier = std::mem::replace(&mut self.reported, troubles(&report));
        let is_new = |trouble, path: &str| !earlier.contains(&(trouble, path.to_owned()));
        report.conflicts.retain(|conflict| is_new(Trouble::Conflict, &conflict.path));
        report.held.retain(|held| is_new(Trouble::Held, &held.path));
        report.secrets.retain(|file| is_new(Trouble::Secret, &file.path));
        report.skipped.retain(|skipped| is_new(Trouble::Skipped, &skipped.path));
        report.left_behind.retain(|file| is_new(Trouble::Skipped, &file.path));
        report.gutted.retain(|gutted| gutted.paths.iter().any(|path| is_new(Trouble::Gutted, path)));
        report.once_there.retain(|path| is_new(Trouble::HeldBack, path));
        report.lost_folder.files.retain(|path| is_new(Trouble::HeldBack, path));
        report.unreadable_rules.files.retain(|path| is_new(Trouble::HeldBack, path));
        // Each conflict is put before a person once, when it starts.
        session.mark_shown(remote, &report.conflicts)?;
        Ok(report)
    }
}

fn troubles(report: &Report) -> HashSet<(Trouble, String)> {
    let mut troubles = HashSet::new();
    troubles.extend(report.conflicts.iter().map(|conflict| (Trouble::Conflict, conflict.path.to_string())));
    troubles.extend(report.held.iter().map(|held| (Trouble::Held, held.path.to_string())));
    troubles.extend(report.secrets.iter().map(|file| (Trouble::Secret, file.path.to_string())));
    troubles.extend(report.skipped.iter().map(|skipped| (Trouble::Skipped, skipped.path.clone())));
    troubles.extend(report.left_behind.iter().map(|file| (Trouble::Skipped, file.path.clone())));
    let gutted = report.gutted.iter().flat_map(|gutted| &gutted.paths);
    troubles.extend(gutted.map(|path| (Trouble::Gutted, path.to_string())));
    let held_back = report.once_there.iter().chain(&report.unreadable_rules.files).chain(&report.lost_folder.files);
    troubles.extend(held_back.map(|path| (Trouble::HeldBack, path.to_string())));
    troubles
}
