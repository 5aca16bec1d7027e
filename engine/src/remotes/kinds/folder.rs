//! A folder, on any disk.

use std::path::{Path, PathBuf};

use memsync_providers::folder::Folder;
use memsync_providers::{Provider, Result};

use super::{Kind, Location};
use crate::config::Config;
use crate::context::Context;

const KIND: Kind = Kind {
    name: "folder",
    there: "on the remote",
    origin: "from remote",
    not_found_hint: None,
    caveat: None,
    needs_git: false,
    needs_google: false,
    is_disk: true,
    has_file_permissions: true,
    lists_checksums: false,
    keeps_commits: false,
    refuses_late: false,
};

impl Location for PathBuf {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn provider(&self, context: Context<'_>, _: &Config, _: &Path) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Folder::remote(self, &context.identity.id)))
    }

    fn local_path(&self) -> Option<&Path> {
        Some(self)
    }
}
