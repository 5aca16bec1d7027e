//! Orders as comments on a pull request: writing one, and judging pasted ones.

use serde_json::Value;

use super::verdict::{Live, Ruling, Verdict};
use super::{ACK, ORDER, items, text, validate};
use crate::{Error, Result};

const ORDER_HEADER: &str = "AI-SUPERVISOR-ORDER/v1";
const ACK_HEADER: &str = "AI-SUPERVISOR-ACK/v1";

/// An order or an ack as the body of a comment.
pub fn comment(payload: &Value) -> String {
    let (header, summary) = if payload["protocol"] == ACK {
        (ACK_HEADER, format!("Received {} for {}.", text(&payload["decision_received"]), text(&payload["task_id"])))
    } else {
        (
            ORDER_HEADER,
            format!(
                "{} for {} at {}.",
                text(&payload["decision"]),
                text(&payload["task_id"]),
                text(&payload["target"]["observed_head_sha"])
            ),
        )
    };
    // Three backticks in a text would end the block early.
    format!("{header}\n\n```json\n{}\n```\n\n{summary}\n", format!("{payload:#}").replace('`', "\\u0060"))
}

/// The payloads in the body of a comment, or of several pasted together. One that does not parse is null.
fn payloads(body: &str) -> Vec<Value> {
    let starts: Vec<usize> = body
        .match_indices("AI-SUPERVISOR-")
        .map(|(at, _)| at)
        .filter(|at| [ORDER_HEADER, ACK_HEADER].iter().any(|header| body[*at..].starts_with(header)))
        .collect();
    let (mut found, mut done) = (Vec::new(), 0);
    for start in starts {
        // A mention of the header with no block after it is only talk.
        let Some(block) =
            (start >= done).then(|| body[start..].find("```json")).flatten().map(|at| start + at + "```json".len())
        else {
            done = if start >= done { body.len() } else { done };
            continue;
        };
        let mut values = serde_json::Deserializer::from_str(&body[block..]).into_iter::<Value>();
        let payload = values.next().and_then(Result::ok).unwrap_or_default();
        done = block + values.byte_offset();
        if body[start..].starts_with(ORDER_HEADER) || payload["protocol"] == ACK {
            found.push(payload);
        }
    }
    found
}

struct Record {
    /// `None` for what a person pasted without its author.
    author: Option<String>,
    created_at: String,
    id: f64,
    payload: Value,
}

/// What was pasted into a file: comments, a bare payload, or a JSON list of comments with their authors.
#[derive(Default)]
pub struct Pasted {
    records: Vec<Record>,
    is_malformed_list: bool,
    /// Whose comments count. A list's other comments are passed over.
    pub trusted: Vec<String>,
    pub task: Option<String>,
    /// The commit that the file itself takes to be the live one.
    pub head: Option<String>,
}

impl Pasted {
    pub fn parse(file: &str) -> Result<Pasted> {
        let anonymous = |payload| Record { author: None, created_at: String::new(), id: 0.0, payload };
        let json = match serde_json::from_str::<Value>(file) {
            Ok(json) => json,
            Err(error) if file.trim_start().starts_with(['{', '[']) && payloads(file).is_empty() => {
                return Err(Error::usage(format!("the file is not valid JSON: {error}")));
            }
            Err(_) => {
                return Ok(Pasted {
                    records: payloads(file).into_iter().map(anonymous).collect(),
                    ..Pasted::default()
                });
            }
        };
        if json.get("protocol").is_some() {
            return Ok(Pasted { records: vec![anonymous(json)], ..Pasted::default() });
        }
        let list = json.get("commentRecords").or(json.get("comments")).unwrap_or(&json);
        let mut records = Vec::new();
        for comment in items(list) {
            // As the format's own records, GitHub's API and `gh` give them.
            let author = [&comment["author"], &comment["author"]["login"], &comment["user"]["login"]]
                .into_iter()
                .find_map(Value::as_str)
                .unwrap_or_default();
            let created_at = comment["created_at"].as_str().or(comment["createdAt"].as_str()).unwrap_or_default();
            let found =
                comment.get("order").map_or_else(|| payloads(text(&comment["body"])), |order| vec![order.clone()]);
            records.extend(found.into_iter().map(|payload| Record {
                author: Some(author.into()),
                created_at: created_at.into(),
                id: comment["id"].as_f64().unwrap_or_default(),
                payload,
            }));
        }
        records.sort_by(|a, b| a.created_at.cmp(&b.created_at).then(a.id.total_cmp(&b.id)));
        Ok(Pasted {
            records,
            is_malformed_list: !list.is_array(),
            trusted: items(&json["trustedAuthors"]).iter().filter_map(Value::as_str).map(String::from).collect(),
            task: json["taskId"].as_str().filter(|task| !task.is_empty()).map(String::from),
            head: json["liveHeadSha"].as_str().map(String::from),
        })
    }

