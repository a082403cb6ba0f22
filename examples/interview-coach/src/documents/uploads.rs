//! Keeps each user's files, and gives agents their text by name.

use std::sync::Arc;

use axum::http::StatusCode;
use foundry_runtime::prelude::*;
use foundry_serve::{Caller, Rejection, Upload};
use rusqlite::OptionalExtension;
use serde_json::json;

use super::MarkItDown;
use super::reading::read;
use crate::database::Database;
use crate::error::internal;

const MAX_FILES: u32 = 100;
const MAX_TEXT_CHARS: usize = 40_000;

#[agent_function_group("documents")]
#[derive(Clone)]
pub(crate) struct Documents {
    database: Database,
    converter: Option<Arc<MarkItDown>>,
}

impl Documents {
    pub(crate) fn new(database: Database, converter: Option<Arc<MarkItDown>>) -> Self {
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
        let key = [owner(context)?, name.to_owned()];
        let stored = self.database.transact(move |database| {
            let query =
                "SELECT text, content FROM uploads LEFT JOIN upload_texts USING (owner, name)
                WHERE owner = ? AND name = ?";
            let row = database.query_row(query, key, |row| row.try_into());
            Ok(row.optional()?)
        });
        let (text, content): (Option<String>, Vec<u8>) = stored.await?.ok_or_else(|| {
            ToolError::new("The candidate has attached no file with that name.")
                .with_suggestion("Call list_documents, or ask for the file.")
        })?;
        if let Some(text) = text {
            return Ok(text);
        }
        // Version 0.1 kept a file without reading it.
        let text = read(name, &content, self.converter.as_deref()).await;
        let mut text = text.map_err(|why| {
            ToolError::new(format!("{name} {why}")).with_suggestion("Tell the candidate this.")
        })?;
        shorten(&mut text);
        Ok(text)
    }

    /// Keeps a file that can be read, in place of the caller's earlier one of that name.
    pub(crate) async fn keep(self, caller: Caller, file: Upload) -> Result<String, Rejection> {
        let Upload { name, bytes, .. } = file;
        let text = read(&name, &bytes, self.converter.as_deref()).await;
        let mut text = text.map_err(|why| Rejection::new(why.status(), format!("{name} {why}")))?;
        let mut note = format!("I attached the file {}.", json!(name));
        if shorten(&mut text) {
            note += &format!(
                " Only its first {} thousand characters are read.",
                MAX_TEXT_CHARS / 1000
            );
        }
        let full = format!(
            "{name} was not attached, because you have {MAX_FILES} files. Reuse the name of one to \
             replace it."
        );
        let kept = self.database.transact(move |database| {
            let owner = caller.owner();
            let query = "SELECT count(*) FROM uploads WHERE owner = ? AND name != ?";
            let others: u32 = database.query_row(query, (owner, &name), |row| row.get(0))?;
            if others < MAX_FILES {
                database.execute(
                    "REPLACE INTO uploads VALUES (?, ?, ?)",
                    (owner, &name, &bytes[..]),
                )?;
                database.execute(
                    "REPLACE INTO upload_texts VALUES (?, ?, ?)",
                    (owner, &name, text),
                )?;
            }
            Ok(others < MAX_FILES)
        });
        match kept.await.map_err(internal)? {
            true => Ok(note),
            false => Err(Rejection::new(StatusCode::CONFLICT, full)),
        }
    }

    /// Deletes the caller's file of that name, from the disk too.
    pub(crate) async fn remove(self, caller: Caller, name: String) -> Result<(), Rejection> {
        let removed = self.database.transact(move |database| {
            let key = (caller.owner(), &name);
            database.execute("DELETE FROM uploads WHERE owner = ? AND name = ?", key)?;
            database.execute("DELETE FROM upload_texts WHERE owner = ? AND name = ?", key)?;
            Ok(())
        });
        removed.await.map_err(internal)?;
        self.database.empty_log().await.map_err(internal)
    }
}

/// Cuts a long text off, and says whether it was one.
fn shorten(text: &mut String) -> bool {
    let Some((end, _)) = text.char_indices().nth(MAX_TEXT_CHARS) else {
        return false;
    };
    text.replace_range(end.., "\n[The rest is too long, and was left out.]");
    true
}

fn owner(context: &ToolContext) -> Result<String, ToolError> {
    let caller = context.get::<Caller>().ok_or("the run has no caller")?;
    Ok(caller.owner().to_owned())
}
