//! What a commit cannot say: the objects of a [`Storage`](crate::Storage), as the files of a ref beside the branch.
//!
//! They travel in the branch's own fetch and push, and the two refs move together or not at all. Where they
//! cannot be fetched or pushed, the branch goes without them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::COMMITTER;
use super::objects::{self, Header, Oid};
use super::process::{self, Input, Output};
use super::push::Update;
use super::repo::Repo;
use crate::folder::disk::if_present;
use crate::host::{cached, encoded};
use crate::storage::is_object_name;
use crate::{Hash, Host, IoContext, MAX_FILE_SIZE, Object, Result};

/// Outside `refs/heads` and `refs/tags`, so that a clone leaves it behind.
pub(super) const NAMESPACE: &str = "refs/memsync/";
/// In the private repository: the last commit that was fetched or made.
pub(super) const OWN_REF: &str = "refs/heads/memsync-records";
/// In the private repository. It spares a run with no news every process.
const SAVED_FILE: &str = "memsync-records";

/// A server that refused the ref is asked again after this long, or as soon as the ref has moved.
const PAUSE: Duration = Duration::from_hours(24);
/// A chain of commits is cut once it weighs twice as much as its present files, and this much more.
const CHAIN_ALLOWANCE: u64 = 64 << 10;
const MAX_OBJECTS: usize = 10_000;

