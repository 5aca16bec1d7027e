//! What came of each remote's turn.

use memsync_engine::model::{Direction, Role};
use memsync_engine::remotes::RemoteInfo;
use memsync_engine::sync::Report;
use memsync_engine::text::{count, sentence};
use memsync_engine::time::ago;
use memsync_engine::workspace::Workspace;
use memsync_providers::Result;
use serde_json::json;

use super::output::{BOLD, Output, PLAIN, RED, Text, raw};
use super::report::Writer;
use crate::app::App;
use crate::app::transfer::RemoteRun;
use crate::shell::shell_word;
use crate::wording::with_advice;

/// With no direction, the runs are the comparisons of `status`.
pub fn write(app: &App<'_>, out: &mut Output, runs: &[RemoteRun], direction: Option<Direction>) -> Result<()> {
    let mut answers = Vec::new();
    let others = runs.iter().find_map(|run| run.result.as_ref().ok()).map(|report| &report.failing_backups);
    // One that has just had its turn speaks for itself.
    for backup in others.into_iter().flatten().filter(|backup| runs.iter().all(|run| run.remote.name != backup.name)) {
        failing_backup(out.always(), backup);
    }
    for run in runs {
        match &run.result {
            Ok(report) => {
                Writer { report, workspace: &Workspace::nearest_or_here(app.folder())?, direction }.write(out);
                if report.first_contact && !report.empty_backup && !report.dry_run && direction.is_some() {
                    explain_new(out.info(), report)?;
                }
                answers.extend(out.is_json.then(|| raw(report)));
            }
            Err(error) => {
                out.fail(error);
                answers.push(raw(json!({ "remote": run.remote, "error": with_advice(error) })));
            }
        }
    }
    out.field("reports", answers);
    Ok(())
}

fn failing_backup(text: &mut Text, backup: &RemoteInfo) {
    let RemoteInfo { name, health, conflicts, .. } = backup;
    if health.was_reached && *conflicts > 0 {
        return open_conflicts(text, backup);
    }
    let cause = sentence(health.failure.as_deref().unwrap_or_default());
    let (heading, or_give_up) = if health.was_reached {
        (format!("The last run with the backup {name} was not complete: {cause}"), String::new())
    } else {
        (format!("The backup {name} is failing: {cause}"), format!("; `memsync remote remove {name}` gives it up"))
    };
    let last = health.last_push.map_or("It has never had a complete push from this machine".into(), |time| {
        format!("Its last complete push from this machine was {}", ago(time))
    });
    text.heading(RED.bold(), heading)
        .line(format!("{last}."))
        .hint(format!("`memsync push {name}` tries again{or_give_up}."));
}

/// Points to the conflicts with a remote that this command has not compared.
pub fn open_conflicts(text: &mut Text, remote: &RemoteInfo) {
    let RemoteInfo { name, conflicts, .. } = remote;
    let role = if remote.role == Role::Backup { "backup" } else { "remote" };
    let number = count(*conflicts, "conflict");
    text.heading(RED.bold(), format!("{number} with the {role} {name}. Both versions are untouched."))
        .hint(format!("`memsync resolve --remote {name}` lets you choose."));
}

/// After a first transfer: what the remote is from now on, and how to reach pushed notes again.
fn explain_new(text: &mut Text, report: &Report) -> Result<()> {
    let (remote, name) = (&report.remote, &report.remote.name);
    if remote.role == Role::Backup {
        text.heading(
            PLAIN,
            format!("Saved as the backup {name}: `memsync push {name}` or `memsync push --all` updates it."),
        )
        .hint(format!("If a bare push or pull should use it, run `memsync remote default {name}`."));
    }
    if report.pushed.is_empty() || remote.role == Role::Mailbox {
        return Ok(());
    } else if remote.role == Role::Default {
        text.heading(PLAIN, "From now on `memsync push` is enough.");
    }
    let pull = format!("memsync pull {}", shell_word(&remote.address));
    let Some(id) = &remote.folder_id else {
        text.line(format!("On another machine, in an empty folder: {pull}"));
        return Ok(());
    };
    text.heading(BOLD, "Keep this for a second or a replacement machine:");
    text.line(format!("  Address        {}", remote.address)).line(format!("  Folder id      {id}"));
    text.line(format!("  Cloud project  {}", memsync_engine::credentials::google::project()?.unwrap_or_default()));
    text.line("There, sign in with the same Google account and a client of the same Cloud project:");
    text.line("  memsync login")
        .line(format!("  {pull}"))
        .line(format!("If the folder has been renamed or moved: memsync pull drive-id:{id}"));
    if let Some(caveat) = remote.kind.caveat {
        text.heading(PLAIN, caveat);
    }
    Ok(())
}
