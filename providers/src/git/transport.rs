//! The commands that talk to the remote.

use std::fs;
use std::io::Read;
use std::process::Command;
use std::time::Duration;

use super::location::is_branch_name;
use super::objects::{self, Oid};
use super::process::{self, Finished};
use super::repo::{MEMORY_SETTINGS, Repo, git};
use super::{Location, explain};
use crate::folder::disk::{self, if_present};
use crate::{Error, ErrorKind, IoContext, Result};

/// How long an unwatched Git may be silent: when first calling the server, and in a transfer.
const CALL_PATIENCE: Duration = Duration::from_secs(20);
const TRANSFER_PATIENCE: Duration = Duration::from_secs(120);
/// Git holds a branch's lock for milliseconds, so one this old was left by a killed process.
const ABANDONED_LOCK: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Heads {
    pub exists: bool,
    default: Option<String>,
    branches: Vec<(String, Oid)>,
}

impl Heads {
    pub fn is_empty(&self) -> bool {
        self.branches.is_empty()
    }

    pub fn tip(&self, branch: &str) -> Option<&Oid> {
        self.branches.iter().find(|(name, _)| name == branch).map(|(_, tip)| tip)
    }

    pub fn default_branch(&self, location: &Location) -> Result<String> {
        match (&self.default, self.branches.as_slice()) {
            (Some(branch), _) | (None, [(branch, _)]) => Ok(branch.clone()),
            _ if self.is_empty() || self.tip("main").is_some() => Ok("main".into()),
            (None, branches) => {
                let names: Vec<_> = branches.iter().take(10).map(|(name, _)| name.as_str()).collect();
                Err(Error::usage(format!("{location} has no default branch, and several others: {}", names.join(", ")))
                    .hint("Name one by adding #BRANCH to the address."))
            }
        }
    }
}

fn talk(repo: &Repo, command: Command, patience: Duration) -> Result<Finished<String>> {
    process::run(command, (!repo.attended).then_some(patience), None, process::text)
}

fn failure<T>(location: &Location, finished: &Finished<T>) -> Error {
    if finished.timed_out {
        return Error::new(ErrorKind::Unreachable, format!("{location} did not answer: the network is down, or SSH is waiting for a passphrase and there is no terminal"))
            .detail(explain::detail(&finished.stderr))
            .hint("Without a terminal, the SSH key must be in an agent or have no passphrase.");
    }
    explain::remote_failure(location, &finished.stderr)
}

/// Whether the address names a place on this machine where a repository has yet to be made.
fn is_unmade(location: &Location) -> Result<bool> {
    let Some(path) = location.local_path() else { return Ok(false) };
    match if_present(fs::read_dir(path)).cannot("reach", path)? {
        Some(mut entries) => Ok(entries.next().is_none()),
        None if path.exists() => Ok(false),
        None if path.parent().is_some_and(|parent| parent.is_dir()) => Ok(true),
        None => Err(Error::new(
            ErrorKind::Unreachable,
            format!("cannot reach {location}: the folder that should hold it does not exist"),
        )
        .hint("Check the address, and that the disk is connected.")),
    }
}

/// Spares three processes where a repository on this machine has the branch, or else its default
/// one, in a plain file. Anything else, such as a packed branch, is for Git to read.
pub(super) fn heads_on_disk(repo: &Repo, wanted: Option<&str>) -> Option<Heads> {
    let folder = repo.local_git_folder()?;
    let read = |name: &str| std::io::read_to_string(disk::direct().open(folder.join(name)).ok()?.take(1024)).ok();
    let default = || Some(read("HEAD")?.strip_prefix("ref: refs/heads/")?.trim_end().to_owned());
    let branch = wanted.map(String::from).or_else(default).filter(|branch| is_branch_name(branch))?;
    let tip = Oid::parse(read(&format!("refs/heads/{branch}"))?.trim_end())?;
    Some(Heads { exists: true, default: None, branches: vec![(branch, tip)] })
}

/// Lists the remote's branches: only `wanted`, if it is one that was used before.
pub(super) fn heads(repo: &Repo, location: &Location, wanted: Option<&str>, is_known: bool) -> Result<Heads> {
    let gone = || {
        Error::new(ErrorKind::Gone, format!("the repository {location} is gone, or this account may no longer see it"))
    };
    if is_unmade(location)? {
        return if is_known { Err(gone()) } else { Ok(Heads::default()) };
    }
    let pattern = format!("refs/heads/{}", wanted.filter(|_| is_known).unwrap_or("*"));
    let mut command = repo.command(&["ls-remote", "--symref", "--", location.url(), "HEAD", &pattern]);
    // It needs no repository, and must not be misled by a damaged one or by the user's own.
    command.env("GIT_DIR", if cfg!(windows) { "NUL" } else { "/dev/null" });
    let finished = talk(repo, command, CALL_PATIENCE)?;
    let Ok(listing) = &finished.result else {
        let error = failure(location, &finished);
        return Err(if is_known && error.kind == ErrorKind::NeverUsed {
            Error { detail: error.detail, ..gone() }
        } else {
            error
        });
    };
    let mut heads = Heads { exists: true, ..Heads::default() };
    let branch =
        |reference: &str| reference.strip_prefix("refs/heads/").filter(|name| is_branch_name(name)).map(String::from);
    for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
        match value.strip_prefix("ref: ") {
            Some(target) if name == "HEAD" => heads.default = branch(target),
            _ => heads.branches.extend(branch(name).zip(Oid::parse(value))),
        }
    }
    Ok(heads)
}

