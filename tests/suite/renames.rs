//! Renames of files and folders, with edits on either side.

use memsync::Side;
use memsync::sync::Direction;
use serde_json::json;

use crate::support::{
    Hooks, Kind, Machine, Moment, NONE, Remote, each_provider, files, in_clean_process, paths, providers_in_turn, token,
};

const ROME: &str = "# Trip\n\nThe train leaves at nine. We stay near the station.\n\n## To do\n\n- Book the museum\n\
    - Ask Ada about the keys\n- Pack the small bag and the camera\n";
const MAP: &str = "- Buy a map\n";
const FOLDER: [(&str, &str); 3] =
    [("trips/oslo.md", "By boat\n"), ("trips/rome.md", ROME), ("trips/far/lima.md", "By air\n")];

fn later(text: &str) -> String {
    text.replace("nine", "ten")
}

/// Syncs them in turn, and checks that all then have these notes, with nothing left to do.
#[track_caller]
fn settle_on(remote: &Remote, machines: &[&Machine], notes: &[(&str, &str)]) {
    for machine in machines.iter().chain(machines) {
        assert_eq!(paths(&machine.report(0, &["sync"])["held"]), NONE);
    }
    for machine in machines {
        assert_eq!(machine.files(), files(notes));
    }
    assert_eq!(remote.files(), files(notes));
}

#[test]
fn a_rename_carries_an_edit() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("rome.md", ROME)]);
        a.rename("rome.md", "trips/italy.md").write("trips/italy.md", later(ROME));
        let change =
            json!([{ "path": "trips/italy.md", "change": "renamed", "from": "rome.md", "also_changed": true }]);
        for (machine, command, pending, done) in [(&a, "push", "to_push", "pushed"), (&b, "pull", "to_pull", "pulled")]
        {
            let status = machine.report(0, &["status"]);
            assert_eq!((&status[pending], paths(&status["held"])), (&change, vec![]));
            machine.ok(&["diff", "rome.md"]).says("from rome.md").says("+The train leaves at ten").hides("+- Book");
            machine.ok(&[command, "--dry-run"]).says("rome.md -> trips/italy.md, and changed");
            assert_eq!(machine.report(0, &[command])[done], change);
        }
        b.ok(&["undo"]);
        assert_eq!(b.files(), files(&[("rome.md", ROME)]));
        settle_on(remote, &[&b, &a], &[("trips/italy.md", &later(ROME))]);
    });
}

#[test]
fn a_note_that_is_named_while_it_is_typed_stays_one_note() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("other.md", ROME)]);
        // What it holds when it is last synced as untitled, and when it is first synced under its name.
        for (early, late) in [("", "A pond"), ("A po", "A pond with fish"), ("Bees\n", "# Idea\nBees\nAnd a hive\n")] {
            a.write("Untitled.md", early).ok(&["sync"]);
            b.ok(&["sync"]);
            a.rename("Untitled.md", "Idea.md").write("Idea.md", late).ok(&["sync"]);
            a.append("Idea.md", " and more");
            settle_on(remote, &[&a, &b], &[("Idea.md", &format!("{late} and more")), ("other.md", ROME)]);
            a.remove("Idea.md").ok(&["push", "--delete"]);
            b.ok(&["pull", "--delete"]);
        }
    });
}

#[test]
fn history_leads_through_several_renames_and_a_rewrite() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("rome.md", ROME)]);
        a.rename("rome.md", "italy.md").append("italy.md", MAP).ok(&["push"]);
        a.write("italy.md", "All is off\n").ok(&["push"]);
        a.rename("italy.md", "home.md").append("home.md", "We stay here\n").ok(&["push"]);
        b.ok(&["pull", "--dry-run"]).says("rome.md -> home.md");
        settle_on(remote, &[&b, &a], &[("home.md", "All is off\nWe stay here\n")]);
        for machine in [&a, &b] {
            let log = machine.json(0, &["log", "home.md"])["versions"].take();
            assert_eq!(paths(&log), ["home.md", "home.md", "italy.md", "italy.md", "italy.md", "rome.md"], "{log:#}");
        }
    });
}

#[test]
fn history_does_not_pair_a_note_with_a_later_one_of_its_name() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("Untitled.md", ROME)]);
        a.remove("Untitled.md").ok(&["push", "--delete"]);
        a.write("Untitled.md", "A pond\n").ok(&["push"]);
        a.rename("Untitled.md", "Idea.md").ok(&["push"]);
        assert_eq!(paths(&b.report(0, &["pull"])["held"]), ["Untitled.md"]);
        assert_eq!(b.files(), files(&[("Idea.md", "A pond\n"), ("Untitled.md", ROME)]));
    });
}

