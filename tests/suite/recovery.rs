//! `log`, `restore`, `undo`, and getting notes back from a Git remote's commits.

use memsync::Hash;

use crate::support::{Kind, NONE, Remote, each_provider, files, moment, paths};

#[test]
fn any_version_comes_back_and_what_it_replaces_is_saved_first() {
    let a = Remote::new(Kind::Folder).seeded(&[("d/a.md", "one")]);
    a.write("d/a.md", "two").ok(&["push"]);
    a.write("d/a.md", "never synced").inside("d").ok(&["restore", "a.md", "--version", &Hash::of(b"one").short()[..5]]);
    assert_eq!(a.read("d/a.md"), "one");
    let log = a.json(0, &["log", "d"]);
    let versions: Vec<_> = log["versions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|version| version["version"].as_str().unwrap().parse().unwrap())
        .collect::<Vec<Hash>>();
    assert_eq!(versions, ["one", "never synced", "two", "one"].map(|text| Hash::of(text.as_bytes())));
    a.ok(&["restore", "d/a.md"]);
    assert_eq!(a.read("d/a.md"), "never synced");
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["d/a.md"]);
    a.run(&["restore", "d/a.md", "--version", "ffff"]).exits(1).says("memsync log d/a.md");
    a.run(&["restore", "d/a.md", "--at", "01/02/2027"]).exits(2).says("write a time like");
}

#[test]
fn a_folder_comes_back_as_it_was_with_its_deleted_files() {
    each_provider(|remote| {
        let a = remote.seeded(&[("d/a.md", "a"), ("d/e/b.md", "b"), ("outside.md", "o")]);
        let then = moment();
        a.write("d/a.md", "later")
            .remove("d/e")
            .write("d/new.md", "n")
            .write("outside.md", "later")
            .ok(&["push", "--delete"]);
        a.ok(&["restore", "d", "--at", &then]);
        assert_eq!(a.files(), files(&[("d/a.md", "a"), ("d/e/b.md", "b"), ("d/new.md", "n"), ("outside.md", "later")]));
    });
}

#[test]
fn a_bare_restore_brings_back_what_is_missing() {
    let notes = [("a.md", "a"), ("d/b.md", "b"), ("d/c.md", "c"), ("e.md", "e")];
    let a = Remote::new(Kind::Folder).seeded(&notes);
    a.remove("d").write("a.md", "").rename("e.md", "f.md").ok(&["restore", "."]);
    a.rename("f.md", "e.md");
    assert_eq!(a.files(), files(&notes));
    a.remove("d").rename("e.md", "f.md").ok(&["push", "--delete"]);
    assert_eq!(paths(&a.json(0, &["restore", "."])["files"]), ["d/b.md", "d/c.md"]);
    a.run(&["restore", "."]).exits(1).says("no file is missing");
    a.remove("a.md").ok(&["push", "--delete"]);
    a.remove("f.md").ok(&["push", "--delete"]);
    a.ok(&["restore", "."]).says("1 file deleted earlier, such as a.md");
    assert_eq!(paths(&a.json(0, &["restore", "."])["files"]), ["a.md"]);
    a.run(&["restore", "typo.md"]).exits(1).says("there is no file typo.md");
}

#[test]
fn undo_takes_back_a_pull_with_its_baselines() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("edit.md", "1"), ("gone.md", "2"), ("old.md", "3"), ("x.md", "4"), ("y.md", "5")]);
        let before = b.files();
        a.write("edit.md", "one")
            .remove("gone.md")
            .rename("old.md", "moved.md")
            .write("new.md", "n")
            .remove("x.md")
            .write("x.md/in.md", "i")
            .ok(&["push", "--delete"]);
        b.ok(&["pull", "--delete"]);
        b.ok(&["undo"]);
        assert_eq!(b.files(), before);
        assert_eq!(paths(&b.report(1, &["push"])["pushed"]), NONE);
        b.ok(&["pull", "--delete"]);
        assert_eq!(b.files(), a.files());
    });
}

