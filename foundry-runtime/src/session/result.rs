use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Branch, Stage, StageEdge, StageStatus};
use crate::chat::Usage;
use crate::error::{Error, ErrorKind};
use crate::machine::{EdgeStatus, Machine, NodeKind, NodeStatus, Shape, Task, TaskEnd};
use crate::message::{Citation, Message};
use crate::output;
use crate::session::state::{RunState, RunStatus};
use crate::session::{ApprovalRequest, Session};

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// It gave its answer.
    Completed,
    /// A termination condition fired.
    Terminated {
        /// The agent whose response fired it.
        agent: String,
        /// The condition's description.
        condition: String,
    },
    /// A group chat had its last turn.
    LastTurn,
    /// Middleware that runs the agent in a loop reached its limit.
    IterationLimit,
    /// It waits for [`RunResult::pending_approvals`].
    Paused,
    /// It failed or was cancelled. Only a partial or stored result has this.
    Interrupted(ErrorKind),
    /// It is still going, or its process died. Only a partial or stored result has this.
    Unfinished,
}

/// What a run did.
#[derive(Clone, Debug)]
pub struct RunResult {
    text: String,
    stop_reason: StopReason,
    usage: Usage,
    duration: Duration,
    stages: Vec<Stage>,
    pending: Vec<ApprovalRequest>,
    session: Session,
    shape: Arc<Shape>,
}

impl RunResult {
    /// The final answer. Before there is one, the latest output.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The final answer, decoded.
    ///
    /// # Errors
    /// If the answer is not a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> Result<T, Error> {
        output::decode(&self.shape.name, &self.text)
    }

    /// The published name and text of each completed agent turn, in order.
    pub fn responses(&self) -> Vec<(&str, &str)> {
        let turns = self
            .stages
            .iter()
            .filter(|stage| stage.kind == NodeKind::Agent);
        let completed = turns.filter(|stage| stage.status == StageStatus::Completed);
        completed
            .map(|stage| (stage.name.as_str(), stage.text.as_str()))
            .collect()
    }

    /// Why the run stopped.
    pub fn stop_reason(&self) -> &StopReason {
        &self.stop_reason
    }

    /// The tokens that the whole run has used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The time from its start to its latest step, pauses included.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The stages that ended, in that order, and then the rest.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The last stage of the member with this published name.
    pub fn stage(&self, name: &str) -> Option<&Stage> {
        self.stages.iter().rev().find(|stage| stage.name == name)
    }

    /// The branches of a graph. A sequence has one, and the other topologies none.
    pub fn branches(&self) -> Vec<Branch> {
        if self.shape.kind.is_conversation() {
            return Vec::new();
        }
        let stages: HashMap<_, _> = self
            .stages
            .iter()
            .map(|stage| (&stage.name, stage))
            .collect();
        let heads = self.shape.branch_heads();
        let branch = |head: usize| {
            let next = |&node: &usize| {
                let target = self.shape.nodes[node].edges.first()?.target;
                (heads[target] == head && target != head).then_some(target)
            };
            let nodes = std::iter::successors(Some(head), next).map(|n| &self.shape.nodes[n].name);
            let stages: Vec<_> = nodes.filter_map(|name| stages.get(name)).collect();
            let statuses = stages.iter().map(|stage| stage.status).enumerate();
            let mut notable = statuses.filter(|&(place, status)| {
                status != StageStatus::Completed && (place == 0 || status != StageStatus::Skipped)
            });
            Branch {
                name: self.shape.nodes[head].name.clone(),
                nodes: stages.iter().map(|stage| stage.name.clone()).collect(),
                status: notable
                    .next()
                    .map_or(StageStatus::Completed, |(_, status)| status),
                duration: stages.iter().map(|stage| stage.duration).sum(),
                usage: stages.iter().map(|stage| stage.usage).sum(),
            }
        };
        (0..heads.len())
            .filter(|&node| heads[node] == node)
            .map(branch)
            .collect()
    }

    /// Every message that the run's agents produced.
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.stages.iter().flat_map(|stage| &stage.messages)
    }

    /// The sources that its replies cite.
    pub fn citations(&self) -> impl Iterator<Item = &Citation> {
        self.messages().flat_map(Message::citations)
    }

    /// The requests that a paused run waits for.
    pub fn pending_approvals(&self) -> &[ApprovalRequest] {
        &self.pending
    }

    /// The session that the run is in: its own, if it was given none. Resume or continue with it.
    pub fn session(&self) -> &Session {
        &self.session
    }

    pub(super) fn with_usage(self, usage: Option<Usage>) -> Self {
        Self {
            usage: usage.unwrap_or(self.usage),
            ..self
        }
    }

    pub(crate) fn new(session: &Session, run: &RunState, machine: &Machine) -> Self {
        let running = machine.running();
        let waiting = running.iter().filter_map(|task| run.tasks.get(&task.id));
        let unanswered = waiting
            .flat_map(|task| &task.approvals)
            .filter(|a| a.answer.is_none());
        let pending: Vec<_> = unanswered
            .map(|approval| approval.request.clone())
            .collect();
        let stages = list_stages(run, machine);
        let (stop_reason, text) = match &run.status {
            RunStatus::Finished(reason) => {
                let answer = run.answer.iter().filter_map(|id| run.tasks.get(id));
                (
                    reason.clone(),
                    answer
                        .map(|task| task.text())
                        .collect::<Vec<_>>()
                        .join("\n\n"),
                )
            }
            RunStatus::Interrupted(error) => {
                (StopReason::Interrupted(error.clone()), latest(&stages))
            }
            RunStatus::Open if pending.is_empty() => (StopReason::Unfinished, latest(&stages)),
            RunStatus::Open => (StopReason::Paused, latest(&stages)),
        };
        Self {
            text,
            stop_reason,
            usage: run.usage,
            duration: Duration::from_micros(run.updated_at.saturating_sub(run.started_at)),
            stages,
            pending,
            session: session.clone(),
            shape: Arc::clone(&run.shape),
        }
    }
}

