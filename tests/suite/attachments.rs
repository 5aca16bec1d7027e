//! Which attachments travel, and what is said of those that do not.

use serde_json::Value;

use crate::support::{Kind, Machine, NONE, Remote, each_provider, files, paths, token};

fn names(remote: &Remote) -> Vec<String> {
    remote.files().into_keys().collect()
}

/// The path and the code of each file that stays behind.
fn left_behind(report: &Value) -> Vec<(&str, &str)> {
    let list = report["left_behind"].as_array().unwrap();
    list.iter().map(|file| (file["path"].as_str().unwrap(), file["code"].as_str().unwrap())).collect()
}

#[track_caller]
fn pushes_in_silence(machine: &Machine) {
    let run = machine.ok(&["-q", "push", "--all"]);
    assert_eq!(run.stdout + &run.stderr, "");
}

#[test]
fn a_vault_arrives_whole_and_a_pasted_picture_reaches_the_other_machine() {
    let vault = [
        ("Board.canvas", r#"{"nodes": [{"file": "files/scan.PDF"}]}"#),
        ("Trips/Rome.md", "![[forum.jpg|300]]"),
        ("files/forum.jpg", "forum"),
        ("files/scan.PDF", "scan"),
        ("files/unlinked.m4a", "sound"),
    ];
    let own = [
        (".obsidian/plugins/p/README.md", "![](icon.png)"),
        (".obsidian/plugins/p/icon.png", "icon"),
        (".thumbnails/forum.png", "small"),
        (".trash/old.png", "old"),
        ("logseq/bak/pages/Rome.md", "backup"),
        ("keys.json", "{}"),
    ];
    each_provider(|remote| {
        let (a, b) = remote.pair(&[&vault[..], &own].concat());
        assert_eq!((remote.files(), b.files()), (files(&vault), files(&vault)));
        b.write("files/pasted.png", "pasted").append("Trips/Rome.md", "![[pasted.png]]").ok(&["push"]);
        a.write("files/new.png", "new").ok(&["sync"]);
        assert_eq!(a.read("files/pasted.png"), "pasted");
        assert_eq!(paths(&b.report(0, &["pull"])["pulled"]), ["files/new.png"]);
    });
}

#[test]
fn outside_a_vault_only_the_attachments_of_synced_notes_travel() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    a.write("a.md", "[[b.canvas]] [key](id.pem)")
        .write("b.canvas", r#"{"nodes": [{"file": "deep.png"}]}"#)
        .write("c.canvas", r#"{"nodes": [{"file": "loose.png"}]}"#)
        .write("Journal/day.md", "![[private.png]]")
        .write(".memsyncignore", "Journal/")
        .write("secret.md", format!("![](held.png) {}", token(1)))
        .write("graph/logseq/config.edn", "{}");
    for path in ["deep.png", "graph/assets/any.png", "held.png", "id.pem", "loose.png", "private.png"] {
        a.write(path, path);
    }
    let report = a.report(1, &["push", &remote.address]);
    assert_eq!(names(&remote), ["a.md", "b.canvas", "deep.png", "graph/assets/any.png"]);
    assert_eq!(paths(&report["left_out"]["unlinked_here"]), ["c.canvas", "held.png", "loose.png", "private.png"]);
    a.ok(&["allow", "secret.md"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["held.png", "secret.md"]);

    remote.edit("stranger.md", "![](private.png)");
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), NONE);
}

#[test]
fn an_attachment_outlives_its_last_link_and_is_renamed_backed_up_and_restored_like_a_note() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "![](x.png)"), ("x.png", "x")]);
    a.write("a.md", "no picture").ok(&["push", "--delete"]);
    assert_eq!(paths(&b.report(0, &["sync", "--delete"])["pulled"]), ["a.md"]);

    b.rename("x.png", "old/y.png").write("other.png", "o").ok(&["push"]).says("x.png -> old/y.png");
    b.ok(&["push", "../usb"]);
    a.ok(&["pull"]);
    let expected = files(&[("a.md", "no picture"), ("old/y.png", "x")]);
    assert_eq!([a.files(), remote.world.machine("usb").files()], [expected.clone(), expected]);

    a.remove("old").ok(&["push", "--delete"]);
    a.ok(&["restore", "old/y.png"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["old/y.png"]);
}

