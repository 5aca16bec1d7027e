//! Runs the engine on the model's machines, and tells the model what a person chose by that.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memsync::history::{Consent, Wanted};
use memsync::providers::{Provider, is_within};
use memsync::sync::{Action, Choice, Decision, Direction, Options, Report};
use memsync::{Error, ErrorKind, Hash, Remote, Result, Session, Side};

use super::memory::Faults;
use super::model::{File, Model, Route, Site};
use crate::support::{Hooks, Machine, Moment};

/// What goes wrong during a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    None,
    /// The listings of packs lag or miss some.
    Lag,
    /// People edit meanwhile, and the run may fail or crash.
    Faults,
    LagAndFaults,
}

#[derive(Clone)]
pub struct Simulation(Arc<Mutex<Model>>);

impl Simulation {
    pub fn new(model: Model) -> Simulation {
        Simulation(Arc::new(Mutex::new(model)))
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens a session in which every remote is that `place`. `None` if it crashed.
    pub fn in_session<T>(
        &self,
        machine: &Machine,
        place: usize,
        mut hooks: Hooks,
        work: impl FnOnce(&mut Session<'_>, &Remote) -> Result<T>,
    ) -> Option<Result<T>> {
        let (address, memory) = {
            let place = &self.model().places[place];
            (place.remote.address.clone(), place.memory.clone())
        };
        hooks.remote = memory.map(|memory| Arc::new(move || Box::new(memory.clone()) as Box<dyn Provider>) as _);
        hooks.run(machine, |session| work(session, &session.remote(Some(&address))?))
    }

    /// `None` if one of the faults ended it.
    fn run<T>(
        &self,
        route: Route,
        trouble: Trouble,
        work: impl FnOnce(&mut Session<'_>, &Remote) -> Result<T>,
    ) -> Option<T> {
        let breaks = matches!(trouble, Trouble::Faults | Trouble::LagAndFaults);
        let mut model = self.model();
        let lags = matches!(trouble, Trouble::Lag | Trouble::LagAndFaults) && !model.crossed.contains(&route);
        let (faults, machine) = (Faults { rng: model.rng.fork(), lags, breaks }, model.machines[route.machine].clone());
        let (memory, before) = (model.places[route.place].memory.clone(), model.files(Site::Machine(route.machine)));
        let there = model.files(Site::Place(route.place));
        if let Some(memory) = &memory {
            memory.lock().faults = faults;
        }
        model.ledger.wait_out_last_moment();
        drop(model);

        let simulation = self.clone();
        let hooks = Hooks::new(move |side, moment| simulation.interfere(route, breaks, side, moment));
        let result = self.in_session(&machine, route.place, hooks, work);

        let mut model = self.model();
        if let Some(memory) = &memory {
            let mut shared = memory.lock();
            shared.faults = Faults::default();
            model.trace.extend(shared.events.drain(..).map(|event| format!("  {event}")));
        }
        model.places[route.place].clear_traps();
        model.note_place(route.place, Some(route.machine));
        let [after, now_there] = route.sites().map(|site| model.files(site));
        for path in changed_paths(&before, &after) {
            model.ledger.mark_unpushed(route.machine, &path);
        }
        // An edit may have followed a rename on this remote alone.
        for path in changed_paths(&there, &now_there) {
            let is_own_edit = |file: &File| file.0 == path && after.iter().any(|own| own.1 == file.1 && own.0 != path);
            if now_there.iter().any(is_own_edit) {
                model.ledger.mark_unpushed(route.machine, &path);
            }
        }
        route.sites().into_iter().for_each(|site| model.trace_files(site));
        match result? {
            Err(error) if breaks && matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Denied) => None,
            result => Some(result.unwrap()),
        }
    }

    /// Is called around each read and write of a run.
    fn interfere(&self, route: Route, breaks: bool, side: Side, moment: Moment) -> Result<()> {
        let model = &mut *self.model();
        if (side, moment) == (Side::There, Moment::AfterApply) {
            model.note_place(route.place, Some(route.machine));
        }
        if !breaks {
            return Ok(());
        }
        match model.rng.u8(..16) {
            0..2 => model.write(Site::Machine(route.machine)),
            2..4 => model.write(Site::Place(route.place)),
            4 => model.places[route.place].set_trap(&mut model.rng),
            5 => {
                model.trace.push(format!("  failure at {side:?} {moment:?}"));
                return Err(Error::new(ErrorKind::Unreachable, "the line dropped"));
            }
            6 => {
                model.trace.push(format!("  crash at {side:?} {moment:?}"));
                Hooks::crash()
            }
            _ => {}
        }
        Ok(())
    }

    pub fn transfer(&self, route: Route, direction: Direction, options: &Options, trouble: Trouble) -> Option<Report> {
        let mut model = self.model();
        let Options { delete, merge, .. } = options;
        model.trace.push(format!("{route:?}: {direction:?}, delete {delete:?}, merge {merge:?}, {trouble:?}"));
        let before = route.sites().map(|site| model.files(site));
        drop(model);
        let report = self.run(route, trouble, |session, remote| session.transfer(remote, direction, options));

        let mut model = self.model();
        for (site, files) in route.sites().into_iter().zip(&before) {
            if options.delete == Some(true) {
                model.note_confirmed(route.machine, site, files);
            } else {
                model.check_nothing_was_deleted(route.machine, site, files);
            }
        }
        let Some(report) = report else {
            let after = model.files(Site::Machine(route.machine));
            model.ledger.note_broken_run(route, [before[0].clone(), after]);
            return None;
        };
        model.ledger.note_whole_run(route);
        for conflict in &report.conflicts {
            model.trace.push(format!("    conflict: {} {:?}", conflict.path, conflict.kind));
        }
        model.joined.insert(route);
        model.crossed.remove(&route);
        if direction != Direction::Pull {
            model.ledger.finish_push(route);
        }
        let [here, there] = route.sites().map(|site| model.files(site));
        let differing = changed_paths(&here, &there);
        for change in report.pushed.iter().chain(&report.pulled) {
            if !differing.contains(change.path.as_str()) {
                model.ledger.mark_carried(route, &change.path);
            }
        }
        Some(report)
    }

    /// Makes one choice for all conflicts.
    pub fn resolve(&self, route: Route, choice: Choice) {
        self.model().trace.push(format!("{route:?}: resolve {choice:?}"));
        let [mine, theirs] = route.sites().map(|site| self.model().files(site));
        let decisions = [Decision { path: String::new(), choice: choice.clone(), versions: None }];
        let resolution = self.run(route, Trouble::None, |session, remote| {
            session.status(remote, false, &Options::default())?;
            session.resolver(remote, |resolver| resolver.resolve(&decisions))
        });
        let has_rival = |file: &&File| theirs.iter().filter(|other| other.0 == file.0).count() > 1;
        let losers: Vec<&File> = match choice {
            Choice::Mine => theirs.iter().collect(),
            Choice::Theirs => mine.iter().chain(theirs.iter().filter(has_rival)).collect(),
            _ => Vec::new(),
        };
        let mut model = self.model();
        for settled in resolution.unwrap().settled {
            let path = settled.path.to_string();
            model.trace.push(format!("    settled: {path}"));
            // Where a rename has met an edit, the loser is still under the old name.
            let has_lost = |file: &&File| is_within(&file.0, &path) || settled.in_history.contains(&Hash::of(&file.1));
            model.let_go_unless_kept(route.machine, losers.iter().copied().filter(has_lost));
            model.ledger.mark_unpushed(route.machine, &path);
            for (inside, _) in mine.iter().chain(&theirs).filter(|file| is_within(&file.0, &path)) {
                model.ledger.mark_unpushed(route.machine, inside);
            }
            model.released.push(path);
        }
    }

    pub fn undo(&self, route: Route) {
        self.model().trace.push(format!("{route:?}: undo"));
        let before = self.model().files(Site::Machine(route.machine));
        let undone = self.run(route, Trouble::None, |session, _| session.history(|history| history.undo(Consent::Any)));
        let Some(undone) = undone.unwrap() else { return };
        let mut model = self.model();
        model.trace.push(format!("    undone: {:?}, overtaken {}", undone.action, undone.is_overtaken));
        // Otherwise the remote still has what is taken back, and the next pull must bring it again.
        if undone.is_overtaken || undone.action == Action::Restored {
            model.let_go_unless_kept(route.machine, &before);
        }
    }

    pub fn restore(&self, route: Route, path: &str, wanted: &Wanted, trouble: Trouble) {
        self.model().trace.push(format!("{route:?}: restore {path:?} {wanted:?}, {trouble:?}"));
        let before = self.model().files(Site::Machine(route.machine));
        self.run(route, trouble, |session, remote| {
            match session.history(|history| history.restore(&[path.into()], wanted, Some(&remote.name))) {
                // History has no such version.
                Err(error) if error.kind == ErrorKind::NeedsPerson => Ok(()),
                restored => restored.map(drop),
            }
        });
        self.model().let_go_unless_kept(route.machine, &before);
    }

    pub fn reset(&self, route: Route) {
        self.model().trace.push(format!("{route:?}: reset"));
        self.run(route, Trouble::None, |session, remote| session.remote_editor().reset(&remote.name));
        self.model().ledger.note_reset(route);
    }
}

fn changed_paths(before: &[File], after: &[File]) -> BTreeSet<String> {
    let changed = before.iter().chain(after).filter(|file| !(before.contains(file) && after.contains(file)));
    changed.map(|(path, _)| path.clone()).collect()
}
