//! The machines and remotes of one schedule, and what must be true of their files.
//!
//! Every edit adds lines that are unique. The model only remembers which of those lines a person
//! has since replaced, deleted or discarded; every other must always be in some file somewhere.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;
use memsync::Hash;
use memsync::providers::is_within;

use super::ledger::Ledger;
use super::place::{Place, notes_in, set_file};
use crate::support::{Files, Kind, Machine};

/// A path with its bytes. On a remote, rivals share a path.
pub type File = (String, Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Machine(usize),
    Place(usize),
}

/// A machine and a remote that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub machine: usize,
    pub place: usize,
}

impl Route {
    pub fn sites(self) -> [Site; 2] {
        [Site::Machine(self.machine), Site::Place(self.place)]
    }
}

pub struct Model {
    pub rng: Rng,
    pub machines: Vec<Machine>,
    pub places: Vec<Place>,
    pub routes: Vec<Route>,
    /// The routes on which a transfer has come to its end.
    pub joined: BTreeSet<Route>,
    /// The routes on which a push was crossed, and which have not looked since. Their listings do not lag:
    /// without the other push's pack, nothing tells it from an edit by hand.
    pub crossed: BTreeSet<Route>,
    /// The lines that no person has let go.
    pub live: HashSet<String>,
    pub lines_written: usize,
    /// Paths that a person's choice in `resolve` lets a later push delete.
    pub released: Vec<String>,
    /// The deletions that each machine was allowed to carry. Its backups follow them.
    pub confirmed: HashSet<(usize, String)>,
    pub ledger: Ledger,
    pub trace: Vec<String>,
}

pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &str> {
    std::str::from_utf8(bytes).unwrap().lines()
}

/// One remote for all, one with a backup that all share, or a ring in which neighbours share one.
fn choose_routes(rng: &mut Rng) -> Vec<Route> {
    let (shape, machines) = (rng.u8(..3), rng.choice([2, 2, 2, 3, 3, 4]).unwrap());
    let places_of = |machine| match shape {
        0 => vec![0],
        1 => vec![0, 1],
        _ => vec![machine, (machine + 1) % machines],
    };
    (0..machines)
        .flat_map(|machine| places_of(machine).into_iter().map(move |place| Route { machine, place }))
        .collect()
}

