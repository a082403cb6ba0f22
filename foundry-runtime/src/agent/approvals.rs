//! Which calls of a batch wait for the host, and the records that say so.

use serde_json::Value;

use super::gate;
use crate::error::{Error, ErrorKind};
use crate::middleware::{BatchCall, Decision, ToolBatch};
use crate::session::ApprovalRequest;
use crate::session::record::{Approval, Change, Subject};
use crate::spec::schema_difference;
use crate::turn::{EventKind, Turn};

/// What happens to a call unless middleware says otherwise.
pub(super) fn initial_decision(call: &BatchCall) -> Result<Decision, Error> {
    let Some(approval) = &call.approval else {
        let guarded = call.arguments.is_ok() && call.spec().is_some_and(|s| s.requires_approval);
        return Ok(if guarded || gate::guards(call) {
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
        (Some(then), Some(now)) => schema_difference(then, &now.parameters)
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
                let (spec, source) = (call.spec().map(|spec| &**spec), call.exposed_by.clone());
                let request =
                    ApprovalRequest::new(turn.name(), &call.call, spec, arguments, source)
                        .expiring_in(turn.scope().settings.requests_expire_in);
                let schema = spec.map(|spec| spec.parameters.clone());
                Approval {
                    by_call_id: batch.accept_call_ids,
                    ..Approval::new(request, Some(call.index), Subject::Call { schema })
                }
            })
    };
    pause(turn, asking.into_iter().map(approval).collect()).await?;
    Ok(true)
}

/// Records that the task waits for these requests, and announces them.
pub(crate) async fn pause(turn: &Turn, waiting: Vec<Approval>) -> Result<(), Error> {
    let requests: Vec<_> = waiting
        .iter()
        .filter(|approval| approval.answer.is_none())
        .map(|approval| approval.request.clone())
        .collect();
    turn.commit(Change::Paused { approvals: waiting }).await?;
    // The run around a nested one asks again, under the ids that the host can answer.
    if turn.scope().settings.nesting.is_some() {
        return Ok(());
    }
    for request in requests {
        turn.emit(|| match request.as_question() {
            Some(question) => EventKind::QuestionAsked { question },
            None => EventKind::ApprovalRequested { request },
        });
    }
    Ok(())
}
