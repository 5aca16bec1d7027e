//! A branch of a Git repository, reached through the `git` program.
//!
//! Only `git` itself honours the user's SSH settings and credential helpers. It works in a private
//! bare repository with no work tree or index, so none of the user's filters, hooks, signing or
//! identity take part, and the number of processes does not depend on the number of files.

mod check;
mod claim;
mod commit;
mod connection;
mod explain;
mod fetch;
mod filters;
mod heads;
mod location;
mod login;
mod objects;
mod past;
mod privacy;
mod process;
mod push;
mod records;
mod repo;
mod resume;
mod settings;
mod tree;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use self::check::ChangeChecker;
use self::commit::{Description, NewCommit};
use self::connection::Connection;
pub use self::explain::redact;
use self::fetch::Fetch;
use self::heads::Heads;
pub use self::location::Location;
pub use self::login::Login;
use self::objects::Oid;
pub use self::past::{FileChange, PastVersion};
use self::push::{Push, Pushed, Update};
use self::records::Records;
use self::repo::Repo;
pub use self::repo::git as command;
use self::tree::Tree;
use crate::{
    Anchor, Attributes, Batch, Change, Content, Error, ErrorKind, Host, Lineage, Object, Outcome, Privacy, Provider,
    RelPath, Result, Scope, Snapshot, Storage,
};

/// Also the author where the machine is not known.
const COMMITTER: &str = "memsync";

pub struct Git {
    connection: Connection,
    repo: Repo,
    /// Chosen by the first snapshot.
    branch: Option<String>,
    tree: Tree,
    records: Records,
    uses_sha256: bool,
    author: String,
    /// Nothing can be built on the last snapshot: the branch has moved, or the private repository is gone.
    is_stale: bool,
}

impl Git {
    /// `private` is a folder for this remote alone; it may be lost at any time. With `attended`,
    /// Git may ask for a password on the terminal, and is given all the time it takes.
    pub fn new(location: Location, private: &Path, attended: bool) -> Git {
        Git {
            repo: Repo::new(private, location.local_path()),
            connection: Connection::new(location, attended),
            branch: None,
            tree: Tree::default(),
            records: Records::default(),
            uses_sha256: false,
            author: COMMITTER.into(),
            is_stale: false,
        }
    }

    /// Reaches the server with the settings that plain Git has in `folder`.
    pub fn with_settings_of(mut self, folder: &Path) -> Git {
        self.connection.set_workspace(folder);
        self
    }

    /// Names the author of the commits that it makes.
    pub fn with_author(mut self, name: &str) -> Git {
        // These would end the name.
        self.author = name.replace(|c: char| c.is_control() || c == '<' || c == '>', " ");
        self
    }

    fn location(&self) -> &Location {
        &self.connection.location
    }

    fn id(&self, branch: &str) -> String {
        format!("git:{branch}:{}", self.location().subfolder())
    }

    /// The branch of the earlier contact, if the address still allows it.
    fn known_branch(&self, known: &Anchor) -> Result<String> {
        let branch = self.location().branch().or_else(|| known.id.split(':').nth(1)).unwrap_or_default();
        if known.id != self.id(branch) {
            return Err(Error::new(
                ErrorKind::Replaced,
                format!("{} is not the remote that was synced before", self.location()),
            ));
        }
        Ok(branch.into())
    }

    /// Answers a failure of an old private repository by starting a new one and planning again.
    fn recover(&mut self, error: Error, host: Host<'_>) -> Result<()> {
        if error.kind != ErrorKind::Io || !self.repo.is_reused() {
            return Err(error);
        }
        self.repo.discard(host.read_only)?;
        self.is_stale = true;
        Ok(())
    }

