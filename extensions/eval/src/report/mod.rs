//! What an evaluation found.

mod html;
mod json;
mod junit;
mod terminal;

use std::fmt;
use std::path::Path;

use foundry_runtime::Usage;
use serde::{Deserialize, Serialize};

use crate::attempt::{Attempt, CaseResult, Outcome};
use crate::baseline::{Baseline, Comparison};
use crate::case::Case;
use crate::cost::Cost;
use crate::coverage::{Coverage, Diagram, Topology};
use crate::error::EvalError;
use crate::stats::wilson;
use crate::stored::VERSION;
use crate::text::{counted, percent};

/// What an [`Evaluation`](crate::Evaluation) found. `Display` prints it as a table for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "failed cases go unnoticed unless the report is read or put to a gate"]
pub struct Report(pub(crate) Contents);

/// A journal starts with this, so its form must stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    version: u32,
    runner: String,
    repeats: u32,
    cases: Vec<CaseResult>,
    diagrams: Vec<Diagram>,
    pub(crate) baseline: Option<Baseline>,
    pub(crate) warnings: Vec<String>,
}

impl Contents {
    pub(crate) fn is_consistent(&self) -> bool {
        let diagrams = self.diagrams.len();
        self.repeats > 0
            && !self.cases.is_empty()
            && self.diagrams.iter().all(|one| one.is_consistent(diagrams))
    }
}

/// The mean over the cases of the share of their repeats that passed, with its 95% Wilson interval.
///
/// Repeats of a case are not independent, so they do not narrow the interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PassRate {
    /// From 0 to 1. Errors, timeouts and unanswered requests count as not passed.
    pub rate: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// How many cases it is over.
    pub cases: usize,
}

impl fmt::Display for PassRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rate, low, high] = [self.rate, self.low, self.high].map(percent);
        write!(
            f,
            "{rate} (95% interval {low} to {high}, over {})",
            counted(self.cases, "case")
        )
    }
}

impl Report {
    pub(crate) fn new(runner: &str, cases: &[Case], repeats: u32, topology: &Topology) -> Self {
        let not_run = |case: &Case| CaseResult {
            name: case.name.clone(),
            note: case.note.clone(),
            fingerprint: case.fingerprint(),
            attempts: Vec::new(),
        };
        Self(Contents {
            version: VERSION,
            runner: runner.to_owned(),
            repeats,
            cases: cases.iter().map(not_run).collect(),
            diagrams: topology.diagrams.clone(),
            ..Contents::default()
        })
    }

    /// Says whether the report had a place for it.
    pub(crate) fn add(&mut self, case: usize, attempt: Attempt) -> bool {
        let is_planned = (1..=self.0.repeats).contains(&attempt.repeat);
        let Some(case) = self.0.cases.get_mut(case).filter(|_| is_planned) else {
            return false;
        };
        let place = case
            .attempts
            .binary_search_by_key(&attempt.repeat, |other| other.repeat);
        place
            .map_err(|free| case.attempts.insert(free, attempt))
            .is_err()
    }

    /// Whether every repeat of every case has ended.
    pub fn is_complete(&self) -> bool {
        self.incomplete().is_none()
    }

    /// The cases, in the order that they were given.
    pub fn cases(&self) -> &[CaseResult] {
        &self.0.cases
    }

    /// The case with this name.
    pub fn case(&self, name: &str) -> Option<&CaseResult> {
        self.cases().iter().find(|case| case.name == name)
    }

    /// How many attempts ended so.
    pub fn count(&self, outcome: Outcome) -> usize {
        self.attempts()
            .filter(|(_, attempt)| attempt.outcome == outcome)
            .count()
    }

    /// The pass rate of the cases that have run.
    pub fn pass_rate(&self) -> PassRate {
        let run = self.cases().iter().filter(|case| !case.attempts.is_empty());
        let shares = run.map(|case| f64::from(case.passed()) / case.attempts.len() as f64);
        let (sum, cases) = shares.fold((0.0, 0), |(sum, cases), share| (sum + share, cases + 1));
        let rate = sum / cases.max(1) as f64;
        let (low, high) = wilson(rate, cases);
        PassRate {
            rate,
            low,
            high,
            cases,
        }
    }

