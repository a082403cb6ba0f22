//! Uploaded files, read through the MarkItDown MCP server.
//!
//! MarkItDown's own tool opens any path or URL, so no agent has it. An agent names one of the
//! caller's uploads, and MarkItDown is sent the content.

use std::sync::Arc;

use axum::http::StatusCode;
use base64::prelude::*;
use foundry_mcp::McpClient;
use foundry_runtime::Tool;
use foundry_runtime::prelude::*;
use foundry_serve::{Caller, Rejection, Upload};
use rusqlite::OptionalExtension;
use serde_json::json;

use crate::database::Database;

pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_FILES: u32 = 100;
const MAX_TEXT_CHARS: usize = 40_000;

pub(crate) const NO_CONVERTER: &str =
    "MarkItDown is not available, so files cannot be read. Paste the text instead.";

const CONVERT: &str = "convert_to_markdown";
const MEDIA_TYPES: [(&str, &str); 5] = [
    ("pdf", "application/pdf"),
    (
        "docx",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ),
    ("html", "text/html"),
    ("md", "text/markdown"),
    ("txt", "text/plain"),
];

pub(crate) async fn connect_markitdown(server: &str) -> Result<McpClient, foundry_mcp::Error> {
    if server.starts_with("http://") || server.starts_with("https://") {
        return McpClient::http(server).only([CONVERT]).connect().await;
    }
    let program = McpClient::stdio(server).inherit_env(["PATH", "HOME", "SYSTEMROOT"]);
    program.discard_stderr().only([CONVERT]).connect().await
}

#[agent_function_group("documents")]
#[derive(Clone)]
pub(crate) struct Documents {
    database: Database,
    converter: Option<Arc<dyn Tool>>,
}

impl Documents {
    pub(crate) fn new(database: Database, markitdown: Option<&McpClient>) -> Self {
        let converter = markitdown.and_then(|client| client.tool(CONVERT).ok());
        Self {
            database,
            converter,
        }
    }

    /// Lists the files that the candidate has attached.
    #[agent_function]
    pub(crate) async fn list_documents(
        &self,
        context: &ToolContext,
    ) -> Result<Vec<String>, ToolError> {
        let owner = owner(context)?;
        let names = self.database.transact(move |database| {
            let mut names =
                database.prepare("SELECT name FROM uploads WHERE owner = ? ORDER BY name")?;
            Ok(names
                .query_map([owner], |row| row.get(0))?
                .collect::<Result<_, _>>()?)
        });
        names.await
    }

    /// Reads a file that the candidate has attached.
    #[agent_function]
    pub(crate) async fn read_document(
        &self,
        /// The file's name, such as `cv.pdf`.
        name: &str,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let converter = self
            .converter
            .as_ref()
            .ok_or(ToolError::new(NO_CONVERTER))?;
        let key = [owner(context)?, name.to_owned()];
        let content = self.database.transact(move |database| {
            let query = "SELECT content FROM uploads WHERE owner = ? AND name = ?";
            Ok(database
                .query_row(query, key, |row| row.get::<_, Vec<u8>>(0))
                .optional()?)
        });
        let (content, media_type) = content.await?.zip(media_type(name)).ok_or_else(|| {
            ToolError::new("The candidate has attached no file with that name.")
                .with_suggestion("Call list_documents, or ask for the file.")
        })?;

        let ask_for_text =
            |error: ToolError| error.with_suggestion("Ask the candidate to paste the text.");
        let uri = format!(
            "data:{media_type};base64,{}",
            BASE64_STANDARD.encode(content)
        );
        let converted = converter
            .invoke(json!({ "uri": uri }), context)
            .await
            .map_err(ask_for_text)?;
        let text = converted.as_str().unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Err(ask_for_text(ToolError::new(
                "The file holds no text. It may be a scan.",
            )));
        }
        Ok(match text.char_indices().nth(MAX_TEXT_CHARS) {
            Some((end, _)) => format!(
                "{}\n[The rest is too long, and was left out.]",
                &text[..end]
            ),
            None => text.to_owned(),
        })
    }

    /// Keeps a file, in place of the caller's earlier one of that name.
    pub(crate) async fn keep(self, caller: Caller, file: Upload) -> Result<String, Rejection> {
        if self.converter.is_none() {
            return Err(Rejection::new(StatusCode::NOT_IMPLEMENTED, NO_CONVERTER));
        }
        if media_type(&file.name).is_none() {
            let message = "Attach a .pdf, .docx, .html, .md or .txt file, or paste the text.";
            return Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let note = format!("I attached the file {}.", json!(file.name));
        let kept = self.database.transact(move |database| {
            let (owner, name) = (caller.owner(), &file.name);
            let query = "SELECT count(*) FROM uploads WHERE owner = ? AND name != ?";
            let has_room =
                database.query_row(query, (owner, name), |row| row.get::<_, u32>(0))? < MAX_FILES;
            if has_room {
                database.execute(
                    "REPLACE INTO uploads VALUES (?, ?, ?)",
                    (owner, name, &file.bytes[..]),
                )?;
            }
            Ok(has_room)
        });
        if kept.await.map_err(crate::app::internal)? {
            return Ok(note);
        }
        let message = format!("You have {MAX_FILES} files. Reuse the name of one to replace it.");
        Err(Rejection::new(StatusCode::CONFLICT, message))
    }
}

fn owner(context: &ToolContext) -> Result<String, ToolError> {
    let caller = context.get::<Caller>().ok_or("the run has no caller")?;
    Ok(caller.owner().to_owned())
}

fn media_type(name: &str) -> Option<&'static str> {
    let (_, extension) = name.rsplit_once('.')?;
    let known = MEDIA_TYPES
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(extension));
    known.map(|&(_, media_type)| media_type)
}
