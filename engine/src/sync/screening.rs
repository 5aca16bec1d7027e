//! Looks for secrets in files as a scan reads them, which spares reading them again before a push.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use memsync_providers::{AttachmentStore, Content, Hash, Result, Store};

use crate::secrets;
use crate::state::Contents;

/// The versions that were found free of secrets.
#[derive(Default)]
pub(crate) struct Screened(Mutex<HashSet<Hash>>);

impl Screened {
    pub fn is_clean(&self, version: Hash) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&version)
    }

    fn check(&self, version: Hash, bytes: &[u8]) {
        if secrets::is_plainly_clean(bytes) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(version);
        }
    }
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
