//! The part of a report that names the files which are not synced.

use memsync_engine::reason::Reason;
use memsync_engine::sync::{LeftBehind, LeftOut};
use memsync_engine::text::count;
use memsync_providers::Obstacle;

use super::output::{DIM, Output, Text, YELLOW};
use super::report::{Writer, there};
use crate::shell::shell_word;

impl Writer<'_> {
    /// What a person chose to keep back is named once by a transfer, and always by `status`.
    pub(super) fn left_behind(&self, out: &mut Output) {
        let is_status = self.direction.is_none();
        let (loud, known): (Vec<_>, Vec<_>) =
            self.report.left_behind.iter().partition(|file| !file.is_intended || (file.is_news() && !is_status));
        self.files_of_notes(out.always(), &loud);
        if is_status {
            self.files_of_notes(out.info(), &known);
        } else if !known.is_empty() {
            let files = count(known.len(), "file");
            out.info().heading(DIM, format!("Kept back by your choice: {files} that notes embed or link."));
        }
    }

    fn files_of_notes(&self, text: &mut Text, files: &[&LeftBehind]) {
        if files.is_empty() {
            return;
        }
        let heading = format!(
            "Notes go to {} without {} that they embed or link:",
            self.report.remote.address,
            count(files.len(), "file")
        );
        let line = |file: &&LeftBehind| format!("{}, in {}   {}", file.path, file.note, file.reason);
        text.heading(YELLOW.bold(), heading).list(files.iter().map(line), 50);
        let mut advised = Vec::new();
        for file in files {
            if !advised.contains(&file.reason.code()) {
                advised.push(file.reason.code());
                self.way_to_send(file).into_iter().for_each(|hint| _ = text.hint(hint));
            }
        }
    }

    fn way_to_send(&self, file: &LeftBehind) -> Option<String> {
        let or_exclude = format!("If it should stay here, run `memsync exclude {}`.", self.typed(&file.path));
        let include = format!("`memsync include {}` sends it; run that on each machine.", self.typed(&file.path));
        Some(match file.reason {
            Reason::NotAnAttachment => format!("{include} {or_exclude}"),
            Reason::Gitignored => include,
            Reason::AttachmentsOff => "`memsync config attachments true` sends them.".into(),
            Reason::OutsideFolder => "Copy the file into this folder, and change the link in the note.".into(),
            Reason::NeverSynced => format!("Move or rename the file, and change the link in the note. {or_exclude}"),
            Reason::BehindLink | Reason::Obstacle(Obstacle::Link) => {
                format!("Put the real file or folder in the place of the link. {or_exclude}")
            }
            _ => return None,
        })
    }

    pub(super) fn left_out(&self, text: &mut Text, left_out: &LeftOut) {
        if let Some(first) = left_out.gitignored.first() {
            text.heading(
                YELLOW,
                format!("Not synced, because of a .gitignore: {}", count(left_out.gitignored.len(), "file")),
            )
            .list(left_out.gitignored.iter().cloned(), 10);
            text.hint(format!("`memsync include {}` adds one.", self.typed(first)));
        }
        if let Some(first) = left_out.still_there.first() {
            text.heading(
                YELLOW,
                format!(
                    "No longer synced, but still {}: {}",
                    there(self.report),
                    count(left_out.still_there.len(), "file")
                ),
            );
            text.list(left_out.still_there.iter().map(ToString::to_string), 10);
            let (path, remote) = (self.typed(first), &self.report.remote.name);
            text.hint(format!("`memsync forget {path} --remote {remote}` takes a file or a folder off it."));
        }
        if let Some(first) = left_out.private_attachments.first() {
            let number = count(left_out.private_attachments.len(), "attachment");
            let lines = left_out.private_attachments.iter().map(|file| format!("{}, in {}", file.path, file.note));
            text.heading(DIM, format!("Not synced, because only notes that stay home link them: {number}"))
                .list(lines, 10)
                .hint(format!("`memsync include {}` sends one anyway.", self.typed(&first.path)));
        }
        for (files, place) in [(&left_out.unlinked_here, "here"), (&left_out.unlinked_there, there(self.report))] {
            let Some(first) = files.first() else { continue };
            let number = count(files.len(), "attachment");
            text.heading(DIM, format!("Not synced, because no synced note links them: {number} {place}"))
                .list(files.iter().cloned(), 5)
                .hint(format!("Link one from a note, or run `memsync include {}`.", self.typed(first)));
        }
        let others = [(left_out.other_here, "here"), (left_out.other_there, there(self.report))];
        let others: Vec<_> = others
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, place)| format!("{} {place}", count(*number, "file")))
            .collect();
        if !others.is_empty() {
            text.heading(DIM, format!("Not synced, because not Markdown: {}.", others.join(" and ")));
            text.hint(format!(
                "`memsync include {}` adds such files.",
                left_out.common_pattern.as_deref().map_or("PATTERN".into(), shell_word)
            ));
        }
    }
}
