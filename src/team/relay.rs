//! Messages between agents, and who is around.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use memsync_providers::IoContext;
use serde::Serialize;

use super::entry::{Agent, Entry, Id, Kind, Reference};
use super::log::{self, Malformed};
use crate::memory::checked;
use crate::sync::{Direction, Options, Report};
use crate::{Content, Error, ErrorKind, Frontend, Patterns, Remote, Result, Role, Session, Workspace};

/// The name that reaches every reader but the writer.
pub const EVERYONE: &str = "all";
const MAX_TEXT: usize = 20_000;

#[derive(Clone, Debug, Serialize)]
pub struct Message {
    pub id: Id,
    pub from: Agent,
    pub to: Option<Agent>,
    pub time: Timestamp,
    pub re: Option<Id>,
    pub text: String,
    pub refs: Vec<Reference>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Inbox {
    /// Each after those that its writer had seen.
    pub messages: Vec<Message>,
    pub malformed: Vec<Malformed>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Presence {
    pub name: Agent,
    pub online: bool,
    pub since: Timestamp,
    pub role: Option<String>,
    pub topics: Vec<String>,
}

fn message(id: Id, entry: &Entry) -> Message {
    let Entry { from, to, time, re, text, refs, .. } = entry;
    Message { id, from: from.clone(), to: to.clone(), time: *time, re: *re, text: text.clone(), refs: refs.clone() }
}

fn reference(file: &Path) -> Result<Reference> {
    if !file.is_file() {
        return Err(Error::usage(format!("{} is not a file", file.display())));
    }
    let Content { hash, size } = File::open(file).and_then(Content::of_stream).cannot("read", file)?;
    // Only the name: the rest of the path says more about this machine than about the file.
    Ok(Reference { name: file.file_name().unwrap_or_default().to_string_lossy().into_owned(), size, sha256: hash })
}

impl Session<'_> {
    /// `re` is the id, or the start of the id, of the message that this answers.
    pub fn send(&mut self, from: &Agent, to: &Agent, text: &str, re: Option<&str>, files: &[PathBuf]) -> Result<Id> {
        let mut entry = Entry::new(Kind::Message, from, checked("the message", text, MAX_TEXT)?);
        let mut log = self.entry_log()?;
        let messages = log.entries.iter().filter(|(_, entry)| entry.kind == Kind::Message).map(|(id, _)| *id);
        entry.re = re.map(|re| log::find(messages, re, "message")).transpose()?;
        (entry.to, entry.refs) = (Some(to.clone()), files.iter().map(|file| reference(file)).collect::<Result<_>>()?);
        self.append(&mut log, entry)
    }

    /// The messages for `reader` that have not been marked as read here, however late they arrived;
    /// with `all`, also the others.
    pub fn inbox(&mut self, reader: &Agent, all: bool) -> Result<Inbox> {
        let log = self.entry_log()?;
        let read = if all { HashSet::new() } else { self.state.read_entries(reader.as_str())? };
        let is_for_reader = |entry: &Entry| {
            entry.to.as_ref().is_some_and(|to| to == reader || (to.as_str() == EVERYONE && entry.from != *reader))
        };
        let unread = log
            .stream(None)
            .entries
            .into_iter()
            .filter(|(id, entry)| entry.kind == Kind::Message && is_for_reader(entry) && !read.contains(id));
        Ok(Inbox { messages: unread.map(|(id, entry)| message(id, entry)).collect(), malformed: log.malformed.clone() })
    }

    /// Call it once the messages have been handed over, so that a crash repeats them rather than loses them.
    pub fn mark_read(&mut self, reader: &Agent, messages: &[Id]) -> Result<()> {
        self.state.mark_read(reader.as_str(), messages)?;
        self.state.commit()
    }

    /// The whole conversation that a message is part of.
    pub fn thread(&mut self, id: &str) -> Result<Vec<Message>> {
        let log = self.entry_log()?;
        let messages: Vec<_> =
            log.stream(None).entries.into_iter().filter(|(_, entry)| entry.kind == Kind::Message).collect();
        let wanted = log::find(messages.iter().map(|(id, _)| *id), id, "message")?;
        let mut firsts: HashMap<Id, Id> = HashMap::new();
        for (id, entry) in &messages {
            firsts.insert(*id, entry.re.map_or(*id, |re| firsts.get(&re).copied().unwrap_or(re)));
        }
        Ok(messages
            .into_iter()
            .filter(|(id, _)| firsts[id] == firsts[&wanted])
            .map(|(id, entry)| message(id, entry))
            .collect())
    }

    pub fn hello(&mut self, from: &Agent, role: Option<&str>, topics: &[String]) -> Result<Id> {
        let mut entry = Entry::new(
            Kind::Hello,
            from,
            role.map(|role| checked("the role", role, 200)).transpose()?.unwrap_or_default(),
        );
        entry.subjects = topics.iter().map(|topic| checked("a topic", topic, 200)).collect::<Result<_>>()?;
        let mut log = self.entry_log()?;
        self.append(&mut log, entry)
    }

    pub fn off(&mut self, from: &Agent) -> Result<Id> {
        let mut log = self.entry_log()?;
        self.append(&mut log, Entry::new(Kind::Off, from, String::new()))
    }

    /// Everyone who has said hello, by name.
    pub fn who(&mut self) -> Result<Vec<Presence>> {
        let mut everyone = BTreeMap::new();
        for (_, entry) in self.entry_log()?.stream(None).entries {
            if entry.kind == Kind::Hello {
                let role = Some(entry.text.clone()).filter(|role| !role.is_empty());
                everyone.insert(
                    entry.from.clone(),
                    Presence {
                        name: entry.from.clone(),
                        online: true,
                        since: entry.time,
                        role,
                        topics: entry.subjects.clone(),
                    },
                );
            } else if let (Kind::Off, Some(presence)) = (entry.kind, everyone.get_mut(&entry.from)) {
                (presence.online, presence.since) = (false, entry.time);
            }
        }
        Ok(everyone.into_values().collect())
    }

    /// The remotes through which entries travel by themselves: the mailboxes, or else the default one.
    pub fn entry_remotes(&self) -> Result<Vec<Remote>> {
        let (mailboxes, default): (Vec<_>, Vec<_>) =
            self.usual_remotes()?.into_iter().partition(|remote| remote.role == Role::Mailbox);
        Ok(if mailboxes.is_empty() { default } else { mailboxes })
    }

    /// Carries entries, and nothing else.
    pub fn transfer_entries(&mut self, remote: &Remote, direction: Direction) -> Result<Report> {
        self.transfer(
            remote,
            direction,
            &Options {
                only: Patterns::entries(),
                delete: Some(false),
                merge: Some(false),
                background: true,
                ..Options::default()
            },
        )
    }

    /// Pulls entries until `reader` has a message or `patience` is over. The lock is held only while
    /// pulling, and a remote that is away for a while is waited for.
    pub fn await_messages(
        workspace: &Workspace,
        frontend: &dyn Frontend,
        reader: &Agent,
        patience: Duration,
    ) -> Result<()> {
        let start = Instant::now();
        loop {
            let mut session = Session::open(workspace, frontend)?;
            let remotes = session.entry_remotes()?;
            let pulled = remotes
                .iter()
                .map(|remote| session.transfer_entries(remote, Direction::Pull).map(drop))
                .fold(Ok(()), Result::and);
            let left = patience.saturating_sub(start.elapsed());
            match pulled {
                _ if !session.inbox(reader, false)?.messages.is_empty() => return Ok(()),
                Err(error)
                    if !matches!(error.kind, ErrorKind::Unreachable | ErrorKind::NeverUsed | ErrorKind::Busy) =>
                {
                    return Err(error);
                }
                pulled if left.is_zero() => return pulled,
                _ => drop(session),
            }
            std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_secs(1), Duration::from_secs(15)).min(left));
        }
    }
}
