//! A workspace that goes from one computer to another, with its `.memsync`.

use std::fs;

use crate::support::{Machine, World, all_files, copy_folder, each_provider};

/// A laptop that has pushed the notes in `folder`, and a desktop that has got a copy of it all.
/// The laptop's disk cannot be seen from the desktop.
fn laptop_and_desktop(folder: &str) -> (Machine, Machine) {
    let world = World::new();
    let [laptop, desktop] = ["laptop", "desktop"].map(|name| world.machine(name).inside(folder));
    laptop.write("a.md", "a").ok(&["push", &world.address("remote")]);
    carry(&laptop, &desktop);
    (laptop, desktop)
}

/// As a sync client does it, which writes a new file and renames it.
fn carry(from: &Machine, to: &Machine) {
    for (path, bytes) in all_files(&from.root) {
        to.write("incoming", bytes).rename("incoming", &path);
    }
}

fn out_of_sight(machine: &Machine, meanwhile: impl FnOnce()) {
    let away = machine.world.path("away");
    fs::rename(&machine.root, &away).unwrap();
    meanwhile();
    fs::rename(&away, &machine.root).unwrap();
}

fn writers(machine: &Machine) -> usize {
    all_files(&machine.world.path("remote")).keys().filter(|path| path.contains("/pushes-")).count()
}

#[test]
fn in_a_cloud_folder_the_second_computer_is_refused_until_it_takes_over() {
    let (laptop, desktop) = laptop_and_desktop("Dropbox/notes");
    out_of_sight(&laptop, || {
        let before = all_files(&desktop.root);
        for command in ["sync", "status"] {
            desktop.run(&[command]).exits(1).says("on laptop, and Dropbox").says("`memsync doctor --take-over`");
        }
        assert_eq!(all_files(&desktop.root), before);
        desktop.ok(&["doctor", "--take-over"]);
        desktop.write("a.md", "edited").ok(&["push"]);
    });
    carry(&desktop, &laptop);
    laptop.run(&["push"]).exits(1).says("on desktop");
}

#[test]
fn a_copy_on_a_new_computer_works_under_an_id_of_its_own() {
    let (laptop, desktop) = laptop_and_desktop("notes");
    out_of_sight(&laptop, || drop(desktop.write("b.md", "b").ok(&["push"])));
    laptop.write("c.md", "c").ok(&["sync"]);
    assert_eq!((writers(&laptop), laptop.files().len()), (2, 3));
}

#[test]
fn records_that_an_unknown_program_brings_back_are_refused() {
    let (laptop, desktop) = laptop_and_desktop("notes");
    out_of_sight(&laptop, || drop(desktop.ok(&["push"])));
    carry(&desktop, &laptop);
    laptop.run(&["push"]).exits(1).says("another program has brought");
}

#[test]
fn a_new_host_name_or_a_container_is_the_same_computer() {
    let (laptop, _) = laptop_and_desktop("Dropbox/notes");
    laptop.with("MEMSYNC_MACHINE", "renamed").write("a.md", "renamed").ok(&["push"]);
    let container = laptop.world.machine("container").with("HOME", laptop.world.path("container"));
    let mounted = Machine { root: laptop.world.path("away"), ..container };
    out_of_sight(&laptop, || drop(mounted.write("a.md", "mounted").ok(&["push"])));
    laptop.write("a.md", "back").ok(&["push"]);

    // The cloud has downloaded the folder anew.
    let fresh = laptop.inside("../fresh");
    copy_folder(&laptop.root, &fresh.root);
    out_of_sight(&laptop, || drop(fresh.write("a.md", "fresh").ok(&["push"])));
    assert_eq!(writers(&laptop), 1);
}

#[test]
fn the_other_machine_is_named_where_history_knows_it() {
    each_provider(|remote| {
        let (a, laptop) = (remote.seeded(&[("a.md", "a\n"), ("gone.md", "g\n")]), remote.joined("laptop"));
        laptop.write("a.md", "theirs\n").remove("gone.md").ok(&["push", "--delete"]);
        let run = a.write("a.md", "mine\n").run(&["pull"]).exits(1);
        run.says("changed here and on laptop").says("on laptop   theirs").says("deleted on laptop, kept here");
        a.ok(&["diff"]).says("+++ on laptop").says("gone.md   deleted on laptop");
    });
}
