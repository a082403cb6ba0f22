//! What is kept of an interview, and how it may change.

use std::collections::BTreeSet;
use std::fmt;

use foundry_runtime::ToolError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Phase {
    Behavioural,
    Technical,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Exchange {
    pub(super) phase: Phase,
    pub(super) question: String,
    pub(super) answer: String,
    pub(super) feedback: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// It is the row's, and is filled in on reading.
    #[serde(skip_deserializing)]
    pub(super) id: i64,
    pub(super) role: Option<String>,
    pub(super) cv: Option<String>,
    pub(super) job_description: Option<String>,
    pub(super) transcript: Vec<Exchange>,
    pub(super) finished_phases: BTreeSet<Phase>,
    pub(super) summary: Option<String>,
    pub(super) is_complete: bool,
}

/// A record without its long texts.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Overview {
    id: i64,
    pub(crate) role: Option<String>,
    pub(crate) answers: usize,
    pub(crate) finished_phases: BTreeSet<Phase>,
    pub(crate) is_complete: bool,
    /// It belongs to the conversation that asks.
    pub(super) is_current: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(super) interviews: Vec<Overview>,
}

impl Listing {
    /// `records` come with the ids of their conversations, of which `current` asks.
    pub(super) fn new(records: Vec<(String, Record)>, current: Option<&str>) -> Self {
        let overviews = (records.into_iter())
            .map(|(conversation, record)| record.overview(current == Some(&conversation)));
        Self {
            interviews: overviews.collect(),
        }
    }
}

impl Record {
    /// Returns the exchange's position in the transcript.
    pub(super) fn append(&mut self, exchange: Exchange) -> Result<usize, ToolError> {
        if self.finished_phases.contains(&exchange.phase) {
            let error = ToolError::new(format!("The {} phase is finished.", exchange.phase));
            return Err(error.with_suggestion("Go on to what is left of the interview."));
        }
        self.transcript.push(exchange);
        Ok(self.transcript.len() - 1)
    }

    pub(super) fn complete(&mut self, summary: String) -> Result<(), ToolError> {
        if summary.trim().is_empty() {
            return Err(ToolError::invalid_call("The parameter `summary` is empty."));
        }
        (self.summary, self.is_complete) = (Some(summary), true);
        Ok(())
    }

    pub(super) fn overview(self, is_current: bool) -> Overview {
        Overview {
            id: self.id,
            role: self.role,
            answers: self.transcript.len(),
            finished_phases: self.finished_phases,
            is_complete: self.is_complete,
            is_current,
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Behavioural => "behavioural",
            Self::Technical => "technical",
        })
    }
}
