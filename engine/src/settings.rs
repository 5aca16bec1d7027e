//! The settings that a person reads and changes by name.

use memsync_providers::{Error, Result};
use serde_json::{Value, json};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    Default,
    Attachments,
    Delete,
    Merge,
    CheckSecrets,
    KeepDays,
    Machine,
}

impl Setting {
    pub fn all() -> impl Iterator<Item = Setting> {
        Setting::iter()
    }

    /// Any letter case will do, and so will `-` for `_`.
    pub fn named(typed: &str) -> Result<Setting> {
        let name = typed.trim().to_lowercase().replace('-', "_");
        Setting::all().find(|setting| setting.key() == name).ok_or_else(|| {
            let keys: Vec<&str> = Setting::all().map(Setting::key).collect();
            Error::usage(format!("there is no setting {typed}")).hint(format!("The settings are: {}.", keys.join(", ")))
        })
    }

    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Setting::Default => "The remote that a bare push or pull uses",
            Setting::Attachments => "Sync pictures, PDFs and other attachments with the notes",
            Setting::Delete => "Carry out deletions without being asked to",
            Setting::Merge => "Merge edits made on both sides without being asked to",
            Setting::CheckSecrets => "Hold back files that seem to contain a key or a password",
            Setting::KeepDays => "For how many days history is kept",
            Setting::Machine => "This machine's name in history",
        }
    }

    /// What is in effect, whether it was set or not.
    pub fn value(self, config: &Config) -> Value {
        match self {
            Setting::Default => json!(config.default),
            Setting::Attachments => json!(config.carries_attachments()),
            Setting::Delete => json!(config.delete),
            Setting::Merge => json!(config.merge),
            Setting::CheckSecrets => json!(config.checks_secrets()),
            Setting::KeepDays => json!(config.days_kept()),
            Setting::Machine => json!(config.machine_name()),
        }
    }

    pub(crate) fn parse(self, typed: &str) -> Result<toml_edit::Value> {
        let typed = typed.trim();
        let (value, expected) = match self {
            Setting::Attachments | Setting::Delete | Setting::Merge | Setting::CheckSecrets => {
                let value = match typed.to_lowercase().as_str() {
                    "true" | "yes" | "on" => Some(true.into()),
                    "false" | "no" | "off" => Some(false.into()),
                    _ => None,
                };
                (value, "true or false")
            }
            Setting::KeepDays => {
                (typed.parse::<u16>().ok().map(|days| i64::from(days).into()), "a whole number from 0 to 65535")
            }
            Setting::Default | Setting::Machine => ((!typed.is_empty()).then(|| typed.into()), "a name"),
        };
        value.ok_or_else(|| Error::usage(format!("{} must be {expected}", self.key())))
    }
}
