use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn merged(base: &str, mine: &str, theirs: &str) -> Option<String> {
    merge(Some(base.as_bytes()), mine.as_bytes(), theirs.as_bytes(), true)
        .filter(Merge::is_clean)
        .map(|merge| merge.text)
}

#[track_caller]
fn appends(base: &str, mine: &str, theirs: &str, expected: &str) {
    assert_eq!(merged(base, &format!("{base}{mine}"), &format!("{base}{theirs}")), Some(format!("{base}{expected}")));
}

#[test]
fn appends_keep_both_sides_whole_and_identical_ones_once() {
    appends("# M\n", "- a\n", "- b\n", "- b\n- a\n");
    appends("- a\n  - 1\n", "  - 2\n", "- b\n", "  - 2\n- b\n");
    appends("| a |\n", "| b |\n| c |\n", "\nText\n", "| b |\n| c |\n\nText\n");
    appends("# M\n", "- same\n- a\n", "- b\n- same\n", "- b\n- same\n- a\n");
    appends("log\n", "same\nmine\n", "same\ntheirs\n", "same\ntheirs\nmine\n");
    appends("# M\n", "- a\n  - done\n", "- b\n  - done\n", "- b\n  - done\n- a\n  - done\n");
    appends("# M\n", "\nA\nok\n", "\nB\nok\n", "\nB\nok\n\nA\nok\n");
    appends("# M\n\n", "## A\nok\n\n", "## B\nok\n\n", "## B\nok\n\n## A\nok\n\n");
    appends(
        "# M\n",
        "\n## A\n### Next\n- x\n",
        "\n## B\n### Next\n- x\n",
        "\n## B\n### Next\n- x\n\n## A\n### Next\n- x\n",
    );
    appends("## S\n- 1\n", "- a\n\n## A\n", "- b\n\n## B\n", "- b\n- a\n\n## B\n\n## A\n");
    appends(
        "# M\n",
        "\n```\n# a\n\nx\n```\n",
        "\n```\n# b\n\nx\n```\n",
        "\n```\n# b\n\nx\n```\n\n```\n# a\n\nx\n```\n",
    );
}

#[test]
fn a_long_log_merges_like_a_short_one() {
    let log = format!("\u{feff}# L\r\n{}", "\r\n## 2027-01-01\r\nü\r\n".repeat(20_000));
    appends(&log, "\r\n## 2027-01-02\r\n", "\r\n## 2027-01-03\r\n", "\r\n## 2027-01-02\r\n\r\n## 2027-01-03\r\n");
    assert_eq!(
        merged(&log, &log.replacen("# L", "# M", 1), &format!("{log}x\r\n")),
        Some(log.replacen("# L", "# M", 1) + "x\r\n")
    );
}

#[test]
fn dated_entries_stay_in_order_either_way() {
    appends(
        "# L\n",
        "\n## 2027-01-01\na\n\n## 2027-01-03\nc\n",
        "\n## 2027-01-02\nb\n",
        "\n## 2027-01-01\na\n\n## 2027-01-02\nb\n\n## 2027-01-03\nc\n",
    );
    appends(
        "",
        "- 2027-01-01T12:00+05:00 a\n",
        "- 2027-01-01T08:00Z b\n",
        "- 2027-01-01T12:00+05:00 a\n- 2027-01-01T08:00Z b\n",
    );
    let newest_first =
        |days: &[u8]| days.iter().fold("# L\n".to_owned(), |log, day| format!("{log}\n## 2027-01-0{day}\ntext\n"));
    assert_eq!(
        merged(&newest_first(&[1]), &newest_first(&[4, 2, 1]), &newest_first(&[3, 1])),
        Some(newest_first(&[4, 3, 2, 1]))
    );
}

#[test]
fn edits_merge_unless_they_meet() {
    assert_eq!(merged("a\nb\n", "A\nb\n", "a\nB\n").unwrap(), "A\nB\n");
    assert_eq!(merged("a\nb\n", "a\nB\n", "a\nb\nc\n").unwrap(), "a\nB\nc\n");
    assert_eq!(merged("a\nb\nc\n", "a\nc\n", "a\nb\nc\nd\n").unwrap(), "a\nc\nd\n");
    assert_eq!(merged("a\n", "b\n", "c\n"), None);
    assert_eq!(merged("a\nb\nc\n", "a\nc\n", "a\nB\nc\n"), None);
    assert_eq!(merged("# A\n1\n# B\n2\n", "# A\n1\n", "# A\n1\n# B\n2\n3\n"), None, "an addition to a deleted section");
    let block = |state, next| format!("# S\n{STATE_BEGIN}\n{state}\n\n\n{next}\n{STATE_END}\n");
    assert_eq!(merged(&block("s", "n"), &block("S", "n"), &block("s", "N")), None);
    assert_eq!(
        merged(&block("s", "n"), &block("S", "n"), &(block("s", "n") + "note\n")),
        Some(block("S", "n") + "note\n")
    );
}

#[test]
fn a_front_matter_time_takes_the_later_value_and_other_keys_conflict() {
    let note = |front: &str, one, two| format!("---\n{front}\n---\n{one}\n\n{two}\n");
    let (early, late) = ("modified: 2027-01-02T13:00:00+02:00", "modified: \"2027-01-02T12:00:00Z\"");
    for (mine, theirs) in [(early, late), (late, early)] {
        assert_eq!(
            merged(&note("modified: 2027-01-01", "a", "b"), &note(mine, "A", "b"), &note(theirs, "a", "B")),
            Some(note(late, "A", "B"))
        );
    }
    assert_eq!(
        merged(
            &note("due: 2027-03-01", "a", "b"),
            &note("due: 2027-02-01", "a", "b"),
            &note("due: 2027-04-01", "a", "b")
        ),
        None
    );
    assert_eq!(merged(&note("x: 1", "a", "b"), &note("x: 1\ntag: a", "a", "b"), &note("x: 1\ntag: b", "a", "b")), None);
}

