//! Earlier versions, from the branch's commits.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::filters::{self, AttributesFile, Filter, Filters};
use super::objects::{self, Oid, unexpected};
use super::{COMMITTER, Git, process};
use crate::path::nfc;
use crate::{Content, Error, ErrorKind, FileKind, Host, Lineage, Mode, RelPath, Result, Scope, Snapshot, is_within};

/// How far back a pull looks for the commit that renamed a file.
const COMMITS_TRACED: usize = 500;

/// What one commit did to one file.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: RelPath,
    /// The commit's time, in seconds since 1970.
    pub time: i64,
    /// `None` where memsync made the commit without naming a machine.
    pub author: Option<String>,
    pub renamed_from: Option<RelPath>,
    before: Option<Blob>,
    after: Option<Blob>,
}

impl FileChange {
    pub fn is_deletion(&self) -> bool {
        self.after.is_none()
    }

    /// Only the executable bit counts.
    pub fn mode(&self) -> Option<Mode> {
        self.after.as_ref()?.mode
    }
}

/// A change whose bytes are in the store.
#[derive(Clone, Debug)]
pub struct PastVersion {
    pub change: FileChange,
    /// `None` where the commit deleted the file.
    pub content: Option<Content>,
    /// `None` where there was no file, or it cannot be read.
    pub replaced: Option<Content>,
}

/// A file of one commit.
#[derive(Clone, Debug)]
struct Blob {
    id: Oid,
    mode: Option<Mode>,
    commit: String,
    /// From the repository's root, as Git spells it.
    in_git: String,
}

struct Commit<'a> {
    id: &'a str,
    /// The first, or empty.
    parent: &'a str,
    time: i64,
    author: &'a str,
}

impl Commit<'_> {
    fn parse(line: &str) -> Option<Commit<'_>> {
        let [id, parents, time, author] = line.splitn(4, '\0').collect::<Vec<_>>()[..] else { return None };
        Some(Commit { id, parent: parents.split(' ').next()?, time: time.parse().ok()?, author })
    }
}

/// These methods follow a snapshot, and go back along first parents.
impl Git {
    /// Lists the last commit made up to `time`, and lets `read` and `changes` start from it. `None` if there
    /// is none. Give it a host whose cache keeps nothing.
    pub fn go_back(&mut self, host: Host<'_>, scope: &dyn Scope, time: i64) -> Result<Option<Snapshot>> {
        let Some(tip) = self.tree.tip() else { return Ok(None) };
        let min_age = format!("--min-age={}", time.max(0));
        let command = self.repo.command(&["rev-list", "-1", "--first-parent", &min_age, &tip.to_string()]);
        let Some(commit) = Oid::parse(process::output(host, command)?.trim()) else { return Ok(None) };
        self.tree.move_to(host, &self.repo, &commit, &self.connection.location)?;
        self.tree.snapshot(&self.repo, host, scope).map(Some)
    }

    /// The newest changes to a file or to the files in a folder, newest first.
    pub fn changes(&self, host: Host<'_>, scope: &dyn Scope, path: &str, limit: usize) -> Result<Vec<FileChange>> {
        let mut changes = self.changes_in_commits(host, path, limit)?;
        changes
            .retain(|change| is_within(&change.path, path) && scope.reaches(&change.path) && scope.takes(&change.path));
        changes.truncate(limit);
        Ok(changes)
    }

    /// See [`Provider::lineages`](crate::Provider::lineages).
    pub(super) fn trace_renames(&self, host: Host<'_>, files: &[RelPath]) -> Result<HashMap<RelPath, Lineage>> {
        // Each file by the path that it had at the point that the walk has reached.
        let mut traced: HashMap<RelPath, &RelPath> = files.iter().map(|file| (file.clone(), file)).collect();
        let mut found: HashMap<&RelPath, Vec<FileChange>> = HashMap::new();
        for change in self.changes_in_commits(host, "", COMMITS_TRACED)? {
            let Some(&file) = traced.get(&change.path).filter(|_| !change.is_deletion()) else { continue };
            if change.before.is_none() {
                traced.remove(&change.path);
                traced.extend(change.renamed_from.clone().map(|old_path| (old_path, file)));
            }
            found.entry(file).or_default().push(change);
        }
        let (mut lineages, mut blobs) = (HashMap::new(), HashMap::<&Oid, Vec<&RelPath>>::new());
        for (&file, changes) in &found {
            let old_paths: Vec<RelPath> = changes.iter().filter_map(|change| change.renamed_from.clone()).collect();
            if !old_paths.is_empty() {
                lineages.insert(file.clone(), Lineage { old_paths, versions: HashSet::new() });
                for blob in changes.iter().flat_map(|change| change.after.iter().chain(&change.before)) {
                    blobs.entry(&blob.id).or_default().push(file);
                }
            }
        }
        if blobs.is_empty() {
            return Ok(lineages);
        }
        let ids: Vec<_> = blobs.iter().filter_map(|(id, files)| Some((*id, FileKind::of(files.first()?)))).collect();
        for ((id, _), kept) in ids.iter().zip(objects::keep(&self.repo, host, &ids)?) {
            // One that cannot be read is no evidence.
            let Ok(content) = kept else { continue };
            for &file in &blobs[id] {
                lineages.entry(file.clone()).or_default().versions.insert(content.hash);
            }
        }
        Ok(lineages)
    }

