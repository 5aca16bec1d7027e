//! Regular runs through the system's own scheduler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use memsync_providers::IoContext;
use memsync_providers::folder::disk::{self, if_present};
use serde::Serialize;

use crate::{Error, ErrorKind, Hash, Result, Workspace, account, address};

/// What a scheduler does not set, and a run needs as it is now. None holds a secret.
const VARIABLES: [&str; 4] = ["PATH", "XDG_CONFIG_HOME", "MEMSYNC_GOOGLE_CREDENTIALS", "MEMSYNC_GOOGLE_URL"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Scheduler {
    Systemd,
    Launchd,
    Windows,
}

impl Scheduler {
    pub const NATIVE: Scheduler = if cfg!(windows) {
        Scheduler::Windows
    } else if cfg!(target_os = "macos") {
        Scheduler::Launchd
    } else {
        Scheduler::Systemd
    };
}

/// The files and commands that make up one workspace's schedule.
#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    pub scheduler: Scheduler,
    pub name: String,
    pub files: Vec<File>,
    pub start: Vec<Vec<String>>,
    pub stop: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct File {
    pub path: String,
    pub text: String,
}

pub(super) fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn systemd_word(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).into()).collect()
}

fn text_of(path: &Path) -> Result<&str> {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| Error::usage(format!("a scheduler cannot be given the path {}", path.display())))
}

