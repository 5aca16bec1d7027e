//! Unified diffs that are safe to show.

mod lines;

use std::ops::Range;
use std::time::{Duration, Instant};

use memsync_providers::{RelPath, printable};
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

pub(super) use self::lines::MaskedLines;
use self::lines::{count_lines, length_of_lines, skip_equal_lines};
use crate::model::{ConflictKind, Edit, Side};

const CONTEXT: usize = 2;
/// Past this the diff is still right, but no longer the shortest.
const TIMEOUT: Duration = Duration::from_millis(500);
/// So many lines are compared at a time, which bounds the memory that a diff takes.
const WINDOW: usize = 50_000;
/// In a diff that is cut to a screenful, so is each line.
pub(super) const LINE_WIDTH: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diff {
    /// A unified diff, with control characters spelled out. Empty if there is no text to show.
    #[serde(rename = "diff")]
    pub text: String,
    /// There is more to it than `text`.
    #[serde(rename = "diff_is_cut")]
    pub is_cut: bool,
    /// The versions differ in nothing but line endings, a byte order mark or the encoding.
    pub line_endings_only: bool,
    /// A version is not text.
    pub binary: bool,
}

/// How a conflict is compared. Both forms together would double the cost of a large one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffForm {
    /// The two sides with each other.
    TwoSided,
    /// Each side with the common version, where that is known.
    PerSide,
}

/// One path of `memsync diff`.
#[derive(Clone, Debug, Serialize)]
pub struct FileDiff {
    pub path: RelPath,
    /// The side that made the edit, unless it is a conflict.
    pub side: Option<Side>,
    #[serde(flatten)]
    pub edit: Option<Edit>,
    pub conflict: Option<ConflictKind>,
    /// The other machine that made the remote's change, if history knows.
    pub machine: Option<String>,
    #[serde(flatten)]
    pub diff: Diff,
    /// Takes the place of `diff` in the form [`DiffForm::PerSide`].
    #[serde(skip)]
    pub changes: Option<Changes>,
}

/// What each side did to the version that they had in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Changes {
    pub here: Diff,
    pub there: Diff,
    /// Besides the conflict's regions, a side has changes that merge.
    pub reach_beyond_regions: bool,
}

impl Diff {
    /// Compares two labelled versions. Line endings are left out of it, or a file saved on Windows
    /// would differ in every line.
    pub(crate) fn between(old: (&str, &[u8]), new: (&str, &[u8]), limit: Option<usize>) -> Diff {
        let [(old_text, _, old_is_lossy), (new_text, _, new_is_lossy)] =
            [old.1, new.1].map(|bytes| encoding_rs::UTF_8.decode(bytes));
        if old_text.contains('\0') || new_text.contains('\0') {
            return Diff { binary: true, ..Diff::default() };
        }
        let ops = line_ops(&old_text, &new_text);
        let are_alike = ops.iter().all(|op| op.tag() == DiffTag::Equal);
        if are_alike && (old_is_lossy || new_is_lossy) {
            return Diff { binary: true, ..Diff::default() };
        } else if are_alike {
            return Diff { line_endings_only: old.1 != new.1, ..Diff::default() };
        }
        let groups = group_diff_ops(ops, CONTEXT);
        // Masked only now, so that a changed secret still shows as a changed line.
        let [mut old_lines, mut new_lines] = [&old_text, &new_text].map(|text| MaskedLines::new(text));
        let diff = Diff { text: format!("--- {}\n+++ {}\n", old.0, new.0), ..Diff::default() };
        let mut writer = Writer { diff, room: limit };
        for group in groups {
            let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
            let span = |from: usize, to: usize| format!("{},{}", from + usize::from(to > from), to - from);
            let header = format!(
                "@ -{} +{} @@",
                span(first.old_range().start, last.old_range().end),
                span(first.new_range().start, last.new_range().end)
            );
            writer.write('@', &header);
            for op in group {
                if op.tag() == DiffTag::Equal {
                    writer.write_all(' ', &mut old_lines, op.old_range());
                } else {
                    writer.write_all('-', &mut old_lines, op.old_range());
                    writer.write_all('+', &mut new_lines, op.new_range());
                }
                if writer.room == Some(0) && writer.diff.is_cut {
                    return writer.diff;
                }
            }
        }
        writer.diff
    }
}

struct Writer {
    diff: Diff,
    /// The lines that still fit, if there is a limit.
    room: Option<usize>,
}

impl Writer {
    fn write_all(&mut self, sign: char, lines: &mut MaskedLines<'_>, numbers: Range<usize>) {
        let fitting = self.room.unwrap_or(usize::MAX);
        self.diff.is_cut |= numbers.len() > fitting;
        for number in numbers.take(fitting) {
            self.write(sign, lines.get(number));
        }
    }