    /// The tokens that the cases used, without the judge's.
    pub fn usage(&self) -> Usage {
        self.attempts().map(|(_, attempt)| attempt.usage).sum()
    }

    /// What the cases cost, without the judge. In a replay, that is what they would cost.
    pub fn cost(&self) -> Cost {
        self.cases().iter().map(CaseResult::cost).sum()
    }

    /// What the judge cost.
    pub fn judge_cost(&self) -> Cost {
        self.attempts()
            .map(|(_, attempt)| attempt.judge_cost.clone())
            .sum()
    }

    /// Which parts of the topology the cases reached.
    pub fn coverage(&self) -> Coverage {
        let reached = self.attempts().flat_map(|(_, attempt)| &attempt.reached);
        Coverage::new(&self.0.diagrams, reached.copied().collect())
    }

    /// How it differs from the evaluation's [baseline](crate::Evaluation::baseline), if it had one.
    pub fn comparison(&self) -> Option<Comparison> {
        Some(
            self.0
                .baseline
                .as_ref()?
                .compare(self.cases(), self.repeats()),
        )
    }

    /// Writes how often each case passed, as a file to check in. It holds no transcript.
    ///
    /// # Errors
    /// If the report is incomplete, or the file cannot be written.
    pub fn save_baseline(&self, path: impl AsRef<Path>) -> Result<(), EvalError> {
        if !self.is_complete() {
            return Err(EvalError::Incomplete);
        }
        Baseline::of(self.cases(), self.repeats()).write(path.as_ref())
    }

    pub(crate) fn repeats(&self) -> u32 {
        self.0.repeats
    }

    pub(crate) fn attempts(&self) -> impl Iterator<Item = (&CaseResult, &Attempt)> {
        self.cases()
            .iter()
            .flat_map(|case| case.attempts.iter().map(move |attempt| (case, attempt)))
    }

    /// Says so, if it is.
    pub(crate) fn incomplete(&self) -> Option<String> {
        let (ended, all) = (
            self.attempts().count(),
            self.cases().len().saturating_mul(self.repeats() as usize),
        );
        (ended < all).then(|| {
            format!(
                "the evaluation is incomplete: {ended} of {} ended",
                counted(all, "attempt")
            )
        })
    }

    /// A case has not passed until all its repeats have.
    fn verdict(&self, case: &CaseResult) -> Option<Outcome> {
        case.outcome()
            .filter(|&worst| worst != Outcome::Passed || case.passed() == self.repeats())
    }

    fn verdict_in_words(&self, case: &CaseResult) -> String {
        match self.verdict(case) {
            Some(outcome) => outcome.to_string(),
            None if case.attempts.is_empty() => "not run".to_owned(),
            None => "unfinished".to_owned(),
        }
    }

    /// As in "18 passed, 1 failed, 1 error".
    fn tally(&self) -> String {
        let count = |outcome| match (self.count(outcome), outcome) {
            (0, _) => None,
            (count, Outcome::Error) => Some(counted(count, "error")),
            (count, _) => Some(format!("{count} {outcome}")),
        };
        let counts: Vec<_> = Outcome::ALL.into_iter().filter_map(count).collect();
        if counts.is_empty() {
            "none".to_owned()
        } else {
            counts.join(", ")
        }
    }

    /// The tokens, and what judging cost.
    fn spending(&self) -> String {
        let (usage, judge) = (self.usage(), self.judge_cost());
        let tokens = format!(
            "{} tokens in, {} out",
            usage.input_tokens, usage.output_tokens
        );
        if judge == Cost::default() {
            tokens
        } else {
            format!("{tokens}; the judge: {judge}")
        }
    }
}

/// A cost without the list of models that have no price.
fn brief(cost: &Cost) -> String {
    cost.dollars()
        .map_or_else(|| "unknown".to_owned(), |_| cost.to_string())
}
