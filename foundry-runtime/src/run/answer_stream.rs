//! The text of a run's answer alone, as it arrives.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;

use super::{Run, RunStream};
use crate::error::{Error, ErrorKind};
use crate::machine::TopologyKind;
use crate::session::{RunResult, StopReason};
use crate::turn::{Event, EventKind, NestedRun};
use crate::workflow::{Body, Plan};

/// One piece of an [`AnswerStream`]. It prints as its text, or as a paragraph break.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerPiece {
    /// More of the answer.
    Text(String),
    /// The text so far was not the answer after all: its agent went on to call a tool, or wrote anew.
    Discard,
}

impl fmt::Display for AnswerPiece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Discard => f.write_str("\n\n"),
        }
    }
}

/// A run's answer, without the words of members that do not give it. Dropping it cancels the run.
///
/// The text after the last [`Discard`](AnswerPiece::Discard) is the finished run's
/// [`text`](RunResult::text). It comes word by word from an agent that nobody can follow: one alone,
/// one without handoffs, or the last of a sequence or graph. Any other answer comes whole at the end.
#[must_use = "a run does nothing until its stream is polled"]
#[derive(Debug)]
pub struct AnswerStream {
    events: RunStream,
    plan: Arc<Plan>,
    /// Who is being passed on, with the ids of the nested runs around it.
    speaker: Option<(Vec<String>, String)>,
    sent: String,
    /// The reply that `sent` is from has ended.
    is_whole: bool,
    ready: VecDeque<Result<AnswerPiece, Error>>,
}

impl Run {
    /// The text of the run's answer as it arrives. It starts when the stream is first polled.
    pub fn stream_answer(self) -> AnswerStream {
        AnswerStream {
            plan: Arc::clone(&self.plan),
            events: self.nested_events().stream(),
            speaker: None,
            sent: String::new(),
            is_whole: false,
            ready: VecDeque::new(),
        }
    }
}

impl AnswerStream {
    /// The next piece, or `None` after the last. A run that fails ends with its error. One that
    /// pauses ends without an answer, and [`into_result`](Self::into_result) says what it waits for.
    pub async fn next_piece(&mut self) -> Option<Result<AnswerPiece, Error>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// Waits for the run to end, skipping the pieces that are left.
    ///
    /// # Errors
    /// As awaiting the run would.
    pub async fn into_result(self) -> Result<RunResult, Error> {
        self.events.into_result().await
    }

    fn take(&mut self, event: Event) {
        let is_speaker = self.speaker.as_ref().is_some_and(|(runs, name)| {
            *name == event.source && event.path.iter().map(|run| &run.id).eq(runs)
        });
        match event.kind {
            EventKind::WorkflowFinished {
                text, stop_reason, ..
            } if event.path.is_empty() => {
                self.end_with(if stop_reason == StopReason::Paused {
                    ""
                } else {
                    &text
                });
            }
            EventKind::WorkflowFailed { error } if event.path.is_empty() => {
                if matches!(error, ErrorKind::AnswerRefused { .. }) {
                    self.discard();
                }
                let error = self.events.error().unwrap_or_else(|| error.into());
                self.ready.push_back(Err(error));
            }
            EventKind::TextDelta { text } if is_speaker => self.send(text),
            EventKind::TextDelta { text }
                if self.speaker.is_none()
                    && gives_answer(&self.plan, &event.path, &event.source) =>
            {
                let runs = event.path.into_iter().map(|run| run.id).collect();
                self.speaker = Some((runs, event.source));
                self.send(text);
            }
            EventKind::ModelCallFinished { .. } if is_speaker => self.is_whole = true,
            EventKind::ToolCallStarted { .. } if is_speaker => self.discard(),
            _ => {}
        }
    }

    fn send(&mut self, text: String) {
        if std::mem::take(&mut self.is_whole) {
            self.discard();
        }
        self.sent.push_str(&text);
        self.ready.push_back(Ok(AnswerPiece::Text(text)));
    }

    fn discard(&mut self) {
        if !std::mem::take(&mut self.sent).is_empty() {
            self.ready.push_back(Ok(AnswerPiece::Discard));
        }
    }

    fn end_with(&mut self, answer: &str) {
        if !answer.starts_with(&self.sent) {
            self.discard();
        }
        let rest = &answer[self.sent.len()..];
        if !rest.is_empty() {
            self.ready.push_back(Ok(AnswerPiece::Text(rest.to_owned())));
        }
    }
}

/// Whether the member `name`, inside the nested runs of `path`, is one that nobody can follow.
fn gives_answer(plan: &Plan, path: &[NestedRun], name: &str) -> bool {
    let member = path.first().map_or(name, |run| &run.started_by);
    let Some(node) = plan.shape.position(member) else {
        return false;
    };
    let mut edges = plan.shape.nodes.iter().flat_map(|node| &node.edges);
    let is_last = plan.shape.kind != TopologyKind::GroupChat
        && plan.shape.nodes[node].edges.is_empty()
        && !edges.any(|edge| edge.target == node && edge.each.is_some());
    is_last
        && match (path.split_first(), &plan.nodes[node].body) {
            (None, body) => body.trust().quarantine.is_none(),
            (Some((_, inner)), Body::Workflow(nested)) => gives_answer(&nested.plan, inner, name),
            (Some(_), _) => false,
        }
}

impl Stream for AnswerStream {
    type Item = Result<AnswerPiece, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while self.ready.is_empty()
            && let Some(event) = ready!(Pin::new(&mut self.events).poll_next(context))
        {
            self.take(event);
        }
        Poll::Ready(self.ready.pop_front())
    }
}
