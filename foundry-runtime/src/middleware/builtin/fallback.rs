use std::sync::Arc;
use std::time::Duration;

use crate::chat::{ChatErrorKind, ChatResponse, FinishReason};
use crate::client::ChatClient;
use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::middleware::{Layer, Middleware, ModelCall, NextModelCall};
use crate::turn::{EventKind, Turn};

/// Turns to other clients, in order, when the agent's own cannot answer.
///
/// That is a transient failure, spent credit, a broken reply or a request too long for the model.
/// A refusal or a wrong setting is not hidden this way, nor a call that has streamed text.
#[derive(Clone, Debug)]
pub struct Fallback {
    clients: Vec<Arc<dyn ChatClient>>,
    on_invalid_output: bool,
}

impl Fallback {
    /// Falls back to `client`.
    pub fn new(client: impl ChatClient) -> Self {
        Self {
            clients: vec![Arc::new(client)],
            on_invalid_output: false,
        }
    }

    /// Falls back to `client` after those before it.
    #[must_use]
    pub fn or(mut self, client: impl ChatClient) -> Self {
        self.clients.push(Arc::new(client));
        self
    }

    /// Also falls back when a typed answer is still invalid after its repair. On a stream, the
    /// other client's reply follows the invalid one, as the repair follows the first.
    #[must_use]
    pub fn on_invalid_output(mut self) -> Self {
        self.on_invalid_output = true;
        self
    }

    fn is_invalid_answer(&self, call: &ModelCall, response: &ChatResponse) -> bool {
        let output = call
            .last_try_for
            .as_ref()
            .filter(|_| self.on_invalid_output);
        response.message.tool_calls().next().is_none()
            && response.finish_reason != FinishReason::Paused
            && output.is_some_and(|output| (output.check)(&response.message.text()).is_err())
    }
}

fn another_may_answer(error: &Error) -> bool {
    use ChatErrorKind::{Connection, ContextLength, Protocol, Quota, RateLimit, Server, Timeout};
    // Not only what is transient: a server that asks not to be retried says nothing of others.
    matches!(error.kind(), ErrorKind::Chat(error) if error.is_transient() || matches!(
        error.kind,
        RateLimit | Server | Connection | Timeout | Quota | Protocol | ContextLength
    ))
}

impl Middleware for Fallback {
    fn name(&self) -> Option<&str> {
        Some("fallback")
    }

    fn layer(&self) -> Layer {
        Layer::Fallback
    }

    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        Box::pin(async move {
            let mut ended = next.run(call.clone()).await;
            for client in &self.clients {
                match &ended {
                    Ok(response) if self.is_invalid_answer(&call, response) => {
                        next.forget_streamed()
                    }
                    Err(error) if !next.has_streamed() && another_may_answer(error) => {
                        let wait = Duration::ZERO;
                        turn.emit(|| EventKind::ModelCallRetried { wait });
                    }
                    _ => break,
                }
                tracing::warn!(
                    model = client.info().model,
                    "falling back to another client"
                );
                ended = next
                    .run(ModelCall {
                        client: Arc::clone(client),
                        ..call.clone()
                    })
                    .await;
            }
            ended
        })
    }
}
