//! Timers, and how long and how often activities are tried.

use std::time::Duration;

use futures::FutureExt as _;
use futures::future::LocalBoxFuture;
use temporalio_common::RetryPolicy;
use temporalio_sdk::{ActivityOptions, TimerOptions, WorkflowCancellationToken, WorkflowContext};

use super::FoundryRun;

/// Heartbeats find a lost worker, so this only has to be longer than any turn.
pub(super) const LONGEST_TASK: Duration = Duration::from_secs(7 * 24 * 3600);
const LONGEST_STORE_CALL: Duration = Duration::from_secs(60);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Timer<'a> {
    pub(super) cancellation: WorkflowCancellationToken,
    pub(super) fired: LocalBoxFuture<'a, ()>,
}

impl<'a> Timer<'a> {
    pub(super) fn start(ctx: &'a WorkflowContext<FoundryRun>, wait: Duration) -> Self {
        let cancellation = WorkflowCancellationToken::new();
        // The server refuses a timer of no length.
        let mut options = TimerOptions::from(wait.max(Duration::from_millis(1)));
        options.cancellation_token = Some(cancellation.clone());
        let fired = ctx.timer(options).map(drop).boxed_local();
        Self {
            cancellation,
            fired,
        }
    }
}

/// An activity fails only for what may pass: it counts a model's failures itself, and reports every
/// lasting error as its result.
pub(super) fn until_done() -> RetryPolicy {
    RetryPolicy::builder()
        .initial_interval(Duration::from_millis(500))
        .maximum_interval(LONGEST_RETRY_WAIT)
        .build()
}

pub(super) fn store_call() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_STORE_CALL)
        .retry_policy(until_done())
        // It also has to run after the workflow is cancelled.
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}
