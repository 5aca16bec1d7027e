//! Unified diffs that are safe to show.

use std::time::Duration;

use memsync_providers::printable;
use serde::Serialize;
use similar::{DiffTag, TextDiff};

use super::{ConflictKind, Edit, Side, secrets};
use crate::RelPath;

const CONTEXT: usize = 2;
/// Past this the diff is still right, but no longer the shortest.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
/// In a diff that is cut to a screenful, so is each line.
const LINE_WIDTH: usize = 400;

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

/// One path of `memsync diff`.
#[derive(Clone, Debug, Serialize)]
pub struct FileDiff {
    pub path: RelPath,
    /// The side that made the edit, unless it is a conflict.
    pub side: Option<Side>,
    #[serde(flatten)]
    pub edit: Option<Edit>,
    pub conflict: Option<ConflictKind>,
    #[serde(flatten)]
    pub diff: Diff,
}

impl Diff {
    /// Compares two labelled versions. Line endings are left out of it, or a file saved on Windows
    /// would differ in every line.
    pub(crate) fn between(old: (&str, &[u8]), new: (&str, &[u8]), limit: Option<usize>) -> Diff {
        let [(old_text, _, old_is_lossy), (new_text, _, new_is_lossy)] =
            [old.1, new.1].map(|bytes| encoding_rs::UTF_8.decode(bytes));
        let [old_lines, new_lines] = [&old_text, &new_text].map(|text| text.lines().collect::<Vec<_>>());
        let are_alike = old_lines == new_lines;
        if old_text.contains('\0') || new_text.contains('\0') || (are_alike && (old_is_lossy || new_is_lossy)) {
            return Diff { binary: true, ..Diff::default() };
        } else if are_alike {
            return Diff { line_endings_only: old.1 != new.1, ..Diff::default() };
        }
        // Leaving out the common start and end makes an append to a long log cheap.
        let start = common(old_lines.iter(), new_lines.iter()).saturating_sub(CONTEXT);
        let end = common(old_lines[start..].iter().rev(), new_lines[start..].iter().rev()).saturating_sub(2 * CONTEXT);
        let [old_lines, new_lines] = [&old_lines, &new_lines].map(|lines| &lines[start..lines.len() - end]);
        let groups = TextDiff::configure().timeout(PATIENCE).diff_slices(old_lines, new_lines).grouped_ops(CONTEXT);

        // Masked only now, so that a changed secret still shows as a changed line.
        let [old_text, new_text] = [&old_text, &new_text].map(|text| secrets::mask(text));
        let [old_lines, new_lines] = [&old_text, &new_text].map(|text| text.lines().skip(start).collect::<Vec<_>>());
        let mut diff = Diff { text: format!("--- {}\n+++ {}\n", old.0, new.0), ..Diff::default() };
        let mut room = limit.unwrap_or(usize::MAX);
        for group in groups {
            let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
            let span = |from: usize, to: usize| format!("{},{}", start + from + usize::from(to > from), to - from);
            let header = format!(
                "@ -{} +{} @@",
                span(first.old_range().start, last.old_range().end),
                span(first.new_range().start, last.new_range().end)
            );
            let changes = group.iter().flat_map(|op| {
                let (sign, added) =
                    if op.tag() == DiffTag::Equal { (' ', &[][..]) } else { ('-', &new_lines[op.new_range()]) };
                old_lines[op.old_range()]
                    .iter()
                    .map(move |line| (sign, *line))
                    .chain(added.iter().map(|line| ('+', *line)))
            });
            for (sign, line) in [('@', header.as_str())].into_iter().chain(changes) {
                if room == 0 {
                    return Diff { is_cut: true, ..diff };
                }
                room -= 1;
                let shown = if limit.is_some() { &line[..line.floor_char_boundary(LINE_WIDTH)] } else { line };
                diff.is_cut |= shown.len() < line.len();
                diff.text.extend([
                    &*sign.encode_utf8(&mut [0; 4]),
                    &*printable(shown),
                    if shown.len() < line.len() { "…\n" } else { "\n" },
                ]);
            }
        }
        diff
    }
}

pub(super) fn common<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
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
