//! `.memsync/config.toml`: the settings that people may edit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use memsync_providers::folder::disk;
use memsync_providers::{Error, Result};
use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::credentials::LoginKey;
use crate::scope::Attachments;
use crate::text;

pub(crate) const CONFIG_FILE: &str = "config.toml";
const NEW_FILE: &str = "\
# Carry out deletions without being given --delete.
delete = false
# Merge edits made on both sides without being given --merge.
merge = false
";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The remote that a bare `push` or `pull` uses.
    pub default: Option<String>,
    /// Patterns of files to sync besides Markdown.
    pub include: Vec<String>,
    /// Patterns of files that go to no remote, from any machine.
    pub exclude: Vec<String>,
    /// The same for this machine only.
    pub exclude_here: Vec<String>,
    /// `false` keeps attachments home, but for those in `include`.
    pub attachments: Option<bool>,
    /// The files and folders that were taken off the remotes.
    pub forget: Vec<String>,
    pub delete: bool,
    pub merge: bool,
    /// `false` turns the secret check off.
    pub check_secrets: Option<bool>,
    /// How long history is kept, if not for 90 days.
    pub keep_days: Option<u16>,
    /// This machine's name in history, if not the host's own.
    pub machine: Option<String>,
    pub(crate) remotes: BTreeMap<String, RemoteConfig>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoteConfig {
    pub address: String,
    /// Where the password of a Git address is kept.
    pub login: Option<LoginKey>,
    #[serde(default)]
    pub only: Vec<String>,
    #[serde(default)]
    pub mailbox: bool,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub exclude_here: Vec<String>,
    #[serde(default)]
    pub forget: Vec<String>,
}

/// The settings with their text, which edits leave as the user wrote it.
pub(crate) struct ConfigFile {
    path: PathBuf,
    document: DocumentMut,
    /// Changes are seen by this run, and never saved.
    is_dry_run: bool,
    pub values: Config,
}

impl Config {
    /// The settings in the folder `private`, for a caller that will not change them.
    pub(crate) fn read(private: &Path) -> Result<Config> {
        Ok(ConfigFile::load(private, true)?.values)
    }

    /// This machine's name in history.
    pub(crate) fn machine_name(&self) -> String {
        let set = self.machine.as_deref().filter(|_| name_in_variable().is_none());
        set.map_or_else(host_name, crate::lineage::machine_name)
    }

    pub(crate) fn days_kept(&self) -> u16 {
        self.keep_days.unwrap_or(90)
    }

    pub(crate) fn carries_attachments(&self) -> bool {
        self.attachments != Some(false)
    }

    /// `chosen`, unless attachments are turned off.
    pub(crate) fn attachments_or_off(&self, chosen: Attachments) -> Attachments {
        if self.carries_attachments() { chosen } else { Attachments::Off }
    }

    pub(crate) fn checks_secrets(&self) -> bool {
        self.check_secrets != Some(false)
    }
}

/// This machine's name, whatever the settings say.
pub(crate) fn host_name() -> String {
    let name = name_in_variable().unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned());
    crate::lineage::machine_name(&name)
}

fn name_in_variable() -> Option<String> {
    std::env::var("MEMSYNC_MACHINE").ok().filter(|name| !name.trim().is_empty())
}

impl ConfigFile {
    pub fn load(private: &Path, is_dry_run: bool) -> Result<ConfigFile> {
        let path = private.join(CONFIG_FILE);
        let text = text::read(&path)?.unwrap_or_else(|| NEW_FILE.into());
        let values = parse(&text, &path)?;
        let document = text.parse().map_err(|_| Error::usage(format!("{} is not valid TOML", path.display())))?;
        Ok(ConfigFile { path, document, is_dry_run, values })
    }

    /// Changes the settings in memory; `save` writes them.
    fn edit(&mut self, change: impl FnOnce(&mut DocumentMut)) -> Result<()> {
        change(&mut self.document);
        self.values = parse(&self.document.to_string(), &self.path)?;
        Ok(())
    }

    /// Writes the settings, which makes a new workspace permanent.
    pub fn save(&self) -> Result<()> {
        if self.is_dry_run { Ok(()) } else { disk::replace(&self.path, self.document.to_string().as_bytes()) }
    }

    pub fn save_if_new(&self) -> Result<()> {
        if self.path.exists() { Ok(()) } else { self.save() }
    }

