//! Backups, `doctor`, `watch`, hooks, `setup` and the MCP server.

#![cfg(unix)]

use std::fs;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::mcp::Client;
use crate::support::{
    Kind, MEMSYNC, Machine, Remote, Run, World, each_provider, files, in_clean_process, paths, token, with_fake,
};

#[allow(dead_code, reason = "its `main` is for the command line")]
#[path = "../../examples/sync_folder.rs"]
mod sync_folder;

#[track_caller]
fn eventually(is_true: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_true() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn the_backup_script_is_silent_until_backups_fail() {
    each_provider(|remote| {
        let a = remote.seeded(&[("a.md", "a")]);
        let backup = || {
            Run::of(
                a.world
                    .command("sh")
                    .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/backup.sh"))
                    .arg(&a.root)
                    .env("MEMSYNC", MEMSYNC)
                    .env_remove("PATH")
                    .env_remove("HOME"),
            )
        };
        a.write("a.md", "edited");
        let run = backup().exits(0);
        assert_eq!((run.stdout + &run.stderr, remote.files()), (String::new(), a.files()));
        a.ok(&["remote", "add", "usb", "../absent/usb"]);
        backup().exits(3).says("has never had a complete push");
    });
}

#[test]
fn status_shows_the_last_success_and_the_last_failure() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a")]);
    fs::rename(&remote.address, a.world.path("unplugged")).unwrap();
    a.run(&["-q", "push"]).exits(3);
    a.ok(&["status", "--offline", "--max-age", "36h"])
        .says("last success: just now")
        .says("last failure: just now")
        .says("is gone");
    a.run(&["status"]).exits(3).says("last success: just now");
    assert_eq!(a.json(1, &["status", "--offline", "--max-age", "0s"])["overdue"], json!(["folder"]));
}

