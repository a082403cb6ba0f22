//! A small MCP server: over stdio, or with `--http` on a free loopback port, whose URL it prints.
//!
//! Over HTTP, clients send the token in `NOTES_TOKEN` as a bearer token.

use std::sync::Arc;

use foundry_mcp::McpServer;
use foundry_runtime::{FunctionTool, ToolError};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

#[derive(Clone, Default)]
struct Notes(Arc<Mutex<Vec<String>>>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    /// What to remember.
    text: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let add = FunctionTool::new("add_note", "Keeps a note.", async |note: Note, context| {
        if note.text.is_empty() {
            return Err(ToolError::new("The note is empty.").with_suggestion("Write something."));
        }
        let notes = context.get::<Notes>().ok_or("no notes were provided")?;
        notes.0.lock().await.push(note.text);
        Ok("Noted.")
    });
    let list = FunctionTool::new(
        "list_notes",
        "Lists the notes.",
        async |_: Value, context| {
            let notes = context.get::<Notes>().ok_or("no notes were provided")?;
            Ok(json!({ "notes": *notes.0.lock().await }))
        },
    );
    let server = McpServer::builder("notes")
        .instructions("Keep notes short.")
        .tools([add, list])
        .value(Notes::default())
        .build()?;

    if !std::env::args().any(|argument| argument == "--http") {
        return Ok(server.serve_stdio().await?);
    }
    let token = std::env::var("NOTES_TOKEN").map_err(|_| "set NOTES_TOKEN")?;
    let expected = format!("Bearer {token}");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    let server = server.http().authenticate(move |headers| {
        let is_known = headers.get("authorization").is_some_and(|v| v == &expected);
        async move { is_known.then_some(()) }
    });
    Ok(server.serve(listener, std::future::pending()).await?)
}