    /// Brings the branch's latest commit into the private repository and lists it.
    fn catch_up(
        &mut self,
        host: Host<'_>,
        scope: &dyn Scope,
        branch: &str,
        heads: &Heads,
        known: Option<&Oid>,
    ) -> Result<Snapshot> {
        if let Some(tip) = heads.tip(branch) {
            self.repo.prepare(tip.is_sha256(), host.read_only)?;
            self.records = self.load_records(branch, heads)?;
            let mut fetch =
                Fetch { host, repo: &self.repo, connection: &mut self.connection, records: &mut self.records };
            let tip = if self.tree.tip() == Some(tip) && self.repo.is_reused() {
                tip.clone()
            } else {
                fetch.branch(branch, tip)?
            };
            fetch.missed_records()?;
            self.records.catch_up(host, &self.repo)?;
            if let Some(known) = known
                && *known != tip
                && !objects::descends_from(host, &self.repo, &tip, known)?
            {
                let cause = if self.repo.is_shallow() {
                    "no longer reaches back to the last sync: it is a shallow clone, or was rewritten"
                } else {
                    "was rewritten, or it is another repository"
                };
                return Err(Error::new(ErrorKind::Rewound, format!("the history of {} {cause}", self.location())));
            }
            self.tree.move_to(host, &self.repo, &tip, &self.connection.location)?;
        } else {
            self.tree.clear();
            self.records = self.load_records(branch, heads)?;
            self.records.start_afresh();
        }
        self.tree.snapshot(&self.repo, host, scope)
    }

    fn load_records(&self, branch: &str, heads: &Heads) -> Result<Records> {
        let reference = records::reference(branch, self.location().subfolder());
        let tip = heads.records_tip(&reference).cloned();
        Records::load(&self.repo, reference, tip)
    }

    fn branch(&self) -> Result<String> {
        self.branch.clone().ok_or_else(|| Error::usage("take a snapshot before applying changes"))
    }

    fn check(&self, host: Host<'_>, changes: &[Change], vacated: HashSet<&str>) -> Result<Vec<Outcome>> {
        ChangeChecker { host, repo: &self.repo, tree: &self.tree, prefix: &self.location().prefix(), vacated }
            .check(changes)
    }

    fn commit_and_push(&mut self, host: Host<'_>, branch: &str, changes: &[&Change], message: &str) -> Result<Pushed> {
        self.repo.prepare(self.uses_sha256, false)?;
        let description = Description { message, author: &self.author, records: self.records.draft(host, &self.repo)? };
        let (made, records) =
            match commit::make(&self.repo, host, &self.tree, &self.location().prefix(), changes, description) {
                Ok(made) => made,
                Err(error) => return self.recover(error, host).map(|()| Pushed::Stale),
            };
        let pushed = self.push(host, branch, &made.commit, records)?;
        if pushed == Pushed::Accepted {
            self.tree.advance(host, made, changes)?;
        }
        match self.repo.tidy(host) {
            // The caller must learn the result of the push, so leave the tidying to the next one.
            Err(error) if error.kind == ErrorKind::Cancelled => Ok(pushed),
            tidied => tidied.map(|()| pushed),
        }
    }

    /// Pushes the commit with its records, or else without them.
    fn push(&mut self, host: Host<'_>, branch: &str, commit: &Oid, records: Option<NewCommit>) -> Result<Pushed> {
        let mut push = Push {
            repo: &self.repo,
            branch: Update { reference: &format!("refs/heads/{branch}"), old: self.tree.tip(), new: commit },
            records: records.as_ref().map(|records| self.records.update_to(&records.commit)),
        };
        let mut pushed = push.run(host, &mut self.connection)?;
        if pushed == Pushed::RecordsRefused {
            push.records = None;
            pushed = push.run(host, &mut self.connection)?;
            if pushed == Pushed::Accepted {
                self.records.pause(&self.repo)?;
            }
        } else if let (Pushed::Accepted, Some(records)) = (&pushed, records) {
            self.records.advance(&self.repo, records.commit, records.blobs)?;
        }
        Ok(pushed)
    }

    /// Sends the changes of the batch that are `Done` in `outcomes`, which are `changes`.
    fn send(
        &mut self,
        host: Host<'_>,
        branch: &str,
        batch: &Batch<'_>,
        outcomes: &[Outcome],
        changes: &[&Change],
    ) -> Result<Pushed> {
        if !self.records.can_send(&self.repo) {
            self.records.drop_changes();
        } else if let Some(write_records) = batch.records {
            write_records(outcomes, self)?;
        }
        let pushed = self.commit_and_push(host, branch, changes, batch.message)?;
        if pushed != Pushed::OtherHash || self.tree.tip().is_some() {
            return Ok(pushed);
        }
        self.uses_sha256 = !self.uses_sha256;
        self.repo.discard(false)?;
        self.commit_and_push(host, branch, changes, batch.message)
    }

