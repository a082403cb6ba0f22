//! Runs one node and records its outcome, whichever driver asked for it.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures_util::future::{Either, select};

use super::routing;
use crate::agent::{self, Agent, Place};
use crate::error::{Error, ErrorKind};
use crate::machine::{Machine, NodeKind, Shape, Task, TopologyKind};
use crate::message::Message;
use crate::middleware::Ending;
use crate::panics;
use crate::session::record::Change;
use crate::session::view::labelled;
use crate::session::{StageStatus, StopReason};
use crate::termination::AgentResponse;
use crate::tool::{ToolContext, with_retries};
use crate::turn::{EventKind, GraphPosition, Halt, Scope, Turn};
use crate::workflow::{Body, Inputs, Plan, PlanNode, Step};
use tokio_util::sync::CancellationToken;

/// Turns the machine's tasks into work. The run's stored shape may be older than the plan.
pub(super) struct Assigner<'a> {
    plan: &'a Plan,
    shape: &'a Arc<Shape>,
    scope: &'a Arc<Scope>,
    branch_heads: OnceLock<Vec<usize>>,
    input: OnceLock<Arc<str>>,
}

pub(super) struct Assignment<'a> {
    assigner: &'a Assigner<'a>,
    node: &'a PlanNode,
    turn: Turn,
    /// The delivered outputs, sorted by their source's name.
    inputs: Vec<(usize, Arc<str>)>,
}

pub(super) enum Report {
    /// With a halt if a termination condition fired.
    Completed(Option<Halt>),
    Failed(Error),
    /// With the ids of the requests that it waits for.
    Paused(Vec<String>),
    Cancelled,
}

impl<'a> Assigner<'a> {
    pub(super) fn new(plan: &'a Plan, shape: &'a Arc<Shape>, scope: &'a Arc<Scope>) -> Self {
        Self {
            plan,
            shape,
            scope,
            branch_heads: OnceLock::new(),
            input: OnceLock::new(),
        }
    }

    pub(super) fn max_concurrency(&self) -> usize {
        self.plan.shape.max_concurrency
    }

    pub(super) fn assign(&self, machine: &Machine, task: Task) -> Result<Assignment<'_>, Error> {
        let name = &self.shape.nodes[task.node].name;
        let unmoved = self
            .plan
            .shape
            .nodes
            .get(task.node)
            .is_some_and(|node| node.name == *name);
        let index = if unmoved {
            Some(task.node)
        } else {
            self.plan.shape.position(name)
        };
        let gone = || ErrorKind::Changed {
            difference: format!("`{name}` is gone"),
        };
        let node = &self.plan.nodes[index.ok_or_else(gone)?];
        let mut deliveries: Vec<_> = machine
            .graph()
            .into_iter()
            .flat_map(|graph| graph.deliveries(task.node))
            .collect();
        deliveries.sort_by_key(|&(source, _)| &self.shape.nodes[source].name);
        let inputs = self.scope.session.with_run(|run| {
            let output = |&(source, _): &_| Some((source, run.tasks.get(&source)?.output.clone()?));
            deliveries.iter().filter_map(output).collect()
        })?;
        let position = self.position(task.node, &deliveries);
        let turn = Turn::new(
            Arc::clone(self.scope),
            task,
            name.clone(),
            node.agent().map(|agent| Box::new(agent.clone()) as _),
            position,
        );
        Ok(Assignment {
            assigner: self,
            node,
            turn,
            inputs,
        })
    }

    fn position(&self, node: usize, deliveries: &[(usize, usize)]) -> Option<GraphPosition> {
        self.scope
            .events
            .as_ref()
            .filter(|_| self.shape.kind == TopologyKind::Graph)?;
        let nodes = &self.shape.nodes;
        let head = self.branch_heads.get_or_init(|| self.shape.branch_heads())[node];
        Some(GraphPosition {
            graph: self.shape.name.clone(),
            node: nodes[node].name.clone(),
            branch: nodes[head].name.clone(),
            edge_label: deliveries
                .iter()
                .find_map(|&(from, at)| nodes[from].edges[at].label.clone()),
            active_branches: 0,
        })
    }

    fn input(&self) -> Arc<str> {
        let read = || {
            let state = self.scope.session.known();
            let range = state
                .run
                .as_ref()
                .map(|run| run.input.clone())
                .unwrap_or_default();
            let texts: Vec<_> = state.transcript[range].iter().map(Message::text).collect();
            texts.join("\n\n").into()
        };
        Arc::clone(self.input.get_or_init(read))
    }
}

