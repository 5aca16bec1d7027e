//! References in the HTML tags of a note.

use std::borrow::Cow;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser};
use regex::{Captures, Regex};

use super::markdown::pattern;
use super::{Found, Usage};

static TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<([a-zA-Z][a-zA-Z0-9-]*)([ \t\r\n](?:"[^"<]*"|'[^'<]*'|[^<>"'])*)>"#));
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([a-zA-Z:-]+)[ \t\r\n]*=[ \t\r\n]*(?:"([^"]*)"|'([^']*)'|([^ \t\r\n]+))"#));
static ENTITY: LazyLock<Regex> = LazyLock::new(|| pattern("&#?[a-zA-Z0-9]+;"));

pub(super) fn find(text: &str, found: &mut Found) {
    if !text.contains('<') {
        return;
    }
    for tag in TAG.captures_iter(text).filter(|tag| !tag[1].eq_ignore_ascii_case("script")) {
        for attribute in ATTRIBUTE.captures_iter(tag[2].trim_end_matches('/')) {
            let (_, [name, value]) = attribute.extract();
            let value = without_entities(value);
            match name.to_ascii_lowercase().as_str() {
                "src" | "poster" | "data" => found.add_url(&value, Usage::Embed),
                "href" | "xlink:href" => found.add_url(&value, Usage::Link),
                "srcset" => {
                    // Each is a URL and perhaps a size, as in `a.png 1x, b.png 2x`.
                    for url in value.split(',').filter_map(|choice| choice.split_whitespace().next()) {
                        found.add_url(url, Usage::Embed);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Markdown has the same entities as HTML, so its parser can read them.
fn without_entities(value: &str) -> Cow<'_, str> {
    if !value.contains('&') {
        return value.into();
    }
    ENTITY.replace_all(value, |entity: &Captures<'_>| {
        let text = |event| if let Event::Text(text) = event { Some(text.into_string()) } else { None };
        Parser::new(&entity[0]).filter_map(text).collect::<String>()
    })
}
