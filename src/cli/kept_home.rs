//! The parts of a report that say what a rule has kept from travelling.

use memsync_engine::remotes::RemoteInfo;
use memsync_engine::scope::Patterns;
use memsync_engine::sync::{KeptHome, LostFolder, Offered, Report};
use memsync_engine::text::count;

use super::output::{DIM, Output, RED, Text, YELLOW};
use crate::shell::shell_word;
use crate::{Role, Workspace};

/// The most paths that one command in a hint names.
const FEW: usize = 5;

pub struct HomeWriter<'a> {
    pub remote: &'a RemoteInfo,
    pub workspace: &'a Workspace,
}

impl HomeWriter<'_> {
    /// A push names each file that stays home once. `status` and a dry run list them all.
    pub fn write(&self, out: &mut Output, report: &Report, is_status: bool) {
        let (named, known): (Vec<&KeptHome>, Vec<&KeptHome>) =
            report.kept_home.iter().partition(|file| file.is_new || is_status || report.dry_run);
        self.kept_home(out.always(), &named);
        if !known.is_empty() {
            let files = count(known.len(), "file");
            out.info().heading(
                DIM,
                format!("Still kept home, as another machine asked: {files}. `memsync status` has the list."),
            );
        }
        self.unreadable_rules(out.always(), report);
        self.once_there(out.always(), report);
        self.lost_folder(out.always(), &report.lost_folder);
        if report.empty_backup {
            self.empty_backup(out.always());
        }
        self.offered(out.info(), &report.offered);
    }

    fn push(&self) -> String {
        if self.remote.role == Role::Default {
            "memsync push".into()
        } else {
            format!("memsync push {}", self.remote.name)
        }
    }

    /// A pattern as it must be typed in the current folder.
    fn typed(&self, pattern: &str) -> String {
        let pattern = pattern.trim_matches('/');
        let is_at_any_depth = Patterns::has_wildcard(pattern) && !pattern.contains('/');
        let is_below_root = self.workspace.current() != self.workspace.root();
        shell_word(&self.workspace.typed(&if is_at_any_depth && is_below_root {
            format!("**/{pattern}")
        } else {
            pattern.into()
        }))
    }

    pub fn kept_home(&self, text: &mut Text, files: &[&KeptHome]) {
        let (forgotten, excluded): (Vec<&KeptHome>, Vec<&KeptHome>) = files.iter().partition(|file| file.is_forgotten);
        self.excluded(text, &excluded);
        let Some(first) = forgotten.first() else { return };
        let files = count(forgotten.len(), "file");
        text.heading(
            YELLOW.bold(),
            format!("Not sent to {}, as another machine ran `forget`: {files}", self.remote.address),
        )
        .list(forgotten.iter().map(|file| format!("{}   forgotten by {}", file.path, file.machine)), usize::MAX)
        .hint(format!("After `memsync exclude --remove {}`, a push sends it anyway.", self.typed(&first.pattern)));
    }

    fn excluded(&self, text: &mut Text, files: &[&KeptHome]) {
        let Some(first) = files.first() else { return };
        let line = |file: &&KeptHome| format!("{}   {} excludes {}", file.path, file.machine, file.pattern);
        let heading =
            format!("Not sent to {}, as another machine asked: {}", self.remote.address, count(files.len(), "file"));
        text.heading(YELLOW.bold(), heading).list(files.iter().map(line), usize::MAX);
        let sent = if files.len() <= FEW { files } else { &files[..1] };
        let anyway: String =
            sent.iter().map(|file| format!(" --anyway {}", shell_word(&self.workspace.typed(&file.path)))).collect();
        let them = match files.len() {
            1 => "it",
            ..=FEW => "them",
            _ => "one",
        };
        text.hint(format!(
            "To keep such files home and hear no more of them, run `memsync exclude {} --remote {}`. \
             `{}{anyway}` sends {them} anyway.",
            self.typed(&first.pattern),
            self.remote.name,
            self.push()
        ));
    }

    fn unreadable_rules(&self, text: &mut Text, report: &Report) {
        let (names, files) = (&report.unreadable_rules.names, &report.unreadable_rules.files);
        let Some(first) = files.first() else { return };
        let heading = format!(
            "{} not sent, because another machine's exclusions on {} cannot be read.",
            count(files.len(), "new file"),
            self.remote.address
        );
        text.heading(RED.bold(), heading).list(files.iter().map(ToString::to_string), 10);
        text.line(format!("They are in {}.", names[..names.len().min(FEW)].join(", ")));
        text.hint(format!(
            "If a sync client is still bringing that, wait. If it is damaged, delete it there, and push on the other \
             machines first. `{} --anyway {}` sends a file now.",
            self.push(),
            shell_word(&self.workspace.typed(first))
        ));
    }

    fn once_there(&self, text: &mut Text, report: &Report) {
        let Some(first) = report.once_there.first() else { return };
        let heading = format!(
            "Not sent again: {1} that {0} once had and no longer has.",
            self.remote.address,
            count(report.once_there.len(), "file")
        );
        text.heading(RED.bold(), heading).list(report.once_there.iter().map(ToString::to_string), usize::MAX);
        text.hint(format!(
            "If a file was removed there on purpose, delete it here or run `memsync exclude {} --here`. \
             `{} --yes` sends the rest again.",
            shell_word(&self.workspace.typed(first)),
            self.push()
        ));
    }

    fn lost_folder(&self, text: &mut Text, LostFolder { excluded, folders, files }: &LostFolder) {
        let Some(excluded) = excluded.as_ref().filter(|_| !files.is_empty()) else { return };
        let heading = format!(
            "Not sent to {}, since the excluded folder {excluded} is gone and may have a new name: {}",
            self.remote.address,
            count(files.len(), "file")
        );
        text.heading(RED.bold(), heading).list(files.iter().map(ToString::to_string), 10);
        for folder in folders.iter().take(FEW).map(|folder| shell_word(&self.workspace.typed(folder))) {
            text.hint(format!(
                "`memsync exclude {folder} --remote {}` keeps {folder} home. `{} --anyway {folder}` sends it.",
                self.remote.name,
                self.push()
            ));
        }
    }

    fn empty_backup(&self, text: &mut Text) {
        let RemoteInfo { name, only, .. } = self.remote;
        text.heading(RED.bold(), format!("The backup {name} is empty, because no file here goes to it."));
        match only.first() {
            Some(part) => text.line(format!("It carries only {}.", only.join(", "))).hint(format!(
                "An ignore file keeps files off every remote. To send these to {name} alone, run \
                 `memsync exclude {} --remote NAME` for each other remote, and then remove the wider rule.",
                self.typed(part)
            )),
            None => text
                .hint("Check that your notes are in this folder, and what `memsync exclude` and .memsyncignore list."),
        };
    }

    fn offered(&self, text: &mut Text, Offered { files, patterns }: &Offered) {
        if files.is_empty() {
            return;
        }
        let heading = format!("Included on another machine, and not here: {}", count(files.len(), "file"));
        let patterns: Vec<String> = patterns.iter().map(|pattern| self.typed(pattern)).collect();
        text.heading(YELLOW, heading)
            .list(files.iter().map(ToString::to_string), 50)
            .hint(format!("After `memsync include {}`, a pull fetches them all.", patterns.join(" ")));
    }
}