    /// Moves the records while the branch stays. Returns whether the remote took them.
    fn push_records(&mut self, host: Host<'_>) -> Result<bool> {
        let Some(tip) = self.tree.tip().filter(|_| self.records.can_send(&self.repo)) else { return Ok(false) };
        let Some(draft) = self.records.draft(host, &self.repo)? else { return Ok(true) };
        let made = commit::make_records(&self.repo, host, &draft)?;
        let push = Push {
            repo: &self.repo,
            branch: Update { reference: &format!("refs/heads/{}", self.branch()?), old: Some(tip), new: tip },
            records: Some(self.records.update_to(&made.commit)),
        };
        let pushed = push.run(host, &mut self.connection)?;
        match pushed {
            Pushed::Accepted => self.records.advance(&self.repo, made.commit, made.blobs)?,
            Pushed::RecordsRefused => self.records.pause(&self.repo)?,
            Pushed::Stale | Pushed::OtherHash => {}
        }
        Ok(pushed == Pushed::Accepted)
    }
}

impl Storage for Git {
    fn list(&mut self) -> Result<Vec<Object>> {
        Ok(self.records.list())
    }

    fn get(&mut self, host: Host<'_>, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        self.records.get(host, &self.repo, names)
    }

    fn put(&mut self, _: Host<'_>, name: &str, bytes: &[u8], _: Option<Privacy>) -> Result<()> {
        self.records.put(name, bytes);
        Ok(())
    }

    fn delete(&mut self, _: Host<'_>, names: &[&str]) -> Result<()> {
        names.iter().for_each(|name| self.records.delete(name));
        Ok(())
    }

    fn delete_for_good(&mut self, host: Host<'_>, names: &[&str]) -> Result<()> {
        self.records.cuts_chain = true;
        self.delete(host, names)
    }

    fn is_unreadable(&self) -> bool {
        self.records.is_unreadable()
    }

    fn is_beside_commits(&self) -> bool {
        true
    }

    fn flush(&mut self, host: Host<'_>) -> Result<bool> {
        if !self.records.has_changes() {
            return Ok(true);
        }
        let is_sent = self.push_records(host);
        self.records.drop_changes();
        is_sent
    }

    fn read_from_commits(&mut self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<()> {
        self.read_earlier(host, files)
    }
}

impl Provider for Git {
    fn snapshot(&mut self, host: Host<'_>, scope: &dyn Scope, known: Option<&Anchor>) -> Result<Snapshot> {
        let wanted =
            known.map(|known| self.known_branch(known)).transpose()?.or(self.location().branch().map(String::from));
        let known_tip = known.and_then(|known| Oid::parse(&known.position));
        let (heads, loaded) = std::thread::scope(|threads| {
            if let Some(heads) = heads::on_disk(&self.repo, wanted.as_deref(), self.location().subfolder()) {
                return (Ok(heads), Tree::load(host.cache));
            }
            let loading = threads.spawn(|| Tree::load(host.cache));
            let heads = heads::list(host, &self.repo, &mut self.connection, wanted.as_deref(), known.is_some());
            (heads, crate::joined(loading))
        });
        let heads = heads?;
        self.tree = loaded?;
        let branch = wanted.map_or_else(|| heads.default_branch(self.location()), Ok)?;
        let tip = heads.tip(&branch);
        if tip.is_none() && known_tip.is_some() {
            return Err(Error::new(ErrorKind::Gone, format!("the branch {branch} is gone from {}", self.location())));
        }
        let mut snapshot = match self.catch_up(host, scope, &branch, &heads, known_tip.as_ref()) {
            Err(error) if error.kind == ErrorKind::Io && self.repo.remote_is_partial_clone() => {
                return Err(Error { detail: error.detail, ..explain::partial_clone(self.location()) });
            }
            // The private repository is only a cache: whatever is wrong with it, a new one is right.
            Err(error) if error.kind == ErrorKind::Io => {
                self.repo.discard(host.read_only)?;
                self.catch_up(host, scope, &branch, &heads, known_tip.as_ref())?
            }
            result => result?,
        };
        snapshot.missing = !heads.exists || (tip.is_none() && !heads.is_empty());
        self.branch = Some(branch);
        self.uses_sha256 = heads.uses_sha256();
        self.is_stale = false;
        Ok(snapshot)
    }