    /// All that the newest commits did which changed something in `path`.
    fn changes_in_commits(&self, host: Host<'_>, path: &str, limit: usize) -> Result<Vec<FileChange>> {
        let Some(tip) = self.tree.tip() else { return Ok(Vec::new()) };
        let subfolder = self.connection.location.subfolder();
        let spelled = RelPath::new(path).map(|path| self.tree.spelled(&path)).unwrap_or_default();
        let filter = [subfolder, &spelled].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        let git = |arguments: &[&str], filter: &str| {
            let mut command = self.repo.command(arguments);
            command.env("GIT_LITERAL_PATHSPECS", "1").arg("--").args(Some(filter).filter(|filter| !filter.is_empty()));
            command
        };
        let count = format!("--max-count={}", limit.min(1 << 30));
        let format = "--format=%H%x00%P%x00%ct%x00%an";
        let listing =
            git(&["rev-list", "--first-parent", "--no-commit-header", format, &count, &tip.to_string()], &filter);
        let listing = process::output(host, listing)?;
        let commits: Vec<Commit<'_>> = listing.lines().filter_map(Commit::parse).collect();
        let feed = |input: &mut process::Input<'_>| {
            commits
                .iter()
                .try_for_each(|commit| writeln!(input, "{}", format!("{} {}", commit.id, commit.parent).trim_end()))
        };
        // Not held to `path`, since a rename may come from anywhere.
        let diff = git(&["diff-tree", "--stdin", "--root", "-r", "-z", "--find-renames=100%"], subfolder);
        let diff = process::run(host, diff, Some(&feed), process::text)?.succeeded()?;

        parse_changes(&diff, &commits, &self.connection.location.prefix())
    }

    /// Puts the bytes of `changes` into the store. Versions that went through a filter are left out, and it
    /// is an error if there is no other.
    pub fn read_changes(&self, host: Host<'_>, changes: Vec<FileChange>) -> Result<Vec<PastVersion>> {
        let blobs: Vec<&Blob> = changes.iter().flat_map(|change| change.after.iter().chain(&change.before)).collect();
        let filters = self.filters_at_the_time(host, &blobs)?;
        let plain = blobs
            .iter()
            .zip(&filters)
            .filter(|(_, filter)| filter.is_none())
            .map(|(blob, _)| (&blob.id, FileKind::of(&blob.in_git)));
        let ids = Vec::from_iter(plain.collect::<HashSet<_>>());
        let kept: HashMap<&Oid, _> =
            ids.iter().map(|(id, _)| *id).zip(objects::keep(&self.repo, host, &ids)?).collect();

        let (mut filters, mut versions, mut refusal) = (filters.into_iter(), Vec::new(), None);
        for change in &changes {
            let [content, replaced] = [&change.after, &change.before].map(|blob| {
                let id = &blob.as_ref()?.id;
                if let Some(filter) = filters.next()? {
                    refusal = Some(format!("{} {}", change.path, filter.obstacle()));
                    return None;
                }
                kept.get(id)?.as_ref().ok().copied()
            });
            if content.is_some() || change.is_deletion() {
                versions.push(PastVersion { change: change.clone(), content, replaced });
            }
        }
        match refusal {
            Some(refusal) if versions.is_empty() => Err(Error::new(ErrorKind::NeedsPerson, refusal)),
            _ => Ok(versions),
        }
    }

    /// Gets earlier contents of files into the store, if recent commits have them. Git knows no SHA-256 of a
    /// content, so this reads the newest versions that have one of the sizes.
    pub(super) fn read_earlier(&self, host: Host<'_>, files: &[(RelPath, Content)]) -> Result<()> {
        const MAX_FILES: usize = 200;
        const TRIES_PER_FILE: usize = 20;
        let Some(tip) = self.tree.tip().filter(|_| !files.is_empty()) else { return Ok(()) };
        let (files, prefix) = (&files[..files.len().min(MAX_FILES)], self.connection.location.prefix());
        let name_paths = |input: &mut process::Input<'_>| {
            writeln!(input, "{tip}\n--")?;
            files.iter().try_for_each(|(path, _)| writeln!(input, "{prefix}{}", self.tree.spelled(path)))
        };
        let mut list = self.repo.command(&["rev-list", "--objects", "--no-object-names", "--max-count=500", "--stdin"]);
        list.env("GIT_LITERAL_PATHSPECS", "1");
        // A repository that lacks part of its past still syncs.
        let ids = process::run(host, list, Some(&name_paths), process::text)?.result.unwrap_or_default();
        let ask = |input: &mut process::Input<'_>| input.write_all(ids.as_bytes());
        let describe = self.repo.command(&["cat-file", "--batch-check", "--buffer"]);
        let described = process::run(host, describe, Some(&ask), process::text)?.result.unwrap_or_default();

        let sizes: HashSet<String> = files.iter().map(|(_, content)| content.size.to_string()).collect();
        let blobs = described.lines().filter_map(|line| line.split_once(" blob "));
        let blobs: Vec<Oid> =
            blobs.filter(|(_, size)| sizes.contains(*size)).filter_map(|(id, _)| Oid::parse(id)).collect();
        let tries = blobs.iter().take(TRIES_PER_FILE * files.len()).map(|id| (id, FileKind::Ordinary));
        objects::keep(&self.repo, host, &Vec::from_iter(tries)).map(drop)
    }

    /// The filter that each version's own commit gives its path.
    fn filters_at_the_time(&self, host: Host<'_>, versions: &[&Blob]) -> Result<Vec<Option<Filter>>> {
        let blobs = self.attribute_blobs(host, versions)?;
        // Attributes seldom change, so there are few groups.
        let mut groups: HashMap<Vec<AttributesFile>, Vec<usize>> = HashMap::new();
        for (number, version) in versions.iter().enumerate() {
            let file_in = |folder: &str| {
                let blob = blobs.get(&(version.commit.as_str(), folder))?;
                Some(AttributesFile { folder: folder.into(), blob: Some(blob.clone()) })
            };
            groups.entry(folders_above(&version.in_git).filter_map(file_in).collect()).or_default().push(number);
        }
        let mut found = vec![None; versions.len()];
        for (files, numbers) in groups {
            let paths: Vec<_> = numbers.iter().map(|number| versions[*number].in_git.clone()).collect();
            let filters = Filters::read(host, &self.repo, files)?.of(host, &self.repo, &paths)?;
            for (number, filter) in numbers.into_iter().zip(filters) {
                found[number] = filter;
            }
        }
        Ok(found)
    }

    /// The attribute files above the versions, by commit and folder.
    fn attribute_blobs<'a>(&self, host: Host<'_>, versions: &[&'a Blob]) -> Result<HashMap<(&'a str, &'a str), Oid>> {
        let mut places = BTreeSet::new();
        for version in versions {
            places.extend(folders_above(&version.in_git).map(|folder| (version.commit.as_str(), folder)));
        }
        let ask = |input: &mut process::Input<'_>| {
            places.iter().try_for_each(|(commit, folder)| writeln!(input, "{commit}:{folder}{}", filters::FILE_NAME))
        };
        let command = self.repo.command(&["cat-file", "--batch-check=%(objectname)", "--buffer"]);
        let answers = process::run(host, command, Some(&ask), process::text)?.succeeded()?;
        Ok(places
            .into_iter()
            .zip(answers.lines())
            .filter_map(|(place, line)| Some((place, Oid::parse(line)?)))
            .collect())
    }
}

