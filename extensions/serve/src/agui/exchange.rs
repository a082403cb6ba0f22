//! One run input, from its first event to its last.

use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::store::StoreError;
use foundry_runtime::{
    CancellationToken, Error, ErrorKind, EventKind, Reservation, Run, RunResult,
};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::ending::Ending;
use super::event::{Event, Outcome, PROTOCOL_VERSION, Tokens};
use super::input::{Last, ResumeEntry};
use super::intent::{self, Intent};
use super::relay::Relay;
use super::shown::OpenCall;
use super::start::Beginning;
use super::summary::delivered_to;
use super::thread::{Thread, is_pipeline};
use super::translate::{Translator, announce};
use crate::admission::{Permit, WIND_DOWN};
use crate::caller::Caller;
use crate::failure::failures_in;
use crate::server::Host;
use crate::titles;

/// A client that reads nothing for this long is taken to have left.
const STALL: Duration = Duration::from_secs(60);

/// How often to ask again for a thread that another process has. A store's lock cannot be waited for.
const ASK_AGAIN: Duration = Duration::from_millis(25);

/// The stream of events to a client. The run is cancelled when the client leaves.
pub(super) struct Client {
    /// None once the client has left.
    pub(super) events: Option<mpsc::Sender<Event>>,
    pub(super) cancellation: CancellationToken,
}

impl Client {
    async fn send(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let Some(client) = &self.events else { return };
            if client.send_timeout(event, STALL).await.is_err() {
                self.events = None;
                self.cancellation.cancel();
            }
        }
    }
}

pub(super) struct Exchange {
    pub(super) host: Arc<Host>,
    pub(super) caller: Caller,
    pub(super) thread: Thread,
    pub(super) thread_id: String,
    pub(super) run_id: String,
    /// What the client has of the history, if it asks only for the rest.
    pub(super) mark: Option<String>,
    pub(super) client: Client,
}

impl Exchange {
    pub(super) async fn answer(mut self, last: Last, resume: Vec<ResumeEntry>, permit: Permit) {
        let started = Event::RunStarted {
            thread_id: self.thread_id.clone(),
            run_id: self.run_id.clone(),
            protocol_version: PROTOCOL_VERSION,
        };
        self.client.send([started]).await;
        let ending = self.carry_out_alone(last, &resume).await;
        let ending = ending.unwrap_or_else(|error| vec![self.fail(&error, Tokens::default())]);
        // The thread is free by the time that the client hears that the run is over.
        self.thread.put_back(&self.host);
        drop(permit);
        self.client.send(ending).await;
    }

    /// Holds the thread from the read that decides what to do to the read that says what came of
    /// it, so that requests to different processes take effect one after the other.
    async fn carry_out_alone(
        &mut self,
        last: Last,
        resume: &[ResumeEntry],
    ) -> Result<Vec<Event>, Error> {
        let reservation = match intent::only_reads(&last, resume) {
            true => None,
            false => self.reserve().await?,
        };
        let ending = self.carry_out(last, resume).await;
        if let Some(reservation) = reservation {
            reservation.release().await;
        }
        ending
    }

    async fn reserve(&self) -> Result<Option<Reservation>, Error> {
        let is_held = |error: &Error| *error.kind() == ErrorKind::Store(StoreError::Conflict);
        let give_up = Instant::now() + WIND_DOWN;
        loop {
            match self.thread.session().reserve().await {
                Err(error) if is_held(&error) && Instant::now() < give_up => sleep(ASK_AGAIN).await,
                reserved => return reserved,
            }
        }
    }

    /// Streams the run, and returns the events that end it.
    async fn carry_out(&mut self, last: Last, resume: &[ResumeEntry]) -> Result<Vec<Event>, Error> {
        self.thread.refresh(&self.host).await?;
        let (intent, answers) =
            match intent::decide(&self.thread, last, resume, self.mark.is_some()) {
                Ok(decided) => decided,
                Err(refusal) => return Ok(vec![Event::refusal(refusal)]),
            };
        let session = self.thread.session().clone();
        self.thread.notes.add_answers(&session, &answers).await?;
        // The run so far, if this request goes on with it.
        let (runner, mut earlier) = (&self.host.runner, None);
        let (run, beginning) = match intent {
            Intent::Read => return Ok(self.finish(Outcome::Success, None, Tokens::default())),
            Intent::Say(message) => {
                let run = runner.run(message).session(&session);
                (run, Beginning::of_new_turn(&self.thread, &self.host))
            }
            Intent::Continue => {
                let beginning = Beginning::of_resume(&mut self.thread, &answers, &self.host);
                earlier = self.thread.run.take();
                let answers = answers.into_iter().map(|new| new.answer);
                let run = runner.resume(&session).answers(answers);
                (run, beginning)
            }
        };
        let input_at = beginning.input_at;
        let ended = self.stream(run, beginning).await;
        let so_far = ended.as_ref().map_or_else(Error::partial_result, Some);
        let usage = |run: Option<&RunResult>| run.map(RunResult::usage).unwrap_or_default();
        let used = Tokens::between(usage(earlier.as_ref()), usage(so_far));
        let mut told = failures_in(earlier.as_ref());
        told.extend(ended.as_ref().err().map(|error| error.kind().clone()));
        (self.host).report_recovered(so_far, told, &self.caller, &self.thread_id);
        let read = self.read_after(so_far).await;
        if read.is_ok() && input_at == Some(0) && self.thread.transcript.len() > 0 {
            self.note(titles::save(&session).await);
        }
        match ended {
            Ok(result) => read.map(|()| self.finish(Outcome::Success, Some(result.text()), used)),
            Err(error) if *error.kind() == ErrorKind::Cancelled => {
                read.map(|()| self.finish(Outcome::Cancelled, None, used))
            }
            Err(error) => {
                // A snapshot would take a message that the thread did not keep from the client too.
                let is_kept = |at| self.thread.transcript.input_from(at).is_some();
                let is_shown = read.is_ok() && input_at.is_none_or(is_kept);
                let mut events = if is_shown { self.state() } else { Vec::new() };
                events.push(self.fail(&error, used));
                Ok(events)
            }
        }
    }

