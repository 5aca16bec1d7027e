//! The commands and their options. The doc comments are the help text.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use jiff::{SignedDuration, Timestamp};
use memsync_engine::credentials::TokenStore;
use memsync_engine::history::Wanted;
use memsync_engine::model::Direction;

use super::choice::{RemoteChoice, choice};
use crate::app::transfer::{Selection, TransferRequest};
use crate::time::{parse_duration, parse_time};

/// Keeps a folder of Markdown notes in step between machines, and never loses an edit.
#[derive(Parser)]
#[command(name = "memsync", bin_name = "memsync", version, max_term_width = 100)]
pub struct Cli {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Global options")]
    pub folder: Option<PathBuf>,
    /// -C for the Windows Task Scheduler, which would expand a % in the path
    #[arg(long, hide = true, conflicts_with = "folder")]
    pub folder_in_hex: Option<String>,
    /// Print one JSON object, for errors too
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Print only what needs attention
    #[arg(short, long, global = true, help_heading = "Global options")]
    pub quiet: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Send this folder's changes to a remote
    Push {
        #[command(flatten)]
        transfer: Transfer,
        /// Push to every remote, backups included
        #[arg(long, conflicts_with_all = ["target", "remote"])]
        all: bool,
        /// Send this file, folder or wildcard although another machine has excluded it; may be repeated
        #[arg(long, value_name = "PATTERN")]
        anyway: Vec<String>,
        /// Run as the folder's schedule does
        #[arg(long, hide = true, requires_all = ["all", "notify"], conflicts_with = "dry_run")]
        scheduled: bool,
    },
    /// Bring a remote's changes into this folder
    Pull {
        #[command(flatten)]
        transfer: Transfer,
        /// Merge files that were changed on both sides, where the edits do not meet
        #[arg(long)]
        merge: bool,
        /// Write the notes as they were at this time into an empty folder
        #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with_all = ["merge", "delete"])]
        at: Option<Timestamp>,
    },
    /// Pull, then push
    Sync {
        #[command(flatten)]
        transfer: Transfer,
        /// Merge files that were changed on both sides, where the edits do not meet
        #[arg(long)]
        merge: bool,
        /// Also push to the backups
        #[arg(long, conflicts_with_all = ["target", "remote"])]
        all: bool,
        /// Run as the folder's schedule does
        #[arg(long, hide = true, requires_all = ["all", "notify"], conflicts_with = "dry_run")]
        scheduled: bool,
    },
    /// Show what is waiting, what needs you, and when each remote last worked
    Status(Status),
    /// Show how the files here differ from the remote's
    Diff {
        /// Files or folders; all by default
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        /// Show what has changed since this time instead
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        at: Option<Timestamp>,
        #[command(flatten)]
        remote: RemoteChoice,
    },
    /// Sync other files besides Markdown, or a note that a .gitignore leaves out
    Include(Scope),
    /// Keep files off one remote or all, on every machine
    Exclude(Exclude),
    /// Take files off the remotes and out of their history, and exclude them. The files here stay
    Forget(Forget),
    /// Add, list, remove or reset remotes, or choose the default one
    #[command(subcommand)]
    Remote(RemoteCommand),
    /// List, show or change this folder's settings
    Config(Config),
    /// Settle conflicts and held deletions
    Resolve(Resolve),
    /// List earlier versions, with where and when each was made
    Log(Log),
    /// Print an earlier version of a file
    Show(Show),
    /// Bring back an earlier version, or deleted files
    Restore(Restore),
    /// Take back what the last pull, merge, resolve or restore did here
    Undo {
        /// Ask nothing, even if something was pushed since
        #[arg(short, long)]
        yes: bool,
    },
    /// Let a file go although it seems to hold secrets. New findings are held again
    Allow {
        /// The file that was held back
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<String>,
    },
    /// Sign in to Google Drive
    Login(Login),
    /// Forget the Google sign-in on this machine
    Logout,
    #[command(flatten)]
    Memory(super::memory::Command),
    /// Send messages between agents, and see who is around
    Relay(super::relay::Relay),
    /// Claim tasks, record what was decided, and give and verify orders
    Task(super::task::Tasks),
    #[command(flatten)]
    Unattended(super::unattended::Command),
}

#[derive(Args)]
pub struct Transfer {
    /// A saved name, or an address: a folder, a Git remote or drive:NAME
    #[arg(value_name = "REMOTE")]
    pub target: Option<String>,
    #[arg(long, hide = true, conflicts_with = "target")]
    pub remote: Option<String>,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    /// Also carry out deletions, which are held otherwise
    #[arg(long)]
    pub delete: bool,
    /// Ask nothing, and go on with a copied workspace, a remote that was reset, or the loss of most files or text
    #[arg(short, long)]
    pub yes: bool,
    /// Only this file, folder or wildcard; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub only: Vec<String>,
    /// Raise a desktop notification when something fails or needs you, as scheduled runs do
    #[arg(long)]
    pub notify: bool,
}

impl Transfer {
    pub fn request(&self, direction: Direction, all: bool, merge: bool) -> TransferRequest {
        let remotes = match self.target.as_ref().or(self.remote.as_ref()) {
            Some(typed) => Selection::One(typed.clone()),
            None if all => Selection::All,
            None => Selection::Usual,
        };
        let Transfer { dry_run, delete, yes, .. } = *self;
        TransferRequest {
            direction,
            remotes,
            dry_run,
            delete,
            merge: merge.then_some(true),
            yes,
            only: self.only.clone(),
            anyway: Vec::new(),
        }
    }
}

