use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::future::BoxFuture;
use crate::middleware::{Layer, Middleware, NextToolCall, ToolInvocation};
use crate::tool::{ToolContext, ToolError, into_text};

type Map = dyn Fn(&str, Value) -> Value + Send + Sync;

/// Changes tools' results before they are stored or sent: first by your functions, then by size.
#[derive(Clone, Default)]
pub struct ToolResults {
    maps: Vec<Arc<Map>>,
    max_bytes: Option<usize>,
}

impl ToolResults {
    /// Changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes each result, with its tool's name, through `map`: to redact it, say.
    #[must_use]
    pub fn map(mut self, map: impl Fn(&str, Value) -> Value + Send + Sync + 'static) -> Self {
        self.maps.push(Arc::new(map));
        self
    }

    /// Keeps only the start and end of a longer result, with a note of how much was left out.
    #[must_use]
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self {
            max_bytes: Some(bytes),
            ..self
        }
    }
}

fn shorten(value: Value, max_bytes: usize) -> Value {
    let text = into_text(value.clone());
    if text.len() <= max_bytes {
        return value;
    }
    let head = text.floor_char_boundary(max_bytes - max_bytes / 4);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 4);
    format!(
        "{}\n[{} bytes left out]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
    .into()
}

impl Middleware for ToolResults {
    fn layer(&self) -> Layer {
        Layer::Results
    }

    fn name(&self) -> Option<&str> {
        Some("tool_results")
    }

    fn around_tool_call<'a>(
        &'a self,
        _: &'a ToolContext,
        call: ToolInvocation,
        next: NextToolCall<'a>,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(async move {
            let tool = Arc::clone(&call.tool);
            let result = next.run(call).await?;
            let result = self
                .maps
                .iter()
                .fold(result, |result, map| map(&tool.spec().name, result));
            Ok(self.max_bytes.into_iter().fold(result, shorten))
        })
    }
}

impl fmt::Debug for ToolResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolResults")
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}
