//! Which files are synced.

use crate::support::{Kind, NONE, Remote, paths};

#[test]
fn markdown_is_in_scope_and_machine_made_files_are_not() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.world.machine("a");
    let synced = [".claude/x.md", "A.MD", "b.markdown", "build/e.md", "c.mdc", "d.Mdx"];
    let others = [
        "a.txt",
        ".git/a.md",
        "node_modules/p/a.md",
        ".trash/a.md",
        ".#a.md",
        "._a.md",
        "a.md~",
        "target/CACHEDIR.TAG",
        "target/doc/a.md",
    ];
    synced.iter().chain(&others).for_each(|path| _ = a.write(path, path));
    let report = a.report(0, &["push", &remote.address]);
    assert_eq!((paths(&report["pushed"]), &report["left_out"]["other_here"]), (synced.into(), &1.into()));
}

#[test]
fn a_gitignore_is_obeyed_shown_and_can_be_overridden() {
    let remote = Remote::new(Kind::Git);
    remote.world.machine(".").write(".gitignore", "kept.md\n");
    let a = remote.world.machine("a");
    a.write(".gitignore", "*.local.md\nprivate/\n*.json\n{x}.md\n").write("sub/.gitignore", "!ok.local.md\n/top.md\n");
    let ignored = ["CLAUDE.local.md", "private/a.md", "private/b.md", "sub/top.md", "{x}.md"];
    ignored
        .iter()
        .chain(&["kept.md", "x.md", "sub/ok.local.md", "sub/deep/top.md", "key.json"])
        .for_each(|path| _ = a.write(path, path));
    a.ok(&["push", &remote.address]).says("`memsync include CLAUDE.local.md`");
    assert_eq!(remote.files().keys().collect::<Vec<_>>(), ["kept.md", "sub/deep/top.md", "sub/ok.local.md", "x.md"]);
    assert_eq!(paths(&a.report(0, &["status"])["left_out"]["gitignored"]), ignored);
    a.ok(&["include", "CLAUDE.local.md", "*.json", "private/a.md"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["CLAUDE.local.md", "private/a.md"]);
}

#[test]
fn include_adds_any_bytes_on_the_machines_that_ask() {
    let remote = Remote::new(Kind::Folder);
    let (a, b) = remote.pair(&[("a.md", "a")]);
    a.write("img/x.bin", [0, 159, 146, 150]).write("other/y.bin", "y").write(".mcp.json", "{}");
    a.inside("img").ok(&["include", "*.bin"]);
    a.run(&["include", ".mcp.json"]).exits(2).says("never travel");
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["img/x.bin"]);
    assert_eq!(paths(&b.report(0, &["pull"])["pulled"]), NONE);
    b.ok(&["status"]).says("1 file on the remote").says(if cfg!(windows) {
        "memsync include \"*.bin\""
    } else {
        "memsync include '*.bin'"
    });
    b.ok(&["include", "*.bin"]);
    b.ok(&["pull"]);
    assert_eq!(b.files()["img/x.bin"], [0, 159, 146, 150]);
}

#[test]
fn only_narrows_a_run_or_a_remote() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "0")]);
    ["a.md", "d/a.md", "d/b.md", "e/[x].md"].iter().for_each(|path| _ = a.write(path, path));
    assert_eq!(paths(&a.report(0, &["push", "--only", "a.md", "--only", "e/[x].md"])["pushed"]), ["a.md", "e/[x].md"]);
    assert_eq!(paths(&a.inside("d").report(0, &["push", "--only", "b*"])["pushed"]), ["d/b.md"]);
    a.ok(&["remote", "add", "part", "../part", "--only", "d"]);
    assert_eq!(paths(&a.report(0, &["push", "part"])["pushed"]), ["d/a.md", "d/b.md"]);
}

#[test]
fn what_is_too_deep_is_skipped_by_name() {
    let remote = Remote::new(Kind::Folder);
    let (a, deepest) = (remote.world.machine("a"), format!("{}a.md", "d/".repeat(64)));
    a.write(&deepest, "fits").write(&format!("d/{deepest}"), "too deep");
    a.run(&["push", &remote.address]).exits(1).says("more than 64 folders deep");
    assert_eq!(remote.files().into_keys().collect::<Vec<_>>(), [deepest]);
}

