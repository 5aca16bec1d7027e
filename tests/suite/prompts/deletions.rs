//! The questions about deletions.

use insta::assert_snapshot;

use crate::output::stable;
use crate::support::{Kind, Machine, Remote, files};

const DELETE: &str = "`memsync restore` can undo that. [y/N] ";

fn one_deleted_on_each_side() -> (Remote, Machine) {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("here.md", "1\n"), ("there.md", "2\n"), ("kept.md", "3\n")]);
    a.remove("here.md");
    remote.delete("there.md");
    (remote, a)
}

#[track_caller]
fn assert_both_are_held(remote: &Remote, a: &Machine) {
    assert_eq!(a.files(), files(&[("kept.md", "3\n"), ("there.md", "2\n")]));
    assert_eq!(remote.files(), files(&[("here.md", "1\n"), ("kept.md", "3\n")]));
}

#[test]
fn sync_carries_them_out_on_yes() {
    let (remote, a) = one_deleted_on_each_side();
    let run = a.on_terminal(&["sync"]).answer(DELETE, "y").finish().exits(0);
    assert_eq!(a.files(), files(&[("kept.md", "3\n")]));
    assert_eq!(remote.files(), a.files());
    assert_snapshot!("held_deletions", stable(&run.stdout, &a.world));
}

#[test]
fn enter_means_no_and_edits_still_travel() {
    let (remote, a) = one_deleted_on_each_side();
    a.write("new.md", "4\n").on_terminal(&["sync"]).answer(DELETE, "").finish().exits(0);
    assert_eq!(remote.files(), files(&[("here.md", "1\n"), ("kept.md", "3\n"), ("new.md", "4\n")]));
    assert!(a.has("there.md"));
}

#[test]
fn a_note_that_is_edited_during_the_question_survives_a_yes() {
    let (_remote, a) = one_deleted_on_each_side();
    let mut terminal = a.on_terminal(&["sync"]);
    terminal.wait_for("Delete 1 file here");
    a.write("there.md", "edited meanwhile\n");
    terminal.answer(DELETE, "y").finish().exits(1);
    assert_eq!(a.read("there.md"), "edited meanwhile\n");
}

#[test]
fn ctrl_c_deletes_nothing() {
    let (remote, a) = one_deleted_on_each_side();
    a.on_terminal(&["sync"]).interrupt_at(DELETE);
    assert_both_are_held(&remote, &a);
}

#[test]
fn the_end_of_input_deletes_nothing() {
    let (remote, a) = one_deleted_on_each_side();
    a.on_terminal(&["sync"]).end_input_at(DELETE).exits(1).says("cancelled");
    assert_both_are_held(&remote, &a);
}

#[test]
fn the_yes_option_is_no_yes_to_deletions() {
    let (remote, a) = one_deleted_on_each_side();
    a.on_terminal(&["sync", "--yes"]).finish().exits(0);
    assert_both_are_held(&remote, &a);
}

#[test]
fn push_holds_them_without_asking() {
    let (remote, a) = one_deleted_on_each_side();
    a.on_terminal(&["push"]).finish().exits(0);
    assert_both_are_held(&remote, &a);
}

#[test]
fn a_mass_deletion_is_never_offered() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    for number in 0..12 {
        a.write(&format!("old/{number:02}.md"), number.to_string());
    }
    a.write("kept.md", "kept").ok(&["push", &remote.address]);
    let run = a.remove("old").on_terminal(&["sync"]).finish().exits(1);
    assert_eq!(remote.files().len(), 13);
    assert_snapshot!("mass_deletion", stable(&run.stdout, &a.world));
}

#[test]
fn always_ends_the_question() {
    let (remote, a) = one_deleted_on_each_side();
    a.on_terminal(&["sync"]).answer(DELETE, "always").finish().exits(0).says("`memsync config delete false`");
    a.write("new.md", "4\n").remove("kept.md").on_terminal(&["sync"]).finish().exits(0);
    assert_eq!(remote.files(), files(&[("new.md", "4\n")]));
}

#[test]
fn an_empty_file_goes_unasked() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("Untitled.md", ""), ("kept.md", "3\n")]);
    a.remove("Untitled.md").on_terminal(&["sync"]).finish().exits(0);
    b.on_terminal(&["sync"]).finish().exits(0);
    assert_eq!(b.files(), files(&[("kept.md", "3\n")]));
}
