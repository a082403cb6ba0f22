use std::fmt;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// A file in a message or in a tool's result. It is cheap to clone.
///
/// Any model takes a text file. A client that cannot send a file of another type refuses the
/// request, and names the file.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// The key is one that no other data has, so that a file is recognised in a tool's result.
    #[serde(rename = "$file")]
    pub(super) name: String,
    media_type: String,
    content: Content,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Text(Arc<str>),
    Base64(Arc<str>),
}

impl File {
    /// The key that tells a file's JSON from other objects.
    pub(crate) const KEY: &str = "$file";

    /// A file of any type, such as `application/pdf`. One of a text type must be UTF-8 to be sent.
    pub fn new(name: impl Into<String>, media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        let media_type = essence(media_type);
        let text = is_text_type(&media_type).then(|| str::from_utf8(bytes.as_ref()));
        let content = match text {
            Some(Ok(text)) if !text.contains('\0') => Content::Text(text.into()),
            _ => Content::Base64(STANDARD.encode(bytes).into()),
        };
        Self {
            name: name.into(),
            media_type,
            content,
        }
    }

    /// A file of plain text.
    pub fn text(name: impl Into<String>, text: impl AsRef<str>) -> Self {
        Self::new(name, "text/plain", text.as_ref())
    }

    /// As [`new`](Self::new), from bytes in standard Base64. It is `None` if they are not that.
    pub fn from_base64(name: impl Into<String>, media_type: &str, data: &str) -> Option<Self> {
        Some(Self::new(name, media_type, STANDARD.decode(data).ok()?))
    }

    /// The name that the model is told.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type, in lower case and without parameters.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Whether its type is an image's, and not one that is written as text.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/") && !is_text_type(&self.media_type)
    }

    /// Whether its type is one of text, whatever its bytes are.
    pub fn has_text_type(&self) -> bool {
        is_text_type(&self.media_type)
    }

    /// Its text without a byte-order mark, if it has a text type and is UTF-8.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text.strip_prefix('\u{feff}').unwrap_or(text)),
            Content::Base64(_) => None,
        }
    }

    /// Its bytes, in standard Base64.
    pub fn base64(&self) -> Arc<str> {
        match &self.content {
            Content::Text(text) => STANDARD.encode(&**text).into(),
            Content::Base64(data) => Arc::clone(data),
        }
    }

    /// Its bytes. There are none if it was deserialised from Base64 that is damaged.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match &self.content {
            Content::Text(text) => Some(text.as_bytes().to_vec()),
            Content::Base64(data) => STANDARD.decode(&**data).ok(),
        }
    }

    /// How many bytes it has.
    pub fn size(&self) -> usize {
        match &self.content {
            Content::Text(text) => text.len(),
            Content::Base64(data) => data.trim_end_matches('=').len() * 3 / 4,
        }
    }
}

fn essence(media_type: &str) -> String {
    let without_parameters = media_type.split(';').next().unwrap_or_default();
    without_parameters.trim().to_ascii_lowercase()
}

fn is_text_type(media_type: &str) -> bool {
    let (kind, subtype) = media_type.split_once('/').unwrap_or_default();
    let syntax = subtype.rsplit('+').next().unwrap_or_default();
    kind == "text"
        || media_type == "message/rfc822"
        || matches!(
            syntax.trim_start_matches("x-"),
            "json"
                | "jsonl"
                | "ndjson"
                | "xml"
                | "yaml"
                | "toml"
                | "csv"
                | "sql"
                | "javascript"
                | "sh"
        )
}

// The content can be megabytes long.
impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File")
            .field("name", &self.name)
            .field("media_type", &self.media_type)
            .field("size", &self.size())
            .finish()
    }
}
