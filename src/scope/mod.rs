//! Which files are synced.

mod builtin;
mod patterns;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use memsync_providers::{IoContext, Scope, nfc};

pub use self::patterns::Patterns;
use crate::markdown::has_markdown_name;
use crate::{Error, Result, text};

pub(crate) const IGNORE_FILE: &str = ".memsyncignore";

/// Whether a change under this name can be of no interest to a sync.
pub(crate) fn is_noise(name: &str) -> bool {
    matches!(name, ".memsync" | ".git") || builtin::is_temporary_file(name) || builtin::is_machine_folder(name)
}

/// Why a path is out of scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Excluded {
    /// Built in, or outside the part that this remote carries: not worth a word.
    Quietly,
    ByIgnoreFile,
    ByGitignore,
    NotMarkdown,
}

/// The rules of one workspace and one remote. `.gitignore` files join as the scan meets them.
pub(crate) struct Rules {
    root_name: String,
    include: Patterns,
    only: Patterns,
    ignore: Option<Gitignore>,
    learned: RwLock<Learned>,
    /// Whether the scan has met a `.gitignore` or a cache folder.
    has_learned: AtomicBool,
}

#[derive(Default)]
struct Learned {
    gitignores: HashMap<String, Gitignore>,
    /// The folders judged so far.
    folders: HashMap<String, Option<Excluded>>,
}

impl Rules {
    pub fn load(root: &Path, include: &[String], only: Patterns) -> Result<Rules> {
        let file = root.join(IGNORE_FILE);
        Ok(Rules {
            root_name: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            include: Patterns::new(include)?,
            only,
            ignore: text::read(&file)?.map(|text| parse_ignore_file(&text, &file, true)).transpose()?,
            learned: RwLock::default(),
            has_learned: AtomicBool::new(false),
        })
    }

    /// The same rules without what was learned from the workspace's disk. A remote is listed by
    /// these, at the same time as the workspace.
    pub fn fixed_part(&self) -> Rules {
        Rules {
            root_name: self.root_name.clone(),
            include: self.include.clone(),
            only: self.only.clone(),
            ignore: self.ignore.clone(),
            learned: RwLock::default(),
            has_learned: AtomicBool::new(false),
        }
    }

    /// A view for a walk. With `survey` it also enters ignored folders, to name what is left out.
    pub fn view(&self, survey: bool) -> View<'_> {
        View { rules: self, survey }
    }

    pub fn excludes(&self, file: &str) -> Option<Excluded> {
        let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
        let is_markdown = has_markdown_name(name);
        if builtin::is_temporary_file(name) || !self.only.selects(file) {
            return Some(Excluded::Quietly);
        }
        let ignored = self.step(self.excludes_folder(folder), file, false);
        if is_markdown {
            ignored
        } else if ignored.is_some() && !self.include.matches(file)
            || builtin::is_control_file(&format!("{}/{file}", self.root_name))
        {
            Some(Excluded::Quietly)
        } else {
            ignored.or((!self.include.matches(file)).then_some(Excluded::NotMarkdown))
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

    /// Judges `path` given the verdict on its folder.
    fn step(&self, inherited: Option<Excluded>, path: &str, is_folder: bool) -> Option<Excluded> {
        if matches!(inherited, Some(Excluded::Quietly | Excluded::ByIgnoreFile)) {
            return inherited;
        }
        match self.ignore.as_ref().map_or(Match::None, |ignore| ignore.matched(path, is_folder)) {
            Match::Whitelist(_) => None,
            _ if is_folder && builtin::is_machine_folder(path.rsplit('/').next().unwrap_or(path)) => {
                Some(Excluded::Quietly)
            }
            Match::Ignore(_) => Some(Excluded::ByIgnoreFile),
            Match::None => inherited.or_else(|| self.is_gitignored(path, is_folder).then_some(Excluded::ByGitignore)),
        }
    }

    fn is_gitignored(&self, path: &str, is_folder: bool) -> bool {
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        if learned.gitignores.is_empty() {
            return false;
        }
        let nearest_first = path.rmatch_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..])).chain([("", path)]);
        let mut matches =
            nearest_first.filter_map(|(folder, rest)| Some(learned.gitignores.get(folder)?.matched(rest, is_folder)));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

/// Git passes over a line that it cannot parse; in memsync's own file that is an error.
fn parse_ignore_file(text: &str, file: &Path, strict: bool) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for (index, line) in nfc(text).replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        // To Git a brace is an ordinary character, and to this matcher a choice.
        let line = line.replace("\\{", "{").replace("\\}", "}").replace('{', "[{]").replace('}', "[}]");
        if let (Err(error), true) = (builder.add_line(None, &line), strict) {
            return Err(Error::usage(format!("{}, line {}: {error}", file.display(), index + 1)));
        }
    }
    builder.build().map_err(|error| Error::usage(format!("{}: {error}", file.display())))
}

pub(crate) struct View<'a> {
    rules: &'a Rules,
    survey: bool,
}

impl Scope for View<'_> {
    fn enters(&self, folder: &str) -> bool {
        match self.rules.excludes_folder(folder) {
            None => true,
            Some(Excluded::Quietly) => false,
            Some(Excluded::ByGitignore)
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
        let is_usual = rules.ignore.is_none() && rules.only.is_empty() && !rules.has_learned.load(Ordering::Acquire);
        (is_usual && has_markdown_name(name) && !builtin::is_temporary_file(name)) || rules.excludes(file).is_none()
    }

    fn study(&self, folder: &str, on_disk: &Path, names: &mut dyn Iterator<Item = &str>) -> Result<()> {
        let learned = || {
            self.rules.has_learned.store(true, Ordering::Release);
            self.rules.learned.write().unwrap_or_else(PoisonError::into_inner)
        };
        for name in names {
            if name == ".gitignore" {
                let file = on_disk.join(name);
                // Git takes these as bytes, so a comment in another encoding is no error.
                let bytes = std::fs::read(&file).cannot("read", &file)?;
                let matcher = parse_ignore_file(&encoding_rs::UTF_8.decode(&bytes).0, &file, false)?;
                learned().gitignores.insert(folder.into(), matcher);
            } else if name == "CACHEDIR.TAG" && !folder.is_empty() {
                learned().folders.insert(folder.into(), Some(Excluded::Quietly));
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
