//! File contents by hash, compressed and stored once.
//!
//! A large file is cut into pieces that are contents themselves. That bounds memory. The cuts follow
//! the content, so a log that grows, at either end, shares nearly all with its earlier versions.
//! A small one is kept whole at first, and later as its difference from a newer version.
//!
//! Binary attachments are not kept here, but in `attachments.rs`.

use std::collections::HashSet;
use std::io::{self, Cursor, Read};
use std::sync::atomic::Ordering;

use fastcdc::v2020::FastCDC;
use memsync_providers::{AttachmentStore, Content, Error, ErrorKind, Hash, IoContext, RelPath, Result, Store};
use rusqlite::params;
use sha2::{Digest, Sha256};

use super::State;

/// A smaller file is kept whole, and no piece is larger. LZ4 looks no further back than this.
const PIECE: usize = 64 << 10;
const USUAL_PIECE: usize = PIECE / 4;
/// What the format allows.
const LARGEST_PIECE: usize = 1 << 20;

/// What a row's `data` is, as its column `chunked` says.
const WHOLE: u8 = 0;
pub(super) const PIECES: u8 = 1;
pub(super) const DELTA: u8 = 2;

enum Stored {
    Bytes(Vec<u8>),
    Pieces(Vec<Hash>),
}

/// The store: the part of the state that holds the bytes of every version.
#[derive(Clone, Copy)]
pub(crate) struct Contents<'a>(pub(super) &'a State);

