//! `init`, `create`, `checkpoint`, `resume`, `validate` and `scope`.

use clap::Subcommand;

use super::output::{BOLD, Output, PLAIN, RED, Text, YELLOW};
use super::{Context, report, sync};
use crate::memory::{self, Checkpoint, Created, DEFAULT_BUDGET, Layout, Level, Project, ProjectKind, Summary};
use crate::sync::{Direction, Options};
use crate::text::{count, name_of};
use crate::{Patterns, Result, Workspace};

const REPLACED: &str =
    "The state and the next step were replaced, hand-written lines too. `memsync log HANDOFF.md` has the earlier text.";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start a project memory in this folder
    Init {
        /// [default: the one that is here in part, or else projects]
        #[arg(long)]
        layout: Option<Layout>,
        /// The handoff's project name [default: the folder's]
        #[arg(long)]
        name: Option<String>,
        /// What the handoff covers
        #[arg(long, value_enum, default_value_t)]
        kind: ProjectKind,
    },
    /// Add a project to the index
    Create {
        /// Its short name, such as web-shop
        slug: String,
        /// Its full name
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        title: String,
        /// What it is to achieve
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        objective: String,
    },
    /// Record where a project stands and what comes next
    Checkpoint {
        /// The project, if there are several
        slug: Option<String>,
        #[command(flatten)]
        checkpoint: Checkpoint,
        /// Check everything, and change nothing
        #[arg(short = 'n', long)]
        dry_run: bool,
        /// Then push this project, and nothing else
        #[arg(long)]
        push: bool,
        #[command(flatten)]
        remote: super::args::RemoteChoice,
    },
    /// Print the context for a fresh conversation
    Resume {
        /// The project, if there are several
        slug: Option<String>,
        /// The most characters to print
        #[arg(long, value_name = "CHARS", default_value_t = DEFAULT_BUDGET)]
        budget: usize,
    },
    /// Check the memory's files, links and sizes, and look for secrets
    Validate {
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
    },
    /// Say which memory a path belongs to
    Scope {
        /// A file or a folder [default: this folder]
        path: Option<String>,
    },
}

pub fn run(context: &Context, out: &mut Output, command: Command) -> Result<()> {
    let here = Workspace::nearest_or_here(&context.folder)?;
    match command {
        Command::Init { layout, name, kind } => {
            let created =
                context.session(&here, false, out, |session, _| session.init(layout, name.as_deref(), kind))?;
            let next = if created.layout == Layout::Projects {
                "`memsync create SLUG --title … --objective …` adds a project."
            } else {
                "Fill in the two files; `memsync checkpoint --state … --next …` keeps the handoff current."
            };
            show_created(out, &created, next);
        }
        Command::Create { slug, title, objective } => {
            let created = context
                .session(&memory::holder(&here), false, out, |session, _| session.create(&slug, &title, &objective))?;
            show_created(
                out,
                &created,
                &format!("`memsync checkpoint {slug} --state … --next …` records where it stands."),
            );
        }
        Command::Checkpoint { slug, checkpoint, dry_run, push, remote } => {
            let is_first = slug.is_none() && !dry_run && here.checkout().is_some() && memory::start_if_none(&here)?;
            let project = Project::find(&here, slug.as_deref())?;
            context.session(project.workspace(), dry_run, out, |session, out| {
                let remote = push.then(|| session.chosen_remote(remote.remote.as_deref())).transpose()?;
                let recorded = session.checkpoint(&project, &checkpoint)?;
                let text = out.info().heading(
                    BOLD,
                    format!(
                        "{} a checkpoint of {}",
                        if dry_run { "Would record" } else { "Recorded" },
                        recorded.project
                    ),
                );
                report::list(text, recorded.changed.iter().map(ToString::to_string), usize::MAX);
                recorded.code.iter().for_each(|code| _ = text.line(format!("Code: {}", code.recorded())));
                text.line(format!(
                    "State SHA-256: {}",
                    if dry_run { recorded.previous_sha256 } else { recorded.sha256 }
                ));
                if recorded.layout == Layout::Handoff && !dry_run && !is_first {
                    out.info().hint(REPLACED);
                }
                out.fields(&recorded);
                let Some(remote) = remote.filter(|_| !dry_run) else { return Ok(()) };
                let options =
                    Options { only: Patterns::paths(project.paths()?), delete: Some(false), ..Options::default() };
                sync::for_each_remote(session, out, &[remote], Some(Direction::Push), |session, _, remote| {
                    session.push(remote, &options)
                })
            })?;
        }
        Command::Resume { slug, budget } => {
            let resumed = Project::find(&here, slug.as_deref())?.resume(budget)?;
            out.always().part(PLAIN, &resumed.text);
            out.fields(&resumed);
        }
        Command::Validate { strict } => validate(out, &here, strict)?,
        Command::Scope { path } => {
            let scope = memory::scope(
                &path.map_or(Ok(here.current().into()), |path| crate::address::absolute(&path, here.current()))?,
            )?;
            out.always()
                .part(if scope.ok { BOLD } else { RED.bold() }, name_of(scope.status))
                .line(format!(": {}", scope.reason));
            scope.hint().into_iter().for_each(|hint| _ = out.always().hint(hint));
            out.needs_person(!scope.ok);
            out.fields(&scope);
        }
    }
    Ok(())
}

fn show_created(out: &mut Output, created: &Created, next: &str) {
    for (files, heading) in [(&created.written, "Wrote"), (&created.existing, "Kept, as found,")]
        .into_iter()
        .filter(|(files, _)| !files.is_empty())
    {
        report::list(
            out.info().heading(BOLD, format!("{heading} {}", count(files.len(), "file"))),
            files.iter().map(ToString::to_string),
            usize::MAX,
        );
    }
    out.info().hint(next);
    out.fields(created);
}

fn validate(out: &mut Output, here: &Workspace, strict: bool) -> Result<()> {
    let problems = memory::validate(here)?;
    let errors = problems.iter().filter(|problem| problem.level == Level::Error).count();
    let fails = errors > 0 || (strict && !problems.is_empty());
    for problem in &problems {
        let (text, style) = if problem.level == Level::Error {
            (out.always(), RED)
        } else {
            (if strict { out.always() } else { out.info() }, YELLOW)
        };
        text.part(PLAIN, format!("{}:{}: ", problem.file, problem.line))
            .part(style, name_of(problem.level))
            .line(format!(": {}", problem.message));
    }
    let summary = format!(
        "{}: {}, {}.",
        if fails { "Not valid" } else { "Valid" },
        count(errors, "error"),
        count(problems.len() - errors, "warning")
    );
    if fails { out.always() } else { out.info() }.styled(BOLD, summary);
    out.needs_person(fails);
    out.field("ok", !fails);
    out.field("problems", &problems);
    Ok(())
}

pub fn list(text: &mut Text, projects: &[Summary]) {
    if !projects.is_empty() {
        let line = |project: &Summary| {
            format!(
                "{}   {}",
                project.name,
                project
                    .last_checkpoint
                    .as_ref()
                    .map_or("no checkpoint yet".into(), |time| format!("last checkpoint {time}"))
            )
        };
        report::list(text.heading(BOLD, "Projects"), projects.iter().map(line), usize::MAX);
    }
}