    async fn stream(&mut self, run: Run, beginning: Beginning) -> Result<RunResult, Error> {
        let Beginning {
            input_at,
            announced,
            mut recorder,
            mut opening,
        } = beginning;
        let (session, mut has_begun) = (self.thread.session().clone(), false);
        let host = Arc::clone(&self.host);
        let mut run = (self.caller.give_to(run))
            .cancellation(self.client.cancellation.clone())
            .timeout(host.limits.run_timeout);
        if let Some(tokens) = host.limits.token_budget {
            run = run.token_budget(tokens);
        }
        if let Some(time) = host.limits.requests_expire_in {
            run = run.requests_expire_in(time);
        }
        if host.has_untrusted_input {
            run = run.untrusted_input();
        }
        let mut events = run.nested_events().stream();
        let (disclosure, reasons) = (&host.disclosure, self.thread.turns.reasons.clone());
        let outer = Translator::new(disclosure, reasons, host.runner.shape(), announced);
        let mut relay = Relay::new(disclosure, outer);
        while let Some(event) = events.next_event().await {
            if matches!(event.kind, EventKind::WorkflowStarted { .. }) && event.path.is_empty() {
                has_begun = true;
                if let Some(change) = opening.take() {
                    self.note(recorder.write(&change, &session).await);
                }
                let snapshot = self.early_snapshot(input_at).await;
                self.client.send(snapshot).await;
            }
            let shown = relay.pass_on(event, &mut recorder);
            if recorder.is_urgent {
                self.note(recorder.save_calls(&session).await);
            }
            self.client.send(shown).await;
        }
        self.client.send(relay.close(&mut recorder)).await;
        let ended = events.into_result().await;
        if has_begun {
            let is_answered = ended.as_ref().is_ok_and(|run| Ending::of(run).is_final());
            self.note(recorder.finish(is_answered, &session).await);
        }
        ended
    }

    /// Tells only the host of a note that was not saved: the run is worth more than the note.
    fn note(&self, saved: Result<(), Error>) {
        if let Err(error) = saved {
            (self.host).report(&error, &self.caller, Some(&self.thread_id));
        }
    }

    /// Gives the user's message its stored id before any reasoning follows it. Clients keep
    /// reasoning through the last snapshot, ahead of every message that is new to them.
    async fn early_snapshot(&mut self, input_at: Option<usize>) -> Option<Event> {
        let input_at = input_at.filter(|_| self.host.disclosure.reasoning)?;
        self.thread.refresh_messages(&self.host).await.ok()?;
        let transcript = &self.thread.transcript;
        let input = transcript.input_from(input_at)?;
        Some(transcript.event(self.mark.as_deref(), Some(input), &self.thread.turns))
    }

    async fn read_after(&mut self, run: Option<&RunResult>) -> Result<(), Error> {
        self.thread.refresh_messages(&self.host).await?;
        if let Some(run) = run.filter(|_| !is_pipeline(&self.host)) {
            let transfers = run.stages().iter().flat_map(|stage| {
                delivered_to(stage).map(|to| (stage.name.clone(), to.to_owned()))
            });
            let noted = (self.thread.notes).add_transfers(run.session(), transfers.collect());
            let noted = noted.await;
            self.note(noted);
        }
        Ok(())
    }

    /// The events that replace the client's copy of the thread by the server's.
    fn state(&self) -> Vec<Event> {
        let summary = self.thread.summary(&self.host);
        let summary = summary.map(|summary| Event::custom("foundry.run", json!(summary)));
        let messages =
            (self.thread.transcript).event(self.mark.as_deref(), None, &self.thread.turns);
        summary.into_iter().chain([messages]).collect()
    }

    /// The last events of a run that did not fail. Pending interrupts overrule `outcome`.
    fn finish(
        &mut self,
        mut outcome: Outcome,
        mut result: Option<&str>,
        used: Tokens,
    ) -> Vec<Event> {
        let interrupts = std::mem::take(&mut self.thread.interrupts);
        let is_asked = |open: &&OpenCall| {
            (interrupts.iter()).any(|asked| asked.tool_call_id.as_ref() == Some(&open.id))
        };
        let asked = self.thread.transcript.open_calls.iter().filter(is_asked);
        // Without their message's id: clients put the messages that they know ahead of the rest of a
        // snapshot, and they do not know the user's by its stored id yet.
        let mut events: Vec<_> = asked
            .flat_map(|open| announce(open, None, &self.host.disclosure))
            .collect();
        events.extend(self.state());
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
}
