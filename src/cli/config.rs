//! `config`.

use memsync_engine::settings::Setting;
use memsync_providers::Result;
use serde_json::{Map, Value};

use super::args::Config;
use super::output::{BOLD, DIM, Output, PLAIN};
use crate::app::{App, config};

pub fn run(app: &App<'_>, out: &mut Output, arguments: &Config) -> Result<()> {
    let named = arguments.key.as_deref().map(Setting::named).transpose()?;
    let mut settings = match named.zip(arguments.value.as_deref()) {
        Some((setting, typed)) => vec![(setting, config::set(app, setting, typed, arguments.dry_run)?)],
        None => config::list(app)?,
    };
    settings.retain(|(setting, _)| named.is_none_or(|named| named == *setting));
    let width = settings.iter().map(|(_, value)| shown(value).chars().count()).max().unwrap_or_default();
    for (setting, value) in &settings {
        let (key, value) = (setting.key(), shown(value));
        match (named, &arguments.value) {
            (None, _) => out
                .always()
                .part(BOLD, format!("{key:<15}"))
                .part(PLAIN, format!("{value:<width$}  "))
                .styled(DIM, setting.meaning()),
            (_, None) => out.always().line(value),
            _ if arguments.dry_run => out.info().line(format!("{key} would be {value}.")),
            _ => out.info().line(format!("{key} is now {value}.")),
        };
    }
    out.field("settings", Map::from_iter(settings.into_iter().map(|(setting, value)| (setting.key().into(), value))));
    Ok(())
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// What an answer of "always" has done.
pub fn turned_on(setting: Setting) -> String {
    format!("memsync will {0} without asking from now on. `memsync config {0} false` takes that back.", setting.key())
}
