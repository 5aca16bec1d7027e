//! Notices when another program carries `.memsync/` between computers, as Dropbox or iCloud does.
//!
//! No lock reaches the other computer, and the state may arrive before the notes, which would make old text look
//! like an edit. So only one computer may use such a workspace.
//!
//! A computer is known by the disk's own identity of its `.memsync/`, which no copy has. So a new host name, or a
//! container that mounts the folder, is still the same computer.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use memsync_providers::folder::disk::if_present;
use memsync_providers::{Error, ErrorKind, IoContext, Remedy, Result};
use serde::{Deserialize, Serialize};

use crate::config::host_name;
use crate::workspace::Workspace;

const FILE: &str = "computers.json";
const REMEMBERED: usize = 8;

/// How a cloud's folder is named, or starts, and the cloud.
const CLOUD_NAMES: [(&str, &str); 8] = [
    ("Dropbox", "Dropbox"),
    ("Mobile Documents", "iCloud"),
    ("iCloudDrive", "iCloud"),
    ("OneDrive", "OneDrive"),
    ("Google Drive", "Google Drive"),
    ("GoogleDrive", "Google Drive"),
    ("My Drive", "Google Drive"),
    ("Nextcloud", "Nextcloud"),
];
/// What a sync client keeps at the top of its folder.
const CLOUD_MARKS: [(&str, &str); 3] =
    [(".dropbox.cache", "Dropbox"), (".stfolder", "Syncthing"), (".nextcloudsync.log", "Nextcloud")];

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Computer {
    name: String,
    root: PathBuf,
    cloud: Option<String>,
    /// The identity of its `.memsync/`.
    folder: String,
    /// The identity of its `FILE`. memsync writes that in place, while a sync client puts a new file there.
    file: String,
}

/// A run on another computer than the last one, or in a folder that has moved.
pub(super) struct Arrival {
    path: PathBuf,
    /// The last to use the workspace comes last.
    earlier: Vec<Computer>,
    here: Computer,
}

impl Arrival {
    /// `None` if all is as it was. It writes nothing.
    pub fn find(workspace: &Workspace) -> Result<Option<Arrival>> {
        let (private, root) = (workspace.private(), workspace.root());
        let Some(folder) = if_present(fs::metadata(&private)).cannot("read", &private)? else { return Ok(None) };
        let path = private.join(FILE);
        let bytes = if_present(fs::read(&path)).cannot("read", &path)?;
        // A file that was cut short starts the list anew.
        let earlier: Vec<Computer> = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let file =
            if_present(fs::metadata(&path)).cannot("read", &path)?.as_ref().map(file_identity).unwrap_or_default();
        let (folder, root_text) = (folder_identity(&folder), PathBuf::from(&*root.to_string_lossy()));
        if earlier.last().is_some_and(|last| last.folder == folder && last.file == file && last.root == root_text) {
            return Ok(None);
        }
        let here = Computer { name: host_name(), root: root_text, cloud: cloud_around(root), folder, file };
        Ok(Some(Arrival { path, earlier, here }))
    }

    /// Fails if another computer has the use of the workspace.
    pub fn check(&self) -> Result<()> {
        let Some(other) = self.other() else { return Ok(()) };
        let is_same_cloud = other.cloud.is_some() && self.here.cloud.is_some() && other.name != self.here.name;
        let was_carried_back = self.as_before().is_some_and(|before| before.file != self.here.file);
        if !is_same_cloud && !was_carried_back {
            return Ok(());
        }
        let carrier = self.here.cloud.as_deref().unwrap_or("another program");
        let message =
            format!("memsync uses this folder on {}, and {carrier} has brought its records from there", other.name);
        let hint = format!(
            "Two computers that share those records could undo each other's edits. Use memsync on only one of them, \
             since {carrier} already brings the notes to the other."
        );
        Err(Error::new(ErrorKind::NeedsPerson, message).hint(hint).remedy(Remedy::TakeOver))
    }

    /// Whether the workspace was copied here from another computer, which may go on using its own.
    pub fn is_new_computer(&self) -> bool {
        self.other().is_some_and(|other| other.name != self.here.name) && self.as_before().is_none()
    }

    /// Makes this the computer that uses the workspace.
    pub fn record(self) -> Result<()> {
        let Arrival { path, mut earlier, here } = self;
        earlier.retain(|computer| computer.folder != here.folder);
        earlier.drain(..earlier.len().saturating_sub(REMEMBERED));
        let write = || -> io::Result<()> {
            let mut file = File::create(&path)?;
            earlier.push(Computer { file: file_identity(&file.metadata()?), ..here });
            file.write_all(&serde_json::to_vec(&earlier)?)
        };
        write().cannot("write", &path)
    }

    fn other(&self) -> Option<&Computer> {
        self.earlier.last().filter(|last| last.folder != self.here.folder)
    }

    fn as_before(&self) -> Option<&Computer> {
        self.earlier.iter().find(|computer| computer.folder == self.here.folder)
    }
}

/// A cloud may keep the time of creation, and a disk may use a number again, so it takes both.
fn folder_identity(metadata: &Metadata) -> String {
    format!("{} {}", inode(metadata), created(metadata).unwrap_or_default())
}

/// The time is the better sign, since a memory stick's files get new numbers at each use.
fn file_identity(metadata: &Metadata) -> String {
    created(metadata).unwrap_or_else(|| inode(metadata).to_string())
}

fn created(metadata: &Metadata) -> Option<String> {
    Some(metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos().to_string())
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
}

fn cloud_around(root: &Path) -> Option<String> {
    let cloud_at = |folder: &Path| {
        let name = folder.file_name()?.to_str()?;
        // As in "OneDrive - Company" and "Dropbox (Personal)".
        let is_named =
            |start: &str| name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '-']));
        let named = CLOUD_NAMES.iter().find(|(start, _)| is_named(start));
        named.or_else(|| CLOUD_MARKS.iter().find(|(mark, _)| folder.join(mark).exists()))
    };
    root.ancestors().find_map(cloud_at).map(|(_, cloud)| (*cloud).into())
}
