//! `remote add`, `list`, `remove` and `reset`.

use super::Context;
use super::args::RemoteCommand;
use super::output::{BOLD, Output, PLAIN, RED, Text};
use crate::text::shell_word;
use crate::time::{ago, local};
use crate::{RemoteInfo, Result, Role, Workspace};

pub fn run(context: &Context, out: &mut Output, command: RemoteCommand) -> Result<()> {
    let workspace = if matches!(command, RemoteCommand::Add { .. }) {
        Workspace::nearest_or_here(&context.folder)?
    } else {
        context.workspace()?
    };
    context.session(&workspace, false, out, |session, out| {
        match &command {
            RemoteCommand::Add { name, address, only, mailbox } => {
                let only = only.iter().map(|pattern| workspace.locate_pattern(pattern)).collect::<Result<_>>()?;
                let remote = session.add_remote(name, address, only, *mailbox)?;
                let push = if remote.role == Role::Backup { format!("`memsync push {name}` or `memsync push --all`") } else { "`memsync push`".into() };
                out.info().line(format!("Added {name} as {}: {}", role_words(remote.role), remote.address)).hint(format!("{push} sends to it."));
            }
            RemoteCommand::Remove { name } => {
                session.remove_remote(name)?;
                out.info().line("Removed the remote. Its files are still there, and yours are still here.");
            }
            RemoteCommand::Reset { name } => {
                let remote = session.reset_remote(name)?;
                out.info().line(format!("{} now counts as a new remote. Files that only one side has will be copied, and files that differ are conflicts.", remote.address));
                out.info().hint(format!("`memsync sync {} --dry-run` shows what that means here.", remote.name));
            }
            RemoteCommand::List => {}
        }
        let remotes: Vec<_> = session.remotes()?.iter().map(|remote| session.describe(remote)).collect::<Result<_>>()?;
        if matches!(command, RemoteCommand::List) {
            list(out.always(), &remotes);
        }
        out.field("remotes", &remotes);
        Ok(())
    })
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

/// After a first push: how to reach these notes again.
pub fn explain_new(text: &mut Text, remote: &RemoteInfo) -> Result<()> {
    match remote.role {
        Role::Default => text.heading(PLAIN, "From now on `memsync push` is enough."),
        Role::Backup => text.heading(
            PLAIN,
            format!("Saved as the backup {0}: `memsync push {0}` or `memsync push --all` updates it.", remote.name),
        ),
        Role::Mailbox => return Ok(()),
    };
    let pull = format!("memsync pull {}", shell_word(&remote.address));
    let Some(id) = &remote.folder_id else {
        text.line(format!("On another machine, in an empty folder: {pull}"));
        return Ok(());
    };
    text.heading(BOLD, "Keep this for a second or a replacement machine:");
    text.line(format!("  Address        {}", remote.address)).line(format!("  Folder id      {id}"));
    text.line(format!("  Cloud project  {}", crate::account::project()?.unwrap_or_default()));
    text.line("There, sign in with the same Google account and a client of the same Cloud project:");
    text.line("  memsync login")
        .line(format!("  {pull}"))
        .line(format!("If the folder has been renamed or moved: memsync pull drive-id:{id}"));
    Ok(())
}
