//! Paths inside a synced folder, and which names are safe or portable.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::{MAX_DEPTH, Obstacle};

/// A `/`-separated path in Unicode NFC that stays inside its root, does not lead into `.git` or
/// `.memsync` on any system, and is safe to print.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelPath(Arc<str>);

impl RelPath {
    pub fn new(path: &str) -> Result<RelPath, Obstacle> {
        RelPath::sharing(path.into())
    }

    /// Like `new`, with no copy of a path that is already in NFC.
    pub(crate) fn sharing(path: Arc<str>) -> Result<RelPath, Obstacle> {
        // On Windows, a path that starts at the top of a disk or names one would replace its root.
        if cfg!(windows) && matches!(path.as_bytes(), [b'\\', ..] | [_, b':', ..]) {
            return Err(Obstacle::UnsafeName);
        }
        // Most paths can be passed in one look at their bytes.
        let is_odd = |before: u8, byte: u8| {
            !(b' '..b'~').contains(&byte) | (byte == b'\\') | ((before == b'/') & ((byte == b'/') | (byte == b'.')))
        };
        if let [first, rest @ ..] = path.as_bytes()
            && path.len() < 2 * MAX_DEPTH
            && !path.ends_with('/')
            && !path.bytes().zip(rest).fold(is_odd(b'/', *first), |any, (before, byte)| any | is_odd(before, *byte))
        {
            return Ok(RelPath(path));
        }
        let mut depth = 0;
        for name in path.split('/') {
            depth += 1;
            // Windows also splits at a backslash.
            if name.is_empty() || name.split('\\').any(|part| part == "." || part == ".." || is_reserved_name(part)) {
                return Err(Obstacle::UnsafeName);
            }
        }
        if depth > MAX_DEPTH + 1 {
            Err(Obstacle::TooDeep)
        } else if path.chars().any(steers_terminal) {
            Err(Obstacle::UnsafeName)
        } else if let Cow::Owned(normalised) = nfc(&path) {
            Ok(RelPath(normalised.into()))
        } else {
            Ok(RelPath(path))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last component.
    pub fn name(&self) -> &str {
        self.rsplit_once('/').map_or(self, |(_, name)| name)
    }

    /// The containing folder; empty at the top.
    pub fn folder(&self) -> &str {
        self.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Every containing folder, outermost first.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.match_indices('/').map(|(end, _)| &self[..end])
    }

    /// Whether this is an attachment, going by its extension alone.
    pub fn is_attachment(&self) -> bool {
        has_attachment_name(self)
    }

    /// Whether this is a picture that is not text, or a sound or a video.
    pub fn is_media(&self) -> bool {
        let [pictures, sounds, videos, ..] = ATTACHMENT_EXTENSIONS;
        self.is_binary_attachment() && has_extension_among(self, &[pictures, sounds, videos])
    }

    /// See [`FileKind::BinaryAttachment`](crate::FileKind::BinaryAttachment).
    pub fn is_binary_attachment(&self) -> bool {
        crate::FileKind::of(self) == crate::FileKind::BinaryAttachment
    }
}

impl Deref for RelPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for RelPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RelPath {
    type Error = Obstacle;

    fn try_from(path: String) -> Result<RelPath, Obstacle> {
        RelPath::new(&path)
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Pictures, sound, video, PDFs, canvases and office files. An extension that also stands for keys or
/// source code, such as `key` and `ts`, must not be here: a link in a note would send such a file.
const ATTACHMENT_EXTENSIONS: [&[&str]; 5] = [
    &["png", "jpg", "jpeg", "jfif", "gif", "svg", "webp", "avif", "bmp", "tif", "tiff", "heic", "heif", "jxl", "ico"],
    &["mp3", "m4a", "wav", "ogg", "oga", "opus", "flac", "aac", "aif", "aiff", "amr", "wma", "3gp"],
    &["mp4", "m4v", "mov", "mkv", "webm", "ogv", "avi", "mpg", "mpeg", "wmv"],
    &["pdf", "canvas", "base", "excalidraw", "drawio"],
    &["doc", "docx", "xls", "xlsx", "ppt", "pptx", "odt", "ods", "odp", "odg", "rtf", "pages", "numbers"],
];

/// Whether `path` ends in an attachment's extension, in any letter case.
pub fn has_attachment_name(path: &str) -> bool {
    has_extension_among(path, &ATTACHMENT_EXTENSIONS)
}

fn has_extension_among(path: &str, groups: &[&[&str]]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        // Most paths end in `md`, which is shorter than any of them.
        extension.len() > 2 && groups.iter().copied().flatten().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// Whether `path` is `folder` or lies below it. The empty folder is the root.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `text` in the Unicode form in which paths are compared.
pub fn nfc(text: &str) -> Cow<'_, str> {
    let is_normalised = text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes;
    if is_normalised { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Whether HFS+ passes over this character when it compares names.
fn is_ignorable(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

/// The form in which macOS or Windows would compare `name`: without letter case, Unicode form,
/// the characters that HFS+ ignores, an NTFS stream, or trailing dots and spaces.
pub fn folded(name: &str) -> String {
    let name = name.split(':').next().unwrap_or(name);
    let kept: String = nfc(name).chars().filter(|c| !is_ignorable(*c)).collect();
    kept.trim_end_matches(['.', ' ']).to_uppercase().to_lowercase()
}

/// Whether some system would open `name` as `.git` or as one of memsync's own folders.
fn is_reserved_name(name: &str) -> bool {
    // Folding makes neither a dot nor a tilde, so most names need none.
    if !name.trim_start_matches(is_ignorable).starts_with('.') && !name.contains('~') {
        return false;
    }
    let name = folded(name);
    let short_name = name
        .split_once('~')
        .is_some_and(|(stem, number)| matches!(stem, "git" | "memsyn") && number.parse::<u32>().is_ok());
    short_name || matches!(name.as_str(), ".git" | ".memsync" | ".memsync-remote")
}

/// Why `path` cannot exist on Windows or macOS, if it cannot.
pub fn unportable(path: &str) -> Option<&'static str> {
    path.split('/').find_map(|name| {
        let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
        let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
        if name.contains(['<', '>', ':', '"', '\\', '|', '?', '*']) {
            Some("Windows allows none of < > : \" \\ | ? * in a name")
        } else if name.ends_with(['.', ' ']) {
            Some("Windows allows no dot or space at the end of a name")
        } else if matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
            || port.is_some_and(|digit| digit.chars().count() == 1 && "123456789¹²³".contains(digit))
        {
            Some("Windows keeps this name for a device")
        } else if name.len() > 255 {
            Some("most disks allow at most 255 bytes in a name")
        } else {
            None
        }
    })
}

fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with every character that could steer a terminal spelled out, bar tabs and line feeds.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| steers_terminal(c) && c != '\n' && c != '\t';
    let is_plain = |all, byte: u8| all & ((b' '..=b'~').contains(&byte) | (byte == b'\n'));
    if text.bytes().fold(true, is_plain) || !text.contains(is_unsafe) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_escape_or_reach_private_folders_are_refused() {
        let hostile = [
            "",
            "/a.md",
            "a//b.md",
            "../a.md",
            "a/../b.md",
            "./a.md",
            "..\\a.md",
            ".git/a.md",
            ".GIT/a.md",
            ".git./a.md",
            ".git /a.md",
            "GIT~1/a.md",
            ".git::$INDEX_ALLOCATION/a.md",
            ".g\u{200c}it/a.md",
            "\u{feff}.git/a.md",
            "x\\.git\\a.md",
            ".MemSync/a.md",
            ".mem\u{17f}ync/a.md",
            "MEMSYN~1/a.md",
            "a\u{1b}[2J.md",
            "a\n.md",
            "a\u{9b}.md",
            "a\u{202e}.md",
        ];
        for path in hostile {
            assert_eq!(RelPath::new(path), Err(Obstacle::UnsafeName), "{path:?}");
        }
        for path in [".github/a.md", "git/a.md", "a~1.md", "-rf.md", "a\\b.md", "…/é.md", "👩\u{200d}💻.md"] {
            assert_eq!(RelPath::new(path).unwrap().as_str(), path);
        }
    }

    #[test]
    fn depth_is_limited_to_64_folders() {
        assert!(RelPath::new(&format!("{}a.md", "d/".repeat(64))).is_ok());
        assert_eq!(RelPath::new(&format!("{}a.md", "d/".repeat(65))), Err(Obstacle::TooDeep));
    }

    #[test]
    fn unportable_names_are_told_from_portable_ones() {
        for path in ["why?.md", "a:b.md", "con.air.md", "dir./a.md", "LPT1.md", "it's \"so\".md"] {
            assert!(unportable(path).is_some(), "{path}");
        }
        for path in ["-rf.md", "console.md", "com.md", "com10.md", "it's.md"] {
            assert_eq!(unportable(path), None, "{path}");
        }
    }
}
