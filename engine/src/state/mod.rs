//! What memsync remembers about a workspace, nearly all of it in the SQLite file `.memsync/state.db`.

mod attachments;
mod cache;
mod contents;
mod health;
mod history;
mod identities;
mod manifest;
mod marks;
mod migrate;
mod pages;
mod privacy;
mod repair;
mod timeline;
mod upkeep;
mod versions;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use memsync_providers::folder::disk::if_present;
use memsync_providers::{Error, ErrorKind, Hash, IoContext, RelPath, Result, system};
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

pub(crate) use self::attachments::Attachments;
pub(crate) use self::cache::{NoCache, Owner};
pub(crate) use self::contents::Contents;
pub use self::health::Health;
pub(crate) use self::history::{Event, EventId, RunId, Timeline};
use self::identities::Identities;
pub(crate) use self::manifest::{Baseline, KnownConflict, Manifest, RemoteId};
use self::marks::Marks;
use self::migrate::{FORMAT, MIGRATIONS, migrate};
pub(crate) use self::privacy::PrivatePaths;
pub(crate) use self::timeline::PastRun;
pub(crate) use self::versions::{Ancestry, KnownPack, PackId, Sending};
use crate::text::name_of;

const FILE: &str = "state.db";
const REBUILT_FILE: &str = "state.db.new";
/// The tables that a command which only looks may still write to.
const SCRATCH_TABLES: [&str; 3] = ["meta", "remotes", "caches"];
/// The most work that a kill can cost.
const COMMIT_INTERVAL: Duration = Duration::from_millis(700);
/// A transaction with fewer bytes of new contents surely stays within SQLite's cache.
const SPILL_SIZE: usize = 2 << 20;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// An open transaction on the state. Nothing is kept until `commit`.
pub(crate) struct State {
    db: Mutex<Database>,
    has_stored: Once,
    uncommitted_bytes: AtomicUsize,
    private: PathBuf,
    pub attachments: Attachments,
    /// As they stand in their file.
    identities: Mutex<Option<Identities>>,
    /// A dry run: changes are seen by this run, and never reach the file.
    pub is_dry_run: bool,
    /// Another run has the real state, so only the scratch tables may be written to.
    pub is_beside_writer: bool,
    /// The workspace has synced before, and yet its database was missing or empty.
    pub was_lost: bool,
}

struct Database {
    connection: Connection,
    last_failure: Option<Error>,
    last_commit: Instant,
}

impl Database {
    fn run<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| self.last_failure.insert(explain(error)).clone())
    }
}

impl State {
    fn on(connection: Connection, private: &Path, is_dry_run: bool) -> State {
        let db = Mutex::new(Database { connection, last_failure: None, last_commit: Instant::now() });
        State {
            db,
            has_stored: Once::new(),
            uncommitted_bytes: AtomicUsize::new(0),
            private: private.into(),
            attachments: Attachments::new(private, is_dry_run),
            identities: Mutex::default(),
            is_dry_run,
            is_beside_writer: false,
            was_lost: false,
        }
    }

    pub fn open(private: &Path, is_dry_run: bool) -> Result<State> {
        let file = private.join(FILE);
        if !is_dry_run && !file.exists() {
            // A repair that was killed at its very end has left the new database under this name.
            if_present(fs::rename(private.join(REBUILT_FILE), &file)).cannot("write", &file)?;
        }
        State::open_file(private, &file, is_dry_run, private.join(health::FOLDER).exists())
    }

