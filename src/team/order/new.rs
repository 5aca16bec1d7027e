//! Writing orders and acks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::super::entry::{Agent, Entry, Kind};
use super::super::log::Log;
use super::super::task::Task;
use super::validate::{NEVER_ALLOWED, ORDINARY, is_repository};
use super::{ACK, Live, ORDER, digest, text, validate};
use crate::code::Checkout;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    Advance,
    #[value(alias = "fix-required")]
    FixRequired,
    Blocked,
    #[value(alias = "await-approval")]
    AwaitApproval,
}

#[derive(Clone, Debug, Deserialize, clap::Args, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrder {
    /// What is decided about the code at its present HEAD
    #[arg(long, ignore_case = true)]
    pub decision: Decision,
    /// What to do next, and no more
    #[arg(long, value_name = "TEXT")]
    pub scope: String,
    /// What must come of it [default: the scope]
    #[arg(long, value_name = "TEXT")]
    pub result: Option<String>,
    /// Such as "MAJOR src/a.rs:10 what is wrong => what is expected"; may be repeated
    #[arg(long = "finding", value_name = "TEXT")]
    #[serde(default)]
    pub findings: Vec<String>,
    /// What may be done [default: edit_feature_branch, run_scoped_tests and update_checkpoint where work may go on]
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    #[serde(default)]
    pub allow: Vec<String>,
    /// What must not be done, besides merge, production_deploy, publish and install_runner
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    #[serde(default)]
    pub forbid: Vec<String>,
    /// A required check, such as tests=SUCCESS; may be repeated
    #[arg(long = "check", value_name = "NAME=STATUS")]
    #[serde(default)]
    pub checks: Vec<String>,
    /// The pull request's number
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    pub pr: Option<i32>,
    /// The issue's number. The format needs this or --pr [default: as in the last order, or else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    pub issue: Option<i32>,
    /// The code's repository [default: from its remote `origin`]
    #[arg(long, value_name = "OWNER/NAME")]
    pub repository: Option<String>,
    /// The plan's path in the code [default: tasks/TASK/plan.md]
    #[arg(long, value_name = "PATH")]
    pub plan: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, clap::Args, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAck {
    /// Something that was done; may be repeated
    #[arg(long, value_name = "TEXT")]
    #[serde(default)]
    pub executed: Vec<String>,
    /// Why the order was not carried out
    #[arg(long, value_name = "TEXT")]
    pub refuse: Option<String>,
    /// The order is not carried out because the code had moved on
    #[arg(long)]
    #[serde(default)]
    pub stale: bool,
}

fn no_code() -> Error {
    Error::usage("an order is bound to a branch and a commit of the code, and there are none here")
        .hint("Run this in a Git checkout that is on a branch; `memsync setup` links one to a workspace.")
}

/// The format allows no line breaks.
fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Reads `[SEVERITY] [FILE[:LINE]] OBSERVATION [=> EXPECTED]`.
fn finding(index: usize, typed: &str) -> Value {
    let typed = one_line(typed);
    let (mut rest, expected) = typed
        .split_once("=>")
        .map_or((typed.as_str(), "This is fixed."), |(seen, expected)| (seen.trim(), expected.trim()));
    let mut take = |is_wanted: fn(&str) -> bool| {
        let (word, after) = rest
            .split_once(' ')
            .map(|(word, after)| (word.trim_end_matches(':'), after))
            .filter(|(word, _)| is_wanted(word))?;
        rest = after;
        Some(word)
    };
    let severity = take(|word| matches!(word, "BLOCKER" | "MAJOR" | "MINOR")).unwrap_or("MAJOR");
    let place = take(|word| word.trim_end_matches('.').contains('.') || word.contains('/'));
    let numbered =
        place.and_then(|place| place.rsplit_once(':')).and_then(|(file, line)| Some((file, line.parse::<u32>().ok()?)));
    let (file, line) = (numbered.map(|(file, _)| file).or(place), numbered.map(|(_, line)| line));
    json!({ "finding_id": format!("F-{:03}", index + 1), "severity": severity, "file": file, "line": line, "observation": rest, "expected": expected })
}

