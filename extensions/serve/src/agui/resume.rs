//! The entries of a `resume` as the runtime's answers. One that is wrong refuses them all.

use std::fmt::Display;

use foundry_runtime::{ApprovalAnswer, ApprovalRequest, ErrorKind, Remember};
use serde::Deserialize;
use serde_json::Value;

use super::correction;
use super::input::{ResumeEntry, ResumeStatus};
use super::interrupt::{Asked, Interrupt};
use super::notes::{Answered, Notes};
use super::thread::Thread;
use super::transcript::digest;
use crate::failure::{Notice, Refusal};

const MALFORMED: Notice = Notice {
    code: "invalid_resume",
    message: "An answer's payload must have a boolean `approved`, and may have only `reason` and \
              `remember` beside it, and `editedArgs` if the interrupt's `responseSchema` has it.",
};

const TWICE: Notice = Notice {
    code: "invalid_resume",
    message: "`resume` answers one interrupt twice.",
};

const UNKNOWN: Notice = Notice {
    code: "unknown_interrupt",
    message: "That request has expired, or was withdrawn, answered otherwise, or never made.",
};

/// An unknown field is refused: it could approve a call that the user did not mean.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Verdict {
    approved: bool,
    reason: Option<String>,
    remember: Option<Remember>,
    edited_args: Option<Value>,
}

impl Verdict {
    fn parse(payload: &Value, is_editable: bool) -> Option<Self> {
        let fields = payload.as_object()?;
        let is_allowed = is_editable || !fields.contains_key("editedArgs");
        Self::deserialize(fields).ok().filter(|_| is_allowed)
    }
}

/// The answers that are new, each of which its request will take.
pub(super) fn new_answers(
    thread: &Thread,
    resume: &[ResumeEntry],
) -> Result<Vec<Answered>, Refusal> {
    let mut answers = Vec::<Answered>::new();
    for entry in resume {
        let id = &entry.interrupt_id;
        let Some(open) = thread.interrupts.iter().find(|open| open.id == *id) else {
            // Cancelling is always allowed: it is how a client drops an interrupt that is gone.
            if entry.status == ResumeStatus::Cancelled || is_repeat(&thread.notes, entry) {
                continue;
            }
            return Err(Refusal::about(id, UNKNOWN));
        };
        if answers.iter().any(|earlier| earlier.answer.id() == id) {
            return Err(Refusal::about(id, TWICE));
        }
        let answer = answer(entry, open)?;
        let checked = thread
            .session()
            .validate_answers(std::slice::from_ref(&answer));
        checked.map_err(|error| match error.kind() {
            ErrorKind::InvalidAnswer { cause, .. } => unfit(open, cause),
            _ => Refusal::about(id, UNKNOWN),
        })?;
        let gives = answer.value().is_some() || entry.payload.get("editedArgs").is_some();
        let payload = gives.then(|| digest(&entry.payload));
        answers.push(Answered { answer, payload });
    }
    Ok(answers)
}

/// Another value or correction for a request that has its answer must not pass for a success.
fn is_repeat(notes: &Notes, entry: &ResumeEntry) -> bool {
    let id = &entry.interrupt_id;
    match notes.payload_of(id) {
        Some(taken) => taken == digest(&entry.payload),
        None => Verdict::parse(&entry.payload, false)
            .is_some_and(|verdict| notes.was_approved(id) == Some(verdict.approved)),
    }
}

fn answer(entry: &ResumeEntry, open: &Interrupt) -> Result<ApprovalAnswer, Refusal> {
    match &open.asked {
        _ if entry.status == ResumeStatus::Cancelled => Ok(ApprovalAnswer::deny(&open.id, "")),
        Asked::Question(question) => Ok(question.answer(&entry.payload)),
        Asked::Approval(request) => decide(request, &entry.payload, open),
    }
}

fn decide(
    request: &ApprovalRequest,
    payload: &Value,
    open: &Interrupt,
) -> Result<ApprovalAnswer, Refusal> {
    let verdict = Verdict::parse(payload, !correction::editable(request).is_empty());
    let verdict = verdict.ok_or_else(|| Refusal::about(&open.id, MALFORMED))?;
    let answer = match (verdict.approved, &verdict.edited_args) {
        (false, _) => request.deny(verdict.reason.unwrap_or_default()),
        (true, None) => request.approve(),
        (true, Some(edited)) => correction::apply(request, edited)
            .map_err(|cause| unfit(open, cause))?
            .map_or_else(|| request.approve(), |new| request.approve_with(new)),
    };
    Ok(match verdict.remember {
        Some(scope) => answer.remember(scope),
        None => answer,
    })
}

fn unfit(open: &Interrupt, cause: impl Display) -> Refusal {
    let subject = match &open.asked {
        Asked::Approval(request) => format!("The correction of `{}`", request.tool()),
        Asked::Question(question) => format!("The answer to \"{}\"", question.text()),
    };
    Refusal {
        message: format!("{subject} is refused: {cause}."),
        ..Refusal::about(&open.id, MALFORMED)
    }
}