#[test]
fn a_rename_meets_an_edit_whoever_is_first_and_whatever_the_command() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("note.md", ROME)]);
        let (mut name, mut text) = ("note.md".to_owned(), ROME.to_owned());
        for (first, second) in [(&a, &b), (&b, &a)] {
            for command in ["push", "pull", "sync"] {
                let (new_name, line) = (format!("x{name}"), format!("- Before {command} of {name}\n"));
                a.rename(&name, &new_name);
                b.append(&name, &line);
                (name, text) = (new_name, text + &line);
                first.ok(&["push"]);
                let (dry, real) = (second.report(0, &[command, "--dry-run"]), second.report(0, &[command]));
                for list in ["pushed", "pulled", "to_push", "to_pull", "held"] {
                    assert_eq!(dry[list], real[list], "{list} of {command}");
                }
                match command {
                    "push" => assert_eq!(remote.files(), files(&[(&name, &text)])),
                    _ => assert_eq!(second.files(), files(&[(&name, &text)])),
                }
                settle_on(remote, &[second, first], &[(&name, &text)]);
            }
        }
    });
}

#[test]
fn edits_of_both_sides_are_merged_at_the_new_path() {
    let ways: [&[&str]; 4] = [
        &["sync", "--merge"],
        &["pull", "--merge"],
        &["resolve", "italy.md", "--merge"],
        &["resolve", "rome.md", "--merge"],
    ];
    let cases = ways.into_iter().flat_map(|way| [(way, true), (way, false)]);
    providers_in_turn(cases, |remote, (way, is_rename_first)| {
        let (a, b) = remote.pair(&[("rome.md", ROME)]);
        a.rename("rome.md", "italy.md").write("italy.md", later(ROME));
        b.append("rome.md", MAP);
        let (first, second) = if is_rename_first { (&a, &b) } else { (&b, &a) };
        first.ok(&["push"]);
        let conflicts = second.report(1, &["status"])["conflicts"].take();
        assert_eq!((paths(&conflicts), &conflicts[0]["kind"]), (vec!["italy.md"], &json!("both_changed")));
        second.ok(way);
        assert_eq!(second.files(), files(&[("italy.md", &(later(ROME) + MAP))]));
        settle_on(remote, &[second, first], &[("italy.md", &(later(ROME) + MAP))]);
        for machine in [&a, &b] {
            let log = machine.json(0, &["log", "italy.md"])["versions"].take();
            let oldest = log.as_array().unwrap().last().unwrap();
            assert_eq!((&oldest["path"], &oldest["size"]), (&json!("rome.md"), &json!(ROME.len())), "{log:#}");
        }
    });
}

#[test]
fn edits_that_collide_are_one_conflict_at_the_new_path() {
    let (mine, theirs) = (later(ROME), ROME.replace("nine", "six"));
    for (command, choice) in [("push", "--mine"), ("pull", "--mine"), ("pull", "--theirs"), ("sync", "--theirs")] {
        for is_rename_first in [true, false] {
            let remote = Remote::new(Kind::Folder);
            let (a, b) = remote.pair(&[("rome.md", ROME)]);
            let (first, second) = if is_rename_first { (&a, &b) } else { (&b, &a) };
            first.write("rome.md", &theirs);
            second.write("rome.md", &mine);
            a.rename("rome.md", "italy.md");
            first.ok(&["push"]);
            for arguments in [&[command, "--dry-run"][..], &[command]] {
                let conflicts = second.report(1, arguments)["conflicts"].take();
                assert_eq!((paths(&conflicts), &conflicts[0]["not_merged"]), (vec!["italy.md"], &json!("edits_meet")));
            }
            second.ok(&["resolve", choice]);
            settle_on(&remote, &[second, first], &[("italy.md", if choice == "--mine" { &mine } else { &theirs })]);
        }
    }
}

