//! What syncing gains from versions that know their parents.

use memsync::Side;
use memsync::sync::{Direction, Options};

use crate::support::{
    Files, Hooks, Kind, Machine, Moment, NONE, Remote, all_files, copy_folder, each_provider, files, moment, paths,
};

/// Runs a test for each provider, with a folder and then a Git repository as a second remote.
fn each_pair_of_remotes(test: impl Fn(&Remote, &str)) {
    for second in ["../second", "../second.git"] {
        println!("beside {second}");
        each_provider(|remote| test(remote, second));
    }
}

#[test]
fn two_machines_that_take_turns_share_a_backup() {
    each_pair_of_remotes(|remote, backup| {
        let (a, b) = remote.pair(&[("n.md", "start\n")]);
        [&a, &b].iter().for_each(|machine| _ = machine.ok(&["remote", "add", "usb", backup]));
        for (round, machine) in [&a, &b, &a, &b].into_iter().enumerate() {
            machine.ok(&["pull"]);
            machine.write("n.md", format!("round {round}\n")).ok(&["push", "--all"]);
        }
        let c = remote.world.machine("c");
        c.ok(&["pull", backup]);
        assert_eq!(c.read("n.md"), "round 3\n");
    });
}

#[test]
fn a_merge_through_two_remotes_ends() {
    each_pair_of_remotes(|remote, other| {
        let (a, b) = remote.pair(&[("n.md", "- start\n")]);
        for machine in [&a, &b] {
            machine.ok(&["remote", "add", "other", other]);
            machine.ok(&["push", "other"]);
        }
        a.append("n.md", "- from a\n").ok(&["push"]);
        b.append("n.md", "- from b\n").ok(&["push", "other"]);
        for (machine, name) in [(&a, "other"), (&b, remote.name()), (&a, remote.name()), (&b, "other")].repeat(2) {
            machine.ok(&["pull", name, "--merge"]);
            machine.ok(&["push", name]);
        }
        assert_eq!((a.read("n.md").lines().count(), a.files()), (3, b.files()));
    });
}

#[test]
fn a_base_that_this_machine_never_held_is_read_from_the_remote() {
    each_pair_of_remotes(|remote, other| {
        let (a, b) = remote.pair(&[("n.md", "- start\n")]);
        for machine in [&a, &b] {
            machine.ok(&["remote", "add", "other", other]);
            machine.ok(&["push", "other"]);
        }
        a.append("n.md", "- done\n- open\n").ok(&["push", "--all"]);
        let c = remote.joined("c");
        c.append("n.md", "- from c\n").ok(&["push"]);
        a.write("n.md", "- start\n- open\n").ok(&["push", "other"]);
        b.ok(&["pull"]);
        b.ok(&["pull", "other", "--merge"]);
        assert_eq!(b.read("n.md"), "- start\n- open\n- from c\n");
    });
}

/// Each machine has its own copy of one cloud folder, and pushes to it. Then the client lets that of `b` win.
fn cross_pushes(base: &str, [from_a, from_b]: [&str; 2]) -> (Machine, Machine) {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", base)]);
    let path = |name| remote.world.path(name);
    copy_folder(&path("remote"), &path("lagging"));
    a.write("n.md", from_a).ok(&["push"]);
    a.rename("../remote", "../loser").rename("../lagging", "../remote");
    b.write("n.md", from_b).ok(&["push"]);
    for (name, bytes) in all_files(&path("loser")).into_iter().filter(|(name, _)| name != "n.md") {
        a.write(&format!("../remote/{name}"), bytes);
    }
    (a, b)
}

#[test]
fn a_push_that_a_cloud_client_dropped_is_a_conflict() {
    let (a, b) = cross_pushes("# One\n\n# Two\n", ["# One\nfrom a\n\n# Two\n", "# One\n\n# Two\nfrom b\n"]);
    assert_eq!(paths(&a.report(1, &["pull"])["conflicts"]), ["n.md"]);
    a.ok(&["sync", "--merge"]);
    assert_eq!(paths(&b.report(0, &["pull"])["conflicts"]), NONE);
    assert_eq!([a.read("n.md"), b.read("n.md")], ["# One\nfrom a\n\n# Two\nfrom b\n"; 2]);
}

