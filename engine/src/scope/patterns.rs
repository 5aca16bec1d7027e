//! The patterns of `include` and `--only`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use memsync_providers::{Error, Result, is_within, nfc};

use crate::model::{ENTRY_FOLDER, is_entry_name};

/// Paths and wildcards, from the workspace's root. A folder stands for all that is in it, and a
/// wildcard without a slash matches at any depth.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// Every pattern also matches as a plain path, so that `[draft].md` names that file.
    literals: Vec<String>,
    wildcards: Option<Gitignore>,
    is_entries_only: bool,
}

impl Patterns {
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Patterns> {
        Patterns::build(patterns, false)
    }

    /// Its wildcards match in any letter case, since cameras write `.JPG`.
    pub(super) fn in_any_case(patterns: &[impl AsRef<str>]) -> Result<Patterns> {
        Patterns::build(patterns, true)
    }

    fn build(patterns: &[impl AsRef<str>], ignores_case: bool) -> Result<Patterns> {
        let (mut literals, mut builder) = (Vec::new(), None);
        for pattern in patterns {
            let pattern = nfc(pattern.as_ref());
            let pattern = pattern.strip_prefix("./").unwrap_or(&pattern);
            if Patterns::has_wildcard(pattern) {
                let escaped = if pattern.starts_with(['!', '#']) { format!("\\{pattern}") } else { pattern.into() };
                let builder = builder.get_or_insert_with(|| GitignoreBuilder::new("."));
                builder.case_insensitive(ignores_case).map_err(invalid)?.add_line(None, &escaped).map_err(invalid)?;
            }
            literals.push(pattern.trim_matches('/').to_owned());
        }
        Ok(Patterns {
            literals,
            wildcards: builder.map(|builder| builder.build()).transpose().map_err(invalid)?,
            is_entries_only: false,
        })
    }

    /// Plain paths only, whatever characters they hold.
    pub fn paths(paths: impl IntoIterator<Item = String>) -> Patterns {
        Patterns { literals: paths.into_iter().collect(), ..Patterns::default() }
    }

    /// The entries of the log, and no note that someone put among them.
    pub fn entries() -> Patterns {
        Patterns { is_entries_only: true, ..Patterns::paths([ENTRY_FOLDER.into()]) }
    }

    pub fn has_wildcard(pattern: &str) -> bool {
        pattern.contains(['*', '?', '[', '{'])
    }

    pub(crate) fn plain_paths(&self) -> impl Iterator<Item = &String> {
        self.literals.iter().filter(|literal| !Patterns::has_wildcard(literal) && !self.is_entries_only)
    }

    /// Whether a pattern spells out `folder`, as a wildcard that merely covers it does not.
    pub(super) fn names(&self, folder: &str) -> bool {
        self.literals.iter().any(|literal| is_within(literal, folder))
    }

    pub(crate) fn is_entries_only(&self) -> bool {
        self.is_entries_only
    }

    pub fn is_empty(&self) -> bool {
        self.literals.is_empty()
    }

    pub fn matches(&self, file: &str) -> bool {
        if self.is_entries_only {
            return is_entry_name(file);
        }
        self.literals.iter().any(|literal| is_within(file, literal))
            || self.wildcards.as_ref().is_some_and(|wildcards| {
                !file.starts_with('/') && wildcards.matched_path_or_any_parents(file, false).is_ignore()
            })
    }

    /// Like `matches`, where having no patterns means everything.
    pub fn selects(&self, file: &str) -> bool {
        self.is_empty() || self.matches(file)
    }

    /// Whether anything below `folder` can be selected.
    pub(crate) fn may_select_below(&self, folder: &str) -> bool {
        self.wildcards.is_some() || self.selects(folder) || self.names(folder)
    }
}

/// One matcher for the patterns of `exclude`. They read like other patterns, and match in any letter case.
/// `exact_paths` match only themselves.
pub(crate) fn exclusion_matcher(patterns: &[impl AsRef<str>], exact_paths: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for path in exact_paths {
        builder.add_line(None, &format!("/{}", escaped(path))).map_err(invalid)?;
    }
    builder.case_insensitive(true).map_err(invalid)?;
    for pattern in patterns {
        let pattern = nfc(pattern.as_ref());
        let pattern = pattern.strip_prefix("./").unwrap_or(&pattern);
        builder.add_line(None, &format!("/{}", escaped(pattern.trim_matches('/')))).map_err(invalid)?;
        if Patterns::has_wildcard(pattern) {
            let escape = if pattern.starts_with(['!', '#']) { "\\" } else { "" };
            builder.add_line(None, &format!("{escape}{pattern}")).map_err(invalid)?;
        }
    }
    builder.build().map_err(invalid)
}

/// A path as a line of an ignore file has to spell it.
pub(super) fn escaped(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[{} ".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The path that a line of an ignore file spells. `None` if it has a wildcard.
pub(crate) fn plain_path(line: &str) -> Option<String> {
    let (mut path, mut chars) = (String::new(), line.chars());
    while let Some(c) = chars.next() {
        match c {
            '*' | '?' | '[' => return None,
            '\\' => path.extend(chars.next()),
            _ => path.push(c),
        }
    }
    Some(path)
}

fn invalid(error: ignore::Error) -> Error {
    Error::usage(format!("not a valid pattern: {error}"))
}
