use std::time::Duration;

use crate::chat::{ChatError, ChatErrorKind, ChatResponse};
use crate::error::Error;
use crate::future::BoxFuture;
use crate::middleware::{
    Layer, Middleware, ModelCall, NextModelCall, NextToolCall, ToolInvocation,
};
use crate::tool::{ToolContext, ToolError};
use crate::turn::Turn;

/// Bounds each attempt at a model call, each tool call, or both.
#[derive(Clone, Debug, Default)]
pub struct Timeout {
    model_call: Option<Duration>,
    tool_call: Option<Duration>,
}

impl Timeout {
    /// Bounds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A model call that takes longer fails, and may be retried.
    #[must_use]
    pub fn model_call(self, limit: Duration) -> Self {
        Self {
            model_call: Some(limit),
            ..self
        }
    }

    /// A tool call that takes longer is dropped, and the model is told.
    #[must_use]
    pub fn tool_call(self, limit: Duration) -> Self {
        Self {
            tool_call: Some(limit),
            ..self
        }
    }
}

impl Middleware for Timeout {
    fn name(&self) -> Option<&str> {
        Some("timeout")
    }

    fn layer(&self) -> Layer {
        Layer::Timeout
    }

    fn around_model_call<'a>(
        &'a self,
        _: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        let Some(limit) = self.model_call else {
            return next.run(call);
        };
        Box::pin(async move {
            tokio::time::timeout(limit, next.run(call))
                .await
                .unwrap_or_else(|_| {
                    let message = format!("the model did not finish its reply within {limit:?}");
                    Err(ChatError::new(ChatErrorKind::Timeout, message).into())
                })
        })
    }

    fn around_tool_call<'a>(
        &'a self,
        _: &'a ToolContext,
        call: ToolInvocation,
        next: NextToolCall<'a>,
    ) -> BoxFuture<'a, Result<serde_json::Value, ToolError>> {
        let Some(limit) = self.tool_call else {
            return next.run(call);
        };
        Box::pin(async move {
            tokio::time::timeout(limit, next.run(call)).await.unwrap_or_else(|_| {
                Err(ToolError::new(format!(
                    "The call did not finish within {limit:?}. It may or may not have taken effect."
                )))
            })
        })
    }
}
