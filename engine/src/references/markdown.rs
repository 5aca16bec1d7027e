//! References in Markdown, and in what Obsidian and Logseq add to it.

use std::ops::Range;
use std::sync::LazyLock;

use memsync_providers::has_attachment_name;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use super::{Found, Usage, html};

/// `![[a.png|300]]`, and Logseq's `[[a.pdf][label]]`. These also count inside HTML and front matter, where the
/// parser would not look for them.
static WIKILINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"([!\\]?)\[\[([^\[\]\n]+)\][\[\]]"));
/// `![](my picture.png)` and `![](a.png =300x)`, which are not CommonMark. Many editors show them all the same.
static LOOSE_LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([!\\]?)\[[^\[\]\n]*\]\(((?:[^()<>"=\n]|\([^()\n]*\))+)(?: =[0-9x%]+| "[^"\n]*")?\)"#));
/// Logseq's `{{video ../assets/a.mp4}}` and `file-path:: ../assets/a.pdf`.
static LOGSEQ_ASSET: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\{\{[a-z]+|::) +(\.\./assets/[^}\n]+)"));

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the built-in patterns are valid")
}

pub(super) fn find(text: &str, found: &mut Found) {
    if !may_refer(text) {
        return;
    }
    let (front_matter, body) = split_front_matter(text);
    find_in_properties(front_matter, found);
    find_in_prose(front_matter, found);
    let mut start = 0;
    for hidden in find_in_commonmark(body, found) {
        find_in_prose(&body[start..hidden.start.max(start)], found);
        start = hidden.end.max(start);
    }
    find_in_prose(&body[start..], found);
}

/// A quick look that spares most notes the parsing.
pub(super) fn may_refer(text: &str) -> bool {
    let starts_extension = |dot: usize| {
        let length = text[dot + 1..].bytes().take_while(u8::is_ascii_alphanumeric).count();
        length > 2 && has_attachment_name(&text[dot..=dot + length])
    };
    let embeds = |open: usize| {
        let tags = ["img", "video", "audio", "source", "track", "embed", "object", "iframe"];
        tags.iter().any(|tag| text.get(open + 1..=open + tag.len()).is_some_and(|name| name.eq_ignore_ascii_case(tag)))
    };
    memchr::memchr3_iter(b'.', b'!', b'<', text.as_bytes()).any(|at| match text.as_bytes()[at] {
        b'.' => starts_extension(at),
        b'!' => text[at + 1..].starts_with('['),
        _ => embeds(at),
    })
}

fn split_front_matter(text: &str) -> (&str, &str) {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else { return ("", text) };
    let mut end = first.len();
    for line in lines {
        if line.trim_end() == "---" {
            return (&text[first.len()..end], &text[end + line.len()..]);
        }
        end += line.len();
    }
    ("", text)
}

/// A property whose whole value is a file, as in `cover: pictures/rome.jpg`. What follows a YAML error is passed over.
fn find_in_properties(yaml: &str, found: &mut Found) {
    for (event, _) in saphyr_parser::Parser::new_from_str(yaml).map_while(Result::ok) {
        if let saphyr_parser::Event::Scalar(value, ..) = event {
            found.add_url(&value, Usage::Link);
        }
    }
}

/// Returns the code and the comments, in which nothing is a reference, in order.
fn find_in_commonmark(text: &str, found: &mut Found) -> Vec<Range<usize>> {
    let mut hidden = Vec::new();
    for (event, range) in Parser::new_ext(text, Options::ENABLE_FOOTNOTES).into_offset_iter() {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => found.add_url(&dest_url, Usage::Embed),
            Event::Start(Tag::Link { dest_url, .. }) => found.add_url(&dest_url, Usage::Link),
            // Logseq indents the blocks below a heading, which CommonMark takes for code.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) if text[range.clone()].trim().starts_with("- ") => {}
            // Obsidian's Admonition plugin shows these as text.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if language.starts_with("ad-") => {}
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => hidden.push(range),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => hidden.extend(comments(text, range)),
            _ => {}
        }
    }
    hidden
}

fn comments(text: &str, html: Range<usize>) -> Vec<Range<usize>> {
    let (mut comments, mut at) = (Vec::new(), html.start);
    while let Some(offset) = text[at..html.end].find("<!--") {
        let start = at + offset;
        at = text[start..html.end].find("-->").map_or(html.end, |length| start + length);
        comments.push(start..at);
    }
    comments
}

fn find_in_prose(text: &str, found: &mut Found) {
    // A backslash before the bracket makes it plain text.
    let usage = |mark: &str| match mark {
        "!" => Some(Usage::Embed),
        "" => Some(Usage::Link),
        _ => None,
    };
    if text.contains("[[") {
        for (_, [mark, inside]) in WIKILINK.captures_iter(text).map(|link| link.extract()) {
            if let Some(usage) = usage(mark) {
                found.add_wikilink(inside, usage);
            }
        }
    }
    if text.contains("](") {
        for (_, [mark, url]) in LOOSE_LINK.captures_iter(text).map(|link| link.extract()) {
            if let Some(usage) = usage(mark) {
                found.add_url(url, usage);
            }
        }
    }
    if text.contains("../assets/") {
        for asset in LOGSEQ_ASSET.captures_iter(text) {
            found.add_url(&asset[1], Usage::Link);
        }
    }
    html::find(text, found);
}
