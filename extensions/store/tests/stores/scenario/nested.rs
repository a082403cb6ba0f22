//! Tools that start nested runs. `version-1-nested.json` holds them too.

use std::time::SystemTime;

use foundry_runtime::{AgentOptions, FunctionTool, Runner, ToolContext};
use futures_util::future::join_all;
use serde_json::Value;

use super::witness::Witness;

/// A tool joins three runs, of which two wait for approval. Each time that it runs, it asks for them
/// in the order that `arrange` gives.
pub(super) fn joined(witness: &Witness, arrange: fn(&mut [usize])) -> Runner {
    let (cashier, reader) = (
        witness.cashier(),
        witness.agent(AgentOptions::new("reader")),
    );
    let auditor = witness.clone();
    let audit = FunctionTool::new("audit", "", move |_: Value, context: ToolContext| {
        let agents = [cashier.clone(), reader.clone(), cashier.clone()];
        let witness = auditor.clone();
        async move {
            let mut order = [0, 1, 2];
            arrange(&mut order);
            let runs = order.map(|n| context.run(&agents[n], format!("account {n}")));
            let mut results = Vec::from_iter(order.into_iter().zip(join_all(runs).await));
            results.sort_by_key(|&(n, _)| n);
            let mut report = String::new();
            for (_, result) in results {
                report += result?.text();
            }
            Ok(witness.see("audit", Some(&context)) + &report)
        }
    });
    witness.agent(AgentOptions::new("top").tool(audit)).into()
}

/// A tool's one nested run has an input that is never the same again.
pub(super) fn with_time(witness: &Witness) -> Runner {
    let cashier = witness.cashier();
    let pay = FunctionTool::new("pay", "", move |_: Value, context: ToolContext| {
        let (cashier, input) = (cashier.clone(), format!("It is {:?}.", SystemTime::now()));
        async move { Ok(context.run(cashier, input).await?.text().to_owned()) }
    });
    witness.agent(AgentOptions::new("top").tool(pay)).into()
}
