//! Shows a person what a first transfer would do, before it does.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;

use memsync_providers::{git, nfc};

use super::link::{Link, Look, Observed};
use super::plan::{Deletions, Verdict};
use super::run::Stopped;
use super::{Direction, Options, Report, reporting};
use crate::scope::Excluded;
use crate::{Error, ErrorKind, FirstContact, FirstContactAnswer, Patterns, RelPath, Result, Session};

const ATTACHMENTS: [&str; 13] = [
    "*.png", "*.jpg", "*.jpeg", "*.gif", "*.svg", "*.webp", "*.pdf", "*.canvas", "*.base", "*.mp3", "*.m4a", "*.mp4",
    "*.webm",
];

impl Session<'_> {
    pub(super) fn first_look(
        &mut self,
        link: &mut Link,
        direction: Direction,
        options: &Options,
        blank: &Report,
    ) -> Result<Observed> {
        let observed = self.observe(link, Look::Survey)?;
        let has_nothing_to_pull = direction == Direction::Pull && observed.sides.there.entries.is_empty();
        if !self.frontend.is_attended()
            || options.yes
            || self.is_preview()
            || observed.sides.here.entries.is_empty()
            || has_nothing_to_pull
        {
            return Ok(observed);
        }
        let (plan, mut report) = (observed.plan(Deletions::Hold, &options.only), blank.clone());
        reporting::add_pending(&observed, &plan, &Stopped::new(), &options.only, &mut report);
        let conflicts: Vec<_> = plan.steps.iter().filter(|step| matches!(step.verdict, Verdict::Conflict(_))).collect();
        report.conflicts = self.describe_conflicts(link, &observed, &conflicts, Some(0))?;
        match direction {
            Direction::Push => report.to_pull.clear(),
            Direction::Pull => report.to_push.clear(),
            Direction::Sync => {}
        }
        let tracked = tracked_by_git(self.workspace.root());
        let tracked_by_git: Vec<RelPath> =
            observed.sides.here.entries.paths().filter(|path| tracked.contains(path.as_str())).cloned().collect();
        let patterns = Patterns::new(&ATTACHMENTS)?;
        let is_attachment =
            |path: &&String| patterns.matches(path) && observed.rules.excludes(path) == Some(Excluded::NotMarkdown);
        let is_vault = self.workspace.root().join(".obsidian").is_dir();
        let attachments = observed
            .sides
            .here
            .left_out
            .iter()
            .chain(&observed.sides.there.left_out)
            .filter(|_| is_vault)
            .filter(is_attachment)
            .count();
        match self.frontend.first_contact(&FirstContact { report, tracked_by_git, attachments })? {
            FirstContactAnswer::Proceed => Ok(observed),
            FirstContactAnswer::IncludeAttachments => {
                self.config.include(&ATTACHMENTS.map(String::from))?;
                let observed = self.first_look(link, direction, options, blank)?;
                self.save_config()?;
                Ok(observed)
            }
            FirstContactAnswer::Cancel => Err(Error::new(ErrorKind::NeedsPerson, "cancelled; nothing was transferred")),
        }
    }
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
