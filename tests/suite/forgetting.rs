//! `forget`, checked against every byte that the remote holds.

use memsync::Hash;

use crate::support::{Kind, NONE, Remote, all_files, each_provider, files, paths};

#[track_caller]
fn assert_gone(remote: &Remote, words: &[&str]) {
    let stored = remote.all_bytes();
    assert!(stored.contains("harmless"));
    words.iter().for_each(|word| assert!(!stored.contains(word), "{word} in {stored}"));
}

#[test]
fn a_forgotten_file_leaves_no_trace_and_never_returns() {
    each_provider(|remote| {
        let a = remote.seeded(&[("n.md", "harmless"), ("draft.md", "secret 1"), ("Diary/gone.md", "secret 2")]);
        a.write("draft.md", "secret 3").write("Diary/scan.png", "secret 4").write("Diary/day.md", "![](scan.png)");
        a.remove("Diary/gone.md").ok(&["push", "--delete"]);
        let b = remote.joined("b");
        a.rename("draft.md", "Diary/will.md").write("Diary/scan.png", "secret 5").ok(&["push"]);
        let here = a.files();

        let asked = a.run(&["forget", "Diary"]).exits(1).says("draft.md").says("Nothing was changed");
        assert_eq!(remote.files(), here);
        let answer = a.json(0, &asked.hinted("--yes"));
        assert_eq!(answer["places"][0]["commits_remain"], remote.kind == Kind::Git);
        assert_eq!((a.files(), remote.files()), (here, files(&[("n.md", "harmless")])));
        let words = ["secret", "draft", "gone.md", "will.md", "scan.png"];
        assert_gone(remote, &words);

        // The other machine still has it under its earlier name.
        let report = b.write("Diary/day.md", "secret 6").report(0, &["sync"]);
        assert_eq!(
            [&report["held"], &report["kept_home"]].map(paths),
            [&["Diary/scan.png", "draft.md"][..], &["Diary/day.md"]]
        );
        b.write("n.md", "harmless still").ok(&["sync", "--delete"]);
        b.write("other.md", "other").ok(&["push", "--anyway", "Diary"]);
        assert_gone(remote, &words);
    });
}

#[test]
fn what_a_crossed_compaction_brings_back_goes_with_any_next_push() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "harmless"), ("old.md", "secret")]);
    a.rename("old.md", "new.md").ok(&["push"]);
    let packs = all_files(&a.path("../remote/.memsync-remote/history"));
    a.ok(&["forget", "new.md", "--yes"]);
    for machine in [&b, &a] {
        for (name, bytes) in &packs {
            a.write(&format!("../remote/.memsync-remote/history/{name}"), bytes);
        }
        machine.ok(&["push"]);
        assert_gone(&remote, &["secret", "old.md", "new.md"]);
    }
    assert_eq!(remote.joined("c").ok(&["show", "n.md"]).stdout, "harmless");
}

#[test]
fn an_earlier_name_stays_free_for_other_notes() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("Untitled.md", "harmless, and the first")]);
    a.rename("Untitled.md", "first.md").ok(&["push"]);
    a.write("Untitled.md", "secret").ok(&["push"]);
    // This rename is not even pushed.
    a.rename("Untitled.md", "will.md").ok(&["forget", "will.md", "--yes"]);
    assert_eq!(paths(&a.write("Untitled.md", "the third").report(0, &["push"])["pushed"]), ["Untitled.md"]);
    assert_gone(&remote, &["secret", "will.md"]);
    let b = remote.joined("b");
    b.ok(&["log", "-p", "Untitled.md"]).says("the first").says("the third");
}

#[test]
fn an_unplugged_backup_is_named_and_cleared_later() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    a.write("n.md", "harmless").write("old.md", "secret").ok(&["push", "../first"]);
    a.ok(&["push", &remote.address]);
    a.rename("old.md", "new.md").ok(&["push"]);
    let told = a.rename("../remote", "../away").run(&["forget", "new.md", "--yes"]).exits(3).says("cannot reach");
    a.rename("../away", "../remote").ok(&told.hinted("--yes"));
    assert_gone(&remote, &["secret", "old.md"]);
    assert_eq!(paths(&a.report(0, &["push", "folder-2"])["held"]), NONE);
}

#[test]
fn forget_loses_no_edit_and_can_be_lifted() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("n.md", "harmless"), ("d/x.md", "secret"), ("d/y.md", "secret too")]);
    remote.by_hand(|there| _ = there.write("d/x.md", "secret, edited by hand").write("d/code.rs", "not synced"));
    let before = remote.all_bytes();
    a.run(&["forget", "typo.md", "--yes"]).exits(2);
    a.run(&["forget", ".", "--yes"]).exits(2);
    a.ok(&["forget", "d", "--dry-run"]).says("Would take");
    assert_eq!(remote.all_bytes(), before);
    a.ok(&["forget", "d", "--yes"]).says("d/code.rs");
    a.ok(&["show", "d/x.md", "--version", &Hash::of(b"secret, edited by hand").short()]).says("edited by hand");

    // A rename does not get it past the rule.
    let named = b.rename("d/y.md", "y.md").ok(&["-q", "push"]).says("y.md   forgotten by a");
    assert_gone(&remote, &["secret"]);
    b.ok(&named.hinted("--remove"));
    assert_eq!(paths(&b.report(0, &["push"])["pushed"]), ["y.md"]);
    a.ok(&["exclude", "--remove", "d"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["d/x.md", "d/y.md"]);
}

#[test]
fn a_journal_can_leave_one_remote_and_stay_on_another() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "harmless"), ("Journal/1.md", "secret")]);
    a.ok(&["push", "../usb"]);
    a.ok(&["exclude", "Journal", "--remote", "folder"]).says("forget Journal/1.md --remote folder");
    a.ok(&["forget", "Journal", "--remote", "folder", "--yes"]);
    a.write("Journal/1.md", "another secret").ok(&["push", "--all"]);
    assert_gone(&remote, &["secret", "Journal"]);
    assert_eq!(a.read("../usb/Journal/1.md"), "another secret");
}

#[cfg(target_os = "linux")]
#[test]
fn a_person_is_asked_first() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "harmless"), ("x.md", "secret")]);
    a.on_terminal(&["forget", "x.md"]).answer("[y/N] ", "").finish().exits(1).says("nothing was changed");
    assert_eq!(remote.files(), a.files());
    a.on_terminal(&["forget", "x.md"]).answer("[y/N] ", "y").finish().exits(0);
    assert_gone(&remote, &["secret"]);
}
