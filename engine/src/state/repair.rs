//! Finding damage in the database, and saving all that it did not touch.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memsync_providers::folder::disk::{self, if_present};
use memsync_providers::{Error, ErrorKind, Hash, IoContext, RelPath, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, Row, params_from_iter};

use super::migrate::{FORMAT, MIGRATIONS, migrate};
use super::pages::Pages;
use super::{FILE, REBUILT_FILE, State, explain, path_at};
use crate::model::{Action, ConflictKind};
use crate::notice::Repair;

#[derive(Clone, Copy)]
enum Column {
    Integer,
    Time,
    Text,
    Path,
    Digest,
    Blob,
    ActionName,
    ConflictName,
    Optional(&'static Column),
}

struct Table {
    name: &'static str,
    /// The columns in whose order it is stored.
    key: &'static [&'static str],
    columns: &'static [Column],
    /// Rows are also taken from loose pages. Those may be deleted ones, which only history can afford.
    is_history: bool,
}

const TABLES: [Table; 11] = {
    use Column::*;
    const VERSION: Column = Optional(&Digest);
    const fn table(name: &'static str, key: &'static [&'static str], columns: &'static [Column]) -> Table {
        Table { name, key, columns, is_history: false }
    }
    const fn history(name: &'static str, columns: &'static [Column]) -> Table {
        Table { name, key: &["rowid"], columns, is_history: true }
    }
    [
        table("meta", &["key"], &[Text, Text]),
        table("remotes", &["id"], &[Integer, Text, Optional(&Text), Optional(&Text)]),
        table("baselines", &["remote", "path"], &[Integer, Path, Digest]),
        table("discards", &["remote", "path", "hash"], &[Integer, Path, Digest]),
        table("conflicts", &["remote", "path"], &[Integer, Path, ConflictName, Digest]),
        table("caches", &["rowid"], &[Integer, Text, Blob]),
        table("allowed_secrets", &["path", "hash"], &[Text, Digest]),
        table("read_entries", &["reader", "entry"], &[Text, Digest]),
        history("contents", &[Digest, Integer, Integer, Blob]),
        history("runs", &[Integer, Time, Optional(&Integer), Integer]),
        history("history", &[Integer, Integer, Path, ActionName, VERSION, VERSION, VERSION, VERSION, Integer]),
    ]
};

/// Makes what was salvaged agree with itself. A run that was lost takes the time of its neighbour.
const TIDY_UP: &str = "
    INSERT INTO runs SELECT DISTINCT run, coalesce(
        (SELECT time FROM runs WHERE id < run ORDER BY id DESC), (SELECT time FROM runs WHERE id > run ORDER BY id),
        unixepoch() * 1000), NULL, 1
    FROM history WHERE run NOT IN (SELECT id FROM runs);
    UPDATE runs SET remote = NULL WHERE remote NOT IN (SELECT id FROM remotes);
    DELETE FROM baselines WHERE remote NOT IN (SELECT id FROM remotes);
    DELETE FROM discards WHERE remote NOT IN (SELECT id FROM remotes);
    DELETE FROM conflicts WHERE remote NOT IN (SELECT id FROM remotes);
    DELETE FROM meta WHERE key GLOB 'published *';
    DELETE FROM caches WHERE owner NOT IN (SELECT id FROM remotes);";

impl Column {
    fn accepts(self, value: &Value) -> bool {
        match (self, value) {
            (Column::Optional(column), value) => *value == Value::Null || column.accepts(value),
            (Column::Integer, Value::Integer(_)) | (Column::Text, Value::Text(_)) | (Column::Blob, Value::Blob(_)) => {
                true
            }
            (Column::Time, Value::Integer(time)) => Timestamp::from_millisecond(*time).is_ok(),
            (Column::Path, Value::Text(path)) => RelPath::new(path).is_ok(),
            (Column::Digest, Value::Blob(bytes)) => bytes.len() == 32,
            (Column::ActionName, Value::Text(name)) => serde_json::from_value::<Action>(name.as_str().into()).is_ok(),
            (Column::ConflictName, Value::Text(name)) => {
                serde_json::from_value::<ConflictKind>(name.as_str().into()).is_ok()
            }
            _ => false,
        }
    }
}

impl Table {
    fn accepts(&self, values: &[Value]) -> bool {
        values.len() == self.columns.len()
            && self.columns.iter().zip(values).all(|(column, value)| column.accepts(value))
    }

    /// `None` if the row is not one that memsync could have written.
    fn values(&self, row: &Row<'_>) -> Option<Vec<Value>> {
        let values = (0..self.columns.len()).map(|column| row.get(column).ok()).collect::<Option<Vec<Value>>>()?;
        self.accepts(&values).then_some(values)
    }

    fn insert(&self, state: &State, on_conflict: &str, values: &[Value]) -> Result<()> {
        let sql = format!("INSERT OR {on_conflict} INTO {} VALUES ({})", self.name, vec!["?"; values.len()].join(", "));
        state.execute(&sql, params_from_iter(values)).map(drop)
    }

    /// Copies rows in one direction until the damage stops it. Says whether there was none.
    fn copy(&self, damaged: &Connection, direction: &str, into: &State) -> Result<bool> {
        let order: Vec<String> = self.key.iter().map(|column| format!("{column} {direction}")).collect();
        let Ok(mut query) = damaged.prepare(&format!("SELECT * FROM {} ORDER BY {}", self.name, order.join(", ")))
        else {
            return Ok(false);
        };
        let (mut rows, mut is_whole) = (query.raw_query(), true);
        loop {
            match rows.next().map(|row| row.map(|row| self.values(row))) {
                Ok(Some(Some(values))) => self.insert(into, "REPLACE", &values)?,
                Ok(Some(None)) => is_whole = false,
                Ok(None) => return Ok(is_whole),
                Err(_) => return Ok(false),
            }
        }
    }
}

impl State {
    /// Checks the whole database, and returns how many contents it has.
    pub fn check_integrity(&self) -> Result<usize> {
        self.check_structure()?;
        let (count, damaged) = self.contents().damaged_contents()?;
        damaged.first().map_or(Ok(count), |hash| Err(super::contents::damaged(*hash)))
    }

    fn check_structure(&self) -> Result<()> {
        let damage =
            |detail: String| Error::new(ErrorKind::DamagedState, ".memsync/state.db is damaged").detail(detail);
        let answer: Option<String> = self.row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if let Some(problem) = answer.filter(|answer| answer != "ok") {
            return Err(damage(problem));
        }
        let schema = |db: &Connection| -> rusqlite::Result<Vec<(String, Option<String>)>> {
            let sql = "SELECT s.name, c.name FROM sqlite_schema s LEFT JOIN pragma_table_info(s.name) c";
            db.prepare(sql)?.query_map([], |row| row.try_into())?.collect()
        };
        let blank = Connection::open_in_memory().map_err(explain)?;
        let expected = migrate(&blank, 0, &MIGRATIONS).and_then(|()| schema(&blank)).map_err(explain)?;
        let found = self.with(schema)?;
        if let Some((name, _)) = expected.iter().find(|part| !found.contains(part)) {
            return Err(damage(format!("{name} is not as in format {FORMAT}")));
        }
        for table in &TABLES {
            let sql = format!("SELECT * FROM {}", table.name);
            if self.rows::<_, Option<()>>(&sql, [], |row| Ok(table.values(row).map(drop)))?.is_none() {
                return Err(damage(format!("a row of {} cannot be read", table.name)));
            }
        }
        Ok(())
    }

    /// Mends the database in `private`, which nothing may have open. `None` if nothing is wrong with it.
    pub fn repair(private: &Path) -> Result<Option<Repair>> {
        let state = match State::open(private, false).and_then(|state| state.check_structure().map(|()| state)) {
            Err(error) if error.kind == ErrorKind::DamagedState => return rebuild(private).map(Some),
            opened => opened?,
        };
        let (_, damaged) = state.contents().damaged_contents()?;
        if damaged.is_empty() {
            return Ok(None);
        }
        let lost = state.drop_contents(&damaged)?;
        state.commit()?;
        Ok(Some(Repair { lost, ..Repair::default() }))
    }

    /// Returns the versions of files that go with them.
    fn drop_contents(&self, damaged: &[Hash]) -> Result<Vec<(RelPath, Hash)>> {
        for hash in damaged {
            self.execute("DELETE FROM contents WHERE hash = ?", [hash.0])?;
        }
        // The next scan then reads every file here, which brings back the versions that still exist.
        self.drop_workspace_caches()?;
        let sql = "SELECT path, version FROM (SELECT path, after version FROM history UNION SELECT path, before FROM history) \
            WHERE version IS NOT NULL AND version NOT IN (SELECT hash FROM contents)";
        let absent: Vec<(RelPath, Hash)> = self.rows(sql, [], |row| Ok((path_at(row, 0)?, Hash(row.get(1)?))))?;
        Ok(absent.into_iter().filter(|(path, hash)| !path.is_binary_attachment() || damaged.contains(hash)).collect())
    }
}

/// Builds a new database from all that can be read of the damaged one, which is kept.
fn rebuild(private: &Path) -> Result<Repair> {
    let (file, rebuilt) = (private.join(FILE), private.join(REBUILT_FILE));
    for unfinished in [journal_of(&rebuilt), rebuilt.clone()] {
        if_present(fs::remove_file(&unfinished)).cannot("remove", &unfinished)?;
    }
    let state = State::open_file(private, &rebuilt, false, true)?;
    let incomplete = salvage(&file, &state)?;
    state.change(|db| db.execute_batch(TIDY_UP))?;
    let lost = state.drop_contents(&state.contents().damaged_contents()?.1)?;
    state.commit()?;
    // Windows renames no file that is open.
    drop(state);

    let set_aside = private.join(format!("{FILE}.damaged-{}", Timestamp::now().as_millisecond()));
    if_present(fs::remove_file(journal_of(&rebuilt))).cannot("remove", &rebuilt)?;
    if_present(fs::rename(journal_of(&file), journal_of(&set_aside))).cannot("set aside", &file)?;
    // If the run ends between these two, `State::open` does the second.
    fs::rename(&file, &set_aside).cannot("set aside", &file)?;
    fs::rename(&rebuilt, &file).cannot("write", &file)?;
    disk::flush(&[private.into()]).cannot("flush", private)?;
    let is_incomplete = |name| incomplete.iter().any(|table| table.name == name);
    Ok(Repair {
        is_copy: false,
        set_aside: Some(set_aside),
        lost,
        lost_baselines: is_incomplete("baselines"),
        lost_history: is_incomplete("history"),
    })
}

/// Returns the tables that could not be read to their end.
fn salvage(file: &Path, into: &State) -> Result<Vec<&'static Table>> {
    let damaged = Connection::open(file).map_err(explain)?;
    // With this SQLite bears with a file that is cut short, and with a schema that it can read only in part.
    let is_readable = damaged.execute_batch("PRAGMA writable_schema = ON; PRAGMA query_only = ON").is_ok();
    let mut incomplete = Vec::new();
    for table in &TABLES {
        if !(is_readable && (table.copy(&damaged, "ASC", into)? || table.copy(&damaged, "DESC", into)?)) {
            incomplete.push(table);
        }
    }
    drop(damaged);
    if incomplete.iter().any(|table| table.is_history) {
        for values in File::open(file).and_then(Pages::new).cannot("read", file)?.rows() {
            if let Some(table) = incomplete.iter().find(|table| table.is_history && table.accepts(&values)) {
                table.insert(into, "IGNORE", &values)?;
            }
        }
    }
    Ok(incomplete)
}

pub(super) fn journal_of(file: &Path) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push("-journal");
    name.into()
}
