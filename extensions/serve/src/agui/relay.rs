//! Passes on a run's events, and those of the runs inside it.
//!
//! A nested run's events go inside `CUSTOM` ones. The protocol's own `subagentRunId` is an optional
//! field on the usual events, so a client that ignores it would take them for the outer run's.

use std::collections::HashMap;

use foundry_runtime::{self as runtime, EventKind, NestedRun, StopReason};
use serde_json::json;

use super::event::{Author, Event, Remark, Round};
use super::recorder::Recorder;
use super::reply::new_id;
use super::transcript::digest;
use super::translate::Translator;
use super::turn::ShownRun;
use crate::disclosure::{Disclosure, ToolDetail};

pub(super) struct Relay<'a> {
    disclosure: &'a Disclosure,
    outer: Translator<'a>,
    /// The nested runs that are going, at any depth, by their ids.
    nested: HashMap<String, Nested<'a>>,
}

struct Nested<'a> {
    path: Vec<ShownRun>,
    translator: Translator<'a>,
}

/// Records events that happened at `path`, and gives them as a client gets them.
fn send(
    recorder: &mut Recorder,
    path: &[ShownRun],
    events: impl IntoIterator<Item = Event>,
) -> Vec<Event> {
    let send = |event| {
        recorder.record(path, &event);
        match path {
            [] => event,
            _ => Event::custom("foundry.nested", json!({ "path": path, "event": event })),
        }
    };
    events.into_iter().map(send).collect()
}

impl Nested<'_> {
    fn close(self, recorder: &mut Recorder, last: Option<Event>) -> Vec<Event> {
        let events = self.translator.close().into_iter().chain(last);
        send(recorder, &self.path, events)
    }
}

impl<'a> Relay<'a> {
    pub(super) fn new(disclosure: &'a Disclosure, outer: Translator<'a>) -> Self {
        Self {
            disclosure,
            outer,
            nested: HashMap::new(),
        }
    }

    pub(super) fn pass_on(
        &mut self,
        mut event: runtime::Event,
        recorder: &mut Recorder,
    ) -> Vec<Event> {
        let path = std::mem::take(&mut event.path);
        let Some((run, above)) = path.split_last() else {
            return send(recorder, &[], self.outer.translate(event));
        };
        match event.kind {
            EventKind::WorkflowStarted { .. } => {
                let started = self.start(run, above.last());
                let replaced =
                    started.and_then(|nested| self.nested.insert(run.id.clone(), nested));
                replaced.map(|old| old.close(recorder, None))
            }
            EventKind::WorkflowFinished {
                stop_reason: StopReason::LastTurn | StopReason::IterationLimit,
                ..
            } => {
                let (agent, round) = (event.source, Round::ONLY);
                let remark = Event::remark(new_id(), Author { agent, round }, Remark::OutOfTurns);
                (self.nested.remove(&run.id)).map(|nested| nested.close(recorder, Some(remark)))
            }
            EventKind::WorkflowFinished { .. } | EventKind::WorkflowFailed { .. } => {
                (self.nested.remove(&run.id)).map(|nested| nested.close(recorder, None))
            }
            _ => (self.nested.get_mut(&run.id))
                .map(|nested| send(recorder, &nested.path, nested.translator.translate(event))),
        }
        .unwrap_or_default()
    }

    fn start(&self, run: &NestedRun, above: Option<&NestedRun>) -> Option<Nested<'a>> {
        let (mut path, parent) = match above {
            Some(above) => {
                (self.nested.get(&above.id)).map(|it| (it.path.clone(), &it.translator))?
            }
            None => (Vec::new(), &self.outer),
        };
        path.push(ShownRun {
            // The runtime's id holds an idempotency key, which stays on the server.
            id: format!("{:016x}", digest(&run.id)),
            runner: run.runner.clone(),
            node: run.started_by.clone(),
            round: Round::at(run.graph.as_ref()),
            tool_call_id: parent.call_behind(&run.id).cloned(),
        });
        // What a tool's or a step's own run says is, or goes into, that tool's result.
        let shows_words =
            (run.is_node && parent.shows_words) || self.disclosure.shows(ToolDetail::Results);
        let translator = Translator::nested(self.disclosure, parent.reasons.clone(), shows_words);
        Some(Nested { path, translator })
    }

    pub(super) fn close(self, recorder: &mut Recorder) -> Vec<Event> {
        let nested = self.nested.into_values();
        let mut events: Vec<_> = nested.flat_map(|it| it.close(recorder, None)).collect();
        events.extend(send(recorder, &[], self.outer.close()));
        events
    }
}
