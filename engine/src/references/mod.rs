//! The files that a note embeds or links. Finding them is a pure function of its text.

mod canvas;
mod html;
mod markdown;
mod resolve;
#[cfg(test)]
mod tests;

use memsync_providers::{has_attachment_name, nfc};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

pub(crate) use self::resolve::{FileIndex, Place, Resolver};
use crate::model::has_markdown_name;

/// One mention of a file that is not a note: a link to an attachment, or an embed of any kind of file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Reference {
    /// The paths that it may mean, the likeliest first. `a%20b.png` may be that very name.
    spellings: Vec<String>,
    syntax: Syntax,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Syntax {
    /// As in Markdown and HTML.
    Url,
    /// As between Obsidian's double brackets, where nothing is encoded.
    Wiki,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Usage {
    /// The note shows the file, and has a hole without it.
    Embed,
    Link,
}

/// Whether a file of this name can refer to others.
pub(crate) fn can_refer(path: &str) -> bool {
    has_markdown_name(path) || is_canvas(path)
}

fn is_canvas(path: &str) -> bool {
    extension(path).is_some_and(|extension| extension.eq_ignore_ascii_case("canvas"))
}

/// Whether a quick look shows that a note refers to no file.
pub(crate) fn is_plain_note(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !markdown::may_refer(text))
}

/// The references in the note or canvas at `path`, each once.
pub(crate) fn find(path: &str, bytes: &[u8]) -> Vec<Reference> {
    // A byte order mark overrides UTF-8.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut found = Found::default();
    if is_canvas(path) {
        canvas::find(&text, &mut found);
    } else {
        markdown::find(&text, &mut found);
    }
    found.0.sort();
    found.0.dedup();
    found.0
}

#[derive(Default)]
struct Found(Vec<Reference>);

impl Found {
    fn add_url(&mut self, url: &str, usage: Usage) {
        let url = url.trim();
        let Some(path) = local_path(url) else { return };
        let without_suffix = path.split(['#', '?']).next().unwrap_or(path);
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().replace('\\', "/");
        let spellings = [decoded(without_suffix), without_suffix.into(), decoded(path), path.into()];
        self.add(spellings, Syntax::Url, usage);
    }

    /// `inside` is all that stands between the brackets, such as `scan.pdf#page=3|the scan`.
    fn add_wikilink(&mut self, inside: &str, usage: Usage) {
        // In a table, the bar is written `\|`.
        let target = inside.split('|').next().unwrap_or(inside).trim_end_matches('\\').trim();
        if !target.contains("://") {
            let without_suffix = target.split('#').next().unwrap_or(target).trim_end();
            self.add([without_suffix.into(), target.into()], Syntax::Wiki, usage);
        }
    }

    fn add(&mut self, candidates: impl IntoIterator<Item = String>, syntax: Syntax, usage: Usage) {
        let mut spellings = Vec::new();
        for candidate in candidates {
            let spelling = nfc(&candidate).into_owned();
            let is_other_file = extension(&spelling).is_some() && !has_markdown_name(&spelling);
            let matters = has_attachment_name(&spelling) || (usage == Usage::Embed && is_other_file);
            // Two slashes start the name of another computer, which even a look at the file would contact.
            let is_on_network = matches!(spelling.as_bytes(), [b'/' | b'\\', b'/' | b'\\', ..]);
            if matters && !is_on_network && !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
        if !spellings.is_empty() {
            self.0.push(Reference { spellings, syntax, usage });
        }
    }
}

/// `None` for an address on the web, or of some program.
fn local_path(url: &str) -> Option<&str> {
    let is_scheme =
        |word: &str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    match url.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            let path = rest.strip_prefix("//").unwrap_or(rest);
            // `file:///C:/notes` has a slash too many.
            Some(if matches!(path.as_bytes(), [b'/', _, b':', ..]) { &path[1..] } else { path })
        }
        Some((scheme, _)) if is_scheme(scheme) => None,
        _ => Some(url),
    }
}

/// `None` also for what only looks like one, as in `Chapter 1.2` and `Mr. Smith`.
fn extension(path: &str) -> Option<&str> {
    let (_, extension) = path.rsplit_once('.')?;
    let is_word = extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_word && extension.bytes().any(|byte| byte.is_ascii_alphabetic())).then_some(extension)
}
