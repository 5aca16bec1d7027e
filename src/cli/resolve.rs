//! `resolve`: by flags, or one question at a time on a terminal.

use memsync_engine::remotes::Remote;
use memsync_engine::text::count;

use super::args::Resolve;
use super::interview::{Interview, diff_command, show};
use super::output::{BOLD, Output, PLAIN};
use super::terminal::Terminal;
use super::{history, report, runs};
use crate::app::{App, resolve};
use crate::sync::{Choice, Resolution};
use crate::{Frontend, Result, Role, Side};

pub fn run(app: &App<'_>, terminal: &Terminal, out: &mut Output, arguments: &Resolve) -> Result<()> {
    let others = if arguments.remote.remote.is_none() { resolve::others_with_conflicts(app)? } else { Vec::new() };
    let result = settle(app, terminal, out, arguments, !others.is_empty());
    others.iter().for_each(|remote| runs::open_conflicts(out.always(), remote));
    result
}

/// `has_others` if another remote has conflicts.
fn settle(app: &App<'_>, terminal: &Terminal, out: &mut Output, arguments: &Resolve, has_others: bool) -> Result<()> {
    let (name, paths) = (arguments.remote.remote.as_deref(), &arguments.paths);
    let flags = [
        (arguments.mine, Choice::Mine),
        (arguments.theirs, Choice::Theirs),
        (arguments.both, Choice::Both),
        (arguments.merge, Choice::Merge),
    ];
    if let Some((_, choice)) = flags.iter().find(|(is_set, _)| *is_set) {
        let (remote, resolution) = resolve::choose(app, name, paths, choice)?;
        show_resolution(out, &remote, &resolution, false, has_others);
        return Ok(());
    }

    let (remote, questions) = resolve::questions(app, name, paths)?;
    if !arguments.edit && !terminal.is_attended() && !questions.is_empty() {
        for question in &questions {
            show(out.always(), question, &remote);
        }
        out.always().hint(
            "With no terminal to ask on, add --mine to keep what is here, --theirs for the other version, --both or \
             --merge. A held deletion also needs its path.",
        );
        out.field("open", &questions);
        out.needs_person(true);
        return Ok(());
    }

    let (resolution, is_left_open) = Interview::new(app, terminal, &remote, arguments.edit).hold(&questions, out);
    show_resolution(out, &remote, &resolution, is_left_open, has_others);
    Ok(())
}

fn show_resolution(out: &mut Output, remote: &Remote, resolution: &Resolution, is_left_open: bool, has_others: bool) {
    let there = remote.address.kind().there;
    if !resolution.settled.is_empty() {
        let text = out.info().heading(BOLD, format!("Settled {}", count(resolution.settled.len(), "file")));
        for settled in &resolution.settled {
            let how = match settled.choice {
                _ if settled.deletes == Some(Side::Here) => format!("deleted here, as it is {there}"),
                _ if settled.deletes.is_some() => format!("will be deleted {there} by the next push"),
                Choice::Mine => "kept as it is here".into(),
                Choice::Theirs => format!("made as it is {there}"),
                Choice::Both if settled.copies.is_empty() => "kept".into(),
                Choice::Both => format!(
                    "both kept; see {}",
                    settled.copies.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
                ),
                Choice::Merge => "merged".into(),
                Choice::Edit(_) => "as you edited it".to_owned(),
            };
            let versions: Vec<_> = settled.in_history.iter().map(crate::Hash::short).collect();
            text.line(format!(
                "  {}   {how}{}",
                settled.path,
                if versions.is_empty() { String::new() } else { format!(" (in history: {})", versions.join(", ")) }
            ));
        }
        let name = if remote.role == Role::Default { String::new() } else { format!(" {}", remote.name) };
        text.hint(format!("`memsync push{name}` brings the other side in step; `memsync undo` takes this back."));
    } else if resolution.refused.is_empty() && has_others && !is_left_open {
        out.info().heading(PLAIN, format!("Nothing to settle with {}.", remote.address));
    } else if resolution.refused.is_empty() {
        out.info().heading(PLAIN, if is_left_open { "Nothing was settled." } else { "Nothing to settle." });
    }
    if history::refused(out, &resolution.refused) {
        out.always().hint(format!("{} shows the versions as they are now.", diff_command(remote)));
    }
    if !resolution.held.is_empty() {
        report::held_list(out.always(), &resolution.held, there, usize::MAX);
        out.always().hint("With no path, a choice settles only conflicts. Name a file or a folder to settle these.");
    }
    out.needs_person(is_left_open);
    out.fields(resolution);
}
