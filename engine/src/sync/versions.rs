//! The stored versions of a path, as diffs to show and as texts to merge.

use memsync_merge::{Format, Presence, presence};
use memsync_providers::{Hash, RelPath, Result, Store};

use super::diff::{Changes, Diff};
use super::link::Link;
use super::merge::Texts;
use super::observed::Observed;
use super::plan::{Step, Verdict};
use super::pushers::Pushers;
use crate::model::{ConflictKind, Side, has_markdown_name};
use crate::state::{Contents, Timeline};

/// A version that has not been fetched gives no diff and no text.
pub(crate) struct Versions<'a> {
    store: Contents<'a>,
    timeline: Timeline<'a>,
    observed: &'a Observed,
    pushers: Pushers<'a>,
    /// The label of the remote's versions, where it is not known who made them.
    there: &'static str,
}

impl<'a> Versions<'a> {
    pub fn new<'s: 'a>(link: &Link<'s>, observed: &'a Observed) -> Versions<'a> {
        let state = link.context.state;
        Versions {
            store: state.contents(),
            timeline: state.timeline(),
            observed,
            pushers: Pushers::new(link),
            there: link.remote.address.kind().there,
        }
    }

    /// The other machine that made the remote's version.
    pub fn machine(&self, step: &Step) -> Result<Option<String>> {
        self.pushers.of(&step.path, step.hash(Side::There))
    }

    /// The label of the remote's version, such as "on laptop".
    pub fn there(&self, step: &Step) -> Result<String> {
        Ok(self.machine(step)?.map_or_else(|| self.there.into(), |machine| format!("on {machine}")))
    }

    /// What each side did to the common version, if both changed it and it is text that is at hand.
    pub fn changes(&self, step: &Step, limit: Option<usize>) -> Result<Option<Changes>> {
        if step.verdict != Verdict::Conflict(ConflictKind::BothChanged) {
            return Ok(None);
        }
        let there = self.there(step)?;
        let since_base = |label, side| self.diff(&step.path, ("before", step.base), (label, step.hash(side)), limit);
        let changes = Changes {
            here: since_base("here", Side::Here)?,
            there: since_base(&there, Side::There)?,
            reach_beyond_regions: false,
        };
        let is_text = !changes.here.binary && !changes.there.binary;
        Ok((is_text && changes != Changes::default()).then_some(changes))
    }

    /// Every version that stands against the file here, each as a diff. A choice may discard any of them.
    pub fn diff_against_here(&self, step: &Step, limit: Option<usize>) -> Result<Diff> {
        let here = step.hash(Side::Here);
        let there = self.there(step)?;
        let mut others = vec![(there.as_str(), step.hash(Side::There))];
        for (side, rival) in self.observed.rivals(&step.path) {
            let label = if side == Side::Here { "written here to the replaced file" } else { "the other version" };
            others.push((label, Some(rival.hash)));
        }
        let mut diff = Diff::default();
        for other in others.into_iter().filter(|(_, version)| *version != here) {
            let next = self.diff(&step.path, other, ("here", here), limit)?;
            diff.text += &next.text;
            diff.is_cut |= next.is_cut;
            diff.binary |= next.binary;
            diff.line_endings_only = (diff.line_endings_only || next.line_endings_only) && diff.text.is_empty();
        }
        Ok(diff)
    }

    pub fn diff(
        &self,
        path: &RelPath,
        old: (&str, Option<Hash>),
        new: (&str, Option<Hash>),
        limit: Option<usize>,
    ) -> Result<Diff> {
        if path.is_binary_attachment() {
            return Ok(Diff { binary: true, ..Diff::default() });
        }
        Ok(match (self.bytes_if_kept(old.1)?, self.bytes_if_kept(new.1)?) {
            (Some(old_bytes), Some(new_bytes)) => Diff::between((old.0, &old_bytes), (new.0, &new_bytes), limit),
            _ => Diff::default(),
        })
    }

    /// No version is no bytes. `None` if the version could not be read.
    fn bytes_if_kept(&self, version: Option<Hash>) -> Result<Option<Vec<u8>>> {
        let Some(hash) = version else { return Ok(Some(Vec::new())) };
        self.store.bytes_if_kept(hash)
    }

    /// Whether a merge that nobody watches takes this conflict on. The others wait for a person.
    pub fn merges_unasked(&self, step: &Step) -> Result<bool> {
        // A file emptied on one side is held, never merged.
        let has_two_texts = Side::BOTH.iter().all(|side| step.files[*side].is_some_and(|file| file.size > 0));
        Ok(match step.verdict {
            Verdict::Conflict(ConflictKind::BothChanged) => has_two_texts,
            // With no ancestor a merge removes no line. If the file has a past, that would revive deleted ones.
            Verdict::Conflict(ConflictKind::BothCreated) => {
                has_two_texts
                    && has_markdown_name(&step.path)
                    && !self.observed.is_baseline_lost
                    && !self.timeline.was_synced(&step.path)?
            }
            _ => false,
        })
    }

    /// The versions for an automatic merge. `None` if one is not at hand, or not text.
    pub fn texts_of_both_sides(&self, step: &Step) -> Result<Option<Texts>> {
        self.texts_since(step, step.base)
    }

    /// All versions that claim the path.
    pub fn texts_of_all(&self, step: &Step) -> Result<Option<Texts>> {
        match step.verdict {
            Verdict::Conflict(ConflictKind::FileAndFolder) | Verdict::Hold(..) => Ok(None),
            // Nobody knows which version a twin, a conflict copy or a late write was made from.
            Verdict::Conflict(ConflictKind::Twins) => {
                let versions: Vec<_> =
                    self.observed.distinct_versions(step).iter().map(|version| Some(version.hash)).collect();
                self.texts(step, None, &versions)
            }
            _ => {
                let base = match step.base {
                    Some(base) if self.store.has(base)? => Some(base),
                    _ => None,
                };
                self.texts_since(step, base)
            }
        }
    }

    /// The two sides with their latest ancestor. A write whose run never learned its fate may have
    /// landed and been built on. From the older baseline, its lines would look added by both sides.
    fn texts_since(&self, step: &Step, base: Option<Hash>) -> Result<Option<Texts>> {
        let versions = [step.hash(Side::Here), step.hash(Side::There)];
        let Some(mut texts) = self.texts(step, base, &versions)? else { return Ok(None) };
        for write in self.observed.unconfirmed.get(&step.path).into_iter().flatten() {
            let Some(candidate) = self.text_if_kept(write.base_after)? else { continue };
            let written = if write.action.side() == Side::Here { &texts.mine } else { &texts.others[0] };
            match presence(texts.base.as_deref().unwrap_or_default(), &candidate, written) {
                Presence::Whole if !candidate.is_empty() => {
                    texts.base = Some(candidate);
                    texts.is_base_in_doubt = false;
                }
                Presence::Partial => texts.is_base_in_doubt = true,
                Presence::Whole | Presence::Absent => {}
            }
        }
        Ok(Some(texts))
    }

    fn texts(&self, step: &Step, base: Option<Hash>, versions: &[Option<Hash>]) -> Result<Option<Texts>> {
        if step.path.is_binary_attachment() {
            return Ok(None);
        }
        let mut others = Vec::new();
        for version in versions {
            let Some(text) = self.text_if_kept(*version)? else { return Ok(None) };
            others.push(text);
        }
        let Some(base_text) = self.text_if_kept(base)? else { return Ok(None) };
        if others.iter().all(String::is_empty) {
            return Ok(None);
        }
        let format = if has_markdown_name(&step.path) { Format::Markdown } else { Format::Plain };
        Ok(Some(Texts {
            base: base.and(Some(base_text)),
            is_base_in_doubt: false,
            are_new: step.verdict == Verdict::Conflict(ConflictKind::BothCreated) && self.merges_unasked(step)?,
            mine: others.remove(0),
            others,
            format,
        }))
    }

    fn text_if_kept(&self, version: Option<Hash>) -> Result<Option<String>> {
        let text = self.bytes_if_kept(version)?.and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(text.filter(|text| !text.contains('\0')))
    }
}
