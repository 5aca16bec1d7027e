//! Seeded property tests for the parsers that memsync has of its own. The planner's and the
//! merge's are beside their code.

use std::path::Path;

use memsync::app::memory::CheckpointRequest;
use memsync::app::{self, App, Caller};
use memsync::memory::{self, Checkpoint, Layout, Level, Project, ProjectKind};
use memsync::providers::{git, printable};
use memsync::sync::{Options, secrets};
use memsync::team::order::{Live, Pasted};
use memsync::team::{Agent, EntryLog, TaskAction};
use memsync::{Address, Hash, Patterns, RelPath, Session, Unattended, Workspace, time};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{World, in_clean_process, token};

/// Texts made of `pieces`, mixed with characters that parsers tend to trip on.
fn made_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    let awkward = &[
        " ", "\n", "\r\n", "/", ".", "-", ":", "\\", "\"", "é", "e\u{301}", "İ", "😀", "\u{feff}", "\u{1b}",
        "\u{2028}", "a", "1",
    ][..];
    prop::collection::vec(prop_oneof![3 => prop::sample::select(pieces), 2 => prop::sample::select(awkward)], 0..14)
        .prop_map(|parts| parts.concat())
}

fn holds<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let mut runner =
        TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() });
    let checked = runner.run(&strategy, |value| {
        property(value);
        Ok(())
    });
    checked.unwrap_or_else(|failure| panic!("{failure}"));
}

const MARKDOWN: &[&str] = &[
    "\n## ",
    "\n# ",
    "Next step",
    "\n- ",
    "\n```",
    "\n---\n",
    "{{x}}",
    "}}",
    "<!-- CHATHANDOFF:CURRENT_STATE:END -->",
    "**Next action:**",
    "Root: `",
    "Goal:",
    "|",
    "\n\n",
    "type: \"off\"",
];

