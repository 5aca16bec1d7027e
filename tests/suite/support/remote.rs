//! A remote of any provider, as a person with direct access sees and changes it.

use super::fake_drive::FakeDrive;
use super::{Files, Machine, World, all_files};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    Git,
    Drive,
}

pub struct Remote {
    pub kind: Kind,
    pub address: String,
    pub world: World,
    drive: Option<FakeDrive>,
}

const KINDS: [Kind; 3] = [Kind::Folder, Kind::Git, Kind::Drive];

/// Runs each case once, and lets the providers take turns. It suits cases that differ above the provider.
pub fn providers_in_turn<Case>(cases: impl IntoIterator<Item = Case>, test: impl Fn(&Remote, Case)) {
    for (number, (case, kind)) in cases.into_iter().zip(KINDS.into_iter().cycle()).enumerate() {
        println!("case {number}, with {kind:?}");
        test(&Remote::new(kind), case);
    }
}

/// Runs a test once for each provider.
pub fn each_provider(test: impl Fn(&Remote)) {
    for kind in KINDS {
        println!("with {kind:?}");
        test(&Remote::new(kind));
    }
}

impl Remote {
    pub fn new(kind: Kind) -> Remote {
        let world = World::new();
        if kind == Kind::Drive {
            let drive = FakeDrive::start();
            return Remote { kind, address: "drive:notes".into(), world: drive.signed_in(&world), drive: Some(drive) };
        }
        let address = world.address(if kind == Kind::Git { "remote.git" } else { "remote" });
        Remote { kind, address, world, drive: None }
    }

    pub fn drive(&self) -> &FakeDrive {
        self.drive.as_ref().unwrap()
    }

    /// The name under which a workspace saves it.
    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Folder => "folder",
            Kind::Git => "git",
            Kind::Drive => "drive",
        }
    }

    /// A time between the pushes so far and the next, for any machine. Git counts in whole seconds.
    pub fn moment(&self) -> String {
        let now = super::moment();
        if self.kind == Kind::Git {
            std::thread::sleep(std::time::Duration::from_millis(1020));
        }
        now
    }

    /// A machine that has pushed these notes.
    pub fn seeded(&self, notes: &[(&str, &str)]) -> Machine {
        let a = self.world.machine("a");
        notes.iter().for_each(|(path, text)| _ = a.write(path, text));
        a.ok(&["push", &self.address]);
        a
    }

    /// Two machines that are in step on these notes.
    pub fn pair(&self, notes: &[(&str, &str)]) -> (Machine, Machine) {
        (self.seeded(notes), self.joined("b"))
    }

    /// A further machine, after its first pull.
    pub fn joined(&self, name: &str) -> Machine {
        let machine = self.world.machine(name);
        machine.ok(&["pull", &self.address]);
        machine
    }

    fn checkout(&self) -> Machine {
        if self.kind == Kind::Folder {
            return self.world.machine("remote");
        }
        let clone = self.world.machine(&format!("clone-{}", fastrand::u64(..)));
        match &self.drive {
            Some(_) => self.files().iter().for_each(|(path, bytes)| _ = clone.write(path, bytes)),
            None => _ = clone.git(&["clone", "--config", "core.autocrlf=false", &self.address, "."]),
        }
        clone
    }

    pub fn files(&self) -> Files {
        self.drive.as_ref().map_or_else(|| self.checkout().files(), |drive| drive.act(|state| state.tree("notes")))
    }

    /// Every name and byte that it holds, with packs unpacked. Of Git, that leaves out the branch's earlier commits.
    pub fn all_bytes(&self) -> String {
        let place = self.world.path("remote.git");
        let stored: Vec<(String, Vec<u8>)> = match self.kind {
            Kind::Folder => all_files(&self.world.path("remote")).into_iter().collect(),
            Kind::Drive => self.drive().act(|state| {
                let mut stored = Vec::new();
                for file in state.files.values() {
                    stored.push((file.name.clone(), Vec::new()));
                    stored.extend(file.revisions.iter().map(|old| (file.name.clone(), old.bytes.clone())));
                }
                stored
            }),
            Kind::Git => {
                let git = |arguments: &[&str]| {
                    self.world.command("git").args(arguments).current_dir(&place).output().unwrap().stdout
                };
                let mut stored = Vec::new();
                for revisions in [&["--no-walk", "--branches"][..], &["--glob=refs/memsync"]] {
                    let listing = String::from_utf8(git(&[&["rev-list", "--objects"], revisions].concat())).unwrap();
                    let named =
                        listing.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| !name.is_empty());
                    stored.extend(named.map(|(id, name)| (name.to_owned(), git(&["cat-file", "-p", id]))));
                }
                stored
            }
        };
        let text = |(name, bytes): (String, Vec<u8>)| {
            format!("{name}\n{}\n", String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)))
        };
        stored.into_iter().map(text).collect()
    }

    /// Changes the files of a folder, of a plain Git clone that is then pushed, or on Drive's pages.
    pub fn by_hand(&self, change: impl FnOnce(&Machine)) {
        let checkout = self.checkout();
        change(&checkout);
        if let Some(drive) = &self.drive {
            let (before, after) = (self.files(), checkout.files());
            drive.act(|state| {
                before
                    .keys()
                    .filter(|path| !after.contains_key(*path))
                    .for_each(|path| state.trash(&format!("notes/{path}")));
                after
                    .iter()
                    .filter(|(path, bytes)| before.get(*path) != Some(bytes))
                    .for_each(|(path, bytes)| state.edit(&format!("notes/{path}"), bytes));
            });
        } else if self.kind == Kind::Git {
            checkout.commit_all();
            checkout.git(&["push", "origin", "HEAD"]);
        }
    }

    pub fn edit(&self, path: &str, text: &str) {
        self.by_hand(|checkout| _ = checkout.write(path, text));
    }

    pub fn delete(&self, path: &str) {
        self.by_hand(|checkout| _ = checkout.remove(path));
    }
}
