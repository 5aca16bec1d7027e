//! The application's questions, put to a person at the terminal.

use std::path::Path;

use memsync_engine::model::{Direction, Side};
use memsync_engine::remotes::Address;
use memsync_engine::settings::Setting;
use memsync_engine::sync::Held;
use memsync_engine::text::count;
use memsync_providers::{Error, RelPath, Result};

use super::output::{Text, YELLOW};
use super::terminal::Terminal;
use super::{config, forget, history, login, report};
use crate::app::{Dialog, Prompt, Reply};

pub struct TerminalDialog<'a> {
    pub terminal: &'a Terminal,
    pub folder: &'a Path,
}

impl Dialog for TerminalDialog<'_> {
    fn confirm(&self, prompt: Prompt<'_>) -> Result<bool> {
        let mut text = Text::default();
        let (question, default) = match prompt {
            Prompt::FirstContact { preview, tracked_by_git } => {
                report::preview(&mut text, preview);
                warn_of_git(&mut text, tracked_by_git);
                ("Go ahead?", true)
            }
            Prompt::Forget(preview) => {
                forget::describe(&mut text, preview, true);
                ("Go ahead? This cannot be undone.", false)
            }
            Prompt::Undo(undo) => {
                history::preview_undo(&mut text, undo);
                ("Go ahead?", false)
            }
        };
        self.terminal.show(&text)?;
        self.terminal.confirm(question, default)
    }

    fn confirm_deletions(&self, held: &[Held]) -> Result<Reply> {
        let mut text = Text::default();
        report::held_list(&mut text, held, "on the remote", usize::MAX);
        self.terminal.show(text.hint("Answer \"always\" to have deletions carried out unasked from now on."))?;
        let question = format!("Delete {}? `memsync restore` can undo that. [y/N]", deletions_by_place(held));
        loop {
            match self.terminal.ask(&question)?.to_lowercase().as_str() {
                "" | "n" | "no" => return Ok(Reply::No),
                "y" | "yes" => return Ok(Reply::Yes),
                "a" | "always" => {
                    self.terminal.show(Text::default().line(config::turned_on(Setting::Delete)))?;
                    return Ok(Reply::Always);
                }
                _ => {}
            }
        }
    }

    fn sign_in(&self, cause: &Error, address: &Address, direction: Direction) -> Result<Option<String>> {
        login::on_demand(self.terminal, cause, address, direction, self.folder)
    }
}

fn warn_of_git(text: &mut Text, tracked: &[RelPath]) {
    if !tracked.is_empty() {
        let files = count(tracked.len(), "file");
        text.heading(YELLOW, format!("Git already tracks {files} here, and would see what memsync pulls as edits:"))
            .list(tracked.iter().map(ToString::to_string), 5)
            .hint("To leave a file to Git alone, put its path in .memsyncignore.");
    }
}

/// Such as "2 files here and 1 file on the remote".
fn deletions_by_place(held: &[Held]) -> String {
    let mut places = Vec::new();
    for (deleted_on, place) in [(Side::There, "here"), (Side::Here, "on the remote")] {
        let number = held.iter().filter(|held| held.side == deleted_on).count();
        if number > 0 {
            places.push(format!("{} {place}", count(number, "file")));
        }
    }
    places.join(" and ")
}
