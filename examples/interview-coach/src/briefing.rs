//! Tells every agent how far the interview has come.
//!
//! Triage has no tools, and no agent sees another's tool results. Without this each would have to
//! guess the finished phases from the conversation.

use foundry_runtime::middleware::{Middleware, ModelCall, NextModelCall};
use foundry_runtime::{BoxFuture, ChatResponse, Error, Turn};

use crate::documents::NO_CONVERTER;
use crate::records::{Overview, RecordsClient};

pub(crate) struct Briefing {
    pub(crate) records: RecordsClient,
    pub(crate) has_converter: bool,
}

impl Middleware for Briefing {
    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        Box::pin(async move {
            let current = self.records.current(turn).await;
            let current = current.map_err(|error| Error::middleware("briefing", error))?;
            let request = &mut call.request;
            request.instructions += &format!("\n\n{}", progress(current.as_ref()));
            if !self.has_converter {
                request.instructions +=
                    &format!("\nIf files come up, tell the candidate: {NO_CONVERTER}");
            }
            // A transfer that is not offered is a surer guard than a request not to make it.
            for phase in current.iter().flat_map(|record| &record.finished_phases) {
                let transfer = format!("handoff_to_{phase}_interviewer");
                request.tools.retain(|tool| tool.name != transfer);
            }
            next.run(call).await
        })
    }
}

/// Holds nothing that a user or a model wrote, since it goes into the instructions.
fn progress(record: Option<&Overview>) -> String {
    let Some(record) = record else {
        return "This conversation has no interview record yet.".to_owned();
    };
    let reception = record.role.iter().map(|_| "reception".to_owned());
    let phases = record.finished_phases.iter().map(ToString::to_string);
    let finished: Vec<_> = reception.chain(phases).collect();
    let state = match finished.as_slice() {
        _ if record.is_complete => "It is complete.".to_owned(),
        [] => "Nothing is finished.".to_owned(),
        finished => format!("Finished: {}.", finished.join(", ")),
    };
    format!(
        "This conversation has an interview record. Answers saved: {}. {state}",
        record.answers
    )
}
