//! Runs inside runs.

use super::{Input, Runner};
use crate::message::Message;
use crate::session::view::labelled;
use crate::session::{RunResult, StopReason};
use crate::tool::{ToolContext, ToolError};
use crate::workflow::{Inputs, Node, Step, Workflow};

impl ToolContext {
    /// Runs an agent or workflow as part of this call, in a child session.
    ///
    /// It gets this run's values and what is left of its budget, adds its usage, passes its
    /// approval requests up, and goes on where it was when the call runs again.
    ///
    /// # Errors
    /// If the nested run fails or waits for approval. Return the error as it is.
    pub async fn run(
        &self,
        runner: impl Into<Runner>,
        input: impl Into<Input>,
    ) -> Result<RunResult, ToolError> {
        let (runner, input) = (runner.into(), input.into());
        let name = format!("{}-{}", self.idempotency_key(), self.next_nested());
        let session = self.turn().session().child(&name)?;
        let run = match session.result().await.map_err(ToolError::from_nested_run)? {
            None => runner.run(input).session(&session),
            Some(so_far) => runner
                .resume(&session)
                .answers(self.forward_approvals(so_far.pending_approvals())?),
        };
        let ended = run.with_settings(self.turn().nested_settings()).await;
        let result = ended.map_err(|error| {
            self.turn().add_usage(
                error
                    .partial_result()
                    .map(RunResult::usage)
                    .unwrap_or_default(),
            );
            ToolError::from_nested_run(error)
        })?;
        if *result.stop_reason() == StopReason::Paused {
            return Err(ToolError::suspended(result.pending_approvals().to_vec()));
        }
        self.turn().add_usage(result.usage());
        Ok(result)
    }
}

/// The workflow runs as a step of its name, on what an agent in its place would be given.
impl From<Workflow> for Node {
    fn from(workflow: Workflow) -> Self {
        let step = Step::new(workflow.name().to_owned(), move |inputs: Inputs| {
            let outputs = inputs
                .iter()
                .map(|(source, text)| labelled(source, text).text().into());
            let messages: Vec<_> = [Message::user(inputs.input())]
                .into_iter()
                .chain(outputs)
                .collect();
            let workflow = workflow.clone();
            async move {
                Ok(inputs
                    .context()
                    .run(workflow, messages)
                    .await?
                    .text()
                    .to_owned())
            }
        });
        step.into()
    }
}
