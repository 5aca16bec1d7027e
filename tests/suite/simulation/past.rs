//! Asks every machine what each remote held at each moment, and holds the answers against the ledger.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use memsync::history::{Recovery, Wanted};
use memsync::{ErrorKind, Hash, Result};

use super::commands::Simulation;
use super::model::Route;
use super::people::is_in_the_way;
use super::place::notes_in;
use crate::support::Hooks;

type Answer = BTreeMap<String, Hash>;

/// All machines must have caught up.
pub fn check(simulation: &Simulation) {
    let routes = simulation.model().routes.clone();
    for place in BTreeSet::from_iter(routes.iter().map(|route| route.place)) {
        let moments = Vec::from_iter(
            simulation.model().ledger.moments.iter().filter(|moment| moment.place == place).map(|moment| moment.time),
        );
        let agreed = ask_a_new_machine(simulation, place, &moments);
        check_against_ledger(simulation, place, &agreed);
        for route in routes.iter().filter(|route| route.place == place) {
            check_agreement(simulation, *route, &ask_a_machine(simulation, *route, &moments), &agreed);
        }
    }
}

fn ask_a_new_machine(simulation: &Simulation, place: usize, times: &[Timestamp]) -> Vec<Answer> {
    let machine = simulation.model().places[0].remote.world.machine(&format!("new{place}"));
    let answers = simulation.in_session(&machine, place, Hooks::none(), |session, remote| {
        let mut answers = Vec::new();
        for time in times {
            let answer = answer_of(session.history(|history| history.pull_at(&remote.address, *time, &[])));
            let written = notes_in(&machine.root, "").into_iter().map(|(path, bytes)| (path, Hash::of(&bytes)));
            assert_eq!(answer, Answer::from_iter(written), "the files are not those that were named");
            for name in BTreeSet::from_iter(answer.keys().filter_map(|path| path.split('/').next())) {
                machine.remove(name);
            }
            answers.push(answer);
        }
        Ok(answers)
    });
    answers.unwrap().unwrap()
}

fn ask_a_machine(simulation: &Simulation, route: Route, times: &[Timestamp]) -> Vec<Answer> {
    let machine = simulation.model().machines[route.machine].clone();
    let (folder, all) = (machine.world.path("restored"), [String::new()]);
    let answers = simulation.in_session(&machine, route.place, Hooks::none(), |session, remote| {
        // A dry run still gets the bytes of each version.
        let ask = |time: &Timestamp| {
            session.history(|history| history.restore_to(&folder, &all, &Wanted::At(*time), Some(&remote.name), true))
        };
        Ok(times.iter().map(ask).map(answer_of).collect())
    });
    answers.unwrap().unwrap()
}

fn answer_of(recovery: Result<Recovery>) -> Answer {
    let recovery = match recovery {
        // It knows of no file at that time.
        Err(error) if matches!(error.kind, ErrorKind::NeverUsed | ErrorKind::NeedsPerson) => return Answer::new(),
        recovery => recovery.unwrap(),
    };
    assert!(recovery.refused.is_empty() && !recovery.history_is_damaged, "the past is not whole: {recovery:?}");
    recovery.files.into_iter().map(|file| (file.path.to_string(), file.version.unwrap())).collect()
}

fn check_against_ledger(simulation: &Simulation, place: usize, answers: &[Answer]) {
    let ledger = &simulation.model().ledger;
    for (moment, answer) in ledger.moments.iter().filter(|moment| moment.place == place).zip(answers) {
        for path in ledger.paths(place).chain(answer.keys()) {
            let (given, right) = (answer.get(path).copied(), ledger.answers(moment, path));
            assert!(
                right.contains(&given),
                "the past is wrong: {path} on place {place} at {} is {given:?}, and was one of {right:?}",
                moment.time
            );
        }
    }
}

fn check_agreement(simulation: &Simulation, route: Route, answers: &[Answer], agreed: &[Answer]) {
    let ledger = &simulation.model().ledger;
    let moments = ledger.moments.iter().filter(|moment| moment.place == route.place);
    for (moment, (answer, agreed)) in moments.zip(answers.iter().zip(agreed)) {
        let unpushed = &moment.unpushed[&route];
        // Where it gives a file of its own, it cannot give a folder of that name too, nor the other way round.
        let is_displaced = |path: &str| answer.keys().any(|own| unpushed.contains(own) && is_in_the_way(own, path));
        for path in answer.keys().chain(agreed.keys()).filter(|path| !unpushed.contains(*path) && !is_displaced(path)) {
            let (own, new) = (answer.get(path), agreed.get(path));
            let knows_more =
                ledger.may_know_more(route, path, own.copied()) && ledger.answers(moment, path).contains(&own.copied());
            assert!(
                own == new || knows_more,
                "the past differs: {path} at {} is {own:?} for {route:?}, and {new:?} for a new machine",
                moment.time
            );
        }
    }
}
