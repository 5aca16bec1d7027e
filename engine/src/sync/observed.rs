//! What a look at both sides found.

use std::collections::{HashMap, HashSet};

use memsync_providers::{Content, Entry, Error, Hash, RelPath, Result, Snapshot};

use super::attachments::{Private, References};
use super::keep_home::Hidden;
use super::plan::{self, Deletions, Input, Plan, Step, Verdict};
use super::report::Held;
use crate::model::{Edit, Side, Sides};
use crate::remotes::Remote;
use crate::scope::{Patterns, Rules};
use crate::state::{Baseline, Event};

/// What both sides held at one moment.
pub(crate) struct Observed {
    pub baseline: Baseline,
    /// Some of it may have gone with a damaged state.
    pub is_baseline_lost: bool,
    pub sides: Sides<Snapshot>,
    pub discards: HashSet<(RelPath, Hash)>,
    pub rules: Rules,
    /// Writes that may have landed and been edited since, oldest first.
    pub unconfirmed: HashMap<RelPath, Vec<Event>>,
    pub hidden: Hidden,
    /// What the notes here refer to.
    pub references: References,
    pub private: Private,
}

impl Observed {
    fn with_input<T>(&self, deletions: Deletions, only: &Patterns, work: impl FnOnce(&Input<'_>) -> T) -> T {
        work(&Input {
            baseline: &self.baseline,
            sides: Sides { here: &self.sides.here, there: &self.sides.there },
            discards: &self.discards,
            deletions,
            is_in_scope: &|path| self.rules.excludes(path).is_none(),
            is_selected: &|path| only.selects(path),
        })
    }

    pub fn plan(&self, deletions: Deletions, only: &Patterns) -> Plan {
        self.with_input(deletions, only, plan::plan)
    }

    /// The remote's files that are not as in the baseline.
    pub fn changed_there(&self) -> impl Iterator<Item = (&RelPath, Content)> {
        // Both lists are in path order.
        let mut bases = self.baseline.iter().peekable();
        self.sides.there.entries.iter().filter_map(move |(path, entry)| {
            while bases.next_if(|(base_path, _)| base_path < path).is_some() {}
            let base = bases.next_if(|(base_path, _)| base_path == path).map(|(_, hash)| *hash);
            match entry {
                Entry::File(content) if Some(content.hash) != base => Some((path, *content)),
                _ => None,
            }
        })
    }

    /// The tracked files that one side no longer has.
    pub fn gone_from(&self, side: Side) -> impl Iterator<Item = &RelPath> {
        // Both lists are in path order.
        let mut paths = self.sides[side].entries.paths().peekable();
        self.baseline.paths().filter(move |tracked| {
            while paths.next_if(|path| path < tracked).is_some() {}
            paths.next_if_eq(tracked).is_none() && self.rules.excludes(tracked).is_none()
        })
    }

    /// The files whose deletion here is held, or needs no confirmation, with their baselines.
    pub fn held_here(&self) -> impl Iterator<Item = (RelPath, Hash)> {
        let steps = self.plan(Deletions::Hold, &Patterns::default()).steps.into_iter();
        let is_deleted_empty_file = |step: &Step| {
            step.base == Some(Hash::EMPTY) && step.files.here.is_none() && step.hash(Side::There) == step.base
        };
        steps
            .filter(move |step| matches!(step.verdict, Verdict::Hold(Side::Here, _)) || is_deleted_empty_file(step))
            .filter_map(|step| Some((step.path, step.base?)))
    }

    /// The first of `paths` that names nothing on either side.
    pub fn unknown_among<'a>(&self, mut paths: impl Iterator<Item = &'a String>) -> Option<&'a String> {
        let holds = |snapshot: &Snapshot, path: &str| {
            snapshot.entries.has(path) || snapshot.rivals.contains_key(path) || !snapshot.entries.below(path).is_empty()
        };
        paths.find(|path| !path.is_empty() && !Side::BOTH.iter().any(|side| holds(&self.sides[*side], path)))
    }

    pub fn check_known(&self, paths: &[String], remote: &Remote) -> Result<()> {
        self.unknown_among(paths.iter()).map_or(Ok(()), |unknown| {
            Err(Error::usage(format!(
                "{unknown} is not a synced file or folder, here or {}",
                remote.address.kind().there
            )))
        })
    }

    /// The further versions of `path` that a person has yet to decide on, each content once.
    pub fn rivals(&self, path: &RelPath) -> Vec<(Side, Content)> {
        let mut rivals: Vec<_> = self.with_input(Deletions::Hold, &Patterns::default(), |input| {
            Side::BOTH.into_iter().flat_map(|side| input.rivals(side, path).map(move |rival| (side, rival))).collect()
        });
        rivals.sort_by_key(|(side, rival)| (*side == Side::There, rival.hash));
        rivals.dedup();
        rivals
    }

    /// The different versions of the path that hold anything, this side's first.
    pub fn distinct_versions(&self, step: &Step) -> Vec<Content> {
        let rivals = self.rivals(&step.path).into_iter().map(|(_, rival)| rival);
        let mut distinct = Vec::new();
        for version in step.files.here.into_iter().chain(step.files.there).chain(rivals) {
            if version.hash != Hash::EMPTY && !distinct.contains(&version) {
                distinct.push(version);
            }
        }
        distinct
    }

    pub fn held(&self, step: &Step) -> Option<Held> {
        let Verdict::Hold(side, edit) = &step.verdict else { return None };
        let moved_out = *edit == Edit::Deleted && self.sides[*side].moved_out.contains(&step.path);
        Some(Held {
            path: step.path.clone(),
            side: *side,
            edit: edit.clone(),
            moved_out,
            machine: None,
            version: step.base,
        })
    }

    pub fn all_held(&self, plan: &Plan) -> Vec<Held> {
        plan.steps.iter().filter_map(|step| self.held(step)).collect()
    }

    /// A digest of all the versions that make up a conflict, to tell later whether any has moved.
    pub fn fingerprint(&self, step: &Step) -> Hash {
        let inside = Side::BOTH.map(|side| self.sides[side].entries.below(&step.path));
        let versions = [step.hash(Side::Here), step.hash(Side::There)]
            .into_iter()
            .chain(self.rivals(&step.path).into_iter().map(|(_, rival)| Some(rival.hash)));
        let mut bytes: Vec<u8> = versions.flat_map(|hash| hash.map_or([0; 32], |hash| hash.0)).collect();
        for (path, entry) in inside.into_iter().flatten() {
            if let Entry::File(content) = entry {
                bytes.extend(path.bytes().chain(content.hash.0));
            }
        }
        Hash::of(&bytes)
    }

    /// The remote's version. If it holds several, that is the first one which is news here.
    pub fn their_version(&self, step: &Step) -> Option<Hash> {
        let rivals = self.rivals(&step.path).into_iter().filter(|(side, _)| *side == Side::There);
        let mut versions: Vec<Hash> =
            step.hash(Side::There).into_iter().chain(rivals.map(|(_, rival)| rival.hash)).collect();
        versions.retain(|version| Some(*version) != step.hash(Side::Here));
        let news = versions.iter().find(|version| Some(**version) != step.base);
        news.or(versions.first()).copied().or(step.hash(Side::There))
    }
}