#[test]
fn a_file_that_is_moved_on_one_remote_does_not_pass_for_the_edit_that_another_has() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("rome.md", ROME)]);
        a.ok(&["remote", "add", "usb", &remote.world.address("usb")]);
        a.ok(&["push", "usb"]);
        b.write("rome.md", later(ROME)).ok(&["push"]);
        a.rename("rome.md", "italy.md").append("italy.md", MAP).ok(&["push", "usb"]);
        assert_eq!(paths(&a.report(1, &["push"])["conflicts"]), ["italy.md"]);

        a.append("italy.md", "- Go\n").ok(&["push", "usb"]);
        a.run(&["push"]).exits(1);
        let past = remote.world.machine("past");
        past.ok(&["pull", &remote.address, "--at", &jiff::Timestamp::now().to_string()]);
        assert_eq!(past.files(), remote.files());

        a.ok(&["pull", "--merge"]);
        settle_on(remote, &[&a, &b], &[("italy.md", &format!("{}{MAP}- Go\n", later(ROME)))]);
    });
}

#[test]
fn undoing_an_edit_that_arrived_at_the_new_path_does_not_lose_it() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("rome.md", ROME)]);
    b.append("rome.md", MAP).ok(&["push"]);
    a.rename("rome.md", "italy.md").ok(&["pull"]);
    a.ok(&["undo"]);
    assert_eq!(a.files(), files(&[("italy.md", ROME)]));
    a.ok(&["push"]);
    settle_on(&remote, &[&a, &b], &[("italy.md", &format!("{ROME}{MAP}"))]);
}

#[test]
fn a_moved_folder_takes_an_edit_and_a_new_note_along() {
    let cases = [(true, "push"), (true, "sync"), (false, "pull"), (false, "sync")];
    providers_in_turn(cases, |remote, (is_move_first, command)| {
        let (a, b) = remote.pair(&FOLDER);
        a.rename("trips", "old/travel");
        b.append("trips/rome.md", MAP).write("trips/bern.md", "By bus\n").write("trips/near/bonn.md", "On foot\n");
        let (first, second) = if is_move_first { (&a, &b) } else { (&b, &a) };
        first.ok(&["push"]);
        second.ok(&[command]);
        let notes = [
            ("old/travel/bern.md", "By bus\n"),
            ("old/travel/far/lima.md", "By air\n"),
            ("old/travel/near/bonn.md", "On foot\n"),
            ("old/travel/oslo.md", "By boat\n"),
            ("old/travel/rome.md", &format!("{ROME}{MAP}")),
        ];
        settle_on(remote, &[second, first], &notes);
        assert!(!b.has("trips"));
    });
}

#[test]
fn a_new_note_stays_unless_its_whole_folder_has_moved() {
    let moves: [fn(&Machine) -> &Machine; 4] = [
        |a| a.rename("trips/oslo.md", "new/oslo.md").rename("trips/rome.md", "new/rome.md"),
        |a| a.rename("trips/oslo.md", "north/oslo.md").rename("trips", "south"),
        |a| {
            a.rename("trips/oslo.md", "done/oslo.md")
                .rename("trips/rome.md", "done/rome.md")
                .rename("trips/far", "done/far")
        },
        |a| a.rename("trips", "new").write("new/bern.md", "Another text\n"),
    ];
    for (number, make_move) in moves.into_iter().enumerate() {
        let (a, b) = Remote::new(Kind::Folder).pair(&[&FOLDER[..], &[("done/paris.md", "Long ago\n")]].concat());
        make_move(&a).ok(&["push"]);
        b.write("trips/bern.md", "By bus\n").ok(&["sync"]);
        assert!(b.has("trips/bern.md"), "move {number}");
    }
}

#[test]
fn in_doubt_it_is_a_held_deletion_and_a_new_file() {
    let filled = |name: &str| format!("{ROME}- {name}\n");
    let changes: [&dyn Fn(&Machine); 3] =
        [&|a| _ = a.write("new.md", "Something else\n"), &|a| _ = a.write("new.md", filled("Eve")), &|a| {
            _ = a.write("new.md", filled("Ada") + MAP).write("newer.md", filled("Ada") + "- Go\n")
        }];
    for change in changes {
        let (a, b) = Remote::new(Kind::Folder).pair(&[("ada.md", &filled("Ada")), ("bob.md", &filled("Bob"))]);
        change(a.remove("ada.md"));
        assert_eq!(paths(&a.report(0, &["sync"])["held"]), ["ada.md"]);
        a.ok(&["push", "--delete"]);
        assert_eq!(paths(&b.report(0, &["sync"])["held"]), ["ada.md"]);
        assert_eq!((b.read("ada.md"), b.read("new.md")), (filled("Ada"), a.read("new.md")));
    }
}

