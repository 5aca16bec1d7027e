//! A branch of a Git repository, reached through the `git` program.
//!
//! Only `git` itself honours the user's SSH settings and credential helpers. It works in a private
//! bare repository with no work tree or index, so none of the user's filters, hooks, signing or
//! identity take part, and the number of processes does not depend on the number of files.

mod commit;
mod explain;
mod location;
mod objects;
mod past;
mod process;
mod repo;
mod transport;
mod tree;

use std::path::Path;

pub use self::explain::redact;
pub use self::location::Location;
use self::objects::Oid;
pub use self::past::PastVersion;
use self::repo::Repo;
pub use self::repo::git as command;
use self::transport::Pushed;
use self::tree::Tree;
use crate::{Anchor, Batch, Content, Error, ErrorKind, Host, Outcome, Provider, RelPath, Result, Scope, Snapshot};

pub struct Git {
    location: Location,
    repo: Repo,
    /// Chosen by the first snapshot.
    branch: Option<String>,
    tree: Tree,
}

impl Git {
    /// `private` is a folder for this remote alone; it may be lost at any time. With `attended`,
    /// Git may ask for a password on the terminal, and is given all the time it takes.
    pub fn new(location: Location, private: &Path, attended: bool) -> Git {
        Git { repo: Repo::new(private, location.local_path(), attended), location, branch: None, tree: Tree::default() }
    }

    fn id(&self, branch: &str) -> String {
        format!("git:{branch}:{}", self.location.subfolder())
    }

    /// The branch of the earlier contact, if the address still allows it.
    fn known_branch(&self, known: &Anchor) -> Result<String> {
        let branch = self.location.branch().or_else(|| known.id.split(':').nth(1)).unwrap_or_default();
        if known.id != self.id(branch) {
            return Err(Error::new(
                ErrorKind::Replaced,
                format!("{} is not the remote that was synced before", self.location),
            ));
        }
        Ok(branch.into())
    }

    /// Answers a failure of an old private repository by starting a new one and planning again.
    fn recover(&mut self, error: Error, host: Host<'_>, count: usize) -> Result<Vec<Outcome>> {
        if error.kind != ErrorKind::Io || !self.repo.is_reused() {
            return Err(error);
        }
        self.repo.discard(host.read_only)?;
        Ok(vec![Outcome::Stale; count])
    }

    /// Brings the branch's latest commit into the private repository and lists it.
    fn catch_up(
        &mut self,
        host: Host<'_>,
        scope: &dyn Scope,
        branch: &str,
        tip: Option<&Oid>,
        known: Option<&Oid>,
    ) -> Result<Snapshot> {
        if let Some(tip) = tip {
            self.repo.prepare(tip.is_sha256(), host.read_only)?;
            let tip = if self.tree.tip() == Some(tip) && self.repo.is_reused() {
                tip.clone()
            } else {
                transport::fetch(&self.repo, &self.location, branch, tip)?
            };
            if let Some(known) = known
                && *known != tip
                && !objects::descends_from(&self.repo, &tip, known)?
            {
                return Err(Error::new(
                    ErrorKind::Rewound,
                    format!("the history of {} was rewritten, or it is another repository", self.location),
                ));
            }
            self.tree.move_to(&self.repo, &tip, &self.location)?;
        } else {
            self.tree.clear();
        }
        self.tree.snapshot(&self.repo, host, scope)
    }
}

impl Provider for Git {
    fn snapshot(&mut self, host: Host<'_>, scope: &dyn Scope, known: Option<&Anchor>) -> Result<Snapshot> {
        let wanted =
            known.map(|known| self.known_branch(known)).transpose()?.or(self.location.branch().map(String::from));
        let known_tip = known.and_then(|known| Oid::parse(&known.position));
        let (heads, loaded) = std::thread::scope(|threads| {
            if let Some(heads) = transport::heads_on_disk(&self.repo, wanted.as_deref()) {
                return (Ok(heads), Tree::load(host.cache));
            }
            let loading = threads.spawn(|| Tree::load(host.cache));
            (transport::heads(&self.repo, &self.location, wanted.as_deref(), known.is_some()), crate::joined(loading))
        });
        let heads = heads?;
        self.tree = loaded?;
        let branch = wanted.map_or_else(|| heads.default_branch(&self.location), Ok)?;
        let tip = heads.tip(&branch);
        if tip.is_none() && known_tip.is_some() {
            return Err(Error::new(ErrorKind::Gone, format!("the branch {branch} is gone from {}", self.location)));
        }
        let mut snapshot = match self.catch_up(host, scope, &branch, tip, known_tip.as_ref()) {
            // The private repository is only a cache: whatever is wrong with it, a new one is right.
            Err(error) if error.kind == ErrorKind::Io => {
                self.repo.discard(host.read_only)?;
                self.catch_up(host, scope, &branch, tip, known_tip.as_ref())?
            }
            result => result?,
        };
        snapshot.missing = !heads.exists || (tip.is_none() && !heads.is_empty());
        self.branch = Some(branch);
        Ok(snapshot)
    }

    fn read(&mut self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>> {
        self.tree.read(&self.repo, host, files).or_else(|error| self.recover(error, host, files.len()))
    }

    fn establish(&mut self, _: Host<'_>) -> Result<()> {
        transport::create_if_missing(&self.repo, &self.location, self.branch.as_deref().unwrap_or("main"))
    }

    fn apply(&mut self, host: Host<'_>, batch: &Batch<'_>) -> Result<Vec<Outcome>> {
        let branch = self.branch.clone().ok_or_else(|| Error::usage("take a snapshot before applying changes"))?;
        let mut outcomes = self.tree.check(batch.changes);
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
        self.repo.prepare(self.tree.tip().map_or_else(|| self.repo.remote_uses_sha256(), Oid::is_sha256), false)?;
        let made = match commit::make(&self.repo, host, &self.tree, self.location.subfolder(), &changes, batch.message)
        {
            Ok(made) => made,
            Err(error) => return self.recover(error, host, outcomes.len()),
        };
        match transport::push(&self.repo, &self.location, &branch, &made.commit, self.tree.tip())? {
            Pushed::Accepted => self.tree.advance(host.cache, made, &changes)?,
            Pushed::LostRace => outcomes.fill(Outcome::Stale),
        }
        self.repo.tidy()?;
        Ok(outcomes)
    }

    fn anchor(&self) -> Option<Anchor> {
        Some(Anchor { id: self.id(self.branch.as_ref()?), position: self.tree.tip()?.to_string() })
    }
}
