//! How binary attachments are carried and kept.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use memsync::sync::Direction;
use memsync::{Hash, Side};

use crate::support::fake_drive::Fault;
use crate::support::{
    Hooks, Kind, Machine, Moment, Remote, all_files, copy_folder, each_provider, files, in_clean_process, paths,
};

const SIZE: usize = 20_000;

fn picture(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| rng.digit(10)).take(SIZE).collect()
}

fn machine(remote: &Remote, name: &str) -> Machine {
    let machine = remote.world.machine(name);
    machine.write(".memsync/config.toml", "include = [\"*.png\"]\n");
    machine
}

fn pair(remote: &Remote, contents: &[(&str, &str)]) -> (Machine, Machine) {
    let (a, b) = (machine(remote, "a"), machine(remote, "b"));
    contents.iter().for_each(|(path, bytes)| _ = a.write(path, bytes));
    a.ok(&["push", &remote.address]);
    b.ok(&["pull", &remote.address]);
    (a, b)
}

fn short(bytes: &str) -> String {
    Hash::of(bytes.as_bytes()).short()
}

fn database(machine: &Machine) -> rusqlite::Connection {
    rusqlite::Connection::open(machine.path(".memsync/state.db")).unwrap()
}

/// The attachments that memsync has a copy of below `folder`, in order.
fn kept_in(folder: &Path) -> Vec<String> {
    let is_copy = |path: &String| path.ends_with(".attachment") || path.starts_with("incoming/");
    let copies = all_files(folder).into_iter().filter(|(path, _)| is_copy(path));
    let mut kept = Vec::from_iter(copies.map(|(_, bytes)| String::from_utf8(bytes).unwrap()));
    kept.sort();
    kept
}

fn kept_here(machine: &Machine) -> Vec<String> {
    let stored = "SELECT coalesce(sum(size), 0) FROM contents";
    assert!(database(machine).query_row(stored, [], |row| row.get::<_, u32>(0)).unwrap() < SIZE as u32);
    kept_in(&machine.path(".memsync"))
}

#[test]
fn an_attachment_is_kept_only_once_it_is_replaced_or_deleted_and_then_comes_back_anywhere() {
    each_provider(|remote| {
        let [old, new, gone, moved] = [1, 2, 3, 4].map(picture);
        let (a, b) = pair(remote, &[("p.png", &old), ("gone.png", &gone), ("moved.png", &moved)]);
        assert!(kept_here(&a).is_empty() && kept_here(&b).is_empty());
        let (first, then) = (a.files(), remote.moment());

        a.write("p.png", &new).remove("gone.png").rename("moved.png", "d/there.png").ok(&["push", "--delete"]);
        b.ok(&["pull", "--delete"]);
        let mut displaced = [old.clone(), gone.clone()];
        displaced.sort();
        assert!(b.files() == a.files() && kept_here(&a).is_empty() && kept_here(&b) == displaced);
        if remote.kind == Kind::Folder {
            assert!(kept_in(&a.path("../remote")) == displaced);
            assert!(a.packs("../remote").iter().all(|pack| a.path(pack).metadata().unwrap().len() < 2000));
        } else if remote.kind == Kind::Drive {
            let requests = remote.drive().requests();
            assert_eq!(requests.iter().filter(|label| label.ends_with("/copy")).count(), 2);
            // Three in the first pull, and one in the second.
            assert_eq!(requests.iter().filter(|label| *label == "GET /drive/v3/files/ID media").count(), 4);
        }

        let past = remote.world.machine("past");
        past.ok(&["pull", &remote.address, "--at", &then, "--only", "*"]);
        assert!(past.files() == first);
        assert!(a.ok(&["show", "p.png", "--version", &short(&old)]).stdout == old);
        a.remove("p.png").ok(&["restore", "p.png", "gone.png"]);
        assert!(a.read("p.png") == new && a.read("gone.png") == gone && kept_here(&a).is_empty());
        b.ok(&["undo"]);
        assert!(b.files() == first);
    });
}

#[test]
fn what_was_replaced_here_needs_no_remote_and_a_damaged_copy_does() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair(&remote, &[("p.png", "first")]);
    a.write("p.png", "second").ok(&["push"]);
    b.ok(&["pull"]);
    b.rename("../remote", "../away").write("p.png", "never pushed").ok(&[
        "restore",
        "p.png",
        "--version",
        &short("first"),
    ]);
    assert_eq!(b.read("p.png"), "first");
    b.ok(&["undo"]);
    assert_eq!(b.read("p.png"), "never pushed");

    // The file that the undo replaced waits there for a moment, and would then mend the damage.
    b.remove(".memsync/aside");
    b.write(&format!(".memsync/history/{}.attachment", Hash::of(b"first")), "wrong");
    b.run(&["restore", "p.png", "--version", &short("first")]).exits(1).says("no longer kept");
    b.rename("../away", "../remote").ok(&["restore", "p.png", "--version", &short("first")]);
    assert_eq!(b.read("p.png"), "first");
}

