//! Runs one call that is decided, and records its result.

use std::time::Instant;

use serde_json::{Value, json};

use super::Definition;
use crate::error::{Error, ErrorKind};
use crate::message::{ToolCall, ToolResult};
use crate::middleware::{BatchCall, Decision, NextToolCall, ToolInvocation};
use crate::session::done::Done;
use crate::session::record::{Approval, Change};
use crate::tool::{OfferedTool, ToolContext, ToolError, into_text};
use crate::turn::{EventKind, Turn};

/// Returns what the call waits for, which is nothing once it has its result.
pub(super) async fn run(
    agent: &Definition,
    turn: &Turn,
    position: u64,
    call: BatchCall,
) -> Result<Vec<Approval>, Error> {
    let corrected = call.answer().and_then(|answer| answer.arguments().cloned());
    let BatchCall {
        decision,
        index,
        call,
        tool,
        arguments,
        approval,
        exposed_by,
    } = call;
    let context = ToolContext::of_call(turn.clone(), position, index, &call.name, exposed_by);
    turn.emit(|| EventKind::ToolCallStarted {
        id: context.idempotency_key().to_owned(),
        tool: call.name.clone(),
        arguments: corrected
            .as_ref()
            .map_or_else(|| call.arguments.clone(), Value::to_string),
    });
    let started = turn.scope().events.as_ref().map(|_| Instant::now());
    let (mut result, cause) = if let Decision::Denied(reason) = &decision {
        let message = format!("The call was not approved. {reason}");
        (ToolResult::failure(&call, message.trim_end(), None), None)
    } else {
        match invoke(agent, &context, &call, tool, arguments).await {
            Ok(value) => {
                let (files, result) = (
                    context.take_attached(),
                    ToolResult::new(&call, into_text(value)),
                );
                (ToolResult { files, ..result }, None)
            }
            Err(error) => {
                if let Some(requests) = error.awaited() {
                    return Ok(requests.to_vec());
                }
                check_recoverable(agent, &call, &error)?;
                (error.to_result(&call), Some(error.cause()))
            }
        }
    };
    let is_approved = matches!(
        decision,
        Decision::Approved | Decision::ApprovedEvenIfExposed
    );
    let approval = approval.filter(Approval::is_approved);
    let outermost = turn.outermost_session().filter(|_| is_approved);
    let done = outermost.map(|_| {
        Done::new(
            turn.name(),
            &call,
            approval.as_ref(),
            &result,
            turn.source(),
        )
    });
    if let Some(arguments) = corrected.filter(|_| is_approved) {
        result.content = with_correction(&result, &arguments);
        result.corrected_arguments = Some(arguments);
    }
    let events = turn.scope().events.as_ref();
    let shown = events.map(|_| (result.content.clone(), result.is_error));
    turn.commit(Change::ToolFinished {
        call: index,
        result,
        cause,
        by_rule: is_approved && approval.is_none(),
    })
    .await?;
    if let Some((content, is_error)) = shown {
        turn.emit(|| EventKind::ToolCallFinished {
            id: context.idempotency_key().to_owned(),
            tool: call.name.clone(),
            content,
            is_error,
            duration: started.map(|at| at.elapsed()).unwrap_or_default(),
        });
    }
    if let Some((session, done)) = outermost.zip(done) {
        Box::pin(session.report_done(&done)).await?;
    }
    Ok(Vec::new())
}

async fn invoke(
    agent: &Definition,
    context: &ToolContext,
    call: &ToolCall,
    tool: Option<OfferedTool>,
    arguments: Result<Value, ToolError>,
) -> Result<Value, ToolError> {
    let Some(OfferedTool { tool, .. }) = tool else {
        return arguments;
    };
    let invocation = ToolInvocation {
        tool,
        call_id: call.id.clone(),
        arguments: arguments?,
    };
    let rest = agent.middleware.active();
    // Middleware may have written it, and not the tool.
    context.redacted(NextToolCall { context, rest }.run(invocation).await)
}

/// The history has the call as the model made it, so its result must say what really ran.
fn with_correction(result: &ToolResult, arguments: &Value) -> String {
    let note = "The user corrected the arguments before approving. The call was made with \
                `corrected_arguments`. Do not make it again with your own.";
    let content = result.content.as_str();
    let structured = serde_json::from_str(content).ok();
    let structured = structured.filter(|value: &Value| value.is_object() || value.is_array());
    let result = structured.unwrap_or_else(|| content.into());
    json!({ "note": note, "corrected_arguments": arguments, "result": result }).to_string()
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
