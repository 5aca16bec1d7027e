//! Remotes, addresses and configs that try to get more than a sync out of memsync.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::fake_drive::Fault;
use crate::support::{Kind, MEMSYNC, Machine, Remote, Run, World, all_files, files};

const NAMES: [&str; 9] = ["..", ".", ".git", ".GIT", "git~1", ".git. ", ".MemSync", "..\\..", "bell\u{7}\u{1b}[2J"];

/// Pulls with 400 MB of memory and 20 seconds of processor time, and checks that only `a.md` is here.
fn capped_pull(a: &Machine) -> Run {
    let outside = |world: &World| {
        all_files(&world.path(""))
            .into_keys()
            .filter(|path| !path.starts_with("a/") && !path.starts_with("remote/.memsync-remote"))
            .collect::<Vec<_>>()
    };
    let before = outside(&a.world);
    let run =
        Run::of(a.world.command("sh").args(["-c", "ulimit -d 400000; ulimit -t 20; exec \"$0\" -C a pull", MEMSYNC]));
    assert_eq!((a.files(), outside(&a.world)), (files(&[("a.md", "a")]), before));
    assert!(!a.has(".git") && !a.has(".memsync/x.md"));
    run.hides("\u{1b}").hides("\u{7}")
}

/// Makes Git objects that Git's own commands would refuse.
struct Forge(Machine);

impl Forge {
    fn object(&self, kind: &str, bytes: &[u8]) -> String {
        let mut command = self.0.world.command("git");
        let mut child = command
            .args(["-C", "remote.git", "hash-object", "-w", "--literally", "--stdin", "-t", kind])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        Run::from(child.wait_with_output().unwrap()).exits(0).stdout.trim().into()
    }

    fn tree(&self, entries: &[(&str, &str, &str)]) -> String {
        self.object(
            "tree",
            &entries
                .iter()
                .flat_map(|(mode, name, id)| [format!("{mode} {name}\0").into_bytes(), hex::decode(id).unwrap()])
                .flatten()
                .collect::<Vec<u8>>(),
        )
    }

    fn publish(&self, entries: &[(&str, &str, &str)]) {
        let tree = self.tree(&[&[("100644", "a.md", &*self.object("blob", b"a"))], entries].concat());
        self.0.git(&[
            "update-ref",
            "refs/heads/main",
            &self.0.git(&["commit-tree", "-p", "main", "-m", "Forged", &tree]),
        ]);
    }
}

#[test]
fn a_hostile_git_remote() {
    let remote = Remote::new(Kind::Git);
    let (a, forge) = (remote.seeded(&[("a.md", "a")]), Forge(remote.world.machine("remote.git")));
    let blob = forge.object("blob", b"planted");
    let folder = forge.tree(&[("100644", "x.md", &blob)]);
    for name in NAMES.into_iter().chain([".memsync"]) {
        forge.publish(&[("40000", name, &folder)]);
        capped_pull(&a).exits(1).says("not safe");
    }
    forge.publish(&[
        ("100644", &a.world.address("absolute.md"), &blob),
        ("100644", "twice.md", &blob),
        ("100644", "twice.md", &blob),
    ]);
    capped_pull(&a).exits(1).says("not safe").says("same name");
    forge.publish(&[
        ("120000", "link.md", &blob),
        ("120000", "linked", &blob),
        ("40000", "linked", &folder),
        ("160000", "module", &blob),
    ]);
    capped_pull(&a).says("is a link").says("a submodule");
    forge.publish(&[("100644", "huge.md", &forge.object("blob", &vec![0; 65 << 20]))]);
    capped_pull(&a).exits(1).says("larger than 64 MiB");

    // Ten billion files, or empty folders, in a few kilobytes.
    for leaf in [folder, forge.tree(&[])] {
        let bomb = (0..10).fold(leaf, |inner, _| {
            forge.tree(&["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"].map(|name| ("40000", name, &*inner)))
        });
        forge.publish(&[("40000", "bomb", &bomb)]);
        capped_pull(&a).exits(3).says("more than 1,000,000 files");
    }

    // An object whose content is not what its id says.
    let [claimed, other] = ["claimed", "other"].map(|text| forge.object("blob", text.as_bytes()));
    let file = |id: &str| format!("objects/{}/{}", &id[..2], &id[2..]);
    forge.0.remove(&file(&claimed)).rename(&file(&other), &file(&claimed));
    forge.publish(&[("100644", "forged.md", &claimed)]);
    capped_pull(&a).exits(1).says("checksum");
}

