//! The past, as a machine sees it that did not make it.

use memsync::Hash;
use serde_json::Value;

use crate::support::{Kind, Machine, Remote, all_files, each_provider, files, paths};

fn column(machine: &Machine, arguments: &[&str], field: &str) -> Vec<Value> {
    let log = machine.json(0, &[&["log"], arguments].concat());
    log["versions"].as_array().unwrap().iter().map(|version| version[field].clone()).collect()
}

#[test]
fn a_second_machine_restores_the_work_that_it_never_pulled() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("n.md", "stale"), ("d/gone.md", "stale too")]);
        a.write("n.md", "a week's work").write("d/gone.md", "edited").ok(&["push"]);
        let friday = remote.moment();
        a.write("n.md", "junk").remove("d").ok(&["push", "--delete"]);
        b.ok(&["pull", "--delete"]);
        let hash = Hash::of(b"a week's work").short();
        for arguments in [&["n.md"][..], &["n.md", "--at", &friday], &["n.md", "--version", &hash]] {
            let restored = &b.json(0, &[&["restore"], arguments].concat())["files"][0];
            assert_eq!((b.read("n.md").as_str(), &restored["machine"]), ("a week's work", &"a".into()));
            assert!(restored["time"].is_string());
            b.ok(&["undo"]);
        }
        b.ok(&["restore", "."]);
        assert_eq!(b.read("d/gone.md"), "edited");
    });
}

#[test]
fn log_says_who_changed_what() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("n.md", "one\n")]);
        a.append("n.md", "two\n").ok(&["push"]);
        a.append("n.md", "three\n").ok(&["push"]);
        b.ok(&["pull"]);
        b.append("n.md", "four\n").ok(&["push"]);
        assert_eq!(column(&b, &["n.md"], "machine"), ["b", "a", "a", "a"]);
        assert_eq!(column(&b, &["n.md"], "action"), ["pushed", "pulled", "committed", "pulled"]);
        assert_eq!(column(&a, &[], "version"), column(&b, &[], "version"));
        assert_eq!(column(&a, &[], "time"), column(&b, &[], "time"));
        b.ok(&["log", "-p", "--limit", "2"]).says(" two\n+three\n").says("+four\n").hides("+two");
    });
}

#[test]
fn history_follows_a_rename() {
    each_provider(|remote| {
        let a = remote.seeded(&[("Untitled.md", "another note")]);
        a.rename("Untitled.md", "other.md").ok(&["push"]);
        a.write("Untitled.md", "first").ok(&["push"]);
        let then = remote.moment();
        a.write("Untitled.md", "second").ok(&["push"]);
        a.rename("Untitled.md", "d/plan.md").ok(&["push"]);
        for machine in [remote.joined("b"), a] {
            assert_eq!(column(&machine, &["d/plan.md"], "path"), ["d/plan.md", "Untitled.md", "Untitled.md"]);
            assert_eq!(machine.ok(&["show", "d/plan.md", "--at", &then]).stdout, "first");
            machine.ok(&["restore", "d/plan.md"]);
            assert_eq!(machine.files(), files(&[("d/plan.md", "first"), ("other.md", "another note")]));
        }
    });
}

#[test]
fn show_prints_the_bytes_and_nothing_else() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    let bytes = b"\xef\xbb\xbfcaf\xe9\r\n\x1b[31m";
    a.write("d/n.md", bytes).ok(&["push", &remote.address]);
    a.write("d/n.md", "later").ok(&["push"]);
    let b = remote.joined("b");
    assert_eq!(b.command(&["show", "d/n.md", "--version", &Hash::of(bytes).short()]).output().unwrap().stdout, bytes);
    assert_eq!(b.json(0, &["show", "d/n.md"])["text"], "later");
    b.run(&["show", "d"]).exits(2).says("is a folder");
    b.run(&["show", "d/n.md", "--at", "2001-01-01"]).exits(1).says("history has nothing");
}

