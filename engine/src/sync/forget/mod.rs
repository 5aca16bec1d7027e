//! Takes files off the remotes and out of their history. The files here stay.

mod earlier;
mod removal;

use std::collections::BTreeSet;

use memsync_providers::{Error, ErrorKind, RelPath, Result, is_within};
use serde::Serialize;

use self::removal::Removal;
use super::link::{Link, Look};
use super::pending::Rename;
use super::plan::{Deletions, Verdict};
use super::renames;
use crate::config::{Config, ConfigFile};
use crate::context::Context;
use crate::exclusions::{ExclusionEditor, ForgetRecords};
use crate::model::{Edit, Side};
use crate::notice::Notice;
use crate::remotes::{Remote, RemoteInfo, Remotes};
use crate::scope::Patterns;

/// Another machine's push or compaction may get in between.
const MAX_ATTEMPTS: usize = 3;

#[derive(Debug)]
pub struct Forgetting {
    /// Those that were asked for, and any new name that another machine has just given one of them.
    pub paths: Vec<String>,
    pub earlier_names: Vec<RelPath>,
    /// The paths that name nothing here, on a remote or in history, and so may be mistyped.
    pub unknown: Vec<String>,
    pub remotes: Vec<(RemoteInfo, Result<ForgottenOn>)>,
}

/// What was taken off one remote, or in a dry run would be.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ForgottenOn {
    pub files: BTreeSet<RelPath>,
    /// How many of its versions the history had.
    pub versions: usize,
    /// Files in a forgotten folder that memsync never carried. They stay.
    pub left: Vec<RelPath>,
    /// Whether the other machines can read the rule there.
    pub is_shared: bool,
}

/// `paths` are files or folders, and `only` names a saved remote. One remote's failure does not keep the others
/// from their turn.
pub(crate) fn forget(
    context: Context<'_>,
    config: &mut ConfigFile,
    paths: &[String],
    only: Option<&str>,
) -> Result<Forgetting> {
    context.identity.check_not_a_copy()?;
    let (mut remotes, mut renames) = (Vec::new(), Vec::new());
    for remote in Remotes::new(context, &config.values).all()? {
        let part = remote.carried()?;
        if only.is_none_or(|name| name == remote.name) && paths.iter().any(|path| part.may_select_below(path)) {
            let reached = unless_fatal(pending_renames(context, &config.values, &remote))?;
            remotes.push((remote, reached.map(|found| renames.extend(found))));
        }
    }
    let is_asked = |path: &RelPath| paths.iter().any(|asked| is_within(path, asked));
    let later = renames.iter().filter(|one| one.side == Side::There && is_asked(&one.from) && !is_asked(&one.to));
    let later = BTreeSet::from_iter(later.map(|rename| rename.to.to_string()));
    let paths = Vec::from_iter(paths.iter().cloned().chain(later));

    let addresses = Vec::from_iter(remotes.iter().map(|(remote, _)| remote.address.to_string()));
    let mut forgetting = record(context, &config.values, paths, &addresses, &renames)?;
    ExclusionEditor::new(context, config).add_forgotten(&forgetting.paths, only)?;
    for (remote, reached) in remotes {
        let result = reached.and_then(|()| remove(context, &config.values, &remote, &forgetting.paths));
        if let Ok(done) = &result {
            forgetting.unknown.retain(|path| !done.files.iter().any(|file| is_within(file, path)));
        }
        forgetting.remotes.push((Remotes::new(context, &config.values).describe(&remote)?, unless_fatal(result)?));
        context.state.commit()?;
    }
    Ok(forgetting)
}

/// Saves what the paths have been, since the purge takes away the history that tells it.
fn record(
    context: Context<'_>,
    config: &Config,
    paths: Vec<String>,
    addresses: &[String],
    renames: &[Rename],
) -> Result<Forgetting> {
    let (state, mut records) = (context.state, ForgetRecords::load(context.state)?);
    let ids = config.remotes.keys().map(|name| state.manifest().remote_id(name)).collect::<Result<Vec<_>>>()?;
    let (mut unknown, mut earlier_names) = (Vec::new(), BTreeSet::new());
    for path in &paths {
        let mut is_known = records.0.contains_key(path)
            || context.workspace.root().join(path).exists()
            || !state.timeline().log(path)?.is_empty();
        for id in &ids {
            is_known |= !state.ancestry().within(*id, path)?.is_empty();
        }
        unknown.extend((!is_known).then(|| path.clone()));
        let record = records.0.entry(path.clone()).or_default();
        record.addresses.extend(addresses.iter().cloned());
        record.earlier.extend(earlier::find(state, &ids, path, renames)?);
        earlier_names.extend(record.earlier.iter().map(|version| version.path.clone()));
    }
    records.save(state)?;
    state.commit()?;
    Ok(Forgetting { paths, earlier_names: earlier_names.into_iter().collect(), unknown, remotes: Vec::new() })
}

/// The outer error ends the whole command, and the inner one concerns one remote.
fn unless_fatal<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if matches!(error.kind, ErrorKind::Cancelled | ErrorKind::DamagedState) => Err(error),
        result => Ok(result),
    }
}

/// Reads a remote's history, and returns the renames that it does not have on record yet, or this side has not.
fn pending_renames(context: Context<'_>, config: &Config, remote: &Remote) -> Result<Vec<Rename>> {
    let mut link = Link::open(context, config, remote)?;
    let observed = renames::observe(&mut link, Look::Quick)?;
    let mut found: Vec<Rename> = link.renames.iter().cloned().collect();
    for step in observed.plan(Deletions::Hold, &Patterns::default()).steps {
        if let Verdict::Carry(side, Edit::Renamed { from }) = step.verdict
            && let Some(left_behind) = step.files[side]
        {
            found.push(Rename { side, from, to: step.path, base: Some(left_behind.hash), left_behind });
        }
    }
    Ok(found)
}

fn remove(context: Context<'_>, config: &Config, remote: &Remote, paths: &[String]) -> Result<ForgottenOn> {
    let mut removal = Removal::new(Link::for_transfer(context, config, remote)?, paths)?;
    for _ in 0..MAX_ATTEMPTS {
        if removal.attempt()? {
            return Ok(removal.done);
        }
    }
    let message = format!("{} kept changing, or a part of its history cannot be read or replaced", remote.address);
    Err(Error::new(ErrorKind::NeedsPerson, message).hint("If a pack is named as damaged, delete it there."))
}

/// After a push, takes out of the packs whatever has come back of a forgotten file.
pub(super) fn keep_purged(link: &mut Link<'_>) -> Result<()> {
    let (context, forgotten) = (link.context, link.to_purge()?);
    if let Some(mut packs) = link.packs().filter(|_| !context.state.is_dry_run)
        && !packs.purge_if_needed(&forgotten)?
    {
        context.notices.add(Notice::NotPurged { address: packs.address });
    }
    Ok(())
}
