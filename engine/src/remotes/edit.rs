//! Adding, changing and removing saved remotes.

use std::fs;

use memsync_providers::folder::disk::if_present;
use memsync_providers::{Error, IoContext, Remedy, Result};

use super::address::Address;
use super::logins::Logins;
use super::lookup::Remotes;
use super::remote::{Remote, check_name};
use crate::config::{ConfigFile, RemoteConfig};
use crate::context::Context;
use crate::exclusions::Heard;
use crate::model::Role;
use crate::scope::Patterns;

pub struct RemoteEditor<'s> {
    context: Context<'s>,
    config: &'s mut ConfigFile,
}

impl<'s> RemoteEditor<'s> {
    pub(crate) fn new(context: Context<'s>, config: &'s mut ConfigFile) -> RemoteEditor<'s> {
        RemoteEditor { context, config }
    }

    fn remotes(&self) -> Remotes<'_> {
        Remotes::new(self.context, &self.config.values)
    }

    fn logins(&mut self) -> Logins<'_> {
        Logins::new(self.context, self.config)
    }

    /// Saves a remote without contacting it. `only` holds patterns from the workspace's root.
    pub fn add(&mut self, name: &str, address: &str, only: Vec<String>, is_mailbox: bool) -> Result<Remote> {
        check_name(name)?;
        Patterns::new(&only)?;
        let address = match Address::require(address, self.context.workspace.current())? {
            // The default branch would be the code's own.
            Address::Git(location) if is_mailbox => Address::Git(location.or_branch("relay")),
            address => address,
        };
        let is_taken = |other: &Remote| other.name == name || other.address.to_string() == address.to_string();
        if let Some(other) = self.remotes().all()?.into_iter().find(is_taken) {
            return Err(Error::usage(format!("there is already a remote named {}, at {}", other.name, other.address))
                .remedy(Remedy::RemoveRemote { remote: other.name }));
        }
        let mut remote = self.remotes().unsaved(name.into(), address, only, is_mailbox)?;
        self.forget(name)?;
        self.save(&mut remote)?;
        Ok(remote)
    }

    /// Also keeps a password that was typed with the address.
    pub(crate) fn save(&mut self, remote: &mut Remote) -> Result<()> {
        if !remote.is_saved {
            let saved = RemoteConfig {
                address: remote.address.to_string(),
                login: None,
                only: remote.only.clone(),
                mailbox: remote.role == Role::Mailbox,
                exclude: Vec::new(),
                exclude_here: Vec::new(),
                forget: Vec::new(),
            };
            self.config.add_remote(&remote.name, &saved, remote.role == Role::Default)?;
            self.config.save()?;
            remote.is_saved = true;
        }
        if let Address::Git(location) = &remote.address {
            self.logins().keep(&remote.name, location);
        }
        Ok(())
    }

    /// Stops using a remote. No file is touched, here or there.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        // By its name alone, so that a remote whose address does not parse can be removed too.
        let name =
            if self.config.values.remotes.contains_key(name) { name.into() } else { self.remotes().saved(name)?.name };
        let login = self.logins().key(&name);
        self.config.remove_remote(&name)?;
        self.config.save()?;
        self.logins().forget(login);
        self.forget(&name)
    }

    /// Makes a saved remote the one that a bare `push` or `pull` uses. The one before becomes a backup.
    pub fn set_default(&mut self, name: &str) -> Result<Remote> {
        let remote = self.remotes().saved(name)?;
        if remote.role == Role::Mailbox {
            return Err(Error::usage(format!("{} is a mailbox, which carries no notes", remote.name)));
        }
        self.config.set("default", &remote.name)?;
        self.config.save()?;
        Ok(Remote { role: Role::Default, ..remote })
    }

    /// Accepts whatever is at a remote's address now, as if it had never been used. Other machines' exclusions stay.
    pub fn reset(&mut self, name: &str) -> Result<Remote> {
        let remote = self.remotes().saved(name)?;
        self.context.state.manifest().reset_remote(&remote.name)?;
        self.finish_forgetting(&remote.name)?;
        Ok(remote)
    }

    /// Drops all that the state knows about a remote.
    pub(crate) fn forget(&self, name: &str) -> Result<()> {
        let state = self.context.state;
        state.manifest().forget_remote(state.manifest().remote_id(name)?)?;
        Heard::drop_remote(state, name)?;
        self.finish_forgetting(name)
    }

    fn finish_forgetting(&self, name: &str) -> Result<()> {
        let state = self.context.state;
        state.commit()?;
        let folder = self.remotes().work_folder(name);
        if !state.is_dry_run && check_name(name).is_ok() {
            if_present(fs::remove_dir_all(&folder)).cannot("remove", &folder)?;
        }
        Ok(())
    }
}
