//! Tells a workspace from its copies.

use std::path::{Path, PathBuf};

use memsync_providers::{Error, ErrorKind, Remedy, Result};

use crate::paths::PRIVATE_FOLDER;
use crate::state::State;

pub(crate) struct Identity {
    /// Names this workspace to folder remotes.
    pub id: String,
    /// Where the original is, if this workspace is a copy that has not pushed yet.
    pub copy_of: Option<PathBuf>,
}

impl Identity {
    pub fn assign(state: &State, root: &Path) -> Result<Identity> {
        let id = format!("{:016x}", fastrand::u64(..));
        state.set_meta("id", &id)?;
        state.set_meta("root", &root.to_string_lossy())?;
        Ok(Identity { id, copy_of: None })
    }

    /// A copy writes to no remote, since it would do so in the original's name.
    pub fn check_not_a_copy(&self) -> Result<()> {
        let Some(original) = &self.copy_of else { return Ok(()) };
        let message = format!("this workspace is a copy of {}, and would push to the same remotes", original.display());
        Err(Error::new(ErrorKind::NeedsPerson, message).remedy(Remedy::ConfirmCopy))
    }

    /// Tells a workspace that was copied from one that was moved, or has stayed.
    pub fn check(state: &State, root: &Path) -> Result<Identity> {
        let id = state.meta("id")?.filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let (Some(id), Some(recorded)) = (id, state.meta("root")?) else { return Identity::assign(state, root) };
        if recorded == root.to_string_lossy() {
            return Ok(Identity { id, copy_of: None });
        }
        let original = Path::new(&recorded).join(PRIVATE_FOLDER);
        let is_elsewhere = dunce::canonicalize(&original).is_ok_and(|original| original.parent() != Some(root));
        // An original that cannot be read just now may still be one.
        if is_elsewhere
            && State::read_only(&original)
                .and_then(|state| state.map_or(Ok(None), |state| state.meta("id")))
                .map_or(true, |other| other.as_ref() == Some(&id))
        {
            return Ok(Identity { id, copy_of: Some(recorded.into()) });
        }
        state.drop_workspace_caches()?;
        state.set_meta("root", &root.to_string_lossy())?;
        Ok(Identity { id, copy_of: None })
    }
}