/// Reads what `git diff-tree` printed for `commits`. A rename gives a new file and a deletion.
fn parse_changes(diff: &str, commits: &[Commit<'_>], prefix: &str) -> Result<Vec<FileChange>> {
    let (mut commits, mut fields) = (commits.iter(), diff.split_terminator('\0'));
    let (mut changes, mut current) = (Vec::new(), None);
    let path_of = |in_git: &str| RelPath::new(&nfc(in_git.strip_prefix(prefix)?)).ok();
    while let Some(field) = fields.next() {
        // A commit's id, then for each file `:MODE MODE BLOB BLOB STATUS` and its path, or both paths of a rename.
        let [old_mode, new_mode, old_id, new_id, status] =
            field.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        else {
            current = commits.find(|commit| field.starts_with(commit.id));
            continue;
        };
        let commit = current.ok_or_else(|| unexpected(field))?;
        let old_name = fields.next().unwrap_or_default();
        let new_name = if status.starts_with('R') { fields.next().unwrap_or_default() } else { old_name };
        let blob = |mode: &str, id: &str, commit: &str, name: &str| {
            Some(Blob {
                id: Oid::parse(id).filter(|_| mode.starts_with("100"))?,
                mode: Mode::parse(mode),
                commit: commit.into(),
                in_git: name.into(),
            })
        };
        let (before, after) =
            (blob(old_mode, old_id, commit.parent, old_name), blob(new_mode, new_id, commit.id, new_name));
        let mut add = |name, renamed_from, before: Option<Blob>, after: Option<Blob>| {
            if let Some(path) = path_of(name).filter(|_| before.is_some() || after.is_some()) {
                let author = Some(commit.author).filter(|name| *name != COMMITTER).map(String::from);
                changes.push(FileChange { path, time: commit.time, author, renamed_from, before, after });
            }
        };
        if old_name == new_name {
            add(new_name, None, before, after);
        } else {
            add(new_name, path_of(old_name), None, after);
            add(old_name, None, before, None);
        }
    }
    Ok(changes)
}

/// The root, which is empty, and each further folder with its closing slash.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    [""].into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[..=slash]))
}
