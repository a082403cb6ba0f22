//! Records as JSON text, with each large string stored once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{Record, Timestamp};
use super::{seal, version};
use crate::store::StoreError;

const LARGE_STRING_BYTES: usize = 1024;
const MAX_RECORD_BYTES: usize = 256 << 20;
/// Well within the nesting that the JSON reader accepts.
const SAFE_DEPTH: usize = 100;

/// A record's position, and a JSON pointer into it.
type Place = (u64, String);

#[derive(Serialize, Deserialize)]
struct Envelope<R> {
    version: u32,
    at: Timestamp,
    record: R,
    /// For each string that was left empty, by its pointer, the place that has its text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    shared: BTreeMap<String, Place>,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

/// Knows where the log's large strings are.
#[derive(Default)]
pub(super) struct Codec {
    places: HashMap<Arc<str>, Place>,
    strings: HashMap<Place, Arc<str>>,
}

/// A record as it is to be stored.
pub(super) struct Encoded {
    pub(super) data: String,
    /// The large strings that it is the first to hold.
    strings: HashMap<Arc<str>, Place>,
    is_snapshot: bool,
}

impl Codec {
    /// Once the result is stored, pass it to [`Self::remember`].
    pub(super) fn encode(
        &self,
        position: u64,
        at: Timestamp,
        record: &Record,
    ) -> Result<Encoded, StoreError> {
        let refused = |error: serde_json::Error| StoreError::TooLarge {
            reason: format!("it nests too deeply ({error})"),
        };
        let envelope = Envelope {
            version: version::of(record),
            at,
            record,
            shared: BTreeMap::new(),
        };
        let mut data = serde_json::to_string(&envelope).map_err(refused)?;
        let (mut strings, is_snapshot) = (HashMap::new(), matches!(record, Record::Snapshot(_)));
        if has_large_string(&data) || nests_deeply(&data) {
            // Reading it back also proves that it can be read.
            let mut envelope: Envelope<Value> = serde_json::from_str(&data).map_err(refused)?;
            let mut share = |pointer: &str, text: &mut String| {
                let earlier = self.places.get(text.as_str()).filter(|_| !is_snapshot);
                if let Some(place) = earlier.or_else(|| strings.get(text.as_str())) {
                    envelope.shared.insert(pointer.to_owned(), place.clone());
                    text.clear();
                } else {
                    strings.insert(Arc::from(text.as_str()), (position, pointer.to_owned()));
                }
            };
            visit_large_strings(&mut envelope.record, &mut String::new(), &mut share);
            if !envelope.shared.is_empty() {
                data = serde_json::to_string(&envelope).map_err(refused)?;
            }
        }
        let data = seal::seal(position, data);
        if data.len() > MAX_RECORD_BYTES {
            return Err(StoreError::TooLarge {
                reason: "it is over 256 MiB".to_owned(),
            });
        }
        Ok(Encoded {
            data,
            strings,
            is_snapshot,
        })
    }

    /// Notes the large strings of a record that is now in the log.
    pub(super) fn remember(&mut self, encoded: Encoded) {
        if encoded.is_snapshot {
            *self = Self::default();
        }
        for (text, place) in encoded.strings {
            self.note(text, place);
        }
    }

    fn note(&mut self, text: Arc<str>, place: Place) {
        self.strings.insert(place.clone(), Arc::clone(&text));
        self.places.insert(text, place);
    }

