//! The questions before a first push or pull.

use insta::assert_snapshot;

use crate::output::stable;
use crate::support::{Kind, Machine, Remote, files};

const GO_AHEAD: &str = "Go ahead? [Y/n] ";

fn unsynced_note() -> (Remote, Machine) {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    a.write("a.md", "a\n");
    (remote, a)
}

/// A pull into an empty folder would ask nothing.
fn second_machine_with_a_note() -> (Remote, Machine) {
    let remote = Remote::new(Kind::Folder);
    remote.seeded(&[("a.md", "a\n")]);
    let b = remote.world.machine("b");
    b.write("b.md", "b\n");
    (remote, b)
}

#[test]
fn a_push_shows_its_plan_and_goes_ahead_on_yes() {
    let (remote, a) = unsynced_note();
    let run = a.on_terminal(&["push", &remote.address]).answer(GO_AHEAD, "y").finish().exits(0);
    assert_eq!(remote.files(), files(&[("a.md", "a\n")]));
    assert_snapshot!("first_push", stable(&run.stdout, &a.world));
}

#[test]
fn a_push_sends_nothing_on_no() {
    let (remote, a) = unsynced_note();
    let run = a.on_terminal(&["push", &remote.address]).answer(GO_AHEAD, "n").finish();
    run.exits(1).says("cancelled; nothing was transferred");
    assert!(!a.world.path("remote").exists());
}

#[test]
fn an_unclear_answer_is_asked_again_and_enter_means_yes() {
    let (remote, a) = unsynced_note();
    a.on_terminal(&["push", &remote.address]).answer(GO_AHEAD, "maybe").answer(GO_AHEAD, "").finish().exits(0);
    assert_eq!(remote.files(), a.files());
}

#[test]
fn ctrl_c_sends_nothing() {
    let (remote, a) = unsynced_note();
    a.on_terminal(&["push", &remote.address]).interrupt_at(GO_AHEAD);
    assert!(!a.world.path("remote").exists());
}

#[test]
fn the_end_of_input_is_not_taken_for_yes() {
    let (remote, a) = unsynced_note();
    a.on_terminal(&["push", &remote.address]).end_input_at(GO_AHEAD).exits(1).says("cancelled");
    assert!(!a.world.path("remote").exists());
}

#[test]
fn the_yes_option_asks_nothing() {
    let (remote, a) = unsynced_note();
    a.on_terminal(&["push", &remote.address, "--yes"]).finish().exits(0);
    assert_eq!(remote.files(), a.files());
}

#[test]
fn json_asks_nothing() {
    let (remote, a) = unsynced_note();
    a.on_terminal(&["--json", "push", &remote.address]).finish().exits(0);
    assert_eq!(remote.files(), a.files());
}

#[test]
fn notes_that_git_tracks_are_named_before_the_question() {
    let (remote, a) = unsynced_note();
    a.git(&["init"]);
    a.git(&["add", "a.md"]);
    let run = a.on_terminal(&["push", &remote.address]).answer(GO_AHEAD, "no").finish().exits(1);
    assert_snapshot!("first_push_in_a_checkout", stable(&run.stdout, &a.world));
}

#[test]
fn a_pull_shows_its_plan_and_goes_ahead_on_yes() {
    let (remote, b) = second_machine_with_a_note();
    let run = b.on_terminal(&["pull", &remote.address]).answer(GO_AHEAD, "YES").finish().exits(0);
    assert_eq!(b.files(), files(&[("a.md", "a\n"), ("b.md", "b\n")]));
    assert_eq!(remote.files(), files(&[("a.md", "a\n")]));
    assert_snapshot!("first_pull", stable(&run.stdout, &b.world));
}

#[test]
fn a_pull_brings_nothing_on_no() {
    let (remote, b) = second_machine_with_a_note();
    b.on_terminal(&["pull", &remote.address]).answer(GO_AHEAD, "n").finish().exits(1).says("cancelled");
    assert_eq!(b.files(), files(&[("b.md", "b\n")]));
}

#[test]
fn a_pull_into_an_empty_folder_asks_nothing() {
    let (remote, b) = second_machine_with_a_note();
    b.remove("b.md").on_terminal(&["pull", &remote.address]).finish().exits(0);
    assert_eq!(b.files(), remote.files());
}

#[test]
fn the_plan_lists_the_attachments_and_nothing_else_is_asked() {
    let (remote, a) = unsynced_note();
    a.write(".obsidian/app.json", "{}").write("cat.png", "cat");
    let run = a.on_terminal(&["push", &remote.address]).answer(GO_AHEAD, "y").finish().exits(0);
    run.says("2 files will go");
    let b = remote.world.machine("b");
    b.on_terminal(&["pull", &remote.address]).finish().exits(0);
    assert_eq!(b.files(), files(&[("a.md", "a\n"), ("cat.png", "cat")]));
}
