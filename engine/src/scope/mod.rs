//! Which files are synced.

mod builtin;
mod ignore_file;
mod include;
mod patterns;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use ignore::Match;
use ignore::gitignore::Gitignore;
use memsync_providers::{RelPath, Result, Scope, has_attachment_name};

pub(crate) use self::builtin::is_vault;
pub(crate) use self::ignore_file::memsyncignore_lines;
pub(crate) use self::include::{ignore_file_including, ignore_file_without, included_paths};
pub use self::patterns::Patterns;
pub(crate) use self::patterns::{exclusion_matcher, plain_path};
use crate::model::has_markdown_name;
use crate::paths::PRIVATE_FOLDER;

pub(crate) const IGNORE_FILE: &str = ".memsyncignore";

/// Whether a change under this name can be of no interest to a sync.
pub fn is_noise(name: &str) -> bool {
    matches!(name, ".memsync" | ".git")
        || builtin::is_editor_folder(name)
        || builtin::is_temporary_file(name)
        || builtin::is_machine_folder(name)
}

/// The same for a folder's path, by which Logseq's backups are told too.
pub(crate) fn is_noise_folder(path: &str) -> bool {
    is_noise(path.rsplit('/').next().unwrap_or(path)) || builtin::is_editor_folder(path)
}

/// Why a path is out of scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Excluded {
    /// Built in, or outside the part that this remote carries: not worth a word.
    Quietly,
    /// By a `.memsyncignore`, or by an exclusion in the settings.
    ByIgnoreFile,
    ByGitignore,
    NotMarkdown,
    /// An attachment that nothing brings in.
    Unlinked,
    /// It is in a workspace of its own, whose rules and remotes decide.
    OtherWorkspace,
    /// An ignore file that may cover it cannot be read.
    InDoubt,
}

/// Which attachments are in scope, as far as no rule keeps them out.
#[derive(Clone, Debug)]
pub(crate) enum Attachments {
    /// They count as any other file that is not Markdown.
    Off,
    These(BTreeSet<RelPath>),
    All,
}

/// A place where the rules end, so that all below it stays as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Boundary {
    Workspace,
    /// With the reason, which completes a sentence that starts with the file's path.
    UnreadableRules(String),
}

/// The rules of one workspace and one remote. `.gitignore` files join as the scan meets them.
pub(crate) struct Rules {
    root_name: String,
    include: Patterns,
    attachments: Attachments,
    only: Patterns,
    ignore: Option<Gitignore>,
    excluded: Option<Gitignore>,
    learned: RwLock<Learned>,
    /// Whether the scan has met anything that narrows the scope.
    has_learned: AtomicBool,
}

#[derive(Default)]
struct Learned {
    /// By folder.
    gitignores: HashMap<String, Gitignore>,
    /// The `.memsyncignore` files below the root, by folder. They can only leave more out.
    inner_ignores: HashMap<String, Gitignore>,
    /// For each folder with an ignore file that cannot be read, whether that is a `.memsyncignore`.
    doubts: HashMap<String, bool>,
    /// By the path of the folder or the ignore file.
    boundaries: BTreeMap<String, Boundary>,
    /// The folders judged so far.
    folders: HashMap<String, Option<Excluded>>,
}

impl Rules {
    pub fn load(root: &Path, include: &[String], only: Patterns) -> Result<Rules> {
        let file = root.join(IGNORE_FILE);
        let is_readable = file.exists() && ignore_file::obstacle(&file).is_none();
        let rules = Rules {
            root_name: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            include: Patterns::in_any_case(include)?,
            attachments: Attachments::Off,
            only,
            ignore: is_readable.then(|| ignore_file::read_memsyncignore(&file)).transpose()?,
            excluded: None,
            learned: RwLock::default(),
            has_learned: AtomicBool::new(false),
        };
        if !is_readable && file.symlink_metadata().is_ok() {
            rules.doubt("", IGNORE_FILE, ignore_file::obstacle(&file).unwrap_or_else(|| "cannot be read".into()));
        }
        Ok(rules)
    }

