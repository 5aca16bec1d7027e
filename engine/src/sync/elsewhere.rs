//! The files that one remote does not carry and another does.

use std::collections::BTreeSet;

use memsync_providers::{RelPath, Result};

use super::attachments::last_chosen;
use super::link::{Link, Look};
use super::plan::Deletions;
use super::report::LeftOut;
use crate::config::Config;
use crate::context::Context;
use crate::model::{Role, Side};
use crate::remotes::{Reach, Remote, RemoteInfo, Remotes};
use crate::scope::Patterns;

/// A backup, with the changes here that a push to the default remote does not send.
#[derive(Clone, Debug)]
pub struct BackupBehind {
    pub remote: RemoteInfo,
    /// In order.
    pub files: Vec<RelPath>,
}

/// Takes the backup to be as it was at the last contact. `None` if nothing waits for it alone.
pub(crate) fn backup_behind(context: Context<'_>, config: &Config, backup: &Remote) -> Result<Option<BackupBehind>> {
    let (remotes, manifest) = (Remotes::new(context, config), context.state.manifest());
    let Some(default) = remotes.all()?.into_iter().find(|remote| remote.role == Role::Default) else { return Ok(None) };
    let reach = Reach::of(context, config, &default)?;
    if !reach.is_narrowed {
        return Ok(None);
    }
    let mut link = Link::offline(context, config, backup)?;
    let observed = link.observe(Look::Offline)?;
    context.state.commit()?;

    let default = manifest.remote_id(&default.name)?;
    let (tracked, attachments) = (manifest.baseline(default)?, last_chosen(context.state, default)?);
    let goes_to_default = |path: &RelPath| {
        let is_wanted = !path.is_attachment() || attachments.contains(path) || observed.rules.includes(path);
        is_wanted && if tracked.has(path) { reach.own_rules_cover(path) } else { reach.covers(path) }
    };
    let (remote, conflicts) = (remotes.describe(backup)?, manifest.conflicts(link.id)?);
    // The backup's failure speaks for these.
    let is_stuck = |path: &RelPath| remote.health.is_failing() && conflicts.contains_key(path);
    let plan = observed.plan(Deletions::Hold, &Patterns::default());
    let changed = plan.leaving(Side::Here).into_iter().map(|step| &step.path);
    let files = Vec::from_iter(changed.filter(|path| !goes_to_default(path) && !is_stuck(path)).cloned());
    Ok((!files.is_empty()).then_some(BackupBehind { remote, files }))
}

/// An attachment that another remote carries, or that an exclusion covers, does not stay for want of a link.
pub(super) fn drop_from_unlinked(link: &Link<'_>, config: &Config, left_out: &mut LeftOut) -> Result<()> {
    if left_out.unlinked_here.is_empty() {
        return Ok(());
    }
    let (state, reach) = (link.context.state, Reach::of(link.context, config, &link.remote)?);
    let mut carried = BTreeSet::new();
    for name in config.remotes.keys().filter(|name| **name != link.remote.name) {
        carried.extend(last_chosen(state, state.manifest().remote_id(name)?)?);
    }
    left_out.unlinked_here.retain(|path| reach.covers(path) && !carried.contains(path.as_str()));
    Ok(())
}
