//! `doctor`, `watch`, `setup`, `hook`, `mcp`, `completions` and `man`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;
use jiff::{SignedDuration, Timestamp};
use memsync_providers::IoContext;
use serde::Serialize;

use super::choice::choice;
use super::output::{BOLD, DIM, GREEN, Output, PLAIN, RED};
use super::relay::Author;
use super::terminal::Terminal;
use super::{report, schedule};
use crate::app::App;
use crate::app::doctor::{self, Check};
use crate::app::setup::{AgentTool, Setup, SetupRequest};
use crate::sync::Direction;
use crate::team::Agent;
use crate::time::{local, parse_duration};
use crate::watch::{News, Watch};
use crate::{Error, Frontend, Result, hook, wording};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check the state, the schedule, Git, the sign-in and each remote
    Doctor {
        /// Also read every remote's files back, and compare them with what was synced
        #[arg(long)]
        verify: bool,
        /// Use this folder on this computer, instead of on another that shares it through a cloud
        #[arg(long)]
        take_over: bool,
    },
    /// Keep syncing: push after each save, and poll the remote
    Watch {
        /// The time between two polls [default: 10s, or more in a large workspace]
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        interval: Option<SignedDuration>,
    },
    /// Push to every remote regularly, through the system's scheduler
    Schedule(schedule::Arguments),
    /// Attach memsync to a coding agent in this checkout
    Setup(SetupArguments),
    /// What an agent runs when a conversation starts and after each reply
    #[command(subcommand)]
    Hook(Hook),
    /// Serve this workspace to an agent over MCP, on standard input and output
    Mcp(Author),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command into a folder
    Man {
        /// Such as ~/.local/share/man/man1
        #[arg(id = "man_folder", value_name = "FOLDER")]
        folder: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct SetupArguments {
    /// The agent
    #[arg(value_parser = choice::<AgentTool>())]
    agent: AgentTool,
    /// The remote for all your projects; this one gets a subfolder there
    address: Option<String>,
    /// That subfolder's name [default: the repository's]
    #[arg(long, requires = "address")]
    name: Option<String>,
    /// Merge edits made on both sides from now on
    #[arg(long)]
    merge: bool,
    /// Add a short pointer to AGENTS.md
    #[arg(long)]
    pointer: bool,
    /// Both --merge and --pointer, without asking
    #[arg(short, long)]
    yes: bool,
    /// Take memsync out of the agent's settings. The notes stay
    #[arg(long, conflicts_with_all = ["merge", "pointer"])]
    remove: bool,
    /// Show what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Hook {
    /// Pull, then print what arrived and the project's memory
    Start {
        #[command(flatten)]
        reader: Author,
        /// Whose unread messages to count if no other name is given
        #[arg(long, value_name = "NAME")]
        agent: Option<Agent>,
        /// The most characters of memory to print
        #[arg(long, value_name = "CHARS", default_value_t = hook::BUDGET)]
        budget: usize,
    },
    /// Push if anything changed
    Stop,
}

pub fn run(app: &App<'_>, terminal: &Terminal, out: &mut Output, command: Command) -> Result<()> {
    let mut script = Vec::new();
    match command {
        Command::Doctor { verify, take_over } => return check_up(app, out, verify, take_over),
        Command::Watch { interval } => return watch(app.folder(), out, interval),
        Command::Setup(arguments) => return setup(app, terminal, out, arguments),
        Command::Hook(hook) => return run_hook(app.folder(), out, hook),
        Command::Mcp(author) => {
            out.is_json = false;
            return crate::mcp::serve(app.folder(), author.name);
        }
        Command::Schedule(arguments) => return schedule::run(app, out, &arguments),
        Command::Man { folder: Some(folder) } => {
            let folder = app.folder().join(folder);
            return std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(super::command(), &folder))
                .cannot("write to", &folder);
        }
        Command::Man { folder: None } => {
            clap_mangen::Man::new(super::command()).render(&mut script).cannot("make", "the man page")?
        }
        Command::Completions { shell } => clap_complete::generate(shell, &mut super::command(), "memsync", &mut script),
    }
    out.always().part(PLAIN, String::from_utf8_lossy(&script));
    out.field("text", String::from_utf8_lossy(&script));
    Ok(())
}

#[derive(Serialize)]
struct WordedCheck {
    name: String,
    ok: bool,
    finding: String,
    fix: Option<String>,
}

impl From<Check> for WordedCheck {
    fn from(Check { name, result }: Check) -> WordedCheck {
        match result {
            Ok(finding) => WordedCheck { name, ok: true, finding, fix: None },
            Err(error) => {
                let fix =
                    wording::advice(&error).unwrap_or("Remove that cause, and run `memsync doctor` again.".into());
                let finding = Vec::from_iter([error.message].into_iter().chain(error.detail)).join("\n");
                WordedCheck { name, ok: false, finding, fix: Some(fix) }
            }
        }
    }
}

