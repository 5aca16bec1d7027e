//! One list of versions, from this machine's history and the remotes'.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use memsync_providers::{Hash, RelPath, Result};

use super::record::{Record, RemoteHistory};
use super::sources::{Contact, Sources};
use super::version::Version;
use crate::context::Context;
use crate::model::{Action, Side};

/// A commit's time is cut to the second, and a run's is that of its start.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Log<'a, 's> {
    pub context: Context<'s>,
    pub machine: &'a str,
    pub sources: &'a mut Sources<'s>,
    pub contact: Contact,
}

struct Row {
    version: Version,
    /// Its place in the list, which is more exact than the time that it shows.
    order: Timestamp,
    /// A remote's record has been taken into it.
    is_recorded: bool,
}

impl Log<'_, '_> {
    /// The newest versions in `path`, newest first. Those of a file include the ones from before a rename.
    pub fn versions(&mut self, path: &str, limit: usize) -> Result<Vec<Version>> {
        // A rename is two rows, of which one is shown.
        let mut rows = self.rows(path, limit.saturating_mul(2))?;
        let is_file = rows.iter().all(|row| row.version.path.as_str() == path);
        drop_vacated_names(&mut rows);
        let (mut followed, mut next) = (HashSet::from([path.to_owned()]), 0);
        while is_file && next < rows.len().min(limit) {
            let Version { renamed_from, time, .. } = rows[next].version.clone();
            next += 1;
            if let Some(old) = renamed_from.filter(|old| followed.insert(old.to_string())) {
                let older = up_to_rename(self.rows(&old, usize::MAX)?, &old, time);
                let rest = rows.split_off(next);
                rows.extend(interleave(older, rest));
            }
        }
        let mut versions: Vec<Version> = rows.into_iter().take(limit).map(|row| row.version).collect();
        let state = self.context.state;
        for version in &mut versions {
            let Some(hash) = version.version else { continue };
            match state.contents().content(hash)? {
                Some(content) => version.size = Some(content.size),
                None if !state.ancestry().is_packed(&version.path, hash)? => version.size = None,
                None => {}
            }
        }
        Ok(versions)
    }

    fn rows(&mut self, path: &str, limit: usize) -> Result<Vec<Row>> {
        let mut rows = self.local_rows(path)?;
        for number in 0..self.sources.count() {
            self.sources.ask(number, self.contact, |source| {
                let records = source.versions(path, limit)?;
                add_records(&mut rows, source, records, limit)
            })?;
        }
        let (gap, main_count) = (self.sources.gap(path)?, self.sources.count());
        for number in gap.backups.iter().filter(|number| **number >= main_count) {
            self.sources.ask(*number, self.contact, |source| {
                let mut records = source.versions(path, limit)?;
                records.retain(|record| gap.holds(&record.path));
                // Its records of the other files are left out, and not cut off.
                add_records(&mut rows, source, records, usize::MAX)
            })?;
        }
        Ok(rows)
    }

    fn local_rows(&self, path: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let mut add = |version: Version| rows.push(Row { order: version.time, version, is_recorded: false });
        for logged in self.context.state.timeline().log(path)? {
            let (event, version) = (&logged.event, Version::made_here(&logged.event, logged.time, self.machine));
            if logged.is_confirmed && (event.after.is_some() || event.before.is_some()) {
                let mut listed = Version { renamed_from: logged.renamed_from, ..version.clone() };
                if event.action == Action::Pulled && listed.renamed_from.is_some() && event.after != event.base_after {
                    // Only the name was pulled. The text is an edit made here.
                    (listed.action, listed.machine) = (Action::Kept, Some(self.machine.into()));
                }
                add(listed);
            }
            if logged.replaced_unsynced {
                let machine = (event.action.side() == Side::Here).then(|| self.machine.into());
                add(Version {
                    action: Action::Kept,
                    version: event.before,
                    replaced: event.base_before,
                    machine,
                    ..version
                });
            }
        }
        Ok(rows)
    }
}