impl Schedule {
    /// A run pushes to every remote; with `sync` it also pulls from the default one.
    pub fn new(workspace: &Workspace, scheduler: Scheduler, every: Duration, sync: bool) -> Result<Schedule> {
        let seconds = Some(every.as_secs())
            .filter(|seconds| (60..=31 * 86_400).contains(seconds))
            .ok_or_else(|| Error::usage("--every takes from 1m to 31d"))?;
        let program = std::env::current_exe().cannot("find", "memsync itself")?;
        let (program, root) = (text_of(&program)?, text_of(workspace.root())?);
        let name = format!("memsync-{}", Hash::of(root.as_bytes()).short());
        let run = ["-q", if sync { "sync" } else { "push" }, "--all", "--notify"];
        let value = |name| std::env::var(name).ok().filter(|value| !value.contains(char::is_control));
        let absolute = |name, value: String| {
            if name == VARIABLES[2] {
                std::path::absolute(&value).map_or(value, |path| path.display().to_string())
            } else {
                value
            }
        };
        let variables: Vec<(&str, String)> =
            VARIABLES.into_iter().filter_map(|name| Some((name, absolute(name, value(name)?)))).collect();
        let file =
            |folder: PathBuf, name: String, text| File { path: folder.join(name).to_string_lossy().into_owned(), text };
        let (files, start, stop) = match scheduler {
            Scheduler::Systemd => {
                // systemd refuses quotes in a program's own path, and expands no variable there.
                let launcher = if program.contains(['"', '\'', '\\', '$']) {
                    &["/bin/sh", "-c", "exec \"$0\" \"$@\""][..]
                } else {
                    &[]
                };
                let command: Vec<_> = [launcher, &[program, "-C", root], &run]
                    .concat()
                    .into_iter()
                    .map(|word| systemd_word(word).replace('$', "$$"))
                    .collect();
                let environment: String = variables
                    .iter()
                    .map(|(name, value)| format!("Environment={}\n", systemd_word(&format!("{name}={value}"))))
                    .collect();
                let description = format!("[Unit]\nDescription=memsync for \"{}\"\n\n", root.replace('%', "%%"));
                let service =
                    format!("{description}[Service]\nType=oneshot\n{environment}ExecStart={}\n", command.join(" "));
                let timer = format!(
                    "{description}[Timer]\nOnActiveSec=60\nOnUnitActiveSec={seconds}\n\n[Install]\nWantedBy=timers.target\n"
                );
                let (folder, unit) = (account::config_folder()?.join("systemd/user"), format!("{name}.timer"));
                let control = |rest: &[&str]| words(&[&["systemctl", "--user"], rest].concat());
                let start = vec![control(&["daemon-reload"]), control(&["enable", "--now", &unit])];
                (
                    vec![file(folder.clone(), format!("{name}.service"), service), file(folder, unit.clone(), timer)],
                    start,
                    control(&["disable", "--now", &unit]),
                )
            }
            Scheduler::Launchd => {
                let arguments: String = [program, "-C", root]
                    .iter()
                    .chain(&run)
                    .map(|word| format!("<string>{}</string>", xml(word)))
                    .collect();
                let environment: String = variables
                    .iter()
                    .map(|(name, value)| format!("<key>{name}</key><string>{}</string>", xml(value)))
                    .collect();
                let text = format!(
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key><string>{name}</string>\n\
                     <key>ProgramArguments</key><array>{arguments}</array>\n<key>EnvironmentVariables</key><dict>{environment}</dict>\n\
                     <key>StartInterval</key><integer>{seconds}</integer>\n<key>RunAtLoad</key><true/>\n</dict></plist>\n"
                );
                let file = file(address::home()?.join("Library/LaunchAgents"), format!("{name}.plist"), text);
                (
                    vec![file.clone()],
                    vec![words(&["launchctl", "load", "-w", &file.path])],
                    words(&["launchctl", "unload", &file.path]),
                )
            }
            Scheduler::Windows => {
                // The Task Scheduler expands %NAME% and has no escape for it, so such a path goes in hexadecimal.
                let place = if root.contains(['%', '"']) {
                    format!("--folder-in-hex {}", hex::encode(root))
                } else {
                    format!("-C \"{}\"", xml(root.trim_end_matches('\\')))
                };
                let text = format!(
                    "<?xml version=\"1.0\"?>\n<Task version=\"1.2\" xmlns=\"http://schemas.microsoft.com/windows/2004/02/mit/task\">\n\
                     <Triggers><TimeTrigger><Repetition><Interval>PT{}M</Interval></Repetition><StartBoundary>2020-01-01T00:00:00</StartBoundary></TimeTrigger></Triggers>\n\
                     <Settings><DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries><StopIfGoingOnBatteries>false</StopIfGoingOnBatteries><StartWhenAvailable>true</StartWhenAvailable></Settings>\n\
                     <Actions><Exec><Command>\"{}\"</Command><Arguments>{place} {}</Arguments></Exec></Actions>\n</Task>\n",
                    seconds / 60,
                    xml(program),
                    run.join(" ")
                );
                // In ASCII the file reads the same under any code page.
                let text = text
                    .chars()
                    .map(|c| if c.is_ascii() { c.to_string() } else { format!("&#{};", u32::from(c)) })
                    .collect();
                let file = file(account::config_folder()?.join("memsync"), format!("{name}.xml"), text);
                (
                    vec![file.clone()],
                    vec![words(&["schtasks", "/Create", "/F", "/TN", &name, "/XML", &file.path])],
                    words(&["schtasks", "/Delete", "/F", "/TN", &name]),
                )
            }
        };
        Ok(Schedule { scheduler, name, files, start, stop })
    }

    /// Replaces any earlier schedule of the workspace.
    pub fn install(&self) -> Result<()> {
        self.remove()?;
        self.files.iter().try_for_each(|file| disk::replace(Path::new(&file.path), file.text.as_bytes()))?;
        self.start.iter().try_for_each(|command| run(command)).map_err(|error| {
            error.hint("The files are written, but the schedule has not started. Where the system's scheduler is not available, run `memsync -C FOLDER -q push --all` from cron.")
        })
    }

    /// Says whether there was one.
    pub fn remove(&self) -> Result<bool> {
        if !self.files.iter().any(|file| Path::new(&file.path).exists()) {
            return Ok(false);
        }
        // A schedule that never started cannot be stopped, and its files must go all the same.
        let _was_running = run(&self.stop);
        self.files
            .iter()
            .try_for_each(|file| if_present(fs::remove_file(&file.path)).map(drop).cannot("remove", &file.path))
            .map(|()| true)
    }
}

fn run(command: &[String]) -> Result<()> {
    let output =
        Command::new(&command[0]).args(&command[1..]).stdin(Stdio::null()).output().cannot("start", &command[0])?;
    if !output.status.success() {
        return Err(Error::new(ErrorKind::Io, format!("`{}` failed", command.join(" ")))
            .detail(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(())
}