#[test]
fn diff_at_shows_what_has_changed_since() {
    let remote = Remote::new(Kind::Drive);
    let a = remote.seeded(&[("edited.md", "old\n"), ("gone.md", "gone\n"), ("same.md", "same\n")]);
    let then = remote.moment();
    a.write("edited.md", "new\n").remove("gone.md").ok(&["push", "--delete"]);
    let b = remote.joined("b");
    b.write("unsynced.md", "here\n").ok(&["diff", "--at", &then]).says("-old\n+new\n").says("-gone\n").says("+here\n");
    assert_eq!(paths(&b.json(0, &["diff", "--at", &then])["files"]), ["edited.md", "gone.md", "unsynced.md"]);
    b.ok(&["diff", "same.md", "--at", &then]).says("No changes since");
}

#[test]
fn a_dry_run_of_restore_changes_nothing() {
    let a = Remote::new(Kind::Folder).seeded(&[("n.md", "first")]);
    a.write("n.md", "second").ok(&["push"]);
    let before = all_files(&a.world.path(""));
    a.ok(&["restore", "n.md", "--dry-run"]).says("Would restore 1 file");
    a.ok(&["restore", "n.md", "--dry-run", "--to", "../copy"]).says("Would write 1 file");
    assert!(before == all_files(&a.world.path("")) && !a.has("../copy"));
}

#[test]
fn a_mistyped_path_is_an_error_with_the_near_match() {
    let a = Remote::new(Kind::Folder).seeded(&[("trips/journal.md", "j")]);
    for typed in ["trips/jornal.md", "Journal.md", "trips/journal"] {
        a.run(&["log", typed]).exits(2).says("Did you mean trips/journal.md?");
    }
    a.write("new.md", "n").ok(&["log", "new.md"]).says("No versions yet");
}

#[test]
fn a_weekday_is_the_last_one_before_today() {
    let a = Remote::new(Kind::Folder).seeded(&[("n.md", "n")]);
    let today = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    // Three days back, so that the answer is the same if midnight passes meanwhile.
    let day = today - jiff::Span::new().days(3);
    for typed in ["%A", "last %A", "%a"] {
        a.run(&["restore", "n.md", "--at", &day.strftime(typed).to_string()])
            .exits(1)
            .says(&format!("from {day} 23:59:59"));
    }
}

#[test]
fn this_machines_history_serves_while_the_disk_is_away() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "first")]);
    let then = remote.moment();
    a.write("n.md", "second").ok(&["push"]);
    a.rename("../remote", "../away").ok(&["restore", "n.md", "--at", &then]).says("Only this machine's history");
    assert_eq!(a.read("n.md"), "first");
}

#[test]
fn a_push_that_left_no_pack_keeps_its_time_on_the_machine_that_made_it() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "first"), ("gone.md", "gone")]);
    let earlier = a.packs("../remote");
    b.write("n.md", "second").remove("gone.md").ok(&["push", "--delete"]);
    // Version 0.1 writes no pack, and keeps no ancestry.
    a.packs("../remote").iter().filter(|pack| !earlier.contains(pack)).for_each(|pack| _ = a.remove(pack));
    let state = rusqlite::Connection::open(b.path(".memsync/state.db")).unwrap();
    state.execute_batch("DELETE FROM versions; DELETE FROM packs").unwrap();
    drop(state);
    let then = remote.moment();
    a.ok(&["sync", "--delete"]);

    b.ok(&["restore", ".", "--at", &then, "--to", "../copy"]);
    assert_eq!(all_files(&b.path("../copy")), files(&[("n.md", "second")]));
    let shown: jiff::Timestamp = column(&b, &["n.md"], "time")[0].as_str().unwrap().parse().unwrap();
    assert!(shown < then.parse().unwrap());
}

#[test]
fn a_rename_is_one_line_of_the_log() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("d/a.md", "first"), ("d/b.md", "second"), ("gone.md", "third")]);
        a.rename("d", "e").remove("gone.md").ok(&["push", "--delete"]);
        b.ok(&["pull", "--delete"]);
        for machine in [&a, &b] {
            let mut newest = column(machine, &["-n", "3"], "path");
            newest.sort_by_key(Value::to_string);
            assert_eq!(newest, ["e/a.md", "e/b.md", "gone.md"]);
        }
    });
}
