//! An agent's task: its turn, and then who goes next.

use super::routing::Chosen;
use super::{Assignment, Report};
use crate::agent::{self, Agent, History, Place};
use crate::error::Error;
use crate::middleware::Ending;
use crate::session::record::Change;
use crate::session::{StopReason, TaskOutput};
use crate::termination::AgentResponse;
use crate::turn::EventKind;

impl Assignment<'_> {
    pub(super) async fn take_turn(&self, agent: &Agent) -> Result<Report, Error> {
        let (turn, shape) = (&self.turn, self.assigner.shape);
        let place = Place {
            history: self.history(),
            briefing: self.briefing(),
            handoffs: &self.node.handoffs,
            share_tool_results: shape.share_tool_results,
        };
        let mut reason = match agent::take_turn(agent, turn, &place).await? {
            Ending::Paused => return Ok(self.paused()),
            Ending::Answered => None,
            Ending::Stopped(reason) => Some(reason),
        };
        let (text, handoff) = turn.with_task(|task| (task.text(), task.handoff.clone()));
        let inert = self.quarantined(|| TaskOutput::new(text.as_str().into(), false))?;
        let (mut halt, mut chosen) = (None, Chosen::default());
        if let Some(condition) = self.fired_condition(&text) {
            halt = Some(turn.scope().halt().await);
            reason = Some(StopReason::Terminated {
                agent: turn.name().to_owned(),
                condition,
            });
        } else if shape.kind.is_conversation() {
            chosen.edges.extend(handoff.as_ref().map(|to| to.edge));
        } else {
            chosen = match &inert {
                Some(output) => self.route(&output.text, output.is_string).await?,
                None => self.route(&text, false).await?,
            };
        }
        let within_limit = turn.task().id < shape.limit as usize;
        turn.commit(Change::Completed {
            is_string: match &inert {
                Some(output) => output.is_string,
                None => self.duty.item().is_some() && !self.node.body.is_typed(),
            },
            quarantined: inert.is_some(),
            output: inert.map(|output| output.text),
            edges: chosen.edges,
            spent: chosen.spent,
            reason,
        })
        .await?;
        if let Some(handoff) = handoff.filter(|_| halt.is_none() && within_limit)
            && let Some(edge) = shape.nodes[turn.task().node].edges.get(handoff.edge)
        {
            turn.emit(|| EventKind::Handoff {
                to: shape.nodes[edge.target].name.clone(),
                reason: handoff.reason,
            });
        }
        Ok(Report::Completed(halt))
    }

    fn history(&self) -> History {
        if !self.sees_input() {
            History::Hidden
        } else if self.duty.item().is_some() || !self.turn.scope().settings.earlier().is_empty() {
            History::Borrowed
        } else {
            History::Own
        }
    }

    fn fired_condition(&self, text: &str) -> Option<String> {
        let conditions = &self.assigner.plan.conditions;
        if conditions.is_empty() {
            return None;
        }
        let state = self.turn.session().known();
        let messages = state
            .task(self.turn.task().id)
            .map_or(&[][..], |task| &task.messages);
        let history = state.transcript_with_outputs();
        let response = AgentResponse {
            author: self.turn.name(),
            text,
            messages,
            history: &history,
        };
        let fired = conditions
            .iter()
            .find(|condition| condition.should_terminate(&response));
        fired.map(|condition| condition.describe())
    }
}
