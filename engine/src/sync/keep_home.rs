//! Keeps at home the new files that another machine has excluded, and tells the others of this machine's rules.

use std::collections::{BTreeMap, BTreeSet};

use memsync_providers::{Entry, RelPath, Result};
use serde::Serialize;

use super::aliases;
use super::link::{Link, Look};
use super::observed::Observed;
use super::options::{Audience, Options};
use crate::exclusions::{Heard, HeardRule, Levels, Matcher};
use crate::model::{Role, Side};
use crate::scope::Boundary;

/// A file that is not sent, because of another machine's rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeptHome {
    pub path: RelPath,
    /// Who asked.
    pub machine: String,
    /// The rule. Of one that came as a hash, it is the file or folder that it matches.
    pub pattern: String,
    /// No earlier push has named it to this audience.
    pub is_new: bool,
}

/// Rules on the remote that cannot be read, and so may cover any new file.
#[derive(Clone, Debug, Default, Serialize)]
pub struct UnreadableRules {
    /// The names of their objects.
    pub names: Vec<String>,
    /// The new files that wait for them.
    pub files: Vec<RelPath>,
}

/// What the other machines' rules have taken out of a look at the sides.
#[derive(Default)]
pub(crate) struct Hidden {
    pub kept_home: Vec<KeptHome>,
    pub unreadable: UnreadableRules,
}

/// Reads the other machines' rules. Returns the names of the objects that could not be read.
pub(super) fn read_rules(link: &mut Link<'_>) -> Result<Vec<String>> {
    let state = link.context.state;
    let Some(mut objects) = link.rule_objects() else { return Ok(Vec::new()) };
    let mut heard = Heard::load(state)?;
    let unreadable = objects.read(&mut heard)?;
    heard.save(state)?;
    Ok(unreadable)
}

/// Takes the files that must stay home out of both listings. So no plan, rename or merge can carry them.
pub(super) fn hide(link: &Link<'_>, observed: &mut Observed, unreadable: Vec<String>) -> Result<()> {
    let mut heard = Heard::load(link.context.state)?;
    let mut rules: Vec<&mut HeardRule> =
        heard.rules.iter_mut().filter(|one| one.holds_for(&link.remote.name)).collect();
    if link.remote.role == Role::Mailbox || (rules.is_empty() && unreadable.is_empty()) {
        return Ok(());
    }
    let new = Vec::from_iter(new_here(observed).filter(|path| !link.anyway.matches(path)).cloned());
    if new.is_empty() {
        return Ok(());
    }
    let matchers = rules.iter().map(|heard| Matcher::new(&heard.rule)).collect::<Result<Vec<_>>>()?;
    let mut hidden =
        Hidden { kept_home: Vec::new(), unreadable: UnreadableRules { names: unreadable, files: Vec::new() } };
    for path in &new {
        let levels = Levels::of(path);
        match matchers.iter().zip(&mut rules).find_map(|(matcher, heard)| Some((matcher.matched(&levels)?, heard))) {
            Some((matched, heard)) => {
                if heard.text().is_none() {
                    heard.seen_as = Some(matched.into());
                }
                let (machine, pattern) = (heard.machine.clone(), heard.rule.pattern.text().unwrap_or(matched).into());
                hidden.kept_home.push(KeptHome { path: path.clone(), machine, pattern, is_new: true });
            }
            None if !hidden.unreadable.names.is_empty() => hidden.unreadable.files.push(path.clone()),
            None => {}
        }
    }
    let paths = Vec::from_iter(hidden.kept_home.iter().map(|kept| &kept.path).chain(&hidden.unreadable.files));
    for side in Side::BOTH {
        let snapshot = &mut observed.sides[side];
        snapshot.entries.edit(paths.iter().map(|path| ((*path).clone(), None)));
        for path in &paths {
            snapshot.rivals.remove(*path);
        }
    }
    observed.hidden = hidden;
    heard.save(link.context.state)
}