#[test]
fn settings_read_the_same_however_they_were_saved() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Save<'_>; 4] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| text.replace('\n', "  \n").trim_end().into(),
        &utf16,
    ];
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a")]);
    let config = a.read(".memsync/config.toml");
    a.write("caf\u{e9}.md", "x").write("y.md", "y").write("z.md", "z");
    for form in forms {
        a.write(".memsyncignore", form("cafe\u{301}.md\ny.md\n"))
            .write(".gitignore", form("z.md\n"))
            .write(".memsync/config.toml", form(&config));
        assert_eq!(paths(&a.report(0, &["push"])["pushed"]), NONE);
    }
    a.write(".memsyncignore", b"caf\xe9.md\n").run(&["push"]).exits(2).says(".memsyncignore is not UTF-8");
    a.write(".memsync/config.toml", config.replace("default = \"folder", "default = \"Folder"))
        .run(&["push", "--all"])
        .exits(2)
        .says("no remote has that name");
    a.write(".memsync/config.toml", format!("delet = true\n{config}"))
        .run(&["push"])
        .exits(2)
        .says("line 1: unknown field `delet`");
}

#[test]
fn a_setting_of_the_wrong_kind_is_explained_in_plain_words() {
    let a = Remote::new(Kind::Folder).seeded(&[("a.md", "a")]);
    for (line, expected) in [
        ("keep_days = \"1200\"", "a whole number from 0 to 65535"),
        ("keep_days = 70000", "a whole number from 0 to 65535"),
        ("keep_days = 1.5", "a whole number from 0 to 65535"),
        ("merge = \"true\"", "true or false"),
        ("include = \"*.png\"", "a list"),
        ("remotes = 1", "a section for each remote"),
        ("remotes.usb = \"/mnt/usb\"", "a section for each remote"),
    ] {
        let run = a.write(".memsync/config.toml", line).run(&["push"]).exits(2);
        run.says(&format!("line 1: expected {expected}")).hides("straight quotes");
    }
}

#[test]
fn include_takes_any_letter_case_and_never_an_editors_state() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[
        ("a.md", "a"),
        ("IMG_1.RAW", "j"),
        (".obsidian/workspace.json", "{}"),
        (".obsidian/app.json", "{}"),
        (".obsidian/graph.json", "{}"),
    ]);
    a.ok(&["status"]).says("include '*.RAW'");
    a.run(&["include", "!*.json"]).exits(2).says("can only add files");
    a.ok(&["include", "*.raw", "*.json"]);
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["IMG_1.RAW"]);
    a.ok(&["include", ".obsidian"]);
    a.ok(&["push"]);
    assert_eq!(
        Vec::from_iter(remote.files().into_keys()),
        [".obsidian/app.json", ".obsidian/graph.json", "IMG_1.RAW", "a.md"]
    );
}

#[cfg(unix)]
#[test]
fn a_note_that_is_a_link_is_named_once_on_each_machine_with_the_way_to_have_it() {
    const COMMAND: &str = "ln -s -- AGENTS.md CLAUDE.md";
    crate::support::each_provider(|remote| {
        let (a, b) = remote.pair(&[("AGENTS.md", "rules")]);
        std::os::unix::fs::symlink("AGENTS.md", a.path("CLAUDE.md")).unwrap();
        a.ok(&["push"]).says("CLAUDE.md is a link to AGENTS.md").says(COMMAND);
        a.ok(&["push"]).hides("CLAUDE.md");
        b.ok(&["pull"]).says("On a, CLAUDE.md is a link to AGENTS.md").says(COMMAND);
        b.ok(&["pull"]).hides("CLAUDE.md");
        crate::support::Run::of(b.world.command("sh").args(["-c", COMMAND]).current_dir(&b.root)).exits(0);
        assert_eq!(b.read("CLAUDE.md"), "rules");
    });
}
