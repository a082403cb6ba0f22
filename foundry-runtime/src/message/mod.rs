//! What is said in a conversation, in a form that no provider owns.

mod file;
mod redaction;

use std::sync::Arc;

pub use file::File;
pub(crate) use redaction::{HeldText, Redaction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Names where untrusted text came from: a tool, a member, or the input.
pub(crate) type Source = Arc<str>;

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Which side speaks.
    pub role: Role,
    /// The published name of the agent or step whose turn produced the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// The content, in order.
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) exposed_by: Option<Source>,
}

/// The side of the conversation that a [`Message`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The application.
    System,
    /// A person, or another agent.
    User,
    /// The model.
    Assistant,
    /// The results of all the calls in the message before, in call order.
    Tool,
}

/// One piece of a [`Message`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Plain text.
    Text(String),
    /// An image for the model to look at.
    Image(Image),
    /// The model's request to run a tool.
    ToolCall(ToolCall),
    /// What a tool call produced.
    ToolResult(ToolResult),
    /// A source that the reply draws on.
    Citation(Citation),
    /// Reasoning, a signature, or anything else that only its provider understands.
    Provider(ProviderData),
    /// A file for the model to read.
    File(File),
}

/// An image, by address or by value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Image {
    /// An address that the provider fetches.
    Url(String),
    /// The image itself.
    Base64 {
        /// The format, such as `image/png`.
        media_type: String,
        /// The bytes, in standard Base64.
        data: String,
    },
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for the call. Providers repeat these, so it identifies nothing for long.
    pub id: String,
    /// The tool's published name.
    pub name: String,
    /// The arguments as the model wrote them, which need not be valid JSON.
    pub arguments: String,
    /// The token limit cut the arguments short. Such a call never runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// What a [`ToolCall`] produced, as the model reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The [`ToolCall::id`] that this answers.
    pub call_id: String,
    /// The tool's published name.
    pub name: String,
    /// A string result as it is, and any other as JSON.
    pub content: String,
    /// The call failed or was denied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// The files and images that the tool returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// The arguments that the call was made with, if the host corrected them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrected_arguments: Option<Value>,
}

/// A source that a reply draws on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// Where the source is.
    pub url: String,
    /// Its title, if the provider gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

/// Content that goes back unchanged to the provider that sent it, and to no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProviderData {
    /// Names the protocol and server that sent it.
    pub provider: String,
    /// The content, in that provider's form.
    pub data: Value,
}

impl Message {
    /// A message of any role and content.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        Self {
            role,
            author: None,
            parts: parts.into_iter().collect(),
            exposed_by: None,
        }
    }

    /// Text from the application.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, [Part::Text(text.into())])
    }

    /// Text from a person.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [Part::Text(text.into())])
    }

    /// Text from the model.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [Part::Text(text.into())])
    }

    /// Names the agent that the message is from.
    #[must_use]
    pub fn with_author(mut self, author: impl Into<String>) -> Self {
        self.author = Some(author.into());
        self
    }

    /// Adds an image after the present content.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.parts.push(Part::Image(image));
        self
    }

    /// Adds a file after the present content.
    #[must_use]
    pub fn with_file(mut self, file: File) -> Self {
        self.parts.push(Part::File(file));
        self
    }

    /// Marks it as holding text that an outsider may have written. An agent that is shown it is
    /// exposed, and its approval requests name `source`.
    #[must_use]
    pub fn untrusted(mut self, source: impl Into<Arc<str>>) -> Self {
        self.exposed_by.get_or_insert(source.into());
        self
    }

    /// The source of the untrusted text that it holds, or that its author had read.
    pub fn exposed_by(&self) -> Option<&str> {
        self.exposed_by.as_deref()
    }

    /// Its files, and those of its tool results, in order.
    pub fn files(&self) -> impl Iterator<Item = &File> + Clone {
        self.parts.iter().flat_map(|part| match part {
            Part::File(file) => std::slice::from_ref(file),
            Part::ToolResult(result) => &result.files,
            _ => &[],
        })
    }

    /// All the text, joined.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The tool calls, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The tool results, in order.
    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolResult(result) => Some(result),
            _ => None,
        })
    }

    /// The cited sources, in order.
    pub fn citations(&self) -> impl Iterator<Item = &Citation> {
        self.parts.iter().filter_map(|part| match part {
            Part::Citation(citation) => Some(citation),
            _ => None,
        })
    }
}

/// Marks the messages as a run's untrusted input.
pub(crate) fn mark_as_input(messages: &mut [Message]) {
    for message in messages {
        message.exposed_by.get_or_insert_with(|| "input".into());
    }
}

/// The source of the first of `messages` that has one.
pub(crate) fn first_source(messages: &[Message]) -> Option<Source> {
    messages
        .iter()
        .find_map(|message| message.exposed_by.clone())
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

impl ToolCall {
    /// A complete call.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
            truncated: false,
        }
    }
}

impl ToolResult {
    /// A successful result of `call`.
    pub fn new(call: &ToolCall, content: impl Into<String>) -> Self {
        Self {
            call_id: call.id.clone(),
            name: call.name.clone(),
            content: content.into(),
            is_error: false,
            files: Vec::new(),
            corrected_arguments: None,
        }
    }

    /// A failed or refused `call`, as the model reads it.
    pub(crate) fn failure(call: &ToolCall, message: &str, suggestion: Option<&str>) -> Self {
        let mut error = json!({ "message": message });
        if let Some(suggestion) = suggestion {
            error["suggestion"] = suggestion.into();
        }
        Self {
            is_error: true,
            ..Self::new(call, json!({ "error": error }).to_string())
        }
    }
}

impl Citation {
    /// A citation of `url`.
    pub fn new(url: impl Into<String>, title: Option<String>) -> Self {
        Self {
            url: url.into(),
            title,
        }
    }
}

impl ProviderData {
    /// Content that only `provider` gets back.
    pub fn new(provider: impl Into<String>, data: Value) -> Self {
        Self {
            provider: provider.into(),
            data,
        }
    }
}
