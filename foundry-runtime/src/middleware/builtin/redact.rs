use regex_lite::Regex;

use crate::error::Error;
use crate::message::Redaction;
use crate::middleware::Middleware;
use crate::session::Sessions;

/// Puts `[redacted]` in the place of every match of your patterns in input, replies and tools'
/// results, before they are sent, streamed, traced or stored.
///
/// On any agent of a run, it holds for all of that run and for the runs nested in it. Several add up.
///
/// It covers a reply's reasoning and calls, an input's text files and a tool's errors, on every
/// attempt and every client. A signed block of reasoning that has a match is dropped.
#[derive(Clone, Debug)]
pub struct Redact(pub(crate) Redaction);

impl Redact {
    /// Takes regular expressions in the syntax of `regex-lite`, where `\d`, `\w`, `\b` and `(?i)` know
    /// only ASCII.
    ///
    /// # Errors
    /// If a pattern is invalid, or there is none.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let refuse = |cause: String| Error::middleware("redact", cause);
        let patterns = patterns.into_iter().zip(1..).map(|(pattern, number)| {
            Regex::new(pattern.as_ref())
                .map_err(|error| refuse(format!("pattern {number} is invalid: {error}")))
        });
        let patterns: Vec<_> = patterns.collect::<Result<_, _>>()?;
        if patterns.is_empty() {
            return Err(refuse("it was given no pattern".into()));
        }
        Ok(Self(Redaction::new(patterns, 256)))
    }

    /// The longest match that a stream must catch, and so how far it lags: 256 bytes unless set.
    ///
    /// The start of a longer match can go out on the stream, though it is never stored or sent.
    /// `usize::MAX` holds each reply back until it is whole.
    ///
    /// The stream can lag by an eighth more, plus any match that is still growing. A reply that
    /// starts with `{` or `[` comes whole, and what a failed attempt held back is dropped.
    #[must_use]
    pub fn longest_match(mut self, bytes: usize) -> Self {
        self.0.longest_match = bytes.max(1);
        self
    }
}

// No one layer will do: a request must be clean outside `Telemetry`, a result inside it, and input
// before any turn. So the runtime applies the patterns wherever text comes in.
impl Middleware for Redact {
    fn as_redact(&self) -> Option<&Redact> {
        Some(self)
    }
}

impl Sessions {
    /// Applies `redact` to every run in these sessions, and to the messages that are injected and the
    /// answers that are given between runs.
    #[must_use]
    pub fn redact(mut self, redact: &Redact) -> Self {
        self.redaction = Redaction::union(self.redaction.iter().chain([&redact.0]));
        self
    }
}
