//! Front matter, where agents stamp the time of every edit.

use super::document::Line;
use super::entries::time_in;
use crate::markdown::Kind;

/// The key of a `key: value` line of front matter, with its indentation.
pub(super) fn key_of<'a>(line: &Line<'a>) -> Option<&'a str> {
    line.text
        .split_once(':')
        .filter(|(key, _)| line.kind == Kind::FrontMatter && !key.trim_start().starts_with('-'))
        .map(|(key, _)| key)
}

/// Whether a key says when the note was written. Of two deadlines, the later is not the right one.
fn is_stamp(key: &str) -> bool {
    let key = key.trim().to_lowercase();
    matches!(key.as_str(), "date" | "time" | "mtime")
        || ["modif", "updat", "chang", "edit", "last", "stamp", "sync", "verified", "reviewed", "saved"]
            .iter()
            .any(|part| key.contains(part))
}

/// Where both sides set one key to a time, gives both the later one, so that it is no conflict.
pub(super) fn take_later_times<'a>(base: &[Line<'a>], mine: &mut [Line<'a>], theirs: &mut [Line<'a>]) {
    let is_front = |line: &Line<'_>| line.kind == Kind::FrontMatter;
    let time_of = |line: &Line<'_>| {
        let value = line.text.split_once(':')?.1.trim().trim_matches(['"', '\'']);
        time_in(value).filter(|(_, length)| *length == value.len()).map(|(time, _)| time)
    };
    for ours in mine.iter_mut().take_while(|line| is_front(line)) {
        let Some((key, our_time)) = key_of(ours).filter(|key| is_stamp(key)).zip(time_of(ours)) else { continue };
        let Some(other) = theirs.iter_mut().take_while(|line| is_front(line)).find(|line| key_of(line) == Some(key))
        else {
            continue;
        };
        let is_unchanged = base.iter().take_while(|line| is_front(line)).any(|line| line == ours || line == other);
        match time_of(other).filter(|_| !is_unchanged) {
            Some(their_time) if their_time > our_time => ours.text = other.text,
            Some(_) => other.text = ours.text,
            None => {}
        }
    }
}
