use std::sync::Arc;

use serde_json::Value;

use crate::message::{Source, ToolCall};
use crate::session::ApprovalAnswer;
use crate::session::record::Approval;
use crate::spec::ToolSpec;
use crate::tool::{OfferedTool, ToolError};

/// The calls of one reply that have no result yet. None runs while any asks or is held.
#[derive(Debug)]
#[non_exhaustive]
pub struct ToolBatch {
    /// In call order.
    pub(crate) calls: Vec<BatchCall>,
    /// Lets the host answer this batch's requests by [`call_id`](crate::ApprovalRequest::call_id).
    pub accept_call_ids: bool,
}

impl ToolBatch {
    /// The calls, in call order.
    pub fn calls(&mut self) -> &mut [BatchCall] {
        &mut self.calls
    }
}

/// One call in a [`ToolBatch`].
#[derive(Debug)]
#[non_exhaustive]
pub struct BatchCall {
    /// What happens to it. This starts as the host's answer, if there is one.
    pub decision: Decision,
    pub(crate) index: usize,
    pub(crate) call: ToolCall,
    pub(crate) tool: Option<OfferedTool>,
    pub(crate) arguments: Result<Value, ToolError>,
    pub(crate) approval: Option<Approval>,
    pub(crate) exposed_by: Option<Source>,
}

impl BatchCall {
    /// The call as the model made it.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// Its tool, unless the agent has none of that name.
    pub fn spec(&self) -> Option<&Arc<ToolSpec>> {
        self.tool.as_ref().map(|offered| &offered.spec)
    }

    /// The arguments that the tool would get, with any correction, unless the call cannot run.
    pub fn arguments(&self) -> Option<&Value> {
        self.arguments.as_ref().ok()
    }

    /// Whether the host has approved it with other arguments than the model's.
    pub fn is_corrected(&self) -> bool {
        self.answer()
            .is_some_and(|answer| answer.arguments().is_some())
    }

    /// The source of the untrusted text that the agent had read when it made the call, if any.
    pub fn exposed_by(&self) -> Option<&str> {
        self.exposed_by.as_deref()
    }

    /// The host's answer, once it is bound to this call.
    pub fn answer(&self) -> Option<&ApprovalAnswer> {
        self.approval.as_ref()?.answer.as_ref()
    }
}

/// What happens to a [`BatchCall`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// It needs no approval.
    NotNeeded,
    /// The host is asked.
    Ask,
    /// It is asked about later, once no other call of the batch asks.
    Hold,
    /// It runs, unless it is [exposed](BatchCall::exposed_by), not harmless, and not approved by the host.
    Approved,
    /// It does not run, and the model is told this reason.
    Denied(String),
    /// It runs even if an outsider may have picked its arguments.
    ApprovedEvenIfExposed,
}