    /// The last order or ack, whoever wrote it.
    pub fn last_payload(&self) -> Option<&Value> {
        self.records.last().map(|record| &record.payload)
    }

    pub fn rule(&self, live: &Live) -> Ruling {
        let blocked = |reason: &str| Ruling::without_order(Verdict::Blocked, reason, live);
        let trusted = self
            .records
            .iter()
            .filter(|record| record.author.as_ref().is_none_or(|author| self.trusted.contains(author)));
        let (mut acks, mut all) = (Vec::<&Value>::new(), Vec::new());
        for payload in trusted.map(|record| &record.payload) {
            if payload["protocol"] == ACK {
                acks.push(payload)
            } else {
                acks.retain(|ack| ack["order_id"] != payload["order_id"]);
                all.push(payload);
            }
        }
        // Another task's orders on the same thread neither block nor count.
        let is_ours = |order: &&Value| {
            self.task.as_ref().zip(order["task_id"].as_str()).is_none_or(|(ours, theirs)| ours == theirs)
        };
        let orders = Some(all.iter().copied().filter(is_ours).collect::<Vec<_>>())
            .filter(|ours| !ours.is_empty())
            .unwrap_or(all);
        let Some(&newest) = orders.last() else {
            let reason = if self.records.is_empty() {
                "the file holds no order"
            } else {
                "the file holds no order by a trusted author"
            };
            return if self.is_malformed_list {
                blocked("the file's comments are not a list")
            } else {
                Ruling::without_order(Verdict::NoOrder, reason, live)
            };
        };
        let is_valid: Vec<bool> =
            orders.iter().map(|order| order["protocol"] == ORDER && validate(order).valid).collect();
        let head = |order: &Value| text(&order["target"]["observed_head_sha"]).to_owned();
        // A late order for an old commit does not hide the one for this commit, unless it says to stop.
        let stops = |index: usize| {
            !is_valid[index]
                || !matches!(text(&orders[index]["decision"]), "ADVANCE" | "FIX_REQUIRED")
                || !orders[index]["supersedes_order_id"].is_null()
        };
        let for_live = orders
            .iter()
            .rposition(|order| Some(head(order)) == live.commit)
            .filter(|last| !(last + 1..orders.len()).any(stops));
        let last = for_live.unwrap_or(orders.len() - 1);
        if !is_valid[last] {
            return Ruling::on(
                if orders[last]["protocol"] == ORDER { orders[last] } else { &Value::Null },
                None,
                &acks,
                live,
            );
        }
        let wanted = head(for_live.map_or(newest, |last| orders[last]));
        let group: Vec<&Value> = orders
            .iter()
            .zip(is_valid)
            .filter(|(order, is_valid)| *is_valid && head(order) == wanted)
            .map(|(order, _)| *order)
            .collect();
        // Only a later order can supersede, so one that is issued again stands again.
        let mut superseded = std::collections::HashSet::new();
        let standing: Vec<&Value> = group
            .into_iter()
            .rev()
            .filter(|order| {
                let stands = !superseded.contains(text(&order["order_id"]));
                superseded.insert(text(&order["supersedes_order_id"]));
                stands
            })
            .collect();
        match standing[..] {
            [latest, ..] if standing.iter().all(|other| other["decision"] == latest["decision"]) => {
                Ruling::on(latest, self.task.as_deref(), &acks, live)
            }
            _ => blocked("orders for the same commit disagree, and neither supersedes the other"),
        }
    }
}
