//! Approval requests as the protocol's interrupts, and its resume entries as their answers.

use foundry_runtime::{ApprovalAnswer, ApprovalRequest, Remember};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::input::{ResumeEntry, ResumeStatus};
use super::shown::OpenCall;
use crate::failure::Notice;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Interrupt {
    pub(super) id: String,
    reason: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_call_id: Option<String>,
    response_schema: Value,
    metadata: Value,
}

/// An unknown field is refused: one such as `editedArgs` would approve a call that the user did
/// not mean.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Payload {
    approved: bool,
    reason: Option<String>,
    remember: Option<Remember>,
}

fn payload_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "approved": { "type": "boolean" },
            "reason": { "type": "string", "description": "Why not. The model is told." },
            "remember": { "type": "string", "enum": ["tool", "exact_arguments"] },
        },
        "required": ["approved"],
        "additionalProperties": false,
    })
}

pub(super) fn interrupts(requests: &[ApprovalRequest], open: &[OpenCall]) -> Vec<Interrupt> {
    let mut open: Vec<_> = open.iter().collect();
    let interrupt = |request: &ApprovalRequest| {
        let (agent, tool, arguments) = (request.agent(), request.tool(), request.arguments());
        // A nested agent's call is in no message that the client has.
        let tool_call_id = find_call(&open, request).map(|at| open.remove(at).id.clone());
        Interrupt {
            id: request.id().to_owned(),
            reason: match tool_call_id {
                Some(_) => "tool_call",
                None => "confirmation",
            },
            message: format!("Let {agent} call {tool} with {arguments}?"),
            tool_call_id,
            response_schema: payload_schema(),
            metadata: json!({ "foundry": { "agent": agent, "tool": tool, "arguments": arguments } }),
        }
    };
    requests.iter().map(interrupt).collect()
}

fn find_call(open: &[&OpenCall], request: &ApprovalRequest) -> Option<usize> {
    let is_alike = |OpenCall { agent, call, .. }: &OpenCall| {
        agent == request.agent() && call.name == request.tool() && call.id == request.call_id()
    };
    // Calls can share an id, and a request's arguments can have been coerced.
    let is_same = |open: &OpenCall| {
        let written = serde_json::from_str::<Value>(&open.call.arguments);
        written.is_ok_and(|written| written == *request.arguments())
    };
    (open.iter().position(|open| is_alike(open) && is_same(open)))
        .or_else(|| open.iter().position(|open| is_alike(open)))
}

pub(super) fn answer(entry: &ResumeEntry) -> Result<ApprovalAnswer, Notice> {
    let id = &entry.interrupt_id;
    if entry.status == ResumeStatus::Cancelled {
        return Ok(ApprovalAnswer::deny(id, ""));
    }
    let fields = entry.payload.as_object();
    let payload = fields.and_then(|fields| Payload::deserialize(fields).ok()).ok_or(Notice {
        code: "invalid_resume",
        message: "An answer's payload must have a boolean `approved`, and may have only `reason` \
                  and `remember` beside it.",
    })?;
    let answer = match payload.approved {
        true => ApprovalAnswer::approve(id),
        false => ApprovalAnswer::deny(id, payload.reason.unwrap_or_default()),
    };
    Ok(match payload.remember {
        Some(scope) => answer.remember(scope),
        None => answer,
    })
}