#[derive(Args)]
pub struct Status {
    /// Contact no remote
    #[arg(long)]
    pub offline: bool,
    /// Fail if some remote has had no complete push for this long, such as 36h or 7d
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    pub max_age: Option<SignedDuration>,
    #[command(flatten)]
    pub remote: RemoteChoice,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum RemoteCommand {
    /// Save a remote. The first is the default; later ones are backups
    Add {
        /// What to call it
        name: String,
        /// A folder, a Git remote or drive:NAME
        address: String,
        /// Carry only this file, folder or wildcard; may be repeated
        #[arg(long, value_name = "PATTERN")]
        only: Vec<String>,
        /// Carry agents' messages and tasks, and no notes
        #[arg(long, conflicts_with = "only")]
        mailbox: bool,
    },
    /// Show the saved remotes
    List,
    /// Choose the remote that a bare push or pull uses. The one before becomes a backup
    Default {
        /// The remote's name
        name: String,
    },
    /// Stop using a remote. No file is deleted, here or there
    Remove {
        /// The remote's name
        name: String,
    },
    /// Accept a remote that has vanished, been replaced or gone back in time
    Reset {
        /// The remote's name
        name: String,
    },
}

#[derive(Args)]
pub struct Scope {
    /// A file, a folder, or a wildcard in quotes such as '*.csv'. With none, all are listed
    #[arg(value_name = "PATTERN")]
    pub patterns: Vec<String>,
    /// Take these patterns back
    #[arg(long, requires = "patterns")]
    pub remove: bool,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Exclude {
    #[command(flatten)]
    pub scope: Scope,
    /// Only for this remote
    #[arg(long, value_name = "NAME")]
    pub remote: Option<String>,
    /// Only on this machine
    #[arg(long)]
    pub here: bool,
}

#[derive(Args)]
pub struct Forget {
    /// A file or a folder
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<String>,
    /// Only off this remote
    #[arg(long, value_name = "NAME")]
    pub remote: Option<String>,
    /// Ask nothing
    #[arg(short, long)]
    pub yes: bool,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Config {
    /// A setting; all are listed by default
    pub key: Option<String>,
    /// Its new value
    pub value: Option<String>,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Login {
    /// The JSON file of your Google OAuth client; needed once
    #[arg(long, value_name = "FILE")]
    pub client: Option<PathBuf>,
    /// Print the address instead of opening it, and read the answer from the terminal, as over SSH
    #[arg(long)]
    pub no_browser: bool,
    /// Where to keep the sign-in [default: where it is now, or else the keyring]
    #[arg(long, value_parser = choice::<TokenStore>())]
    pub store: Option<TokenStore>,
}

#[derive(Args)]
pub struct Resolve {
    /// Files or folders. Without any, a choice is for all conflicts, and leaves held deletions alone
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    /// Keep what is here
    #[arg(long, group = "choice")]
    pub mine: bool,
    /// Take what is on the remote
    #[arg(long, group = "choice")]
    pub theirs: bool,
    /// Keep both, the other version under a new name
    #[arg(long, group = "choice")]
    pub both: bool,
    /// Keep the edits of both sides in one file, where they do not meet
    #[arg(long, group = "choice")]
    pub merge: bool,
    /// Put the versions together in $EDITOR
    #[arg(long, group = "choice")]
    pub edit: bool,
    #[command(flatten)]
    pub remote: RemoteChoice,
}

#[derive(Args)]
pub struct Log {
    /// A file or a folder; everything by default
    pub path: Option<String>,
    /// How many versions to show
    #[arg(short = 'n', long, default_value_t = 50, value_name = "N")]
    pub limit: usize,
    /// Show what each version changed
    #[arg(short, long)]
    pub patch: bool,
    /// Contact no remote
    #[arg(long)]
    pub offline: bool,
    #[command(flatten)]
    pub remote: RemoteChoice,
}

#[derive(Args)]
pub struct Restore {
    /// A file, for its previous version, or a folder, for its missing files
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub which: WhichVersion,
    /// Write the files into this folder, and leave the notes as they are
    #[arg(long, value_name = "DIR")]
    pub to: Option<String>,
    /// Show what would happen, and change nothing
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub remote: RemoteChoice,
}

#[derive(Args)]
pub struct Show {
    /// The file. With no option, its newest version in history is printed
    pub path: String,
    #[command(flatten)]
    pub which: WhichVersion,
    #[command(flatten)]
    pub remote: RemoteChoice,
}

#[derive(Args)]
pub struct WhichVersion {
    /// The version that `memsync log` shows under this number
    #[arg(long, value_name = "HASH", conflicts_with = "at")]
    version: Option<String>,
    /// As it was at this time, such as 2027-01-31, "2027-01-31 14:30", yesterday, tuesday or "3h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<Timestamp>,
}

impl WhichVersion {
    pub fn or(&self, default: Wanted) -> Wanted {
        self.version.clone().map(Wanted::Version).or(self.at.map(Wanted::At)).unwrap_or(default)
    }
}
