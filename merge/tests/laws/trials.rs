//! Random pairs of edits, merged and judged.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use memsync_merge::{Format, merge, merge_all};

use crate::edits::Note;
use crate::{notes, oracle};

struct Trial {
    base: Note,
    sides: [Note; 2],
}

/// With no `corpus`, the note is made up. Both sides edit within the same 30 lines, so that they often meet.
/// `MEMSYNC_TEST_LINES` sets another number: with fewer, rare faults show sooner.
fn trial(seed: u64, corpus: &[String]) -> Trial {
    let rng = &mut Rng::with_seed(seed);
    let mut front = Vec::new();
    let body = match rng.choice(corpus) {
        Some(text) => text.lines().map(String::from).collect(),
        None => {
            for _ in 0..rng.usize(..4) {
                notes::change_front(rng, &mut front);
            }
            notes::body(rng)
        }
    };
    let area = setting("MEMSYNC_TEST_LINES").map_or(30, |lines| lines as usize);
    let start = rng.usize(..=body.len().saturating_sub(area));
    let base = Note::new(front, body);
    loop {
        let sides = [(); 2].map(|()| base.edited(rng, &(start..start + area)));
        // Equal versions are no conflict, so nothing would merge them.
        if sides[0].text() != sides[1].text() {
            return Trial { base, sides };
        }
    }
}

impl Trial {
    fn texts(&self) -> [String; 3] {
        [&self.base, &self.sides[0], &self.sides[1]].map(Note::text)
    }

    fn judge(&self, result: &str) -> Result<(), &'static str> {
        oracle::judge(&self.base, self.sides.each_ref(), result)
    }

    /// What was really done to each line, which a diff cannot tell, and then the result.
    fn history(&self, result: &str) -> String {
        let base = self.base.text();
        let diff = similar::TextDiff::from_lines(base.as_str(), result);
        let result = diff.unified_diff().context_radius(2).to_string();
        let [mine, theirs] = self.sides.each_ref().map(|side| side.history(&self.base));
        format!("Mine:\n{mine}Theirs:\n{theirs}Result:\n{result}")
    }

    fn describe(&self, result: &str) -> String {
        let [base, mine, theirs] = self.texts();
        let changes = |name, text: &str| {
            similar::TextDiff::from_lines(base.as_str(), text)
                .unified_diff()
                .context_radius(3)
                .header("base", name)
                .to_string()
        };
        [changes("mine", &mine), changes("theirs", &theirs), changes("result", result)].concat()
    }
}

/// The distinct Markdown files in a folder that have 10 to 400 lines and no front matter.
fn corpus(folder: &Path) -> Vec<String> {
    let mut texts = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            texts.extend(corpus(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            texts.push(String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned());
        }
    }
    texts.retain(|text| (10..=400).contains(&text.lines().count()) && !text.starts_with("---"));
    texts.sort();
    texts.dedup();
    texts
}

fn assert_never_wrong(count: u64, corpus: &[String]) {
    let mut clean = 0;
    for seed in 0..count {
        let trial = trial(seed, corpus);
        let [base, mine, theirs] = trial.texts();
        let result = merge(Some(&base), &mine, &theirs, Format::Markdown).into_clean();
        assert_eq!(result, merge(Some(&base), &theirs, &mine, Format::Markdown).into_clean(), "seed {seed}");
        if let Some(result) = result {
            assert_eq!(trial.judge(&result), Ok(()), "seed {seed}\n{}", trial.describe(&result));
            clean += 1;
        }
    }
    assert!(clean > count * 2 / 3, "only {clean} of {count} merges are clean");
}

#[test]
fn no_clean_merge_of_generated_notes_is_wrong() {
    assert_never_wrong(1_000, &[]);
}

