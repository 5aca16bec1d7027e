//! Ways in which sync tools have failed their users, each in its smallest form.

use std::fs;
use std::time::{Duration, SystemTime};

use memsync::Side;
use memsync::sync::Direction;

use crate::support::{
    Hooks, Kind, Moment, NONE, Remote, Run, World, copy_folder, each_provider, files, in_clean_process, paths,
};

const THREE: [(&str, &str); 3] = [("a.md", "a"), ("b.md", "b"), ("c.md", "c")];

/// Runs a test for the providers whose remote is a folder on this machine.
fn each_local_provider(test: impl Fn(&Remote)) {
    [Kind::Folder, Kind::Git].into_iter().for_each(|kind| test(&Remote::new(kind)));
}

#[test]
fn an_unmounted_disk_is_an_error_and_gets_nothing() {
    each_local_provider(|remote| {
        let (a, b) = remote.pair(&THREE);
        fs::rename(&b.root, b.world.path("unmounted")).unwrap();
        fs::create_dir(&b.root).unwrap();
        fs::rename(&remote.address, b.world.path("unmounted-remote")).unwrap();
        fs::create_dir(&remote.address).unwrap();
        a.write("d.md", "d");
        for command in ["push", "pull"] {
            b.run(&[command]).exits(2).says("not a memsync workspace").says("disk is connected");
            a.run(&[command, "--delete"]).exits(3).says("is gone");
        }
        assert_eq!(
            (fs::read_dir(&b.root).unwrap().count(), fs::read_dir(&remote.address).unwrap().count(), a.files().len()),
            (0, 0, 4)
        );
    });
}

#[test]
fn deleting_every_note_needs_yes() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&THREE);
        THREE.iter().for_each(|(path, _)| _ = a.remove(path));
        for arguments in [&["push", "--delete"][..], &["pull"], &["status"]] {
            a.run(arguments).exits(1).says("memsync restore");
        }
        assert_eq!(remote.files(), files(&THREE));
        a.ok(&["push", "--delete", "--yes"]);
        b.run(&["pull", "--delete"]).exits(1).says("3 of 3 files are gone");
        assert_eq!((remote.files(), b.files()), (files(&[]), files(&THREE)));
    });
}

#[test]
fn a_replaced_or_restored_remote_gets_no_transfer_until_reset() {
    each_local_provider(|remote| {
        let (a, place) = (remote.seeded(&THREE), std::path::Path::new(&remote.address));
        copy_folder(place, &a.world.path("backup"));
        a.write("a.md", "newer").write("d.md", "d").ok(&["push"]);
        let before = a.files();
        let refused = |cause: &str| {
            for command in ["pull", "push"] {
                a.run(&[command, "--delete"])
                    .exits(3)
                    .says(cause)
                    .says(&format!("memsync remote reset {}", remote.name()));
            }
            assert_eq!(a.files(), before);
        };
        fs::remove_dir_all(place).unwrap();
        remote.world.machine("stranger").write("x.md", "x").ok(&["push", &remote.address]);
        refused(if remote.kind == Kind::Git { "another repository" } else { "not the folder that was synced" });
        fs::remove_dir_all(place).unwrap();
        copy_folder(&a.world.path("backup"), place);
        // Others' pushes do not hide the gap.
        let other = remote.joined("other");
        (0..3).for_each(|round| _ = other.write("other.md", round.to_string()).ok(&["push"]));
        refused(if remote.kind == Kind::Git { "rewritten" } else { "gone back in time" });

        a.ok(&["remote", "reset", remote.name()]);
        let report = a.report(1, &["sync"]);
        assert_eq!(
            [&report["conflicts"], &report["once_there"], &report["pulled"]].map(paths),
            [["a.md"], ["d.md"], ["other.md"]]
        );
        assert_eq!(paths(&a.report(1, &["sync", "--yes"])["pushed"]), ["d.md"]);
    });
}

#[test]
fn never_used_gone_and_unreachable_are_told_apart() {
    each_local_provider(|remote| {
        let a = remote.world.machine("a");
        let kind = |arguments: &[&str]| a.json(3, arguments)["error"]["kind"].take();
        assert_eq!(kind(&["pull", &remote.address]), "never_used");
        assert_eq!(kind(&["push", &remote.address.replace("remote", "mistyped/remote")]), "unreachable");
        assert!(!a.has(".memsync"), "a failed first command leaves no workspace");
        remote.seeded(&THREE);
        if remote.kind == Kind::Git {
            remote.world.machine("remote.git").git(&["update-ref", "-d", "refs/heads/main"]);
            assert_eq!(kind(&["pull"]), "gone");
        }
        fs::remove_dir_all(&remote.address).unwrap();
        assert_eq!(kind(&["push"]), "gone");
    });
}

