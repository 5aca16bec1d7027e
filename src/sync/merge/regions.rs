//! Finds where the two sides' changes meet, and merges or refuses each such region.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::super::diff::{PATIENCE, common};
use super::Piece;
use super::document::Line;
use super::{entries, front_matter};
use crate::markdown::Kind;

/// Below the six heading levels come single lines.
const LINE_LEVEL: u8 = 7;

type Lines<'l, 'a> = &'l [Line<'a>];

/// One side's replacement of some lines of the base.
#[derive(Clone)]
struct Hunk<'l, 'a> {
    is_mine: bool,
    base: Range<usize>,
    new: Lines<'l, 'a>,
}

pub(super) struct Merger<'d, 'a> {
    pub pieces: Vec<Piece<'a>>,
    documents: [Lines<'d, 'a>; 2],
    is_markdown: bool,
    newest_first: [OnceCell<bool>; 2],
    deadline: Instant,
}

impl<'d, 'a> Merger<'d, 'a> {
    pub fn new(mine: Lines<'d, 'a>, theirs: Lines<'d, 'a>, is_markdown: bool) -> Self {
        Merger {
            pieces: Vec::new(),
            documents: [mine, theirs],
            is_markdown,
            newest_first: Default::default(),
            deadline: Instant::now() + PATIENCE,
        }
    }

    fn keep(&mut self, lines: Lines<'_, 'a>) {
        self.pieces.push(Piece::Clean(lines.to_vec()));
    }

    /// Merges three versions of one stretch, in units of sections up to `level`.
    pub fn merge(&mut self, level: u8, base: Lines<'_, 'a>, mine: Lines<'_, 'a>, theirs: Lines<'_, 'a>) {
        let headings = base.iter().chain(mine).chain(theirs).filter_map(Line::heading_level);
        let level = headings.filter(|found| *found >= level).min().unwrap_or(LINE_LEVEL);
        let mut hunks = self.hunks(level, base, mine, true);
        hunks.extend(self.hunks(level, base, theirs, false));
        hunks.sort_by_key(|hunk| (hunk.base.start, hunk.base.end));

        let (mut done, mut rest) = (0, hunks.as_slice());
        while let Some(first) = rest.first() {
            // Hunks that overlap or touch form one region.
            let mut region = first.base.clone();
            let size = rest
                .iter()
                .take_while(|hunk| {
                    hunk.base.start <= region.end && {
                        region.end = region.end.max(hunk.base.end);
                        true
                    }
                })
                .count();
            let group;
            (group, rest) = rest.split_at(size);
            self.keep(&base[done..region.start]);
            done = region.end;
            self.merge_region(level, base, region, group);
        }
        self.keep(&base[done..]);
    }

    fn merge_region(&mut self, level: u8, base: Lines<'_, 'a>, region: Range<usize>, group: &[Hunk<'_, 'a>]) {
        let [mine, theirs] = [true, false]
            .map(|is_mine| applied(base, region.clone(), group.iter().filter(|hunk| hunk.is_mine == is_mine)));
        let old = &base[region.clone()];
        let merged = if mine == theirs || theirs == old {
            Some(mine.clone())
        } else if mine == old {
            Some(theirs.clone())
        } else if level == LINE_LEVEL || old.is_empty() {
            self.interlock(base, region, group)
        } else if deletes_what_the_other_edits(group) {
            None
        } else {
            return self.merge(level + 1, old, &mine, &theirs);
        };
        self.pieces.push(merged.map_or(Piece::Conflict { mine, theirs }, Piece::Clean));
    }

