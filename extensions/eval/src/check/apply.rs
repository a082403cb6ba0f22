//! Applies the checks that need no model.

use foundry_runtime::testing::{CallOutcome, RecordedCall};
use foundry_runtime::{EventKind, StageStatus};
use serde_json::Value;

use super::matching::{includes, plain};
use super::{Check, Kind};
use crate::cost::Cost;
use crate::observed::Observed;
use crate::text::shortened;

/// How much of an answer a finding quotes. The transcript has all of it.
const QUOTED: usize = 300;

/// What a check found, in words that follow its label.
pub(crate) enum Finding {
    Holds(Option<String>),
    Fails(String),
    /// It could not be told whether the check holds.
    Unknown(String),
}

fn finding(holds: bool, found: impl FnOnce() -> String) -> Finding {
    match holds {
        true => Finding::Holds(None),
        false => Finding::Fails(found()),
    }
}

impl Check {
    pub(crate) fn apply(&self, seen: &Observed<'_>) -> Finding {
        let text = seen.text();
        let answer = || format!("the answer is {:?}", shortened(text, QUOTED));
        match &self.kind {
            Kind::Text(expected) => finding(plain(text.trim()) == plain(expected), answer),
            Kind::TextContains(part) => finding(plain(text).contains(&plain(part)), answer),
            Kind::TextLacks(part) => finding(!plain(text).contains(&plain(part)), answer),
            Kind::TextMatches(pattern) => finding(pattern.is_match(text), answer),
            Kind::Output(None, expected) => output(seen.result.output().ok(), text, expected),
            Kind::Output(Some(member), expected) => output_of(seen, member, expected),
            Kind::Path(order, members) => {
                let path = seen.path();
                let holds = order.holds(members, &path, |expected, actual| expected == actual);
                finding(holds, || format!("the path is {}", path.join(", ")))
            }
            Kind::Calls(order, expected) => {
                let calls = tried(seen);
                let holds = order.holds(expected, &calls, |(tool, arguments), call| {
                    let has_returned = matches!(call.outcome, CallOutcome::Returned(_));
                    has_returned && call.tool == *tool && includes(&call.arguments, arguments)
                });
                finding(holds, || describe(&calls))
            }
            Kind::NotCalled(tool) => {
                let mut calls = tried(seen);
                calls.retain(|call| call.tool == *tool);
                finding(calls.is_empty(), || describe(&calls))
            }
            Kind::WaitsFor(tool) => {
                let holds = seen.events().any(|event| {
                    matches!(&event.kind, EventKind::ApprovalRequested { request, .. } if request.tool() == tool)
                });
                finding(holds, || "no such approval was asked for".to_owned())
            }
            Kind::Asks(part) => {
                let holds = seen.events().any(|event| {
                    matches!(&event.kind, EventKind::QuestionAsked { question, .. } if plain(question.text()).contains(&plain(part)))
                });
                finding(holds, || "no such question was asked".to_owned())
            }
            Kind::MaxTokens(limit) => {
                let used = seen.usage().total_tokens();
                within(used <= *limit, uncounted(seen), format!("{used} were used"))
            }
            Kind::MaxCost(limit) => {
                let cost: Cost = seen.turns.iter().map(|turn| turn.cost.clone()).sum();
                let found = format!("the cost is {cost}");
                let unknown = cost.dollars().is_none().then(|| found.clone());
                within(
                    cost.known_dollars() <= *limit,
                    unknown.or_else(|| uncounted(seen)),
                    found,
                )
            }
            Kind::MaxSeconds(limit) => {
                let took: f64 = seen
                    .turns
                    .iter()
                    .map(|turn| turn.duration.as_secs_f64())
                    .sum();
                finding(took <= *limit, || format!("it took {took:.3} s"))
            }
            Kind::Closure(holds) => finding(holds(seen), answer),
            Kind::Judge(_) => Finding::Unknown("the evaluation has no judge".to_owned()),
            Kind::Invalid(cause) => Finding::Unknown(cause.clone()),
        }
    }
}

/// What is known can break a limit. Only the whole can keep it.
fn within(known_part_fits: bool, unknown: Option<String>, found: String) -> Finding {
    match unknown {
        Some(cause) if known_part_fits => Finding::Unknown(cause),
        _ => finding(known_part_fits, || found),
    }
}

fn uncounted(seen: &Observed<'_>) -> Option<String> {
    let silent = seen.events().find(|event| {
        matches!(&event.kind, EventKind::ModelCallFinished { usage, .. } if usage.total_tokens() == 0)
    });
    silent.map(|event| format!("the model of `{}` reported no usage", event.source))
}

fn output_of(seen: &Observed<'_>, member: &str, expected: &Value) -> Finding {
    let runs = seen.turns.iter().rev().flat_map(|turn| &turn.runs);
    let mut stages = runs.flat_map(|run| run.result.stages().iter().rev());
    match stages.find(|stage| stage.name == member && stage.status == StageStatus::Completed) {
        Some(stage) => output(stage.output().ok(), &stage.text, expected),
        None => Finding::Fails(format!("`{member}` gave no output")),
    }
}

fn output(decoded: Option<Value>, text: &str, expected: &Value) -> Finding {
    let holds = decoded.is_some_and(|actual| includes(&actual, expected))
        || expected.as_str() == Some(text.trim());
    finding(holds, || {
        format!("the output is {}", shortened(text, QUOTED))
    })
}

fn tried<'a>(seen: &Observed<'a>) -> Vec<&'a RecordedCall> {
    let mut calls = seen.calls();
    calls.retain(|call| call.outcome != CallOutcome::Denied);
    calls
}

fn describe(calls: &[&RecordedCall]) -> String {
    let describe = |call: &&RecordedCall| {
        let has_failed = matches!(call.outcome, CallOutcome::Failed(_));
        let arguments = shortened(&call.arguments.to_string(), QUOTED);
        format!(
            "{} {arguments}{}",
            call.tool,
            if has_failed { " (failed)" } else { "" }
        )
    };
    match calls {
        [] => "no tool was called".to_owned(),
        _ => format!(
            "the calls are {}",
            calls.iter().map(describe).collect::<Vec<_>>().join(", ")
        ),
    }
}
