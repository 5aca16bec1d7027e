//! Moves the files that a rename has left behind.

use memsync_providers::{Change, RelPath, Result};

use crate::files::Write;
use crate::model::{Action, Side};
use crate::state::Event;
use crate::sync::carry::commit_message;
use crate::sync::link::{Link, Stopped, stopped_on};
use crate::sync::pending::Rename;

/// Follows renames that `side` has made. Each file goes as it is, with its baseline, and any edit comes after.
/// Returns the new paths that did not come about. The sides must be observed again before anything else is written.
pub(crate) fn follow(link: &mut Link<'_>, side: Side, renames: &[Rename]) -> Result<Stopped> {
    let (behind, state) = (side.other(), link.context.state);
    let mut stopped = Stopped::new();
    if !state.is_dry_run {
        let stored = renames.iter().filter(|rename| !rename.to.is_binary_attachment());
        let absent = state.contents().absent(stored.map(|rename| (rename.to.clone(), rename.left_behind)))?;
        stopped = stopped_on(behind, link.read(behind, absent)?);
    }
    let ready: Vec<&Rename> = renames.iter().filter(|rename| !stopped.contains_key(&rename.to)).collect();
    // The baseline may only record what is durable on the source side too.
    let sources = ready.iter().filter(|rename| rename.base.is_some()).map(|rename| rename.to.clone());
    link.persist(side, &sources.collect::<Vec<RelPath>>())?;
    let writes = ready.iter().map(|rename| write_for(rename)).collect();
    stopped.extend(stopped_on(behind, link.write(behind, writes, &message(&ready))?));
    Ok(stopped)
}

fn write_for(rename: &Rename) -> Write {
    let Rename { side, from, to, base, left_behind: content } = rename.clone();
    let (action, version) = (if side == Side::Here { Action::Pushed } else { Action::Pulled }, Some(content.hash));
    Write::of(
        Change::Move { from: from.clone(), to: to.clone(), content },
        vec![
            Event { path: to, action, before: None, after: version, base_before: None, base_after: base },
            Event { path: from, action, before: version, after: None, base_before: base, base_after: None },
        ],
    )
}

fn message(renames: &[&Rename]) -> String {
    commit_message(renames.iter().map(|rename| format!("Rename {} to {}", rename.from, rename.to)))
}
