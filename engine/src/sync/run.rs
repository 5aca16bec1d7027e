//! Plan, carry, and plan again while the sides keep moving.

use std::collections::HashSet;
use std::time::Duration;

use memsync_providers::{Backoff, Error, Obstacle, Outcome, RelPath, Result};

use super::carry::{self, Carrier};
use super::link::{Link, Look, Stopped, stopped_on};
use super::observed::Observed;
use super::options::{Audience, Options};
use super::pending::Rename;
use super::plan::{Deletions, Plan, Step, Verdict};
use super::renames;
use super::report::Report;
use super::versions::Versions;
use super::{forget, gutting, keep_home, lost_folders, offered, once_there, publish, reporting, said, withhold};
use crate::files::Write;
use crate::model::{Action, Direction, Role, Side};
use crate::notice::Notice;
use crate::state::Event;
use crate::text::count;

/// Enough for a dozen workspaces that all push to one Git branch at the same moment.
const MAX_ATTEMPTS: u32 = 16;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(15), Duration::from_millis(300));

/// The carrying part of a push, a pull or a sync.
pub(super) struct Run<'a, 's> {
    pub link: Link<'s>,
    pub direction: Direction,
    pub deletions: Deletions<'a>,
    pub merges: bool,
    pub options: &'a Options,
    pub report: Report,
}

/// What came of carrying out one plan.
#[derive(Default)]
struct Attempt {
    done: HashSet<RelPath>,
    stopped: Stopped,
    /// It has made further work possible: a merged file to push, room for a file, or an edit after a rename.
    leads_on: bool,
}

impl Attempt {
    /// Whether a side changed under it.
    fn is_stale(&self) -> bool {
        self.stopped.values().any(|(_, outcome)| outcome.needs_new_snapshot())
    }
}

impl Run<'_, '_> {
    pub fn finish(mut self, mut observed: Observed) -> Result<Report> {
        let (plan, stopped) = self.attempt_until_settled(&mut observed).map_err(|error| self.with_progress(error))?;
        if self.direction != Direction::Pull {
            self.finish_push(&observed).map_err(|error| self.with_progress(error))?;
        }
        if self.direction != Direction::Push && self.options.audience != Audience::Nobody {
            self.report.offered = offered::find_if_new(&self.link, &observed)?;
        }
        let Run { mut link, mut report, .. } = self;
        reporting::tidy(&mut report.pushed);
        reporting::tidy(&mut report.pulled);
        reporting::add_rest(&mut link, &observed, &plan, &stopped, self.options, &mut report)?;
        said::say_once(&link, &observed, &mut report, self.options)?;
        let has_pushed_all = self.direction != Direction::Pull && self.options.only.is_empty();
        lost_folders::remember(&link, has_pushed_all && report.lost_folder.files.is_empty())?;
        reporting::add_name_notices(&observed, &mut report);
        if observed.is_baseline_lost && self.options.only.is_empty() && !report.needs_person() {
            link.context.state.manifest().mark_baseline_whole(link.id)?;
        }
        if self.direction != Direction::Push {
            // A person who pulls from a backup has accepted that it differs.
            report.changed_on_backup.clear();
        }
        // Freeing a large workspace's listings takes a tenth of an idle run, and nothing waits for it.
        // A dry run's providers must be dropped in time, since they remove their temporary folders.
        if !report.dry_run {
            let listings = (observed, link.providers);
            rayon::spawn(move || drop(listings));
        }
        Ok(report)
    }

    /// Sends what goes beside the files, and says what has stayed home.
    fn finish_push(&mut self, observed: &Observed) -> Result<()> {
        let Run { link, report, options, .. } = self;
        publish::publish(link, observed)?;
        forget::keep_purged(link)?;
        if !keep_home::finish_sharing(link, observed)? {
            report.notices.push(Notice::RulesNotShared { address: link.remote.address.to_string() });
        }
        reporting::add_hidden(observed, &options.only, report);
        keep_home::mark_named(link, &mut report.kept_home, options)?;
        let has_no_files = Side::BOTH.iter().all(|side| observed.sides[*side].entries.is_empty());
        report.empty_backup = link.remote.role == Role::Backup && has_no_files;
        Ok(())
    }