/// Those of `files` that were never synced with the remote, and that another machine's rule keeps off it.
pub(super) fn covered<'f>(
    link: &Link<'_>,
    observed: &Observed,
    files: impl Iterator<Item = &'f RelPath>,
) -> Result<BTreeSet<RelPath>> {
    let heard = Heard::load(link.context.state)?;
    let rules = heard.rules.iter().filter(|one| one.holds_for(&link.remote.name));
    let matchers = rules.map(|heard| Matcher::new(&heard.rule)).collect::<Result<Vec<_>>>()?;
    let is_covered = |path: &&RelPath| {
        !matchers.is_empty() && !observed.baseline.has(path) && !link.anyway.matches(path) && {
            let levels = Levels::of(path);
            matchers.iter().any(|matcher| matcher.matched(&levels).is_some())
        }
    };
    Ok(files.filter(is_covered).cloned().collect())
}

/// The files here that were never synced with the remote, and that it does not have as they are.
fn new_here(observed: &Observed) -> impl Iterator<Item = &RelPath> {
    observed.sides.here.entries.iter().filter_map(|(path, entry)| match entry {
        Entry::File(file) if !observed.baseline.has(path) && observed.sides.there.file(path) != Some(*file) => {
            Some(path)
        }
        _ => None,
    })
}

/// Whether some rule keeps `from` off a remote, and not `to`.
pub(super) fn leaves_exclusion(link: &Link<'_>, from: &str, to: &str) -> Result<bool> {
    let heard = Heard::load(link.context.state)?.rules.into_iter().filter(|heard| !heard.is_lifted());
    let (from, to) = (Levels::of(from), Levels::of(to));
    for rule in link.own_rules.all().chain(heard.map(|heard| heard.rule)) {
        let matcher = Matcher::new(&rule)?;
        if matcher.matched(&from).is_some() && matcher.matched(&to).is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Tells which of the files that a push keeps home have been named before, and remembers that all now are.
pub(super) fn mark_named(link: &Link<'_>, files: &mut [KeptHome], options: &Options) -> Result<()> {
    let (state, key) = (link.context.state, link.id.key("kept home"));
    // For each file, whether a run that someone may read has named it. A hook's word does not count for those.
    let earlier: BTreeMap<RelPath, bool> = state.load(&key)?;
    let mut named = earlier.clone();
    named.retain(|path, _| !options.only.selects(path));
    let has_reader = options.audience != Audience::Nobody;
    for file in files {
        let was_read = earlier.get(&file.path).copied();
        file.is_new = was_read.is_none_or(|was_read| has_reader && !was_read);
        named.insert(file.path.clone(), has_reader || was_read == Some(true));
    }
    state.save(&key, &named)
}

/// Puts this machine's rules on the remote. On Git they then wait for a commit, or for `finish_sharing`.
/// Returns `false` if they are too many.
pub(super) fn start_sharing(link: &mut Link<'_>, observed: &Observed) -> Result<bool> {
    if link.context.state.is_dry_run {
        return Ok(true);
    }
    // What the remote has may then be all that is left of an ignore file.
    let keeps_old = observed.rules.boundaries().values().any(|one| matches!(one, Boundary::UnreadableRules(_)));
    let (root, part, machine) = (link.context.workspace.root(), link.remote.carried()?, link.machine.clone());
    let rules = link.own_rules.shared_with(&link.remote.name, &part, root, &observed.rules)?;
    let aliases = aliases::here(link, observed)?;
    link.rule_objects().map_or(Ok(true), |mut objects| objects.write(&machine, rules, aliases, keeps_old))
}

/// Returns whether the remote now has this machine's rules.
pub(super) fn finish_sharing(link: &mut Link<'_>, observed: &Observed) -> Result<bool> {
    // A commit that failed has dropped them.
    Ok(start_sharing(link, observed)? && link.rule_objects().map_or(Ok(true), |mut objects| objects.flush())?)
}

/// Tells a remote of this machine's rules, and carries no file. Returns whether the remote now has them.
pub(crate) fn share(mut link: Link<'_>) -> Result<bool> {
    link.context.identity.check_not_a_copy()?;
    let observed = link.observe(Look::Quick)?;
    let is_shared = finish_sharing(&mut link, &observed)?;
    link.context.state.commit()?;
    Ok(is_shared)
}