#[test]
fn line_endings_a_bom_and_a_missing_final_newline_survive() {
    assert_eq!(
        merged("\u{feff}# M\r\n- 1", "\u{feff}# M\r\n- 1\r\n- a", "\u{feff}# M\r\n- 1\r\n- b").unwrap(),
        "\u{feff}# M\r\n- 1\r\n- b\r\n- a"
    );
    assert_eq!(merged("a\nb\n", "a\r\nb\r\n", "a\nb\nc\n").unwrap(), "a\r\nb\r\nc\r\n");
    assert_eq!(merged("a\r\nb\nc\n", "A\r\nb\nc\n", "a\r\nb\nC\n").unwrap(), "A\r\nb\nC\n");
}

#[test]
fn other_encodings_are_never_merged_and_other_formats_get_no_append_rule() {
    assert!(merge(Some(b"caf\xe9\n"), b"caf\xe9\na\n", b"caf\xe9\nb\n", true).is_none());
    assert!(merge(Some(b"a\0\n\0"), b"a\0\n\0b\0", b"c\0a\0\n\0", true).is_none());
    assert!(!merge(Some(b"{\n}\n"), b"{\n\"a\": 1\n}\n", b"{\n\"a\": 2\n}\n", false).unwrap().is_clean());
}

/// Lines of every kind. Those with `@` get a number that makes them unique; the rest repeat.
fn line() -> impl Strategy<Value = &'static str> {
    prop::sample::select(
        &[
            "",
            "",
            "- same",
            "- item @",
            "  more @",
            "text @",
            "## H @",
            "### Sub",
            "## 2027-01-02 @",
            "- 2027-01-01 @",
            "```",
            "---",
        ][..],
    )
}

fn edits() -> impl Strategy<Value = Vec<(usize, usize, Vec<&'static str>)>> {
    prop::collection::vec(
        (0..14usize, prop::sample::select(&[0, 0, 0, 1, 2][..]), prop::collection::vec(line(), 0..4)),
        1..4,
    )
}

fn edited(base: &str, edits: &[(usize, usize, Vec<&str>)], side: &str) -> String {
    let (mut lines, mut numbers) =
        (base.lines().map(String::from).collect::<Vec<_>>(), (0..).map(|number| format!("{side}{number}")));
    for (at, removed, added) in edits {
        let at = (*at).min(lines.len());
        lines.splice(
            at..(at + removed).min(lines.len()),
            added.iter().zip(&mut numbers).map(|(line, number)| line.replace('@', &number)).collect::<Vec<_>>(),
        );
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_clean_merge_holds_every_added_line_and_is_final(start in prop::collection::vec(line(), 0..12), ours in edits(), others in edits()) {
        let base = edited("", &[(0, 0, start)], "base");
        let (mine, theirs) = (edited(&base, &ours, "mine"), edited(&base, &others, "theirs"));
        prop_assert_eq!(merged(&base, &mine, &base), Some(mine.clone()));
        let Some(result) = merged(&base, &mine, &theirs) else { return Ok(()) };
        let count = |text: &str, wanted: &str| text.lines().filter(|line| *line == wanted).count();
        for line in mine.lines().chain(theirs.lines()).filter(|line| !line.is_empty()) {
            let [in_base, in_mine, in_theirs, in_result] = [&base, &mine, &theirs, &result].map(|text| count(text, line));
            let is_unique = ["base", "mine", "theirs"].iter().any(|side| line.contains(side));
            prop_assert!(in_base > 0 || in_result > 0, "{line:?} was added, and is not in {result:?}");
            prop_assert!(!is_unique || in_result >= (in_mine + in_theirs).saturating_sub(in_base), "{line:?} is lost from {result:?}");
            prop_assert!(!is_unique || in_result <= 1, "{line:?} is doubled in {result:?}");
        }
        // What each side meets next: the one that merged, and the one that pulls the result.
        prop_assert_eq!(merged(&theirs, &result, &theirs), Some(result.clone()));
        prop_assert_eq!(merged(&base, &result, &result), Some(result.clone()));
    }

    #[test]
    fn merging_appends_again_changes_nothing(start in prop::collection::vec(line(), 0..6), entries in prop::collection::vec((any::<bool>(), 1..9u8), 2..8), headings: bool) {
        let base = edited("", &[(0, 0, start.into_iter().filter(|line| !["```", "---"].contains(line)).collect())], "base") + "# Log\n";
        let side = |is_mine| {
            let mut own: Vec<_> = entries.iter().enumerate().filter(|(_, entry)| entry.0 == is_mine).map(|(number, entry)| (entry.1, number)).collect();
            own.sort_unstable();
            own.iter().fold(base.clone(), |log, (day, number)| log + &if headings { format!("\n## 2027-02-0{day}\n- ok\n- {number}\n") } else { format!("- 2027-02-0{day} {number}\n") })
        };
        let (mine, theirs) = (side(true), side(false));
        let result = merged(&base, &mine, &theirs).unwrap();
        prop_assert_eq!(result.len(), mine.len() + theirs.len() - base.len());
        prop_assert_eq!(merged(&base, &result, &theirs), Some(result.clone()));
        prop_assert_eq!(merged(&base, &result, &mine), Some(result.clone()));
    }
}
