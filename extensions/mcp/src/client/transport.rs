//! What the ways of reaching a server have in common.

use foundry_runtime::{BoxFuture, ToolContext, ToolError};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};

use crate::Error;

pub(super) type Session = RunningService<RoleClient, ClientConfig>;

/// The headers that tell one caller from another, sorted by name. They hold secrets.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Caller(pub(super) Vec<(String, String)>);

pub(super) trait Transport: Send + Sync + 'static {
    /// Names the server in errors and logs, without any secret.
    fn server(&self) -> &str;

    fn caller<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Caller, ToolError>> {
        Box::pin(async { Ok(Caller::default()) })
    }

    fn open<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Session, Error>>;
}

pub(super) const STATELESS: ProtocolVersion = ProtocolVersion::V_2026_07_28;
/// The last version that begins with `initialize`.
pub(super) const STATEFUL: ProtocolVersion = ProtocolVersion::V_2025_11_25;

pub(super) async fn handshake(
    transport: impl rmcp::transport::Transport<RoleClient> + 'static,
    lifecycle: ClientLifecycleMode,
) -> Result<Session, ClientInitializeError> {
    let identity = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    let mut config = ClientConfig::new(ClientCapabilities::default(), identity);
    if matches!(lifecycle, ClientLifecycleMode::Initialize) {
        config.protocol_version = STATEFUL;
    }
    serve_client_with_lifecycle(config, transport, lifecycle).await
}
