//! The system calls that safe writing needs, and what stands in for them where they are missing.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind as IoKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::{Error, ErrorKind, IoContext, Result};

/// How long a run waits for another run's lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), IoKind::NotFound | IoKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Options that neither follow a link nor wait on a pipe.
pub fn direct() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

/// Waits, for a bounded time, until `try_lock` succeeds. The lock ends with the file or the process.
pub fn lock(file: File, try_lock: fn(&File) -> Result<(), TryLockError>, guarded: &Path) -> Result<File> {
    let start = Instant::now();
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).cannot("lock", guarded),
            Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_PATIENCE => {
                return Err(Error::new(
                    ErrorKind::Busy,
                    format!("{} is busy with another memsync run", guarded.display()),
                ));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(fastrand::u64(1..10))),
        }
    }
}

/// Replaces a small file of memsync's or another program's settings, atomically and durably.
/// A link is followed and the mode kept; a new file is private to the user.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let target = if_present(fs::canonicalize(path))?.unwrap_or_else(|| path.into());
        let folder = target.parent().ok_or(IoKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        if let Some(old) = if_present(fs::metadata(&target))? {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&target)?;
        flush_one(folder)
    };
    write().cannot("write", path)
}

/// Makes files and folders durable. Those that are gone are passed over.
pub fn flush(paths: &[PathBuf]) -> io::Result<()> {
    // One call for the whole disk also waits for other programs' writes, so it only pays for many.
    #[cfg(target_os = "linux")]
    if paths.len() > 32 {
        use std::os::unix::fs::MetadataExt;
        let mut folders: Vec<_> = paths.iter().filter_map(|path| Some(path.parent()?.as_os_str())).collect();
        folders.sort_unstable();
        folders.dedup();
        let mut flushed = std::collections::HashSet::new();
        for folder in folders {
            if if_present(fs::metadata(folder))?.is_some_and(|metadata| flushed.insert(metadata.dev())) {
                match File::open(folder) {
                    Ok(folder) => rustix::fs::syncfs(folder)?,
                    Err(_) => return paths.par_iter().try_for_each(|path| flush_one(path)),
                }
            }
        }
        return Ok(());
    }
    paths.par_iter().try_for_each(|path| flush_one(path))
}

/// Runs `write`, which makes `files` files. If they are many, the disk takes in the first ones meanwhile.
pub(super) fn flushing_meanwhile(folder: &Path, files: usize, write: impl FnOnce()) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if files > 1000
        && let Ok(folder) = File::open(folder)
    {
        use std::sync::mpsc::{RecvTimeoutError::Timeout, channel};
        let (writing, end) = channel::<()>();
        return std::thread::scope(|threads| {
            let flushing = threads.spawn(move || {
                while end.recv_timeout(Duration::from_millis(20)) == Err(Timeout) {
                    rustix::fs::syncfs(&folder)?;
                }
                Ok(())
            });
            write();
            drop(writing);
            crate::joined(flushing)
        });
    }
    let _unused_elsewhere = (folder, files);
    write();
    Ok(())
}

pub(crate) fn flush_one(path: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    // Windows flushes only what is open for writing, and cannot open a folder so.
    options.read(true).write(cfg!(windows));
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    match if_present(options.open(path).and_then(|file| file.sync_all())) {
        // Read-only, FUSE and network disks may have no way to flush, or nothing to flush.
        Err(error)
            if is_unsupported(&error)
                || matches!(error.kind(), IoKind::PermissionDenied | IoKind::ReadOnlyFilesystem) =>
        {
            Ok(())
        }
        result => result.map(drop),
    }
}

fn is_unsupported(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::ENOTSUP) {
        return true;
    }
    matches!(error.kind(), IoKind::InvalidInput | IoKind::Unsupported)
}

/// Renames, unless something is at `to`.
pub(super) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if rename_with(from, to, rustix::fs::RenameFlags::NOREPLACE)? {
        return Ok(());
    }
    match fs::hard_link(from, to) {
        Ok(()) => fs::remove_file(from),
        Err(error) if matches!(error.kind(), IoKind::AlreadyExists | IoKind::NotFound) => Err(error),
        // The disk has no hard links either: check last.
        Err(_) if if_present(fs::symlink_metadata(to))?.is_some() => Err(IoKind::AlreadyExists.into()),
        Err(_) => fs::rename(from, to),
    }
}

