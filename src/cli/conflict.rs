//! Shows a person what each side did to the version that they had in common.

use anstyle::Style;

use super::diff;
use super::output::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Text};
use super::report::origin;
use crate::sync::{Changes, Conflict, Region, RegionReason, Words, WordsKind};

const INDENT: &str = "    ";

/// Returns whether there is more to see than this.
pub fn show(text: &mut Text, conflict: &Conflict, there: &str) -> bool {
    match &conflict.changes {
        None => {
            diff::show(text, &conflict.diff, INDENT);
            conflict.diff.is_cut
        }
        Some(changes) if conflict.regions.is_empty() => {
            both_diffs(text, changes, INDENT);
            changes.here.is_cut || changes.there.is_cut
        }
        Some(changes) => {
            let there = origin(conflict.machine.as_deref(), there);
            for one in &conflict.regions {
                region(text, one, &there);
            }
            changes.reach_beyond_regions || conflict.regions.iter().any(|region| region.is_cut)
        }
    }
}

fn both_diffs(text: &mut Text, changes: &Changes, indent: &str) {
    diff::show(text, &changes.here, indent);
    diff::show(text, &changes.there, indent);
}

fn region(text: &mut Text, region: &Region, there: &str) {
    let why = match region.reason {
        RegionReason::BothChanged => "both sides changed this",
        RegionReason::Moved => "one side moved what the other moved or deleted",
        RegionReason::Ambiguous => "lines repeat or changed places, so the edits could combine in several ways",
        RegionReason::Misplaced => "together, the edits would take a line from where it was put",
        RegionReason::Malformed => "together, the edits would repeat a key or a label, or break a table or a block",
    };
    text.styled(CYAN, format!("{INDENT}Line {}: {why}", region.line));
    let width = there.chars().count().max("before".len()) + 3;
    let base = region.base.as_deref().unwrap_or_default();
    if !base.is_empty() {
        let whole = [Words { kind: WordsKind::Kept, text: base.into() }];
        version(text, &format!("{:width$}", "before"), &whole, RED);
    }
    for (name, own, changes) in
        [("here", &region.mine, &region.my_changes), (there, &region.theirs, &region.their_changes)]
    {
        let label = format!("{name:width$}");
        if own.is_empty() {
            let remark = if base.is_empty() { "(nothing added)" } else { "(deleted)" };
            text.part(BOLD, format!("{INDENT}{label}")).styled(DIM, remark);
        } else {
            version(text, &label, changes, GREEN);
        }
    }
}

/// One version's lines beside its label. The words that it added to a line stand out.
fn version(text: &mut Text, label: &str, changes: &[Words], style: Style) {
    let has_kept_words = changes.iter().any(|words| words.kind == WordsKind::Kept && !words.text.trim().is_empty());
    let mut margin = Some(label.to_owned());
    for words in changes.iter().filter(|words| words.kind != WordsKind::Removed) {
        let style = if words.kind == WordsKind::Added && has_kept_words { style.invert() } else { style };
        for piece in words.text.split_inclusive('\n') {
            if let Some(margin) = margin.take() {
                text.part(PLAIN, INDENT).part(BOLD, margin);
            }
            text.part(style, piece.trim_end_matches('\n'));
            if piece.ends_with('\n') {
                text.line("");
                margin = Some(" ".repeat(label.chars().count()));
            }
        }
    }
}
