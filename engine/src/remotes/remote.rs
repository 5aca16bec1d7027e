//! One remote, as commands and reports see it.

use memsync_providers::git::redact;
use memsync_providers::{Error, Result};
use serde::Serialize;

use super::address::Address;
use super::kinds::Kind;
use crate::model::Role;
use crate::scope::Patterns;
use crate::state::Health;

#[derive(Clone, Debug)]
pub struct Remote {
    pub name: String,
    pub address: Address,
    pub role: Role,
    /// If not empty, the only paths that it carries.
    pub only: Vec<String>,
    /// False for an address that was just typed. It is saved once it has answered.
    pub is_saved: bool,
}

/// A remote as it is reported: without credentials.
#[derive(Clone, Debug, Serialize)]
pub struct RemoteInfo {
    pub name: String,
    pub address: String,
    pub provider: &'static str,
    #[serde(skip)]
    pub kind: &'static Kind,
    /// The id of a folder on Drive, once it is known.
    pub folder_id: Option<String>,
    pub role: Role,
    pub only: Vec<String>,
    /// How many conflicts were open at the last comparison.
    #[serde(skip)]
    pub conflicts: usize,
    #[serde(flatten)]
    pub health: Health,
}

impl Remote {
    pub(crate) fn carries_all(&self) -> bool {
        self.role != Role::Mailbox && self.only.is_empty()
    }

    pub(crate) fn carried(&self) -> Result<Patterns> {
        if self.role == Role::Mailbox { Ok(Patterns::entries()) } else { Patterns::new(&self.only) }
    }
}

pub(super) fn check_name(name: &str) -> Result<()> {
    let is_valid = name.len() <= 64
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    if !is_valid {
        return Err(Error::usage(format!("{} cannot be the name of a remote", redact(name)))
            .hint("Use up to 64 letters, digits, - and _, starting with a letter or a digit."));
    }
    Ok(())
}