/// Exchanges two files atomically. `false` if this disk cannot.
pub(super) fn swap(a: &Path, b: &Path) -> io::Result<bool> {
    cfg_select! {
        any(target_os = "linux", target_os = "macos") => { rename_with(a, b, rustix::fs::RenameFlags::EXCHANGE) }
        _ => {
            let _unused = (a, b);
            Ok(false)
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_with(from: &Path, to: &Path, flags: rustix::fs::RenameFlags) -> io::Result<bool> {
    use rustix::fs::{CWD, renameat_with};
    match renameat_with(CWD, from, CWD, to, flags).map_err(io::Error::from) {
        Err(error) if is_unsupported(&error) => Ok(false),
        result => result.map(|()| true),
    }
}

/// Whether some program has the file open for writing, where the system can tell.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no maintained crate wraps file leases")]
pub(super) fn has_writer(file: &File) -> Option<bool> {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: these commands take an integer and touch no memory, and the descriptor is open.
    let fcntl = |command, argument: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } == 0;
    // A broken lease signals its holder. SIGURG is ignored by default, where SIGIO would kill.
    // The lease ends when the caller closes the file.
    if fcntl(F_SETSIG, libc::SIGURG) && fcntl(libc::F_SETLEASE, libc::F_RDLCK) {
        Some(false)
    } else {
        (io::Error::last_os_error().kind() == IoKind::WouldBlock).then_some(true)
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_writer(_: &File) -> Option<bool> {
    None
}

/// What the stat cache compares. Times are nanoseconds since 1970.
#[derive(Clone, Copy)]
pub(super) struct Stat {
    pub size: u64,
    modified: i64,
    changed: i64,
    inode: u64,
}

const SECOND: i64 = 1_000_000_000;

pub(super) fn nanoseconds(time: std::time::SystemTime) -> i64 {
    time.duration_since(std::time::UNIX_EPOCH).map_or(0, |since| i64::try_from(since.as_nanos()).unwrap_or(i64::MAX))
}

impl Stat {
    pub fn of(metadata: &Metadata) -> Stat {
        cfg_select! {
            unix => {
                use std::os::unix::fs::MetadataExt;
                let time = |seconds: i64, fraction| seconds.saturating_mul(SECOND).saturating_add(fraction);
                Stat {
                    size: metadata.len(),
                    modified: time(metadata.mtime(), metadata.mtime_nsec()),
                    changed: time(metadata.ctime(), metadata.ctime_nsec()),
                    inode: metadata.ino(),
                }
            }
            _ => {
                let modified = metadata.modified().map_or(i64::MAX, nanoseconds);
                let created = metadata.created().map_or(0, nanoseconds);
                Stat { size: metadata.len(), modified, changed: modified, inode: created.unsigned_abs() }
            }
        }
    }

    pub fn to_bytes(self) -> [[u8; 8]; 4] {
        [self.size.to_le_bytes(), self.modified.to_le_bytes(), self.changed.to_le_bytes(), self.inode.to_le_bytes()]
    }

    /// Whether any write after `scan_start` must change this stat. A younger file could be written
    /// again within the same tick of the disk's clock, which is two seconds on FAT.
    pub fn is_settled(&self, scan_start: i64) -> bool {
        let margin = if self.changed % (SECOND / 100) == 0 { 3 * SECOND } else { SECOND / 20 };
        self.modified.max(self.changed) < scan_start - margin
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stat_is_trusted_only_when_safely_older_than_the_scan() {
        let stat = |modified, changed| Stat { size: 1, modified, changed, inode: 1 };
        let scan = 100 * SECOND;
        assert!(stat(0, scan - SECOND + 7).is_settled(scan));
        assert!(!stat(0, scan - 7).is_settled(scan), "changed within a tick");
        assert!(!stat(0, scan - 2 * SECOND).is_settled(scan), "whole seconds mean a coarse clock");
        assert!(!stat(scan + SECOND, 7).is_settled(scan), "modified in the future");
    }
}
