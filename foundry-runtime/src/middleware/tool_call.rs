use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::Middleware;
use crate::{BoxFuture, Tool, ToolContext, ToolError};

const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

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
                let ToolInvocation {
                    tool, arguments, ..
                } = call;
                let mut result = tool.call_caught(arguments.clone(), self.context).await;
                for delay in RETRY_DELAYS {
                    if !result.as_ref().is_err_and(ToolError::is_transient) {
                        break;
                    }
                    tokio::time::sleep(delay).await;
                    result = tool
                        .call_caught(arguments.clone(), &self.context.again())
                        .await;
                }
                result
            }),
        }
    }
}
