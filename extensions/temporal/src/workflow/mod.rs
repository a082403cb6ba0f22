//! The Temporal workflow, which turns a [`Machine`](foundry_runtime::topology::Machine)'s commands into activities.
//!
//! It is replayed from history, so it must stay deterministic, and a change to what it schedules
//! needs `WorkflowContext::patched`. The recorded histories in the tests guard that.

mod driver;
mod queue;
mod waits;

use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ApplicationFailure, SyncWorkflowContext, WorkflowContext, WorkflowResult, WorkflowTermination,
};

use self::driver::Driver;
use crate::protocol::{Ending, Start, label};

#[workflow]
#[derive(Default)]
pub(crate) struct FoundryRun {
    answers: u64,
}

#[workflow_methods]
impl FoundryRun {
    #[run(name = "foundry.run")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, start: Start) -> WorkflowResult<()> {
        let ending = match start.shape.read() {
            Ok(shape) => Driver::new(ctx, &start, shape).drive().await?,
            Err(error) => Ending::Refused(error),
        };
        let failure = match ending {
            Ending::Finished => return Ok(()),
            Ending::Cancelled | Ending::Superseded => return Err(WorkflowTermination::cancelled()),
            Ending::Failed(kind) => ApplicationFailure::builder("the session holds the cause")
                .type_name(kind)
                .build(),
            Ending::Refused(error) => ApplicationFailure::builder(error.to_string())
                .type_name(label(&error))
                .details(error)
                .build(),
        };
        Err(WorkflowTermination::Failed(failure.into()))
    }

    /// The answer itself is in the store.
    #[signal(name = "answered")]
    pub(crate) fn answered(&mut self, _ctx: &mut SyncWorkflowContext<Self>) {
        self.answers += 1;
    }
}
