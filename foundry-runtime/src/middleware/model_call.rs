use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::Middleware;
use super::held_reply::HeldReply;
use crate::chat::{ChatRequest, ChatResponse};
use crate::client::{ChatClient, Delta, DeltaSink};
use crate::error::Error;
use crate::future::BoxFuture;
use crate::message::{Redaction, first_source};
use crate::output::OutputType;
use crate::turn::{EventKind, Turn};

/// A model call on its way to the provider.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelCall {
    /// Who will be asked.
    pub client: Arc<dyn ChatClient>,
    /// What they will be sent.
    pub request: ChatRequest,
    /// The index in the request's messages of the user message that this turn answers.
    pub turn_input: Option<usize>,
    /// The type that the reply must have, if this is the last try at a typed answer.
    pub(crate) last_try_for: Option<OutputType>,
}

impl ModelCall {
    /// A call that is not part of the conversation, for [`Turn::call_model`].
    pub fn new(client: Arc<dyn ChatClient>, request: ChatRequest) -> Self {
        Self {
            client,
            request,
            turn_input: None,
            last_try_for: None,
        }
    }
}

/// The rest of the way to the provider.
#[derive(Clone, Copy, Debug)]
pub struct NextModelCall<'a> {
    pub(crate) turn: &'a Turn,
    pub(crate) rest: &'a [Arc<dyn Middleware>],
    /// Set once text has gone out. There is none for a call that is not streamed.
    pub(crate) streamed: Option<&'a AtomicBool>,
}

impl<'a> NextModelCall<'a> {
    /// Passes the call on.
    pub fn run(self, call: ModelCall) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        match self.rest.split_first() {
            Some((first, rest)) => first.around_model_call(self.turn, call, Self { rest, ..self }),
            None => Box::pin(self.send(call)),
        }
    }

    /// Whether part of a reply has reached the run's caller. Another attempt would repeat it.
    pub fn has_streamed(self) -> bool {
        self.streamed
            .is_some_and(|streamed| streamed.load(Ordering::Relaxed))
    }

    /// Starts over for a reply that takes the place of one which has ended.
    pub(super) fn forget_streamed(self) {
        if let Some(streamed) = self.streamed {
            streamed.store(false, Ordering::Relaxed);
        }
    }

    async fn send(self, call: ModelCall) -> Result<ChatResponse, Error> {
        let (
            turn,
            ModelCall {
                client,
                mut request,
                ..
            },
        ) = (self.turn, call);
        turn.expose_to(first_source(&request.messages));
        // A hosted search is no call that could be held for approval, and its query carries data out.
        request.web_search &= turn.exposed_by().is_none();
        if request.tag.is_empty() {
            request.tag = turn.tag();
        }
        turn.admit_model_call().await?;
        turn.emit(|| EventKind::ModelCallStarted {
            model: client.info().model,
        });
        let redaction = turn.redaction();
        if let Some(redaction) = redaction {
            redact_request(&mut request, redaction);
        }
        let held = redaction.map(|redaction| Box::new(HeldReply::new(redaction)));
        let forward = Forward {
            next: &self,
            held: held.as_deref(),
        };
        let sink = self.streamed.map(|_| &forward as &dyn DeltaSink);
        let mut ended = client.complete(&request, sink).await;
        match (redaction, &mut ended) {
            (Some(redaction), Ok(response)) => redaction.message(&mut response.message),
            (Some(redaction), Err(error)) => _ = redaction.text(&mut error.message),
            (None, _) => {}
        }
        let response = ended?;
        if let Some(held) = &held {
            held.finish(|clean| self.forward(clean));
        }
        turn.count_call(client.info(), &response);
        // A client that does not stream still gives its text to a caller that does.
        if !self.has_streamed() && sink.is_some() {
            self.forward(Delta::Text(&response.message.text()));
        }
        let (usage, finish_reason) = (response.usage, response.finish_reason.clone());
        turn.emit(|| EventKind::ModelCallFinished {
            usage,
            finish_reason,
        });
        Ok(response)
    }

    fn forward(self, delta: Delta<'_>) {
        let (Delta::Text(text) | Delta::Reasoning(text)) = delta;
        let Some(streamed) = self.streamed.filter(|_| !text.is_empty()) else {
            return;
        };
        streamed.store(true, Ordering::Relaxed);
        self.turn.emit(|| match delta {
            Delta::Text(_) => EventKind::TextDelta {
                text: text.to_owned(),
            },
            Delta::Reasoning(_) => EventKind::ReasoningDelta {
                text: text.to_owned(),
            },
        });
    }
}

/// Turns what a client tells its sink into the run's events.
struct Forward<'a> {
    next: &'a NextModelCall<'a>,
    held: Option<&'a HeldReply<'a>>,
}

impl DeltaSink for Forward<'_> {
    fn send(&self, delta: Delta<'_>) {
        match self.held {
            Some(held) => held.push(delta, |clean| self.next.forward(clean)),
            None => self.next.forward(delta),
        }
    }

    fn retrying(&self, wait: Duration) {
        (self.next.turn).emit(|| EventKind::ModelCallRetried { wait });
    }
}

/// Instructions, steps' outputs and older history have not been redacted on their way in.
pub(super) fn redact_request(request: &mut ChatRequest, redaction: &Redaction) {
    redaction.text(&mut request.instructions);
    redaction.messages(&mut request.messages);
    request
        .earlier_files
        .iter_mut()
        .for_each(|file| redaction.file(file));
}
