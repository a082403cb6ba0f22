//! A progress bar on standard error, if that is a terminal.

use std::io::{IsTerminal as _, Write as _, stderr};
use std::time::{Duration, Instant};

use crate::attempt::Outcome;

const WIDTH: usize = 20;
const REDRAW_AFTER: Duration = Duration::from_millis(50);

pub(crate) struct ProgressBar {
    total: usize,
    done: usize,
    not_passed: usize,
    /// When it was last drawn. It stays `None` without a terminal.
    drawn: Option<Instant>,
}

impl ProgressBar {
    pub(crate) fn new(total: usize) -> Self {
        let is_shown =
            stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let mut bar = Self {
            total,
            done: 0,
            not_passed: 0,
            drawn: None,
        };
        if is_shown {
            bar.draw();
        }
        bar
    }

    pub(crate) fn count(&mut self, outcome: Outcome) {
        self.done += 1;
        self.not_passed += usize::from(outcome != Outcome::Passed);
        // Only a long evaluation can end attempts faster than a terminal draws them.
        if self
            .drawn
            .is_some_and(|at| self.total <= 1000 || at.elapsed() >= REDRAW_AFTER)
        {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let Self {
            total,
            done,
            not_passed,
            ..
        } = *self;
        let filled = "#".repeat(done * WIDTH / total.max(1));
        let line = format!("\r[{filled:-<WIDTH$}] {done}/{total}, {not_passed} not passed\x1b[K");
        // A terminal that has gone must not stop the evaluation.
        let _ = stderr().write_all(line.as_bytes());
        self.drawn = Some(Instant::now());
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            let _ = stderr().write_all(b"\r\x1b[K");
        }
    }
}