    pub(super) fn decode(
        &mut self,
        position: u64,
        data: &str,
    ) -> Result<(Timestamp, Record), StoreError> {
        let damaged = |reason: &str| StoreError::Damaged {
            position,
            reason: reason.to_owned(),
        };
        if data.is_empty() {
            return Err(damaged("it is missing"));
        }
        if !seal::is_intact(position, data) {
            return Err(damaged("it does not match its checksum"));
        }
        // A serde message can quote the record, and so users' text.
        let unreadable = |_| match serde_json::from_str(data) {
            Ok(Version { version }) if version > version::NEWEST => newer(version),
            _ => damaged("it is not a valid record"),
        };
        if !has_large_string(data) {
            let envelope: Envelope<Record> = serde_json::from_str(data).map_err(unreadable)?;
            if envelope.version <= version::NEWEST && envelope.shared.is_empty() {
                if matches!(envelope.record, Record::Snapshot(_)) {
                    *self = Self::default();
                }
                return Ok((envelope.at, envelope.record));
            }
        }
        let mut envelope: Envelope<Value> = serde_json::from_str(data).map_err(unreadable)?;
        if envelope.version > version::NEWEST {
            return Err(newer(envelope.version));
        }
        if envelope.record.get("snapshot").is_some() {
            *self = Self::default();
        }
        let mut note = |pointer: &str, text: &mut String| {
            self.note(Arc::from(text.as_str()), (position, pointer.to_owned()));
        };
        visit_large_strings(&mut envelope.record, &mut String::new(), &mut note);
        for (pointer, place) in &envelope.shared {
            let found = envelope
                .record
                .pointer_mut(pointer)
                .zip(self.strings.get(place));
            let (slot, text) = found.ok_or_else(|| damaged("a text that it shares is missing"))?;
            *slot = Value::from(&**text);
        }
        let record = serde_json::from_value(envelope.record).map_err(unreadable)?;
        Ok((envelope.at, record))
    }
}

fn newer(found: u32) -> StoreError {
    StoreError::NewerVersion {
        found,
        supported: version::NEWEST,
    }
}

/// Never false for JSON that holds a large string, and much cheaper than parsing it.
fn has_large_string(data: &str) -> bool {
    if data.len() < LARGE_STRING_BYTES {
        return false;
    }
    // An escaped quote does not end a string.
    let (mut length, mut previous) = (0, 0);
    data.bytes().any(|byte| {
        length = if byte == b'"' && previous != b'\\' {
            0
        } else {
            length + 1
        };
        previous = byte;
        length >= LARGE_STRING_BYTES
    })
}

/// Whether `json`, as serde_json wrote it, nests as deep as [`SAFE_DEPTH`].
fn nests_deeply(json: &str) -> bool {
    if json.len() < 2 * SAFE_DEPTH {
        return false;
    }
    let (mut bytes, mut depth, mut in_string) = (json.bytes(), 0_usize, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => continue,
        }
        if depth == SAFE_DEPTH {
            return true;
        }
    }
    false
}

fn visit_large_strings(
    value: &mut Value,
    pointer: &mut String,
    visit: &mut impl FnMut(&str, &mut String),
) {
    let mut descend = |step: String, child: &mut Value| {
        let length = pointer.len();
        pointer.extend(["/", &step]);
        visit_large_strings(child, pointer, visit);
        pointer.truncate(length);
    };
    match value {
        Value::Array(items) => {
            items
                .iter_mut()
                .enumerate()
                .for_each(|(index, item)| descend(index.to_string(), item));
        }
        Value::Object(fields) => {
            let escape = |key: &str| key.replace('~', "~0").replace('/', "~1");
            fields
                .iter_mut()
                .for_each(|(key, field)| descend(escape(key), field));
        }
        Value::String(text) if text.len() >= LARGE_STRING_BYTES => visit(pointer, text),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_real_nesting_counts_as_deep() {
        let nest =
            |depth, text: &str| (0..depth).fold(json!(text), |inner, _| json!([text, inner]));
        for text in ["", "]]", "\"]", "\\", "\\\"}", "[[{"] {
            assert!(nests_deeply(&nest(SAFE_DEPTH, text).to_string()), "{text}");
            assert!(
                !nests_deeply(&nest(SAFE_DEPTH - 1, text).to_string()),
                "{text}"
            );
        }
        assert!(!nests_deeply(&json!(vec![json!({}); 1000]).to_string()));
    }
}