    pub fn set(&mut self, key: &str, new: impl Into<toml_edit::Value>) -> Result<()> {
        self.edit(|document| {
            let mut new = new.into();
            if let Some(old) = document.get(key).and_then(Item::as_value) {
                // Keeps a comment on its line.
                *new.decor_mut() = old.decor().clone();
            }
            document[key] = Item::Value(new);
        })
    }

    pub fn include(&mut self, patterns: &[String]) -> Result<()> {
        let new = patterns.iter().filter(|pattern| !self.values.include.contains(pattern));
        self.set("include", self.values.include.iter().chain(new).collect::<Array>())
    }

    /// Sets a list of the workspace, or of a saved remote. An empty one is left out.
    pub fn set_list(&mut self, remote: Option<&str>, key: &str, items: &[&str]) -> Result<()> {
        self.edit(|document| {
            let table = match remote {
                Some(name) => document["remotes"][name].as_table_like_mut(),
                None => document.as_item_mut().as_table_like_mut(),
            };
            match table {
                Some(table) if items.is_empty() => _ = table.remove(key),
                Some(table) => _ = table.insert(key, value(items.iter().copied().collect::<Array>())),
                None => {}
            }
        })
    }

    pub fn add_remote(&mut self, name: &str, remote: &RemoteConfig, is_default: bool) -> Result<()> {
        let mut table = Table::new();
        table["address"] = value(&remote.address);
        if !remote.only.is_empty() {
            table["only"] = value(remote.only.iter().collect::<Array>());
        }
        if remote.mailbox {
            table["mailbox"] = value(true);
        }
        self.edit(|document| {
            if is_default {
                document["default"] = value(name);
            }
            let remotes = document.entry("remotes").or_insert_with(|| {
                let mut remotes = Table::new();
                remotes.set_implicit(true);
                Item::Table(remotes)
            });
            if let Some(remotes) = remotes.as_table_like_mut() {
                remotes.insert(name, Item::Table(table));
            }
        })
    }

    /// Changes a saved remote's address, and the note of where its password is.
    pub fn set_address(&mut self, name: &str, address: &str, login: Option<&LoginKey>) -> Result<()> {
        self.edit(|document| {
            let Some(remote) = document["remotes"][name].as_table_like_mut() else { return };
            if let Some(Item::Value(old)) = remote.get_mut("address") {
                let comments = old.decor().clone();
                *old = address.into();
                *old.decor_mut() = comments;
            }
            match login {
                Some(login) => remote.insert("login", value(login.to_string())),
                None => remote.remove("login"),
            };
        })
    }

    pub fn remove_remote(&mut self, name: &str) -> Result<()> {
        let was_default = self.values.default.as_deref() == Some(name);
        self.edit(|document| {
            if was_default {
                document.remove("default");
            }
            if let Some(remotes) = document.get_mut("remotes").and_then(Item::as_table_like_mut) {
                remotes.remove(name);
            }
        })
    }
}

fn parse(text: &str, path: &Path) -> Result<Config> {
    // The parser's own report quotes the line, which may hold a password.
    toml_edit::de::from_str(text).map_err(|error| {
        let line =
            error.span().and_then(|span| text.get(..span.start)).map_or(1, |before| before.matches('\n').count() + 1);
        let (problem, hint) = explain(error.message().trim());
        Error::usage(format!("{}, line {line}: {problem}", path.display())).hint(hint)
    })
}

/// The parser's message in plain words, and what to do about it.
fn explain(message: &str) -> (String, &'static str) {
    const QUOTES: &str =
        "Correct that line. Text goes between straight quotes; use 'single' ones around a path with backslashes.";
    const SPELLING: &str = "Check its spelling. Settings for the whole workspace go above the first [remotes.NAME].";
    let (expected, hint) = match message.rsplit_once(", expected ").map(|(_, expected)| expected) {
        Some("u16") => ("a whole number from 0 to 65535", "Write it without quotes, as in keep_days = 90."),
        Some("a boolean") => ("true or false", "Write it in small letters and without quotes."),
        Some("a sequence") => ("a list", "Write it between brackets, as in [\"*.png\", \"*.pdf\"]."),
        Some("a string") => ("text", QUOTES),
        Some("a map" | "struct RemoteConfig") => {
            ("a section for each remote", "Write [remotes.NAME], and address = \"...\" on the next line.")
        }
        _ => {
            let hint = if message.starts_with("unknown field") { SPELLING } else { QUOTES };
            return (memsync_providers::git::redact(message), hint);
        }
    };
    (format!("expected {expected}"), hint)
}