    /// Applies changes of both sides that only touch. `None` if any two change the same line.
    fn interlock(&self, base: Lines<'_, 'a>, region: Range<usize>, group: &[Hunk<'_, 'a>]) -> Option<Vec<Line<'a>>> {
        let (mut merged, mut done, mut hunks) = (Vec::new(), region.start, group.iter().peekable());
        let mut previous: Option<&Hunk<'_, 'a>> = None;
        while let Some(hunk) = hunks.next() {
            merged.extend(base.get(done..hunk.base.start)?);
            done = hunk.base.end;
            match hunks.next_if(|next| next.base == hunk.base && next.is_mine != hunk.is_mine) {
                Some(same) if same.new == hunk.new => merged.extend(hunk.new),
                Some(other) if hunk.base.is_empty() => {
                    let (mine, theirs) = if hunk.is_mine { (hunk, other) } else { (other, hunk) };
                    merged.extend(self.combine(mine.new, theirs.new)?);
                }
                Some(_) => return None,
                // Neighbours that bring the same line may be one edit, seen in two ways.
                None if previous.is_some_and(|previous| {
                    previous.is_mine != hunk.is_mine && share_a_line(previous.new, hunk.new)
                }) =>
                {
                    return None;
                }
                None => merged.extend(hunk.new),
            }
            previous = Some(hunk);
        }
        Some(merged)
    }

    fn combine(&self, mine: Lines<'_, 'a>, theirs: Lines<'_, 'a>) -> Option<Vec<Line<'a>>> {
        let sets_twice = |ours: &Line<'a>| {
            front_matter::key_of(ours)
                .is_some_and(|key| theirs.iter().any(|other| front_matter::key_of(other) == Some(key) && other != ours))
        };
        let is_whole = |lines: Lines<'_, 'a>| {
            lines.iter().any(|line| line.is_glued)
                || lines.iter().any(|line| line.kind == Kind::FrontMatter && line.text.trim_end() == "---")
        };
        if !self.is_markdown || mine.iter().any(sets_twice) || (is_whole(mine) && is_whole(theirs)) {
            return None;
        }
        // Front matter that one side added stays at the top.
        let (mine, theirs) = if mine.first().is_some_and(|line| line.kind == Kind::FrontMatter) {
            (theirs, mine)
        } else {
            (mine, theirs)
        };
        let newest_first = |headings| {
            *self.newest_first[usize::from(headings)]
                .get_or_init(|| self.documents.iter().any(|lines| entries::is_newest_first(lines, headings)))
        };
        Some(entries::combine(mine, theirs, &newest_first))
    }

    fn hunks<'l>(&self, level: u8, base: Lines<'l, 'a>, side: Lines<'l, 'a>, is_mine: bool) -> Vec<Hunk<'l, 'a>> {
        let [old, new] = [base, side].map(|lines| match level {
            LINE_LEVEL => lines.chunk_by(|_, next| next.is_glued).collect(),
            _ => entries::cut(lines, |index| lines[index].heading_level().is_some_and(|found| found <= level)),
        });
        // Trimming the start first puts an append at the very end, even if the last lines repeat.
        let start = common(old.iter(), new.iter());
        let end = common(old[start..].iter().rev(), new[start..].iter().rev());
        let mut numbers = HashMap::new();
        let [old_numbers, new_numbers] = [&old, &new].map(|units| {
            let number = |unit| {
                let next = numbers.len();
                *numbers.entry(unit).or_insert(next)
            };
            units[start..units.len() - end].iter().map(number).collect::<Vec<usize>>()
        });
        let [old_offsets, new_offsets] = [&old, &new].map(|units| {
            let ends = units.iter().scan(0, |offset, unit| Some(*offset + unit.len()).inspect(|end| *offset = *end));
            [0].into_iter().chain(ends).skip(start).collect::<Vec<usize>>()
        });

        let mut hunks = Vec::new();
        let (mut old_at, mut new_at) = (0, 0);
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old_numbers, &new_numbers, Some(self.deadline)) {
            let (old_end, new_end) = (old_at + op.old_range().len(), new_at + op.new_range().len());
            let (range, lines) =
                (old_offsets[old_at]..old_offsets[old_end], &side[new_offsets[new_at]..new_offsets[new_end]]);
            (old_at, new_at) = (old_end, new_end);
            if op.tag() == DiffTag::Equal {
                continue;
            }
            // A line that was edited, with new sections behind it, is an edit and an append.
            let has_heading = |lines: Lines<'_, 'a>| lines.iter().position(|line| line.heading_level().is_some());
            let split = has_heading(lines)
                .filter(|_| level == LINE_LEVEL && !range.is_empty() && has_heading(&base[range.clone()]).is_none());
            let split = split
                .map(|at| at - lines[..at].iter().rev().take_while(|line| line.is_blank()).count())
                .filter(|at| *at > 0);
            let (edited, appended) = lines.split_at(split.unwrap_or(lines.len()));
            hunks.push(Hunk { is_mine, base: range.clone(), new: edited });
            hunks.extend(split.map(|_| Hunk { is_mine, base: range.end..range.end, new: appended }));
        }
        hunks
    }
}

/// The lines of `region` with one side's hunks applied.
fn applied<'h, 'l: 'h, 'a: 'l>(
    base: Lines<'_, 'a>,
    region: Range<usize>,
    hunks: impl Iterator<Item = &'h Hunk<'l, 'a>>,
) -> Vec<Line<'a>> {
    let (mut lines, mut done) = (Vec::new(), region.start);
    for hunk in hunks {
        lines.extend(base[done..hunk.base.start].iter().chain(hunk.new));
        done = hunk.base.end;
    }
    lines.extend(&base[done..region.end]);
    lines
}

/// Line by line, an addition to a deleted section would end up under the heading above it.
fn deletes_what_the_other_edits(group: &[Hunk<'_, '_>]) -> bool {
    let overlaps = |a: &Hunk<'_, '_>, b: &Hunk<'_, '_>| a.base.start < b.base.end && b.base.start < a.base.end;
    let mut deletions = group.iter().filter(|hunk| hunk.new.is_empty());
    deletions.any(|deletion| {
        group
            .iter()
            .any(|other| other.is_mine != deletion.is_mine && !other.new.is_empty() && overlaps(deletion, other))
    })
}

fn share_a_line(a: Lines<'_, '_>, b: Lines<'_, '_>) -> bool {
    let lines: HashSet<_> = a.iter().filter(|line| !line.is_blank()).collect();
    b.iter().any(|line| lines.contains(line))
}
