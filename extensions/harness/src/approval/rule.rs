use foundry_runtime::middleware::{BatchCall, Decision};
use foundry_runtime::{Error, Remember, Turn};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const RULES: &str = "harness.approval_rules";

/// A standing answer, made by [`ApprovalAnswer::remember`](foundry_runtime::ApprovalAnswer::remember).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRule {
    /// The tool's published name.
    pub tool: String,
    /// The exact arguments that it holds for, or none for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// Whether it allows or denies. A rule that denies wins.
    pub allow: bool,
    /// What the model is told when it denies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// It allows calls by an agent that has read untrusted text too, since it was made for one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub even_if_exposed: bool,
}

impl ApprovalRule {
    /// The rule that a call's answer asks for. A call has only an answer that was bound to it.
    fn asked_for(call: &BatchCall) -> Option<Self> {
        let answer = call.answer()?;
        Some(Self {
            tool: call.call().name.clone(),
            arguments: match answer.remembered()? {
                Remember::Tool => None,
                _ => Some(call.arguments()?.clone()),
            },
            allow: answer.is_approved(),
            reason: answer.reason().map(str::to_owned),
            even_if_exposed: answer.is_approved() && call.exposed_by().is_some(),
        })
    }

    pub(super) fn matches(&self, call: &BatchCall) -> bool {
        let exact = self.arguments.as_ref();
        self.tool == call.call().name && (exact.is_none() || exact == call.arguments())
    }
}

/// The session's rules, with those that this batch's answers add.
pub(super) async fn learn(turn: &Turn, calls: &[BatchCall]) -> Result<Vec<ApprovalRule>, Error> {
    let mut rules: Vec<ApprovalRule> = turn.state(RULES)?;
    let known = rules.len();
    for rule in calls.iter().filter_map(ApprovalRule::asked_for) {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    if rules.len() > known {
        // Rules go in the session and not in the turn's state, which a fresh iteration rolls back.
        let session = turn.session();
        session.set_state(turn.name(), RULES, &rules).await?;
    }
    Ok(rules)
}

/// Applies the rules that deny to every call that is still undecided, and to every correction.
pub(super) fn deny_matching(rules: &[ApprovalRule], calls: &mut [BatchCall]) {
    for call in calls {
        let is_undecided = matches!(call.decision, Decision::Ask | Decision::NotNeeded);
        if (is_undecided || call.is_corrected())
            && let Some(rule) = rules.iter().find(|rule| !rule.allow && rule.matches(call))
        {
            call.decision = Decision::Denied(rule.reason.clone().unwrap_or_default());
        }
    }
}
