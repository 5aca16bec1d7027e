//! `schedule`, with scripts in place of the system's scheduler.

#![cfg(target_os = "linux")]

use crate::support::{Machine, Run, World, all_files, with_fake, write_script};

const UNITS: &str = "../home/.config/systemd/user";

/// A desktop machine whose notes go to a folder.
fn machine(name: &str) -> Machine {
    let machine = World::new().machine(name).with("DISPLAY", ":0");
    machine.write("a.md", "a").write("../calls", "").ok(&["push", "../remote"]);
    ["systemctl", "loginctl", "notify-send"].into_iter().fold(machine, |machine, fake| with_fake(&machine, fake))
}

fn scheduled() -> Machine {
    let a = machine("a");
    a.ok(&["schedule", "daily", "9:30pm"]).says("every day at 21:30").says("/remote");
    a
}

fn moved(machine: &Machine, name: &str) -> Machine {
    std::fs::rename(&machine.root, machine.world.path(name)).unwrap();
    Machine { root: machine.world.path(name), ..machine.clone() }
}

/// The text of each service and timer.
fn units(machine: &Machine) -> Vec<String> {
    all_files(&machine.world.path(&UNITS[3..])).into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

/// Does what the timer would.
fn fire(machine: &Machine) -> Run {
    let words = shlex::split(units(machine)[0].split_once("ExecStart=").unwrap().1).unwrap();
    Run::of(machine.world.command(&words[0]).args(&words[1..]))
}

fn notifications(machine: &Machine) -> usize {
    std::fs::read_to_string(machine.world.path("calls")).unwrap().matches("--app-name=memsync").count()
}

fn job_file(machine: &Machine) -> String {
    let files = all_files(&machine.path("../home")).into_keys();
    files
        .filter(|file| file.contains("/schedules/") && file.ends_with(".json"))
        .map(|file| format!("../home/{file}"))
        .collect()
}

#[test]
fn a_schedule_keeps_an_awkward_path_a_path() {
    let a = machine("it's \"100%\" $HOME & <more>");
    let printed = |scheduler| a.ok(&["schedule", "--every", "2h", "--dry-run", "--scheduler", scheduler]);
    printed("systemd").says(r#"/it's \"100%%\" $$HOME & <more>" "-q" "push" "--all" "--notify""#);
    printed("launchd").says("$HOME &amp; &lt;more&gt;</string>");
    let in_hex = hex::encode(a.root.to_str().unwrap());
    printed("windows").says(&format!("--folder-in-hex {in_hex} -q push"));
    a.inside("../home").ok(&["--folder-in-hex", &in_hex, "-q", "push", "--all", "--notify"]);
    assert!(all_files(&a.path("../home")).is_empty());

    (0..2).for_each(|_| drop(a.ok(&["schedule", "--sync"])));
    assert!(units(&a).len() == 2 && a.read("../calls").contains("--user enable --now memsync-"));
    a.ok(&["schedule", "--remove"]);
    assert!(all_files(&a.path("../home")).is_empty());
    a.ok(&["status"]).hides("chedule");
}

#[test]
fn every_system_gets_a_time_on_the_clock_that_it_makes_up_for() {
    let a = machine("a");
    let printed = |scheduler| a.ok(&["schedule", "--at", "21:30", "--dry-run", "--scheduler", scheduler]);
    printed("systemd").says("OnCalendar=*-*-* 21:30:00\nPersistent=true");
    printed("launchd")
        .says("<dict><key>Hour</key><integer>21</integer><key>Minute</key><integer>30</integer></dict>")
        .says("<key>MaterializeDatalessFiles</key><true/>")
        .says("StandardErrorPath");
    printed("windows")
        .says("T21:30:00</StartBoundary><ScheduleByDay>")
        .says("<StartWhenAvailable>true")
        .says("<ExecutionTimeLimit>")
        .says("--headless");
}

#[test]
fn status_shows_the_runs_and_starts_no_program() {
    let a = scheduled();
    assert_eq!(fire(a.write("a.md", "edited")).exits(0).stdout, "");
    assert_eq!(a.read("../remote/a.md"), "edited");
    a.write("../calls", "").ok(&["status"]).says("Pushes every day at 21:30\n    last run: just now").says(" 21:30:00");
    assert_eq!(a.read("../calls"), "");
    a.ok(&["doctor"]).says("schedule: every day at 21:30; it last ran just now");
}

#[test]
fn a_run_gets_the_agent_and_the_proxy_and_the_scheduler_gets_no_password() {
    let a = machine("a");
    a.ok(&["remote", "add", "git", "../notes.git"]);
    let (socket, proxy) = (a.write("../agent", "").world.address("agent"), "http://me:hunter2@127.0.0.1:9");
    let shell = a.with("SSH_AUTH_SOCK", &socket).with("https_proxy", proxy);
    shell.ok(&["schedule", "--dry-run"]).says("https_proxy").hides("hunter2");
    shell.ok(&["--json", "schedule"]).hides("hunter2");
    assert!(!units(&a).concat().contains("hunter2") && a.mode(&job_file(&a)) == 0o600);

    let seen = a.world.address("seen");
    write_script(&a.path("../bin/git"), &format!("echo \"$SSH_AUTH_SOCK $https_proxy\" >{seen}; exit 1"));
    fire(&a).exits(3);
    assert_eq!(a.read("../seen"), format!("{socket} {proxy}\n"));
    // The agent of an earlier login is not forced on a later one.
    fire(&a.remove("../agent").with("SSH_AUTH_SOCK", "newer")).exits(3);
    assert_eq!(a.read("../seen"), format!("newer {proxy}\n"));
}

#[test]
fn a_renamed_folder_raises_one_notification_and_its_schedule_follows() {
    for (command, name) in [("status", "b"), ("doctor", "c")] {
        let a = moved(&scheduled(), name);
        (0..2).for_each(|_| drop(fire(&a).exits(2).says("run `memsync status` in it")));
        assert_eq!(notifications(&a), 1);
        a.ok(&[command]).says("has been mended").says("every day at 21:30");
        fire(a.write("a.md", "edited")).exits(0);
        assert_eq!((units(&a).len(), a.read("../remote/a.md")), (2, "edited".into()));
    }
}

#[test]
fn remove_finds_the_schedule_of_a_folder_that_was_moved_or_is_no_workspace() {
    let renamed = moved(&scheduled(), "b");
    renamed.ok(&["schedule", "--remove"]).says("has ended");

    let emptied = scheduled();
    emptied.remove(".memsync").run(&["status"]).exits(2).says("still has a schedule");
    emptied.ok(&["schedule", "--remove"]).says("has ended");

    let both = moved(scheduled().remove(".memsync"), "b");
    let hint = format!("`memsync -C {} schedule --remove`", both.world.address("a"));
    both.run(&["doctor"]).exits(1).says(&hint);
    both.ok(&["schedule", "--remove"]).says(&hint);
    both.ok(&["-C", &both.world.address("a"), "schedule", "--remove"]).says("has ended");
    assert!([renamed, emptied, both].iter().all(|machine| units(machine).is_empty()));
}

#[test]
fn a_copy_leaves_the_schedule_to_its_original() {
    let a = scheduled();
    let (before, copy) = (units(&a), a.inside("../copy"));
    crate::support::copy_folder(&a.root, &copy.root);
    copy.ok(&["status"]).says("has none of its own");
    copy.ok(&["schedule", "--remove"]);
    copy.ok(&["status"]).hides("chedule");
    assert_eq!(units(&a), before);
}

#[test]
fn a_run_that_failed_or_never_came_leads_status() {
    let a = scheduled();
    let leads = |text| assert!(a.ok(&["status"]).says(text).stdout.starts_with("Your notes may not be backed up"));
    fire(a.rename("../remote", "../away")).exits(3);
    a.rename("../away", "../remote");
    leads("is its disk connected?");
    a.ok(&["push", "--all"]);
    assert!(a.ok(&["status"]).stdout.starts_with("Everything is in step"));

    a.ok(&["schedule", "daily", "--at", "21:30"]);
    let mut job: serde_json::Value = serde_json::from_str(&a.read(&job_file(&a))).unwrap();
    job["installed"] = "2020-01-01T00:00:00Z".into();
    a.write(&job_file(&a), job.to_string());
    leads("the scheduled run of 2020-01-01 21:30:00 has not happened");
    a.remove(&job_file(&a));
    leads("of an older kind");
    a.ok(&["schedule", "daily", "--at", "21:30"]);
    a.remove(UNITS);
    leads("`memsync schedule daily --at 21:30` makes a new one");
}

#[test]
fn doctor_asks_the_scheduler() {
    let desktop = scheduled();
    write_script(&desktop.path("../bin/loginctl"), "echo Linger=no");
    desktop.ok(&["schedule"]).says("loginctl enable-linger");
    desktop.ok(&["doctor"]);
    Run::of(desktop.command(&["doctor"]).env_remove("DISPLAY")).exits(1).says("loginctl enable-linger");
    write_script(&desktop.path("../bin/systemctl"), "exit 3");
    desktop.run(&["doctor"]).exits(1).says("is not running this folder's schedule");
}
