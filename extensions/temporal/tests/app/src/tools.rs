use foundry_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Probe;

#[derive(Serialize, Deserialize)]
pub struct Caller(pub String);

pub(crate) struct Tools(pub(crate) Probe);

/// Tells the test that a call was dropped half-way.
struct Interruption<'a>(Option<(&'a Probe, &'a str)>);

impl Drop for Interruption<'_> {
    fn drop(&mut self) {
        if let Some((probe, key)) = self.0 {
            probe.record("dropped", key);
        }
    }
}

impl Tools {
    /// Takes a note.
    #[agent_function]
    pub(crate) fn note(&self, context: &ToolContext) -> &'static str {
        self.0.record("note", context.idempotency_key());
        "noted"
    }

    /// Waits until the test opens the gate.
    #[agent_function]
    pub(crate) async fn gate(&self, context: &ToolContext) -> &'static str {
        let key = context.idempotency_key();
        self.0.record("gate", key);
        let mut interruption = Interruption(Some((&self.0, key)));
        self.0.wait_for_gate().await;
        interruption.0 = None;
        "passed"
    }

    /// Pays the caller back.
    #[agent_function(requires_approval)]
    pub(crate) fn refund(&self, context: &ToolContext) -> String {
        self.0.record("refund", context.idempotency_key());
        let caller = context.get::<Caller>();
        format!("refunded {}", caller.map_or("nobody", |caller| &caller.0))
    }
}
