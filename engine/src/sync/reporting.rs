//! Turns what is left of a plan into a report.

use std::collections::{BTreeMap, HashMap, HashSet};

use memsync_providers::{Entry, Obstacle, RelPath, Result, printable, unportable};

use super::attachments::add_left_behind;
use super::conflicts;
use super::link::{Link, Stopped};
use super::observed::Observed;
use super::options::Options;
use super::pending::Renames;
use super::plan::{Plan, Step, Verdict};
use super::pushers::Pushers;
use super::report::{FileChange, LeftOut, PrivateAttachment, Report, Skipped};
use crate::model::{Edit, Role, Side, has_markdown_name};
use crate::notice::Notice;
use crate::reason::Reason;
use crate::scope::{Boundary, Excluded, Patterns};

/// How many lines of each conflict's diff a report holds.
const SCREENFUL: usize = 24;

pub(super) fn change_of(step: &Step) -> Option<FileChange> {
    match &step.verdict {
        Verdict::Carry(_, edit) | Verdict::CarryNext(_, edit) => Some(FileChange::new(step.path.clone(), edit.clone())),
        _ => None,
    }
}

/// Puts changes in path order. A rename and the edit that follows it become one.
pub(super) fn tidy(changes: &mut Vec<FileChange>) {
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes.dedup_by(|later, first| {
        let are_one =
            later.path == first.path && later.edit == Edit::Changed && matches!(first.edit, Edit::Renamed { .. });
        first.also_changed |= are_one;
        are_one
    });
}

/// Adds all that was not done, and remembers the conflicts.
pub(super) fn add_rest(
    link: &mut Link<'_>,
    observed: &Observed,
    plan: &Plan,
    stopped: &Stopped,
    options: &Options,
    report: &mut Report,
) -> Result<()> {
    add_pending(observed, &link.renames, plan, stopped, &options.only, report);
    Pushers::new(link).name(observed, &mut report.held)?;
    add_left_behind(link, observed, report);
    for path in std::mem::take(&mut report.changed_on_backup) {
        if !was_pushed_there(link, observed, &path)? {
            report.changed_on_backup.push(path);
        }
    }
    let steps = plan.conflicts();
    report.conflicts = conflicts::describe(link, observed, &steps, SCREENFUL)?;
    conflicts::remember(link, observed, &steps, &options.only, options.audience)
}

/// Whether a machine has pushed what the remote has now. On a backup that several share, that is no damage.
fn was_pushed_there(link: &Link<'_>, observed: &Observed, path: &RelPath) -> Result<bool> {
    let (graph, there) = (link.context.state.ancestry().graph(path)?, observed.sides.there.file(path));
    let mut heads = graph.heads(link.id).into_iter().filter_map(|id| graph.node(id));
    Ok(heads.any(|head| head.was_pushed() && head.has(there.map(|file| file.hash))))
}

