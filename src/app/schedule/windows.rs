//! A task of the Windows Task Scheduler.

use memsync_engine::paths::config_folder;
use memsync_providers::Result;

use super::job::Job;
use super::run::SCHEDULERS_LIMIT_HOURS;
use super::scheduler::{Controls, words};
use super::timing::{Day, Slot};
use crate::shell::xml;

const ALL_MONTHS: &str = "<Months><January/><February/><March/><April/><May/><June/><July/><August/><September/>\
    <October/><November/><December/></Months>";

pub(super) fn controls(name: &str) -> Result<Controls> {
    let path = config_folder()?.join("memsync").join(format!("{name}.xml"));
    Ok(Controls {
        start: vec![words(&["schtasks", "/Create", "/F", "/TN", name, "/XML", &path.to_string_lossy()])],
        stop: words(&["schtasks", "/Delete", "/F", "/TN", name]),
        query: words(&["schtasks", "/Query", "/TN", name]),
        paths: vec![path],
    })
}

/// A console program that a task starts gets a window, unless a headless console host starts it.
pub(super) fn task(job: &Job) -> String {
    // The Task Scheduler expands %NAME% and has no escape for it, and older console hosts drop quotes.
    let is_plain = job.root.chars().all(|c| c.is_alphanumeric() || r"\/:._-".contains(c));
    let place =
        if is_plain { format!("-C {}", job.root) } else { format!("--folder-in-hex {}", hex::encode(&job.root)) };
    let (program, arguments) = (xml(&job.program), job.arguments().join(" "));
    let triggers: String = job.timing.slots().into_iter().map(trigger).collect();
    let text = format!(
        r#"<?xml version="1.0"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
<Triggers>
<RegistrationTrigger><Delay>PT1M</Delay></RegistrationTrigger>
{triggers}</Triggers>
<Settings>
<DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
<StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
<StartWhenAvailable>true</StartWhenAvailable>
<ExecutionTimeLimit>PT{SCHEDULERS_LIMIT_HOURS}H</ExecutionTimeLimit>
</Settings>
<Actions><Exec>
<Command>%SystemRoot%\System32\conhost.exe</Command>
<Arguments>--headless "{program}" {place} {arguments}</Arguments>
</Exec></Actions>
</Task>
"#
    );
    // In ASCII the file reads the same under any code page.
    text.chars().map(|c| if c.is_ascii() { c.to_string() } else { format!("&#{};", u32::from(c)) }).collect()
}

/// A task may have 48 of these. A start with no offset is on the user's clock.
fn trigger(slot: Slot) -> String {
    let (hour, minute) = (slot.hour.unwrap_or(0), slot.minute.unwrap_or(0));
    let start = format!("<StartBoundary>2020-01-01T{hour:02}:{minute:02}:00</StartBoundary>");
    if slot.hour.is_none() {
        let interval = if slot.minute.is_some() { "PT1H" } else { "PT1M" };
        return format!("<TimeTrigger><Repetition><Interval>{interval}</Interval></Repetition>{start}</TimeTrigger>\n");
    }
    let days = match slot.day {
        Day::Every => "<ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>".into(),
        Day::Monday => {
            "<ScheduleByWeek><WeeksInterval>1</WeeksInterval><DaysOfWeek><Monday/></DaysOfWeek></ScheduleByWeek>".into()
        }
        Day::OfMonth(day) => {
            format!("<ScheduleByMonth><DaysOfMonth><Day>{day}</Day></DaysOfMonth>{ALL_MONTHS}</ScheduleByMonth>")
        }
    };
    format!("<CalendarTrigger>{start}{days}</CalendarTrigger>\n")
}
