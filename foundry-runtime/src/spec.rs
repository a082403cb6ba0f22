use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Weak;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::type_key::TypeKey;

/// What a model is told about a tool.
///
/// Its serde form has the public fields only, so a copy made that way is not marked `untrusted`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The published name: 1 to 64 of `A-Z a-z 0-9 _ -`.
    pub name: String,
    /// What the tool does, and when to use it.
    pub description: String,
    /// The JSON Schema of the arguments, which are an object.
    pub parameters: Value,
    /// A call waits for the host's approval.
    #[serde(default)]
    pub requires_approval: bool,
    #[serde(skip)]
    pub(crate) needs: Vec<TypeKey>,
    #[serde(skip)]
    pub(crate) editable: Vec<String>,
    #[serde(skip)]
    is_untrusted: bool,
    #[serde(skip)]
    harm: Harm,
    #[serde(skip)]
    pub(crate) delegate: Delegate,
}

/// The plan that the tool runs, if it is a delegate. Plans are defined above this module.
// Weak, because a client may keep requests, and the plan holds the client.
#[derive(Clone, Debug, Default)]
pub(crate) struct Delegate(pub(crate) Option<Weak<dyn Any + Send + Sync>>);

/// It is no part of what a model is told.
impl PartialEq for Delegate {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

// `ToolSpec` was released with both, and nothing is changed through this reference.
impl UnwindSafe for Delegate {}
impl RefUnwindSafe for Delegate {}

/// What is known of the harm that a call can do, if an outsider picks its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Harm {
    #[default]
    Unknown,
    None,
    NeedsApproval,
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
            editable: Vec::new(),
            is_untrusted: false,
            harm: Harm::Unknown,
            delegate: Delegate::default(),
        }
    }

    /// Has the run of an agent that lists the tool refused, unless it was
    /// [given](crate::Run::value) a `T`.
    #[must_use]
    pub fn needs<T: Send + Sync + 'static>(mut self) -> Self {
        self.needs.push(TypeKey::of::<T>());
        self
    }

    /// Lets a server's users correct these parameters when they approve a call.
    #[must_use]
    pub fn editable(mut self, parameters: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.editable.extend(parameters.into_iter().map(Into::into));
        self
    }

    /// Says that its result or its error may hold text that an outsider wrote.
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        self.is_untrusted = true;
        self
    }

    /// Says that an outsider who picks its arguments can do no harm, so that an agent which has read
    /// untrusted text may call it unasked. Fetching a URL is not harmless: the URL carries data out.
    #[must_use]
    pub fn harmless(mut self) -> Self {
        self.harm = Harm::None;
        self
    }

    /// Says that a call is to wait for approval once its agent has read untrusted text. That happens
    /// to any tool that is not harmless; a host that cannot know what its caller read always asks.
    #[must_use]
    pub fn approval_if_untrusted(mut self) -> Self {
        self.harm = Harm::NeedsApproval;
        self
    }

    /// The parameters that are [`editable`](Self::editable).
    pub fn editable_parameters(&self) -> &[String] {
        &self.editable
    }

    /// Whether it is [`untrusted`](Self::untrusted).
    pub fn is_untrusted(&self) -> bool {
        self.is_untrusted
    }

    /// Whether it is [`harmless`](Self::harmless).
    pub fn is_harmless(&self) -> bool {
        self.harm == Harm::None
    }

    /// Whether it has [`approval_if_untrusted`](Self::approval_if_untrusted).
    pub fn requires_approval_if_untrusted(&self) -> bool {
        self.harm == Harm::NeedsApproval
    }
}

/// The schema of `T`, without the keywords that only cost tokens.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// A JSON pointer to where two schemas differ in more than wording.
pub(crate) fn schema_difference(then: &Value, now: &Value) -> Option<String> {
    difference(then, now, false)
}

/// `named` says that the keys here are the user's names, not keywords.
fn difference(then: &Value, now: &Value, named: bool) -> Option<String> {
    match (then, now) {
        (Value::Object(old), Value::Object(new)) => old.keys().chain(new.keys()).find_map(|key| {
            if !named && matches!(key.as_str(), "description" | "title") {
                return None;
            }
            let names_follow = !named && matches!(key.as_str(), "properties" | "$defs");
            Some(format!(
                "/{key}{}",
                difference(&then[key], &now[key], names_follow)?
            ))
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut pairs = old.iter().zip(new).enumerate();
            pairs
                .find_map(|(at, (old, new))| Some(format!("/{at}{}", difference(old, new, false)?)))
        }
        _ => (then != now).then(String::new),
    }
}
