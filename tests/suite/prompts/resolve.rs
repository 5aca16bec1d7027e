//! Settling conflicts and held deletions step by step.

use insta::assert_snapshot;

use crate::output::stable;
use crate::support::{Kind, Machine, Remote, files, write_script};

const CHOICE: &str = "Your choice [m/t/b/e/s/q]: ";
const WITH_REST: &str = "Your choice [m/t/b/e/r/s/q]: ";
const EDIT_AGAIN: &str = "The markers are still there. Edit again? [Y/n] ";

/// Each of these notes reads "mine" here and "theirs" on the remote.
fn conflicts_in(paths: &[&str]) -> (Remote, Machine) {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&paths.iter().map(|path| (*path, "base\n")).collect::<Vec<_>>());
    for path in paths {
        a.write(path, "mine\n");
        remote.edit(path, "theirs\n");
    }
    (remote, a)
}

/// The script gets the draft as `$1`.
fn with_editor(machine: &Machine, script: &str) -> Machine {
    let editor = machine.world.address("editor");
    write_script(editor.as_ref(), script);
    machine.with("EDITOR", shlex::try_quote(&editor).unwrap().as_ref())
}

#[track_caller]
fn open_conflicts(machine: &Machine) -> Vec<String> {
    crate::support::paths(&machine.report(1, &["status"])["conflicts"]).into_iter().map(String::from).collect()
}

#[test]
fn mine_keeps_this_version_for_the_next_push() {
    let (remote, a) = conflicts_in(&["a.md"]);
    let run = a.on_terminal(&["resolve"]).answer(CHOICE, "m").finish().exits(0);
    a.ok(&["push"]);
    assert_eq!(remote.files(), files(&[("a.md", "mine\n")]));
    assert_snapshot!("resolve_a_conflict", stable(&run.stdout, &a.world));
}

#[test]
fn theirs_takes_the_other_version() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    a.on_terminal(&["resolve"]).answer(CHOICE, "Theirs").finish().exits(0);
    assert_eq!(a.files(), files(&[("a.md", "theirs\n")]));
}

#[test]
fn both_keeps_the_other_version_under_a_new_name() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    a.on_terminal(&["resolve"]).answer(CHOICE, "b").finish().exits(0).says("both kept");
    let mut notes = a.files();
    assert_eq!(notes.remove("a.md").unwrap(), b"mine\n");
    assert_eq!(notes.into_values().collect::<Vec<_>>(), [b"theirs\n"]);
}

#[test]
fn merge_is_offered_where_the_edits_do_not_meet() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "# One\n\nApples\n\n# Two\n\nBread\n")]);
    a.write("a.md", "# One\n\nApples, red\n\n# Two\n\nBread\n");
    remote.edit("a.md", "# One\n\nApples\n\n# Two\n\nBread, brown\n");
    a.on_terminal(&["resolve"]).answer("Your choice [m/t/b/g/a/e/s/q]: ", "g").finish().exits(0);
    assert_eq!(a.read("a.md"), "# One\n\nApples, red\n\n# Two\n\nBread, brown\n");
}

#[test]
fn an_answer_that_is_not_on_offer_is_asked_again() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    let mut terminal = a.on_terminal(&["resolve"]);
    terminal.answer(CHOICE, "x").answer(CHOICE, "").answer(CHOICE, "g").answer(CHOICE, "t").finish().exits(0);
    assert_eq!(a.read("a.md"), "theirs\n");
}

#[test]
fn skip_leaves_one_open_and_goes_on() {
    let (_remote, a) = conflicts_in(&["a.md", "b.md"]);
    a.on_terminal(&["resolve"]).answer(CHOICE, "s").answer(CHOICE, "t").finish().exits(1).says("2 of 2");
    assert_eq!(a.files(), files(&[("a.md", "mine\n"), ("b.md", "theirs\n")]));
    assert_eq!(open_conflicts(&a), ["a.md"]);
}

#[test]
fn quit_keeps_earlier_answers_and_asks_no_more() {
    let (_remote, a) = conflicts_in(&["a.md", "b.md", "c.md"]);
    a.on_terminal(&["resolve"]).answer(CHOICE, "t").answer(WITH_REST, "q").finish().exits(1).hides("3 of 3");
    assert_eq!(a.read("a.md"), "theirs\n");
    assert_eq!(open_conflicts(&a), ["b.md", "c.md"]);
}

#[test]
fn ctrl_c_keeps_earlier_answers() {
    let (_remote, a) = conflicts_in(&["a.md", "b.md"]);
    a.on_terminal(&["resolve"]).answer(CHOICE, "t").interrupt_at(CHOICE);
    assert_eq!(a.files(), files(&[("a.md", "theirs\n"), ("b.md", "mine\n")]));
    assert_eq!(open_conflicts(&a), ["b.md"]);
}