#[test]
fn a_picture_that_only_a_backup_has_comes_back_from_there() {
    let remote = Remote::new(Kind::Folder);
    let a = machine(&remote, "a");
    a.write("n.md", "n").ok(&["push", &remote.address]);
    a.write("p.png", "picture").ok(&["push", "../usb"]);
    a.remove("p.png").ok(&["restore", "p.png"]);
    assert_eq!(a.read("p.png"), "picture");
}

#[cfg(unix)]
#[test]
fn a_picture_from_a_private_folder_stays_private_in_history() {
    let remote = Remote::new(Kind::Folder);
    let a = machine(&remote, "a");
    a.write("n.md", "n").write("diary/p.png", "picture").chmod("diary", 0o700).ok(&["push", &remote.address]);
    a.remove("diary").ok(&["push", "--delete"]);
    assert_eq!(a.mode(&format!("../remote/.memsync-remote/history/{}.attachment", Hash::of(b"picture"))), 0o600);
}

#[test]
fn a_conflict_between_pictures_is_settled_in_every_way_and_the_loser_comes_back() {
    for kind in [Kind::Folder, Kind::Drive] {
        let (remote, names) = (Remote::new(kind), ["mine.png", "theirs.png", "both.png"]);
        let (a, b) = pair(&remote, &names.map(|name| (name, name)));
        for name in names {
            a.write(name, format!("a's {name}"));
            b.write(name, format!("b's {name}"));
        }
        a.ok(&["push"]);
        b.run(&["pull", "--merge"]).exits(1).says("not text");
        assert!(kept_here(&b).is_empty());
        b.run(&["resolve", "mine.png", "--merge"]).exits(1);
        for way in ["mine", "theirs", "both"] {
            b.ok(&["resolve", &format!("{way}.png"), &format!("--{way}")]);
        }
        let mut texts = Vec::from_iter(b.files().into_values().map(|bytes| String::from_utf8(bytes).unwrap()));
        texts.sort();
        assert_eq!(texts, ["a's both.png", "a's theirs.png", "b's both.png", "b's mine.png"]);
        assert_eq!(kept_here(&b), ["a's mine.png", "b's theirs.png"]);
        b.ok(&["push"]);
        assert_eq!(remote.files(), b.files());
        b.ok(&["restore", "theirs.png", "--version", &short("b's theirs.png")]);
    }
}

#[test]
fn a_twin_on_drive_is_downloaded_only_to_be_settled_and_copies_may_be_forbidden() {
    let remote = Remote::new(Kind::Drive);
    let (a, b) = pair(&remote, &[("p.png", "first")]);
    remote.drive().act(|state| state.add("notes", "p.png", "image/png", Some(b"twin")));
    remote.drive().requests();
    a.run(&["pull"]).exits(1);
    assert!(!remote.drive().requests().contains(&"GET /drive/v3/files/ID media".into()));
    a.ok(&["resolve", "p.png", "--theirs"]);
    for _ in 0..2 {
        remote.drive().trap("POST /drive/v3/files/ID/copy", Fault::Refuse(403, "cannotCopyFile"));
    }
    a.ok(&["push"]);
    assert_eq!((remote.files(), remote.drive().clear_traps()), (files(&[("p.png", "twin")]), 0));
    assert_eq!(b.remove("p.png").ok(&["show", "p.png", "--version", &short("first")]).stdout, "first");
}

#[test]
fn a_picture_that_is_edited_on_drive_as_it_is_copied_stays_and_is_kept_under_no_other_name() {
    let remote = Remote::new(Kind::Drive);
    let a = machine(&remote, "a");
    a.write("p.png", "first").ok(&["push", &remote.address]);
    let edit = Fault::Race(Box::new(|state| state.edit("notes/p.png", b"edited there")));
    remote.drive().trap("POST /drive/v3/files/ID/copy", edit);
    assert_eq!(paths(&a.write("p.png", "second").report(1, &["push"])["conflicts"]), ["p.png"]);
    assert_eq!(remote.files(), files(&[("p.png", "edited there")]));
    assert!(remote.drive().act(|state| state.files.values().all(|file| !file.name.ends_with(".attachment"))));
}

