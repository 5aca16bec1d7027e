//! Whether work may go on. Whatever is in doubt blocks.

use serde::Serialize;
use serde_json::Value;

use super::super::entry::Kind;
use super::super::log::Log;
use super::super::task::Task;
use super::{items, text, validate};
use crate::code::Checkout;
use crate::{Error, Result, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Advance,
    FixRequired,
    Blocked,
    AwaitApproval,
    StaleOrder,
    NoOrder,
}

impl Verdict {
    pub fn lets_work_go_on(self) -> bool {
        matches!(self, Verdict::Advance | Verdict::FixRequired)
    }
}

/// The code as it is now. What is not known is not compared, but for the commit.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Live {
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub repository: Option<String>,
}

impl Live {
    pub fn of(checkout: Option<&Checkout>) -> Live {
        let head = checkout.and_then(Checkout::head);
        Live {
            branch: head.as_ref().and_then(|head| head.branch.clone()),
            commit: head.map(|head| head.commit),
            repository: checkout.and_then(Checkout::repository),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: String,
    pub order_id: Option<String>,
    /// The order, only where it holds. A stale or doubtful order's instructions are not passed on.
    pub order: Option<Value>,
    pub live: Live,
}

impl Ruling {
    pub(super) fn without_order(verdict: Verdict, reason: impl Into<String>, live: &Live) -> Ruling {
        Ruling { verdict, reason: reason.into(), order_id: None, order: None, live: live.clone() }
    }

    /// Judges the order that is in force. `acks` are those written after it.
    pub(super) fn on(order: &Value, task: Option<&str>, acks: &[&Value], live: &Live) -> Ruling {
        let (target, checked, ci) = (&order["target"], validate(order), &order["evidence"]["ci"]);
        let (observed, is_advance) = (text(&target["observed_head_sha"]), order["decision"] == "ADVANCE");
        let short = |commit: &str| commit.chars().take(12).collect::<String>();
        // Forks differ in their owner.
        let name = |repository: &str| repository.rsplit('/').next().map(str::to_lowercase);
        let answers = || acks.iter().filter(|ack| ack["order_id"] == order["order_id"]);
        let is_done = answers().any(|ack| {
            !items(&ack["executed"]).is_empty() || ack["new_head_sha"].as_str().is_some_and(|new| new != observed)
        });
        let refusal = answers().find_map(|ack| ack["refusal_reason"].as_str());
        let (verdict, reason) = if let Some(problem) = checked.errors.first().or(checked.warnings.first()) {
            (Verdict::Blocked, format!("the latest order cannot be trusted: {problem}"))
        } else if task.is_some_and(|task| order["task_id"] != task) {
            (Verdict::Blocked, format!("the order is for the task {}", text(&order["task_id"])))
        } else if live.commit.as_deref() != Some(observed) {
            (
                Verdict::StaleOrder,
                format!(
                    "the order was written for {}, and the code is {}",
                    short(observed),
                    live.commit
                        .as_deref()
                        .map_or("not in a Git checkout here".into(), |now| format!("at {}", short(now)))
                ),
            )
        } else if let Some(branch) = live.branch.as_deref().filter(|branch| target["branch"] != *branch) {
            (
                Verdict::StaleOrder,
                format!(
                    "the order was written for the branch {}, and the code is on {branch}",
                    text(&target["branch"])
                ),
            )
        } else if is_done {
            (Verdict::StaleOrder, "an ack shows that the order has been carried out already".into())
        } else if let Some(reason) = refusal {
            (Verdict::Blocked, format!("the order was refused: {reason}"))
        } else if live.repository.as_deref().is_some_and(|here| {
            name(here) != name(text(&target["repository"])) && !text(&target["repository"]).starts_with("local/")
        }) {
            (Verdict::Blocked, format!("the order is for the repository {}", text(&target["repository"])))
        } else if is_advance
            && (ci["head_sha"] != observed
                || items(&ci["required_checks"])
                    .iter()
                    .any(|check| matches!(text(&check["status"]), "FAILED" | "CANCELLED")))
        {
            (
                Verdict::Blocked,
                "the order says ADVANCE, but its checks failed, were cancelled or ran on another commit".into(),
            )
        } else {
            let verdict = match text(&order["decision"]) {
                "ADVANCE" => Verdict::Advance,
                "FIX_REQUIRED" => Verdict::FixRequired,
                "AWAIT_APPROVAL" => Verdict::AwaitApproval,
                _ => Verdict::Blocked,
            };
            return Ruling {
                order_id: Some(checked.digest.to_string()),
                order: Some(order.clone()),
                ..Ruling::without_order(verdict, text(&order["next_action"]["scope"]), live)
            };
        };
        Ruling {
            order_id: checked.valid.then(|| checked.digest.to_string()),
            ..Ruling::without_order(verdict, reason, live)
        }
    }
}

impl Log {
    /// The orders of a task that no later order follows. The error says why the log cannot tell.
    pub(super) fn latest_orders(&self, task: &str) -> Result<Vec<&Value>, String> {
        let stream = self.stream(Some(task));
        let (superseded, broken) = (stream.before_any(Kind::Order), self.broken_orders_of(task));
        if let Some(id) = broken.iter().find(|id| !superseded.contains(id)) {
            return Err(format!(
                "the order in entry {} is malformed, and may be the latest; a new order replaces it",
                id.short()
            ));
        } else if let Some(id) = stream
            .missing
            .iter()
            .chain(self.lost_orders.iter().filter(|(other, _)| other == task).map(|(_, id)| id))
            .find(|id| !broken.contains(id))
        {
            return Err(format!(
                "the earlier entry {} is not here; pull, or run `memsync restore {}`",
                id.short(),
                crate::team::entry::path_of(*id)
            ));
        }
        Ok(stream
            .entries
            .iter()
            .filter(|(id, entry)| entry.kind == Kind::Order && !superseded.contains(id))
            .filter_map(|(_, entry)| entry.payload.as_ref())
            .collect())
    }

    pub(super) fn broken_orders_of(&self, task: &str) -> Vec<crate::team::Id> {
        self.broken_orders.iter().filter(|(other, _)| other == task).map(|(_, id)| *id).collect()
    }

    pub(super) fn rule(&self, task: &Task, live: &Live) -> Ruling {
        let substance = |order: &Value| {
            [&order["decision"], &order["target"], &order["findings"], &order["next_action"]].map(Value::clone)
        };
        // An order that is issued again has the same id, and its old acks do not count against it.
        let stream = self.stream(Some(&task.task));
        let earlier = stream.before_any(Kind::Order);
        let acks: Vec<&Value> = stream
            .entries
            .iter()
            .filter(|(id, entry)| entry.kind == Kind::Ack && !earlier.contains(id))
            .filter_map(|(_, entry)| entry.payload.as_ref())
            .collect();
        let blocked = |reason: &str| Ruling::without_order(Verdict::Blocked, reason, live);
        match self.latest_orders(&task.task).as_deref() {
            Err(reason) => blocked(reason),
            Ok([]) => Ruling::without_order(
                Verdict::NoOrder,
                format!(
                    "{} {}",
                    task.task,
                    if task.version == 0 { "is neither a task nor a file here" } else { "has no order" }
                ),
                live,
            ),
            Ok(_) if task.closed => blocked("the task is closed"),
            Ok([first, others @ ..])
                if others.iter().any(|other| substance(other) != substance(first) || !validate(other).valid) =>
            {
                blocked("orders that were written apart disagree; a new order replaces them all")
            }
            Ok([order, ..]) => Ruling::on(order, Some(&task.task), &acks, live),
        }
    }
}

impl Session<'_> {
    /// Judges a task's order against the code's present HEAD. With no name, the task is the only
    /// open one that has an order.
    pub fn verify(&mut self, name: Option<&str>) -> Result<Ruling> {
        let (log, live) = (self.entry_log()?, Live::of(self.checkout().as_ref()));
        let ordered = || {
            log.tasks()
                .into_iter()
                .filter(|task| !task.closed && (task.order.is_some() || !log.broken_orders_of(&task.task).is_empty()))
                .collect()
        };
        match &name.map_or_else(ordered, |name| vec![log.task(name)])[..] {
            [] => Ok(Ruling::without_order(Verdict::NoOrder, "no open task has an order", &live)),
            [task] => Ok(log.rule(task, &live)),
            tasks => Err(Error::usage("say which task").hint(format!(
                "These have orders: {}.",
                tasks.iter().map(|task| task.task.as_str()).collect::<Vec<_>>().join(", ")
            ))),
        }
    }
}
