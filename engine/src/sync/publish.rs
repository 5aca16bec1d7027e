//! Sends a push's versions to the remote's history.

use jiff::Timestamp;
use memsync_providers::Result;

use super::attributes::AttributeCarrier;
use super::plan::Step;
use crate::files::Write;
use crate::model::{Action, Side};
use crate::sync::link::Link;
use crate::sync::observed::Observed;

/// From this many files on, a first push sends its history ahead of them.
const MANY_FILES: usize = 50;

/// Thousands of files may take half an hour to reach an empty remote, and their packs only seconds.
pub(super) fn publish_ahead(link: &mut Link<'_>, observed: &Observed, steps: &[&Step]) -> Result<()> {
    if steps.len() < MANY_FILES || !observed.sides.there.entries.is_empty() || !can_publish(link) {
        return Ok(());
    }
    link.fetch(Side::Here, steps)?;
    let create =
        |step: &&Step| Write::new(&step.path, Action::Pushed, None, step.files.here, [None, step.hash(Side::Here)]);
    let mut writes: Vec<Write> = steps.iter().filter_map(create).collect();
    AttributeCarrier::prepare(link, Side::There, &mut writes)?;
    if let Some(recorder) = &link.recorder {
        let now = Timestamp::now();
        recorder.start_ahead(now)?;
        writes.iter().try_for_each(|write| recorder.record(write, &link.renames, now))?;
    }
    send(link).map(drop)
}

/// Sends what is due, this push's versions and those that an earlier run could not, and then tidies up.
pub(super) fn publish(link: &mut Link<'_>, observed: &Observed) -> Result<()> {
    if !can_publish(link) {
        return Ok(());
    }
    let (context, key, keep_days) = (link.context, link.id.key("published"), link.keep_days);
    if let Some(recorder) = &link.recorder
        && context.state.meta(&key)?.is_none()
    {
        recorder.adopt_baselines(observed, &link.renames)?;
        context.state.set_meta(&key, "")?;
    }
    if send(link)?
        && let Some(mut packs) = link.packs()
    {
        packs.tidy(keep_days)?;
    }
    Ok(())
}

/// Whether packs can be sent apart from any write.
fn can_publish(link: &mut Link<'_>) -> bool {
    !link.context.state.is_dry_run && link.packs().is_some_and(|packs| !packs.storage.is_beside_commits())
}

/// Returns whether anything was due.
fn send(link: &mut Link<'_>) -> Result<bool> {
    link.forgotten()?.drop_due(link.context.state, link.id)?;
    let private = link.private.here.clone();
    link.packs().map_or(Ok(false), |mut packs| packs.publish(&private))
}