#[test]
fn the_library_example_syncs() {
    in_clean_process(|| {
        let remote = Remote::new(Kind::Git);
        let a = remote.world.machine("a");
        assert!(sync_folder::sync(&a.write("a.md", "a").root, &remote.address).unwrap());
        assert_eq!(remote.files(), a.files());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_conflict_or_a_dead_sign_in_raises_one_notification() {
    let remote = Remote::new(Kind::Drive);
    let a = with_fake(&remote.seeded(&[("a.md", "a")]), "notify-send");
    remote.edit("a.md", "theirs");
    (0..2).for_each(|_| drop(a.write("a.md", "mine").run(&["push", "--notify"]).exits(1)));
    remote.drive().act(|state| state.is_revoked = true);
    (0..2).for_each(|_| drop(a.run(&["push", "--notify"]).exits(4)));
    assert_eq!(
        a.read("../calls")
            .lines()
            .map(|call| (call.contains("1 new conflict"), call.contains("expired")))
            .collect::<Vec<_>>(),
        [(true, false), (false, true)]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_failing_backup_or_a_held_secret_raises_one_notification() {
    let a = with_fake(&Remote::new(Kind::Folder).seeded(&[("a.md", "a")]), "notify-send").with("DISPLAY", ":0");
    a.ok(&["remote", "add", "usb", "../usb"]);
    let night = |exit| drop(a.append("a.md", "more").run(&["-q", "push", "--all", "--notify"]).exits(exit));
    night(0);
    a.rename("../usb", "../unplugged");
    (0..2).for_each(|_| night(3));
    a.rename("../unplugged", "../usb");
    night(0);
    a.ok(&["remote", "remove", "usb"]);
    a.write("key.md", crate::support::token(1));
    (0..2).for_each(|_| night(1));
    let calls = a.read("../calls");
    assert_eq!(
        Vec::from_iter(calls.lines().map(|call| (call.contains("usb"), call.contains("secrets")))),
        [(true, false), (false, true)]
    );
}

#[test]
fn doctor_finds_a_changed_remote_and_damaged_state() {
    each_provider(|remote| {
        let a = remote
            .seeded(&[("a.md", "a"), ("b.md", "b")])
            .with("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent")
            .with("MEMSYNC_GOOGLE_CREDENTIALS", remote.world.path("credentials.json"));
        a.ok(&["doctor", "--verify"]).says("2 files read back");
        match remote.kind {
            Kind::Drive => remote.drive().act(|state| state.corrupts = true),
            _ => remote.edit("b.md", "rotten"),
        }
        a.ok(&["doctor"]);
        a.run(&["doctor", "--verify"]).exits(1).says("b.md").says("memsync restore PATH");
        a.write(".memsync/state.db", "damaged, and long enough to be read as a database")
            .run(&["doctor"])
            .exits(1)
            .says("set aside");
    });
}

/// A `watch` whose output goes to a file beside its workspace.
struct Watching(Child, std::path::PathBuf);

impl Watching {
    fn start(machine: &Machine) -> Watching {
        let log = machine.root.with_extension("log");
        let file = || fs::File::options().create(true).append(true).open(&log).unwrap();
        let watching = Watching(
            machine.command(&["watch", "--interval", "200ms"]).stdout(file()).stderr(file()).spawn().unwrap(),
            log,
        );
        eventually(|| watching.said("Watching") == 1);
        watching
    }

    fn said(&self, words: &str) -> usize {
        fs::read_to_string(&self.1).unwrap().matches(words).count()
    }

    fn stop(&mut self) {
        Run::of(std::process::Command::new("sh").args(["-c", "kill $0", &self.0.id().to_string()])).exits(0);
        assert_eq!(self.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn two_watchers_carry_edits_ride_out_an_outage_and_tell_a_conflict_once() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "0"), ("both.md", "0")]);
    let mut watchers = [&a, &b].map(Watching::start);
    a.write("a.md", "1");
    eventually(|| b.read("a.md") == "1");

    fs::rename(&remote.address, a.world.path("away")).unwrap();
    eventually(|| watchers.iter().all(|watcher| watcher.said("Error:") == 1));
    a.write("a.md", "2").write("both.md", "a");
    b.write("both.md", "b");
    fs::rename(a.world.path("away"), &remote.address).unwrap();
    let said = |words| watchers.iter().map(|watcher| watcher.said(words)).sum::<usize>();
    eventually(|| b.read("a.md") == "2" && said("1 conflict. Both") == 1 && said("again.") == 2);
    // The lock is free between syncs, and nothing more is said.
    let lines = (a.run(&["status"]), std::thread::sleep(Duration::from_millis(700)), said("\n")).2;
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!((said("\n"), said("1 conflict. Both"), said("Error:")), (lines, 1, 2));
    watchers.iter_mut().for_each(Watching::stop);
}

#[test]
fn a_watcher_writes_to_the_backups_too() {
    let remote = Remote::new(Kind::Folder);
    let (a, usb) = (remote.seeded(&[("a.md", "0")]), remote.world.machine("usb"));
    a.ok(&["remote", "add", "usb", "../usb"]);
    let mut watcher = Watching::start(&a);
    eventually(|| usb.files() == a.files());
    a.write("a.md", "1");
    eventually(|| usb.read("a.md") == "1");
    watcher.stop();
}

#[test]
fn an_editor_that_saves_by_renaming_makes_one_change_and_no_deletion() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "old"), ("b.md", "b")]);
    a.configure("delete = true");
    let mut watcher = Watching::start(&a);
    a.rename("a.md", "a.md~");
    std::thread::sleep(Duration::from_millis(800));
    a.write("a.md", "new").remove("a.md~");
    eventually(|| watcher.said("changed   a.md") == 1);
    a.remove("b.md");
    eventually(|| watcher.said("Deleted 1 file") == 1);
    watcher.stop();
    assert_eq!(a.git(&["--git-dir", &remote.address, "log", "--format=%s", "-2"]), "Delete b.md\nUpdate a.md");
    assert_eq!(watcher.said("Pushed") + watcher.said("Deleted"), 2);
}

