//! The Drive provider by itself: runs that are cancelled or killed, and what it keeps between runs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use md5::{Digest, Md5};
use memsync::providers::conformance::{Ending, MemoryHost};
use memsync::providers::drive::{Drive, Google, Location};
use memsync::providers::{Anchor, Batch, Cache, Change, Host, Obstacle, Outcome, Provider, Snapshot};
use memsync::{Content, ErrorKind, Hash, RelPath, Result};
use tempfile::TempDir;

use crate::drive::{CREATE, UPDATE, race, texts};
use crate::support::fake_drive::{self, FakeDrive, Fault};
use crate::support::{Kind, Remote, files};

/// One machine's provider for `drive:notes`, with a back-off that never ends by itself.
struct Client {
    drive: FakeDrive,
    memory: MemoryHost,
    intents: TempDir,
    anchor: Mutex<Option<Anchor>>,
}

impl Client {
    fn new(notes: &[&str]) -> Client {
        let drive = FakeDrive::start();
        drive.act(|state| notes.iter().for_each(|note| state.edit(&format!("notes/{note}"), note.as_bytes())));
        Client { drive, memory: MemoryHost::default(), intents: TempDir::new().unwrap(), anchor: Mutex::default() }
    }

    /// Starts a new run.
    fn look_with(&self, host: Host<'_>) -> Result<(Drive, Snapshot)> {
        let mut google = Google::stand_in(&self.drive.url())?;
        google.backoff = Duration::from_secs(3600);
        let location = Location::parse("drive:notes")?.unwrap();
        let credentials = serde_json::from_value(fake_drive::credentials()).unwrap();
        let mut provider = Drive::new(location, google, credentials, self.intents.path())?;
        let mut anchor = self.anchor.lock().unwrap();
        let snapshot = provider.snapshot(host, &Ending(".md"), anchor.as_ref())?;
        *anchor = provider.anchor();
        Ok((provider, snapshot))
    }

    fn look(&self) -> (Drive, Snapshot) {
        self.look_with(self.memory.host()).unwrap()
    }

    fn write(&self, name: &str, expected: Option<&str>, text: &str) -> Change {
        let expected = expected.map(|old| Hash::of(old.as_bytes()));
        Change::Write { path: path(name), expected, content: self.memory.add(text.as_bytes()) }
    }
}

fn path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

fn apply(provider: &mut Drive, host: Host<'_>, changes: &[Change]) -> Result<Vec<Outcome>> {
    provider.apply(host, &Batch::new(changes, ""))
}

#[test]
fn a_cancelled_run_waits_for_neither_a_hung_request_nor_a_back_off() {
    let faults: [fn() -> Fault; 2] = [|| Fault::Hang, || Fault::Refuse(429, "rateLimitExceeded")];
    for request in ["POST /token", "GET /drive/v3/files", "GET /drive/v3/files/ID media", UPDATE] {
        for fault in faults {
            let client = Client::new(&["a.md"]);
            client.drive.act(|state| state.lacks_sha256 = true);
            client.drive.trap(request, fault());
            // Not at the first question, so that the wait has begun.
            let questions = AtomicUsize::new(0);
            let is_cancelled = || client.drive.traps_left() == 0 && questions.fetch_add(1, Ordering::Relaxed) >= 3;
            let host = Host { is_cancelled: &is_cancelled, ..client.memory.host() };
            let change = client.write("a.md", Some("a.md"), "new");
            let result = client.look_with(host).and_then(|(mut provider, _)| apply(&mut provider, host, &[change]));
            assert_eq!(result.unwrap_err().kind, ErrorKind::Cancelled, "{request}");
        }
    }
}

#[test]
fn a_first_listing_goes_on_where_it_stopped_and_misses_no_change() {
    let client = Client::new(&["1.md", "2.md", "3.md", "4.md", "5.md", "6.md", "7.md"]);
    client.drive.act(|state| state.short_pages = Some(2));
    let mut runs = 0;
    let snapshot = loop {
        runs += 1;
        assert!(runs <= 5, "the listing starts over");
        let listed = AtomicUsize::new(0);
        let tick = || _ = listed.fetch_add(1, Ordering::Relaxed);
        let is_cancelled = || listed.load(Ordering::Relaxed) >= 2;
        match client.look_with(Host { tick: &tick, is_cancelled: &is_cancelled, ..client.memory.host() }) {
            Ok((_, snapshot)) => break snapshot,
            Err(error) => assert_eq!(error.kind, ErrorKind::Cancelled),
        }
        client.drive.act(|state| state.edit("notes/7.md", b"edited"));
    };
    assert_eq!((snapshot.entries.len(), snapshot.file("7.md")), (7, Some(Content::of(b"edited"))));
}

