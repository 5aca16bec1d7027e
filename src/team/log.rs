//! Reading and adding to the log, and the one order in which every machine folds it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use memsync_providers::{Cache, Entry as Listed, Scope};
use serde::Serialize;

use super::entry::{self, Entry, FOLDER, Id, Kind, MAX_SIZE};
use crate::state::Owner;
use crate::sync::{Action, Write, secrets};
use crate::{Content, Error, ErrorKind, Hash, RelPath, Result, Session};

/// A file in the log's folder that is no valid entry, and is skipped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Malformed {
    pub path: RelPath,
    pub reason: String,
}

#[derive(Default)]
pub(super) struct Log {
    pub entries: Vec<(Id, Box<Entry>)>,
    pub malformed: Vec<Malformed>,
    /// Malformed files that claim to be orders, by task. Skipping one could let an older order stand.
    pub broken_orders: Vec<(String, Id)>,
    /// Orders that this machine has seen and whose files are gone, by task.
    pub lost_orders: Vec<(String, Id)>,
}

/// The entries of one task, or those of the relay, in causal order with ties by id.
pub(super) struct Stream<'a> {
    pub entries: Vec<(Id, &'a Entry)>,
    /// The entries that no other follows.
    pub heads: Vec<Id>,
    /// Entries that are referred to and are not here.
    pub missing: Vec<Id>,
}

impl<'a> Stream<'a> {
    pub fn of(entries: Vec<(Id, &'a Entry)>) -> Stream<'a> {
        let places: HashMap<Id, usize> = entries.iter().enumerate().map(|(index, (id, _))| (*id, index)).collect();
        let (mut followers, mut waits, mut missing) =
            (vec![Vec::new(); entries.len()], vec![0; entries.len()], Vec::new());
        for (index, earlier) in entries
            .iter()
            .enumerate()
            .flat_map(|(index, (_, entry))| entry.after.iter().map(move |earlier| (index, earlier)))
        {
            match places.get(earlier) {
                Some(place) => {
                    followers[*place].push(index);
                    waits[index] += 1;
                }
                None => missing.push(*earlier),
            }
        }
        // An id is a hash of the ids before it, so there is no cycle.
        let mut ready: BinaryHeap<_> = (0..entries.len())
            .filter(|index| waits[*index] == 0)
            .map(|index| Reverse((entries[index].0, index)))
            .collect();
        let (mut ordered, mut heads) = (Vec::with_capacity(entries.len()), Vec::new());
        while let Some(Reverse((id, index))) = ready.pop() {
            ordered.push(entries[index]);
            heads.extend(followers[index].is_empty().then_some(id));
            for &follower in &followers[index] {
                waits[follower] -= 1;
                ready.extend((waits[follower] == 0).then(|| Reverse((entries[follower].0, follower))));
            }
        }
        missing.sort();
        missing.dedup();
        Stream { entries: ordered, heads, missing }
    }

    /// The ids that any of the entries of `kind` follows, directly or not.
    pub fn before_any(&self, kind: Kind) -> HashSet<Id> {
        let mut before = HashSet::new();
        for (id, entry) in self.entries.iter().rev() {
            if entry.kind == kind || before.contains(id) {
                before.extend(&entry.after);
            }
        }
        before
    }
}

impl Drop for Log {
    /// Freeing many entries takes a tenth of a command's time, and nobody need wait for it.
    fn drop(&mut self) {
        let entries = std::mem::take(&mut self.entries);
        rayon::spawn(move || drop(entries));
    }
}

impl Log {
    /// Moves the file's entry out of `texts` and into the log, if it is valid and has its own name.
    fn adopt(&mut self, path: &RelPath, content: Content, texts: &mut HashMap<Hash, Text>) -> bool {
        match texts.remove(&content.hash) {
            Some(Text { id, entry: Ok(entry), .. }) if Some(id) == entry::id_in(path) => {
                self.entries.push((id, entry));
                true
            }
            other => {
                texts.extend(other.map(|text| (content.hash, text)));
                false
            }
        }
    }

    /// `seen` holds every other text that has been read here, so an order that was since emptied or removed
    /// cannot let an older one stand.
    fn find_damaged_orders(&mut self, seen: HashMap<Hash, Text>) {
        let whole: HashSet<Id> = self.entries.iter().map(|(id, _)| *id).collect();
        let malformed: HashSet<Id> = self.malformed.iter().filter_map(|file| entry::id_in(&file.path)).collect();
        for (id, text) in seen.into_iter().filter(|(id, text)| text.entry.is_ok() && !whole.contains(id)) {
            let orders = if malformed.contains(&id) { &mut self.broken_orders } else { &mut self.lost_orders };
            orders.extend(text.order_for.map(|task| (task, id)));
        }
    }

    /// With no task, the relay's entries.
    pub fn stream(&self, task: Option<&str>) -> Stream<'_> {
        Stream::of(
            self.entries
                .iter()
                .filter(|(_, entry)| entry.task.as_deref() == task)
                .map(|(id, entry)| (*id, &**entry))
                .collect(),
        )
    }
}

/// The one of `ids` that starts with the typed digits.
pub(super) fn find(ids: impl Iterator<Item = Id>, typed: &str, what: &str) -> Result<Id> {
    let digits = typed.trim().to_lowercase();
    let mut found = ids.filter(|id| digits.len() >= 4 && id.starts_with(&digits));
    match (found.next(), found.next()) {
        (Some(id), None) => Ok(id),
        (Some(_), _) => {
            Err(Error::usage(format!("more than one {what} starts with {typed}")).hint("Give more of its id."))
        }
        _ => Err(Error::usage(format!("there is no {what} {typed} here"))
            .hint("Give at least four characters of its id. If another machine wrote it, pull first.")),
    }
}

/// What a file in the log's folder says.
struct Text {
    id: Id,
    entry: Result<Box<Entry>, String>,
    /// The task, if the file claims to be an order, valid or not.
    order_for: Option<String>,
}

impl Text {
    fn of(text: &str) -> Text {
        let value = |key: &str| text.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().trim_matches('"')));
        let entry = Entry::parse(text).map(Box::new);
        let order_for = match &entry {
            Ok(entry) => entry.task.as_deref().filter(|_| entry.kind == Kind::Order),
            Err(_) => value("task:").filter(|_| value("type:") == Some("order")),
        };
        Text { id: Hash::of(text.as_bytes()), order_for: order_for.map(String::from), entry }
    }
}

