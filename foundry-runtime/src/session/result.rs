use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state::{RunState, RunStatus};
use super::task_output::{self, DeclaredNode, TaskOutput};
use super::{
    ApprovalRequest, Branch, CallUsage, Loop, Question, Session, Spent, Stage, StageStatus,
    request, stages,
};
use crate::chat::Usage;
use crate::error::{Error, ErrorKind};
use crate::machine::{Machine, NodeKind, Shape};
use crate::message::{Citation, Message, Source};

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
    /// It waits for [`RunResult::pending_approvals`] or [`RunResult::pending_questions`]. If it has
    /// neither, they have expired, and a resume goes on without them.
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
    is_string: bool,
    stop_reason: StopReason,
    spent: Spent,
    duration: Duration,
    stages: Vec<Stage>,
    loops: Vec<Loop>,
    pending: Vec<ApprovalRequest>,
    questions: Vec<Question>,
    /// Both kinds, with those that have expired.
    unanswered: Vec<ApprovalRequest>,
    exposed_by: Option<Source>,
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
        task_output::decode(&self.shape.name, &self.text, self.is_string)
    }

    /// The output of a declared node, from its last pass.
    ///
    /// # Errors
    /// If the node did not complete, or ran for each item: see [`outputs_of`](Self::outputs_of).
    pub fn output_of<N: DeclaredNode>(&self) -> Result<N::Output, Error> {
        let output = self.completed(N::NODE, false)?;
        output.typed(N::IS_TYPED).decode(N::NODE)
    }

    /// The outputs of a declared node that ran for each item, in the items' order.
    ///
    /// # Errors
    /// If the node did not complete, or did not run for items.
    pub fn outputs_of<N: DeclaredNode>(&self) -> Result<Vec<N::Output>, Error> {
        self.completed(N::NODE, true)?.decode_each::<N>()
    }

    fn completed(&self, node: &str, for_items: bool) -> Result<TaskOutput, ErrorKind> {
        let Some(stage) = self.stage(node) else {
            let known = self.shape.nodes.iter().map(|node| node.name.clone());
            let (name, known) = (node.to_owned(), known.collect());
            return Err(ErrorKind::UnknownName { name, known });
        };
        let mut edges = self.shape.nodes.iter().flat_map(|node| &node.edges);
        let has_items =
            edges.any(|edge| edge.each.is_some() && self.shape.nodes[edge.target].name == node);
        let cause = match (stage.status, has_items, for_items) {
            (_, true, false) => "it runs for each item, so use `outputs_of`".to_owned(),
            (_, false, true) => "it runs once, so use `output_of`".to_owned(),
            (StageStatus::Completed, ..) => return Ok(stage.handed_on()),
            (status, ..) => format!("it has none, since its status is {status:?}"),
        };
        let name = node.to_owned();
        Err(ErrorKind::Output { name, cause })
    }

    pub(crate) fn answer(&self) -> TaskOutput {
        TaskOutput {
            exposed_by: self.exposed_by.clone(),
            ..TaskOutput::new(self.text.as_str().into(), self.is_string)
        }
    }

    /// The graph's loops, inner ones first.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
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
        self.spent.total
    }

    /// The model calls that add up to [`usage`](Self::usage), nested runs' included, in no set order.
    pub fn usage_by_call(&self) -> &[CallUsage] {
        &self.spent.calls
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
        let mut stages: HashMap<_, Vec<_>> = HashMap::new();
        for stage in &self.stages {
            stages.entry(&stage.name).or_default().push(stage);
        }
        let heads = self.shape.branch_heads();
        let branch = |head: usize| {
            let next = |&node: &usize| {
                let mut edges = self.shape.nodes[node].edges.iter();
                let target = edges.find(|edge| edge.repeat.is_none())?.target;
                (heads[target] == head && target != head).then_some(target)
            };
            let nodes = std::iter::successors(Some(head), next).map(|n| &self.shape.nodes[n].name);
            let all: Vec<_> = nodes.filter_map(|name| stages.get(name)).collect();
            let stages: Vec<_> = all.iter().filter_map(|of_node| of_node.last()).collect();
            let all = || all.iter().copied().flatten();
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
                duration: all().map(|stage| stage.duration).sum(),
                usage: all().map(|stage| stage.usage).sum(),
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

    /// The source of the untrusted text that the answer may hold or have been steered by.
    pub fn exposed_by(&self) -> Option<&str> {
        self.exposed_by.as_deref()
    }

    /// The questions that a paused run waits for.
    pub fn pending_questions(&self) -> &[Question] {
        &self.questions
    }

    pub(crate) fn unanswered(&self) -> &[ApprovalRequest] {
        &self.unanswered
    }

    /// The tool calls that a paused run waits to have approved.
    pub fn pending_approvals(&self) -> &[ApprovalRequest] {
        &self.pending
    }

    /// The session that the run is in: its own, if it was given none. Resume or continue with it.
    pub fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn new(session: &Session, run: &RunState, machine: &Machine) -> Self {
        Self::having_spent(run.spent(), session, run, machine)
    }

    pub(super) fn having_spent(
        spent: Spent,
        session: &Session,
        run: &RunState,
        machine: &Machine,
    ) -> Self {
        let running = machine.running();
        let waiting = running.iter().filter_map(|task| run.tasks.get(&task.id));
        let unanswered: Vec<_> = waiting
            .flat_map(|task| task.unanswered())
            .cloned()
            .collect();
        let (pending, questions) = request::for_host(&unanswered);
        let stages = stages::list(run, machine);
        let (stop_reason, text) = match &run.status {
            RunStatus::Finished(reason) => {
                let answer = run.answer.iter().filter_map(|id| run.tasks.get(id));
                let texts = answer.map(|task| task.text());
                let text = texts.reduce(|text, next| text + "\n\n" + &next);
                (reason.clone(), text.unwrap_or_default())
            }
            RunStatus::Interrupted(error) => {
                (StopReason::Interrupted(error.clone()), latest(&stages))
            }
            RunStatus::Open if unanswered.is_empty() => (StopReason::Unfinished, latest(&stages)),
            RunStatus::Open => (StopReason::Paused, latest(&stages)),
        };
        let only_answer = match run.answer[..] {
            [only] => run.tasks.get(&only),
            _ => None,
        };
        Self {
            text,
            is_string: only_answer.is_some_and(|task| task.is_string),
            loops: stages::loops(run, machine),
            stop_reason,
            spent,
            duration: Duration::from_micros(run.updated_at.saturating_sub(run.started_at)),
            stages,
            pending,
            questions,
            unanswered,
            exposed_by: match run.status {
                RunStatus::Finished(_) => {
                    let mut answer = run
                        .answer
                        .iter()
                        .filter_map(|id| run.tasks.get(id)?.handed_on());
                    answer.find_map(|output| output.exposed_by)
                }
                _ => run.tasks.values().find_map(|task| task.exposed_by.clone()),
            },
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
