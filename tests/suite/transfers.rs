//! Push, pull, status and diff as a user meets them.

use std::fs;

use crate::support::{Kind, NONE, Remote, World, all_files, copy_folder, each_provider, files, paths};

#[test]
fn a_conflict_reads_like_this() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("MEMORY.md", "# Memory\n")]);
    a.append("MEMORY.md", "- Deploys run on Fridays\n").ok(&["push"]);
    b.append("MEMORY.md", "- The cache is per tenant\n").write("new.md", "new\n");
    let expected = "\
This needs you: 1 conflict. See below.

Pushed 1 file to REMOTE
  new       new.md

1 conflict. Both versions are untouched.
  MEMORY.md   changed here and on a; merges cleanly
    --- before
    +++ here
    @@ -1,1 +1,2 @@
     # Memory
    +- The cache is per tenant
    --- before
    +++ on a
    @@ -1,1 +1,2 @@
     # Memory
    +- Deploys run on Fridays
Hint: `memsync pull --merge` keeps both edits; `memsync resolve` lets you choose.
";
    assert_eq!(b.run(&["push"]).exits(1).stdout.replace(&remote.address, "REMOTE"), expected);
}

#[test]
fn changed_words_stand_out_in_colour_and_long_diffs_are_cut() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "deploys run on Sundays\n"), ("long.md", "0\n"), ("crlf.md", "0\n")]);
    a.write("a.md", "deploys run on Fridays\n")
        .write("long.md", "x\n".repeat(100) + "the end\n")
        .write("crlf.md", "1\n")
        .ok(&["push"]);
    b.write("a.md", "deploys run on Mondays\n").write("long.md", "y\n").write("crlf.md", "1\r\n");
    b.run(&["pull"])
        .exits(1)
        .says("`memsync diff long.md` shows the rest")
        .hides("the end")
        .says("differs only in line endings");
    b.ok(&["diff", "long.md"]).says("+the end").hides("Mondays");
    b.with("CLICOLOR_FORCE", "1").ok(&["diff"]).says("\u{1b}[7m\u{1b}[32mMondays");
    b.run(&["diff", "absent.md"]).exits(2);
}

#[test]
fn each_direction_leaves_the_others_changes_and_says_so() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("a.md", "1"), ("b.md", "2")]);
        a.write("a.md", "a").ok(&["push"]);
        b.write("b.md", "b");
        let status = b.report(0, &["status"]);
        assert_eq!([&status["to_push"], &status["to_pull"]].map(paths), [["b.md"], ["a.md"]]);
        b.ok(&["push"]).says("1 file to pull");
        assert_eq!(b.read("a.md"), "1");
        a.write("c.md", "c").ok(&["pull"]).says("1 file to push");
        assert_eq!(remote.files(), files(&[("a.md", "a"), ("b.md", "b")]));
    });
}

#[test]
fn a_file_and_a_folder_swap_places_only_with_delete() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("x.md", "file"), ("y.md/in.md", "inner")]);
        a.remove("x.md").write("x.md/in.md", "now inner").remove("y.md").write("y.md", "now a file");
        assert_eq!(paths(&a.report(1, &["push"])["conflicts"]), ["x.md", "y.md"]);
        a.ok(&["push", "--delete"]);
        b.run(&["pull"]).exits(1);
        b.ok(&["pull", "--delete"]);
        assert_eq!((b.files(), remote.files()), (a.files(), a.files()));
    });
}

#[test]
fn the_config_can_always_delete() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a"), ("b.md", "b")]);
    a.configure("delete = true");
    a.remove("a.md").ok(&["push"]);
    assert_eq!(remote.files(), files(&[("b.md", "b")]));
}

#[cfg(unix)]
#[test]
fn a_pull_keeps_the_files_mode_and_the_state_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let (a, b) = Remote::new(Kind::Folder).pair(&[("a.md", "1")]);
    fs::set_permissions(b.path("a.md"), fs::Permissions::from_mode(0o640)).unwrap();
    a.write("a.md", "2").ok(&["push"]);
    b.ok(&["pull"]);
    assert_eq!(
        ["a.md", ".memsync"].map(|name| fs::metadata(b.path(name)).unwrap().permissions().mode() & 0o777),
        [0o640, 0o700]
    );
}

#[test]
fn a_sync_clients_conflict_copy_is_a_conflict_on_the_original() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a\n")]);
    remote.edit("a (laptop's conflicted copy 2027-01-01).md", "from the laptop\n");
    a.run(&["sync"]).exits(1).says("a.md   more than one version").says("-from the laptop");
    assert_eq!(a.files(), files(&[("a.md", "a\n")]));
}

