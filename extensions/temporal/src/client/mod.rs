//! Starting runs and finding them again.

mod events;
mod handle;
mod start;

use std::fmt;
use std::sync::Arc;

use foundry_runtime::store::Store;
use foundry_runtime::topology::ExternalRun;
use foundry_runtime::{Foundry, Input, Runner, Sessions};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions};

pub use self::events::Events;
pub use self::handle::RunHandle;
pub use self::start::RemoteRun;
use crate::{Error, Worker};

/// A Temporal task queue, and the store that its callers and workers share. It is cheap to clone.
#[derive(Clone)]
pub struct Temporal {
    pub(crate) client: Client,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) task_queue: Arc<str>,
}

impl Temporal {
    /// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS` (`localhost:7233`),
    /// `TEMPORAL_NAMESPACE` (`default`), `TEMPORAL_API_KEY`, `TEMPORAL_TLS_*` and `temporal.toml`.
    ///
    /// # Errors
    /// If the settings are invalid or the server cannot be reached.
    pub async fn from_env(store: impl Store) -> Result<Self, Error> {
        let (connection, options) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(|error| Error::temporal("read Temporal's settings", error.to_string()))?;
        let client = Client::connect(connection, options).await;
        let client = client.map_err(|error| Error::temporal("connect to Temporal", error))?;
        Ok(Self::new(client, store))
    }

    /// Uses a client that is already connected.
    pub fn new(client: Client, store: impl Store) -> Self {
        Self {
            client,
            store: Arc::new(store),
            task_queue: "foundry".into(),
        }
    }

    /// The queue that runs are sent to and workers take from. The default is `foundry`.
    #[must_use]
    pub fn task_queue(mut self, name: impl Into<String>) -> Self {
        self.task_queue = name.into().into();
        self
    }

    /// Temporal's own client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The sessions in the store, to list, read, prune or delete.
    pub fn sessions(&self) -> Sessions {
        Sessions::new(Arc::clone(&self.store))
    }

    /// A worker for every agent and workflow that `foundry` declares.
    pub fn worker(&self, foundry: &Foundry) -> Worker {
        Worker::new(self.clone(), foundry)
    }

    /// A run on `input`. The runner gives its name and topology. All code, from tools to
    /// termination conditions, is that of the workers' runner of the same name.
    pub fn run(&self, runner: impl Into<Runner>, input: impl Into<Input>) -> RemoteRun {
        RemoteRun::new(self.clone(), runner.into(), Some(input.into()))
    }

    /// Goes on with a session's run that failed, was cancelled, lost its workflow, or began on the
    /// local driver. No recorded call runs again. Values, budget and deadline are given afresh.
    pub fn resume(
        &self,
        runner: impl Into<Runner>,
        owner: impl Into<String>,
        id: impl Into<String>,
    ) -> RemoteRun {
        RemoteRun::new(self.clone(), runner.into(), None).session(owner, id)
    }

    /// The latest run of the session `id` of `owner`, whichever process started it.
    ///
    /// # Errors
    /// [`Error::NoRun`] unless that run was started on Temporal.
    pub async fn attach(
        &self,
        owner: impl Into<String>,
        id: impl Into<String>,
    ) -> Result<RunHandle, Error> {
        let session = self.sessions().open(owner, id)?;
        let run = ExternalRun::latest(&session).await?.ok_or(Error::NoRun)?;
        let handle = RunHandle::new(self, run)?;
        handle.feed.request().await?.ok_or(Error::NoRun)?;
        Ok(handle)
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal")
            .field("task_queue", &self.task_queue)
            .finish_non_exhaustive()
    }
}
