//! Decides which of a plan's deletions and new files are renames.

use std::collections::{HashMap, HashSet};

use memsync_providers::{Hash, RelPath, Result};

use super::folders::MovedFolders;
use super::likeness::{self, Note};
use super::recorded;
use crate::model::{ConflictKind, Edit, Side, has_markdown_name, is_entry_name};
use crate::scope::Patterns;
use crate::sync::link::Link;
use crate::sync::observed::Observed;
use crate::sync::pending::{Rename, Renames};
use crate::sync::plan::{Deletions, Plan, Step, Verdict, files_on, is_unknown, obstructions};
use crate::sync::{keep_home, withhold};

/// The step of the old path, and that of the new.
type Pair<'p> = (&'p Step, &'p Step);

/// The renames that the planner does not see.
pub(super) fn find(link: &mut Link<'_>, observed: &Observed) -> Result<Renames> {
    // One quick pass spares most runs all the rest.
    let sides: Vec<Side> = Side::BOTH.into_iter().filter(|side| observed.gone_from(*side).next().is_some()).collect();
    if sides.is_empty() {
        return Ok(Renames::default());
    }
    let (plan, mut renames) = (observed.plan(Deletions::Hold, &Patterns::default()), Vec::new());
    for side in sides {
        let mut pairing = Pairing::new(&plan, side);
        pairing.by_content();
        pairing.by_record(link)?;
        pairing.by_likeness(link, observed)?;
        pairing.drop_copies_of_templates(observed);
        let mut found = pairing.renames();
        retain_safe(link, observed, &mut found)?;
        let mut added = added_to_moved_folders(observed, &plan, side, &found);
        retain_safe(link, observed, &mut added)?;
        renames.extend(found.into_iter().chain(added));
    }
    Ok(without_shared_paths(renames))
}

/// The files that are gone from one side and those that are new on it, as they find each other.
struct Pairing<'p> {
    side: Side,
    gone: Vec<&'p Step>,
    new: Vec<&'p Step>,
    pairs: Vec<Pair<'p>>,
}

