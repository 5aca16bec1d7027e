//! Which versions on a remote a person has let go.

use memsync_providers::{Entry, Hash, RelPath, Result};

use super::link::Link;
use super::observed::Observed;
use crate::model::{Role, Sides};

/// A discard is valid once; it is dropped when its version is gone.
pub(super) fn drop_spent(link: &Link<'_>, observed: &mut Observed) -> Result<()> {
    let Sides { here, there } = &observed.sides;
    let is_spent = |(path, hash): &(RelPath, Hash)| {
        let is_rival = there.rivals.get(path).is_some_and(|rivals| rivals.iter().any(|rival| rival.hash == *hash));
        let is_deleted_here = here.file(path).is_none_or(|file| file.hash == Hash::EMPTY);
        !(is_rival || is_deleted_here && observed.baseline.get(path) == Some(hash))
    };
    for (path, hash) in observed.discards.extract_if(is_spent) {
        link.context.state.manifest().set_discard(link.id, &path, hash, false)?;
    }
    Ok(())
}

/// A deletion is confirmed once for all backups.
pub(super) fn follow_confirmed_deletions(link: &Link<'_>, observed: &mut Observed) -> Result<()> {
    if link.remote.role != Role::Backup {
        return Ok(());
    }
    for (path, version) in Vec::from_iter(observed.held_here()) {
        if link.context.state.timeline().is_deletion_confirmed(&path)? {
            observed.discards.insert((path, version));
        }
    }
    Ok(())
}

/// A person who restores an empty version has chosen to let go of the text that it replaced.
pub(super) fn follow_restores(link: &Link<'_>, observed: &mut Observed) -> Result<()> {
    for (path, entry) in observed.sides.here.entries.iter() {
        if matches!(entry, Entry::File(file) if file.hash == Hash::EMPTY)
            && let Some(base) = observed.baseline.get(path).filter(|base| **base != Hash::EMPTY)
            && link.context.state.timeline().was_restored_empty(path, *base)?
        {
            observed.discards.insert((path.clone(), *base));
        }
    }
    Ok(())
}
