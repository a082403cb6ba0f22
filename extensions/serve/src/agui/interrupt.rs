//! Approval requests and questions as the protocol's interrupts.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foundry_runtime::{ApprovalRequest, Question, RunResult, Stage};
use serde::Serialize;
use serde_json::{Value, json};

use super::correction;
use super::event::Round;
use super::shown::OpenCall;

/// The end of the year 9999, past which ISO 8601 has no plain form.
const LATEST_TIME: Duration = Duration::from_secs(253_402_300_799);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Interrupt {
    pub(super) id: String,
    reason: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_call_id: Option<String>,
    response_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<String>,
    metadata: Value,
    #[serde(skip)]
    pub(super) asked: Asked,
}

#[derive(Debug)]
pub(super) enum Asked {
    Approval(ApprovalRequest),
    Question(Question),
}

/// What a client needs to put a request to its user.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Details<'a> {
    agent: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a Value>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    editable: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    exposed_by: Option<&'a str>,
    /// The member of the hosted runner that waits. It is not the agent of a nested run's call.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a str>,
    #[serde(flatten)]
    round: Option<Round>,
    made_at: String,
}

pub(super) fn interrupts(run: &RunResult, open: &[OpenCall]) -> Vec<Interrupt> {
    let mut open: Vec<_> = open.iter().collect();
    let mut askers = HashMap::new();
    for stage in run.stages() {
        let approvals = stage.pending_approvals.iter().map(ApprovalRequest::id);
        let questions = stage.pending_questions.iter().map(Question::id);
        askers.extend(approvals.chain(questions).map(|id| (id, stage)));
    }
    let approvals = run.pending_approvals().iter().map(|request| {
        let stage = askers.get(request.id()).copied();
        // A nested agent's call is in no message that the client has.
        let call = stage.and_then(|stage| find_call(&open, request, stage));
        of_approval(request, stage, call.map(|at| open.remove(at).id.clone()))
    });
    let questions = (run.pending_questions().iter())
        .map(|question| of_question(question, askers.get(question.id()).copied()));
    approvals.chain(questions).collect()
}

fn of_approval(
    request: &ApprovalRequest,
    stage: Option<&Stage>,
    tool_call_id: Option<String>,
) -> Interrupt {
    let (agent, tool, arguments) = (request.agent(), request.tool(), request.arguments());
    let foundry = Details {
        agent,
        tool: Some(tool),
        arguments: Some(arguments),
        editable: correction::editable(request),
        exposed_by: request.exposed_by(),
        node: stage.map(|stage| stage.name.as_str()),
        round: stage.map(Round::of),
        made_at: iso_8601(request.made_at()),
    };
    let warn = |source| format!(" It has read untrusted text from {source}.");
    let warning = request.exposed_by().map(warn).unwrap_or_default();
    Interrupt {
        id: request.id().to_owned(),
        reason: match tool_call_id {
            Some(_) => "tool_call",
            None => "confirmation",
        },
        message: format!("Let {agent} call {tool} with {arguments}?{warning}"),
        tool_call_id,
        response_schema: approval_schema(request),
        expires_at: request.expires_at().map(iso_8601),
        metadata: json!({ "foundry": foundry }),
        asked: Asked::Approval(request.clone()),
    }
}

fn of_question(question: &Question, stage: Option<&Stage>) -> Interrupt {
    let foundry = Details {
        agent: question.agent(),
        tool: question.tool(),
        arguments: None,
        editable: &[],
        exposed_by: None,
        node: stage.map(|stage| stage.name.as_str()),
        round: stage.map(Round::of),
        made_at: iso_8601(question.made_at()),
    };
    Interrupt {
        id: question.id().to_owned(),
        reason: "input_required",
        message: question.text().to_owned(),
        tool_call_id: None,
        // Clients refuse a schema that is not an object.
        response_schema: match question.schema() {
            schema @ Value::Object(_) => schema.clone(),
            Value::Bool(false) => json!({ "not": {} }),
            _ => json!({}),
        },
        expires_at: question.expires_at().map(iso_8601),
        metadata: json!({ "foundry": foundry }),
        asked: Asked::Question(question.clone()),
    }
}

fn approval_schema(request: &ApprovalRequest) -> Value {
    let mut schema = json!({
        "type": "object",
        "properties": {
            "approved": { "type": "boolean" },
            "reason": { "type": "string", "description": "Why not. The model is told." },
            "remember": { "type": "string", "enum": ["tool", "exact_arguments"] },
        },
        "required": ["approved"],
        "additionalProperties": false,
    });
    correction::offer(request, &mut schema);
    schema
}

fn iso_8601(time: SystemTime) -> String {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    humantime::format_rfc3339_millis(UNIX_EPOCH + since_epoch.min(LATEST_TIME)).to_string()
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
