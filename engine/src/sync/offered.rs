//! The files that another machine has included, and this one has not. A remote cannot include them here.

use std::collections::BTreeMap;

use memsync_providers::{Hash, RelPath, Result, is_within};
use serde::Serialize;

use super::link::Link;
use super::observed::Observed;
use crate::scope::{Excluded, Patterns};

/// Up to this many files are named one by one, since a wildcard also sends what it matches here.
const FEW: usize = 5;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Offered {
    pub files: Vec<RelPath>,
    /// To include these takes them all.
    pub patterns: Vec<String>,
}

/// The remote's files that are not in scope here, and that memsync has carried there.
pub(super) fn find(link: &Link<'_>, observed: &Observed) -> Result<Offered> {
    let mut files = Vec::new();
    for path in &observed.sides.there.left_out {
        if observed.rules.excludes(path) == Some(Excluded::NotMarkdown)
            && !observed.baseline.has(path)
            && link.context.state.ancestry().is_on_record(link.id, path)?
        {
            files.extend(RelPath::new(path));
        }
    }
    files.sort();
    Ok(Offered { patterns: patterns_for(&files), files })
}

/// Like `find`, but it finds nothing while the remote's other files are those of the last time.
pub(super) fn find_if_new(link: &Link<'_>, observed: &Observed) -> Result<Offered> {
    let (state, key) = (link.context.state, link.id.key("offered"));
    let mut others: Vec<&str> = observed.sides.there.left_out.iter().map(String::as_str).collect();
    others.sort_unstable();
    let digest = (!others.is_empty()).then(|| Hash::of(others.join("\n").as_bytes()));
    if state.load::<Option<Hash>>(&key)? == digest {
        return Ok(Offered::default());
    }
    state.save(&key, &digest)?;
    find(link, observed)
}

/// One wildcard for each common ending, within the folder that has all such files.
fn patterns_for(files: &[RelPath]) -> Vec<String> {
    let mut by_ending: BTreeMap<Option<&str>, Vec<&RelPath>> = BTreeMap::new();
    for file in files {
        let ending = file.name().rsplit_once('.').map(|(_, ending)| ending);
        by_ending.entry(ending.filter(|ending| ending.chars().all(char::is_alphanumeric))).or_default().push(file);
    }
    let mut patterns = Vec::new();
    for (ending, files) in by_ending {
        let Some(ending) = ending.filter(|_| files.len() > FEW) else {
            patterns.extend(files.iter().map(ToString::to_string));
            continue;
        };
        let has_all =
            |folder: &&str| !Patterns::has_wildcard(folder) && files.iter().all(|file| is_within(file, folder));
        let folder = files[0].ancestors().filter(has_all).max_by_key(|folder| folder.len());
        patterns.push(folder.map_or_else(|| format!("*.{ending}"), |folder| format!("{folder}/**/*.{ending}")));
    }
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patterns_take_all_files_and_little_else() {
        let tables = (0..9).map(|number| format!("data/{}/{number}.csv", number % 2));
        let names = tables.chain(["Makefile".into(), "a/[x].json".into()]);
        let files: Vec<RelPath> = names.map(|name| RelPath::new(&name).unwrap()).collect();
        let patterns = patterns_for(&files);
        assert_eq!(patterns, ["Makefile", "data/**/*.csv", "a/[x].json"]);
        assert!(files.iter().all(|file| Patterns::new(&patterns).unwrap().matches(file)));
    }
}
