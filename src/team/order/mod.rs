//! Orders: instructions that hold only for the code they were written for.
//!
//! Payloads and ids are those of Order and ACK v1 of conversation-memory-hub.

mod comment;
mod new;
mod scan;
mod validate;
mod verdict;

use serde_json::{Value, json};

pub use self::comment::{Pasted, comment};
pub use self::new::{Decision, NewAck, NewOrder};
pub use self::validate::{Problem, Validation, validate};
pub use self::verdict::{Live, Ruling, Verdict};
use crate::Hash;

const ORDER: &str = "ai-supervisor/order/v1";
const ACK: &str = "ai-supervisor/ack/v1";

/// The id of an order or an ack. It covers only some fields; an entry's own id covers them all.
fn digest(payload: &Value) -> Hash {
    let pick = |from: &Value, keys: &[&str]| {
        keys.iter().map(|key| ((*key).to_owned(), from[*key].clone())).collect::<serde_json::Map<_, _>>()
    };
    let flat = if payload["protocol"] == ACK {
        pick(
            payload,
            &[
                "decision_received",
                "new_head_sha",
                "observed_head_sha",
                "order_id",
                "protocol",
                "repository",
                "task_id",
            ],
        )
    } else {
        let mut flat = pick(payload, &["decision", "protocol", "task_id"]);
        flat.extend(pick(
            &payload["target"],
            &["branch", "issue_number", "observed_head_sha", "pr_number", "repository"],
        ));
        let findings = items(&payload["findings"])
            .iter()
            .map(|finding| pick(finding, &["expected", "file", "finding_id", "line", "observation", "severity"]));
        flat.insert("findings".into(), json!(findings.collect::<Vec<_>>()));
        flat
    };
    // RFC 8785 is the format's canonical form. It can fail only on a number that JSON cannot hold.
    Hash::of(&serde_json_canonicalizer::to_vec(&flat).unwrap_or_default())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests;
