//! Reading `.gitignore` and `.memsyncignore`. Where a line could be meant two ways, it leaves out more.

use std::fs;
use std::io::Read;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use memsync_providers::{Error, IoContext, Result, nfc};

use crate::paths::{absolute, resolved};
use crate::text;

const MAX_SIZE: u64 = 16 << 20;

/// Git's named classes, which the matcher does not know.
const CLASSES: [(&str, &str); 8] = [
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:blank:]", " \t"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:space:]", " \t"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "a-fA-F0-9"),
];

/// Why an ignore file that is there cannot be read. It completes a sentence that starts with its path.
pub(super) fn obstacle(file: &Path) -> Option<String> {
    // The size is asked first, since opening a pipe would wait for ever.
    match fs::metadata(file) {
        Err(_) if file.is_symlink() => Some("is a link whose target cannot be reached".into()),
        Ok(metadata) if !metadata.is_file() => Some("is not an ordinary file".into()),
        Ok(metadata) if metadata.len() > MAX_SIZE => Some("is larger than 16 MiB".into()),
        found => found.and_then(|_| fs::File::open(file)).err().map(|error| format!("cannot be read: {error}")),
    }
}

/// Git passes over a line that it cannot parse, and takes a comment in any encoding.
pub(super) fn read_gitignore(file: &Path) -> Result<Gitignore> {
    let mut bytes = Vec::new();
    fs::File::open(file).and_then(|opened| opened.take(MAX_SIZE).read_to_end(&mut bytes)).cannot("read", file)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if text.contains('\0') {
        return Err(Error::usage(format!("{} is not UTF-8 text", file.display())));
    }
    let mut builder = builder()?;
    for line in lines(&text) {
        // A letter in another encoding could be any, so it may leave a file out but never bring one in.
        if !(line.starts_with('!') && line.contains(char::REPLACEMENT_CHARACTER)) {
            let _passed_over = builder.add_line(None, &translated(&line).replace(char::REPLACEMENT_CHARACTER, "*"));
        }
    }
    builder.build().map_err(|error| Error::usage(format!("{}: {error}", file.display())))
}

/// In memsync's own file a line that does not parse is an error. Paths as people type them, with a leading `./`,
/// backslashes, an indent, a comment or all their folders, would match nothing in Git; here they mean what they say.
pub(super) fn read_memsyncignore(file: &Path) -> Result<Gitignore> {
    Ok(parse_memsyncignore(file)?.0)
}

/// All that the lines of a `.memsyncignore` may mean, in order and in the matcher's syntax.
pub(crate) fn memsyncignore_lines(file: &Path) -> Result<Vec<String>> {
    Ok(parse_memsyncignore(file)?.1)
}

fn parse_memsyncignore(file: &Path) -> Result<(Gitignore, Vec<String>)> {
    let (mut builder, mut meanings) = (builder()?, Vec::new());
    let folder = resolved(file.parent().unwrap_or(file));
    for (index, line) in lines(&text::read(file)?.unwrap_or_default()).iter().enumerate() {
        let mut added = builder.add_line(None, &translated(line)).map(drop);
        meanings.extend(added.is_ok().then(|| translated(line)));
        for pattern in typed_meanings(line, &folder) {
            if builder.add_line(None, &pattern).is_ok() {
                added = Ok(());
                meanings.push(pattern);
            }
        }
        added.map_err(|error| Error::usage(format!("{}, line {}: {error}", file.display(), index + 1)))?;
    }
    let matcher = builder.build().map_err(|error| Error::usage(format!("{}: {error}", file.display())))?;
    Ok((matcher, meanings))
}

fn builder() -> Result<GitignoreBuilder> {
    let mut builder = GitignoreBuilder::new(".");
    // As Git does on these systems, whose disks take `Journal` and `journal` for one name.
    builder
        .case_insensitive(cfg!(any(windows, target_os = "macos")))
        .map_err(|error| Error::usage(error.to_string()))?;
    Ok(builder)
}

fn lines(text: &str) -> Vec<String> {
    nfc(text).replace("\r\n", "\n").split(['\n', '\r']).map(String::from).collect()
}

/// A line in the matcher's syntax.
fn translated(line: &str) -> String {
    // To Git a brace is an ordinary character, and to this matcher a choice.
    let line = line.replace("\\{", "{").replace("\\}", "}").replace('{', "[{]").replace('}', "[}]");
    CLASSES.iter().fold(line, |line, (name, range)| line.replace(name, range))
}

/// What else a line of the ignore file in `folder` may mean. None of it brings a file in.
fn typed_meanings(line: &str, folder: &Path) -> Vec<String> {
    let trimmed = line.trim_start();
    if trimmed.starts_with(['!', '#']) {
        return Vec::new();
    }
    // A name may hold a `#` too, so any of them could start the comment.
    let before_signs = trimmed.match_indices('#').map(|(at, _)| &trimmed[..at]);
    let uncommented = before_signs.filter(|before| before.ends_with([' ', '\t'])).map(str::trim_end);
    let mut patterns = Vec::new();
    for typed in uncommented.chain([trimmed]) {
        patterns.extend([translated(typed), as_typed_path(&translated(typed))]);
        if let Some(inner) = path_below(folder, &as_typed_path(typed)) {
            // A path that was copied means its brackets literally.
            patterns.extend([translated(&inner), translated(&inner.replace('[', "[[]"))]);
        }
    }
    patterns.dedup();
    patterns.retain(|pattern| *pattern != translated(line) && !pattern.starts_with('!'));
    patterns
}

/// The pattern for a path that starts at the root of the disk or at `~`, if it leads into `folder`.
fn path_below(folder: &Path, typed: &str) -> Option<String> {
    if !typed.starts_with("~/") && !Path::new(typed).is_absolute() {
        return None;
    }
    let path = absolute(&typed.trim_end().replace("\\ ", " "), folder).ok()?;
    let is_folder = |start: &&Path| nfc(&resolved(start).to_string_lossy()) == nfc(&folder.to_string_lossy());
    let start = path.ancestors().filter(is_folder).last()?;
    let names: Vec<_> = path.strip_prefix(start).ok()?.iter().map(|name| name.to_string_lossy()).collect();
    if !names.is_empty() {
        return Some(format!("/{}", names.join("/")));
    }
    // In a workspace at `/notes`, the line `/notes` may well be about a subfolder.
    let is_subfolder = typed.strip_prefix('/').is_some_and(|inner| folder.join(inner).exists());
    (!is_subfolder).then(|| "/*".into())
}

fn as_typed_path(line: &str) -> String {
    let between = |quote| line.trim_end().strip_prefix(quote)?.strip_suffix(quote);
    let unquoted = between('"').or(between('\'')).unwrap_or(line);
    // A backslash that starts a line escapes `#` or `!`, and one before a space or a bracket escapes that.
    let mut path = String::new();
    for (at, c) in unquoted.char_indices() {
        let is_separator = c == '\\' && at > 0 && !unquoted[at + 1..].starts_with([' ', '[', ']']);
        path.push(if is_separator { '/' } else { c });
    }
    path.strip_prefix("./").map_or_else(|| path.clone(), |rest| format!("/{rest}"))
}
