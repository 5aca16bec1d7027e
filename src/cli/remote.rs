//! `remote add`, `list`, `default`, `remove` and `reset`.

use memsync_engine::model::Role;
use memsync_engine::remotes::RemoteInfo;
use memsync_engine::time::{ago, local};
use memsync_providers::Result;

use super::args::RemoteCommand;
use super::output::{BOLD, Output, PLAIN, RED, Text};
use crate::app::App;
use crate::app::remotes::{self, Changed};

pub fn run(app: &App<'_>, out: &mut Output, command: RemoteCommand) -> Result<()> {
    let remotes = match command {
        RemoteCommand::Add { name, address, only, mailbox } => {
            let Changed { value: remote, remotes } = remotes::add(app, &name, &address, &only, mailbox)?;
            let text = out.info().line(format!("Added {name} as {}: {}", role_words(remote.role), remote.address));
            match remote.role {
                Role::Backup => text.hint(format!("`memsync push {name}` or `memsync push --all` sends to it.")),
                _ => text.hint("`memsync push` sends to it."),
            };
            remotes
        }
        RemoteCommand::Default { name } => {
            let Changed { value: remote, remotes } = remotes::set_default(app, &name)?;
            out.info().line(format!("From now on a bare push or pull uses {}.", remote.address));
            remotes
        }
        RemoteCommand::Remove { name } => {
            let changed = remotes::remove(app, &name)?;
            out.info().line("Removed the remote. Its files are still there, and yours are still here.");
            changed.remotes
        }
        RemoteCommand::Reset { name } => {
            let Changed { value: remote, remotes } = remotes::reset(app, &name)?;
            out.info().line(format!("{} now counts as a new remote.", remote.address));
            out.info().line("Files that only one side has will be copied, and files that differ are conflicts.");
            out.info().line("What it once had and no longer has is named first, in case it was removed on purpose.");
            out.info().hint(format!("`memsync sync {} --dry-run` shows what that means here.", remote.name));
            remotes
        }
        RemoteCommand::List => {
            let remotes = remotes::list(app)?;
            list(out.always(), &remotes);
            remotes
        }
    };
    out.field("remotes", &remotes);
    Ok(())
}

fn role_words(role: Role) -> &'static str {
    match role {
        Role::Default => "the default remote",
        Role::Backup => "a backup",
        Role::Mailbox => "a mailbox",
    }
}

pub fn list(text: &mut Text, remotes: &[RemoteInfo]) {
    if remotes.is_empty() {
        text.heading(PLAIN, "This workspace has no remote yet.").hint("`memsync push ADDRESS` adds one.");
        return;
    }
    text.heading(BOLD, "Remotes");
    for remote in remotes {
        let only =
            if remote.only.is_empty() { String::new() } else { format!(", only for {}", remote.only.join(", ")) };
        text.line(format!("  {}   {}   {}{only}", remote.name, remote.address, role_words(remote.role)));
        let when = |time| format!("{} ({})", ago(time), local(time));
        text.line(format!("    last success: {}", remote.health.last_success.map_or("never".into(), when)));
        if let Some((time, cause)) = remote.health.last_failure.zip(remote.health.failure.as_ref()) {
            text.styled(
                if remote.health.is_failing() { RED } else { PLAIN },
                format!("    last failure: {}: {cause}", when(time)),
            );
        }
    }
}