    /// The same rules, which also leave out what these patterns match, and these very paths.
    pub fn excluding(self, patterns: &[&str], paths: &[String]) -> Result<Rules> {
        let has_any = !patterns.is_empty() || !paths.is_empty();
        Ok(Rules { excluded: has_any.then(|| exclusion_matcher(patterns, paths)).transpose()?, ..self })
    }

    /// The folders whose `.memsyncignore` counts, in order. The root is the empty path.
    pub fn folders_with_ignore_file(&self) -> Vec<String> {
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        let mut folders: Vec<String> = learned.inner_ignores.keys().cloned().collect();
        drop(learned);
        folders.retain(|folder| self.excludes_folder(folder).is_none());
        folders.extend(self.ignore.as_ref().map(|_| String::new()));
        folders.sort();
        folders
    }

    pub fn with_attachments(self, attachments: Attachments) -> Rules {
        Rules { attachments, ..self }
    }

    pub fn set_attachments(&mut self, attachments: Attachments) {
        self.attachments = attachments;
    }

    pub fn attachments(&self) -> &Attachments {
        &self.attachments
    }

    pub fn are_attachments_off(&self) -> bool {
        matches!(self.attachments, Attachments::Off)
    }

    /// Takes in the new path of an attachment that is in scope.
    pub fn add_attachment(&mut self, path: &RelPath) {
        if let Attachments::These(chosen) = &mut self.attachments {
            chosen.insert(path.clone());
        }
    }

    /// The outermost of the folders that the scan has met and that are out of scope.
    pub fn folders_left_out(&self) -> Vec<String> {
        let folders = &self.learned.read().unwrap_or_else(PoisonError::into_inner).folders;
        let is_left_out = |folder: &str| folders.get(folder).is_some_and(Option::is_some);
        let is_outermost = |folder: &str| !folder.rsplit_once('/').is_some_and(|(parent, _)| is_left_out(parent));
        let outermost = folders.keys().filter(|folder| is_left_out(folder) && is_outermost(folder));
        BTreeSet::from_iter(outermost.cloned()).into_iter().collect()
    }

    /// The inner workspaces and the unreadable ignore files that the scan has met.
    pub fn boundaries(&self) -> BTreeMap<String, Boundary> {
        self.learned.read().unwrap_or_else(PoisonError::into_inner).boundaries.clone()
    }

    fn learn(&self) -> RwLockWriteGuard<'_, Learned> {
        self.has_learned.store(true, Ordering::Release);
        self.learned.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps at home all that the ignore file `name` in `folder` could cover.
    fn doubt(&self, folder: &str, name: &str, reason: String) {
        let mut learned = self.learn();
        *learned.doubts.entry(folder.into()).or_default() |= name.contains(IGNORE_FILE);
        let path = if folder.is_empty() { name.into() } else { format!("{folder}/{name}") };
        learned.boundaries.insert(path, Boundary::UnreadableRules(reason));
    }

    fn learn_ignore_file(&self, folder: &str, name: &str, file: &Path) {
        if let Some(reason) = ignore_file::obstacle(file) {
            return self.doubt(folder, name, reason);
        }
        let is_own = name == IGNORE_FILE;
        match if is_own { ignore_file::read_memsyncignore(file) } else { ignore_file::read_gitignore(file) } {
            Ok(matcher) if is_own => _ = self.learn().inner_ignores.insert(folder.into(), matcher),
            Ok(matcher) => _ = self.learn().gitignores.insert(folder.into(), matcher),
            Err(error) => self.doubt(folder, name, format!("cannot be used: {error}")),
        }
    }

    /// The same rules without what was learned from the workspace's disk. A remote is listed by
    /// these, at the same time as the workspace.
    pub fn fixed_part(&self) -> Rules {
        Rules {
            root_name: self.root_name.clone(),
            include: self.include.clone(),
            attachments: self.attachments.clone(),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
            excluded: self.excluded.clone(),
            learned: RwLock::default(),
            has_learned: AtomicBool::new(false),
        }
    }

    /// The fixed part, as if the remote carried every folder.
    pub fn for_whole_workspace(&self) -> Rules {
        Rules { only: Patterns::default(), ..self.fixed_part() }
    }

