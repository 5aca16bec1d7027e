//! Machines, remotes and the means to run memsync on them.

pub mod fake_drive;
pub mod git_server;
mod hooks;
pub mod mcp;
mod remote;
pub mod terminal;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

pub use self::hooks::{Hooks, Moment, in_clean_process};
pub use self::remote::{Kind, Remote, each_provider, providers_in_turn};

pub const MEMSYNC: &str = env!("CARGO_BIN_EXE_memsync");

/// Starts a server on loopback. The first mock that matches a request answers it.
fn serve(mocks: impl IntoIterator<Item = wiremock::Mock>) -> wiremock::MockServer {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let server = wiremock::MockServer::builder().disable_request_recording().start().await;
        for mock in mocks {
            mock.mount(&server).await;
        }
        server
    })
}

/// A scratch folder with a fake home.
#[derive(Clone)]
pub struct World {
    _folder: Arc<TempDir>,
    root: PathBuf,
    variables: Vec<(String, OsString)>,
}

impl World {
    pub fn new() -> World {
        let folder = tempfile::Builder::new().prefix("memsync-test-").tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        fs::create_dir(root.join("home")).unwrap();
        let inherited = ["PATH", "SYSTEMROOT", "TEMP", "TMPDIR"]
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
        let world = World { _folder: Arc::new(folder), variables: inherited.collect(), root };
        let home = world.path("home");
        world
            .with("HOME", &home)
            .with("USERPROFILE", &home)
            .with("APPDATA", &home)
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("TZ", "UTC")
    }

    /// The same world with one more environment variable.
    pub fn with(&self, name: &str, value: impl Into<OsString>) -> World {
        let mut world = self.clone();
        world.variables.push((name.into(), value.into()));
        world
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rfind(|variable| variable.0 == name)?.1.to_str()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn address(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    pub fn machine(&self, name: &str) -> Machine {
        fs::create_dir_all(self.path(name)).unwrap();
        Machine { world: self.with("MEMSYNC_MACHINE", name), root: self.path(name) }
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables.iter().cloned()).stdin(Stdio::null()).current_dir(&self.root);
        command
    }
}

/// A folder that someone works in.
#[derive(Clone)]
pub struct Machine {
    pub world: World,
    pub root: PathBuf,
}

impl Machine {
    pub fn with(&self, name: &str, value: impl Into<OsString>) -> Machine {
        Machine { world: self.world.with(name, value), root: self.root.clone() }
    }

