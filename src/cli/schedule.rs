//! `schedule`, the runs that it starts, and its part of `status`.

use std::path::Path;
use std::process::ExitCode;

use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp};
use memsync_engine::model::Role;
use memsync_engine::time::{ago, local};
use memsync_providers::{Remedy, Result};
use serde_json::json;

use super::choice::choice;
use super::output::{self, BOLD, Output, PLAIN, RED, Text, YELLOW};
use crate::app::App;
use crate::app::schedule::{
    self, Ended, ScheduleRequest, ScheduleStatus, Scheduled, Scheduler, Timing, parse_interval, parse_time_of_day,
};
use crate::shell::shell_word;
use crate::{desktop, wording};

#[derive(clap::Args)]
pub struct Arguments {
    /// hourly, daily, weekly, or a length of time such as 30m [default: hourly]
    #[arg(value_name = "HOW_OFTEN", value_parser = parse_interval)]
    how_often: Option<SignedDuration>,
    /// The time of day, such as 21:30 or 9pm [default: 12:00]
    #[arg(value_name = "TIME", value_parser = parse_time_of_day, conflicts_with = "at")]
    time: Option<Time>,
    /// The same as TIME. By itself it means daily
    #[arg(long, value_name = "TIME", value_parser = parse_time_of_day)]
    at: Option<Time>,
    /// The same as HOW_OFTEN
    #[arg(long, value_name = "TIME", value_parser = parse_interval, conflicts_with = "how_often")]
    every: Option<SignedDuration>,
    /// Pull too
    #[arg(long)]
    sync: bool,
    /// End the schedule
    #[arg(long)]
    remove: bool,
    /// Print the files and commands, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print those for another system
    #[arg(long, requires = "dry_run", value_parser = choice::<Scheduler>())]
    scheduler: Option<Scheduler>,
}

pub fn run(app: &App<'_>, out: &mut Output, arguments: &Arguments) -> Result<()> {
    let &Arguments { how_often, time, at, every, sync, remove, dry_run, scheduler } = arguments;
    let (timing, scheduler) = (Timing::new(how_often.or(every), time.or(at))?, scheduler.unwrap_or(Scheduler::NATIVE));
    let request = ScheduleRequest { timing, sync, scheduler, dry_run };
    if remove {
        return ended(out, &schedule::remove(app, &request)?, dry_run);
    }
    let scheduled = schedule::install(app, &request)?;
    let next_run = timing.next_after(Timestamp::now());
    promise(out.info(), &scheduled, dry_run);
    if dry_run {
        files(out.always(), &scheduled);
    } else {
        let next = next_run.map(|time| format!(", and the next at {}", local(time))).unwrap_or_default();
        out.info()
            .line(format!("The first run starts within two minutes{next}."))
            .line(
                "A run that falls while the computer is asleep or off is made up for. A failure raises a notification.",
            )
            .hint("`memsync status` shows how the runs go; `memsync schedule --remove` ends them.");
    }
    if scheduled.stops_at_logout {
        out.always().heading(YELLOW, "Nothing runs while you are logged out.").hint(wording::remedy(&Remedy::Linger));
    }
    out.fields(&scheduled.schedule);
    out.field("when", timing.to_string());
    out.field("next_run", next_run);
    Ok(())
}

/// What the runs will do, and when.
fn promise(text: &mut Text, Scheduled { job, remotes, .. }: &Scheduled, dry_run: bool) {
    let will = if dry_run { "would" } else { "will" };
    text.styled(BOLD, format!("memsync {will} push {} {}, to:", job.root, job.timing));
    for remote in remotes {
        let also = if job.sync && remote.role != Role::Backup { "   and pull from it" } else { "" };
        text.line(format!("  {}   {}{also}", remote.name, remote.address));
    }
}

fn files(text: &mut Text, Scheduled { job, schedule, .. }: &Scheduled) {
    for file in &schedule.files {
        text.heading(BOLD, format!("# {}", file.path)).part(PLAIN, &file.text);
    }
    let variables = job.private_variables();
    if !variables.is_empty() {
        text.heading(BOLD, format!("# Passed on through a file that only you can read: {}", variables.join(", ")));
    }
    text.heading(BOLD, "# Then:").list(schedule.start.iter().map(|command| typed(command)), usize::MAX);
}

fn ended(out: &mut Output, Ended { schedule, was_there }: &Ended, dry_run: bool) -> Result<()> {
    if dry_run {
        let files = schedule.files.iter().map(|file| file.path.clone());
        out.always().line(format!("Would run `{}`, and remove:", typed(&schedule.stop))).list(files, usize::MAX);
    } else if *was_there {
        out.info().line("The schedule has ended.");
    } else {
        out.info().line("This folder had no schedule.");
        for stray in schedule::strays()? {
            let text = out.info().heading(YELLOW, format!("{}.", stray.message));
            text.hint(wording::advice(&stray).unwrap_or_default());
        }
    }
    out.fields(schedule);
    Ok(())
}

fn typed(command: &[String]) -> String {
    command.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// What a scheduler starts. The output goes on to its log.
pub fn run_scheduled(folder: &Path, mut out: Output, sync: bool) -> ExitCode {
    match schedule::run(folder, sync) {
        Ok(run) => {
            let printed = Text::default().part(PLAIN, &run.output).print();
            ExitCode::from(output::after_printing(printed, run.exit.unwrap_or(3)))
        }
        Err(error) => {
            desktop::notify_once(folder, Some(&error));
            out.fail(&error);
            out.finish()
        }
    }
}

/// Leads `status`.
pub fn problem(text: &mut Text, status: &ScheduleStatus) {
    let Some(error) = &status.problem else { return };
    text.heading(RED.bold(), format!("Your notes may not be backed up: {}.", error.message));
    for line in error.detail.iter().flat_map(|detail| detail.lines()) {
        text.line(format!("  {line}").trim_end());
    }
    if let Some(advice) = wording::advice(error) {
        text.hint(advice);
    }
}

pub fn show(out: &mut Output, status: &ScheduleStatus) {
    let ScheduleStatus { when, sync, next_run, last_run, problem } = status;
    if let Some(when) = when {
        let text = out.info().heading(BOLD, "Schedule");
        text.line(format!("  {} {when}", if *sync { "Pulls and pushes" } else { "Pushes" }));
        let last = last_run.as_ref().map_or("not yet".into(), |run| {
            let how = match run.exit {
                Some(0) => "",
                Some(1) => "; it left something for you to settle",
                Some(_) => "; it failed",
                None => "; it has not finished",
            };
            format!("{} ({}){how}", ago(run.started), local(run.started))
        });
        text.line(format!("    last run: {last}"));
        if let Some(time) = next_run {
            text.line(format!("    next run: {}", local(*time)));
        }
    }
    let problem = problem.as_ref().map(|error| &error.message);
    let answer = json!({ "when": when, "sync": sync, "next_run": next_run, "last_run": last_run, "problem": problem });
    out.field("schedule", answer);
}