/// Each branch and subfolder has its own. A hash, since Git cannot have both a ref `a` and a ref `a/b`.
pub(super) fn reference(branch: &str, subfolder: &str) -> String {
    format!("{NAMESPACE}{}", &Hash::of(format!("{branch}:{subfolder}").as_bytes()).to_string()[..16])
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// The commit that `files` lists. Its objects are at hand.
    commit: Option<Oid>,
    files: BTreeMap<String, File>,
    pause: Option<Pause>,
    /// Git could not list the commit.
    is_damaged: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct File {
    blob: Oid,
    size: u64,
}

#[derive(Serialize, Deserialize)]
struct Pause {
    /// Where the ref stood.
    tip: Option<Oid>,
    since: SystemTime,
}

#[derive(Default)]
pub(super) struct Records {
    reference: String,
    /// Where the ref stands on the remote.
    tip: Option<Oid>,
    saved: Saved,
    /// The changes that wait for the branch's next commit.
    added: BTreeMap<String, Vec<u8>>,
    removed: HashSet<String>,
    /// The next commit gets no parent.
    pub cuts_chain: bool,
    /// What the last push added, so that reading it takes no process.
    sent: BTreeMap<String, Vec<u8>>,
}

impl Records {
    pub fn load(repo: &Repo, reference: String, tip: Option<Oid>) -> Result<Records> {
        let file = repo.last_used_folder().join(SAVED_FILE);
        let bytes = if_present(fs::read(&file)).cannot("read", &file)?;
        let mut saved: Saved = bytes.as_deref().and_then(cached).unwrap_or_default();
        if tip.is_none() {
            saved = Saved { pause: saved.pause, ..Saved::default() };
        }
        Ok(Records { reference, tip, saved, ..Records::default() })
    }

    fn save(&self, repo: &Repo) -> Result<()> {
        let file = repo.folder().join(SAVED_FILE);
        fs::write(&file, encoded(&self.saved)?).cannot("write", &file)
    }

    /// What was recorded for a branch that is gone says nothing of a new one, so the next push replaces it.
    pub fn start_afresh(&mut self) {
        self.saved = Saved { commit: self.tip.clone(), pause: self.saved.pause.take(), ..Saved::default() };
    }

    pub fn update_to<'a>(&'a self, commit: &'a Oid) -> Update<'a> {
        Update { reference: &self.reference, old: self.tip.as_ref(), new: commit }
    }

    fn is_paused(&self) -> bool {
        let is_recent = |pause: &Pause| pause.since.elapsed().is_ok_and(|age| age < PAUSE);
        self.saved.pause.as_ref().is_some_and(|pause| pause.tip == self.tip && is_recent(pause))
    }

    /// Does without the ref for a while, so that a refusal does not cost every run a second connection.
    pub fn pause(&mut self, repo: &Repo) -> Result<()> {
        self.saved.pause = Some(Pause { tip: self.tip.clone(), since: SystemTime::now() });
        self.save(repo)
    }

    fn has_news(&self) -> bool {
        self.saved.commit != self.tip && !self.is_paused()
    }

    /// What a fetch must ask for, if anything.
    pub fn refspec(&self, repo: &Repo) -> Option<String> {
        let is_wanted = self.has_news() && repo.local_git_folder().is_none() && repo.tip_of(OWN_REF) != self.tip;
        is_wanted.then(|| format!("+{}:{OWN_REF}", self.reference))
    }

    /// The ref may have moved on between the first look and the fetch.
    pub fn note_fetched(&mut self, repo: &Repo) {
        self.tip = repo.tip_of(OWN_REF).or(self.tip.take());
    }

    /// Lists the tip, which must have been fetched. One that Git cannot read counts as empty, and so gets replaced.
    pub fn catch_up(&mut self, host: Host<'_>, repo: &Repo) -> Result<()> {
        let Some(tip) = self.tip.as_ref().filter(|_| self.has_news()) else { return Ok(()) };
        let command = repo.command(&["ls-tree", "-l", "-z", &format!("{tip}^{{commit}}")]);
        let listing = process::run(host, command, None, process::text)?.result;
        let is_damaged = listing.is_err();
        let listing = listing.unwrap_or_default();
        let files = listing.split_terminator('\0').filter_map(parse_file).take(MAX_OBJECTS).collect();
        self.saved = Saved { commit: Some(tip.clone()), files, pause: None, is_damaged };
        self.save(repo)
    }

    pub fn is_unreadable(&self) -> bool {
        self.saved.commit != self.tip || self.saved.is_damaged
    }

    pub fn has_changes(&self) -> bool {
        !self.added.is_empty() || !self.removed.is_empty()
    }

    /// Whether the next push can take changes along. A repository that someone works in gets none, since
    /// `git log --all` would show them there.
    pub fn can_send(&self, repo: &Repo) -> bool {
        let is_checkout = repo.local_git_folder().is_some_and(|folder| folder.ends_with(".git"));
        self.saved.commit == self.tip && !self.is_paused() && !is_checkout
    }

    fn kept(&self) -> impl Iterator<Item = (&String, &File)> {
        self.saved.files.iter().filter(|(name, _)| !self.removed.contains(*name))
    }

    pub fn list(&self) -> Vec<Object> {
        let added = self.added.iter().map(|(name, bytes)| (name, bytes.len() as u64));
        let all = self.kept().map(|(name, file)| (name, file.size)).chain(added);
        all.map(|(name, size)| Object { name: name.clone(), size, privacy: None }).collect()
    }

    pub fn get(&self, host: Host<'_>, repo: &Repo, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let in_memory = |name: &str| self.added.get(name).or(self.sent.get(name));
        let blob_of = |name: &str| Some(&self.saved.files.get(name)?.blob);
        let blobs: Vec<&Oid> =
            names.iter().filter(|name| in_memory(name).is_none()).filter_map(|name| blob_of(name)).collect();
        let read = read_blobs(host, repo, &blobs)?;
        Ok(names.iter().map(|name| in_memory(name).or_else(|| read.get(blob_of(name)?)).cloned()).collect())
    }

    pub fn put(&mut self, name: &str, bytes: &[u8]) {
        self.added.insert(name.into(), bytes.into());
    }

    pub fn delete(&mut self, name: &str) {
        if self.added.remove(name).is_none() {
            self.removed.insert(name.into());
        }
    }

    pub fn drop_changes(&mut self) {
        self.added.clear();
        self.removed.clear();
        self.cuts_chain = false;
    }

    /// The commit that makes the changes. `None` if there are none.
    pub fn draft(&self, host: Host<'_>, repo: &Repo) -> Result<Option<Draft<'_>>> {
        if !self.has_changes() {
            return Ok(None);
        }
        // With a parent, Git sends only the new files. Without one, a first fetch gets only the present ones.
        let mut parent = self.saved.commit.as_ref().filter(|_| !self.saved.files.is_empty() && !self.cuts_chain);
        if let Some(commit) = parent.filter(|_| !self.removed.is_empty()) {
            let command = repo.command(&["rev-list", "--objects", "--disk-usage", &commit.to_string()]);
            let weight = process::run(host, command, None, process::text)?.result.unwrap_or_default();
            let limit = 2 * self.list().iter().map(|object| object.size).sum::<u64>() + CHAIN_ALLOWANCE;
            parent = parent.filter(|_| weight.trim().parse().is_ok_and(|weight: u64| weight <= limit));
        }
        Ok(Some(Draft { records: self, parent }))
    }

    /// Takes in that the remote has accepted the draft.
    pub fn advance(&mut self, repo: &Repo, commit: Oid, blobs: Vec<Oid>) -> Result<()> {
        let mut files: BTreeMap<_, _> = self.kept().map(|(name, file)| (name.clone(), file.clone())).collect();
        self.sent = std::mem::take(&mut self.added);
        for ((name, bytes), blob) in self.sent.iter().zip(blobs) {
            files.insert(name.clone(), File { blob, size: bytes.len() as u64 });
        }
        self.tip = Some(commit.clone());
        self.saved = Saved { commit: Some(commit), files, ..Saved::default() };
        self.save(repo)
    }
}

pub(super) struct Draft<'a> {
    records: &'a Records,
    parent: Option<&'a Oid>,
}

impl Draft<'_> {
    /// Writes it for `git fast-import`. The new blobs and then the commit get the marks after `mark`.
    /// Returns the last.
    pub fn write(&self, input: &mut Input<'_>, mut mark: usize) -> io::Result<usize> {
        const MESSAGE: &str = "Version records of memsync\n";
        let mut files: String =
            self.records.kept().map(|(name, file)| format!("M 644 {} {name}\n", file.blob)).collect();
        for (name, bytes) in &self.records.added {
            mark += 1;
            writeln!(input, "blob\nmark :{mark}\ndata {}", bytes.len())?;
            input.write_all(bytes)?;
            files += &format!("M 644 :{mark} {name}\n");
        }
        writeln!(input, "commit {OWN_REF}\nmark :{}", mark + 1)?;
        writeln!(input, "committer {COMMITTER} <memsync@localhost> now\ndata {}\n{MESSAGE}", MESSAGE.len())?;
        if let Some(parent) = self.parent {
            writeln!(input, "from {parent}")?;
        }
        writeln!(input, "deleteall\n{files}")?;
        Ok(mark + 1)
    }
}