#[test]
fn a_picture_of_a_note_that_one_remote_does_not_carry_stays_off_it() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[
        ("Journal/day.md", "![[private.png]]"),
        ("work/plan.md", "![[logo.png]]"),
        ("work/private.png", "private"),
        ("logo.png", "logo"),
    ]);
    a.ok(&["remote", "add", "work", "../work", "--only", "work"]);
    let report = a.report(0, &["push", "work"]);
    assert_eq!(
        (paths(&report["pushed"]), left_behind(&report)),
        (vec!["work/plan.md"], vec![("logo.png", "not_in_part")])
    );
    pushes_in_silence(&a);
}

#[test]
fn a_note_that_another_machine_excludes_brings_no_picture_along() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "a")]);
    a.ok(&["exclude", "Journal"]);
    b.write("Journal/day.md", "![[private.png]]").write("pictures/private.png", "private").ok(&["push"]);
    assert_eq!(names(&remote), ["a.md"]);
}

#[test]
fn a_picture_that_only_the_journal_shows_goes_where_the_journal_goes_from_both_machines() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "![[both.png]]"), (".obsidian/app.json", "{}")]);
    let usb = remote.world.machine("usb");
    a.ok(&["remote", "add", "usb", "../usb"]);
    let default = a.report(0, &["status"])["remote"]["name"].as_str().unwrap().to_owned();
    a.ok(&["exclude", "Journal", "--remote", &default]);
    a.write("free.png", "free").write("both.png", "both").write("a.png", "a").write("deep.png", "deep");
    a.ok(&["status"]);
    a.write("Journal/a.md", "![[a.png]] ![[both.png]] [[mood.canvas]]");
    a.write("mood.canvas", r#"{"nodes": [{"file": "deep.png"}]}"#).ok(&["push", "--all"]);
    pushes_in_silence(&a);
    a.ok(&["status"]).says("a.png, in Journal/a.md").says("`memsync include a.png`");

    b.write(".obsidian/app.json", "{}").ok(&["pull"]);
    b.ok(&["pull", "../usb"]);
    b.write("Journal/b.md", "![[b.png]]").write("b.png", "b").ok(&["push", "--all"]);
    b.remove("Journal/b.md").write("Journal/.b.md.icloud", "").run(&["push"]).exits(1).says("stay home too");
    assert_eq!(names(&remote), ["a.md", "both.png", "free.png"]);
    assert_eq!((usb.files().len(), usb.read("a.png"), usb.read("b.png")), (9, "a".into(), "b".into()));

    a.ok(&["include", "a.png"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["a.png"]);
}

#[test]
fn ignored_secret_and_unreadable_notes_of_a_vault_keep_pictures_home_and_trash_does_not() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a"), (".obsidian/app.json", "{}")]);
    a.write("secret.md", format!("![[held.png]] {}", token(1))).write("held.png", "held").run(&["push"]).exits(1);
    assert_eq!(names(&remote), ["a.md"]);

    a.remove("secret.md").write(".memsyncignore", "Journal/");
    a.write("Journal/day.md", "![[held.png]] ![[twin.png]]").write("Journal/2026/twin.png", "mine");
    for folder in [".trash", "Journal/node_modules", "Journal/logseq/bak"] {
        a.write(&format!("{folder}/old.md"), "![[free.png]]");
    }
    a.write("free.png", "free").write("files/twin.png", "other");
    a.write("Journal/.night.md.icloud", "")
        .run(&["-q", "push"])
        .exits(1)
        .says("Journal/night.md")
        .says("stay home too");
    assert_eq!(names(&remote), ["a.md"]);
    pushes_in_silence(a.remove("Journal/.night.md.icloud"));
    assert_eq!(names(&remote), ["a.md", "files/twin.png", "free.png"]);
}

