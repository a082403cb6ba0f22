//! What scripts and assertions ask of a request.

use crate::chat::ChatRequest;
use crate::message::{Message, Role, ToolResult};

impl ChatRequest {
    /// The text of the latest message from the user, and not from another agent. Empty if none.
    pub fn last_user_text(&self) -> String {
        let is_users = |message: &&Message| message.role == Role::User && message.author.is_none();
        let latest = self.messages.iter().rfind(is_users);
        latest.map(Message::text).unwrap_or_default()
    }

    /// The last tool result, if the request follows a round of tool calls.
    pub fn last_tool_result(&self) -> Option<&ToolResult> {
        self.messages.last()?.tool_results().last()
    }

    /// The published names of the tools that the model may call, in order.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }
}
