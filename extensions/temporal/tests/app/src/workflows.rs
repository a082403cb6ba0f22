//! Each agent's instructions are the tools that the made-up model has it call.

use foundry_runtime::prelude::*;

use crate::tools::Tools;

#[foundry_agent(instructions = "note handoff_to_Billing", functions = [Tools::note])]
#[agent_handoffs_to(Billing, when = "It is about money")]
pub(crate) struct Triage;

#[foundry_agent(instructions = "note", functions = [Tools::note])]
pub(crate) struct Billing;

#[foundry_agent(functions = [])]
#[agent_group_chat_member("review", order = 1)]
#[agent_sequence_member("pipeline", order = 1)]
pub(crate) struct Writer;

#[foundry_step]
#[agent_sequence_member("pipeline", order = 2)]
#[derive(Default)]
pub(crate) struct Shout;

impl Shout {
    pub(crate) fn run(&self, inputs: &Inputs) -> String {
        inputs.get("Writer").unwrap_or_default().to_uppercase()
    }
}

#[foundry_agent(functions = [])]
#[agent_group_chat_member("review", order = 2)]
#[agent_termination_condition(KeywordTerminationCondition::verdict("APPROVED"))]
#[agent_sequence_member("pipeline", order = 3)]
pub(crate) struct Critic;

#[foundry_agent(functions = [])]
#[agent_group_chat_member("rally", order = 1)]
#[agent_graph_entry("research")]
#[agent_graph_edge("research", Web)]
#[agent_graph_edge("research", Pong)]
#[agent_graph_edge("research", Broken, required = false)]
#[agent_graph_edge("research", Cashier, condition = never)]
#[agent_graph_entry("fan")]
#[agent_graph_edge("fan", Left)]
#[agent_graph_edge("fan", Right)]
#[agent_graph_entry("race")]
#[agent_graph_edge("race", Left)]
#[agent_graph_edge("race", Cashier)]
#[agent_sequence_member("shift", order = 1)]
pub(crate) struct Ping;

impl Ping {
    pub(crate) fn never(_: &str) -> bool {
        false
    }
}

#[foundry_agent(functions = [])]
#[agent_group_chat_member("rally", order = 2)]
#[agent_graph_edge("research", Merge)]
#[agent_graph_node("race", join = wait_any)]
#[agent_sequence_member("shift", order = 3)]
pub(crate) struct Pong;

#[foundry_agent(instructions = "note", functions = [Tools::note])]
#[agent_graph_edge("research", Merge)]
pub(crate) struct Web;

#[foundry_agent(functions = [])]
#[agent_graph_edge("research", Merge)]
pub(crate) struct Broken;

/// Pays money back.
#[foundry_agent(instructions = "refund", functions = [Tools::refund])]
#[agent_graph_edge("research", Merge)]
#[agent_graph_edge("race", Pong)]
pub(crate) struct Cashier;

#[agent_graph_reducer("research")]
#[agent_graph_reducer("fan")]
pub(crate) struct Merge;

impl Merge {
    pub(crate) fn reduce(outputs: &[String]) -> String {
        outputs.join(" + ")
    }
}

#[foundry_agent(instructions = "note gate", functions = [Tools::note, Tools::gate])]
#[agent_graph_edge("fan", Merge)]
#[agent_graph_edge("race", Pong)]
#[agent_sequence_member("shift", order = 2)]
pub(crate) struct Left;

#[foundry_agent(instructions = "gate", functions = [Tools::gate])]
#[agent_graph_edge("fan", Merge)]
pub(crate) struct Right;

#[foundry_agent(functions = [])]
pub(crate) struct Throttled;
