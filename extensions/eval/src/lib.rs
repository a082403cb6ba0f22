//! Evaluation, record and replay, and prices for Foundry agents.
//!
//! An [`Evaluation`] puts [`Case`]s to an agent or workflow and applies their [`Check`]s. Its [`Report`]
//! is printed, saved, and put to a [`Gate`]. A [`Recording`] lets it run again without the model, and
//! [`Prices`] says what it costs.

mod attempt;
mod baseline;
mod case;
mod check;
mod cost;
mod coverage;
mod error;
mod evaluation;
mod files;
mod folder;
mod gate;
mod observed;
mod play;
mod progress;
mod replay;
mod report;
mod stats;
mod stored;
mod text;
mod transcript;

pub use attempt::{Attempt, CaseResult, CheckResult, Outcome};
pub use baseline::{Changed, Comparison};
pub use case::Case;
pub use check::{Check, Order};
pub use cost::{Cost, Price, Prices};
pub use coverage::{Coverage, CoveragePart, PartKind};
pub use error::EvalError;
pub use evaluation::Evaluation;
pub use gate::Gate;
pub use observed::Observed;
pub use replay::{Recording, ReplayClient, ReplayError, ReplayMode};
pub use report::{PassRate, Report};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/replay.md")]
struct ReplayPage;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/evaluation.md")]
struct EvaluationPage;
