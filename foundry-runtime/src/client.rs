//! The [`ChatClient`] seam: one model call, whole or streamed.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use crate::chat::ClientInfo;
use crate::chat::{ChatError, ChatRequest, ChatResponse};
use crate::future::BoxFuture;
use crate::tool::Tool;

/// Makes model calls. Implement it to add a provider.
pub trait ChatClient: Send + Sync + 'static {
    /// Makes one call and returns the whole reply.
    ///
    /// With a `sink`, the reply is also passed to it piece by piece, and no piece twice. Dropping
    /// the future abandons the call.
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>>;

    /// Who answers the calls, for telemetry.
    fn info(&self) -> ClientInfo;

    /// How this client searches the web.
    fn web_search(&self) -> WebSearch {
        WebSearch::Unsupported
    }
}

impl<C: ChatClient + ?Sized> ChatClient for Arc<C> {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        (**self).complete(request, sink)
    }

    fn info(&self) -> ClientInfo {
        (**self).info()
    }

    fn web_search(&self) -> WebSearch {
        (**self).web_search()
    }
}

impl fmt::Debug for dyn ChatClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

/// How a [`ChatClient`] searches the web.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WebSearch {
    /// It cannot.
    Unsupported,
    /// The provider searches when [`ChatRequest::web_search`] is set.
    Hosted,
    /// The agent is given this tool.
    Tool(Arc<dyn Tool>),
}

/// A piece of a reply that is still being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// More of the answer.
    Text(&'a str),
    /// More of the model's visible reasoning.
    Reasoning(&'a str),
}

/// Receives a reply as it is written. Any `Fn(Delta<'_>)` is one.
pub trait DeltaSink: Send + Sync {
    /// Takes the next piece, without blocking.
    fn send(&self, delta: Delta<'_>);

    /// Hears that an attempt failed before any piece, and that another follows after `wait`.
    fn retrying(&self, wait: Duration) {
        let _ = wait;
    }
}

impl<F: Fn(Delta<'_>) + Send + Sync> DeltaSink for F {
    fn send(&self, delta: Delta<'_>) {
        self(delta);
    }
}
