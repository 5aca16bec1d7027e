//! The version records that travel beside a Git branch.

#![cfg(unix)]

use crate::support::git_server::{GitServer, PLAIN_SSH, ssh_address, with_ssh};
use crate::support::{Machine, World, write_script};

/// A bare repository behind an SSH server that counts its connections.
struct Server {
    world: World,
    bare: Machine,
    address: String,
}

impl Server {
    fn new() -> Server {
        let world = World::new();
        // Git also runs the command once with `-G`, to learn which SSH it is.
        let count = format!("[ \"$1\" = -G ] && exit; echo >>{}", world.address("connections"));
        let world = with_ssh(&world, &format!("{count}\n{PLAIN_SSH}"));
        let bare = world.machine("served.git");
        bare.git(&["init", "--bare"]);
        Server { address: format!("{}#main", ssh_address(&world, "served.git")), bare, world }
    }

    fn pair(&self) -> (Machine, Machine) {
        let (a, b) = (self.world.machine("a"), self.world.machine("b"));
        a.write("n.md", "start").ok(&["push", &self.address]);
        b.ok(&["pull", &self.address]);
        (a, b)
    }

    /// How many connections a command makes.
    fn connections(&self, machine: &Machine, command: &str) -> usize {
        let top = self.world.machine("");
        top.write("connections", "");
        machine.ok(&[command]);
        top.read("connections").len()
    }

    /// Empty if there is none.
    fn reference(&self) -> String {
        self.bare.git(&["for-each-ref", "--format=%(refname)", "refs/memsync"])
    }

    fn packs(&self) -> Vec<String> {
        self.bare.git(&["ls-tree", "--name-only", &self.reference()]).lines().map(String::from).collect()
    }

    /// All packs, unpacked.
    fn records(&self) -> String {
        let unpack = |name: &String| {
            let mut show = self.world.command("git");
            show.current_dir(&self.bare.root).args(["show", &format!("{}:{name}", self.reference())]);
            String::from_utf8_lossy(&zstd::decode_all(&show.output().unwrap().stdout[..]).unwrap()).into_owned()
        };
        self.packs().iter().map(unpack).collect()
    }

    fn has_record_of(&self, text: &str) -> bool {
        self.records().contains(&memsync::Hash::of(text.as_bytes()).to_string())
    }

    fn hook(&self, name: &str, script: &str) {
        write_script(&self.bare.path(&format!("hooks/{name}")), script);
    }
}

#[test]
fn records_cost_no_connection() {
    let server = Server::new();
    let (a, b) = server.pair();
    for (round, (writer, reader)) in [(&a, &b), (&b, &a), (&a, &b)].into_iter().enumerate() {
        assert_eq!(server.connections(writer.write("n.md", round.to_string()), "push"), 2);
        assert_eq!(server.connections(writer, "sync"), 1);
        assert_eq!(server.connections(reader, "pull"), 2);
        assert_eq!(server.connections(reader, "sync"), 1);
    }
    assert_eq!(server.packs().len(), 4);
    assert_eq!(server.records().matches("\"path\"").count(), 4);
}

#[test]
fn an_idle_run_starts_no_git_for_a_repository_on_this_machine() {
    let server = Server { address: "../served.git#main".into(), ..Server::new() };
    let (a, b) = server.pair();
    let tip = server.bare.git(&["rev-parse", "main"]);
    // Only the records' ref stays packed.
    server.bare.git(&["pack-refs", "--all"]);
    server.bare.write("refs/heads/main", tip + "\n");
    for machine in [&a, &b] {
        machine.with("GIT_TRACE", server.world.path("trace")).ok(&["sync"]);
    }
    assert!(!server.world.path("trace").exists());
    b.write("n.md", "next").ok(&["push"]);
    assert!(server.has_record_of("start") && server.has_record_of("next"));
}

