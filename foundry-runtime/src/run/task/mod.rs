//! Runs one task and records its outcome, whichever driver asked for it.

mod agent_turn;
mod announce;
mod assign;
mod briefing;
mod code;
mod exposure;
mod items;
mod routing;

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use self::announce::Announcement;
pub(super) use self::assign::Assigner;
use crate::error::{Error, ErrorKind};
use crate::machine::Duty;
use crate::panics;
use crate::session::record::{Change, ListItem};
use crate::session::{StageStatus, TaskOutput};
use crate::turn::{Halt, Turn};
use crate::workflow::{Body, PlanNode};

pub(super) struct Assignment<'a> {
    assigner: &'a Assigner<'a>,
    node: &'a PlanNode,
    duty: Duty,
    turn: Turn,
    handed: Handed,
}

/// What a sequence or graph hands a task. Each output has the index of the node that it is from.
#[derive(Default)]
struct Handed {
    /// The delivered outputs, sorted by their source's name. To gather, those of the items.
    outputs: Vec<(usize, TaskOutput)>,
    /// On a loop's later pass, its target's own last output and what the `repeat` edge delivered.
    feedback: Vec<(usize, TaskOutput)>,
    /// The nodes that it reads or sees, each with its output if that was final.
    reads: Vec<(String, Option<TaskOutput>)>,
    item: Option<(usize, ListItem)>,
    /// Its `repeat` edges that have reached their bounds.
    spent: Vec<usize>,
}

pub(super) enum Report {
    /// With a halt if a termination condition fired.
    Completed(Option<Halt>),
    Failed(Error),
    /// With the ids of the requests that it waits for.
    Paused(Vec<String>),
    Cancelled,
}

impl Assignment<'_> {
    pub(super) fn turn(&self) -> &Turn {
        &self.turn
    }

    /// An error ends the run. With `may_retry`, so does a transient failure, which is not recorded.
    pub(super) async fn run(self, may_retry: bool) -> Result<Report, Error> {
        let mut announcement = Announcement::new(&self);
        let report = {
            // Work that ends at once never has to wait on the token.
            let mut cancelled = pin!(async { self.turn.cancellation().cancelled().await });
            let mut work = pin!(self.work(may_retry));
            poll_fn(|context| {
                if !self.turn.is_cancelled()
                    && let Poll::Ready(report) = work.as_mut().poll(context)
                {
                    return Poll::Ready(report);
                }
                cancelled
                    .as_mut()
                    .poll(context)
                    .map(|()| Ok(Report::Cancelled))
            })
            .await
        };
        announcement.status = match &report {
            Ok(Report::Completed(_)) => StageStatus::Completed,
            Ok(Report::Paused(_)) => StageStatus::Paused,
            Ok(Report::Cancelled) => StageStatus::Cancelled,
            Ok(Report::Failed(_)) | Err(_) => StageStatus::Failed,
        };
        report
    }

    async fn work(&self, may_retry: bool) -> Result<Report, Error> {
        let error = match panics::catch(self.perform()).await {
            Ok(Ok(report)) => return Ok(report),
            Ok(Err(error)) => error,
            Err(message) => ErrorKind::Panic {
                name: self.turn.name().to_owned(),
                message,
            }
            .into(),
        };
        if error.kind().ends_the_run() || (may_retry && error.kind().is_transient()) {
            return Err(error);
        }
        self.turn
            .commit(Change::Failed {
                error: error.kind().clone(),
            })
            .await?;
        Ok(Report::Failed(error))
    }

    async fn perform(&self) -> Result<Report, Error> {
        self.turn.expose_to(self.first_source());
        // The larger futures are boxed, so that a step does not pay for their size.
        let output = match (self.duty, &self.node.body) {
            (Duty::List, _) => return Box::pin(self.make_list()).await,
            (Duty::Gather, _) => Some(self.gather()?),
            (_, Body::Agent(agent)) => return Box::pin(self.take_turn(agent)).await,
            (_, Body::Workflow(nested)) => Box::pin(self.run_workflow(nested)).await?,
            (_, Body::Step(step)) => self.run_step(step).await?,
            (_, Body::Reducer(reducer)) => Some(self.reduce(reducer)),
        };
        let Some(output) = output else {
            return Ok(self.paused());
        };
        let inert = self.quarantined(|| output.clone())?;
        let quarantined = inert.is_some() || self.has_clean_answer(&output);
        let TaskOutput {
            text, is_string, ..
        } = inert.unwrap_or(output);
        let chosen = self.route(&text, is_string).await?;
        self.turn
            .commit(Change::Completed {
                output: Some(text),
                is_string,
                quarantined,
                edges: chosen.edges,
                spent: chosen.spent,
                reason: None,
            })
            .await?;
        Ok(Report::Completed(None))
    }

    fn paused(&self) -> Report {
        Report::Paused(self.turn.with_task(|task| task.awaited.clone()))
    }
}
