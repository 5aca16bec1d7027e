//! Which machine made the version that a remote has now.

use memsync_providers::{Hash, RelPath, Result};

use super::link::Link;
use super::observed::Observed;
use super::report::Held;
use crate::model::Side;
use crate::state::{Ancestry, RemoteId};

pub(super) struct Pushers<'a> {
    ancestry: Ancestry<'a>,
    remote: RemoteId,
    own_name: Option<String>,
}

impl<'a> Pushers<'a> {
    pub fn new(link: &Link<'a>) -> Pushers<'a> {
        let own_name = link.recorder.as_ref().map(|recorder| recorder.machine.clone());
        Pushers { ancestry: link.context.state.ancestry(), remote: link.id, own_name }
    }

    /// `None` if history does not say, or names this machine, which would not tell the sides apart.
    pub fn of(&self, path: &RelPath, version: Option<Hash>) -> Result<Option<String>> {
        let graph = self.ancestry.graph(path)?;
        let heads = graph.heads(self.remote).into_iter().filter_map(|id| graph.node(id));
        let mut names =
            heads.filter(|head| head.has(version)).filter_map(|head| head.details.as_ref()?.machine.as_ref());
        Ok(names.find(|name| Some(*name) != self.own_name.as_ref()).cloned())
    }

    /// Says of each deletion on the remote who made it.
    pub fn name(&self, observed: &Observed, held: &mut [Held]) -> Result<()> {
        for held in held.iter_mut().filter(|held| held.side == Side::There) {
            held.machine = self.of(&held.path, observed.sides.there.file(&held.path).map(|file| file.hash))?;
        }
        Ok(())
    }
}