#[test]
fn a_choice_settles_a_crossed_push_for_good() {
    for (choice, text) in [("--mine", "from a"), ("--theirs", "from b")] {
        let (a, b) = cross_pushes("start", ["from a", "from b"]);
        a.run(&["pull"]).exits(1);
        a.ok(&["resolve", "n.md", choice]);
        for machine in [&a, &b, &a] {
            machine.ok(&["sync"]);
            assert_eq!(machine.read("n.md"), text);
        }
    }
}

#[test]
fn a_version_put_back_by_hand_is_an_ordinary_change() {
    each_provider(|remote| {
        let a = remote.seeded(&[("n.md", "first")]);
        a.write("n.md", "second").ok(&["push"]);
        remote.edit("n.md", "first");
        a.ok(&["pull"]);
        assert_eq!(a.read("n.md"), "first");
    });
}

#[test]
fn an_undone_pull_is_no_edit_for_another_remote() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair_with_backup(&remote);
    a.write("n.md", "second").ok(&["push", "--all"]);
    for command in [&["pull"][..], &["pull", "usb"], &["undo"]] {
        b.ok(command);
    }
    b.run(&["push", "usb"]);
    assert_eq!([b.read("n.md"), b.read("../usb/n.md")], ["first", "second"]);
}

/// What a new machine gets for that moment.
fn files_at(remote: &Remote, time: &str) -> Files {
    let new = remote.world.machine("new");
    new.ok(&["pull", &remote.address, "--at", time]);
    new.files()
}

#[test]
fn a_push_that_was_cut_off_keeps_its_time() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "first")]);
    a.write("n.md", "second");
    assert!(Hooks::once(Side::There, Moment::AfterApply, || Hooks::crash()).transfer(&a, Direction::Push).is_none());
    let then = moment();
    a.ok(&["push"]);
    assert_eq!(files_at(&remote, &then), files(&[("n.md", "second")]));
}

#[test]
fn a_push_that_was_cut_off_is_on_record_after_an_undo() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "first"), ("other.md", "first")]);
    b.write("other.md", "second").ok(&["push"]);
    a.write("n.md", "second");
    assert!(Hooks::once(Side::There, Moment::AfterApply, || Hooks::crash()).transfer(&a, Direction::Sync).is_none());
    let then = moment();
    a.ok(&["undo", "--yes"]);
    a.ok(&["sync"]);
    assert_eq!(files_at(&remote, &then), a.files());
}

#[test]
fn a_file_that_comes_back_before_its_deletion_is_on_record_stays_in_history() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "text"), ("other.md", "more")]);
    a.remove("n.md");
    let deleting = Options { delete: Some(true), ..Options::default() };
    let crashing = Hooks::once(Side::There, Moment::AfterApply, || Hooks::crash());
    assert!(crashing.run(&a, |session| session.transfer(&session.remote(None)?, Direction::Push, &deleting)).is_none());
    a.ok(&["pull"]);
    remote.world.machine("other").write("n.md", "text").ok(&["push", &remote.address]);
    a.ok(&["push"]);
    assert_eq!(files_at(&remote, &moment()), files(&[("n.md", "text"), ("other.md", "more")]));
}

#[test]
fn a_pull_that_was_cut_off_puts_no_old_version_on_top() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "first")]);
    b.write("n.md", "second").ok(&["push"]);
    assert!(Hooks::once(Side::Here, Moment::AfterApply, || Hooks::crash()).transfer(&a, Direction::Pull).is_none());
    for text in ["first", "third"] {
        b.write("n.md", text).ok(&["push"]);
    }
    a.ok(&["push"]);
    assert_eq!(files_at(&remote, &moment()), files(&[("n.md", "third")]));
}