#[test]
fn the_end_of_input_settles_nothing() {
    let (_remote, a) = conflicts_in(&["a.md", "b.md"]);
    a.on_terminal(&["resolve"]).end_input_at(CHOICE).exits(1).says("Nothing was settled.").hides("2 of 2");
    assert_eq!(open_conflicts(&a), ["a.md", "b.md"]);
}

#[test]
fn other_commands_can_run_during_a_question() {
    let (remote, a) = conflicts_in(&["a.md"]);
    let mut terminal = a.on_terminal(&["resolve"]);
    terminal.wait_for("leave the rest for later");
    a.write("b.md", "b\n").run(&["push"]).exits(1);
    terminal.answer(CHOICE, "t").finish().exits(0);
    assert_eq!(remote.files(), files(&[("a.md", "theirs\n"), ("b.md", "b\n")]));
}

#[test]
fn an_answer_does_not_cover_an_edit_made_during_the_question() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    let mut terminal = a.on_terminal(&["resolve"]);
    terminal.wait_for("leave the rest for later");
    a.write("a.md", "edited meanwhile\n");
    terminal.answer(CHOICE, "t").finish().exits(1).says("`memsync diff` shows the versions as they are now");
    assert_eq!(a.read("a.md"), "edited meanwhile\n");
}

#[test]
fn a_held_deletion_is_a_question_too() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a\n"), ("b.md", "b\n")]);
    remote.delete("a.md");
    let run = a.on_terminal(&["resolve"]).answer("Your choice [m/t/a/s/q]: ", "t").finish().exits(0);
    assert_eq!(a.files(), files(&[("b.md", "b\n")]));
    assert_snapshot!("resolve_a_held_deletion", stable(&run.stdout, &a.world));
}

#[test]
fn edit_gives_the_editor_both_versions_and_keeps_what_it_saves() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    let a = with_editor(&a, r#"kept=$(grep -x -e mine -e theirs "$1"); echo "$kept" >"$1""#);
    a.on_terminal(&["resolve"]).answer(CHOICE, "e").finish().exits(0).says("as you edited it");
    assert_eq!(a.files(), files(&[("a.md", "mine\ntheirs\n")]));
}

#[test]
fn markers_that_are_left_in_lead_back_to_the_editor() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    let a = with_editor(&a, r#"if grep -q visited "$1"; then echo done >"$1"; else echo visited >>"$1"; fi"#);
    a.on_terminal(&["resolve"]).answer(CHOICE, "e").answer(EDIT_AGAIN, "").finish().exits(0);
    assert_eq!(a.read("a.md"), "done\n");
}

#[test]
fn markers_never_reach_the_note() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    with_editor(&a, "true").on_terminal(&["resolve"]).answer(CHOICE, "e").answer(EDIT_AGAIN, "n").finish().exits(1);
    assert_eq!(a.files(), files(&[("a.md", "mine\n")]));
}

#[test]
fn an_editor_that_fails_settles_nothing() {
    let (_remote, a) = conflicts_in(&["a.md"]);
    let run = with_editor(&a, "exit 1").on_terminal(&["resolve"]).answer(CHOICE, "e").finish();
    run.exits(1).says("the editor ended without success");
    assert_eq!(a.files(), files(&[("a.md", "mine\n")]));
}

#[test]
fn the_same_for_the_rest_covers_only_questions_of_the_same_kind() {
    let (remote, a) = conflicts_in(&["a.md", "b.md", "d.md"]);
    a.write("c.md", "base\n").run(&["push"]).exits(1);
    remote.delete("c.md");
    let mut terminal = a.on_terminal(&["resolve"]);
    terminal.answer(CHOICE, "t").answer(WITH_REST, "r").answer("Do that for 2 files? [Y/n] ", "n");
    terminal.answer(WITH_REST, "r").answer("[Y/n] ", "").answer("[m/t/a/s/q]: ", "s");
    terminal.finish().exits(0).says("Settled 3 files");
    assert_eq!(
        ["a.md", "b.md", "c.md", "d.md"].map(|path| a.read(path)),
        ["theirs\n", "theirs\n", "base\n", "theirs\n"]
    );
}

#[test]
fn always_merges_from_then_on() {
    let notes = [("a.md", "# One\n\n# Two\n"), ("b.md", "# One\n\n# Two\n")];
    let (a, b) = Remote::new(Kind::Folder).pair(&notes);
    for (path, text) in notes {
        a.write(path, format!("Apples\n\n{text}"));
        b.append(path, "\nBread\n");
    }
    b.ok(&["push"]);
    let run = a.on_terminal(&["resolve"]).answer("/q]: ", "always").answer("[Y/n] ", "").finish().exits(0);
    run.says("keep what is on b").says("`memsync config merge false`").says("Settled 2 files");
    a.ok(&["config", "merge"]).says("true");
}
