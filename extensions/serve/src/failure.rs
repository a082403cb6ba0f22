//! An error's own text is for the host. A client gets a code and a fixed sentence.

use axum::http::StatusCode;
use foundry_runtime::store::StoreError;
use foundry_runtime::{ChatErrorKind, Error, ErrorKind, RunResult};

use crate::server::Host;
use crate::{Caller, Rejection};

/// Something that failed, for the [`on_failure`](crate::ServerBuilder::on_failure) hook.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Failure<'a> {
    /// The cause. It can quote a tool, a provider or a database, and so hold secrets.
    pub error: &'a Error,
    /// The code that a client is given in its place.
    pub code: &'static str,
    /// The run went on without it: a tool's failure that the model was told about, or that of an
    /// optional node.
    pub recovered: bool,
    /// Who asked.
    pub caller: &'a Caller,
    /// The conversation, if the request was about one.
    pub thread_id: Option<&'a str>,
}

/// What a client is told about a run that did not happen or did not finish.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notice {
    pub(crate) code: &'static str,
    pub(crate) message: &'static str,
}

/// Why an input was not carried out. Nothing has changed.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) code: &'static str,
    pub(crate) message: String,
    /// The interrupt whose answer is at fault.
    pub(crate) interrupt_id: Option<String>,
}

impl Refusal {
    pub(crate) fn about(interrupt_id: &str, notice: Notice) -> Self {
        Self {
            interrupt_id: Some(interrupt_id.to_owned()),
            ..notice.into()
        }
    }
}

impl From<Notice> for Refusal {
    fn from(Notice { code, message }: Notice) -> Self {
        Self {
            code,
            message: message.to_owned(),
            interrupt_id: None,
        }
    }
}

pub(crate) const BUSY: Notice = Notice {
    code: "thread_busy",
    message: "This conversation is still working on another message.",
};

impl Notice {
    pub(crate) fn of(error: &ErrorKind) -> Self {
        let (code, message) = match error {
            ErrorKind::Store(StoreError::Conflict) => return BUSY,
            ErrorKind::Store(StoreError::TooLarge { .. }) => {
                ("too_large", "That is too large to be stored.")
            }
            ErrorKind::Store(_) => ("store", "The conversation could not be read or saved."),
            ErrorKind::Chat(error) => match error.kind {
                ChatErrorKind::ContextLength => (
                    "context_length",
                    "The conversation is too long for the model, or the model ran out of room before \
                     it answered. Try a new one.",
                ),
                ChatErrorKind::Refusal => (
                    "refused",
                    "The model declined to answer, or its provider's filter stopped the reply.",
                ),
                _ if error.is_transient() => (
                    "model_unavailable",
                    "The model is not available just now. Try again shortly.",
                ),
                _ => ("model", "The request to the model failed."),
            },
            ErrorKind::InputRefused { .. } => ("input_refused", "That message was not accepted."),
            ErrorKind::AnswerRefused { .. } => ("answer_refused", "The answer was withheld."),
            ErrorKind::Cancelled => ("cancelled", "The run was stopped."),
            ErrorKind::Deadline => ("timeout", "The run took too long, and was stopped."),
            ErrorKind::Budget { .. } => ("budget", "The run used up its token budget."),
            ErrorKind::RoundLimit { .. } | ErrorKind::TransferLimit { .. } => {
                ("limit", "The run took too many steps without an answer.")
            }
            ErrorKind::TooManyItems { .. } => {
                ("limit", "The run made too long a list to work through.")
            }
            ErrorKind::MissingValue { .. } => (
                "missing_value",
                "The server lacks something that this run needs.",
            ),
            ErrorKind::Tool { .. } | ErrorKind::FailingRounds { .. } => ("tool", "A tool failed."),
            ErrorKind::Changed { .. } => (
                "changed",
                "The application has changed since this run began. Send a new message.",
            ),
            _ => ("internal", "The run failed on the server."),
        };
        Self { code, message }
    }
}

/// Every failure in the stages of `run`.
pub(crate) fn failures_in(run: Option<&RunResult>) -> Vec<ErrorKind> {
    let mut failures = Vec::new();
    for stage in run.into_iter().flat_map(RunResult::stages) {
        failures.extend(stage.tool_failures.iter().map(|failure| ErrorKind::Tool {
            agent: stage.name.clone(),
            tool: failure.tool.clone(),
            cause: failure.cause.clone(),
        }));
        failures.extend(stage.error.clone());
    }
    failures
}

impl Host {
    /// Tells the hook about the failures in `run` that are not among the `told`. The host never
    /// sees the result, which is the only place that has their causes.
    pub(crate) fn report_recovered(
        &self,
        run: Option<&RunResult>,
        mut told: Vec<ErrorKind>,
        caller: &Caller,
        thread_id: &str,
    ) {
        let Some(hook) = &self.on_failure else { return };
        for kind in failures_in(run) {
            match told.iter().position(|known| *known == kind) {
                Some(at) => drop(told.swap_remove(at)),
                None => hook(Failure {
                    code: Notice::of(&kind).code,
                    error: &kind.into(),
                    recovered: true,
                    caller,
                    thread_id: Some(thread_id),
                }),
            }
        }
    }

    /// Tells the host about `error`, and returns what the client may be told.
    pub(crate) fn report(&self, error: &Error, caller: &Caller, thread_id: Option<&str>) -> Notice {
        let notice = Notice::of(error.kind());
        // Only these are sure to hold no credentials.
        let cause = match error.kind() {
            ErrorKind::Chat(_) | ErrorKind::Store(StoreError::InvalidKey { .. }) => {
                Some(error.to_string())
            }
            _ => None,
        };
        let (runner, code) = (self.runner.name(), notice.code);
        tracing::warn!(runner, thread_id, code, cause, "a request failed");
        if let Some(hook) = &self.on_failure {
            hook(Failure {
                error,
                code,
                recovered: false,
                caller,
                thread_id,
            });
        }
        notice
    }

    /// The same, for a request that has no event stream.
    pub(crate) fn reject(&self, error: &Error, caller: &Caller, thread: Option<&str>) -> Rejection {
        let status = match error.kind() {
            ErrorKind::Store(StoreError::Conflict) => StatusCode::CONFLICT,
            kind if kind.is_transient() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Rejection::new(status, self.report(error, caller, thread).message)
    }
}
