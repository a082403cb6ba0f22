//! The middleware that has a say in a whole run, and not only in its agent's turns.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Body, Plan};
use crate::message::Redaction;
use crate::middleware::Middleware;

impl Plan {
    /// Visits the middleware of each agent, also of those in workflows that stand as nodes.
    fn each_stack<'a>(&'a self, visit: &mut impl FnMut(&'a [Arc<dyn Middleware>])) {
        for node in &self.nodes {
            match &node.body {
                Body::Agent(agent) => visit(agent.definition().middleware.active()),
                Body::Workflow(nested) => nested.plan.each_stack(visit),
                Body::Step(_) | Body::Reducer(_) => {}
            }
        }
    }

    /// Each middleware once, in the order of the agents.
    pub(crate) fn middleware(&self) -> Vec<&dyn Middleware> {
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        let is_alone = self.nodes.len() == 1 && self.nodes[0].agent().is_some();
        self.each_stack(&mut |stack| {
            let new = stack
                .iter()
                .filter(|one| is_alone || seen.insert(Arc::as_ptr(one).addr()));
            all.extend(new.map(|middleware| &**middleware));
        });
        all
    }

    /// The patterns of all its agents, with those of the run around it.
    pub(crate) fn redaction(&self, outer: Option<&Redaction>) -> Option<Redaction> {
        let mut own = Vec::new();
        self.each_stack(&mut |stack| {
            own.extend(
                stack
                    .iter()
                    .filter_map(|one| one.as_redact())
                    .map(|redact| &redact.0),
            );
        });
        Redaction::union(own.into_iter().chain(outer))
    }
}
