//! Times and durations as people type and read them.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use crate::text::count;

/// Reads `90s`, `36h`, `7d`, `2 weeks` and the like. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let duration = text
        .trim()
        .to_lowercase()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration
        .ok()
        .filter(|duration| !duration.is_negative())
        .ok_or_else(|| "write a length of time like 30m, 36h, 7d or 2w".into())
}

/// A time on the user's clock, to the second.
pub fn local(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// How long ago, roughly.
pub fn ago(time: Timestamp) -> String {
    let seconds = usize::try_from(Timestamp::now().duration_since(time).as_secs()).unwrap_or(0);
    match seconds {
        0..60 => "just now".into(),
        60..7200 => count(seconds / 60, "minute") + " ago",
        7200..172_800 => count(seconds / 3600, "hour") + " ago",
        _ => count(seconds / 86_400, "day") + " ago",
    }
}
