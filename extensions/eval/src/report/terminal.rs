//! The report as a table for a terminal. All text from outside goes through `printable`.

use std::fmt;

use unicode_width::UnicodeWidthStr as _;

use super::{Report, brief};
use crate::attempt::{CaseResult, Outcome};
use crate::text::{counted, printable, shortened};

/// The most rows in a table or list. A longer table leaves out the cases that passed.
const ROWS: usize = 50;
const NAME_LENGTH: usize = 40;
const CAUSE_LENGTH: usize = 2000;

/// How many of the columns hold words, and so are aligned to the left.
const WORD_COLUMNS: usize = 2;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_passed = |case: &CaseResult| self.verdict(case) == Some(Outcome::Passed);
        let is_long = self.cases().len() > ROWS;
        let mut shown: Vec<_> = self
            .cases()
            .iter()
            .filter(|case| !(is_long && has_passed(case)))
            .collect();
        shown.sort_by_key(|case| case.attempts.is_empty());
        shown.truncate(ROWS);
        self.write_table(f, &shown)?;
        if shown.len() < self.cases().len() {
            writeln!(
                f,
                "({} not shown)",
                counted(self.cases().len() - shown.len(), "case")
            )?;
        }
        shown.iter().try_for_each(|case| write_causes(f, case))?;
        writeln!(f)?;
        self.write_summary(f)
    }
}

impl Report {
    fn write_table(&self, f: &mut fmt::Formatter<'_>, cases: &[&CaseResult]) -> fmt::Result {
        let row = |case: &&CaseResult| {
            [
                shortened(&printable(&case.name), NAME_LENGTH),
                self.verdict_in_words(case),
                format!("{}/{}", case.passed(), self.repeats()),
                case.tokens().to_string(),
                brief(&case.cost()),
                format!("{:.2}", case.seconds()),
            ]
        };
        let header = ["case", "outcome", "passed", "tokens", "cost", "seconds"].map(str::to_owned);
        let rows: Vec<_> = [header].into_iter().chain(cases.iter().map(row)).collect();
        let width = |column: usize| {
            rows.iter()
                .map(|row| row[column].width())
                .max()
                .unwrap_or(0)
        };
        for row in &rows {
            let padded = row.iter().enumerate().map(|(column, cell)| {
                let padding = " ".repeat(width(column) - cell.width());
                if column < WORD_COLUMNS {
                    format!("{cell}{padding}")
                } else {
                    format!("{padding}{cell}")
                }
            });
            writeln!(f, "{}", padded.collect::<Vec<_>>().join("  "))?;
        }
        Ok(())
    }

    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |heading: &str, text: &str| writeln!(f, "{heading:<11}{}", printable(text));
        if let Some(incomplete) = self.incomplete() {
            line("INCOMPLETE", &incomplete)?;
        }
        line("pass rate", &self.pass_rate().to_string())?;
        line("attempts", &self.tally())?;
        line("cost", &format!("{}; {}", self.cost(), self.spending()))?;
        let mut list = |heading: &str, summary: String, items: Vec<String>| {
            line(heading, &summary)?;
            items
                .iter()
                .take(ROWS)
                .try_for_each(|item| line("", item))?;
            match items.len().saturating_sub(ROWS) {
                0 => Ok(()),
                more => line("", &format!("and {more} more")),
            }
        };
        if let Some(comparison) = self.comparison() {
            let lists = comparison.lists();
            let items = lists.flat_map(|(heading, names)| {
                names
                    .into_iter()
                    .map(move |name| format!("{heading}: {name}"))
            });
            list("baseline", comparison.to_string(), items.collect())?;
        }
        let coverage = self.coverage();
        let unreached = coverage
            .unreached()
            .map(|part| format!("not reached: {part}"));
        list("coverage", coverage.to_string(), unreached.collect())?;
        self.0
            .warnings
            .iter()
            .try_for_each(|warning| line("warning", warning))
    }
}

/// A cause can have several lines, as a replay's miss does. They are indented, so that none can pass
/// for a line of the report.
fn write_causes(f: &mut fmt::Formatter<'_>, case: &CaseResult) -> fmt::Result {
    let Some((attempt, cause)) = case
        .worst()
        .and_then(|worst| Some((worst, worst.cause.clone()?)))
    else {
        return Ok(());
    };
    writeln!(f, "\n{}: {}", attempt.outcome, printable(&case.name))?;
    let unmet = attempt
        .checks
        .iter()
        .filter(|check| check.outcome != Outcome::Passed);
    let others: Vec<_> = unmet
        .map(ToString::to_string)
        .filter(|other| *other != cause)
        .collect();
    for cause in [cause].into_iter().chain(others) {
        for line in shortened(&cause, CAUSE_LENGTH).lines() {
            writeln!(f, "  {}", printable(line))?;
        }
    }
    Ok(())
}
