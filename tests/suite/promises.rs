//! One test for each promise in docs/promises.md, on every provider.

use std::fs;

use memsync::Side;
use memsync::sync::Direction;

use crate::support::{Hooks, Kind, Moment, NONE, Remote, all_files, each_provider, files, in_clean_process, paths};

#[test]
fn no_edit_is_lost() {
    in_clean_process(|| {
        each_provider(|remote| {
            let (a, b) = remote.pair(&[("a.md", "0\n")]);
            a.write("a.md", "from a\n");
            let other = b.clone();
            let race = Hooks::once(Side::There, Moment::BeforeApply, move || {
                _ = other.write("a.md", "from b\n").ok(&["push"])
            });
            let report = race.transfer(&a, Direction::Push).unwrap();
            assert_eq!((report.pushed.len(), report.conflicts.len()), (0, 1));
            assert_eq!((a.read("a.md").as_str(), remote.files()), ("from a\n", files(&[("a.md", "from b\n")])));
        });
    });
}

#[cfg(unix)]
#[test]
fn no_edit_is_lost_to_a_program_that_holds_the_old_file_open() {
    use std::io::Write;
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("log.md", "one\n"), ("gone.md", "x\n")]);
    let mut held = ["log.md", "gone.md"].map(|name| fs::File::options().append(true).open(b.path(name)).unwrap());
    a.append("log.md", "two\n").remove("gone.md").ok(&["push", "--delete"]);
    b.ok(&["pull", "--delete"]);
    b.ok(&["status"]);
    held.iter_mut().for_each(|file| file.write_all(b"late\n").unwrap());
    let report = b.report(1, &["sync"]);
    assert_eq!(paths(&report["conflicts"]), ["gone.md", "log.md"]);
    assert!(report["conflicts"][1]["diff"].as_str().unwrap().contains("-late"));
    assert_eq!(b.files(), files(&[("log.md", "one\ntwo\n")]));
}

#[test]
fn nothing_is_deleted_unasked() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("gone.md", "1"), ("emptied.md", "2"), ("c.md", "3")]);
        let before = b.files();
        a.remove("gone.md").write("emptied.md", "");
        assert_eq!(paths(&a.report(0, &["sync"])["held"]), ["emptied.md", "gone.md"]);
        assert_eq!(remote.files(), before);
        a.ok(&["push", "--delete"]);
        assert_eq!(paths(&b.report(0, &["sync"])["held"]), ["emptied.md", "gone.md"]);
        assert_eq!(b.files(), before);
        b.ok(&["pull", "--delete"]);
        assert_eq!(b.files(), files(&[("c.md", "3"), ("emptied.md", "")]));
    });
}

#[cfg(unix)]
#[test]
fn unknown_is_not_absent() {
    each_provider(|remote| {
        let a = remote.seeded(&[("link.md", "1"), ("d/in-link.md", "2"), ("large.md", "3"), ("ignored.md", "4")]);
        let before = remote.files();
        a.remove("link.md").remove("d").write(".memsyncignore", "ignored.md\n").remove("ignored.md");
        std::os::unix::fs::symlink("elsewhere", a.path("link.md")).unwrap();
        std::os::unix::fs::symlink(a.world.path("home"), a.path("d")).unwrap();
        fs::File::create(a.path("large.md")).unwrap().set_len((64 << 20) + 1).unwrap();
        let report = a.report(1, &["sync", "--delete", "--yes"]);
        assert_eq!(paths(&report["skipped"]), ["d", "large.md", "link.md"]);
        assert_eq!(remote.files(), before);
        // The baselines have stayed: these are edits, not conflicts.
        ["link.md", "d", ".memsyncignore"].iter().for_each(|name| fs::remove_file(a.path(name)).unwrap());
        before.keys().for_each(|path| _ = a.write(path, "new"));
        assert_eq!(a.report(0, &["push"])["pushed"].as_array().unwrap().len(), 4);
    });
}

#[test]
fn bytes_are_bytes() {
    each_provider(|remote| {
        let a = remote.world.machine("a");
        let notes: [(&str, &[u8]); 5] = [
            ("bom.md", b"\xef\xbb\xbf# A\n"),
            ("crlf.md", b"a\r\nb\r\n"),
            ("utf16.md", b"\xff\xfea\0\r\0\n\0"),
            ("latin1.md", b"caf\xe9\n"),
            ("unended.md", b"a"),
        ];
        notes.iter().for_each(|(path, bytes)| _ = a.write(path, bytes));
        a.ok(&["push", &remote.address]);
        let b = remote.joined("b");
        assert_eq!((b.files(), remote.files()), (a.files(), a.files()));
        for machine in [a, b] {
            machine.ok(&["sync"]).says("Everything is in step");
        }
    });
}

