//! A report in the user's words.

use memsync_engine::sync::BackupBehind;
use memsync_engine::text::count;

use super::diff;
use super::kept_home::HomeWriter;
use super::output::{BOLD, DIM, Output, PLAIN, RED, Text, YELLOW};
use crate::shell::shell_word;
use crate::sync::secrets::{Finding, mask_path};
use crate::sync::{Conflict, ConflictKind, Direction, Edit, FileChange, Gutted, Held, NotMerged, Report};
use crate::{Role, Side, Workspace, wording};

/// How many files a list of things that went well names.
const LIST_LENGTH: usize = 50;
/// How many conflicts are shown with their diffs.
const DIFFS: usize = 20;

pub fn there(report: &Report) -> &'static str {
    report.remote.kind.there
}

/// Where the remote's version was made: "on laptop", or else `there`.
pub fn origin(machine: Option<&str>, there: &str) -> String {
    machine.map_or_else(|| there.into(), |machine| format!("on {machine}"))
}

fn place(side: Side, there: &str) -> &str {
    if side == Side::Here { "here" } else { there }
}

pub fn edit_word(edit: &Edit) -> &'static str {
    match edit {
        Edit::New => "new",
        Edit::Changed => "changed",
        Edit::Renamed { .. } => "renamed",
        Edit::Deleted => "deleted",
        Edit::Emptied => "emptied",
    }
}

pub fn held_word(held: &Held) -> &'static str {
    if held.moved_out { "moved out of the folder" } else { edit_word(&held.edit) }
}

fn changes(text: &mut Text, heading: String, changes: &[FileChange], limit: usize) {
    if changes.is_empty() {
        return;
    }
    let line = |change: &FileChange| match &change.edit {
        Edit::Renamed { from } => {
            let also = if change.also_changed { ", and changed" } else { "" };
            format!("{:<9} {from} -> {}{also}", edit_word(&change.edit), change.path)
        }
        edit => format!("{:<9} {}", edit_word(edit), change.path),
    };
    text.heading(BOLD, heading).list(changes.iter().map(line), limit);
}

pub fn held_list(text: &mut Text, held: &[Held], there: &str, limit: usize) {
    let line = |held: &Held| {
        format!(
            "{}   {} {}, kept {}",
            held.path,
            held_word(held),
            place(held.side, &origin(held.machine.as_deref(), there)),
            place(held.side.other(), there)
        )
    };
    text.heading(YELLOW.bold(), format!("{} held.", count(held.len(), "deletion"))).list(held.iter().map(line), limit);
}

pub fn findings(text: &mut Text, path: &str, findings: &[Finding]) {
    let path = mask_path(path);
    let line = |finding: &Finding| {
        if finding.is_in_name() {
            format!("{path}   {} in the name", finding.kind)
        } else {
            format!("{path}:{}   {}: {}", finding.line, finding.kind, finding.masked)
        }
    };
    text.list(findings.iter().map(line), 10);
}

/// What a first transfer is about to do.
pub fn preview(text: &mut Text, report: &Report) {
    let address = &report.remote.address;
    text.line(format!("This folder has not synced with {address} before."));
    changes(text, format!("{} will go to {address}", count(report.to_push.len(), "file")), &report.to_push, 10);
    changes(text, format!("{} will come here", count(report.to_pull.len(), "file")), &report.to_pull, 10);
    if !report.conflicts.is_empty() {
        text.heading(
            BOLD,
            format!(
                "{} with another text on each side will be left as they are",
                count(report.conflicts.len(), "file")
            ),
        );
        text.list(report.conflicts.iter().map(|conflict| conflict.path.to_string()), 10);
    }
}

pub fn conflict_words(kind: ConflictKind, there: &str) -> String {
    match kind {
        ConflictKind::BothChanged => format!("changed here and {there}"),
        ConflictKind::BothCreated => format!("different here and {there}, with no earlier version in common"),
        ConflictKind::DeletedHere => format!("deleted here, changed {there}"),
        ConflictKind::DeletedThere => format!("changed here, deleted {there}"),
        ConflictKind::FileAndFolder => "a file on one side, a folder on the other".into(),
        ConflictKind::Twins => "more than one version claims this name".into(),
    }
}

