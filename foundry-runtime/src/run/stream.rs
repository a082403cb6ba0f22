use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;
use tracing::Instrument as _;
use tracing::instrument::WithSubscriber as _;

use super::{Run, driver};
use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::session::RunResult;
use crate::sync::Mutex;
use crate::turn::{Event, EventKind};

type Ended = Result<RunResult, Error>;

/// A run's events, in order. Dropping it cancels the run.
///
/// The run goes on by itself, so a slow reader delays nothing, and may use the session meanwhile.
#[must_use = "a run does nothing until its stream is polled"]
pub struct RunStream {
    name: String,
    events: UnboundedReceiver<Event>,
    /// Shared with the task, so that a drop ends the run at once and frees its session.
    run: Arc<Mutex<Option<BoxFuture<'static, Ended>>>>,
    state: State,
}

enum State {
    Idle,
    Running(JoinHandle<Ended>),
    Ended {
        ended: Box<Ended>,
        last_event: Option<Box<Event>>,
    },
}

impl RunStream {
    pub(super) fn new(run: Run) -> Self {
        let (sender, events) = unbounded_channel();
        let name = run.plan.shape.name.clone();
        let run = driver::run(run, Some(sender))
            .in_current_span()
            .with_current_subscriber();
        Self {
            name,
            events,
            run: Arc::new(Mutex::new(Some(Box::pin(run)))),
            state: State::Idle,
        }
    }

    /// The next event, or `None` after the last.
    pub async fn next_event(&mut self) -> Option<Event> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// Waits for the run to end, skipping the events that are left.
    ///
    /// # Errors
    /// As awaiting the run would.
    pub async fn into_result(mut self) -> Result<RunResult, Error> {
        while self.next_event().await.is_some() {}
        match std::mem::replace(&mut self.state, State::Idle) {
            State::Ended { ended, .. } => *ended,
            _ => Err(ErrorKind::Cancelled.into()),
        }
    }

    /// The error that the run has ended with.
    pub(super) fn error(&self) -> Option<Error> {
        match &self.state {
            State::Ended { ended, .. } => ended.as_ref().as_ref().err().cloned(),
            _ => None,
        }
    }

    fn spawn(&self) -> JoinHandle<Ended> {
        let run = Arc::clone(&self.run);
        tokio::spawn(poll_fn(move |context| match &mut *run.lock() {
            Some(run) => run.as_mut().poll(context),
            None => Poll::Ready(Err(ErrorKind::Cancelled.into())),
        }))
    }

    fn last_event(&self, ended: &Ended) -> Event {
        Event::of_run(&self.name, &[], EventKind::ending(ended))
    }
}

impl Stream for RunStream {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        let this = &mut *self;
        loop {
            match &mut this.state {
                State::Idle => this.state = State::Running(this.spawn()),
                State::Running(task) => {
                    if let Poll::Ready(Some(event)) = this.events.poll_recv(context) {
                        return Poll::Ready(Some(event));
                    }
                    let ended = std::task::ready!(Pin::new(task).poll(context));
                    let ended = ended.unwrap_or_else(|error| {
                        let (name, message) = (this.name.clone(), error.to_string());
                        Err(ErrorKind::Panic { name, message }.into())
                    });
                    this.events.close();
                    let last_event = Some(Box::new(this.last_event(&ended)));
                    this.state = State::Ended {
                        ended: Box::new(ended),
                        last_event,
                    };
                }
                State::Ended { last_event, .. } => {
                    let last = || last_event.take().map(|event| *event);
                    return Poll::Ready(this.events.try_recv().ok().or_else(last));
                }
            }
        }
    }
}

impl Drop for RunStream {
    fn drop(&mut self) {
        if let State::Running(task) = &self.state {
            task.abort();
        }
        drop(self.run.lock().take());
    }
}

impl fmt::Debug for RunStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunStream")
            .field("runner", &self.name)
            .finish_non_exhaustive()
    }
}
