//! What the server takes from a run input: the last message, if it is the user's, and the answers.

use axum::Json;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::content::{Said, Unusable};
use crate::rejection::Rejection;

#[derive(Debug)]
pub(super) struct RunInput {
    pub(super) thread_id: String,
    pub(super) run_id: String,
    pub(super) last: Last,
    pub(super) resume: Vec<ResumeEntry>,
    /// What the client has of the history, if it asks only for the rest.
    pub(super) mark: Option<String>,
}

/// How the client's copy of the conversation ends.
#[derive(Debug)]
pub(super) enum Last {
    Nothing,
    User { id: String, said: Said },
    Other,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResumeEntry {
    pub(super) interrupt_id: String,
    pub(super) status: ResumeStatus,
    #[serde(default)]
    pub(super) payload: Value,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ResumeStatus {
    Resolved,
    Cancelled,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    thread_id: String,
    run_id: String,
    messages: Vec<Box<RawValue>>,
    resume: Option<Vec<ResumeEntry>>,
    forwarded_props: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct ClientMessage {
    #[serde(default)]
    id: String,
    role: String,
    #[serde(default)]
    content: Value,
}

impl RunInput {
    pub(super) fn parse(bytes: &[u8], max_file_bytes: usize) -> Result<Self, Rejection> {
        let Json(body) = Json::<Body>::from_bytes(bytes)
            .map_err(|rejection| Rejection::bad_request(rejection.body_text()))?;
        let last = find_last(&body.messages, max_file_bytes)?;
        Ok(Self {
            thread_id: body.thread_id,
            run_id: body.run_id,
            last,
            resume: body.resume.unwrap_or_default(),
            mark: body.forwarded_props.and_then(|given| find_mark(&given)),
        })
    }
}

/// The rest of `forwardedProps` is other servers' business, and may be anything.
fn find_mark(forwarded: &RawValue) -> Option<String> {
    let forwarded: Value = serde_json::from_str(forwarded.get()).ok()?;
    Some(forwarded.pointer("/foundry/mark")?.as_str()?.to_owned())
}

fn find_last(messages: &[Box<RawValue>], max_file_bytes: usize) -> Result<Last, Unusable> {
    for raw in messages.iter().rev() {
        let ClientMessage { id, role, content } = serde_json::from_str(raw.get())?;
        match role.as_str() {
            "user" => {
                return Said::parse(content, max_file_bytes).map(|said| Last::User { id, said });
            }
            "assistant" | "tool" => return Ok(Last::Other),
            // System, developer, activity and reasoning messages are nobody's turn.
            _ => {}
        }
    }
    Ok(Last::Nothing)
}
