//! A session as its records add up to it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::StopReason;
use super::done::{self, Done};
use super::record::{Approval, Change, Record, TaskRecord, Timestamp, Values};
use super::task_state::{TaskState, date_requests};
use super::view::Carried;
use crate::chat::Usage;
use crate::error::ErrorKind;
use crate::machine::{Machine, Outcome, Shape};
use crate::message::{Message, Source, first_source};

/// A record that does not follow from those before it.
#[derive(Debug)]
pub(crate) struct OutOfPlace(pub(crate) &'static str);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    /// Inputs and finished turns. Of a sequence or graph, only the input and the answer.
    pub(crate) transcript: Vec<Message>,
    pub(crate) carried: BTreeMap<String, Carried>,
    pub(crate) values: BTreeMap<String, Values>,
    pub(crate) inbox: Vec<Message>,
    pub(super) last_speaker: Option<String>,
    /// The first source of untrusted text that the conversation has had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exposed_by: Option<Source>,
    /// The members that have read untrusted text, and may have kept some of it in their state.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) exposed: BTreeMap<String, Source>,
    /// For each agent, its approved calls in earlier runs that the transcript does not hold.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) done: BTreeMap<String, Vec<Done>>,
    /// The latest run.
    pub(crate) run: Option<RunState>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunState {
    /// Makes the run's idempotency keys unique.
    pub(crate) nonce: String,
    /// Names the driver that may write to the run.
    pub(crate) claim: String,
    pub(crate) shape: Arc<Shape>,
    pub(crate) entry: usize,
    /// Where its input is in the transcript.
    pub(crate) input: Range<usize>,
    /// Boxed, because the map makes room for eleven at a time.
    pub(crate) tasks: BTreeMap<usize, Box<TaskState>>,
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) answer: Vec<usize>,
    pub(crate) usage: Usage,
    pub(crate) status: RunStatus,
    pub(crate) started_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    /// The approved calls that nested runs have reported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) done: Vec<Done>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    Open,
    Interrupted(ErrorKind),
    Finished(StopReason),
}

const NO_RUN: OutOfPlace = OutOfPlace("no run has started");

impl State {
    pub(crate) fn apply(
        &mut self,
        position: u64,
        at: Timestamp,
        record: Record,
    ) -> Result<(), OutOfPlace> {
        match record {
            Record::Started {
                nonce,
                claim,
                shape,
                entry,
                input,
            } => {
                let shape = shape.or_else(|| Some(Arc::clone(&self.run.as_ref()?.shape)));
                let shape = shape.filter(|shape| shape.is_consistent(entry));
                let shape = shape.ok_or(OutOfPlace("the run has no valid topology"))?;
                self.abandon();
                let start = self.transcript.len();
                self.note_source(first_source(&input));
                self.transcript.extend(input);
                self.run = Some(RunState {
                    nonce,
                    claim,
                    shape,
                    entry,
                    input: start..self.transcript.len(),
                    tasks: BTreeMap::new(),
                    outcomes: Vec::new(),
                    answer: Vec::new(),
                    usage: Usage::default(),
                    status: RunStatus::Open,
                    started_at: at,
                    updated_at: at,
                    done: Vec::new(),
                });
            }
            Record::Resumed { claim, retry } => {
                let run = self.touch_run(at)?;
                if run.status != RunStatus::Open {
                    // The interruption withdrew those requests.
                    run.tasks.values_mut().for_each(|task| task.awaited.clear());
                }
                (run.claim, run.status) = (claim, RunStatus::Open);
                run.outcomes
                    .retain(|outcome| !retry.contains(&outcome.task));
                let retried = run.tasks.iter_mut().filter(|(id, _)| retry.contains(id));
                retried.for_each(|(_, task)| task.retry());
            }
            Record::Task(record) => self.apply_task(position, at, record)?,
            Record::Answered { answers } => {
                let run = self.touch_run(at)?;
                for answer in answers {
                    let mut all = run.tasks.values_mut().flat_map(|task| &mut task.approvals);
                    let approval = all.find(|approval| approval.request.id() == answer.id());
                    approval.ok_or(OutOfPlace("nothing was asked"))?.answer = Some(answer);
                }
            }
            Record::Interrupted { error } => {
                let run = self.touch_run(at)?;
                run.status = RunStatus::Interrupted(error);
                run.tasks
                    .values_mut()
                    .for_each(|task| task.withdraw_requests());
            }
            Record::Finished { reason, answer } => {
                self.touch_run(at)?;
                self.finish(reason, answer);
            }
            Record::Injected { message } => self.inbox.push(message),
            Record::StateSet { agent, key, value } => {
                if key == done::REPORT_KEY
                    && let (Some(run), Ok(call)) = (&mut self.run, Done::deserialize(&*value))
                {
                    run.done.push(call);
                } else {
                    self.values.entry(agent).or_default().insert(key, value);
                }
            }
            Record::Snapshot(mut state) => {
                for task in state.run.iter_mut().flat_map(|run| run.tasks.values_mut()) {
                    date_requests(&mut task.approvals, task.updated_at);
                }
                if !state.is_consistent() {
                    return Err(OutOfPlace("the snapshot refers to what it does not hold"));
                }
                *self = *state;
            }
        }
        Ok(())
    }

    fn note_source(&mut self, source: Option<Source>) {
        self.exposed_by = self.exposed_by.take().or(source);
    }

    fn touch_run(&mut self, at: Timestamp) -> Result<&mut RunState, OutOfPlace> {
        let run = self.run.as_mut().ok_or(NO_RUN)?;
        run.updated_at = at;
        Ok(run)
    }