struct LogFolder;

impl Scope for LogFolder {
    fn enters(&self, folder: &str) -> bool {
        folder == FOLDER
    }

    fn takes(&self, file: &str) -> bool {
        file.strip_prefix(FOLDER)
            .and_then(|rest| rest.strip_prefix('/'))
            .is_some_and(|name| name.ends_with(".md") && !name.starts_with('.'))
    }
}

impl Session<'_> {
    /// Reads every entry. Their texts are cached by content, so that a known file costs one stat.
    pub(super) fn entry_log(&mut self) -> Result<Log> {
        let log = self.despite_damage(|session| session.read_log())?;
        for Malformed { path, reason } in log.malformed.iter().take(100) {
            self.notice(format!(
                "Skipped {path}, which {reason}. `memsync restore {path}` brings back its earlier text."
            ));
        }
        Ok(log)
    }

    /// The files of the log that are no valid entries.
    pub fn malformed_entries(&self) -> Result<Vec<Malformed>> {
        Ok(std::mem::take(&mut self.read_log()?.malformed))
    }

    fn read_log(&self) -> Result<Log> {
        let (mut here, cache, mut texts) =
            (self.local(), self.state.cache(Owner::EntryTexts), HashMap::<Hash, Text>::new());
        let load =
            || cache.load(&mut |key, text| texts.extend(key.parse().ok().zip(str::from_utf8(text).ok().map(Text::of))));
        let (listed, loaded) =
            rayon::join(|| self.with_host(Owner::EntryFiles, |host| here.snapshot(host, &LogFolder, None)), load);
        let (listed, mut log, mut files) = (loaded.and(listed)?.entries, Log::default(), Vec::new());
        for (path, listed) in listed {
            match listed {
                Listed::File(content) if log.adopt(&path, content, &mut texts) => {}
                Listed::File(content) if content.size <= MAX_SIZE => files.push((path, content)),
                Listed::File(_) => log.malformed.push(Malformed { path, reason: "is too large to be an entry".into() }),
                Listed::Unknown(obstacle) => log.malformed.push(Malformed { path, reason: obstacle.to_string() }),
            }
        }
        let unseen: Vec<(RelPath, Content)> =
            files.iter().filter(|(_, content)| !texts.contains_key(&content.hash)).cloned().collect();
        let absent: Vec<_> = unseen
            .iter()
            .filter(|(_, content)| !self.state.content(content.hash).is_ok_and(|kept| kept.is_some()))
            .cloned()
            .collect();
        self.with_host(Owner::EntryFiles, |host| here.read(host, &absent))?;
        let mut edits = Vec::new();
        for (_, content) in unseen {
            // A checkout or an editor may have changed the line endings.
            if let Some(bytes) =
                self.state.content(content.hash)?.map(|_| self.state.bytes(content.hash)).transpose()?
            {
                let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
                texts.insert(content.hash, Text::of(&text));
                edits.push((content.hash.to_string(), Some(text.into())));
            }
        }
        cache.save(edits)?;
        self.state.commit()?;

        files.retain(|(path, content)| !log.adopt(path, *content, &mut texts));
        for (path, content) in files {
            let (text, id) = (texts.get(&content.hash), entry::id_in(&path));
            let reason = match text.map(|text| &text.entry) {
                _ if id.is_none() => "is not named like an entry",
                Some(Err(reason)) => reason,
                _ => "was changed after it was written",
            };
            let task = text.and_then(|text| text.order_for.clone());
            log.broken_orders.extend(task.map(|task| (task, id.unwrap_or(content.hash))));
            log.malformed.push(Malformed { path, reason: reason.into() });
        }
        if !texts.is_empty() {
            log.find_damaged_orders(texts);
            // A changed file's text is in the cache too, and was never an entry.
            log.lost_orders.retain(|(_, id)| {
                !self.state.versions_of(&entry::path_of(*id)).is_ok_and(|versions| versions.is_empty())
            });
        }
        Ok(log)
    }

    /// Adds an entry after all that `log` knows of its task or of the relay. It stays here until a push.
    pub(super) fn append(&mut self, log: &mut Log, mut entry: Entry) -> Result<Id> {
        entry.after.extend(log.stream(entry.task.as_deref()).heads);
        let text = entry.render();
        if let Some(finding) = secrets::scan_text(&text).first() {
            return Err(crate::memory::holds_secret("the entry", &format!("{}: {}", finding.kind, finding.masked)));
        } else if text.len() as u64 > MAX_SIZE {
            return Err(Error::usage("an entry can hold at most 2 MiB"));
        }
        let content = self.state.keep_bytes(text.as_bytes())?;
        let path = entry::path_of(content.hash);
        self.make_permanent()?;
        let write = Write::new(&path, Action::Written, None, Some(content), [None, None]);
        if let Some(reason) = self
            .write_here(&mut self.look_at([])?, self.state.begin_run(None)?, None, write.into_iter().collect())?
            .remove(&path)
        {
            return Err(Error::new(ErrorKind::NeedsPerson, format!("{path} {reason}")));
        }
        self.state.cache(Owner::EntryTexts).save(vec![(content.hash.to_string(), Some(text.into()))])?;
        self.state.commit()?;
        log.entries.push((content.hash, entry.into()));
        Ok(content.hash)
    }
}
