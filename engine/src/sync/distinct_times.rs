//! Keeps a file's time from hiding a change on a folder remote.
//!
//! Where there is no change time, as on FAT, other machines and sync clients know a file by its size and its time.
//! They may have missed any number of versions. So a version that has the size and the time of an earlier one gets
//! the present time there. Its own time reaches the other machines through history.

use jiff::{SignedDuration, Timestamp};
use memsync_providers::{Change, Content, RelPath, Result};

use super::link::Link;
use crate::files::Write;

/// FAT keeps times in steps of two seconds.
const COARSEST_TICK: SignedDuration = SignedDuration::from_secs(2);
/// FAT makes one time of all before 1980, in whichever time zone.
const START_OF_FAT: Timestamp = Timestamp::constant(315_532_800 + 24 * 60 * 60, 0);

/// `writes` go to the remote, and have their attributes.
pub(super) fn renew_repeated(link: &Link<'_>, writes: &mut [Write]) -> Result<()> {
    let time_there = |path: &RelPath| link.providers.there.attributes(&[path]).pop()?.modified;
    for write in writes {
        match &write.change {
            Change::Write { path, expected, content } => {
                let mut taken = recorded_times(link, path, *content)?;
                // The file that it replaces may not be on record.
                if link.context.state.contents().described(*expected)?.is_some_and(|old| old.size == content.size) {
                    taken.extend(time_there(path));
                }
                write.attributes.modified.take_if(|time| is_among(*time, &taken));
            }
            Change::Move { from, to, content } => {
                let taken = recorded_times(link, to, *content)?;
                if !taken.is_empty() && time_there(from).is_some_and(|time| is_among(time, &taken)) {
                    write.attributes.modified = Some(Timestamp::now());
                }
            }
            Change::Delete { .. } | Change::Dismiss { .. } => {}
        }
    }
    Ok(())
}

/// The times that other versions of this size may have had on the disk: their own, or those of their pushes.
fn recorded_times(link: &Link<'_>, path: &RelPath, content: Content) -> Result<Vec<Timestamp>> {
    let versions = link.context.state.ancestry().of_equal_size(link.id, path, content)?;
    Ok(versions.iter().flat_map(|version| [version.attributes().modified, version.time()]).flatten().collect())
}

fn is_among(time: Timestamp, others: &[Timestamp]) -> bool {
    others.iter().any(|other| time.max(START_OF_FAT).duration_since(START_OF_FAT.max(*other)).abs() <= COARSEST_TICK)
}
