//! Finds keys, tokens and passwords in bytes that are about to leave the machine or be shown.

mod rules;

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use self::rules::{RULES, URL_PASSWORD};
use crate::Hash;

/// A stream is scanned in windows, which overlap by more than the longest secret.
const WINDOW: usize = 1 << 20;
const LONGEST: usize = 16 << 10;
const MASK: &str = "********";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// From 1.
    pub line: usize,
    pub kind: &'static str,
    /// The part that is no secret, such as `ghp_`, and stars for the rest.
    pub masked: String,
    /// What `allow` remembers.
    #[serde(skip)]
    pub(crate) fingerprint: Hash,
}

/// The keywords, and the rule of each. Few texts get past this, so few patterns are ever compiled.
static KEYWORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let (keywords, rules): (Vec<&str>, _) = RULES
        .iter()
        .enumerate()
        .flat_map(|(index, rule)| rule.keywords.iter().map(move |keyword| (*keyword, index)))
        .unzip();
    (
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(keywords)
            .expect("the keywords are constants"),
        rules,
    )
});

fn pattern(rule: usize) -> &'static Regex {
    static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    COMPILED[rule].get_or_init(|| {
        RegexBuilder::new(&format!("^{}", RULES[rule].pattern))
            .unicode(false)
            .build()
            .expect("the patterns are constants")
    })
}

struct Match {
    kind: &'static str,
    start: usize,
    value: Range<usize>,
}

fn matches(text: &[u8]) -> impl Iterator<Item = Match> {
    let ((keywords, rules), mut done) = (&*KEYWORDS, 0);
    keywords.find_iter(text).filter_map(move |keyword| {
        let (rule, start) = (rules[keyword.pattern()], keyword.start());
        let (kind, rest) = (RULES[rule].kind, &text[start..text.len().min(start + LONGEST)]);
        let is_plausible = match &text[..start] {
            _ if kind == URL_PASSWORD => {
                rest[3..].iter().take(512).take_while(|byte| !b"/ \n".contains(byte)).any(|byte| *byte == b'@')
            }
            _ if kind == rules::QUERY_PASSWORD => true,
            // An escape such as \n or %20 ends in a letter or a digit, and is no part of a word.
            [.., b'\\', _] | [.., b'%', _, _] | [] => true,
            [.., before] => !before.is_ascii_alphanumeric(),
        };
        let value = (start >= done && is_plausible).then(|| pattern(rule).captures(rest))??.get(1)?;
        let [whole, secret] = [&rest[..value.end()], value.as_bytes()].map(String::from_utf8_lossy);
        done = start + value.end();
        (!rules::is_placeholder(kind, &whole, &secret, &rest[value.end()..])).then_some(Match {
            kind,
            start,
            value: start + value.start()..done,
        })
    })
}

/// Scans bytes in any encoding that spells ASCII as ASCII, or in UTF-16.
pub fn scan(stream: impl Read, size: u64) -> io::Result<Vec<Finding>> {
    let mut stream = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(stream);
    let capacity = usize::try_from(size).map_or(WINDOW, |size| size.min(WINDOW)) + 32;
    let (mut findings, mut text, mut line, mut done) = (Vec::new(), Vec::with_capacity(capacity), 1, 0);
    loop {
        let is_last = stream.by_ref().take(WINDOW as u64).read_to_end(&mut text)? < WINDOW;
        if text.contains(&0) {
            // UTF-16 without a byte order mark, or text inside a binary file.
            text.retain(|byte| *byte != 0);
        }
        let end = if is_last { text.len() } else { text.len().saturating_sub(LONGEST).max(done) };
        let (first, mut count_lines_to) = (done, |at: usize| {
            line += text[done..at].iter().filter(|byte| **byte == b'\n').count();
            done = at;
            line
        });
        for found in matches(&text).filter(|found| (first..end).contains(&found.start)) {
            let label = String::from_utf8_lossy(&text[found.start..found.value.start]);
            let label = label.split(['\r', '\n', '\\']).next().filter(|label| label.len() <= 48).unwrap_or_default();
            let value: Vec<u8> = text[found.value].iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            findings.push(Finding {
                line: count_lines_to(found.start),
                kind: found.kind,
                masked: format!("{label}{MASK}"),
                fingerprint: Hash::of(&value),
            });
        }
        if is_last {
            return Ok(findings);
        }
        count_lines_to(end);
        // A few bytes stay, to tell whether a keyword starts a word.
        done = end - text.drain(..end.saturating_sub(3)).len();
    }
}

/// Whether `scan` would find nothing, for bytes that need no decoding. Others give `false`.
pub(crate) fn is_plainly_clean(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && encoding_rs::Encoding::for_bom(bytes).is_none() && matches(bytes).next().is_none()
}

pub fn scan_text(text: &str) -> Vec<Finding> {
    scan(text.as_bytes(), text.len() as u64).unwrap_or_else(|_| unreachable!("reading from memory cannot fail"))
}

/// `text` with stars for every secret. Its lines stay where they are.
pub fn mask(text: &str) -> Cow<'_, str> {
    let (mut masked, mut done) = (String::new(), 0);
    for Match { value, .. } in matches(text.as_bytes()) {
        let (start, end) = (text.floor_char_boundary(value.start).max(done), text.ceil_char_boundary(value.end));
        masked += &text[done..start];
        masked += &vec![MASK; text[start..end].split('\n').count()].join("\n");
        done = end;
    }
    if done == 0 { text.into() } else { (masked + &text[done..]).into() }
}

#[cfg(test)]
mod tests;