#[test]
fn an_edit_does_not_follow_another_copy_of_a_blank_template() {
    let (a, b) = Remote::new(Kind::Folder).pair(&[("template.md", ROME), ("monday.md", ROME)]);
    a.remove("monday.md").write("tuesday.md", ROME).ok(&["push"]);
    assert_eq!(paths(&b.append("monday.md", MAP).report(1, &["sync"])["conflicts"]), ["monday.md"]);
    assert_eq!(b.read("tuesday.md"), ROME);
}

#[test]
fn two_different_renames_keep_both_and_a_taken_path_is_left_alone() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("rome.md", ROME)]);
    a.rename("rome.md", "italy.md").append("italy.md", MAP).ok(&["push"]);
    b.write("italy.md", "Pasta\n");
    let report = b.report(1, &["pull"]);
    assert_eq!([&report["held"], &report["conflicts"]].map(paths), [["rome.md"], ["italy.md"]]);

    b.remove("italy.md").rename("rome.md", "lazio.md").write("lazio.md", later(ROME));
    settle_on(&remote, &[&b, &a], &[("italy.md", &format!("{ROME}{MAP}")), ("lazio.md", &later(ROME))]);
}

#[test]
fn a_rename_that_may_not_travel_moves_nothing() {
    let secret = format!("{ROME}{}\n", token(1));
    let (edited, secret_name) = (later(ROME), format!("{}.md", token(2)));
    let cases: [(&str, &str, &[&str], i32); 4] = [
        ("italy.md", &secret, &["push"], 1),
        (&secret_name, &edited, &["push"], 1),
        ("ignored/italy.md", &edited, &["push"], 0),
        ("italy.md", &edited, &["push", "--only", "rome.md"], 0),
    ];
    for (name, text, command, exit) in cases {
        let remote = Remote::new(Kind::Folder);
        let a = remote.seeded(&[("rome.md", ROME)]);
        a.write(".memsyncignore", "ignored/\n").remove("rome.md").write(name, text);
        assert_eq!(paths(&a.report(exit, command)["held"]), ["rome.md"]);
        assert_eq!(remote.files(), files(&[("rome.md", ROME)]));
    }
}

#[test]
fn what_is_kept_home_does_not_move_to_where_it_travels() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&FOLDER);
    b.ok(&["remote", "add", "team", &remote.world.address("team"), "--only", "shared"]);
    b.write(".memsyncignore", "trips/diary.md\n").write("trips/diary.md", "Mine\n").write("trips/bern.md", "By bus\n");
    a.rename("trips", "shared/trips").ok(&["push"]);
    b.ok(&["pull"]);
    b.ok(&["push", "--all"]);
    assert!(b.has("trips/diary.md") && b.has("trips/bern.md"));
    assert_eq!(remote.world.machine("team").files(), a.files());
}

#[cfg(unix)]
#[test]
fn a_private_edit_stays_private_at_the_new_path() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("rome.md", ROME)]);
    a.rename("rome.md", "italy.md").ok(&["push"]);
    b.append("rome.md", MAP).chmod("rome.md", 0o600).ok(&["push"]);
    assert_eq!(remote.world.machine("remote").mode("italy.md"), 0o600);
}

#[test]
fn a_crash_at_any_write_loses_neither_edit() {
    in_clean_process(|| {
        for (direction, is_rename_first) in
            [Direction::Push, Direction::Pull, Direction::Sync].into_iter().flat_map(|way| [(way, true), (way, false)])
        {
            for writes in 0..4 {
                let remote = Remote::new(Kind::Folder);
                let (a, b) = remote.pair(&FOLDER[..2]);
                a.rename("trips", "travel").append("travel/oslo.md", "At night\n");
                b.append("trips/rome.md", MAP).write("trips/bern.md", "By bus\n");
                let (first, second) = if is_rename_first { (&a, &b) } else { (&b, &a) };
                first.ok(&["push"]);
                let mut moments = 0..writes;
                let crash = move |_: Side, moment| {
                    if moment != Moment::BeforeRead && moments.next().is_none() {
                        Hooks::crash();
                    }
                    Ok(())
                };
                Hooks::new(crash).transfer(second, direction);
                let rome = format!("{ROME}{MAP}");
                let notes = [
                    ("travel/bern.md", "By bus\n"),
                    ("travel/oslo.md", "By boat\nAt night\n"),
                    ("travel/rome.md", &rome),
                ];
                settle_on(&remote, &[second, first], &notes);
            }
        }
    });
}
