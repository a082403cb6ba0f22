//! What a request carries over from the thread into the run that it starts or resumes.

use foundry_runtime::{RunResult, StageStatus};

use super::denial::{Denial, Reasons};
use super::ending::Ending;
use super::event::{Author, Round};
use super::notes::Answered;
use super::recorder::{Recorder, Start};
use super::shown::OpenCall;
use super::thread::{Thread, is_pipeline};
use super::turn::{Call, CallResult, Entry, ShownRun, Turn};
use super::turns::Change;
use crate::server::Host;

pub(super) struct Beginning {
    /// The history's length before a new message.
    pub(super) input_at: Option<usize>,
    /// The calls that the client has been shown, and that have no result yet.
    pub(super) announced: Vec<OpenCall>,
    pub(super) recorder: Recorder,
    /// What is to be saved once the run has really begun.
    pub(super) opening: Option<Change>,
}

fn start(thread: &Thread, host: &Host) -> Start {
    Start {
        is_conversation: !is_pipeline(host),
        detail: host.disclosure.tools as u8,
        changes: thread.turns.changes,
        place: thread.turns.place,
        ..Start::default()
    }
}

impl Beginning {
    pub(super) fn of_new_turn(thread: &Thread, host: &Host) -> Self {
        let (mut start, length) = (start(thread, host), thread.transcript.len());
        let opening = (thread.run.as_ref()).and_then(|run| close(thread, run, host));
        start.place += usize::from(opening.is_some() || thread.turns.is_latest_stored());
        // The runtime gives a conversation's open calls a result before it takes new input.
        let settles = start.is_conversation && !thread.transcript.open_calls.is_empty();
        start.turn.at = length + usize::from(settles);
        Self {
            input_at: Some(length),
            announced: Vec::new(),
            recorder: Recorder::new(start),
            opening,
        }
    }

    pub(super) fn of_resume(thread: &mut Thread, answers: &[Answered], host: &Host) -> Self {
        let reasons = answers.iter().filter_map(|new| new.answer.reason());
        let reasons = reasons.filter(|reason| !reason.trim().is_empty());
        let reasons: Vec<_> = reasons.map(Reasons::digest).collect();
        thread.turns.reasons.add(&reasons);
        let turn = thread.turns.latest.clone();
        let start = Start {
            replies: thread.transcript.replies_from(turn.at),
            is_resumed: true,
            turn,
            ..start(thread, host)
        };
        Self {
            input_at: None,
            announced: thread.transcript.open_calls.clone(),
            recorder: Recorder::new(start),
            opening: (!reasons.is_empty()).then(|| Change {
                reasons,
                ..Change::default()
            }),
        }
    }
}

/// What must be kept of the latest `run`, which the session forgets when the next begins.
fn close(thread: &Thread, run: &RunResult, host: &Host) -> Option<Change> {
    let (ending, turns) = (Ending::of(run), &thread.turns);
    if ending.is_plain() || (turns.latest.dropped && !turns.is_latest_stored()) {
        return None;
    }
    let mut turn = turns.latest.clone();
    turn.entries.retain(|_, entry| entry.call.is_some());
    let first_free = (turns.latest.entries.last_key_value()).map_or(0, |(last, _)| last + 1);
    deny_held_calls(&mut turn, run);
    let mut entries = Vec::from_iter(turn.entries);
    entries.extend((first_free..).zip(nested_requests(thread, run, host)));
    Some(Change {
        turn: Some(turns.place),
        at: turn.at,
        detail: host.disclosure.tools as u8,
        entries,
        dropped: turn.dropped,
        end: Some(ending),
        ..Change::default()
    })
}

fn denied() -> Option<CallResult> {
    Some(CallResult {
        content: String::new(),
        is_error: true,
        denial: Denial::by_a_message(),
        corrected_arguments: None,
    })
}

/// The calls that a paused member of a sequence or graph never got to start.
fn deny_held_calls(turn: &mut Turn, run: &RunResult) {
    for entry in turn.entries.values_mut() {
        let Author { agent, round } = &entry.author;
        let mut stages = run.stages().iter();
        let is_held = entry.path.is_empty()
            && stages.any(|it| {
                it.status == StageStatus::Paused && it.name == *agent && Round::of(it) == *round
            });
        let call = entry.call.as_mut().filter(|_| is_held);
        if let Some(call) = call.filter(|call| call.parent_message_id.is_none()) {
            call.result = call.result.take().or_else(denied);
        }
    }
}

/// The calls that nested agents wait to have approved, which no event has told of.
fn nested_requests(thread: &Thread, run: &RunResult, host: &Host) -> Vec<Entry> {
    let after = thread.transcript.replies_from(thread.turns.latest.at);
    let is_nested = |id: &str| {
        let mut interrupts = thread.interrupts.iter();
        interrupts.any(|it| it.id == id && it.tool_call_id.is_none())
    };
    let mut entries = Vec::new();
    for stage in run.stages() {
        for request in stage
            .pending_approvals
            .iter()
            .filter(|it| is_nested(it.id()))
        {
            let path = ShownRun {
                id: request.id().to_owned(),
                runner: request.agent().to_owned(),
                node: stage.name.clone(),
                round: Round::of(stage),
                tool_call_id: None,
            };
            let (agent, round) = (request.agent().to_owned(), Round::ONLY);
            let call = Call {
                name: request.tool().to_owned(),
                arguments: host.disclosure.arguments(&request.arguments().to_string()),
                parent_message_id: None,
                result: denied(),
            };
            entries.push(Entry {
                call: Some(call),
                ..Entry::new(request.id(), after, &[path], Author { agent, round })
            });
        }
    }
    entries
}
