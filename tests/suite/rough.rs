//! The real binary under kills, busy files, a full disk and damaged state.

#![cfg(unix)]

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use memsync::Hash;

use crate::support::{
    Kind, MEMSYNC, Machine, Remote, Run, World, all_files, copy_folder, each_provider, files, paths, setting,
};

/// Sends SIGKILL at random moments, within the time that each command last took to finish.
struct Killer {
    rng: fastrand::Rng,
    spans: std::collections::HashMap<String, Duration>,
    kills: u64,
}

impl Killer {
    fn run(&mut self, machine: &Machine, arguments: &[&str]) {
        let (start, mut child) =
            (Instant::now(), machine.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let deadline = self.spans.get(arguments[0]).map_or(Duration::MAX, |span| span.mul_f64(self.rng.f64() * 1.1));
        while child.try_wait().unwrap().is_none() && start.elapsed() < deadline {
            std::thread::sleep(Duration::from_micros(100));
        }
        child.kill().unwrap();
        match child.wait().unwrap().signal() {
            Some(_) => self.kills += 1,
            None => _ = self.spans.insert(arguments[0].into(), start.elapsed()),
        }
    }
}

/// `MEMSYNC_TEST_KILLS=N` makes it N kills.
#[test]
fn a_kill_at_any_moment_costs_nothing() {
    each_provider(|remote| {
        let mut killer =
            Killer { rng: fastrand::Rng::with_seed(setting("SEED").unwrap_or(0)), spans: Default::default(), kills: 0 };
        let (a, b) = remote.pair(&[("moved-0.md", "moved"), ("both.md", "start\n")]);
        a.ok(&["init"]);
        a.ok(&["create", "p", "--title", "t", "--objective", "o"]);
        let note = |round: u32, number: u32| format!("{round} {number}\n").repeat(3000);
        for round in 1.. {
            let is_whole = |machine: &Machine| {
                (0..6).all(|number| {
                    machine.files().get(&format!("d/{number}.md")).is_none_or(|bytes| {
                        [round - 1, round].iter().any(|round| *bytes == note(*round, number).as_bytes())
                    })
                })
            };
            let (state, decision) = (format!("state {round}."), format!("decision {round}."));
            killer.run(&a, &["checkpoint", "--state", &state, "--next", "n", "--decision", &decision]);
            a.ok(&[["resume", "validate", "log"][round as usize % 3]]);
            let counts = [("CURRENT_STATE", &state), ("SESSION_LOG", &state), ("DECISIONS", &decision)]
                .map(|(name, text)| a.read(&format!("projects/p/{name}.md")).matches(text).count());
            assert!(counts == [0; 3] || counts == [1; 3], "part of a checkpoint: {counts:?}");

            (0..6).for_each(|number| _ = a.write(&format!("d/{number}.md"), note(round, number)));
            a.rename(&format!("moved-{}.md", round - 1), &format!("moved-{round}.md"))
                .append("both.md", &format!("- a {round}\n"));
            killer.run(&a, &["push"]);
            // An edit on top of a push that may or may not have landed is no conflict.
            a.append("both.md", &format!("- a {round} again\n")).ok(&["push"]);
            killer.run(b.append("both.md", &format!("- b {round}\n")), &["pull"]);
            assert!(is_whole(&b), "a file is half written");
            b.run(&["pull"]).exits(1);
            killer.run(&b, &["resolve", "--merge"]);
            b.ok(&["resolve", "--merge"]);
            b.ok(&["sync"]);
            a.ok(&["sync"]);
            assert_eq!(
                (a.files() == b.files(), a.files().len(), a.read("both.md").lines().count()),
                (true, 18, 1 + 3 * round as usize)
            );
            if killer.kills >= setting("KILLS").unwrap_or(24).div_ceil(3) {
                assert_eq!(remote.files(), a.files());
                return println!("{} kills in {round} rounds cost nothing", killer.kills);
            }
        }
    });
}

#[test]
fn eight_writers_on_one_file_lose_no_line() {
    each_provider(|remote| {
        remote.seeded(&[("log.md", "# Log\n")]);
        let machines: Vec<_> = (0..8).map(|number| remote.joined(&format!("m{number}"))).collect();
        let write = |number: usize| {
            (0..3).for_each(|round| {
                assert!(matches!(
                    machines[number].append("log.md", &format!("- {number}.{round}\n")).run(&["sync", "--merge"]).exit,
                    Some(0 | 1)
                ))
            })
        };
        std::thread::scope(|threads| (0..8).for_each(|number| _ = threads.spawn(move || write(number))));
        machines.iter().for_each(|machine| drop(machine.ok(&["sync", "--merge"])));
        let log = String::from_utf8(remote.files().remove("log.md").unwrap()).unwrap();
        assert!((0..24).all(|line| log.matches(&format!("- {}.{}\n", line / 3, line % 3)).count() == 1), "{log}");
    });
}

#[test]
fn a_process_that_keeps_appending_during_pulls_loses_no_line() {
    let remote = Remote::new(Kind::Folder);
    let ((a, b), is_over) = (remote.pair(&[("log.md", "# Log\n")]), AtomicBool::new(false));
    let written = std::thread::scope(|threads| {
        let append = |number: &usize| {
            // It opens the file anew for each line, and sometimes dawdles before writing.
            let mut file = fs::File::options().append(true).open(b.path("log.md")).unwrap();
            std::thread::sleep(Duration::from_millis([0, 1, 25, 60][number % 4]));
            file.write_all(format!("- b {number}\n").as_bytes()).unwrap();
            !is_over.load(Ordering::Relaxed)
        };
        let writer = threads.spawn(move || (0..).take_while(append).count() + 1);
        for round in 0..25 {
            a.append("log.md", &format!("- a {round}\n")).ok(&["push"]);
            b.run(&["pull", "--merge"]);
            b.run(&["resolve", "--both"]);
        }
        is_over.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });
    b.run(&["status"]);
    b.ok(&["resolve", "--both"]);
    let all = String::from_utf8(b.files().into_values().flatten().collect()).unwrap();
    assert_eq!((0..written).filter(|number| !all.contains(&format!("- b {number}\n"))).collect::<Vec<_>>(), [0; 0]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "mounts a small disk, which needs root or user namespaces"]
fn a_full_disk_is_exit_3_and_the_next_run_finishes() {
    // The small disk holds first each kind of remote, and then the workspace that pulls.
    let script = r#"
        fill() { for n in 1 2 3 4 5 6; do head -c 300000 /dev/urandom >"$1/$n.md"; done; }
        fails() { if "$0" "$@" 2>error; then exit 9; else test $? = 3; fi; grep -qi 'full\|no space' error; }
        for address in small/folder small/remote.git large; do
            mkdir -p small a; mount -t tmpfs -o size=1m none small; b=$([ $address = large ] && echo small/b || echo b); mkdir $b
            echo old >a/1.md; "$0" -qC a push ../$address; "$0" -qC $b pull "$PWD/$address"; fill a
            if [ $address = large ]; then "$0" -qC a push; fails -C $b pull; grep -qx old $b/1.md; else fails -C a push; fi
            mount -o remount,size=20m small; "$0" -qC a push; "$0" -qC $b pull; diff -r -x .memsync a $b
            rm -rf a $b; umount small
        done"#;
    in_own_mounts(&World::new(), script).exits(0);
}

/// Runs a shell script, with memsync as `$0`, where it may mount what it likes.
#[cfg(target_os = "linux")]
fn in_own_mounts(world: &World, script: &str) -> Run {
    Run::of(world.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", script, MEMSYNC]))
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "mounts a read-only disk, which needs root or user namespaces"]
fn history_can_be_read_on_a_read_only_mount() {
    let a = Remote::new(Kind::Folder).seeded(&[("a.md", "first")]);
    a.write("a.md", "second").ok(&["push"]);
    let script = r#"mkdir disk; mount --bind a disk; mount -o remount,bind,ro disk
        "$0" -C disk log; "$0" -C disk restore a.md --to ../saved; ! "$0" -C disk restore a.md"#;
    in_own_mounts(&a.world, script).exits(0).says("pushed").says("Read-only");
    assert_eq!(a.read("../saved/a.md"), "first");
}

#[test]
fn unreadable_files_and_folders_are_named_and_left_alone() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("secret.md", "1"), ("d/in.md", "2"), ("locked/in.md", "3"), ("fine.md", "4")]);
    remote.edit("locked/in.md", "edited there");
    let sync = |[file, folder, locked]: [u32; 3]| {
        a.chmod("secret.md", file).chmod("d", folder).chmod("locked", locked);
        a.run_unprivileged(&["--json", "sync", "--delete", "--yes"])
    };
    a.write("fine.md", "four");
    let answer: serde_json::Value = serde_json::from_str(&sync([0, 0, 0o500]).exits(1).stdout).unwrap();
    assert_eq!(paths(&answer["reports"][0]["skipped"]), ["d", "locked/in.md", "secret.md"]);
    sync([0o600, 0o700, 0o700]).exits(0);
    assert_eq!(
        (a.files(), remote.files()),
        (
            remote.files(),
            files(&[("secret.md", "1"), ("d/in.md", "2"), ("locked/in.md", "edited there"), ("fine.md", "four")])
        )
    );
}