impl<'p> Pairing<'p> {
    /// It also takes the files that cannot be moved, since they put other pairings in doubt.
    fn new(plan: &'p Plan, side: Side) -> Pairing<'p> {
        let (mut gone, mut new) = (Vec::new(), Vec::new());
        for step in plan.steps.iter().filter(|step| !is_entry_name(&step.path)) {
            match (step.base, step.files[side], &step.verdict) {
                (_, _, Verdict::Record | Verdict::Carry(_, Edit::Renamed { .. })) => {}
                (Some(_), None, _) => gone.push(step),
                (None, Some(_), _) => new.push(step),
                _ => {}
            }
        }
        Pairing { side, gone, new, pairs: Vec::new() }
    }

    /// Takes these paths out of the search.
    fn remove(&mut self, pairs: &[Pair<'_>]) {
        let taken: HashSet<&RelPath> = pairs.iter().flat_map(|(old, new)| [&old.path, &new.path]).collect();
        self.gone.retain(|step| !taken.contains(&step.path));
        self.new.retain(|step| !taken.contains(&step.path));
    }

    /// Files of any kind that were renamed as they were, while the other side edited them.
    fn by_content(&mut self) {
        let mut groups: HashMap<Hash, (Vec<&Step>, Vec<&Step>)> = HashMap::new();
        for step in &self.gone {
            if let Some(base) = step.base.filter(|base| *base != Hash::EMPTY) {
                groups.entry(base).or_default().0.push(step);
            }
        }
        for step in &self.new {
            if let Some((_, new)) = step.hash(self.side).and_then(|hash| groups.get_mut(&hash)) {
                new.push(step);
            }
        }
        let one_to_one = groups.into_values().filter(|(gone, new)| gone.len() == 1 && new.len() == 1);
        let pairs: Vec<Pair<'p>> = one_to_one.map(|(gone, new)| (gone[0], new[0])).collect();
        self.remove(&pairs);
        self.pairs.extend(pairs);
    }

    /// Files that the remote's history shows to have been renamed, however much they have changed.
    fn by_record(&mut self, link: &mut Link<'_>) -> Result<()> {
        if self.side == Side::Here || self.gone.is_empty() || self.new.is_empty() {
            return Ok(());
        }
        let lineages = recorded::lineages(link, &Vec::from_iter(files_on(&self.new, Side::There)))?;
        let gone: HashMap<&RelPath, &'p Step> = self.gone.iter().map(|step| (&step.path, *step)).collect();
        let mut recorded = Vec::new();
        for &new in &self.new {
            let Some(lineage) = lineages.get(&new.path) else { continue };
            let old_paths: HashSet<&RelPath> = lineage.old_paths.iter().collect();
            for &old in old_paths.into_iter().filter_map(|path| gone.get(path)) {
                recorded.push((old, new));
                // Otherwise the renamed file lacks an edit that this side had pushed, or it is another file.
                if old.base.is_some_and(|base| lineage.versions.contains(&base)) {
                    self.pairs.push((old, new));
                }
            }
        }
        self.remove(&recorded);
        Ok(())
    }

    /// Notes that were renamed and edited.
    fn by_likeness(&mut self, link: &mut Link<'_>, observed: &Observed) -> Result<()> {
        self.gone.retain(|step| has_markdown_name(&step.path));
        self.new.retain(|step| has_markdown_name(&step.path));
        if self.gone.is_empty() || self.new.is_empty() {
            return Ok(());
        }
        link.fetch(self.side, &self.new)?;
        let old = notes(&self.gone, |step| step.base);
        let new = notes(&self.new, |step| step.hash(self.side));
        let gone: HashSet<&RelPath> = old.iter().map(|note| note.path).collect();
        let others = observed.baseline.iter().filter(|(path, _)| has_markdown_name(path) && !gone.contains(path));
        let others: Vec<Hash> = others.map(|(_, version)| *version).collect();

        let store = link.context.state.contents();
        let read =
            |version| Ok(String::from_utf8(store.bytes_if_kept(version)?.unwrap_or_default()).unwrap_or_default());
        let pairs = likeness::pair(&old, &new, &others, &read)?;
        self.pairs.extend(pairs.into_iter().map(|(old, new)| (self.gone[old], self.new[new])));
        Ok(())
    }

    /// One more copy of a blank template is not the copy that the other side has filled in.
    fn drop_copies_of_templates(&mut self, observed: &Observed) {
        let is_at_risk =
            |(old, new): &Pair<'_>| old.hash(self.side.other()) != old.base && old.path.name() != new.path.name();
        let mut copies: HashMap<Hash, usize> =
            self.pairs.iter().filter(|pair| is_at_risk(pair)).filter_map(|(old, _)| Some((old.base?, 0))).collect();
        for (_, base) in observed.baseline.iter() {
            copies.entry(*base).and_modify(|count| *count += 1);
        }
        self.pairs.retain(|pair| !is_at_risk(pair) || pair.0.base.is_some_and(|base| copies[&base] == 1));
    }

    /// The pairs whose paths have no other trouble.
    fn renames(&self) -> Vec<Rename> {
        let rename = |(old, new): &Pair<'_>| {
            let left_behind = old.files[self.side.other()]?;
            let can_leave = match old.verdict {
                Verdict::Hold(_, Edit::Deleted) => true,
                Verdict::Conflict(ConflictKind::DeletedHere | ConflictKind::DeletedThere) => {
                    left_behind.hash != Hash::EMPTY
                }
                _ => false,
            };
            let (from, to) = (old.path.clone(), new.path.clone());
            (can_leave && new.verdict == Verdict::Carry(self.side, Edit::New)).then_some(Rename {
                side: self.side,
                from,
                to,
                base: old.base,
                left_behind,
            })
        };
        self.pairs.iter().filter_map(rename).collect()
    }
}

fn notes<'p>(steps: &[&'p Step], version: impl Fn(&Step) -> Option<Hash>) -> Vec<Note<'p>> {
    steps.iter().map(|step| Note { path: &step.path, version: version(step).unwrap_or(Hash::EMPTY) }).collect()
}

