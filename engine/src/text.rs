//! Text as people save and read it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memsync_providers::folder::disk::if_present;
use memsync_providers::{Error, ErrorKind, IoContext, Result};

const MAX_SETTINGS_SIZE: u64 = 16 << 20;

/// The text of a settings file in UTF-8, or in UTF-16 with its byte order mark. `None` if it is absent.
pub fn read(path: &Path) -> Result<Option<String>> {
    let Some(file) = if_present(File::open(path)).cannot("read", path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    if file.take(MAX_SETTINGS_SIZE + 1).read_to_end(&mut bytes).cannot("read", path)? as u64 > MAX_SETTINGS_SIZE {
        return Err(Error::usage(format!("{} is larger than 16 MiB", path.display())));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(Some(text.into_owned())),
        _ => Err(Error::usage(format!("{} is not UTF-8 text", path.display()))
            .hint("Save it again with the encoding UTF-8.")),
    }
}

/// Like [`read`], for JSON. A syntax error quotes nothing from the file, which may hold secrets.
pub fn read_json(path: &Path) -> Result<Option<serde_json::Value>> {
    let parse = |text: String| {
        serde_json::from_str(&text)
            .map_err(|error| Error::usage(format!("{} is not valid JSON: {error}", path.display())))
    };
    read(path)?.map(parse).transpose()
}

/// The text of the note `name`, which is to be edited and so must be UTF-8.
pub fn decode(bytes: Vec<u8>, name: &str) -> Result<String> {
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
        Error::new(
            ErrorKind::NeedsPerson,
            format!("{name} is saved in another encoding than UTF-8, such as UTF-16 or Latin-1"),
        )
        .hint("Save it again with the encoding UTF-8.")
    })
}

/// `new`, which has plain line feeds, with the line ending that `existing` starts with.
pub fn in_style_of(existing: &str, new: &str) -> String {
    match existing.find(['\r', '\n']).map(|at| &existing[at..]) {
        Some(rest) if rest.starts_with("\r\n") => new.replace('\n', "\r\n"),
        Some(rest) if rest.starts_with('\r') => new.replace('\n', "\r"),
        _ => new.into(),
    }
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `words` with a full stop, unless they end in a question.
pub fn sentence(words: &str) -> String {
    if words.ends_with(['?', '.']) { words.into() } else { format!("{words}.") }
}

/// The name that a variant of an enumeration has in JSON.
pub fn name_of(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
