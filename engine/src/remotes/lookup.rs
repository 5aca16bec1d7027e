//! Finding the remote that a user means, and connecting to it.

use std::path::{Path, PathBuf};

use memsync_providers::git::{self, Git, redact};
use memsync_providers::{Error, ErrorKind, Provider, Remedy, Result};

use super::address::{ADDRESS_HINT, Address};
use super::kinds::git_provider;
use super::remote::{Remote, RemoteInfo, check_name};
use crate::config::{Config, RemoteConfig};
use crate::context::Context;
use crate::model::{Role, Side};
use crate::paths::resolved;

/// The remotes of one workspace.
#[derive(Clone, Copy)]
pub struct Remotes<'s> {
    context: Context<'s>,
    config: &'s Config,
}

impl<'s> Remotes<'s> {
    pub(crate) fn new(context: Context<'s>, config: &'s Config) -> Remotes<'s> {
        Remotes { context, config }
    }

    /// The saved remotes, the default first.
    pub fn all(&self) -> Result<Vec<Remote>> {
        let config = self.config;
        if let Some(default) = config.default.as_ref().filter(|name| !config.remotes.contains_key(*name))
            && let Some((other, _)) = config.remotes.iter().find(|(_, saved)| !saved.mailbox)
        {
            return Err(Error::usage(format!(
                "in .memsync/config.toml, `default` is \"{}\", but no remote has that name",
                redact(default)
            ))
            .hint(format!("Change it to a saved name, such as \"{other}\".")));
        }

        let mut remotes = Vec::new();
        for (name, saved) in &config.remotes {
            check_name(name)?;
            let is_default = config.default.as_ref() == Some(name);
            let role = if saved.mailbox {
                Role::Mailbox
            } else if is_default {
                Role::Default
            } else {
                Role::Backup
            };
            let address = Address::require(&saved.address, self.context.workspace.root())?;
            remotes.push(Remote { name: name.clone(), address, role, only: saved.only.clone(), is_saved: true });
        }
        remotes.sort_by_key(|remote| remote.role != Role::Default);
        Ok(remotes)
    }

    pub fn describe(&self, remote: &Remote) -> Result<RemoteInfo> {
        let manifest = self.context.state.manifest();
        let id = manifest.remote_id(&remote.name)?;
        let anchor = manifest.anchor(id)?;
        let conflicts = match manifest.conflicts(id) {
            // A remote is also described before the run that repairs the state.
            Err(error) if error.kind == ErrorKind::DamagedState => 0,
            conflicts => conflicts?.len(),
        };
        Ok(RemoteInfo {
            conflicts,
            name: remote.name.clone(),
            address: remote.address.to_string(),
            provider: remote.address.kind().name,
            kind: remote.address.kind(),
            folder_id: anchor.and_then(|anchor| remote.address.location().folder_id(&anchor)),
            role: remote.role,
            only: remote.only.clone(),
            health: manifest.health(&remote.name)?,
        })
    }

    pub fn describe_all(&self) -> Result<Vec<RemoteInfo>> {
        self.all()?.iter().map(|remote| self.describe(remote)).collect()
    }

    /// Whether this workspace has ever synced with the remote, since any reset.
    pub fn was_used(&self, remote: &Remote) -> Result<bool> {
        let manifest = self.context.state.manifest();
        Ok(manifest.anchor(manifest.remote_id(&remote.name)?)?.is_some())
    }

    /// How many files have a baseline, over all remotes.
    pub fn tracked_files(&self) -> Result<u32> {
        self.context.state.manifest().tracked_files()
    }

    /// What a command that names no remote works on: the default one, and every mailbox.
    pub fn usual(&self) -> Result<Vec<Remote>> {
        let (usual, backups): (Vec<_>, Vec<_>) =
            self.all()?.into_iter().partition(|remote| remote.role != Role::Backup);
        match backups.first() {
            _ if !usual.is_empty() => Ok(usual),
            Some(backup) => Err(Error::usage("this workspace has no default remote")
                .remedy(Remedy::MakeDefault { remote: backup.name.clone() })),
            None => Err(Error::usage("this workspace has no remote yet").remedy(Remedy::AddRemote)),
        }
    }

    /// The remote that a saved name or an address stands for; with neither, the default one.
    pub fn find(&self, typed: Option<&str>) -> Result<Remote> {
        let Some(typed) = typed else { return Ok(self.usual()?.swap_remove(0)) };
        let saved = self.all()?;
        if let Some(remote) = saved.iter().find(|remote| remote.name == typed) {
            return Ok(remote.clone());
        }
        let Some(address) = Address::parse(typed, self.context.workspace.current())? else {
            let names: Vec<_> = saved.iter().map(|remote| remote.name.as_str()).collect();
            let known =
                if names.is_empty() { String::new() } else { format!("The saved names are: {}. ", names.join(", ")) };
            return Err(Error::usage(format!("{} is neither the name of a remote nor an address", redact(typed)))
                .hint(known + ADDRESS_HINT));
        };
        // With other credentials it is still the same place.
        if let Some(remote) = saved.into_iter().find(|remote| remote.address.to_string() == address.to_string()) {
            let has_credentials = address.unredacted() != address.to_string();
            return Ok(if has_credentials { Remote { address, ..remote } } else { remote });
        }
        let provider = address.kind().name;
        let mut names = [provider.to_owned()].into_iter().chain((2..).map(|number| format!("{provider}-{number}")));
        let name = names.find(|name| !self.config.remotes.contains_key(name)).unwrap_or_default();
        self.unsaved(name, address, Vec::new(), false)
    }

    pub(super) fn unsaved(
        &self,
        name: String,
        address: Address,
        only: Vec<String>,
        is_mailbox: bool,
    ) -> Result<Remote> {
        let root = self.context.workspace.root();
        if self.context.workspace.current() != root && self.context.workspace.current().starts_with(root) {
            let message =
                format!("a new remote would get the whole workspace {}, not only this folder", root.display());
            return Err(Error::usage(message).hint("Run the command in that folder.").remedy(Remedy::AddPartialRemote));
        }
        let has_default = self.all()?.iter().any(|remote| remote.role == Role::Default);
        let role = if is_mailbox {
            Role::Mailbox
        } else if has_default {
            Role::Backup
        } else {
            Role::Default
        };
        let remote = Remote { name, address, role, only, is_saved: false };
        self.check_place(&remote)?;
        Ok(remote)
    }

    fn check_place(&self, remote: &Remote) -> Result<()> {
        let Some(path) = remote.address.local_path().map(resolved) else { return Ok(()) };
        let root = self.context.workspace.root();
        let problem = if path.starts_with(root) {
            "it is inside the workspace"
        } else if root.starts_with(&path) {
            "the workspace is inside it"
        } else if std::env::home_dir().is_some_and(|home| resolved(&home) == path) {
            "it is your home folder"
        } else if path.parent().is_none() {
            "it is the root of a disk"
        } else {
            return Ok(());
        };
        Err(Error::usage(format!("{} cannot be a remote: {problem}", remote.address))
            .hint("Choose a folder of its own, outside the workspace."))
    }

    /// The saved remote of that name, or else the default one.
    pub fn chosen(&self, name: Option<&str>) -> Result<Remote> {
        name.map_or_else(|| self.find(None), |name| self.saved(name))
    }

    /// Like [`find`](Remotes::find), but never a new one.
    pub fn saved(&self, typed: &str) -> Result<Remote> {
        let is_known = self.config.remotes.contains_key(typed)
            || Address::parse(typed, self.context.workspace.current())?.is_some();
        is_known.then(|| self.find(Some(typed))).transpose()?.filter(|remote| remote.is_saved).ok_or_else(|| {
            Error::usage(format!("{} is not a remote of this workspace", redact(typed))).remedy(Remedy::ListRemotes)
        })
    }

    pub(crate) fn work_folder(&self, name: &str) -> PathBuf {
        self.context.workspace.private().join("git").join(name)
    }

    pub(crate) fn connect(&self, remote: &Remote, work_folder: &Path) -> Result<Box<dyn Provider>> {
        self.check_place(remote)?;
        let address = match &remote.address {
            Address::Git(location) => Address::Git(self.with_kept_login(location)?),
            other => other.clone(),
        };
        Ok(self.context.wrap(Side::There, address.location().provider(self.context, self.config, work_folder)?))
    }

    /// Git's own provider, which can also read the commits of the remote `name`.
    pub(crate) fn connect_to_git(&self, name: &str, location: &git::Location) -> Result<Git> {
        Ok(git_provider(&self.with_kept_login(location)?, self.context, self.config, &self.work_folder(name)))
    }

    /// `location` with the login that was typed, or else the one kept for that remote.
    fn with_kept_login(&self, location: &git::Location) -> Result<git::Location> {
        let (address, root) = (location.to_string(), self.context.workspace.root());
        let is_this = |saved: &&RemoteConfig| {
            Address::require(&saved.address, root).is_ok_and(|saved| saved.to_string() == address)
        };
        match self.config.remotes.values().find(is_this).and_then(|saved| saved.login.as_ref()) {
            Some(key) if location.login().is_none() => {
                Ok(location.clone().with_login(key.load(location, self.context.frontend.is_attended())?))
            }
            _ => Ok(location.clone()),
        }
    }
}
