//! A launch agent on macOS.

use memsync_engine::paths::home;
use memsync_providers::Result;

use super::job::Job;
use super::scheduler::{Controls, words};
use super::timing::{Day, Slot};
use crate::shell::xml;

pub(super) fn controls(name: &str) -> Result<Controls> {
    let path = home()?.join("Library/LaunchAgents").join(format!("{name}.plist"));
    let text = path.to_string_lossy().into_owned();
    Ok(Controls {
        paths: vec![path],
        start: vec![words(&["launchctl", "load", "-w", &text])],
        stop: words(&["launchctl", "unload", &text]),
        query: words(&["launchctl", "list", name]),
    })
}

/// launchd catches up on a calendar time after sleep, and `RunAtLoad` does so after a shutdown.
/// Without `MaterializeDatalessFiles`, a job cannot read a file that a cloud has evicted.
pub(super) fn agent(job: &Job) -> Result<String> {
    let name = job.name();
    let command = [&[job.program.as_str(), "-C", &job.root][..], &job.arguments()].concat();
    let command: String = command.into_iter().map(string).collect();
    let environment: String =
        job.public_variables().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    let times: String = job.timing.slots().into_iter().map(calendar_interval).collect();
    let log = string(&home()?.join("Library/Logs").join(format!("{name}.log")).to_string_lossy());
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key><string>{name}</string>
<key>ProgramArguments</key><array>{command}</array>
<key>EnvironmentVariables</key><dict>{environment}</dict>
<key>StartCalendarInterval</key><array>
{times}</array>
<key>RunAtLoad</key><true/>
<key>MaterializeDatalessFiles</key><true/>
<key>StandardOutPath</key>{log}
<key>StandardErrorPath</key>{log}
</dict></plist>
"#
    ))
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", xml(text))
}

/// A key that is left out matches every value.
fn calendar_interval(slot: Slot) -> String {
    let day = match slot.day {
        Day::Every => ("Day", None),
        Day::Monday => ("Weekday", Some(1)),
        Day::OfMonth(day) => ("Day", Some(day)),
    };
    let entry = |(key, value): (&str, Option<i8>)| Some(format!("<key>{key}</key><integer>{}</integer>", value?));
    let entries: String = [day, ("Hour", slot.hour), ("Minute", slot.minute)].into_iter().filter_map(entry).collect();
    format!("<dict>{entries}</dict>\n")
}
