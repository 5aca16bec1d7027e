//! Desktop notifications, for runs whose output nobody reads.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use memsync_engine::sync::KeptHome;
use memsync_engine::text::{count, sentence};
use memsync_providers::folder::disk;
use memsync_providers::printable;

use crate::app::schedule;
use crate::app::transfer::RemoteRun;
use crate::shell::{succeeds_within, xml};
use crate::{Error, ErrorKind};

/// Tells of a new conflict, and once of any other trouble that needs a person. If nobody is logged in to see that,
/// the next run tells it.
pub fn notify_of_news(run: &RemoteRun) {
    if run.result.as_ref().is_err_and(is_passing) {
        return;
    }
    let unshown = schedule::told_file(run.remote.address.to_string().as_ref()).map(|file| file.with_extension("due"));
    let was_told = run.health_before.is_failing() && !unshown.as_ref().is_ok_and(|file| file.exists());
    let is_due = news(run, was_told).is_some_and(|text| !notify(&text));
    // Trouble with that file is no failure of the run.
    if is_due {
        drop(unshown.and_then(|file| disk::replace_unflushed(&file, b"")));
    } else {
        drop(unshown.map(fs::remove_file));
    }
}

fn news(run: &RemoteRun, was_told: bool) -> Option<String> {
    let report = match &run.result {
        Ok(report) => report,
        Err(error) => {
            // A sign-in is news even after another failure, since waiting will not cure it.
            let is_new_sign_in =
                error.kind == ErrorKind::SignInNeeded && run.health_before.failure.as_ref() != Some(&error.message);
            return (!was_told || is_new_sign_in).then(|| failure_text(error));
        }
    };
    let (address, new) = (&run.remote.address, Vec::from_iter(report.conflicts.iter().filter(|one| one.is_new)));
    if let Some(first) = new.first() {
        let conflicts = count(new.len(), "new conflict");
        Some(format!("{conflicts} with {address}, such as {}. Run `memsync resolve`.", first.path))
    } else if let Some(trouble) = report.trouble().filter(|_| !was_told) {
        Some(format!("Not everything is synced with {address}: {trouble}. Run `memsync status`."))
    } else if let Some(KeptHome { path, machine, .. }) = report.kept_home.iter().find(|file| file.is_new) {
        Some(format!("{path} is not sent to {address}, as {machine} asked. Run `memsync status`."))
    } else {
        let file = report.left_behind.iter().find(|file| file.is_new && !file.is_intended)?;
        Some(format!("{} is synced without {}. Run `memsync status`.", file.note, file.path))
    }
}

/// For a run that failed before it came to any remote, or with `None` for one that got that far. The workspace may
/// be gone, so a file with the user's settings remembers that the failure was told.
#[cfg(feature = "cli")]
pub fn notify_once(folder: &std::path::Path, failure: Option<&Error>) {
    let told = schedule::told_file(&memsync_engine::paths::resolved(folder));
    // Trouble with that file is no failure of the run. At worst, a notification comes again.
    match (failure, told) {
        (None, told) => drop(told.map(fs::remove_file)),
        (Some(error), _) if is_passing(error) => {}
        (Some(error), Ok(told)) if fs::read(&told).is_ok_and(|text| text == error.message.as_bytes()) => {}
        (Some(error), told) => {
            if notify(&failure_text(error)) {
                drop(told.and_then(|told| disk::replace_unflushed(&told, error.message.as_bytes())));
            }
        }
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Busy | ErrorKind::Cancelled)
}

fn failure_text(error: &Error) -> String {
    format!("Your notes are not being synced: {} Run `memsync doctor`.", sentence(&error.message))
}

/// Returns whether it was shown. The text is always an argument or a variable, never a part of a script.
fn notify(text: &str) -> bool {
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
        return false;
    };
    // A desktop that cannot show it is no failure of the run, whose result `status` has anyway.
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .and_then(|mut child| succeeds_within(&mut child, Duration::from_secs(15)))
        .unwrap_or(false)
}
