//! Passes on a run's events, and those of the runs inside it.
//!
//! A nested run's events go inside `CUSTOM` ones. The protocol's own `subagentRunId` is an optional
//! field on the usual events, so a client that ignores it would take them for the outer run's.

use std::collections::HashMap;

use foundry_runtime::topology::Shape;
use foundry_runtime::{self as runtime, EventKind, NestedRun};
use serde::Serialize;
use serde_json::json;

use super::event::{Event, Round};
use super::shown::OpenCall;
use super::transcript::digest;
use super::translate::Translator;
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

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct ShownRun {
    id: String,
    runner: String,
    /// The member of the run above that waits for it.
    node: String,
    #[serde(flatten)]
    round: Round,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
}

fn wrap(path: &[ShownRun], events: impl IntoIterator<Item = Event>) -> Vec<Event> {
    let wrap = |event| Event::custom("foundry.nested", json!({ "path": path, "event": event }));
    events.into_iter().map(wrap).collect()
}

impl Nested<'_> {
    fn close(self) -> Vec<Event> {
        wrap(&self.path, self.translator.close())
    }
}

impl<'a> Relay<'a> {
    pub(super) fn new(
        disclosure: &'a Disclosure,
        shape: &'a Shape,
        announced: Vec<OpenCall>,
    ) -> Self {
        Self {
            disclosure,
            outer: Translator::new(disclosure, shape, announced),
            nested: HashMap::new(),
        }
    }

    pub(super) fn pass_on(&mut self, mut event: runtime::Event) -> Vec<Event> {
        let path = std::mem::take(&mut event.path);
        let Some((run, above)) = path.split_last() else {
            return self.outer.translate(event).collect();
        };
        match event.kind {
            EventKind::WorkflowStarted { .. } => {
                let started = self.start(run, above.last());
                let replaced =
                    started.and_then(|nested| self.nested.insert(run.id.clone(), nested));
                replaced.map(Nested::close)
            }
            EventKind::WorkflowFinished { .. } | EventKind::WorkflowFailed { .. } => {
                self.nested.remove(&run.id).map(Nested::close)
            }
            _ => (self.nested.get_mut(&run.id))
                .map(|nested| wrap(&nested.path, nested.translator.translate(event))),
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
        let translator = Translator::nested(self.disclosure, shows_words);
        Some(Nested { path, translator })
    }

    pub(super) fn close(self) -> Vec<Event> {
        let nested = self.nested.into_values().flat_map(Nested::close);
        nested.chain(self.outer.close()).collect()
    }
}
