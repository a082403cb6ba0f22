//! The tasks that are no agent's turn: a step, a reducer, or a whole workflow in a node's place.

use std::sync::Arc;

use super::Assignment;
use crate::agent;
use crate::error::{Error, ErrorKind};
use crate::message::Message;
use crate::run::{Input, Runner};
use crate::session::TaskOutput;
use crate::tool::{ToolContext, ToolError, with_retries};
use crate::turn::{Inherited, take_files};
use crate::workflow::{Inputs, Nested, Reducer, Step};

impl Assignment<'_> {
    /// Gives no output if the step waits for the host.
    pub(super) async fn run_step(&self, step: &Step) -> Result<Option<TaskOutput>, Error> {
        let attempt = |context| {
            step.run(Inputs {
                input: self.assigner.input(),
                shape: Arc::clone(self.assigner.shape),
                outputs: self.outputs_and_feedback(),
                reads: self.handed.reads.clone(),
                item: self.item(),
                context,
            })
        };
        match with_retries(&self.context(), attempt).await {
            // A step without a type may hand on JSON that it wrote itself.
            Ok(output) => Ok(Some(TaskOutput {
                is_string: output.is_string && (step.is_typed || self.duty.item().is_some()),
                ..output
            })),
            Err(error) => Box::pin(self.pause_or_fail(error)).await,
        }
    }

    pub(super) fn reduce(&self, reducer: &Reducer) -> TaskOutput {
        let outputs = self.outputs_and_feedback().into_iter();
        let texts: Vec<_> = outputs.map(|(_, output)| output.text.to_string()).collect();
        TaskOutput::new(reducer.reduce(&texts).into(), false)
    }

    /// Runs the workflow on what an agent in its place would be shown.
    pub(super) async fn run_workflow(&self, nested: &Nested) -> Result<Option<TaskOutput>, Error> {
        let (mut input, mut earlier) = (Vec::new(), Vec::new());
        if self.sees_input() {
            let state = self.turn.session().known();
            earlier = self.turn.scope().settings.earlier().to_vec();
            earlier.extend(state.view_before_input(self.turn.name()));
            input = state.input().to_vec();
            self.turn.scope().settings.restore_files(&mut input);
        }
        // These have their labels, and an author would earn each a second one.
        let unsigned = |message| Message {
            author: None,
            ..message
        };
        input.extend(self.briefing().into_iter().map(unsigned));
        let (runner, item) = (Runner(Arc::clone(&nested.plan)), self.item());
        let files = take_files(&mut input);
        let (context, inherited) = (
            self.context(),
            Inherited {
                earlier,
                item,
                files,
            },
        );
        let answer = match context.run_node(&runner, Input(input), inherited).await {
            Ok(result) => result.answer(),
            Err(error) => return self.pause_or_fail(error).await,
        };
        if let Some(check) = nested.check {
            check(self.turn.name(), &answer)?;
        }
        let is_plain = nested.check.is_some() || self.duty.item().is_none();
        Ok(Some(answer.typed(is_plain)))
    }

    fn context(&self) -> ToolContext {
        ToolContext::of_task(self.turn.clone())
    }

    fn item(&self) -> Option<Arc<serde_json::Value>> {
        let own = self.handed.item.as_ref().map(|(_, item)| &item.value);
        own.or(self.turn.scope().settings.item()).cloned()
    }

    fn outputs_and_feedback(&self) -> Vec<(usize, TaskOutput)> {
        let mut outputs = self.handed.outputs.clone();
        if !self.handed.feedback.is_empty() {
            outputs.extend_from_slice(&self.handed.feedback);
            outputs.sort_by_key(|&(source, _)| &self.assigner.shape.nodes[source].name);
        }
        outputs
    }

    async fn pause_or_fail(&self, mut error: ToolError) -> Result<Option<TaskOutput>, Error> {
        if let Some(requests) = error.awaited() {
            agent::pause(&self.turn, requests.to_vec()).await?;
            return Ok(None);
        }
        if let Some(redaction) = self.turn.redaction() {
            error.redact(redaction);
        }
        let (step, cause) = (self.turn.name().to_owned(), error.cause());
        let failed = || ErrorKind::Step { step, cause }.into();
        Err(error.fatal().unwrap_or_else(failed))
    }
}
