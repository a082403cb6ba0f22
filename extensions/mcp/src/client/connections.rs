//! One session for each caller, made when it is needed and made again when it breaks.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foundry_runtime::{ToolContext, ToolError};
use rmcp::model::{ClientRequest, ListToolsRequest, Tool};
use rmcp::{Peer, RoleClient};
use tokio::time::{Instant, timeout};

use super::failure::{self, Fault};
use super::transport::{Caller, Session, Transport};
use crate::Error;

/// Each session can hold a socket open.
const MAX_CALLERS: usize = 128;
const MAX_PAGES: usize = 1000;

/// Locked while it connects, so that calls which arrive together start one process.
type Slot = tokio::sync::Mutex<Option<Arc<Connection>>>;
type Slots = HashMap<Caller, (Instant, Arc<Slot>)>;

pub(super) struct Connections {
    transport: Box<dyn Transport>,
    connect_timeout: Duration,
    /// Each with the time of its last use. `None` once closed.
    slots: Mutex<Option<Slots>>,
}

pub(super) struct Connection {
    pub(super) peer: Peer<RoleClient>,
    /// Dropping it ends the session.
    session: tokio::sync::Mutex<Session>,
    doubted: AtomicBool,
}

pub(super) struct Listing {
    pub(super) tools: Vec<Tool>,
    pub(super) instructions: Option<String>,
}

impl Connections {
    pub(super) async fn open(
        transport: Box<dyn Transport>,
        connect_timeout: Duration,
    ) -> Result<(Self, Listing), Error> {
        let connections = Self {
            transport,
            connect_timeout,
            slots: Mutex::default(),
        };
        let (connection, listing) = connections.connect(&Caller::default()).await?;
        let slot = (Instant::now(), Arc::new(Slot::new(Some(connection))));
        *connections.slots() = Some([(Caller::default(), slot)].into());
        Ok((connections, listing))
    }

    pub(super) fn server(&self) -> &str {
        self.transport.server()
    }

    /// A working connection for whoever makes this call.
    pub(super) async fn get(&self, context: &ToolContext) -> Result<Arc<Connection>, ToolError> {
        let caller = self.transport.caller(context).await?;
        let slot = self.slot(&caller).ok_or_else(failure::closed)?;
        let connect = async {
            let mut slot = slot.lock().await;
            if let Some(connection) = &*slot
                && connection.works(self.connect_timeout).await
            {
                return Ok(connection.clone());
            }
            *slot = None;
            if self.slots().is_none() {
                return Err(failure::closed());
            }
            let (connection, _) = self.connect(&caller).await.map_err(|error| {
                tracing::warn!(%error, "an MCP tool's server is unavailable");
                match error {
                    Error::Refused { .. } => failure::refused(),
                    _ => failure::unavailable(),
                }
            })?;
            Ok(slot.insert(connection).clone())
        };
        // Time for one check and one start. Calls in the queue would otherwise add theirs up.
        let connected = timeout(self.connect_timeout.saturating_mul(2), connect).await;
        connected.unwrap_or_else(|_| Err(failure::unavailable()))
    }

    pub(super) async fn close(&self) {
        let slots = self.slots().take().unwrap_or_default();
        let mut closing = tokio::task::JoinSet::new();
        for (_, slot) in slots.into_values() {
            closing.spawn(async move {
                if let Some(connection) = slot.lock().await.take() {
                    // It fails only if the session's task has already gone.
                    connection.session.lock().await.close().await.ok();
                }
            });
        }
        while closing.join_next().await.is_some() {}
    }

    fn slots(&self) -> MutexGuard<'_, Option<Slots>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn slot(&self, caller: &Caller) -> Option<Arc<Slot>> {
        let mut slots = self.slots();
        let slots = slots.as_mut()?;
        if slots.len() >= MAX_CALLERS && !slots.contains_key(caller) {
            // Its calls in flight hold the connection until they end.
            let (oldest, _) = slots.iter().min_by_key(|(_, (used, _))| *used)?;
            slots.remove(&oldest.clone());
        }
        let (used, slot) = slots
            .entry(caller.clone())
            .or_insert_with(|| (Instant::now(), Arc::default()));
        *used = Instant::now();
        Some(slot.clone())
    }

    async fn connect(&self, caller: &Caller) -> Result<(Arc<Connection>, Listing), Error> {
        let failed = |fault: Fault| fault.into_error(self.server());
        let connect = async {
            let session = self.transport.open(caller).await?;
            // Every session lists: that is how it learns which arguments also travel as headers.
            let listed = session.list_all_tools_with_max_pages(MAX_PAGES).await;
            let listing = Listing {
                tools: listed.map_err(|e| failed(Fault::of_request(&e)))?.items,
                instructions: session.peer_info().and_then(|i| i.instructions.clone()),
            };
            let connection = Connection {
                peer: session.peer().clone(),
                session: session.into(),
                doubted: AtomicBool::new(false),
            };
            Ok((Arc::new(connection), listing))
        };
        let limit = self.connect_timeout;
        let connected = timeout(limit, connect).await;
        connected.unwrap_or_else(|_| {
            Err(failed(Fault::unknown(&format!(
                "it did not answer within {limit:?}"
            ))))
        })
    }
}

impl Connection {
    /// Has the next call check the connection first. Starting afresh at once would throw away
    /// the state of a server that was only slow.
    pub(super) fn doubt(&self) {
        self.doubted.store(true, Ordering::Relaxed);
    }

    async fn works(&self, limit: Duration) -> bool {
        if self.peer.is_transport_closed() {
            return false;
        }
        if !self.doubted.load(Ordering::Relaxed) {
            return true;
        }
        // The stateless protocol has no `ping`, and `list_tools` may answer from its cache.
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::default());
        let answer = timeout(limit, self.peer.send_request(request)).await;
        let works = matches!(answer, Ok(Ok(_)));
        self.doubted.store(!works, Ordering::Relaxed);
        works
    }
}
