use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::Value;

use crate::type_key::TypeKey;

/// What a model is told about a tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The published name: 1 to 64 of `A-Z a-z 0-9 _ -`.
    pub name: String,
    /// What the tool does, and when to use it.
    pub description: String,
    /// The JSON Schema of the arguments, which are an object.
    pub parameters: Value,
    /// A call waits for the host's approval.
    pub requires_approval: bool,
    #[serde(skip)]
    pub(crate) needs: Vec<TypeKey>,
}

impl ToolSpec {
    /// Describes a tool that needs no approval.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            requires_approval: false,
            needs: Vec::new(),
        }
    }

    /// Has the run of an agent that lists the tool refused, unless it was
    /// [given](crate::Run::value) a `T`.
    #[must_use]
    pub fn needs<T: Send + Sync + 'static>(mut self) -> Self {
        self.needs.push(TypeKey::of::<T>());
        self
    }
}

/// The schema of `T`, without the keywords that only cost tokens.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}