/// Leaves out what is null or empty, as the format's schema asks, then adds the id and validates.
fn sealed(mut payload: Value, id_field: &str) -> Result<Value> {
    fn prune(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null() && field.as_array().is_none_or(|list| !list.is_empty()));
            fields.values_mut().for_each(prune);
        }
        value.as_array_mut().into_iter().flatten().for_each(prune);
    }
    payload["created_at"] = json!(Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    prune(&mut payload);
    payload[id_field] = json!(digest(&payload));
    let checked = validate(&payload);
    let problems: Vec<_> = checked.errors.iter().chain(&checked.warnings).collect();
    if problems.is_empty() {
        return Ok(payload);
    }
    let kind = if problems.iter().any(|problem| problem.code == "SECRET_OR_INJECTION") {
        ErrorKind::NeedsPerson
    } else {
        ErrorKind::Usage
    };
    Err(Error::new(kind, "that would not be valid, so nothing was written")
        .detail(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")))
}

impl NewOrder {
    pub(in crate::team) fn entry(
        &self,
        from: &Agent,
        task: &Task,
        log: &Log,
        checkout: Option<&Checkout>,
    ) -> Result<Entry> {
        let live = Live::of(checkout);
        let (commit, branch) = live.commit.zip(live.branch).ok_or_else(no_code)?;
        if let Some(operation) = self.allow.iter().find(|operation| !ORDINARY.contains(&operation.as_str())) {
            return Err(Error::usage(format!("an order can never allow {operation}")).hint(format!(
                "It can allow: {}. Merging and deploying are for a person to approve.",
                ORDINARY.join(", ")
            )));
        }
        let usual = if matches!(self.decision, Decision::Advance | Decision::FixRequired) {
            &ORDINARY[..3]
        } else {
            &ORDINARY[3..]
        };
        let allowed: Vec<&str> = if self.allow.is_empty() {
            usual.iter().copied().filter(|operation| !self.forbid.iter().any(|other| other == operation)).collect()
        } else {
            self.allow.iter().map(String::as_str).collect()
        };
        let forbidden: Vec<&str> = NEVER_ALLOWED
            .into_iter()
            .chain(self.forbid.iter().map(String::as_str).filter(|operation| !NEVER_ALLOWED.contains(operation)))
            .collect();
        let check = |typed: &str| {
            typed.rsplit_once('=').map_or(
                json!({ "name": typed, "status": "UNKNOWN" }),
                |(name, status)| json!({ "name": name, "status": status.to_uppercase() }),
            )
        };
        let checks: Vec<Value> = if self.checks.is_empty() {
            vec![check("none given")]
        } else {
            self.checks.iter().map(|typed| check(typed)).collect()
        };
        let previous = task.order.clone().filter(|order| validate(order).valid).unwrap_or_default();
        let (issue, pr) = match (self.issue, self.pr) {
            (None, None) if previous.is_null() => (json!(1), Value::Null),
            (None, None) => (previous["target"]["issue_number"].clone(), previous["target"]["pr_number"].clone()),
            (issue, pr) => (json!(issue), json!(pr)),
        };
        let name = &task.task;
        let order = json!({
            "protocol": ORDER,
            "task_id": name,
            "supersedes_order_id": previous["order_id"],
            "decision": self.decision,
            "target": {
                "repository": self.repository.clone().or(live.repository.filter(|name| is_repository(name))).unwrap_or("local/code".into()),
                "branch": branch, "observed_head_sha": commit, "issue_number": issue, "pr_number": pr,
            },
            "evidence": {
                "plan_path": self.plan.clone().unwrap_or(format!("tasks/{name}/plan.md")), "checkpoint_path": format!("tasks/{name}/checkpoint.json"),
                "diff_ref": commit, "ci": { "head_sha": commit, "required_checks": checks },
            },
            "findings": self.findings.iter().enumerate().map(|(index, typed)| finding(index, typed)).collect::<Vec<_>>(),
            "next_action": {
                "scope": one_line(&self.scope), "required_result": one_line(self.result.as_ref().unwrap_or(&self.scope)),
                "allowed_operations": allowed, "forbidden_operations": forbidden,
            },
        });
        let mut order = sealed(order, "order_id")?;
        // Ids leave the scope out, so a reworded order has its predecessor's, and must not cancel itself.
        if order["order_id"] == order["supersedes_order_id"] {
            order.as_object_mut().into_iter().for_each(|order| drop(order.remove("supersedes_order_id")));
        }
        let summary = format!("{}: {}", text(&order["decision"]), text(&order["next_action"]["scope"]));
        Ok(Entry { payload: Some(order), after: log.broken_orders_of(name), ..Entry::new(Kind::Order, from, summary) })
    }
}

impl NewAck {
    pub(in crate::team) fn entry(
        &self,
        from: &Agent,
        task: &str,
        log: &Log,
        checkout: Option<&Checkout>,
    ) -> Result<Entry> {
        let refusal =
            |reason: &str| Error::new(ErrorKind::NeedsPerson, format!("there is no one order to answer: {reason}"));
        let orders = log.latest_orders(task).map_err(|reason| refusal(&reason))?;
        let order = orders
            .first()
            .filter(|first| orders.iter().all(|other| other["order_id"] == first["order_id"]))
            .ok_or_else(|| refusal("the task has none, or several that disagree"))?;
        let (observed, now) = (&order["target"]["observed_head_sha"], Live::of(checkout).commit.ok_or_else(no_code)?);
        let usual_reason = if self.stale {
            Some("The code had moved on.")
        } else {
            (order["decision"] == "BLOCKED" && self.executed.is_empty()).then_some("The order says BLOCKED.")
        };
        let ack = json!({
            "protocol": ACK, "order_id": order["order_id"], "task_id": task, "repository": order["target"]["repository"],
            "observed_head_sha": observed, "new_head_sha": now,
            "decision_received": if self.stale { "STALE_ORDER" } else { text(&order["decision"]) },
            "executed": self.executed.iter().map(|done| one_line(done)).collect::<Vec<_>>(),
            "refusal_reason": self.refuse.as_deref().or(usual_reason).map(one_line),
        });
        Ok(Entry {
            payload: Some(sealed(ack, "ack_id")?),
            ..Entry::new(Kind::Ack, from, format!("From {} to {now}.", text(observed)))
        })
    }
}
