//! The report as JSON, for other programs.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{PassRate, Report};
use crate::attempt::{CaseResult, Outcome};
use crate::stored::VERSION;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    runner: &'a str,
    is_complete: bool,
    repeats: u32,
    pass_rate: PassRate,
    outcomes: Map<String, Value>,
    usage: Value,
    dollars: Option<f64>,
    judge_dollars: Option<f64>,
    warnings: &'a [String],
    comparison: Value,
    coverage: Value,
    cases: &'a [CaseResult],
}

impl Report {
    /// Everything in the report, with each attempt's checks and transcript. An unknown cost is null.
    pub fn to_json(&self) -> String {
        let coverage = self.coverage();
        let count = |outcome: Outcome| {
            (
                outcome.to_string().replace(' ', "_"),
                self.count(outcome).into(),
            )
        };
        let comparison = self.comparison().map(|comparison| {
            let mut value = json!(comparison);
            value["could_be_noise"] = comparison.could_be_noise().into();
            value
        });
        let document = Document {
            version: VERSION,
            runner: &self.0.runner,
            is_complete: self.is_complete(),
            repeats: self.repeats(),
            pass_rate: self.pass_rate(),
            outcomes: Outcome::ALL.into_iter().map(count).collect(),
            usage: json!(self.usage()),
            dollars: self.cost().dollars(),
            judge_dollars: self.judge_cost().dollars(),
            warnings: &self.0.warnings,
            comparison: comparison.into(),
            coverage: json!({ "share": coverage.share(), "parts": coverage.parts(), "mermaid": coverage.to_mermaid() }),
            cases: self.cases(),
        };
        serde_json::to_string_pretty(&document).expect("a report's maps have only text as keys")
            + "\n"
    }
}
