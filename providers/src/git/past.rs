//! Earlier versions, from the branch's commits.

use super::objects::{self, Oid, unexpected};
use super::{Git, process};
use crate::path::nfc;
use crate::{Content, Host, RelPath, Result, Scope, Snapshot};

/// What one commit made of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastVersion {
    pub path: RelPath,
    /// The commit's time, in seconds since 1970.
    pub time: i64,
    /// `None` where the commit deleted the file.
    pub content: Option<Content>,
}

/// Both methods follow a snapshot, and go back along first parents.
impl Git {
    /// Lists the last commit made up to `time`, and lets `read` read from it. `None` if there is
    /// none. Give it a host whose cache keeps nothing.
    pub fn go_back(&mut self, host: Host<'_>, scope: &dyn Scope, time: i64) -> Result<Option<Snapshot>> {
        let Some(tip) = self.tree.tip() else { return Ok(None) };
        let command = self.repo.command(&[
            "rev-list",
            "-1",
            "--first-parent",
            &format!("--min-age={}", time.max(0)),
            &tip.to_string(),
        ]);
        let Some(commit) = Oid::parse(process::run(command, None, None, process::text)?.succeeded()?.trim()) else {
            return Ok(None);
        };
        self.tree.move_to(&self.repo, &commit, &self.location)?;
        self.tree.snapshot(&self.repo, host, scope).map(Some)
    }

    /// The newest versions of a file or of the files in a folder, newest first. Their bytes go to the store.
    pub fn past_versions(
        &self,
        host: Host<'_>,
        scope: &dyn Scope,
        path: &str,
        limit: usize,
    ) -> Result<Vec<PastVersion>> {
        let Some(tip) = self.tree.tip() else { return Ok(Vec::new()) };
        let subfolder = self.location.subfolder();
        let spelled = RelPath::new(path).map(|path| self.tree.spelled(&path)).unwrap_or_default();
        let filter = [subfolder, &spelled].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        let git = |arguments: &[&str]| {
            let mut command = self.repo.command(arguments);
            command.env("GIT_LITERAL_PATHSPECS", "1").arg("--").args(Some(&filter).filter(|filter| !filter.is_empty()));
            command
        };
        let count = format!("--max-count={}", limit.min(1 << 30));
        let commits = process::run(
            git(&["rev-list", "--first-parent", "--timestamp", "--parents", &count, &tip.to_string()]),
            None,
            None,
            process::text,
        )?
        .succeeded()?;
        let commits: Vec<Vec<&str>> = commits
            .lines()
            .map(|line| line.split(' ').take(3).collect())
            .filter(|words: &Vec<_>| words.len() > 1)
            .collect();
        let feed = |input: &mut process::Input<'_>| {
            commits.iter().try_for_each(|words| writeln!(input, "{}", words[1..].join(" ")))
        };
        let changes = process::run(
            git(&["diff-tree", "--stdin", "--root", "-r", "-z", "--no-renames"]),
            None,
            Some(&feed),
            process::text,
        )?
        .succeeded()?;

        let (mut found, mut time, mut commits, mut fields) =
            (Vec::new(), 0, commits.iter(), changes.split_terminator('\0'));
        while let Some(field) = fields.next().filter(|_| found.len() < limit) {
            // A commit's id, then for each file `:MODE MODE BLOB BLOB STATUS` and its path.
            let [_, mode, _, blob, _] = field.split(' ').collect::<Vec<_>>()[..] else {
                time = commits
                    .find(|words| field.starts_with(words[1]))
                    .and_then(|words| words[0].parse().ok())
                    .ok_or_else(|| unexpected(field))?;
                continue;
            };
            let name = nfc(fields
                .next()
                .and_then(|name| name.get(subfolder.len() + usize::from(!subfolder.is_empty())..))
                .unwrap_or_default());
            if let (Ok(path), true) = (
                RelPath::new(&name),
                (mode.starts_with("100") || mode == "000000") && scope.reaches(&name) && scope.takes(&name),
            ) {
                found.push((path, time, Oid::parse(blob).filter(|_| mode != "000000")));
            }
        }
        let mut kept = objects::keep(
            &self.repo,
            host,
            &found.iter().filter_map(|(_, _, blob)| blob.as_ref()).collect::<Vec<_>>(),
        )?
        .into_iter();
        let version = |(path, time, blob): (RelPath, i64, Option<Oid>)| {
            Some(PastVersion { path, time, content: blob.and_then(|_| kept.next()).transpose().ok()? })
        };
        Ok(found.into_iter().filter_map(version).collect())
    }
}