#[test]
fn state_that_is_damaged_anywhere_or_missing_costs_no_note() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "a"), ("b.md", "b")]);
    let (good, mut rng) = (fs::read(a.path(".memsync/state.db")).unwrap(), fastrand::Rng::with_seed(1));
    b.write("b.md", "from b").ok(&["push"]);
    a.write("a.md", "from a");
    let pages = (0..good.len()).step_by(8192).map(|start| {
        let mut bytes = good.clone();
        rng.fill(&mut bytes[start..start + 8192]);
        Some(bytes)
    });
    for damaged in pages.chain([Some(good[..good.len() / 2].to_vec()), Some(Vec::new()), None]) {
        match damaged {
            Some(bytes) => a.write(".memsync/state.db", bytes),
            None => a.remove(".memsync/state.db"),
        };
        let run = a.run(&["sync", "--delete"]);
        assert!(matches!(run.exit, Some(0 | 1)), "{run:?}");
        assert_eq!(
            (a.read("a.md").as_str(), &remote.files()["b.md"][..], a.files().len()),
            ("from a", &b"from b"[..], 2)
        );
    }
}

#[test]
fn state_from_a_newer_version_is_refused_untouched() {
    let a = Remote::new(Kind::Folder).seeded(&[("a.md", "a")]);
    let mut bytes = fs::read(a.path(".memsync/state.db")).unwrap();
    // The last byte of SQLite's `user_version`.
    bytes[63] = 3;
    a.write(".memsync/state.db", bytes).write("a.md", "edited").configure("added_later = true");
    let before = all_files(&a.world.path(""));
    ["push", "pull", "status", "undo", "doctor"]
        .iter()
        .for_each(|command| drop(a.run(&[command]).exits(3).says("newer memsync")));
    assert!(before == all_files(&a.world.path("")));
}

