//! Carries the steps of a plan from one side to the other.

use std::collections::{BTreeSet, HashMap};

use memsync_providers::{Change, Content, Hash, Outcome, RelPath, Result, Store};

use super::link::{Link, Stopped, stopped_on};
use super::observed::Observed;
use super::options::EntrySubject;
use super::plan::{Step, Verdict};
use super::report::FileChange;
use super::reporting;
use super::slices::Slices;
use crate::files::{Write, paths_of};
use crate::model::{Action, Edit, Side, is_entry_name};
use crate::state::Event;
use crate::text::count;

/// Moves the baseline of paths that are equal on both sides.
pub(super) fn adopt(link: &mut Link<'_>, steps: &[&Step]) -> Result<()> {
    if steps.is_empty() {
        return Ok(());
    }
    let mut slices = Slices::new(link.context.state, link.id, Action::Adopted, steps, false)?;
    while let Some(slice) = slices.next()? {
        link.context.check_cancelled()?;
        // A baseline's bytes are the base of later diffs and merges.
        let unread = link.fetch(Side::Here, slice)?;
        let paths: Vec<RelPath> = slice.iter().map(|step| step.path.clone()).collect();
        for side in Side::BOTH {
            link.persist(side, &paths)?;
        }
        for step in slice.iter().filter(|step| !unread.contains_key(&step.path)) {
            let version = step.hash(Side::Here);
            link.record(&Event::unchanged(&step.path, Action::Adopted, version, [step.base, version]))?;
        }
    }
    Ok(())
}

/// One direction of one attempt.
pub(super) struct Carrier<'a, 's> {
    pub link: &'a mut Link<'s>,
    pub from: Side,
    pub entry_subject: Option<EntrySubject>,
    /// Takes each change as soon as it is made, so that a later failure can tell what was done.
    pub carried: &'a mut Vec<FileChange>,
}

impl Carrier<'_, '_> {
    /// Returns the paths that did not go.
    pub fn carry(&mut self, observed: &Observed, steps: &[&Step]) -> Result<Stopped> {
        let (context, to) = (self.link.context, self.from.other());
        let mut stopped = stopped_on(to, self.dismiss_rivals(observed, steps)?);
        let mut steps: Vec<&Step> = steps.iter().copied().filter(|step| !stopped.contains_key(&step.path)).collect();
        // On a disk that ignores case, `A.md` must be gone before a later slice can make `a.md`.
        steps.sort_by_key(|step| !matches!(step.verdict, Verdict::Carry(_, Edit::Deleted | Edit::Renamed { .. })));
        let downloads = self.to_read(Side::There, &steps)?.len();
        context.frontend.stage(if to == Side::There { "Pushing" } else { "Pulling" }, Some(downloads + steps.len()));
        let pulls_news = self.from == Side::There && downloads > 0;
        let mut slices = Slices::new(context.state, self.link.id, self.action(), &steps, pulls_news)?;
        while let Some(slice) = slices.next()? {
            context.check_cancelled()?;
            stopped.extend(self.carry_slice(slice)?);
        }
        Ok(stopped)
    }

    fn action(&self) -> Action {
        if self.from == Side::Here { Action::Pushed } else { Action::Pulled }
    }

    /// What the store lacks on one side. A binary attachment is needed only where its bytes come from.
    fn to_read(&self, side: Side, steps: &[&Step]) -> Result<Vec<(RelPath, Content)>> {
        let is_needed = |step: &&Step| {
            let is_moved = matches!(step.verdict, Verdict::Carry(_, Edit::Renamed { .. }));
            !step.path.is_binary_attachment() || (side == self.from && !is_moved)
        };
        self.link.absent(side, &Vec::from_iter(steps.iter().copied().filter(is_needed)))
    }

