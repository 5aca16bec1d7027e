//! One rule as it travels, and which files it matches.
//!
//! A plain name from an ignore file travels as its hash, since nobody asked for that name to leave the machine.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use memsync_providers::{Error, Hash, Result, nfc};
use serde::{Deserialize, Serialize};

use crate::lineage::VersionId;
use crate::scope::{exclusion_matcher, plain_path};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rule {
    #[serde(rename = "match")]
    pub pattern: Pattern,
    /// The later `!` lines of its ignore file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<Pattern>,
    /// It holds for every remote, and not only for the one that carries it.
    pub everywhere: bool,
}

/// All but the last match in any letter case. A `folder` is the hash of the one whose ignore file has the line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pattern {
    /// A path or a wildcard that a person excluded.
    Typed(String),
    /// A file or a folder, from the root.
    Path(Hash),
    /// A file or a folder at any depth.
    Name { folder: Hash, name: Hash },
    /// A line of an ignore file.
    Wildcard { folder: Hash, line: String },
    /// A file or a folder whose history must go too, with the versions that it had under earlier names.
    Forgotten { path: Hash, earlier: Vec<VersionId> },
}

pub(super) fn exact_hash_of(path: &str) -> Hash {
    Hash::of(format!("memsync path\n{path}\n").as_bytes())
}

fn hash_of(path: &str) -> Hash {
    exact_hash_of(&nfc(path).to_lowercase())
}

impl Pattern {
    pub fn path(path: &str) -> Pattern {
        Pattern::Path(hash_of(path))
    }

    /// For a line of the ignore file in `folder`, without its `!`.
    fn of_line(folder: &str, line: &str) -> Pattern {
        match plain_path(line.trim_end_matches('/')) {
            Some(path) if path.contains('/') => {
                Pattern::path(format!("{folder}/{}", path.trim_start_matches('/')).trim_start_matches('/'))
            }
            Some(name) => Pattern::Name { folder: hash_of(folder), name: hash_of(&name) },
            None => Pattern::Wildcard { folder: hash_of(folder), line: line.into() },
        }
    }

    /// `None` where only a hash is known.
    pub fn text(&self) -> Option<&str> {
        match self {
            Pattern::Typed(text) | Pattern::Wildcard { line: text, .. } => Some(text),
            Pattern::Path(_) | Pattern::Name { .. } | Pattern::Forgotten { .. } => None,
        }
    }

    fn wildcard(&self) -> Result<Option<Gitignore>> {
        match self {
            Pattern::Typed(text) => exclusion_matcher(&[text], &[]).map(Some),
            Pattern::Wildcard { line, .. } => {
                let mut builder = GitignoreBuilder::new(".");
                let built = builder.case_insensitive(true).and_then(|builder| builder.add_line(None, line)?.build());
                built.map(Some).map_err(|error| Error::usage(error.to_string()))
            }
            Pattern::Path(_) | Pattern::Name { .. } | Pattern::Forgotten { .. } => Ok(None),
        }
    }
}

impl Rule {
    pub fn new(pattern: Pattern, everywhere: bool) -> Rule {
        Rule { pattern, except: Vec::new(), everywhere }
    }

    /// The rules of the ignore file in `folder`.
    pub fn of_ignore_file(folder: &str, lines: &[String]) -> Vec<Rule> {
        let mut rules: Vec<Rule> = Vec::new();
        for line in lines {
            let line = if line.ends_with("\\ ") { line } else { line.trim_end() };
            // A line with a comment comes again without it.
            let has_comment = line.contains(" #") || line.contains("\t#");
            if line.is_empty() || line.starts_with('#') || (has_comment && plain_path(line).is_none()) {
                continue;
            }
            match line.strip_prefix('!') {
                Some(line) => rules.iter_mut().for_each(|rule| rule.except.push(Pattern::of_line(folder, line))),
                None => rules.push(Rule::new(Pattern::of_line(folder, line), true)),
            }
        }
        rules
    }
}

/// A file and the folders above it, outermost first. Their hashes serve all rules.
pub(crate) struct Levels<'a>(Vec<Level<'a>>);

struct Level<'a> {
    path: &'a str,
    path_hash: Hash,
    name_hash: Hash,
    exact_hash: Hash,
}

impl<'a> Levels<'a> {
    pub fn of(file: &'a str) -> Levels<'a> {
        let folders = file.match_indices('/').map(|(end, _)| &file[..end]);
        let level = |path: &'a str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            Level { path, path_hash: hash_of(path), name_hash: hash_of(name), exact_hash: exact_hash_of(path) }
        };
        Levels([""].into_iter().chain(folders).chain([file]).map(level).collect())
    }

    /// The path of a level as it reads from `folder`, if it lies below that.
    fn seen_from(&self, folder: Hash, depth: usize) -> Option<&'a str> {
        let folder = self.0[..depth].iter().find(|level| level.path_hash == folder)?;
        Some(self.0[depth].path[folder.path.len()..].trim_start_matches('/'))
    }
}

