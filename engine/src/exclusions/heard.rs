//! What this machine remembers of the other machines' rules.
//!
//! A rule stays when it disappears from the remote, since a remote must not be able to widen what leaves here.

use std::collections::{BTreeSet, HashMap, HashSet};

use memsync_providers::{Hash, RelPath, Result};
use serde::{Deserialize, Serialize};

use super::object::Alias;
use super::rule::{Pattern, Rule};
use crate::state::State;

const KEY: &str = "exclusions";

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub rules: Vec<HeardRule>,
    #[serde(default)]
    pub aliases: Vec<HeardAlias>,
    /// The objects that have been read: each remote's name here, with an object's.
    pub(super) objects: BTreeSet<(String, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeardRule {
    pub rule: Rule,
    /// Who asked.
    pub machine: String,
    /// The name here of the remote that carried it.
    pub remote: String,
    /// For a rule that came as a hash, the first path here that it matched.
    pub seen_as: Option<String>,
    /// Whether the remote still had it at the last look.
    pub(super) is_standing: bool,
    /// Of a forgotten file, the paths and contents that were last synced here. `None` until they are looked up.
    pub(super) synced: Option<BTreeSet<(RelPath, Hash)>>,
    /// The files here that are the forgotten one under another name.
    pub copies: BTreeSet<RelPath>,
    /// The remotes for which a person here has lifted it. `None` is all of them.
    pub(super) lifted: BTreeSet<Option<String>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct HeardAlias {
    pub alias: Alias,
    /// Where it is.
    pub machine: String,
    /// The name here of the remote that told of it.
    pub remote: String,
}

impl HeardRule {
    pub fn holds_for(&self, remote: &str) -> bool {
        (self.rule.everywhere || self.remote == remote)
            && !self.is_lifted()
            && !self.lifted.contains(&Some(remote.into()))
    }

    pub fn is_lifted(&self) -> bool {
        self.lifted.contains(&None)
    }

    pub fn is_forgotten(&self) -> bool {
        matches!(self.rule.pattern, Pattern::Forgotten { .. })
    }

    /// Whether a file is the forgotten one under another name. It stays so through later edits.
    pub fn recognise(&mut self, path: &RelPath, content: Hash) -> bool {
        if content != Hash::EMPTY && self.synced.iter().flatten().any(|(_, synced)| *synced == content) {
            self.copies.insert(path.clone());
        }
        self.copies.contains(path)
    }

    fn new(rule: Rule, machine: String, remote: &str) -> HeardRule {
        let (copies, lifted) = (BTreeSet::new(), BTreeSet::new());
        HeardRule {
            rule,
            machine,
            remote: remote.into(),
            seen_as: None,
            is_standing: true,
            synced: None,
            copies,
            lifted,
        }
    }

    /// `None` while only its hash is known.
    pub fn text(&self) -> Option<&str> {
        self.rule.pattern.text().or(self.seen_as.as_deref())
    }

    fn key(&self) -> (String, Pattern, bool) {
        (self.remote.clone(), self.rule.pattern.clone(), self.rule.everywhere)
    }
}

impl Heard {
    pub fn load(state: &State) -> Result<Heard> {
        state.load(KEY)
    }

    pub fn save(&self, state: &State) -> Result<()> {
        state.save(KEY, self)
    }

    /// The patterns that a person has typed, each with the remote that it is for.
    pub fn typed(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.rules.iter().filter(|heard| heard.holds_for(&heard.remote)).filter_map(|heard| {
            let Pattern::Typed(text) = &heard.rule.pattern else { return None };
            Some((text.as_str(), (!heard.rule.everywhere).then_some(heard.remote.as_str())))
        })
    }

    /// Takes in the rules that are on a remote now, each with its machine.
    pub(super) fn learn(&mut self, remote: &str, present: Vec<(String, Rule)>) {
        let mut known: HashMap<_, usize> = self.rules.iter().enumerate().map(|(at, old)| (old.key(), at)).collect();
        let mut still_there = HashSet::new();
        for (machine, rule) in present {
            let new = HeardRule::new(rule, machine, remote);
            still_there.insert(new.key());
            match known.get(&new.key()) {
                // A new exception would lift a part of it.
                Some(at) => self.rules[*at].rule.except.retain(|except| new.rule.except.contains(except)),
                None => {
                    known.insert(new.key(), self.rules.len());
                    self.rules.push(new);
                }
            }
        }
        for old in self.rules.iter_mut().filter(|old| old.remote == remote) {
            old.is_standing = still_there.contains(&old.key());
        }
        // Once it is lifted on both machines, asking again makes a new rule.
        self.rules.retain(|old| old.is_standing || !old.is_lifted());
    }

    /// Drops what came through a remote that is no longer used.
    pub fn drop_remote(state: &State, remote: &str) -> Result<()> {
        let mut heard = Heard::load(state)?;
        heard.objects.retain(|(name, _)| name != remote);
        heard.rules.retain(|rule| rule.remote != remote);
        heard.aliases.retain(|alias| alias.remote != remote);
        for rule in &mut heard.rules {
            rule.lifted.remove(&Some(remote.into()));
        }
        heard.save(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(lines: &[&str]) -> Vec<(String, Rule)> {
        let lines: Vec<String> = lines.iter().map(|line| (*line).into()).collect();
        Rule::of_ignore_file("", &lines).into_iter().map(|rule| ("laptop".into(), rule)).collect()
    }

    #[test]
    fn a_remote_can_only_narrow() {
        let mut heard = Heard::default();
        heard.learn("drive", asked(&["a/*", "!a/x.md"]));
        heard.learn("drive", asked(&["a/*", "!a/*.md"]));
        heard.learn("drive", asked(&[]));
        assert!(matches!(&heard.rules[..], [only] if only.rule.except.is_empty() && only.holds_for("usb")));
    }

    #[test]
    fn a_lifted_rule_holds_again_only_if_it_is_made_anew() {
        let mut heard = Heard::default();
        heard.learn("drive", asked(&["a/"]));
        heard.rules[0].lifted.insert(None);
        heard.learn("drive", asked(&["a/", "b/"]));
        assert!(!heard.rules[0].holds_for("drive"));
        heard.learn("drive", asked(&[]));
        heard.learn("drive", asked(&["a/"]));
        assert!(heard.rules.iter().all(|rule| rule.holds_for("drive")));
    }
}