/// Adds everything that needs no file contents.
pub(super) fn add_pending(
    observed: &Observed,
    renames: &Renames,
    plan: &Plan,
    stopped: &Stopped,
    only: &Patterns,
    report: &mut Report,
) {
    for rename in renames.iter().filter(|rename| only.selects(&rename.to) && !stopped.contains_key(&rename.to)) {
        if rename.side == Side::Here {
            report.to_push.push(rename.change());
        } else {
            report.to_pull.push(rename.change());
            report.changed_on_backup.extend((report.remote.role == Role::Backup).then(|| rename.to.clone()));
        }
    }
    let gutted = report.gutted.iter().flat_map(|gutted| &gutted.paths);
    let held_back = report.once_there.iter().chain(&report.lost_folder.files);
    let withheld: HashSet<RelPath> =
        report.secrets.iter().map(|file| &file.path).chain(gutted).chain(held_back).cloned().collect();
    for step in plan.steps.iter().filter(|step| !stopped.contains_key(&step.path) && !withheld.contains(&step.path)) {
        match &step.verdict {
            Verdict::Carry(Side::Here, _) | Verdict::CarryNext(Side::Here, _) => report.to_push.extend(change_of(step)),
            Verdict::Carry(Side::There, edit)
            | Verdict::CarryNext(Side::There, edit)
            | Verdict::Hold(Side::There, edit) => {
                report.to_pull.extend(change_of(step));
                if report.remote.role == Role::Backup && *edit != Edit::New {
                    report.changed_on_backup.push(step.path.clone());
                }
            }
            _ => {}
        }
    }
    tidy(&mut report.to_push);
    tidy(&mut report.to_pull);
    report.changed_on_backup.sort();
    report.changed_on_backup.dedup();
    report.held = observed.all_held(plan);
    for side in Side::BOTH {
        report.vanished.extend(plan.vanished[side].filter(|_| report.held.iter().any(|held| held.side == side)));
        let snapshot = &observed.sides[side];
        let unknown = snapshot.entries.iter().filter_map(|(path, entry)| {
            if let Entry::Unknown(obstacle) = entry { Some((path.as_str(), obstacle)) } else { None }
        });
        for (path, obstacle) in unknown.chain(snapshot.refused.iter().map(|(path, obstacle)| (path.as_str(), obstacle)))
        {
            let is_in_scope = observed.rules.excludes(path).is_none()
                || (!has_markdown_name(path) && observed.rules.excludes_folder(path).is_none());
            if is_in_scope && (only.selects(path) || only.may_select_below(path) && !has_markdown_name(path)) {
                // A link is only noted, unless it keeps a change on the other side from arriving.
                let is_harmless = matches!(obstacle, Obstacle::Link | Obstacle::NotAFile(_))
                    && !hides_change(observed, side.other(), path);
                report.skipped.push(skipped(path, side, Reason::Obstacle(obstacle.clone()), !is_harmless));
            }
        }
    }
    report.skipped.extend(boundaries(observed, only));
    for (path, obstacle) in &observed.private.unreadable {
        report.skipped.push(skipped(path, Side::Here, Reason::UnreadablePrivateNote(obstacle.clone()), true));
    }
    for (path, (side, outcome)) in stopped {
        report.skipped.push(skipped(path, *side, Reason::of(outcome, Reason::KeptChanging), true));
    }
    report.skipped.sort_by(|a, b| a.path.cmp(&b.path));
}

/// Adds the files that the other machines' rules keep home.
pub(super) fn add_hidden(observed: &Observed, only: &Patterns, report: &mut Report) {
    report.kept_home = observed.hidden.kept_home.iter().filter(|file| only.selects(&file.path)).cloned().collect();
    report.unreadable_rules = observed.hidden.unreadable.clone();
    report.unreadable_rules.files.retain(|path| only.selects(path));
}

/// Names the places below which the rules could not decide.
fn boundaries(observed: &Observed, only: &Patterns) -> Vec<Skipped> {
    let mut named = Vec::new();
    for (path, boundary) in observed.rules.boundaries() {
        match boundary {
            Boundary::Workspace if only.may_select_below(&path) => {
                // If its files used to travel, a backup of them ends here, and that must not go unseen.
                let was_synced = !observed.baseline.below(&path).is_empty();
                named.push(skipped(&path, Side::Here, Reason::OtherWorkspace, was_synced));
            }
            Boundary::Workspace => {}
            Boundary::UnreadableRules(reason) => {
                let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
                let reason = Reason::UnreadableRules(reason);
                named.extend(only.may_select_below(folder).then(|| skipped(&path, Side::Here, reason, true)));
            }
        }
    }
    named
}

fn skipped(path: &str, side: Side, reason: Reason, needs_person: bool) -> Skipped {
    Skipped { path: printable(path).replace('\n', "\\n").replace('\t', "\\t"), side, reason, needs_person, note: None }
}

fn hides_change(observed: &Observed, side: Side, path: &str) -> bool {
    let entries = &observed.sides[side].entries;
    let mut hidden = entries.row(path).into_iter().chain(entries.below(path));
    hidden.any(|(path, entry)| {
        matches!(entry, Entry::File(content) if observed.baseline.get(path) != Some(&content.hash))
            && observed.rules.excludes(path).is_none()
    })
}

