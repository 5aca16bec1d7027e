//! Push, pull and sync.

use memsync_engine::credentials::google;
use memsync_engine::model::{Direction, Role};
use memsync_engine::remotes::{Remote, RemoteInfo, Remotes};
use memsync_engine::scope::Patterns;
use memsync_engine::session::{Access, Session};
use memsync_engine::settings::Setting;
use memsync_engine::state::Health;
use memsync_engine::sync::{Answers, Confirmation, Options, Report, Withheld};
use memsync_providers::{Error, ErrorKind, Result};

use super::caller::{Dialog, Prompt, Reply};
use super::{App, write_access};

#[derive(Clone, Debug)]
pub struct TransferRequest {
    pub direction: Direction,
    pub remotes: Selection,
    pub dry_run: bool,
    /// Carry out deletions, whatever the config says.
    pub delete: bool,
    /// `None` leaves it to the config.
    pub merge: Option<bool>,
    /// Go on where a person would be asked.
    pub yes: bool,
    /// If there are any, only these files, folders and wildcards.
    pub only: Vec<String>,
    /// Send what these match although another machine has excluded it.
    pub anyway: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Selection {
    /// The default remote and every mailbox.
    Usual,
    /// The backups too.
    All,
    /// A saved name, or an address.
    One(String),
}

/// How it went with one remote. One remote's failure does not keep the others from their turn.
#[derive(Debug)]
pub struct RemoteRun {
    /// As it is after the run.
    pub remote: RemoteInfo,
    pub health_before: Health,
    pub result: Result<Report>,
}

impl TransferRequest {
    pub fn new(direction: Direction, remotes: Selection) -> TransferRequest {
        TransferRequest {
            direction,
            remotes,
            dry_run: false,
            delete: false,
            merge: None,
            yes: false,
            only: Vec::new(),
            anyway: Vec::new(),
        }
    }
}

impl RemoteRun {
    pub(super) fn of(
        session: &mut Session<'_>,
        remote: &Remote,
        work: impl FnOnce(&mut Session<'_>) -> Result<Report>,
    ) -> Result<RemoteRun> {
        let health_before = session.remotes().describe(remote)?.health;
        let result = work(session);
        Ok(RemoteRun { remote: session.remotes().describe(remote)?, health_before, result })
    }

    pub fn is_cancelled(&self) -> bool {
        self.result.as_ref().is_err_and(|error| error.kind == ErrorKind::Cancelled)
    }
}

pub fn transfer(app: &App<'_>, request: &TransferRequest) -> Result<Vec<RemoteRun>> {
    let is_agent = app.caller.is_agent();
    let may_be_new = matches!(request.remotes, Selection::One(_)) && !is_agent;
    let workspace = if may_be_new { app.here()? } else { app.workspace()? };
    let usual = app.caller.options();
    let options = Options {
        delete: usual.delete.or(request.delete.then_some(true)),
        merge: request.merge,
        yes: request.yes && !is_agent,
        only: Patterns::new(&workspace.locate_patterns(&request.only)?)?,
        anyway: Patterns::new(&workspace.locate_patterns(if is_agent { &[] } else { &request.anyway })?)?,
        ..usual
    };
    let session = app.open(write_access(request.dry_run), &workspace)?;
    let remotes = selected(app, session.remotes(), &request.remotes)?;
    if is_agent && request.direction == Direction::Pull && remotes.iter().any(|remote| remote.role == Role::Backup) {
        return Err(Error::usage("pulling from a backup is for a person to do"));
    }
    let (session, mut runs) = transfer_each(app, session, &remotes, request.direction, &options)?;
    if let Some(mut session) = session {
        add_failing_backups(&session, &mut runs)?;
        if request.direction != Direction::Pull {
            add_backups_behind(&mut session, &mut runs)?;
        }
    }
    Ok(runs)
}

/// Tells each report which other backups are failing, since nothing is in step while one does.
pub(super) fn add_failing_backups(session: &Session<'_>, runs: &mut [RemoteRun]) -> Result<()> {
    let mut failing = Vec::new();
    for remote in session.remotes().all()?.iter().filter(|remote| remote.role == Role::Backup) {
        failing.extend(Some(session.remotes().describe(remote)?).filter(|backup| backup.health.is_failing()));
    }
    for report in runs.iter_mut().filter_map(|run| run.result.as_mut().ok()) {
        report.failing_backups = failing.iter().filter(|backup| backup.name != report.remote.name).cloned().collect();
    }
    Ok(())
}

/// Tells the default remote's report of the changes that only a backup carries, unless that has just had its turn.
pub(super) fn add_backups_behind(session: &mut Session<'_>, runs: &mut [RemoteRun]) -> Result<()> {
    if runs.iter().any(RemoteRun::is_cancelled) {
        return Ok(());
    }
    let mut backups = session.remotes().all()?;
    backups.retain(|remote| remote.role == Role::Backup && runs.iter().all(|run| run.remote.name != remote.name));
    let default = runs.iter_mut().find(|run| run.remote.role == Role::Default);
    let Some(Ok(report)) = default.map(|run| &mut run.result) else { return Ok(()) };
    for backup in &backups {
        let Some(behind) = session.backup_behind(backup)? else { continue };
        if let Some(left_out) = &mut report.left_out {
            left_out
                .unlinked_here
                .retain(|path| behind.files.binary_search_by(|file| file.as_str().cmp(path)).is_err());
        }
        report.backups_behind.push(behind);
    }
    Ok(())
}

fn selected(app: &App<'_>, remotes: Remotes<'_>, selection: &Selection) -> Result<Vec<Remote>> {
    match selection {
        Selection::One(name) if app.caller.is_agent() => {
            match remotes.all()?.into_iter().find(|remote| remote.name == *name) {
                Some(remote) => Ok(vec![remote]),
                None => Err(Error::usage("only a saved remote's name can be given; `status` lists them")),
            }
        }
        Selection::One(typed) => Ok(vec![remotes.find(Some(typed))?]),
        Selection::All if !remotes.all()?.is_empty() => remotes.all(),
        // With no remote at all, this says how to add one.
        Selection::All | Selection::Usual => remotes.usual(),
    }
}

/// It takes the session, since it lets go of the lock whenever a person is asked. If the lock cannot be had
/// again, that is the last run's failure, and no session comes back.
pub(super) fn transfer_each<'a>(
    app: &App<'a>,
    mut session: Session<'a>,
    remotes: &[Remote],
    direction: Direction,
    options: &Options,
) -> Result<(Option<Session<'a>>, Vec<RemoteRun>)> {
    let mut runs = Vec::new();
    for remote in remotes {
        let (kept, run) = transfer_one(app, session, remote.clone(), direction, options.clone())?;
        let is_cancelled = run.is_cancelled();
        runs.push(run);
        match kept {
            Some(kept) if !is_cancelled => session = kept,
            kept => return Ok((kept, runs)),
        }
    }
    Ok((Some(session), runs))
}

/// Runs the transfer again after each answer, until it needs no more.
fn transfer_one<'a>(
    app: &App<'a>,
    mut session: Session<'a>,
    mut remote: Remote,
    direction: Direction,
    mut options: Options,
) -> Result<(Option<Session<'a>>, RemoteRun)> {
    let dialog = app.caller.dialog().filter(|_| !session.is_dry_run());
    let mut answers = Answers::default();
    let mut may_sign_in = remote.address.kind().needs_google && google::credentials_file().is_none();
    loop {
        options.answers = dialog.map(|_| answers.clone());
        let run = RemoteRun::of(&mut session, &remote, |session| {
            session.transfer(&as_saved_now(session.remotes(), &remote)?, direction, &options)
        });
        app.collect_notices(&session);
        let run = run?;

        let mut to_turn_on = None;
        let reopened = match (dialog, &run.result) {
            (Some(dialog), Ok(report @ Report { to_confirm: Some(question), .. })) => session.unlocked(|| {
                to_turn_on = ask(dialog, question, report, &mut answers)?;
                Ok(None)
            }),
            (Some(dialog), Err(cause)) if cause.kind == ErrorKind::SignInNeeded && may_sign_in => {
                may_sign_in = false;
                session.unlocked(|| dialog.sign_in(cause, &remote.address, direction))
            }
            _ => return Ok((Some(session), run)),
        };
        let other_address;
        (session, other_address) = match reopened {
            Ok(reopened) => reopened,
            Err(error) => return Ok((None, RemoteRun { result: Err(error), ..run })),
        };
        if let Some(setting) = to_turn_on {
            session.set(setting, "true")?;
        }
        let next = other_address.and_then(|other| match other {
            Some(other) => session.remote(Some(&other)),
            None if remote.is_saved => Ok(remote),
            // Another run may have given its name to another remote meanwhile.
            None => session.remote(Some(&remote.address.unredacted())),
        });
        remote = match next {
            Ok(next) => next,
            Err(error) => return Ok((Some(session), RemoteRun { result: Err(error), ..run })),
        };
    }
}

