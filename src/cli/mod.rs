//! The command line. Only this module and the MCP server print.

mod args;
mod choice;
mod config;
mod conflict;
mod dialog;
mod diff;
mod editor;
mod forget;
mod help;
mod history;
mod interrupt;
mod interview;
mod kept_home;
mod left_out;
mod login;
mod memory;
mod output;
mod relay;
mod remote;
mod report;
mod resolve;
mod runs;
mod schedule;
mod scope;
mod status;
mod sync;
mod task;
mod terminal;
mod unattended;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use memsync_providers::IoContext;

use self::args::{Cli, Command};
use self::dialog::TerminalDialog;
use self::output::Output;
use self::terminal::Terminal;
use crate::app::transfer::TransferRequest;
use crate::app::{App, Caller};
use crate::sync::Direction;
use crate::{Error, Frontend, Result};

/// The definition of the command line, for help pages and completions.
pub fn command() -> clap::Command {
    help::arranged(Cli::command())
}

/// Runs one command line, program name first.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let parsed =
        command().try_get_matches_from(&arguments).and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return refuse(&arguments, &error),
    };
    let names = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    let mut out = Output::new(names.map(|(name, _)| name).collect::<Vec<_>>().join(" "), cli.json, cli.quiet);
    let decoded = cli
        .folder_in_hex
        .map(|digits| String::from_utf8_lossy(&hex::decode(digits).unwrap_or_default()).into_owned().into());
    let folder = cli.folder.or(decoded).unwrap_or_else(|| ".".into());
    if let Command::Push { scheduled: true, .. } | Command::Sync { scheduled: true, .. } = cli.command {
        return schedule::run_scheduled(&folder, out, matches!(cli.command, Command::Sync { .. }));
    }
    let is_timer = match &cli.command {
        Command::Push { transfer, .. } | Command::Pull { transfer, .. } | Command::Sync { transfer, .. } => {
            transfer.notify
        }
        _ => false,
    };
    // Windows gives a scheduled task a console, with nobody in front of it.
    let terminal = Terminal::new(!cli.json && !is_timer, cli.quiet);
    let dialog = TerminalDialog { terminal: &terminal, folder: &folder };
    let caller = if is_timer {
        Caller::Timer
    } else if terminal.is_attended() {
        Caller::Person(&dialog)
    } else if cli.quiet {
        Caller::QuietScript
    } else {
        Caller::Script
    };
    let app = App::new(&folder, caller, &terminal);
    let result = dispatch(cli.command, &app, &terminal, &mut out);
    terminal.clear();
    out.notices(&app);
    if let Err(error) = result {
        out.fail(&error);
    }
    let exit = out.finish();
    terminal.interrupt.pass_on().map_or(ExitCode::from(3), |()| exit)
}

fn dispatch(command: Command, app: &App<'_>, terminal: &Terminal, out: &mut Output) -> Result<()> {
    let mut carry = |request: TransferRequest, arguments: &args::Transfer| {
        terminal.interrupt.listen().cannot("listen for", "signals")?;
        sync::transfer(app, out, &request, arguments.notify)
    };
    match command {
        Command::Push { transfer, all, anyway, .. } => {
            carry(TransferRequest { anyway, ..transfer.request(Direction::Push, all, false) }, &transfer)
        }
        Command::Pull { transfer, merge, at: None } => {
            carry(transfer.request(Direction::Pull, false, merge), &transfer)
        }
        Command::Sync { transfer, merge, all, .. } => carry(transfer.request(Direction::Sync, all, merge), &transfer),
        Command::Pull { transfer, at: Some(time), .. } => history::pull_at(app, out, &transfer, time),
        Command::Status(status) => status::status(app, out, status),
        Command::Diff { paths, at: None, remote } => status::diff(app, out, &paths, remote.remote.as_deref()),
        Command::Diff { paths, at: Some(time), remote } => {
            status::diff_since(app, out, &paths, time, remote.remote.as_deref())
        }
        Command::Include(arguments) => scope::include(app, out, arguments),
        Command::Exclude(arguments) => scope::exclude(app, out, arguments),
        Command::Forget(arguments) => forget::run(app, out, &arguments),
        Command::Allow { paths } => sync::allow(app, out, &paths),
        Command::Config(arguments) => config::run(app, out, &arguments),
        Command::Remote(command) => remote::run(app, out, command),
        Command::Resolve(arguments) => resolve::run(app, terminal, out, &arguments),
        Command::Log(arguments) => history::log(app, out, &arguments),
        Command::Show(arguments) => history::show(app, out, &arguments),
        Command::Restore(arguments) => history::restore(app, out, &arguments),
        Command::Undo { yes } => history::undo(app, out, yes),
        Command::Memory(command) => memory::run(app, out, command),
        Command::Relay(arguments) => relay::run(app, out, arguments),
        Command::Task(arguments) => task::run(app, out, arguments),
        Command::Unattended(command) => unattended::run(app, terminal, out, command),
        Command::Login(arguments) => login::run(terminal, out, &arguments, app.folder()),
        Command::Logout => login::logout(terminal, out),
    }
}

/// Answers a command line that did not parse, or that asked for help.
fn refuse(arguments: &[OsString], error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        return ExitCode::from(output::after_printing(error.print(), 0));
    }
    let text = memsync_providers::git::redact(&error.render().to_string());
    let is_value = |index: usize| arguments[index - 1] == "-C";
    let command = (1..arguments.len())
        .filter(|index| !is_value(*index))
        .map(|index| arguments[index].to_string_lossy())
        .find(|word| !word.starts_with('-'));
    let mut out = Output::new(
        command.filter(|word| Cli::command().find_subcommand(&**word).is_some()).unwrap_or_default().into(),
        arguments.iter().any(|argument| argument == "--json"),
        false,
    );
    let (message, usage) = text.trim().split_once("\n\n").unwrap_or((&text, ""));
    out.fail(&match message.strip_prefix("error: ") {
        Some(message) => Error::usage(message).detail(usage),
        None => Error::usage("a command is needed").detail(text.trim()),
    });
    out.finish()
}
