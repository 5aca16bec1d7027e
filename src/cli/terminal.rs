//! The progress bar and the questions, both on stderr and only on a terminal.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use memsync_providers::{Error, ErrorKind, IoContext};

use super::interrupt::Interrupt;
use super::output::{BOLD, Text};
use crate::{Frontend, Result};

/// A run shorter than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

pub struct Terminal {
    is_attended: bool,
    bar: Option<ProgressBar>,
    first_stage: OnceLock<Instant>,
    pub interrupt: Interrupt,
}

impl Terminal {
    pub fn new(may_ask: bool, is_quiet: bool) -> Terminal {
        let is_shown = io::stderr().is_terminal();
        Terminal {
            is_attended: is_shown && io::stdin().is_terminal() && may_ask,
            bar: (is_shown && !is_quiet).then(ProgressBar::hidden),
            first_stage: OnceLock::new(),
            interrupt: Interrupt::new(),
        }
    }

    /// Takes the bar off the screen, until there is progress again.
    pub fn clear(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
    }

    pub fn show(&self, text: &Text) -> Result<()> {
        self.interrupt.set_working(false);
        self.clear();
        text.print_to_stderr().cannot("write to", "the terminal")
    }

    /// Reads one line. The end of input cancels.
    pub fn ask(&self, question: &str) -> Result<String> {
        self.show(Text::default().part(BOLD, question).part(BOLD, " "))?;
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer).cannot("read from", "the terminal")? == 0 {
            return Err(Error::new(ErrorKind::NeedsPerson, "cancelled"));
        }
        Ok(answer.trim().into())
    }

    pub fn confirm(&self, question: &str, default: bool) -> Result<bool> {
        loop {
            match self.ask(&format!("{question} {}", if default { "[Y/n]" } else { "[y/N]" }))?.to_lowercase().as_str()
            {
                "" => return Ok(default),
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }
}

impl Frontend for Terminal {
    fn is_attended(&self) -> bool {
        self.is_attended
    }

    fn stage(&self, name: &str, total: Option<usize>) {
        self.interrupt.set_working(true);
        let Some(bar) = &self.bar else { return };
        self.first_stage.get_or_init(Instant::now);
        self.clear();
        let template =
            if total.is_some() { "{msg} {wide_bar} {percent}%, {eta} left" } else { "{msg} {spinner} {pos}" };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.reset();
        bar.set_length(total.unwrap_or_default() as u64);
        bar.set_message(name.to_owned());
    }

    // The bar is drawn only on progress, so that it never paints over Git's password prompt.
    fn tick(&self) {
        let Some(bar) = &self.bar else { return };
        if bar.is_hidden() && self.first_stage.get().is_some_and(|start| start.elapsed() > BAR_DELAY) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(1);
    }

    fn is_cancelled(&self) -> bool {
        self.interrupt.was_received()
    }
}
