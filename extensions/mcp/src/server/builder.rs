use std::collections::HashMap;
use std::sync::Arc;

use foundry_runtime::Tool;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use tokio::sync::Semaphore;

use super::McpServer;
use super::handler::{ContextValue, Handler, is_guarded};
use crate::Error;

/// The settings of an [`McpServer`]. A tool name that it does not have fails `build`.
#[derive(Debug)]
#[must_use]
pub struct McpServerBuilder {
    info: ServerConfig,
    tools: Vec<Arc<dyn Tool>>,
    except: Vec<String>,
    waived: Vec<String>,
    values: Vec<ContextValue>,
    max_concurrent_calls: usize,
}

impl McpServerBuilder {
    pub(super) fn new(name: String) -> Self {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        let identity = Implementation::new(name, env!("CARGO_PKG_VERSION"));
        Self {
            info: ServerConfig::new(capabilities).with_server_info(identity),
            tools: Vec::new(),
            except: Vec::new(),
            waived: Vec::new(),
            values: Vec::new(),
            max_concurrent_calls: 1024,
        }
    }

    /// Adds tools, such as those of a [`Toolbox`](foundry_runtime::Toolbox) type or group.
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Tool>) -> Self {
        let tools = tools.into_iter().map(|tool| Arc::new(tool) as _);
        self.tools.extend(tools);
        self
    }

    /// Leaves these tools out.
    pub fn except(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.except.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Serves these tools although they require approval. Any client that can call the server can
    /// then run them, and asking a person is up to that client.
    pub fn waive_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.waived.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets the version that clients are told, in place of this crate's.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.info.server_info.version = version.into();
        self
    }

    /// Tells clients how to use the tools.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.info.instructions = Some(instructions.into());
        self
    }

    /// Gives every call a value for [`ToolContext::get`](foundry_runtime::ToolContext::get).
    pub fn value<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.values.push(ContextValue::new(value));
        self
    }

    /// How many calls may run at once: 1,024 unless set. One more fails at once.
    pub fn max_concurrent_calls(mut self, calls: usize) -> Self {
        self.max_concurrent_calls = calls.min(Semaphore::MAX_PERMITS);
        self
    }

    /// Checks the tools.
    ///
    /// # Errors
    /// If two tools share a name, a setting names no tool, or a tool requires approval, always or
    /// `if_untrusted`, and is neither left out nor waived.
    pub fn build(mut self) -> Result<McpServer, Error> {
        let known: Vec<_> = self.tools.iter().map(|t| &*t.spec().name).collect();
        Error::check_names(self.except.iter().chain(&self.waived), &known)?;
        self.tools.retain(|t| !self.except.contains(&t.spec().name));

        let specs = self.tools.iter().map(|tool| tool.spec());
        let guarded = specs.filter(|s| is_guarded(s) && !self.waived.contains(&s.name));
        let guarded: Vec<_> = guarded.map(|spec| spec.name.clone()).collect();
        if !guarded.is_empty() {
            return Err(Error::RequiresApproval(guarded));
        }

        let mut by_name = HashMap::new();
        for (index, tool) in self.tools.iter().enumerate() {
            if by_name.insert(tool.spec().name.clone(), index).is_some() {
                return Err(Error::DuplicateTool(tool.spec().name.clone()));
            }
        }
        Ok(McpServer(Arc::new(Handler {
            info: self.info,
            tools: self.tools,
            by_name,
            values: self.values,
            calls: Semaphore::new(self.max_concurrent_calls),
        })))
    }
}
