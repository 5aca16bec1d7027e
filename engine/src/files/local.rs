//! Changing named files of the workspace, with the same care as a pull.

use std::collections::{BTreeMap, HashSet};

use memsync_providers::{
    Cache, CacheEdit, Change, Content, Entry, Error, ErrorKind, FileKind, Hash, Host, Provider, RelPath, Result, Scope,
    Snapshot,
};

use super::write::{Target, Write, failures, paths_of};
use crate::context::Context;
use crate::reason::Reason;
use crate::state::{NoCache, Owner, PrivatePaths, RemoteId, RunId};

/// Some files of the workspace, as they were when they were read into the store.
pub(crate) struct LocalFiles<'s> {
    context: Context<'s>,
    provider: Box<dyn Provider>,
    snapshot: Snapshot,
    pub private: PrivatePaths,
}

impl<'s> LocalFiles<'s> {
    pub fn read(context: Context<'s>, paths: impl IntoIterator<Item = RelPath>) -> Result<LocalFiles<'s>> {
        let (scope, mut provider) = (Named::new(paths), context.local());
        let has_attachments = scope.files.iter().any(RelPath::is_binary_attachment);
        let snapshot = context.with_host(Owner::Workspace, |host| {
            let cache: &dyn Cache = if has_attachments { &AttachmentHashes(host.cache) } else { &NoCache };
            let snapshot = provider.snapshot(Host { cache, ..host }, &scope, None)?;
            let attachments = scope.files.iter().filter(|path| path.is_binary_attachment());
            let found = attachments.filter_map(|path| Some((path.clone(), snapshot.file(path)?)));
            // One that cannot be read is simply not at hand.
            provider.read(host, &Vec::from_iter(found)).map(|_| snapshot)
        })?;
        Ok(LocalFiles { context, provider, private: context.state.note_privacy(&snapshot)?, snapshot })
    }

    /// `None` if the file is absent.
    pub fn file(&self, path: &RelPath) -> Result<Option<Content>> {
        match path.ancestors().chain([path.as_str()]).find_map(|path| self.snapshot.entries.row(path)) {
            Some((blocked, Entry::Unknown(obstacle))) => {
                Err(Error::new(ErrorKind::NeedsPerson, format!("{blocked} {obstacle}")))
            }
            _ => Ok(self.snapshot.file(path)),
        }
    }

    pub fn version(&self, path: &RelPath) -> Result<Option<Hash>> {
        Ok(self.file(path)?.map(|file| file.hash))
    }

    /// Applies `writes`, and returns why some were not made.
    pub fn write(
        &mut self,
        run: RunId,
        remote: Option<RemoteId>,
        writes: Vec<Write>,
    ) -> Result<BTreeMap<RelPath, Reason>> {
        // Deletions go first, since a file may take a folder's place or the reverse.
        let (deletions, others): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(|write| matches!(write.change, Change::Delete { .. }));
        let mut refused = BTreeMap::new();
        for batch in [deletions, others] {
            let paths = paths_of(&batch);
            let target = Target {
                provider: &mut *self.provider,
                owner: Owner::Workspace,
                run,
                remote,
                private: &self.private,
                records: None,
            };
            for (path, outcome) in failures(paths, target.write(self.context, &batch, "")?) {
                refused.insert(path, Reason::of(&outcome, Reason::EditedJustNow));
            }
        }
        Ok(refused)
    }

    /// Like `write`, as a run of its own that moves no baseline.
    pub fn edit(&mut self, writes: Vec<Write>) -> Result<BTreeMap<RelPath, Reason>> {
        self.write(self.context.state.timeline().begin_run(None)?, None, writes)
    }
}

/// These files, whatever the ignore files say.
pub(crate) struct Named {
    files: HashSet<RelPath>,
    folders: HashSet<String>,
}

impl Named {
    pub fn new(paths: impl IntoIterator<Item = RelPath>) -> Named {
        let files: HashSet<RelPath> = paths.into_iter().collect();
        Named { folders: files.iter().flat_map(RelPath::ancestors).map(String::from).collect(), files }
    }
}

impl Scope for Named {
    fn enters(&self, folder: &str) -> bool {
        self.folders.contains(folder)
    }

    fn takes(&self, file: &str) -> bool {
        self.files.contains(file)
    }
}

/// What the stat cache knows of binary attachments, which take long to hash. It saves nothing, since a scan drops
/// the entries of the files that it did not see.
struct AttachmentHashes<'a>(&'a dyn Cache);

impl Cache for AttachmentHashes<'_> {
    fn load(&self, each: &mut dyn FnMut(&str, &[u8])) -> Result<()> {
        self.0.load(&mut |path, value| {
            if FileKind::of(path) == FileKind::BinaryAttachment {
                each(path, value);
            }
        })
    }

    fn save(&self, _: Vec<CacheEdit>) -> Result<()> {
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

pub(super) fn fail_on_refusal(mut refused: BTreeMap<RelPath, Reason>) -> Result<()> {
    match refused.pop_first() {
        Some((path, reason)) => Err(Error::new(ErrorKind::NeedsPerson, format!("{path} {reason}"))),
        None => Ok(()),
    }
}