#[test]
fn a_picture_that_changes_while_it_is_sent_never_lands_under_the_wrong_hash() {
    in_clean_process(|| {
        each_provider(|remote| {
            let a = machine(remote, "a");
            a.write("n.md", "n").ok(&["push", &remote.address]);
            let (editor, mut edits) = (a.write("p.png", "draft").write("n.md", "note").clone(), 0);
            let hooks = Hooks::new(move |side, moment| {
                if (side, moment, edits) == (Side::There, Moment::BeforeApply, 0) {
                    editor.write("p.png", "final");
                    edits += 1;
                }
                Ok(())
            });
            hooks.transfer(&a, Direction::Push).unwrap();
            assert_eq!(remote.files(), files(&[("n.md", "note"), ("p.png", "final")]));
            a.ok(&["log", "p.png"]).says(&short("final")).hides(&short("draft"));
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_late_write_to_a_replaced_recording_is_a_conflict() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair(&remote, &[("p.png", "first")]);
    let mut open = File::options().append(true).open(b.path("p.png")).unwrap();
    a.write("p.png", "second").ok(&["push"]);
    b.ok(&["pull"]);
    open.write_all(b" and more").unwrap();
    drop(open);
    b.run(&["pull"]).exits(1);
    b.ok(&["resolve", "p.png", "--both"]);
    assert_eq!(b.files(), files(&[("p.png", "second"), ("p (other version).png", "first and more")]));
}

#[test]
fn an_attachment_that_a_killed_run_took_out_still_reaches_history() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair(&remote, &[("p.png", "first")]);
    a.write("p.png", "second").ok(&["push"]);
    let journal = all_files(&a.path("../remote/.memsync-remote/aside")).into_keys().next().unwrap();
    let taken_out = format!("../remote/.~memsync-{}-0.tmp", journal.trim_end_matches(".journal"));
    a.rename(&format!("../remote/.memsync-remote/history/{}.attachment", Hash::of(b"first")), &taken_out);
    a.write("../remote/.~memsync-0123456789abcdef-0.tmp", "half of a third");
    b.ok(&["pull"]);
    assert_eq!((remote.files(), kept_in(&a.path("../remote"))), (a.files(), vec!["first".into()]));
}

#[test]
fn kept_attachments_go_when_their_time_is_over_unless_a_version_still_names_them() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = pair(&remote, &[("p.png", "expires"), ("q.png", "shared"), ("r.png", "shared")]);
    a.write("p.png", "p").write("q.png", "q").ok(&["push"]);
    b.ok(&["pull"]);
    a.write(&format!("../remote/.memsync-remote/history/{}.attachment", Hash::of(b"unnamed")), "unnamed");
    let let_a_year_pass = |machine: &Machine| {
        let (year, two_days_ago) =
            (365 * 86_400_000_i64, jiff::Timestamp::now() - jiff::SignedDuration::from_hours(48));
        let sql = format!(
            "UPDATE versions SET seen = seen - {year}, time = time - {year}; UPDATE runs SET time = time - {year};
            UPDATE meta SET value = '{two_days_ago}' WHERE key = 'pruned' OR key GLOB 'expired *';
            UPDATE meta SET value = replace(value, ':\"2', ':\"1') WHERE key GLOB 'unnamed *'"
        );
        database(machine).execute_batch(&sql).unwrap();
    };
    let_a_year_pass(&a);
    a.write("r.png", "r").ok(&["push"]);
    assert_eq!(kept_in(&a.path("../remote")), ["shared", "unnamed"]);
    let_a_year_pass(&b);
    b.ok(&["pull"]);
    assert_eq!(kept_here(&b), ["shared"]);
    let_a_year_pass(&a);
    a.write("n.md", "n").ok(&["push"]);
    assert_eq!(kept_in(&a.path("../remote")), [""; 0]);
}

#[test]
fn an_attachment_past_the_limit_is_refused_unread() {
    let cases = [(Kind::Folder, 2 << 30, "larger than 2 GiB"), (Kind::Git, 64 << 20, "too much for Git")];
    for (kind, limit, reason) in cases {
        let remote = Remote::new(kind);
        let a = machine(&remote, "a");
        File::create(a.write("n.md", "n").path("film.png")).unwrap().set_len(limit + 1).unwrap();
        let report = a.report(1, &["push", &remote.address]);
        assert_eq!((paths(&report["pushed"]), &report["skipped"][0]["code"]), (vec!["n.md"], &"too_large".into()));
        assert!(report["skipped"][0]["reason"].as_str().unwrap().contains(reason));
    }
}

#[test]
fn packs_that_hold_attachments_still_give_them() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("n.md", "n")]);
    let packs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/packed-attachments");
    copy_folder(&packs, &a.path("../remote/.memsync-remote/history"));
    a.ok(&["include", "*.png"]);
    a.ok(&["restore", "p.png", "--version", &short("first")]);
    assert_eq!(fs::read(a.path("p.png")).unwrap(), b"first");
}