/// Announces a task's start and, even when it is dropped half-way, its end.
struct Announcement<'a> {
    assignment: &'a Assignment<'a>,
    started: Instant,
    status: StageStatus,
}

impl<'a> Announcement<'a> {
    fn new(assignment: &'a Assignment<'a>) -> Self {
        match assignment.node.body.kind() {
            NodeKind::Agent => assignment.turn.emit(|| EventKind::AgentStarted),
            NodeKind::Step => assignment.turn.emit(|| EventKind::StepStarted),
            NodeKind::Reducer => {}
        }
        Self {
            assignment,
            started: Instant::now(),
            status: StageStatus::Cancelled,
        }
    }
}

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        let (
            Assignment {
                turn, node, inputs, ..
            },
            status,
        ) = (self.assignment, self.status);
        turn.emit(|| {
            let duration = self.started.elapsed();
            match node.body.kind() {
                NodeKind::Agent => {
                    let text = turn.with_task(|task| task.text());
                    EventKind::AgentFinished {
                        status,
                        text,
                        usage: turn.usage(),
                        duration,
                    }
                }
                NodeKind::Step => EventKind::StepFinished { status, duration },
                NodeKind::Reducer => EventKind::Reduced {
                    status,
                    inputs: inputs.len(),
                    duration,
                },
            }
        });
    }
}

