//! Syncs after every save, and polls the remote in between.

use std::collections::HashMap;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use memsync_engine::frontend::Unattended;
use memsync_engine::model::Role;
use memsync_engine::notice::Notice;
use memsync_engine::scope::is_noise;
use memsync_engine::sync::Report;
use memsync_engine::workspace::Workspace;
use memsync_providers::{Backoff, Error, ErrorKind, Result};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::app::watch::{DELETION_DELAY, Rounds};
use crate::app::{App, Caller};
use crate::desktop;

/// A sync starts once saves have paused this long, or have gone on for `LONGEST_BURST`.
const PAUSE: Duration = Duration::from_millis(400);
const LONGEST_BURST: Duration = Duration::from_secs(5);
const USUAL_INTERVAL: Duration = Duration::from_secs(10);
/// Lengthens the usual interval, so that idling stays under 0.5% of a core in any workspace.
const INTERVAL_PER_FILE: Duration = Duration::from_millis(3);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(120));

/// What is worth telling. Trouble is told once, when it starts.
pub enum News<'a> {
    Report(&'a Report),
    Failed(&'a Error),
    /// Syncing with this place works again.
    Recovered(&'a str),
    Notice(Notice),
}

enum Wake {
    Saved,
    Stop,
}

pub struct Watch {
    app: App<'static>,
    rounds: Rounds,
    interval: Option<Duration>,
    wakes: (Sender<Wake>, Receiver<Wake>),
    /// For each place that is failing, what was said of it.
    failures: HashMap<String, String>,
}

impl Watch {
    /// `interval` is the time between two polls; by default 10 seconds, or more in a large workspace.
    pub fn new(folder: &Path, interval: Option<Duration>) -> Result<Watch> {
        let app = App::new(folder, Caller::Timer, &Unattended);
        Ok(Watch { rounds: Rounds::new(&app)?, app, interval, wakes: mpsc::channel(), failures: HashMap::new() })
    }

    pub fn workspace(&self) -> &Workspace {
        self.rounds.workspace()
    }

    /// Ends `run` after the sync that is under way.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let wakes = self.wakes.0.clone();
        move || drop(wakes.send(Wake::Stop))
    }

    pub fn run(mut self, mut tell: impl FnMut(News<'_>) -> Result<()>) -> Result<()> {
        let watcher = self.watch_files();
        if let Err(error) = &watcher {
            tell(News::Notice(Notice::SavesNotWatched { cause: error.to_string() }))?;
        }
        let mut delays = BACKOFF.delays();
        loop {
            let wait = match self.round(&mut tell)? {
                Some(interval) => {
                    delays = BACKOFF.delays();
                    interval
                }
                None => delays.next().unwrap_or(USUAL_INTERVAL),
            };
            if !self.sleep(wait) {
                return Ok(());
            }
        }
    }

    fn watch_files(&self) -> notify::Result<RecommendedWatcher> {
        let (wakes, root) = (self.wakes.0.clone(), self.workspace().root().to_path_buf());
        let matters = move |path: &Path| {
            !path.strip_prefix(&root).unwrap_or(path).iter().any(|name| is_noise(&name.to_string_lossy()))
        };
        let on_event = move |event: notify::Result<notify::Event>| {
            if event.map_or(true, |event| event.paths.is_empty() || event.paths.iter().any(|path| matters(path))) {
                // The loop has ended if nobody listens.
                let _heard = wakes.send(Wake::Saved);
            }
        };
        // Without the mask, memsync's own reads would wake it.
        let mut watcher = RecommendedWatcher::new(
            on_event,
            notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false),
        )?;
        watcher.watch(self.workspace().root(), RecursiveMode::Recursive)?;
        Ok(watcher)
    }

    /// Waits until it is time to sync. `false` if it is time to stop.
    fn sleep(&self, mut wait: Duration) -> bool {
        let mut first_save = None;
        loop {
            match self.wakes.1.recv_timeout(wait) {
                Ok(Wake::Saved) if first_save.get_or_insert_with(Instant::now).elapsed() < LONGEST_BURST => {
                    wait = PAUSE
                }
                Ok(Wake::Saved) | Err(RecvTimeoutError::Timeout) => return true,
                Ok(Wake::Stop) | Err(RecvTimeoutError::Disconnected) => return false,
            }
        }
    }

    /// Syncs once. Returns the time to the next poll, or `None` if anything failed.
    fn round(&mut self, tell: &mut impl FnMut(News<'_>) -> Result<()>) -> Result<Option<Duration>> {
        let round = self.rounds.sync(&self.app);
        for notice in self.app.take_notices() {
            tell(News::Notice(notice))?;
        }
        self.tell_failure("the workspace", round.as_ref().err(), tell)?;
        let Ok(round) = round else { return Ok(None) };
        for run in &round.runs {
            desktop::notify_of_news(run);
            self.tell_failure(&run.remote.address, run.result.as_ref().err(), tell)?;
            if let Some(report) = run.result.as_ref().ok().filter(|report| has_news(report)) {
                tell(News::Report(report))?;
            }
        }
        // A backup that is away must not slow down the syncing.
        if round.runs.iter().any(|run| run.result.is_err() && run.remote.role != Role::Backup) {
            return Ok(None);
        }
        let interval = self.interval.unwrap_or(USUAL_INTERVAL.max(INTERVAL_PER_FILE * round.tracked_files));
        Ok(Some(if self.rounds.awaits_deletion() { interval.min(DELETION_DELAY) } else { interval }))
    }

    /// Tells when a failure starts, changes or ends. To find another run at work is none.
    fn tell_failure(
        &mut self,
        place: &str,
        failure: Option<&Error>,
        tell: &mut impl FnMut(News<'_>) -> Result<()>,
    ) -> Result<()> {
        let earlier = self.failures.remove(place);
        match failure.filter(|error| error.kind != ErrorKind::Busy) {
            Some(error) => {
                self.failures.insert(place.into(), error.message.clone());
                if earlier.as_ref() == Some(&error.message) { Ok(()) } else { tell(News::Failed(error)) }
            }
            None if earlier.is_some() => tell(News::Recovered(place)),
            None => Ok(()),
        }
    }
}

fn has_news(report: &Report) -> bool {
    let carried = report.pushed.len() + report.pulled.len() + report.merged.len();
    let troubles = report.conflicts.len() + report.secrets.len() + report.skipped.len() + report.gutted.len();
    let held_back = report.once_there.len() + report.unreadable_rules.files.len() + report.lost_folder.files.len();
    carried + troubles + held_back + report.held.len() > 0
        || report.kept_home.iter().any(|file| file.is_new)
        || report.left_behind.iter().any(|file| file.is_news() || !file.is_intended)
}
