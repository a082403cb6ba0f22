//! Where untrusted text reaches a task, and where a quarantine stops it.

use super::Assignment;
use crate::error::{Error, ErrorKind};
use crate::machine::{Duty, TopologyKind};
use crate::message::Source;
use crate::session::TaskOutput;
use crate::workflow::Body;

impl Assignment<'_> {
    /// The first source of untrusted text among all that the task is given.
    pub(super) fn first_source(&self) -> Option<Source> {
        let (handed, body) = (&self.handed, &self.node.body);
        let does_the_work = matches!(self.duty, Duty::Whole | Duty::Item(_));
        let is_shown = !does_the_work || self.node.sees.is_none() || matches!(body, Body::Step(_));
        let delivered = handed.outputs.iter().filter(|_| is_shown);
        let mut outputs = delivered.chain(&handed.feedback).map(|(_, output)| output);
        let from_outputs = outputs.find_map(|output| output.exposed_by.clone());
        if from_outputs.is_some() || !does_the_work {
            return from_outputs;
        }
        let mut reads = handed
            .reads
            .iter()
            .filter_map(|(_, output)| output.as_ref());
        let (has_memory, sees_input) = match body {
            Body::Agent(_) => (true, self.sees_input()),
            Body::Workflow(_) => (false, self.sees_input()),
            Body::Step(step) => (!step.ignores_input, !step.ignores_input),
            Body::Reducer(_) => (false, false),
        };
        let from_session = || {
            let state = self.turn.session().known();
            let remembered = state.exposed.get(self.turn.name()).filter(|_| has_memory);
            state
                .exposed_by
                .as_ref()
                .filter(|_| sees_input)
                .or(remembered)
                .cloned()
        };
        reads
            .find_map(|output| output.exposed_by.clone())
            .or_else(|| handed.item.as_ref()?.1.exposed_by.clone())
            .or_else(|| body.trust().is_untrusted.then(|| self.turn.name().into()))
            .or_else(from_session)
    }

    /// Whether it is a workflow that was exposed, and has kept the untrusted text out of its answer.
    pub(super) fn has_clean_answer(&self, output: &TaskOutput) -> bool {
        matches!(self.node.body, Body::Workflow(_))
            && self.duty != Duty::Gather
            && self.turn.exposed_by().is_some()
            && output.exposed_by.is_none()
    }

    /// If the task is a quarantine: the value in its `output`, written out again, with nothing else.
    pub(super) fn quarantined(
        &self,
        output: impl FnOnce() -> TaskOutput,
    ) -> Result<Option<TaskOutput>, Error> {
        // Everyone in a shared conversation has read what this member wrote.
        let kind = self.assigner.shape.kind;
        let is_shared = matches!(kind, TopologyKind::Handoff | TopologyKind::GroupChat);
        let quarantine = self.node.body.trust().quarantine;
        let Some(rewrite) = quarantine.filter(|_| !is_shared && self.duty != Duty::Gather) else {
            return Ok(None);
        };
        let value = rewrite(&output()).ok_or_else(|| ErrorKind::Output {
            name: self.turn.name().to_owned(),
            cause: "it cannot leave its quarantine".to_owned(),
        })?;
        Ok(Some(TaskOutput::of(value)))
    }
}