impl Contents<'_> {
    /// In a run that may not write, new contents go to a table of their own, and are looked for there first.
    fn tables(&self) -> &'static [&'static str] {
        if self.0.is_dry_run { &["scratch_contents", "contents"] } else { &["contents"] }
    }

    fn insert(&self, content: Content, form: u8, data: &[u8]) -> Result<()> {
        // The index of hashes is used at random. A run that only reads is quicker with a small cache.
        let mut enlarged = Ok(());
        self.0.has_stored.call_once(|| enlarged = self.0.with(|db| db.execute_batch("PRAGMA cache_size = -8000")));
        enlarged?;
        self.0.uncommitted_bytes.fetch_add(data.len(), Ordering::Relaxed);
        let sql = format!("INSERT OR IGNORE INTO {} VALUES (?, ?, ?, ?)", self.tables()[0]);
        self.0.execute(&sql, params![content.hash.0, content.size.cast_signed(), form, data]).map(drop)
    }

    fn find<T>(
        &self,
        columns: &str,
        hash: Hash,
        read: impl Fn(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut found = self
            .tables()
            .iter()
            .map(|table| self.0.row(&format!("SELECT {columns} FROM {table} WHERE hash = ?"), [hash.0], &read));
        found.find_map(Result::transpose).transpose()
    }

    fn keep_piece(&self, bytes: &[u8], on_new: &dyn Fn(Hash, &[u8])) -> Result<Content> {
        let content = Content::of(bytes);
        if !self.has(content.hash)? {
            on_new(content.hash, bytes);
            self.insert(content, WHOLE, &lz4_flex::block::compress(bytes))?;
        }
        Ok(content)
    }

    /// Like `keep`, and shows `on_new` the bytes of a file of one piece that the store did not have.
    pub fn keep_showing(&self, stream: &mut dyn Read, on_new: &dyn Fn(Hash, &[u8])) -> Result<io::Result<Content>> {
        self.0.commit_if_due()?;
        let (mut ahead, mut pieces, mut whole, mut size) =
            (Vec::with_capacity(USUAL_PIECE), Vec::new(), Sha256::new(), 0);
        loop {
            if let Err(error) = stream.take((PIECE - ahead.len()) as u64).read_to_end(&mut ahead) {
                return Ok(Err(error));
            } else if pieces.is_empty() && ahead.len() < PIECE {
                return self.keep_piece(&ahead, on_new).map(Ok);
            }
            let Some(cut) = FastCDC::new(&ahead, USUAL_PIECE / 2, USUAL_PIECE, PIECE).next() else {
                // A file of exactly one piece is that piece, and the insert does nothing.
                let content = Content { hash: Hash(whole.finalize().into()), size };
                return self.insert(content, PIECES, &pieces).map(|()| Ok(content));
            };
            pieces.extend(self.keep_piece(&ahead[..cut.length], &|_, _| {})?.hash.0);
            whole.update(ahead.drain(..cut.length));
            size += cut.length as u64;
        }
    }

    pub fn keep_bytes(&self, mut bytes: &[u8]) -> Result<Content> {
        self.keep(&mut bytes)?.cannot("store", "a file")
    }

    /// The version with this hash, if its bytes are at hand.
    pub fn content(&self, hash: Hash) -> Result<Option<Content>> {
        let kept = self.find("size", hash, |row| Ok(Content { hash, size: row.get::<_, i64>(0)?.unsigned_abs() }))?;
        Ok(kept.or_else(|| Some(self.0.attachments.locate(hash)?.1)))
    }

    /// Like `content_of`, and it also knows the attachments that this run has only seen listed.
    pub fn described(&self, version: Option<Hash>) -> Result<Option<Content>> {
        match version.and_then(|hash| self.0.attachments.met(hash)) {
            Some(content) => Ok(Some(content)),
            None => self.content_of(version),
        }
    }

    /// Like `content`, where there may be no version at all.
    pub fn content_of(&self, version: Option<Hash>) -> Result<Option<Content>> {
        version.map_or(Ok(None), |hash| self.content(hash))
    }

    /// `None` if they are not kept, or are those of a binary attachment.
    pub fn bytes_if_kept(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        self.has(hash)?.then(|| self.bytes(hash)).transpose()
    }

    /// Those of `files` whose bytes are not kept.
    pub fn absent(&self, files: impl IntoIterator<Item = (RelPath, Content)>) -> Result<Vec<(RelPath, Content)>> {
        let mut absent = Vec::new();
        for (path, content) in files {
            let is_at_hand = path.is_binary_attachment() && self.0.attachments.has(content.hash)?;
            if !is_at_hand && !self.has(content.hash)? {
                absent.push((path, content));
            }
        }
        Ok(absent)
    }

    pub fn bytes(&self, hash: Hash) -> Result<Vec<u8>> {
        match self.load(hash)? {
            Stored::Bytes(bytes) => Ok(bytes),
            Stored::Pieces(pieces) => {
                let mut bytes = Vec::with_capacity(pieces.len() * USUAL_PIECE);
                Pieces::new(*self, hash, pieces).read_to_end(&mut bytes).cannot("read", "a stored version")?;
                Ok(bytes)
            }
        }
    }

    /// Reads a content to its end, which checks it against its hash. Returns its size.
    pub fn verify(&self, hash: Hash) -> Result<u64> {
        io::copy(&mut self.open(hash)?, &mut io::sink()).cannot("read", "a stored version")
    }

    /// Checks every content against its hash and size. Returns how many there are, and those that fail.
    pub(super) fn damaged_contents(&self) -> Result<(usize, Vec<Hash>)> {
        let all: Vec<(Hash, i64)> =
            self.0.rows("SELECT hash, size FROM contents", [], |row| Ok((Hash(row.get(0)?), row.get(1)?)))?;
        let mut damaged = Vec::new();
        for (hash, size) in &all {
            match self.verify(*hash) {
                Ok(found) if found.cast_signed() == *size => {}
                Err(error) if error.kind != ErrorKind::DamagedState => return Err(error),
                _ => damaged.push(*hash),
            }
        }
        Ok((all.len(), damaged))
    }

    /// Keeps each of `older` as its difference from `base`, where that at least halves it.
    pub(super) fn keep_as_deltas(&self, older: &[Hash], base: Hash) -> Result<()> {
        // A base is whole when it is chosen, so no chain of deltas can come back to its start.
        let Some((WHOLE, ..)) = self.row(base)? else { return Ok(()) };
        let base_bytes = self.bytes(base)?;
        for hash in older.iter().filter(|hash| **hash != base) {
            let Some((WHOLE, size, whole)) = self.row(*hash)? else { continue };
            let delta = [&base.0[..], &lz4_flex::block::compress_with_dict(&self.bytes(*hash)?, &base_bytes)].concat();
            if delta.len() * 2 <= whole.len() {
                self.0.execute("REPLACE INTO contents VALUES (?, ?, ?, ?)", params![hash.0, size, DELTA, delta])?;
            }
        }
        Ok(())
    }

    /// A content's form, its size and its data.
    fn row(&self, hash: Hash) -> Result<Option<(u8, u32, Vec<u8>)>> {
        self.find("chunked, size, data", hash, |row| row.try_into())
    }

    fn load(&self, hash: Hash) -> Result<Stored> {
        // The blocks from this content back to a whole one. Each needs the bytes of the next.
        let (mut blocks, mut seen, mut next) = (Vec::new(), HashSet::new(), Some(hash));
        while let Some(current) = next.take() {
            let (form, size, mut data) = self.row(current)?.ok_or_else(|| damaged(hash))?;
            match (form, data.first_chunk().copied()) {
                (WHOLE, _) => blocks.push((size, data)),
                (PIECES, _) if blocks.is_empty() => {
                    return Ok(Stored::Pieces(data.as_chunks().0.iter().copied().map(Hash).collect()));
                }
                (DELTA, Some(base)) if seen.insert(current) => {
                    let base = Hash(base);
                    next = Some(base);
                    blocks.push((size, data.split_off(base.0.len())));
                }
                _ => return Err(damaged(hash)),
            }
        }
        let mut bytes = Vec::new();
        for (size, block) in blocks.into_iter().rev() {
            bytes = lz4_flex::block::decompress_with_dict(&block, LARGEST_PIECE.min(size as usize), &bytes)
                .map_err(|_| damaged(hash))?;
        }
        if Hash::of(&bytes) == hash { Ok(Stored::Bytes(bytes)) } else { Err(damaged(hash)) }
    }
}

