//! One case on each line, as a JSON object.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::fields::Fields;
use super::{Fault, Placed};

pub(super) fn cases(text: &str) -> Result<Placed, Fault> {
    let lines = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty());
    let case = |(number, line): (usize, &str)| {
        let entries = serde_json::from_str::<Entries>(line).map_err(|error| {
            // The parser has seen this line alone, and would call it the first.
            error
                .to_string()
                .replace(" at line 1 column ", " at column ")
        });
        match entries.and_then(|entries| Fields::new(entries.0)?.into_case()) {
            Ok(case) => Ok((format!("line {number}"), case)),
            Err(cause) => Err(format!("line {number}: {cause}")),
        }
    };
    lines.map(case).collect()
}

/// An object with all its entries. A map would keep one of two checks with the same key.
struct Entries(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a case, as an object on one line")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
