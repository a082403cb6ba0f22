//! Redacts text that arrives in pieces, to the same result as if it had come whole.

use super::{Redaction, may_be_json, replace};

/// The end of a text, which may yet turn out to be the start of a match.
#[derive(Default)]
pub(crate) struct HeldText {
    text: String,
    /// What precedes this has been passed on. One character of it is kept, for `\b` and `^`.
    start: usize,
    next_search: usize,
}

impl HeldText {
    /// Adds `piece`, and returns what is now safe to pass on.
    pub(crate) fn push(&mut self, piece: &str, redaction: &Redaction) -> String {
        self.text.push_str(piece);
        let text = &self.text;
        if text.len() < self.next_search {
            return String::new();
        }
        // Only the whole of JSON says what its strings are.
        let is_undecided = self.start == 0 && (may_be_json(text) || text.trim_start().is_empty());
        let mut end = text.floor_char_boundary(text.len().saturating_sub(redaction.longest_match));
        let mut clean = String::new();
        if !is_undecided && end > self.start {
            let mut matches = redaction.matches(text, self.start);
            matches.retain(|found| found.start < end);
            if let Some(open) = matches.pop_if(|last| last.end > end) {
                end = open.start;
            }
            clean = replace(text, self.start..end, &matches);
            let kept = text.floor_char_boundary(end.saturating_sub(1));
            self.text.drain(..kept);
            self.start = end - kept;
        }
        // Searching only once it has grown by an eighth keeps the work linear.
        self.next_search = self.text.len() + self.text.len() / 8;
        clean
    }

    /// The rest, now that the text has ended.
    pub(crate) fn finish(&mut self, redaction: &Redaction) -> String {
        let Self { text, start, .. } = std::mem::take(self);
        match start {
            0 => redaction.changed(&text).unwrap_or(text),
            _ => replace(&text, start..text.len(), &redaction.matches(&text, start)),
        }
    }
}
