//! The text that `hook start` puts into an agent's context.

use std::path::Path;

use memsync_engine::model::is_entry_name;
use memsync_engine::sync::Report;
use memsync_engine::text::count;
use memsync_notes::team::Agent;
use memsync_providers::{Error, ErrorKind, Result};

use crate::app::hook::{Pulled, Started};
use crate::wording;

/// The most characters of memory, by default.
pub const BUDGET: usize = 6_000;

/// Pulls, and returns what arrived and the project's memory.
pub fn start(folder: &Path, reader: Option<Agent>, budget: usize) -> Result<Option<String>> {
    let Some(Started { push_failure, pulled, memory, projects }) =
        crate::app::hook::start(folder, reader.clone(), budget)?
    else {
        return Ok(None);
    };
    let mut lines =
        Vec::from_iter(push_failure.map(|cause| format!("The last push failed: {cause}. `memsync push` tries again.")));
    match pulled {
        Ok(pulled) => lines.extend(news(&pulled, reader.as_ref())),
        Err(error) => lines.push(not_pulled(&error)),
    }
    let mut text = String::new();
    match memory {
        Some(Ok(resumed)) => text = resumed.text,
        Some(Err(error)) if error.kind == ErrorKind::Usage && projects.len() > 1 => {
            let names = projects[..projects.len().min(20)].join(", ");
            lines.push(format!("`memsync resume SLUG` gives the memory of one of: {names}."));
        }
        Some(Err(error)) => lines.push(format!("Could not resume: {error}.")),
        None => {}
    }
    Ok(Some(lines.iter().map(|line| format!("memsync: {line}\n")).chain([text]).collect()))
}

fn not_pulled(error: &Error) -> String {
    format!("Could not pull, so the memory may be out of date: {error}.")
}

fn news(pulled: &Pulled, reader: Option<&Agent>) -> Vec<String> {
    let mut lines = Vec::new();
    for result in &pulled.reports {
        match result {
            Ok(report) => lines.extend(summary(report)),
            Err(error) => lines.push(not_pulled(error)),
        }
    }
    if let Some(reader) = reader.filter(|_| pulled.unread_messages > 0) {
        let unread = count(pulled.unread_messages, "unread message");
        lines.push(format!("{unread} for {reader}: `memsync relay inbox --as {reader}`."));
    }
    lines.extend(pulled.notices.iter().take(3).map(wording::notice));
    lines
}

fn summary(report: &Report) -> Vec<String> {
    let line = |words: &str, paths: Vec<&str>| {
        let (named, more) = (paths[..paths.len().min(5)].join(", "), if paths.len() > 5 { ", …" } else { "" });
        (!paths.is_empty()).then(|| format!("{} {words}: {named}{more}", count(paths.len(), "file")))
    };
    let arrived =
        report.pulled.iter().map(|change| &change.path).chain(&report.merged).filter(|path| !is_entry_name(path));
    let lines = [
        line("arrived", arrived.map(|path| path.as_str()).collect()),
        line(
            "in conflict (tell the user to run `memsync resolve`)",
            report.conflicts.iter().map(|conflict| conflict.path.as_str()).collect(),
        ),
        line(
            "deleted on one side only (`memsync status`)",
            report.held.iter().map(|held| held.path.as_str()).collect(),
        ),
        line(
            "skipped (`memsync status`)",
            report.skipped.iter().filter(|skipped| skipped.needs_person).map(|skipped| skipped.path.as_str()).collect(),
        ),
        line(
            "embedded in notes but not synced (`memsync status`)",
            report.left_behind.iter().filter(|file| !file.is_intended).map(|file| file.path.as_str()).collect(),
        ),
    ];
    lines.into_iter().flatten().collect()
}
