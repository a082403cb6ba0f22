//! A thread's latest run, stage by stage, without anything that is for the host alone.

use std::collections::BTreeSet;

use foundry_runtime::topology::{EdgeStatus, NodeKind};
use foundry_runtime::{
    ErrorKind, FinishReason, Message, RunResult, Stage, StageStatus, StopReason,
};
use serde::Serialize;

use super::event::{Round, Tokens, milliseconds};
use super::notes::Notes;
use super::thread::is_pipeline;
use crate::ToolDetail;
use crate::failure::Notice;
use crate::server::Host;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary<'a> {
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
    duration_ms: f64,
    usage: Tokens,
    stages: Vec<ShownStage<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    loops: Vec<ShownLoop>,
    /// Those of the whole conversation.
    transfers: &'a BTreeSet<(String, String)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Completed,
    Paused,
    Cancelled,
    Failed,
    Unfinished,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ShownStage<'a> {
    name: &'a str,
    #[serde(flatten)]
    round: Round,
    status: StageStatus,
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
    /// A sequence's or graph's calls are in no message, so only this says what they ran with.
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
    pub(super) fn of(run: &'a RunResult, notes: &'a Notes, host: &Host) -> Self {
        let (status, error) = match run.stop_reason() {
            StopReason::Paused => (Status::Paused, None),
            StopReason::Unfinished => (Status::Unfinished, None),
            StopReason::Interrupted(ErrorKind::Cancelled) => (Status::Cancelled, None),
            StopReason::Interrupted(error) => (Status::Failed, Some(Notice::of(error).message)),
            _ => (Status::Completed, None),
        };
        Self {
            status,
            error,
            duration_ms: milliseconds(run.duration()),
            usage: run.usage().into(),
            stages: (run.stages().iter())
                .map(|stage| shown(stage, host))
                .collect(),
            loops: (run.loops().iter())
                .map(|this| ShownLoop {
                    target: this.target.clone(),
                    passes: this.passes,
                    hit_bound: this.hit_bound,
                })
                .collect(),
            transfers: &notes.transfers,
        }
    }
}

pub(super) fn delivered_to(stage: &Stage) -> impl Iterator<Item = &str> {
    let edges = stage.edges.iter();
    let delivered = edges.filter(|edge| edge.status == EdgeStatus::Delivered);
    delivered.map(|edge| edge.target.as_str())
}

fn shown<'a>(stage: &'a Stage, host: &Host) -> ShownStage<'a> {
    let results = stage.messages.iter().flat_map(Message::tool_results);
    let tools = results.map(|result| ShownCall {
        name: &result.name,
        is_error: result.is_error,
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
        started_ms: milliseconds(stage.started),
        duration_ms: milliseconds(stage.duration),
        usage: stage.usage.into(),
        next: delivered_to(stage).collect(),
        tools: tools.collect(),
        cut_short: stage.finish_reason == Some(FinishReason::Length),
        output: (may_show && is_pipeline(host)).then_some(&stage.text),
    }
}
