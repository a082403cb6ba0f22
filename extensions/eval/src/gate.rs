//! What a report must show for CI to pass.

use crate::error::EvalError;
use crate::report::Report;
use crate::text::{counted, percent, printable};

/// How many cases or parts a reason names.
const NAMED: usize = 5;

/// Rounding in a mean of shares must not close the gate at exactly its limit.
const SLACK: f64 = 1e-9;

/// What a [`Report`] must show. An incomplete one passes no gate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "a gate does nothing until a report is put to it"]
pub struct Gate {
    pass_rate: f64,
    lower_bound: f64,
    max_errors: usize,
    coverage: f64,
    not_worse: bool,
    no_case_worse: bool,
}

impl Gate {
    /// The pass rate is at least this share, from 0 to 1, and every attempt passed or failed.
    pub fn pass_rate(share: f64) -> Self {
        Self {
            pass_rate: share,
            lower_bound: 0.0,
            max_errors: 0,
            coverage: 0.0,
            not_worse: false,
            no_case_worse: false,
        }
    }

    /// The lower end of the pass rate's interval is at least this share.
    pub fn lower_bound(self, share: f64) -> Self {
        Self {
            lower_bound: share,
            ..self
        }
    }

    /// Allows this many attempts that are errors, time out or go unanswered. They still lower the
    /// pass rate.
    pub fn max_errors(self, attempts: usize) -> Self {
        Self {
            max_errors: attempts,
            ..self
        }
    }

    /// At least this share of the topology was reached.
    pub fn coverage(self, share: f64) -> Self {
        Self {
            coverage: share,
            ..self
        }
    }

    /// The pass rate is not below the baseline's by more than could be noise. It is for a live model.
    pub fn not_worse(self) -> Self {
        Self {
            not_worse: true,
            ..self
        }
    }

    /// No case passes less often than in the baseline. It is for a replay, which has no noise.
    pub fn no_case_worse(self) -> Self {
        Self {
            no_case_worse: true,
            ..self
        }
    }
}

impl Report {
    /// Puts the report to `gate`.
    ///
    /// # Errors
    /// With every reason that it does not pass.
    pub fn gate(&self, gate: Gate) -> Result<(), EvalError> {
        let mut reasons = Vec::from_iter(self.incomplete());
        let (rate, coverage) = (self.pass_rate(), self.coverage());
        let not_passed = self
            .cases()
            .iter()
            .filter(|case| case.passed() < self.repeats());
        let not_passed = format!(
            "; not passed: {}",
            some_of(not_passed.map(|case| case.name.clone()))
        );
        let unreached = format!(
            "; not reached: {}",
            some_of(coverage.unreached().map(ToString::to_string))
        );
        for (what, actual, least, detail) in [
            ("pass rate", rate.rate, gate.pass_rate, not_passed),
            (
                "lower bound of the pass rate",
                rate.low,
                gate.lower_bound,
                String::new(),
            ),
            ("coverage", coverage.share(), gate.coverage, unreached),
        ] {
            if !(0.0..=1.0).contains(&least) {
                reasons.push(format!(
                    "the gate's {what} is {least}, and must be from 0 to 1"
                ));
            } else if actual + SLACK < least {
                reasons.push(format!(
                    "the {what} is {}, under {}{detail}",
                    percent(actual),
                    percent(least)
                ));
            }
        }
        let errors = self
            .attempts()
            .filter(|(_, attempt)| attempt.outcome.is_error());
        let errors: Vec<_> = errors.collect();
        if let Some((case, first)) = errors.first().filter(|_| errors.len() > gate.max_errors) {
            let (count, cause) = (
                counted(errors.len(), "attempt"),
                first.cause.as_deref().unwrap_or_default(),
            );
            reasons.push(format!(
                "{count} neither passed nor failed; the first is of {:?}: {cause}",
                case.name
            ));
        }
        if gate.not_worse || gate.no_case_worse {
            reasons.extend(self.regression(gate));
        }
        match reasons.is_empty() {
            true => Ok(()),
            false => Err(EvalError::Gate(
                reasons.iter().map(|reason| printable(reason)).collect(),
            )),
        }
    }

    fn regression(&self, gate: Gate) -> Option<String> {
        let Some(comparison) = self.comparison() else {
            return Some("the gate needs a baseline, and the evaluation was given none".to_owned());
        };
        let is_worse = comparison.difference < 0.0 && !comparison.could_be_noise();
        if (gate.not_worse && is_worse) || (gate.no_case_worse && !comparison.worse.is_empty()) {
            let worse = some_of(comparison.worse.iter().map(|case| case.name.clone()));
            return Some(format!("worse than the baseline: {worse}; {comparison}"));
        }
        (comparison.paired == 0).then(|| comparison.to_string())
    }
}

fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let first = names.by_ref().take(NAMED).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
