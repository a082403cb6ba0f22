//! Why a call failed, worked out from what the server sent.

use serde_json::Value;

use crate::chat::{ChatError, ChatErrorKind as Kind};

/// The most of a server's message that is quoted.
const QUOTED_CHARS: usize = 1000;
/// Shorter keys are placeholders such as `none`, and hiding them would garble messages.
const SHORTEST_SECRET: usize = 8;

// Codes and phrases, in lower case, that say more than the status does.
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit_exceeded",
    "spend_limit_reached",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "you have reached your specified",
];
const AUTH: &[&str] = &[
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "incorrect api key",
    "api key not valid",
    "pass a valid api key",
];
const CONTEXT_LENGTH: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "model_max_prompt_tokens_exceeded",
    "maximum context length",
    "maximum context limit",
    "maximum prompt length",
    "exceeded max context length",
    "exceeded model token limit",
    "exceeds the context window",
    "exceeds the available context",
    "exceed context limit",
    "context window exceeds limit",
    "greater than the context length",
    "longer than the model's context length",
    "input is too long",
    "input tokens exceed the configured limit",
    "prompt is too long",
    "prompt too long",
    "exceeds the maximum number of tokens",
    "reduce the length of the messages",
];
const REFUSAL: &[&str] = &[
    "content_filter",
    "policy_violation",
    "bio_policy",
    "cyber_policy",
    "invalid_prompt",
];
/// In the code of an error that has no status, these mean that the request itself is at fault.
const BAD_REQUEST: &[&str] = &[
    "image",
    "mismatch",
    "too_large",
    "unsupported",
    "bad_request",
    "badrequest",
];

pub(crate) fn cut_short() -> ChatError {
    ChatError::new(Kind::Connection, "the reply stopped before it was complete")
}

/// A document that is not what the protocol describes.
pub(crate) fn malformed(problem: impl std::fmt::Display, document: &str) -> ChatError {
    ChatError::new(
        Kind::Protocol,
        format!("cannot read the reply ({problem}): {document}"),
    )
}

/// Parses a document of a successful response, which may still hold an error.
pub(crate) fn parse(document: &str) -> Result<Value, ChatError> {
    let value: Value = serde_json::from_str(document).map_err(|e| malformed(e, document))?;
    match value.get("error") {
        Some(error @ (Value::Object(_) | Value::String(_))) if error != "" => Err(reported(error)),
        _ if value["type"] == "error" || value["object"] == "error" => Err(reported(&value)),
        _ if value.is_object() => Ok(value),
        _ => Err(malformed("not an object", document)),
    }
}

/// A response whose status is not a success.
pub(crate) fn from_status(status: u16, body: &str) -> ChatError {
    let json = serde_json::from_str(body).unwrap_or(Value::Null);
    let message = message_in(&json).unwrap_or_else(|| without_markup(body));
    ChatError {
        status: Some(status),
        ..ChatError::new(classify(status, body), message)
    }
}

/// An error object inside a response whose status was a success.
pub(crate) fn reported(error: &Value) -> ChatError {
    let text = error.to_string();
    let status = implied_status(error, &text);
    ChatError::new(classify(status, &text), message_in(error).unwrap_or(&text))
}

/// The status that `error` would have come with, had the response not started already.
fn implied_status(error: &Value, text: &str) -> u16 {
    let stated = ["code", "status", "status_code"].iter().find_map(|key| {
        let field = &error[key];
        let number = field.as_u64().or_else(|| field.as_str()?.parse().ok())?;
        u16::try_from(number)
            .ok()
            .filter(|n| (400..600).contains(n))
    });
    let labels = ["code", "type"].map(|key| error[key].as_str().unwrap_or_default());
    let labels = labels.join(" ").to_ascii_lowercase();
    match stated {
        Some(status) => status,
        None if text.contains("rate_limit") || text.contains("too_many_requests") => 429,
        None if text.contains("invalid_") || text.contains("not_found") => 400,
        None if labels.contains("timeout") => 408,
        None if labels.contains("server_error") => 500,
        None if BAD_REQUEST.iter().any(|word| labels.contains(word)) => 400,
        None => 500,
    }
}

/// A server's message on one line of bounded length. Servers quote the keys that they reject, so
/// `secrets` are taken out.
pub(crate) fn quote<'a>(message: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    let secrets = secrets.filter(|secret| secret.len() >= SHORTEST_SECRET);
    let message = secrets.fold(message.to_owned(), |text, secret| {
        text.replace(secret, "[hidden]")
    });
    let words = message.split(|c: char| c.is_whitespace() || c.is_control());
    let words = words.filter(|word| !word.is_empty()).take(QUOTED_CHARS);
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(QUOTED_CHARS) {
        line.replace_range(end.., "…");
    }
    line
}

fn classify(status: u16, body: &str) -> Kind {
    let body = body.to_ascii_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match status {
        _ if status == 402 || mentions(QUOTA) => Kind::Quota,
        429 => Kind::RateLimit,
        401 | 403 => Kind::Auth,
        408 => Kind::Timeout,
        _ if mentions(CONTEXT_LENGTH) => Kind::ContextLength,
        _ if mentions(AUTH) => Kind::Auth,
        _ if mentions(REFUSAL) => Kind::Refusal,
        // A 409 is a lock that timed out, and the providers' own clients send the request again.
        409 | 500.. => Kind::Server,
        _ => Kind::InvalidRequest,
    }
}

fn message_in(error: &Value) -> Option<&str> {
    match error {
        Value::String(text) => Some(text.as_str()).filter(|text| !text.is_empty()),
        Value::Array(errors) => errors.iter().find_map(message_in),
        _ => ["message", "error", "detail"]
            .iter()
            .find_map(|key| message_in(error.get(key)?)),
    }
}

/// The title of a gateway's HTML error page, or any other body as it is.
fn without_markup(body: &str) -> &str {
    let title = body
        .split_once("<title>")
        .and_then(|(_, rest)| rest.split_once("</title>"));
    title.map_or(body, |(title, _)| title)
}
