//! Diffs between the past and what came after it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use memsync_providers::{Content, Error, ErrorKind, Hash, RelPath, Result, Snapshot, is_within};

use super::chosen::Chosen;
use super::sources::Sources;
use super::version::Version;
use crate::config::Config;
use crate::context::Context;
use crate::files::LocalFiles;
use crate::model::{Action, Edit, Side};
use crate::reason::Reason;
use crate::scope::{Attachments, Patterns, Rules};
use crate::state::Owner;
use crate::sync::attachments::last_chosen;
use crate::sync::{Diff, FileDiff};

/// Gives each version the diff from the one that it replaced.
pub(super) fn add_changes(context: Context<'_>, sources: &mut Sources<'_>, versions: &mut [Version]) -> Result<()> {
    // Packs are asked by hash alone.
    let replaced = versions.iter().filter_map(|one| Some((one.path.clone(), Content { hash: one.replaced?, size: 0 })));
    let files = versions.iter().filter_map(Version::file).chain(replaced);
    sources.fetch(files.filter(|(path, _)| !path.is_binary_attachment()))?;
    // Of a version that was set aside, it may not be known what it was made from.
    let has_change =
        |one: &&mut Version| one.renamed_from.is_none() && (one.action != Action::Kept || one.replaced.is_some());
    for version in versions.iter_mut().filter(has_change) {
        version.change = between(context, &version.path, ("before", version.replaced), ("after", version.version))?;
    }
    Ok(())
}

/// How the files in `paths` differ from `past`, which holds the same paths as of `time`.
pub(super) fn since(
    context: Context<'_>,
    config: &Config,
    paths: &[String],
    past: &Chosen,
    time: Timestamp,
) -> Result<Vec<FileDiff>> {
    let now = files_now(context, config)?;
    let then = |path: &RelPath| past.files.get(path).and_then(|version| version.version);
    let listed = now.entries.iter().map(|(path, _)| path).filter(|file| paths.iter().any(|path| is_within(file, path)));
    let mut changed: BTreeSet<&RelPath> =
        listed.filter(|file| past.would_know(file)).chain(past.files.keys()).collect();
    changed.retain(|path| now.file(path).map(|file| file.hash) != then(path));

    let (here, label) = (LocalFiles::read(context, changed.iter().copied().cloned())?, crate::time::local(time));
    let mut files = Vec::new();
    for path in changed {
        let (old, new) = (then(path), here.version(path)?);
        let edit = match (old, new) {
            _ if old == new => continue,
            (None, _) => Edit::New,
            (_, None) => Edit::Deleted,
            _ => Edit::Changed,
        };
        let diff = between(context, path, (&label, old), ("now", new))?
            .ok_or_else(|| Error::new(ErrorKind::NeedsPerson, format!("{path} {}", Reason::VersionNotKept)))?;
        files.push(FileDiff {
            path: path.clone(),
            side: Some(Side::Here),
            edit: Some(edit),
            conflict: None,
            machine: None,
            diff,
            changes: None,
        });
    }
    Ok(files)
}

/// The synced files in `paths` that `past` does not have.
pub(super) fn made_later(
    context: Context<'_>,
    config: &Config,
    paths: &[String],
    past: &Chosen,
) -> Result<Vec<RelPath>> {
    let now = files_now(context, config)?;
    let is_later = |file: &&RelPath| {
        now.file(file).is_some()
            && paths.iter().any(|path| is_within(file, path))
            && !past.files.contains_key(*file)
            && past.would_know(file)
            && past.refused.iter().all(|refused| refused.path != **file)
    };
    Ok(now.entries.iter().map(|(path, _)| path).filter(is_later).cloned().collect())
}

fn files_now(context: Context<'_>, config: &Config) -> Result<Snapshot> {
    let mut synced = BTreeSet::new();
    for name in config.remotes.keys() {
        synced.extend(last_chosen(context.state, context.state.manifest().remote_id(name)?)?);
    }
    let rules = Rules::load(context.workspace.root(), &config.include, Patterns::default())?
        .with_attachments(config.attachments_or_off(Attachments::These(synced)));
    context.with_host(Owner::Workspace, |host| context.local().snapshot(host, &rules.view(false), None))
}

/// `None` if the bytes of either are not kept.
fn between(
    context: Context<'_>,
    path: &RelPath,
    old: (&str, Option<Hash>),
    new: (&str, Option<Hash>),
) -> Result<Option<Diff>> {
    if path.is_binary_attachment() {
        return Ok(Some(Diff { binary: true, ..Diff::default() }));
    }
    let bytes = |version: Option<Hash>| {
        version.map_or(Ok(Some(Vec::new())), |hash| context.state.contents().bytes_if_kept(hash))
    };
    let texts = bytes(old.1)?.zip(bytes(new.1)?);
    Ok(texts.map(|(before, after)| Diff::between((old.0, &before), (new.0, &after), None)))
}