#[test]
fn a_push_that_was_seen_not_to_have_landed_dates_nothing() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "first")]);
    a.write("n.md", "second");
    assert!(Hooks::once(Side::There, Moment::BeforeApply, || Hooks::crash()).transfer(&a, Direction::Push).is_none());
    a.ok(&["pull"]);
    let then = moment();
    remote.edit("n.md", "second");
    a.ok(&["push"]);
    assert_eq!(files_at(&remote, &then), files(&[("n.md", "first")]));
}

#[test]
fn a_push_that_did_not_land_is_not_credited_with_another_machines() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "first")]);
    for (machine, moment) in [(&a, Moment::BeforeApply), (&b, Moment::AfterApply)] {
        machine.write("n.md", "second");
        assert!(Hooks::once(Side::There, moment, || Hooks::crash()).transfer(machine, Direction::Push).is_none());
        a.ok(&["pull"]);
    }
    [&a, &b].iter().for_each(|machine| _ = machine.ok(&["push"]));
    assert_eq!(remote.joined("new").json(0, &["log", "n.md"])["versions"][0]["machine"], "b");
}

#[test]
fn a_file_that_is_pushed_before_its_earlier_history_arrives_is_not_taken_for_deleted() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "text"), ("other.md", "more")]);
    a.remove("n.md").ok(&["push", "--delete"]);
    a.rename("../remote/.memsync-remote/history", "../late");
    let b = remote.world.machine("b");
    b.write("n.md", "text").ok(&["push", &remote.address]);
    copy_folder(&a.path("../late"), &a.path("../remote/.memsync-remote/history"));
    b.ok(&["push"]);
    assert_eq!(files_at(&remote, &moment()), files(&[("n.md", "text"), ("other.md", "more")]));
}

#[test]
fn an_older_version_from_another_remote_can_follow_its_own_successor() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    a.write("n.md", "first").write("other.md", "more").ok(&["push", "../elsewhere"]);
    let b = remote.world.machine("b");
    b.ok(&["pull", "../elsewhere"]);
    b.ok(&["remote", "reset", "folder"]);
    a.write("n.md", "second").ok(&["push", &remote.address]);
    remote.delete("n.md");
    b.ok(&["push", &remote.address]);
    assert_eq!(files_at(&remote, &moment()), files(&[("n.md", "first"), ("other.md", "more")]));
}

#[test]
fn an_edit_by_hand_counts_from_when_any_machine_first_saw_it() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "first")]);
    remote.edit("n.md", "second");
    a.ok(&["pull"]);
    let then = moment();
    [&b, &a].iter().for_each(|machine| _ = machine.ok(&["sync"]));
    assert_eq!(files_at(&remote, &then), files(&[("n.md", "second")]));
}

#[test]
fn a_file_that_a_folder_displaced_unseen_is_not_brought_back() {
    let remote = Remote::new(Kind::Folder);
    remote.seeded(&[("n.md", "a file")]).remove("../remote/n.md");
    let b = remote.world.machine("other");
    b.write("n.md/inner.md", "in a folder").ok(&["push", &remote.address]);
    assert_eq!(files_at(&remote, &moment()), b.files());
}

#[test]
fn a_renamed_file_leaves_no_gap_in_another_remote() {
    let (remote, other) = (Remote::new(Kind::Folder), Remote::new(Kind::Folder));
    let a = remote.seeded(&[("old.md", "text"), ("new.md", "an earlier note")]);
    a.ok(&["push", &other.address]);
    let then = moment();
    a.remove("new.md");
    a.ok(&["push", "--delete"]);
    a.rename("old.md", "new.md").ok(&["push"]);
    a.write("old.md", "text").ok(&["push", &other.address]);
    assert_eq!(files_at(&other, &then), files(&[("new.md", "an earlier note"), ("old.md", "text")]));
}

/// Two machines with two remotes, of which the second is called `usb`.
fn pair_with_backup(remote: &Remote) -> (Machine, Machine) {
    let (a, b) = remote.pair(&[("n.md", "first")]);
    for machine in [&a, &b] {
        machine.ok(&["remote", "add", "usb", "../usb"]);
        machine.ok(&["push", "usb"]);
    }
    (a, b)
}

