//! Which calls of a batch wait for the host, and the records that say so.

use serde_json::Value;

use crate::error::{Error, ErrorKind};
use crate::middleware::{BatchCall, Decision, ToolBatch};
use crate::session::ApprovalRequest;
use crate::session::record::{Approval, Change, Subject};
use crate::turn::{EventKind, Turn};

/// What happens to a call unless middleware says otherwise.
pub(super) fn initial_decision(call: &BatchCall) -> Result<Decision, Error> {
    let Some(approval) = &call.approval else {
        let guarded = call.arguments.is_ok() && call.spec().is_some_and(|s| s.requires_approval);
        return Ok(if guarded {
            Decision::Ask
        } else {
            Decision::NotNeeded
        });
    };
    let decision = match &approval.answer {
        None => Decision::Ask,
        Some(answer) if answer.is_approved() => Decision::Approved,
        Some(answer) => return Ok(Decision::Denied(answer.reason().unwrap_or_default().into())),
    };
    let Subject::Call { schema: then } = &approval.subject else {
        return Ok(decision);
    };
    let name = &call.call.name;
    let difference = match (then, call.spec()) {
        (Some(_), None) => Some(format!("the pending tool `{name}` is gone")),
        (Some(then), Some(now)) => schema_difference(then, &now.parameters, false)
            .map(|place| format!("the schema of the pending tool `{name}` changed at `{place}`")),
        (None, Some(_)) => Some(format!(
            "the pending tool `{name}` did not exist when it was called"
        )),
        (None, None) => None,
    };
    difference.map_or(Ok(decision), |difference| {
        Err(ErrorKind::Changed { difference }.into())
    })
}

/// A JSON pointer to where two schemas differ in more than wording. `named` says that the keys
/// here are the user's names, not keywords.
fn schema_difference(then: &Value, now: &Value, named: bool) -> Option<String> {
    match (then, now) {
        (Value::Object(old), Value::Object(new)) => old.keys().chain(new.keys()).find_map(|key| {
            if !named && matches!(key.as_str(), "description" | "title") {
                return None;
            }
            let names_follow = !named && matches!(key.as_str(), "properties" | "$defs");
            Some(format!(
                "/{key}{}",
                schema_difference(&then[key], &now[key], names_follow)?
            ))
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut pairs = old.iter().zip(new).enumerate();
            pairs.find_map(|(at, (old, new))| {
                Some(format!("/{at}{}", schema_difference(old, new, false)?))
            })
        }
        _ => (then != now).then(String::new),
    }
}

/// Asks about the calls that need it, and says whether there are any.
pub(super) async fn ask(turn: &Turn, batch: &ToolBatch) -> Result<bool, Error> {
    let with = |decision| {
        batch
            .calls
            .iter()
            .filter(move |call| call.decision == decision)
    };
    let mut asking: Vec<_> = with(Decision::Ask).collect();
    if asking.is_empty() {
        asking.extend(with(Decision::Hold));
    }
    if asking.is_empty() {
        return Ok(false);
    }
    let approval = |call: &BatchCall| {
        call.approval
            .clone()
            .filter(|known| known.answer.is_none())
            .unwrap_or_else(|| {
                let as_written = || Value::from(call.call.arguments.as_str());
                let arguments = call.arguments().cloned().unwrap_or_else(as_written);
                Approval {
                    request: ApprovalRequest::new(turn.name(), &call.call, arguments),
                    call: Some(call.index),
                    subject: Subject::Call {
                        schema: call.spec().map(|spec| spec.parameters.clone()),
                    },
                    by_call_id: batch.accept_call_ids,
                    answer: None,
                }
            })
    };
    pause(turn, asking.into_iter().map(approval).collect()).await?;
    Ok(true)
}

/// Asks the host what these calls, or this step, were asked by their child sessions.
pub(crate) async fn forward_requests(
    turn: &Turn,
    suspended: Vec<(Option<usize>, Vec<ApprovalRequest>)>,
) -> Result<(), Error> {
    let known = turn.with_task(|task| task.approvals.clone());
    let mut waiting = Vec::new();
    for (call, requests) in suspended {
        for request in requests {
            let earlier = known
                .iter()
                .find(|approval| approval.forwards(call, &request));
            waiting.push(earlier.cloned().unwrap_or_else(|| Approval {
                request: request.forwarded(),
                call,
                subject: Subject::Forwarded {
                    id: request.id().to_owned(),
                },
                by_call_id: false,
                answer: None,
            }));
        }
    }
    waiting.retain(|approval| approval.answer.is_none());
    pause(turn, waiting).await
}

async fn pause(turn: &Turn, waiting: Vec<Approval>) -> Result<(), Error> {
    let requests: Vec<_> = waiting
        .iter()
        .map(|approval| approval.request.clone())
        .collect();
    turn.commit(Change::Paused { approvals: waiting }).await?;
    // The run around a nested one asks again, under the ids that the host can answer.
    if turn.scope().settings.nesting.is_some() {
        return Ok(());
    }
    for request in requests {
        turn.emit(|| EventKind::ApprovalRequested { request });
    }
    Ok(())
}
