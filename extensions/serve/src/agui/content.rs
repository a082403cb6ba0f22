//! The parts of a user's message, as a client sends them and as it is shown them.
//!
//! A stored file is shown as a name and a handle. Clients send their whole copy of a conversation
//! with every input, and with the bytes in it that would soon be too large.

use axum::http::StatusCode;
use foundry_runtime::{File, Image, Message, Part, Role};
use serde::Deserialize;
use serde_json::{Value, json};

use super::transcript::digest;
use crate::rejection::Rejection;
use crate::upload::is_file_name;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_MEDIA_TYPE_BYTES: usize = 255;
/// Who issued a handle.
const PROVIDER: &str = "foundry";

/// A user's message from a client.
#[derive(Debug)]
pub(super) struct Said {
    /// The same as [`digest_of`] the message, whether its files come as bytes or as handles.
    pub(super) digest: u64,
    /// None if it has handles, as only a copy of a stored message may.
    pub(super) message: Option<Message>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    #[error("it is empty")]
    Empty,
    #[error("an image must be PNG, JPEG, GIF or WebP")]
    ImageType,
    #[error("a file must come as its bytes, and not by address or id")]
    NotInline,
    #[error("a file's name must be at most 255 bytes, without a folder or a control character")]
    FileName,
    #[error("`{0}` needs a `mimeType` such as application/pdf")]
    MediaType(String),
    #[error("`{0}` is not in standard Base64")]
    Base64(String),
    #[error("`{0}` has a text type, but is not UTF-8 text")]
    NotText(String),
    #[error("`{name}` is over the limit of {limit} bytes")]
    TooLarge { name: String, limit: usize },
}

impl From<Unusable> for Rejection {
    fn from(cause: Unusable) -> Self {
        let status = match cause {
            Unusable::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, format!("The last message cannot be used: {cause}."))
    }
}

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum ClientPart {
    Text {
        text: String,
    },
    Image {
        source: ImageSource,
    },
    Document {
        source: FileSource,
        #[serde(default)]
        metadata: Value,
    },
    /// The form from before version 1.0 of the protocol.
    Binary {
        mime_type: String,
        data: Option<String>,
        filename: Option<String>,
    },
}

/// An address is left out: a model server on the host's network would fetch it for the client.
#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum ImageSource {
    Data { value: String, mime_type: String },
}

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum FileSource {
    Data {
        value: String,
        mime_type: String,
    },
    File {
        value: String,
        provider: Option<String>,
    },
    Url {},
}

impl Said {
    pub(super) fn parse(content: Value, max_file_bytes: usize) -> Result<Self, Unusable> {
        let given = match content {
            Value::String(text) => vec![ClientPart::Text { text }],
            Value::Null => Vec::new(),
            parts => serde_json::from_value(parts)?,
        };
        let (mut parts, mut digests) = (Vec::new(), Vec::new());
        for part in given {
            let part = match part {
                ClientPart::Text { text } if text.trim().is_empty() => continue,
                ClientPart::Text { text } => Part::Text(text),
                ClientPart::Image {
                    source: ImageSource::Data { value, mime_type },
                } => image(mime_type, value)?,
                ClientPart::Document { source, metadata } => match source {
                    FileSource::Data { value, mime_type } => {
                        let name = metadata["filename"].as_str();
                        file(name, &mime_type, &value, max_file_bytes)?
                    }
                    FileSource::File { value, provider }
                        if provider.as_deref() == Some(PROVIDER) =>
                    {
                        let handle = u64::from_str_radix(&value, 16);
                        digests.push(handle.map_err(|_| Unusable::NotInline)?);
                        continue;
                    }
                    _ => return Err(Unusable::NotInline),
                },
                ClientPart::Binary {
                    mime_type,
                    data,
                    filename,
                } => {
                    let data = data.ok_or(Unusable::NotInline)?;
                    match mime_type.starts_with("image/") {
                        true => image(mime_type, data)?,
                        false => file(filename.as_deref(), &mime_type, &data, max_file_bytes)?,
                    }
                }
            };
            digests.push(digest_of_part(&part));
            parts.push(part);
        }
        if digests.is_empty() {
            return Err(Unusable::Empty);
        }
        Ok(Self {
            message: (parts.len() == digests.len()).then(|| Message::new(Role::User, parts)),
            digest: digest(digests),
        })
    }
}

fn image(media_type: String, data: String) -> Result<Part, Unusable> {
    if !IMAGE_TYPES.contains(&media_type.as_str()) {
        return Err(Unusable::ImageType);
    }
    Ok(Part::Image(Image::Base64 { media_type, data }))
}

fn file(name: Option<&str>, media_type: &str, data: &str, limit: usize) -> Result<Part, Unusable> {
    let name = name.unwrap_or("document").to_owned();
    if !is_file_name(&name) {
        return Err(Unusable::FileName);
    }
    match File::from_base64(&name, media_type, data) {
        None => Err(Unusable::Base64(name)),
        Some(file) if !is_media_type(file.media_type()) => Err(Unusable::MediaType(name)),
        Some(file) if file.size() > limit => Err(Unusable::TooLarge { name, limit }),
        Some(file) if file.has_text_type() && file.as_text().is_none() => {
            Err(Unusable::NotText(name))
        }
        Some(file) => Ok(Part::File(file)),
    }
}

fn is_media_type(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "!#$&^_.+-".contains(letter);
    let is_name = |name: &str| !name.is_empty() && name.chars().all(is_allowed);
    let halves = text.split_once('/');
    text.len() <= MAX_MEDIA_TYPE_BYTES
        && halves.is_some_and(|(kind, subtype)| is_name(kind) && is_name(subtype))
}

/// Of what the user said, and not of how it is marked.
pub(super) fn digest_of(message: &Message) -> u64 {
    digest(Vec::from_iter(message.parts.iter().map(digest_of_part)))
}

fn digest_of_part(part: &Part) -> u64 {
    // A part holds nothing that JSON cannot.
    digest(serde_json::to_string(part).unwrap_or_default())
}

pub(super) fn shown(message: &Message) -> Value {
    if let [Part::Text(text)] = message.parts.as_slice() {
        return text.as_str().into();
    }
    let shown = |part: &Part| match part {
        Part::Text(text) => Some(json!({ "type": "text", "text": text })),
        Part::Image(Image::Base64 { media_type, data }) => {
            let source = json!({ "type": "data", "value": data, "mimeType": media_type });
            Some(json!({ "type": "image", "source": source }))
        }
        Part::File(file) => Some(json!({
            "type": "document",
            "source": {
                "type": "file",
                "value": format!("{:016x}", digest_of_part(part)),
                "provider": PROVIDER,
                "mimeType": file.media_type(),
            },
            "metadata": { "filename": file.name(), "size": file.size() },
        })),
        _ => None,
    };
    message.parts.iter().filter_map(shown).collect()
}
