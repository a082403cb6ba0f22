//! One request to `/agent`, from its body to its last event.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use foundry_runtime::{
    self as runtime, CancellationToken, Error, ErrorKind, EventKind, Run, RunResult, Session,
};
use futures_util::{StreamExt as _, stream};
use serde_json::json;
use tokio::sync::mpsc;
use tracing::Instrument as _;

use super::event::{Event, Outcome, PROTOCOL_VERSION, Tokens};
use super::input::{Last, ResumeEntry, RunInput};
use super::intent::{self, Intent};
use super::summary::delivered_to;
use super::thread::{Thread, is_pipeline};
use super::transcript::{OpenCall, Transcript};
use super::translate::{Translator, announce};
use crate::failure::failures_in;
use crate::server::Host;
use crate::{Caller, Rejection, body};

const BUFFERED_EVENTS: usize = 64;

/// A client that reads nothing for this long is taken to have left.
const STALL: Duration = Duration::from_secs(60);

pub(crate) async fn run(
    State(host): State<Arc<Host>>,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Rejection> {
    require_json(&headers)?;
    let input = RunInput::parse(&body::read(body, host.limits.body_bytes).await?)?;
    let (key, session) = host.open(&caller, &input.thread_id)?;
    let permit = host.admission.admit(key).await?;
    let (sender, mut events) = mpsc::channel(BUFFERED_EVENTS);
    let cancellation = host.stop_runs.child_token();
    let cancel_on_disconnect = cancellation.clone().drop_guard();
    let mut exchange = Exchange {
        host,
        caller,
        session,
        thread_id: input.thread_id,
        run_id: input.run_id,
        client: Some(sender),
        cancellation,
    };
    // A task of its own, so that a run whose client has left still records how it ended.
    let task = async move {
        let ending = exchange.carry_out(input.last, &input.resume).await;
        let ending = ending.unwrap_or_else(|error| vec![exchange.fail(&error, Tokens::default())]);
        // The thread is free by the time that the client hears that the run is over.
        drop(permit);
        exchange.send(ending).await;
    };
    tokio::spawn(task.in_current_span());
    let events = stream::poll_fn(move |context| {
        let _ = &cancel_on_disconnect;
        events.poll_recv(context)
    });
    let events = events.map(|event| sse::Event::default().json_data(event));
    let unbuffered = [("x-accel-buffering", "no"), ("cache-control", "no-store")];
    Ok((unbuffered, Sse::new(events).keep_alive(KeepAlive::new())).into_response())
}

fn require_json(headers: &HeaderMap) -> Result<(), Rejection> {
    let value = headers.get(header::CONTENT_TYPE);
    let media_type = value.and_then(|value| value.to_str().ok()?.split(';').next());
    if media_type.is_some_and(|given| given.trim().eq_ignore_ascii_case("application/json")) {
        return Ok(());
    }
    let message = "The request's Content-Type must be application/json.";
    Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
}

struct Exchange {
    host: Arc<Host>,
    caller: Caller,
    session: Session,
    thread_id: String,
    run_id: String,
    /// None once the client has left.
    client: Option<mpsc::Sender<Event>>,
    cancellation: CancellationToken,
}

impl Exchange {
    /// Streams the run, and returns the events that end it.
    async fn carry_out(&mut self, last: Last, resume: &[ResumeEntry]) -> Result<Vec<Event>, Error> {
        self.send([Event::RunStarted {
            thread_id: self.thread_id.clone(),
            run_id: self.run_id.clone(),
            protocol_version: PROTOCOL_VERSION,
        }])
        .await;
        let mut before = Thread::read(&self.session, &self.host).await?;
        let (intent, answers) = match intent::decide(&before, last, resume) {
            Ok(decided) => decided,
            Err(notice) => return Ok(vec![Event::error(notice, Tokens::default())]),
        };
        before.notes.add_answers(&self.session, &answers).await?;
        // The run so far, if this request goes on with it.
        let (runner, mut earlier) = (&self.host.runner, None);
        let (run, announced, input_at) = match intent {
            Intent::Read => {
                return Ok(self.finish(before, Outcome::Success, None, Tokens::default()));
            }
            Intent::Say(message) => {
                let run = runner.run(message).session(&self.session);
                (run, Vec::new(), Some(before.history.len()))
            }
            Intent::Continue => {
                earlier = before.run;
                let run = runner.resume(&self.session).answers(answers);
                (run, before.transcript.open_calls, None)
            }
        };
        let ended = self.stream(run, announced, input_at).await;
        let so_far = ended.as_ref().map_or_else(Error::partial_result, Some);
        let usage = |run: Option<&RunResult>| run.map(RunResult::usage).unwrap_or_default();
        let used = Tokens::between(usage(earlier.as_ref()), usage(so_far));
        let mut told = failures_in(earlier.as_ref());
        told.extend(ended.as_ref().err().map(|error| error.kind().clone()));
        (self.host).report_recovered(so_far, told, &self.caller, &self.thread_id);
        let after = self.read_after(so_far).await;
        Ok(match ended {
            Ok(result) => self.finish(after?, Outcome::Success, Some(result.text()), used),
            Err(error) if *error.kind() == ErrorKind::Cancelled => {
                self.finish(after?, Outcome::Cancelled, None, used)
            }
            Err(error) => {
                // A snapshot would take a message that the thread did not keep from the client too.
                let kept =
                    |after: &Thread| input_at.is_none_or(|at| after.through_input(at).is_some());
                let after = after.ok().filter(kept);
                let mut events = after.map(|after| self.state(after)).unwrap_or_default();
                events.push(self.fail(&error, used));
                events
            }
        })
    }

    async fn stream(
        &mut self,
        run: Run,
        announced: Vec<OpenCall>,
        input_at: Option<usize>,
    ) -> Result<RunResult, Error> {
        let host = Arc::clone(&self.host);
        let mut run = (self.caller.give_to(run))
            .cancellation(self.cancellation.clone())
            .timeout(host.limits.run_timeout);
        if let Some(tokens) = host.limits.token_budget {
            run = run.token_budget(tokens);
        }
        let (mut events, mut translator) =
            (run.stream(), Translator::new(&host.disclosure, announced));
        while let Some(event) = events.next_event().await {
            if let (EventKind::WorkflowStarted { .. }, Some(at)) = (&event.kind, input_at) {
                let snapshot = self.early_snapshot(at).await;
                self.send(snapshot).await;
            }
            let edges = self.edges_into(&event).await;
            self.send(edges.into_iter().chain(translator.translate(event)))
                .await;
        }
        self.send(translator.close()).await;
        events.into_result().await
    }

    /// Gives the user's message its stored id before any reasoning follows it. Clients keep
    /// reasoning through the last snapshot, ahead of every message that is new to them.
    async fn early_snapshot(&self, input_at: usize) -> Option<Event> {
        let disclosure = Some(&self.host.disclosure).filter(|shown| shown.reasoning)?;
        let thread = Thread::read(&self.session, &self.host).await.ok()?;
        let messages = Transcript::of(thread.through_input(input_at)?, disclosure).messages;
        Some(Event::MessagesSnapshot { messages })
    }

    /// The edges that delivered to a node of a sequence or graph, when `event` is its start.
    async fn edges_into(&self, event: &runtime::Event) -> Vec<Event> {
        use EventKind::{AgentStarted, Reduced, StepStarted};
        let is_start = matches!(event.kind, AgentStarted | StepStarted | Reduced { .. });
        if !(is_start && is_pipeline(&self.host)) {
            return Vec::new();
        }
        let (nodes, to) = (&self.host.runner.shape().nodes, event.source.as_str());
        let sources = (nodes.iter())
            .filter(|node| node.edges.iter().any(|edge| nodes[edge.target].name == to));
        let mut sources: Vec<_> = sources.map(|node| node.name.as_str()).collect();
        if sources.len() > 1 {
            // If the store is down, the run is about to say so.
            let run = self.session.result().await.ok().flatten();
            let stage = |name| run.as_ref()?.stage(name);
            sources.retain(|from| stage(from).is_some_and(|s| delivered_to(s).any(|t| t == to)));
        }
        let edge = |from| Event::custom("foundry.edge", json!({ "from": from, "to": to }));
        sources.into_iter().map(edge).collect()
    }

    async fn read_after(&self, run: Option<&RunResult>) -> Result<Thread, Error> {
        let mut thread = Thread::read(&self.session, &self.host).await?;
        if let Some(run) = run.filter(|_| !is_pipeline(&self.host)) {
            let transfers = run.stages().iter().flat_map(|stage| {
                delivered_to(stage).map(|to| (stage.name.clone(), to.to_owned()))
            });
            let noted = thread
                .notes
                .add_transfers(&self.session, transfers.collect());
            // The answer is stored, and is worth more than a line in a drawing.
            if let Err(error) = noted.await {
                self.host
                    .report(&error, &self.caller, Some(&self.thread_id));
            }
        }
        Ok(thread)
    }

    /// The events that replace the client's copy of the thread by the server's.
    fn state(&self, thread: Thread) -> Vec<Event> {
        let summary = thread.summary(&self.host);
        let summary = summary.map(|summary| Event::custom("foundry.run", json!(summary)));
        let messages = thread.transcript.messages;
        (summary.into_iter())
            .chain([Event::MessagesSnapshot { messages }])
            .collect()
    }

    /// The last events of a run that did not fail. Pending interrupts overrule `outcome`.
    fn finish(
        &self,
        mut thread: Thread,
        mut outcome: Outcome,
        mut result: Option<&str>,
        used: Tokens,
    ) -> Vec<Event> {
        let interrupts = std::mem::take(&mut thread.interrupts);
        let is_asked = |open: &&OpenCall| {
            (interrupts.iter()).any(|asked| asked.tool_call_id.as_ref() == Some(&open.id))
        };
        let asked = thread.transcript.open_calls.iter().filter(is_asked);
        // Without their message's id: clients put the messages that they know ahead of the rest of a
        // snapshot, and they do not know the user's by its stored id yet.
        let mut events: Vec<_> = asked
            .flat_map(|open| announce(open, None, &self.host.disclosure))
            .collect();
        events.extend(self.state(thread));
        if !interrupts.is_empty() {
            (outcome, result) = (Outcome::Interrupt { interrupts }, None);
        }
        events.push(Event::RunFinished {
            thread_id: self.thread_id.clone(),
            run_id: self.run_id.clone(),
            outcome,
            result: result.map(str::to_owned),
            usage: [used],
        });
        events
    }

    fn fail(&self, error: &Error, used: Tokens) -> Event {
        let notice = self.host.report(error, &self.caller, Some(&self.thread_id));
        Event::error(notice, used)
    }

    async fn send(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let Some(client) = &self.client else { return };
            if client.send_timeout(event, STALL).await.is_err() {
                self.client = None;
                self.cancellation.cancel();
            }
        }
    }
}
