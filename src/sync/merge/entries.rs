//! Combines what two sides added at the same place: whole entries, each once, in date order.

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regex::Regex;

use super::document::Line;
use crate::markdown::Kind;

static TIME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?)?",
    )
    .ok()
});

/// The first ISO date or time in `text`, and its length. One without an offset is read as UTC.
pub(super) fn time_in(text: &str) -> Option<(Timestamp, usize)> {
    let found = TIME.as_ref()?.find(text)?.as_str();
    let time = found.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(found.parse::<DateTime>().ok()?).ok())?;
    Some((time, found.len()))
}

/// The date of an entry that starts with this line: anywhere in a heading, else at its start.
fn date_of(line: &Line<'_>) -> Option<Timestamp> {
    let text = match line.kind {
        Kind::Heading(_) => line.text,
        Kind::Item | Kind::Text => Some(line.text.trim_start_matches(['-', '*', '+', ' ', '[', '(', '|', '_', '`']))
            .filter(|text| text.as_bytes().get(4) == Some(&b'-'))?,
        _ => return None,
    };
    time_in(text).map(|(time, _)| time)
}

/// Whether a document puts its newest dated headings, or else its newest dated lines, first.
pub(super) fn is_newest_first(lines: &[Line<'_>], headings: bool) -> bool {
    let mut dates = lines.iter().filter(|line| line.heading_level().is_some() == headings).filter_map(date_of);
    dates.next().zip(dates.next_back()).is_some_and(|(first, last)| first > last)
}

/// Cuts `lines` before each line that `starts` a part. Blank lines go with what follows them.
pub(super) fn cut<'l, 'a>(lines: &'l [Line<'a>], mut starts: impl FnMut(usize) -> bool) -> Vec<&'l [Line<'a>]> {
    let (mut parts, mut start, mut text_end) = (Vec::new(), 0, 0);
    for index in (0..lines.len()).filter(|index| !lines[*index].is_blank()) {
        if starts(index) && text_end > start {
            parts.push(&lines[start..text_end]);
            start = text_end;
        }
        text_end = index + 1;
    }
    parts.extend([&lines[start..text_end], &lines[text_end..]].into_iter().filter(|part| !part.is_empty()));
    parts
}

/// Cuts lines without headings into list items, paragraphs and fenced blocks.
fn blocks<'l, 'a>(lines: &'l [Line<'a>]) -> Vec<&'l [Line<'a>]> {
    // A paragraph owns all up to the next blank line. Lines that were appended without one
    // before them are entries of their own.
    let (mut is_paragraph, mut is_item) = (false, false);
    cut(lines, |index| {
        let (line, follows_blank) = (&lines[index], index > 0 && lines[index - 1].is_blank());
        let continues = line.kind == Kind::Code
            || line.text.starts_with([' ', '\t'])
            || (line.kind == Kind::FenceStart && index > 0);
        let is_owned = is_paragraph || (is_item && line.kind != Kind::Item);
        let starts = !continues && (follows_blank || !is_owned || date_of(line).is_some());
        if starts {
            is_item = line.kind == Kind::Item;
            is_paragraph = !is_item && (follows_blank || date_of(line).is_some());
        }
        starts
    })
}

fn without_leading_blanks<'l, 'a>(entry: &'l [Line<'a>]) -> &'l [Line<'a>] {
    &entry[entry.iter().take_while(|line| line.is_blank()).count()..]
}

/// How far the first entry stands from the block above: indented, directly below, or after a blank line.
fn starts_apart(entries: &[&[Line<'_>]]) -> Option<u8> {
    let first = entries.first()?.first()?;
    Some(if first.is_blank() { 2 } else { u8::from(!first.text.starts_with([' ', '\t'])) })
}

/// `newest_first` tells, for headings or for other entries, which way the document runs.
pub(super) fn combine<'a>(
    mine: &[Line<'a>],
    theirs: &[Line<'a>],
    newest_first: &dyn Fn(bool) -> bool,
) -> Vec<Line<'a>> {
    let level = mine.iter().chain(theirs).filter_map(Line::heading_level).min();
    let [mut mine, mut theirs] = [mine, theirs].map(|lines| {
        if level.is_some() { cut(lines, |index| lines[index].heading_level() == level) } else { blocks(lines) }
    });
    let [my_end, their_end] = [&mut mine, &mut theirs]
        .map(|entries| entries.pop_if(|last| last.iter().all(Line::is_blank)).unwrap_or_default());
    let mut combined = Vec::new();
    if level.is_some() {
        // What comes before the first heading continues the section above.
        let [my_lead, their_lead] = [&mut mine, &mut theirs].map(|entries| {
            let is_lead =
                entries.first().is_some_and(|first| without_leading_blanks(first)[0].heading_level() != level);
            if is_lead { entries.remove(0) } else { &[] }
        });
        combined = combine(my_lead, their_lead, newest_first);
    }

    if level.is_none() && starts_apart(&mine) != starts_apart(&theirs) && !mine.is_empty() && !theirs.is_empty() {
        // A sub-item or a table row belongs to the block above, and nothing may come between them.
        let closer = if starts_apart(&mine) < starts_apart(&theirs) { &mut mine } else { &mut theirs };
        let run = closer
            .iter()
            .take_while(|entry| starts_apart(&[entry]) == starts_apart(&closer[..1]) && date_of(&entry[0]).is_none())
            .count();
        let lead: Vec<_> = closer.drain(..run).collect();
        combined.extend(lead.into_iter().flatten());
    }

    let mut unmatched: HashMap<&[Line<'a>], usize> = HashMap::new();
    theirs.iter().for_each(|entry| *unmatched.entry(without_leading_blanks(entry)).or_default() += 1);
    let all_mine = mine.clone();
    mine.retain(|entry| {
        unmatched.get_mut(without_leading_blanks(entry)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });

    if unmatched.values().all(|count| *count == 0) {
        // This side has them all, as after an earlier merge, and its order stands.
        (mine, theirs) = (Vec::new(), all_mine);
    }

    // An undated entry stays behind the one before it. Without dates, the remote's come first.
    let dated = |entries: Vec<_>| {
        let mut last = None;
        let with_date = |entry| {
            last = without_leading_blanks(entry).first().and_then(date_of).or(last);
            (last, entry)
        };
        entries.into_iter().map(with_date).collect::<Vec<_>>().into_iter().peekable()
    };
    let (mut mine, mut theirs) = (dated(mine), dated(theirs));
    // Entries that end in a blank line, rather than start with one, still need one between them.
    let separator = if my_end.len() > their_end.len() { my_end } else { their_end };
    let mut last_was_mine = None;
    loop {
        let takes_mine = match (mine.peek(), theirs.peek()) {
            (Some((Some(ours), _)), Some((Some(other), _))) => {
                ours != other && (ours > other) == newest_first(level.is_some())
            }
            (ours, other) => {
                other.is_none()
                    || (ours.is_some_and(|ours| ours.0.is_none()) && other.is_some_and(|other| other.0.is_some()))
            }
        };
        let Some((_, entry)) = (if takes_mine { mine.next() } else { theirs.next() }) else { break };
        if last_was_mine.replace(takes_mine) == Some(!takes_mine) && !entry[0].is_blank() {
            combined.extend(separator);
        }
        combined.extend(entry);
    }
    combined.extend(separator);
    combined
}