#[test]
fn hooks_always_exit_0_and_a_failure_shows_at_the_next_start() {
    let remote = Remote::new(Kind::Drive);
    let ((a, b), drive) = (remote.pair(&[("a.md", "a")]), remote.drive());
    a.ok(&["init", "--layout", "handoff"]);
    a.ok(&["checkpoint", "--state", "Left off here", "--next", "n"]);
    a.ok(&["relay", "send", "--as", "a", "--to", "claude", "hello"]);
    assert_eq!(a.ok(&["hook", "stop"]).stdout, "");
    drive.requests();
    assert_eq!((a.ok(&["hook", "stop"]).stdout.as_str(), drive.requests().len()), ("", 0));

    let input = remote.world.machine("elsewhere");
    input.write("input.json", json!({ "cwd": b.root }).to_string());
    let started = Run::of(
        input.command(&["hook", "start", "--agent", "claude"]).stdin(fs::File::open(input.path("input.json")).unwrap()),
    );
    started.exits(0).says("2 files arrived").says("1 unread message").says("Left off here");

    drive.act(|state| state.is_revoked = true);
    assert_eq!(b.write("a.md", "edited").ok(&["hook", "stop"]).stdout, "");
    b.ok(&["hook", "start"]).says("The last push failed").says("Could not pull").says("Left off here");
    for arguments in
        [&["hook"][..], &["hook", "start", "--wrong"], &["hook", "start"], &["-C", "absent", "hook", "stop"]]
    {
        assert_eq!(input.ok(arguments).stdout, "");
    }
}

fn checkout(world: &World, machine: &str, folder: &str, repository: &str) -> Machine {
    let code = world.with("HOME", &world.machine(&format!("home-{machine}")).root).machine(folder);
    code.git(&["init"]);
    code.git(&["remote", "add", "origin", &format!("git@localhost:team/{repository}.git")]);
    code.write("README.md", "code").commit_all();
    code
}

#[test]
fn setup_joins_one_project_at_two_paths_and_keeps_projects_apart() {
    each_provider(|remote| {
        let [one, two, other] =
            [("1", "src/shop", "shop"), ("2", "work/my shop.v2", "shop"), ("1", "src/blog", "blog")]
                .map(|(machine, folder, name)| checkout(&remote.world, machine, folder, name));
        let memory = [&one, &two, &other].map(|code| {
            code.world
                .machine(code.json(0, &["setup", "claude", &remote.address, "--yes"])["workspace"].as_str().unwrap())
        });
        assert!(
            memory[1].root.starts_with(remote.world.path("home-2/.claude/projects"))
                && memory[1].root.to_str().unwrap().ends_with("-work-my-shop-v2/memory")
        );
        memory[0].write("MEMORY.md", "shop");
        memory[2].write("MEMORY.md", "blog");
        [&one, &other].iter().for_each(|code| drop(code.inside("deep").ok(&["hook", "stop"])));
        assert_eq!(remote.files(), files(&[("blog/MEMORY.md", "blog"), ("shop/MEMORY.md", "shop")]));
        assert_eq!(
            one.json(0, &["checkpoint", "--state", "From one", "--next", "n", "--push"])["code"]["commit"],
            one.git(&["rev-parse", "HEAD"])
        );
        two.ok(&["hook", "start"]).says("From one");
        assert!(
            memory[1].read("MEMORY.md") == "shop"
                && memory[1].read(".memsync/config.toml").contains("merge = true")
                && !one.has(".memsync")
                && !one.has("HANDOFF.md")
        );
    });
}