#[test]
fn a_push_that_is_killed_again_and_again_ends_with_no_duplicates() {
    let remote = Remote::new(Kind::Drive);
    let (a, drive) = (remote.seeded(&[("a.md", "a")]), remote.drive());
    (0..30).for_each(|number| _ = a.write(&format!("{}/d/{number}.md", number % 5), number.to_string()));
    // The feed shows none of it, so only the stored ids can prevent duplicates.
    drive.act(|state| state.feed_end = Some(state.feed_length()));
    for runs in 1.. {
        assert!(runs <= 30);
        let (reached, signal) = std::sync::mpsc::channel();
        (0..3).for_each(|_| drive.trap(CREATE, race(|_| {})));
        drive.trap(CREATE, race(move |_| reached.send(()).unwrap_or_default()));
        drive.trap(CREATE, Fault::Hang);
        let mut push = a.command(&["-q", "push"]).spawn().unwrap();
        while signal.recv_timeout(Duration::from_millis(20)).is_err() && push.try_wait().unwrap().is_none() {}
        push.kill().unwrap();
        let has_finished = push.wait().unwrap().success();
        drive.clear_traps();
        if has_finished {
            break;
        }
    }
    assert_eq!(remote.files(), a.files());
    assert!((0..5).all(|folder| drive.act(|state| state.ids(&format!("notes/{folder}/d")).len()) == 1));
}

#[test]
fn a_large_upload_goes_on_where_it_stopped() {
    let client = Client::new(&["a.md"]);
    let text = "0123456789".repeat(600_000);
    for change in [client.write("new.md", None, &text), client.write("a.md", Some("a.md"), &text)] {
        let changes = [change];
        client.drive.trap("PUT /session", race(|_| {}));
        client.drive.trap("PUT /session", Fault::Hang);
        let host = Host { is_cancelled: &|| client.drive.traps_left() == 0, ..client.memory.host() };
        assert_eq!(apply(&mut client.look().0, host, &changes).unwrap_err().kind, ErrorKind::Cancelled);
        client.drive.requests();
        assert_eq!(apply(&mut client.look().0, client.memory.host(), &changes).unwrap(), [Outcome::Done]);
        // One request asks how far it got, and one sends the rest.
        let uploads = Vec::from_iter(client.drive.requests().into_iter().filter(|label| label.starts_with('P')));
        assert_eq!(uploads, ["POST /token", "PUT /session/ID", "PUT /session/ID"]);
    }
    assert!(texts(&client.drive) == [&*text, &*text]);
}

#[test]
fn a_large_download_goes_on_where_it_stopped_unless_the_file_has_changed() {
    let client = Client::new(&["a.md"]);
    let part = client.intents.path().join("downloads").join(client.drive.act(|state| state.id("notes/a.md")));
    let edit = |letter: &str| {
        let text = letter.repeat(6_000_000);
        client.drive.act(|state| state.edit("notes/a.md", text.as_bytes()));
        [(path("a.md"), Content::of(text.as_bytes()))]
    };
    let has_begun = || part.metadata().is_ok_and(|part| part.len() > 0);
    let stopping = Host { is_cancelled: &has_begun, ..client.memory.host() };
    for (first, second, downloads) in [("a", "a", 1), ("b", "c", 2)] {
        let wanted = edit(first);
        assert_eq!(client.look().0.read(stopping, &wanted).unwrap_err().kind, ErrorKind::Cancelled);
        let wanted = edit(second);
        client.drive.requests();
        assert_eq!(client.look().0.read(client.memory.host(), &wanted).unwrap(), [Outcome::Done]);
        assert_eq!(client.drive.requests().iter().filter(|label| label.ends_with("media")).count(), downloads);
        assert!(!part.exists());
    }
}