#[test]
fn ignoring_a_note_does_not_delete_it() {
    each_provider(|remote| {
        let a = remote.seeded(&[("a.md", "a"), ("d/b.md", "b")]);
        a.write(".memsyncignore", "a.md\nd/\n").ok(&["push", "--delete"]);
        assert_eq!(remote.files().len(), 2);
        a.ok(&["status"]).says("but still on").says("  a.md\n  d/b.md");
    });
}

#[test]
fn a_deleted_note_does_not_come_back() {
    each_provider(|remote| {
        let a = remote.seeded(&THREE);
        a.remove("a.md").ok(&["pull"]);
        assert!(!a.has("a.md"));
        a.ok(&["status"]).says("a.md   deleted here").says("memsync push --delete");
    });
}

#[test]
fn an_empty_new_note_conflicts_with_a_written_one() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&THREE);
        a.write("day.md", "text").ok(&["push"]);
        assert_eq!(
            b.write("day.md", "").report(1, &["sync", "--merge", "--delete"])["conflicts"][0]["kind"],
            "both_created"
        );
        assert_eq!((b.read("day.md").as_str(), remote.files()), ("", a.files()));
    });
}

#[test]
fn an_edit_between_plan_and_write_survives() {
    in_clean_process(|| {
        each_provider(|remote| {
            let (a, b) = remote.pair(&THREE);
            a.write("a.md", "theirs").write("new.md", "theirs").write("b.md", "fine").ok(&["push"]);
            let editor = b.clone();
            let race = Hooks::once(Side::Here, Moment::BeforeApply, move || {
                _ = editor.write("a.md", "mine").write("new.md", "mine")
            });
            assert_eq!(race.transfer(&b, Direction::Pull).unwrap().conflicts.len(), 2);
            assert_eq!(b.files(), files(&[("a.md", "mine"), ("new.md", "mine"), ("b.md", "fine"), ("c.md", "c")]));
        });
    });
}

#[test]
fn an_edit_during_the_upload_goes_with_the_next_push() {
    in_clean_process(|| {
        each_provider(|remote| {
            let a = remote.seeded(&THREE);
            let editor = a.write("a.md", "first").clone();
            Hooks::once(Side::There, Moment::BeforeApply, move || _ = editor.write("a.md", "later"))
                .transfer(&a, Direction::Push)
                .unwrap();
            assert_eq!(remote.files()["a.md"], b"first");
            assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["a.md"]);
            assert_eq!(remote.files()["a.md"], b"later");
        });
    });
}

#[test]
fn simultaneous_pushes_all_arrive() {
    each_provider(|remote| {
        let machines: Vec<_> = (0..8).map(|number| remote.world.machine(&format!("m{number}"))).collect();
        // The first round also races to create the remote.
        for round in 0..2 {
            std::thread::scope(|threads| {
                for (number, machine) in machines.iter().enumerate() {
                    threads.spawn(move || {
                        machine
                            .write(&format!("d/{round}-{number}.md"), format!("{round} {number}"))
                            .ok(&["push", &remote.address])
                    });
                }
            });
        }
        assert_eq!(remote.joined("reader").files().len(), 16);
    });
}

#[test]
fn what_a_killed_pull_left_is_never_sent() {
    each_provider(|remote| {
        let a = remote.seeded(&THREE);
        a.ok(&["include", "*"]);
        a.write(".~memsync-0000000000000001-0.tmp", "half of a no")
            .write(".memsync/aside/0000000000000001.journal", "[{\"ind");
        assert_eq!(paths(&a.report(0, &["push"])["pushed"]), NONE);
        assert_eq!((a.files(), remote.files()), (files(&THREE), files(&THREE)));
    });
}

#[test]
fn a_kill_after_the_upload_leaves_a_clean_next_run() {
    in_clean_process(|| {
        each_provider(|remote| {
            let a = remote.seeded(&THREE);
            a.write("a.md", "new").write("d.md", "d");
            assert!(
                Hooks::once(Side::There, Moment::AfterApply, || Hooks::crash()).transfer(&a, Direction::Push).is_none()
            );
            a.ok(&["sync"]).says("Everything is in step");
            assert_eq!(remote.files(), a.files());
        });
    });
}

#[test]
fn locks_left_by_a_killed_git_stop_nothing() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&THREE);
    ["refs/heads/outgoing.lock", "refs/heads/remote.lock", "HEAD.lock", "packed-refs.lock"]
        .iter()
        .for_each(|lock| _ = a.write(&format!(".memsync/git/git/{lock}"), ""));
    a.write("a.md", "new").ok(&["push"]);
    assert_eq!(remote.files(), a.files());
}