#[test]
fn opposite_choices_do_not_chase_each_other_through_two_remotes() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair_with_backup(&remote);
    a.write("n.md", "from a").ok(&["push"]);
    b.write("n.md", "from b").ok(&["push", "usb"]);
    for (machine, name) in [(&a, "usb"), (&b, remote.name())] {
        machine.run(&["pull", name]).exits(1);
        machine.ok(&["resolve", "n.md", "--mine", "--remote", name]);
        machine.ok(&["push", name]);
    }
    assert_eq!(paths(&a.report(1, &["pull"])["conflicts"]), ["n.md"]);
}

#[test]
fn a_push_from_a_better_base_is_recognised_after_a_crash() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair_with_backup(&remote);
    a.write("n.md", "second").ok(&["push", "--all"]);
    b.ok(&["pull", "usb"]);
    b.write("n.md", "third");
    assert!(Hooks::once(Side::There, Moment::AfterApply, || Hooks::crash()).transfer(&b, Direction::Push).is_none());
    b.write("n.md", "fourth").ok(&["push"]);
}

#[test]
fn a_crossed_push_that_comes_back_after_a_deletion_is_on_record() {
    let (a, b) = cross_pushes("start", ["from a", "from b"]);
    b.remove("n.md");
    b.ok(&["push", "--delete"]);
    a.run(&["pull"]).exits(1);
    a.ok(&["resolve", "n.md", "--mine"]);
    a.ok(&["push"]);
    let new = a.world.machine("new");
    new.ok(&["pull", &a.world.address("remote"), "--at", &moment()]);
    assert_eq!(new.read("n.md"), "from a");
}

#[test]
fn a_rename_that_has_not_left_is_not_on_record() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("old.md", "The heron stands in the shallow water.\n"), ("other.md", "more")]);
    b.rename("old.md", "new.md").append("new.md", "It waits.\n").ok(&["push", "--only", "other.md"]);
    assert_eq!(files_at(&remote, &moment()), a.files());
}

#[test]
fn a_deleted_note_does_not_come_back_through_another_remote() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair_with_backup(&remote);
    a.write("new.md", "text").ok(&["push", "--all"]);
    b.ok(&["pull"]);
    b.remove("new.md");
    b.ok(&["push", "--delete"]);
    b.run(&["pull", "usb"]);
    assert!(!b.has("new.md"));
    b.ok(&["push", "usb", "--delete"]);
    assert!(!b.has("../usb/new.md"));
}

#[test]
fn a_note_that_is_made_again_is_newer_than_its_deletion_on_every_remote() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair_with_backup(&remote);
    a.write("new.md", "text").ok(&["push"]);
    b.ok(&["pull"]);
    a.remove("new.md");
    a.ok(&["push", "--delete"]);
    b.ok(&["pull", "--delete"]);
    a.write("new.md", "text").ok(&["push", "usb"]);
    b.ok(&["pull", "usb"]);
    assert_eq!(b.read("new.md"), "text");
}

#[test]
fn an_edit_that_followed_a_rename_is_not_on_record_under_the_old_name() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair_with_backup(&remote);
    a.rename("n.md", "new.md").ok(&["push"]);
    b.write("n.md", "second").ok(&["push"]);
    b.ok(&["push", "usb"]);
    b.ok(&["sync"]);
    assert_eq!(files_at(&remote, &moment()), files(&[("new.md", "second")]));
}

#[test]
fn a_baseline_that_followed_a_rename_is_not_on_record_under_the_new_name() {
    let (remote, text) = (Remote::new(Kind::Folder), "The heron stands in the shallow water.\n");
    let a = remote.seeded(&[("old.md", text), ("other.md", "more")]);
    a.rename("../remote/old.md", "../remote/new.md").append("../remote/new.md", "It waits.\n");
    a.append("old.md", "It flies off.\n").run(&["pull"]).exits(1);
    let then = moment();
    a.ok(&["resolve", "new.md", "--theirs"]);
    a.ok(&["push"]);
    assert_eq!(files_at(&remote, &then), files(&[("other.md", "more")]));
}
