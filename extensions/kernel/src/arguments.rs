use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::{Error, ErrorKind, names};

/// Values by name. They are shared, because nested templates see their callers' too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arguments(pub(crate) Vec<(String, Arc<Value>)>);

impl Arguments {
    pub(crate) fn new(arguments: impl Serialize) -> Result<Self, Error> {
        let why = match serde_json::to_value(arguments) {
            Ok(Value::Null) => return Ok(Self::default()),
            Ok(Value::Object(fields)) => {
                let fields = fields
                    .into_iter()
                    .map(|(name, value)| (name, Arc::new(value)));
                return Ok(Self(fields.collect()));
            }
            Ok(_) => "these have no names".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(ErrorKind::InvalidArguments(why).into())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Value>> {
        let found = names::matching(name, &self.0, |(name, _)| name);
        found.first().map(|(_, value)| value)
    }
}

/// A value as it stands in a prompt: a string as it is, null as nothing, and the rest as JSON.
pub(crate) fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}
