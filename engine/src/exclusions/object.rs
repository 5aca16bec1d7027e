//! Each workspace's rules on a remote: one object beside the packs, which only that workspace replaces.
//!
//! It is no pack, so no compaction and no expiry touches it. `docs/packs.md` describes the format.

use std::collections::BTreeSet;

use memsync_providers::{Hash, IoContext, Object, RelPath, Result, Storage};
use serde::{Deserialize, Serialize};

use super::heard::{Heard, HeardAlias};
use super::rule::{Matcher, Rule};
use crate::context::Context;
use crate::lineage::machine_name;
use crate::state::Owner;

const ENDING: &str = ".rules";
const MAX_SIZE: u64 = 4 << 20;
const MAX_OBJECTS: usize = 200;
/// Each costs a regular expression.
const MAX_WILDCARDS: usize = 2_000;
/// Stands for the objects of a storage that cannot be listed.
const WHOLE_LIST: &str = "refs/memsync";

#[derive(Serialize, Deserialize)]
struct Request {
    machine: String,
    rules: Vec<Rule>,
    /// They stay home too, which the others are to know.
    #[serde(default, rename = "links", skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<Alias>,
}

/// A note that is a symbolic link to another. Both paths are from the workspace's root.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Alias {
    pub path: RelPath,
    pub target: RelPath,
}

impl Request {
    fn parse(name: &str, bytes: &[u8]) -> Option<Request> {
        let request: Request = serde_json::from_slice(bytes).ok().filter(|_| name.ends_with(&ending_for(bytes)))?;
        let is_usable = request.is_within_limits(bytes) && request.rules.iter().all(|rule| Matcher::new(rule).is_ok());
        is_usable.then_some(request)
    }

    fn is_within_limits(&self, bytes: &[u8]) -> bool {
        let patterns = self.rules.iter().flat_map(|rule| rule.except.iter().chain([&rule.pattern]));
        bytes.len() as u64 <= MAX_SIZE && patterns.filter(|pattern| pattern.text().is_some()).count() <= MAX_WILDCARDS
    }
}

fn ending_for(bytes: &[u8]) -> String {
    format!("-{}{ENDING}", Hash::of(bytes))
}

/// One remote's rules, for the length of one step.
pub(crate) struct RuleObjects<'a, 's> {
    pub context: Context<'s>,
    pub owner: Owner,
    /// The remote's name here.
    pub remote: &'a str,
    pub storage: &'a mut dyn Storage,
    /// Reading then costs no request, and nothing else tells of damage.
    pub is_disk: bool,
}

impl RuleObjects<'_, '_> {
    fn prefix(&self) -> String {
        format!("{}-", self.context.identity.id)
    }

    /// This workspace's objects, and those of the others.
    fn list(&mut self) -> Result<(Vec<Object>, Vec<Object>)> {
        let (prefix, mut objects) = (self.prefix(), self.storage.list()?);
        objects.retain(|object| object.name.ends_with(ENDING));
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(objects.into_iter().partition(|object| object.name.starts_with(&prefix)))
    }

    fn get(&mut self, object: &Object) -> Result<Option<Vec<u8>>> {
        if object.size > MAX_SIZE {
            return Ok(None);
        }
        Ok(self.context.with_host(self.owner, |host| self.storage.get(host, &[&object.name]))?.pop().flatten())
    }

    /// Adds the other workspaces' rules to `heard`. Returns the names of the objects that could not be read.
    pub fn read(&mut self, heard: &mut Heard) -> Result<Vec<String>> {
        if self.storage.is_unreadable() {
            return Ok(vec![WHOLE_LIST.into()]);
        }
        let (remote, objects) = (self.remote.to_owned(), self.list()?.1);
        let key = |object: &Object| (remote.clone(), object.name.clone());
        let known: BTreeSet<_> = heard.objects.iter().filter(|(name, _)| *name == remote).cloned().collect();
        if known == objects.iter().map(key).collect() {
            return Ok(Vec::new());
        }
        heard.objects.retain(|object| !known.contains(object));
        heard.aliases.retain(|alias| alias.remote != remote);
        let (mut present, mut unreadable) = (Vec::new(), Vec::new());
        for (number, object) in objects.iter().enumerate() {
            let bytes = if number < MAX_OBJECTS { self.get(object)? } else { None };
            match bytes.and_then(|bytes| Request::parse(&object.name, &bytes)) {
                Some(Request { machine, rules, aliases }) => {
                    let from_there =
                        |alias| HeardAlias { alias, machine: machine_name(&machine), remote: remote.clone() };
                    heard.aliases.extend(aliases.into_iter().map(from_there));
                    present.extend(rules.into_iter().map(|rule| (machine_name(&machine), rule)));
                }
                // It was read before it was damaged.
                None if known.contains(&key(object)) => {}
                None => {
                    unreadable.push(object.name.clone());
                    continue;
                }
            }
            heard.objects.insert(key(object));
        }
        heard.learn(&remote, present);
        Ok(unreadable)
    }

    /// Makes `rules` this workspace's on the remote, unless they are already. Returns `false` if they are too many.
    pub fn write(&mut self, machine: &str, rules: Vec<Rule>, aliases: Vec<Alias>, keeps_old: bool) -> Result<bool> {
        let mut outdated = self.list()?.0;
        if !rules.is_empty() || !aliases.is_empty() {
            let request = Request { machine: machine.into(), rules, aliases };
            let bytes = serde_json::to_vec(&request).cannot("write", "the exclusions")?;
            if !request.is_within_limits(&bytes) {
                return Ok(false);
            }
            match self.find_copy(&outdated, &bytes)? {
                Some(current) => _ = outdated.remove(current),
                None => {
                    let name = format!("{}{:016x}{}", self.prefix(), fastrand::u64(..), ending_for(&bytes));
                    self.context.with_host(self.owner, |host| self.storage.put(host, &name, &bytes, None))?;
                }
            }
        }
        // Only now, so that there is no moment without rules.
        if !outdated.is_empty() && !keeps_old {
            let names: Vec<&str> = outdated.iter().map(|object| object.name.as_str()).collect();
            self.context.with_host(self.owner, |host| self.storage.delete(host, &names))?;
        }
        Ok(true)
    }

    /// The index of an object that holds these bytes undamaged.
    fn find_copy(&mut self, objects: &[Object], bytes: &[u8]) -> Result<Option<usize>> {
        let ending = ending_for(bytes);
        for (index, object) in objects.iter().enumerate() {
            let looks_right = object.name.ends_with(&ending) && object.size == bytes.len() as u64;
            if looks_right && (!self.is_disk || self.get(object)?.is_some_and(|found| found == bytes)) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Returns whether the remote has taken all that was written.
    pub fn flush(&mut self) -> Result<bool> {
        self.context.with_host(self.owner, |host| self.storage.flush(host))
    }
}
