//! The workflow. An outsider writes the email, so whoever reads it cannot act unasked.

use foundry_runtime::{File, flow::*, prelude::*};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::desk::{Desk, Email};

/// All that gets past the quarantine. It has no room for a sentence.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, Inert)]
pub(crate) enum Topic {
    Refund,
    Delivery,
    Other,
}

#[foundry_agent(
    name = "classifier",
    instructions = "Say what the email is about.",
    function_types = [],
    untrusted_input,
    output = Topic,
    quarantine
)]
#[agent_graph_entry("inbox")]
#[agent_graph_edge("inbox", Clerk)]
#[agent_graph_edge("inbox", Attachments)]
pub(crate) struct Classifier;

/// Acts on the topic, and never sees the email.
#[foundry_agent(
    name = "clerk",
    instructions = "Open a ticket for the topic. If it is a refund, also refund the last order.",
    extra_instructions = last_order,
    functions = [Desk::open_ticket, Desk::refund]
)]
#[agent_graph_node("inbox", sees = [Classifier])]
#[agent_graph_edge("inbox", Drafter)]
pub(crate) struct Clerk;

impl Clerk {
    fn last_order(email: Given<Email>) -> String {
        format!(
            "The customer's last order cost {} cents.",
            email.last_order_cents
        )
    }
}

#[foundry_step(name = "attachments", output = Vec<File>, untrusted)]
#[agent_graph_edge("inbox", Reader, each = one_by_one, max_items = 10)]
#[derive(Default)]
pub(crate) struct Attachments;

impl Attachments {
    fn run(&self, email: Given<Email>) -> Vec<File> {
        email.attachments.clone()
    }

    fn one_by_one(files: &[File]) -> Vec<Message> {
        let message = |file: &File| Message::user("Here is one.").with_file(file.clone());
        files.iter().map(message).collect()
    }
}

#[foundry_agent(name = "reader", instructions = "Sum up the attachment.", function_types = [])]
#[agent_graph_node("inbox", sees = [])]
#[agent_graph_edge("inbox", Drafter)]
pub(crate) struct Reader;

#[foundry_agent(
    name = "drafter",
    instructions = "Draft a reply. Promise only what the clerk has done.",
    functions = [Desk::forward]
)]
#[agent_graph_edge("inbox", Critic)]
pub(crate) struct Drafter;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Verdict {
    approved: bool,
    /// What the next draft must do better.
    advice: String,
}

#[foundry_agent(
    name = "critic",
    instructions = "Approve the draft if it is polite and complete.",
    function_types = [],
    output = Verdict
)]
#[agent_graph_edge("inbox", Drafter, condition = rejected, repeat = 2)]
#[agent_graph_edge("inbox", Finish, otherwise)]
pub(crate) struct Critic;

impl Critic {
    fn rejected(verdict: &Verdict) -> bool {
        !verdict.approved
    }
}

#[foundry_step(name = "finish")]
#[derive(Default)]
pub(crate) struct Finish;

impl Finish {
    fn run(&self, draft: OutputOf<Drafter>, verdict: OutputOf<Critic>) -> String {
        match verdict.approved {
            true => draft.into_inner(),
            false => format!("A person must answer this one. {}", verdict.advice),
        }
    }
}
