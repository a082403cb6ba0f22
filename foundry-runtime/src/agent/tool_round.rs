//! Runs the calls of one reply.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::Value;

use super::{Definition, approvals, gate, tool_call};
use crate::error::Error;
use crate::message::{Source, ToolCall};
use crate::middleware::{BatchCall, Decision, ToolBatch};
use crate::names;
use crate::session::batch::Batch;
use crate::spec::ToolSpec;
use crate::tool::{OfferedTool, ToolError, parse_arguments};
use crate::turn::Turn;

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
    let mut batch = ToolBatch {
        calls: Vec::with_capacity(recorded.calls.len()),
        accept_call_ids: false,
    };
    for (index, (call, result)) in recorded.calls.into_iter().enumerate() {
        if result.is_none() {
            let exposed_by = recorded.exposed_by.clone();
            let call = open_call(turn, tools, handoffs, index, call, exposed_by)?;
            batch.calls.push(call);
        }
    }
    for middleware in agent.middleware.active() {
        middleware.before_tools(turn, &mut batch).await?;
    }
    batch.calls.iter_mut().for_each(gate::enforce);
    if approvals::ask(turn, &batch).await? {
        return Ok(Round::Paused);
    }
    let run = |call| tool_call::run(agent, turn, recorded.position, call);
    let suspended = match <[_; 1]>::try_from(batch.calls) {
        Ok([only]) => Box::pin(run(only)).await?,
        Err(calls) => {
            // Every call is awaited before any error is, so that what finished is recorded.
            let ended = join_all(calls.into_iter().map(run)).await;
            let ended: Result<Vec<_>, _> = ended.into_iter().collect();
            ended?.into_iter().flatten().collect()
        }
    };
    if suspended.is_empty() {
        return Ok(Round::Done);
    }
    approvals::pause(turn, suspended).await?;
    Ok(Round::Paused)
}

fn open_call(
    turn: &Turn,
    tools: &[OfferedTool],
    handoffs: &[Arc<ToolSpec>],
    index: usize,
    call: ToolCall,
    exposed_by: Option<Source>,
) -> Result<BatchCall, Error> {
    let tool = tools
        .iter()
        .find(|offered| offered.spec.name == call.name)
        .cloned();
    let approval = turn.with_task(|task| task.approval_of(index).cloned());
    let corrected = approval
        .as_ref()
        .and_then(|known| known.answer.as_ref()?.arguments());
    let arguments = match &tool {
        _ if index >= MAX_CALLS => Err(ToolError::invalid_call(format!(
            "A reply can make at most {MAX_CALLS} calls."
        ))),
        Some(offered) => match corrected {
            Some(arguments) => Ok(arguments.clone()),
            None => parse_arguments(&call, &offered.spec.parameters),
        },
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
    let mut call = BatchCall {
        decision: Decision::NotNeeded,
        index,
        call,
        tool,
        arguments,
        approval,
        exposed_by,
    };
    call.decision = approvals::initial_decision(&call)?;
    Ok(call)
}