    /// Whether only the built-in rules have left anything out so far.
    pub fn is_usual(&self) -> bool {
        self.ignore.is_none()
            && self.excluded.is_none()
            && self.only.is_empty()
            && !self.has_learned.load(Ordering::Acquire)
    }

    /// A view for a walk. With `survey` it also enters ignored folders, to name what is left out.
    pub fn view(&self, survey: bool) -> View<'_> {
        View { rules: self, survey }
    }

    pub fn excludes(&self, file: &str) -> Option<Excluded> {
        let name = file.rsplit('/').next().unwrap_or(file);
        if builtin::is_temporary_file(name) || !self.carries(file) {
            return Some(Excluded::Quietly);
        }
        let ignored = self.ignores(file);
        if has_markdown_name(name) {
            return ignored;
        }
        let unwanted = self.why_unwanted(file);
        if ignored.is_some() && unwanted.is_some()
            || builtin::is_editor_state(file)
            || builtin::is_control_file(&format!("{}/{file}", self.root_name))
        {
            Some(Excluded::Quietly)
        } else {
            ignored.or(unwanted)
        }
    }

    /// Whether `file` is in scope, or would be if a note linked it.
    pub fn could_take(&self, file: &str) -> bool {
        matches!(self.excludes(file), None | Some(Excluded::Unlinked))
    }

    /// Whether `file` is in the part that this remote carries.
    pub fn carries(&self, file: &str) -> bool {
        self.only.selects(file)
    }

    /// Whether a person has asked for `file`, which is not Markdown.
    pub fn includes(&self, file: &str) -> bool {
        self.include.matches(file)
    }

    /// What keeps `file` out by its place, whatever kind of file it is.
    pub fn ignores(&self, file: &str) -> Option<Excluded> {
        let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
        self.step(self.excludes_folder(folder), file, false)
    }

    /// What keeps out a file that is not Markdown, by its kind.
    fn why_unwanted(&self, file: &str) -> Option<Excluded> {
        match &self.attachments {
            _ if self.includes(file) => None,
            _ if !has_attachment_name(file) => Some(Excluded::NotMarkdown),
            Attachments::Off => Some(Excluded::NotMarkdown),
            Attachments::These(chosen) => (!chosen.contains(file)).then_some(Excluded::Unlinked),
            Attachments::All => None,
        }
    }

    pub fn excludes_folder(&self, folder: &str) -> Option<Excluded> {
        if folder.is_empty() {
            return None;
        }
        if let Some(known) = self.learned.read().unwrap_or_else(PoisonError::into_inner).folders.get(folder) {
            return *known;
        }
        // Names from a remote come here unchecked, and may be of any depth.
        let parent = folder.rsplit_once('/').map_or("", |(parent, _)| parent);
        let inherited = if parent.matches('/').count() > memsync_providers::MAX_DEPTH {
            None
        } else {
            self.excludes_folder(parent)
        };
        let verdict = if self.only.may_select_below(folder) {
            self.step(inherited, folder, true)
        } else {
            Some(Excluded::Quietly)
        };
        self.learned.write().unwrap_or_else(PoisonError::into_inner).folders.insert(folder.into(), verdict);
        verdict
    }

    fn belongs_to_a_program(&self, folder: &str) -> bool {
        builtin::is_machine_folder(folder.rsplit('/').next().unwrap_or(folder))
            || (builtin::is_editor_folder(folder) && !self.include.names(folder))
    }

    /// Judges `path` given the verdict on its folder.
    fn step(&self, inherited: Option<Excluded>, path: &str, is_folder: bool) -> Option<Excluded> {
        if matches!(inherited, Some(Excluded::Quietly | Excluded::ByIgnoreFile | Excluded::OtherWorkspace)) {
            return inherited;
        }
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        let matched = self.ignore.as_ref().map_or(Match::None, |ignore| ignore.matched(path, is_folder));
        if !matched.is_whitelist() && is_folder && self.belongs_to_a_program(path) {
            Some(Excluded::Quietly)
        } else if matched.is_ignore()
            || is_ignored(&learned.inner_ignores, path, is_folder)
            || self.excluded.as_ref().is_some_and(|excluded| excluded.matched(path, is_folder).is_ignore())
        {
            Some(Excluded::ByIgnoreFile)
        } else if learned.is_in_doubt(path, matched.is_whitelist()) {
            Some(Excluded::InDoubt)
        } else if matched.is_whitelist() {
            None
        } else {
            inherited.or_else(|| is_ignored(&learned.gitignores, path, is_folder).then_some(Excluded::ByGitignore))
        }
    }
}

