//! Rules that keep files off a remote, and how the other machines follow them.

use crate::support::{Kind, Machine, NONE, Remote, all_files, paths};

fn rule_objects(machine: &Machine) -> Vec<String> {
    let names = all_files(&machine.path("../remote")).into_keys().filter(|name| name.ends_with(".rules"));
    names.map(|name| format!("../remote/{name}")).collect()
}

#[test]
fn a_journal_goes_to_the_disk_and_never_to_drive() {
    let remote = Remote::new(Kind::Drive);
    let (a, b, disk) = (remote.world.machine("a"), remote.world.machine("b"), remote.world.machine("disk"));
    a.write("Journal/1.md", "private one").write("Journal/trip.md", "for all").write("idea.md", "an idea");
    a.ok(&["remote", "add", "drive", &remote.address]);
    a.ok(&["remote", "add", "usb", "../disk"]);
    a.ok(&["exclude", "Journal/", "--remote", "drive"]);
    a.ok(&["push", "--all"]);

    b.ok(&["pull", &remote.address]);
    b.ok(&["pull", "../disk"]);
    b.write("Journal/2.md", "private two").rename("Journal/trip.md", "trip.md");
    b.rename("idea.md", "Journal/idea.md").append("Journal/idea.md", ", and a private one");
    let report = b.report(0, &["push", "--all"]);
    assert_eq!(paths(&report["kept_home"]), ["Journal/1.md", "Journal/2.md", "Journal/idea.md"]);
    assert_eq!([&report["pushed"], &report["held"]].map(paths), [["trip.md"], ["idea.md"]]);
    assert_eq!(disk.files(), b.files());
    let stored = remote.all_bytes();
    assert!(!stored.contains("private") && !stored.contains("Journal/"), "{stored}");

    // What was written into the journal does not follow a rename out of it.
    a.rename("Journal/1.md", "1.md").ok(&["push", "usb"]);
    b.append("Journal/1.md", " and more").run(&["pull", "folder"]).exits(1);
    assert_eq!(b.read("Journal/1.md"), "private one and more");

    a.remove("1.md").ok(&["sync"]);
    remote.drive().requests();
    a.ok(&["push"]);
    assert_eq!(remote.drive().requests().len(), 2);
    a.write("trip.md", "for all to read").ok(&["push"]);
    assert_eq!(remote.drive().requests().len(), 6);
}

#[test]
fn each_file_is_named_once_and_each_hint_does_what_it_says() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "n"), ("Journal/old.md", "old")]);
    a.ok(&["exclude", "Journal", "*.draft.md"]).says("still there: 1 file");
    b.ok(&["remote", "add", "own", "../own"]);
    b.write("Journal/old.md", "edited").write("Journal/1.md", "1").write("sub/x.draft.md", "x");
    // What a timer prints may never be read.
    assert_eq!(paths(&b.report(0, &["push", "--all", "--notify"])["pushed"]), ["Journal/old.md"]);
    let named = b.inside("sub").ok(&["-q", "push"]).says("Journal/1.md");
    assert_eq!(b.ok(&["-q", "push"]).stdout, "");
    b.ok(&["status"]).hides("in step").says("push --anyway Journal/1.md").says("push own --anyway Journal/1.md");
    b.inside("sub").ok(&named.hinted("--anyway"));
    assert_eq!(remote.files(), b.files());

    b.write("Journal/2.md", "2");
    b.ok(b.ok(&["push"]).hinted("exclude").as_slice());
    b.write("Journal/3.md", "3").ok(&["push"]).hides("Journal");
    b.ok(&["exclude"]).says("Journal   stays off every remote, as a asked").says("Journal   stays off folder\n");
    b.ok(&["exclude", "--remove", "Journal"]);
    assert_eq!(paths(&b.report(0, &["push"])["pushed"]), ["Journal/2.md", "Journal/3.md"]);
}

#[test]
fn a_rule_that_cannot_be_read_keeps_new_files_home() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "n")]);
    a.ok(&["exclude", "Journal"]);
    let object = &rule_objects(&a)[0];
    a.write(object, a.read(object).replace("Journal", "Journey"));
    b.write("Journal/1.md", "private").write("new.md", "new").write("n.md", "edited");
    let report = b.report(1, &["push"]);
    assert_eq!(paths(&report["unreadable_rules"]["files"]), ["Journal/1.md", "new.md"]);
    assert_eq!(paths(&report["pushed"]), ["n.md"]);
    a.ok(&["push"]);
    assert_eq!(paths(&b.report(0, &["push"])["pushed"]), ["new.md"]);

    // What was read once outlives the remote's copy, the state and a reset.
    b.remove(&rule_objects(&a)[0]).remove(".memsync/state.db").ok(&["remote", "reset", "folder"]);
    assert_eq!(paths(&b.report(0, &["push"])["kept_home"]), ["Journal/1.md"]);
}

#[test]
fn a_rule_for_here_or_for_another_part_is_not_shared() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    a.write("shop/n.md", "n").write("shop/big.md", "big").ok(&["exclude", "shop/big.md", "--here"]);
    a.ok(&["exclude", "Journal"]);
    a.ok(&["remote", "add", "team", &remote.address, "--only", "shop"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["shop/n.md"]);
    assert_eq!(rule_objects(&a), NONE);
}