/// Reads `MODE blob ID SIZE`, a tab and a name. `None` for whatever cannot be an object.
fn parse_file(line: &str) -> Option<(String, File)> {
    let (header, name) = line.split_once('\t').filter(|(_, name)| !name.is_empty() && is_object_name(name))?;
    let ["100644", "blob", blob, size] = header.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let size = size.parse().ok().filter(|size| *size <= MAX_FILE_SIZE)?;
    Some((name.into(), File { blob: Oid::parse(blob)?, size }))
}

/// Leaves out what Git cannot read.
fn read_blobs(host: Host<'_>, repo: &Repo, blobs: &[&Oid]) -> Result<HashMap<Oid, Vec<u8>>> {
    let mut found = HashMap::new();
    if blobs.is_empty() {
        return Ok(found);
    }
    let ask = |input: &mut Input<'_>| blobs.iter().try_for_each(|blob| writeln!(input, "{blob}"));
    let read = |output: &mut Output<'_>| {
        while let Some(header) = objects::next_header(output)? {
            if let Header::Blob(blob, size) = header {
                // A line feed follows each.
                let mut bytes = vec![0; size.min(MAX_FILE_SIZE) as usize + 1];
                output.read_exact(&mut bytes)?;
                bytes.pop();
                found.insert(blob, bytes);
            }
        }
        Ok(())
    };
    process::run(host, repo.command(&["cat-file", "--batch", "--buffer"]), Some(&ask), read)?;
    Ok(found)
}
