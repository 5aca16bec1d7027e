//! Describes conflicts, and remembers which of them a person has been shown.

use memsync_providers::Result;
use rayon::prelude::*;

use super::link::Link;
use super::merge::{MergeResult, NotMerged, Texts};
use super::observed::Observed;
use super::options::Audience;
use super::plan::{Step, Verdict};
use super::report::Conflict;
use super::versions::Versions;
use crate::model::{ConflictKind, Side};
use crate::remotes::Remote;
use crate::scope::Patterns;
use crate::state::{KnownConflict, State};

/// `limit` is the most lines of each diff.
pub(crate) fn describe(
    link: &mut Link<'_>,
    observed: &Observed,
    steps: &[&Step],
    limit: usize,
) -> Result<Vec<Conflict>> {
    link.fetch_both_sides(steps)?;
    let earlier = link.context.state.manifest().conflicts(link.id)?;
    let versions = Versions::new(link, observed);
    let describe_one = |step: &&Step| {
        let kind = match step.verdict {
            Verdict::Conflict(kind) => kind,
            Verdict::Hold(Side::Here, _) => ConflictKind::DeletedHere,
            Verdict::Hold(Side::There, _) => ConflictKind::DeletedThere,
            _ => ConflictKind::BothChanged,
        };
        let fingerprint = Some(observed.fingerprint(step));
        let mut conflict = Conflict {
            here: step.hash(Side::Here),
            there: step.hash(Side::There),
            machine: versions.machine(step)?,
            other_versions: observed.rivals(&step.path).into_iter().map(|(_, rival)| rival.hash).collect(),
            is_new: !earlier.contains_key(&step.path),
            was_shown: earlier.get(&step.path).is_some_and(|known| known.shown == fingerprint),
            fingerprint,
            changes: versions.changes(step, Some(limit))?,
            ..Conflict::new(step.path.clone(), kind)
        };
        if kind != ConflictKind::FileAndFolder {
            conflict.diff = versions.diff_against_here(step, Some(limit))?;
        }
        if versions.merges_unasked(step)?
            && let Some(texts) = versions.texts_of_both_sides(step)?
        {
            add_merge(&mut conflict, &texts);
        }
        Ok(conflict)
    };
    steps.par_iter().map(describe_one).collect()
}

/// Merges `texts`, and adds to the conflict what came of that.
pub(crate) fn add_merge(conflict: &mut Conflict, texts: &Texts) -> MergeResult {
    let result = texts.merge();
    conflict.merges_cleanly = result.not_merged.is_none();
    conflict.not_merged = result.not_merged;
    if result.not_merged == Some(NotMerged::EditsMeet) {
        conflict.regions = texts.regions(&result.merge);
        if let Some(changes) = &mut conflict.changes {
            changes.reach_beyond_regions = texts.reach_beyond_regions(&result.merge);
        }
    }
    result
}

/// Records the conflicts among `steps`, and forgets all others that `only` selects.
pub(crate) fn remember(
    link: &Link<'_>,
    observed: &Observed,
    steps: &[&Step],
    only: &Patterns,
    audience: Audience,
) -> Result<()> {
    let manifest = link.context.state.manifest();
    let mut earlier = manifest.conflicts(link.id)?;
    for step in steps {
        let Verdict::Conflict(kind) = step.verdict else { continue };
        let known = earlier.remove(&step.path);
        let shown = match (audience, known.and_then(|known| known.shown)) {
            (Audience::Nobody, shown) | (Audience::Unknown, shown @ Some(_)) => shown,
            (Audience::Person | Audience::Unknown, _) => Some(observed.fingerprint(step)),
        };
        let now = Some(KnownConflict { kind, shown });
        if now != known {
            manifest.set_conflict(link.id, &step.path, now)?;
        }
    }
    for path in earlier.keys().filter(|path| only.selects(path)) {
        manifest.set_conflict(link.id, path, None)?;
    }
    Ok(())
}

pub(crate) fn mark_shown(state: &State, remote: &Remote, conflicts: &[Conflict]) -> Result<()> {
    let id = state.manifest().remote_id(&remote.name)?;
    for conflict in conflicts {
        let known = KnownConflict { kind: conflict.kind, shown: conflict.fingerprint };
        state.manifest().set_conflict(id, &conflict.path, Some(known))?;
    }
    state.commit()
}
