use super::Input;
use crate::error::Error;
use crate::session::{ApprovalAnswer, Session};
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
    ) -> Result<(), Error> {
        match self {
            Self::New(input) => {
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
