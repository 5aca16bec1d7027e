//! Desktop notifications, for runs whose output nobody reads.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use memsync_providers::printable;

use crate::sync::Report;
use crate::text::count;
use crate::{ErrorKind, Health, Result};

/// Tells of a new conflict or a sign-in that has just died. `before` is the health ahead of the run.
pub fn notify_of_news(before: &Health, result: &Result<Report>) {
    match result {
        Ok(report) => {
            let new: Vec<_> = report.conflicts.iter().filter(|conflict| conflict.is_new).collect();
            if let Some(first) = new.first() {
                notify(&format!(
                    "{} with {}, such as {}. Run `memsync resolve`.",
                    count(new.len(), "new conflict"),
                    report.remote.address,
                    first.path
                ));
            }
        }
        Err(error)
            if error.kind == ErrorKind::SignInNeeded
                && !(before.is_failing() && before.failure.as_ref() == Some(&error.message)) =>
        {
            notify(&format!("Your notes are not being synced: {error}."));
        }
        Err(_) => {}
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
        command.args(["--app-name=memsync", "--", "memsync", &super::schedule::xml(&text).replace('\\', "\\\\")]);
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
        .and_then(|mut child| finishes(&mut child, Duration::from_secs(5)));
}

/// Whether a program ends well within `patience`. If it takes longer, it is killed.
pub(crate) fn finishes(child: &mut std::process::Child, patience: Duration) -> std::io::Result<bool> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().and_then(|()| child.wait()).map(|status| status.success())
}
