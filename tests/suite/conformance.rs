//! Every provider against the one conformance suite.

use memsync::providers::folder::Folder;
use memsync::providers::git::{Git, Location};
use memsync::providers::{Provider, conformance};

use crate::support::git_server::GitServer;
use crate::support::{World, in_clean_process};

fn git(world: &World, address: &str, private: &str) -> Box<dyn Provider> {
    let location = Location::parse(address, |path| Ok(path.into())).unwrap().unwrap();
    Box::new(Git::new(location, &world.path(private), false))
}

#[test]
fn folder() {
    let world = World::new();
    conformance::run(&|place, machine| Box::new(Folder::remote(&world.path(place), machine)));
}

#[test]
fn git_by_path() {
    in_clean_process(|| {
        let world = World::new();
        conformance::run(&|place, machine| {
            git(&world, &world.address(&format!("{place}.git")), &format!("{place}-{machine}"))
        });
    });
}

#[test]
fn git_over_http_in_a_subfolder_of_a_branch() {
    in_clean_process(|| {
        let world = World::new();
        let server = GitServer::start(&world);
        let address = |place| format!("{}#notes/main:some/project", server.repository(&format!("{place}.git")));
        conformance::run(&|place, machine| git(&world, &address(place.to_owned()), &format!("{place}-{machine}")));
    });
}
