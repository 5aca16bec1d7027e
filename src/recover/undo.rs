//! Taking back what the last command did to the files here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{Recovered, Recovery, Refused};
use crate::state::Event;
use crate::sync::{Action, Write};
use crate::{RelPath, Result, Session};

#[derive(Clone, Debug, Serialize)]
pub struct Undone {
    /// What was taken back, and when that had been done.
    pub action: Action,
    pub time: Timestamp,
    #[serde(flatten)]
    pub recovery: Recovery,
}

impl Session<'_> {
    /// Takes back the last pull, merge, resolve or restore, and then the one before. Baselines go
    /// back with the files. A file that was edited since is left alone. `None` if there is nothing.
    pub fn undo(&mut self) -> Result<Option<Undone>> {
        let Some(run) = self.state.last_undoable()? else { return Ok(None) };
        let action = run.events.last().map_or(Action::Pulled, |event| event.action);
        let mut net: BTreeMap<RelPath, Event> = BTreeMap::new();
        for event in run.events {
            net.entry(event.path.clone()).and_modify(|first| first.after = event.after).or_insert(event);
        }
        let baseline = run.remote.map(|remote| self.state.baseline(remote)).transpose()?.unwrap_or_default();
        let (mut local, mut recovery, mut writes) =
            (self.look_at(net.keys().cloned())?, Recovery::default(), Vec::new());
        for (path, event) in net {
            let (present, old) = (
                local.file(&path).map(|file| file.map(|file| file.hash)),
                event.before.map(|hash| self.state.content(hash)).transpose()?,
            );
            let reason = match (present, old) {
                (Ok(present), _) if present == event.before || event.before == event.after => {
                    run.remote.map_or(Ok(()), |remote| self.state.set_baseline(remote, &path, event.base_before))?;
                    recovery.files.push(Recovered { path, version: present, replaced: present });
                    continue;
                }
                (_, Some(None)) => "is no longer kept in its earlier version".into(),
                (Ok(present), old) if present == event.after => {
                    writes.extend(Write::new(
                        &path,
                        Action::Undone,
                        present,
                        old.flatten(),
                        [baseline.get(&path).copied(), event.base_before],
                    ));
                    recovery.files.push(Recovered { path, version: event.before, replaced: present });
                    continue;
                }
                (Ok(_), _) => {
                    "has been edited since".to_owned()
                        + &event
                            .before
                            .map(|hash| format!("; its earlier version is {}", hash.short()))
                            .unwrap_or_default()
                }
                (Err(error), _) => format!("cannot be replaced: {error}"),
            };
            recovery.refused.push(Refused { path, reason });
        }
        let recovery =
            recovery.without(self.write_here(&mut local, self.state.begin_run(run.remote)?, run.remote, writes)?);
        if let Some(remote) = run.remote {
            let is_undone = |path: &RelPath| recovery.files.binary_search_by_key(&path, |file| &file.path).is_ok();
            self.state
                .discards(remote)?
                .iter()
                .filter(|(path, _)| is_undone(path))
                .try_for_each(|(path, hash)| self.state.set_discard(remote, path, *hash, false))?;
        }
        // An undo that did nothing must not make the next one reach further back than expected.
        if !recovery.files.is_empty() {
            self.state.mark_undone(run.id)?;
        }
        self.state.commit()?;
        Ok(Some(Undone { action, time: run.time, recovery }))
    }
}