/// Notes the new names of a push that macOS or Windows could not hold.
pub(super) fn add_name_notices(observed: &Observed, report: &mut Report) {
    let is_new_name = |change: &&FileChange| matches!(change.edit, Edit::New | Edit::Renamed { .. });
    let new: Vec<&RelPath> = report.pushed.iter().filter(is_new_name).map(|change| &change.path).collect();
    if new.is_empty() {
        return;
    }
    let mut spellings: HashMap<String, Vec<&str>> = new
        .iter()
        .flat_map(|path| path.ancestors().chain([path.as_str()]))
        .map(|path| (path.to_lowercase(), Vec::new()))
        .collect();
    let mut last_folder = "";
    for path in observed.sides.here.entries.paths() {
        let unseen = path.ancestors().filter(|folder| !memsync_providers::is_within(last_folder, folder));
        for path in unseen.chain([path.as_str()]) {
            spellings.entry(path.to_lowercase()).and_modify(|all| all.push(path));
        }
        last_folder = path.folder();
    }
    let mut clashes: Vec<_> = spellings
        .into_values()
        .map(|mut all| {
            all.sort_unstable();
            all.dedup();
            all
        })
        .filter(|all| all.len() > 1)
        .collect();
    clashes.sort();
    for paths in clashes {
        report.notices.push(Notice::CaseClash { paths: paths.into_iter().map(String::from).collect() });
    }
    for path in new {
        if let Some(problem) = unportable(path) {
            report.notices.push(Notice::UnportableName { path: path.clone(), problem: problem.to_string() });
        }
    }
}

pub(super) fn left_out(observed: &Observed) -> LeftOut {
    let (mut left_out, mut endings) = (LeftOut::default(), BTreeMap::<&str, usize>::new());
    for side in Side::BOTH {
        let snapshot = &observed.sides[side];
        // The remote was listed without this workspace's `.gitignore` files.
        let listed = snapshot.entries.paths().map(RelPath::as_str).filter(|_| side == Side::There);
        for path in snapshot.left_out.iter().map(String::as_str).chain(listed) {
            let Some(why) = observed.rules.excludes(path).filter(|why| *why != Excluded::InDoubt) else { continue };
            match (observed.baseline.row(path), why) {
                (Some((path, _)), _) if side == Side::There => left_out.still_there.push(path.clone()),
                (_, Excluded::ByGitignore) => left_out.gitignored.push(printable(path).into_owned()),
                (_, Excluded::Unlinked) if is_hidden(path) || observed.private.attachments.contains_key(path) => {}
                (_, Excluded::Unlinked) if side == Side::Here => left_out.unlinked_here.push(printable(path).into()),
                (_, Excluded::Unlinked) => left_out.unlinked_there.push(printable(path).into()),
                (_, Excluded::NotMarkdown) => {
                    *(if side == Side::Here { &mut left_out.other_here } else { &mut left_out.other_there }) += 1;
                    let ending = path
                        .rsplit_once('.')
                        .map(|(_, ending)| ending)
                        .filter(|ending| ending.chars().all(|c| c.is_ascii_alphanumeric()));
                    if let Some(ending) = ending.filter(|_| !is_hidden(path)) {
                        *endings.entry(ending).or_default() += 1;
                    }
                }
                _ => {}
            }
        }
    }
    for (path, note) in &observed.private.attachments {
        left_out.private_attachments.push(PrivateAttachment { path: path.clone(), note: note.clone() });
    }
    left_out.gitignored.sort();
    left_out.gitignored.dedup();
    left_out.still_there.sort();
    left_out.unlinked_here.sort();
    left_out.unlinked_there.sort();
    left_out.common_pattern =
        endings.into_iter().max_by_key(|(_, count)| *count).map(|(ending, _)| format!("*.{ending}"));
    left_out
}

/// What is hidden belongs to some program, and is no reason for a hint.
fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.'))
}
