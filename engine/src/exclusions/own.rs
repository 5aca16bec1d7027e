//! The exclusions in this machine's settings, and which of its rules a remote gets.

use std::path::Path;

use memsync_providers::{Error, Remedy, Result};

use super::forgotten::{ForgetRecords, Place};
use super::rule::{Levels, Matcher, Pattern, Rule};
use crate::config::Config;
use crate::scope::{IGNORE_FILE, Patterns, Rules, memsyncignore_lines};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct OwnRule {
    pub pattern: String,
    /// `None` for all of them.
    pub remote: Option<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Shared,
    HereOnly,
    /// Its pattern is a plain path, which was also taken off the remote.
    Forgotten,
}

impl Kind {
    /// The list in the settings that holds such rules.
    pub fn key(self) -> &'static str {
        match self {
            Kind::Shared => "exclude",
            Kind::HereOnly => "exclude_here",
            Kind::Forgotten => "forget",
        }
    }
}

pub(crate) struct OwnRules(pub(super) Vec<OwnRule>);

impl OwnRules {
    pub fn of(config: &Config) -> OwnRules {
        let mut tables = vec![(None, [&config.exclude, &config.exclude_here, &config.forget])];
        for (name, saved) in &config.remotes {
            tables.push((Some(name), [&saved.exclude, &saved.exclude_here, &saved.forget]));
        }
        let mut rules = Vec::new();
        for (remote, lists) in tables {
            for (patterns, kind) in lists.into_iter().zip([Kind::Shared, Kind::HereOnly, Kind::Forgotten]) {
                let rule = |pattern: &String| OwnRule { pattern: pattern.clone(), remote: remote.cloned(), kind };
                rules.extend(patterns.iter().map(rule));
            }
        }
        OwnRules(rules)
    }

    fn for_remote(&self, name: &str) -> impl Iterator<Item = &OwnRule> {
        self.0.iter().filter(move |rule| rule.remote.as_deref().is_none_or(|remote| remote == name))
    }

    /// The patterns that keep files off a remote.
    pub fn patterns(&self, remote: &str) -> Vec<&str> {
        self.for_remote(remote).filter(|rule| rule.kind != Kind::Forgotten).map(|rule| rule.pattern.as_str()).collect()
    }

    /// Each pattern, with the remote that it is for.
    pub fn typed(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|rule| (rule.pattern.as_str(), rule.remote.as_deref()))
    }

    /// The paths that were taken off a remote.
    pub fn forgotten(&self, remote: &str) -> Vec<String> {
        self.for_remote(remote).filter(|rule| rule.kind == Kind::Forgotten).map(|rule| rule.pattern.clone()).collect()
    }

    /// Whether a remote has exclusions that the others have not.
    pub fn singles_out(&self, remote: &str) -> bool {
        self.for_remote(remote).any(|rule| rule.remote.is_some())
    }

    /// Fails if one of `paths` goes to no remote, since to include it would then do nothing.
    pub fn check_not_excluded(&self, paths: &[String]) -> Result<()> {
        for rule in self.0.iter().filter(|rule| rule.remote.is_none()) {
            let matcher = Matcher::new(&rule.as_rule())?;
            if let Some(path) = paths.iter().find(|path| matcher.matched(&Levels::of(path)).is_some()) {
                let remedy = Remedy::RemoveExclusion { pattern: rule.pattern.clone() };
                return Err(Error::usage(format!("{path} is excluded")).remedy(remedy));
            }
        }
        Ok(())
    }

    /// For whichever remote.
    pub fn all(&self) -> impl Iterator<Item = Rule> {
        self.0.iter().map(OwnRule::as_rule)
    }

    /// What the other machines are to read of them, on a remote that carries only `part`.
    pub fn shared_with(&self, remote: Place<'_>, part: &Patterns, records: &ForgetRecords) -> Vec<Rule> {
        let mut rules = Vec::new();
        for own in self.for_remote(remote.name).filter(|own| own.kind != Kind::HereOnly) {
            // Those who share a part of the notes need not hear of the rest.
            if Patterns::has_wildcard(&own.pattern) || part.may_select_below(&own.pattern) {
                let (rule, is_forgotten) = (own.as_rule(), own.kind == Kind::Forgotten);
                let forgotten = records.pattern(&own.pattern, remote).filter(|_| is_forgotten);
                rules.push(Rule { pattern: forgotten.unwrap_or(rule.pattern), ..rule });
            }
        }
        rules
    }
}

impl OwnRule {
    fn as_rule(&self) -> Rule {
        let pattern = match self.kind {
            Kind::Shared | Kind::HereOnly => Pattern::Typed(self.pattern.clone()),
            Kind::Forgotten => Pattern::path(&self.pattern),
        };
        Rule::new(pattern, self.remote.is_none())
    }
}

/// The rules of each `.memsyncignore` that a scan of `root` has met.
pub(crate) fn rules_of_ignore_files(root: &Path, scope: &Rules) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for folder in scope.folders_with_ignore_file() {
        let lines = memsyncignore_lines(&root.join(&folder).join(IGNORE_FILE))?;
        rules.extend(Rule::of_ignore_file(&folder, &lines));
    }
    Ok(rules)
}
