//! The report as JUnit XML, for CI.

use std::fmt;

use super::Report;
use crate::attempt::{CaseResult, Outcome};
use crate::text::{Markup, printable};

impl Report {
    /// The report as JUnit XML, with one test for each case, however often it was repeated. A case
    /// that an interruption cut off is an error, and not a skipped test, which CI would let pass.
    pub fn to_junit(&self) -> String {
        fmt::from_fn(|f| self.write_junit(f)).to_string()
    }

    fn write_junit(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |outcome| {
            self.cases()
                .iter()
                .filter(|case| self.verdict(case) == Some(outcome))
                .count()
        };
        let (tests, failures) = (self.cases().len(), count(Outcome::Failed));
        let errors = tests - failures - count(Outcome::Passed);
        let seconds: f64 = self.cases().iter().map(CaseResult::seconds).sum();
        let totals = format!(
            r#"name="{}" tests="{tests}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#,
            Markup(&self.0.runner)
        );
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(
            f,
            "<testsuites {totals}>\n  <testsuite {totals} skipped=\"0\">"
        )?;
        self.cases()
            .iter()
            .try_for_each(|case| self.write_test(f, case))?;
        writeln!(f, "  </testsuite>\n</testsuites>")
    }

    fn write_test(&self, f: &mut fmt::Formatter<'_>, case: &CaseResult) -> fmt::Result {
        let (name, class, seconds) = (
            printable(&case.name),
            Markup(&self.0.runner),
            case.seconds(),
        );
        write!(
            f,
            r#"    <testcase name="{}" classname="{class}" time="{seconds:.3}""#,
            Markup(&name)
        )?;
        let element = match self.verdict(case) {
            Some(Outcome::Passed) => return writeln!(f, "/>"),
            Some(Outcome::Failed) => "failure",
            _ => "error",
        };
        let cause = case.worst().and_then(|attempt| attempt.cause.as_deref());
        let message = printable(cause.unwrap_or("the evaluation is incomplete"));
        let kind = self.verdict_in_words(case);
        write!(
            f,
            ">\n      <{element} type=\"{kind}\" message=\"{}\">",
            Markup(&message)
        )?;
        writeln!(f, "{} of {} passed", case.passed(), self.repeats())?;
        if let Some(attempt) = case.worst() {
            for check in attempt
                .checks
                .iter()
                .filter(|check| check.outcome != Outcome::Passed)
            {
                writeln!(f, "{}: {}", check.outcome, Markup(&check.to_string()))?;
            }
            for line in &attempt.transcript {
                writeln!(f, "{}", Markup(&line.to_string()))?;
            }
        }
        writeln!(f, "</{element}>\n    </testcase>")
    }
}
