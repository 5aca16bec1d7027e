//! The questions of `resolve`. The lock is not held while a person thinks.

use std::collections::VecDeque;

use memsync_engine::remotes::Remote;
use memsync_engine::settings::Setting;
use memsync_engine::text::count;

use super::output::{BOLD, Output, Text};
use super::terminal::Terminal;
use super::{config, conflict, editor, report};
use crate::app::{self, App, resolve};
use crate::sync::{Choice, ConflictKind, Edit, Question, Resolution};
use crate::{Error, ErrorKind, Result, Role, Side};

/// How many files are named before one answer is given to all.
const LIST_LENGTH: usize = 50;

pub struct Interview<'a> {
    app: &'a App<'a>,
    terminal: &'a Terminal,
    remote: &'a Remote,
    /// Every conflict goes to the editor, unasked.
    edits_all: bool,
    /// The questions after the present one.
    rest: VecDeque<&'a Question>,
    /// The last question that got a plain choice, and that choice.
    last: Option<(&'a Question, Choice)>,
    open_conflicts: usize,
    resolution: Resolution,
}

#[derive(Clone)]
enum Answer {
    Choose(Choice),
    /// The choice, and the setting that makes it from now on.
    Always(Choice, Setting),
    SameForTheRest(Choice),
    Edit,
    Skip,
    Quit,
}

/// One line of the menu.
struct Offer {
    key: &'static str,
    /// May be typed in place of the key.
    word: &'static str,
    effect: String,
    answer: Answer,
}

impl<'a> Interview<'a> {
    pub fn new(app: &'a App<'a>, terminal: &'a Terminal, remote: &'a Remote, edits_all: bool) -> Interview<'a> {
        let (rest, resolution) = (VecDeque::new(), Resolution::default());
        Interview { app, terminal, remote, edits_all, rest, last: None, open_conflicts: 0, resolution }
    }

    /// Also returns whether a conflict is left without an answer.
    pub fn hold(mut self, questions: &'a [Question], out: &mut Output) -> (Resolution, bool) {
        self.rest = questions.iter().collect();
        self.open_conflicts = questions.iter().filter(|question| question.held.is_none()).count();
        while let Some(question) = self.rest.pop_front() {
            let place = format!("{} of {}", questions.len() - self.rest.len(), questions.len());
            match self.settle(question, &place) {
                Ok(()) => {}
                // A file that is not text holds up no other.
                Err(error) if self.edits_all && question.draft.is_none() => out.fail(&error),
                Err(error) => {
                    out.fail(&error);
                    break;
                }
            }
        }
        (self.resolution, self.open_conflicts > 0)
    }

    fn settle(&mut self, question: &'a Question, place: &str) -> Result<()> {
        match self.answer(question, place)? {
            Answer::Choose(choice) => {
                self.apply(&[question], &choice)?;
                self.last = Some((question, choice));
            }
            Answer::Always(choice, setting) => {
                self.apply(&[question], &choice)?;
                app::config::set(self.app, setting, "true", false)?;
                self.terminal.show(Text::default().line(config::turned_on(setting)))?;
                self.repeat(question, &choice)?;
            }
            Answer::SameForTheRest(choice) => {
                self.rest.push_front(question);
                self.repeat(question, &choice)?;
            }
            Answer::Edit => editor::edit(self.terminal, question, |text| self.apply(&[question], &Choice::Edit(text)))?,
            Answer::Skip => {}
            Answer::Quit => self.rest.clear(),
        }
        Ok(())
    }

    /// Gives `choice` to the remaining questions that are like `model`, once the person has seen their names.
    fn repeat(&mut self, model: &Question, choice: &Choice) -> Result<()> {
        let alike: Vec<&Question> = self.rest.iter().copied().filter(|one| is_alike(one, model, choice)).collect();
        if alike.is_empty() {
            return Ok(());
        }
        let line = |one: &&Question| format!("{}   {}", one.conflict.path, effect(one, choice, self.there()));
        self.terminal.show(Text::default().list(alike.iter().map(line), LIST_LENGTH))?;
        if self.terminal.confirm(&format!("Do that for {}?", count(alike.len(), "file")), true)? {
            self.apply(&alike, choice)?;
            self.rest.retain(|one| !is_alike(one, model, choice));
        }
        Ok(())
    }

    /// At once, so that an interruption later on costs nothing that was decided or typed.
    fn apply(&mut self, questions: &[&Question], choice: &Choice) -> Result<()> {
        let done = resolve::answer(self.app, self.remote, questions, choice)?;
        self.open_conflicts -= questions.iter().filter(|question| question.held.is_none()).count();
        self.resolution.settled.extend(done.settled);
        self.resolution.refused.extend(done.refused);
        Ok(())
    }

    fn answer(&self, question: &Question, place: &str) -> Result<Answer> {
        match &question.draft {
            Some(_) if self.edits_all => Ok(Answer::Edit),
            None if self.edits_all && question.held.is_some() => Ok(Answer::Skip),
            None if self.edits_all => {
                let message = format!("{} has no two UTF-8 texts to edit", question.conflict.path);
                Err(Error::new(ErrorKind::NeedsPerson, message)
                    .hint("Without --edit, you can keep one version or both."))
            }
            _ => {
                let mut text = Text::default();
                show(text.line("").styled(BOLD, place), question, self.remote);
                self.terminal.show(&text)?;
                self.ask(&self.offers(question))
            }
        }
    }

    fn offers(&self, question: &Question) -> Vec<Offer> {
        let mut offers = Vec::new();
        let mut offer =
            |key, word, effect: &str, answer| offers.push(Offer { key, word, effect: effect.into(), answer });
        let choices = [
            ("m", "mine", Choice::Mine),
            ("t", "theirs", Choice::Theirs),
            ("b", "both", Choice::Both),
            ("g", "merge", Choice::Merge),
        ];
        for (key, word, choice) in choices.into_iter().filter(|(.., choice)| is_possible(question, choice)) {
            offer(key, word, &effect(question, &choice, self.there()), Answer::Choose(choice));
        }
        if is_possible(question, &Choice::Merge) {
            let effect = "merge, and always do so where the edits do not meet";
            offer("a", "always", effect, Answer::Always(Choice::Merge, Setting::Merge));
        } else if let Some(held) = question.held.as_ref().filter(|held| held.edit == Edit::Deleted)
            && self.remote.role == Role::Default
        {
            let choice = if held.side == Side::Here { Choice::Mine } else { Choice::Theirs };
            offer(
                "a",
                "always",
                "delete, and always carry out deletions unasked",
                Answer::Always(choice, Setting::Delete),
            );
        }
        if question.draft.is_some() {
            offer("e", "edit", "put the two together in your editor", Answer::Edit);
        }
        if let Some((model, choice)) = self.last.as_ref().filter(|(model, choice)| is_alike(question, model, choice)) {
            let more = self.rest.iter().filter(|one| is_alike(one, model, choice)).count();
            if more > 0 {
                let effect = format!("the same for the rest: your last answer, for this file and {more} more like it");
                offer("r", "rest", &effect, Answer::SameForTheRest(choice.clone()));
            }
        }
        offer("s", "skip", "skip this file, and decide later", Answer::Skip);
        offer("q", "quit", "quit, and leave the rest for later", Answer::Quit);
        offers
    }

    fn ask(&self, offers: &[Offer]) -> Result<Answer> {
        let mut text = Text::default();
        for offer in offers {
            text.part(BOLD, format!("  {}", offer.key)).line(format!("  {}", offer.effect));
        }
        self.terminal.show(&text)?;
        let question = format!("Your choice [{}]:", Vec::from_iter(offers.iter().map(|offer| offer.key)).join("/"));
        loop {
            let typed = self.terminal.ask(&question)?.to_lowercase();
            if let Some(offer) = offers.iter().find(|offer| offer.key == typed || offer.word == typed) {
                return Ok(offer.answer.clone());
            }
            self.terminal.show(Text::default().line("Type one of the letters above, and press Enter."))?;
        }
    }

    fn there(&self) -> &'static str {
        self.remote.address.kind().there
    }
}

