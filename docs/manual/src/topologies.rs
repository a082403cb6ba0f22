//! One small workflow of each kind.

use foundry_runtime::{flow::*, prelude::*};

#[foundry_agent(name = "triage", instructions = "Route the request.")]
#[agent_handoffs_to(Billing, when = "It is about an invoice or a refund")]
pub struct Triage;

#[foundry_agent(name = "billing", instructions = "Settle billing questions.")]
pub struct Billing;

#[foundry_agent(
    name = "author",
    instructions = "Write the change, and act on reviews."
)]
#[agent_group_chat_member("review", order = 1)]
pub struct Author;

#[foundry_agent(instructions = "If it is right, end with APPROVED on a line of its own.")]
#[agent_group_chat_member("review", order = 2)]
#[agent_termination_condition(KeywordTerminationCondition::verdict("APPROVED").for_agent("Reviewer"))]
pub struct Reviewer;

#[foundry_agent(name = "drafter", instructions = "Write a headline.")]
#[agent_sequence_member("headline", order = 1)]
pub struct Drafter;

#[foundry_step(name = "shout")]
#[agent_sequence_member("headline", order = 2)]
#[derive(Default)]
pub struct Shout;

impl Shout {
    pub fn run(&self, headline: OutputOf<Drafter>) -> String {
        headline.to_uppercase()
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Plan {
    pub needs_news: bool,
}

#[foundry_agent(name = "planner", instructions = "Plan the research.", output = Plan)]
#[agent_graph_entry("research")]
#[agent_graph_edge("research", News, condition = needs_news, required = false)]
#[agent_graph_edge("research", Archive)]
pub struct Planner;

impl Planner {
    pub fn needs_news(plan: &Plan) -> bool {
        plan.needs_news
    }
}

#[foundry_agent(name = "news", instructions = "Find recent reports.")]
#[agent_graph_edge("research", Summariser)]
pub struct News;

#[foundry_agent(name = "archive", instructions = "Find the background.")]
#[agent_graph_edge("research", Summariser)]
pub struct Archive;

#[foundry_agent(name = "summariser", instructions = "Sum up the findings.")]
#[agent_graph_node("research", join = wait_all, terminal)]
pub struct Summariser;
