//! Takes one request from its size as it came to one that may be sent.

use foundry_runtime::middleware::{Layer, Middleware, ModelCall, NextModelCall};
use foundry_runtime::{BoxFuture, ChatResponse, Error, File, Message, Role, Turn};
use serde_json::json;

use super::context::{Context, is_paired};
use super::{
    AssemblyError, AssemblyEvent, AssemblyPhase, HybridCompaction, Outcome, Reduction, event,
};
use crate::size::{messages_size, request_size};
use crate::text::unique_id;
use crate::{dropped_files, exposure, notices};

pub(crate) struct Assembler(pub(crate) HybridCompaction);

struct Assembly<'a> {
    options: &'a HybridCompaction,
    turn: &'a Turn,
    /// The bytes of the request that are not messages, and the room for a note about dropped files.
    fixed: usize,
    progress: AssemblyEvent,
}

fn failure(cause: AssemblyError) -> Error {
    Error::middleware("hybrid compaction", cause)
}

/// Names those of `files` that are not in `messages`, before the conversation.
fn name_dropped(files: &[File], messages: &mut Vec<Message>) {
    let is_gone = |file: &&File| {
        !messages
            .iter()
            .flat_map(Message::files)
            .any(|kept| kept == *file)
    };
    let note = dropped_files::note(files.iter().filter(is_gone));
    let start = messages
        .iter()
        .take_while(|it| it.role == Role::System)
        .count();
    messages.splice(start..start, note);
}

impl Assembly<'_> {
    fn report(&mut self, phase: AssemblyPhase) {
        self.progress.phase = phase;
        self.turn.report(event::NAME, json!(self.progress));
    }

    /// Sets the outcome, whichever way it returns.
    async fn decide(&mut self, mut context: Context) -> Result<Vec<Message>, Error> {
        let (options, limit) = (self.options, self.options.hard_limit_bytes);
        let trigger = limit - options.trigger_margin_bytes;
        if !is_paired(&context.messages) {
            self.progress.outcome = Some(Outcome::Irreducible);
            return Err(failure(AssemblyError::BrokenPairing));
        }
        let mut outcome = Outcome::WithinLimit;
        let mut is_too_large = self.progress.bytes >= trigger;
        while is_too_large && self.progress.attempts < options.max_compaction_attempts {
            self.progress.attempts += 1;
            self.progress.outcome = Some(Outcome::ReducerFailed);
            let reduction = Reduction {
                turn: self.turn,
                messages: &context.messages,
                protected: &context.protected,
                target_bytes: trigger.saturating_sub(self.fixed + 1),
                attempt: self.progress.attempts,
            };
            let proposal = options.reducer.reduce(reduction).await?;
            let Some(smaller) = context.accept(proposal).map_err(failure)? else {
                break;
            };
            (context, outcome) = (smaller, Outcome::Reduced);
            self.progress.bytes = self.fixed + context.size;
            is_too_large = self.progress.bytes > limit;
        }
        if self.progress.bytes <= limit {
            self.progress.outcome = Some(outcome);
            return Ok(context.messages);
        }
        let protected: Vec<_> = context.protected_messages().cloned().collect();
        let size = self.fixed + messages_size(&protected);
        self.progress.bytes = size;
        if size > limit {
            self.progress.outcome = Some(Outcome::Irreducible);
            return Err(failure(AssemblyError::Irreducible { size, limit }));
        }
        self.progress.outcome = Some(Outcome::PreservationFallback);
        Ok(protected)
    }
}

impl Middleware for Assembler {
    fn name(&self) -> Option<&str> {
        Some("harness.hybrid_compaction")
    }

    fn layer(&self) -> Layer {
        Layer::Request
    }

    fn around_model_call<'a>(
        &'a self,
        turn: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        Box::pin(async move {
            let (options, mut messages) = (&self.0, std::mem::take(&mut call.request.messages));
            exposure::take_on(turn, &messages);
            let input = call.turn_input.and_then(|at| messages.get(at)).cloned();
            let recent = options.recent_message_retention_count;
            let fixed = request_size(&call.request);
            let trigger = options.hard_limit_bytes - options.trigger_margin_bytes;
            if fixed + messages_size(&messages) >= trigger
                && let Some(earlier) = call.turn_input.and_then(|at| messages.get_mut(..at))
            {
                notices::bring_forward(earlier, turn.name());
            }
            let context = Context::new(messages, call.turn_input, recent);
            let files = context.unprotected_files();
            let progress = AssemblyEvent {
                assembly_id: unique_id(),
                phase: AssemblyPhase::Started,
                original_bytes: fixed + context.size,
                bytes: fixed + context.size,
                hard_limit_bytes: options.hard_limit_bytes,
                attempts: 0,
                outcome: None,
            };
            let mut assembly = Assembly {
                options,
                turn,
                fixed: fixed + dropped_files::room_for(&files),
                progress,
            };
            assembly.report(AssemblyPhase::Started);
            let decided = assembly.decide(context).await;
            let mut messages =
                decided.inspect_err(|_| assembly.report(AssemblyPhase::Terminated))?;
            if !files.is_empty() {
                name_dropped(&files, &mut messages);
                assembly.progress.bytes = fixed + messages_size(&messages);
            }
            assembly.report(AssemblyPhase::Completed);
            call.turn_input = input.and_then(|input| messages.iter().rposition(|m| *m == input));
            call.request.messages = messages;
            assembly.report(AssemblyPhase::Composed);
            next.run(call).await
        })
    }
}
