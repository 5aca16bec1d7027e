//! Checks everything that a sync depends on.

use memsync_engine::credentials::{TokenStore, google};
use memsync_engine::model::Role;
use memsync_engine::notice::Notice;
use memsync_engine::remotes::Remote;
use memsync_engine::session::{Access, Session};
use memsync_engine::sync::{Audience, Options, ReadBack};
use memsync_engine::text::count;
use memsync_notes::team::EntryLog;
use memsync_providers::{Error, ErrorKind, RelPath, Remedy, Result, git};

use super::{App, schedule};

#[derive(Debug)]
pub struct Check {
    pub name: String,
    /// What was found, or what is wrong and how to mend it.
    pub result: Result<String>,
}

fn check(name: impl Into<String>, result: Result<String>) -> Check {
    Check { name: name.into(), result }
}

fn problem(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::NeedsPerson, message)
}

/// Damaged state is repaired, and so is the schedule of a folder that has moved.
/// With `verify`, each remote's files are read back in full. With `take_over`, a workspace that a cloud shares
/// becomes this computer's.
pub fn doctor(app: &App<'_>, verify: bool, take_over: bool) -> Result<Vec<Check>> {
    let (workspace, attended) = (app.here()?, app.frontend.is_attended());
    if !workspace.exists() {
        app.notices.add(Notice::OnlyMachineChecked);
        let mut checks = machine(&[], attended);
        checks.extend(stray_schedules()?);
        return Ok(checks);
    }
    app.with_session(if take_over { Access::TakeOver } else { Access::Write }, &workspace, |session| {
        let mut checks = vec![check("state", state(app, session))];
        let remotes = session.remotes().all()?;
        let malformed =
            Vec::from_iter(EntryLog::malformed(session)?.iter().map(|file| format!("{} {}", file.path, file.reason)));
        if !malformed.is_empty() {
            checks.push(check("entry log", Err(problem(malformed.join("\n")).remedy(Remedy::MendEntryLog))));
        }
        let described = remotes.iter().map(|remote| session.remotes().describe(remote)).collect::<Result<Vec<_>>>()?;
        match schedule::examine(app, &workspace, &described) {
            Some(finding) => checks.push(check("schedule", finding)),
            // One of these may have been this folder's.
            None => checks.extend(stray_schedules()?),
        }
        checks.extend(machine(&remotes, attended));
        for remote in &remotes {
            let answer = reach(session, remote);
            let is_reached = answer.as_ref().map_or_else(|error| error.kind == ErrorKind::NeedsPerson, |_| true);
            checks.push(check(format!("remote {}", remote.name), answer));
            if verify && is_reached {
                checks.push(check(format!("files on {}", remote.name), read_back(session, remote)));
            }
        }
        Ok(checks)
    })
}

fn stray_schedules() -> Result<Vec<Check>> {
    Ok(schedule::strays()?.into_iter().map(|error| check("schedule", Err(error))).collect())
}

/// Whatever opening and checking the state has remarked on is a finding here.
fn state(app: &App<'_>, session: &mut Session<'_>) -> Result<String> {
    let versions = session.check_state();
    app.collect_notices(session);
    let notices: Vec<String> = app.take_notices().iter().map(Notice::to_string).collect();
    if !notices.is_empty() {
        return Err(problem(notices.join(" ")).remedy(Remedy::CheckAfterRepair));
    }
    Ok(format!("whole, with {}", count(versions?, "stored version")))
}

/// A tool that none of `remotes` uses may be missing.
fn machine(remotes: &[Remote], attended: bool) -> Vec<Check> {
    let needs_git = remotes.iter().any(|remote| remote.address.kind().needs_git);
    let needs_google = remotes.iter().any(|remote| remote.address.kind().needs_google);
    let optional = |is_needed: bool, result: Result<String>| match result {
        Err(error) if !is_needed => Ok(format!("not needed here ({error})")),
        result => result,
    };
    let uses_keyring =
        google::credentials_file().is_none() && google::store_in_use().is_ok_and(|store| store == TokenStore::Keyring);
    let keyring = if uses_keyring {
        google::check_store(TokenStore::Keyring, attended).map(|()| "answers".into())
    } else {
        Ok("not used: the sign-in is in a file".into())
    };
    let login = google::load(attended)
        .map(|credentials| format!("found; its Cloud project is {}", credentials.client.project()));
    vec![
        check("git", optional(needs_git, git_version())),
        check("keyring", optional(needs_google, keyring)),
        check("login", optional(needs_google, login)),
    ]
}

fn git_version() -> Result<String> {
    let unusable = |cause: &str| problem(cause).hint("Install Git 2.36 or later from https://git-scm.com/downloads.");
    let output =
        git::command().arg("--version").output().map_err(|_| unusable("Git is not installed, or not on the PATH"))?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let numbers: Vec<u32> =
        version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).take(2).collect();
    if numbers[..] < [2, 36][..] { Err(unusable(&format!("{version} is too old"))) } else { Ok(version) }
}

fn reach(session: &mut Session<'_>, remote: &Remote) -> Result<String> {
    // No conflict is printed, so none may count as shown.
    let report = session.status(remote, false, &Options { audience: Audience::Nobody, ..Options::default() })?;
    let address = &remote.address;
    match (report.trouble(), address.kind().caveat) {
        (Some(trouble), _) => Err(problem(format!("{address} answers, but has {trouble}"))
            .remedy(Remedy::ShowStatus { remote: (remote.role != Role::Default).then(|| remote.name.clone()) })),
        (None, Some(caveat)) => Ok(format!("{address} answers. {caveat}")),
        (None, None) => Ok(format!("{address} answers")),
    }
}

fn read_back(session: &Session<'_>, remote: &Remote) -> Result<String> {
    let ReadBack { whole, wrong } = session.read_back(remote)?;
    if wrong.is_empty() {
        return Ok(format!("{} read back as they were synced", count(whole, "file")));
    }
    let remedy = if remote.role == Role::Default {
        Remedy::CompareWithDefault
    } else {
        Remedy::CompareWithRemote { remote: remote.name.clone() }
    };
    Err(problem(format!("{} missing, or not as last synced", count(wrong.len(), "file")))
        .detail(Vec::from_iter(wrong.iter().take(20).map(RelPath::as_str)).join("\n"))
        .remedy(remedy))
}