    /// Returns what is left of the last plan, and what stopped the last attempt.
    fn attempt_until_settled(&mut self, observed: &mut Observed) -> Result<(Plan, Stopped)> {
        let (mut number, mut delays) = (1, BACKOFF.delays());
        loop {
            let mut plan = observed.plan(self.deletions, &self.options.only);
            let is_last = number == MAX_ATTEMPTS;
            let attempt = self.attempt(observed, &plan, is_last)?;
            if is_last || !(attempt.leads_on || attempt.is_stale()) {
                plan.steps.retain(|step| !attempt.done.contains(&step.path));
                return Ok((plan, attempt.stopped));
            }
            if attempt.is_stale() && number > 1 {
                std::thread::sleep(delays.next().unwrap_or_default());
            }
            number += 1;
            self.link.context.check_cancelled()?;
            *observed = renames::observe(&mut self.link, Look::Quick)?;
            self.link.save_anchor()?;
        }
    }

    fn attempt(&mut self, observed: &Observed, plan: &Plan, is_last: bool) -> Result<Attempt> {
        let mut attempt = Attempt::default();
        carry::adopt(&mut self.link, &plan.steps_where(|verdict| *verdict == Verdict::Record))?;
        if self.direction != Direction::Push {
            self.follow_renames(Side::There, is_last, &mut attempt)?;
            if attempt.leads_on {
                return Ok(attempt);
            }
            // No later attempt would push what the last one merged.
            if self.merges && !is_last {
                self.merge(observed, plan, &mut attempt)?;
            }
            let steps = self.leaving(observed, plan, Side::There)?;
            self.carry(observed, plan, &steps, Side::There, &mut attempt)?;
        }
        if self.direction != Direction::Pull && (is_last || !attempt.leads_on) {
            self.follow_renames(Side::Here, is_last, &mut attempt)?;
        }
        // If there is more to come, the push waits for it, so that all of it leaves as one.
        if self.direction != Direction::Pull && (is_last || !attempt.leads_on) {
            let mut steps = self.leaving(observed, plan, Side::Here)?;
            self.report.once_there = once_there::find(&self.link, plan, self.options)?;
            steps.retain(|step| self.report.once_there.binary_search(&step.path).is_err());
            self.report.lost_folder = lost_folders::find(&self.link, observed, plan)?;
            steps.retain(|step| self.report.lost_folder.files.binary_search(&step.path).is_err());
            let checked = withhold::check(&mut self.link, steps)?;
            self.report.secrets = checked.withheld;
            attempt.stopped.extend(stopped_on(Side::Here, checked.unread));
            publish::publish_ahead(&mut self.link, observed, &checked.may_leave)?;
            self.carry(observed, plan, &checked.may_leave, Side::Here, &mut attempt)?;
        }
        Ok(attempt)
    }