pub fn conflict(text: &mut Text, conflict: &Conflict, there: &str) {
    let merges = match conflict.not_merged {
        _ if conflict.merges_cleanly => "; merges cleanly",
        Some(NotMerged::TooLarge) => "; merged, it would be larger than 64 MiB",
        Some(NotMerged::TooComplex) => "; too much changed to merge",
        Some(NotMerged::EditsMeet) | None => "",
    };
    text.part(BOLD, format!("  {}", conflict.path)).line(format!(
        "   {}{merges}{}",
        conflict_words(conflict.kind, &origin(conflict.machine.as_deref(), there)),
        diff::remark(&conflict.diff)
    ));
}

/// Writes the report of a transfer, or of `status` if there is no direction.
pub struct Writer<'a> {
    pub report: &'a Report,
    pub workspace: &'a Workspace,
    pub direction: Option<Direction>,
}

impl Writer<'_> {
    pub fn write(&self, out: &mut Output) {
        out.needs_person(self.report.needs_person());
        if out.is_json {
            return;
        }
        if self.direction.is_none() {
            self.attention(out);
            self.done(out.info());
            self.waiting(out.info());
        } else {
            // The details come last, where a terminal leaves them in view.
            self.headline(out.info());
            self.done(out.info());
            self.waiting(out.info());
            self.attention(out);
        }
        for notice in &self.report.notices {
            out.info().part(YELLOW.bold(), "Note:").line(format!(" {}", wording::notice(notice)));
        }
        self.report.left_out.iter().for_each(|left_out| self.left_out(out.info(), left_out));
    }

    fn headline(&self, text: &mut Text) {
        let Report { pulled, merged, pushed, to_push, to_pull, .. } = self.report;
        let others = pulled.len() + merged.len() + pushed.len() + to_push.len() + to_pull.len();
        if let Some(trouble) = self.report.trouble().filter(|_| others > 0) {
            text.heading(RED.bold(), format!("This needs you: {trouble}. See below."));
        }
    }

    fn attention(&self, out: &mut Output) {
        self.gutted(out.always());
        self.held(out.always());
        self.conflicts(out.always());
        self.secrets(out.always());
        self.skipped(out);
        let home = HomeWriter { remote: &self.report.remote, workspace: self.workspace };
        home.write(out, self.report, self.direction.is_none());
        self.left_behind(out);
    }

    /// A transfer command for this remote, in backticks.
    fn command(&self, verb: &str, options: &str) -> String {
        let remote = &self.report.remote;
        let name = if remote.role == Role::Default { "" } else { &remote.name };
        format!(
            "`{}`",
            ["memsync", verb, name, options].into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
        )
    }

    /// Any other command for this remote.
    fn other_command(&self, words: &str) -> String {
        let remote = &self.report.remote;
        if remote.role == Role::Default {
            format!("`memsync {words}`")
        } else {
            format!("`memsync {words} --remote {}`", remote.name)
        }
    }

    pub(super) fn typed(&self, path: &str) -> String {
        shell_word(&self.workspace.typed(path))
    }

    fn done(&self, text: &mut Text) {
        let (report, address) = (self.report, &self.report.remote.address);
        let (pulled, merged, pushed) =
            if report.dry_run { ("Would pull", "Would merge", "Would push") } else { ("Pulled", "Merged", "Pushed") };
        let limit = if report.dry_run { usize::MAX } else { LIST_LENGTH };
        let deleted = if report.dry_run { "Would delete" } else { "Deleted" };
        let carried = |text: &mut Text, all: &[FileChange], verb: &str, way: &str, place: &str| {
            let (gone, others): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|change| change.edit == Edit::Deleted);
            changes(text, format!("{verb} {} {way} {address}", count(others.len(), "file")), &others, limit);
            if !gone.is_empty() {
                text.heading(BOLD, format!("{deleted} {} {place}", count(gone.len(), "file")))
                    .list(gone.iter().map(|change| change.path.to_string()), limit);
            }
        };
        carried(text, &report.pulled, pulled, "from", "here");
        if !report.merged.is_empty() {
            text.heading(BOLD, format!("{merged} the edits of both sides in {}", count(report.merged.len(), "file")))
                .list(report.merged.iter().map(ToString::to_string), limit);
        }
        carried(text, &report.pushed, pushed, "to", &format!("from {address}"));
        if report.pulled.len() + report.merged.len() + report.pushed.len() > 0 || report.needs_person() {
            return;
        }
        let is_settled = report.to_push.len() + report.to_pull.len() + report.held.len() == 0;
        let is_all_safe = report.failing_backups.is_empty()
            && report.backups_behind.is_empty()
            && report.kept_home.is_empty()
            && report.left_behind.is_empty();
        match self.direction {
            Some(Direction::Push) => text.heading(PLAIN, format!("Nothing to push to {address}.")),
            Some(Direction::Sync) if !is_settled && report.remote.role == Role::Backup => text
                .heading(PLAIN, format!("Nothing to push to {address}. It is a backup, so only a pull reads from it.")),
            Some(Direction::Pull) => text.heading(PLAIN, format!("Nothing to pull from {address}.")),
            _ if is_settled && report.offline => {
                text.heading(PLAIN, format!("Nothing has changed here. {address} was not checked."))
            }
            _ if is_settled && !is_all_safe => text.heading(PLAIN, format!("Nothing is waiting for {address}.")),
            _ if is_settled => text.heading(PLAIN, format!("Everything is in step with {address}.")),
            _ => text,
        };
    }

    fn waiting(&self, text: &mut Text) {
        for (waiting, verb) in [(&self.report.to_push, "push"), (&self.report.to_pull, "pull")] {
            if !waiting.is_empty() {
                let limit = if self.direction.is_some() { 10 } else { LIST_LENGTH };
                let remote = &self.report.remote;
                let place = if remote.role == Role::Default { String::new() } else { format!(" ({})", remote.name) };
                changes(text, format!("{} to {verb}{place}", count(waiting.len(), "file")), waiting, limit);
                text.hint(format!(
                    "{} {} {}.",
                    self.command(verb, ""),
                    if verb == "push" { "sends" } else { "fetches" },
                    if waiting.len() == 1 { "it" } else { "them" }
                ));
            }
        }
        for BackupBehind { remote, files } in &self.report.backups_behind {
            let (name, number) = (&remote.name, count(files.len(), "change"));
            let them = if files.len() == 1 { "it" } else { "them" };
            text.heading(YELLOW.bold(), format!("{number} to push that only the backup {name} carries"))
                .list(files.iter().map(ToString::to_string), 10)
                .hint(format!("`memsync push {name}` sends {them}."));
        }
    }

    fn gutted(&self, text: &mut Text) {
        for Gutted { side, paths, tracked } in &self.report.gutted {
            let (number, place) = (paths.len(), place(*side, there(self.report)));
            let heading = format!(
                "{number} of {tracked} notes have lost most of their text {place}, which looks like an accident."
            );
            text.heading(RED.bold(), heading).list(paths.iter().map(ToString::to_string), 10);
            let (verb, way_back) = match side {
                Side::Here => (
                    "push",
                    format!(
                        "They were not sent. {} brings the text back",
                        self.other_command(&format!("restore {} --at now", self.typed("")))
                    ),
                ),
                Side::There => {
                    ("pull", format!("They were not fetched. {} shows the changes", self.other_command("diff")))
                }
            };
            text.hint(format!("{way_back}. If this is meant, run {}.", self.command(verb, "--yes")));
            if *side == Side::There {
                let (pull, push) = (self.command("pull", "--yes"), self.command("push", ""));
                text.hint(format!(
                    "If not, {pull}, `memsync restore PATH` for each note, and {push} put the text back."
                ));
            }
        }
    }

    fn held(&self, text: &mut Text) {
        let (report, there) = (self.report, there(self.report));
        if !report.held.is_empty() {
            held_list(text, &report.held, there, if report.dry_run { usize::MAX } else { LIST_LENGTH });
            if report.held.len() > LIST_LENGTH && !report.dry_run {
                text.hint(format!("{} lists them all.", self.command("sync", "--dry-run")));
            }
        }
        for side in Side::BOTH {
            let Some(first) = report.held.iter().find(|held| held.side == side) else { continue };
            let (verb, keep) = if side == Side::Here { ("push", "--theirs") } else { ("pull", "--mine") };
            match report.vanished.iter().find(|vanished| vanished.side == side) {
                Some(vanished) => {
                    let way_back = if side == Side::Here {
                        format!("`memsync restore {}` brings them back", self.typed(""))
                    } else {
                        format!(
                            "{} and a push put them back",
                            self.other_command(&format!("resolve {} --mine", self.typed("")))
                        )
                    };
                    text.styled(
                        RED.bold(),
                        format!(
                            "{} of {} files are gone {} at once, which looks like an accident.",
                            vanished.gone,
                            vanished.tracked,
                            place(side, there)
                        ),
                    );
                    text.hint(format!("{way_back}. If you meant it, run {}.", self.command(verb, "--delete --yes")))
                }
                // The next paragraph is about these, and does not invite deleting the notes too.
                None if report.changed_on_backup.contains(&first.path) => text,
                None => text.hint(format!(
                    "{} deletes {} too; {} keeps a file.",
                    self.command(verb, "--delete"),
                    place(side.other(), there),
                    self.other_command(&format!("resolve {} {keep}", self.typed(&first.path)))
                )),
            };
        }
        if let Some(first) = report.changed_on_backup.first() {
            text.heading(
                RED.bold(),
                format!(
                    "{} changed or deleted on the backup {}, and not by a push.",
                    count(report.changed_on_backup.len(), "file"),
                    report.remote.address
                ),
            );
            text.list(report.changed_on_backup.iter().map(ToString::to_string), usize::MAX);
            let overwrite = self.other_command(&format!("resolve {} --mine", self.typed(first)));
            let is_deleted = report.held.iter().any(|held| held.path == *first);
            text.hint(format!(
                "{overwrite} lets the next push put that file right. If the backup is right, run {}.",
                self.command("pull", if is_deleted { "--delete" } else { "" })
            ));
        }
    }

    fn conflicts(&self, text: &mut Text) {
        let conflicts = &self.report.conflicts;
        if conflicts.is_empty() {
            return;
        }
        text.heading(RED.bold(), format!("{}. Both versions are untouched.", count(conflicts.len(), "conflict")));
        let mut room = DIFFS;
        for one in conflicts {
            conflict(text, one, there(self.report));
            // `status` shows only what has not been seen, since after it a choice applies to that.
            if room > 0 && (self.direction.is_some() || !one.was_shown) {
                room -= 1;
                let has_more = super::conflict::show(text, one, there(self.report));
                if has_more {
                    text.styled(
                        DIM,
                        format!(
                            "    … {} shows the rest",
                            self.other_command(&format!("diff {}", self.typed(&one.path)))
                        ),
                    );
                }
            }
        }
        let look = if self.direction.is_none() || conflicts.len() > DIFFS {
            format!("{} shows the differences; ", self.other_command("diff"))
        } else {
            String::new()
        };
        let merge = if conflicts.iter().any(|conflict| conflict.merges_cleanly) {
            format!("{} keeps both edits; ", self.command("pull", "--merge"))
        } else {
            String::new()
        };
        if conflicts.iter().any(|conflict| conflict.kind == ConflictKind::FileAndFolder) {
            text.hint(format!(
                "If one side replaced a file with a folder or the reverse, {} carries that over.",
                self.command("sync", "--delete")
            ));
        }
        text.hint(format!("{look}{merge}{} lets you choose.", self.other_command("resolve")));
    }

    fn secrets(&self, text: &mut Text) {
        let Some(first) = self.report.secrets.first() else { return };
        text.heading(
            RED.bold(),
            format!("{} held back, because of what looks like a secret.", count(self.report.secrets.len(), "file")),
        );
        self.report.secrets.iter().for_each(|file| findings(text, &file.path, &file.findings));
        // A command with the real path would show the secret.
        let path = if first.findings.iter().any(Finding::is_in_name) { "PATH".into() } else { self.typed(&first.path) };
        text.hint(format!(
            "Take the secret out and push again. If it may leave this machine, run `memsync allow {path}`."
        ));
    }

    fn skipped(&self, out: &mut Output) {
        for needs_person in [true, false] {
            let skipped: Vec<_> =
                self.report.skipped.iter().filter(|skipped| skipped.needs_person == needs_person).collect();
            if skipped.is_empty() {
                continue;
            }
            let (text, style) = if needs_person { (out.always(), RED.bold()) } else { (out.info(), YELLOW) };
            text.heading(style, format!("Skipped {}. Both sides are untouched.", count(skipped.len(), "path")));
            let lines = skipped.iter().map(|skipped| {
                format!(
                    "{}{}   {}: {}",
                    skipped.path,
                    skipped.note.as_ref().map_or(String::new(), |note| format!(", in {note}")),
                    place(skipped.side, there(self.report)),
                    wording::reason(&skipped.reason)
                )
            });
            text.list(lines, if needs_person { usize::MAX } else { 10 });
            if needs_person {
                let are_rules = skipped
                    .iter()
                    .all(|skipped| [".gitignore", ".memsyncignore"].iter().any(|name| skipped.path.contains(name)));
                let or_ignore = if are_rules { "" } else { ", or put the path in .memsyncignore" };
                text.hint(format!("Remove the cause and run {} again{or_ignore}.", self.command("sync", "")));
            }
        }
    }
}
