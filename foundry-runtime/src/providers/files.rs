//! The form in which a file reaches a model, whatever the protocol.

use serde_json::json;

use super::quirks::{Quirk, Quirks};
use crate::chat::{ChatError, ChatErrorKind, ChatRequest};
use crate::message::{File, Part};

const PDF: &str = "application/pdf";
/// The formats that both OpenAI and Anthropic take.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Why `file` cannot be sent, if it cannot.
fn obstacle(file: &File, quirks: Quirks) -> Option<&'static str> {
    match file.media_type() {
        _ if file.as_text().is_some() => None,
        _ if file.has_text_type() => Some("its text is not UTF-8"),
        PDF => quirks
            .has(Quirk::NoPdfs)
            .then_some("this server takes no PDFs"),
        image if IMAGES.contains(&image) => quirks
            .has(Quirk::NoImages)
            .then_some("this model takes no images"),
        _ => Some("a model takes only text, PDF, PNG, JPEG, GIF and WebP"),
    }
}

/// Refuses a file that the caller has just given, and can still take back.
pub(crate) fn check(request: &ChatRequest, quirks: Quirks) -> Result<(), ChatError> {
    for part in request.messages.iter().flat_map(|message| &message.parts) {
        if let Part::File(file) = part
            && let Some(obstacle) = obstacle(file, quirks)
            && !request.earlier_files.contains(file)
        {
            let message = format!("the file {} cannot be sent: {obstacle}", label(file));
            return Err(ChatError::new(ChatErrorKind::InvalidRequest, message));
        }
    }
    Ok(())
}

/// What the model reads of `file`, and whether its bytes follow as an image or a PDF.
pub(crate) fn describe(file: &File, quirks: Quirks) -> (String, bool) {
    let label = label(file);
    if let Some(obstacle) = obstacle(file, quirks) {
        // The file is in the session for good, so an error here would end every later turn too.
        tracing::warn!(obstacle, "the model is told that a file cannot be sent");
        let notice = format!("The file {label} cannot be shown to you: {obstacle}.");
        return (notice, false);
    }
    let Some(text) = file.as_text() else {
        return (format!("File {label} is attached."), true);
    };
    // Longer than any run in the text, so that nothing in the file can close it.
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    (format!("File {label}:\n{fence}\n{text}\n{fence}\n"), false)
}

/// Its name and type, on one line whatever they hold.
fn label(file: &File) -> String {
    let media_type = file.media_type().escape_debug();
    format!("{} ({media_type})", json!(file.name()))
}

#[cfg(feature = "openai")]
pub(crate) fn data_url(file: &File) -> String {
    format!("data:{};base64,{}", file.media_type(), file.base64())
}
