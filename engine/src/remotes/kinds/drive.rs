//! A folder on Google Drive.

use std::path::Path;

use memsync_providers::drive::{self, Drive};
use memsync_providers::{Anchor, Provider, Result};

use super::{Kind, Location};
use crate::config::Config;
use crate::context::Context;

const KIND: Kind = Kind {
    name: "drive",
    there: "on Drive",
    origin: "from Drive",
    not_found_hint: Some(drive::Location::NOT_FOUND_HINT),
    caveat: Some(
        "On Drive, memsync cannot see a file that you drop or copy into the folder by hand. \
         Add new notes here and push them.",
    ),
    needs_git: false,
    needs_google: true,
    is_disk: false,
    has_file_permissions: false,
    lists_checksums: true,
    keeps_commits: false,
    refuses_late: false,
};

impl Location for drive::Location {
    fn kind(&self) -> &'static Kind {
        &KIND
    }

    fn provider(&self, context: Context<'_>, _: &Config, _: &Path) -> Result<Box<dyn Provider>> {
        let (google, credentials) = context.connector.google(context.frontend.is_attended())?;
        Ok(Box::new(Drive::new(self.clone(), google, credentials, &context.workspace.private().join("intents"))?))
    }

    fn folder_id(&self, anchor: &Anchor) -> Option<String> {
        Drive::folder_id(anchor).map(String::from)
    }
}
