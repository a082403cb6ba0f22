//! A plan lists questions, one researcher runs for each, and a step puts their findings together.

use foundry_runtime::{flow::*, prelude::*};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::archive;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Outline {
    /// Questions that can each be answered alone.
    questions: Vec<String>,
}

/// Splits the question up.
#[foundry_agent(
    name = "outliner",
    instructions = "Split a question about our bike-share scheme into at most five simple ones.",
    function_types = [],
    output = Outline
)]
#[agent_graph_entry("survey")]
#[agent_graph_edge("survey", Researcher, each = questions, max_items = 5)]
pub(crate) struct Outliner;

impl Outliner {
    fn questions(outline: &Outline) -> Vec<String> {
        outline.questions.clone()
    }
}

/// Answers one question.
#[foundry_agent(
    name = "researcher",
    instructions = "Answer the outliner's question briefly, from the notes or the figures.",
    functions = [archive::search_notes, archive::count_trips]
)]
#[agent_graph_edge("survey", Report)]
pub(crate) struct Researcher;

/// Sets each finding under its question.
#[foundry_step(name = "report")]
#[derive(Default)]
pub(crate) struct Report;

impl Report {
    fn run(&self, outline: OutputOf<Outliner>, findings: Vec<OutputOf<Researcher>>) -> String {
        if findings.is_empty() {
            return "There is nothing to look up.".to_owned();
        }
        let pairs = outline.questions.iter().zip(findings);
        let sections: Vec<_> = pairs
            .map(|(question, found)| format!("{question}\n{found}"))
            .collect();
        sections.join("\n\n")
    }
}
