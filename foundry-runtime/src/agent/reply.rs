//! What a reply must pass before it is recorded.

use super::Definition;
use crate::chat::{ChatError, ChatErrorKind, ChatResponse, FinishReason};
use crate::error::{Error, ErrorKind};
use crate::message::Message;
use crate::turn::Turn;

/// Lets middleware refuse any reply but a bare call of tools: any text can end up as the answer.
pub(super) async fn check_with_middleware(
    agent: &Definition,
    turn: &Turn,
    reply: &Message,
) -> Result<(), Error> {
    let is_bare_call = || reply.tool_calls().next().is_some() && reply.text().is_empty();
    if agent.middleware.active().is_empty() || is_bare_call() {
        return Ok(());
    }
    for middleware in agent.middleware.active() {
        let check = middleware.check_answer(turn, reply).await?;
        if let Some((by, reason)) = check.refusal(&**middleware, turn.redaction()) {
            let agent = agent.name.clone();
            return Err(ErrorKind::AnswerRefused { by, agent, reason }.into());
        }
    }
    Ok(())
}

/// Refuses a reply that was stopped before any text or call, which would pass for an empty answer.
pub(super) fn check_says_something(agent: &str, response: &ChatResponse) -> Result<(), ChatError> {
    let (kind, cause) = match response.finish_reason {
        FinishReason::Length => (
            ChatErrorKind::ContextLength,
            "it reached its token limit first, perhaps in reasoning; raise `max_output_tokens`",
        ),
        FinishReason::ContentFilter => (
            ChatErrorKind::Refusal,
            "the provider's content filter stopped it",
        ),
        _ => return Ok(()),
    };
    let message = &response.message;
    if message.tool_calls().next().is_some() || !message.text().trim().is_empty() {
        return Ok(());
    }
    Err(ChatError::new(
        kind,
        format!("the model gave `{agent}` an empty reply: {cause}"),
    ))
}
