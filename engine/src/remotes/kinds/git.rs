//! A branch of a Git repository.

use std::path::Path;

use memsync_providers::git::{self, Git};
use memsync_providers::{Provider, Result};

use super::{Kind, Location};
use crate::config::Config;
use crate::context::Context;

const KIND: Kind = Kind {
    name: "git",
    there: "on the remote",
    origin: "from remote",
    not_found_hint: None,
    caveat: None,
    needs_git: true,
    needs_google: false,
    is_disk: false,
    has_file_permissions: false,
    lists_checksums: false,
    keeps_commits: true,
    refuses_late: true,
};

impl Location for git::Location {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn provider(&self, context: Context<'_>, config: &Config, work_folder: &Path) -> Result<Box<dyn Provider>> {
        Ok(Box::new(provider(self, context, config, work_folder)))
    }

    fn local_path(&self) -> Option<&Path> {
        git::Location::local_path(self)
    }
}

pub(crate) fn provider(location: &git::Location, context: Context<'_>, config: &Config, work_folder: &Path) -> Git {
    Git::new(location.clone(), work_folder, context.frontend.is_attended())
        .with_settings_of(context.workspace.root())
        .with_author(&config.machine_name())
}
