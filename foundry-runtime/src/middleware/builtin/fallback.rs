use std::sync::Arc;

use crate::chat::{ChatClient, ChatErrorKind, ChatResponse};
use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::middleware::{Layer, Middleware, ModelCall, NextModelCall};
use crate::turn::Turn;

/// Turns to other clients, in order, when the agent's own cannot answer.
///
/// That is a transient failure, spent credit, a broken reply or a request too long for the model.
/// A refusal or a wrong setting is not hidden this way, nor a call that has streamed text.
#[derive(Clone, Debug)]
pub struct Fallback(Vec<Arc<dyn ChatClient>>);

impl Fallback {
    /// Falls back to `client`.
    pub fn new(client: impl ChatClient) -> Self {
        Self(Vec::new()).or(client)
    }

    /// Falls back to `client` after those before it.
    #[must_use]
    pub fn or(mut self, client: impl ChatClient) -> Self {
        self.0.push(Arc::new(client));
        self
    }
}

fn another_may_answer(error: &Error) -> bool {
    use ChatErrorKind::{ContextLength, Protocol, Quota};
    matches!(error.kind(), ErrorKind::Chat(error)
        if error.is_transient() || matches!(error.kind, Quota | Protocol | ContextLength))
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
        _: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        Box::pin(async move {
            let mut ended = next.run(call.clone()).await;
            for client in &self.0 {
                if next.has_streamed() || !ended.as_ref().is_err_and(another_may_answer) {
                    break;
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