/// A rule that is ready for use.
pub(crate) struct Matcher {
    pattern: Compiled,
    except: Vec<Compiled>,
}

struct Compiled(Pattern, Option<Gitignore>);

impl Matcher {
    pub fn new(rule: &Rule) -> Result<Matcher> {
        let compile = |pattern: &Pattern| Ok(Compiled(pattern.clone(), pattern.wildcard()?));
        Ok(Matcher {
            pattern: compile(&rule.pattern)?,
            except: rule.except.iter().map(compile).collect::<Result<_>>()?,
        })
    }

    /// The file or the folder above it that the rule matches.
    pub fn matched<'a>(&self, file: &Levels<'a>) -> Option<&'a str> {
        let is_match = |depth: &usize| {
            self.pattern.matches(file, *depth) && !self.except.iter().any(|except| except.matches(file, *depth))
        };
        (1..file.0.len()).find(is_match).map(|depth| file.0[depth].path)
    }
}

impl Compiled {
    fn matches(&self, file: &Levels<'_>, depth: usize) -> bool {
        let (level, is_folder) = (&file.0[depth], depth + 1 < file.0.len());
        let fits = |path: &str| self.1.as_ref().is_some_and(|wildcard| wildcard.matched(path, is_folder).is_ignore());
        match &self.0 {
            Pattern::Typed(_) => fits(level.path),
            Pattern::Path(path) => level.path_hash == *path,
            Pattern::Forgotten { path, .. } => level.exact_hash == *path,
            Pattern::Name { folder, name } => level.name_hash == *name && file.seen_from(*folder, depth).is_some(),
            Pattern::Wildcard { folder, .. } => file.seen_from(*folder, depth).is_some_and(fits),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keeps_home(rules: &[Rule], file: &str) -> bool {
        rules.iter().any(|rule| Matcher::new(rule).unwrap().matched(&Levels::of(file)).is_some())
    }

    fn rules_of(folder: &str, text: &str) -> Vec<Rule> {
        Rule::of_ignore_file(folder, &Vec::from_iter(text.lines().map(String::from)))
    }

    #[test]
    fn the_rules_of_an_ignore_file_match_what_the_file_does() {
        let lines = ["a/", "/b", "a/b/", "x.md", "/x.md", "*.md", "a/*", "**/b/*.md", "*/", "[xy].md", "a/**", "*"];
        let files = ["x.md", "y.md", "a/x.md", "a/b/y.md", "b/x.md", "c/a/z.md", "c/b/z.txt"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let mut builder = GitignoreBuilder::new(".");
            let mut text = String::new();
            for _ in 0..3 {
                let line = format!("{}{}", if rng.u8(..3) == 0 { "!" } else { "" }, lines[rng.usize(..lines.len())]);
                builder.add_line(None, &line).unwrap();
                text += &format!("{line}\n");
            }
            let (ignore, at_root, inner) = (builder.build().unwrap(), rules_of("", &text), rules_of("in", &text));
            for file in files {
                let mut folders = file.match_indices('/').map(|(end, _)| &file[..end]);
                let is_ignored = folders.any(|folder| ignore.matched(folder, true).is_ignore())
                    || ignore.matched(file, false).is_ignore();
                assert_eq!(keeps_home(&at_root, file), is_ignored, "{file} with\n{text}");
                assert_eq!(keeps_home(&inner, &format!("in/{file}")), is_ignored, "in/{file} with\n{text}");
                assert!(!keeps_home(&inner, file), "{file} with\n{text}");
            }
        }
    }

    #[test]
    fn plain_names_and_comments_do_not_travel() {
        let rules = rules_of("Lawyer", "# divorce\nLetters/\n/my\\ will.md\n*.tmp # divorce\n*.tmp\n!Keep.tmp");
        let sent = serde_json::to_string(&rules).unwrap().to_lowercase();
        assert!(["lawyer", "divorce", "letters", "will", "keep"].iter().all(|word| !sent.contains(word)), "{sent}");
        assert!(keeps_home(&rules, "lawyer/2027/LETTERS/a.md") && keeps_home(&rules, "Lawyer/my will.md"));
    }

    #[test]
    fn a_typed_pattern_is_a_path_or_a_wildcard() {
        let rules = ["Journal", "*.draft.md", "[x] {y}.md"].map(|text| Rule::new(Pattern::Typed(text.into()), true));
        for file in ["Journal/a.md", "journal/2027/a.md", "deep/a.draft.md", "[x] {y}.md"] {
            assert!(keeps_home(&rules, file), "{file}");
        }
        for file in ["Journal.md", "work/Journal/a.md", "draft.md"] {
            assert!(!keeps_home(&rules, file), "{file}");
        }
    }
}
