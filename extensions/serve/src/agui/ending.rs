//! Why a run stopped, without anything that is for the host alone.

use foundry_runtime::{ErrorKind, RunResult, StopReason};
use serde::{Deserialize, Serialize};

use crate::failure::Notice;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Ending {
    status: Status,
    /// Which way a completed run ended, unless it simply gave its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_reason: Option<Stop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Completed,
    Paused,
    Cancelled,
    Failed,
    Unfinished,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Stop {
    Terminated {
        agent: String,
        condition: String,
    },
    LastTurn,
    IterationLimit,
    /// The loops that lead back to these nodes were refused another pass.
    LoopBound {
        targets: Vec<String>,
    },
}

impl Ending {
    pub(super) fn of(run: &RunResult) -> Self {
        let (status, error) = match run.stop_reason() {
            StopReason::Paused => (Status::Paused, None),
            StopReason::Unfinished => (Status::Unfinished, None),
            StopReason::Interrupted(ErrorKind::Cancelled) => (Status::Cancelled, None),
            StopReason::Interrupted(error) => (Status::Failed, Some(Notice::of(error).message)),
            _ => (Status::Completed, None),
        };
        let stop_reason = match run.stop_reason() {
            StopReason::Terminated { agent, condition } => Some(Stop::Terminated {
                agent: agent.clone(),
                condition: condition.clone(),
            }),
            StopReason::LastTurn => Some(Stop::LastTurn),
            StopReason::IterationLimit => Some(Stop::IterationLimit),
            StopReason::Completed => {
                let bound = run.loops().iter().filter(|this| this.hit_bound);
                let targets: Vec<_> = bound.map(|this| this.target.clone()).collect();
                (!targets.is_empty()).then_some(Stop::LoopBound { targets })
            }
            _ => None,
        };
        Self {
            status,
            stop_reason,
            error: error.map(str::to_owned),
        }
    }

    /// Whether the run can go no further.
    pub(super) fn is_final(&self) -> bool {
        self.status == Status::Completed
    }

    /// Whether the answer says it all.
    pub(super) fn is_plain(&self) -> bool {
        self.is_final() && self.stop_reason.is_none()
    }
}