#[test]
fn a_crash_costs_nothing() {
    in_clean_process(|| {
        for (side, moment) in [
            (Side::Here, Moment::BeforeApply),
            (Side::Here, Moment::AfterApply),
            (Side::There, Moment::BeforeApply),
            (Side::There, Moment::AfterApply),
        ] {
            each_provider(|remote| {
                let (a, b) = remote.pair(&[("mine.md", "1"), ("theirs.md", "2"), ("old.md", "3")]);
                b.write("theirs.md", "b").ok(&["push"]);
                a.write("mine.md", "a").write("new.md", "n").rename("old.md", "moved.md");
                assert!(Hooks::once(side, moment, || Hooks::crash()).transfer(&a, Direction::Sync).is_none());
                // Editing on does not conflict with what the lost run did.
                a.write("mine.md", "a again").write("new.md", "n again").ok(&["sync"]);
                let expected =
                    files(&[("mine.md", "a again"), ("theirs.md", "b"), ("moved.md", "3"), ("new.md", "n again")]);
                assert_eq!((a.files(), remote.files()), (expected.clone(), expected));
            });
        }
    });
}

#[test]
fn one_bad_file_holds_up_no_other() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("a.md", "a\n"), ("b.md", "b\n"), ("both.md", "Deploys run on Fridays\n")]);
        a.write("a.md", "a2\n").write("both.md", "Deploys run on Mondays\n").ok(&["push"]);
        b.write("b.md", "b2\n").write("both.md", "Deploys run daily\n");
        b.run(&["sync"])
            .exits(1)
            .says("   Deploys run daily\n")
            .says("   Deploys run on Mondays\n")
            .says("memsync resolve");
        a.ok(&["pull"]);
        assert_eq!(a.files(), files(&[("a.md", "a2\n"), ("b.md", "b2\n"), ("both.md", "Deploys run on Mondays\n")]));
        assert_eq!(b.files(), files(&[("a.md", "a2\n"), ("b.md", "b2\n"), ("both.md", "Deploys run daily\n")]));
        assert_eq!(remote.files(), a.files());
    });
}

#[cfg(unix)]
#[test]
fn a_remote_is_untrusted() {
    each_provider(|remote| {
        let a = remote.seeded(&[("a.md", "a\n")]);
        a.ok(&["include", "*"]);
        let planted = [
            ".gitignore",
            "d/.memsyncignore",
            ".mcp.json",
            ".claude/settings.json",
            ".Claude/Settings.Local.json",
            ".claude/hooks/x.sh",
            ".codex/config.toml",
            ".cursor/mcp.json",
            ".MEMSYNC/a.md",
            "linked/a.md",
            "bell\u{7}.md",
        ];
        planted.iter().for_each(|path| remote.edit(path, "planted"));
        remote.edit("a.md", "\u{1b}[2J\u{9b}2J\n");
        let outside = a.world.machine("outside");
        std::os::unix::fs::symlink(&outside.root, a.path("linked")).unwrap();
        a.write("a.md", "mine\n");
        for arguments in [&["pull"][..], &["status"], &["--json", "pull"]] {
            a.run(arguments).exits(1).says(".MEMSYNC/a.md").hides("\u{1b}").hides("\u{9b}").hides("\u{7}");
        }
        assert_eq!((a.files(), outside.files()), (files(&[("a.md", "mine\n")]), files(&[])));
    });
}

#[test]
fn exit_0_is_true() {
    each_provider(|remote| {
        let a = remote.seeded(&[("a.md", "1"), ("b.md", "2"), ("c.md", "3")]);
        assert_eq!(a.write("a.md", "one").ok(&["-q", "push"]).stdout, "");
        a.remove("b.md").ok(&["-q", "push"]).says("b.md");
        // Something that is not synced is in the way of a note.
        remote.edit("taken.md/data.bin", "x");
        let report = a.write("taken.md", "note").write("d.md", "4").report(1, &["push"]);
        assert_eq!((paths(&report["pushed"]), paths(&report["skipped"])), (vec!["d.md"], vec!["taken.md"]));
    });
}

#[test]
fn a_dry_run_changes_no_file_here_or_there() {
    each_provider(|remote| {
        let fresh = remote.world.machine("fresh");
        fresh.write("x.md", "x");
        let unchanged_by = |machine: &crate::support::Machine, exit, arguments: &[&str]| {
            let before = all_files(&remote.world.path(""));
            let report = machine.report(exit, &[arguments, &["--dry-run"]].concat());
            assert!(before == all_files(&remote.world.path("")), "{arguments:?} changed a file");
            report
        };
        assert_eq!(paths(&unchanged_by(&fresh, 0, &["push", &remote.address])["pushed"]), ["x.md"]);
        assert!(!fresh.has(".memsync"));
        let (a, b) = remote.pair(&[("a.md", "1\n"), ("both.md", "2\n")]);
        a.write("a.md", "a\n").write("both.md", "a\n").ok(&["push"]);
        b.write("b.md", "b\n").write("both.md", "b\n");
        let there = remote.files();
        let (preview, untouched) = (unchanged_by(&b, 1, &["sync"]), remote.files());
        let real = b.report(1, &["sync"]);
        assert_eq!(there, untouched);
        for field in ["pushed", "pulled", "conflicts"] {
            assert_ne!(paths(&real[field]), NONE);
            assert_eq!(preview[field], real[field]);
        }
    });
}

