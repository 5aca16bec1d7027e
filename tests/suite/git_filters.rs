//! Paths that a Git remote's attributes send through a filter are left alone.

use serde_json::Value;

use crate::support::{Kind, NONE, Remote, files, paths};

const CRYPT: &str = "the Git filter \"crypt\"";

/// A remote that someone filled with plain Git.
fn filled(list: &[(&str, &str)]) -> Remote {
    let remote = Remote::new(Kind::Git);
    remote.world.machine("remote.git").git(&["init", "--bare"]);
    remote.by_hand(|clone| list.iter().for_each(|(path, text)| _ = clone.write(path, text)));
    remote
}

fn skipped(report: &Value) -> Vec<&str> {
    let mut skipped = paths(&report["skipped"]);
    skipped.sort_unstable();
    skipped
}

#[test]
fn a_filtered_path_is_skipped_by_name_both_ways() {
    let remote = filled(&[
        (".gitattributes", "[attr]secret filter=crypt -diff\ntop/diary/** secret\n*.png filter=lfs\n"),
        ("top/.gitattributes", "\"a b.md\" filter=crypt\n"),
        ("top/diary/.gitattributes", "open.md -filter\n"),
        ("top/a b.md", "ciphertext"),
        ("top/diary/old.md", "ciphertext"),
        ("top/diary/open.md", "open"),
    ]);
    let a = remote.world.machine("a");
    let report = a.report(1, &["pull", &format!("{}#:top", remote.address)]);
    assert_eq!(skipped(&report), ["a b.md", "diary/old.md"]);
    assert_eq!(a.files(), files(&[("diary/open.md", "open")]));

    a.write("diary/new.md", "plain").write("diary/old.md", "plain").write("free.md", "free");
    for arguments in [&["push", "--dry-run"][..], &["push"]] {
        let report = a.report(1, arguments);
        assert_eq!(paths(&report["pushed"]), ["free.md"]);
        assert_eq!(skipped(&report), ["a b.md", "diary/new.md", "diary/old.md"]);
    }
    a.rename("free.md", "diary/free.md").run(&["push"]).exits(1).says(CRYPT).says("diary/free.md");
    let there = remote.files();
    assert!(there.contains_key("top/free.md") && !there.contains_key("top/diary/free.md"));
    assert!(!there.values().any(|bytes| bytes == b"plain"));
}

#[test]
fn a_filter_counts_from_the_commit_that_adds_it_to_the_one_that_lifts_it() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "plain")]);
    remote.by_hand(|clone| _ = clone.write(".gitattributes", "*.md filter=crypt\n").write("a.md", "ciphertext"));
    a.run(&["pull"]).exits(1).says(CRYPT);
    assert_eq!(a.read("a.md"), "plain");

    let trace = remote.world.path("trace");
    a.with("GIT_TRACE", &trace).run(&["sync"]).exits(1).says(CRYPT);
    assert!(!trace.exists(), "an idle run started Git");

    let past = remote.world.machine("past");
    past.run(&["pull", &remote.address, "--at", "2999-01-01"]).says(CRYPT);
    assert_eq!(past.files(), files(&[]));

    remote.by_hand(|clone| _ = clone.remove(".gitattributes").write("a.md", "plain again"));
    a.ok(&["pull"]);
    assert_eq!(a.read("a.md"), "plain again");
    let ciphertext = memsync::Hash::of(b"ciphertext").short();
    let b = remote.joined("b");
    b.ok(&["log", "a.md"]).says(&memsync::Hash::of(b"plain").short()).hides(&ciphertext);
    b.run(&["restore", "a.md", "--version", &ciphertext]);
    assert_eq!(b.read("a.md"), "plain again");
}

#[test]
fn attributes_that_cannot_be_read_close_their_folder() {
    let huge = "# padding\n".repeat(110_000);
    let remote = filled(&[
        ("huge/.gitattributes", &huge),
        ("huge/a.md", "?"),
        ("lost/.gitattributes", "* filter=crypt\n"),
        ("lost/a.md", "?"),
        ("free.md", "free"),
    ]);
    let bare = remote.world.machine("remote.git");
    let blob = bare.git(&["rev-parse", "main:lost/.gitattributes"]);
    bare.remove(&format!("objects/{}/{}", &blob[..2], &blob[2..]));
    let a = remote.world.machine("a");
    let report = a.write("huge/new.md", "plain").write("lost/new.md", "plain").report(1, &["sync", &remote.address]);
    assert_eq!(skipped(&report), ["huge/a.md", "huge/new.md", "lost/a.md", "lost/new.md"]);
    assert_eq!(paths(&report["pulled"]), ["free.md"]);
    assert_eq!(paths(&report["pushed"]), NONE);
}

#[test]
fn no_push_adds_or_lifts_a_filter() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "plain"), (".gitattributes", "*.md text\n")]);
    a.ok(&["include", ".gitattributes"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), [".gitattributes"]);
    a.write(".gitattributes", "*.md filter=crypt\n").run(&["push"]).exits(1).says("go through a Git filter");
    assert_eq!(remote.files()[".gitattributes"], b"*.md text\n");

    remote.edit(".gitattributes", "*.md filter=crypt\n");
    a.run(&["pull"]).exits(1);
    a.write(".gitattributes", "# none\n").run(&["push"]).exits(1).says("go through a Git filter");
    assert_eq!(remote.files()[".gitattributes"], b"*.md filter=crypt\n");
}

#[test]
fn a_listing_cached_by_version_0_1_is_checked_for_filters() {
    use memsync::providers::conformance::{Ending, MemoryHost};
    use memsync::providers::git::{Git, Location};
    use memsync::providers::{Entry, Obstacle, Provider};

    crate::support::in_clean_process(|| {
        let remote = filled(&[(".gitattributes", "*.md filter=crypt\n"), ("a.md", "ciphertext")]);
        let bare = remote.world.machine("remote.git");
        // An id was 32 bytes and whether it is a SHA-256. An item was its kind, id, content, spelling and flaw.
        let id = |name: &str| {
            let mut padded = [0; 32];
            hex::decode_to_slice(bare.git(&["rev-parse", name]), &mut padded[..20]).unwrap();
            (memsync::Hash(padded), false)
        };
        let item = |name: &str, content: Option<memsync::Content>| {
            Some(postcard::to_vec(&(0_u8, id(name), content, None::<()>, None::<()>)).unwrap())
        };
        let memory = MemoryHost::default();
        let entries = vec![
            (String::new(), Some(postcard::to_vec(&(id("main"), 2_usize)).unwrap())),
            (".gitattributes".into(), item("main:.gitattributes", None)),
            ("a.md".into(), item("main:a.md", Some(memory.add(b"ciphertext")))),
        ];
        memory.host().cache.save(entries).unwrap();
        let location = Location::parse(&remote.address, |path| Ok(path.into())).unwrap().unwrap();
        let mut git = Git::new(location, &remote.world.path("private"), false);
        let snapshot = git.snapshot(memory.host(), &Ending(".md"), None).unwrap();
        assert_eq!(snapshot.entries.get("a.md"), Some(&Entry::Unknown(Obstacle::Filtered("crypt".into()))));
    });
}
