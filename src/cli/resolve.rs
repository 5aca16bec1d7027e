//! `resolve`: by flags, or one question at a time on a terminal.

use std::io::Write;
use std::process::Command;

use memsync_providers::IoContext;

use super::args::Resolve;
use super::output::{BOLD, Output, PLAIN, Text};
use super::terminal::Terminal;
use super::{Context, recover, report};
use crate::sync::{Choice, ConflictKind, Decision, Question};
use crate::text::count;
use crate::{Error, Frontend, Result, Role, Side};

pub fn run(context: &Context, out: &mut Output, arguments: &Resolve) -> Result<()> {
    let workspace = context.workspace()?;
    let paths: Vec<String> = arguments.paths.iter().map(|path| workspace.locate(path)).collect::<Result<_>>()?;
    let remote = context
        .session(&workspace, false, out, |session, _| session.chosen_remote(arguments.remote.remote.as_deref()))?;
    let flags = [
        (arguments.mine, Choice::Mine),
        (arguments.theirs, Choice::Theirs),
        (arguments.both, Choice::Both),
        (arguments.merge, Choice::Merge),
    ];
    let mut is_left_open = false;
    let decisions = match flags.into_iter().find(|(is_set, _)| *is_set) {
        Some((_, choice)) => {
            let paths = if paths.is_empty() { vec![String::new()] } else { paths };
            paths.into_iter().map(|path| Decision { path, choice: choice.clone(), versions: None }).collect()
        }
        // The lock is not held while a person thinks.
        None => {
            let questions = context.session(&workspace, false, out, |session, _| session.questions(&remote, &paths))?;
            if !arguments.edit && !context.terminal.is_attended() && !questions.is_empty() {
                out.field("open", &questions);
                questions.iter().for_each(|question| show(out.always(), question, remote.address.there()));
                out.always().hint("With no terminal to ask on, add --mine, --theirs, --both, --merge or --edit.");
                out.needs_person(true);
                return Ok(());
            }
            let decisions = decide(&context.terminal, out, &questions, arguments.edit, remote.address.there())?;
            is_left_open = questions
                .iter()
                .filter(|question| question.held.is_none())
                .any(|question| !decisions.iter().any(|decision| decision.path == question.conflict.path.as_str()));
            decisions
        }
    };
    let resolution = if decisions.is_empty() {
        Default::default()
    } else {
        context.session(&workspace, false, out, |session, _| session.resolve(&remote, &decisions))?
    };

    if !resolution.settled.is_empty() {
        let text = out.info().heading(BOLD, format!("Settled {}", count(resolution.settled.len(), "file")));
        for settled in &resolution.settled {
            let how = match settled.choice {
                Choice::Mine => "kept as it is here".into(),
                Choice::Theirs => format!("made as it is {}", remote.address.there()),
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
    } else if resolution.refused.is_empty() {
        out.info().heading(PLAIN, if is_left_open { "Nothing was settled." } else { "Nothing to settle." });
    }
    if recover::refused(out, &resolution.refused) {
        out.always().hint("`memsync diff` shows the versions as they are now.");
    }
    out.needs_person(is_left_open);
    out.fields(&resolution);
    Ok(())
}

fn show(text: &mut Text, question: &Question, there: &str) {
    match &question.held {
        Some(held) => {
            _ = text.part(BOLD, format!("  {}", held.path)).line(format!(
                "   {} {}",
                report::edit_word(&held.edit),
                if held.side == Side::Here { "here" } else { there }
            ))
        }
        None => report::conflict(text, &question.conflict, there),
    }
    report::diff(text, &question.conflict.diff, "    ");
    if question.conflict.diff.is_cut {
        text.line("    … `memsync diff` shows the rest");
    }
}

fn decide(
    terminal: &Terminal,
    out: &mut Output,
    questions: &[Question],
    edits_all: bool,
    there: &str,
) -> Result<Vec<Decision>> {
    let mut decisions = Vec::new();
    for (index, question) in questions.iter().enumerate() {
        let answer = match &question.draft {
            Some(draft) if edits_all => edit(terminal, question, draft).map(|text| Answer::Chose(Choice::Edit(text))),
            None if edits_all && question.held.is_none() => Err(Error::new(
                crate::ErrorKind::NeedsPerson,
                format!("{} has no two UTF-8 texts to edit", question.conflict.path),
            )
            .hint("--mine, --theirs or --both settles it.")),
            None if edits_all => Ok(Answer::Skip),
            _ => {
                let mut text = Text::default();
                show(text.line("").styled(BOLD, format!("{} of {}", index + 1, questions.len())), question, there);
                terminal.show(&text).and_then(|()| ask(terminal, question, there))
            }
        };
        // What was decided so far is applied, whatever ends the questions.
        match answer {
            Ok(Answer::Chose(choice)) => decisions.push(Decision {
                path: question.conflict.path.to_string(),
                choice,
                versions: Some(question.versions),
            }),
            Ok(Answer::Skip) => {}
            Ok(Answer::Quit) => break,
            Err(error) => {
                out.fail(&error);
                if question.draft.is_some() || !edits_all {
                    break;
                }
            }
        }
    }
    Ok(decisions)
}

enum Answer {
    Chose(Choice),
    Skip,
    Quit,
}

fn ask(terminal: &Terminal, question: &Question, there: &str) -> Result<Answer> {
    let conflict = &question.conflict;
    let is_folder = conflict.kind == ConflictKind::FileAndFolder;
    let effect = |version: Option<_>, place: &str| {
        if version.is_none() && !is_folder { "delete the file".into() } else { format!("keep what is {place}") }
    };
    let has_two = question.held.is_none()
        && (is_folder || !conflict.other_versions.is_empty() || conflict.here.and(conflict.there).is_some());
    let options = [
        ("m", "mine", effect(conflict.here, "here"), true),
        (
            "t",
            "theirs",
            if conflict.other_versions.is_empty() {
                effect(conflict.there, there)
            } else {
                "keep the other version".into()
            },
            true,
        ),
        ("b", "both", "keep the other version too, under a new name".into(), has_two),
        ("g", "merge", "keep the edits of both in one file".into(), conflict.merges_cleanly),
        ("e", "edit", "put the two together in your editor".into(), question.draft.is_some()),
        ("s", "skip", "decide later".into(), true),
        ("q", "quit", "apply the choices so far".into(), true),
    ];
    let options: Vec<_> = options.iter().filter(|option| option.3).collect();
    let mut text = Text::default();
    options.iter().for_each(|(key, name, effect, _)| {
        _ = text.part(BOLD, format!("  {key}")).line(format!("  {name:<7} {effect}"))
    });
    terminal.show(&text)?;
    loop {
        let typed = terminal
            .ask(&format!("Your choice [{}]:", options.iter().map(|option| option.0).collect::<Vec<_>>().join("/")))?
            .to_lowercase();
        return Ok(match options.iter().find(|option| option.0 == typed || option.1 == typed).map(|option| option.1) {
            Some("mine") => Answer::Chose(Choice::Mine),
            Some("theirs") => Answer::Chose(Choice::Theirs),
            Some("both") => Answer::Chose(Choice::Both),
            Some("merge") => Answer::Chose(Choice::Merge),
            Some("edit") => {
                Answer::Chose(Choice::Edit(edit(terminal, question, question.draft.as_deref().unwrap_or_default())?))
            }
            Some("skip") => Answer::Skip,
            Some(_) => Answer::Quit,
            None => continue,
        });
    }
}

/// The markers live in a private temporary folder, never in the workspace, where agents would read them.
fn edit(terminal: &Terminal, question: &Question, draft: &str) -> Result<Vec<u8>> {
    let chosen = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
    let usual = if cfg!(windows) { "notepad" } else { r#"$(command -v nano || echo vi)"# };
    let editor = chosen
        .or(terminal.is_attended().then(|| usual.into()))
        .ok_or_else(|| Error::usage("--edit needs a terminal, or an editor in EDITOR"))?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("memsync-").tempdir().cannot("make", "a temporary folder")?;
    // Only harmless characters of the name, which came from a remote, go onto a command line.
    let name: String =
        question.conflict.path.name().chars().map(|c| if c.is_alphanumeric() || c == '.' { c } else { '_' }).collect();
    let file = folder.path().join(name);
    std::fs::File::create_new(&file)
        .and_then(|mut opened| opened.write_all(draft.as_bytes()))
        .cannot("write", &file)?;
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
    if cfg!(windows) {
        command.args(["/C", &editor])
    } else {
        command.args(["-c", &format!("{editor} \"$@\""), "editor"])
    };
    terminal.clear();
    // Standard output is kept for memsync's own answer.
    let status = command.arg(&file).stdout(std::io::stderr()).status().cannot("start", &editor)?;
    if !status.success() {
        return Err(Error::new(
            crate::ErrorKind::NeedsPerson,
            format!("the editor ended with {status}, so {} is not settled", question.conflict.path),
        ));
    }
    std::fs::read(&file).cannot("read", &file)
}
