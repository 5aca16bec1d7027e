//! Backups that nobody watches.

use crate::support::{Kind, Machine, NONE, Remote, Run, each_provider, paths};

fn write_notes(machine: &Machine, numbers: std::ops::Range<usize>) {
    for number in numbers {
        machine.write(
            &format!("{number}.md"),
            format!("# Week {number}\n\nThe boiler was serviced, and the valve is still to do.\n"),
        );
    }
}

fn write_junk(machine: &Machine, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| {
        _ = machine.write(&format!("{number}.md"), "I have left out the rest of this file. ".repeat(3))
    });
}

/// A machine with six notes, a default remote and the backup `usb`.
fn backed_up(remote: &Remote) -> Machine {
    let a = remote.world.machine("a");
    write_notes(&a, 0..6);
    a.ok(&["push", &remote.address]);
    a.ok(&["remote", "add", "usb", "../usb"]);
    a.ok(&["push", "--all"]);
    a
}

#[test]
fn junk_over_most_notes_needs_a_yes_in_either_direction() {
    each_provider(|remote| {
        let a = backed_up(remote);
        let (b, good) = (remote.joined("b"), a.files());
        write_junk(&a, 0..4);
        a.append("5.md", "An ordinary edit.\n").run(&["-q", "push", "--all"]).exits(1).says("4 of 6 notes have lost");
        a.run(&["status"]).exits(1).says("push --yes");
        assert_eq!((&remote.files()["0.md"], a.read("../usb/0.md").as_bytes()), (&good["0.md"], &good["0.md"][..]));
        assert_eq!(a.read("../usb/5.md"), a.read("5.md"));

        a.ok(&["push", "--yes"]);
        assert_eq!(paths(&b.report(1, &["pull"])["gutted"][0]["paths"]), ["0.md", "1.md", "2.md", "3.md"]);
        assert_eq!(b.files()["0.md"], good["0.md"]);
        b.ok(&["pull", "--yes"]);
        assert_eq!(a.files(), b.files());
    });
}

#[test]
fn following_the_hint_brings_the_text_back() {
    let remote = Remote::new(Kind::Folder);
    let a = backed_up(&remote);
    let (good, then) = (a.files(), remote.moment());
    write_junk(&a, 0..6);
    a.run(&["push"]).exits(1).says("`memsync restore . --at now`");
    a.ok(&["restore", ".", "--at", "now"]);
    assert_eq!(a.files(), good);

    // Going back from junk that was pushed is no second accident.
    write_junk(&a, 0..6);
    a.ok(&["push", "--yes"]);
    a.ok(&["restore", ".", "--at", &then]);
    a.ok(&["push"]);
    assert_eq!(remote.files(), good);
}

#[test]
fn ordinary_work_on_many_notes_needs_no_yes() {
    let a = backed_up(&Remote::new(Kind::Folder));
    for (path, bytes) in a.files() {
        a.write(&path, format!("---\ntags: home\n---\n{}", String::from_utf8(bytes).unwrap()).replace('\n', "\r\n"));
    }
    a.ok(&["push"]);
    write_junk(&a, 0..3);
    a.ok(&["push"]);
}

#[test]
fn a_deletion_is_confirmed_once_for_all_backups() {
    each_provider(|remote| {
        let a = backed_up(remote);
        let b = remote.joined("b");
        a.remove("0.md").ok(&["-q", "push", "--all"]).says("1 deletion held");
        assert!(a.has("../usb/0.md"));
        a.ok(&["push", "--delete"]).says("Deleted 1 file from");
        assert_eq!(paths(&b.report(0, &["pull"])["held"]), ["0.md"]);
        b.ok(&["pull", "--delete"]);
        b.remove("1.md").ok(&["push", "--delete"]);
        a.ok(&["pull", "--delete"]).says("Deleted 1 file here");
        assert_eq!(a.ok(&["-q", "push", "--all"]).stdout, "");
        assert_eq!(remote.world.machine("usb").files(), a.files());
    });
}

#[test]
fn a_confirmed_deletion_does_not_cover_a_later_one() {
    let a = backed_up(&Remote::new(Kind::Folder));
    a.remove("0.md").ok(&["push", "--delete"]);
    a.ok(&["restore", "0.md"]);
    assert_eq!(paths(&a.remove("0.md").report(0, &["push", "usb"])["held"]), ["0.md"]);
}

#[test]
fn a_move_out_of_a_backups_part_is_no_confirmed_deletion() {
    let a = Remote::new(Kind::Folder).seeded(&[("journal/a.md", "a")]);
    a.ok(&["remote", "add", "usb", "../usb", "--only", "journal"]);
    a.ok(&["push", "usb"]);
    a.rename("journal/a.md", "a.md").ok(&["push"]);
    assert_eq!(paths(&a.report(0, &["push", "usb"])["held"]), ["journal/a.md"]);
}

#[test]
fn in_step_is_not_said_while_a_backup_fails() {
    let a = backed_up(&Remote::new(Kind::Folder));
    a.rename("../usb", "../unplugged").run(&["sync", "--all"]).exits(3).hides("in step");
    for command in [&["status"][..], &["sync"], &["-q", "push"]] {
        assert!(a.ok(command).hides("in step").stdout.starts_with("The backup usb is failing"));
    }
    assert_eq!(paths(&a.report(0, &["status"])["failing_backups"]), ["usb"]);
    a.rename("../unplugged", "../usb").ok(&["push", "--all"]).hides("failing");
    a.ok(&["status"]).says("Everything is in step");
}

