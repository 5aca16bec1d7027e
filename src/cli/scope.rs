//! `include` and `exclude`.

use memsync_engine::exclusions::Exclusion;
use memsync_engine::text::count;
use memsync_providers::Result;

use super::args::{Exclude, Scope};
use super::output::{Output, Text, YELLOW};
use crate::Workspace;
use crate::app::App;
use crate::app::scope::{self, Excluded, ScopeChange};
use crate::shell::shell_word;

fn change_of(Scope { patterns, remove, dry_run }: Scope) -> ScopeChange {
    ScopeChange { patterns, remove, dry_run }
}

fn quoted(patterns: &[String]) -> String {
    format!("`{}`", patterns.join("`, `"))
}

pub fn include(app: &App<'_>, out: &mut Output, arguments: Scope) -> Result<()> {
    let change = change_of(arguments);
    let included = scope::include(app, &change)?;
    let (added, removed) = (quoted(&included.added), quoted(&included.removed));
    if change.patterns.is_empty() {
        if included.include.is_empty() {
            out.info().line("Nothing is included yet.").hint("`memsync include PATTERN` adds files.");
        }
        for pattern in &included.include {
            out.always().line(pattern);
        }
    } else if change.remove {
        let verb = if change.dry_run { "would no longer include" } else { "no longer includes" };
        out.info().line(format!("This folder {verb} {removed}. Files stay where they are, here and on the remotes."));
    } else if change.dry_run {
        out.info().line(format!("This folder would also sync what matches {added}."));
    } else {
        out.info()
            .line(format!("From now on, this folder also syncs what matches {added}."))
            .hint("`memsync sync` carries such files. Run the same `include` on each machine that should get them.");
    }
    out.fields(included);
    Ok(())
}

pub fn exclude(app: &App<'_>, out: &mut Output, Exclude { scope, remote, here }: Exclude) -> Result<()> {
    let change = change_of(scope);
    let excluded = scope::exclude(app, &change, remote.as_deref(), here)?;
    let place = remote.as_deref().unwrap_or("every remote");
    if change.patterns.is_empty() {
        list(out, &excluded.exclusions);
    } else if change.remove {
        let verb = if change.dry_run { "would be" } else { "is" };
        let place = remote.map(|name| format!(" for {name}")).unwrap_or_default();
        out.info()
            .line(format!("The exclusion of {} {verb} lifted{place} on this machine.", quoted(&excluded.removed)))
            .hint("Run the same command on each machine that should send such files.");
    } else {
        let verb = if change.dry_run { "would stay" } else { "stays" };
        out.info().line(format!("What matches {} {verb} off {place}.", quoted(&excluded.added)));
        match &excluded.told[..] {
            _ if here => out.info().line("That holds for this machine only."),
            [] => out.info().line("A push tells the other machines, which then send no new file that matches."),
            told => out.info().line(format!(
                "The other machines hear of it through {}, and then send no new file that matches.",
                told.join(" and ")
            )),
        };
        still_there(out.always(), &excluded, remote.as_deref(), &Workspace::nearest_or_here(app.folder())?);
    }
    out.fields(excluded);
    Ok(())
}

fn still_there(text: &mut Text, excluded: &Excluded, remote: Option<&str>, workspace: &Workspace) {
    let Some(first) = excluded.still_there.first() else { return };
    let option = remote.map(|name| format!(" --remote {}", shell_word(name))).unwrap_or_default();
    let (path, place) = (shell_word(&workspace.typed(first)), remote.unwrap_or("every remote"));
    text.heading(YELLOW, format!("Sent earlier, and still there: {}", count(excluded.still_there.len(), "file")))
        .list(excluded.still_there.iter().cloned(), 10)
        .hint(format!("`memsync forget {path}{option}` takes a file or a folder off {place}."));
}

fn list(out: &mut Output, exclusions: &[Exclusion]) {
    if exclusions.is_empty() {
        out.info().line("Nothing is excluded, apart from what ignore files match.");
        out.info().hint("`memsync exclude PATTERN` keeps files home.");
    }
    for exclusion in exclusions {
        out.always().line(describe(exclusion));
    }
}

pub fn describe(Exclusion { machine, pattern, remote, here_only, forgotten }: &Exclusion) -> String {
    let who = match machine {
        Some(machine) => format!(", as {machine} asked"),
        None if *here_only => ", on this machine only".into(),
        None => String::new(),
    };
    let verb = if *forgotten { "was forgotten, and stays" } else { "stays" };
    let pattern = pattern.as_deref().unwrap_or("(names that travel only as hashes)");
    format!("{pattern}   {verb} off {}{who}", remote.as_deref().unwrap_or("every remote"))
}