    fn carry_slice(&mut self, steps: &[&Step]) -> Result<Stopped> {
        let (to, mut stopped) = (self.from.other(), Stopped::new());
        // A dry run needs no bytes, and they may be a long download.
        if !self.link.context.state.is_dry_run {
            for side in [self.from, to] {
                stopped.extend(stopped_on(side, self.link.read(side, self.to_read(side, steps)?)?));
            }
        }
        let ready: Vec<&Step> = steps.iter().copied().filter(|step| !stopped.contains_key(&step.path)).collect();
        let writes: Vec<Write> = ready.iter().filter_map(|step| self.write_for(step)).collect();
        // The baseline may only record what is durable on the source side too.
        self.link.persist(self.from, &paths_of(&writes))?;
        stopped.extend(stopped_on(to, self.link.write(to, writes, &self.message(&ready)?)?));
        for step in ready.into_iter().filter(|step| !stopped.contains_key(&step.path)) {
            self.carried.extend(reporting::change_of(step));
            if let Some(hash) = step.hash(Side::There).filter(|_| step.path.is_binary_attachment()) {
                self.link.context.state.attachments.release(hash)?;
            }
        }
        Ok(stopped)
    }

    fn write_for(&self, step: &Step) -> Option<Write> {
        let (action, from) = (self.action(), self.from);
        let mut write =
            Write::new(&step.path, action, step.hash(from.other()), step.files[from], [step.base, step.hash(from)])?;
        if let (Verdict::Carry(_, Edit::Renamed { from: old }), Some(content)) = (&step.verdict, step.files[from]) {
            write.change = Change::Move { from: old.clone(), to: step.path.clone(), content };
            write.events.extend(Write::new(old, action, Some(content.hash), None, [Some(content.hash), None])?.events);
        }
        Some(write)
    }

    /// Removes the rivals that a person has let go, and those that equal a file which is about to
    /// change, since they would then differ. Returns the paths that must wait.
    fn dismiss_rivals(&mut self, observed: &Observed, steps: &[&Step]) -> Result<HashMap<RelPath, Outcome>> {
        let side = self.from.other();
        let snapshot = &observed.sides[side];
        let is_rival = |path: &RelPath, hash: Hash| {
            snapshot.rivals.get(path).is_some_and(|rivals| rivals.iter().any(|rival| rival.hash == hash))
        };
        let (mut unwanted, mut renamed) = (BTreeSet::new(), HashMap::new());
        for step in steps {
            let old = if let Verdict::Carry(_, Edit::Renamed { from }) = &step.verdict { from } else { &step.path };
            if let Some(file) = snapshot.file(old).filter(|file| is_rival(old, file.hash)) {
                unwanted.insert((old, file.hash));
                renamed.insert(old, &step.path);
            }
        }
        if side == Side::There {
            for (path, hash) in &observed.discards {
                if is_rival(path, *hash)
                    && (path.is_binary_attachment() || self.link.context.state.contents().has(*hash)?)
                {
                    unwanted.insert((path, *hash));
                }
            }
        }
        let writes = unwanted.into_iter().map(|(path, rival)| Write::dismissal(path, rival)).collect();
        let stopped = self.link.write(side, writes, "")?;
        let step_path = |path: RelPath| renamed.get(&path).map_or(path, |new| (*new).clone());
        Ok(stopped.into_iter().map(|(path, outcome)| (step_path(path), outcome)).collect())
    }

    /// Names what changed, for a remote that keeps a log.
    fn message(&self, steps: &[&Step]) -> Result<String> {
        if let ([step], Some(entry_subject)) = (steps, self.entry_subject)
            && let Some(file) = step.files.here.filter(|_| is_entry_name(&step.path) && step.base.is_none())
            && let Some(bytes) = self.link.context.state.contents().bytes_if_kept(file.hash)?
            && let Some(subject) = entry_subject(&bytes)
        {
            return Ok(subject);
        }
        let describe = |step: &&Step| match &step.verdict {
            Verdict::Carry(_, Edit::New) => format!("Add {}", step.path),
            Verdict::Carry(_, Edit::Deleted) => format!("Delete {}", step.path),
            Verdict::Carry(_, Edit::Renamed { from }) => format!("Rename {from} to {}", step.path),
            _ => format!("Update {}", step.path),
        };
        Ok(commit_message(steps.iter().map(describe)))
    }
}

/// Makes a subject and a body of one line for each file.
pub(super) fn commit_message(lines: impl ExactSizeIterator<Item = String>) -> String {
    let files = lines.len();
    let lines: Vec<String> = lines.take(100).collect();
    match lines.as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [first, ..] => format!("{first} and {}\n\n{}", count(files - 1, "more file"), lines.join("\n")),
    }
}
