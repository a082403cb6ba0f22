//! Who used a run's tokens.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::RunResult;
use super::state::RunState;
use crate::chat::{ChatResponse, ClientInfo, Usage};

/// A server's name for its model is stored with every call, so a longer one is ignored.
const MAX_MODEL_BYTES: usize = 256;

/// The tokens of one model call, with who made it and who answered. It is cheap to clone.
///
/// Calls are kept apart because a price can depend on the size of one call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CallUsage(Arc<Call>);

#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
struct Call {
    agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    /// The model that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// The model that the reply named, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<String>,
    usage: Usage,
}

impl CallUsage {
    /// The key in [`RunResult::usage_by_model`] for tokens that have no [`model`](Self::model).
    pub const UNKNOWN_MODEL: &str = "unknown model";

    /// The call in which `client` gave `agent` this response.
    pub fn new(agent: &str, client: ClientInfo, response: &ChatResponse) -> Self {
        let is_another =
            |name: &&str| (1..=MAX_MODEL_BYTES).contains(&name.len()) && *name != client.model;
        let answered_by = response.model.as_deref().filter(is_another);
        Self(Arc::new(Call {
            agent: agent.to_owned(),
            answered_by: answered_by.map(str::to_owned),
            provider: Some(client.provider),
            host: client.server.map(|(host, _)| host),
            model: Some(client.model),
            usage: response.usage,
        }))
    }

    pub(crate) fn of_unknown_model(agent: &str, usage: Usage) -> Self {
        Self(Arc::new(Call {
            agent: agent.to_owned(),
            usage,
            ..Call::default()
        }))
    }

    /// The published name of the agent or step that made the call, however deeply it was nested.
    pub fn agent(&self) -> &str {
        &self.0.agent
    }

    /// The model that the reply named, or else the one that was asked for.
    ///
    /// There is none for tokens from [`Turn::add_usage`](crate::Turn::add_usage), or from records
    /// that name no model. Those may be the sum of several calls.
    pub fn model(&self) -> Option<&str> {
        self.0.answered_by.as_deref().or(self.requested_model())
    }

    /// The model that was asked for, which may be an alias or a deployment.
    pub fn requested_model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    /// The client's [provider](ClientInfo::provider).
    pub fn provider(&self) -> Option<&str> {
        self.0.provider.as_deref()
    }

    /// The host that was called, if the client has one.
    pub fn host(&self) -> Option<&str> {
        self.0.host.as_deref()
    }

    /// The tokens.
    pub fn usage(&self) -> Usage {
        self.0.usage
    }
}

/// A run's usage, and the calls that add up to it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) total: Usage,
    pub(crate) calls: Vec<CallUsage>,
}

impl RunState {
    pub(crate) fn spent(&self) -> Spent {
        let mut calls = Vec::new();
        for task in self.tasks.values() {
            let start = calls.len();
            calls.extend_from_slice(&task.calls);
            calls.extend(task.nested_calls.values().flatten().cloned());
            // An earlier release recorded tokens without their calls.
            let listed = calls[start..].iter().map(CallUsage::usage).sum();
            let unlisted = beyond(task.usage, listed);
            if unlisted != Usage::default() {
                let name = &self.shape.nodes[task.node].name;
                calls.push(CallUsage::of_unknown_model(name, unlisted));
            }
        }
        let total = self.usage;
        Spent { total, calls }
    }
}

impl RunResult {
    /// The [`usage`](Self::usage) of each [model](CallUsage::model), nested runs included.
    pub fn usage_by_model(&self) -> BTreeMap<&str, Usage> {
        self.usage_by(|call| call.model().unwrap_or(CallUsage::UNKNOWN_MODEL))
    }

    /// The [`usage`](Self::usage) of each agent's own calls, by published name. A nested agent has
    /// its own entry, and a step has one if it called a model itself.
    pub fn usage_by_agent(&self) -> BTreeMap<&str, Usage> {
        self.usage_by(CallUsage::agent)
    }

    fn usage_by(&self, key: fn(&CallUsage) -> &str) -> BTreeMap<&str, Usage> {
        let mut sums = BTreeMap::<_, Usage>::new();
        for call in self.usage_by_call() {
            *sums.entry(key(call)).or_default() += call.usage();
        }
        sums
    }
}

/// The part of `total` that is not in `counted`.
fn beyond(total: Usage, counted: Usage) -> Usage {
    let part = |count: fn(&Usage) -> u64| count(&total).saturating_sub(count(&counted));
    Usage {
        input_tokens: part(|usage| usage.input_tokens),
        output_tokens: part(|usage| usage.output_tokens),
        cache_read_tokens: part(|usage| usage.cache_read_tokens),
        cache_write_tokens: part(|usage| usage.cache_write_tokens),
        reasoning_tokens: part(|usage| usage.reasoning_tokens),
    }
}
