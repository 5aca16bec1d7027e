//! `log`, `show`, `restore`, `undo` and `pull --at`.

use std::io::{self, IsTerminal, Read, Write};

use jiff::Timestamp;
use memsync_engine::history::{LogOptions, Recovered, Recovery, Undone, Version, Wanted};
use memsync_engine::paths::absolute;
use memsync_engine::reason::Refused;
use memsync_engine::text::count;
use memsync_providers::IoContext;

use super::args::{Log, Restore, Show, Transfer};
use super::diff;
use super::output::{BOLD, DIM, Output, RED, Text};
use crate::app::App;
use crate::app::history::{self, RestoreRequest};
use crate::shell::shell_word;
use crate::sync::Action;
use crate::time::{ago, local};
use crate::wording::{self, NOT_FOR_PUSHES};
use crate::{Error, Result};

/// Names what was left as it is, and says whether there was anything.
pub fn refused(out: &mut Output, refused: &[Refused]) -> bool {
    if !refused.is_empty() {
        let text = out.always().heading(
            RED.bold(),
            format!(
                "Left {} as {}",
                count(refused.len(), "file"),
                if refused.len() == 1 { "it is" } else { "they are" }
            ),
        );
        text.list(refused.iter().map(|file| format!("{}   {}", file.path, wording::reason(&file.reason))), usize::MAX);
    }
    out.needs_person(!refused.is_empty());
    !refused.is_empty()
}

fn describe(file: &Recovered) -> String {
    match file.version {
        _ if file.version == file.replaced => file.path.to_string(),
        Some(version) => {
            let time = file.time.map(|time| format!(" of {}", local(time))).unwrap_or_default();
            let machine = file.machine.as_ref().map(|machine| format!(", from {machine}")).unwrap_or_default();
            format!("{}   version {}{time}{machine}", file.path, version.short())
        }
        None => format!("{}   removed; it stays in history", file.path),
    }
}

fn files(out: &mut Output, heading: String, files: &[Recovered]) {
    out.info().heading(BOLD, heading).list(files.iter().map(describe), 50);
}

fn action_words(action: Action) -> &'static str {
    match action {
        Action::Pushed => "pushed",
        Action::Pulled => "pulled",
        Action::Adopted => "in step",
        Action::Merged => "merged",
        Action::Kept => "set aside",
        Action::Resolved => "resolved",
        Action::Restored => "restored",
        Action::Undone => "undone",
        Action::Written => "written",
        Action::Committed => "on remote",
    }
}

pub fn log(app: &App<'_>, out: &mut Output, arguments: &Log) -> Result<()> {
    let Log { path, limit, patch, offline, remote } = arguments;
    let options = LogOptions { limit: *limit, remote: remote.remote.clone(), offline: *offline, with_changes: *patch };
    let versions = history::log(app, path.as_deref(), &options)?;
    let width =
        versions.iter().filter_map(|version| Some(version.machine.as_ref()?.chars().count())).max().unwrap_or(0);
    for version in &versions {
        log_entry(out.always(), version, width);
    }
    let mut restorable = versions.iter().filter(|version| version.size.is_some());
    let newest = restorable.next();
    match restorable.find(|older| newest.is_some_and(|newest| newest.version != older.version)).or(newest) {
        Some(example) => {
            let more = if versions.len() == arguments.limit { " --limit shows more." } else { "" };
            let hash = example.version.map(|hash| hash.short()).unwrap_or_default();
            let from = remote.remote.as_ref().map(|name| format!(" --remote {}", shell_word(name))).unwrap_or_default();
            out.info().hint(format!(
                "`memsync restore {} --version {hash}{from}` brings a version back.{more}",
                shell_word(&app.workspace()?.typed(&example.path))
            ))
        }
        None => out.info().line("No versions yet. A file enters history when it is pushed, pulled or replaced."),
    };
    out.field("versions", &versions);
    Ok(())
}

/// `width` is that of the machines' column.
fn log_entry(text: &mut Text, version: &Version, width: usize) {
    let hash = version.version.map_or("deleted".into(), |hash| hash.short());
    let size =
        version.size.map(|size| format!("{size} B")).or(version.version.map(|_| "lost".into())).unwrap_or_default();
    let (action, machine) = (action_words(version.action), version.machine.as_deref().unwrap_or_default());
    let remark = match &version.renamed_from {
        Some(old) => format!("; renamed from {old}"),
        None => version.change.as_ref().map(diff::remark).unwrap_or_default().into(),
    };
    text.part(BOLD, format!("{hash:<12}")).part(DIM, format!("  {}", local(version.time)));
    text.line(format!("  {machine:<width$}  {action:<9} {size:>9}  {}{remark}", version.path));
    if let Some(change) = version.change.as_ref().filter(|change| !change.text.is_empty()) {
        diff::show(text, change, "");
        text.line("");
    }
}

