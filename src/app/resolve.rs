//! Settling conflicts and held deletions: all at once, or by one call to ask and one for each answer.
//!
//! `remote` is a saved name; by default it is the default remote.

use memsync_engine::model::Role;
use memsync_engine::remotes::{Remote, RemoteInfo};
use memsync_engine::resolve::{Choice, Decision, Question, Resolution, Resolver};
use memsync_engine::session::Access;
use memsync_providers::Result;

use super::App;

/// What is open in `paths`, or everywhere if there are none. It then counts as shown.
pub fn questions(app: &App<'_>, remote: Option<&str>, paths: &[String]) -> Result<(Remote, Vec<Question>)> {
    let paths = app.workspace()?.locate_all(paths)?;
    with_resolver(app, remote, |resolver| resolver.questions(&paths))
}

/// Applies one answer to each of `questions` whose versions have not moved since.
pub fn answer(app: &App<'_>, remote: &Remote, questions: &[&Question], choice: &Choice) -> Result<Resolution> {
    let decide = |question: &&Question| Decision {
        path: question.conflict.path.to_string(),
        choice: choice.clone(),
        versions: Some(question.versions),
    };
    let decisions: Vec<Decision> = questions.iter().map(decide).collect();
    with_resolver(app, Some(&remote.name), |resolver| resolver.resolve(&decisions)).map(|(_, resolution)| resolution)
}

/// Makes one choice for all that is open in `paths`. With no paths it is for every conflict, and no held deletion.
pub fn choose(app: &App<'_>, remote: Option<&str>, paths: &[String], choice: &Choice) -> Result<(Remote, Resolution)> {
    let decide = |path| Decision { path, choice: choice.clone(), versions: None };
    let decisions: Vec<Decision> = app.workspace()?.locate_all(paths)?.into_iter().map(decide).collect();
    with_resolver(app, remote, |resolver| {
        if decisions.is_empty() { resolver.resolve_conflicts(choice.clone()) } else { resolver.resolve(&decisions) }
    })
}

/// The remotes but the default one that had conflicts when they were last compared.
pub fn others_with_conflicts(app: &App<'_>) -> Result<Vec<RemoteInfo>> {
    let mut remotes = app.with_session(Access::Read, &app.workspace()?, |session| session.remotes().describe_all())?;
    remotes.retain(|remote| remote.role != Role::Default && remote.conflicts > 0);
    Ok(remotes)
}

fn with_resolver<T>(
    app: &App<'_>,
    remote: Option<&str>,
    work: impl FnMut(Resolver<'_>) -> Result<T>,
) -> Result<(Remote, T)> {
    app.with_session(Access::Write, &app.workspace()?, |session| {
        let remote = session.remotes().chosen(remote)?;
        let value = session.resolver(&remote, work)?;
        Ok((remote, value))
    })
}
