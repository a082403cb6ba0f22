//! Runs the calls of one reply.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use serde_json::Value;

use super::{Definition, approvals};
use crate::error::{Error, ErrorKind};
use crate::message::{ToolCall, ToolResult};
use crate::middleware::{BatchCall, Decision, NextToolCall, ToolBatch, ToolInvocation};
use crate::names;
use crate::session::ApprovalRequest;
use crate::session::record::{Change, Subject};
use crate::session::task_state::Batch;
use crate::spec::ToolSpec;
use crate::tool::{OfferedTool, ToolContext, ToolError, into_text, parse_arguments};
use crate::turn::{EventKind, Turn};

pub(super) const MAX_CALLS: usize = 256;

#[derive(PartialEq)]
pub(super) enum Round {
    Done,
    Paused,
}

impl Round {
    pub(super) fn is_paused(&self) -> bool {
        *self == Self::Paused
    }
}

pub(super) async fn run(
    agent: &Definition,
    turn: &Turn,
    tools: &[OfferedTool],
    handoffs: &[Arc<ToolSpec>],
    recorded: Batch,
) -> Result<Round, Error> {
    let open = recorded
        .calls
        .into_iter()
        .enumerate()
        .filter(|(_, (_, result))| result.is_none());
    let calls = open.map(|(index, (call, _))| open_call(turn, tools, handoffs, index, call));
    let mut batch = ToolBatch {
        calls: calls.collect::<Result<_, _>>()?,
        accept_call_ids: false,
    };
    for middleware in agent.middleware.iter() {
        middleware.before_tools(turn, &mut batch).await?;
    }
    if approvals::ask(turn, &batch).await? {
        return Ok(Round::Paused);
    }
    let calls = batch
        .calls
        .into_iter()
        .map(|call| run_call(agent, turn, recorded.position, call));
    // Every call is awaited before any error is, so that what finished is recorded.
    let ended: Result<Vec<_>, _> = join_all(calls).await.into_iter().collect();
    let suspended: Vec<_> = ended?.into_iter().flatten().collect();
    if suspended.is_empty() {
        return Ok(Round::Done);
    }
    approvals::forward_requests(turn, suspended).await?;
    Ok(Round::Paused)
}

fn open_call(
    turn: &Turn,
    tools: &[OfferedTool],
    handoffs: &[Arc<ToolSpec>],
    index: usize,
    call: ToolCall,
) -> Result<BatchCall, Error> {
    let tool = tools
        .iter()
        .find(|offered| offered.spec.name == call.name)
        .cloned();
    let arguments = match &tool {
        _ if index >= MAX_CALLS => Err(ToolError::invalid_call(format!(
            "A reply can make at most {MAX_CALLS} calls."
        ))),
        Some(offered) => parse_arguments(&call, &offered.spec.parameters),
        None if call.truncated => parse_arguments(&call, &Value::Null),
        None => {
            let offered = tools.iter().map(|offered| &offered.spec).chain(handoffs);
            let known = names::list(offered.map(|spec| spec.name.as_str()));
            Err(
                ToolError::invalid_call(format!("There is no tool `{}`.", call.name))
                    .with_suggestion(format!("Use only the tools that you were given: {known}.")),
            )
        }
    };
    let approval = turn.with_task(|task| {
        let mut own = task
            .approvals
            .iter()
            .filter(|approval| approval.call == Some(index));
        own.rfind(|approval| matches!(approval.subject, Subject::Call { .. }))
            .cloned()
    });
    let mut call = BatchCall {
        decision: Decision::NotNeeded,
        index,
        call,
        tool,
        arguments,
        approval,
    };
    call.decision = approvals::initial_decision(&call)?;
    Ok(call)
}

/// Runs one call and records its result. A call that waits returns what it waits for.
async fn run_call(
    agent: &Definition,
    turn: &Turn,
    position: u64,
    BatchCall {
        decision,
        index,
        call,
        tool,
        arguments,
        ..
    }: BatchCall,
) -> Result<Option<(Option<usize>, Vec<ApprovalRequest>)>, Error> {
    let id = format!("{}-{position}-{index}", turn.scope().nonce);
    let context = ToolContext::in_turn(turn.clone(), Some(index), id);
    let (id, name) = (
        || context.idempotency_key().to_owned(),
        || call.name.clone(),
    );
    turn.emit(|| EventKind::ToolCallStarted {
        id: id(),
        tool: name(),
        arguments: call.arguments.clone(),
    });
    let started = Instant::now();
    let (result, cause) = if let Decision::Denied(reason) = decision {
        let message = format!("The call was not approved. {reason}");
        (ToolError::new(message.trim_end()).to_result(&call), None)
    } else {
        let outcome = match (tool, arguments) {
            (Some(OfferedTool { tool, .. }), Ok(arguments)) => {
                let invocation = ToolInvocation {
                    tool,
                    call_id: call.id.clone(),
                    arguments,
                };
                NextToolCall {
                    context: &context,
                    rest: &agent.middleware,
                }
                .run(invocation)
                .await
            }
            (_, refused) => refused,
        };
        match outcome {
            Ok(value) => (ToolResult::new(&call, into_text(value)), None),
            Err(error) => {
                if let Some(requests) = error.awaited() {
                    return Ok(Some((Some(index), requests.to_vec())));
                }
                check_recoverable(agent, &call, &error)?;
                (error.to_result(&call), Some(error.cause()))
            }
        }
    };
    let shown = turn
        .scope()
        .events
        .as_ref()
        .map(|_| (result.content.clone(), result.is_error));
    turn.commit(Change::ToolFinished {
        call: index,
        result,
        cause,
    })
    .await?;
    if let Some((content, is_error)) = shown {
        let duration = started.elapsed();
        turn.emit(|| EventKind::ToolCallFinished {
            id: id(),
            tool: name(),
            content,
            is_error,
            duration,
        });
    }
    Ok(None)
}

fn check_recoverable(agent: &Definition, call: &ToolCall, error: &ToolError) -> Result<(), Error> {
    if let Some(fatal) = error.fatal() {
        return Err(fatal);
    }
    if error.is_invalid_call() {
        return Ok(());
    }
    // The cause can hold secrets, so it goes to the result and not to the log.
    tracing::warn!(agent = agent.name, tool = call.name, "a tool failed");
    if !agent.fail_on_tool_error {
        return Ok(());
    }
    let (agent, tool) = (agent.name.clone(), call.name.clone());
    Err(ErrorKind::Tool {
        agent,
        tool,
        cause: error.cause(),
    }
    .into())
}