#[test]
fn progress_starts_before_most_folders_are_made() {
    let client = Client::new(&["a.md"]);
    let changes: Vec<_> = (0..60).map(|number| client.write(&format!("{number}/a.md"), None, "new")).collect();
    let known_at_each_tick = Mutex::new(Vec::new());
    let tick = || known_at_each_tick.lock().unwrap().push(client.drive.act(|state| state.files.len()));
    apply(&mut client.look().0, Host { tick: &tick, ..client.memory.host() }, &changes).unwrap();
    let known = known_at_each_tick.into_inner().unwrap();
    // At most 16 files are under way at once, each with its folder.
    assert!(known.len() == 60 && known[0] <= 2 + 2 * 16, "{known:?}");
}

#[test]
fn batches_can_follow_each_other_on_one_snapshot() {
    let client = Client::new(&["gone.md", "old.md"]);
    let (mut provider, _) = client.look();
    let mut apply = |changes: &[Change]| apply(&mut provider, client.memory.host(), changes).unwrap();
    let first = [
        client.write("d/1.md", None, "1"),
        Change::Delete { path: path("gone.md"), expected: Hash::of(b"gone.md") },
        Change::Move { from: path("old.md"), to: path("new.md"), content: Content::of(b"old.md") },
    ];
    assert_eq!(apply(&first), vec![Outcome::Done; 3]);
    let second = ["d/2.md", "gone.md/in.md", "old.md/in.md", "new.md/in.md"].map(|name| client.write(name, None, "2"));
    assert_eq!(apply(&second), [Outcome::Done, Outcome::Done, Outcome::Done, Outcome::Failed(Obstacle::Obstructed)]);
    assert_eq!(client.drive.act(|state| state.ids("notes/d").len()), 1);
}

#[test]
fn files_that_leave_the_folder_are_moved_out_for_as_long_as_they_are_outside() {
    let client = Client::new(&["a.md", "d/e/b.md", "trashed.md", "inside.md"]);
    let moved_out = || Vec::from_iter(client.look().1.moved_out.iter().map(RelPath::to_string));
    assert_eq!(moved_out(), [""; 0]);
    let [notes, file, folder, inside] =
        client.drive.act(|state| ["notes", "notes/a.md", "notes/d", "notes/inside.md"].map(|path| state.id(path)));
    client.drive.act(|state| {
        state.change(&file, |file| file.name = "renamed.md".into());
        state.change(&file, |file| file.parent = "id-elsewhere".into());
        state.change(&folder, |folder| folder.parent = "id-elsewhere".into());
        state.change(&inside, |file| file.name = "still inside.md".into());
        state.trash("notes/trashed.md");
    });
    (0..2).for_each(|_| assert_eq!(moved_out(), ["a.md", "d/e/b.md"]));
    client.drive.act(|state| state.change(&file, |file| file.parent = notes));
    assert_eq!(moved_out(), ["d/e/b.md"]);
    client.drive.act(|state| state.change(&folder, |folder| folder.is_trashed = true));
    assert_eq!(moved_out(), [""; 0]);
}

#[test]
fn what_version_0_1_left_in_the_cache_is_carried_over() {
    let client = Client::new(&["a.md"]);
    let id = client.drive.act(|state| state.id("notes/a.md"));
    let planned_on = client.drive.act(|state| state.files[&id].revisions[0].id.clone());
    client.drive.act(|state| ["raced", "mine"].map(|text| state.write(&id, text.as_bytes(), false)));
    let md5 = |text: &str| hex::encode(Md5::digest(text));
    let intent = ((4u64, md5("a.md"), planned_on, None::<Hash>), Some(md5("mine")), SystemTime::now());
    let pending = ("id-reserved", SystemTime::now());
    let entries = vec![
        (format!("intent/{id}"), Some(postcard::to_vec(&intent).unwrap())),
        ("pending/new.md".into(), Some(postcard::to_vec(&pending).unwrap())),
    ];
    client.memory.save(entries).unwrap();

    client.look_with(Host { only_looks: true, ..client.memory.host() }).unwrap();
    client.memory.load(&mut |key, _| assert!(!key.starts_with("intent/") && !key.starts_with("pending/"))).unwrap();
    assert_eq!(client.drive.act(|state| state.tree("notes")), files(&[("a.md", "mine")]));
    client.memory.lose_cache();
    apply(&mut client.look().0, client.memory.host(), &[client.write("new.md", None, "new")]).unwrap();
    assert_eq!(texts(&client.drive), ["mine", "new", "raced"]);
    assert_eq!(client.drive.act(|state| state.id("notes/new.md")), "id-reserved");
}
