//! Keeps files with secrets at home, until a person allows them.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::state::State;
use memsync_providers::{IoContext, Store};
use rayon::prelude::*;

use super::link::Link;
use super::plan::{Step, Verdict};
use super::secrets::{self, Finding};
use super::transfer::versions;
use super::{Edit, Withheld};
use crate::{Content, Error, Hash, RelPath, Result, Session, Side};

/// The versions that were found free of secrets as the scan read them, which spares reading them again.
#[derive(Default)]
pub(crate) struct Screened(Mutex<HashSet<Hash>>);

pub(super) struct Screening<'a>(pub &'a State, pub &'a Screened);

impl Screened {
    fn versions(&self) -> MutexGuard<'_, HashSet<Hash>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for Screening<'_> {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        self.0.keep_showing(stream, &|hash, bytes| {
            if secrets::is_plainly_clean(bytes) {
                self.1.versions().insert(hash);
            }
        })
    }

    fn has(&self, hash: Hash) -> Result<bool> {
        self.0.has(hash)
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        self.0.open(hash)
    }
}

impl Session<'_> {
    /// Checks the very bytes that `steps` would push, which are those in the store. Takes out of
    /// `steps` the files that could not be read into it, and those that it returns.
    pub(super) fn withhold(
        &self,
        link: &mut Link,
        steps: &mut Vec<&Step>,
        stopped: &mut super::run::Stopped,
    ) -> Result<Vec<Withheld>> {
        if self.config().check_secrets == Some(false) {
            return Ok(Vec::new());
        }
        // A rename sends no bytes.
        let sends = |step: &&Step| {
            matches!(step.verdict, Verdict::Carry(_, Edit::New | Edit::Changed) | Verdict::CarryNext(..))
        };
        let is_unscreened =
            |step: &&Step| step.hash(Side::Here).is_some_and(|hash| !link.screened.versions().contains(&hash));
        let leaving: Vec<&Step> = steps.iter().copied().filter(sends).filter(is_unscreened).collect();
        let unread = self.fetch(link, Side::Here, versions(&leaving, Side::Here))?;
        let files: Vec<_> = versions(&leaving, Side::Here).filter(|(path, _)| !unread.contains_key(path)).collect();
        let check = |(path, content): (RelPath, Content)| match self.new_findings(&path, content) {
            Ok(findings) => (!findings.is_empty()).then_some(Ok(Withheld { path, findings })),
            Err(error) => Some(Err(error)),
        };
        let withheld: Vec<Withheld> = files.into_par_iter().filter_map(check).collect::<Result<_>>()?;
        steps.retain(|step| {
            !unread.contains_key(&step.path) && withheld.binary_search_by_key(&&step.path, |file| &file.path).is_err()
        });
        stopped.extend(unread.into_iter().map(|(path, outcome)| (path, (Side::Here, outcome))));
        Ok(withheld)
    }

    /// The secrets in a stored version that have not been allowed in this file.
    pub(crate) fn new_findings(&self, path: &RelPath, content: Content) -> Result<Vec<Finding>> {
        let mut findings =
            secrets::scan(self.state.open(content.hash)?, content.size).cannot("check", path.as_str())?;
        if !findings.is_empty() {
            let allowed = self.state.allowed_secrets(path)?;
            findings.retain(|finding| !allowed.contains(&finding.fingerprint));
        }
        Ok(findings)
    }

    /// Accepts the secrets that a file holds now, and returns them. Later ones are held again.
    pub fn allow(&mut self, path: &RelPath) -> Result<Vec<Finding>> {
        let content = self
            .look_at([path.clone()])?
            .file(path)?
            .ok_or_else(|| Error::usage(format!("there is no file {path}")))?;
        let findings = self.new_findings(path, content)?;
        findings.iter().try_for_each(|finding| self.state.allow_secret(path, finding.fingerprint))?;
        self.state.commit()?;
        Ok(findings)
    }
}
