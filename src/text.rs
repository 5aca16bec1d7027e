//! Reading the small text files that people save and edit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memsync_providers::IoContext;
use memsync_providers::folder::disk::if_present;

use crate::{Error, Result};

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

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `word` as it must be typed in a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=:,./@".contains(c));
    // The Command Prompt knows only double quotes, in which PowerShell and Git Bash still expand these.
    let expands = word.contains(['"', '“', '”', '„', '$', '`', '!']) || word.contains(r"\\") || word.ends_with('\\');
    if is_plain {
        word.into()
    } else if cfg!(windows) && !expands {
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// The name that a variant of an enumeration has in JSON.
pub fn name_of(variant: impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