pub fn show(app: &App<'_>, out: &mut Output, arguments: &Show) -> Result<()> {
    let wanted = arguments.which.or(Wanted::Newest);
    let (version, mut reader) = history::show(app, &arguments.path, &wanted, arguments.remote.remote.as_deref())?;
    out.field("path", &version.path);
    out.field("version", version.version);
    out.field("time", version.known_time());
    out.field("machine", &version.machine);
    let is_text = !version.path.is_binary_attachment();
    let mut bytes = Vec::new();
    if is_text {
        reader.read_to_end(&mut bytes).cannot("read", &arguments.path)?;
    }
    out.field("text", str::from_utf8(&bytes).ok().filter(|_| is_text));
    if out.is_json {
        Ok(())
    } else if io::stdout().is_terminal() && !is_text {
        Err(Error::usage(format!("{} is not text, so a terminal cannot show it", arguments.path))
            .hint("Add `> FILE` to the command to save it."))
    } else if io::stdout().is_terminal() {
        for line in String::from_utf8_lossy(&bytes).lines() {
            out.always().line(line);
        }
        Ok(())
    } else {
        match io::copy(&mut bytes.chain(reader), &mut io::stdout().lock()).and_then(|_| io::stdout().flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.cannot("print", &arguments.path),
        }
    }
}

pub fn restore(app: &App<'_>, out: &mut Output, arguments: &Restore) -> Result<()> {
    let request = RestoreRequest {
        paths: arguments.paths.clone(),
        wanted: arguments.which.or(Wanted::Previous),
        remote: arguments.remote.remote.clone(),
        to: arguments.to.as_ref().map(|typed| absolute(typed, app.folder())).transpose()?,
        dry_run: arguments.dry_run,
    };
    let recovery = history::restore(app, &request)?;
    let number = count(recovery.files.len(), "file");
    match &request.to {
        _ if recovery.files.is_empty() && recovery.refused.is_empty() => {
            out.info().line("Nothing to restore: the files are already as asked.");
        }
        _ if recovery.files.is_empty() => {}
        Some(folder) => {
            files(out, format!("{} {number} to {}", wrote(request.dry_run), folder.display()), &recovery.files)
        }
        None if request.dry_run => files(out, format!("Would restore {number}"), &recovery.files),
        None => {
            files(out, format!("Restored {number}"), &recovery.files);
            out.info().hint("`memsync push` sends this like any edit; `memsync undo` takes it back.");
        }
    }
    if !recovery.later.is_empty() {
        let number = count(recovery.later.len(), "file");
        out.info()
            .heading(BOLD, format!("Left in place, because made or moved there later: {number}"))
            .list(recovery.later.iter().map(ToString::to_string), 50)
            .hint("Delete those that you do not want.");
    }
    close(out, &recovery, request.dry_run);
    Ok(())
}

fn wrote(dry_run: bool) -> &'static str {
    if dry_run { "Would write" } else { "Wrote" }
}

/// Says what fell short, and gives the JSON answer.
fn close(out: &mut Output, recovery: &Recovery, dry_run: bool) {
    refused(out, &recovery.refused);
    if recovery.history_is_damaged {
        out.always().heading(
            RED.bold(),
            "The remote's history is damaged or not all there, so files may be missing or older than asked for.",
        );
        out.needs_person(true);
    }
    out.fields(recovery);
    out.field("dry_run", dry_run);
}

pub fn preview_undo(text: &mut Text, undo: &Undone) {
    text.styled(BOLD, format!("This takes back what was {} {}:", action_words(undo.action), ago(undo.time)))
        .list(undo.recovery.files.iter().map(describe), 10);
    if undo.is_overtaken {
        text.line("It does not take back what was pushed or recorded since.").hint(NOT_FOR_PUSHES);
    }
}

pub fn undo(app: &App<'_>, out: &mut Output, yes: bool) -> Result<()> {
    let undone = history::undo(app, yes)?;
    out.field("undone", &undone);
    let Some(undone) = undone else {
        out.info().line("Nothing to undo: no pull, merge, resolve or restore has changed files here.");
        return Ok(());
    };
    if !undone.recovery.files.is_empty() {
        files(
            out,
            format!("Took back what was {} {}", action_words(undone.action), ago(undone.time)),
            &undone.recovery.files,
        );
        if matches!(undone.action, Action::Pulled | Action::Merged) {
            out.info().hint("The next pull brings what the remote has by then. `memsync restore PATH` brings a file back as it was just now.");
        }
    }
    if refused(out, &undone.recovery.refused) {
        out.always().hint(
            "`memsync restore PATH --version VERSION` brings a version back, and keeps the present one in history.",
        );
    }
    Ok(())
}

pub fn pull_at(app: &App<'_>, out: &mut Output, arguments: &Transfer, time: Timestamp) -> Result<()> {
    let address = arguments.target.as_deref().ok_or_else(|| {
        Error::usage("--at needs an address, and an empty folder to run in")
            .hint("In a workspace, use `memsync restore . --at TIME`.")
    })?;
    let recovery = history::pull_at(app, address, time, &arguments.only, arguments.dry_run)?;
    files(
        out,
        format!("{} {} as of {}", wrote(arguments.dry_run), count(recovery.files.len(), "file"), local(time)),
        &recovery.files,
    );
    out.info().hint("This folder is a plain copy, tied to no remote. Copy what you need into a workspace.");
    close(out, &recovery, arguments.dry_run);
    Ok(())
}
