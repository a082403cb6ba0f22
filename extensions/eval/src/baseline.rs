//! A saved evaluation, and how a later one differs from it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use crate::attempt::CaseResult;
use crate::error::EvalError;
use crate::stats::paired_p_value;
use crate::stored::{self, VERSION};
use crate::text::{counted, percent};

pub(crate) const UPDATE: &str = "FOUNDRY_UPDATE_BASELINE";

/// A difference with a lower p-value is not put down to noise.
const SIGNIFICANCE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    version: u32,
    repeats: u32,
    cases: BTreeMap<String, Saved>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Saved {
    passed: u32,
    fingerprint: String,
}

/// How an evaluation differs from its baseline. Cases are paired by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The cases that pass a smaller share of their repeats.
    pub worse: Vec<Changed>,
    /// The cases that pass a larger share.
    pub better: Vec<Changed>,
    /// The cases whose input, answers or checks have changed. They are left out of the test.
    pub edited: Vec<String>,
    /// The cases that the baseline lacks.
    pub added: Vec<String>,
    /// The cases that only the baseline has.
    pub removed: Vec<String>,
    /// How many cases are in the test.
    pub paired: usize,
    /// Their pass rate now, less that in the baseline.
    pub difference: f64,
    /// How often chance alone would give a difference as large, either way. It is from a paired
    /// permutation test, which without repeats is McNemar's exact test.
    pub p_value: f64,
}

/// A case that passes more or less often than in the baseline.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Changed {
    /// Its name.
    pub name: String,
    /// The share of its repeats that passed in the baseline.
    pub before: f64,
    /// The share that passes now.
    pub now: f64,
}

impl Baseline {
    pub(crate) fn of(cases: &[CaseResult], repeats: u32) -> Self {
        let saved = |case: &CaseResult| {
            let (passed, fingerprint) = (case.passed(), case.fingerprint.clone());
            (
                case.name.clone(),
                Saved {
                    passed,
                    fingerprint,
                },
            )
        };
        Self {
            version: VERSION,
            repeats,
            cases: cases.iter().map(saved).collect(),
        }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, EvalError> {
        let bytes = fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => EvalError::file(
                path,
                format!("there is no baseline; to write it, run with {UPDATE}=1"),
            ),
            _ => EvalError::io(path)(error),
        })?;
        let unreadable =
            |cause| EvalError::file(path, format!("the baseline cannot be read: {cause}"));
        let baseline: Self =
            stored::parse_versioned(&encoding_rs::UTF_8.decode(&bytes).0).map_err(unreadable)?;
        if baseline.repeats == 0
            || baseline
                .cases
                .values()
                .any(|case| case.passed > baseline.repeats)
        {
            return Err(unreadable(
                "`repeats` is 0, or less than a case's `passed`".to_owned(),
            ));
        }
        Ok(baseline)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), EvalError> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(EvalError::io(folder))?;
        }
        stored::replace(path, &format!("{:#}\n", serde_json::json!(self)))
    }

    /// Cases that have not had all their repeats are left out.
    pub(crate) fn compare(&self, cases: &[CaseResult], repeats: u32) -> Comparison {
        let (mut found, mut differences) = (Comparison::default(), Vec::new());
        for case in cases {
            let Some(saved) = self.cases.get(&case.name) else {
                found.added.push(case.name.clone());
                continue;
            };
            if case.attempts.len() != repeats as usize {
                continue;
            }
            // Over a common denominator, so that equal shares are equal.
            let scaled = |passed: u32, by: u32| i64::from(passed).saturating_mul(by.into());
            let difference = scaled(case.passed(), self.repeats) - scaled(saved.passed, repeats);
            let changed = || Changed {
                name: case.name.clone(),
                before: f64::from(saved.passed) / f64::from(self.repeats),
                now: f64::from(case.passed()) / f64::from(repeats),
            };
            match difference {
                ..0 => found.worse.push(changed()),
                0 => {}
                1.. => found.better.push(changed()),
            }
            match saved.fingerprint == case.fingerprint {
                true => differences.push(difference),
                false => found.edited.push(case.name.clone()),
            }
        }
        let names: HashSet<_> = cases.iter().map(|case| &case.name).collect();
        found.removed = self
            .cases
            .keys()
            .filter(|name| !names.contains(name))
            .cloned()
            .collect();
        found.paired = differences.len();
        let whole = f64::from(repeats) * f64::from(self.repeats) * found.paired.max(1) as f64;
        found.difference = differences.iter().fold(0.0, |sum, &d| sum + d as f64) / whole;
        found.p_value = paired_p_value(&differences);
        found
    }
}

impl Comparison {
    /// Whether chance would give such a difference at least one time in twenty.
    pub fn could_be_noise(&self) -> bool {
        self.p_value >= SIGNIFICANCE
    }

    /// Each list that is not empty, under its heading.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let changed = |cases: &[Changed]| {
            let line = |case: &Changed| {
                format!(
                    "{} ({} → {})",
                    case.name,
                    percent(case.before),
                    percent(case.now)
                )
            };
            cases.iter().map(line).collect()
        };
        let lists = [
            ("worse", changed(&self.worse)),
            ("better", changed(&self.better)),
            ("edited", self.edited.clone()),
            ("added", self.added.clone()),
            ("removed", self.removed.clone()),
        ];
        lists.into_iter().filter(|(_, names)| !names.is_empty())
    }
}

/// One sentence: the difference, and whether it could be noise.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.edited.is_empty() {
            "case"
        } else {
            "unedited case"
        };
        let (cases, points) = (counted(self.paired, noun), self.difference * 100.0);
        let p = match self.p_value {
            ..0.001 => "p < 0.001".to_owned(),
            p => format!("p = {p:.3}"),
        };
        match (self.paired, self.could_be_noise()) {
            (0, _) => f.write_str("no case is the same as in the baseline"),
            _ if self.difference == 0.0 => write!(f, "the same pass rate over {cases}"),
            (_, true) => write!(
                f,
                "{points:+.1} points over {cases}, which could be noise ({p})"
            ),
            (_, false) => write!(
                f,
                "{points:+.1} points over {cases}, which is unlikely to be noise ({p})"
            ),
        }
    }
}