#[test]
fn no_clean_merge_of_the_manual_is_wrong() {
    assert_never_wrong(100, &corpus(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")));
}

#[test]
fn the_oracle_refuses_a_lost_or_a_doubled_line() {
    for seed in 0..100 {
        let trial = trial(seed, &[]);
        let [base, mine, theirs] = trial.texts();
        let Some(result) = merge(Some(&base), &mine, &theirs, Format::Markdown).into_clean() else { continue };
        assert!(trial.judge(&result.replacen("# Notes", "", 1)).is_err(), "seed {seed}");
        assert!(
            trial.judge(&format!("{result}{}", &result[result.find("# Notes").unwrap()..])).is_err(),
            "seed {seed}"
        );
    }
}

#[test]
fn without_an_ancestor_no_line_is_removed() {
    for seed in 0..500 {
        let trial = trial(seed, &[]);
        let [_, mine, theirs] = trial.texts();
        let merged = merge(None, &mine, &theirs, Format::Markdown);
        let draft = merged.draft();
        for lines in trial.sides.each_ref().map(Note::lines) {
            for line in lines.iter().filter(|line| !line.is_empty()) {
                let wanted = lines.iter().filter(|other| *other == line).count();
                assert!(draft.lines().filter(|other| other == line).count() >= wanted, "seed {seed}: {line}\n{draft}");
            }
        }
        assert_eq!(merged.into_clean(), merge(None, &theirs, &mine, Format::Markdown).into_clean(), "seed {seed}");
    }
}

#[test]
fn rivals_merge_to_the_same_bytes_in_any_order() {
    for seed in 0..60 {
        let trial = trial(seed, &[]);
        let [base, a, b] = trial.texts();
        let c = trial.base.edited(&mut Rng::with_seed(seed), &(0..30)).text();
        for base in [Some(base.as_str()), None] {
            let orders = [[&a, &b, &c], [&b, &c, &a], [&c, &b, &a]];
            let results = orders
                .map(|[mine, second, third]| merge_all(base, mine, &[second, third], Format::Markdown).into_clean());
            assert!(results[0] == results[1] && results[0] == results[2], "seed {seed}");
        }
    }
}

#[test]
fn any_text_merges_without_a_panic() {
    let pieces = [
        "\n",
        "\n",
        "\n",
        "\r\n",
        "\r",
        "---\n",
        "```",
        "- ",
        "  ",
        "\t",
        "# ",
        "a",
        "é. B",
        "> ",
        "|",
        "|-|\n",
        "<p>",
        "</p>",
        "\u{feff}",
        "tags: ",
        "[",
        "]: ",
        "===\n",
        "2027-01-01",
        "$$\n",
        "\u{c}",
        "\u{b}",
        "[^1]: ",
    ];
    let rng = &mut Rng::with_seed(1);
    for _ in 0..setting("MEMSYNC_TEST_MERGES").unwrap_or(1_000) {
        let base: Vec<&str> = (0..rng.usize(..25)).map(|_| notes::pick(rng, &pieces)).collect();
        let [mine, theirs] = [(); 2].map(|()| {
            let mut side = base.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..=side.len());
                side.splice(at..rng.usize(at..at + 2).min(side.len()), [notes::pick(rng, &pieces)]);
            }
            side.concat()
        });
        let base = rng.bool().then(|| base.concat());
        let format = if rng.u8(..5) == 0 { Format::Plain } else { Format::Markdown };
        let [forth, back] = [[&mine, &theirs], [&theirs, &mine]].map(|[a, b]| merge(base.as_deref(), a, b, format));
        assert_eq!(forth.text_with(|region| &region.mine), back.text_with(|region| &region.theirs));
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

fn by_git(folder: &Path, texts: &[String; 3]) -> Option<String> {
    for (name, text) in ["base", "mine", "theirs"].iter().zip(texts) {
        std::fs::write(folder.join(name), text).unwrap();
    }
    let mut git = Command::new("git");
    git.current_dir(folder).env("HOME", folder).env("GIT_CONFIG_NOSYSTEM", "1").env_remove("XDG_CONFIG_HOME");
    let output = git.args(["merge-file", "--stdout", "mine", "base", "theirs"]).output().unwrap();
    assert!(output.status.code().is_some_and(|conflicts| conflicts < 128), "{output:?}");
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// Prints the figures of `docs/merging.md`. With `MEMSYNC_TEST_SHOW`, it also prints every merge whose seed divides by that.
#[test]
#[ignore = "takes minutes"]
fn beside_git() {
    let corpus = std::env::var_os("MEMSYNC_TEST_CORPUS").map(|folder| corpus(folder.as_ref())).unwrap_or_default();
    let count = setting("MEMSYNC_TEST_MERGES").unwrap_or(50_000);
    let folder = tempfile::tempdir().unwrap();
    let mut clean = [0, 0];
    let mut wrong = [0, 0];
    let mut time = std::time::Duration::ZERO;
    let with_git = std::env::var_os("MEMSYNC_TEST_WITHOUT_GIT").is_none();
    let first = setting("MEMSYNC_TEST_SEED").unwrap_or(0);
    for seed in first..first + count {
        let trial = trial(seed, &corpus);
        let texts = trial.texts();
        let start = std::time::Instant::now();
        let merged = merge(Some(&texts[0]), &texts[1], &texts[2], Format::Markdown);
        time += start.elapsed();
        if setting("MEMSYNC_TEST_SHOW").is_some_and(|step| seed % step == 0) {
            let reasons: Vec<_> = merged.regions().map(|region| region.reason).collect();
            println!("Seed {seed}: {reasons:?}\n{}", trial.describe(&merged.draft()));
        }
        for (tool, result) in
            [merged.into_clean(), with_git.then(|| by_git(folder.path(), &texts)).flatten()].iter().enumerate()
        {
            let Some(result) = result else { continue };
            clean[tool] += 1;
            if let Err(fault) = trial.judge(result) {
                wrong[tool] += 1;
                if tool == 0 {
                    println!("Wrong, seed {seed}: {fault}\n{}", trial.history(result));
                }
            }
        }
    }
    println!("{count} merges, from {} files", corpus.len());
    println!("memsync: {} clean, {} wrong, in {time:.1?}", clean[0], wrong[0]);
    println!("git merge-file: {} clean, {} wrong", clean[1], wrong[1]);
    assert_eq!(wrong[0], 0);
}
