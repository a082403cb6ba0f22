//! The images, audio and blobs of a result.

use std::borrow::Cow;
use std::sync::Arc;

use foundry_runtime::{File, ToolContext};
use percent_encoding::percent_decode_str;

/// What every built-in protocol has a form for. A request with any other file would be refused.
const SENDABLE: [&str; 5] = [
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
    "application/pdf",
];

const MAX_NAME_BYTES: usize = 200;

/// The media types that reach the model, beside text.
#[derive(Clone, Debug)]
pub(super) struct FileTypes(Arc<[String]>);

impl Default for FileTypes {
    fn default() -> Self {
        Self::new(&SENDABLE)
    }
}

impl FileTypes {
    pub(super) fn new(types: &[&str]) -> Self {
        Self(
            types
                .iter()
                .map(|it| it.trim().to_ascii_lowercase())
                .collect(),
        )
    }

    fn takes(&self, file: &File) -> bool {
        let is_it = |wanted: &String| match wanted.strip_suffix('*') {
            Some(kind) => file.media_type().starts_with(kind),
            None => file.media_type() == wanted,
        };
        match file.has_text_type() {
            true => file.as_text().is_some(),
            false => self.0.iter().any(is_it),
        }
    }
}

/// Where the files of one result go.
pub(super) struct Attacher<'a> {
    pub(super) types: &'a FileTypes,
    /// A call that failed has none, since its files would go nowhere.
    pub(super) context: Option<&'a ToolContext>,
}

impl Attacher<'_> {
    /// Attaches the file if it can be, and returns what the model reads in its place.
    pub(super) fn attach(&self, name: &str, media_type: &str, base64: &str) -> String {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let reason = match (File::from_base64(name, media_type, base64), self.context) {
            (_, None) => "the call failed",
            (None, _) => "its Base64 is damaged",
            (Some(file), _) if file.size() == 0 => "it is empty",
            (Some(file), Some(context)) if self.types.takes(&file) => {
                context.attach(file);
                return format!("[attached: {name}]");
            }
            (Some(file), _) if file.has_text_type() => "it is not UTF-8",
            _ => "you cannot be sent this type",
        };
        format!("[left out: {name} ({media_type}), since {reason}]")
    }
}

/// The end of a resource's path. Its query can hold a token.
pub(super) fn name_in(uri: &str) -> Cow<'_, str> {
    let path = uri.split(['?', '#']).next().unwrap_or_default();
    let name = path.rsplit('/').find(|segment| !segment.is_empty());
    percent_decode_str(name.unwrap_or("file")).decode_utf8_lossy()
}