/// While a person is asked, another run can remove a saved remote or make it carry more. The answer was not about that.
fn as_saved_now(remotes: Remotes<'_>, remote: &Remote) -> Result<Remote> {
    if !remote.is_saved {
        return Ok(remote.clone());
    }
    let is_same = |now: &Remote| {
        now.name == remote.name
            && now.address.to_string() == remote.address.to_string()
            && now.only == remote.only
            && (now.role == Role::Mailbox) == (remote.role == Role::Mailbox)
    };
    match remotes.all()?.into_iter().find(is_same) {
        Some(now) => Ok(Remote { role: now.role, ..remote.clone() }),
        None => {
            let message =
                format!("the remote {} was removed or changed meanwhile; nothing was transferred", remote.name);
            Err(Error::new(ErrorKind::NeedsPerson, message))
        }
    }
}

/// Returns the setting that an answer of "always" turns on.
fn ask(
    dialog: &dyn Dialog,
    question: &Confirmation,
    report: &Report,
    answers: &mut Answers,
) -> Result<Option<Setting>> {
    match question {
        Confirmation::FirstContact { tracked_by_git } => {
            answers.first_contact = Some(dialog.confirm(Prompt::FirstContact { preview: report, tracked_by_git })?);
        }
        Confirmation::Deletions => {
            let reply = dialog.confirm_deletions(&report.held)?;
            answers.deletions = Some(if reply == Reply::No { Vec::new() } else { report.held.clone() });
            return Ok((reply == Reply::Always).then_some(Setting::Delete));
        }
    }
    Ok(None)
}

/// Lets a file go although it seems to hold secrets.
pub fn allow(app: &App<'_>, path: &str) -> Result<Withheld> {
    let workspace = app.workspace()?;
    let path = workspace.locate_file(path)?;
    let findings = app.with_session(Access::Write, &workspace, |session| session.allow(&path))?;
    Ok(Withheld { path, findings })
}
