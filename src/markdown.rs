//! The little of Markdown's line structure that merging and the memory layouts share.

/// What a line is, given the lines before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Blank,
    /// With its level, from 1 to 6.
    Heading(u8),
    /// The first line of a list item that is not nested.
    Item,
    FenceStart,
    /// Inside a fenced block, or its closing fence.
    Code,
    FrontMatter,
    Text,
}

/// Classifies the lines of one document, which may still have their endings.
pub fn classify(lines: &[&str]) -> Vec<Kind> {
    let is_rule = |line: &&str| line.trim_end() == "---";
    let front_matter = match lines.split_first() {
        Some((first, rest)) if is_rule(first) => rest.iter().position(is_rule).map_or(0, |end| end + 2),
        _ => 0,
    };
    let mut fence: Option<&str> = None;
    let mut kinds = vec![Kind::FrontMatter; front_matter];
    kinds.extend(lines[front_matter..].iter().map(|line| {
        let text = line.trim();
        match (fence, fence_of(text)) {
            (Some(open), close) => {
                fence = fence.filter(|_| !close.is_some_and(|close| close == text && close.starts_with(open)));
                Kind::Code
            }
            (None, Some(open)) => {
                fence = Some(open);
                Kind::FenceStart
            }
            _ if text.is_empty() => Kind::Blank,
            _ => heading_level(line).map_or(if is_item(line) { Kind::Item } else { Kind::Text }, Kind::Heading),
        }
    }));
    kinds
}

fn fence_of(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = text.trim_start_matches(mark);
    Some(&text[..text.len() - info.len()]).filter(|fence| fence.len() >= 3 && !(mark == '`' && info.contains('`')))
}

pub fn heading_level(line: &str) -> Option<u8> {
    let text = line.trim_start_matches('#');
    let level = u8::try_from(line.len() - text.len()).ok()?;
    ((1..=6).contains(&level) && text.chars().next().is_none_or(char::is_whitespace)).then_some(level)
}

fn is_item(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+'])
    };
    rest.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

/// The markers around the part of `CURRENT_STATE.md` that a checkpoint rewrites.
pub const STATE_BEGIN: &str = "<!-- CHATHANDOFF:CURRENT_STATE:BEGIN -->";
pub const STATE_END: &str = "<!-- CHATHANDOFF:CURRENT_STATE:END -->";

pub fn has_markdown_name(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| {
        ["md", "markdown", "mdc", "mdx"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    })
}
