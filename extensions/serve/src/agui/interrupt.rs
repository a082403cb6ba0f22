//! Approval requests as the protocol's interrupts, and its resume entries as their answers.

use std::collections::HashMap;

use foundry_runtime::{ApprovalAnswer, ApprovalRequest, Remember, RunResult, Stage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::event::Round;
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

/// What a client needs to put a request to its user.
#[derive(Debug, Serialize)]
struct Question {
    agent: String,
    tool: String,
    arguments: Value,
    /// The member of the hosted runner that waits. It is not the agent of a nested run's call.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<String>,
    #[serde(flatten)]
    round: Option<Round>,
}

pub(super) fn interrupts(run: &RunResult, open: &[OpenCall]) -> Vec<Interrupt> {
    let mut open: Vec<_> = open.iter().collect();
    let mut askers = HashMap::new();
    for stage in run.stages() {
        askers.extend(
            stage
                .pending_approvals
                .iter()
                .map(|request| (request.id(), stage)),
        );
    }
    let interrupt = |request: &ApprovalRequest| {
        let (agent, tool, arguments) = (request.agent(), request.tool(), request.arguments());
        let stage = askers.get(request.id()).copied();
        // A nested agent's call is in no message that the client has.
        let call = stage.and_then(|stage| find_call(&open, request, stage));
        let tool_call_id = call.map(|at| open.remove(at).id.clone());
        let foundry = Question {
            agent: agent.to_owned(),
            tool: tool.to_owned(),
            arguments: arguments.clone(),
            node: stage.map(|stage| stage.name.clone()),
            round: stage.map(Round::of),
        };
        Interrupt {
            id: request.id().to_owned(),
            reason: match tool_call_id {
                Some(_) => "tool_call",
                None => "confirmation",
            },
            message: format!("Let {agent} call {tool} with {arguments}?"),
            tool_call_id,
            response_schema: payload_schema(),
            metadata: json!({ "foundry": foundry }),
        }
    };
    run.pending_approvals().iter().map(interrupt).collect()
}

fn find_call(open: &[&OpenCall], request: &ApprovalRequest, stage: &Stage) -> Option<usize> {
    let is_alike = |OpenCall { author, call, .. }: &OpenCall| {
        (author.round, &author.agent) == (Round::of(stage), &stage.name)
            && author.agent == request.agent()
            && call.name == request.tool()
            && call.id == request.call_id()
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
