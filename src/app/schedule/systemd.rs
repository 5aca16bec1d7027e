//! A user's timer and service on Linux.

use memsync_engine::paths::config_folder;
use memsync_providers::Result;

use super::job::Job;
use super::run::SCHEDULERS_LIMIT_HOURS;
use super::scheduler::{Controls, run, words};
use super::timing::{Day, Slot};

pub(super) fn controls(name: &str) -> Result<Controls> {
    let (folder, timer) = (config_folder()?.join("systemd/user"), format!("{name}.timer"));
    let control = |rest: &[&str]| words(&[&["systemctl", "--user"], rest].concat());
    Ok(Controls {
        paths: vec![folder.join(format!("{name}.service")), folder.join(&timer)],
        start: vec![control(&["daemon-reload"]), control(&["enable", "--now", &timer])],
        stop: control(&["disable", "--now", &timer]),
        query: control(&["is-active", &timer]),
    })
}

pub(super) fn service(job: &Job) -> String {
    // systemd refuses quotes in a program's own path, and expands no variable there.
    let launcher =
        if job.program.contains(['"', '\'', '\\', '$']) { &["/bin/sh", "-c", "exec \"$0\" \"$@\""][..] } else { &[] };
    let command = [launcher, &[&job.program, "-C", &job.root], &job.arguments()].concat();
    let command = Vec::from_iter(command.into_iter().map(|word| quoted(word).replace('$', "$$"))).join(" ");
    let environment: String = job
        .public_variables()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    format!(
        "{}[Service]\nType=oneshot\nTimeoutStartSec={SCHEDULERS_LIMIT_HOURS}h\n{environment}ExecStart={command}\n",
        description(job)
    )
}

/// A calendar timer catches up after sleep by itself, and with `Persistent` after a shutdown too.
pub(super) fn timer(job: &Job) -> String {
    let times: String = job.timing.slots().into_iter().map(|slot| format!("OnCalendar={}\n", event(slot))).collect();
    format!(
        "{}[Timer]\nOnActiveSec=60\n{times}Persistent=true\n\n[Install]\nWantedBy=timers.target\n",
        description(job)
    )
}

/// Whether the user's timers end with their last session. False where that cannot be found out.
pub(super) fn stops_at_logout() -> bool {
    let user = std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).unwrap_or_else(|_| "self".into());
    run(&words(&["loginctl", "show-user", "--property=Linger", "--", &user]))
        .is_ok_and(|said| said.trim() == "Linger=no")
}

fn description(job: &Job) -> String {
    format!("[Unit]\nDescription=memsync for \"{}\"\n\n", job.root.replace('%', "%%"))
}

fn event(slot: Slot) -> String {
    let field = |value: Option<i8>| value.map_or("*".into(), |value| format!("{value:02}"));
    let date = match slot.day {
        Day::Every => "*-*-*".into(),
        Day::Monday => "Mon *-*-*".into(),
        Day::OfMonth(day) => format!("*-*-{day:02}"),
    };
    format!("{date} {}:{}:00", field(slot.hour), field(slot.minute))
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
