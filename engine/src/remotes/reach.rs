//! Which files the rules let go to one remote.

use memsync_providers::Result;

use super::remote::Remote;
use crate::config::Config;
use crate::context::Context;
use crate::exclusions::{Heard, Levels, Matcher, OwnRules};
use crate::scope::Rules;

/// It goes by a file's place alone, so it needs no scan and no contact.
pub(crate) struct Reach {
    own: Rules,
    /// The other machines' rules.
    heard: Vec<Matcher>,
    /// Whether something is kept off this remote that may go to another.
    pub is_narrowed: bool,
}

impl Reach {
    pub fn of(context: Context<'_>, config: &Config, remote: &Remote) -> Result<Reach> {
        let (name, own) = (&remote.name, OwnRules::of(config));
        let mut heard = Heard::load(context.state)?.rules;
        heard.retain(|heard| heard.holds_for(name));
        let is_singled_out = heard.iter().any(|heard| config.remotes.keys().any(|other| !heard.holds_for(other)));
        let rules = Rules::load(context.workspace.root(), &config.include, remote.carried()?)?;
        Ok(Reach {
            own: rules.excluding(&own.patterns(name), &own.forgotten(name))?,
            heard: heard.iter().map(|heard| Matcher::new(&heard.rule)).collect::<Result<_>>()?,
            is_narrowed: !remote.carries_all() || own.singles_out(name) || is_singled_out,
        })
    }

    /// Whether every machine sends `file` there.
    pub fn covers(&self, file: &str) -> bool {
        self.own_rules_cover(file) && self.heard.iter().all(|rule| rule.matched(&Levels::of(file)).is_none())
    }

    /// Another machine's rule does not stop a file that this one has synced before.
    pub fn own_rules_cover(&self, file: &str) -> bool {
        self.own.carries(file) && self.own.ignores(file).is_none()
    }
}
