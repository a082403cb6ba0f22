//! The extension, used as an application would.

mod baselines;
mod case_files;
mod checks;
mod cost;
mod coverage;
mod interruption;
mod replay;
mod reports;
mod running;
mod shop;