/// Whether `choice` means for `question` what it meant for `model`. To keep one side may also be to delete.
fn is_alike(question: &Question, model: &Question, choice: &Choice) -> bool {
    let sort = |one: &Question| (one.conflict.kind, one.held.as_ref().map(|held| held.edit.clone()));
    sort(question) == sort(model) && is_possible(question, choice)
}

fn is_possible(question: &Question, choice: &Choice) -> bool {
    let conflict = &question.conflict;
    match choice {
        Choice::Mine | Choice::Theirs => true,
        Choice::Both => {
            let has_two = conflict.kind == ConflictKind::FileAndFolder
                || !conflict.other_versions.is_empty()
                || conflict.here.and(conflict.there).is_some();
            has_two && question.held.is_none()
        }
        Choice::Merge => conflict.merges_cleanly,
        Choice::Edit(_) => question.draft.is_some(),
    }
}

fn effect(question: &Question, choice: &Choice, there: &str) -> String {
    let conflict = &question.conflict;
    let keep = |version: Option<_>, place: &str| match version {
        None if conflict.kind != ConflictKind::FileAndFolder => format!("delete the file, as was done {place}"),
        _ => format!("keep what is {place}"),
    };
    match choice {
        Choice::Mine => keep(conflict.here, "here"),
        Choice::Theirs if question.theirs.is_some() && question.theirs != conflict.there => {
            "keep the other version".into()
        }
        Choice::Theirs => keep(question.theirs, &report::origin(conflict.machine.as_deref(), there)),
        Choice::Both => "keep both, with a new name for the other version".into(),
        Choice::Merge | Choice::Edit(_) => "merge the edits of both into one file".into(),
    }
}

pub fn diff_command(remote: &Remote) -> String {
    if remote.role == Role::Default {
        "`memsync diff`".into()
    } else {
        format!("`memsync diff --remote {}`", remote.name)
    }
}

pub fn show(text: &mut Text, question: &Question, remote: &Remote) {
    let there = remote.address.kind().there;
    match &question.held {
        Some(held) => {
            let origin = report::origin(question.conflict.machine.as_deref(), there);
            let place = if held.side == Side::Here { "here" } else { &origin };
            text.part(BOLD, format!("  {}", held.path)).line(format!("   {} {place}", report::held_word(held)));
        }
        None => report::conflict(text, &question.conflict, there),
    }
    let has_more = conflict::show(text, &question.conflict, there);
    if has_more {
        text.line(format!("    … {} shows the rest", diff_command(remote)));
    }
}
