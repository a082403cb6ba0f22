//! Taking the host's answers, and recording what expired without one.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::select;
use serde_json::Value;

use super::answer::Given;
use super::record::{Approval, Record, Subject};
use super::state::State;
use super::{ApprovalAnswer, ApprovalRequest, Question, Session, request};
use crate::error::{Error, ErrorKind};
use crate::output::validate;

/// How often a run that has both paused and running tasks reads its store and the clock.
const LOOK_FOR_ANSWERS: Duration = Duration::from_millis(200);

/// Splits answers into those that match a pending request, each once, and the ids of the rest.
pub(super) fn bind(
    state: &State,
    answers: &[ApprovalAnswer],
) -> Result<(Vec<ApprovalAnswer>, Vec<String>), ErrorKind> {
    let (mut bound, mut unbound) = (Vec::<ApprovalAnswer>::new(), Vec::new());
    if answers.is_empty() {
        return Ok((bound, unbound));
    }
    let pending = state.pending_approvals();
    for answer in answers {
        let id = answer.id();
        let mut matching = pending.iter().filter(
            |Approval {
                 request,
                 by_call_id,
                 ..
             }| {
                (request.id() == id || (*by_call_id && request.call_id() == id))
                    && (answer.is_passed_down || !request.has_expired())
            },
        );
        match (matching.next(), matching.next()) {
            (Some(only), None) if bound.iter().all(|known| known.id() != only.request.id()) => {
                let id = id.to_owned();
                check(only, answer).map_err(|cause| ErrorKind::InvalidAnswer { id, cause })?;
                bound.push(answer.readdressed(only.request.id()));
            }
            _ => unbound.push(id.to_owned()),
        }
    }
    Ok((bound, unbound))
}

/// Says why `answer` is not one that the request can take.
fn check(approval: &Approval, answer: &ApprovalAnswer) -> Result<(), String> {
    let request = &approval.request;
    let schema = match &approval.subject {
        Subject::Call { schema } => schema.as_ref(),
        _ => request.parameters(),
    };
    let value = match (&answer.given, request.question_text()) {
        _ if !answer.is_approved() => return Ok(()),
        (None, None) => return Ok(()),
        (Some(Given::Value(value)), Some(_)) => value,
        (Some(Given::Arguments(arguments)), None) => {
            check_names(arguments, request.arguments(), schema)?;
            arguments
        }
        (Some(Given::Unwritable(cause)), _) => {
            Err(format!("it cannot be written as JSON: {cause}"))?
        }
        (_, Some(_)) => Err("this is a question, which takes a value")?,
        (_, None) => Err("this is a request for approval, which takes no value")?,
    };
    let schema = schema.ok_or("the tool's schema is not known, so its call cannot be corrected")?;
    validate::check(value, schema).map_err(|violation| violation.to_string())
}

/// Refuses a misspelt parameter, which the tool would ignore.
fn check_names(corrected: &Value, original: &Value, schema: Option<&Value>) -> Result<(), String> {
    let takes_others = |schema: &&Value| {
        let keywords = [
            "additionalProperties",
            "patternProperties",
            "$ref",
            "allOf",
            "anyOf",
            "oneOf",
        ];
        keywords.iter().any(|keyword| schema.get(keyword).is_some())
    };
    let closed = schema.filter(|schema| !takes_others(schema));
    let known = closed.and_then(|schema| schema["properties"].as_object());
    let Some(known) = known.filter(|known| !known.is_empty()) else {
        return Ok(());
    };
    let mut names = corrected
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    match names.find(|&name| !known.contains_key(name) && original.get(name).is_none()) {
        Some(name) => Err(format!(
            "the tool has no parameter `{}`",
            name.escape_debug()
        )),
        None => Ok(()),
    }
}

