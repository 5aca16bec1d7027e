//! What is particular to Git remotes.

use crate::support::git_server::{GitServer, PASSWORD};
use crate::support::{Kind, Machine, Remote, World, all_files, files, paths};

/// A repository that someone made with plain Git, on the branch `trunk`.
fn code_repository() -> (Remote, Machine) {
    let remote = Remote::new(Kind::Git);
    let code = remote.world.machine("code");
    code.git(&["init", "--initial-branch=trunk"]);
    code.write("src/main.c", "int main;").write("README.md", "readme").commit_all();
    code.git(&["clone", "--bare", ".", &remote.address]);
    (remote, code)
}

#[test]
fn unrelated_files_and_history_are_kept() {
    let (remote, code) = code_repository();
    remote.seeded(&[("a.md", "a"), ("b.md", "b")]).write("a.md", "2").ok(&["push"]);
    assert_eq!(
        remote.files(),
        files(&[("README.md", "readme"), ("a.md", "2"), ("b.md", "b"), ("src/main.c", "int main;")])
    );
    assert_eq!(
        code.git(&["--git-dir", &remote.address, "log", "--format=%s", "trunk"]),
        "Update a.md\nAdd a.md and 1 more file\nBy hand"
    );
    code.git(&["--git-dir", &remote.address, "fsck", "--strict"]);
}

#[test]
fn branches_and_subfolders_keep_projects_apart() {
    let (remote, code) = code_repository();
    for (index, fragment) in ["#memory", "#memory:one", "#:docs/two", "#:docs/three"].into_iter().enumerate().rev() {
        let (address, a) = (format!("{}{fragment}", remote.address), remote.world.machine(&format!("a{index}")));
        a.write("note.md", fragment).ok(&["push", &address]);
        let b = remote.world.machine(&format!("b{index}"));
        b.ok(&["pull", &address]);
        assert_eq!((b.read("note.md").as_str(), b.files().len()), (fragment, if index == 0 { 2 } else { 1 }));
    }
    let listing = |branch| code.git(&["--git-dir", &remote.address, "ls-tree", "-r", "--name-only", branch]);
    assert_eq!(listing("memory"), "note.md\none/note.md");
    assert_eq!(listing("trunk"), "README.md\ndocs/three/note.md\ndocs/two/note.md\nsrc/main.c");
    let c = remote.world.machine("c");
    c.write("a.md", "a")
        .run(&["push", &format!("{}#:README.md/x", remote.address)])
        .exits(2)
        .says("README.md is not a folder");
    c.run(&["pull", &format!("{}#mistyped", remote.address)]).exits(3).says("nothing has been pushed");
}

#[test]
fn the_branch_is_saved_at_first_contact() {
    let (remote, code) = code_repository();
    let bare = |arguments: &[&str]| code.git(&[&["--git-dir", &remote.address], arguments].concat());
    bare(&["symbolic-ref", "HEAD", "refs/heads/unborn"]);
    let a = remote.seeded(&[("a.md", "a")]);
    bare(&["branch", "other", "trunk~"]);
    remote.world.machine("b").run(&["pull", &remote.address]).exits(2).says("other, trunk");
    bare(&["symbolic-ref", "HEAD", "refs/heads/other"]);
    a.write("a.md", "2").ok(&["push"]);
    assert_eq!(bare(&["show", "trunk:a.md"]), "2");
}

#[test]
fn edits_and_renames_made_with_plain_git_arrive() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "a"), ("b.md", "b")]);
    remote.by_hand(|clone| _ = clone.write("a.md", "edited").git(&["mv", "b.md", "c.md"]));
    assert_eq!(a.report(0, &["pull"])["pulled"][1]["from"], "b.md");
    assert_eq!(a.files(), files(&[("a.md", "edited"), ("c.md", "b")]));
}

#[test]
fn a_repository_around_the_workspace_is_never_touched() {
    let (remote, code) = code_repository();
    code.write(".gitignore", "*.md\n");
    let before = all_files(&code.path(".git"));
    // As in a Git hook.
    let notes = code.inside("notes").with("GIT_DIR", code.path(".git")).with("GIT_INDEX_FILE", code.path(".git/index"));
    assert_eq!(
        paths(&notes.write("a.md", "a").report(0, &["push", &format!("{}#notes", remote.address)])["pushed"]),
        ["a.md"]
    );
    assert!(all_files(&code.path(".git")) == before);
    assert!(!code.git(&["status", "--porcelain", "--untracked-files=all"]).contains(".memsync"));
}

