//! Records as JSON text, with each large string stored once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{Record, Timestamp};
use crate::store::StoreError;

const VERSION: u32 = 1;
const LARGE_STRING_BYTES: usize = 1024;
const MAX_RECORD_BYTES: usize = 256 << 20;
/// Fewer brackets than this cannot nest past what the JSON reader accepts.
const SAFE_BRACKETS: usize = 100;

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

impl Codec {
    /// The text to append. Once it is stored, pass it to [`Self::remember`].
    pub(super) fn encode(
        &self,
        position: u64,
        at: Timestamp,
        record: &Record,
    ) -> Result<String, StoreError> {
        let refused = |error: serde_json::Error| StoreError::TooLarge {
            reason: error.to_string(),
        };
        let envelope = Envelope {
            version: VERSION,
            at,
            record,
            shared: BTreeMap::new(),
        };
        let data = serde_json::to_string(&envelope).map_err(refused)?;
        if data.len() > MAX_RECORD_BYTES {
            return Err(StoreError::TooLarge {
                reason: "it is over 256 MiB".to_owned(),
            });
        }
        let brackets = || {
            data.bytes()
                .filter(|byte| matches!(byte, b'[' | b'{'))
                .count()
        };
        if !has_large_string(&data) && brackets() < SAFE_BRACKETS {
            return Ok(data);
        }
        // Reading it back also proves that it can be read.
        let mut envelope: Envelope<Value> = serde_json::from_str(&data).map_err(refused)?;
        let stands_alone = matches!(record, Record::Snapshot(_));
        let mut own: HashMap<String, Place> = HashMap::new();
        visit_large_strings(
            &mut envelope.record,
            &mut String::new(),
            &mut |pointer, text| {
                let earlier = self.places.get(text.as_str()).filter(|_| !stands_alone);
                match earlier.or_else(|| own.get(text)) {
                    Some(place) => {
                        envelope.shared.insert(pointer.to_owned(), place.clone());
                        text.clear();
                    }
                    None => drop(own.insert(text.clone(), (position, pointer.to_owned()))),
                }
            },
        );
        serde_json::to_string(&envelope).map_err(refused)
    }

    /// Notes the large strings of a record that is in the log.
    pub(super) fn remember(&mut self, position: u64, data: &str, record: &Record) {
        if matches!(record, Record::Snapshot(_)) {
            *self = Self::default();
        }
        if has_large_string(data)
            && let Ok(mut envelope) = serde_json::from_str::<Envelope<Value>>(data)
        {
            self.index(position, &mut envelope.record);
        }
    }

    fn index(&mut self, position: u64, record: &mut Value) {
        visit_large_strings(record, &mut String::new(), &mut |pointer, text| {
            let (text, place) = (
                Arc::<str>::from(text.as_str()),
                (position, pointer.to_owned()),
            );
            self.strings.insert(place.clone(), Arc::clone(&text));
            self.places.insert(text, place);
        });
    }

    pub(super) fn decode(
        &mut self,
        position: u64,
        data: &str,
    ) -> Result<(Timestamp, Record), StoreError> {
        let damaged = |reason: String| StoreError::Damaged { position, reason };
        // A serde message can quote the record, and so users' text.
        let unreadable = |error: serde_json::Error| match serde_json::from_str(data) {
            Ok(Version { version }) if version > VERSION => newer(version),
            _ => damaged(format!(
                "it is not a valid record ({:?} error)",
                error.classify()
            )),
        };
        if !has_large_string(data) {
            let envelope: Envelope<Record> = serde_json::from_str(data).map_err(unreadable)?;
            if envelope.version == VERSION && envelope.shared.is_empty() {
                if matches!(envelope.record, Record::Snapshot(_)) {
                    *self = Self::default();
                }
                return Ok((envelope.at, envelope.record));
            }
        }
        let mut envelope: Envelope<Value> = serde_json::from_str(data).map_err(unreadable)?;
        if envelope.version > VERSION {
            return Err(newer(envelope.version));
        }
        if envelope.record.get("snapshot").is_some() {
            *self = Self::default();
        }
        self.index(position, &mut envelope.record);
        for (pointer, place) in &envelope.shared {
            match (
                envelope.record.pointer_mut(pointer),
                self.strings.get(place),
            ) {
                (Some(slot), Some(text)) => *slot = Value::from(&**text),
                _ => {
                    return Err(damaged(format!(
                        "its text in record {} is missing",
                        place.0
                    )));
                }
            }
        }
        Ok((
            envelope.at,
            serde_json::from_value(envelope.record).map_err(unreadable)?,
        ))
    }
}

fn newer(found: u32) -> StoreError {
    StoreError::NewerVersion {
        found,
        supported: VERSION,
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
