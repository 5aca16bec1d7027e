//! The providers' caches. A run reads them whole, so each row holds many entries that follow each other.

use std::collections::BTreeMap;

use memsync_providers::{Cache, CacheEdit};
use rusqlite::params;

use super::{RemoteId, State, explain, unreadable};
use crate::Result;

/// A row of this size fits one page of the database.
const ROW_SIZE: usize = 7000;

type Entries<'a> = Vec<(&'a str, &'a [u8])>;

fn decode(row: &[u8]) -> rusqlite::Result<Entries<'_>> {
    postcard::from_bytes(row).map_err(|error| unreadable(0, error))
}

#[derive(Clone, Copy)]
pub(crate) enum Owner {
    /// The stat cache for a scan of the whole workspace.
    Workspace,
    /// The stat cache for a scan of the part that one remote carries.
    PartFor(RemoteId),
    Remote(RemoteId),
    /// The stat cache for the folder of the entry log.
    EntryFiles,
    /// The text of each entry, by the hash of its file.
    EntryTexts,
}

impl Owner {
    pub(super) fn number(self) -> i64 {
        match self {
            Owner::Workspace => 0,
            Owner::EntryFiles => -1,
            Owner::EntryTexts => -2,
            Owner::PartFor(remote) => -1000 - remote.0,
            Owner::Remote(remote) => remote.0,
        }
    }
}

pub(crate) struct StateCache<'a> {
    state: &'a State,
    owner: i64,
}

impl State {
    pub fn cache(&self, owner: Owner) -> StateCache<'_> {
        StateCache { state: self, owner: owner.number() }
    }

    pub fn drop_caches(&self) -> Result<()> {
        self.execute("DELETE FROM caches", []).map(drop)
    }
}

impl StateCache<'_> {
    /// Stores entries in rows of about equal size.
    fn insert(&self, entries: &[(&str, &[u8])]) -> Result<()> {
        let size: usize = entries.iter().map(|(key, value)| key.len() + value.len() + 2).sum();
        entries.chunks(entries.len().div_ceil(size / ROW_SIZE + 1).max(1)).try_for_each(|row| {
            let bytes = postcard::to_stdvec(row).map_err(|error| explain(unreadable(0, error)))?;
            self.state.execute("INSERT INTO caches VALUES (?, ?, ?)", params![self.owner, row[0].0, bytes]).map(drop)
        })
    }
}

impl Cache for StateCache<'_> {
    fn load(&self, each: &mut dyn FnMut(&str, &[u8])) -> Result<()> {
        self.state.rows("SELECT entries FROM caches WHERE owner = ? ORDER BY first", [self.owner], |row| {
            decode(row.get_ref(0)?.as_blob()?)?.into_iter().for_each(|(key, value)| each(key, value));
            Ok(())
        })
    }

    fn save(&self, mut edits: Vec<CacheEdit>) -> Result<()> {
        edits.sort_by(|a, b| a.0.cmp(&b.0));
        let mut rest = &edits[..];
        while let [(key, _), ..] = rest {
            // The first of all rows also takes the keys that come before it.
            let sql = "SELECT first, entries FROM caches WHERE owner = ?1 AND first >= coalesce((SELECT max(first) FROM caches WHERE owner = ?1 AND first <= ?2), '') ORDER BY first LIMIT 2";
            let rows: Vec<(String, Vec<u8>)> = self.state.rows(sql, params![self.owner, key], |row| row.try_into())?;
            let mut entries = BTreeMap::new();
            if let Some((first, old)) = rows.first() {
                entries = decode(old).map_err(explain)?.into_iter().collect();
                self.state.execute("DELETE FROM caches WHERE owner = ? AND first = ?", params![self.owner, first])?;
            }
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|edit| rows.get(1).is_none_or(|next| edit.0 < next.0)));
            for (key, value) in own {
                match value {
                    Some(value) => entries.insert(key, value),
                    None => entries.remove(key.as_str()),
                };
            }
            self.insert(&Entries::from_iter(entries))?;
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        self.state.commit()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_gives_back_what_was_saved_in_the_order_of_the_keys() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let state = State::open(folder.path(), false).unwrap();
        let mut caches = [Owner::Workspace, Owner::EntryFiles].map(|owner| (state.cache(owner), BTreeMap::new()));
        for round in 0..200 {
            let (cache, expected) = &mut caches[round % 2];
            let edits: Vec<CacheEdit> = (0..rng.usize(..60))
                .map(|_| {
                    let key = rng.u16(..300).checked_sub(1).map_or(String::new(), |number| number.to_string());
                    (key, rng.bool().then(|| vec![rng.u8(..); rng.usize(..2000)]))
                })
                .collect();
            for (key, value) in edits.clone() {
                expected.remove(&key);
                expected.extend(value.map(|value| (key, value)));
            }
            cache.save(edits).unwrap();
            let mut loaded = Vec::new();
            cache.load(&mut |key, value| loaded.push((key.to_owned(), value.to_vec()))).unwrap();
            assert!(loaded == Vec::from_iter(expected.clone()), "round {round}");
        }
    }
}