#[test]
fn a_path_stays_inside_and_is_final() {
    holds(5000, made_of(&["..", ".git", ".GIT", "/", "x.md", "~1"]), |text| {
        let Ok(path) = RelPath::new(&text) else { return };
        assert!(
            Path::new(path.as_str())
                .components()
                .all(|part| matches!(part, std::path::Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
        );
        assert_eq!((RelPath::new(&path), printable(&path).as_ref()), (Ok(path.clone()), path.as_str()));
    });
}

#[test]
fn an_address_reads_back_as_printed_and_shows_no_password() {
    holds(
        5000,
        (
            prop::sample::select(&["https://", "ssh://", "me@host:", "/x/", "drive:", "drive-id:"][..]),
            made_of(&["host", ".git", "#", "main", "..", "a"]),
        ),
        |(start, rest)| {
            if let Ok(Some(address)) = Address::parse(&format!("{start}{rest}"), Path::new("/")) {
                assert_eq!(
                    Address::parse(&address.to_string(), Path::new("/")).unwrap().map(|again| again.to_string()),
                    Some(address.to_string())
                );
            }
            assert!(!git::redact(&format!("{rest} https://me:hunter2@host/{rest}")).contains("hunter2"));
        },
    );
}

#[test]
fn a_pattern_matches_the_path_that_it_spells() {
    holds(1000, made_of(&["*", "**", "[", "]", "{", "}", "!", "#", "x.md"]), |text| {
        if let (Ok(patterns), Ok(path)) = (Patterns::new(&[&text]), RelPath::new(&text)) {
            assert!(patterns.matches(&path));
        }
    });
}

#[test]
fn a_time_reads_back_as_printed() {
    holds(
        2000,
        (0..4_000_000_000i64, made_of(&["2027", "-01", "T", "12:", "h", " ago", "9999999999", "Z"])),
        |(second, text)| {
            let moment = jiff::Timestamp::from_second(second).unwrap();
            assert_eq!(time::parse_time(&moment.to_string()).unwrap().as_second(), second);
            assert!(
                time::parse_duration(&text).is_err()
                    || time::parse_duration(&text).is_ok_and(|duration| !duration.is_negative())
            );
            assert!(time::parse_time(&text).is_err() || text.contains(|c: char| c.is_ascii_digit()));
        },
    );
}

#[test]
fn a_secret_is_masked_whatever_surrounds_it() {
    let noise = || made_of(&["://", "u:p4ssw0rd@h", "sk-", "-----BEGIN PRIVATE KEY-----", "eyJ", "&password="]);
    holds(2000, (noise(), noise()), |(before, after)| {
        let text = format!("{before} ({}) {after}", token(1));
        let masked = secrets::mask(&text);
        assert!(!masked.contains(&token(1)) && masked.lines().count() == text.lines().count());
        assert!(
            secrets::scan_text(&text).iter().all(|finding| finding.line <= text.lines().count())
                && !secrets::scan_text(&text).is_empty()
        );
    });
}

#[test]
fn a_pasted_order_lets_work_go_on_only_as_it_was_written() {
    let code = World::new().machine("code");
    code.git(&["init"]);
    code.commit_all();
    code.ok(&["init"]);
    let order =
        |decision| code.json(0, &["task", "order", "t", "--decision", decision, "--scope", "s", "--as", "lead"]);
    let (advance, blocked) = (order("ADVANCE"), order("BLOCKED"));
    let [advance_text, blocked_text] = [&advance, &blocked].map(|answer| answer["comment"].as_str().unwrap());
    let target = &advance["task"]["order"]["target"];
    let field = |name: &str| target[name].as_str().map(String::from);
    let live = Live { commit: field("observed_head_sha"), branch: field("branch"), repository: field("repository") };
    let goes_on = |text: &str| Pasted::parse(text).is_ok_and(|pasted| pasted.rule(&live).verdict.lets_work_go_on());

    let chatter = || made_of(&["ADVANCE", "BLOCKED", "{", "}", "[", "]", "\"order\":", "null", ","]);
    holds(300, (chatter(), chatter(), 0..64usize), |(before, after, digit)| {
        let pasted = |comment: &str| format!("Re: {before}\n\n{comment}\n\n{after}");
        assert!(goes_on(&pasted(advance_text)));
        assert!(!goes_on(&pasted("")) && !goes_on(&pasted(blocked_text)));
        assert!(!goes_on(&pasted(&format!("{advance_text}\n\n{blocked_text}"))));
        assert!(!goes_on(&pasted(&blocked_text.replace("BLOCKED", "ADVANCE"))));
        let id = advance["task"]["order"]["order_id"].as_str().unwrap();
        let mut altered = id.to_owned();
        altered.replace_range(digit..=digit, if id[digit..].starts_with('0') { "1" } else { "0" });
        assert!(!goes_on(&pasted(&advance_text.replace(id, &altered))));
    });
}

#[test]
fn any_checkpoint_leaves_a_valid_memory_and_any_file_resumes_within_its_budget() {
    in_clean_process(|| {
        holds(
            100,
            (any::<bool>(), made_of(MARKDOWN), made_of(MARKDOWN), 100..3000usize),
            |(is_handoff, text, by_hand, budget)| {
                let a = World::new().machine("a");
                let workspace = Workspace::nearest_or_here(&a.root).unwrap();
                let app = App::new(&a.root, Caller::Script, &Unattended);
                let layout = if is_handoff { Layout::Handoff } else { Layout::Projects };
                app::memory::init(&app, Some(layout), None, ProjectKind::SingleProject).unwrap();
                if !is_handoff {
                    app::memory::create(&app, "p", &format!("t{text:.100}"), &format!("{text}o")).unwrap();
                }
                let (project, text) = (Project::find(&workspace, None).unwrap(), format!("{text}."));
                let checkpoint = Checkpoint {
                    state: text.clone(),
                    next: text.clone(),
                    decision: Some(text),
                    ..Checkpoint::default()
                };
                let request = CheckpointRequest { checkpoint, ..CheckpointRequest::default() };
                (0..2).for_each(|_| drop(app::memory::checkpoint(&app, &request).unwrap()));
                assert_eq!(
                    memory::validate(&workspace)
                        .unwrap()
                        .into_iter()
                        .filter(|problem| problem.level == Level::Error || problem.check == "empty_next_step")
                        .collect::<Vec<_>>(),
                    []
                );
                a.files().keys().for_each(|path| _ = a.append(path, &by_hand));
                assert!(
                    project.resume(budget).unwrap().text.chars().count() <= budget
                        && memory::validate(&workspace).is_ok()
                        && memory::scope(&a.root).is_ok()
                );
            },
        );
    });
}

#[test]
fn a_message_reads_back_and_any_other_file_in_the_log_is_skipped() {
    in_clean_process(|| {
        holds(150, (made_of(MARKDOWN), made_of(&["*", "**", "?", "src", "[a]", "{a,b}"])), |(text, pattern)| {
            let a = World::new().machine("a");
            let (mut session, [me, other]) = (
                Session::open(&Workspace::nearest_or_here(&a.root).unwrap(), &Unattended).unwrap(),
                ["me", "other"].map(|name| name.parse::<Agent>().unwrap()),
            );
            let junk = format!("---\nformat: 1{text}");
            a.write(&format!("memsync-log/{}.md", Hash::of(junk.as_bytes())), &junk);
            let text = format!("<{}>", text.replace(['\r', '\u{1b}', '\u{2028}'], ""));
            EntryLog::read(&mut session).unwrap().send(&me, &me, &text, None, &[]).unwrap();
            let mut log = EntryLog::read(&mut session).unwrap();
            let inbox = log.inbox(&me, false).unwrap();
            assert_eq!(
                (inbox.messages.iter().map(|message| &message.text).collect::<Vec<_>>(), inbox.malformed.len()),
                (vec![&text], 1)
            );
            // Any claim overlaps itself.
            if log.act(&me, "one", &TaskAction::Claim(vec![pattern.clone()]), None).is_ok() {
                assert_eq!(log.act(&other, "two", &TaskAction::Claim(vec![pattern]), None).unwrap().overlaps.len(), 1);
            }
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn any_name_and_ignore_file_either_syncs_or_is_refused_by_name() {
    in_clean_process(|| {
        holds(
            80,
            (
                made_of(&[" (", "conflicted copy", ")", ".sync-conflict-", "20270101", "x"]),
                made_of(&["!", "[", "]", "{", "**/", "#", "zz"]),
            ),
            |(name, ignored)| {
                let (a, name) = (World::new().machine("a"), format!("n{}.md", name.replace('/', "")));
                a.write(&name, "note").write(".gitignore", &ignored);
                let mut session = Session::open(&Workspace::nearest_or_here(&a.root).unwrap(), &Unattended).unwrap();
                let remote = session.remote(Some("../remote")).unwrap();
                let report = session.push(&remote, &Options::default()).unwrap();
                assert_eq!(report.pushed.len() + report.skipped.len() + report.left_out.unwrap().gitignored.len(), 1);
                assert_eq!(session.status(&remote, false, &Options::default()).unwrap().conflicts.len(), 0);
            },
        );
    });
}
