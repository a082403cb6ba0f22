//! The [`Tool`] seam: something that a model can call.

mod arguments;
mod ask;
mod context;
mod error;
mod files;
mod function;
mod given;
mod retry;

use std::fmt;
use std::sync::Arc;

pub use ask::Ask;
pub use context::ToolContext;
pub use error::ToolError;
pub use function::FunctionTool;
pub use given::Given;
use serde_json::Value;

pub(crate) use self::arguments::parse_arguments;
pub(crate) use self::retry::with_retries;
use crate::future::BoxFuture;
use crate::panics;
use crate::spec::ToolSpec;

/// Something that a model can call. Generated, closure and MCP tools look the same to an agent.
pub trait Tool: Send + Sync + 'static {
    /// What the model is told.
    fn spec(&self) -> &ToolSpec;

    /// Does the work. `arguments` is an object, already coerced towards the schema but not checked
    /// against it. To call a tool yourself, use `invoke` on a `dyn Tool`.
    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>>;
}

impl dyn Tool {
    /// Calls the tool as an agent does: the arguments are coerced, and a panic becomes an error.
    /// Approval is the caller's to see to.
    ///
    /// # Errors
    /// The tool's own, or one that names an argument that does not fit.
    pub async fn invoke(
        &self,
        arguments: Value,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let arguments = arguments::prepare(arguments, &self.spec().parameters)?;
        self.call_caught(arguments, context).await
    }

    pub(crate) async fn call_caught(
        &self,
        arguments: Value,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let called = panics::catch(async { self.call(arguments, context).await }).await;
        called.unwrap_or_else(|message| Err(ToolError::internal(format!("panicked: {message}"))))
    }
}

impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> &ToolSpec {
        (**self).spec()
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        (**self).call(arguments, context)
    }
}

impl fmt::Debug for dyn Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.spec().name).finish()
    }
}

/// A tool with its spec in the form that requests share, so that no call copies a schema.
#[derive(Clone, Debug)]
pub(crate) struct OfferedTool {
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) tool: Arc<dyn Tool>,
}

impl OfferedTool {
    pub(crate) fn new(tool: Arc<dyn Tool>) -> Self {
        Self {
            spec: Arc::new(tool.spec().clone()),
            tool,
        }
    }
}

/// A tool's or step's result as a model reads it.
pub(crate) fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