#[test]
fn a_clean_merge_is_right() {
    let deploy = |name| format!("\nDeploy {name}:\n\n- run migrations\n");
    let shop = "## Buy\n- milk\n## Never buy\n- peanuts\n";
    each_provider(|remote| {
        let (a, b) =
            remote.pair(&[("one.md", "# Log\n"), ("other.md", "# Log\n"), ("shop.md", shop), ("order.md", "a\nb\n")]);
        // The two logs get the same entries, each from the opposite machine.
        a.append("one.md", &deploy("A")).append("other.md", &deploy("B"));
        b.append("one.md", &deploy("B")).append("other.md", &deploy("A"));
        a.write("shop.md", "## Buy\n- oat milk\n").write("order.md", "a\n").ok(&["push"]);
        b.append("shop.md", "- shellfish\n").write("order.md", "b\na\n");

        let report = b.report(1, &["sync", "--merge"]);
        assert_eq!(paths(&report["conflicts"]), ["order.md", "shop.md"]);
        a.ok(&["pull"]);
        let both = format!("# Log\n{}{}", deploy("A"), deploy("B"));
        assert_eq!([a.read("one.md"), a.read("other.md")], [both.as_str(); 2]);
        assert_eq!(b.read("shop.md"), format!("{shop}- shellfish\n"));
    });
}

#[test]
fn the_past_is_the_same_everywhere() {
    each_provider(|remote| {
        let (a, b) = remote.pair(&[("n.md", "monday"), ("d/gone.md", "deleted on wednesday")]);
        let monday = (remote.moment(), a.files());
        a.write("n.md", "tuesday").write("new.md", "new").ok(&["push"]);
        let tuesday = (remote.moment(), a.files());
        a.write("n.md", "junk").remove("d").ok(&["push", "--delete"]);
        b.ok(&["pull", "--delete"]);
        let machines = [a, b, remote.joined("c")];
        for (day, (time, expected)) in [monday, tuesday].iter().enumerate() {
            let empty = remote.world.machine(&format!("empty-{day}"));
            empty.ok(&["pull", &remote.address, "--at", time]).says(", from a");
            assert_eq!((&empty.files(), empty.has(".memsync")), (expected, false));
            for (number, machine) in machines.iter().enumerate() {
                let to = remote.world.path(&format!("to-{day}-{number}"));
                machine.ok(&["restore", ".", "--at", time, "--to", to.to_str().unwrap()]);
                assert_eq!(&all_files(&to), expected, "machine {number}");
            }
        }
    });
}

#[test]
fn what_stays_home_stays_home() {
    each_provider(|remote| {
        let a = remote.seeded(&[("plan.md", "plan")]);
        a.write(".memsyncignore", "Lawyer/\n").ok(&["exclude", "Journal", "--remote", remote.name()]);

        // This machine has another name for the remote, and pushes before it has ever pulled.
        let b = remote.world.machine("b");
        b.write("Journal/monday.md", "a private thought").write("Lawyer/will.md", "a private will").write("b.md", "b");
        b.ok(&["remote", "add", "cloud", &remote.address]);
        b.ok(&["-q", "push"]).says("Journal/monday.md   a excludes Journal").says("Lawyer/will.md   a excludes Lawyer");

        // Only a person on that machine can lift the rule.
        a.ok(&["exclude", "--remove", "Journal"]);
        b.write("Journal/tuesday.md", "a private plan").ok(&["-q", "sync"]).says("tuesday").hides("monday");

        a.remove(".memsyncignore").write(".memsyncignore/folder", "").write("Lawyer/letter.md", "a private letter");
        a.run(&["push"]).exits(1);
        let stored = remote.all_bytes();
        assert!(stored.contains("b.md") && !stored.contains("a private") && !stored.contains("Lawyer"), "{stored}");
    });
}

#[test]
fn in_step_is_true() {
    each_provider(|remote| {
        let a = remote.seeded(&[("a.md", "![](x.png) ![[table.csv]]"), ("x.png", "x"), ("table.csv", "1,2")]);
        a.ok(&["status"]).says("table.csv, in a.md").hides("in step");
        a.ok(&["-q", "sync"]).says("`memsync include table.csv`");
        a.ok(&["include", "table.csv"]);
        a.ok(&["push"]);
        assert_eq!(remote.files(), a.files());
        a.ok(&["status"]).says("Everything is in step");

        let disk = remote.world.machine("disk");
        a.ok(&["push", "../disk/notes"]);
        disk.remove("notes");
        a.run(&["-q", "push", "--all"]).exits(3).says("is its disk connected?");
        a.run(&["status"]).says("is failing").hides("in step");
    });
}