    fn write(&mut self, sign: char, line: &str) {
        if self.room == Some(0) {
            self.diff.is_cut = true;
            return;
        }
        self.room = self.room.map(|room| room - 1);
        let shown = if self.room.is_some() { &line[..line.floor_char_boundary(LINE_WIDTH)] } else { line };
        self.diff.is_cut |= shown.len() < line.len();
        self.diff.text.push(sign);
        self.diff.text.extend([&*printable(shown), if shown.len() < line.len() { "…\n" } else { "\n" }]);
    }
}

/// Compares the lines one window at a time. Equal lines between windows cost no memory.
fn line_ops(mut old: &str, mut new: &str) -> Vec<DiffOp> {
    let mut script = Script::default();
    let mut time_left = TIMEOUT;
    loop {
        let equal = skip_equal_lines(&mut old, &mut new);
        script.push(true, equal, equal);
        let deadline = Instant::now() + time_left;
        let [old_window, new_window] = [old, new].map(|text| text.lines().take(WINDOW).collect::<Vec<_>>());
        let is_last = old_window.len() < WINDOW && new_window.len() < WINDOW;
        let mut ops = capture_diff_slices_deadline(Algorithm::Myers, &old_window, &new_window, Some(deadline));
        // What follows the last equal lines may find its partners in the next window.
        ops.pop_if(|op| !is_last && op.tag() != DiffTag::Equal);
        for op in &ops {
            script.push(op.tag() == DiffTag::Equal, op.old_range().len(), op.new_range().len());
            old = &old[length_of_lines(old, op.old_range().len())..];
            new = &new[length_of_lines(new, op.new_range().len())..];
        }
        time_left = deadline.saturating_duration_since(Instant::now());
        if is_last || ops.is_empty() || time_left.is_zero() {
            break;
        }
    }
    let end = old.lines().rev().zip(new.lines().rev()).take_while(|(old, new)| old == new).count();
    script.push(false, count_lines(old) - end, count_lines(new) - end);
    script.push(true, end, end);
    script.ops
}

#[derive(Default)]
struct Script {
    ops: Vec<DiffOp>,
}

impl Script {
    fn push(&mut self, is_equal: bool, old_len: usize, new_len: usize) {
        let old_index = self.ops.last().map_or(0, |op| op.old_range().end);
        let new_index = self.ops.last().map_or(0, |op| op.new_range().end);
        match self.ops.last_mut() {
            _ if old_len + new_len == 0 => {}
            Some(DiffOp::Equal { len, .. }) if is_equal => *len += old_len,
            _ if is_equal => self.ops.push(DiffOp::Equal { old_index, new_index, len: old_len }),
            _ => self.ops.push(DiffOp::Replace { old_index, old_len, new_index, new_len }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(old: &[u8], new: &[u8], limit: Option<usize>) -> Diff {
        Diff::between(("old", old), ("new", new), limit)
    }

    #[test]
    fn hunks_carry_the_line_numbers_of_the_whole_file() {
        let found = diff(b"1\n2\n3\n4\n5\n6\n7\n8\n9\n", b"1\r\n2\r\n3\r\n4\r\nfive\x1b\r\n6\r\n7\r\n8\r\n9\r\n", None);
        assert_eq!(found.text, "--- old\n+++ new\n@@ -3,5 +3,5 @@\n 3\n 4\n-5\n+five\\u{1b}\n 6\n 7\n");
    }

    #[test]
    fn changes_in_different_windows_are_both_found() {
        let middle: String = (0..2 * WINDOW).map(|number| format!("{number}\n")).collect();
        let found = diff(format!("a\n{middle}").as_bytes(), format!("{middle}z\n").as_bytes(), None);
        assert!(found.text.starts_with("--- old\n+++ new\n@@ -1,"), "{}", &found.text[..100]);
        assert!(found.text.contains("\n-a\n") && found.text.ends_with("\n+z\n"));
    }

    #[test]
    fn what_is_not_a_change_of_text_is_named() {
        assert!(diff(b"a\nb\n", b"\xef\xbb\xbfa\r\nb", None).line_endings_only);
        assert!(diff(b"a\0", b"b\0", None).binary);
        assert!(diff(b"caf\xe9", b"caf\xe8", None).binary);
    }

    #[test]
    fn a_limit_cuts_the_diff_and_says_so() {
        let found = diff(b"", "x\n".repeat(100).as_bytes(), Some(3));
        assert_eq!((found.text.as_str(), found.is_cut), ("--- old\n+++ new\n@@ -0,0 +1,100 @@\n+x\n+x\n", true));
    }
}
