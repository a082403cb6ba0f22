//! What came of each case, and of each of its repeats.

use std::fmt;

use foundry_runtime::Usage;
use serde::{Deserialize, Serialize};

use crate::cost::Cost;
use crate::transcript::Line;

/// How an [`Attempt`] or one of its checks ended. Only the first two say anything about the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every check holds.
    Passed,
    /// A check does not hold.
    Failed,
    /// The run waits for an approval or a question that the case has no answer for.
    Unanswered,
    /// The run passed its deadline.
    TimedOut,
    /// The run failed, something in it panicked, or a check could not be made.
    Error,
}

impl Outcome {
    pub(crate) const ALL: [Self; 5] = [
        Self::Passed,
        Self::Failed,
        Self::Unanswered,
        Self::TimedOut,
        Self::Error,
    ];

    /// Neither a pass nor a fail.
    pub(crate) fn is_error(self) -> bool {
        self > Self::Failed
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unanswered => "unanswered",
            Self::TimedOut => "timed out",
            Self::Error => "error",
        })
    }
}

/// One repeat of a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// Which repeat it is, counted from 1.
    pub repeat: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it did not pass.
    pub cause: Option<String>,
    /// The checks of the turns that came to an end.
    pub checks: Vec<CheckResult>,
    /// The tokens that its turns used.
    pub usage: Usage,
    /// What they cost.
    pub cost: Cost,
    /// What the judge cost, beyond that.
    pub judge_cost: Cost,
    /// How long its turns took.
    pub seconds: f64,
    pub(crate) transcript: Vec<Line>,
    /// The ids of the parts of the topology that it reached.
    pub(crate) reached: Vec<usize>,
}

/// What one [`Check`](crate::Check) found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The check, as a case file has it.
    pub check: String,
    /// Its turn, counted from 1, unless it looked at the whole case.
    pub turn: Option<usize>,
    /// Passed, failed or error.
    pub outcome: Outcome,
    /// What it found instead, or a judge's reason.
    pub found: Option<String>,
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(turn) = self.turn {
            write!(f, "turn {turn}: ")?;
        }
        f.write_str(&self.check)?;
        self.found
            .iter()
            .try_for_each(|found| write!(f, " — {found}"))
    }
}

/// A case, with the repeats that have ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// Its name.
    pub name: String,
    /// Its [note](crate::Case::note).
    pub note: Option<String>,
    pub(crate) fingerprint: String,
    /// In order. After an interruption some or all are missing.
    pub attempts: Vec<Attempt>,
}

impl CaseResult {
    /// The worst outcome of its repeats, if any has ended.
    pub fn outcome(&self) -> Option<Outcome> {
        self.worst().map(|attempt| attempt.outcome)
    }

    /// The first of the worst attempts.
    pub(crate) fn worst(&self) -> Option<&Attempt> {
        self.attempts
            .iter()
            .rev()
            .max_by_key(|attempt| attempt.outcome)
    }

    pub(crate) fn passed(&self) -> u32 {
        self.attempts
            .iter()
            .map(|attempt| u32::from(attempt.outcome == Outcome::Passed))
            .sum()
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.attempts
            .iter()
            .map(|attempt| attempt.usage)
            .sum::<Usage>()
            .total_tokens()
    }

    pub(crate) fn cost(&self) -> Cost {
        self.attempts
            .iter()
            .map(|attempt| attempt.cost.clone())
            .sum()
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.attempts
            .iter()
            .fold(0.0, |sum, attempt| sum + attempt.seconds)
    }
}