fn check_up(app: &App<'_>, out: &mut Output, verify: bool, take_over: bool) -> Result<()> {
    let checks: Vec<WordedCheck> = doctor::doctor(app, verify, take_over)?.into_iter().map(WordedCheck::from).collect();
    for check in &checks {
        let (text, style, word) =
            if check.ok { (out.info(), GREEN, "ok     ") } else { (out.always(), RED.bold(), "problem") };
        text.part(style, word)
            .part(BOLD, format!("  {}", check.name))
            .line(format!(": {}", check.finding.replace('\n', "\n           ")));
        if let Some(fix) = &check.fix {
            text.hint(fix);
        }
    }
    out.needs_person(checks.iter().any(|check| !check.ok));
    out.field("checks", checks);
    Ok(())
}

fn watch(folder: &Path, out: &mut Output, interval: Option<SignedDuration>) -> Result<()> {
    let watch = Watch::new(folder, interval.map(|interval| interval.unsigned_abs().max(Duration::from_millis(100))))?;
    let workspace = watch.workspace().clone();
    let (stop, mut is_stopping) = (watch.stopper(), false);
    // A second signal does not wait for the sync under way, which is safe to cut short.
    let on_signal = move || if std::mem::replace(&mut is_stopping, true) { std::process::exit(3) } else { stop() };
    ctrlc::set_handler(on_signal).map_err(io::Error::other).cannot("listen for", "signals")?;
    out.info().line(format!("Watching {}. Ctrl-C stops.", workspace.root().display()));
    out.flush().cannot("write to", "the output")?;
    watch.run(|news| {
        // Each piece of news is an answer of its own, so that none sets the exit code or piles up.
        let mut piece = Output::new(String::new(), out.is_json, out.is_quiet);
        piece.info().styled(DIM, format!("\n{}", local(Timestamp::now())));
        match news {
            News::Report(report) => {
                report::Writer { report, workspace: &workspace, direction: Some(Direction::Sync) }.write(&mut piece)
            }
            News::Failed(error) => piece.fail(error),
            News::Recovered(place) => _ = piece.always().line(format!("Syncing with {place} again.")),
            News::Notice(notice) => piece.notice(&notice),
        }
        piece.flush().cannot("write to", "the output")
    })
}

fn setup(app: &App<'_>, terminal: &Terminal, out: &mut Output, arguments: SetupArguments) -> Result<()> {
    let SetupArguments { agent, address, name, merge, pointer, yes, remove, dry_run } = arguments;
    let offer = |is_given: bool, question| {
        Ok::<_, Error>(
            !remove && (is_given || yes || (terminal.is_attended() && !dry_run && terminal.confirm(question, true)?)),
        )
    };
    let merge = offer(merge, "When two machines add to the same note, keep both additions without asking?")?;
    let pointer = offer(pointer, "Add a short pointer to AGENTS.md, so that any agent knows of the memory?")?;
    let setup = Setup::plan(app, agent, SetupRequest { address, name, merge, pointer, remove })?;
    if let Some(report) = if dry_run { None } else { setup.apply(app)? } {
        report::Writer { report: &report, workspace: &app.workspace()?, direction: Some(Direction::Sync) }.write(out);
        out.field("reports", [report]);
    }
    let (wrote, removed) = if dry_run { ("Would write", "Would remove") } else { ("Wrote", "Removed") };
    for (heading, files) in
        [(wrote, &setup.written), (removed, &setup.removed)].into_iter().filter(|(_, files)| !files.is_empty())
    {
        out.info().heading(BOLD, heading).list(files.iter().cloned(), usize::MAX);
    }
    let text = out.info().heading(
        PLAIN,
        format!("This project's memory {} in {}", if remove { "stays" } else { "is" }, setup.workspace),
    );
    if let Some(address) = setup.address.as_ref().filter(|_| !remove) {
        text.line(format!("It syncs with {address}. Run the same command in the checkout on each machine."));
    }
    if !(remove || terminal.is_attended() || merge && pointer) {
        text.hint("With --merge, additions from two machines are both kept without asking; --pointer tells other agents of the memory in AGENTS.md.");
    }
    if agent == AgentTool::Codex && !remove {
        text.hint("Codex runs new hooks only once you trust them in /hooks.");
    }
    out.fields(&setup);
    Ok(())
}

/// The folder that the agent names on standard input, if it does so promptly.
fn agents_folder() -> Option<PathBuf> {
    let (sender, receiver) = std::sync::mpsc::channel();
    let first_value = || {
        serde_json::Deserializer::from_reader(io::Read::take(io::stdin(), 16 << 20))
            .into_iter::<serde_json::Value>()
            .next()?
            .ok()
    };
    std::thread::spawn(move || sender.send((!io::stdin().is_terminal()).then(first_value).flatten()).is_ok());
    Some(receiver.recv_timeout(Duration::from_millis(300)).ok()??["cwd"].as_str()?.into())
}

fn run_hook(given: &Path, out: &mut Output, hook: Hook) -> Result<()> {
    let named = if given.as_os_str() == "." { agents_folder().filter(|folder| folder.is_dir()) } else { None };
    let folder = named.as_deref().unwrap_or(given);
    match hook {
        Hook::Stop => crate::app::hook::stop(folder)?,
        Hook::Start { reader, agent, budget } => {
            if let Some(text) = hook::start(folder, reader.name.or(agent), budget)? {
                out.always().part(PLAIN, &text);
                out.field("text", text);
            }
        }
    }
    Ok(())
}