    fn read(&mut self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>> {
        if self.is_stale {
            return Ok(vec![Outcome::Stale; files.len()]);
        }
        let outcomes = self.tree.read(&self.repo, host, files);
        outcomes.or_else(|error| self.recover(error, host).map(|()| vec![Outcome::Stale; files.len()]))
    }

    fn attributes(&self, files: &[&RelPath]) -> Vec<Attributes> {
        files.iter().map(|path| self.tree.attributes(path)).collect()
    }

    fn establish(&mut self, host: Host<'_>) -> Result<()> {
        heads::create_if_missing(host, &self.repo, self.location(), self.branch.as_deref().unwrap_or("main"))
    }

    fn apply(&mut self, host: Host<'_>, batch: &Batch<'_>) -> Result<Vec<Outcome>> {
        if self.is_stale {
            return Ok(vec![Outcome::Stale; batch.changes.len()]);
        }
        let branch = self.branch()?;
        let mut outcomes = match self.check(host, batch.changes, HashSet::new()) {
            Ok(outcomes) => outcomes,
            Err(error) => return self.recover(error, host).map(|()| vec![Outcome::Stale; batch.changes.len()]),
        };
        check::drop_changed_attachments(host, batch.changes, &mut outcomes)?;
        let changes: Vec<_> = batch
            .changes
            .iter()
            .zip(&outcomes)
            .filter(|(_, outcome)| **outcome == Outcome::Done)
            .map(|(change, _)| change)
            .collect();
        if changes.is_empty() {
            return Ok(outcomes);
        }
        // Not every caller that sends a private note has called `restrict` first.
        let paths = changes.iter().map(|change| change.path());
        let holders = paths.flat_map(|path| path.ancestors().chain([path.as_str(), ""]));
        if let Some(strictest) = holders.filter_map(host.privacy).min() {
            privacy::restrict(&self.repo, strictest)?;
        }
        let pushed = self.send(host, &branch, batch, &outcomes, &changes);
        self.records.drop_changes();
        let pushed =
            pushed.or_else(|error| if error.kind == ErrorKind::Changed { Ok(Pushed::Stale) } else { Err(error) });
        if pushed? != Pushed::Accepted {
            self.is_stale = true;
            outcomes.fill(Outcome::Stale);
        }
        Ok(outcomes)
    }

    fn foresee(&mut self, host: Host<'_>, changes: &[Change]) -> Result<Vec<Outcome>> {
        let vacated = changes.iter().filter_map(|change| match change {
            Change::Delete { path, .. } | Change::Move { from: path, .. } => Some(path.as_str()),
            Change::Write { .. } | Change::Dismiss { .. } => None,
        });
        let mut outcomes = self.check(host, changes, vacated.collect())?;
        for outcome in outcomes.iter_mut().filter(|outcome| **outcome == Outcome::Stale) {
            *outcome = Outcome::Done;
        }
        if let Some(tip) = self.tree.tip()
            && outcomes.contains(&Outcome::Done)
        {
            let branch = Update { reference: &format!("refs/heads/{}", self.branch()?), old: Some(tip), new: tip };
            Push { repo: &self.repo, branch, records: None }.dry_run(host, &mut self.connection)?;
        }
        Ok(outcomes)
    }

    fn lineages(&mut self, host: Host<'_>, files: &[RelPath]) -> Result<HashMap<RelPath, Lineage>> {
        self.trace_renames(host, files)
    }

    fn restrict(&mut self, paths: &[(&str, Privacy)]) -> Result<usize> {
        let Some(strictest) = paths.iter().map(|(_, privacy)| *privacy).min() else { return Ok(0) };
        privacy::restrict(&self.repo, strictest).map(usize::from)
    }

    fn storage(&mut self) -> Option<&mut dyn Storage> {
        Some(self)
    }

    fn anchor(&self) -> Option<Anchor> {
        Some(Anchor { id: self.id(self.branch.as_ref()?), position: self.tree.tip()?.to_string() })
    }
}
