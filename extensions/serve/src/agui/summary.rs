//! A thread's latest run, stage by stage, without anything that is for the host alone.

use std::collections::{BTreeSet, HashMap, VecDeque};

use foundry_runtime::topology::{EdgeStatus, NodeKind};
use foundry_runtime::{FinishReason, Message, RunResult, Stage, StageStatus};
use serde::Serialize;

use super::denial::{Denial, Reasons};
use super::ending::Ending;
use super::event::{Round, Tokens, milliseconds};
use super::thread::{Thread, is_pipeline};
use super::turn::TimedStage;
use crate::ToolDetail;
use crate::server::Host;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary<'a> {
    #[serde(flatten)]
    ending: Ending,
    duration_ms: f64,
    usage: Tokens,
    stages: Vec<ShownStage<'a>>,
    /// The stages of the runs inside it, at any depth.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nested: Vec<&'a TimedStage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    loops: Vec<ShownLoop>,
    /// Those of the whole conversation.
    transfers: &'a BTreeSet<(String, String)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ShownStage<'a> {
    name: &'a str,
    #[serde(flatten)]
    round: Round,
    status: StageStatus,
    /// It is `failed` only because an input of its was.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    never_ran: bool,
    started_ms: f64,
    duration_ms: f64,
    usage: Tokens,
    /// The members that it handed off or delivered to.
    next: Vec<&'a str>,
    tools: Vec<ShownCall<'a>>,
    /// The model's token limit ended its reply.
    cut_short: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a str>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ShownCall<'a> {
    name: &'a str,
    is_error: bool,
    #[serde(flatten)]
    denial: Denial,
    #[serde(skip_serializing_if = "Option::is_none")]
    corrected_arguments: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ShownLoop {
    target: String,
    passes: u32,
    hit_bound: bool,
}

impl<'a> Summary<'a> {
    pub(super) fn of(run: &'a RunResult, thread: &'a Thread, host: &Host) -> Self {
        let turn = &thread.turns.latest;
        let (own, nested): (Vec<_>, _) = turn.stages.values().partition(|it| it.path.is_empty());
        let mut timed = HashMap::<_, VecDeque<_>>::new();
        for stage in own {
            let alike = timed.entry((stage.name.as_str(), stage.round));
            alike.or_default().push_back(stage);
        }
        let has_items = |node: &Stage| {
            let mut items = run.stages().iter().filter(|stage| stage.item.is_some());
            node.item.is_none() && items.any(|it| (&it.name, it.pass) == (&node.name, node.pass))
        };
        let stages = run.stages().iter().map(|stage| {
            let mut shown = shown(stage, &thread.turns.reasons, host);
            let alike = timed.get_mut(&(shown.name, shown.round));
            // The runtime's times include the waits for an answer.
            if let Some(timed) = alike.and_then(VecDeque::pop_front) {
                (shown.started_ms, shown.duration_ms) = (timed.started_ms, timed.duration_ms);
            }
            shown.never_ran =
                stage.status == StageStatus::Failed && stage.error.is_none() && !has_items(stage);
            shown
        });
        Self {
            ending: Ending::of(run),
            duration_ms: match turn.stages.is_empty() {
                true => milliseconds(run.duration()),
                false => turn.worked_ms,
            },
            usage: run.usage().into(),
            stages: stages.collect(),
            nested,
            loops: (run.loops().iter())
                .map(|this| ShownLoop {
                    target: this.target.clone(),
                    passes: this.passes,
                    hit_bound: this.hit_bound,
                })
                .collect(),
            transfers: &thread.notes.transfers,
        }
    }
}

pub(super) fn delivered_to(stage: &Stage) -> impl Iterator<Item = &str> {
    let edges = stage.edges.iter();
    let delivered = edges.filter(|edge| edge.status == EdgeStatus::Delivered);
    delivered.map(|edge| edge.target.as_str())
}

fn shown<'a>(stage: &'a Stage, reasons: &Reasons, host: &Host) -> ShownStage<'a> {
    let results = stage.messages.iter().flat_map(Message::tool_results);
    let tools = results.map(|result| ShownCall {
        name: &result.name,
        is_error: result.is_error,
        denial: reasons.denial(&result.content, result.is_error, &host.disclosure),
        corrected_arguments: result
            .corrected_arguments
            .as_ref()
            .map(|arguments| host.disclosure.arguments(&arguments.to_string())),
    });
    // An agent's words were streamed anyway. What code returns is treated as a tool's result.
    let may_show = stage.kind == NodeKind::Agent || host.disclosure.shows(ToolDetail::Results);
    ShownStage {
        name: &stage.name,
        round: Round::of(stage),
        status: stage.status,
        never_ran: false,
        started_ms: milliseconds(stage.started),
        duration_ms: milliseconds(stage.duration),
        usage: stage.usage.into(),
        next: delivered_to(stage).collect(),
        tools: tools.collect(),
        cut_short: stage.finish_reason == Some(FinishReason::Length),
        output: (may_show && is_pipeline(host)).then_some(&stage.text),
    }
}