#[test]
fn smart_http_works_and_no_message_shows_the_password() {
    let world = World::new();
    let server = GitServer::start(&world);
    let (address, a, b) = (server.repository("notes.git"), world.machine("a"), world.machine("b"));
    a.write("a.md", "a").ok(&["push", &address]).hides(PASSWORD);
    b.ok(&["pull", &address]).hides(PASSWORD);
    b.write("a.md", "b").ok(&["push"]);
    a.ok(&["pull", "--dry-run"]).says("a.md");
    for arguments in [&["--json", "pull"][..], &["status"], &["remote", "list"]] {
        a.ok(arguments).hides(PASSWORD);
    }
    assert_eq!(a.read("a.md"), "b");

    let c = world.machine("c");
    c.run(&["pull", &server.address("user:wrong-pw@", "notes.git")])
        .exits(4)
        .says("missing or wrong")
        .says("Authentication failed")
        .hides("wrong-pw");
    c.run(&["pull", &server.address("", "notes.git")]).exits(4).says("missing or wrong");
    c.run(&["pull", &address.replace("notes", "absent")]).exits(3).says("no such repository").hides(PASSWORD);
    c.run(&["pull", &address, "surplus"]).exits(2).hides(PASSWORD);
    world
        .machine("home")
        .write(".git-credentials", format!("{}\n", address.replace("/notes.git", "")))
        .write(".gitconfig", "[credential]\nhelper = store\n");
    c.ok(&["pull", &server.address("", "notes.git")]);
}

#[test]
fn the_private_repository_is_only_a_cache() {
    let world = World::new();
    let server = GitServer::start(&world);
    let (address, a, b) = (server.repository("notes.git"), world.machine("a"), world.machine("b"));
    a.write("a.md", "a").ok(&["push", &address]);
    b.ok(&["pull", &address]);
    let damages: [&dyn Fn(); 3] =
        [&|| _ = a.remove(".memsync/git"), &|| _ = a.remove(".memsync/git/git/objects"), &|| {
            all_files(&a.path(".memsync/git")).keys().for_each(|file| {
                _ = a.remove(&format!(".memsync/git/{file}")).write(&format!(".memsync/git/{file}"), "junk")
            })
        }];
    for (round, damage) in damages.iter().enumerate() {
        damage();
        a.write("a.md", round.to_string()).ok(&["push"]);
        b.write("b.md", round.to_string()).ok(&["sync"]);
        damage();
        a.ok(&["pull"]);
        assert_eq!(a.files(), b.files());
    }
}

#[cfg(unix)]
#[test]
fn refusals_are_put_in_plain_words_above_gits_own() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "a")]);
    crate::support::write_script(&remote.world.path("remote.git/hooks/pre-receive"), "echo 'ask an admin'; exit 1");
    a.write("a.md", "b").run(&["push"]).exits(3).says("the branch is protected").says("remote: ask an admin");
    a.with("PATH", a.world.path("home")).run(&["push"]).exits(3).says("Git is not installed");
    remote.world.machine("remote.git").remove("hooks");
    assert_eq!(paths(&a.report(0, &["push"])["pushed"]), ["a.md"]);
}

#[test]
fn an_address_that_refuses_the_first_push_makes_way_for_the_corrected_one() {
    let world = Remote::new(Kind::Git).world;
    let (code, a) = (world.machine("code"), world.machine("a"));
    code.git(&["init"]);
    code.commit_all();
    a.write("a.md", "a").run(&["push", "../code/.git"]).exits(3).says("#BRANCH");
    a.ok(&["push", "../code/.git#notes"]).says("From now on");
    assert_eq!(paths(&a.write("b.md", "b").report(0, &["push"])["pushed"]), ["b.md"]);
}

#[test]
fn a_run_starts_as_many_processes_for_many_files_as_for_few() {
    let processes = |count: usize| {
        let remote = Remote::new(Kind::Git);
        let [a, b] = ["a", "b"].map(|name| remote.world.machine(name).with("GIT_TRACE", remote.world.path("trace")));
        (0..count).for_each(|number| _ = a.write(&format!("{}/{number}.md", number % 7), number.to_string()));
        a.ok(&["push", &remote.address]);
        b.ok(&["pull", &remote.address]);
        std::fs::read_to_string(remote.world.path("trace")).unwrap().matches("built-in: git").count()
    };
    assert_eq!(processes(3), processes(300));
}

#[test]
fn sha256_repositories_work() {
    let remote = Remote::new(Kind::Git);
    remote.world.machine("remote.git").git(&["init", "--bare", "--object-format=sha256"]);
    let (a, b) = remote.pair(&[("a.md", "a")]);
    b.write("a.md", "b").ok(&["push"]);
    a.ok(&["pull"]);
    assert_eq!(a.read("a.md"), "b");
}
