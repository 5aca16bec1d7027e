//! Which changes can go into a commit on top of the listed tree.

use std::collections::HashSet;
use std::io;

use super::filters::{self, FILE_NAME};
use super::repo::Repo;
use super::tree::Tree;
use crate::{Change, Content, ErrorKind, Hash, Host, IoContext, MAX_FILE_SIZE, Obstacle, Outcome, RelPath, Result};

pub(super) struct ChangeChecker<'a> {
    pub host: Host<'a>,
    pub repo: &'a Repo,
    pub tree: &'a Tree,
    /// What the paths start with in Git.
    pub prefix: &'a str,
    /// Paths that count as no longer being in the way.
    pub vacated: HashSet<&'a str>,
}

impl ChangeChecker<'_> {
    /// Answers each change in order.
    pub fn check(&self, changes: &[Change]) -> Result<Vec<Outcome>> {
        let mut outcomes: Vec<_> = changes.iter().map(|change| self.check_place(change)).collect();
        let (mut numbers, mut paths) = (Vec::new(), Vec::new());
        for (number, change) in changes.iter().enumerate() {
            if self.may_change_filters(change)? {
                let why = "it could change which files go through a Git filter; change it with Git";
                outcomes[number] = Outcome::Failed(Obstacle::Unwritable(why.into()));
            } else if !self.tree.filters().is_empty() {
                for path in paths_of(change) {
                    numbers.push(number);
                    paths.push(format!("{}{}", self.prefix, self.tree.spelled(path)));
                }
            }
        }
        for (number, filter) in numbers.into_iter().zip(self.tree.filters().of(self.host, self.repo, &paths)?) {
            if let Some(filter) = filter {
                outcomes[number] = Outcome::Failed(filter.obstacle());
            }
        }
        Ok(outcomes)
    }

    fn check_place(&self, change: &Change) -> Outcome {
        let expect = |path, hash: Hash| if self.tree.holds(path, hash) { Outcome::Done } else { Outcome::Stale };
        match change {
            Change::Write { content, .. } if content.size > MAX_FILE_SIZE => Outcome::Failed(Obstacle::TooLargeForGit),
            &Change::Write { ref path, expected: Some(expected), .. } | &Change::Delete { ref path, expected } => {
                expect(path, expected)
            }
            Change::Write { path, .. } => self.check_free(path),
            Change::Move { from, to, content } if self.tree.holds(from, content.hash) => self.check_free(to),
            Change::Move { .. } | Change::Dismiss { .. } => Outcome::Stale,
        }
    }

    /// Git would silently replace a file with a folder of the same name, and the reverse.
    fn check_free(&self, path: &RelPath) -> Outcome {
        let stays = |path: &str| self.tree.item(path).is_some() && !self.vacated.contains(path);
        if stays(path) {
            Outcome::Stale
        } else if self.tree.paths_below(path).any(stays) || path.ancestors().any(stays) {
            Outcome::Failed(Obstacle::Obstructed)
        } else {
            Outcome::Done
        }
    }

    /// A new filter would find plain text stored, and a lifted one would make ciphertext into notes.
    fn may_change_filters(&self, change: &Change) -> Result<bool> {
        if !paths_of(change).any(|path| path.rsplit('/').next() == Some(FILE_NAME)) {
            return Ok(false);
        }
        match change {
            _ if !self.tree.filters().is_empty() => Ok(true),
            Change::Write { content, .. } | Change::Move { content, .. } => self.may_name_a_filter(*content),
            Change::Delete { .. } | Change::Dismiss { .. } => Ok(false),
        }
    }

    fn may_name_a_filter(&self, content: Content) -> Result<bool> {
        if !self.host.store.has(content.hash)? {
            // Without the content a real run refuses, to be safe. A dry run reports only sure failures.
            return Ok(!self.host.read_only);
        }
        filters::names_a_filter(&mut self.host.store.open(content.hash)?).cannot("read", FILE_NAME)
    }
}

fn paths_of(change: &Change) -> impl Iterator<Item = &RelPath> {
    let source = if let Change::Move { from, .. } = change { Some(from) } else { None };
    source.into_iter().chain([change.path()])
}

/// Makes the writes `Stale` whose attachments have changed since they were hashed. One would stop the whole commit.
pub(super) fn drop_changed_attachments(host: Host<'_>, changes: &[Change], outcomes: &mut [Outcome]) -> Result<()> {
    for (change, outcome) in changes.iter().zip(outcomes) {
        if let (Change::Write { path, content, .. }, Outcome::Done) = (change, &*outcome)
            && path.is_binary_attachment()
        {
            let read = |stream| io::copy(&mut host.cancellable(stream), &mut io::sink()).cannot("read", path.as_str());
            match host.store.open(content.hash).and_then(read) {
                Err(error) if error.kind == ErrorKind::Changed => *outcome = Outcome::Stale,
                result => result.map(drop)?,
            }
        }
    }
    Ok(())
}
