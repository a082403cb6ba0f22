//! Hiding the parts of a request that vary.

use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::ReplayError;

/// One character, so that no pattern can match a part of it.
const MASKED: &str = "█";

/// The keys of strings that identify something, and are not text.
const NEVER_MASKED: [&str; 2] = ["tool", "digest"];

#[derive(Debug)]
pub(super) struct Masks(Vec<Regex>);

impl Masks {
    pub(super) fn new(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, ReplayError> {
        let compile = |pattern: &str| {
            Regex::new(pattern).map_err(|cause| ReplayError::InvalidMask {
                pattern: pattern.into(),
                cause: cause.to_string(),
            })
        };
        let masks = patterns
            .into_iter()
            .map(|pattern| compile(pattern.as_ref()));
        masks.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Masks every string in `value`. Doing so again changes nothing, so a file can be masked
    /// whenever it is opened, whichever masks it was recorded with.
    pub(super) fn apply(&self, value: &mut Value) {
        match value {
            Value::String(text) => while self.apply_once(text) {},
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    if !(field.is_string() && NEVER_MASKED.contains(&key.as_str())) {
                        self.apply(field);
                    }
                }
            }
            _ => {}
        }
    }

    fn apply_once(&self, text: &mut String) -> bool {
        let mut has_changed = false;
        for mask in &self.0 {
            let hide = |found: &Captures<'_>| if found[0].is_empty() { "" } else { MASKED };
            let masked = mask.replace_all(text, hide);
            if masked != *text {
                (*text, has_changed) = (masked.into_owned(), true);
            }
        }
        has_changed
    }
}
