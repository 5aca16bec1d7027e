//! Files that only a backup carries.

use crate::support::{Kind, Machine, Remote, moment, paths};

const ENTRY: &str = "Journal/x.md";
const PHOTO: &str = "Journal/photos/p.jpg";

/// A machine that keeps its journal off the default remote. Its backup is `usb`.
fn laptop() -> (Remote, Machine) {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    a.write("n.md", "note").write("empty.md", "").write(ENTRY, "![](photos/p.jpg)\n").write(PHOTO, "photo");
    a.ok(&["remote", "add", "main", &remote.address]);
    a.ok(&["remote", "add", "usb", "../usb"]);
    a.ok(&["exclude", "Journal", "--remote", "main"]);
    a.ok(&["push", "--all"]);
    (remote, a)
}

fn second(remote: &Remote) -> Machine {
    let b = remote.joined("b");
    b.ok(&["remote", "add", "usb", "../usb"]);
    b.ok(&["pull", "usb"]);
    b
}

#[test]
fn history_asks_the_backup_for_them_and_for_nothing_else() {
    let (remote, a) = laptop();
    let (good, then) = (a.files(), moment());
    a.write("n.md", "junk").write("empty.md", "junk").write(ENTRY, "junk").ok(&["push", "--all", "--yes"]);
    let b = second(&remote);

    b.rename("../usb", "../unplugged");
    b.ok(&["log", "n.md"]).hides("usb");
    b.ok(&["restore", "n.md", "--at", &then, "--dry-run"]).hides("usb");
    b.ok(&["log", PHOTO]).says("The backup usb could not be asked").hides("lost");
    b.run(&["restore", ".", "--at", &then, "--dry-run"]).says("backup usb").hides("later").hides("no longer kept");
    b.run(&["restore", "p.jpg"]).exits(1).says("Did you mean Journal/photos/p.jpg?");
    b.rename("../unplugged", "../usb");

    b.ok(&["log", PHOTO]).hides("lost").hides("No versions");
    b.ok(&["diff", "--at", &then]).says("-![](photos/p.jpg)");
    assert_eq!(b.ok(&["show", ENTRY, "--at", &then]).stdout.as_bytes(), good[ENTRY]);
    b.ok(&["restore", ENTRY, "--dry-run"]).says("Would restore 1 file");
    b.ok(&["restore", ".", "--at", &then, "--remote", "folder", "--dry-run"]).hides("later");
    b.ok(&["restore", ".", "--at", &then]).hides("later");
    assert_eq!(b.files(), good);

    // To restore an empty version is a choice, and no accident.
    b.ok(&["push", "--all"]).hides("held");
    assert_eq!(remote.files()["empty.md"], b"");
    b.write("n.md", "").ok(&["push"]).says("1 deletion held");
}

#[test]
fn their_changes_are_named_until_the_backup_has_them() {
    let (remote, a) = laptop();
    let b = second(&remote);
    b.ok(&["status"]).hides("no synced note links").hides("only the backup");
    for machine in [&a, &b] {
        machine.ok(&["pull", "usb"]);
        machine.append("n.md", "more").append(ENTRY, "more\n").rename("../usb", "../unplugged");
        machine.ok(&["sync"]).says("1 change to push that only the backup usb carries").says("`memsync push usb`");
        machine.ok(&["status"]).says("only the backup").hides("in step");
        assert_eq!(paths(&machine.report(0, &["push"])["backups_behind"]), ["usb"]);
        assert_eq!(machine.ok(&["-q", "push"]).stdout, "");
        machine.rename("../unplugged", "../usb").ok(&["push", "--all"]).hides("only the backup");
        machine.ok(&["status"]).hides("only the backup");
        b.ok(&["pull"]);
    }
}

#[test]
fn a_conflict_with_the_backup_is_named_as_one() {
    let (remote, a) = laptop();
    let b = second(&remote);
    a.write(ENTRY, "one").ok(&["push", "--all"]);
    b.write(ENTRY, "other").run(&["push", "--all"]).exits(1);
    for command in ["status", "resolve"] {
        b.ok(&[command]).says("1 conflict with the backup usb").says("resolve --remote usb").hides("gives it up");
    }
    b.run(&["resolve", ENTRY, "--mine"]).says("resolve --remote usb");
    b.ok(&["resolve", "--remote", "usb", "--mine"]);
    b.ok(&["status"]).says("`memsync push usb`").hides("gives it up").hides("resolve --remote");
}