impl Assignment<'_> {
    pub(super) fn cancellation(&self) -> &CancellationToken {
        self.turn.cancellation()
    }

    /// An error ends the run. With `may_retry`, so does a transient failure, which is not recorded.
    pub(super) async fn run(self, may_retry: bool) -> Result<Report, Error> {
        let mut announcement = Announcement::new(&self);
        let report = {
            let (cancelled, work) = (
                pin!(self.cancellation().cancelled()),
                pin!(self.work(may_retry)),
            );
            match select(cancelled, work).await {
                Either::Left(_) => Ok(Report::Cancelled),
                Either::Right((report, _)) => report,
            }
        };
        announcement.status = match &report {
            Ok(Report::Completed(_)) => StageStatus::Completed,
            Ok(Report::Paused(_)) => StageStatus::Paused,
            Ok(Report::Cancelled) => StageStatus::Cancelled,
            Ok(Report::Failed(_)) | Err(_) => StageStatus::Failed,
        };
        report
    }

    async fn work(&self, may_retry: bool) -> Result<Report, Error> {
        let error = match panics::catch(self.perform()).await {
            Ok(Ok(report)) => return Ok(report),
            Ok(Err(error)) => error,
            Err(message) => ErrorKind::Panic {
                name: self.turn.name().to_owned(),
                message,
            }
            .into(),
        };
        if error.kind().ends_the_run() || (may_retry && error.kind().is_transient()) {
            return Err(error);
        }
        self.turn
            .commit(Change::Failed {
                error: error.kind().clone(),
            })
            .await?;
        Ok(Report::Failed(error))
    }

    async fn perform(&self) -> Result<Report, Error> {
        let output = match &self.node.body {
            // Boxed, so that a step does not pay for the size of an agent's loop.
            Body::Agent(agent) => return Box::pin(self.take_turn(agent)).await,
            Body::Step(step) => match self.run_step(step).await? {
                Some(output) => output,
                None => return Ok(self.paused()),
            },
            Body::Reducer(reducer) => {
                let outputs: Vec<_> = self
                    .inputs
                    .iter()
                    .map(|(_, text)| text.to_string())
                    .collect();
                reducer.reduce(&outputs)
            }
        };
        let edges = self.route(&output).await?;
        let output = Some(output.into());
        self.turn
            .commit(Change::Completed {
                output,
                edges,
                reason: None,
            })
            .await?;
        Ok(Report::Completed(None))
    }

    async fn route(&self, output: &str) -> Result<Vec<usize>, Error> {
        let input = || self.assigner.input();
        routing::choose(&self.turn, self.assigner.shape, self.node, input, output).await
    }

    fn paused(&self) -> Report {
        Report::Paused(self.turn.with_task(|task| task.awaited.clone()))
    }

    async fn run_step(&self, step: &Step) -> Result<Option<String>, Error> {
        let key = format!("{}-step-{}", self.turn.scope().nonce, self.turn.task().id);
        let context = ToolContext::in_turn(self.turn.clone(), None, key);
        let attempt = |context| {
            let shape = Arc::clone(self.assigner.shape);
            step.run(Inputs::new(
                self.assigner.input(),
                shape,
                self.inputs.clone(),
                context,
            ))
        };
        let error = match with_retries(&context, attempt).await {
            Ok(output) => return Ok(Some(output)),
            Err(error) => error,
        };
        if let Some(requests) = error.awaited() {
            Box::pin(agent::forward_requests(
                &self.turn,
                vec![(None, requests.to_vec())],
            ))
            .await?;
            return Ok(None);
        }
        let (step, cause) = (self.turn.name().to_owned(), error.cause());
        Err(error
            .fatal()
            .unwrap_or_else(|| ErrorKind::Step { step, cause }.into()))
    }

    async fn take_turn(&self, agent: &Agent) -> Result<Report, Error> {
        let (turn, shape) = (&self.turn, self.assigner.shape);
        let place = Place {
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
        let (mut halt, mut edges) = (None, Vec::new());
        if let Some(condition) = self.fired_condition(&text) {
            halt = Some(turn.scope().halt().await);
            reason = Some(StopReason::Terminated {
                agent: turn.name().to_owned(),
                condition,
            });
        } else if shape.kind.is_conversation() {
            edges.extend(handoff.as_ref().map(|handoff| handoff.edge));
        } else {
            edges = self.route(&text).await?;
        }
        let within_limit = turn.task().id < shape.limit as usize;
        turn.commit(Change::Completed {
            output: None,
            edges,
            reason,
        })
        .await?;
        if let Some(handoff) = handoff.filter(|_| halt.is_none() && within_limit)
            && let Some(edge) = shape.nodes[turn.task().node].edges.get(handoff.edge)
        {
            let to = || shape.nodes[edge.target].name.clone();
            turn.emit(|| EventKind::Handoff {
                to: to(),
                reason: handoff.reason,
            });
        }
        Ok(Report::Completed(halt))
    }

    /// What the agent is told beyond the transcript: its inputs, or why it was handed the turn.
    fn briefing(&self) -> Vec<Message> {
        let nodes = &self.assigner.shape.nodes;
        if !self.assigner.shape.kind.is_conversation() {
            return self
                .inputs
                .iter()
                .map(|(from, text)| labelled(&nodes[*from].name, text))
                .collect();
        }
        let state = self.turn.session().known();
        let before = self
            .turn
            .task()
            .id
            .checked_sub(1)
            .and_then(|id| state.task(id));
        let note = before.and_then(|task| {
            let reason = task.handoff.as_ref()?.reason.as_ref()?;
            Some(labelled(
                &nodes[task.node].name,
                &format!("Handing over to you: {reason}"),
            ))
        });
        note.into_iter().collect()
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