#[test]
fn clocks_decide_nothing() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&THREE);
        let stamp = |machine: &crate::support::Machine, name, year: u64| {
            let file = fs::File::options().write(true).open(machine.path(name)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs((year - 1970) * 31_556_952)).unwrap();
        };
        stamp(&a, "a.md", 1970);
        stamp(&b, "a.md", 2050);
        // Long enough for the stat cache to trust what it sees.
        std::thread::sleep(Duration::from_millis(120));
        a.ok(&["sync"]).says("Everything is in step");
        // Windows has no change time to give away an edit that keeps the size and the time.
        stamp(a.write("a.md", "A"), "a.md", if cfg!(windows) { 1971 } else { 1970 });
        assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["a.md"]);
        b.with("TZ", "Etc/GMT-1").ok(&["sync"]);
        assert_eq!(b.read("a.md"), "A");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn two_unicode_forms_are_one_note_or_a_named_clash() {
    each_provider(|remote| {
        let (composed, decomposed) = ("caf\u{e9}/caf\u{e9}.md", "cafe\u{301}/cafe\u{301}.md");
        let (a, b) = (remote.seeded(&[(composed, "1")]), remote.world.machine("b"));
        b.write(decomposed, "1").ok(&["sync", &remote.address]);
        a.write(composed, "2").write("caf\u{e9}/new.md", "n").ok(&["push"]);
        b.ok(&["pull"]);
        assert_eq!(b.files(), files(&[(decomposed, "2"), ("cafe\u{301}/new.md", "n")]));
        for twin in ["cafe\u{301}/caf\u{e9}.md", composed] {
            b.write(twin, "3").run(&["sync", "--delete"]).exits(1).says("has the same name as another");
            b.remove(twin);
        }
        assert_eq!(remote.files(), a.files());
    });
}

#[test]
fn changing_a_folders_case_is_a_rename() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("Notes/a.md", "same"), ("Notes/b.md", "same"), ("Notes/c.md", "other")]);
        let report = a.rename("Notes", "notes").report(0, &["push"]);
        assert!(report["pushed"].as_array().unwrap().iter().all(|change| change["change"] == "renamed"));
        assert_eq!(paths(&b.report(0, &["pull"])["held"]), NONE);
        assert_eq!((b.files(), remote.files()), (a.files(), a.files()));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn odd_names_travel_and_unportable_ones_draw_a_notice() {
    each_provider(|remote| {
        let a = remote.world.machine("a");
        let names = [
            "why?.md",
            "a:b.md",
            "con.air.md",
            "dir./a.md",
            "it's \"so\".md",
            "back\\slash.md",
            "-rf.md",
            "Twin.md",
            "twin.md",
        ];
        names.iter().for_each(|name| _ = a.write(name, name));
        let notices = a.report(0, &["push", &remote.address])["notices"].take();
        assert_eq!(paths(&notices).len(), 7);
        assert!(paths(&notices)[0].starts_with("Twin.md and twin.md") && !notices.to_string().contains("-rf"));
        assert_eq!(remote.joined("b").files(), a.files());
    });
}

#[cfg(unix)]
#[test]
fn the_root_may_be_a_link() {
    each_provider(|remote| {
        let a = remote.world.machine("a");
        std::os::unix::fs::symlink(&a.root, a.world.path("link")).unwrap();
        a.write("a.md", "a");
        let home = remote.world.machine("home");
        home.ok(&["-C", &a.world.address("link"), "push", &remote.address]);
        a.write("a.md", "b").ok(&["push", "--only", &a.world.address("link/a.md")]);
        assert_eq!(remote.files(), files(&[("a.md", "b")]));
    });
}

#[cfg(unix)]
#[test]
fn the_users_git_settings_change_no_byte() {
    let remote = Remote::new(Kind::Git);
    let (home, a) = (remote.world.machine("home"), remote.world.machine("a"));
    crate::support::write_script(&home.path("hooks/pre-push"), "exit 1");
    let settings = "[core]\nautocrlf = true\nexcludesFile = ~/ignore\nattributesFile = ~/attributes\nhooksPath = ~/hooks\n[commit]\ngpgsign = true\n[push]\ngpgSign = true\n[gpg]\nprogram = false\n[user]\nuseConfigOnly = true\n[safe]\nbareRepository = explicit\n";
    home.write(".gitconfig", settings)
        .write("ignore", "CLAUDE.local.md\n")
        .write("attributes", "* text eol=crlf ident\n");
    a.write("CLAUDE.local.md", "a\r\nb\n$Id$\n").write("b.md", "lf\n").ok(&["push", &remote.address]);
    assert_eq!(remote.joined("b").files(), a.files());
    home.remove(".gitconfig");
    assert_eq!(remote.files(), a.files());
}

#[cfg(unix)]
#[test]
fn a_run_from_cron_does_not_wait_for_a_passphrase() {
    let world = World::new();
    crate::support::write_script(&world.path("ssh"), "exec sleep 600");
    let a = world.machine("a").with("GIT_SSH", world.path("ssh"));
    // `output` returns only once no child holds the pipes, and the test runner bounds the time.
    Run::of(&mut a.write("a.md", "a").command(&["push", "git@localhost:notes.git"]))
        .exits(3)
        .says("waiting for a passphrase");
}
