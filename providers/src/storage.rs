//! A flat set of objects that never change, in which a remote keeps its history.

use crate::{Content, Hash, Host, Privacy, RelPath, Result};

/// The hidden folder of a remote that is memsync's own.
pub(crate) const OWN_FOLDER: &str = ".memsync-remote";
const ATTACHMENT_ENDING: &str = ".attachment";

/// Writers need no lock and no conditional write, since no two of them choose the same name.
/// A name consists of ASCII letters, digits, `-` and `.`, and does not start with a dot.
pub trait Storage {
    /// It may lag, and so miss an object or name one that is gone.
    fn list(&mut self) -> Result<Vec<Object>>;

    /// Answers each name in order. `None` if the object is gone, larger than a file may be, or not for this user.
    fn get(&mut self, host: Host<'_>, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Adds an object under a new name. Once it returns, the object is durable.
    fn put(&mut self, host: Host<'_>, name: &str, bytes: &[u8], privacy: Option<Privacy>) -> Result<()>;

    /// An object that is gone already is no failure.
    fn delete(&mut self, host: Host<'_>, names: &[&str]) -> Result<()>;

    /// Like `delete`, and it leaves no earlier state of the storage that has them.
    fn delete_for_good(&mut self, host: Host<'_>, names: &[&str]) -> Result<()> {
        self.delete(host, names)
    }

    /// Whether the place has objects that `list` could not name.
    fn is_unreadable(&self) -> bool {
        false
    }

    /// Makes an object at least this private, where the place can.
    fn restrict_object(&mut self, _name: &str, _privacy: Privacy) -> Result<()> {
        Ok(())
    }

    /// Gets into the store those of these binary attachments that [`apply`](crate::Provider::apply) has kept. They
    /// are listed and deleted like other objects, and may be too large for `get`.
    fn read_attachments(&mut self, _host: Host<'_>, _hashes: &[Hash]) -> Result<()> {
        Ok(())
    }

    /// Whether the place keeps earlier contents in commits. Objects then need not hold any. Putting and deleting
    /// them takes effect with the next [`Batch`](crate::Batch) or `flush`, or never.
    fn is_beside_commits(&self) -> bool {
        false
    }

    /// Sends the changes that no batch has taken along. Returns `false` if the place did not take them.
    fn flush(&mut self, _host: Host<'_>) -> Result<bool> {
        Ok(true)
    }

    /// Copies earlier contents of these files from the commits into the store, as far as it finds them.
    fn read_from_commits(&mut self, _host: Host<'_>, _files: &[(RelPath, Content)]) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub name: String,
    pub size: u64,
    pub privacy: Option<Privacy>,
}

pub(crate) fn is_object_name(name: &str) -> bool {
    !name.starts_with('.') && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// The name under which a binary attachment is kept once it has been replaced or deleted.
pub fn object_for_attachment(hash: Hash) -> String {
    format!("{hash}{ATTACHMENT_ENDING}")
}

/// The reverse of [`object_for_attachment`].
pub fn attachment_in_object(name: &str) -> Option<Hash> {
    name.strip_suffix(ATTACHMENT_ENDING)?.parse().ok()
}
