//! The server's five tools. None takes an id: the record is that of the request's conversation.

use foundry_runtime::prelude::*;
use rusqlite::Transaction;

use super::origin;
use super::record::{Exchange, Listing, Overview, Phase, Record};
use super::service::Candidate;
use super::store;
use crate::database::Database;

pub(crate) struct Interviews(pub(super) Database);

impl Interviews {
    /// Gives this conversation's interview record, and creates it if there is none.
    #[agent_function]
    pub(crate) async fn add_interview(&self, context: &ToolContext) -> Result<Record, ToolError> {
        let who = Candidate::of(context)?;
        let added =
            (self.0).transact(move |database| store::open(database, &who.owner, &who.conversation));
        added.await
    }

    /// Lists the candidate's interviews, newest first. Only the current one can be read or changed.
    #[agent_function]
    pub(crate) async fn list_interviews(
        &self,
        context: &ToolContext,
    ) -> Result<Listing, ToolError> {
        let who = Candidate::of(context)?;
        let listed = self.0.transact(move |database| {
            let records = store::all(database, &who.owner)?;
            Ok(Listing::new(records, Some(&who.conversation)))
        });
        listed.await
    }

    /// Reads this conversation's interview: the role, the notes on the documents, the transcript
    /// and the summary.
    #[agent_function]
    pub(crate) async fn get_interview(&self, context: &ToolContext) -> Result<Record, ToolError> {
        let who = Candidate::of(context)?;
        let found = self.0.transact(move |database| {
            store::of_conversation(database, &who.owner, &who.conversation)
        });
        found.await?.ok_or_else(|| {
            ToolError::new("This conversation has no interview record yet.")
                .with_suggestion("Call add_interview.")
        })
    }

    /// Changes this conversation's interview. What is left out stays as it is.
    #[agent_function]
    pub(crate) async fn update_interview(
        &self,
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
        let origin = Candidate::of(context)?.origin;
        let change = move |database: &Transaction<'_>, record: &mut Record| {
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
                origin::save_once(database, record, exchange, origin)?;
            }
            record.finished_phases.extend(finished_phase);
            Ok(())
        };
        self.change(context, change).await
    }

    /// Saves the summary and marks this conversation's interview complete. It cannot change
    /// afterwards.
    #[agent_function]
    pub(crate) async fn complete_interview(
        &self,
        /// The summary, as the candidate will read it.
        summary: String,
        context: &ToolContext,
    ) -> Result<Overview, ToolError> {
        self.change(context, |_, record| record.complete(summary))
            .await
    }

    /// Applies a change once, even if its call comes again after a crash.
    async fn change(
        &self,
        context: &ToolContext,
        change: impl FnOnce(&Transaction<'_>, &mut Record) -> Result<(), ToolError> + Send + 'static,
    ) -> Result<Overview, ToolError> {
        let who = Candidate::of(context)?;
        let key = context.idempotency_key().to_owned();
        let changed = self.0.transact(move |database| {
            let mut record = store::open(database, &who.owner, &who.conversation)?;
            let insert = "INSERT OR IGNORE INTO applied_calls VALUES (?, ?)";
            let is_new = database.execute(insert, (record.id, key))? == 1;
            if is_new {
                if record.is_complete {
                    let error = ToolError::new("The interview is complete, and cannot change.");
                    return Err(error
                        .with_suggestion("For another, the candidate starts a new conversation."));
                }
                change(database, &mut record)?;
                store::save(database, &record)?;
            }
            Ok(record.overview(true))
        });
        changed.await
    }
}