    fn apply_task(
        &mut self,
        position: u64,
        at: Timestamp,
        record: TaskRecord,
    ) -> Result<(), OutOfPlace> {
        let TaskRecord {
            id,
            node,
            started_at,
            change,
            effects,
        } = record;
        let shape = Arc::clone(&self.touch_run(at)?.shape);
        let name = &shape
            .nodes
            .get(node)
            .ok_or(OutOfPlace("the node is unknown"))?
            .name;
        if let Some(edit) = effects.history {
            self.edit_history(name, shape.share_tool_results, edit)?;
        }
        let run = self.run.as_mut().ok_or(NO_RUN)?;
        let task = run
            .tasks
            .entry(id)
            .or_insert_with(|| Box::new(TaskState::new(node, started_at)));
        run.usage += effects.usage;
        task.usage += effects.usage;
        if task.calls.is_empty() {
            task.calls = effects.calls;
        } else {
            task.calls.extend(effects.calls);
        }
        for (child, calls) in effects.nested_calls {
            task.nested_calls.entry(child).or_default().extend(calls);
        }
        task.inbox.extend(effects.injected);
        task.exposed_by = task.exposed_by.take().or(effects.exposed_by);
        if matches!(change, Change::Restarted { .. }) {
            task.restore_values(self.values.entry(name.clone()).or_default());
        }
        if !effects.values.is_empty() {
            task.set_values(self.values.entry(name.clone()).or_default(), effects.values);
        }
        if matches!(change, Change::Drained {}) {
            task.inbox.append(&mut self.inbox);
        }
        let end = task.apply(name, position, at, change)?;
        if let Some(source) = &task.exposed_by {
            self.exposed
                .entry(name.clone())
                .or_insert_with(|| source.clone());
            if shape.kind.is_conversation() {
                self.exposed_by.get_or_insert_with(|| source.clone());
            }
        }
        if let Some(end) = end {
            if shape.kind.is_conversation() && task.output.is_some() {
                self.transcript.extend(task.messages.iter().cloned());
                self.last_speaker = Some(name.clone());
            }
            run.outcomes.push(Outcome::new(id, end));
        }
        Ok(())
    }

    fn finish(&mut self, reason: StopReason, answer: Vec<usize>) {
        let Some(run) = &mut self.run else { return };
        if !run.shape.kind.is_conversation() {
            for task in answer.iter().filter_map(|id| run.tasks.get(id)) {
                let author = &run.shape.nodes[task.node].name;
                let mut message = Message::assistant(task.text()).with_author(author);
                message.exposed_by = task.handed_on().and_then(|output| output.exposed_by);
                self.exposed_by = self.exposed_by.take().or(message.exposed_by.clone());
                self.transcript.push(message);
            }
        }
        run.tasks
            .values_mut()
            .for_each(|task| task.withdraw_requests());
        (run.status, run.answer) = (RunStatus::Finished(reason), answer);
    }

    /// Folds an unfinished run into the transcript, with every open call settled.
    fn abandon(&mut self) {
        let Some(mut run) = self.run.take() else {
            return;
        };
        self.keep_done(run.take_done());
        if run.failed_unanswered() {
            self.transcript.truncate(run.input.start);
            self.carried
                .retain(|_, carried| carried.through <= run.input.start);
        } else if run.shape.kind.is_conversation() {
            for mut task in run.tasks.into_values().filter(|task| task.output.is_none()) {
                let name = &run.shape.nodes[task.node].name;
                task.settle_open_calls(name);
                self.transcript.append(&mut task.messages);
                self.last_speaker = Some(name.clone());
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.run.is_none() && self.values.is_empty() && self.inbox.is_empty()
    }

    pub(crate) fn task(&self, id: usize) -> Option<&TaskState> {
        self.run.as_ref()?.tasks.get(&id).map(Box::as_ref)
    }

    /// The unanswered requests of tasks that can still run.
    pub(crate) fn pending_approvals(&self) -> Vec<&Approval> {
        let Some(run) = &self.run else {
            return Vec::new();
        };
        if run.tasks.values().all(|task| task.approvals.is_empty()) {
            return Vec::new();
        }
        let running = run.machine().running();
        let tasks = running.iter().filter_map(|task| run.tasks.get(&task.id));
        tasks
            .flat_map(|task| &task.approvals)
            .filter(|a| a.answer.is_none())
            .collect()
    }

    fn is_consistent(&self) -> bool {
        let length = self.transcript.len();
        self.carried
            .values()
            .all(|carried| carried.through <= length)
            && self.run.as_ref().is_none_or(|run| {
                run.shape.is_consistent(run.entry)
                    && self.transcript.get(run.input.clone()).is_some()
                    && run
                        .tasks
                        .values()
                        .all(|task| task.node < run.shape.nodes.len())
            })
    }
}

impl RunState {
    pub(crate) fn machine(&self) -> Machine {
        Machine::replay(Arc::clone(&self.shape), self.entry, &self.outcomes)
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.status, RunStatus::Finished(_))
    }

    /// The run failed before anything answered its input, which then stays out of the history:
    /// the caller will send it again, and it may be what the provider refused.
    pub(super) fn failed_unanswered(&self) -> bool {
        matches!(&self.status, RunStatus::Interrupted(error) if *error != ErrorKind::Cancelled)
            && self
                .tasks
                .values()
                .all(|task| task.messages.is_empty() && task.output.is_none())
    }
}
