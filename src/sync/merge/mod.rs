//! A three-way merge made for memory files.
//!
//! It works from the outside in: whole sections first, by heading level, and lines only where both
//! sides touched the same section. So entries of a log are never interleaved, however many of
//! their lines are alike.

mod document;
mod entries;
mod front_matter;
mod regions;

use self::document::{Document, Line, Style};
use self::regions::Merger;
use super::diff::common;
use super::plan::Step;
use crate::markdown::{STATE_BEGIN, STATE_END, has_markdown_name};
use crate::{Result, Session, Side};

/// The merged text, with markers around whatever could not be merged.
pub(crate) struct Merge {
    pub text: String,
    conflicts: usize,
}

impl Merge {
    pub fn is_clean(&self) -> bool {
        self.conflicts == 0
    }

    pub fn clean(self) -> Option<Vec<u8>> {
        self.is_clean().then(|| self.text.into_bytes())
    }
}

pub(crate) const MARKERS: [&str; 3] = ["<<<<<<< here", "=======", ">>>>>>> there"];

enum Piece<'a> {
    Clean(Vec<Line<'a>>),
    Conflict { mine: Vec<Line<'a>>, theirs: Vec<Line<'a>> },
}

/// `None` unless all versions are UTF-8 text. With no base, the start and end that the two
/// versions share stand in for one.
pub(crate) fn merge(base: Option<&[u8]>, mine: &[u8], theirs: &[u8], is_markdown: bool) -> Option<Merge> {
    let start = untouched_start(base.unwrap_or(mine), mine, theirs).unwrap_or_default();
    let mut merge =
        merge_whole(base.map(|base| &base[start.len()..]), &mine[start.len()..], &theirs[start.len()..], is_markdown)?;
    merge.text.insert_str(0, start);
    Some(merge)
}

/// The start of a long file that no side has touched, up to a place where nothing is open. Leaving
/// it out makes an append to a long log cost what the append does.
fn untouched_start<'a>(base: &'a [u8], mine: &[u8], theirs: &[u8]) -> Option<&'a str> {
    const CONTEXT: usize = 64 << 10;
    let same = [mine, theirs].map(|side| common(base.chunks(CONTEXT), side.chunks(CONTEXT))).into_iter().min()?;
    let shared = base[..(same.checked_sub(2)? * CONTEXT).min(base.len())].utf8_chunks().next()?.valid();
    let start = &shared[..=shared.rfind("\n#").or(shared.rfind("\n- "))?];
    let is_closed = |open: &str, close: &str| start.matches(open).count() == start.matches(close).count();
    let has_open_fence = ["\n```", "\n~~~"].iter().any(|fence| start.matches(fence).count() % 2 == 1);
    (!start.contains('\0') && !has_open_fence && is_closed(STATE_BEGIN, STATE_END)).then_some(start)
}

fn merge_whole(base: Option<&[u8]>, mine: &[u8], theirs: &[u8], is_markdown: bool) -> Option<Merge> {
    let (mut mine, mut theirs) = (Document::parse(mine, is_markdown)?, Document::parse(theirs, is_markdown)?);
    let base = base.map_or_else(|| Some(mine.shared_with(&theirs)), |base| Document::parse(base, is_markdown))?;
    front_matter::take_later_times(&base.lines, &mut mine.lines, &mut theirs.lines);
    let mut merger = Merger::new(&mine.lines, &theirs.lines, is_markdown);
    merger.merge(1, &base.lines, &mine.lines, &theirs.lines);

    let style = Style::merged(base.style, mine.style, theirs.style);
    let (mut lines, mut conflicts) = (Vec::new(), 0);
    for piece in merger.pieces {
        match piece {
            Piece::Clean(clean) => lines.extend(clean),
            Piece::Conflict { mine, theirs } => {
                conflicts += 1;
                let [start, middle, end] = MARKERS.map(|marker| vec![Line::plain(marker)]);
                lines.extend([start, mine, middle, theirs, end].into_iter().flatten());
            }
        }
    }
    Some(Merge { text: style.render(&lines), conflicts })
}

/// Merges each of `others` in turn into `mine`.
pub(crate) fn merge_all(base: Option<&[u8]>, mine: &[u8], others: &[Vec<u8>], is_markdown: bool) -> Option<Merge> {
    let start = Merge { text: String::from_utf8(mine.into()).ok()?, conflicts: 0 };
    others.iter().try_fold(start, |so_far, other| {
        merge(base, so_far.text.as_bytes(), other, is_markdown)
            .map(|next| Merge { conflicts: so_far.conflicts + next.conflicts, ..next })
    })
}

/// An edit against a deletion, which never merges.
pub(crate) fn against_nothing(edit: &[u8], is_mine: bool) -> Option<Merge> {
    let (edit, [start, middle, end]) = (Document::parse(edit, false)?, MARKERS.map(|marker| vec![Line::plain(marker)]));
    let parts = if is_mine { [start, edit.lines, middle, end] } else { [start, middle, edit.lines, end] };
    Some(Merge { text: edit.style.render(&parts.concat()), conflicts: 1 })
}

impl Session<'_> {
    /// Merges a file that both sides changed. `None` if a version is not at hand, or not text.
    pub(super) fn merge_step(&self, step: &Step) -> Result<Option<Merge>> {
        let [base, mine, theirs] =
            [step.base, step.hash(Side::Here), step.hash(Side::There)].map(|version| self.bytes_if_kept(version));
        let (Some(base), Some(mine), Some(theirs)) = (base?, mine?, theirs?) else { return Ok(None) };
        // A file emptied on one side is held, never merged.
        if mine.is_empty() || theirs.is_empty() {
            return Ok(None);
        }
        Ok(merge(step.base.and(Some(&base)), &mine, &theirs, has_markdown_name(&step.path)))
    }
}

#[cfg(test)]
mod tests;
