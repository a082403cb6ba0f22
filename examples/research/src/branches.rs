//! A planner decides which of two branches to run, and a summariser joins them.

use foundry_runtime::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::archive;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Plan {
    /// The question asks for causes or events.
    pub(crate) needs_notes: bool,
    /// The question asks for numbers or trends.
    pub(crate) needs_figures: bool,
}

/// Decides which sources the question needs.
#[foundry_agent(
    name = "planner",
    instructions = "Decide what a question about our bike-share scheme needs: notes, figures or both.",
    function_types = [],
    output = Plan
)]
#[agent_graph_entry("research")]
#[agent_graph_edge("research", Librarian, condition = needs_notes)]
#[agent_graph_edge("research", Analyst, condition = needs_figures)]
#[agent_graph_edge("research", Summariser, otherwise)]
pub(crate) struct Planner;

impl Planner {
    fn needs_notes(plan: &Plan) -> bool {
        plan.needs_notes
    }

    fn needs_figures(plan: &Plan) -> bool {
        plan.needs_figures
    }
}

/// Finds what the operators wrote down.
#[foundry_agent(
    name = "librarian",
    instructions = "Call `search_notes`, and report briefly what bears on the question.",
    functions = [archive::search_notes]
)]
#[agent_graph_edge("research", Summariser)]
pub(crate) struct Librarian;

/// Works out the figures.
#[foundry_agent(
    name = "analyst",
    instructions = "Call `count_trips`, and report the figures briefly.",
    functions = [archive::count_trips]
)]
#[agent_graph_edge("research", Summariser)]
pub(crate) struct Analyst;

/// Answers from whichever branches ran.
#[foundry_agent(
    name = "summariser",
    instructions = "Answer in two sentences, using only what your colleagues found.",
    function_types = []
)]
#[agent_graph_node("research", join = wait_all, terminal)]
pub(crate) struct Summariser;