/// The workspace of a fixture, beside its remote.
fn stored(fixture: &str) -> crate::support::Machine {
    let world = World::new();
    copy_folder(
        &std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture),
        &world.path(""),
    );
    let a = world.machine("notes");
    a.rename("../state", ".memsync").configure("keep_days = 65535");
    a
}

#[test]
fn state_and_packs_of_format_2_open_whole() {
    let a = stored("format-2");
    let log: String = (1..=150).map(|number| format!("- line {number}\n")).collect();
    let check_versions = |machine: &crate::support::Machine| {
        for (path, text) in [("edited.md", "first\n"), ("deleted.md", "deleted\n"), ("log.md", &log)] {
            assert_eq!(machine.ok(&["show", path, "--version", &Hash::of(text.as_bytes()).short()]).stdout, text);
        }
        let versions = machine.json(0, &["log", "new.md"])["versions"].take();
        assert_eq!((paths(&versions), &versions[1]["machine"]), (vec!["new.md", "old.md"], &"laptop".into()));
    };
    // From the state alone, and then from the packs alone.
    a.rename("../remote", "../away");
    check_versions(&a);
    a.run(&["doctor"]).says("state: whole");
    a.rename("../away", "../remote");
    let b = a.world.machine("b");
    b.ok(&["pull", "../remote"]);
    check_versions(&b);
    assert_eq!(b.json(0, &["log", "log.md", "--limit", "999"])["versions"].as_array().map(Vec::len), Some(261));
    a.ok(&["sync", "--merge"]);
    assert_eq!(a.read("conflict.md"), "- base\n- mine\n- theirs\n");
}

#[test]
fn what_format_1_never_pushed_stays_out_of_the_packs() {
    let a = stored("format-1");
    a.write("edited.md", "never pushed\n").ok(&["restore", "edited.md"]);
    a.run(&["push"]).exits(1);
    let b = a.world.machine("b");
    b.ok(&["pull", "../remote"]);
    let listed = b.ok(&["log"]).stdout;
    for text in ["never pushed\n", &a.read("conflict.md")] {
        assert!(!listed.contains(&Hash::of(text.as_bytes()).short()), "{text}");
    }
    b.ok(&["log", "conflict.md"]);
    assert_eq!(b.ok(&["show", "held.md"]).stdout, b.read("held.md"));
}

#[test]
fn state_of_format_1_opens_whole() {
    let a = stored("format-1");
    let status = a.report(1, &["status", "--offline"]);
    assert_eq!(
        [&status["conflicts"], &status["held"], &status["to_push"]].map(paths),
        [["conflict.md"], ["held.md"], ["settled.md"]]
    );
    assert!(status["remote"]["last_success"].is_string());
    assert_eq!(a.json(0, &["relay", "inbox", "--as", "reader"])["messages"].as_array().map(Vec::len), Some(1));
    a.run(&["doctor"]).says("state: whole");
    for (path, text) in [
        ("edited.md", "first\n".to_owned()),
        ("deleted.md", "deleted\n".into()),
        ("large.md", "line\n".repeat(300_000)),
    ] {
        a.ok(&["restore", path, "--version", &Hash::of(text.as_bytes()).short()]);
        assert_eq!(a.read(path), text);
    }
    let report = a.append("allowed.md", "more\n").report(0, &["sync", "--merge"]);
    assert_eq!(
        (paths(&report["merged"]), paths(&report["pushed"]).len(), a.read("conflict.md").as_str()),
        (vec!["conflict.md"], 6, "- base\n- mine\n- theirs\n")
    );
}
