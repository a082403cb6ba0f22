//! Follows a run's feed.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use foundry_runtime::store::StoreError;
use foundry_runtime::{BoxFuture, Event};
use futures::stream::{BoxStream, Stream, StreamExt as _};

use crate::{Error, RunHandle};

const FIRST_POLL: Duration = Duration::from_millis(50);
const LONGEST_POLL: Duration = Duration::from_secs(1);

/// The events of a run on Temporal. It ends with the run's own `WorkflowFinished` or
/// `WorkflowFailed`, or with an error.
///
/// A turn that is retried or taken over announces itself again, and a worker that dies can lose
/// its last tenth of a second of events. The run's result is always whole.
#[must_use = "a stream does nothing until it is polled"]
pub struct Events(BoxStream<'static, Result<Event, Error>>);

struct Follower {
    handle: RunHandle,
    workflow_end: BoxFuture<'static, Error>,
    batches: u64,
    ready: VecDeque<Result<Event, Error>>,
    is_over: bool,
}

impl Events {
    pub(super) fn new(handle: RunHandle) -> Self {
        let watcher = handle.clone();
        let follower = Follower {
            handle,
            workflow_end: Box::pin(async move { watcher.workflow_end().await }),
            batches: 0,
            ready: VecDeque::new(),
            is_over: false,
        };
        let events = futures::stream::unfold(follower, |mut follower| async {
            if let Err(error) = follower.fill().await {
                follower.ready.push_back(Err(error));
                follower.is_over = true;
            }
            Some((follower.ready.pop_front()?, follower))
        });
        Self(events.fuse().boxed())
    }

    /// The next event, without the need for a `StreamExt`.
    ///
    /// # Errors
    /// If the store or Temporal cannot be reached, the workflow ended before the run did, or
    /// another run has taken the session.
    pub async fn next_event(&mut self) -> Result<Option<Event>, Error> {
        self.0.next().await.transpose()
    }
}

impl Follower {
    async fn fill(&mut self) -> Result<(), Error> {
        let (mut wait, mut unfinished) = (FIRST_POLL, None);
        while self.ready.is_empty() && !self.is_over {
            // In this order, because a run is closed after its events are written.
            let is_open = self.handle.is_open().await?;
            let events = self.handle.feed.read(&mut self.batches).await?;
            self.ready.extend(events.into_iter().map(Ok));
            if !is_open {
                let last = self.handle.run.last_event().ok_or(StoreError::Conflict)?;
                self.ready.push_back(Ok(last));
                self.is_over = true;
            } else if let Some(error) = unfinished.take() {
                return Err(error);
            } else if self.ready.is_empty() {
                unfinished = tokio::time::timeout(wait, &mut self.workflow_end)
                    .await
                    .ok();
                wait = (wait * 3 / 2).min(LONGEST_POLL);
            }
        }
        Ok(())
    }
}

impl Stream for Events {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
