//! The three approval switches: binding, bypass and auto-approval.

mod predicate;
mod rule;

use foundry_runtime::middleware::{BatchCall, Decision, Layer, Middleware, RunSetup, ToolBatch};
use foundry_runtime::{BoxFuture, Error, Turn};
pub use predicate::{AutoApprove, GuardedCall};
pub use rule::ApprovalRule;
use serde::{Deserialize, Serialize};

pub(crate) use self::rule::RULES;
use crate::Skills;

pub(crate) const MAX_ITERATIONS: u32 = 40;
const UNATTENDED: &str = "harness.unattended_batches";

pub(crate) struct Approvals {
    pub(crate) binding: bool,
    pub(crate) bypass: bool,
    pub(crate) automatic: Option<Automatic>,
}

pub(crate) struct Automatic {
    pub(crate) predicates: Vec<AutoApprove>,
    pub(crate) max_iterations: u32,
    pub(crate) skills: Option<Skills>,
}

/// The batches that were approved in this iteration since the host last answered.
#[derive(Default, Serialize, Deserialize)]
struct Unattended {
    batches: u32,
    /// That of the last one counted. A batch is looked at again when it is resumed.
    round: u32,
}

fn asks(call: &BatchCall) -> bool {
    call.decision == Decision::Ask
}

/// Whether the runtime holds the call unless its approval takes the exposure into account.
fn is_gated(call: &BatchCall) -> bool {
    call.exposed_by().is_some() && call.spec().is_some_and(|spec| !spec.is_harmless())
}

impl Approvals {
    async fn decide(&self, turn: &Turn, calls: &mut [BatchCall]) -> Result<(), Error> {
        let Some(automatic) = &self.automatic else {
            self.widen(calls);
            return Ok(());
        };
        let rules = rule::learn(turn, calls).await?;
        rule::deny_matching(&rules, calls);
        if calls.iter().any(|call| call.answer().is_some()) {
            turn.update_state(UNATTENDED, |count| *count = Unattended::default())?;
        }
        let so_far: Unattended = turn.state(UNATTENDED)?;
        let is_counted = so_far.round == turn.round();
        let may_approve = is_counted || so_far.batches < automatic.max_iterations;
        let approved_any = may_approve && automatic.approve(turn, &rules, calls)?;
        if self.widen(calls) && may_approve {
            automatic.approve(turn, &rules, calls)?;
        }
        let attended = calls.iter().any(|c| asks(c) || c.answer().is_some());
        if approved_any && !attended && !is_counted {
            turn.update_state(UNATTENDED, |count: &mut Unattended| {
                (count.batches, count.round) = (count.batches + 1, turn.round());
            })?;
        }
        // One at a time, so that a rule from one answer can settle the rest.
        for queued in calls.iter_mut().filter(|call| asks(call)).skip(1) {
            queued.decision = Decision::Hold;
        }
        Ok(())
    }

    /// If the host is asked about any call of the batch, asks about the others too, except those
    /// that bypass. Returns whether the host is asked.
    fn widen(&self, calls: &mut [BatchCall]) -> bool {
        let is_shown = calls.iter().any(|c| asks(c) || c.answer().is_some());
        for call in calls.iter_mut().filter(|_| is_shown) {
            if call.decision == Decision::NotNeeded && !(self.bypass && call.spec().is_some()) {
                call.decision = Decision::Ask;
            }
        }
        is_shown
    }
}

impl Automatic {
    /// Approves what a rule or predicate allows, and says whether there was any.
    fn approve(
        &self,
        turn: &Turn,
        rules: &[ApprovalRule],
        calls: &mut [BatchCall],
    ) -> Result<bool, Error> {
        if !calls.iter().any(asks) {
            return Ok(false);
        }
        let listed = self.skills.as_ref().map(|all| all.tools_allowed_in(turn));
        let skill_allowed_tools = &listed.transpose()?.unwrap_or_default();
        let mut approved_any = false;
        for call in calls.iter_mut().filter(|call| asks(call)) {
            let is_gated = is_gated(call);
            let by_predicate = |arguments| {
                let guarded = GuardedCall {
                    turn,
                    tool: &call.call().name,
                    arguments,
                    skill_allowed_tools,
                    exposed_by: call.exposed_by(),
                };
                self.predicates
                    .iter()
                    .any(|rule| rule.allows(&guarded, is_gated))
            };
            let covers = |rule: &ApprovalRule| rule.allow && (rule.even_if_exposed || !is_gated);
            if rules.iter().any(|rule| covers(rule) && rule.matches(call))
                || call.arguments().is_some_and(by_predicate)
            {
                call.decision = match is_gated {
                    true => Decision::ApprovedEvenIfExposed,
                    false => Decision::Approved,
                };
                approved_any = true;
            }
        }
        Ok(approved_any)
    }
}

impl Middleware for Approvals {
    fn name(&self) -> Option<&str> {
        Some("harness.approvals")
    }

    fn layer(&self) -> Layer {
        Layer::Approval
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            if self.automatic.is_some() && !setup.is_resumed() {
                turn.update_state(UNATTENDED, |count| *count = Unattended::default())?;
            }
            Ok(())
        })
    }

    fn before_tools<'a>(
        &'a self,
        turn: &'a Turn,
        batch: &'a mut ToolBatch,
    ) -> BoxFuture<'a, Result<(), Error>> {
        batch.accept_call_ids = !self.binding;
        Box::pin(self.decide(turn, batch.calls()))
    }
}
