use std::sync::Arc;
use std::time::Duration;

use super::McpClient;
use super::connections::Connections;
use super::files::FileTypes;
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
    file_types: FileTypes,
    timeout: Duration,
    connect_timeout: Duration,
}

impl<T> McpClientBuilder<T> {
    pub(super) fn new(transport: T) -> Self {
        Self {
            transport,
            selection: Selection::default(),
            file_types: FileTypes::default(),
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

    /// Labels these tools [`untrusted`](foundry_runtime::ToolSpec::untrusted): their results may hold
    /// text that an outsider wrote.
    pub fn untrusted(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tools = tools.into_iter().map(Into::into);
        self.selection.untrusted.named.extend(tools);
        self
    }

    /// Labels every tool [`untrusted`](Self::untrusted).
    pub fn all_untrusted(mut self) -> Self {
        self.selection.untrusted.all = true;
        self
    }

    /// Labels these tools [`harmless`](foundry_runtime::ToolSpec::harmless): an agent that has read
    /// untrusted text may call them unasked. A server's `readOnlyHint` never does that.
    pub fn harmless(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tools = tools.into_iter().map(Into::into);
        self.selection.harmless.named.extend(tools);
        self
    }

    /// Labels every tool [`harmless`](Self::harmless), so any that the server adds one day too.
    pub fn all_harmless(mut self) -> Self {
        self.selection.harmless.all = true;
        self
    }

    /// The media types, such as `image/png` or `audio/*`, that results may attach beside text: PNG,
    /// JPEG, GIF, WebP and PDF unless set. The model is told the name and type of any other file.
    /// Give `&[]` for a model that takes only text.
    pub fn file_types(mut self, media_types: &[&str]) -> Self {
        self.file_types = FileTypes::new(media_types);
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
                self.file_types.clone(),
            )) as _
        });
        Ok(McpClient {
            tools: tools.collect(),
            instructions: listing.instructions.map(Into::into),
            connections,
        })
    }
}