    /// `was_used` says that the workspace has synced before, whatever `file` holds.
    fn open_file(private: &Path, file: &Path, is_dry_run: bool, was_used: bool) -> Result<State> {
        // The empty name is SQLite's for a temporary database.
        let db = Connection::open(if is_dry_run && !file.exists() { Path::new("") } else { file }).map_err(explain)?;
        let mut state = State { identities: Identities::load(private)?.into(), ..State::on(db, private, is_dry_run) };
        let format = state.format(file, BUSY_TIMEOUT)?;
        state.with(|db| {
            db.execute_batch(if is_dry_run {
                "PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF;"
            } else {
                "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            })?;
            db.execute_batch("BEGIN")?;
            if format == 0 {
                db.pragma_update(None, "page_size", pages::PAGE_SIZE as i64)?;
                db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
            }
            migrate(db, format, &MIGRATIONS)?;
            if is_dry_run { create_scratch_contents(db) } else { Ok(()) }
        })?;
        if format == 0 {
            state.restore_identities(was_used)?;
            state.manifest().mark_baselines_lost()?;
            state.was_lost = was_used;
        }
        Ok(state)
    }

    /// Copies the state into a temporary folder, for a run that may not write to the real one.
    pub fn scratch_copy(private: &Path) -> Result<TempDir> {
        let scratch = system::private_temp_folder().cannot("make", "a temporary folder")?;
        let mut files = vec![PathBuf::from(FILE), repair::journal_of(FILE.as_ref()), identities::FILE.into()];
        if let Some(health) = if_present(fs::read_dir(private.join(health::FOLDER))).cannot("list", private)? {
            fs::create_dir(scratch.path().join(health::FOLDER)).cannot("write to", scratch.path())?;
            for entry in health {
                files.push(Path::new(health::FOLDER).join(entry.cannot("list", private)?.file_name()));
            }
        }
        for file in files {
            // Not `fs::copy`, which would make the copy of a read-only file read-only too.
            let copy = |mut source| io::copy(&mut source, &mut File::create(scratch.path().join(&file))?);
            if_present(File::open(private.join(&file)).and_then(copy)).cannot("copy", private.join(&file))?;
        }
        Ok(scratch)
    }

    /// The state as of its last commit, for a caller that holds no lock. `None` if there is none yet.
    pub fn read_only(private: &Path) -> Result<Option<State>> {
        Ok(State::open_unlocked(private, Duration::from_secs(2))?
            .filter(|(_, format)| *format > 0)
            .map(|(state, _)| state))
    }

    /// A dry run's state, for use while another run writes to the real one. It holds no transaction
    /// open, which would keep that run from committing. `None` unless the state has the present format.
    pub fn beside_writer(private: &Path) -> Result<Option<State>> {
        let Some((state, FORMAT)) = State::open_unlocked(private, BUSY_TIMEOUT)? else { return Ok(None) };
        state.with(|db| {
            // A temporary table hides the real one of the same name.
            for table in SCRATCH_TABLES {
                let sql = "SELECT replace(sql, 'CREATE', 'CREATE TEMP') FROM main.sqlite_schema WHERE name = ?";
                db.execute_batch(&db.query_row(sql, [table], |row| row.get::<_, String>(0))?)?;
                db.execute_batch(&format!("INSERT INTO temp.{table} SELECT * FROM main.{table}"))?;
            }
            create_scratch_contents(db)
        })?;
        Ok(Some(State { is_beside_writer: true, ..state }))
    }

    fn open_unlocked(private: &Path, timeout: Duration) -> Result<Option<(State, usize)>> {
        let file = private.join(FILE);
        if !file.exists() {
            return Ok(None);
        }
        // Opened for writing all the same, so that SQLite can roll back what a killed run left.
        let db = Connection::open_with_flags(&file, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(explain)?;
        let state = State::on(db, private, true);
        let format = state.format(&file, timeout)?;
        Ok(Some((state, format)))
    }

    pub fn manifest(&self) -> Manifest<'_> {
        Manifest(self)
    }

    pub fn timeline(&self) -> Timeline<'_> {
        Timeline(self)
    }

    pub fn ancestry(&self) -> Ancestry<'_> {
        Ancestry(self)
    }