/// Adds a remote's versions. One that this machine carried is listed once, with the remote's time and machine.
fn add_records(rows: &mut Vec<Row>, source: &dyn RemoteHistory, records: Vec<Record>, limit: usize) -> Result<()> {
    let records = records.into_iter();
    let mut records =
        Vec::from_iter(records.map(|record| Row { order: record.time, version: record.into(), is_recorded: true }));
    let mut places: HashMap<(RelPath, Option<Hash>), Vec<usize>> = HashMap::new();
    for (place, Row { version, .. }) in records.iter().enumerate() {
        places.entry((version.path.clone(), version.version)).or_default().push(place);
    }
    let mut others = Vec::new();
    for mut row in rows.drain(..) {
        let own = &mut row.version;
        // A content comes more than once after a revert. A pull can only have brought one that was there by then.
        let distance = |place: &usize| {
            let ahead = records[*place].version.time.duration_since(own.time);
            (own.action != Action::Pushed && ahead.is_positive(), ahead.abs())
        };
        let nearest =
            places.get(&(own.path.clone(), own.version)).and_then(|places| places.iter().copied().min_by_key(distance));
        match nearest.map(|place| &mut records[place]) {
            Some(record) if row.is_recorded => *record = row,
            Some(record) if own.is_from_remote() => {
                record.version.action = own.action;
                if record.version.machine.is_none() && own.time < record.version.time {
                    // It was only found there, and this machine knew it earlier.
                    (record.version.time, record.order) = (own.time, own.time);
                }
                record.version.machine = record.version.machine.take().or(own.machine.take());
                if own.time.duration_since(record.version.time).abs() < SAME_MOMENT {
                    record.order = own.time;
                }
            }
            _ => others.push(row),
        }
    }
    let renamed: HashSet<&RelPath> =
        records.iter().filter(|row| row.version.renamed_from.is_some()).map(|row| &row.version.path).collect();
    // Where the records are cut off, a version pulled today may belong far below them.
    for mut row in others {
        // A pull follows a rename with the version that it has. The records know better when the rename was made.
        if !row.is_recorded
            && renamed.contains(&row.version.path)
            && let Some(old) = row.version.renamed_from.take()
            && row.version.action == Action::Pulled
            && source.has_recorded(&old, row.version.version)?
        {
            continue;
        }
        let may_be_cut_off = records.len() >= limit && !row.is_recorded && row.version.is_from_remote();
        let is_received = may_be_cut_off && row.version.action != Action::Pushed;
        if !(is_received && source.has_recorded(&row.version.path, row.version.version)?) {
            rows.push(row);
        }
    }
    *rows = interleave(records, std::mem::take(rows));
    Ok(())
}

/// Leaves out the deletion of a name where another row says that the file was renamed.
fn drop_vacated_names(rows: &mut Vec<Row>) {
    let mut renames: HashMap<RelPath, Vec<Timestamp>> = HashMap::new();
    for Row { version, .. } in rows.iter() {
        if let Some(old) = &version.renamed_from {
            renames.entry(old.clone()).or_default().push(version.time);
        }
    }
    rows.retain(|Row { version, .. }| {
        let is_then = |time: &Timestamp| time.duration_since(version.time).abs() < SAME_MOMENT;
        version.version.is_some() || !renames.get(&version.path).is_some_and(|times| times.iter().any(is_then))
    });
}

/// The versions that a file had under its `old` name. Before an earlier deletion, that name was another file's.
fn up_to_rename(rows: Vec<Row>, old: &RelPath, renamed: Timestamp) -> Vec<Row> {
    let by_then = rows.into_iter().filter(|row| row.version.path == *old && row.version.time <= renamed);
    by_then.skip_while(|row| row.version.version.is_none()).take_while(|row| row.version.version.is_some()).collect()
}

/// Joins two lists, newest first, and keeps the order within each. At the same moment, `first` leads.
fn interleave(first: Vec<Row>, second: Vec<Row>) -> Vec<Row> {
    let (mut joined, mut second) = (Vec::new(), second.into_iter().peekable());
    for row in first {
        joined.extend(std::iter::from_fn(|| second.next_if(|other| other.order > row.order)));
        joined.push(row);
    }
    joined.extend(second);
    joined
}