#[test]
fn undo_walks_back_through_restore_resolve_and_merge_and_spares_new_edits() {
    let (a, b) = Remote::new(Kind::Git).pair(&[("merge.md", "- 0\n"), ("mine.md", "0"), ("both.md", "0")]);
    a.append("merge.md", "- a\n").write("mine.md", "a").write("both.md", "a").ok(&["push"]);
    b.append("merge.md", "- b\n").write("mine.md", "b").write("both.md", "b");
    let mut states = Vec::new();
    for step in
        [&["pull", "--merge"][..], &["resolve", "mine.md", "--mine"], &["resolve", "--both"], &["restore", "merge.md"]]
    {
        states.push((b.files(), b.run(&["--json", "sync", "--dry-run"]).stdout.matches("\"kind\"").count()));
        b.run(step);
    }
    for state in states.into_iter().rev() {
        b.ok(&["undo"]);
        assert_eq!((b.files(), b.run(&["--json", "sync", "--dry-run"]).stdout.matches("\"kind\"").count()), state);
    }
    // The first pull is next, and all that it brought has been edited.
    (0..2).for_each(|_| drop(b.run(&["undo"]).exits(1).says("has been edited since")));
    assert_eq!(b.read("mine.md"), "b");
}

#[test]
fn undo_keeps_a_copy_whose_own_name_has_been_used_since() {
    let (a, b) = Remote::new(Kind::Folder).pair(&[("n.md", "n")]);
    a.write("x.md/inner.md", "in a folder").ok(&["push"]);
    b.write("x.md", "never pushed").run(&["pull"]).exits(1);
    b.ok(&["resolve", "--both"]);
    b.remove("x.md").write("x.md", "another note").run(&["undo"]).exits(1).says("cannot go back");
    assert_eq!(b.read("x (from this machine).md"), "never pushed");
}

#[test]
fn a_git_remotes_commits_outlive_the_workspace() {
    let remote = Remote::new(Kind::Git);
    let (address, code) = (format!("{}#:my notes", remote.address), remote.world.machine("code"));
    code.git(&["init"]);
    let commit_on = |day: &str| code.with("GIT_COMMITTER_DATE", format!("{day}T12:00:00Z")).commit_all();
    code.write("my notes/a.md", b"\xef\xbb\xbfold\r\n")
        .write("my notes/d/[gone].md", "gone")
        .write("my notes/p.png", "p")
        .write("README.md", "other");
    commit_on("2026-03-01");
    code.write("my notes/a.md", "newer").remove("my notes/d");
    commit_on("2026-03-02");
    code.git(&["clone", "--bare", ".", &remote.address]);

    let past = remote.world.machine("past");
    past.run(&["pull", &address, "--at", "2026-02-28"]).exits(3).says("no history from");
    past.ok(&["pull", &address, "--at", "2026-03-01"]).says("not Markdown: 1 file");
    assert_eq!(
        (past.files(), past.has(".memsync")),
        (files(&[("a.md", "\u{feff}old\r\n"), ("d/[gone].md", "gone")]), false)
    );
    past.run(&["pull", &address, "--at", "2026-03-01"]).exits(2).says("not empty");

    let fresh = remote.world.machine("fresh");
    fresh.ok(&["pull", &address]);
    let old = Hash::of("\u{feff}old\r\n".as_bytes()).short();
    fresh.ok(&["log", "a.md"]).says(&format!("{old}  2026-03-01 12:00:00  Test  on remote"));
    assert_eq!(paths(&fresh.json(0, &["log"])["versions"]), ["a.md", "d/[gone].md", "a.md", "d/[gone].md"]);
    for arguments in [&["a.md", "--version", &old][..], &["d/[gone].md"], &[".", "--at", "2026-03-01 12:00"]] {
        assert!(!paths(&fresh.json(0, &[&["restore"], arguments].concat())["files"]).is_empty());
        assert!(fresh.files().iter().all(|(path, bytes)| past.files()[path] == *bytes || bytes == b"newer"));
        fresh.ok(&["undo"]);
    }
    fresh.ok(&["sync"]).says("Everything is in step");
}

#[test]
fn a_mistake_in_the_remotes_settings_does_not_stop_a_restore() {
    let a = Remote::new(Kind::Folder).seeded(&[("a.md", "first")]);
    a.write("a.md", "second").configure(r#"default = "mistyped""#);
    a.ok(&["restore", "a.md"]);
    assert_eq!(a.read("a.md"), "first");
}
