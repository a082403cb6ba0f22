//! A declared graph with a list, a nested workflow, a loop, a delegate and typed data.

use foundry_runtime::{flow::*, prelude::*};

use crate::tools::Caller;
use crate::workflows::Cashier;

#[foundry_step(output = Vec<String>)]
#[agent_graph_entry("digest")]
#[agent_graph_edge("digest", Pipeline, each = words)]
#[derive(Default)]
pub(crate) struct Split;

impl Split {
    pub(crate) fn run(&self, inputs: &Inputs) -> Vec<String> {
        inputs.input().split(' ').map(str::to_owned).collect()
    }

    pub(crate) fn words(words: &[String]) -> Vec<String> {
        words.to_vec()
    }
}

#[foundry_workflow("pipeline")]
#[agent_graph_edge("digest", Boss)]
pub(crate) struct Pipeline;

#[foundry_agent(extra_instructions = orders, delegates = [Cashier], functions = [])]
#[agent_graph_edge("digest", Boss, repeat = 1)]
#[agent_graph_edge("digest", Sign, otherwise)]
pub(crate) struct Boss;

impl Boss {
    pub(crate) fn orders(_: Given<Caller>) -> &'static str {
        "Cashier"
    }
}

#[foundry_step]
#[derive(Default)]
pub(crate) struct Sign;

impl Sign {
    pub(crate) fn run(
        &self,
        words: OutputOf<Split>,
        read: Vec<OutputOf<Pipeline>>,
        caller: Given<Caller>,
    ) -> String {
        format!("{} read {} of {}", caller.0, read.len(), words.join("+"))
    }
}
