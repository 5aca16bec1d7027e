//! What each remote really held, and when.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use memsync::Hash;

use super::model::{File, Route};

/// What a path held, from one change to the next.
struct Held {
    /// None if the file was absent, and several if it had rivals.
    versions: Vec<Hash>,
    /// The machine that pushed it and can still tell history so.
    pusher: Option<usize>,
    /// History must have it. That cannot be asked of an edit by hand, or of a push that broke off and was
    /// replaced before its machine came back.
    is_owed: bool,
}

impl Held {
    fn answers(&self) -> Vec<Option<Hash>> {
        if self.versions.is_empty() { vec![None] } else { self.versions.iter().copied().map(Some).collect() }
    }
}

type Changes = BTreeMap<String, Vec<Held>>;
type Unpushed = BTreeMap<Route, BTreeSet<String>>;

pub struct Moment {
    pub time: Timestamp,
    pub place: usize,
    /// How many changes each path had had.
    counts: BTreeMap<String, usize>,
    /// The paths that a machine had changed and not pushed, and for which it may give its own version.
    pub unpushed: Unpushed,
    /// What the runs that had broken off may have been about to push.
    tried: Vec<Vec<File>>,
}

pub struct Ledger {
    places: Vec<Changes>,
    unpushed: Unpushed,
    /// For each route, the files that its broken runs may have been about to push.
    tried: BTreeMap<Route, Vec<Vec<File>>>,
    /// The routes that were reset. Their machines may know of an edit by hand that they never published.
    reset: BTreeSet<Route>,
    /// The routes on which a run broke off, and so may have seen an edit by hand before it went on record.
    broken: BTreeSet<Route>,
    pub moments: Vec<Moment>,
}

impl Ledger {
    pub fn new(places: usize, routes: &[Route]) -> Ledger {
        Ledger {
            places: (0..places).map(|_| Changes::new()).collect(),
            unpushed: routes.iter().map(|route| (*route, BTreeSet::new())).collect(),
            tried: BTreeMap::new(),
            reset: BTreeSet::new(),
            broken: BTreeSet::new(),
            moments: Vec::new(),
        }
    }

    pub fn note(&mut self, place: usize, files: &[File], pusher: Option<usize>) {
        let changes = &mut self.places[place];
        for (path, _) in files {
            changes.entry(path.clone()).or_insert(vec![Held { versions: Vec::new(), pusher: None, is_owed: true }]);
        }
        for (path, held) in changes {
            let versions = Vec::from_iter(files.iter().filter(|file| file.0 == *path).map(|file| Hash::of(&file.1)));
            let before = &held.last().unwrap().versions;
            if versions != *before {
                // To remove a rival is not to push the version that stays.
                let is_new = versions.len() <= 1 && !versions.iter().any(|version| before.contains(version));
                held.push(Held { versions, pusher: pusher.filter(|_| is_new), is_owed: false });
            }
        }
    }

    /// A push has come to its end, so history must have all that the remote still holds from that machine.
    pub fn finish_push(&mut self, route: Route) {
        for held in self.places[route.place].values_mut().filter_map(|held| held.last_mut()) {
            held.is_owed |= held.pusher == Some(route.machine);
        }
    }

    /// A whole run has seen what became of the earlier ones.
    pub fn note_whole_run(&mut self, route: Route) {
        self.tried.remove(&route);
    }

    pub fn note_broken_run(&mut self, route: Route, own_files: [Vec<File>; 2]) {
        self.broken.insert(route);
        self.tried.entry(route).or_default().extend(own_files);
    }

    /// The machine no longer knows of its pushes that broke off.
    pub fn note_reset(&mut self, route: Route) {
        self.reset.insert(route);
        for held in self.places[route.place].values_mut().flatten() {
            held.pusher.take_if(|machine| *machine == route.machine);
        }
    }

    pub fn mark_unpushed(&mut self, machine: usize, path: &str) {
        for (_, paths) in self.unpushed.iter_mut().filter(|(route, _)| route.machine == machine) {
            paths.insert(path.into());
        }
    }

    pub fn mark_carried(&mut self, route: Route, path: &str) {
        self.unpushed.get_mut(&route).unwrap().remove(path);
    }

    /// Takes a moment of each remote that has changed since its last. Returns the time, if there was any.
    pub fn take_moments(&mut self) -> Option<Timestamp> {
        let (time, earlier) = (Timestamp::now(), self.moments.len());
        for (place, changes) in self.places.iter().enumerate() {
            let counts: BTreeMap<_, _> = changes.iter().map(|(path, held)| (path.clone(), held.len())).collect();
            let last = self.moments.iter().rfind(|moment| moment.place == place);
            if !counts.is_empty() && last.is_none_or(|last| last.counts != counts) {
                let tried = self.tried.iter().filter(|(route, _)| route.place == place);
                let tried = tried.flat_map(|(_, files)| files.clone()).collect();
                let unpushed = self.unpushed.clone();
                self.moments.push(Moment { time, place, counts, unpushed, tried });
            }
        }
        (self.moments.len() > earlier).then_some(time)
    }

    /// History counts in milliseconds, so nothing may be recorded in that of a moment.
    pub fn wait_out_last_moment(&self) {
        let last = self.moments.last().map(|moment| moment.time.as_millisecond());
        while last == Some(Timestamp::now().as_millisecond()) {
            std::thread::yield_now();
        }
    }

    pub fn paths(&self, place: usize) -> impl Iterator<Item = &String> {
        self.places[place].keys()
    }

    /// Whether a machine may know that a version was there before history says so.
    pub fn may_know_more(&self, route: Route, path: &str, version: Option<Hash>) -> bool {
        let mut stays =
            self.places[route.place].get(path).into_iter().flatten().filter(|held| held.answers().contains(&version));
        let is_unowed = version.is_some() && stays.any(|held| !held.is_owed);
        // A version that went away and was pushed again is one to history, which dates it by the push.
        self.reset.contains(&route) || is_unowed && (self.broken.contains(&route) || stays.next().is_some())
    }

    /// What history may say of a path at that moment: the last version that it owes, or one that came after.
    pub fn answers(&self, moment: &Moment, path: &str) -> Vec<Option<Hash>> {
        let Some(changes) = self.places[moment.place].get(path) else { return vec![None] };
        let (by_then, later) = changes.split_at(moment.counts.get(path).copied().unwrap_or(1));
        let owed = by_then.iter().rposition(|held| held.is_owed).unwrap();
        let mut answers = Vec::from_iter(by_then[owed..].iter().flat_map(Held::answers));
        // If a push broke off and someone else then made the very same change, nothing tells that it had not landed.
        let version_in = |files: &Vec<File>| files.iter().find(|file| file.0 == path).map(|file| Hash::of(&file.1));
        let tried = Vec::from_iter(moment.tried.iter().map(version_in));
        answers.extend(
            later.iter().filter(|held| !held.is_owed).flat_map(Held::answers).filter(|one| tried.contains(one)),
        );
        answers
    }
}