impl Learned {
    /// A `!` line of the workspace's `.memsyncignore` overrides any `.gitignore`, readable or not.
    fn is_in_doubt(&self, path: &str, overrides_gitignore: bool) -> bool {
        let covers = |(folder, _)| self.doubts.get(folder).is_some_and(|is_own| *is_own || !overrides_gitignore);
        !self.doubts.is_empty() && nearest_first(path).any(covers)
    }
}

/// Each folder above `path`, with the path from there.
fn nearest_first(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rmatch_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..])).chain([("", path)])
}

/// The nearest of `files` that has a line for `path` decides.
fn is_ignored(files: &HashMap<String, Gitignore>, path: &str, is_folder: bool) -> bool {
    if files.is_empty() {
        return false;
    }
    let mut matches =
        nearest_first(path).filter_map(|(folder, rest)| Some(files.get(folder)?.matched(rest, is_folder)));
    matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
}

pub(crate) struct View<'a> {
    rules: &'a Rules,
    survey: bool,
}

impl Scope for View<'_> {
    fn enters(&self, folder: &str) -> bool {
        match self.rules.excludes_folder(folder) {
            None => true,
            Some(Excluded::Quietly | Excluded::OtherWorkspace) => false,
            Some(Excluded::ByGitignore | Excluded::InDoubt)
                if self.rules.ignore.as_ref().is_some_and(|ignore| ignore.num_whitelists() > 0) =>
            {
                true
            }
            Some(_) => self.survey,
        }
    }

    fn takes(&self, file: &str) -> bool {
        // Its folder was entered, so where no rule has been added, its own name decides.
        let (rules, name) = (self.rules, file.rsplit('/').next().unwrap_or(file));
        (rules.is_usual() && has_markdown_name(name) && !builtin::is_temporary_file(name))
            || rules.excludes(file).is_none()
    }

    fn study(&self, folder: &str, on_disk: &Path, names: &mut dyn Iterator<Item = &str>) -> Result<()> {
        let names: Vec<&str> = names.filter(|name| name.starts_with('.') || *name == "CACHEDIR.TAG").collect();
        let (rules, is_root) = (self.rules, folder.is_empty());
        // A survey also passes through folders that are left out, where nothing more is to be said.
        let is_left_out = matches!(rules.excludes_folder(folder), Some(Excluded::ByIgnoreFile));
        if is_left_out {
            return Ok(());
        } else if !is_root && names.contains(&"CACHEDIR.TAG") {
            rules.learn().folders.insert(folder.into(), Some(Excluded::Quietly));
            return Ok(());
        } else if !is_root && names.contains(&PRIVATE_FOLDER) {
            let mut learned = rules.learn();
            learned.folders.insert(folder.into(), Some(Excluded::OtherWorkspace));
            learned.boundaries.insert(folder.into(), Boundary::Workspace);
            return Ok(());
        }
        for name in names {
            match name {
                // The root's was read with the rules.
                IGNORE_FILE if is_root => {}
                ".gitignore" | IGNORE_FILE => rules.learn_ignore_file(folder, name, &on_disk.join(name)),
                "..gitignore.icloud" | "..memsyncignore.icloud" => {
                    rules.doubt(folder, name, "stands for an ignore file that iCloud has not downloaded".into())
                }
                // Notepad adds this ending, and Explorer hides it.
                ".memsyncignore.txt" if !on_disk.join(IGNORE_FILE).exists() => {
                    rules.doubt(folder, name, "is not read under this name; remove the .txt".into())
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The view for a remote, whose own ignore files have no say.
pub(crate) struct RemoteView<'a>(pub View<'a>);

impl Scope for RemoteView<'_> {
    fn enters(&self, folder: &str) -> bool {
        self.0.enters(folder)
    }

    fn takes(&self, file: &str) -> bool {
        self.0.takes(file)
    }
}
