//! The files as they were at one moment.

use jiff::Timestamp;
use memsync_providers::Result;

use super::chosen::Chosen;
use super::record::{RemoteHistory, rules_within};
use super::sources::{Contact, Sources};
use super::version::Version;
use crate::config::Config;
use crate::context::Context;
use crate::model::Action;

/// The first remote's history decides, so that every machine gives the same answer. This machine adds what it
/// did after that and had not yet pushed. The backups decide for the files that it does not carry or know.
/// A Git remote fills in the files that none of them reaches back to.
pub(super) fn files_at(
    context: Context<'_>,
    config: &Config,
    sources: &mut Sources<'_>,
    path: &str,
    time: Timestamp,
) -> Result<Chosen> {
    let (rules, machine) = (rules_within(context, config, path)?, config.machine_name());
    let local = |time, remote| -> Result<Vec<Version>> {
        let events = context.state.timeline().files_at(path, time, remote)?;
        Ok(events.iter().map(|(event, time)| Version::made_here(event, *time, &machine)).collect())
    };
    let as_on = |source: &mut dyn RemoteHistory| {
        let (past, mut chosen) = (source.files_at(path, &rules, time)?, Chosen::default());
        let has_whole_seconds = past.has_whole_seconds;
        let unrecorded = chosen.fill_in(past);
        if has_whole_seconds {
            let end_of_second = Timestamp::new(time.as_second(), 999_999_999).unwrap_or(time);
            drop_pushed_after(&mut chosen, &local(end_of_second, Some(source.remote()))?, time);
        }
        add_later(&mut chosen, local(time, Some(source.remote()))?, source, time)?;
        Ok((chosen, unrecorded))
    };
    let first = if sources.count() > 0 { sources.ask(0, Contact::Online, as_on)? } else { None };
    let (mut chosen, mut unrecorded) = first.unwrap_or_default();
    let gap = sources.gap(path)?;
    for number in &gap.backups {
        if let Some((on_backup, without_record)) = sources.ask(*number, Contact::Online, as_on)? {
            chosen.take_newer(on_backup, |file| gap.holds(file));
            unrecorded.extend(without_record.into_iter().filter(|file| gap.holds(file)));
        }
    }
    unrecorded.sort();
    unrecorded.dedup();
    chosen.add_missing(local(time, None)?);
    for number in 1..sources.count() {
        if !chosen.files.contains_key(path)
            && let Some(past) = sources.ask(number, Contact::Online, |source| source.files_at(path, &rules, time))?
        {
            chosen.fill_in(past);
        }
    }
    chosen.close(context, unrecorded);
    Ok(chosen)
}

/// A commit's time is cut to the second. Of its own pushes, this machine knows better.
fn drop_pushed_after(chosen: &mut Chosen, local: &[Version], time: Timestamp) {
    for own in local.iter().filter(|own| own.action == Action::Pushed && own.time > time) {
        let is_this_push =
            |recorded: &Version| recorded.version == own.version && recorded.time.as_second() == time.as_second();
        if chosen.files.get(&own.path).is_some_and(is_this_push) {
            chosen.files.remove(&own.path);
        }
    }
}

/// Lets this machine's versions replace older ones, unless they only repeat what the remote has on record.
fn add_later(chosen: &mut Chosen, local: Vec<Version>, source: &dyn RemoteHistory, time: Timestamp) -> Result<()> {
    for own in local {
        if let Some(recorded) = chosen.files.get_mut(&own.path)
            && own.version != recorded.version
            && own.time > recorded.time
            && (!own.is_from_remote()
                || !source.has_recorded(&own.path, own.version)?
                || source.was_found_after(&own.path, own.version, time)?)
        {
            *recorded = own;
        }
    }
    Ok(())
}
