use std::sync::Arc;
use std::time::Duration;

use super::McpClient;
use super::connections::Connections;
use super::selection::Selection;
use super::tool::RemoteTool;
use super::transport::Transport;
use crate::Error;

/// The settings of an [`McpClient`]. `T` is the transport, which adds settings of its own.
///
/// Tools are named here as the server names them. A name that it does not list fails `connect`.
#[derive(Debug)]
#[must_use]
pub struct McpClientBuilder<T> {
    pub(super) transport: T,
    selection: Selection,
    timeout: Duration,
    connect_timeout: Duration,
}

impl<T> McpClientBuilder<T> {
    pub(super) fn new(transport: T) -> Self {
        Self {
            transport,
            selection: Selection::default(),
            timeout: Duration::from_secs(120),
            connect_timeout: Duration::from_secs(60),
        }
    }

    /// Takes these tools and no others.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let only = self.selection.only.get_or_insert_default();
        only.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Leaves these tools out.
    pub fn except(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tools = tools.into_iter().map(Into::into);
        self.selection.except.extend(tools);
        self
    }

    /// Makes each call of these tools wait for the host's approval.
    pub fn require_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tools = tools.into_iter().map(Into::into);
        self.selection.guarded.extend(tools);
        self
    }

    /// Requires approval for every tool but these, so for any that the server adds one day too.
    pub fn require_approval_except(
        mut self,
        tools: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let unguarded = self.selection.unguarded.get_or_insert_default();
        unguarded.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Puts `prefix` before each name that models see, to keep two servers' tools apart.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.selection.prefix = prefix.into();
        self
    }

    /// How long the server has to answer a call: 2 minutes unless set.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long the server has to start and list its tools: 1 minute unless set.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    pub(super) async fn connect_over<U: Transport>(
        self,
        prepare: impl FnOnce(T) -> Result<U, Error>,
    ) -> Result<McpClient, Error> {
        let transport = Box::new(prepare(self.transport)?);
        let (connections, listing) = Connections::open(transport, self.connect_timeout).await?;
        let connections = Arc::new(connections);
        let chosen = self.selection.choose(&listing.tools)?;
        let tools = chosen.into_iter().map(|(listed, spec)| {
            Arc::new(RemoteTool::new(
                listed,
                spec,
                connections.clone(),
                self.timeout,
            )) as _
        });
        Ok(McpClient {
            tools: tools.collect(),
            instructions: listing.instructions.map(Into::into),
            connections,
        })
    }
}
