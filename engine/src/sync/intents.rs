//! Settles the writes whose run never learned what became of them.

use std::collections::HashMap;

use memsync_providers::{Attributes, Result};

use super::link::Link;
use super::observed::Observed;
use super::plan;
use crate::model::{Action, Side};
use crate::state::{Event, EventId};

/// Recognises writes that landed although their run never learned of it. Without this, a
/// further edit here would conflict with this workspace's own last push.
pub(super) fn settle(link: &mut Link<'_>, observed: &mut Observed) -> Result<()> {
    let timeline = link.context.state.timeline();
    let (mut moved, mut landed) = (HashMap::new(), Vec::new());
    for (id, event) in timeline.intents(link.id)? {
        let snapshot = &observed.sides[event.action.side()];
        let is_seen = !plan::is_unknown(snapshot, &event.path) && observed.rules.excludes(&event.path).is_none();
        let base = moved.get(&event.path).copied().unwrap_or_else(|| observed.baseline.get(&event.path).copied());
        let found = snapshot.file(&event.path).map(|file| file.hash);
        // A write that was planned from a better base never had the baseline as its own.
        let is_outdated = base != event.base_before
            && (moved.contains_key(&event.path) || timeline.is_outdated(id, &event.path, link.id)?);
        if timeline.is_in_undone_run(id)? {
            // The undo has set the baseline, but it takes back no push.
            if let Some(recorder) = link.recorder.as_ref().filter(|_| is_seen && found == event.after)
                && let Some(time) = timeline.landing_time(&event, link.id)?
            {
                recorder.record_landed(&event, None, time)?;
            }
            timeline.abandon(id)?;
        } else if is_outdated {
            timeline.abandon(id)?;
        } else if is_seen && found == event.after {
            moved.insert(event.path.clone(), event.base_after);
            observed.unconfirmed.remove(&event.path);
            landed.push((id, event));
        } else if found != event.before {
            observed.unconfirmed.entry(event.path.clone()).or_default().push(event);
        }
    }
    if !landed.is_empty() {
        confirm(link, observed, &landed)?;
        observed.baseline.edit(moved);
    }
    timeline.note_unlanded(link.id)
}

fn confirm(link: &mut Link<'_>, observed: &Observed, landed: &[(EventId, Event)]) -> Result<()> {
    let timeline = link.context.state.timeline();
    for side in Side::BOTH {
        let written = landed.iter().filter(|(_, event)| event.action.side() == side);
        link.providers[side].persist(&written.map(|(_, event)| event.path.clone()).collect::<Vec<_>>())?;
    }
    link.save_anchor()?;
    for (number, (id, event)) in landed.iter().enumerate() {
        timeline.confirm(*id, event, Some(link.id))?;
        let Some(recorder) = &link.recorder else { continue };
        let there = observed.sides.there.file(&event.path).map(|file| file.hash);
        // Of a push that was once seen not to have landed, someone else may have made the very same change.
        if event.action == Action::Pushed
            && let Some(time) = timeline.landing_time(event, link.id)?
        {
            let old = landed.get(number + 1).map(|(_, next)| next).filter(|next| event.is_move_of(next));
            recorder.record_landed(event, old.map(|old| &old.path), time)?;
        } else if event.base_after == there {
            // Any other version would go on record as newer than what has replaced it there.
            recorder.found(event, Attributes::default())?;
        }
    }
    Ok(())
}
