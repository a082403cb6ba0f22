//! Lenient reading of a server's JSON: a field of the wrong type counts as absent, never panics.

use serde_json::Value;

pub(crate) trait Lenient {
    /// The string at `key`, or `""`.
    fn text(&self, key: &str) -> &str;

    /// The array at `key`, or an empty one.
    #[cfg_attr(not(feature = "openai"), allow(dead_code))]
    fn list(&self, key: &str) -> &[Value];

    /// The string at `key`, unless it is empty.
    fn owned(&self, key: &str) -> Option<String> {
        Some(self.text(key))
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    }

    /// Moves out the value at `key`.
    fn take_field(&mut self, key: &str) -> Value;

    /// Moves out the array at `key`.
    fn take_list(&mut self, key: &str) -> Vec<Value> {
        match self.take_field(key) {
            Value::Array(items) => items,
            _ => Vec::new(),
        }
    }

    /// Adds to the string at `key`.
    fn append(&mut self, key: &str, more: &str);
}

impl Lenient for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn take_field(&mut self, key: &str) -> Value {
        self.get_mut(key).map(Value::take).unwrap_or_default()
    }

    fn append(&mut self, key: &str, more: &str) {
        if let Some(Value::String(text)) = self.get_mut(key) {
            text.push_str(more);
        } else if self.is_object() || self.is_null() {
            self[key] = more.into();
        }
    }
}

/// A token count, which may be absent.
pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Leaves out the top-level fields of a request that have no value.
pub(crate) fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