#[test]
fn a_hostile_folder() {
    let remote = Remote::new(Kind::Folder);
    let (a, there) = (remote.seeded(&[("a.md", "a")]), remote.world.machine("remote"));
    let private = remote.world.machine("private");
    private.write("key.md", "private");
    NAMES[2..].iter().for_each(|name| _ = there.write(&format!("{name}/x.md"), "planted"));
    std::os::unix::fs::symlink(private.path("key.md"), there.path("link.md")).unwrap();
    std::os::unix::fs::symlink(&private.root, there.path("linked")).unwrap();
    Run::of(a.world.command("mkfifo").arg(there.path("pipe.md"))).exits(0);
    capped_pull(&a).exits(1).says(".GIT/x.md").says("is a link").says("a pipe");
    std::fs::File::create(there.path("huge.md")).unwrap().set_len(1 << 40).unwrap();
    a.run(&["pull"]).exits(1).says("larger than 64 MiB");
    there.remove("huge.md");

    // A journal that points outside, and links where memsync writes.
    there.write(
        ".memsync-remote/aside/0000000000000001.journal",
        r#"[{"index":0,"path":"linked/key.md","harmless":[]}]"#,
    );
    private.write(".~memsync-0000000000000001-0.tmp", "private");
    capped_pull(&a).hides("-private");
    for entry in std::fs::read_dir(there.path(".memsync-remote"))
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.file_name() != "id")
    {
        there.remove(entry.path().to_str().unwrap());
        std::os::unix::fs::symlink(private.path("key.md"), entry.path()).unwrap();
    }
    a.write("linked/key.md", "mine").write("a.md", "edited").run(&["push"]).exits(3);
    assert_eq!(private.read("key.md"), "private");
}

#[test]
fn a_hostile_drive() {
    let remote = Remote::new(Kind::Drive);
    let (a, drive) = (remote.seeded(&[("a.md", "a")]), remote.drive());
    drive.act(|state| {
        NAMES
            .iter()
            .for_each(|name| drop(state.add(&format!("notes/{name}"), "x.md", "text/markdown", Some(b"planted"))));
        state.add("notes", &a.world.address("absolute.md"), "text/markdown", Some(b"planted"));
    });
    capped_pull(&a).exits(1).says(".GIT/x.md").says("absolute.md");
    let root = drive.act(|state| state.id("notes"));
    let file = |id: &str, size: u64| json!({ "fileId": id, "file": { "id": id, "name": "new.md", "mimeType": "text/markdown", "parents": [root], "size": size.to_string(), "md5Checksum": "0" } });
    drive.trap(
        "GET /drive/v3/changes",
        Fault::Answer(json!({ "changes": [file("id-huge", 1 << 40)], "newStartPageToken": "0" })),
    );
    capped_pull(&a).exits(1).says("larger than 64 MiB");
    (0..2).for_each(|_| {
        drive.trap(
            "GET /drive/v3/changes",
            Fault::Answer(json!({ "changes": [file("../../token", 1)], "newStartPageToken": "0" })),
        )
    });
    capped_pull(&a).exits(3).says("not what the API documents");
    (0..1000).for_each(|_| {
        drive.trap(
            "GET /drive/v3/changes",
            Fault::Answer(json!({ "changes": [file("id-again", 1)], "nextPageToken": "more" })),
        )
    });
    capped_pull(&a).exits(3).says("does not end");
}

#[test]
fn no_address_passes_an_option_or_a_command_to_git() {
    let world = World::new();
    crate::support::write_script(&world.path("bin/git"), &format!("touch {}", world.address("ran")));
    let a = world.machine("a").with("PATH", format!("{}:/usr/bin:/bin", world.address("bin")));
    let addresses = [
        "--upload-pack=touch x.git",
        "ext::sh -c touch% x.git",
        "fd::0.git",
        "ssh://-oProxyCommand=touch/x",
        "ssh://me@-oProxyCommand=touch/x",
        "-oProxyCommand=x@localhost:y",
        "me@localhost:--upload-pack=x",
        "me@$(touch x):y",
        "helper://localhost/x",
        "../x.git#--force",
        "../x.git#a..b",
        "../x.git#main:../up",
        "../x.git#main:.git/hooks",
        "https://localhost/x\n[core]",
    ];
    for address in addresses {
        a.write("a.md", "a").run(&["push", "--", address]).exits(2);
        a.write(".memsync/config.toml", format!("default = \"x\"\n[remotes.x]\naddress = {}\n", json!(address)))
            .run(&["push"])
            .exits(2);
        a.remove(".memsync");
    }
    a.write(".memsync/config.toml", "default = \"../x\"\n[remotes.\"../x\"]\naddress = \"../x.git\"\n")
        .run(&["push"])
        .exits(2);
    assert!(!world.path("ran").exists());
}

/// As when `.memsync` came with a cloned repository or an archive.
#[test]
fn a_planted_private_repository_runs_nothing() {
    let remote = Remote::new(Kind::Git);
    let a = remote.seeded(&[("a.md", "a")]);
    let touch = format!("touch {}", a.world.address("ran"));
    a.append(
        ".memsync/git/git/config",
        &format!("[core]\nalternateRefsCommand = {touch}\n[uploadpack]\npackObjectsHook = {touch}\n"),
    );
    ["pre-push", "reference-transaction"]
        .iter()
        .for_each(|hook| crate::support::write_script(&a.path(&format!(".memsync/git/git/hooks/{hook}")), &touch));
    a.write(".memsync/git/git/commondir", "../planted")
        .write(".memsync/git/planted/config", "[core]\nrepositoryformatversion = 99\n");
    a.write("a.md", "edited").ok(&["sync"]);
    assert!(!a.world.path("ran").exists());
}
