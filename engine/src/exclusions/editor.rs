//! Listing, making and lifting exclusions.

use std::collections::BTreeSet;

use memsync_providers::{Error, Remedy, Result};
use serde::Serialize;

use super::forgotten::ForgetRecords;
use super::heard::{Heard, HeardRule};
use super::own::{Kind, OwnRule, OwnRules};
use super::rule::{Levels, Matcher};
use crate::config::ConfigFile;
use crate::context::Context;
use crate::scope::{IGNORE_FILE, exclusion_matcher};

/// A rule that is in force on this machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Exclusion {
    /// The machine that asked. `None` for this one.
    pub machine: Option<String>,
    /// `None` for a name that another machine keeps to itself, and that no file here has had.
    pub pattern: Option<String>,
    /// `None` for all of them.
    pub remote: Option<String>,
    /// The other machines do not hear of it.
    pub here_only: bool,
    /// It was also taken off the remotes.
    pub forgotten: bool,
}

pub struct ExclusionEditor<'s> {
    context: Context<'s>,
    config: &'s mut ConfigFile,
}

impl<'s> ExclusionEditor<'s> {
    pub(crate) fn new(context: Context<'s>, config: &'s mut ConfigFile) -> ExclusionEditor<'s> {
        ExclusionEditor { context, config }
    }

    /// This machine's first.
    pub fn list(&self) -> Result<Vec<Exclusion>> {
        let mut all = Vec::new();
        for OwnRule { pattern, remote, kind } in OwnRules::of(&self.config.values).0 {
            let (here_only, forgotten) = (kind == Kind::HereOnly, kind == Kind::Forgotten);
            all.push(Exclusion { machine: None, pattern: Some(pattern), remote, here_only, forgotten });
        }
        for heard in Heard::load(self.context.state)?.rules.iter().filter(|heard| !heard.is_lifted()) {
            let remotes = if heard.rule.everywhere && heard.lifted.is_empty() {
                vec![None]
            } else {
                self.config.values.remotes.keys().filter(|name| heard.holds_for(name)).cloned().map(Some).collect()
            };
            for remote in remotes {
                let (machine, pattern) = (Some(heard.machine.clone()), heard.text().map(String::from));
                all.push(Exclusion { machine, pattern, remote, here_only: false, forgotten: heard.is_forgotten() });
            }
        }
        all.sort();
        all.dedup();
        Ok(all)
    }

    /// Keeps what `patterns` match off a saved remote, or off all.
    pub fn add(&mut self, patterns: &[String], remote: Option<&str>, is_here_only: bool) -> Result<()> {
        let root = self.context.workspace.root();
        if let Some(negated) = patterns.iter().find(|pattern| pattern.starts_with('!') && !root.join(pattern).exists())
        {
            return Err(Error::usage(format!(
                "{negated} cannot be excluded, since a pattern here can only keep files home"
            ))
            .hint(format!("For a rule with exceptions, use {IGNORE_FILE}.")));
        }
        exclusion_matcher(patterns, &[])?;
        self.put(patterns, remote, if is_here_only { Kind::HereOnly } else { Kind::Shared })
    }

    pub(crate) fn add_forgotten(&mut self, paths: &[String], remote: Option<&str>) -> Result<()> {
        self.put(paths, remote, Kind::Forgotten)
    }

    /// Each takes the place of a rule with its pattern, but what is forgotten stays so.
    fn put(&mut self, patterns: &[String], remote: Option<&str>, kind: Kind) -> Result<()> {
        let mut rules = OwnRules::of(&self.config.values).0;
        for pattern in patterns {
            match rules.iter_mut().find(|old| old.pattern == *pattern && old.remote.as_deref() == remote) {
                Some(old) if old.kind == Kind::Forgotten => {}
                Some(old) => old.kind = kind,
                None => rules.push(OwnRule { pattern: pattern.clone(), remote: remote.map(String::from), kind }),
            }
        }
        self.save(&rules)
    }

    /// Lifts this machine's rules with these patterns, and on this machine those of the others.
    pub fn remove(&mut self, patterns: &[String], remote: Option<&str>) -> Result<()> {
        let (mut rules, mut heard) = (OwnRules::of(&self.config.values).0, Heard::load(self.context.state)?);
        for pattern in patterns {
            let before = rules.len();
            rules.retain(|own| own.pattern != *pattern || (remote.is_some() && own.remote.as_deref() != remote));
            let mut is_found = rules.len() < before;
            if rules.iter().all(|own| own.pattern != *pattern) {
                ForgetRecords::remove(self.context.state, pattern)?;
            }
            for other in heard.rules.iter_mut().filter(|other| remote.is_none_or(|name| other.holds_for(name))) {
                if !other.is_lifted() && is_meant(other, pattern)? {
                    other.lifted.insert(remote.filter(|_| other.rule.everywhere).map(String::from));
                    is_found = true;
                }
            }
            if !is_found {
                let place = remote.map(|name| format!(" for {name} alone")).unwrap_or_default();
                return Err(
                    Error::usage(format!("there is no exclusion {pattern}{place}")).remedy(Remedy::ListExclusions)
                );
            }
        }
        heard.save(self.context.state)?;
        self.context.state.commit()?;
        self.save(&rules)
    }

    /// The files that `patterns` match and that were synced with a saved remote, or with any.
    pub fn synced_among(&self, patterns: &[String], remote: Option<&str>) -> Result<Vec<String>> {
        let (manifest, matcher) = (self.context.state.manifest(), exclusion_matcher(patterns, &[])?);
        let mut synced = BTreeSet::new();
        for name in self.config.values.remotes.keys().filter(|name| remote.is_none_or(|remote| remote == *name)) {
            for (path, _) in manifest.baseline(manifest.remote_id(name)?)? {
                if matcher.matched_path_or_any_parents(path.as_str(), false).is_ignore() {
                    synced.insert(path.to_string());
                }
            }
        }
        Ok(synced.into_iter().collect())
    }

    /// Writes the lists that have changed, so that the others stay as the user wrote them.
    fn save(&mut self, rules: &[OwnRule]) -> Result<()> {
        let old = OwnRules::of(&self.config.values).0;
        let lists: BTreeSet<_> = old.iter().chain(rules).map(|rule| (&rule.remote, &rule.kind)).collect();
        for (remote, kind) in lists {
            let is_in_list = |rule: &&OwnRule| rule.remote == *remote && rule.kind == *kind;
            if !old.iter().filter(is_in_list).eq(rules.iter().filter(is_in_list)) {
                let list: Vec<&str> = rules.iter().filter(is_in_list).map(|rule| rule.pattern.as_str()).collect();
                self.config.set_list(remote.as_deref(), kind.key(), &list)?;
            }
        }
        self.config.save()
    }
}

/// Whether a person who typed `pattern` means this rule. The slashes around an ignore file's line may be missing.
fn is_meant(heard: &HeardRule, pattern: &str) -> Result<bool> {
    match heard.rule.pattern.text() {
        Some(text) => Ok(text.trim_matches('/') == pattern),
        None if heard.copies.contains(pattern) => Ok(true),
        None => Ok(Matcher::new(&heard.rule)?.matched(&Levels::of(pattern)) == Some(pattern)),
    }
}
