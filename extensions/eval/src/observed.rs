//! What a case's turns did, as a check sees it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use foundry_runtime::testing::{Exchange, RecordedCall};
use foundry_runtime::topology::TopologyKind;
use foundry_runtime::{Error, Event, EventKind, RunResult, Session, StageStatus, Usage};

use crate::cost::Cost;

/// One turn: a message, and every resume that it took to come to an end.
#[derive(Debug)]
pub(crate) struct Played {
    pub(crate) input: String,
    /// Never empty.
    pub(crate) exchanges: Vec<Exchange>,
    /// The turn's own run first, unless it never started, and then those nested in it.
    pub(crate) runs: Vec<RunSeen>,
    pub(crate) cost: Cost,
    pub(crate) duration: Duration,
}

#[derive(Debug)]
pub(crate) struct RunSeen {
    pub(crate) runner: (TopologyKind, String),
    pub(crate) result: RunResult,
}

/// The result so far, whether or not the run failed.
pub(crate) fn result_of(exchange: &Exchange) -> Option<&RunResult> {
    match exchange.error() {
        Some(error) => Error::partial_result(error),
        None => Some(exchange.result()),
    }
}

/// Reads the result of each run that the events tell of, from its session.
pub(crate) async fn runs_of(exchanges: &[Exchange], session: &Session) -> Vec<RunSeen> {
    let (mut runs, mut known) = (Vec::new(), HashSet::new());
    for event in exchanges.iter().flat_map(Exchange::events) {
        let EventKind::WorkflowStarted { topology, .. } = event.kind else {
            continue;
        };
        let ids = nesting(event);
        if !known.insert(ids.clone()) {
            continue;
        }
        let result = if ids.is_empty() {
            exchanges.iter().rev().find_map(result_of).cloned()
        } else {
            match ids
                .iter()
                .try_fold(session.clone(), |outer, id| outer.child(id))
            {
                Ok(child) => child.result().await.ok().flatten(),
                Err(_) => None,
            }
        };
        let runner = (topology, event.source.clone());
        runs.extend(result.map(|result| RunSeen { runner, result }));
    }
    runs
}

fn nesting(event: &Event) -> Vec<&str> {
    event.path.iter().map(|run| run.id.as_str()).collect()
}

impl Played {
    pub(crate) fn events(&self) -> impl Iterator<Item = &Event> {
        self.exchanges.iter().flat_map(Exchange::events)
    }

    /// A call that pauses starts again on each resume. It is given once, with its last outcome.
    pub(crate) fn calls(&self) -> Vec<&RecordedCall> {
        let ids = self.events().filter_map(|event| match &event.kind {
            EventKind::ToolCallStarted { id, .. } => Some(id),
            _ => None,
        });
        let (mut calls, mut places) = (Vec::new(), HashMap::new());
        for (id, call) in ids.zip(self.exchanges.iter().flat_map(Exchange::calls)) {
            let place = *places.entry(id).or_insert(calls.len());
            match calls.get_mut(place) {
                Some(earlier) => *earlier = call,
                None => calls.push(call),
            }
        }
        calls
    }

    pub(crate) fn usage(&self) -> Usage {
        self.runs
            .first()
            .map(|run| run.result.usage())
            .unwrap_or_default()
    }

    pub(crate) fn answer(&self) -> &str {
        self.runs.first().map_or("", |run| run.result.text())
    }

    /// A member that goes on after a pause announces its start again, which is not counted.
    fn path(&self) -> Vec<&str> {
        let (mut path, mut paused, mut listed) = (Vec::new(), HashMap::new(), HashSet::new());
        for event in self.events() {
            let member = || (nesting(event), event.source.as_str());
            match event.kind {
                EventKind::AgentStarted | EventKind::StepStarted => match paused.get_mut(&member())
                {
                    Some(waiting @ 1_usize..) => *waiting -= 1,
                    _ => path.push(event.source.as_str()),
                },
                EventKind::AgentFinished { status, .. }
                | EventKind::StepFinished { status, .. }
                    if status == StageStatus::Paused =>
                {
                    *paused.entry(member()).or_default() += 1;
                }
                EventKind::ItemsListed { .. } => drop(listed.insert(member())),
                EventKind::Reduced { .. } if !listed.contains(&member()) => {
                    path.push(event.source.as_str());
                }
                _ => {}
            }
        }
        path
    }
}

/// What a [`Check`](crate::Check) looks at: one turn or a whole case, with its nested runs.
#[derive(Clone, Copy, Debug)]
pub struct Observed<'a> {
    /// Never empty.
    pub(crate) turns: &'a [Played],
    pub(crate) result: &'a RunResult,
}

impl<'a> Observed<'a> {
    /// The last answer.
    pub fn text(&self) -> &'a str {
        self.result.text()
    }

    /// The last turn's result, which has its typed outputs.
    pub fn result(&self) -> &'a RunResult {
        self.result
    }

    /// The tool calls, in order. Handoffs are not among them.
    pub fn calls(&self) -> Vec<&'a RecordedCall> {
        self.turns.iter().flat_map(Played::calls).collect()
    }

    /// The agents, steps and reducers in the order that they started, once for each pass and item.
    pub fn path(&self) -> Vec<&'a str> {
        self.turns.iter().flat_map(Played::path).collect()
    }

    /// Everything that happened.
    pub fn events(&self) -> impl Iterator<Item = &'a Event> + use<'a> {
        self.turns.iter().flat_map(Played::events)
    }

    /// The tokens used.
    pub fn usage(&self) -> Usage {
        self.turns.iter().map(Played::usage).sum()
    }
}