impl Error {
    /// What the run had done, if it had started. Its session can be resumed.
    pub fn partial_result(&self) -> Option<&RunResult> {
        self.partial()
    }

    /// Attaches what the run had done.
    #[must_use]
    pub fn with_partial_result(self, partial: RunResult) -> Self {
        self.with_partial(partial)
    }
}

fn latest(stages: &[Stage]) -> String {
    let mut texts = stages.iter().rev().map(|stage| &stage.text);
    texts
        .find(|text| !text.is_empty())
        .cloned()
        .unwrap_or_default()
}

fn list_stages(run: &RunState, machine: &Machine) -> Vec<Stage> {
    let Some(graph) = machine.graph() else {
        let ended = run.outcomes.iter().filter_map(|outcome| {
            let task = Task {
                id: outcome.task,
                node: run.tasks.get(&outcome.task)?.node,
            };
            let (status, taken) = match &outcome.end {
                TaskEnd::Completed(edges) => (NodeStatus::Completed, edges.first()),
                TaskEnd::Terminated => (NodeStatus::Completed, None),
                TaskEnd::Failed => (NodeStatus::Failed, None),
            };
            Some(stage(
                run,
                task,
                status,
                taken.map(|&edge| (edge, EdgeStatus::Delivered)),
            ))
        });
        let running = machine.running().into_iter();
        return ended
            .chain(running.map(|task| stage(run, task, NodeStatus::Running, [])))
            .collect();
    };
    let mut listed = vec![false; run.shape.nodes.len()];
    let order = run
        .outcomes
        .iter()
        .map(|outcome| outcome.task)
        .chain(0..listed.len());
    let nodes = order.filter(|&id| {
        listed
            .get_mut(id)
            .is_some_and(|l| !std::mem::replace(l, true))
    });
    let edges = |id| graph.edge_statuses(id).enumerate();
    nodes
        .map(|id| stage(run, Task { id, node: id }, graph.status(id), edges(id)))
        .collect()
}

fn stage(
    run: &RunState,
    task: Task,
    status: NodeStatus,
    edges: impl IntoIterator<Item = (usize, EdgeStatus)>,
) -> Stage {
    let (node, state) = (&run.shape.nodes[task.node], run.tasks.get(&task.id));
    let is_paused = state.is_some_and(|s| s.approvals.iter().any(|a| a.answer.is_none()));
    let edge = |(index, status): (usize, EdgeStatus)| {
        let target = run.shape.nodes[node.edges.get(index)?.target].name.clone();
        Some(StageEdge { target, status })
    };
    let span = |from: u64, to: u64| Duration::from_micros(to.saturating_sub(from));
    Stage {
        name: node.name.clone(),
        kind: node.kind,
        status: match status {
            NodeStatus::Completed => StageStatus::Completed,
            NodeStatus::Failed => StageStatus::Failed,
            NodeStatus::Skipped => StageStatus::Skipped,
            NodeStatus::Cancelled => StageStatus::Cancelled,
            NodeStatus::Running if is_paused => StageStatus::Paused,
            NodeStatus::Running | NodeStatus::Waiting => StageStatus::Pending,
        },
        started: state
            .map(|s| span(run.started_at, s.started_at))
            .unwrap_or_default(),
        duration: state
            .map(|s| span(s.started_at, s.updated_at))
            .unwrap_or_default(),
        text: state.map(|s| s.text()).unwrap_or_default(),
        edges: edges.into_iter().filter_map(edge).collect(),
        usage: state.map(|s| s.usage).unwrap_or_default(),
        messages: state.map(|s| s.messages.clone()).unwrap_or_default(),
        finish_reason: state.and_then(|s| s.finish_reason.clone()),
        tool_failures: state.map(|s| s.tool_failures.clone()).unwrap_or_default(),
        error: state.and_then(|s| s.error.clone()),
    }
}
