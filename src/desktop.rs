//! Desktop notifications, for runs whose output nobody reads.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use memsync_engine::paths::resolved;
use memsync_engine::sync::KeptHome;
use memsync_engine::text::{count, sentence};
use memsync_providers::folder::disk;
use memsync_providers::printable;

use crate::app::schedule;
use crate::app::transfer::RemoteRun;
use crate::shell::{succeeds_within, xml};
use crate::{Error, ErrorKind};

/// Tells of a new conflict, and once of any other trouble that needs a person.
pub fn notify_of_news(run: &RemoteRun) {
    let (before, address) = (&run.health_before, &run.remote.address);
    match &run.result {
        Ok(report) => {
            let new: Vec<_> = report.conflicts.iter().filter(|conflict| conflict.is_new).collect();
            if let Some(first) = new.first() {
                let conflicts = count(new.len(), "new conflict");
                notify(&format!("{conflicts} with {address}, such as {}. Run `memsync resolve`.", first.path));
            } else if let Some(trouble) = report.trouble().filter(|_| !before.is_failing()) {
                notify(&format!("Not everything is synced with {address}: {trouble}. Run `memsync status`."));
            } else if let Some(KeptHome { path, machine, .. }) = report.kept_home.iter().find(|file| file.is_new) {
                notify(&format!("{path} is not sent to {address}, as {machine} asked. Run `memsync status`."));
            } else if let Some(file) = report.left_behind.iter().find(|file| file.is_new && !file.is_intended) {
                notify(&format!("{} is synced without {}. Run `memsync status`.", file.note, file.path));
            }
        }
        Err(error) => {
            // A sign-in is news even after another failure, since waiting will not cure it.
            let is_new_sign_in =
                error.kind == ErrorKind::SignInNeeded && before.failure.as_ref() != Some(&error.message);
            if !before.is_failing() || is_new_sign_in {
                notify_of_failure(error);
            }
        }
    }
}

/// For a run that failed before it came to any remote, or with `None` for one that got that far. The workspace may
/// be gone, so a file with the user's settings remembers that the failure was told.
pub fn notify_once(folder: &Path, failure: Option<&Error>) {
    let told = schedule::told_file(&resolved(folder));
    // Trouble with that file is no failure of the run. At worst, a notification comes again.
    match (failure, told) {
        (None, told) => drop(told.map(fs::remove_file)),
        (Some(error), _) if is_passing(error) => {}
        (Some(error), Ok(told)) if fs::read(&told).is_ok_and(|text| text == error.message.as_bytes()) => {}
        (Some(error), told) => {
            notify_of_failure(error);
            drop(told.and_then(|told| disk::replace_unflushed(&told, error.message.as_bytes())));
        }
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Busy | ErrorKind::Cancelled)
}

fn notify_of_failure(error: &Error) {
    if !is_passing(error) {
        notify(&format!("Your notes are not being synced: {} Run `memsync doctor`.", sentence(&error.message)));
    }
}

/// The text is always an argument or a variable, never a part of a script.
fn notify(text: &str) {
    let text = printable(text);
    let mut command = if cfg!(target_os = "macos") {
        let mut command = Command::new("osascript");
        command.args([
            "-e",
            "on run argv",
            "-e",
            "display notification (item 1 of argv) with title \"memsync\"",
            "-e",
            "end run",
            "--",
            &text,
        ]);
        command
    } else if cfg!(windows) {
        let script = "Add-Type -AssemblyName System.Windows.Forms; $n = New-Object System.Windows.Forms.NotifyIcon; \
            $n.Icon = [System.Drawing.SystemIcons]::Warning; $n.Visible = $true; $n.ShowBalloonTip(10000, 'memsync', $env:MEMSYNC_TEXT, 'Warning'); Start-Sleep 2";
        let mut command = Command::new("powershell");
        command.args(["-NoProfile", "-NonInteractive", "-Command", script]).env("MEMSYNC_TEXT", &*text);
        command
    } else if ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
    {
        let mut command = Command::new("notify-send");
        command.args(["--app-name=memsync", "--", "memsync", &xml(&text).replace('\\', "\\\\")]);
        command
    } else {
        return;
    };
    // A desktop that cannot show it is no failure of the run, whose result `status` has anyway.
    let _shown = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .and_then(|mut child| succeeds_within(&mut child, Duration::from_secs(5)));
}
