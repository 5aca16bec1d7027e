//! Keeps history small: old versions go, and replaced ones shrink.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use memsync_providers::{Hash, Result};

use super::contents::{DELTA, PIECES};
use super::history::Timeline;
use super::timeline::HAPPENED;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Versions shrink once history has so many new rows, and at most ten times as many at once.
const SHRINK_EVERY: i64 = 256;

impl Timeline<'_> {
    /// Keeps the versions that a sync replaced as differences from the file's newest. One that no remote has
    /// had stays whole, so that damage to another cannot cost it.
    pub fn shrink_if_due(&self) -> Result<()> {
        let done = self.0.meta("shrunk")?.and_then(|id| id.parse::<i64>().ok()).unwrap_or(0);
        let last = self.0.row("SELECT coalesce(max(id), 0) FROM history", [], |row| row.get::<_, i64>(0))?.unwrap_or(0);
        if (last - done).abs() < SHRINK_EVERY {
            return Ok(());
        }
        let last = last.min(done + 10 * SHRINK_EVERY);
        let sql = "SELECT path, before, after FROM history WHERE id > ? AND id <= ? AND state = 0 \
            AND action IN ('pushed', 'pulled') AND before = base_before AND after IS NOT NULL ORDER BY id";
        let rows: Vec<(String, [u8; 32], [u8; 32])> = self.0.rows(sql, [done, last], |row| row.try_into())?;
        let mut files: BTreeMap<String, (Vec<Hash>, Hash)> = BTreeMap::new();
        for (path, before, after) in rows {
            // A file's first is the base of the last round. One in eight stays whole, which keeps the chains short.
            let stays_whole = !files.contains_key(&path) && before[0].is_multiple_of(8);
            let (older, newest) = files.entry(path).or_insert((Vec::new(), Hash(after)));
            older.extend((!stays_whole).then_some(Hash(before)));
            *newest = Hash(after);
        }
        for (older, newest) in files.into_values() {
            self.0.contents().keep_as_deltas(&older, newest)?;
        }
        self.0.set_meta("shrunk", &last.to_string())
    }

    /// Prunes at most once a day. Age counts up to the pruning before this one, so that a single
    /// run under a clock that is years ahead takes nothing with it.
    pub fn prune_daily(&self, now: Timestamp, keep_days: u16) -> Result<()> {
        let last = self.0.meta("pruned")?.and_then(|time| time.parse::<Timestamp>().ok());
        if last.is_some_and(|last| now.duration_since(last).abs() < DAY) {
            return Ok(());
        }
        self.0.set_meta("pruned", &now.to_string())?;
        last.and_then(|last| last.min(now).checked_sub(DAY * i32::from(keep_days)).ok())
            // A pruning that fails must take nothing of the run with it.
            .map_or(Ok(()), |cutoff| self.0.commit().and_then(|()| self.prune(cutoff)))
    }

    /// Keeps every version that was a file, lost a conflict or was a baseline at any time since `cutoff`.
    fn prune(&self, cutoff: Timestamp) -> Result<()> {
        let (old, cutoff) = ("run IN (SELECT id FROM runs WHERE time < ?1) AND state != 1", [cutoff.as_millisecond()]);
        let at_cutoff = format!("SELECT max(id) FROM history WHERE {old} AND {HAPPENED} GROUP BY path");
        self.0.execute(
            &format!("DELETE FROM history WHERE {old} AND (after IS NULL OR id NOT IN ({at_cutoff}))"),
            cutoff,
        )?;
        self.0.execute(&format!("UPDATE history SET before = NULL, base_before = NULL, base_after = NULL WHERE {old} AND coalesce(before, base_before, base_after) IS NOT NULL"), cutoff)?;
        self.0.execute("UPDATE runs SET undone = 1 WHERE time < ? AND NOT undone", cutoff)?;
        self.0.execute("DELETE FROM runs WHERE id NOT IN (SELECT run FROM history)", [])?;

        self.0.execute(
            "DELETE FROM versions WHERE seen < ? AND coalesce(pack, 0) NOT IN (SELECT id FROM packs) AND NOT EXISTS \
             (SELECT 1 FROM baselines b WHERE b.remote = versions.remote AND b.path = versions.path AND b.hash = versions.hash)",
            cutoff,
        )?;

        // An attachment that is a file here needs no copy.
        let displaced = "SELECT before FROM history WHERE before IS NOT NULL \
            UNION SELECT after FROM history WHERE action = 'kept' AND after IS NOT NULL";
        self.0.attachments.prune(&self.0.rows(displaced, [], |row| Ok(Hash(row.get(0)?)))?)?;

        self.0.execute("CREATE TEMP TABLE needed (hash BLOB PRIMARY KEY) WITHOUT ROWID", [])?;
        let sources = [
            "before FROM history",
            "after FROM history",
            "base_before FROM history",
            "base_after FROM history",
            "hash FROM baselines",
            "hash FROM discards",
        ];
        sources.iter().try_for_each(|source| {
            self.0.execute(&format!("INSERT OR IGNORE INTO needed SELECT {source}"), []).map(drop)
        })?;
        let lists: Vec<Vec<u8>> =
            self.0
                .rows("SELECT data FROM contents WHERE chunked = ? AND hash IN needed", [PIECES], |row| row.get(0))?;
        lists
            .iter()
            .flat_map(|list| list.chunks(32))
            .try_for_each(|piece| self.0.execute("INSERT OR IGNORE INTO needed VALUES (?)", [piece]).map(drop))?;
        let bases = "INSERT OR IGNORE INTO needed SELECT substr(data, 1, 32) FROM contents WHERE chunked = ? AND hash IN needed";
        while self.0.execute(bases, [DELTA])? > 0 {}
        self.0.execute("DELETE FROM contents WHERE hash NOT IN needed", [])?;
        self.0.execute("DROP TABLE needed", [])?;
        // It frees one page for each row that is fetched.
        self.0.rows("PRAGMA incremental_vacuum", [], |_| Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use memsync_providers::{RelPath, Store};

    use super::*;
    use crate::model::Action;
    use crate::state::{Event, State};

    #[test]
    fn the_versions_of_a_growing_note_shrink_and_outlive_a_pruning() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let (state, path) = (State::open(folder.path(), false).unwrap(), RelPath::new("a.md").unwrap());
        let (timeline, mut texts, mut before) = (state.timeline(), Vec::<Vec<u8>>::new(), None);
        for _ in 0..3 * SHRINK_EVERY {
            let mut text = texts.last().cloned().unwrap_or_default();
            text.extend(std::iter::repeat_with(|| rng.u8(..)).take(10));
            let after = Some(state.contents().keep_bytes(&text).unwrap().hash);
            let event = Event { before, ..Event::unchanged(&path, Action::Pushed, after, [before, after]) };
            timeline
                .confirm(timeline.intend(timeline.begin_run(None).unwrap(), &event).unwrap(), &event, None)
                .unwrap();
            timeline.shrink_if_due().unwrap();
            texts.push(text);
            before = after;
        }
        let stored: u32 = state.row("SELECT sum(length(data)) FROM contents", [], |row| row.get(0)).unwrap().unwrap();
        assert!(stored < 100_000, "{stored} of 3 MB");
        assert!(texts.iter().all(|text| state.contents().bytes(Hash::of(text)).unwrap() == *text));

        // The oldest version is still a backup's baseline when all the others have had their time.
        let remote = state.manifest().remote_id("backup").unwrap();
        state.manifest().set_baseline(remote, "a.md", Some(Hash::of(&texts[100]))).unwrap();
        timeline.prune(Timestamp::now() + DAY).unwrap();
        assert_eq!(state.contents().bytes(Hash::of(&texts[100])).unwrap(), texts[100]);
        assert!(state.check_integrity().unwrap() <= 4);
    }

    #[test]
    fn pruning_keeps_the_last_90_days_and_every_baseline() {
        let folder = tempfile::tempdir().unwrap();
        let (state, now) = (State::open(folder.path(), false).unwrap(), Timestamp::now());
        let remote = state.manifest().remote_id("remote").unwrap();
        let large = "piece\n".repeat(400_000);
        let pull = |days_ago: i32, path, before: Option<&str>, after: Option<&str>| {
            let [before, after] =
                [before, after].map(|text| text.map(|text| state.contents().keep_bytes(text.as_bytes()).unwrap().hash));
            let (run, event) = (
                state.timeline().begin_run(None).unwrap(),
                Event {
                    path: RelPath::new(path).unwrap(),
                    action: Action::Pulled,
                    before,
                    after,
                    base_before: None,
                    base_after: None,
                },
            );
            state
                .execute("UPDATE runs SET time = ? WHERE id = ?", [(now - DAY * days_ago).as_millisecond(), run.0])
                .unwrap();
            state.timeline().confirm(state.timeline().intend(run, &event).unwrap(), &event, None).unwrap();
        };
        pull(300, "a.md", None, Some("long replaced"));
        pull(200, "a.md", Some("long replaced"), Some("replaced lately"));
        pull(80, "a.md", Some("replaced lately"), Some("current"));
        pull(300, "gone.md", None, Some("long deleted"));
        pull(200, "gone.md", Some("long deleted"), None);
        pull(300, "large.md", None, Some(&large));
        state
            .manifest()
            .set_baseline(remote, "b.md", Some(state.contents().keep_bytes(b"baseline").unwrap().hash))
            .unwrap();
        let kept = || {
            ["long replaced", "long deleted", "replaced lately", "current", "baseline"]
                .map(|text| state.contents().has(Hash::of(text.as_bytes())).unwrap())
        };

        state.timeline().prune_daily(now - DAY * 2, 90).unwrap();
        assert_eq!(kept(), [true; 5]);
        state.timeline().prune_daily(now + DAY * 9000, 90).unwrap();
        assert_eq!(kept(), [false, false, true, true, true], "a clock far ahead prunes only what was due");
        state.timeline().prune_daily(now, 90).unwrap();
        assert_eq!(kept(), [false, false, true, true, true]);
        assert_eq!(state.contents().bytes(Hash::of(large.as_bytes())).unwrap(), large.as_bytes());
        assert_eq!(
            state.timeline().files_at("a.md", now - DAY * 85, None).unwrap()[0].0.after,
            Some(Hash::of(b"replaced lately"))
        );
    }
}