#[test]
fn a_picture_that_was_added_to_a_moved_folder_goes_along_with_its_note() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("old/a.md", "a"), ("old/b.md", "b")]);
    b.write("old/c.md", "![](./c.png)").write("old/c.png", "c").ok(&["push"]);
    a.rename("old", "new").ok(&["sync"]);
    assert_eq!(names(&remote), ["new/a.md", "new/b.md", "new/c.md", "new/c.png"]);
    assert_eq!(a.files(), remote.files());
}

#[test]
fn the_other_pictures_of_a_repository_stay_there() {
    let remote = Remote::new(Kind::Git);
    remote.seeded(&[("README.md", "code")]);
    remote.by_hand(|clone| {
        clone.write("docs/a.md", "![](used.png) ![](../logo.png)").write("docs/used.png", "used");
        clone.write("docs/unrelated.png", "unrelated").write("logo.png", "logo");
    });
    let (b, past, address) =
        (remote.world.machine("b"), remote.world.machine("past"), format!("{}#:docs", remote.address));
    b.ok(&["pull", &address]).says("1 attachment on the remote");
    past.ok(&["pull", &address, "--at", "now"]);
    for machine in [&b, &past] {
        assert_eq!(Vec::from_iter(machine.files().into_keys()), ["a.md", "used.png"]);
    }
    b.ok(&["log"]).says("used.png").hides("unrelated.png");
}

#[test]
fn what_a_person_keeps_back_is_said_once_and_listed_by_status() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "![[film.mp4]] ![](scan.pdf) ![[missing.png]]")]);
    a.write("Films/2026/film.mp4", "film").write(".memsyncignore", "Films/");
    a.write("scan.pdf", "scan").write(".gitignore", "*.pdf");
    a.ok(&["-q", "push"]).says("Films/2026/film.mp4, in a.md").says("`memsync include scan.pdf`");
    pushes_in_silence(&a);
    a.ok(&["sync"]).hides("in step");
    let expected = [("Films/2026/film.mp4", "ignored"), ("scan.pdf", "gitignored")];
    assert_eq!(left_behind(&a.report(0, &["status"])), expected);
    assert_eq!(names(&remote), ["a.md"]);
}

#[test]
fn attachments_can_be_turned_off() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "![](x.png) ![](y.png)"), ("x.png", "x"), (".obsidian/app.json", "{}")]);
    a.ok(&["config", "attachments", "false"]);
    pushes_in_silence(a.write("y.png", "y").remove("x.png"));
    a.ok(&["status"]).says("y.png, in a.md").says("config attachments true").hides("in step");
    a.ok(&["push", "--delete"]);
    assert_eq!(names(&remote), ["a.md", "x.png"]);
}

#[cfg(unix)]
#[test]
fn an_embedded_file_that_cannot_travel_is_named_with_its_note() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "![](../out/x.png) ![[y.png]] ![](link.png) ![[t.csv]] ![](.trash/t.png)")]);
    let outside = remote.world.machine("out");
    outside.write("x.png", "x").write("y.png", "y");
    std::os::unix::fs::symlink(&outside.root, a.path("shared")).unwrap();
    std::os::unix::fs::symlink(outside.path("x.png"), a.path("link.png")).unwrap();
    a.write("data/t.csv", "1,2").write(".trash/t.png", "t");
    let full_path = remote.world.address("out/x.png");
    let expected = [
        (".trash/t.png", "never_synced"),
        (&full_path, "outside_folder"),
        ("data/t.csv", "not_an_attachment"),
        ("link.png", "link"),
        ("shared/y.png", "behind_link"),
    ];
    assert_eq!(left_behind(&a.report(0, &["push"])), expected);
    assert_eq!(names(&remote), ["a.md"]);

    std::fs::File::create(a.path("huge.mov")).unwrap().set_len(3 << 30).unwrap();
    a.write("b.md", "![[huge.mov]]").run(&["-q", "push"]).exits(1).says("huge.mov, in b.md");
}
