//! An exclusion names a path, so a new name would let an excluded folder leave. When one is gone, this holds back
//! the folders that are new to the remote until a person has said what they are.

use std::collections::BTreeSet;

use memsync_providers::{RelPath, Result};
use serde::Serialize;

use super::link::Link;
use super::observed::Observed;
use super::plan::{Plan, Verdict};
use crate::exclusions::Heard;
use crate::model::{Edit, Role, Side};
use crate::scope::Patterns;

const KEY: &str = "excluded folders";

/// An excluded folder that is gone, and what may be it under another name.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LostFolder {
    pub excluded: Option<String>,
    /// The outermost folders that are new to the remote.
    pub folders: BTreeSet<String>,
    /// The files in those, and all new attachments, which are not pushed. They are in path order.
    pub files: Vec<RelPath>,
}

/// A path that a rule names, and the remote that it is for. `None` is all of them.
type Excluded = (String, Option<String>);

/// The plain paths that a person has excluded, here or on another machine.
fn excluded_paths(link: &Link<'_>) -> Result<BTreeSet<Excluded>> {
    let heard = Heard::load(link.context.state)?;
    let typed = link.own_rules.typed().chain(heard.typed());
    let plain = typed.filter(|(pattern, _)| !Patterns::has_wildcard(pattern));
    Ok(plain.map(|(path, remote)| (path.trim_matches('/').into(), remote.map(String::from))).collect())
}

fn is_here(link: &Link<'_>, (path, _): &Excluded) -> bool {
    link.context.workspace.root().join(path).is_dir()
}

fn holds_for(link: &Link<'_>, (_, remote): &Excluded) -> bool {
    link.remote.role != Role::Mailbox && remote.as_ref().is_none_or(|name| *name == link.remote.name)
}

pub(super) fn find(link: &Link<'_>, observed: &Observed, plan: &Plan) -> Result<LostFolder> {
    let seen: BTreeSet<Excluded> = link.context.state.load(KEY)?;
    let mut gone = BTreeSet::from_iter(seen.into_iter().filter(|one| holds_for(link, one) && !is_here(link, one)));
    if !gone.is_empty() {
        gone = &gone & &excluded_paths(link)?;
    }
    let Some((excluded, _)) = gone.pop_first() else { return Ok(LostFolder::default()) };

    let is_new = |folder: &&str| observed.baseline.below(folder).is_empty();
    let mut new = plan.leaving(Side::Here);
    new.retain(|step| matches!(step.verdict, Verdict::Carry(_, Edit::New)) && !link.anyway.matches(&step.path));
    let folders: BTreeSet<String> =
        new.iter().filter_map(|step| step.path.ancestors().find(is_new)).map(String::from).collect();
    if folders.is_empty() {
        return Ok(LostFolder::default());
    }
    // Its notes may show pictures that lie elsewhere.
    new.retain(|step| step.path.is_attachment() || step.path.ancestors().any(|folder| is_new(&folder)));
    Ok(LostFolder { excluded: Some(excluded), folders, files: new.iter().map(|step| step.path.clone()).collect() })
}

/// Notes which excluded folders are here. `is_clear` says that a push of all files has held nothing back, so those
/// that are gone were deleted, or a person has dealt with them.
pub(super) fn remember(link: &Link<'_>, is_clear: bool) -> Result<()> {
    let (state, mut folders) = (link.context.state, excluded_paths(link)?);
    let seen: BTreeSet<Excluded> = state.load(KEY)?;
    let is_settled =
        |one: &Excluded| is_clear && holds_for(link, one) && (one.1.is_some() || link.remote.carries_all());
    folders.retain(|one| is_here(link, one) || seen.contains(one) && !is_settled(one));
    state.save(KEY, &folders)
}
