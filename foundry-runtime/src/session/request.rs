//! What a paused run asks of the host: an approval, or the answer to a question.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ApprovalAnswer;
use super::record::{Timestamp, now, system_time};
use crate::message::{Source, ToolCall};
use crate::random;
use crate::spec::ToolSpec;

/// A tool call that waits for the host's answer.
// A question travels and is stored in this form too, and reaches the host as a `Question`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    id: String,
    agent: String,
    tool: String,
    call_id: String,
    arguments: Value,
    /// It is 0 in a record from before it was kept, until that record is read.
    #[serde(default)]
    pub(super) made_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expires_at: Option<Timestamp>,
    /// The schema of the tool's arguments, or of the question's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<Arc<Value>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    editable: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exposed_by: Option<Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    question: Option<String>,
}

impl ApprovalRequest {
    pub(crate) fn new(
        agent: &str,
        call: &ToolCall,
        spec: Option<&ToolSpec>,
        arguments: Value,
        exposed_by: Option<Source>,
    ) -> Self {
        Self {
            call_id: call.id.clone(),
            arguments,
            schema: spec.map(|spec| Arc::new(spec.parameters.clone())),
            editable: spec.map(|spec| spec.editable.clone()).unwrap_or_default(),
            exposed_by,
            ..Self::blank(agent, &call.name)
        }
    }

    /// `tool` is empty for a step's question.
    pub(crate) fn question(agent: &str, tool: &str, text: String, schema: Value) -> Self {
        Self {
            schema: Some(Arc::new(schema)),
            question: Some(text),
            ..Self::blank(agent, tool)
        }
    }

    fn blank(agent: &str, tool: &str) -> Self {
        Self {
            id: random::id(),
            agent: agent.to_owned(),
            tool: tool.to_owned(),
            call_id: String::new(),
            arguments: Value::Null,
            made_at: now(),
            expires_at: None,
            schema: None,
            editable: Vec::new(),
            exposed_by: None,
            question: None,
        }
    }

    pub(crate) fn expiring_in(self, time: Option<Duration>) -> Self {
        let micros = |time: Duration| time.as_micros().try_into().unwrap_or(u64::MAX);
        Self {
            expires_at: time.map(|time| self.made_at.saturating_add(micros(time))),
            ..self
        }
    }

    /// The same request, as the session above asks it.
    pub(crate) fn forwarded(&self) -> Self {
        Self {
            id: random::id(),
            ..self.clone()
        }
    }

    pub(crate) fn question_text(&self) -> Option<&str> {
        self.question.as_deref()
    }

    pub(crate) fn as_question(&self) -> Option<Question> {
        self.question.is_some().then(|| Question(self.clone()))
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now())
    }

    /// Identifies this request and no other.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The agent that made the call.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The tool's published name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The provider's id for the call, which other calls may share.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The arguments that the tool will get, unless they are [corrected](Self::approve_with).
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The JSON Schema of the arguments. A call of an unknown tool has none.
    pub fn parameters(&self) -> Option<&Value> {
        self.schema.as_deref()
    }

    /// The parameters that the tool lets a server's users correct.
    pub fn editable(&self) -> &[String] {
        &self.editable
    }

    /// The source of the untrusted text that the agent had read when it made the call, if any.
    pub fn exposed_by(&self) -> Option<&str> {
        self.exposed_by.as_deref()
    }

    /// When it was made.
    pub fn made_at(&self) -> SystemTime {
        system_time(self.made_at)
    }

    /// When it is denied, unless it has been answered.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.expires_at.map(system_time)
    }

    /// The answer that lets the call run.
    pub fn approve(&self) -> ApprovalAnswer {
        ApprovalAnswer::approve(&self.id)
    }

    /// The answer that lets the tool run with these arguments, all of them, in place of the model's.
    /// The session refuses it if they do not fit the tool's schema.
    pub fn approve_with(&self, arguments: impl Serialize) -> ApprovalAnswer {
        ApprovalAnswer::approve_with(&self.id, arguments)
    }

    /// The answer that refuses the call. The model is told the reason.
    pub fn deny(&self, reason: impl Into<String>) -> ApprovalAnswer {
        ApprovalAnswer::deny(&self.id, reason)
    }
}

/// What a tool or step has [asked](crate::ToolContext::ask), and waits for the host to answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Question(pub(crate) ApprovalRequest);

impl Question {
    /// Identifies this question and no other.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// The agent whose tool asks, or the step that does.
    pub fn agent(&self) -> &str {
        self.0.agent()
    }

    /// The tool that asks, unless a step does.
    pub fn tool(&self) -> Option<&str> {
        Some(self.0.tool()).filter(|tool| !tool.is_empty())
    }

    /// The question itself.
    pub fn text(&self) -> &str {
        self.0.question_text().unwrap_or_default()
    }

    /// The JSON Schema of its answer.
    pub fn schema(&self) -> &Value {
        self.0.parameters().unwrap_or(&Value::Bool(true))
    }

    /// When it was asked.
    pub fn made_at(&self) -> SystemTime {
        self.0.made_at()
    }

    /// When it fails, unless it has been answered.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.expires_at()
    }

    /// The answer that gives `value`. The session refuses it if that does not fit the schema.
    pub fn answer(&self, value: impl Serialize) -> ApprovalAnswer {
        ApprovalAnswer::answer_with(self.id(), value)
    }

    /// The answer that gives no value. The tool gets an error with this reason.
    pub fn decline(&self, reason: impl Into<String>) -> ApprovalAnswer {
        self.0.deny(reason)
    }
}

/// The requests that the host can still answer, as approvals and questions.
pub(super) fn for_host<'a>(
    unanswered: impl IntoIterator<Item = &'a ApprovalRequest>,
) -> (Vec<ApprovalRequest>, Vec<Question>) {
    let (mut approvals, mut questions) = (Vec::new(), Vec::new());
    for request in unanswered
        .into_iter()
        .filter(|request| !request.has_expired())
    {
        match request.as_question() {
            Some(question) => questions.push(question),
            None => approvals.push(request.clone()),
        }
    }
    (approvals, questions)
}
