//! The code under review, and the tools that work on it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foundry_runtime::prelude::*;

const RULES: [(&str, &str); 3] = [
    (".unwrap()", "can panic; return the error"),
    ("dbg!", "is debugging output; remove it"),
    ("todo!", "is unfinished work"),
];

pub(crate) struct Draft(Mutex<String>);

impl Draft {
    pub(crate) fn new(code: impl Into<String>) -> Self {
        Self(Mutex::new(code.into()))
    }

    /// Reads the code.
    #[agent_function(name = "read_code")]
    pub(crate) fn read(&self) -> String {
        self.code().clone()
    }

    /// Checks the code against the team's rules, and lists what breaks them.
    #[agent_function(name = "check_code")]
    pub(crate) fn check(&self) -> Vec<String> {
        let code = self.code();
        let findings = code.lines().zip(1..).flat_map(|(line, number)| {
            let broken = RULES.iter().filter(|(pattern, _)| line.contains(pattern));
            broken.map(move |(pattern, why)| format!("line {number}: `{pattern}` {why}"))
        });
        findings.collect()
    }

    /// Replaces one piece of the code.
    #[agent_function(name = "replace_code")]
    pub(crate) fn replace(
        &self,
        /// The exact text to replace. It must occur once.
        old: &str,
        /// What takes its place.
        new: &str,
    ) -> Result<&'static str, ToolError> {
        let mut code = self.code();
        let count = code.matches(old).count();
        if count != 1 {
            return Err(ToolError::new(format!("That text occurs {count} times."))
                .with_suggestion("Read the code, and quote enough to match one place."));
        }
        *code = code.replacen(old, new, 1);
        Ok("Replaced.")
    }

    fn code(&self) -> MutexGuard<'_, String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