    pub fn inside(&self, folder: &str) -> Machine {
        fs::create_dir_all(self.path(folder)).unwrap();
        Machine { world: self.world.clone(), root: self.path(folder) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Machine {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn append(&self, name: &str, text: &str) -> &Machine {
        self.write(name, self.read(name) + text)
    }

    /// Puts a line at the top of the config, in place of any that sets the same key.
    pub fn configure(&self, line: &str) {
        let (key, config) = (line.split(' ').next().unwrap(), self.read(".memsync/config.toml"));
        let others: Vec<_> = config.lines().filter(|old| !old.starts_with(key)).collect();
        self.write(".memsync/config.toml", format!("{line}\n{}\n", others.join("\n")));
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    pub fn remove(&self, name: &str) -> &Machine {
        if self.path(name).is_dir() { fs::remove_dir_all(self.path(name)) } else { fs::remove_file(self.path(name)) }
            .unwrap();
        self
    }

    pub fn rename(&self, from: &str, to: &str) -> &Machine {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    /// The paths of the packs of a folder remote.
    pub fn packs(&self, remote: &str) -> Vec<String> {
        let names = all_files(&self.path(remote)).into_keys().filter(|name| name.ends_with(".tar.zst"));
        names.map(|name| format!("{remote}/{name}")).collect()
    }

    /// The user's files.
    pub fn files(&self) -> Files {
        let mut files = all_files(&self.root);
        files.retain(|path, _| {
            ![".memsync/", ".memsync-remote/", ".git/"]
                .iter()
                .any(|own| path.starts_with(own) || path.contains(&format!("/{own}")))
        });
        files
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.command(MEMSYNC);
        command.args(arguments).current_dir(&self.root);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs as a user whom permissions bind. Root hands the whole world to "nobody" for that.
    #[cfg(unix)]
    pub fn run_unprivileged(&self, arguments: &[&str]) -> Run {
        use std::os::unix::fs::MetadataExt;
        use std::os::unix::process::CommandExt;
        let (program, owner) = (self.world.path("memsync"), tempfile::tempfile().unwrap().metadata().unwrap().uid());
        if !program.exists() {
            // The build folder may be closed to that user.
            Run::of(self.world.command("cp").arg(MEMSYNC).arg(&program)).exits(0);
        }
        let mut command = self.world.command(&program);
        if owner == 0 {
            Run::of(self.world.command("chown").args(["-R", "65534", "."])).exits(0);
            command.uid(65534).gid(65534);
        }
        Run::of(command.args(arguments).current_dir(&self.root))
    }

    #[cfg(unix)]
    pub fn chmod(&self, name: &str, mode: u32) -> &Machine {
        fs::set_permissions(self.path(name), std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
        self
    }

    #[cfg(unix)]
    pub fn mode(&self, name: &str) -> u32 {
        std::os::unix::fs::MetadataExt::mode(&self.path(name).metadata().unwrap()) & 0o777
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Run {
        self.run(arguments).exits(0)
    }

    /// Runs with `--json`, and checks the exit code.
    #[track_caller]
    pub fn json(&self, exit: i32, arguments: &[&str]) -> Value {
        let answer: Value =
            serde_json::from_str(&self.run(&[&["--json"], arguments].concat()).exits(exit).stdout).unwrap();
        assert_eq!((&answer["schema"], &answer["exit"]), (&1.into(), &exit.into()));
        answer
    }

    /// The report of a command that works on one remote.
    #[track_caller]
    pub fn report(&self, exit: i32, arguments: &[&str]) -> Value {
        self.json(exit, arguments)["reports"][0].take()
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let settings =
            ["user.name=Test", "user.email=test@example.invalid", "init.defaultBranch=main", "core.quotePath=false"];
        let mut command = self.world.command("git");
        command.args(settings.iter().flat_map(|setting| ["-c", setting])).args(arguments).current_dir(&self.root);
        Run::of(&mut command).exits(0).stdout.trim_end().into()
    }

    pub fn commit_all(&self) -> String {
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "--message", "By hand"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

pub type Files = BTreeMap<String, Vec<u8>>;

/// Every ordinary file below `root`.
pub fn all_files(root: &Path) -> Files {
    let walk = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten();
    let files = walk.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files
        .map(|entry| {
            (
                entry.path().strip_prefix(root).unwrap().to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
                fs::read(entry.path()).unwrap(),
            )
        })
        .collect()
}

pub fn files(list: &[(&str, &str)]) -> Files {
    list.iter().map(|(path, text)| ((*path).into(), text.as_bytes().into())).collect()
}

pub fn copy_folder(from: &Path, to: &Path) {
    for (path, bytes) in all_files(from) {
        fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        fs::write(to.join(path), bytes).unwrap();
    }
}

/// The `path` of each item of a JSON list.
#[track_caller]
pub fn paths(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.get("path").unwrap_or(item).as_str().unwrap()).collect()
}

/// A time that lies between what has happened and what will.
pub fn moment() -> String {
    std::thread::sleep(Duration::from_millis(3));
    let now = format!("{:.3}", jiff::Timestamp::now());
    std::thread::sleep(Duration::from_millis(3));
    now
}

/// A made-up GitHub token. It is built here, so that the source holds none.
pub fn token(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    format!("ghp_{}", std::iter::repeat_with(|| rng.alphanumeric()).take(36).collect::<String>())
}

/// The number in the variable `MEMSYNC_TEST_<name>`.
pub fn setting(name: &str) -> Option<u64> {
    std::env::var(format!("MEMSYNC_TEST_{name}")).ok().map(|number| number.parse().unwrap())
}

pub const NONE: [&str; 0] = [];

#[cfg(unix)]
pub fn write_script(path: &Path, body: &str) {
    // Through a child, since a file that this process holds open for writing cannot be run, and
    // another test's fork could be holding it.
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    Run::of(
        Command::new("sh").args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#]).arg(path).arg(body),
    )
    .exits(0);
}

/// A machine on which `program` only notes its arguments, one call a line, in the file `calls`.
#[cfg(unix)]
pub fn with_fake(machine: &Machine, program: &str) -> Machine {
    write_script(
        &machine.world.path(&format!("bin/{program}")),
        &format!("echo \"$*\" >>{}", machine.world.address("calls")),
    );
    machine.with("PATH", format!("{}:{}", machine.world.address("bin"), std::env::var("PATH").unwrap()))
}

#[derive(Debug)]
pub struct Run {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(self.exit, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Run {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// The arguments of the first command in backticks that holds `word`.
    #[track_caller]
    pub fn hinted(&self, word: &str) -> Vec<&str> {
        let mut quoted = self.stdout.split('`').chain(self.stderr.split('`'));
        let command = quoted.find(|text| text.starts_with("memsync ") && text.contains(word));
        let words = command.unwrap_or_else(|| panic!("no hint with {word:?} in {self:?}")).split(' ').skip(1);
        words.map(|word| word.trim_matches(['\'', '"'])).collect()
    }

    #[track_caller]
    pub fn hides(self, text: &str) -> Run {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Run {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { exit: output.status.code(), stdout, stderr }
    }
}