#[test]
fn backups_are_pushed_to_and_never_read_unasked() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "a"), ("b.md", "b")]);
    a.ok(&["remote", "add", "usb", "../usb"]);
    a.ok(&["remote", "add", "away", "../absent/disk"]);
    assert_eq!(a.json(3, &["push", "--all"])["reports"].as_array().unwrap().len(), 3);
    a.ok(&["remote", "remove", "away"]);
    let usb = a.world.machine("usb");
    assert_eq!(usb.files(), a.files());
    usb.write("a.md", "tampered").remove("b.md");
    a.ok(&["sync"]);
    a.run(&["push", "--all"]).exits(1).says("2 files changed or deleted on the backup");
    assert_eq!(a.read("a.md"), "a");
    a.ok(&["pull", "usb"]);
    assert_eq!(a.read("a.md"), "tampered");
}

#[test]
fn a_copy_of_a_workspace_needs_yes_and_a_moved_one_does_not() {
    let remote = Remote::new(Kind::Git);
    let (a, copy) = (remote.seeded(&[("a.md", "a")]), remote.world.machine("copy"));
    copy_folder(&a.root, &copy.root);
    copy.write("a.md", "experiment").run(&["push"]).exits(1).says("is a copy of");
    assert_eq!(remote.files(), a.files());
    copy.ok(&["push", "--yes"]);
    copy.write("a.md", "more").ok(&["push"]);
    fs::rename(&a.root, a.world.path("moved")).unwrap();
    a.world.machine("moved").write("b.md", "b").ok(&["sync"]);
    assert_eq!(remote.files(), files(&[("a.md", "more"), ("b.md", "b")]));
}

#[test]
fn without_usable_state_files_are_compared_afresh() {
    each_provider(|remote| {
        let a = remote.seeded(&[("same.md", "s"), ("differs.md", "d"), ("there.md", "t")]);
        a.write("differs.md", "mine")
            .remove("there.md")
            .write("here.md", "h")
            .write(".memsync/state.db", "not a database, but long enough to be read as one");
        let answer = a.json(1, &["sync", "--delete"]);
        let report = &answer["reports"][0];
        assert_eq!(
            [&report["conflicts"], &report["pushed"], &report["pulled"]].map(paths),
            [["differs.md"], ["here.md"], ["there.md"]]
        );
        assert!(answer["warnings"][0].as_str().unwrap().contains("set aside"));
        assert!(all_files(&a.path(".memsync")).values().any(|bytes| bytes.starts_with(b"not a database")));
    });
}

#[test]
fn dangerous_places_and_unknown_words_are_refused() {
    let world = World::new();
    let a = world.machine("a");
    a.write("sub/a.md", "a");
    world.machine("home").run(&["push", &world.address("remote")]).exits(2).says("home folder");
    for (address, cause) in [
        ("./inner", "inside the workspace"),
        ("..", "the workspace is inside it"),
        ("~", "home folder"),
        ("orign", "neither the name"),
    ] {
        a.run(&["push", address]).exits(2).says(cause);
    }
    assert!(!a.has(".memsync"));
    a.ok(&["push", "~/notes"]);
    a.inside("sub").run(&["push", "../../other"]).exits(2).says("the whole workspace");
    assert_eq!(paths(&a.inside("sub").report(0, &["push", "~/notes"])["pushed"]), NONE);
    assert_eq!(a.json(2, &["push", "--frobnicate"])["error"]["kind"], "usage");
}

#[test]
fn runs_in_one_workspace_take_turns() {
    let remote = Remote::new(Kind::Git);
    let a = remote.world.machine("a");
    std::thread::scope(|threads| {
        (0..6).for_each(|number| {
            _ = threads.spawn({
                let (a, remote) = (&a, &remote);
                move || a.write(&format!("{number}.md"), "text").ok(&["sync", "--delete", &remote.address])
            })
        })
    });
    assert_eq!((remote.files(), a.json(0, &["remote", "list"])["remotes"].as_array().unwrap().len()), (a.files(), 1));
}

#[test]
fn a_second_address_is_said_to_be_a_backup_and_can_become_the_default() {
    let a = Remote::new(Kind::Folder).seeded(&[("a.md", "a")]);
    a.world.machine("right").write("b.md", "b");
    a.ok(&["pull", "../right"]).says("memsync remote default folder-2");
    a.ok(&["remote", "remove", "folder"]).says("no default remote");
    a.ok(&["status"]).says("no default remote");
    a.run(&["push"]).exits(2).says("memsync remote default folder-2");
    a.ok(&["remote", "default", "folder-2"]);
    a.ok(&["push"]);
    assert_eq!(a.world.machine("right").files(), a.files());
}
