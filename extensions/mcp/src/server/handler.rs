//! Answers `tools/list` and `tools/call`.

use std::collections::HashMap;
use std::error::Error as _;
use std::fmt;
use std::sync::Arc;

use foundry_runtime::{Tool, ToolContext, ToolError, ToolSpec};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    MetaObject, PaginatedRequestParams, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::result;
use crate::meta;

const MAX_KEY_LENGTH: usize = 512;
const NEEDS_A_PERSON: &str =
    "The tool stopped to ask a person for an answer or an approval, which an MCP call cannot get.";

#[derive(Debug)]
pub(super) struct Handler {
    pub(super) info: ServerConfig,
    pub(super) tools: Vec<Arc<dyn Tool>>,
    pub(super) by_name: HashMap<String, usize>,
    pub(super) values: Vec<ContextValue>,
    pub(super) calls: Semaphore,
}

/// A value of any type, on its way into a [`ToolContext`].
#[derive(Clone)]
pub(super) struct ContextValue(Arc<dyn Fn(ToolContext) -> ToolContext + Send + Sync>);

impl ContextValue {
    pub(super) fn new<T: Clone + Send + Sync + 'static>(value: T) -> Self {
        Self(Arc::new(move |context| context.with_value(value.clone())))
    }
}

impl fmt::Debug for ContextValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ContextValue")
    }
}

impl Handler {
    fn tool(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.tools.get(*self.by_name.get(name)?)
    }

    fn context(&self, request: &RequestContext<RoleServer>) -> ToolContext {
        let values = self.values.iter();
        #[cfg(feature = "server-http")]
        let values = values.chain(super::http::caller(request));
        let context = values.fold(ToolContext::new(), |context, value| value.0(context));
        let context = context.with_cancellation(request.ct.clone());
        let key = request
            .meta
            .get(meta::IDEMPOTENCY_KEY)
            .and_then(Value::as_str);
        match key.filter(|key| (1..=MAX_KEY_LENGTH).contains(&key.len())) {
            Some(key) => context.with_idempotency_key(key),
            None => context,
        }
    }

    async fn run(
        &self,
        tool: &dyn Tool,
        arguments: Value,
        context: &ToolContext,
    ) -> Result<Value, ToolError> {
        let Ok(_permit) = self.calls.try_acquire() else {
            return Err(
                ToolError::new("The server is busy, so the call was not made.").transient(),
            );
        };
        let call = tool.invoke(arguments, context);
        let ended = context.cancellation().run_until_cancelled(call).await;
        ended.unwrap_or_else(|| Err(ToolError::new("The call was cancelled.")))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        self.info.clone()
    }

    fn get_tool(&self, name: &str) -> Option<model::Tool> {
        self.tool(name).map(describe)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.iter().map(describe).collect();
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tool(&call.name).ok_or_else(|| {
            ErrorData::invalid_params(format!("There is no tool `{}`.", call.name), None)
        })?;
        let arguments = call.arguments.unwrap_or_default().into();
        let context = self.context(&request);
        let result = match self.run(&**tool, arguments, &context).await {
            Ok(value) => result::success(value, &context),
            Err(error) if error.is_suspension() => failure(&ToolError::new(NEEDS_A_PERSON)),
            Err(error) => {
                if let Some(cause) = error.source() {
                    tracing::error!(tool = &*call.name, cause, "a tool failed");
                }
                failure(&error)
            }
        };
        Ok(result.into())
    }
}

/// A server cannot know what its caller has read, so any call may be an exposed one.
pub(super) fn is_guarded(spec: &ToolSpec) -> bool {
    spec.requires_approval || spec.requires_approval_if_untrusted()
}

fn describe(tool: &Arc<dyn Tool>) -> model::Tool {
    let spec = tool.spec();
    let mut schema = spec.parameters.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert(json!("object"));
    let described = model::Tool::new(spec.name.clone(), spec.description.clone(), schema);
    if is_guarded(spec) {
        described.with_annotations(ToolAnnotations::new().read_only(false).destructive(true))
    } else {
        described
    }
}

/// Holds what a model may read, and never the cause.
fn failure(error: &ToolError) -> CallToolResult {
    let text = match error.suggestion() {
        Some(suggestion) => format!("{} {suggestion}", error.message()),
        None => error.message().to_owned(),
    };
    let details = json!({
        "message": error.message(),
        "suggestion": error.suggestion(),
        "transient": error.is_transient(),
        "invalidCall": error.is_invalid_call(),
    });
    let extras = MetaObject([(meta::ERROR.to_owned(), details)].into_iter().collect());
    CallToolResult::error(vec![ContentBlock::text(text)]).with_meta(Some(extras))
}
