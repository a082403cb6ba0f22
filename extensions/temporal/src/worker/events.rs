//! Writes a task's events to the run's feed.

use std::time::Duration;

use foundry_runtime::{CancellationToken, Event};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::EventDetail;
use crate::feed::Feed;

const BATCH_WINDOW: Duration = Duration::from_millis(100);

/// Runs `task`, and returns once its events are written. A failure to write them fails nothing.
pub(super) async fn record<T>(
    task: impl Future<Output = T>,
    mut events: UnboundedReceiver<Event>,
    detail: EventDetail,
    feed: &Feed,
) -> T {
    // The channel may stay open: a tool can keep its context for longer than the task.
    let ended = CancellationToken::new();
    let task = async {
        let output = task.await;
        ended.cancel();
        output
    };
    let write = async {
        loop {
            let mut batch =
                Vec::from_iter(ended.run_until_cancelled(events.recv()).await.flatten());
            let window = tokio::time::sleep(BATCH_WINDOW);
            let is_last = ended.run_until_cancelled(window).await.is_none();
            batch.extend(std::iter::from_fn(|| events.try_recv().ok()));
            batch.retain(|event| detail.includes(event));
            if !batch.is_empty()
                && let Err(error) = feed.publish(&batch).await
            {
                tracing::warn!(%error, lost = batch.len(), "could not record a run's events");
            }
            if is_last {
                break;
            }
        }
    };
    tokio::join!(task, write).0
}
