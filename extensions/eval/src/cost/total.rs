use std::collections::BTreeSet;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// What some model calls cost, in US dollars, and which models could not be priced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    known_dollars: f64,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unpriced: BTreeSet<String>,
}

impl Cost {
    pub(super) fn of_call(model: &str, dollars: Option<f64>) -> Self {
        Self {
            known_dollars: dollars.unwrap_or_default(),
            unpriced: dollars
                .is_none()
                .then(|| model.to_owned())
                .into_iter()
                .collect(),
        }
    }

    /// The whole cost, if every call could be priced.
    pub fn dollars(&self) -> Option<f64> {
        self.unpriced.is_empty().then_some(self.known_dollars)
    }

    /// The cost of the calls that could be priced.
    pub fn known_dollars(&self) -> f64 {
        self.known_dollars
    }

    /// The models that have no price, or that did not say how many tokens a call used.
    pub fn unpriced(&self) -> impl Iterator<Item = &str> {
        self.unpriced.iter().map(String::as_str)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.known_dollars += other.known_dollars;
        self.unpriced.extend(other.unpriced);
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// Such as `$0.0123`, `unknown (no price for local)` or `at least $0.0123 (no price for local)`.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.known_dollars;
        // Two significant digits at least, so that a cheap call does not look free.
        let decimals = match dollars > 0.0 {
            true => (1.0 - dollars.log10().floor()).clamp(4.0, 12.0) as usize,
            false => 4,
        };
        let known = format!("${dollars:.decimals$}");
        let models = self.unpriced().collect::<Vec<_>>().join(", ");
        f.pad(&match (self.dollars(), dollars > 0.0) {
            (Some(_), _) => known,
            (None, true) => format!("at least {known} (no price for {models})"),
            (None, false) => format!("unknown (no price for {models})"),
        })
    }
}
