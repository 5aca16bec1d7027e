//! A version as lines, with its byte order mark and line endings set apart.

use super::super::diff::common;
use crate::markdown::{self, Kind, STATE_BEGIN, STATE_END};

/// One line without its ending.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub kind: Kind,
    is_crlf: bool,
    /// Inside a managed state block, after its first line. The block only merges as a whole.
    pub is_glued: bool,
}

impl Line<'_> {
    pub fn plain(text: &str) -> Line<'_> {
        Line { text, kind: Kind::Text, is_crlf: false, is_glued: false }
    }

    pub fn heading_level(&self) -> Option<u8> {
        if let Kind::Heading(level) = self.kind { Some(level) } else { None }
    }

    pub fn is_blank(&self) -> bool {
        self.kind == Kind::Blank
    }
}

impl PartialEq for Line<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Line<'_> {}

impl std::hash::Hash for Line<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Endings {
    Lf,
    Crlf,
    Mixed,
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    has_bom: bool,
    /// `None` for a file with no line ending at all.
    endings: Option<Endings>,
    has_final_newline: bool,
}

impl Style {
    /// For each trait, the side that changed it wins.
    pub fn merged(base: Style, mine: Style, theirs: Style) -> Style {
        fn pick<T: PartialEq>(base: T, mine: T, theirs: T) -> T {
            if mine == base { theirs } else { mine }
        }
        Style {
            has_bom: pick(base.has_bom, mine.has_bom, theirs.has_bom),
            endings: pick(base.endings, mine.endings, theirs.endings).or(mine.endings).or(theirs.endings),
            has_final_newline: pick(base.has_final_newline, mine.has_final_newline, theirs.has_final_newline),
        }
    }

    pub fn render(self, lines: &[Line<'_>]) -> String {
        let mut text = String::from(if self.has_bom { "\u{feff}" } else { "" });
        for (index, line) in lines.iter().enumerate() {
            text += line.text;
            let is_crlf = self.endings == Some(Endings::Crlf) || (self.endings == Some(Endings::Mixed) && line.is_crlf);
            if index + 1 < lines.len() || self.has_final_newline || line.text.is_empty() {
                text += if is_crlf { "\r\n" } else { "\n" };
            }
        }
        text
    }
}

pub(super) struct Document<'a> {
    pub lines: Vec<Line<'a>>,
    pub style: Style,
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8], is_markdown: bool) -> Option<Document<'a>> {
        let whole = std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?;
        let text = whole.strip_prefix('\u{feff}').unwrap_or(whole);
        let raw: Vec<&str> = text.split_inclusive('\n').collect();
        let kinds = if is_markdown { markdown::classify(&raw) } else { vec![Kind::Text; raw.len()] };
        let (has_block, mut is_in_block) = (text.contains(STATE_BEGIN) && text.contains(STATE_END), false);
        let line = |(raw, kind): (&&'a str, Kind)| {
            let is_glued = is_in_block;
            is_in_block = has_block && (is_in_block || raw.contains(STATE_BEGIN)) && !raw.contains(STATE_END);
            let text = raw.strip_suffix("\r\n").or(raw.strip_suffix('\n')).unwrap_or(raw);
            Line { text, kind: if is_glued { Kind::Code } else { kind }, is_crlf: raw.ends_with("\r\n"), is_glued }
        };
        let lines: Vec<Line<'a>> = raw.iter().zip(kinds).map(line).collect();
        let has_final_newline = text.is_empty() || text.ends_with('\n');
        let (ended, crlf) =
            (lines.len() - usize::from(!has_final_newline), lines.iter().filter(|line| line.is_crlf).count());
        let endings = (ended > 0).then_some(if crlf == 0 {
            Endings::Lf
        } else if crlf == ended {
            Endings::Crlf
        } else {
            Endings::Mixed
        });
        Some(Document { lines, style: Style { has_bom: text.len() < whole.len(), endings, has_final_newline } })
    }

    /// The lines with which both documents start and end.
    pub fn shared_with(&self, other: &Document<'a>) -> Document<'a> {
        let start = common(self.lines.iter(), other.lines.iter());
        let end = common(self.lines[start..].iter().rev(), other.lines[start..].iter().rev());
        // Only whole sections count as a shared end: two entries may merely end alike.
        let tail = &self.lines[self.lines.len() - end..];
        let tail = &tail[tail.iter().position(|line| line.heading_level().is_some()).unwrap_or(end)..];
        Document { lines: [&self.lines[..start], tail].concat(), style: other.style }
    }
}
