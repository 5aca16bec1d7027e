//! A seeded simulation of the real engine, against a model that knows nothing of baselines or ancestry.
//!
//! `MEMSYNC_TEST_SCHEDULES=N` runs N schedules in memory and a hundredth as many on each provider.
//! `MEMSYNC_TEST_SEED=S` starts at that seed.

mod commands;
mod ledger;
mod memory;
mod model;
mod past;
mod people;
mod place;
mod schedule;

use std::path::Path;

use self::commands::Simulation;
use self::model::Model;
use crate::support::{Kind, in_clean_process, setting};

/// Linux keeps this folder in memory, where a flush costs nothing.
const MEMORY_FOLDER: &str = "/dev/shm";
/// A long run goes on after a failure, up to so many.
const MOST_FAILURES: usize = 20;
/// Words of the trace. The usual run in memory must get to each.
const RARE_EVENTS: [&str; 4] = ["a compaction deletes", "two compactions cross", "two pushes of", "a pack is added"];

/// With a `kind`, the first remote is a real one. All others are in memory.
fn survives(kind: Option<Kind>, seed: u64, reached: &mut [usize; RARE_EVENTS.len()]) -> bool {
    // The engine draws the names of packs from this.
    fastrand::seed(seed);
    let simulation = Simulation::new(Model::new(kind, seed));
    let outcome = std::panic::catch_unwind(|| {
        schedule::play(&simulation);
        past::check(&simulation);
    });
    if outcome.is_err() {
        eprintln!("Seed {seed} has failed after this:\n{}", simulation.model().trace.join("\n"));
    }
    for (event, count) in RARE_EVENTS.iter().zip(reached) {
        *count += usize::from(simulation.model().trace.iter().any(|line| line.contains(event)));
    }
    outcome.is_ok()
}

fn simulate_many(kind: Option<Kind>, usual: u64) {
    in_clean_process(|| {
        if std::env::var_os("TMPDIR").is_none() && tempfile::tempdir_in(MEMORY_FOLDER).is_ok() {
            tempfile::env::override_temp_dir(Path::new(MEMORY_FOLDER)).unwrap();
        }
        let first = setting("SEED").unwrap_or(0);
        let count = setting("SCHEDULES").map_or(usual, |count| count.div_ceil(if kind.is_some() { 100 } else { 1 }));
        let mut reached = [0; _];
        let failures = (first..first + count).filter(|seed| !survives(kind, *seed, &mut reached));
        let failed = Vec::from_iter(failures.take(MOST_FAILURES));
        assert!(failed.is_empty(), "replay one of {failed:?} with MEMSYNC_TEST_SEED=S MEMSYNC_TEST_SCHEDULES=1");
        println!("{count} schedules on {kind:?} lost nothing, and reached {RARE_EVENTS:?} in {reached:?}");
        assert!(kind.is_some() || (first, count) != (0, usual) || !reached.contains(&0));
    });
}

#[test]
fn in_memory() {
    simulate_many(None, 30);
}

#[test]
fn on_a_folder() {
    simulate_many(Some(Kind::Folder), 2);
}

#[test]
fn on_git() {
    simulate_many(Some(Kind::Git), 1);
}

#[test]
fn on_drive() {
    simulate_many(Some(Kind::Drive), 1);
}
