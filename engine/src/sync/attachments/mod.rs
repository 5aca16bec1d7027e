//! Which attachments are in scope, and which of those that notes show stay behind.
//!
//! The scope depends on what the notes say, and a scan needs the scope. So a look starts with the attachments
//! that the last one chose, chooses anew from what it then sees, and scans again if that differs. Files that
//! nothing links are thus never read, however many there are.

mod cache;
mod choose;
mod home_notes;
mod left_behind;
mod private;

use std::collections::BTreeSet;

use memsync_providers::{RelPath, Result};

pub(super) use self::left_behind::add_left_behind;
pub(super) use self::private::Private;
use super::keep_home;
use super::link::{Link, Look};
use super::observed::Observed;
use crate::model::{Role, Side};
use crate::references::Reference;
use crate::scope::Attachments;
use crate::state::{RemoteId, State};

/// The notes and canvases of one side that refer to any file, in path order.
pub(crate) type References = Vec<(RelPath, Vec<Reference>)>;

/// Each further scan follows the canvases that the last one brought in.
const MAX_SCANS: usize = 8;

const CHOSEN: &str = "attachments";

/// The attachments that the last look at this remote found to be in scope.
pub(crate) fn last_chosen(state: &State, remote: RemoteId) -> Result<BTreeSet<RelPath>> {
    state.load(&remote.key(CHOSEN))
}

/// Brings the rules and the snapshots of `observed` to the attachments that are in scope now.
pub(super) fn settle(link: &mut Link<'_>, observed: &mut Observed, look: Look) -> Result<()> {
    if link.remote.role == Role::Mailbox {
        return Ok(());
    }
    for _ in 0..MAX_SCANS {
        observed.references = cache::references(link, observed, Side::Here)?;
        let mut kept_home = References::new();
        if !observed.references.is_empty() {
            let covered = keep_home::covered(link, observed, observed.references.iter().map(|(note, _)| note))?;
            kept_home.extend(observed.references.extract_if(.., |(note, _)| covered.contains(note)));
        }
        let Attachments::These(scanned) = observed.rules.attachments() else { break };
        let (chosen, private) = choose::choose(link, observed, &kept_home)?;
        observed.private = private;
        if chosen == *scanned {
            break;
        }
        link.context.state.save(&link.id.key(CHOSEN), &chosen)?;
        // The planner passes over what the remote has listed in excess.
        let was_left_out = observed.sides.there.left_out.iter().any(|path| chosen.contains(&*choose::real_name(path)));
        observed.rules.set_attachments(Attachments::These(chosen));
        link.look_again(observed, look, was_left_out)?;
    }
    Ok(())
}
