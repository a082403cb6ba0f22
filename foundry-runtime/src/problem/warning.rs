//! Mistakes that do not stop a program from running.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Write as _;
use std::sync::LazyLock;

use crate::sync::Mutex;

/// Bounds the memory of a program that keeps making faulty agents under new names.
const MAX_REPORTED: usize = 1024;

/// Something in an agent, a workflow or a [`Foundry`](crate::Foundry) that runs, but cannot do what
/// it says. Their `warnings` methods list these.
///
/// A process also reports each one once: as a `tracing` warning or, if no subscriber takes those, on
/// standard error. It stops after 1,024 different ones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The code that the build has for the same mistake, such as `FDRYRS019`.
    pub code: &'static str,
    /// The cause.
    pub message: String,
    /// The fix.
    pub help: String,
}

impl Warning {
    pub(crate) const UNREACHABLE: &str = "FDRYMAF022";
    pub(crate) const DEAD_CONDITION: &str = "FDRYRS019";
    pub(crate) const UNLISTED_APPROVAL: &str = "FDRYRS021";
    pub(crate) const NO_OTHERWISE: &str = "FDRYRS023";
    pub(crate) const IDLE_SETTING: &str = "FDRYRS025";

    pub(crate) fn new(code: &'static str, message: String, help: impl Into<String>) -> Self {
        let help = help.into();
        Self {
            code,
            message,
            help,
        }
    }

    /// Shows it, unless this process already has.
    pub(crate) fn report(&self) {
        static REPORTED: LazyLock<Mutex<BTreeSet<String>>> = LazyLock::new(Mutex::default);
        let mut reported = REPORTED.lock();
        if reported.len() == MAX_REPORTED || !reported.insert(self.message.clone()) {
            return;
        }
        drop(reported);
        if tracing::event_enabled!(target: "foundry_runtime", tracing::Level::WARN) {
            tracing::warn!(target: "foundry_runtime", code = self.code, "{self}");
            return;
        }
        let line = format!("warning: {self}\n");
        // The test harness captures only `eprint!`, which panics if standard error is a broken pipe.
        if cfg!(panic = "unwind") {
            let _ = std::panic::catch_unwind(|| eprint!("{line}"));
        } else {
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    /// Each of `all` once, in order.
    pub(crate) fn distinct<'a>(all: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut seen = BTreeSet::new();
        let new = all.into_iter().filter(|one| seen.insert(&one.message));
        new.cloned().collect()
    }
}

/// One line: `CODE: message; help: …`.
impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; help: {}", self.code, self.message, self.help)
    }
}
