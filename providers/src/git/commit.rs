//! Turns a batch of changes into one commit, with one `git fast-import`.

use std::io;

use super::objects::{ItemKind, Oid, unexpected};
use super::records::Draft;
use super::repo::Repo;
use super::tree::Tree;
use super::{COMMITTER, process};
use crate::{Change, Host, RelPath, Result};

pub(super) struct NewCommit {
    pub commit: Oid,
    /// One for each file that is written, in order.
    pub blobs: Vec<Oid>,
}

impl NewCommit {
    /// From the ids of the blobs and then the commit. `None` if there are none.
    fn of(mut ids: Vec<Oid>) -> Option<NewCommit> {
        Some(NewCommit { commit: ids.pop()?, blobs: ids })
    }
}

/// What a commit says besides its changes.
pub(super) struct Description<'a> {
    pub message: &'a str,
    pub author: &'a str,
    pub records: Option<Draft<'a>>,
}

/// Returns the branch's commit, and that of the records if there is one.
pub(super) fn make(
    repo: &Repo,
    host: Host<'_>,
    tree: &Tree,
    prefix: &str,
    changes: &[&Change],
    Description { message, author, records }: Description<'_>,
) -> Result<(NewCommit, Option<NewCommit>)> {
    // A `RelPath` has no control characters, which leaves these two to escape.
    let quoted = |path: &RelPath| {
        let whole = format!("{prefix}{}", tree.spelled(path));
        format!("\"{}\"", whole.replace('\\', "\\\\").replace('"', "\\\""))
    };
    let feed = |input: &mut process::Input<'_>| -> io::Result<()> {
        // Without the closing `done`, a stream that was cut short makes no commit.
        writeln!(input, "feature done")?;
        let (mut mark, mut commands) = (0, String::new());
        for change in changes {
            let path = quoted(change.path());
            commands += &match change {
                Change::Write { content, .. } => {
                    (host.tick)();
                    mark += 1;
                    writeln!(input, "blob\nmark :{mark}\ndata {}", content.size)?;
                    io::copy(&mut host.store.open(content.hash)?, input)?;
                    let is_executable = tree.kind_to_write(host, change.path()) == ItemKind::Executable;
                    format!("M {} :{mark} {path}\n", if is_executable { 755 } else { 644 })
                }
                Change::Move { from, .. } => format!("R {} {path}\n", quoted(from)),
                Change::Delete { .. } => format!("D {path}\n"),
                Change::Dismiss { .. } => continue,
            };
        }
        let message = message.replace('\0', " ");
        writeln!(input, "commit refs/heads/outgoing\nmark :{}", mark + 1)?;
        writeln!(input, "author {author} <memsync@localhost> now")?;
        writeln!(input, "committer {COMMITTER} <memsync@localhost> now\ndata {}\n{message}\n", message.len() + 1)?;
        if let Some(parent) = tree.tip() {
            writeln!(input, "from {parent}")?;
        }
        writeln!(input, "{commands}")?;
        let last = records.as_ref().map_or(Ok(mark + 1), |records| records.write(input, mark + 1))?;
        finish(input, last)
    };
    let mut ids = import(repo, host, &feed)?;
    let writes = changes.iter().filter(|change| matches!(change, Change::Write { .. })).count();
    let records = NewCommit::of(ids.split_off(ids.len().min(writes + 1)));
    Ok((NewCommit::of(ids).ok_or_else(|| unexpected(""))?, records))
}

/// Makes a commit of the records, and none for the branch.
pub(super) fn make_records(repo: &Repo, host: Host<'_>, records: &Draft<'_>) -> Result<NewCommit> {
    let feed = |input: &mut process::Input<'_>| -> io::Result<()> {
        writeln!(input, "feature done")?;
        let last = records.write(input, 0)?;
        finish(input, last)
    };
    NewCommit::of(import(repo, host, &feed)?).ok_or_else(|| unexpected(""))
}

/// Asks for the id of each mark, and ends the stream.
fn finish(input: &mut process::Input<'_>, last_mark: usize) -> io::Result<()> {
    (1..=last_mark).try_for_each(|mark| writeln!(input, "get-mark :{mark}"))?;
    writeln!(input, "done")
}

/// Returns the ids that the stream asks for.
fn import(
    repo: &Repo,
    host: Host<'_>,
    feed: &(dyn Fn(&mut process::Input<'_>) -> io::Result<()> + Sync),
) -> Result<Vec<Oid>> {
    // `--force` concerns only the private branches, which may hold a commit that lost a race.
    let command = repo.command(&["fast-import", "--quiet", "--force", "--depth=0", "--date-format=now"]);
    let output = process::run(host, command, Some(feed), process::text)?.succeeded()?;
    output.lines().map(|line| Oid::parse(line).ok_or_else(|| unexpected(&output))).collect()
}
