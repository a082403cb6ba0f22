//! Takes the matches of the user's patterns out of text, JSON, messages and streams.

mod parts;
mod stream;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use regex_lite::Regex;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

pub(crate) use self::stream::HeldText;

const REPLACEMENT: &str = "[redacted]";

/// A set of patterns. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Redaction {
    patterns: Arc<[Regex]>,
    /// The longest match that a stream must find, in bytes.
    pub(crate) longest_match: usize,
}

impl Redaction {
    pub(crate) fn new(patterns: Vec<Regex>, longest_match: usize) -> Self {
        let patterns = patterns.into();
        Self {
            patterns,
            longest_match,
        }
    }

    /// One that takes out what any of `all` does, unless there are none.
    pub(crate) fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut all = all.into_iter();
        let first = all.next()?.clone();
        Some(all.fold(first, Self::and))
    }

    fn and(mut self, other: &Self) -> Self {
        let is_new = |new: &&Regex| self.patterns.iter().all(|old| old.as_str() != new.as_str());
        let new: Vec<_> = other.patterns.iter().filter(is_new).collect();
        if !new.is_empty() {
            self.patterns = self.patterns.iter().chain(new).cloned().collect();
        }
        self.longest_match = self.longest_match.max(other.longest_match);
        self
    }

    /// The matches from `start` on, in order. Those that overlap are one.
    fn matches(&self, text: &str, start: usize) -> Vec<Range<usize>> {
        let mut all = Vec::new();
        for pattern in self.patterns.iter() {
            let mut at = start;
            while at < text.len()
                && let Some(found) = pattern.find_at(text, at)
            {
                at = found.end().max(text.ceil_char_boundary(found.start() + 1));
                all.extend((!found.is_empty()).then(|| found.range()));
            }
        }
        all.sort_by_key(|found| found.start);
        all.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        all
    }

    fn in_prose<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.matches(text, 0)[..] {
            [] => text.into(),
            found => replace(text, 0..text.len(), found).into(),
        }
    }

    /// Searches each string and number by itself, so that no escape hides a match and the JSON stays
    /// valid. All else is left as it was written.
    fn in_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let (mut clean, mut copied, mut at) = (String::new(), 0, 0);
        while let Some(skipped) =
            json[at..].find(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
        {
            let start = at + skipped;
            let rest = &json[start..];
            let token: Cow<'_, str> = if rest.starts_with('"') {
                let mut strings = Deserializer::from_str(rest).into_iter::<String>();
                let Some(Ok(string)) = strings.next() else {
                    break;
                };
                at = start + strings.byte_offset();
                string.into()
            } else {
                let after =
                    rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c));
                at = json.len() - after.len();
                json[start..at].into()
            };
            if let Cow::Owned(token) = self.in_prose(&token) {
                clean.extend([&json[copied..start], &Value::from(token).to_string()]);
                copied = at;
            }
        }
        match copied {
            0 => json.into(),
            _ => (clean + &json[copied..]).into(),
        }
    }

    /// `text` without its matches, if it has any.
    pub(crate) fn changed(&self, text: &str) -> Option<String> {
        let is_json = may_be_json(text) && serde_json::from_str::<IgnoredAny>(text).is_ok();
        let first = if is_json {
            self.in_json(text)
        } else {
            text.into()
        };
        // In JSON this finds a pattern that spans a key and its value.
        let clean = self.in_prose(&first);
        (clean != text).then(|| clean.into_owned())
    }

    /// Returns whether it changed.
    pub(crate) fn text(&self, text: &mut String) -> bool {
        self.changed(text).map(|clean| *text = clean).is_some()
    }

    pub(crate) fn value(&self, value: &mut Value) {
        if let Value::String(text) = value {
            self.text(text);
        } else if let Some(clean) = self.changed(&value.to_string()) {
            // Two keys may have become one, and then only the text has both values.
            let parsed = serde_json::from_str(&clean).ok();
            let whole = parsed.filter(|parsed: &Value| parsed.to_string().len() == clean.len());
            *value = whole.unwrap_or(Value::String(clean));
        }
    }
}

fn may_be_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

/// The `range` of `text`, with each of `matches` replaced.
fn replace(text: &str, range: Range<usize>, matches: &[Range<usize>]) -> String {
    let (mut clean, mut copied) = (String::new(), range.start);
    for found in matches {
        clean.extend([&text[copied..found.start], REPLACEMENT]);
        copied = found.end;
    }
    clean + &text[copied..range.end]
}

// A pattern can be the secret itself.
impl fmt::Debug for Redaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} patterns", self.patterns.len())
    }
}