#[test]
fn records_travel_over_http() {
    let world = World::new();
    let http = GitServer::start(&world);
    let server = Server { address: http.repository("r.git"), bare: world.machine("served/r.git"), world };
    server.pair().1.write("n.md", "next").ok(&["push"]);
    assert!(server.has_record_of("start") && server.has_record_of("next"));
}

#[test]
fn a_host_that_refuses_the_records_takes_the_notes() {
    let refusals: [fn(&Server); 5] = [
        |server| server.hook("pre-receive", "! grep -qv ' refs/heads/'"),
        |server| server.hook("update", "case $1 in refs/heads/*) ;; *) exit 1; esac"),
        |server| _ = server.bare.git(&["config", "transfer.hideRefs", "refs/memsync"]),
        |server| _ = server.bare.git(&["config", "uploadpack.hideRefs", "refs/memsync"]),
        |server| _ = server.bare.git(&["config", "receive.advertiseAtomic", "false"]),
    ];
    for (number, refuse) in refusals.into_iter().enumerate() {
        println!("refusal {number}");
        let server = Server::new();
        refuse(&server);
        let (a, b) = server.pair();
        a.write("n.md", "second").ok(&["push"]).hides("refs/");
        assert_eq!(server.connections(a.write("n.md", "third"), "push"), 2);
        b.ok(&["pull"]);
        b.write("n.md", "fourth").ok(&["push"]);
        a.ok(&["pull"]);
        assert_eq!(a.read("n.md"), "fourth");
    }
}

#[test]
fn refused_records_go_later_and_their_absence_makes_no_conflict() {
    let server = Server::new();
    let (a, b) = server.pair();
    server.hook("pre-receive", "! grep -q refs/memsync");
    a.write("n.md", "second").ok(&["push"]);
    a.write("n.md", "third").ok(&["push"]);
    server.bare.remove("hooks/pre-receive");
    b.ok(&["pull"]);
    b.write("n.md", "fourth").ok(&["push"]);
    assert!(!server.has_record_of("second"));
    a.ok(&["pull"]);
    assert_eq!(a.read("n.md"), "fourth");
    a.write("other.md", "other").ok(&["push"]);
    assert!(server.has_record_of("second"));
}

/// Runs `script` in the repository, once, after a push has begun.
fn meanwhile(server: &Server, script: &str) {
    server.hook(
        "pre-receive",
        &format!("rm hooks/pre-receive; unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY; {script}"),
    );
}

#[test]
fn a_push_that_loses_the_branch_leaves_no_record() {
    let server = Server::new();
    let (a, b) = server.pair();
    b.write("n.md", "winner").ok(&["push"]);
    let winner = server.bare.git(&["rev-parse", "main"]);
    server.bare.git(&["update-ref", "refs/heads/main", "main^"]);
    meanwhile(&server, &format!("git update-ref refs/heads/main {winner}"));
    a.write("n.md", "loser").write("other.md", "other").run(&["push"]).exits(1);
    assert!(server.has_record_of("other") && !server.has_record_of("loser"));
}

#[test]
fn a_push_that_loses_only_the_records_sends_them_with_the_next() {
    let server = Server::new();
    let (a, _) = server.pair();
    a.write("n.md", "second").ok(&["push"]);
    meanwhile(&server, &format!("git update-ref {0} {0}^", server.reference()));
    a.write("n.md", "third").ok(&["push"]);
    assert_eq!((server.bare.git(&["show", "main:n.md"]), server.has_record_of("third")), ("third".into(), false));
    a.write("n.md", "fourth").ok(&["push"]);
    assert!(server.has_record_of("third") && server.has_record_of("fourth"));
}

