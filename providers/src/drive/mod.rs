//! A folder on Google Drive, with the `drive.file` scope alone.
//!
//! Drive has duplicate names, a change feed that lags, and no documented conditional write.
//! `docs/drive.md` lists the facts that this provider relies on.

mod api;
mod auth;
mod cancel;
mod create;
mod download;
mod erase;
mod feed;
mod guard;
mod index;
mod journal;
mod kept;
mod location;
mod missing;
mod modify;
mod moved;
mod properties;
mod rate_limit;
mod resume;
mod sign_in;
mod storage;
mod tree;
mod upload;
mod wire;
mod write;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::api::{Api, Connection};
pub use self::auth::{Client, Credentials, Google, Secret};
use self::create::IdSupply;
use self::index::{Index, Node};
use self::journal::Journal;
use self::location::Found;
pub use self::location::Location;
pub use self::sign_in::SignIn;
use self::tree::PathTree;
use crate::{
    Anchor, Attributes, Batch, Change, Content, Error, ErrorKind, FileKind, Host, IsUnwanted, Outcome, Provider,
    RelPath, Result, Scope, Snapshot, Storage,
};

pub struct Drive {
    location: Location,
    /// `location` as text.
    address: String,
    connection: Connection,
    index: Mutex<Index>,
    journal: Journal,
    ids: Mutex<IdSupply>,
    /// The folder and its duplicates; the first takes new files.
    roots: Vec<String>,
    tree: PathTree,
}

/// What a request needs, for as long as one call of the provider lasts.
#[derive(Clone, Copy)]
struct Context<'a> {
    api: Api<'a>,
    host: Host<'a>,
    /// The remote's address.
    remote: &'a str,
    index: &'a Mutex<Index>,
    journal: &'a Journal,
    ids: &'a Mutex<IdSupply>,
}

