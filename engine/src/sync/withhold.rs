//! Keeps files with secrets at home, until a person allows them.

use std::collections::HashMap;
use std::io::Read;

use memsync_providers::{Content, Error, ErrorKind, IoContext, MAX_FILE_SIZE, Outcome, RelPath, Result, Store};
use rayon::prelude::*;

use super::link::Link;
use super::observed::Observed;
use super::plan::{Step, Verdict, files_on};
use super::report::Withheld;
use crate::context::Context;
use crate::files::LocalFiles;
use crate::model::{Edit, Side};
use crate::secrets::{self, Finding};
use crate::state::State;

/// So much of a picture or a recording is checked, which finds a text under such a name. The rest is compressed.
const START_OF_MEDIA: u64 = 16 << 10;

/// The steps of a push, sorted by the secret check.
#[derive(Default)]
pub(super) struct Checked<'p> {
    pub may_leave: Vec<&'p Step>,
    pub withheld: Vec<Withheld>,
    /// The files that could not be read, and so not checked.
    pub unread: HashMap<RelPath, Outcome>,
}

/// Checks the names and the very bytes that `steps` would push, which are those in the store.
pub(super) fn check<'p>(link: &mut Link<'_>, mut steps: Vec<&'p Step>) -> Result<Checked<'p>> {
    let Some(screened) = &link.screened else { return Ok(Checked { may_leave: steps, ..Checked::default() }) };
    let needs_scan =
        |step: &&Step| sends_bytes(step) && step.hash(Side::Here).is_some_and(|hash| !screened.is_clean(hash));
    let unscreened: Vec<&Step> = steps.iter().copied().filter(needs_scan).collect();
    let mut unread = link.fetch(Side::Here, &unscreened)?;
    steps.retain(|step| !unread.contains_key(&step.path));

    let (state, to_scan) = (link.context.state, HashMap::<_, _>::from_iter(files_on(&unscreened, Side::Here)));
    let scan = |step: &&Step| new_findings(state, &step.path, sends_name(step), to_scan.get(&step.path).copied());
    let mut withheld = Vec::new();
    for (step, findings) in steps.iter().zip(steps.par_iter().map(scan).collect::<Vec<_>>()) {
        match findings {
            Err(error) if error.kind == ErrorKind::Changed => _ = unread.insert(step.path.clone(), Outcome::Stale),
            findings => withheld.push(Withheld { path: step.path.clone(), findings: findings? }),
        }
    }
    steps.retain(|step| !unread.contains_key(&step.path));
    withheld.retain(|file| !file.findings.is_empty());
    steps.retain(|step| withheld.binary_search_by_key(&&step.path, |file| &file.path).is_err());
    Ok(Checked { may_leave: steps, withheld, unread })
}

/// Whether the name, or the version if one is given, would keep a file home. One that is not stored counts as that.
pub(super) fn holds_secret(link: &Link<'_>, path: &RelPath, content: Option<Content>) -> Result<bool> {
    has_findings(link, path, true, content)
}

/// Whether a push would hold back the file as it is here now.
pub(super) fn stays_home(link: &Link<'_>, observed: &Observed, path: &RelPath) -> Result<bool> {
    let (here, there) = (observed.sides.here.file(path), observed.sides.there.file(path));
    let base = observed.baseline.get(path);
    let is_synced = here == there || here.as_ref().map(|file| &file.hash) == base;
    Ok(!is_synced && has_findings(link, path, base.is_none(), here)?)
}

fn has_findings(link: &Link<'_>, path: &RelPath, checks_name: bool, content: Option<Content>) -> Result<bool> {
    let Some(screened) = &link.screened else { return Ok(false) };
    let (state, to_scan) = (link.context.state, content.filter(|content| !screened.is_clean(content.hash)));
    if let Some(content) = to_scan
        && !state.contents().has(content.hash)?
    {
        return Ok(true);
    }
    Ok(!new_findings(state, path, checks_name, to_scan)?.is_empty())
}

/// The secrets in a file's name and in a stored version of it, but for those that have been allowed.
fn new_findings(state: &State, path: &RelPath, checks_name: bool, content: Option<Content>) -> Result<Vec<Finding>> {
    let mut findings = if checks_name { secrets::scan_path(path) } else { Vec::new() };
    if let Some(content) = content {
        let store = state.contents();
        let start = store.open(content.hash)?.take(if path.is_media() { START_OF_MEDIA } else { MAX_FILE_SIZE });
        findings.extend(secrets::scan(start, content.size).cannot("check", path.as_str())?);
    }
    state.marks().without_allowed(path, findings)
}

/// Accepts the secrets that a file and its name hold now, and returns them. Later ones are held again.
pub(crate) fn allow(context: Context<'_>, path: &RelPath) -> Result<Vec<Finding>> {
    let content = LocalFiles::read(context, [path.clone()])?.file(path)?;
    let content = content.ok_or_else(|| Error::usage(format!("there is no file {path}")))?;
    let findings = new_findings(context.state, path, true, Some(content))?;
    for finding in &findings {
        context.state.marks().allow_secret(path, finding.fingerprint)?;
    }
    context.state.commit()?;
    Ok(findings)
}

/// A rename sends no bytes.
fn sends_bytes(step: &Step) -> bool {
    matches!(step.verdict, Verdict::Carry(_, Edit::New | Edit::Changed))
}

/// The remote already knows the name of a file that is changed or deleted.
fn sends_name(step: &Step) -> bool {
    matches!(step.verdict, Verdict::Carry(_, Edit::New | Edit::Renamed { .. }))
}
