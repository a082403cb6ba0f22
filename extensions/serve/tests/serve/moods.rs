//! What the tests of endings, unfinished replies and retries host.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use foundry_runtime::middleware::Retry;
use foundry_runtime::{
    Agent, AgentOptions, BoxFuture, ChatClient, ChatError, ChatErrorKind, ChatRequest,
    ChatResponse, ClientInfo, Delta, DeltaSink, FinishReason, KeywordTerminationCondition, Message,
    Workflow,
};

use crate::runners::{Shop, agent};

pub(crate) const HALF: &str = "Once upon a";

/// Goes wrong in the way that its `mood` names, or else the user's message.
#[derive(Default)]
struct Moody {
    mood: Option<&'static str>,
    has_stumbled: AtomicBool,
}

impl ChatClient for Moody {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            let said = request.last_user_text();
            let (text, finish_reason) = match self.mood.unwrap_or(&said) {
                "empty" => ("", FinishReason::Stop),
                "long" => (HALF, FinishReason::Length),
                "rude" => (HALF, FinishReason::ContentFilter),
                "silent" => pending().await,
                "fail" => Err(ChatError::new(ChatErrorKind::InvalidRequest, "no"))?,
                "flaky" if !self.has_stumbled.fetch_xor(true, Ordering::SeqCst) => {
                    let mut error = ChatError::new(ChatErrorKind::RateLimit, "later");
                    error.retry_after = Some(Duration::from_millis(1500));
                    Err(error)?
                }
                mood @ ("ramble" | "break") => {
                    sink.unwrap().send(Delta::Text(HALF));
                    if mood == "ramble" {
                        pending::<()>().await;
                    }
                    Err(ChatError::new(ChatErrorKind::Connection, "reset"))?
                }
                _ => ("Fine.", FinishReason::Stop),
            };
            let mut response = ChatResponse::new(Message::assistant(text));
            response.finish_reason = finish_reason;
            Ok(response)
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("test", "moody")
    }
}

pub(crate) fn moody(mood: Option<&'static str>) -> Agent {
    let model = Moody {
        mood,
        ..Moody::default()
    };
    agent(model, AgentOptions::new("moody").middleware(Retry::new(2)))
}

/// `clerk` does as it is told, and then `moody` fails, so that `filer` never runs.
pub(crate) fn doomed(shop: &Shop) -> Workflow {
    let members = [
        shop.agent("clerk"),
        moody(Some("fail")),
        Shop::speaker("filer"),
    ];
    Workflow::sequence("doomed", members).unwrap()
}

/// `ada` finishes before `moody` begins.
pub(crate) fn story() -> Workflow {
    Workflow::sequence("story", [Shop::speaker("ada"), moody(None)]).unwrap()
}

/// `clerk` repeats the user, and so ends it if the user says `APPROVED`.
pub(crate) fn review(shop: &Shop) -> Workflow {
    let chat = Workflow::group_chat("review", [Shop::speaker("ada"), shop.agent("clerk")]).unwrap();
    (chat.max_iterations(2)).terminate_when(KeywordTerminationCondition::new("APPROVED"))
}
