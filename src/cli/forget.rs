//! `forget`.

use memsync_engine::remotes::RemoteInfo;
use memsync_engine::sync::{Forgetting, ForgottenOn};
use memsync_engine::text::count;
use memsync_providers::Result;
use serde_json::json;

use super::args::Forget;
use super::output::{BOLD, Output, PLAIN, RED, Text, YELLOW};
use crate::app::App;
use crate::app::scope::{self, Forgot};
use crate::shell::shell_word;
use crate::wording::with_advice;

pub fn run(app: &App<'_>, out: &mut Output, arguments: &Forget) -> Result<()> {
    let (Forget { paths, remote, yes, dry_run }, again) = (arguments, confirming_command(arguments));
    let (forgetting, is_done) = match scope::forget(app, paths, remote.as_deref(), *yes, *dry_run)? {
        Forgot::Done(forgetting) => (forgetting, true),
        Forgot::Preview(forgetting) => (forgetting, false),
    };
    describe(out.always(), &forgetting, !is_done);
    if is_done {
        out_of_reach(out.always(), &forgetting, &again);
    } else if !arguments.dry_run {
        out.always().heading(PLAIN, "Nothing was changed.").hint(format!("{again} does it. That cannot be undone."));
        out.needs_person(true);
    }
    let mut remotes = Vec::new();
    for (remote, result) in &forgetting.remotes {
        match result {
            Ok(done) => remotes
                .push(json!({ "remote": remote, "removed": done, "commits_remain": commits_remain(remote, done) })),
            Err(error) => {
                out.fail(error);
                remotes.push(json!({ "remote": remote, "error": with_advice(error) }));
            }
        }
    }
    out.field("done", is_done);
    out.field("paths", &forgetting.paths);
    out.field("earlier_names", &forgetting.earlier_names);
    out.field("places", remotes);
    Ok(())
}

/// The same command with `--yes`, in backticks.
fn confirming_command(Forget { paths, remote, .. }: &Forget) -> String {
    let mut words = vec!["memsync forget --yes".to_owned()];
    words.extend(remote.as_deref().map(|name| format!("--remote {}", shell_word(name))));
    words.extend(paths.iter().any(|path| path.starts_with('-')).then(|| "--".into()));
    words.extend(paths.iter().map(|path| shell_word(path)));
    format!("`{}`", words.join(" "))
}

fn commits_remain(remote: &RemoteInfo, done: &ForgottenOn) -> bool {
    remote.kind.keeps_commits && done.files.len() + done.versions > 0
}

pub fn describe(text: &mut Text, forgetting: &Forgetting, is_preview: bool) {
    let (taken, excluded) = if is_preview { ("Would take", "would be") } else { ("Took", "is") };
    text.line(format!("{} {excluded} excluded from now on. What is here stays.", forgetting.paths.join(", ")));
    if !forgetting.earlier_names.is_empty() {
        text.line("Its versions under earlier names go too:");
        text.list(forgetting.earlier_names.iter().map(ToString::to_string), 10);
    }
    for (RemoteInfo { address, kind, .. }, result) in &forgetting.remotes {
        let Ok(ForgottenOn { files, versions, left, .. }) = result else {
            text.heading(RED.bold(), format!("{address} may keep it, since it could not be cleared now."));
            continue;
        };
        let (number, versions) = (count(files.len(), "file"), count(*versions, "version"));
        let history = if kind.keeps_commits {
            format!("the records of {versions}")
        } else {
            format!("{versions} in its history")
        };
        text.heading(BOLD, format!("{taken} off {address}: {number}, and {history}"))
            .list(files.iter().map(ToString::to_string), if is_preview { usize::MAX } else { 10 });
        if !left.is_empty() {
            text.styled(YELLOW, "These were never synced, and stay there unless you name them:")
                .list(left.iter().map(ToString::to_string), 10);
        }
    }
}

fn out_of_reach(text: &mut Text, forgetting: &Forgetting, again: &str) {
    text.heading(YELLOW.bold(), "What memsync cannot reach");
    for (remote, result) in &forgetting.remotes {
        let address = &remote.address;
        let Ok(done) = result else {
            text.line(format!("  {address}, for the reason below. Once that is mended, run {again} again."));
            continue;
        };
        if commits_remain(remote, done) {
            text.line(format!(
                "  The earlier commits of {address}, which still have the text. Rewrite the branch without it, with a \
                 tool such as git filter-repo, and then run `memsync remote reset {}` on each machine.",
                remote.name
            ));
        }
        if !done.is_shared {
            text.line(format!(
                "  The other machines that use {address}, which did not take the rule. Run `forget` on each."
            ));
        }
        if remote.kind.is_disk {
            text.line(format!(
                "  Any snapshots or trash that a disk or a cloud service keeps of {address}. Empty them there."
            ));
        }
    }
    text.line(
        "  Your other machines. They keep their copy until you confirm its deletion there, and never send it again. \
         If one has a remote of its own, run `forget` there too.",
    );
    text.line(
        "  Each machine's own history, in its .memsync folder. If the file held a password or a key, change that.",
    );
}