/// The files that the other side has added to a folder which `side` has moved.
fn added_to_moved_folders(observed: &Observed, plan: &Plan, side: Side, found: &[Rename]) -> Vec<Rename> {
    let mut renamed: HashMap<&str, &str> = found.iter().map(|rename| (&*rename.from, &*rename.to)).collect();
    for step in plan.leaving(side) {
        if let Verdict::Carry(_, Edit::Renamed { from }) = &step.verdict {
            renamed.insert(from, &step.path);
        }
    }
    let (mut folders, mut renames) = (MovedFolders::new(observed, side, renamed), Vec::new());
    let behind = &observed.sides[side.other()];
    for step in plan.steps_where(|verdict| *verdict == Verdict::Carry(side.other(), Edit::New)) {
        let Some((to, left_behind)) = folders.new_path(&step.path).zip(step.files[side.other()]) else { continue };
        // An interrupted run may have sent it ahead.
        let is_taken =
            behind.entries.has(&to) || observed.sides[side].file(&to).is_some_and(|file| file != left_behind);
        let is_blocked = |side| {
            let snapshot = &observed.sides[side];
            is_unknown(snapshot, &to) || obstructions(snapshot, &to).next().is_some()
        };
        // An attachment that nothing has brought in may be at the new path already.
        let is_unlisted = |side| to.is_attachment() && observed.sides[side].left_out.iter().any(|path| *path == *to);
        let is_free = !is_taken && !Side::BOTH.into_iter().any(|side| is_blocked(side) || is_unlisted(side));
        if is_free && observed.rules.could_take(&to) {
            renames.push(Rename { side, from: step.path.clone(), to, base: None, left_behind });
        }
    }
    renames
}

/// Drops the renames that this run may not follow.
fn retain_safe(link: &Link<'_>, observed: &Observed, renames: &mut Vec<Rename>) -> Result<()> {
    let is_unsettled = |path: &RelPath| {
        observed.unconfirmed.contains_key(path)
            || Side::BOTH.iter().any(|side| observed.sides[*side].rivals.contains_key(path))
    };
    for rename in std::mem::take(renames) {
        let Rename { from, to, .. } = &rename;
        let are_selected_alike = link.selection.selects(from) == link.selection.selects(to);
        if are_selected_alike && !is_unsettled(from) && !is_unsettled(to) && !exposes(link, observed, &rename)? {
            renames.push(rename);
        }
    }
    Ok(())
}

/// Whether following it would take something from this machine to where more can read it.
fn exposes(link: &Link<'_>, observed: &Observed, rename: &Rename) -> Result<bool> {
    let Rename { side, from, to, base, left_behind } = rename;
    if *side == Side::Here {
        let edited = observed.sides.here.file(to).filter(|file| Some(file.hash) != *base);
        return withhold::holds_secret(link, to, edited);
    }
    let is_in_private_folder =
        |path: &RelPath| path.ancestors().chain([""]).any(|folder| link.private.here.contains_key(folder));
    let leaves_private_folder = is_in_private_folder(from) && !is_in_private_folder(to);
    let reaches_another_remote = link.other_parts.iter().any(|part| part.selects(to) && !part.selects(from));
    let is_written_here = Some(left_behind.hash) != *base;
    Ok(is_written_here
        && (leaves_private_folder || reaches_another_remote || keep_home::leaves_exclusion(link, from, to)?))
}

/// Two folders may have moved to one place, and two machines may have given one file different names.
fn without_shared_paths(renames: Vec<Rename>) -> Renames {
    let mut uses: HashMap<RelPath, usize> = HashMap::new();
    for path in renames.iter().flat_map(|rename| [&rename.from, &rename.to]) {
        *uses.entry(path.clone()).or_default() += 1;
    }
    renames.into_iter().filter(|rename| uses[&rename.from] == 1 && uses[&rename.to] == 1).collect()
}
