use std::sync::Arc;

use serde_json::Value;

use super::Middleware;
use crate::future::BoxFuture;
use crate::tool::{Tool, ToolContext, ToolError, with_retries};

/// A tool call on its way to the tool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolInvocation {
    /// The tool that will run.
    pub tool: Arc<dyn Tool>,
    /// The provider's id for the call.
    pub call_id: String,
    /// The arguments, coerced.
    pub arguments: Value,
}

/// The rest of the way to the tool.
#[derive(Clone, Copy, Debug)]
pub struct NextToolCall<'a> {
    pub(crate) context: &'a ToolContext,
    pub(crate) rest: &'a [Arc<dyn Middleware>],
}

impl<'a> NextToolCall<'a> {
    /// Passes the call on.
    pub fn run(self, call: ToolInvocation) -> BoxFuture<'a, Result<Value, ToolError>> {
        match self.rest.split_first() {
            Some((first, rest)) => {
                first.around_tool_call(self.context, call, Self { rest, ..self })
            }
            None => Box::pin(async move {
                let (call, spec) = (&call, call.tool.spec());
                if spec.is_untrusted() {
                    self.context.expose(spec.name.as_str());
                }
                let attempt = |context: ToolContext| async move {
                    let mut result = call
                        .tool
                        .call_caught(call.arguments.clone(), &context)
                        .await?;
                    context.attach_from(&mut result);
                    Ok(result)
                };
                self.context
                    .redacted(with_retries(self.context, attempt).await)
            }),
        }
    }
}

impl ToolContext {
    pub(crate) fn redacted(
        &self,
        mut outcome: Result<Value, ToolError>,
    ) -> Result<Value, ToolError> {
        match (self.turn().redaction(), &mut outcome) {
            (Some(redaction), Ok(value)) => redaction.value(value),
            (Some(redaction), Err(error)) => error.redact(redaction),
            (None, _) => {}
        }
        outcome
    }
}