    /// The edits that can leave a side, but for those that gut its notes.
    fn leaving<'p>(&mut self, observed: &Observed, plan: &'p Plan, side: Side) -> Result<Vec<&'p Step>> {
        let mut steps = plan.leaving(side);
        self.report.gutted.retain(|gutted| gutted.side != side);
        if !self.options.yes
            && let Some(gutted) = gutting::find(&mut self.link, observed, plan, side)?
        {
            steps.retain(|step| !gutted.holds(&step.path));
            self.report.gutted.push(gutted);
        }
        Ok(steps)
    }

    /// Moves the files that were renamed on one side, so that the next attempt finds their edits at one path.
    fn follow_renames(&mut self, from: Side, is_last: bool, attempt: &mut Attempt) -> Result<()> {
        let is_due = |rename: &&Rename| rename.side == from && self.options.only.selects(&rename.to);
        let due: Vec<Rename> = self.link.renames.iter().filter(is_due).cloned().collect();
        if due.is_empty() {
            return Ok(());
        }
        if is_last {
            // No later attempt would carry the edits.
            attempt.stopped.extend(due.into_iter().map(|rename| (rename.to, (from.other(), Outcome::Stale))));
            return Ok(());
        }
        let stopped = renames::follow(&mut self.link, from, &due)?;
        let carried = if from == Side::Here { &mut self.report.pushed } else { &mut self.report.pulled };
        carried.extend(due.iter().filter(|rename| !stopped.contains_key(&rename.to)).map(Rename::change));
        attempt.leads_on |= stopped.len() < due.len();
        attempt.stopped.extend(stopped);
        Ok(())
    }

    fn carry(
        &mut self,
        observed: &Observed,
        plan: &Plan,
        steps: &[&Step],
        from: Side,
        attempt: &mut Attempt,
    ) -> Result<()> {
        let carried = if from == Side::Here { &mut self.report.pushed } else { &mut self.report.pulled };
        let earlier = carried.len();
        let mut carrier = Carrier { link: &mut self.link, from, entry_subject: self.options.entry_subject, carried };
        // A file that could not be moved is not at the path of its step.
        let steps: Vec<&Step> =
            steps.iter().copied().filter(|step| !attempt.stopped.contains_key(&step.path)).collect();
        attempt.stopped.extend(carrier.carry(observed, &steps)?);
        attempt.done.extend(carried[earlier..].iter().map(|change| change.path.clone()));

        // These stay blocked unless something was carried, which may have made room for them.
        for step in plan.steps_where(|verdict| matches!(verdict, Verdict::CarryNext(side, _) if *side == from)) {
            attempt.stopped.insert(step.path.clone(), (from.other(), Outcome::Failed(Obstacle::Obstructed)));
            attempt.leads_on |= carried.len() > earlier;
        }
        Ok(())
    }

    /// Writes here the merges that are clean. The next plan finds them as edits made here.
    fn merge(&mut self, observed: &Observed, plan: &Plan, attempt: &mut Attempt) -> Result<()> {
        let (versions, mut steps) = (Versions::new(&self.link, observed), Vec::new());
        for step in plan.conflicts() {
            if !attempt.stopped.contains_key(&step.path) && versions.merges_unasked(step)? {
                steps.push(step);
            }
        }
        self.link.fetch_both_sides(&steps)?;
        let (mut merged, mut writes) = (Vec::new(), Vec::new());
        for step in steps {
            let Some(texts) = versions.texts_of_both_sides(step)? else { continue };
            let Ok(text) = texts.merge().into_text() else { continue };
            let content = self.link.context.state.contents().keep_bytes(text.as_bytes())?;
            let (mine, theirs) = (step.hash(Side::Here), step.hash(Side::There));
            match Write::new(&step.path, Action::Merged, mine, Some(content), [step.base, theirs]) {
                Some(write) => writes.push(write),
                // This side already holds all of the other's edits.
                None => self.link.record(&Event::unchanged(&step.path, Action::Merged, mine, [step.base, theirs]))?,
            }
            if let Some(theirs) = theirs {
                self.link.keep_version(&step.path, theirs)?;
            }
            merged.push(step.path.clone());
        }
        attempt.stopped.extend(stopped_on(Side::Here, self.link.write(Side::Here, writes, "")?));
        merged.retain(|path| !attempt.stopped.contains_key(path));
        attempt.leads_on |= !merged.is_empty();
        attempt.done.extend(merged.iter().cloned());
        self.report.merged.extend(merged);
        self.report.merged.sort();
        self.report.merged.dedup();
        Ok(())
    }

    /// A sync that fails while pushing has already pulled.
    fn with_progress(&self, mut error: Error) -> Error {
        let changed = self.report.pulled.len() + self.report.merged.len();
        if changed > 0 {
            error.message += &format!(" (after pulling {})", count(changed, "file"));
        }
        error
    }
}
