//! Writing stored versions back: into the workspace as a new edit, or into another folder.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use memsync_providers::folder::Folder;
use memsync_providers::{Attributes, Batch, Change, Content, Host, IoContext, Outcome, Provider, Result, system};

use super::chosen::Chosen;
use super::recovery::{Recovered, Recovery};
use super::version::Version;
use crate::context::Context;
use crate::files::{LocalFiles, Write};
use crate::model::Action;
use crate::reason::Reason;
use crate::state::NoCache;

/// What its source and any remote's history say of a version.
fn attributes_of(context: Context<'_>, version: &Version) -> Result<Attributes> {
    let recorded = version.version.map(|hash| context.state.ancestry().attributes(&version.path, hash)).transpose()?;
    Ok(version.attributes.or(recorded.unwrap_or_default()))
}

pub(super) fn put_back(context: Context<'_>, chosen: Chosen) -> Result<Recovery> {
    let Chosen { files, refused, is_doubtful, .. } = chosen;
    let mut here = LocalFiles::read(context, files.keys().cloned())?;
    let (mut recovery, mut writes) =
        (Recovery { refused, history_is_damaged: is_doubtful, ..Recovery::default() }, Vec::new());
    for (path, version) in files {
        match (here.version(&path), context.state.contents().content_of(version.version)?) {
            (Ok(replaced), Some(content)) => {
                if let Some(write) = Write::new(&path, Action::Restored, replaced, Some(content), [None, None]) {
                    writes.push(Write { attributes: attributes_of(context, &version)?, ..write });
                    recovery.files.push(Recovered::new(path, &version, replaced));
                }
            }
            (Err(error), _) => recovery.refuse(path, Reason::Blocked(error.message)),
            (_, None) => recovery.refuse(path, Reason::VersionNotKept),
        }
    }
    let failures = here.edit(writes)?;
    context.state.commit()?;
    Ok(recovery.without(failures))
}

/// The state cannot tell of a `dry_run`, since on a read-only disk it is always in one.
pub(super) fn export(context: Context<'_>, folder: &Path, chosen: Chosen, dry_run: bool) -> Result<Recovery> {
    let Chosen { files, refused, is_doubtful, .. } = chosen;
    let private = LocalFiles::read(context, files.keys().cloned())?.private;
    let privacy = |path: &str| private.get(path).copied();
    let store = context.state.contents();
    let (mut recovery, mut changes) =
        (Recovery { refused, history_is_damaged: is_doubtful, ..Recovery::default() }, Vec::new());
    for (path, version) in &files {
        match store.content_of(version.version)? {
            Some(content) => changes.push(Change::Write { path: path.clone(), expected: None, content }),
            None => recovery.refuse(path.clone(), Reason::VersionNotKept),
        }
    }
    let outcomes = if dry_run {
        let foresee =
            |change: &Change| if folder.join(change.path().as_str()).exists() { Outcome::Stale } else { Outcome::Done };
        changes.iter().map(foresee).collect()
    } else {
        fs::create_dir_all(folder.parent().unwrap_or(folder)).cannot("create", folder)?;
        if !folder.is_dir() {
            system::create_folder(folder, privacy("")).cannot("create", folder)?;
        }
        let by_path = files.iter().map(|(path, version)| Ok((path.as_str(), attributes_of(context, version)?)));
        let by_path: HashMap<&str, Attributes> = by_path.collect::<Result<_>>()?;
        let attributes = |path: &str| by_path.get(path).copied().unwrap_or_default();
        let host = Host { privacy: &privacy, attributes: &attributes, ..Host::new(&store, &NoCache) };
        Folder::workspace(folder, folder).apply(host, &Batch::new(&changes, ""))?
    };
    for (change, outcome) in changes.into_iter().zip(outcomes) {
        let Change::Write { path, content, .. } = change else { continue };
        let is_there =
            || File::open(folder.join(path.as_str())).and_then(Content::of_stream).is_ok_and(|found| found == content);
        if outcome == Outcome::Done || (outcome == Outcome::Stale && is_there()) {
            recovery.files.push(Recovered::new(path.clone(), &files[&path], None));
        } else {
            recovery.refuse(path, Reason::of(&outcome, Reason::AlreadyThere));
        }
    }
    Ok(recovery)
}