#[test]
fn patterns_are_checked_listed_and_taken_back() {
    let a = Remote::new(Kind::Folder).seeded(&[("n.md", "n"), (".gitignore", "my notes.md"), ("my notes.md", "x")]);
    let config = a.read(".memsync/config.toml");
    a.ok(&["exclude", "x", "--dry-run"]).says("would stay");
    a.ok(&["include", "*.csv", "--dry-run"]).says("would also sync");
    for wrong in ["exclude !x", "exclude {x", "exclude x --remote usb", "exclude --remove x", "include --remove x"] {
        a.run(&Vec::from_iter(wrong.split(' '))).exits(2);
    }
    assert_eq!((a.read(".memsync/config.toml"), rule_objects(&a).len()), (config.clone(), 0));

    a.ok(&["exclude", "data"]);
    a.ok(&a.run(&["include", "data/x.csv"]).exits(2).hinted("--remove"));
    a.ok(&["include", "*.csv", "my notes.md"]);
    assert_eq!(a.ok(&["include"]).stdout, "*.csv\nmy notes.md\n");
    a.ok(&["include", "--remove", "*.csv", "my notes.md"]);
    assert_eq!((a.read(".memsync/config.toml"), a.read(".memsyncignore")), (config, String::new()));
    assert_eq!(rule_objects(&a), NONE);
}

#[test]
fn what_another_machine_included_is_named_with_one_command() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "n")]);
    (0..6).for_each(|number| _ = a.write(&format!("data/{number}.csv"), number.to_string()));
    a.write("Makefile", "all:").ok(&["include", "*.csv", "Makefile"]);
    a.ok(&["push"]);
    remote.edit("by-hand.sh", "x");
    let named = b.ok(&["pull"]).says("data/5.csv").hides("by-hand");
    b.ok(&["pull"]).hides("Makefile");
    b.ok(&named.hinted("include"));
    b.ok(&["pull"]);
    assert_eq!(b.files(), a.files());
}

#[test]
fn an_empty_backup_is_an_error() {
    let a = Remote::new(Kind::Folder).seeded(&[("n.md", "n"), ("Journal/1.md", "1"), (".memsyncignore", "Journal/")]);
    a.ok(&["remote", "add", "usb", "../usb", "--only", "Journal"]);
    a.run(&["push", "usb"]).exits(1).says("is empty").says("exclude Journal --remote NAME").hides("Saved as");
    a.ok(&["status"]).says("the backup usb was not complete");
    a.ok(&["exclude", "Journal", "--remote", "folder"]);
    a.remove(".memsyncignore").ok(&["push", "--all"]);
    assert!(a.has("../usb/Journal/1.md") && !a.has("../remote/Journal"));
}

#[test]
fn what_was_purged_from_git_goes_back_only_with_yes() {
    let remote = Remote::new(Kind::Git);
    let (a, bare) = (remote.seeded(&[("n.md", "n")]), remote.world.machine("remote.git"));
    let clean = bare.git(&["rev-parse", "HEAD"]);
    a.write("leak.md", "a leak").write("n.md", "n, and a leak").ok(&["push"]);
    bare.git(&["update-ref", "HEAD", &clean]);
    a.ok(&a.run(&["push"]).exits(3).hinted("reset"));
    a.rename("leak.md", "renamed.md").write("new.md", "new").run(&["push", "--yes", "--notify"]).exits(1);
    let named = a.run(&["-q", "sync", "--merge"]).exits(1).says("renamed.md");
    assert!(remote.files().values().all(|bytes| !bytes.ends_with(b"leak")) && remote.files().contains_key("new.md"));
    a.run(&named.hinted("--yes"));
    assert!(remote.files().contains_key("renamed.md"));
}

#[test]
fn a_new_disk_is_filled_by_hand_after_a_reset() {
    let a = Remote::new(Kind::Folder).seeded(&[("n.md", "n")]);
    a.remove("../remote").ok(&["remote", "reset", "folder"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["n.md"]);
    a.remove("../remote").ok(&["remote", "reset", "folder"]);
    assert_eq!(paths(&a.report(1, &["push", "--notify"])["once_there"]), ["n.md"]);
}

#[test]
fn an_excluded_folder_does_not_leave_under_a_new_name() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("d/n.md", "n")]);
    a.write("Journal/1.md", "private ![[me.png]]").write("me.png", "a photo").ok(&["exclude", "Journal"]);
    b.write("Journal/2.md", "private too").ok(&["push"]);
    for machine in [&a, &b] {
        machine.rename("Journal", "Old/Diary").write("d/new.md", "for all");
        for _ in 0..2 {
            machine.run(&["-q", "push", "--yes"]).exits(1).says("`memsync exclude Old --remote folder`");
        }
    }
    assert_eq!(Vec::from_iter(remote.files().into_keys()), ["d/n.md", "d/new.md"]);
    b.ok(&["push", "--anyway", "Old"]);
    a.ok(&["exclude", "Old", "--remote", "folder"]);
    a.ok(&["push"]);
    a.write("Later/3.md", "for all").ok(&["push"]);
    assert_eq!(Vec::from_iter(remote.files().into_keys()), ["Later/3.md", "Old/Diary/2.md", "d/n.md", "d/new.md"]);
}