/// Makes a bare repository at a local address that has none.
pub(super) fn create_if_missing(repo: &Repo, location: &Location, branch: &str) -> Result<()> {
    let Some(path) = location.local_path().filter(|_| repo.local_git_folder().is_none()) else { return Ok(()) };
    if !is_unmade(location)? {
        return Ok(());
    }
    // Made under another name first, so that neither a kill nor a second machine meets half of one.
    let parent = path.parent().unwrap_or(path);
    let staging = tempfile::Builder::new().prefix(".~memsync-").tempdir_in(parent).cannot("create", path)?;
    let made = staging.path().join("new.git");
    let mut init = git();
    init.args(["init", "--bare", "--quiet", "--template=", "--initial-branch", branch, "--"]).arg(&made);
    process::run(init, None, None, process::text)?.succeeded()?;
    disk::flush(&["HEAD", "config", "objects", "refs", ""].map(|name| made.join(name))).cannot("flush", path)?;
    match fs::rename(&made, path) {
        Err(_) if repo.local_git_folder().is_some() => Ok(()),
        result => result.and_then(|()| disk::flush(&[parent.into()])).cannot("create", path),
    }
}

/// Makes `tip`, or a later state of the branch, available in the private repository, and returns it.
pub(super) fn fetch(repo: &Repo, location: &Location, branch: &str, tip: &Oid) -> Result<Oid> {
    if repo.local_git_folder().is_some() {
        return Ok(tip.clone());
    }
    let refspec = format!("+refs/heads/{branch}:refs/heads/remote");
    let options =
        ["fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
    let mut command = repo.command(&options);
    command.args(["--", location.url(), &refspec]);
    let finished = talk(repo, command, TRANSFER_PATIENCE)?;
    if finished.result.is_err() {
        let error = failure(location, &finished);
        // The server answered a moment ago, so an unexplained failure may be the repository's own.
        let is_suspect = repo.is_reused() && error.kind == ErrorKind::Unreachable && !finished.timed_out;
        return Err(if is_suspect { explain::local_failure(&finished.stderr) } else { error });
    }
    repo.tidy()?;
    objects::resolve(repo, "refs/heads/remote")
}

pub(super) enum Pushed {
    Accepted,
    LostRace,
}

/// Moves the branch from `parent` to its child `commit`, or not at all.
pub(super) fn push(
    repo: &Repo,
    location: &Location,
    branch: &str,
    commit: &Oid,
    parent: Option<&Oid>,
) -> Result<Pushed> {
    // This overwrites nothing, since the leased commit is the new one's parent. It is stricter than
    // a plain push, which would also be accepted by a branch that was rewound meanwhile.
    let lease = format!("--force-with-lease=refs/heads/{branch}:{}", parent.map(Oid::to_string).unwrap_or_default());
    let mut command = repo.command(&[
        "push",
        "--progress",
        "--no-verify",
        "--no-signed",
        "--no-follow-tags",
        "--recurse-submodules=no",
        &lease,
    ]);
    if location.local_path().is_some() {
        // By default Git flushes neither loose objects nor the branch. A pack needs fewer flushes.
        let settings = ["core.fsync=committed,reference", "receive.unpackLimit=16"];
        let settings = [&settings[..], &MEMORY_SETTINGS].concat().join(" -c ");
        command.arg(format!("--receive-pack=git -c {settings} receive-pack"));
    }
    command.args(["--", location.url(), &format!("{commit}:refs/heads/{branch}")]);
    let finished = talk(repo, command, TRANSFER_PATIENCE)?;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| finished.stderr.contains(phrase));
    if finished.result.is_ok() {
        Ok(Pushed::Accepted)
    } else if says(&["Permission denied", "No space left"]) {
        Err(failure(location, &finished))
    } else if says(&[
        "stale info",
        "fetch first",
        "non-fast-forward",
        "cannot lock ref",
        "failed to update ref",
        "incorrect old value",
        "reference already exists",
    ]) {
        remove_abandoned_locks(repo, branch)?;
        Ok(Pushed::LostRace)
    } else {
        Err(failure(location, &finished))
    }
}

/// A push to a repository on this machine that is killed leaves locks that nobody else will clear.
fn remove_abandoned_locks(repo: &Repo, branch: &str) -> Result<()> {
    let Some(folder) = repo.local_git_folder() else { return Ok(()) };
    let locks = [folder.join(format!("refs/heads/{branch}.lock")), folder.join("HEAD.lock")];
    let stamps =
        || locks.each_ref().map(|lock| fs::symlink_metadata(lock).and_then(|metadata| metadata.modified()).ok());
    let (first, start) = (stamps(), std::time::Instant::now());
    while first.iter().any(Option::is_some) && stamps() == first {
        if start.elapsed() > ABANDONED_LOCK {
            return locks
                .iter()
                .try_for_each(|lock| if_present(fs::remove_file(lock)).map(drop).cannot("remove", lock));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
