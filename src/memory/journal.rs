//! Changes several memory files as one: all of them, or none.
//!
//! The edits go into a journal first. If the run is killed, the next command finishes them.

use std::fs;

use memsync_providers::IoContext;
use memsync_providers::folder::disk;
use serde::{Deserialize, Serialize};

use super::note;
use crate::sync::{Action, Local, Write};
use crate::{Error, ErrorKind, Hash, RelPath, Result, Session, Unattended, Workspace};

const JOURNAL: &str = "unfinished.json";
/// An editor that saves at the very same moment makes an attempt fail.
const ATTEMPTS: usize = 5;

#[derive(Serialize, Deserialize)]
pub(super) struct Edit {
    pub path: RelPath,
    /// The version that the edit was made for.
    before: Option<Hash>,
    change: Change,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Set(String),
    /// Adds to the end, after exactly one line ending.
    Append(String),
}

/// The files that a transaction may read and change.
pub(super) struct Files<'a> {
    session: &'a Session<'a>,
    local: Local,
    edits: Vec<Edit>,
}

impl Files<'_> {
    pub fn exists(&self, path: &RelPath) -> Result<bool> {
        Ok(self.local.file(path)?.is_some())
    }

    pub fn text(&self, path: &RelPath) -> Result<String> {
        let file = self.local.file(path)?.ok_or_else(|| super::needs_repair(format!("{path} is missing")))?;
        note::decode(self.session.state.bytes(file.hash)?, path)
    }

    pub fn edit(&mut self, path: &RelPath, change: Change) -> Result<()> {
        self.edits.push(Edit { path: path.clone(), before: self.local.file(path)?.map(|file| file.hash), change });
        Ok(())
    }

    /// `None` if the edit is already in the file, or a person has since written over its place.
    fn write(&self, edit: &Edit) -> Result<Option<Write>> {
        let present = self.local.file(&edit.path)?.map(|file| file.hash);
        let text = match &edit.change {
            Change::Set(text) if present == edit.before => text.clone(),
            Change::Append(entry) if present.is_some() => {
                let mut text = self.text(&edit.path)?;
                let entry = note::in_style_of(&text, &format!("\n{entry}"));
                if present != edit.before && text.contains(entry.trim()) {
                    return Ok(None);
                }
                text.truncate(text.trim_end_matches(['\r', '\n']).len());
                text + &entry
            }
            _ => return Ok(None),
        };
        if text.len() as u64 > memsync_providers::MAX_FILE_SIZE {
            return Err(Error::new(ErrorKind::NeedsPerson, format!("{} would be larger than 64 MiB", edit.path))
                .hint("Move its older entries to another file."));
        }
        Ok(Write::new(
            &edit.path,
            Action::Written,
            present,
            Some(self.session.state.keep_bytes(text.as_bytes())?),
            [None, None],
        ))
    }

    fn writes(&self) -> Result<Vec<Write>> {
        self.edits.iter().filter_map(|edit| self.write(edit).transpose()).collect()
    }
}

impl Session<'_> {
    /// Lets `plan` read and edit `paths`, and makes its edits. Also returns the files that changed.
    pub(super) fn transact<T>(
        &mut self,
        paths: &[RelPath],
        plan: impl Fn(&mut Files<'_>) -> Result<T>,
    ) -> Result<(T, Vec<RelPath>)> {
        let journal = self.workspace.private().join(JOURNAL);
        let mut refusal = None;
        for _ in 0..ATTEMPTS {
            let mut files = Files { session: self, local: self.look_at(paths.iter().cloned())?, edits: Vec::new() };
            let (value, writes) = (plan(&mut files)?, files.writes()?);
            let Files { mut local, edits, .. } = files;
            let done: Vec<_> = writes.iter().flat_map(|write| write.events.clone()).collect();
            let changed = done.iter().map(|event| event.path.clone()).collect();
            if self.is_preview() {
                return Ok((value, changed));
            }
            self.make_permanent()?;
            disk::replace(&journal, &serde_json::to_vec(&edits).cannot("write", &journal)?)?;
            let run = self.state.begin_run(None)?;
            let written = self.write_here(&mut local, run, None, writes);
            if !written.as_ref().is_ok_and(|refused| refused.is_empty()) {
                // If this fails too, the journal stays, and the next command goes forward instead.
                let (mut now, mut reverts) = (self.look_at(paths.iter().cloned())?, Vec::new());
                for event in done
                    .iter()
                    .filter(|event| now.file(&event.path).is_ok_and(|file| file.map(|file| file.hash) == event.after))
                {
                    let old = event.before.map(|hash| self.state.content(hash)).transpose()?.flatten();
                    reverts.extend(Write::new(&event.path, Action::Undone, event.after, old, [None, None]));
                }
                self.write_here(&mut now, run, None, reverts)?;
            }
            fs::remove_file(&journal).cannot("remove", &journal)?;
            self.state.commit()?;
            match written?.into_iter().min() {
                None => return Ok((value, changed)),
                Some((path, reason)) => refusal = Some(format!("nothing was written, because {path} {reason}")),
            }
        }
        Err(Error::new(ErrorKind::NeedsPerson, refusal.unwrap_or_default()))
    }

    /// Finishes the edits of a run that was killed.
    pub(crate) fn finish_journal(&mut self) -> Result<()> {
        let journal = self.workspace.private().join(JOURNAL);
        let Some(bytes) = disk::if_present(fs::read(&journal)).cannot("read", &journal)? else { return Ok(()) };
        let finish = || {
            let edits: Vec<Edit> = serde_json::from_slice(&bytes).cannot("read", &journal)?;
            let mut files =
                Files { session: self, local: self.look_at(edits.iter().map(|edit| edit.path.clone()))?, edits };
            let writes = files.writes()?;
            let refused = self.write_here(&mut files.local, self.state.begin_run(None)?, None, writes)?;
            refused
                .into_iter()
                .min()
                .map_or(Ok(()), |(path, reason)| Err(Error::new(ErrorKind::NeedsPerson, format!("{path} {reason}"))))
        };
        match finish() {
            Ok(()) => self.state.commit().and_then(|()| fs::remove_file(&journal).cannot("remove", &journal)),
            // One stuck file must not stop every command, and the next checkpoint needs the journal's place.
            Err(error) if matches!(error.kind, ErrorKind::NeedsPerson | ErrorKind::Io) => {
                let aside = journal.with_extension(format!("{}.json", jiff::Timestamp::now().as_millisecond()));
                fs::rename(&journal, &aside).cannot("set aside", &journal)?;
                self.notice(format!(
                    "An interrupted checkpoint could not be finished: {error}. Its text is in {}.",
                    aside.display()
                ));
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

/// For commands that take no lock: waits for a checkpoint under way, or finishes a killed one.
pub(crate) fn settle(workspace: &Workspace) -> Result<Vec<String>> {
    if !workspace.private().join(JOURNAL).exists() {
        return Ok(Vec::new());
    }
    Ok(Session::open(workspace, &Unattended)?.take_notices())
}