#[test]
fn records_name_nothing_that_was_not_pushed_there() {
    let server = Server::new();
    let a = server.world.machine("a");
    a.write("n.md", "draft").write("diary.md", "diary").ok(&["push", "../home.git"]);
    a.ok(&["remote", "add", "work", &server.address, "--only", "n.md", "--only", "blocked.md"]);
    a.write("n.md", "the final text").ok(&["push", "work"]);
    assert!(server.has_record_of("the final text") && !server.has_record_of("draft"));
    assert!(!server.records().contains("diary") && !server.records().contains("final"));

    let clone = server.world.machine("clone");
    clone.git(&["clone", "--branch=main", &ssh_address(&server.world, "served.git"), "."]);
    clone.write("blocked.md/picture.bin", "not synced").commit_all();
    clone.git(&["push"]);
    a.write("blocked.md", "stays here").write("n.md", "goes").run(&["push", "work"]).exits(1);
    assert!(server.has_record_of("goes") && !server.records().contains("blocked"));
    clone.git(&["fetch"]);
    assert!(!clone.git(&["log", "--all"]).contains("records"));
}

#[test]
fn a_repository_that_someone_works_in_gets_no_records() {
    let world = World::new();
    let code = world.machine("code");
    code.git(&["init"]);
    world.machine("a").write("n.md", "a").ok(&["push", "../code/.git#memory"]);
    assert_eq!(code.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/memory");
}

#[test]
fn damaged_records_stop_no_note() {
    let damages: [fn(&Server); 3] = [
        |server| _ = server.bare.git(&["update-ref", &server.reference(), "main:n.md"]),
        |server| _ = server.bare.git(&["update-ref", &server.reference(), "main"]),
        |server| {
            let blob = server.bare.git(&["rev-parse", &format!("{}:{}", server.reference(), server.packs()[0])]);
            server.bare.remove(&format!("objects/{}/{}", &blob[..2], &blob[2..]));
        },
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        for server in [Server::new(), Server { address: "../served.git#main".into(), ..Server::new() }] {
            println!("damage {number} at {}", server.address);
            let (a, b) = (server.world.machine("a"), server.world.machine("b"));
            a.write("n.md", "start").ok(&["push", &server.address]);
            damage(&server);
            b.ok(&["pull", &server.address]);
            b.write("n.md", "second").ok(&["push"]);
            a.ok(&["pull"]);
            a.write("n.md", "third").ok(&["push"]);
            b.ok(&["pull"]);
            assert_eq!(b.read("n.md"), "third");
        }
    }
}

#[test]
fn the_packs_and_their_chain_of_commits_stay_few() {
    const PUSHES: usize = 100;
    let server = Server { address: "../served.git#main".into(), ..Server::new() };
    let (a, _) = server.pair();
    (0..PUSHES).for_each(|number| _ = a.write("n.md", number.to_string()).ok(&["push"]));
    let chain: usize = server.bare.git(&["rev-list", "--count", &server.reference()]).parse().unwrap();
    assert!(server.packs().len() < 32 && chain < PUSHES, "{} packs, {chain} commits", server.packs().len());
    assert_eq!(server.records().matches("\"path\"").count(), PUSHES + 1);
    server.bare.git(&["fsck", "--strict"]);
}

#[test]
fn rules_that_cannot_be_fetched_keep_new_files_home() {
    let server = Server::new();
    let (a, b) = server.pair();
    a.ok(&["exclude", "Journal"]).says("through git");
    let rules = server.packs().into_iter().find(|name| name.ends_with(".rules")).unwrap();
    let blob = server.bare.git(&["rev-parse", &format!("{}:{rules}", server.reference())]);
    server.bare.remove(&format!("objects/{}/{}", &blob[..2], &blob[2..]));
    b.write("Journal/1.md", "private").write("n.md", "edited").run(&["push"]).exits(1).says("cannot be read");
    assert_eq!(server.bare.git(&["grep", "-h", "", "main"]), "edited");
}

#[test]
fn a_host_that_refuses_the_rules_is_named() {
    let server = Server::new();
    server.hook("pre-receive", "! grep -q refs/memsync");
    let a = server.world.machine("a");
    a.write("n.md", "n").write("x.md", "x").ok(&["push", &server.address]);
    a.ok(&["exclude", "Journal"]).says("has not taken this machine's exclusions");
    a.ok(&["forget", "x.md", "--yes"]).says("did not take the rule");
}
