//! What a run input asks for, judged against the stored thread and never the client's copy.

use foundry_runtime::{Message, RunResult, StopReason};

use super::ending::Ending;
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

/// Whether the client's last message is one that the thread has already taken, though under an id
/// of the client's own: it never got a snapshot, or ignored it.
fn is_sent_again(thread: &Thread, digest: u64, resumes: bool) -> bool {
    let is_over = (thread.run.as_ref()).is_some_and(|run| Ending::of(run).is_final());
    let is_unanswered = !is_over && thread.transcript.ends_with(digest);
    is_unanswered || (resumes && thread.transcript.last_said() == Some(digest))
}

/// Returns the intent, and the answers that are new. A client that `has_mark` knows the stored
/// messages by their ids.
pub(super) fn decide(
    thread: &Thread,
    last: Last,
    resume: &[ResumeEntry],
    has_mark: bool,
) -> Result<(Intent, Vec<Answered>), Refusal> {
    let answers = new_answers(thread, resume)?;
    let is_empty = only_reads(&last, resume);
    let is_taken = |id: &str, digest| {
        thread.transcript.has(id, digest)
            || (!has_mark && is_sent_again(thread, digest, !resume.is_empty()))
    };
    let said = match last {
        Last::User { id, said } if !is_taken(&id, said.digest) => {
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
