//! The one way in which files are changed, on either side.
//!
//! The order is what makes a crash harmless: commit history and intents; write and flush; commit
//! baselines.

use std::collections::HashMap;

use memsync_providers::{
    Attributes, Batch, Change, Content, Hash, Host, Outcome, Provider, RelPath, Result, WriteRecords,
};
use rayon::prelude::*;

use crate::context::Context;
use crate::model::Action;
use crate::state::{Event, Owner, PrivatePaths, RemoteId, RunId};

/// A change, with what it means for history and the baseline.
pub(crate) struct Write {
    pub change: Change,
    pub events: Vec<Event>,
    /// What the file is given.
    pub attributes: Attributes,
    /// What the remote's history says of the version.
    pub recorded: Attributes,
}

impl Write {
    /// Takes `path` from the version `before` to `after`. `None` if they are the same.
    pub fn new(
        path: &RelPath,
        action: Action,
        before: Option<Hash>,
        after: Option<Content>,
        bases: [Option<Hash>; 2],
    ) -> Option<Write> {
        let change = match (before, after) {
            (Some(expected), None) => Change::Delete { path: path.clone(), expected },
            (expected, Some(content)) if expected != Some(content.hash) => {
                Change::Write { path: path.clone(), expected, content }
            }
            _ => return None,
        };
        let [base_before, base_after] = bases;
        let after = after.map(|file| file.hash);
        Some(Write::of(change, vec![Event { path: path.clone(), action, before, after, base_before, base_after }]))
    }

    pub fn of(change: Change, events: Vec<Event>) -> Write {
        Write { change, events, attributes: Attributes::default(), recorded: Attributes::default() }
    }

    /// Removes the rivals of `path` that have this content.
    pub fn dismissal(path: &RelPath, rival: Hash) -> Write {
        Write::of(Change::Dismiss { path: path.clone(), rival }, Vec::new())
    }
}

/// Where a batch of writes goes, and under which run and baseline it is recorded.
pub(crate) struct Target<'a> {
    pub provider: &'a mut dyn Provider,
    pub owner: Owner,
    pub run: RunId,
    pub remote: Option<RemoteId>,
    pub private: &'a PrivatePaths,
    pub records: Option<&'a WriteRecords<'a>>,
}

impl Target<'_> {
    /// Applies `writes`, whose old and new contents must be in the store, and answers each in order.
    /// The provider itself keeps a binary attachment that it replaces.
    pub fn write(self, context: Context<'_>, writes: &[Write], message: &str) -> Result<Vec<Outcome>> {
        if writes.is_empty() {
            return Ok(Vec::new());
        }
        let (state, timeline) = (context.state, context.state.timeline());
        let (changes, events): (Vec<_>, Vec<_>) =
            writes.iter().map(|write| (write.change.clone(), &write.events)).unzip();
        if !state.is_dry_run {
            // History is about to hold the only copy. If that is damaged, a repair can still read the file again.
            let replaced: Vec<Hash> = changes
                .iter()
                .filter(|change| !change.path().is_binary_attachment())
                .filter_map(replaced_version)
                .collect();
            replaced.par_iter().try_for_each(|version| state.contents().verify(*version).map(drop))?;
            if !matches!(self.owner, Owner::Remote(_)) {
                // On a disk with no change time, a new version with the old size and time would look unchanged.
                state.drop_from_stat_caches(&Vec::from_iter(changes.iter().map(Change::path)))?;
            }
        }
        let ids: Vec<_> =
            events.iter().copied().flatten().map(|event| timeline.intend(self.run, event)).collect::<Result<_>>()?;
        state.commit()?;

        let privacy = |path: &str| self.private.get(path).copied();
        let by_path: HashMap<&str, &Write> = writes.iter().map(|write| (write.change.path().as_str(), write)).collect();
        let attributes = |path: &str| by_path.get(path).map(|write| write.attributes).unwrap_or_default();
        let outcomes = context.with_host(self.owner, |host| {
            self.provider.apply(
                Host { privacy: &privacy, attributes: &attributes, ..host },
                &Batch { changes: &changes, message, records: self.records },
            )
        })?;

        if let Some(remote) = self.remote {
            state.manifest().set_anchor(remote, self.provider.anchor())?;
        }
        let answered =
            events.iter().zip(&outcomes).flat_map(|(events, outcome)| events.iter().map(move |event| (event, outcome)));
        for ((event, outcome), id) in answered.zip(ids) {
            if *outcome == Outcome::Done {
                timeline.confirm(id, event, self.remote)?;
            } else if !outcome.is_uncertain() {
                // An uncertain one stays an intent, which the next look at that side settles.
                timeline.retract(id)?;
            }
        }
        Ok(outcomes)
    }
}

/// The paths whose outcomes are not `Done`.
pub(crate) fn failures(paths: impl IntoIterator<Item = RelPath>, outcomes: Vec<Outcome>) -> HashMap<RelPath, Outcome> {
    paths.into_iter().zip(outcomes).filter(|(_, outcome)| *outcome != Outcome::Done).collect()
}

pub(crate) fn paths_of(writes: &[Write]) -> Vec<RelPath> {
    writes.iter().map(|write| write.change.path().clone()).collect()
}

fn replaced_version(change: &Change) -> Option<Hash> {
    match change {
        Change::Write { expected, .. } => *expected,
        Change::Delete { expected, .. } | Change::Dismiss { rival: expected, .. } => Some(*expected),
        Change::Move { .. } => None,
    }
}
