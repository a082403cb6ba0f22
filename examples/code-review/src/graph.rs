//! The review as a loop, which a typed verdict ends.

use foundry_runtime::{flow::*, prelude::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::draft::Draft;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Verdict {
    /// What must change. There is nothing if the code is approved.
    findings: Vec<String>,
}

/// Fixes what the inspector found in the pass before.
#[foundry_agent(
    name = "fixer",
    instructions = "Fix each finding with `replace_code`. If there are none yet, hand the code in.",
    functions = [Draft::read, Draft::replace]
)]
#[agent_graph_entry("revision")]
#[agent_graph_edge("revision", Inspector)]
pub(crate) struct Fixer;

/// Checks the code and says what must change.
#[foundry_agent(
    name = "inspector",
    instructions = "Run `check_code`, and give its findings.",
    functions = [Draft::check],
    output = Verdict
)]
#[agent_graph_edge("revision", Fixer, condition = has_findings, repeat = 3)]
#[agent_graph_edge("revision", Conclude, otherwise)]
pub(crate) struct Inspector;

impl Inspector {
    fn has_findings(verdict: &Verdict) -> bool {
        !verdict.findings.is_empty()
    }
}

/// Says how the last pass ended.
#[foundry_step(name = "conclude")]
#[derive(Default)]
pub(crate) struct Conclude;

impl Conclude {
    fn run(&self, verdict: OutputOf<Inspector>) -> String {
        match &verdict.findings[..] {
            [] => "Approved".to_owned(),
            left => format!("Not approved: {}", left.join("; ")),
        }
    }
}
