use std::collections::HashSet;
use std::sync::Arc;

use foundry_runtime::{AgentOptions, ToolSpec};
use serde_json::{Map, Value, json};

use crate::Error;
use crate::arguments::Arguments;
use crate::template::Template;

/// A template as a function: calling it renders the template and returns the model's reply.
///
/// Its parameters are the template's variables in order of first use, then those that only
/// [`parameter`](Self::parameter) or [`default`](Self::default) name.
#[derive(Clone, Debug)]
#[must_use]
pub struct PromptFunction {
    pub(crate) spec: ToolSpec,
    pub(crate) template: Arc<Template>,
    pub(crate) options: AgentOptions,
    pub(crate) calls_functions: bool,
}

impl PromptFunction {
    /// Parses `template`.
    ///
    /// # Errors
    /// If it is malformed.
    pub fn new(name: &str, description: impl Into<String>, template: &str) -> Result<Self, Error> {
        let template = Template::parse(Some(name), template)?;
        let mut seen = HashSet::new();
        let required: Vec<_> = template
            .variables()
            .filter(|name| seen.insert(name.to_ascii_lowercase()))
            .collect();
        let properties: Map<_, _> = required
            .iter()
            .map(|&name| (name.to_owned(), text_schema()))
            .collect();
        let parameters =
            json!({ "type": "object", "properties": properties, "required": required });
        Ok(Self {
            spec: ToolSpec::new(name, description, parameters),
            template: Arc::new(template),
            options: AgentOptions::new(name),
            calls_functions: false,
        })
    }

    /// Describes a parameter to models. One that is not a variable of the template is optional,
    /// and reaches the functions that the template calls.
    pub fn parameter(mut self, name: &str, description: impl Into<String>) -> Self {
        self.property(name)["description"] = description.into().into();
        self
    }

    /// Makes a parameter optional, with this value where it is missing or null.
    pub fn default(mut self, name: &str, value: impl Into<String>) -> Self {
        self.property(name)["default"] = value.into().into();
        if let Some(required) = self.spec.parameters["required"].as_array_mut() {
            required.retain(|other| {
                other
                    .as_str()
                    .is_none_or(|other| !other.eq_ignore_ascii_case(name))
            });
        }
        self
    }

    /// As [`Prompt::options`](crate::Prompt::options). Without it the agent has the function's name.
    pub fn options(self, options: AgentOptions) -> Self {
        Self { options, ..self }
    }

    /// As [`Prompt::call_functions`](crate::Prompt::call_functions).
    pub fn call_functions(self) -> Self {
        Self {
            calls_functions: true,
            ..self
        }
    }

    pub(crate) fn with_defaults(&self, mut arguments: Arguments) -> Arguments {
        for (name, schema) in self.spec.parameters["properties"]
            .as_object()
            .into_iter()
            .flatten()
        {
            if let Some(default) = schema.get("default")
                && arguments.get(name).is_none_or(|value| value.is_null())
            {
                arguments
                    .0
                    .insert(0, (name.clone(), Arc::new(default.clone())));
            }
        }
        arguments
    }

    fn property(&mut self, name: &str) -> &mut Value {
        let properties = &mut self.spec.parameters["properties"];
        let mut known = properties.as_object().into_iter().flat_map(Map::keys);
        let name = known
            .find(|known| known.eq_ignore_ascii_case(name))
            .map_or(name, String::as_str)
            .to_owned();
        if properties.get(&name).is_none() {
            properties[&name] = text_schema();
        }
        &mut properties[&name]
    }
}

fn text_schema() -> Value {
    json!({ "type": "string" })
}
