//! After a reset, holds back what the remote once had and no longer has. Someone may have purged it on purpose.

use std::collections::HashSet;

use memsync_providers::{Hash, RelPath, Result};

use super::link::Link;
use super::options::{Audience, Options};
use super::plan::{Plan, Step};
use crate::model::Side;

/// A place that nobody has used, such as a new disk, was not purged. A push by hand fills it as it would any other.
pub(super) fn accept_unused_place(link: &Link<'_>, options: &Options) -> Result<()> {
    if link.providers.there.anchor().is_none() && options.audience == Audience::Person {
        link.context.state.manifest().clear_once_there(link.id)?;
    }
    Ok(())
}

/// The files that a push would bring back, in path order. A renamed one is known by its content.
pub(super) fn find(link: &Link<'_>, plan: &Plan, options: &Options) -> Result<Vec<RelPath>> {
    let once = link.context.state.manifest().once_there(link.id)?;
    if once.is_empty() || (options.yes && options.audience != Audience::Nobody) {
        return Ok(Vec::new());
    }
    let contents: HashSet<Hash> = once.values().copied().filter(|hash| *hash != Hash::EMPTY).collect();
    let was_there = |step: &&Step| {
        once.contains_key(&step.path) || step.hash(Side::Here).is_some_and(|hash| contents.contains(&hash))
    };
    Ok(plan.leaving(Side::Here).into_iter().filter(was_there).map(|step| step.path.clone()).collect())
}
