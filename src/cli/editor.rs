//! Lets a person put two versions together in their editor.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use memsync_engine::resolve::has_markers;
use memsync_providers::IoContext;
use tempfile::TempDir;

use super::output::Text;
use super::terminal::Terminal;
use crate::shell::succeeds_within;
use crate::sync::Question;
use crate::{Error, ErrorKind, Frontend, Result};

const GUIDE: &str = "In the editor, keep what is right, remove the lines with <<<<<<<, |||||||, ======= and \
    >>>>>>>, then save and close. (In vi: Esc, then :wq and Enter.)";

/// The markers live in a private temporary folder, never in the workspace, where agents would read them.
struct Draft {
    folder: TempDir,
    file: PathBuf,
}

/// Hands the edited text to `apply`. If anything fails after the person has saved, their file stays.
pub fn edit(terminal: &Terminal, question: &Question, apply: impl FnOnce(Vec<u8>) -> Result<()>) -> Result<()> {
    let (editor, start) = (chosen_editor(terminal)?, question.draft.as_deref().unwrap_or_default());
    let draft = Draft::new(question.conflict.path.name(), start)?;
    let result = draft.edited(terminal, &editor, question).and_then(apply);
    match result {
        Err(mut error) if fs::read(&draft.file).is_ok_and(|text| text != start.as_bytes()) => {
            error.message += &format!(" (what you wrote is kept in {})", draft.file.display());
            drop(draft.folder.keep());
            Err(error)
        }
        result => result,
    }
}

fn chosen_editor(terminal: &Terminal) -> Result<String> {
    let set = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
    let usual = if cfg!(windows) { "notepad" } else { "$(command -v nano || echo vi)" };
    set("VISUAL")
        .or(set("EDITOR"))
        .or(terminal.is_attended().then(|| usual.into()))
        .ok_or_else(|| Error::usage("--edit needs a terminal, or an editor in EDITOR"))
}

impl Draft {
    fn new(name: &str, text: &str) -> Result<Draft> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("memsync-").tempdir().cannot("make", "a temporary folder")?;
        // Only harmless characters of the name, which came from a remote, go onto a command line.
        let file = folder.path().join(name.replace(|c: char| !c.is_alphanumeric() && c != '.', "_"));
        fs::write(&file, text).cannot("write", &file)?;
        Ok(Draft { folder, file })
    }

    fn command(&self, editor: &str) -> Command {
        let mut command = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
        if cfg!(windows) {
            command.args(["/C", editor]);
        } else {
            let exec = if editor.contains(['=', ';', '&', '|']) { "" } else { "exec " };
            command.args(["-c", &format!("{exec}{editor} \"$@\""), "editor"]);
        }
        // Standard output is kept for memsync's own answer.
        command.arg(&self.file).stdout(std::io::stderr());
        command
    }

    fn edited(&self, terminal: &Terminal, editor: &str, question: &Question) -> Result<Vec<u8>> {
        if terminal.is_attended() {
            let mut text = Text::default();
            if let Some(machine) = &question.conflict.machine {
                text.line(format!("The part marked \"there\" was written on {machine}."));
            }
            terminal.show(text.line(GUIDE))?;
        }
        loop {
            let mut child = self.command(editor).spawn().cannot("start", editor)?;
            let succeeded = if terminal.is_attended() {
                child.wait().map(|status| status.success())
            } else {
                // An editor that waits for keys would wait for ever.
                succeeds_within(&mut child, Duration::from_secs(30))
            };
            if !succeeded.cannot("wait for", editor)? {
                let cause = format!("the editor ended without success, so {} is not settled", question.conflict.path);
                let limit = if terminal.is_attended() { "" } else { " With no terminal, it has 30 seconds." };
                return Err(Error::new(ErrorKind::NeedsPerson, cause)
                    .hint(format!("If it did not start, set EDITOR to an editor that is installed.{limit}")));
            }
            let text = fs::read(&self.file).cannot("read", &self.file)?;
            let may_ask = has_markers(&text) && terminal.is_attended();
            if !(may_ask && terminal.confirm("The markers are still there. Edit again?", true)?) {
                return Ok(text);
            }
        }
    }
}
