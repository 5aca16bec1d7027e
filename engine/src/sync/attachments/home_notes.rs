//! Finds the links in the notes that this machine's rules keep off a remote. Their text is not kept.

use std::io::{self, Read};
use std::path::Path;

use memsync_providers::{
    Content, Entry, Error, ErrorKind, Hash, Host, Obstacle, Result, Scope, Store, folder, has_attachment_name,
    is_within,
};

use super::References;
use super::cache::ReferenceCache;
use super::private::Unlinked;
use crate::references::{self, can_refer};
use crate::scope::{Excluded, Rules, is_noise_folder};
use crate::state::Owner;
use crate::sync::link::Link;

#[derive(Default)]
pub(super) struct HomeNotes {
    /// Also those of the unlinked canvases, since a note that stays home may show one.
    pub references: References,
    /// The attachments that the same rules keep home.
    pub attachments: Vec<String>,
    pub unreadable: Vec<(String, Obstacle)>,
}

impl HomeNotes {
    /// Reads only the notes that have changed since the last search.
    pub fn search(link: &Link<'_>, rules: &Rules, unlinked: &Unlinked) -> Result<HomeNotes> {
        let (context, root) = (link.context, link.context.workspace.root());
        let scope = HomeScope { rules: rules.for_whole_workspace(), unlinked };
        let (snapshot, spellings) = context.with_host(Owner::HomeNotes(link.id), |host| {
            folder::look_at(root, Host { store: &OnlyHashes, ..host }, &scope)
        })?;

        let mut home = HomeNotes { attachments: snapshot.left_out, unreadable: snapshot.refused, ..Self::default() };
        let mut cache = ReferenceCache::load(context.state, Owner::HomeReferences(link.id))?;
        let mut versions = Vec::new();
        for (path, entry) in snapshot.entries.iter() {
            context.check_cancelled()?;
            let version = match entry {
                Entry::File(content) if cache.get(content.hash).is_some() => Ok(content.hash),
                Entry::File(_) => {
                    let file = root.join(spellings.get(path.as_str()).map_or(path.as_str(), String::as_str));
                    match std::fs::read(file) {
                        Ok(bytes) => {
                            // It may have changed since the scan.
                            let version = Hash::of(&bytes);
                            cache.insert(version, references::find(path, &bytes))?;
                            Ok(version)
                        }
                        Err(error) => Err(Obstacle::Unreadable(error.to_string())),
                    }
                }
                Entry::Unknown(Obstacle::Link | Obstacle::NotAFile(_)) => continue,
                Entry::Unknown(obstacle) => Err(obstacle.clone()),
            };
            match version {
                Ok(version) => versions.push((path, version)),
                Err(obstacle) => home.unreadable.push((path.to_string(), obstacle)),
            }
        }
        cache.drop_outdated(versions.iter().map(|(_, version)| *version));
        cache.save()?;
        for (path, version) in versions {
            let found = cache.get(version).filter(|found| !found.is_empty());
            home.references.extend(found.map(|found| (path.clone(), found.clone())));
        }
        home.attachments.retain(|path| has_attachment_name(path) && scope.stays_home(path));
        home.unreadable.retain(|(path, _)| scope.stays_home(path) || scope.rules.excludes_folder(path).is_some());
        Ok(home)
    }
}

struct HomeScope<'a> {
    rules: Rules,
    unlinked: &'a Unlinked,
}

impl HomeScope<'_> {
    fn is_in_vault(&self, path: &str) -> bool {
        self.unlinked.vaults.iter().any(|vault| is_within(path, vault))
    }

    fn stays_home(&self, file: &str) -> bool {
        self.is_in_vault(file) && self.rules.ignores(file).is_some_and(|why| why != Excluded::Quietly)
    }
}

impl Scope for HomeScope<'_> {
    fn enters(&self, folder: &str) -> bool {
        (self.is_in_vault(folder) || self.unlinked.vaults.iter().any(|vault| is_within(vault, folder)))
            && !is_noise_folder(folder)
            && self.rules.excludes_folder(folder) != Some(Excluded::Quietly)
    }

    fn takes(&self, file: &str) -> bool {
        can_refer(file) && (self.stays_home(file) || self.unlinked.files.contains(file))
    }

    fn study(&self, folder: &str, on_disk: &Path, names: &mut dyn Iterator<Item = &str>) -> Result<()> {
        self.rules.view(true).study(folder, on_disk, names)
    }
}

/// A store that keeps nothing.
struct OnlyHashes;

impl Store for OnlyHashes {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        Ok(Content::of_stream(stream))
    }

    fn has(&self, _: Hash) -> Result<bool> {
        Ok(false)
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        Err(Error::new(ErrorKind::Io, format!("version {} is not kept", hash.short())))
    }
}