#[test]
fn setup_keeps_other_settings_and_can_be_repeated_and_removed() {
    let code = checkout(&World::new(), "1", "code", "shop");
    let settings = json!({ "z": 1, "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "lint" }] }] } });
    code.write(".claude/settings.local.json", format!("{settings:#}\n"))
        .write("AGENTS.md", "# Rules\r\n")
        .write(".cursor/mcp.json", format!("{:#}\n", json!({ "mcpServers": { "other": {} } })));
    code.write("../home-1/.codex/config.toml", "# mine\nmodel = \"m\"\n");
    let state = || (code.files(), code.read("../home-1/.codex/config.toml"));
    let before = state();
    code.ok(&["setup", "claude", "../remote", "--dry-run"]).says(".mcp.json");
    code.run(&["setup", "claude", "../absent/remote"]).exits(3);
    assert_eq!(state(), before);
    let all =
        |more: &[&str]| ["claude", "codex", "cursor"].map(|agent| code.json(0, &[&["setup", agent], more].concat()));
    all(&["--pointer"]);
    assert!(all(&["--pointer"]).iter().all(|answer| paths(&answer["written"]).is_empty()));
    let hooks = serde_json::from_str::<Value>(&code.read(".claude/settings.local.json")).unwrap()["hooks"].take();
    assert_eq!(
        (&hooks["Stop"][0], &hooks["SessionStart"][0]["matcher"]),
        (&settings["hooks"]["Stop"][0], &json!("startup|resume"))
    );
    assert!(
        state().1.contains("[mcp_servers.memsync]")
            && code.has(".claude/skills/memsync/SKILL.md")
            && code.read(".cursor/mcp.json").contains("other")
    );
    all(&["--remove"]);
    assert_eq!(state(), before);
    code.run(&["status"]).exits(2);
    code.write(".mcp.json", "{ // comment\n}").run(&["setup", "claude"]).exits(2).says(".mcp.json is not valid JSON");
}

#[test]
fn two_mcp_servers_hand_work_over_and_stay_within_their_bounds() {
    let remote = Remote::new(Kind::Git);
    let (a, b) = remote.pair(&[("a.md", "a"), ("b.md", "b")]);
    let (mut one, mut two) = (Client::start(&a, "one"), Client::start(&b, "two"));
    assert_eq!(one.ask("tools/list", json!({}))["tools"].as_array().unwrap().len(), 7);
    one.call("checkpoint", json!({ "state": "Handed over", "next": "n", "push": true })).unwrap();
    two.call("sync", json!({})).unwrap();
    assert!(two.call("resume", json!({})).unwrap()["text"].as_str().unwrap().contains("Handed over"));
    one.call("task", json!({ "action": "claim", "task": "cart", "files": ["src/**"], "sync": true })).unwrap();
    assert_eq!(
        two.call("task", json!({ "action": "claim", "task": "tax", "files": ["src/tax.rs"], "sync": true })).unwrap()["overlaps"]
            [0]["owner"],
        "one"
    );
    one.call("relay", json!({ "action": "send", "to": "two", "text": "hello", "sync": true })).unwrap();
    assert_eq!(two.call("relay", json!({ "action": "inbox", "sync": true })).unwrap()["messages"][0]["text"], "hello");

    a.configure("delete = true");
    a.remove("a.md").write("b.md", token(1));
    let report = one.call("sync", json!({})).unwrap()["reports"][0].take();
    assert_eq!([&report["held"], &report["secrets"]].map(paths), [["a.md"], ["b.md"]]);
    assert!(!one.call("diff", json!({})).unwrap().to_string().contains(&token(1)));
    b.ok(&["init", "--layout", "handoff"]);
    std::os::unix::fs::symlink(&b.root, a.path("linked")).unwrap();
    for (tool, arguments) in [
        ("sync", json!({ "delete": true })),
        ("checkpoint", json!({ "state": "s", "next": "n", "decisions": "mistyped" })),
        ("sync", json!({ "remote": a.world.address("leak") })),
        ("diff", json!({ "paths": ["../b"] })),
        ("resume", json!({ "slug": "linked" })),
        ("relay", json!({ "action": "send", "to": "two", "text": "t", "refs": ["../b/a.md"] })),
    ] {
        assert_eq!(one.call(tool, arguments), None, "{tool}");
    }
}

#[test]
fn over_mcp_one_remote_that_is_away_holds_up_no_other() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a")]);
    for (name, address) in [("away", "../unplugged/mail"), ("mail", "../mail")] {
        a.ok(&["remote", "add", name, address, "--mailbox"]);
    }
    let mut client = Client::start(a.write("a.md", "edited"), "one");
    let sent = client.call("relay", json!({ "action": "send", "to": "two", "text": "hello", "sync": true })).unwrap();
    assert!(sent["warnings"][0].as_str().unwrap().contains("unplugged"));
    assert_eq!(a.world.machine("mail").files().len(), 1);
    let reports = client.call("sync", json!({})).unwrap()["reports"].take();
    assert_eq!(reports[0]["pushed"][0]["path"], "a.md");
    assert_eq!((&reports[1]["error"]["kind"], &reports[2]["needs_person"]), (&json!("unreachable"), &Value::Null));
}
