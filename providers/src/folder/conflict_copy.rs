//! The copies that sync clients make when two machines change one file.
//!
//! Those of Dropbox, Nextcloud and Syncthing are known by their names. Others have names that a note may have too.

use std::path::PathBuf;

use super::{DiskLayout, scan};
use crate::{Content, Entry, FileKind, Host, Listing, PossibleCopy, RelPath, Result, Snapshot};

/// The file that `path` is a conflict copy of.
pub(super) fn original_of(path: &RelPath) -> Option<RelPath> {
    let name = path.name();
    let (stem, extension) = if let Some((stem, tag)) = name.split_once(".sync-conflict-") {
        // Syncthing: a.sync-conflict-20260101-120000-ABCDEFG.md
        tag.get(..8).filter(|date| date.bytes().all(|byte| byte.is_ascii_digit()))?;
        (stem, tag.find('.').map_or("", |dot| &tag[dot..]))
    } else {
        // Dropbox and Nextcloud: a (laptop's conflicted copy 2026-01-01).md
        let (before, after) = name.split_once("conflicted copy")?;
        (before.rsplit_once(" (")?.0, after.rsplit_once(')')?.1)
    };
    RelPath::new(&format!("{}{stem}{extension}", &path[..path.len() - name.len()])).ok()
}

/// Removes the conflict copies from `snapshot`, and returns them as rivals of their originals.
pub(super) fn take_from(
    snapshot: &mut Snapshot,
    layout: &DiskLayout,
    host: Host<'_>,
) -> Result<Vec<(RelPath, Content, PathBuf)>> {
    let files =
        snapshot.entries.iter().filter(|(path, entry)| path.contains("conflict") && matches!(entry, Entry::File(_)));
    let copies: Vec<_> = files.filter_map(|(path, _)| Some((path.clone(), original_of(path)?))).collect();
    let (mut rivals, mut edits) = (Vec::new(), Vec::new());
    for (copy, original) in copies {
        let file = layout.on_disk(&copy);
        let mut entry = None;
        match scan::keep(layout.disk, host, &file, FileKind::of(&original))? {
            Ok(Some(content)) => rivals.push((original, content, file)),
            Ok(None) => {}
            Err(obstacle) => entry = Some(Entry::Unknown(obstacle)),
        }
        edits.push((copy, entry));
    }
    snapshot.entries.edit(edits);
    Ok(rivals)
}

/// The files that are named as iCloud, Drive for desktop and OneDrive name a copy: `n 2.md`, `n (1).md` or
/// `n-LAPTOP.md` beside `n.md`.
pub(super) fn lookalikes(entries: &Listing<Entry>) -> Vec<PossibleCopy> {
    let mut found = Vec::new();
    for (index, (original, _)) in entries.iter().enumerate() {
        let ending_length = original.name().rfind('.').map_or(0, |dot| original.name().len() - dot);
        let (stem, ending) = original.split_at(original.len() - ending_length);
        // The signs that follow the stem sort before a dot, so the copies come just before their original.
        let additions = entries[..index].iter().rev().map_while(|row| Some((row, row.0.strip_prefix(stem)?)));
        for ((copy, entry), rest) in additions {
            let is_named_so = rest.starts_with([' ', '(', '-']) && rest.ends_with(ending) && !rest.contains('/');
            if let (true, Entry::File(content)) = (is_named_so, entry) {
                found.push(PossibleCopy { copy: copy.clone(), original: original.clone(), content: *content });
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookalike_is_beside_its_original_and_has_its_ending() {
        let copies = ["d/n (1).md", "d/n 2.md", "d/n(1).md", "d/n-DESKTOP-4F7K2QA.md"];
        let others = ["d/n.md", "d/n 2.txt", "d/n 3/x.md", "d/n.bak.md", "d/no.md", "n 2.md", "d/alone 2.md"];
        let row = |path: &&str| (RelPath::new(path).unwrap(), Entry::File(Content::of(b"")));
        let found = lookalikes(&copies.iter().chain(&others).map(row).collect());
        assert_eq!(Vec::from_iter(found.iter().rev().map(|one| one.copy.as_str())), copies);
        assert!(found.iter().all(|one| one.original.as_str() == "d/n.md"));
    }

    #[test]
    fn copies_lead_to_their_originals() {
        let original = |path| original_of(&RelPath::new(path).unwrap()).map(|path| path.to_string());
        for copy in [
            "d/a (b).sync-conflict-20260101-120000-ABCDEFG.md",
            "d/a (b) (laptop's conflicted copy 2026-01-01).md",
            "d/a (b) (laptop's conflicted copy 2026-01-01 (1)).md",
            "d/a (b) (conflicted copy 2026-01-01 120000).md",
        ] {
            assert_eq!(original(copy).as_deref(), Some("d/a (b).md"), "{copy}");
        }
        for note in ["about the conflicted copy.md", "a.sync-conflict-notes.md", "a (copy).md"] {
            assert_eq!(original(note), None, "{note}");
        }
    }
}
