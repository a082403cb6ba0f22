use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::{BoxFuture, Tool, ToolContext, ToolError, ToolSpec};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode, RequestMetaObject};
use serde_json::Value;

use super::connections::{Connection, Connections};
use super::failure::{self, Delivery, Fault};
use super::files::FileTypes;
use super::result;
use crate::meta;

/// One tool of an MCP server.
pub(super) struct RemoteTool {
    spec: ToolSpec,
    /// The server's name for it.
    name: String,
    /// The server says that running it twice does no harm.
    is_repeatable: bool,
    connections: Arc<Connections>,
    timeout: Duration,
    file_types: FileTypes,
}

impl RemoteTool {
    pub(super) fn new(
        listed: &rmcp::model::Tool,
        spec: ToolSpec,
        connections: Arc<Connections>,
        timeout: Duration,
        file_types: FileTypes,
    ) -> Self {
        let is_idempotent = listed.annotations.as_ref().is_some_and(|hints| {
            hints.read_only_hint == Some(true) || hints.idempotent_hint == Some(true)
        });
        Self {
            name: listed.name.to_string(),
            // One approval is for one run, whatever the server claims.
            is_repeatable: is_idempotent && !spec.requires_approval,
            spec,
            connections,
            timeout,
            file_types,
        }
    }

    async fn send(&self, arguments: Value, context: &ToolContext) -> Result<Value, ToolError> {
        let Value::Object(arguments) = arguments else {
            return Err(ToolError::invalid_call(
                "The arguments must be a JSON object.",
            ));
        };
        let mut request = CallToolRequestParams::new(self.name.clone()).with_arguments(arguments);
        let extras = request.meta.insert(RequestMetaObject::new());
        extras.insert(
            meta::IDEMPOTENCY_KEY.to_owned(),
            context.idempotency_key().into(),
        );

        let connection = self.connections.get(context).await?;
        // Dropping the call tells the server to cancel it.
        let call = tokio::time::timeout(self.timeout, connection.peer.call_tool(request));
        let timeout = self.timeout;
        match call.await.unwrap_or(Err(ServiceError::Timeout { timeout })) {
            Ok(answer) => result::outcome(answer, &self.file_types, context),
            Err(error) => Err(self.explain(error, &connection, context)),
        }
    }

    fn explain(
        &self,
        error: ServiceError,
        connection: &Connection,
        context: &ToolContext,
    ) -> ToolError {
        if let ServiceError::McpError(error) = &error
            && error.code == ErrorCode::INVALID_PARAMS
        {
            return ToolError::invalid_call(error.message.clone());
        }
        let fault = Fault::of_request(&error);
        // After a protocol error too: some servers say that way that they have lost the session.
        if fault.delivery != Delivery::Deferred {
            connection.doubt();
        }
        let (server, tool) = (self.connections.server(), &self.name);
        tracing::warn!(server, tool, reason = fault.reason, "an MCP call failed");
        match (error, fault.delivery) {
            (_, Delivery::Missed | Delivery::Deferred) => failure::unavailable(),
            (_, Delivery::Refused) => failure::refused(),
            (ServiceError::McpError(error), _) => ToolError::new(error.message),
            (ServiceError::Timeout { timeout }, _) => {
                unsure(format!("The tool did not answer within {timeout:?}."))
            }
            (ServiceError::TransportSend(_) | ServiceError::TransportClosed, _) => {
                let lost = unsure("The tool's server failed during the call.");
                let is_gated = context.exposed_by().is_some() && !self.spec.is_harmless();
                if self.is_repeatable && !is_gated {
                    lost.transient()
                } else {
                    lost
                }
            }
            _ => unsure("The tool's answer could not be read."),
        }
    }
}

fn unsure(message: impl Into<String>) -> ToolError {
    ToolError::new(message)
        .with_suggestion("The call may have taken effect. Check before you repeat it.")
}

impl Tool for RemoteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(async move {
            let sending = self.send(arguments, context);
            let sent = context.cancellation().run_until_cancelled(sending).await;
            sent.unwrap_or_else(|| Err(unsure("The call was cancelled.")))
        })
    }
}
