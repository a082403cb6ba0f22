//! What the stages know of the configuration.

use crate::cfg::Options;
use crate::manifest::TargetKind;
use crate::rules::{Code, Severity};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A `Config` that has been checked, and completed from the environment.
pub(crate) struct Settings {
    /// `None` allows a code.
    pub(crate) levels: BTreeMap<Code, Option<Severity>>,
    pub(crate) extra_targets: Vec<TargetKind>,
    pub(crate) options: Options,
    pub(crate) runtime_crate: Option<String>,
    pub(crate) diagnostics_dir: Option<PathBuf>,
    pub(crate) manifest_dir: PathBuf,
    pub(crate) out_dir: PathBuf,
}
