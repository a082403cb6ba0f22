//! From a tool's value and files to an MCP result.

use foundry_runtime::{File, Image, ToolContext};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(super) fn success(mut value: Value, context: &ToolContext) -> CallToolResult {
    let mut files = context.take_attached();
    take_files(&mut value, &mut files);
    let mut result = match value {
        Value::String(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
        object @ Value::Object(_) => CallToolResult::structured(object),
        // Clients of the older protocol versions take only an object as structured content.
        other => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
    };
    result.content.extend(files.iter().map(block));
    result
}

/// Moves the files out of `value`, and leaves the name of each.
fn take_files(value: &mut Value, files: &mut Vec<File>) {
    if let Some(file) = as_file(value) {
        *value = file.name().into();
        files.push(file);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| take_files(item, files)),
        Value::Object(fields) => fields.values_mut().for_each(|it| take_files(it, files)),
        _ => {}
    }
}

fn as_file(value: &Value) -> Option<File> {
    if value.get("$file").is_some() {
        return serde_json::from_value(value.clone()).ok();
    }
    value.get("base64")?;
    let Ok(Image::Base64 { media_type, data }) = serde_json::from_value(value.clone()) else {
        return None;
    };
    File::from_base64("image", &media_type, &data).filter(File::is_image)
}

fn block(file: &File) -> ContentBlock {
    let (media_type, data) = (file.media_type(), || file.base64().to_string());
    if file.is_image() {
        return ContentBlock::image(data(), media_type);
    }
    if media_type.starts_with("audio/") {
        return ContentBlock::audio(data(), media_type);
    }
    let name = utf8_percent_encode(file.name(), ESCAPED);
    let uri = format!("attachment:///{name}");
    let resource = match file.as_text() {
        Some(text) => ResourceContents::text(text, uri),
        None => ResourceContents::blob(data(), uri),
    };
    ContentBlock::resource(resource.with_mime_type(media_type))
}
