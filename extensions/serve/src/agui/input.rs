//! What the server takes from a run input: the last message, if it is the user's, and the answers.

use axum::Json;
use foundry_runtime::{Image, Message, Part, Role};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Rejection;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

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
    User { id: String, message: Message },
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

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ClientPart {
    Text { text: String },
    Image { source: Source },
}

/// An address is left out: a model server on the host's network would fetch it for the client.
#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Source {
    Data { value: String, mime_type: String },
}

impl RunInput {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Rejection> {
        let Json(body) = Json::<Body>::from_bytes(bytes)
            .map_err(|rejection| Rejection::bad_request(rejection.body_text()))?;
        let last = find_last(&body.messages).map_err(|cause| {
            Rejection::bad_request(format!("The last message cannot be used: {cause}."))
        })?;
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

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("it is empty")]
    Empty,
    #[error("an image must be PNG, JPEG, GIF or WebP")]
    ImageType,
}

fn find_last(messages: &[Box<RawValue>]) -> Result<Last, Unusable> {
    for raw in messages.iter().rev() {
        let ClientMessage { id, role, content } = serde_json::from_str(raw.get())?;
        match role.as_str() {
            "user" => return user_message(content).map(|message| Last::User { id, message }),
            "assistant" | "tool" => return Ok(Last::Other),
            // System, developer, activity and reasoning messages are nobody's turn.
            _ => {}
        }
    }
    Ok(Last::Nothing)
}

fn user_message(content: Value) -> Result<Message, Unusable> {
    let given = match content {
        Value::String(text) => vec![ClientPart::Text { text }],
        Value::Null => Vec::new(),
        parts => serde_json::from_value(parts)?,
    };
    let mut parts = Vec::new();
    for part in given {
        match part {
            ClientPart::Text { text } if text.trim().is_empty() => {}
            ClientPart::Text { text } => parts.push(Part::Text(text)),
            ClientPart::Image { source } => parts.push(Part::Image(image(source)?)),
        }
    }
    if parts.is_empty() {
        return Err(Unusable::Empty);
    }
    Ok(Message::new(Role::User, parts))
}

fn image(Source::Data { value, mime_type }: Source) -> Result<Image, Unusable> {
    if !IMAGE_TYPES.contains(&mime_type.as_str()) {
        return Err(Unusable::ImageType);
    }
    Ok(Image::Base64 {
        media_type: mime_type,
        data: value,
    })
}
