//! Taking back what the last command did to the files here.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use memsync_providers::{Error, ErrorKind, RelPath, Remedy, Result};
use serde::Serialize;

use super::recovery::{Recovered, Recovery};
use crate::context::Context;
use crate::files::{LocalFiles, Write};
use crate::model::Action;
use crate::reason::Reason;
use crate::state::{Event, PastRun};
use crate::text::{count, name_of};
use crate::time;

#[derive(Clone, Debug, Serialize)]
pub struct Undone {
    /// What was taken back, and when that had been done.
    pub action: Action,
    pub time: Timestamp,
    /// Something was pushed or recorded since, so a person may mean that instead.
    #[serde(skip)]
    pub is_overtaken: bool,
    #[serde(flatten)]
    pub recovery: Recovery,
}

/// What a person has agreed to take back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    /// Whatever was done last, unless something was pushed or recorded since.
    Latest,
    /// What a preview showed as done at this time, and nothing else.
    Shown(Timestamp),
    Any,
}

pub(super) fn take_back(context: Context<'_>, run: PastRun) -> Result<Undone> {
    let (state, action) = (context.state, action_of(&run));
    let net = net_changes(&run.events);
    let baseline = run.remote.map(|remote| state.manifest().baseline(remote)).transpose()?.unwrap_or_default();
    let mut here = LocalFiles::read(context, net.keys().cloned())?;
    let (mut recovery, mut writes) = (Recovery::default(), Vec::new());
    // These versions cannot go back. If the run has put one into a new file, that may be the only one left.
    let is_edited =
        |event: &&Event| !here.version(&event.path).is_ok_and(|present| [event.before, event.after].contains(&present));
    let stranded: HashSet<_> = net.values().filter(is_edited).filter_map(|event| event.before).collect();
    for (path, event) in net {
        event.before.map_or(Ok(()), |hash| state.attachments.check_kept(hash))?;
        let old = state.contents().content_of(event.before)?;
        match here.version(&path) {
            // Only its baseline has to go back.
            Ok(present) if present == event.before || event.before == event.after => {
                if let Some(remote) = run.remote {
                    state.manifest().set_baseline(remote, &path, event.base_before)?;
                }
                recovery.files.push(Recovered { path, version: present, replaced: present, time: None, machine: None });
            }
            _ if event.before.is_some() && old.is_none() => recovery.refuse(path, Reason::EarlierVersionNotKept),
            Ok(Some(present)) if event.before.is_none() && stranded.contains(&present) => {
                recovery.refuse(path, Reason::OnlyCopy);
            }
            Ok(present) if present == event.after => {
                let bases = [baseline.get(&path).copied(), event.base_before];
                let mut write = Write::new(&path, Action::Undone, present, old, bases);
                if let (Some(write), None, Some(old)) = (&mut write, present, old) {
                    write.attributes.mode = state.ancestry().attributes(&path, old.hash)?.mode;
                }
                writes.extend(write);
                recovery.files.push(Recovered {
                    path,
                    version: event.before,
                    replaced: present,
                    time: None,
                    machine: None,
                });
            }
            Ok(_) => recovery.refuse(path, Reason::EditedSince { earlier: event.before }),
            Err(error) => recovery.refuse(path, Reason::Blocked(error.message)),
        }
    }
    // Another remote may have been found to agree with what is taken back. There the undo would pass for an edit.
    for file in &recovery.files {
        for (remote, baseline) in state.timeline().baselines_before(&run, &file.path)? {
            state.manifest().set_baseline(remote, &file.path, baseline)?;
        }
    }
    let recovery = recovery.without(here.write(state.timeline().begin_run(run.remote)?, run.remote, writes)?);
    if let Some(remote) = run.remote {
        for (path, hash) in state.manifest().discards(remote)? {
            if recovery.files.binary_search_by_key(&&path, |file| &file.path).is_ok() {
                state.manifest().set_discard(remote, &path, hash, false)?;
            }
        }
    }
    // An undo that did nothing must not make the next one reach further back than expected.
    if !recovery.files.is_empty() {
        state.timeline().mark_undone(run.id)?;
    }
    state.commit()?;
    Ok(Undone { action, time: run.time, is_overtaken: run.is_overtaken, recovery })
}

fn action_of(run: &PastRun) -> Action {
    run.events.last().map_or(Action::Pulled, |event| event.action)
}

/// For each path, one event from before the first to after the last.
fn net_changes(events: &[Event]) -> BTreeMap<RelPath, Event> {
    let mut net: BTreeMap<RelPath, Event> = BTreeMap::new();
    for event in events {
        net.entry(event.path.clone()).and_modify(|first| first.after = event.after).or_insert_with(|| event.clone());
    }
    net
}

pub(super) fn check_consent(run: &PastRun, consent: Consent) -> Result<()> {
    match consent {
        Consent::Shown(time) if time != run.time => {
            Err(Error::new(ErrorKind::NeedsPerson, "another run has changed files here meanwhile; nothing was undone"))
        }
        Consent::Latest if run.is_overtaken => {
            let action = name_of(action_of(run));
            let paths: BTreeSet<&str> = run.events.iter().map(|event| event.path.as_str()).collect();
            let message = format!(
                "undo would take back {} {action} {} ({}), and not what was pushed or recorded since",
                count(paths.len(), "file"),
                time::ago(run.time),
                time::local(run.time)
            );
            Err(Error::new(ErrorKind::NeedsPerson, message)
                .detail(paths.into_iter().take(20).collect::<Vec<_>>().join("\n"))
                .remedy(Remedy::RestoreOrConfirmUndo))
        }
        _ => Ok(()),
    }
}
