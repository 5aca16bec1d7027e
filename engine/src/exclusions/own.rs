//! The exclusions in this machine's settings, and which of its rules a remote gets.

use std::path::Path;

use memsync_providers::{Error, Remedy, Result};

use super::rule::{Levels, Matcher, Pattern, Rule};
use crate::config::Config;
use crate::scope::{IGNORE_FILE, Patterns, Rules, memsyncignore_lines};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct OwnRule {
    pub pattern: String,
    /// `None` for all of them.
    pub remote: Option<String>,
    pub is_here_only: bool,
}

pub(crate) struct OwnRules(pub(super) Vec<OwnRule>);

impl OwnRules {
    pub fn of(config: &Config) -> OwnRules {
        let of_remotes = config.remotes.iter().map(|(name, saved)| (Some(name), &saved.exclude, &saved.exclude_here));
        let mut rules = Vec::new();
        for (remote, shared, here) in [(None, &config.exclude, &config.exclude_here)].into_iter().chain(of_remotes) {
            for (patterns, is_here_only) in [(shared, false), (here, true)] {
                let rule =
                    |pattern: &String| OwnRule { pattern: pattern.clone(), remote: remote.cloned(), is_here_only };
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
        self.for_remote(remote).map(|rule| rule.pattern.as_str()).collect()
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

    /// What the other machines are to read on a remote that carries only `part`. `scope` is from a scan of `root`.
    pub fn shared_with(&self, remote: &str, part: &Patterns, root: &Path, scope: &Rules) -> Result<Vec<Rule>> {
        // Those who share a part of the notes need not hear of the rest.
        let is_shared = |rule: &&OwnRule| {
            !rule.is_here_only && (Patterns::has_wildcard(&rule.pattern) || part.may_select_below(&rule.pattern))
        };
        let mut rules: Vec<Rule> = self.for_remote(remote).filter(is_shared).map(OwnRule::as_rule).collect();
        for folder in scope.folders_with_ignore_file() {
            let lines = memsyncignore_lines(&root.join(&folder).join(IGNORE_FILE))?;
            rules.extend(Rule::of_ignore_file(&folder, &lines));
        }
        Ok(rules)
    }
}

impl OwnRule {
    fn as_rule(&self) -> Rule {
        Rule::new(Pattern::Typed(self.pattern.clone()), self.remote.is_none())
    }
}
