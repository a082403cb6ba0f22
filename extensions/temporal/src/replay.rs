use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::Error;
use crate::workflow::FoundryRun;

const ACTION: &str = "replay the history";

/// Checks that this release can go on with a run that another recorded. It needs no server or
/// store, and calls no model or tool.
///
/// Get a history from a workflow handle of [`Temporal::client`](crate::Temporal::client), or read
/// one with [`WorkflowHistory::from_json`].
///
/// # Errors
/// If this release would have scheduled something else, or the history cannot be read.
pub async fn replay(history: WorkflowHistory) -> Result<(), Error> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow::<FoundryRun>()
        .map_err(|error| Error::temporal(ACTION, error))?;
    let replayer =
        WorkflowReplayer::new(options.build()).map_err(|error| Error::temporal(ACTION, error))?;
    let replayed = replayer.replay_workflow(history).await;
    replayed.map_err(|error| Error::temporal(ACTION, error))
}
