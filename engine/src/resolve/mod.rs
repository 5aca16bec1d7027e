//! Settling conflicts and held deletions. It writes only here; the next push does the rest.

mod choice;
mod select;
mod settle;
mod settlement;

use std::collections::{HashMap, HashSet};

use memsync_providers::{MAX_FILE_SIZE, Outcome, RelPath, Result};

pub use self::choice::{Choice, Decision, Question, Resolution, Settled, has_markers};
use self::select::{Selector, is_open};
use self::settlement::Settlement;
use crate::model::Side;
use crate::reason::Reason;
use crate::scope::Patterns;
use crate::sync::link::{Link, Look};
use crate::sync::observed::Observed;
use crate::sync::pending::Rename;
use crate::sync::plan::{Deletions, Step};
use crate::sync::renames;
use crate::sync::versions::Versions;
use crate::sync::{Audience, conflicts};

/// How many lines of its diff a question holds.
const DIFF_LENGTH: usize = 60;

/// Settles what is open between the workspace and one remote, as both were when it was made.
pub struct Resolver<'s> {
    link: Link<'s>,
    observed: Observed,
}

impl<'s> Resolver<'s> {
    pub(crate) fn new(mut link: Link<'s>) -> Result<Resolver<'s>> {
        let observed = renames::observe(&mut link, Look::Quick)?;
        Ok(Resolver { link, observed })
    }

    /// What is open in `paths`, or everywhere if there are none. It then counts as shown.
    pub fn questions(self, paths: &[String]) -> Result<Vec<Question>> {
        let Resolver { mut link, observed } = self;
        let paths: Vec<String> = paths.iter().map(|path| link.renames.shown_path(path)).collect();
        observed.check_known(&paths, &link.remote)?;
        let only = Patterns::paths(paths);
        let plan = observed.plan(Deletions::Hold, &only);
        let steps = plan.steps_where(|verdict| is_open(verdict, link.remote.role));
        let described = conflicts::describe(&mut link, &observed, &steps, DIFF_LENGTH)?;
        let versions = Versions::new(&link, &observed);
        let mut questions = Vec::new();
        for (mut conflict, step) in described.into_iter().zip(&steps) {
            let merged = versions.texts_of_all(step)?.map(|texts| conflicts::add_merge(&mut conflict, &texts));
            questions.push(Question {
                conflict,
                held: observed.held(step),
                versions: observed.fingerprint(step),
                theirs: observed.their_version(step),
                draft: merged.map(|merged| merged.merge.draft()),
            });
        }
        conflicts::remember(&link, &observed, &steps, &only, Audience::Person)?;
        link.context.state.commit()?;
        Ok(questions)
    }

    /// Applies each decision whose versions have not moved since they were shown.
    pub fn resolve(self, decisions: &[Decision]) -> Result<Resolution> {
        self.apply(decisions, true)
    }

    /// Makes one choice for every conflict. Held deletions stay held.
    pub fn resolve_conflicts(self, choice: Choice) -> Result<Resolution> {
        self.apply(&[Decision { path: String::new(), choice, versions: None }], false)
    }

    fn apply(self, decisions: &[Decision], covers_held: bool) -> Result<Resolution> {
        let Resolver { mut link, mut observed } = self;
        let at_shown_path =
            |decision: &Decision| Decision { path: link.renames.shown_path(&decision.path), ..decision.clone() };
        let decisions: &[Decision] = &decisions.iter().map(at_shown_path).collect::<Vec<_>>();
        let typed = decisions.iter().filter(|decision| decision.versions.is_none());
        observed.check_known(&Vec::from_iter(typed.map(|decision| decision.path.clone())), &link.remote)?;
        link.save_anchor()?;
        if follow_renames(&mut link, &observed, decisions)? {
            observed = renames::observe(&mut link, Look::Quick)?;
        }
        let plan = observed.plan(Deletions::Hold, &Patterns::default());
        let mut resolution = Resolution::default();

        let known = link.context.state.manifest().conflicts(link.id)?;
        let selector = Selector { observed: &observed, plan: &plan, known, role: link.remote.role, covers_held };
        let chosen = selector.select(decisions, &mut resolution);

        let steps: Vec<&Step> = chosen.iter().flat_map(|(group, _)| group.iter().copied()).collect();
        let unread = fetch_all_versions(&mut link, &observed, &steps)?;
        let (mut settlements, mut new_names) = (Vec::new(), HashSet::new());
        for (group, choice) in chosen {
            if group.iter().any(|step| unread.contains_key(&step.path)) {
                resolution.refuse(&group[0].path, Reason::NotRead);
                continue;
            }
            match Settlement::plan(&link, &observed, &group, choice, &mut new_names)? {
                Ok(settlement) => settlements.push(settlement),
                Err(reason) => resolution.refuse(&group[0].path, reason),
            }
        }

        settle::settle(&mut link, &observed, settlements, &mut resolution)?;
        keep_unused_edits(&mut link, decisions, &mut resolution)?;
        link.context.state.commit()?;
        Ok(resolution)
    }
}

/// Gets all that a choice may keep or set aside into the store. Returns what became of those it could not.
fn fetch_all_versions(link: &mut Link<'_>, observed: &Observed, steps: &[&Step]) -> Result<HashMap<RelPath, Outcome>> {
    let mut unread = link.fetch(Side::Here, steps)?;
    unread.extend(link.fetch(Side::There, steps)?);
    // A look at the remote has read all other rivals.
    let mut rivals = Vec::new();
    for step in steps.iter().filter(|step| step.path.is_binary_attachment()) {
        let found = observed.sides.there.rivals.get(&step.path).into_iter().flatten();
        rivals.extend(found.map(|rival| (step.path.clone(), *rival)));
    }
    unread.extend(link.read(Side::There, link.context.state.contents().absent(rivals)?)?);
    Ok(unread)
}

/// Moves the files here that are about to be settled at a new path. Returns whether there were any.
fn follow_renames(link: &mut Link<'_>, observed: &Observed, decisions: &[Decision]) -> Result<bool> {
    if !link.renames.iter().any(|rename| rename.side == Side::There) {
        return Ok(false);
    }
    let plan = observed.plan(Deletions::Hold, &Patterns::paths(decisions.iter().map(|decision| decision.path.clone())));
    let open = plan.steps_where(|verdict| is_open(verdict, link.remote.role));
    let renames = open.iter().filter_map(|step| link.renames.to(&step.path));
    let due: Vec<Rename> = renames.filter(|rename| rename.side == Side::There).cloned().collect();
    // One that is stopped is refused later, when its file is not found.
    Ok(!due.is_empty() && renames::follow(link, Side::There, &due)?.len() < due.len())
}

/// What a person typed into the editor is an edit too.
fn keep_unused_edits(link: &mut Link<'_>, decisions: &[Decision], resolution: &mut Resolution) -> Result<()> {
    for decision in decisions {
        let (Choice::Edit(bytes), Ok(path)) = (&decision.choice, RelPath::new(&decision.path)) else { continue };
        let can_be_kept = (1..=MAX_FILE_SIZE).contains(&(bytes.len() as u64));
        if can_be_kept && !resolution.settled.iter().any(|settled| settled.path == path) {
            let version = link.context.state.contents().keep_bytes(bytes)?.hash;
            link.keep_version(&path, version)?;
            let earlier = resolution.refused.extract_if(.., |refused| refused.path == path).next();
            let reason = Box::new(earlier.map_or(Reason::NoConflict, |refused| refused.reason));
            resolution.refuse(&path, Reason::EditKept { reason, version });
        }
    }
    Ok(())
}
