//! Widening the scope.

use std::path::Path;

use memsync_providers::{Error, Remedy, Result, Scope, is_within};

use super::patterns::{Patterns, escaped, plain_path};
use super::{Excluded, IGNORE_FILE, Rules};
use crate::paths::PRIVATE_FOLDER;
use crate::text;

/// Checks that what `patterns` match can be synced, besides what is `included` already. Returns the new text
/// of the workspace's ignore file, if that has to change.
///
/// A plain path overrides a `.gitignore`. A wildcard does not, since `*.json` is no reason to send an
/// ignored `credentials.json`.
pub(crate) fn ignore_file_including(root: &Path, included: &[String], patterns: &[String]) -> Result<Option<String>> {
    if let Some(negated) = patterns.iter().find(|pattern| pattern.starts_with('!') && !root.join(pattern).exists()) {
        return Err(Error::usage(format!("{negated} cannot be included, since a pattern here can only add files"))
            .hint("To leave files out, exclude the pattern without its !."));
    }
    let rules = Rules::load(root, &[included, patterns].concat(), Patterns::default())?;
    let mut overrides = String::new();
    for path in patterns.iter().filter(|pattern| !Patterns::has_wildcard(pattern) || root.join(pattern).exists()) {
        if needs_override(&rules, root, path)? {
            overrides += &format!("!/{}\n", escaped(path));
        }
    }
    if overrides.is_empty() {
        return Ok(None);
    }
    let old = text::read(&root.join(IGNORE_FILE))?.unwrap_or_default();
    let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    Ok(Some(format!("{old}{gap}{overrides}")))
}

/// Whether a `.gitignore` leaves `path` out. Any other reason to leave it out is an error.
fn needs_override(rules: &Rules, root: &Path, path: &str) -> Result<bool> {
    for folder in [""].into_iter().chain(path.match_indices('/').map(|(end, _)| &path[..end])) {
        let on_disk = root.join(folder);
        let names = [".gitignore", IGNORE_FILE, PRIVATE_FOLDER].into_iter();
        rules.view(false).study(
            folder,
            &on_disk,
            &mut names.filter(|name| on_disk.join(name).symlink_metadata().is_ok()),
        )?;
    }
    let is_private = [".git", PRIVATE_FOLDER].iter().any(|folder| is_within(path, folder));
    let excluded = if root.join(path).is_dir() { rules.excludes_folder(path) } else { rules.excludes(path) };
    match excluded {
        None if !is_private => Ok(false),
        Some(Excluded::ByGitignore) if !is_private => Ok(true),
        Some(Excluded::ByIgnoreFile) => {
            Err(Error::usage(format!("{IGNORE_FILE} leaves {path} out")).hint("Remove its line from that file."))
        }
        Some(Excluded::OtherWorkspace) => {
            Err(Error::usage(format!("{path} belongs to another workspace")).hint("Sync it from there."))
        }
        Some(Excluded::InDoubt) => {
            Err(Error::usage(format!("an ignore file that may cover {path} cannot be read"))
                .remedy(Remedy::FindIgnoreFile))
        }
        _ => Err(Error::usage(format!("{path} cannot be included")).hint(format!(
            "Ignore files, editors' temporary files and state, and agents' hook and MCP settings never travel. \
             A dependency or cache folder does with a `!` line in {IGNORE_FILE}."
        ))),
    }
}

/// The text of the workspace's ignore file without the lines that `include` added for these paths, if it has any.
pub(crate) fn ignore_file_without(root: &Path, paths: &[String]) -> Result<Option<String>> {
    let old = text::read(&root.join(IGNORE_FILE))?.unwrap_or_default();
    let overrides: Vec<String> = paths.iter().map(|path| format!("!/{}", escaped(path))).collect();
    let is_kept = |line: &&str| !overrides.iter().any(|added| added == line.trim_end_matches(['\r', '\n']));
    let new: String = old.split_inclusive('\n').filter(is_kept).collect();
    Ok((new != old).then_some(new))
}

/// The paths for which the workspace's ignore file overrides a `.gitignore`.
pub(crate) fn included_paths(root: &Path) -> Result<Vec<String>> {
    let text = text::read(&root.join(IGNORE_FILE))?.unwrap_or_default();
    Ok(text.lines().filter_map(|line| plain_path(line.strip_prefix("!/")?)).collect())
}
