//! The providers' caches. A run reads them whole, so each row holds many entries that follow each other.

use std::collections::BTreeMap;

use memsync_providers::{Cache, CacheEdit, RelPath, Result};
use rusqlite::{Connection, params};

use super::{RemoteId, State, unreadable};

/// A row of this size fits one page of the database.
const ROW_SIZE: usize = 7000;

type Entries<'a> = Vec<(&'a str, &'a [u8])>;

/// The entries, and then their CRC-32: SQLite would not notice a wrong bit, and a wrong hash would be believed.
fn encode(entries: &[(&str, &[u8])]) -> rusqlite::Result<Vec<u8>> {
    let mut row = postcard::to_vec(entries).map_err(|error| unreadable(0, error))?;
    row.extend(crc32fast::hash(&row).to_le_bytes());
    Ok(row)
}

/// A damaged row is a cache miss. Rows of the first release have no checksum.
fn decode(row: &[u8]) -> Entries<'_> {
    match postcard::take_from_bytes(row) {
        Ok((entries, [])) => entries,
        Ok((entries, sum)) if *sum == crc32fast::hash(&row[..row.len() - sum.len()]).to_le_bytes() => entries,
        _ => Vec::new(),
    }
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
    /// The files that each version of a note refers to, by its hash.
    References,
    /// The stat cache for the notes that stay off one remote.
    HomeNotes(RemoteId),
    /// The files that those notes refer to.
    HomeReferences(RemoteId),
}

impl Owner {
    pub(super) fn number(self) -> i64 {
        match self {
            Owner::Workspace => 0,
            Owner::EntryFiles => -1,
            Owner::EntryTexts => -2,
            Owner::References => -10,
            Owner::PartFor(remote) => -1000 - remote.0,
            Owner::HomeNotes(remote) => -1_000_000 - remote.0,
            Owner::HomeReferences(remote) => -2_000_000 - remote.0,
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

    pub fn has_cache(&self, owner: Owner) -> Result<bool> {
        Ok(self.row("SELECT 1 FROM caches WHERE owner = ?", [owner.number()], |_| Ok(()))?.is_some())
    }

    /// Makes the next scan of the workspace read these files, whatever their size and time.
    pub fn drop_from_stat_caches(&self, paths: &[&RelPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let sql = "SELECT DISTINCT owner FROM caches WHERE owner <= 0 AND owner NOT IN (?, ?)";
        let by_hash = [Owner::EntryTexts, Owner::References].map(Owner::number);
        for owner in self.rows::<i64, Vec<_>>(sql, by_hash, |row| row.get(0))? {
            StateCache { state: self, owner }.save(paths.iter().map(|path| (path.to_string(), None)).collect())?;
        }
        Ok(())
    }

    /// Forgets what is known of the files here, so that the next scan reads them all.
    pub fn drop_workspace_caches(&self) -> Result<()> {
        self.execute("DELETE FROM caches WHERE owner <= 0", []).map(drop)
    }
}

impl StateCache<'_> {
    /// Rewrites the row that the first of the sorted `edits` belongs in, and returns those for later rows.
    fn edit_row<'e>(&self, db: &Connection, edits: &'e [CacheEdit]) -> rusqlite::Result<&'e [CacheEdit]> {
        // The first of all rows also takes the keys that come before it.
        let sql = "SELECT first, entries FROM caches WHERE owner = ?1 \
            AND first >= coalesce((SELECT max(first) FROM caches WHERE owner = ?1 AND first <= ?2), '') \
            ORDER BY first LIMIT 2";
        let rows: Vec<(String, Vec<u8>)> = db
            .prepare_cached(sql)?
            .query_map(params![self.owner, edits[0].0], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let (own, later) =
            edits.split_at(edits.partition_point(|edit| rows.get(1).is_none_or(|next| edit.0 < next.0)).max(1));
        let mut entries = BTreeMap::new();
        if let Some((first, old)) = rows.first() {
            entries = decode(old).into_iter().collect();
            db.prepare_cached("DELETE FROM caches WHERE owner = ? AND first = ?")?
                .execute(params![self.owner, first])?;
        }
        for (key, value) in own {
            match value {
                Some(value) => entries.insert(key, value),
                None => entries.remove(key.as_str()),
            };
        }
        let entries = Entries::from_iter(entries);
        let size: usize = entries.iter().map(|(key, value)| key.len() + value.len() + 2).sum();
        for row in entries.chunks(entries.len().div_ceil(size / ROW_SIZE + 1).max(1)) {
            let bytes = encode(row)?;
            db.prepare_cached("INSERT INTO caches VALUES (?, ?, ?)")?.execute(params![self.owner, row[0].0, bytes])?;
        }
        Ok(later)
    }
}

impl Cache for StateCache<'_> {
    fn load(&self, each: &mut dyn FnMut(&str, &[u8])) -> Result<()> {
        self.state.rows("SELECT entries FROM caches WHERE owner = ? ORDER BY first", [self.owner], |row| {
            decode(row.get_ref(0)?.as_blob()?).into_iter().for_each(|(key, value)| each(key, value));
            Ok(())
        })
    }

    fn save(&self, mut edits: Vec<CacheEdit>) -> Result<()> {
        edits.sort_by(|a, b| a.0.cmp(&b.0));
        self.state.change(|db| {
            let mut rest = &edits[..];
            while !rest.is_empty() {
                rest = self.edit_row(db, rest)?;
            }
            Ok(())
        })?;
        self.state.commit_if_due()
    }

    fn flush(&self) -> Result<()> {
        self.state.commit()
    }
}

/// With no cache every file is read, so that its bytes are sure to be in the store.
pub(crate) struct NoCache;

impl Cache for NoCache {
    fn load(&self, _: &mut dyn FnMut(&str, &[u8])) -> Result<()> {
        Ok(())
    }

    fn save(&self, _: Vec<CacheEdit>) -> Result<()> {
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_file_leaves_every_stat_cache_of_the_workspace_and_no_other_cache() {
        let folder = tempfile::tempdir().unwrap();
        let state = State::open(folder.path(), false).unwrap();
        let owners = [Owner::Workspace, Owner::PartFor(RemoteId(1)), Owner::EntryFiles, Owner::Remote(RemoteId(1))];
        for owner in owners {
            state.cache(owner).save(vec![("a.md".into(), Some(vec![1]))]).unwrap();
        }
        state.drop_from_stat_caches(&[&RelPath::new("a.md").unwrap()]).unwrap();
        assert_eq!(owners.map(|owner| state.has_cache(owner).unwrap()), [false, false, false, true]);
    }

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
