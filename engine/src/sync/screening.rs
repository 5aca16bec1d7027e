//! Looks for secrets and references in files as a scan reads them, which spares reading them again before a push.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memsync_providers::{AttachmentStore, Content, Hash, Result, Store};

use crate::state::Contents;
use crate::{references, secrets};

/// The versions that were found to need no closer look.
#[derive(Default)]
pub(crate) struct Screened {
    without_secrets: Mutex<HashSet<Hash>>,
    without_references: Mutex<HashSet<Hash>>,
}

impl Screened {
    pub fn is_clean(&self, version: Hash) -> bool {
        locked(&self.without_secrets).contains(&version)
    }

    /// Whether the version, if it is a note's, refers to no file.
    pub fn is_plain(&self, version: Hash) -> bool {
        locked(&self.without_references).contains(&version)
    }

    fn check(&self, version: Hash, bytes: &[u8]) {
        if secrets::is_plainly_clean(bytes) {
            locked(&self.without_secrets).insert(version);
        }
        if references::is_plain_note(bytes) {
            locked(&self.without_references).insert(version);
        }
    }
}

fn locked(versions: &Mutex<HashSet<Hash>>) -> MutexGuard<'_, HashSet<Hash>> {
    versions.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The store, with what goes into it screened.
pub(super) struct Screening<'a> {
    pub store: Contents<'a>,
    pub screened: Option<&'a Screened>,
}

impl Store for Screening<'_> {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        match self.screened {
            Some(screened) => self.store.keep_showing(stream, &|version, bytes| screened.check(version, bytes)),
            None => self.store.keep(stream),
        }
    }

    fn has(&self, hash: Hash) -> Result<bool> {
        self.store.has(hash)
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        self.store.open(hash)
    }

    fn attachments(&self) -> Option<&dyn AttachmentStore> {
        self.store.attachments()
    }
}
