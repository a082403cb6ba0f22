//! The server's five tools. Every query is limited to the authenticated owner's rows.

use foundry_runtime::prelude::*;
use rusqlite::{OptionalExtension, Transaction};
use serde::{Deserialize, Serialize};

use super::record::{Exchange, Overview, Phase, Record};
use super::service::Candidate;
use crate::database::Database;

/// The same for a record that is someone else's, so that ids tell nothing.
pub(crate) const NOT_FOUND: &str = "The candidate has no interview with that id.";

const MAX_RECORD_BYTES: usize = 1 << 20;

pub(crate) struct Interviews(pub(super) Database);

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(super) interviews: Vec<Overview>,
}

impl Interviews {
    /// Gives this conversation's interview record, and creates it if there is none.
    #[agent_function]
    pub(crate) async fn add_interview(&self, context: &ToolContext) -> Result<Record, ToolError> {
        let Candidate {
            owner,
            conversation,
        } = Candidate::of(context)?;
        let conversation =
            conversation.ok_or(ToolError::new("An interview needs a conversation."))?;
        let added = self.0.transact(move |database| {
            let insert =
                "INSERT OR IGNORE INTO interviews (owner, conversation, record) VALUES (?, ?, ?)";
            database.execute(
                insert,
                (
                    &owner,
                    &conversation,
                    serde_json::to_string(&Record::default())?,
                ),
            )?;
            let query = "SELECT id FROM interviews WHERE owner = ? AND conversation = ?";
            let id = database.query_row(query, (&owner, &conversation), |row| row.get(0))?;
            load(database, &owner, id)
        });
        added.await
    }

    /// Lists the candidate's interviews, newest first.
    #[agent_function]
    pub(crate) async fn list_interviews(
        &self,
        context: &ToolContext,
    ) -> Result<Listing, ToolError> {
        let Candidate {
            owner,
            conversation,
        } = Candidate::of(context)?;
        let listed = self.0.transact(move |database| {
            let query = "SELECT id, record, conversation IS ? FROM interviews WHERE owner = ? ORDER BY id DESC";
            let mut query = database.prepare(query)?;
            let rows = query.query_and_then((conversation, owner), |row| {
                Ok(decode(row.get(0)?, row.get(1)?)?.overview(row.get(2)?))
            })?;
            rows.collect::<Result<_, ToolError>>()
        });
        Ok(Listing {
            interviews: listed.await?,
        })
    }

    /// Reads an interview: the role, the notes on the documents, the transcript and the summary.
    #[agent_function]
    pub(crate) async fn get_interview(
        &self,
        /// The record's id.
        id: i64,
        context: &ToolContext,
    ) -> Result<Record, ToolError> {
        let owner = Candidate::of(context)?.owner;
        self.0
            .transact(move |database| load(database, &owner, id))
            .await
    }

    /// Changes an interview. What is left out stays as it is.
    #[agent_function]
    #[allow(
        clippy::too_many_arguments,
        reason = "models fill in flat parameters best"
    )]
    pub(crate) async fn update_interview(
        &self,
        /// The record's id.
        id: i64,
        /// The job that the candidate wants.
        role: Option<String>,
        /// Notes on the CV.
        cv: Option<String>,
        /// Notes on the job description.
        job_description: Option<String>,
        /// An answered question, to append to the transcript.
        exchange: Option<Exchange>,
        /// A phase that is now over.
        finished_phase: Option<Phase>,
        context: &ToolContext,
    ) -> Result<Overview, ToolError> {
        let change = move |record: &mut Record| {
            let fields = [
                &mut record.role,
                &mut record.cv,
                &mut record.job_description,
            ];
            for (field, text) in fields.into_iter().zip([role, cv, job_description]) {
                // Some models write "" for what they mean to leave out.
                *field = text.filter(|text| !text.trim().is_empty()).or(field.take());
            }
            if let Some(exchange) = exchange {
                record.append(exchange)?;
            }
            record.finished_phases.extend(finished_phase);
            Ok(())
        };
        self.change(id, context, change).await
    }

    /// Saves the summary and marks the interview complete. It cannot change afterwards.
    #[agent_function]
    pub(crate) async fn complete_interview(
        &self,
        /// The record's id.
        id: i64,
        /// The summary, as the candidate will read it.
        summary: String,
        context: &ToolContext,
    ) -> Result<Overview, ToolError> {
        self.change(id, context, |record| record.complete(summary))
            .await
    }

    /// Applies a change once, even if its call comes again after a crash.
    async fn change(
        &self,
        id: i64,
        context: &ToolContext,
        change: impl FnOnce(&mut Record) -> Result<(), ToolError> + Send + 'static,
    ) -> Result<Overview, ToolError> {
        let Candidate {
            owner,
            conversation,
        } = Candidate::of(context)?;
        let key = context.idempotency_key().to_owned();
        let changed = self.0.transact(move |database| {
            let mut record = load(database, &owner, id)?;
            let is_new = database.execute(
                "INSERT OR IGNORE INTO applied_calls VALUES (?, ?)",
                (id, key),
            )? == 1;
            if is_new {
                if record.is_complete {
                    let error = ToolError::new("The interview is complete, and cannot change.");
                    return Err(error
                        .with_suggestion("For another, the candidate starts a new conversation."));
                }
                change(&mut record)?;
                save(database, &record)?;
            }
            let query = "SELECT conversation IS ? FROM interviews WHERE id = ?";
            Ok(record.overview(database.query_row(query, (conversation, id), |row| row.get(0))?))
        });
        changed.await
    }
}

fn load(database: &Transaction<'_>, owner: &str, id: i64) -> Result<Record, ToolError> {
    let query = "SELECT record FROM interviews WHERE id = ? AND owner = ?";
    let text = database
        .query_row(query, (id, owner), |row| row.get(0))
        .optional()?;
    decode(id, text.ok_or(ToolError::new(NOT_FOUND))?)
}

fn decode(id: i64, text: String) -> Result<Record, ToolError> {
    let mut record: Record = serde_json::from_str(&text)?;
    record.id = id;
    Ok(record)
}

fn save(database: &Transaction<'_>, record: &Record) -> Result<(), ToolError> {
    let text = serde_json::to_string(record)?;
    if text.len() > MAX_RECORD_BYTES {
        return Err(
            ToolError::new("The record would be over 1 MiB.").with_suggestion("Write less.")
        );
    }
    database.execute(
        "UPDATE interviews SET record = ? WHERE id = ?",
        (text, record.id),
    )?;
    Ok(())
}
