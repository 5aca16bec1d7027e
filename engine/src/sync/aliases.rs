//! Notes that are symbolic links to other notes, as `CLAUDE.md` often is to `AGENTS.md`.
//!
//! No link travels, since a remote could point one anywhere. But the other machines are told, and can make their own.

use memsync_providers::{Entry, Obstacle, RelPath, Result, nfc};

use super::link::Link;
use super::observed::Observed;
use super::{keep_home, withhold};
use crate::exclusions::{Alias, Heard};
use crate::model::has_markdown_name;
use crate::notice::Notice;

/// No more than so many are shared, or named.
const MAX_ALIASES: usize = 100;

/// The links here that lead to a synced note, and whose names may leave this machine.
pub(super) fn here(link: &Link<'_>, observed: &Observed) -> Result<Vec<Alias>> {
    let (root, files) = (link.context.workspace.root(), &observed.sides.here);
    let links = files.entries.iter().filter(|(_, entry)| *entry == Entry::Unknown(Obstacle::Link));
    // A link that is broken, or leads out of the folder, stands for no note.
    let target_of = |path: &RelPath| {
        let full_path = dunce::canonicalize(root.join(path.as_str())).ok()?;
        let inside = full_path.strip_prefix(root).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        RelPath::new(&nfc(&inside)).ok().filter(|target| has_markdown_name(target) && files.file(target).is_some())
    };
    let mut aliases = Vec::new();
    for (path, _) in links.filter(|(path, _)| has_markdown_name(path)).take(MAX_ALIASES) {
        if let Some(target) = target_of(path)
            && !withhold::holds_secret(link, path, None)?
            && !withhold::holds_secret(link, &target, None)?
            && keep_home::covered(link, observed, [path].into_iter())?.is_empty()
        {
            aliases.push(Alias { path: path.clone(), target });
        }
    }
    Ok(aliases)
}

/// One for each link here, and for each of another machine's that is missing here.
pub(super) fn notices(link: &Link<'_>, observed: &Observed) -> Result<Vec<Notice>> {
    let own = here(link, observed)?.into_iter();
    let mut notices: Vec<_> = own.map(|Alias { path, target }| Notice::LinkStaysHere { path, target }).collect();
    let sides = &observed.sides;
    for heard in Heard::load(link.context.state)?.aliases.into_iter().filter(|one| one.remote == link.remote.name) {
        let Alias { path, target } = heard.alias;
        let is_synced_note = |path: &RelPath| has_markdown_name(path) && observed.rules.excludes(path).is_none();
        let is_missing = !sides.here.entries.has(&path) && !sides.there.entries.has(&path);
        if is_missing && is_synced_note(&path) && is_synced_note(&target) && sides.there.file(&target).is_some() {
            notices.push(Notice::LinkElsewhere { path, target, machine: heard.machine });
        }
    }
    notices.truncate(MAX_ALIASES);
    Ok(notices)
}
