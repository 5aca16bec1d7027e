//! `status` and `diff`.

use jiff::Timestamp;
use memsync_engine::model::{Edit, Side};
use memsync_engine::remotes::RemoteInfo;
use memsync_engine::sync::{DiffForm, FileDiff};
use memsync_engine::text::sentence;
use memsync_engine::time::{ago, local};
use memsync_notes::memory::Summary;
use memsync_providers::Result;

use super::kept_home::HomeWriter;
use super::output::{BOLD, Output, RED, Text};
use super::{args, diff, remote, report, runs, schedule, scope};
use crate::app::App;
use crate::app::status::{self, KeptOff, StatusRequest};

pub fn status(app: &App<'_>, out: &mut Output, arguments: args::Status) -> Result<()> {
    let args::Status { offline, max_age, remote } = arguments;
    let status = status::status(app, &StatusRequest { offline, max_age, remote: remote.remote })?;
    if let Some(status) = &status.schedule {
        schedule::problem(out.always(), status);
    }
    for remote in &status.overdue {
        overdue(out.always(), remote);
    }
    runs::write(app, out, &status.comparisons, None)?;
    for KeptOff { remote, kept_home } in &status.kept_off_backups {
        HomeWriter { remote, workspace: &status.workspace }.kept_home(out.always(), &Vec::from_iter(kept_home));
    }
    out.field("kept_off_backups", &status.kept_off_backups);
    if !status.exclusions.is_empty() {
        out.info().heading(BOLD, "Excluded").list(status.exclusions.iter().map(scope::describe), 10);
    }
    out.field("exclusions", &status.exclusions);
    remote::list(out.info(), &status.remotes);
    if let Some(status) = &status.schedule {
        schedule::show(out, status);
    }
    projects(out.info(), &status.projects);
    out.needs_person(!status.overdue.is_empty());
    out.field("projects", &status.projects);
    out.field("overdue", Vec::from_iter(status.overdue.iter().map(|remote| &remote.name)));
    out.field("remotes", &status.remotes);
    out.field("workspace", status.workspace.root().to_string_lossy());
    status.failure.map_or(Ok(()), Err)
}

fn projects(text: &mut Text, projects: &[Summary]) {
    let line = |project: &Summary| match &project.last_checkpoint {
        Some(time) => format!("{}   last checkpoint {time}", project.name),
        None => format!("{}   no checkpoint yet", project.name),
    };
    if !projects.is_empty() {
        text.heading(BOLD, "Projects").list(projects.iter().map(line), usize::MAX);
    }
}

fn overdue(text: &mut Text, remote: &RemoteInfo) {
    let since = match remote.health.last_push {
        Some(time) => format!("had its last complete push {}", ago(time)),
        None if remote.health.clock_was_ahead => {
            "had its last complete push at a time in the future, so a clock is or was wrong".into()
        }
        None => "has never had a complete push from this machine".into(),
    };
    let cause = remote
        .health
        .failure
        .as_ref()
        .filter(|_| remote.health.is_failing())
        .map(|cause| format!(" The last run failed: {}", sentence(cause)));
    text.heading(RED.bold(), format!("{} {since}.{}", remote.address, cause.unwrap_or_default()))
        .hint(format!("`memsync push {}` tries now.", remote.name));
}

pub fn diff(app: &App<'_>, out: &mut Output, paths: &[String], remote: Option<&str>) -> Result<()> {
    let form = if out.is_json { DiffForm::TwoSided } else { DiffForm::PerSide };
    let (remote, files) = status::diff(app, paths, remote, form)?;
    if files.is_empty() {
        out.info().line(format!("No differences from {}.", remote.address));
    }
    file_diffs(out, files, remote.address.kind().there);
    Ok(())
}

pub fn diff_since(
    app: &App<'_>,
    out: &mut Output,
    paths: &[String],
    time: Timestamp,
    remote: Option<&str>,
) -> Result<()> {
    let files = crate::app::history::changes_since(app, paths, time, remote)?;
    if files.is_empty() {
        out.info().line(format!("No changes since {}.", local(time)));
    }
    file_diffs(out, files, "");
    Ok(())
}

fn file_diffs(out: &mut Output, files: Vec<FileDiff>, there: &str) {
    out.field("files", &files);
    if !out.is_json {
        for file in files {
            file_diff(out.always(), file, there);
        }
    }
}

fn file_diff(text: &mut Text, file: FileDiff, there: &str) {
    let there = &report::origin(file.machine.as_deref(), there);
    let place = if file.side == Some(Side::Here) { "here" } else { there };
    let what = match (&file.edit, file.conflict) {
        (Some(Edit::Renamed { from }), _) => format!("renamed {place} from {from}"),
        (Some(edit), _) => format!("{} {place}", report::edit_word(edit)),
        (None, kind) => {
            kind.map(|kind| format!("conflict: {}", report::conflict_words(kind, there))).unwrap_or_default()
        }
    };
    text.heading(BOLD, format!("{}   {what}{}", file.path, diff::remark(&file.diff)));
    match file.changes {
        // Each is freed once it is written.
        Some(changes) => [changes.here, changes.there].into_iter().for_each(|side| diff::show(text, &side, "")),
        None => diff::show(text, &file.diff, ""),
    }
}
