//! One file for each kind of remote, which says all that the rest of memsync needs to know about it.

mod drive;
mod folder;
mod git;

use std::path::Path;

use memsync_providers::{Anchor, Provider, Result};

use crate::config::Config;

pub(crate) use self::git::provider as git_provider;
use crate::context::Context;

/// What is true of every remote of one kind.
#[derive(Debug, PartialEq, Eq)]
pub struct Kind {
    /// Also the name that a new remote gets.
    pub name: &'static str,
    /// "There", in the user's words.
    pub there: &'static str,
    /// Goes into the name of a copy of the remote's version.
    pub origin: &'static str,
    /// The likely cause when nothing is found at an address, if there is more to say than "push first".
    pub not_found_hint: Option<&'static str>,
    /// What a newcomer would not expect of it.
    pub caveat: Option<&'static str>,
    pub needs_git: bool,
    pub needs_google: bool,
    /// Its files are ordinary files, whose changes are told by their size and their times.
    pub is_disk: bool,
    /// Each file can be private by itself.
    pub has_file_permissions: bool,
    /// A listing takes the server's word for each hash, and reads no file.
    pub lists_checksums: bool,
    /// Earlier contents stay in commits, which memsync never rewrites.
    pub keeps_commits: bool,
    /// It may let itself be read and set up, and still refuse every push.
    pub refuses_late: bool,
}

/// The address of a remote of one kind.
pub(super) trait Location {
    fn kind(&self) -> &'static Kind;

    /// Contacts nothing yet. `work_folder` is this remote's alone, and may be lost at any time.
    fn provider(&self, context: Context<'_>, config: &Config, work_folder: &Path) -> Result<Box<dyn Provider>>;

    /// Where it is, if that is on this machine.
    fn local_path(&self) -> Option<&Path> {
        None
    }

    /// The id by which it can be found after it has been moved.
    fn folder_id(&self, _anchor: &Anchor) -> Option<String> {
        None
    }
}
