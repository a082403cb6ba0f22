use std::future::pending;
use std::pin::pin;

use futures_util::future::{Either, select};
use tokio::time::Instant;

use super::Input;
use crate::error::{Error, ErrorKind};
use crate::message::{Message, Redaction};
use crate::middleware::Middleware;
use crate::panics;
use crate::session::{ApprovalAnswer, Session};
use crate::turn::Settings;
use crate::workflow::Plan;

/// How a run gets going.
pub(super) enum Start {
    New(Input),
    Resume(Vec<ApprovalAnswer>),
}

impl Start {
    /// Opens the session's run under `claim`. The caller holds the session's lock.
    pub(super) async fn open(
        self,
        plan: &Plan,
        session: &Session,
        claim: &str,
        settings: &Settings,
        deadline: Option<Instant>,
    ) -> Result<(), Error> {
        let redaction = session.redact_run(plan.redaction(settings.redaction.as_ref()));
        match self {
            Self::New(mut input) => {
                if let Some(redaction) = &redaction {
                    redaction.messages(&mut input.0);
                }
                let middleware = plan.middleware();
                if !middleware.is_empty() {
                    let checks = check(plan, middleware, &input.0, redaction.as_ref());
                    // A check may call a service that never answers. One that is ready at once wins.
                    let (checks, stopped) =
                        (Box::pin(checks), Box::pin(stopped(settings, deadline)));
                    select(checks, stopped).await.factor_first().0?;
                }
                let is_untrusted =
                    |entry: usize| plan.nodes[entry].body.trust().has_untrusted_input;
                session
                    .begin_run(
                        claim,
                        &plan.shape,
                        plan.restart_at_entry,
                        input.0,
                        is_untrusted,
                    )
                    .await
            }
            Self::Resume(answers) => session.resume_run(claim, &plan.shape, &answers).await,
        }
    }
}

/// Asks each middleware once, however many of the agents have it.
async fn check(
    plan: &Plan,
    all: Vec<&dyn Middleware>,
    input: &[Message],
    redaction: Option<&Redaction>,
) -> Result<(), Error> {
    for middleware in all {
        let checked = panics::catch(async { middleware.check_input(input).await }).await;
        let checked = checked.map_err(|message| {
            let name = plan.shape.name.clone();
            ErrorKind::Panic { name, message }
        })?;
        if let Some((by, reason)) = checked?.refusal(middleware, redaction) {
            return Err(ErrorKind::InputRefused { by, reason }.into());
        }
    }
    Ok(())
}

async fn stopped(settings: &Settings, deadline: Option<Instant>) -> Result<(), Error> {
    let passed = async {
        match deadline {
            Some(deadline) => tokio::time::sleep_until(deadline).await,
            None => pending().await,
        }
    };
    match select(pin!(settings.cancellation.cancelled()), pin!(passed)).await {
        Either::Left(_) => Err(ErrorKind::Cancelled.into()),
        Either::Right(_) => Err(ErrorKind::Deadline.into()),
    }
}
