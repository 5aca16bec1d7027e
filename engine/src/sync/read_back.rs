//! Reads a remote's files back, trusting no cache, no checksum of the remote's and no earlier fetch.

use std::io::{self, Read};

use memsync_providers::{Content, Entry, Error, ErrorKind, Hash, Host, IoContext, RelPath, Result, Store, system};

use crate::config::Config;
use crate::context::Context;
use crate::files::failures;
use crate::remotes::{Remote, Remotes};
use crate::scope::{Attachments, RemoteView, Rules};
use crate::state::{NoCache, Owner};

#[derive(Clone, Debug)]
pub struct ReadBack {
    /// How many files are as they were last synced.
    pub whole: usize,
    /// Those that are missing or different.
    pub wrong: Vec<RelPath>,
}

pub(crate) fn read_back(context: Context<'_>, config: &Config, remote: &Remote) -> Result<ReadBack> {
    let manifest = context.state.manifest();
    let id = manifest.remote_id(&remote.name)?;
    let scratch = system::private_temp_folder().cannot("make", "a temporary folder")?;
    let mut provider = Remotes::new(context, config).connect(remote, scratch.path())?;
    let baseline = manifest.baseline(id)?;
    let carried = Attachments::These(baseline.paths().filter(|path| path.is_attachment()).cloned().collect());
    let rules = Rules::load(context.workspace.root(), &config.include, remote.carried()?)?
        .with_attachments(config.attachments_or_off(carried));
    context.frontend.stage("Verifying", None);
    context.with_host(Owner::Remote(id), |host| {
        let host = Host { store: &Hashing, cache: &NoCache, only_looks: true, read_only: true, ..host };
        let snapshot = provider.snapshot(host, &RemoteView(rules.view(false)), manifest.anchor(id)?.as_ref())?;
        let (mut listed, mut wrong) = (Vec::new(), Vec::new());
        for (path, hash) in baseline.into_iter().filter(|(path, _)| rules.excludes(path).is_none()) {
            match snapshot.entries.get(&path) {
                Some(Entry::File(content)) if content.hash == hash => listed.push((path, *content)),
                _ => wrong.push(path),
            }
        }
        let mut whole = listed.len();
        if remote.address.kind().lists_checksums {
            let outcomes = provider.read(host, &listed)?;
            let unread = failures(listed.into_iter().map(|(path, _)| path), outcomes);
            whole -= unread.len();
            wrong.extend(unread.into_keys());
            wrong.sort();
        }
        Ok(ReadBack { whole, wrong })
    })
}

/// Hashes what it is given, and keeps nothing.
struct Hashing;

impl Store for Hashing {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        Ok(Content::of_stream(stream))
    }

    fn has(&self, _: Hash) -> Result<bool> {
        Ok(false)
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        Err(Error::new(ErrorKind::Io, format!("{} was not kept", hash.short())))
    }
}