#[test]
fn a_note_that_icloud_has_evicted_is_not_deleted() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("d/x.md", "x")]);
    remote.by_hand(|folder| _ = folder.remove("d/x.md").write("d/.x.md.icloud", "bplist00"));
    let report = a.report(1, &["sync", "--delete"]);
    assert_eq!(
        (paths(&report["skipped"]), paths(&report["pulled"]), a.read("d/x.md")),
        (vec!["d/x.md"], NONE.into(), "x".into())
    );
}

#[test]
fn many_held_deletions_are_summed_up() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    (0..200).for_each(|number| _ = a.write(&format!("d/{number}.md"), number.to_string()));
    a.ok(&["push", &remote.address]);
    a.remove("d").run(&["push"]).exits(1).says("200 deletions held").says("and 150 more");
    a.run(&["sync", "--dry-run"]).exits(1).says("d/99.md");
}

#[test]
fn a_machine_that_is_behind_takes_a_shared_backup_for_no_damage() {
    each_provider(|remote| {
        let [a, b] = ["a", "b"].map(|name| remote.world.machine(name));
        a.write("edited.md", "old").write("moved.md", "moved").write("gone.md", "gone").ok(&["push", "../main"]);
        b.ok(&["pull", "../main"]);
        for machine in [&a, &b] {
            machine.ok(&["remote", "add", "shared", &remote.address]);
            machine.ok(&["push", "--all"]);
        }
        a.write("edited.md", "new")
            .rename("moved.md", "d/moved.md")
            .remove("gone.md")
            .ok(&["push", "--all", "--delete"]);
        b.ok(&["-q", "push", "--all"]).hides("on the backup");
        assert_eq!(remote.files(), a.files());
        remote.edit("edited.md", "rotten");
        b.run(&["-q", "push", "--all"]).exits(1).says("1 file changed or deleted on the backup");
    });
}

/// `MEMSYNC_TEST_NIGHTS=30` makes it a month.
#[cfg(target_os = "linux")]
#[test]
fn nightly_pushes_are_silent_until_the_disk_is_unplugged() {
    let remote = Remote::new(Kind::Folder);
    let logged_out = crate::support::with_fake(&backed_up(&remote), "notify-send");
    let a = logged_out.with("DISPLAY", ":0");
    let nightly = || a.run(&["-q", "push", "--all", "--notify"]);
    for night in 0..crate::support::setting("NIGHTS").unwrap_or(3) {
        a.append("0.md", &format!("Day {night}.\n")).write(&format!("inbox/{night}.md"), format!("Idea {night}.\n"));
        if night > 0 {
            a.rename(&format!("inbox/{}.md", night - 1), &format!("done/{}.md", night - 1));
        }
        if night > 1 {
            a.remove(&format!("done/{}.md", night - 2)).ok(&["push", "--delete"]);
        }
        let run = nightly().exits(0);
        assert_eq!((run.stdout + &run.stderr, remote.world.machine("usb").files()), (String::new(), a.files()));
    }
    assert!(!a.has("../calls"));
    a.rename("../usb", "../unplugged").append("0.md", "One more.\n");
    logged_out.run(&["-q", "push", "--all", "--notify"]).exits(3);
    (0..2).for_each(|_| drop(nightly().exits(3).says("is its disk connected?")));
    assert_eq!((a.read("../calls").lines().count(), remote.files()), (1, a.files()));
}

#[test]
fn going_back_in_time_says_what_it_cannot_do() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a")]);
    let then = remote.moment();
    a.write("a.md", "junk").write("later.md", "junk").ok(&["push"]);
    a.ok(&["restore", ".", "--at", &then]).says("later: 1 file\n  later.md");

    let empty = remote.world.machine("empty");
    follow(&empty, &empty.run(&["pull", &remote.address, "--at", "2020-01-01"]).exits(3), "Hint:", &[]);
    assert!(empty.has("a.md"));
}

/// Runs the commands of the advice after `start`, up to its alternative, with `path` for PATH.
#[track_caller]
fn follow(machine: &Machine, run: &Run, start: &str, path: &[&str]) {
    let output = format!("{}{}", run.stdout, run.stderr);
    let sentence = output.split_once(start).unwrap().1.lines().next().unwrap();
    let sentence = sentence.split(". If").next().unwrap();
    for command in sentence.split('`').skip(1).step_by(2) {
        let words = shlex::split(&command.replace("PATH", &path.join(" "))).unwrap();
        machine.ok(&Vec::from_iter(words[1..].iter().map(String::as_str)));
    }
}

#[test]
fn hints_work_from_a_subfolder_and_undo_damage_on_a_remote() {
    let remote = Remote::new(Kind::Folder);
    let a = backed_up(&remote);
    let (good, inside) = (a.files(), a.inside("sub"));
    (0..5).for_each(|number| _ = a.remove(&format!("{number}.md")));
    follow(&inside, &inside.run(&["push"]).exits(1), "Hint:", &[]);
    write_junk(&a, 0..5);
    follow(&inside, &inside.run(&["push"]).exits(1), "Hint:", &[]);
    assert_eq!(a.files(), good);

    remote.by_hand(|folder| write_junk(folder, 0..4));
    follow(&a, &a.run(&["pull"]).exits(1), "If not,", &["0.md", "1.md", "2.md", "3.md"]);
    remote.edit("5.md", "rotten");
    follow(&a, &a.run(&["doctor", "--verify"]).exits(1), "If a file is damaged,", &["5.md"]);
    assert_eq!((remote.files(), a.files()), (good.clone(), good));

    a.remove("../usb/4.md");
    follow(&a, &a.run(&["push", "usb"]).exits(1), "Hint:", &[]);
    a.ok(&["push", "usb"]);
    assert!(a.has("../usb/4.md"));
}