pub(super) fn damaged(hash: Hash) -> Error {
    Error::new(ErrorKind::DamagedState, format!("the version {} in .memsync/state.db is damaged", hash.short()))
}

impl Store for Contents<'_> {
    fn keep(&self, stream: &mut dyn Read) -> Result<io::Result<Content>> {
        self.keep_showing(stream, &|_, _| {})
    }

    fn has(&self, hash: Hash) -> Result<bool> {
        Ok(self.find("1", hash, |_| Ok(()))?.is_some())
    }

    fn open(&self, hash: Hash) -> Result<Box<dyn Read + '_>> {
        if self.0.attachments.met(hash).is_some() && !self.has(hash)? {
            return self.0.attachments.open(hash);
        }
        Ok(match self.load(hash)? {
            Stored::Bytes(bytes) => Box::new(Cursor::new(bytes)),
            Stored::Pieces(pieces) => Box::new(Pieces::new(*self, hash, pieces)),
        })
    }

    fn attachments(&self) -> Option<&dyn AttachmentStore> {
        Some(&self.0.attachments)
    }
}

struct Pieces<'a> {
    store: Contents<'a>,
    expected: Hash,
    remaining: std::vec::IntoIter<Hash>,
    current: Cursor<Vec<u8>>,
    whole: Sha256,
}

impl Pieces<'_> {
    fn new(store: Contents<'_>, expected: Hash, pieces: Vec<Hash>) -> Pieces<'_> {
        Pieces { store, expected, remaining: pieces.into_iter(), current: Cursor::default(), whole: Sha256::new() }
    }

    fn is_whole(&self) -> bool {
        Hash(self.whole.clone().finalize().into()) == self.expected
    }
}

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            match self.remaining.next().map(|piece| self.store.load(piece)).transpose()? {
                Some(Stored::Bytes(bytes)) => {
                    self.whole.update(&bytes);
                    self.current = Cursor::new(bytes);
                }
                Some(Stored::Pieces(_)) => return Err(damaged(self.expected).into()),
                None => {}
            }
            // Checked before the last piece is given out, since a reader may never ask for more.
            if self.remaining.len() == 0 && !self.is_whole() {
                return Err(damaged(self.expected).into());
            }
        }
        self.current.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_grows_at_both_ends_costs_little_more_than_one_version() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let state = State::open(folder.path(), false).unwrap();
        let mut text = |length| Vec::from_iter(std::iter::repeat_with(|| rng.u8(..)).take(length));
        let mut log = text(900_000);
        for _ in 0..10 {
            log = [text(100), log, text(100)].concat();
            assert!(state.contents().bytes(state.contents().keep_bytes(&log).unwrap().hash).unwrap() == log);
        }
        let stored: u32 = state.row("SELECT sum(length(data)) FROM contents", [], |row| row.get(0)).unwrap().unwrap();
        assert!(stored < 1_500_000, "{stored}");
        for bytes in [PIECE - 1, PIECE, PIECE + 1, 2 * PIECE].into_iter().flat_map(|size| [text(size), vec![0; size]]) {
            assert_eq!(state.contents().keep_bytes(&bytes).unwrap(), Content::of(&bytes));
            assert!(state.contents().bytes(Hash::of(&bytes)).unwrap() == bytes);
        }
    }
}
