//! Renames that carry an edit or meet one. The planner itself pairs only files that nobody has edited.
//!
//! A pairing is never stored. Each look at the sides finds it anew, and then shows the file and its baseline
//! at the new path, as if the other side had already followed. So the planner sees an ordinary change or conflict
//! there. The [`Link`] knows where the file really is, until a run moves it.

mod find;
mod folders;
mod follow;
mod likeness;
mod recorded;
mod sentences;

use memsync_providers::Result;

pub(crate) use self::follow::follow;
use super::link::{Link, Look};
use super::observed::Observed;

/// Looks at both sides, and shows each renamed file at its new path.
pub(crate) fn observe(link: &mut Link<'_>, look: Look) -> Result<Observed> {
    let mut observed = link.observe(look)?;
    link.renames = find::find(link, &observed)?;
    link.renames.show_as_followed(&mut observed);
    for rename in link.renames.iter() {
        if rename.to.is_attachment() {
            observed.rules.add_attachment(&rename.to);
        }
        // A private note's edit may reach the new path before the note does.
        let private = &mut link.private[rename.side];
        if let Some(privacy) = private.get(rename.from.as_str()).copied() {
            private.entry(rename.to.to_string()).or_insert(privacy);
        }
    }
    Ok(observed)
}
