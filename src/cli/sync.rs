//! `push`, `pull`, `sync` and `allow`.

use memsync_engine::secrets::mask_path;
use memsync_engine::text::count;
use memsync_providers::Result;

use super::output::{Output, PLAIN};
use super::{report, runs};
use crate::app::App;
use crate::app::transfer::{self, TransferRequest};
use crate::desktop;

pub fn transfer(app: &App<'_>, out: &mut Output, request: &TransferRequest, notifies: bool) -> Result<()> {
    let runs = transfer::transfer(app, request);
    if notifies && !request.dry_run {
        runs.iter().flatten().for_each(desktop::notify_of_news);
        desktop::notify_once(app.folder(), runs.as_ref().err());
    }
    runs::write(app, out, &runs?, Some(request.direction))
}

pub fn allow(app: &App<'_>, out: &mut Output, paths: &[String]) -> Result<()> {
    let mut allowed = Vec::new();
    for path in paths {
        let file = transfer::allow(app, path)?;
        let (findings, name) = (count(file.findings.len(), "finding"), mask_path(&file.path));
        let text = out.info().heading(PLAIN, format!("Allowed {findings} in {name}. Any new one will be held again."));
        report::findings(text, &file.path, &file.findings);
        allowed.push(file);
    }
    out.field("allowed", allowed);
    Ok(())
}
