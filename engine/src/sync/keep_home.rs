//! Keeps at home the new files that another machine has excluded, and tells the others of this machine's rules.

use std::collections::{BTreeMap, BTreeSet};

use memsync_providers::{Hash, RelPath, Result};
use serde::Serialize;

use super::link::{Link, Look};
use super::observed::Observed;
use super::options::{Audience, Options};
use super::{aliases, lost_folders};
use crate::exclusions::{ForgetRecords, Heard, HeardRule, Levels, Matcher, Place, rules_of_ignore_files};
use crate::model::{Role, Side};
use crate::scope::{Boundary, Patterns};

/// A file that is not sent, because of another machine's rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeptHome {
    pub path: RelPath,
    /// Who asked.
    pub machine: String,
    /// The rule. Of one that came as a hash, it is the file or folder that it matches.
    pub pattern: String,
    /// It was also taken off the remote, and goes again only once the rule is lifted.
    pub is_forgotten: bool,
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
    heard.look_up_forgotten(state, &link.remote.name, link.id)?;
    heard.save(state)?;
    Ok(unreadable)
}

/// Judges the files here by the other machines' rules for one remote.
struct Keeper {
    heard: Heard,
    /// The rules that hold for the remote, by their index. A matcher is made when it is first needed.
    rules: Vec<(usize, Option<Matcher>)>,
    anyway: Patterns,
}

impl Keeper {
    fn new(link: &Link<'_>) -> Result<Keeper> {
        let heard = Heard::load(link.context.state)?;
        let holds =
            |index: &usize| link.remote.role != Role::Mailbox && heard.rules[*index].holds_for(&link.remote.name);
        let rules = (0..heard.rules.len()).filter(holds).map(|index| (index, None)).collect();
        Ok(Keeper { heard, rules, anyway: link.anyway.clone() })
    }

    /// `None` if the file may leave.
    fn judge(&mut self, observed: &Observed, path: &RelPath) -> Result<Option<KeptHome>> {
        if self.rules.is_empty() {
            return Ok(None);
        }
        let content = observed.sides.here.file(path).map_or(Hash::EMPTY, |file| file.hash);
        let (levels, is_new) = (Levels::of(path), self.is_new(observed, path));
        for (index, matcher) in &mut self.rules {
            let heard = &mut self.heard.rules[*index];
            if !is_new && !heard.is_forgotten() {
                continue;
            }
            let matcher = match matcher {
                Some(matcher) => matcher,
                None => matcher.insert(Matcher::new(&heard.rule)?),
            };
            if let Some(kept) = apply(heard, matcher.matched(&levels), path, content) {
                return Ok(Some(kept));
            }
        }
        Ok(None)
    }

    /// Whether it was never synced with the remote, and nobody has asked to send it anyway.
    fn is_new(&self, observed: &Observed, path: &RelPath) -> bool {
        !observed.baseline.has(path) && !self.anyway.matches(path)
    }
}

/// Takes the files that must stay home out of both listings. So no plan, rename or merge can carry them.
pub(super) fn hide(link: &Link<'_>, observed: &mut Observed, unreadable: Vec<String>) -> Result<()> {
    let mut keeper = Keeper::new(link)?;
    if keeper.rules.is_empty() && unreadable.is_empty() {
        return Ok(());
    }
    for heard in keeper.heard.rules.iter_mut().filter(|heard| heard.remote == link.remote.name) {
        heard.copies.retain(|path| observed.sides.here.entries.has(path));
    }
    let mut hidden = Hidden::default();
    for path in observed.sides.here.entries.paths().filter(|path| has_edit(observed, path)) {
        if let Some(kept) = keeper.judge(observed, path)? {
            hidden.kept_home.push(kept);
        } else if !unreadable.is_empty() && keeper.is_new(observed, path) {
            hidden.unreadable.files.push(path.clone());
        }
    }
    hidden.unreadable.names = unreadable;
    let paths = Vec::from_iter(hidden.kept_home.iter().map(|kept| &kept.path).chain(&hidden.unreadable.files));
    for side in Side::BOTH {
        let snapshot = &mut observed.sides[side];
        snapshot.entries.edit(paths.iter().map(|path| ((*path).clone(), None)));
        for path in &paths {
            snapshot.rivals.remove(*path);
        }
    }
    observed.baseline.edit(paths.iter().map(|path| ((*path).clone(), None)));
    observed.hidden = hidden;
    keeper.heard.save(link.context.state)
}

/// Those of `files` that another machine's rule keeps off the remote, whether or not they have anything to send.
pub(super) fn covered<'f>(
    link: &Link<'_>,
    observed: &Observed,
    files: impl Iterator<Item = &'f RelPath>,
) -> Result<BTreeSet<RelPath>> {
    let (mut keeper, mut covered) = (Keeper::new(link)?, BTreeSet::new());
    for path in files {
        covered.extend(keeper.judge(observed, path)?.map(|kept| kept.path));
    }
    Ok(covered)
}

/// `matched` is the file or folder that the rule's pattern matches.
fn apply(heard: &mut HeardRule, matched: Option<&str>, path: &RelPath, content: Hash) -> Option<KeptHome> {
    if heard.text().is_none() {
        heard.seen_as = matched.map(String::from);
    }
    let matched = matched.or_else(|| heard.recognise(path, content).then_some(path.as_str()))?;
    let (machine, pattern) = (heard.machine.clone(), heard.rule.pattern.text().unwrap_or(matched).into());
    Some(KeptHome { path: path.clone(), machine, pattern, is_forgotten: heard.is_forgotten(), is_new: true })
}

/// Whether the file is new or changed here, and the remote does not have it as it is.
fn has_edit(observed: &Observed, path: &RelPath) -> bool {
    observed.sides.here.file(path).is_some_and(|file| {
        observed.baseline.get(path) != Some(&file.hash) && observed.sides.there.file(path) != Some(file)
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
    let place = Place { name: &link.remote.name, address: &link.remote.address.to_string() };
    let mut rules = link.own_rules.shared_with(place, &part, &ForgetRecords::load(link.context.state)?);
    rules.extend(rules_of_ignore_files(root, &observed.rules)?);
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
    lost_folders::remember(&link, false)?;
    link.context.state.commit()?;
    Ok(is_shared)
}