impl Session {
    /// Checks `answers` against the requests as this handle last read them, and records nothing.
    /// While the session is [reserved](Self::reserve), a resume takes those that pass, unless they
    /// expire first.
    ///
    /// # Errors
    /// Those of [`answer`](Self::answer).
    pub fn validate_answers(&self, answers: &[ApprovalAnswer]) -> Result<(), Error> {
        let (_, mut unbound) = bind(&self.known(), answers)?;
        match unbound.pop() {
            Some(id) => Err(ErrorKind::UnknownApproval { id }.into()),
            None => Ok(()),
        }
    }

    /// The tool calls that wait for approval.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn pending_approvals(&self) -> Result<Vec<ApprovalRequest>, Error> {
        Ok(self.pending().await?.0)
    }

    /// The questions that wait for an answer.
    ///
    /// # Errors
    /// If the session cannot be read.
    pub async fn pending_questions(&self) -> Result<Vec<Question>, Error> {
        Ok(self.pending().await?.1)
    }

    async fn pending(&self) -> Result<(Vec<ApprovalRequest>, Vec<Question>), Error> {
        let list =
            |state: &State| request::for_host(state.pending_approvals().iter().map(|a| &a.request));
        self.read(list).await
    }

    /// Records an answer, for a run that is going or the next [`resume`](crate::Runner::resume) to
    /// act on.
    ///
    /// # Errors
    /// [`ErrorKind::UnknownApproval`] if the request was never made, or is answered, withdrawn or
    /// expired. [`ErrorKind::InvalidAnswer`] if a value or a correction does not fit its schema.
    pub async fn answer(&self, answer: ApprovalAnswer) -> Result<(), Error> {
        self.journal().refresh().await?;
        match self.record_answers(&[answer]).await?.pop() {
            Some(id) => Err(ErrorKind::UnknownApproval { id }.into()),
            None => Ok(()),
        }
    }

    /// Records the answers that match a pending request, and returns the ids of the rest.
    pub(super) async fn record_answers(
        &self,
        answers: &[ApprovalAnswer],
    ) -> Result<Vec<String>, Error> {
        let redacted = self.redaction().map(|redaction| {
            let redacted = answers.iter().map(|answer| answer.redacted(&redaction));
            redacted.collect::<Vec<_>>()
        });
        let answers = redacted.as_deref().unwrap_or(answers);
        let mut unbound = Vec::new();
        let prepare = |state: &State, record: &mut Record| {
            let bound;
            (bound, unbound) = bind(state, answers)?;
            let any = !bound.is_empty();
            *record = Record::Answered { answers: bound };
            Ok(any)
        };
        let answers = Vec::new();
        self.journal()
            .append(Record::Answered { answers }, prepare)
            .await?;
        self.journal().answered.notify_one();
        Ok(unbound)
    }

    /// Reads the answers that other handles have recorded, and denies what has expired.
    pub(crate) async fn look_for_answers(&self) -> Result<(), Error> {
        self.refresh().await?;
        self.deny_expired().await
    }

    pub(super) async fn deny_expired(&self) -> Result<(), Error> {
        let denials: Vec<_> = {
            let state = self.known();
            let tasks = state.run.iter().flat_map(|run| run.tasks.values());
            let unanswered = tasks.flat_map(|task| task.unanswered());
            let expired = unanswered.filter(|request| request.has_expired());
            expired
                .map(|request| ApprovalAnswer::expiry(request.id()))
                .collect()
        };
        if !denials.is_empty() {
            Box::pin(self.record_answers(&denials)).await?;
        }
        Ok(())
    }

    /// Returns once an answer may have arrived: at once through this handle, and through any other
    /// at the next look at the store. Only the run's driver may wait here.
    pub(crate) async fn next_answer(&self) {
        let look = async {
            loop {
                tokio::time::sleep(LOOK_FOR_ANSWERS).await;
                // A store that is down shows at the run's next write.
                let _ = self.look_for_answers().await;
            }
        };
        select(pin!(self.journal().answered.notified()), pin!(look)).await;
    }
}
