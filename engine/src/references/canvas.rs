//! References in an Obsidian canvas, which is JSON.

use serde_json::Value;

use super::{Found, Syntax, Usage, markdown};

/// A canvas that is not valid shows nothing, so it refers to nothing.
pub(super) fn find(text: &str, found: &mut Found) {
    let Ok(canvas) = serde_json::from_str::<Value>(text) else { return };
    for node in canvas["nodes"].as_array().into_iter().flatten() {
        for path in ["file", "background"].into_iter().filter_map(|key| node[key].as_str()) {
            found.add([path.to_owned()], Syntax::Wiki, Usage::Embed);
        }
        if let Some(card) = node["text"].as_str() {
            markdown::find(card, found);
        }
    }
}
