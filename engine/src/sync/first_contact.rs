//! What a person is shown of a first transfer, before it is made.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;

use memsync_providers::{Result, git, nfc};

use super::link::{Link, Stopped};
use super::observed::Observed;
use super::plan::Deletions;
use super::report::{Confirmation, Report};
use super::{conflicts, reporting};
use crate::model::Direction;
use crate::scope::Patterns;

/// Whether there is anything here that the transfer could send or mix with.
pub(super) fn is_worth_asking(observed: &Observed, direction: Direction) -> bool {
    let has_nothing_to_pull = direction == Direction::Pull && observed.sides.there.entries.is_empty();
    !observed.sides.here.entries.is_empty() && !has_nothing_to_pull
}

/// Fills a blank report with what the transfer would do, and with the question.
pub(super) fn preview(
    link: &mut Link<'_>,
    observed: &Observed,
    direction: Direction,
    only: &Patterns,
    mut report: Report,
) -> Result<Report> {
    let plan = observed.plan(Deletions::Hold, only);
    reporting::add_pending(observed, &link.renames, &plan, &Stopped::new(), only, &mut report);
    report.conflicts = conflicts::describe(link, observed, &plan.conflicts(), 0)?;
    match direction {
        Direction::Push => report.to_pull.clear(),
        Direction::Pull => report.to_push.clear(),
        Direction::Sync => {}
    }
    let root = link.context.workspace.root();
    let tracked = tracked_by_git(root);
    report.to_confirm = Some(Confirmation::FirstContact {
        tracked_by_git: observed
            .sides
            .here
            .entries
            .paths()
            .filter(|path| tracked.contains(path.as_str()))
            .cloned()
            .collect(),
    });
    Ok(report)
}

/// Empty where there is no repository, or no Git to ask.
fn tracked_by_git(root: &Path) -> HashSet<String> {
    let mut command = git::command();
    command
        .args(["-c", "core.fsmonitor=false", "ls-files", "-z"])
        .current_dir(root)
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    let listing = command.output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).split_terminator('\0').map(|path| nfc(path).into_owned()).collect()
}