impl Context<'_> {
    fn index(&self) -> MutexGuard<'_, Index> {
        locked(self.index)
    }

    /// The same, with the store that takes files of this kind.
    fn for_kind(self, kind: FileKind) -> Self {
        Context { host: self.host.for_kind(kind), ..self }
    }

    /// Whether a snapshot may repair things on Drive.
    fn may_write(&self) -> bool {
        !self.host.read_only && !self.host.only_looks
    }

    /// Hands what was learned so far to the cache, where it outlives a kill.
    fn save(&self) -> Result<()> {
        self.index().save(self.host.cache)
    }

    /// Keeps what was learned, also from a call that failed.
    fn finish<T>(&self, result: Result<T>) -> Result<T> {
        let saved = self.save().and_then(|()| create::release_ids(*self));
        result.and_then(|value| saved.map(|()| value))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drive {
    /// `intents` is a folder for the records of writes under way. Unlike the cache, it must not be lost.
    pub fn new(location: Location, google: Google, credentials: Credentials, intents: &Path) -> Result<Drive> {
        Ok(Drive {
            address: location.to_string(),
            location,
            connection: Connection::new(google, credentials)?,
            index: Mutex::default(),
            journal: Journal::new(intents),
            ids: Mutex::default(),
            roots: Vec::new(),
            tree: PathTree::default(),
        })
    }

    /// The id of the folder that an anchor of this provider stands for.
    pub fn folder_id(anchor: &Anchor) -> Option<&str> {
        if anchor.id.starts_with("drive") { anchor.position.split(',').next() } else { None }
    }

    fn context<'a>(&'a self, host: Host<'a>) -> Context<'a> {
        let api = Api { connection: &self.connection, host };
        Context { api, host, remote: &self.address, index: &self.index, journal: &self.journal, ids: &self.ids }
    }

    fn look(
        &self,
        context: Context<'_>,
        scope: &dyn Scope,
        known: Option<&Anchor>,
    ) -> Result<(Vec<String>, PathTree, Snapshot)> {
        if known.is_some_and(|known| known.id != self.address) {
            return Err(Error::new(
                ErrorKind::Replaced,
                format!("{} is not the remote that was synced before", self.location),
            ));
        }
        let known_roots: Vec<String> =
            known.iter().flat_map(|known| known.position.split(',')).map(String::from).collect();
        feed::catch_up(context, &known_roots)?;
        resume::drop_abandoned(context)?;
        create::find_interrupted(context)?;
        let untrusted = guard::finish_interrupted(context)?;
        match self.location.find(context, &known_roots)? {
            Found::Folders(roots) => {
                let (tree, snapshot) = tree::snapshot(context, &roots, scope, untrusted)?;
                Ok((roots, tree, snapshot))
            }
            Found::Missing(missing_hint) => {
                Ok((Vec::new(), PathTree::default(), Snapshot { missing: true, missing_hint, ..Snapshot::default() }))
            }
        }
    }
}

impl Provider for Drive {
    fn snapshot(&mut self, host: Host<'_>, scope: &dyn Scope, known: Option<&Anchor>) -> Result<Snapshot> {
        let context = self.context(host);
        let (index, outdated) = Index::load(host.cache)?;
        *context.index() = index;
        self.journal.load()?;
        self.journal.migrate(host, &self.address, outdated)?;
        let snapshot;
        (self.roots, self.tree, snapshot) = context.finish(self.look(context, scope, known))?;
        Ok(snapshot)
    }

    fn read(&mut self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<Vec<Outcome>> {
        let context = self.context(host);
        let read = |(path, expected): &(RelPath, Content)| {
            let is_wanted = |id: &&String| context.index().nodes.get(*id).and_then(Node::content) == Some(*expected);
            match self.tree.files.get(path.as_str()).into_iter().flatten().find(is_wanted) {
                Some(id) if download::head(context, id)? == *expected => Ok(()),
                _ => Err(api::DriveError::Stale),
            }
        };
        context.finish(api::in_parallel(files, read).map(api::outcomes))
    }

    fn attributes(&self, files: &[&RelPath]) -> Vec<Attributes> {
        let index = locked(&self.index);
        files
            .iter()
            .map(|path| self.tree.primary(path).and_then(|id| index.attributes(id)).unwrap_or_default())
            .collect()
    }

    fn establish(&mut self, host: Host<'_>) -> Result<()> {
        if self.roots.is_empty() {
            let context = self.context(host);
            self.roots = vec![context.finish(self.location.create(context))?];
        }
        Ok(())
    }

    fn apply(&mut self, host: Host<'_>, batch: &Batch<'_>) -> Result<Vec<Outcome>> {
        let root = self.roots.first().ok_or_else(|| Error::usage("establish the folder before applying changes"))?;
        let mut tree = std::mem::take(&mut self.tree);
        let context = self.context(host);
        let outcomes = write::apply(context, &mut tree, root, batch.changes);
        if outcomes.is_ok() && batch.changes.len() > feed::PAGE / 2 {
            // These writes will fill the change feed. Reading it now keeps the next run to one page, and if
            // that fails, the next run reads it instead.
            let _left_for_later = feed::catch_up(context, &self.roots);
        }
        let outcomes = context.finish(outcomes);
        self.tree = tree;
        outcomes
    }

    fn foresee(&mut self, _host: Host<'_>, changes: &[Change]) -> Result<Vec<Outcome>> {
        Ok(write::foresee(&self.tree, changes))
    }

    fn erase(&mut self, host: Host<'_>, is_unwanted: &IsUnwanted<'_>) -> Result<()> {
        let context = self.context(host);
        context.finish(erase::erase(context, &self.roots, is_unwanted))
    }

    fn storage(&mut self) -> Option<&mut dyn Storage> {
        Some(self)
    }

    fn anchor(&self) -> Option<Anchor> {
        (!self.roots.is_empty()).then(|| Anchor { id: self.address.clone(), position: self.roots.join(",") })
    }
}