impl Model {
    pub fn new(kind: Option<Kind>, seed: u64) -> Model {
        let mut rng = Rng::with_seed(seed);
        let routes = choose_routes(&mut rng);
        let last = |number: fn(&Route) -> usize| routes.iter().map(number).max().unwrap();
        let places: Vec<_> =
            (0..=last(|route| route.place)).map(|number| Place::new(kind.filter(|_| number == 0))).collect();
        let world = &places[0].remote.world;
        Model {
            rng,
            machines: (0..=last(|route| route.machine)).map(|number| world.machine(&format!("m{number}"))).collect(),
            ledger: Ledger::new(places.len(), &routes),
            places,
            routes,
            joined: BTreeSet::new(),
            crossed: BTreeSet::new(),
            live: HashSet::new(),
            lines_written: 0,
            released: Vec::new(),
            confirmed: HashSet::new(),
            trace: Vec::new(),
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = Site> + use<> {
        (0..self.machines.len()).map(Site::Machine).chain((0..self.places.len()).map(Site::Place))
    }

    pub fn files(&self, site: Site) -> Vec<File> {
        match site {
            Site::Machine(number) => notes_in(&self.machines[number].root, ""),
            Site::Place(number) => self.places[number].versions(),
        }
    }

    /// Writes or deletes a file by hand.
    pub fn set(&mut self, site: Site, path: &str, bytes: Option<&[u8]>) {
        self.trace.push(format!("{site:?}: {path} becomes {:?}", bytes.map(numbers)));
        match site {
            Site::Machine(number) => {
                set_file(&self.machines[number], path, bytes);
                self.ledger.mark_unpushed(number, path);
            }
            Site::Place(number) => {
                self.places[number].set(path, bytes);
                self.note_place(number, None);
            }
        }
    }

    /// Enters in the ledger what has changed on a remote: through the machine `pusher`, or else by hand.
    pub fn note_place(&mut self, place: usize, pusher: Option<usize>) {
        // Git's times are whole seconds, in which many moments of a schedule pass.
        if self.places[place].remote.kind != Kind::Git {
            self.ledger.note(place, &self.places[place].versions(), pusher);
        }
    }

    pub fn let_go(&mut self, bytes: &[u8]) {
        lines(bytes).for_each(|line| _ = self.live.remove(line));
    }

    /// Lets go of the lines of `losers` that a person's command has left out of that machine's file.
    pub fn let_go_unless_kept<'a>(&mut self, machine: usize, losers: impl IntoIterator<Item = &'a File>) {
        let files = self.files(Site::Machine(machine));
        for (path, bytes) in losers {
            let kept = files.iter().find(|(other, _)| other == path).map_or(&[][..], |(_, bytes)| bytes);
            for line in lines(bytes).filter(|line| !lines(kept).any(|other| other == *line)) {
                self.live.remove(line);
            }
        }
    }

    pub fn check_nothing_is_lost_or_doubled(&self) {
        let mut missing = self.live.clone();
        for site in self.sites() {
            for (path, bytes) in self.files(site) {
                let mut seen = HashSet::new();
                for line in lines(&bytes) {
                    assert!(seen.insert(line), "a line is doubled: {line:?} in {path} on {site:?}");
                    missing.remove(line);
                }
            }
        }
        assert!(missing.is_empty(), "edits are gone: {missing:?}");
    }

    pub fn check_all_agree(&mut self) {
        let agreed = Files::from_iter(self.files(Site::Place(0)));
        for site in self.sites() {
            assert_eq!(Files::from_iter(self.files(site)), agreed, "the sides differ: {site:?}");
        }
        self.take_moments();
        self.check_nothing_is_lost_or_doubled();
    }

    /// Notes which files a run of `machine` has deleted or emptied, with a person's leave.
    pub fn note_confirmed(&mut self, machine: usize, site: Site, before: &[File]) {
        let after = self.files(site);
        let gone = before.iter().filter(|(path, _)| !after.iter().any(|(other, now)| other == path && !now.is_empty()));
        self.confirmed.extend(gone.map(|(path, _)| (machine, path.clone())));
    }

    pub fn check_nothing_was_deleted(&self, machine: usize, site: Site, before: &[File]) {
        let after = self.files(site);
        let is_released = |path: &str| {
            self.released.iter().any(|released| is_within(path, released))
                || matches!(site, Site::Place(_)) && self.confirmed.contains(&(machine, path.into()))
        };
        for (path, bytes) in before.iter().filter(|(path, _)| !is_released(path)) {
            let stays = after.iter().any(|(other, now)| other == path && !now.is_empty());
            // An empty file needs no confirmation.
            let has_moved = lines(bytes).all(|line| {
                !self.live.contains(line) || after.iter().any(|(_, now)| lines(now).any(|other| other == line))
            });
            assert!(stays || has_moved, "a file was deleted unasked: {path} on {site:?}");
        }
    }

    pub fn take_moments(&mut self) {
        if let Some(time) = self.ledger.take_moments() {
            self.trace.push(format!("the time is {time}"));
        }
    }

    pub fn trace_files(&mut self, site: Site) {
        let describe = |(path, bytes): &File| format!("{path} {:.4} [{}]", Hash::of(bytes).short(), numbers(bytes));
        let files = Vec::from_iter(self.files(site).iter().map(describe));
        self.trace.push(format!("    {site:?} has {}", files.join(", ")));
    }
}

/// A file in short, as the numbers that its lines start with.
pub fn numbers(bytes: &[u8]) -> String {
    let numbers = lines(bytes).map(|line| line.split(' ').nth(1).unwrap_or(line).trim_start_matches('0'));
    Vec::from_iter(numbers).join(" ")
}