    pub fn contents(&self) -> Contents<'_> {
        Contents(self)
    }

    pub fn marks(&self) -> Marks<'_> {
        Marks(self)
    }

    /// Zero for a new file. `timeout` is how long to wait for another program from now on.
    fn format(&self, file: &Path, timeout: Duration) -> Result<usize> {
        let format: i64 = self.with(|db| {
            db.busy_timeout(timeout)?;
            db.set_prepared_statement_cache_capacity(32);
            db.pragma_query_value(None, "user_version", |row| row.get(0))
        })?;
        let format = usize::try_from(format).unwrap_or(0);
        if format > FORMAT {
            return Err(Error::new(
                ErrorKind::NewerState,
                format!("{} was written by a newer memsync (format {format}), and is left untouched", file.display()),
            )
            .hint("Upgrade memsync on this machine."));
        }
        Ok(format)
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.db.lock().unwrap_or_else(PoisonError::into_inner).run(work)
    }

    /// Runs `work` with no commit in its midst. If it fails, nothing since the last commit is kept.
    fn change<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut db = self.db.lock().unwrap_or_else(PoisonError::into_inner);
        // A failure has ended the transaction, perhaps in another thread. Going on would keep half of it.
        if let Some(failure) = db.last_failure.as_ref().filter(|_| db.connection.is_autocommit()) {
            return Err(failure.clone());
        }
        let result = db.run(work);
        if result.is_err() && !db.connection.is_autocommit() {
            db.run(|connection| connection.execute_batch("ROLLBACK"))?;
        }
        result
    }

    /// Runs `work` to learn what it would lead to, and keeps nothing that it wrote. It must not commit.
    pub fn try_out<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.change(|db| db.execute_batch("SAVEPOINT trial"))?;
        let result = work();
        // A failure may have ended the whole transaction, and is then the one to report.
        let undone = self.change(|db| db.execute_batch("ROLLBACK TO trial; RELEASE trial"));
        result.and_then(|value| undone.map(|()| value))
    }

    fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        self.change(|db| db.prepare_cached(sql)?.execute(parameters))
    }

    fn rows<T, All: FromIterator<T>>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<All> {
        self.with(|db| db.prepare_cached(sql)?.query_map(parameters, read)?.collect())
    }

    fn row<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(|db| db.prepare_cached(sql)?.query_row(parameters, read).optional())
    }

    /// Makes everything so far durable.
    pub fn commit(&self) -> Result<()> {
        if self.is_dry_run {
            return Ok(());
        }
        let mut db = self.db.lock().unwrap_or_else(PoisonError::into_inner);
        db.run(|db| db.execute_batch(if db.is_autocommit() { "BEGIN" } else { "COMMIT; BEGIN" }))?;
        db.last_commit = Instant::now();
        self.uncommitted_bytes.store(0, Ordering::Relaxed);
        drop(db);
        self.copy_identities()
    }

    /// Commits from time to time in the midst of long work, so that a run which is killed keeps its progress.
    fn commit_if_due(&self) -> Result<()> {
        let mut db = self.db.lock().unwrap_or_else(PoisonError::into_inner);
        // With no transaction open, a failure has ended it, and that failure is on its way to the caller.
        if !self.is_dry_run && !db.connection.is_autocommit() && db.last_commit.elapsed() > COMMIT_INTERVAL {
            db.run(|db| db.execute_batch("COMMIT; BEGIN"))?;
            db.last_commit = Instant::now();
            self.uncommitted_bytes.store(0, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Commits if so much was written that SQLite has begun to change the file, and keeps readers out.
    pub fn let_readers_in(&self) -> Result<()> {
        if self.uncommitted_bytes.load(Ordering::Relaxed) > SPILL_SIZE { self.commit() } else { Ok(()) }
    }

    pub fn meta(&self, key: &str) -> Result<Option<String>> {
        self.row("SELECT value FROM meta WHERE key = ?", [key], |row| row.get(0))
    }

    pub fn set_meta(&self, key: &str, value: &str) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, value]).map(drop)
    }

    /// A value that was saved as JSON. One that is missing or damaged reads as empty.
    pub fn load<T: Default + DeserializeOwned>(&self, key: &str) -> Result<T> {
        Ok(self.meta(key)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    /// It writes only what has changed, so that an idle run has nothing to flush.
    pub fn save<T: Default + PartialEq + Serialize>(&self, key: &str, value: &T) -> Result<()> {
        let text = serde_json::to_string(value).cannot("save", key)?;
        match self.meta(key)? {
            Some(_) if *value == T::default() => self.remove_meta(key),
            old if *value == T::default() || old.as_ref() == Some(&text) => Ok(()),
            _ => self.set_meta(key, &text),
        }
    }

    pub fn remove_meta(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM meta WHERE key = ?", [key]).map(drop)
    }
}

/// Unlike a dry run's other changes, contents can be large, and a temporary table may go to disk.
fn create_scratch_contents(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(
        "CREATE TEMP TABLE scratch_contents (hash BLOB NOT NULL UNIQUE, size, chunked, data);
        PRAGMA temp.cache_spill = ON",
    )
}

fn explain(error: rusqlite::Error) -> Error {
    use rusqlite::Error as E;
    let (kind, message) = match (error.sqlite_error_code(), &error) {
        (Some(ErrorCode::DiskFull), _) => (ErrorKind::DiskFull, "the disk is full"),
        (Some(ErrorCode::ReadOnly), _) => (ErrorKind::Io, ".memsync/state.db is read-only"),
        (Some(ErrorCode::DatabaseBusy), _) => (ErrorKind::Busy, "another program holds .memsync/state.db"),
        // `Unknown` is what a missing table or column gives. It is only a suspicion: `repair` checks.
        (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown), _)
        | (
            _,
            E::SqlInputError { .. }
            | E::FromSqlConversionFailure(..)
            | E::InvalidColumnType(..)
            | E::Utf8Error(..)
            | E::IntegralValueOutOfRange(..),
        ) => (ErrorKind::DamagedState, ".memsync/state.db is damaged"),
        _ => (ErrorKind::Io, "cannot use .memsync/state.db"),
    };
    Error::new(kind, message).detail(error.to_string())
}

fn unreadable(column: usize, error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, Type::Text, Box::new(error))
}

fn path_at(row: &Row<'_>, column: usize) -> rusqlite::Result<RelPath> {
    RelPath::new(row.get_ref(column)?.as_str()?).map_err(|error| unreadable(column, error))
}

fn hash_at(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<Hash>> {
    Ok(row.get::<_, Option<[u8; 32]>>(column)?.map(Hash))
}

fn time_at(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<Timestamp>> {
    row.get::<_, Option<i64>>(column)?
        .map(Timestamp::from_millisecond)
        .transpose()
        .map_err(|error| unreadable(column, error))
}

/// Enumerations are stored under the names that they have in JSON.
fn variant_at<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_value(row.get::<_, String>(column)?.into()).map_err(|error| unreadable(column, error))
}
