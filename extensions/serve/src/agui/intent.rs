//! What a run input asks for, judged against the stored thread and never the client's copy.

use foundry_runtime::{ApprovalAnswer, Message, RunResult, StopReason};

use super::input::{Last, ResumeEntry, ResumeStatus};
use super::interrupt::answer;
use super::thread::Thread;
use crate::failure::Notice;

#[derive(Debug)]
pub(super) enum Intent {
    /// Run nothing, and send the thread as it is.
    Read,
    Say(Message),
    /// Go on with the latest run.
    Continue,
}

/// Whether the input runs nothing, whatever the thread holds.
pub(super) fn only_reads(last: &Last, resume: &[ResumeEntry]) -> bool {
    resume.is_empty() && matches!(last, Last::Nothing)
}

/// Returns the intent, and the answers that are new.
pub(super) fn decide(
    thread: &Thread,
    last: Last,
    resume: &[ResumeEntry],
) -> Result<(Intent, Vec<ApprovalAnswer>), Notice> {
    let answers = new_answers(thread, resume)?;
    let is_empty = only_reads(&last, resume);
    let said = match last {
        Last::User { id, message } => {
            Some(message).filter(|message| !thread.transcript.has(&id, message, !resume.is_empty()))
        }
        Last::Nothing | Last::Other => None,
    };
    let stop_reason = thread.run.as_ref().map(RunResult::stop_reason);
    let intent = match said {
        None if is_empty => Intent::Read,
        // A repeated resume, whose run has since paused again.
        None if answers.is_empty() && !resume.is_empty() && !thread.interrupts.is_empty() => {
            Intent::Read
        }
        _ if answers.len() < thread.interrupts.len() => Err(Notice {
            code: "interrupts_pending",
            message: "This conversation waits for approval. `resume` must answer every interrupt.",
        })?,
        Some(_) if answers.iter().any(ApprovalAnswer::is_approved) => Err(Notice {
            code: "invalid_resume",
            message: "A new message denies every pending call, so it cannot come with an approval.",
        })?,
        Some(message) => Intent::Say(message),
        None => match stop_reason {
            Some(StopReason::Paused | StopReason::Interrupted(_) | StopReason::Unfinished) => {
                Intent::Continue
            }
            _ => Intent::Read,
        },
    };
    Ok((intent, answers))
}

fn new_answers(thread: &Thread, resume: &[ResumeEntry]) -> Result<Vec<ApprovalAnswer>, Notice> {
    let mut answers = Vec::<ApprovalAnswer>::new();
    for entry in resume {
        let (answer, id) = (answer(entry)?, &entry.interrupt_id);
        if thread.interrupts.iter().any(|open| open.id == *id) {
            if answers.iter().any(|earlier| earlier.id() == id) {
                return Err(Notice {
                    code: "invalid_resume",
                    message: "`resume` answers one interrupt twice.",
                });
            }
            answers.push(answer);
            continue;
        }
        // Cancelling is always allowed: it is how a client drops an interrupt that is gone.
        let is_repeat = thread.notes.was_approved(id) == Some(answer.is_approved());
        if !is_repeat && entry.status != ResumeStatus::Cancelled {
            return Err(Notice {
                code: "unknown_interrupt",
                message: "That request was withdrawn, answered otherwise, or never made.",
            });
        }
    }
    Ok(answers)
}
