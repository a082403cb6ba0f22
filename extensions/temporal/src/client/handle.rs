//! A run that has started. The store says how it stands, and Temporal whether anything drives it.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::topology::ExternalRun;
use foundry_runtime::{ApprovalAnswer, ErrorKind, RunResult, Session};
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError};
use temporalio_client::{Client, WorkflowExecutionStatus, WorkflowHandle};
use temporalio_common::error::IncomingError;
use tokio::time::{Instant, sleep, timeout};

use crate::feed::Feed;
use crate::protocol::workflow_id;
use crate::workflow::FoundryRun;
use crate::{Error, Events, Temporal};

/// Only a pause is found by polling the store. Temporal announces the end.
const FIRST_POLL: Duration = Duration::from_millis(50);
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// A run can be attached to in the moment between its first record and its workflow.
const LONGEST_START: Duration = Duration::from_secs(10);

/// A run on Temporal. Dropping it leaves the run going, and [`Temporal::attach`] gives another.
#[derive(Clone)]
pub struct RunHandle {
    client: Client,
    pub(super) run: ExternalRun,
    pub(super) feed: Arc<Feed>,
}

impl RunHandle {
    pub(super) fn new(temporal: &Temporal, run: ExternalRun) -> Result<Self, Error> {
        Ok(Self {
            client: temporal.client.clone(),
            feed: Arc::new(Feed::of(&temporal.store, &run)?),
            run,
        })
    }

    /// The session that the run is in. Its [`result`](Session::result) shows how far the run is.
    pub fn session(&self) -> &Session {
        self.run.session()
    }

    /// What Temporal's tools know the run as.
    pub fn workflow_id(&self) -> String {
        workflow_id(self.run.claim())
    }

    /// Waits until the run ends, or can only go on with an [`answer`](Self::answer).
    ///
    /// # Errors
    /// As a local run, which includes a conflict once another run has taken the session. After an
    /// error of the store or of Temporal the run may still be going: call this again.
    pub async fn result(&self) -> Result<RunResult, Error> {
        let mut ended = pin!(self.workflow_end());
        let mut wait = FIRST_POLL;
        loop {
            let progress = self.run.progress().await?;
            if progress.is_none_or(|progress| progress.is_closed || progress.is_paused()) {
                return Ok(self.run.result()?);
            }
            match timeout(wait, &mut ended).await {
                Ok(unfinished) if self.is_open().await? => {
                    return Err(self.with_partial(unfinished));
                }
                Ok(_) => return Ok(self.run.result()?),
                Err(_) => wait = (wait * 3 / 2).min(LONGEST_POLL),
            }
        }
    }

    /// The run's events from its start, and then as they happen. The stream lasts through pauses.
    pub fn events(&self) -> Events {
        Events::new(self.clone())
    }

    /// Answers a pending request or question, also while other branches run or no worker is up.
    ///
    /// # Errors
    /// [`ErrorKind::UnknownApproval`] if the request was never made, or is answered, withdrawn or
    /// expired. [`ErrorKind::InvalidAnswer`] if a value or a correction does not fit its schema.
    /// After an error of Temporal the answer is recorded, and the run finds it within an hour.
    pub async fn answer(&self, answer: ApprovalAnswer) -> Result<(), Error> {
        let recorded = self.session().answer(answer).await;
        // Also after an error, so that repeating a call that was cut short wakes the run.
        let workflow = self.workflow();
        let signal = workflow.signal(FoundryRun::answered, (), Default::default());
        let signalled = signal.await;
        recorded?;
        unless_ended(signalled, "signal the workflow")
    }

    /// Cancels the run and withdraws its requests, unless it has ended. Nothing more is recorded
    /// from now on, and its turns are stopped at their next heartbeat.
    ///
    /// # Errors
    /// If the store or Temporal cannot be reached.
    pub async fn cancel(&self) -> Result<(), Error> {
        // Should this fail, the workflow records the cancellation.
        let _ = self.run.close(Some(ErrorKind::Cancelled)).await;
        self.cancel_workflow().await
    }

    pub(super) async fn cancel_workflow(&self) -> Result<(), Error> {
        let cancelled = self.workflow().cancel(Default::default()).await;
        unless_ended(cancelled, "cancel the workflow")
    }

    pub(super) async fn is_open(&self) -> Result<bool, Error> {
        let progress = self.run.progress().await?;
        Ok(progress.is_some_and(|progress| !progress.is_closed))
    }

    pub(super) async fn has_live_workflow(&self) -> Result<bool, Error> {
        match self.workflow().describe(Default::default()).await {
            Ok(workflow) => Ok(workflow.status() == WorkflowExecutionStatus::Running),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(Error::temporal("look the workflow up", error)),
        }
    }

    /// Waits for the workflow to end. Returns the error to give if the run is still open then.
    pub(super) async fn workflow_end(&self) -> Error {
        use WorkflowGetResultError::{Cancelled, Failed, NotFound, Terminated, TimedOut};
        let give_up = Instant::now() + LONGEST_START;
        let error = loop {
            match self.workflow().get_result(Default::default()).await {
                Ok(()) => {
                    let reason = "it completed".to_owned();
                    return Error::Abandoned { reason };
                }
                Err(NotFound(_)) if Instant::now() < give_up => sleep(FIRST_POLL * 5).await,
                Err(error) => break error,
            }
        };
        if let Failed(failure) = &error
            && let IncomingError::Application(failure) = &**failure
            && let Ok(Some(refusal)) = failure.details::<ErrorKind>()
        {
            return refusal.into();
        }
        match error {
            Failed(_) | Cancelled { .. } | Terminated { .. } | TimedOut | NotFound(_) => {
                let reason = error.to_string();
                Error::Abandoned { reason }
            }
            error => Error::temporal("wait for the workflow", error),
        }
    }

    fn with_partial(&self, error: Error) -> Error {
        match (error, self.run.result()) {
            (Error::Run(error), Ok(partial)) => error.with_partial_result(partial).into(),
            (error, _) => error,
        }
    }

    fn workflow(&self) -> WorkflowHandle<Client, FoundryRun> {
        self.client.get_workflow_handle(self.workflow_id())
    }
}

fn unless_ended(
    sent: Result<(), WorkflowInteractionError>,
    action: &'static str,
) -> Result<(), Error> {
    match sent {
        Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
        Err(error) => Err(Error::temporal(action, error)),
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle")
            .field("workflow_id", &self.workflow_id())
            .finish_non_exhaustive()
    }
}
