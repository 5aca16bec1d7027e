//! Looking without carrying.

use memsync_providers::Result;

use super::diff::{Diff, DiffForm, FileDiff};
use super::link::{Link, Look, Stopped};
use super::options::{Audience, Options};
use super::plan::{Deletions, Verdict};
use super::report::{Conflict, FileChange, Report};
use super::versions::Versions;
use super::{
    KeptHome, aliases, attachments, conflicts, gutting, lost_folders, offered, once_there, renames, reporting, said,
    withhold,
};
use crate::config::Config;
use crate::context::Context;
use crate::exclusions::Heard;
use crate::model::{ConflictKind, Edit, Side};
use crate::remotes::{Remote, Remotes};
use crate::scope::Patterns;

/// What a sync with these options would find. `offline` takes the remote to be as it was at the last contact.
pub(crate) fn status(
    context: Context<'_>,
    config: &Config,
    remote: &Remote,
    offline: bool,
    options: &Options,
) -> Result<Report> {
    let manifest = context.state.manifest();
    let mut link = if offline { Link::offline(context, config, remote)? } else { Link::open(context, config, remote)? };
    let is_first = manifest.anchor(link.id)?.is_none();
    let mut report =
        Report { offline, ..Report::new(Remotes::new(context, config).describe(remote)?, false, is_first) };
    link.selection = options.only.clone();
    let observed = renames::observe(&mut link, if offline { Look::Offline } else { Look::Survey })?;
    let mut plan = observed.plan(options.deletions(config), &options.only);
    report.secrets = withhold::check(&mut link, plan.leaving(Side::Here))?.withheld;
    report.once_there = once_there::find(&link, &plan, options)?;
    report.lost_folder = lost_folders::find(&link, &observed, &plan)?;
    reporting::add_hidden(&observed, &options.only, &mut report);
    report.offered = offered::find(&link, &observed)?;
    if offline {
        let known = manifest.conflicts(link.id)?;
        plan.steps.retain(|step| !known.contains_key(&step.path));
        reporting::add_pending(&observed, &link.renames, &plan, &Stopped::new(), &options.only, &mut report);
        attachments::add_left_behind(&link, &observed, &mut report);
        for (path, known) in known {
            report.conflicts.push(Conflict { was_shown: known.shown.is_some(), ..Conflict::new(path, known.kind) });
        }
    } else {
        for side in Side::BOTH {
            report.gutted.extend(gutting::find(&mut link, &observed, &plan, side)?);
        }
        reporting::add_rest(&mut link, &observed, &plan, &Stopped::new(), options, &mut report)?;
    }
    report.notices.extend(aliases::notices(&link, &observed)?);
    said::mark_known(&link, &mut report)?;
    super::elsewhere::drop_from_unlinked(&link, config, report.left_out.insert(reporting::left_out(&observed)))?;
    context.state.commit()?;
    Ok(report)
}

/// The files that other machines' rules keep off a remote, which is not contacted.
pub(crate) fn kept_home(context: Context<'_>, config: &Config, remote: &Remote) -> Result<Vec<KeptHome>> {
    if !Heard::load(context.state)?.rules.iter().any(|heard| heard.holds_for(&remote.name)) {
        return Ok(Vec::new());
    }
    Ok(Link::offline(context, config, remote)?.observe(Look::Offline)?.hidden.kept_home)
}

/// How the two sides differ in `paths`, which are files or folders; in everything if there are none.
pub(crate) fn diff(mut link: Link<'_>, paths: &[String], form: DiffForm, audience: Audience) -> Result<Vec<FileDiff>> {
    let observed = renames::observe(&mut link, Look::Quick)?;
    let paths: Vec<String> = paths.iter().map(|path| link.renames.shown_path(path)).collect();
    observed.check_known(&paths, &link.remote)?;
    let only = Patterns::paths(paths);
    let plan = observed.plan(Deletions::Hold, &only);
    let steps = plan.steps_where(|verdict| *verdict != Verdict::Record);
    link.fetch_both_sides(&steps)?;
    let versions = Versions::new(&link, &observed);
    let mut diffs = Vec::new();
    for rename in link.renames.iter().filter(|rename| only.selects(&rename.to)) {
        let FileChange { path, edit, .. } = rename.change();
        let (side, edit) = (Some(rename.side), Some(edit));
        diffs.push(FileDiff { path, side, edit, conflict: None, machine: None, diff: Diff::default(), changes: None });
    }
    for step in &steps {
        let (side, edit, conflict) = match &step.verdict {
            Verdict::Carry(side, edit) | Verdict::CarryNext(side, edit) | Verdict::Hold(side, edit) => {
                (Some(*side), Some(edit.clone()), None)
            }
            Verdict::Conflict(kind) => (None, None, Some(*kind)),
            Verdict::Entangled | Verdict::Record => (None, None, Some(ConflictKind::FileAndFolder)),
        };
        let changes = if form == DiffForm::PerSide { versions.changes(step, None)? } else { None };
        // An edit reads forward: from the side that is behind to the side that made it.
        let diff = match (side, &edit) {
            // No lines, but it still tells whether the sides differ only in line endings.
            _ if changes.is_some() => versions.diff_against_here(step, Some(0))?,
            (_, Some(Edit::Renamed { .. })) => Diff::default(),
            (Some(Side::There), _) => versions.diff(
                &step.path,
                ("here", step.hash(Side::Here)),
                (&versions.there(step)?, step.hash(Side::There)),
                None,
            )?,
            _ => versions.diff_against_here(step, None)?,
        };
        let machine = if side == Some(Side::Here) { None } else { versions.machine(step)? };
        diffs.push(FileDiff { path: step.path.clone(), side, edit, conflict, machine, diff, changes });
    }
    diffs.sort_by(|a, b| a.path.cmp(&b.path));
    conflicts::remember(&link, &observed, &steps, &only, audience)?;
    link.context.state.commit()?;
    Ok(diffs)
}
