//! What a run input asks for, judged against the stored thread and never the client's copy.

use foundry_runtime::{Message, RunResult, StopReason};

use super::input::{Last, ResumeEntry};
use super::notes::Answered;
use super::resume::new_answers;
use super::thread::Thread;
use crate::failure::{Notice, Refusal};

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
) -> Result<(Intent, Vec<Answered>), Refusal> {
    let answers = new_answers(thread, resume)?;
    let is_empty = only_reads(&last, resume);
    let said = match last {
        Last::User { id, said } if !thread.transcript.has(&id, said.digest, !resume.is_empty()) => {
            Some(said.message.ok_or(Notice {
                code: "unknown_file",
                message: "A new message must hold the bytes of its files, and not their handles.",
            })?)
        }
        _ => None,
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
            message: "This conversation waits for an answer. `resume` must answer every interrupt.",
        })?,
        Some(_) if answers.iter().any(|new| new.answer.is_approved()) => Err(Notice {
            code: "invalid_resume",
            message: "A new message denies all that is pending, so it cannot come with an approval or an answer.",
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
