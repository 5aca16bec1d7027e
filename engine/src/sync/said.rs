//! What is said only once: a link in the folder, and a file that a person chose to keep back.

use std::collections::BTreeMap;

use memsync_providers::{Obstacle, Result};

use super::aliases;
use super::link::Link;
use super::observed::Observed;
use super::options::{Audience, Options};
use super::report::Report;
use crate::reason::Reason;

const KEY: &str = "said";

/// For each thing that a transfer has said, whether someone may have read it. Nobody reads a hook's output.
type Said = BTreeMap<String, bool>;

/// Marks the files that an earlier transfer has named.
pub(super) fn mark_known(link: &Link<'_>, report: &mut Report) -> Result<()> {
    let earlier: Said = link.context.state.load(&link.id.key(KEY))?;
    for file in &mut report.left_behind {
        file.is_new = !earlier.contains_key(&topic(&file.reason, &file.path));
    }
    Ok(())
}

/// Marks or drops what earlier transfers have said, and remembers what this one says.
pub(super) fn say_once(link: &Link<'_>, observed: &Observed, report: &mut Report, options: &Options) -> Result<()> {
    let (state, key) = (link.context.state, link.id.key(KEY));
    let earlier: Said = state.load(&key)?;
    // A narrowed run has not looked at the rest.
    let mut said = if options.only.is_empty() { Said::new() } else { earlier.clone() };
    let has_reader = options.audience != Audience::Nobody;
    let mut is_new = |topic: String| {
        let was_read = earlier.get(&topic).copied();
        said.insert(topic, has_reader || was_read == Some(true));
        was_read.is_none_or(|was_read| has_reader && !was_read)
    };
    for file in &mut report.left_behind {
        file.is_new = is_new(topic(&file.reason, &file.path));
    }
    report.skipped.retain(|skipped| {
        let is_link = skipped.reason == Reason::Obstacle(Obstacle::Link) && !skipped.needs_person;
        !is_link || is_new(topic(&skipped.reason, &skipped.path))
    });
    for notice in aliases::notices(link, observed)? {
        if is_new(notice.to_string()) {
            report.notices.push(notice);
        }
    }
    state.save(&key, &said)
}

fn topic(reason: &Reason, path: &str) -> String {
    format!("{} {path}", reason.code())
}
