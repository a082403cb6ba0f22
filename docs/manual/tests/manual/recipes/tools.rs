//! What tools share, know of their caller, and report.

use std::sync::Mutex;

use foundry_runtime::testing::{Reply, Scenario, ScriptedClient};
use foundry_runtime::{flow::Given, prelude::*};
use serde_json::json;

use super::{Outcome, builder};

pub struct Customer(pub u64);

#[derive(Default)]
pub struct Shop {
    orders: Mutex<Vec<u64>>,
}

impl Shop {
    /// Orders a kettle, and returns the order's number.
    #[agent_function]
    pub fn order(&self, customer: Given<Customer>) -> usize {
        let mut orders = self.orders.lock().unwrap();
        orders.push(customer.0);
        orders.len()
    }
}

#[foundry_agent(name = "seller", function_types = [Shop])]
pub struct Seller;

/// Imports the catalogue.
#[agent_function]
pub fn import(context: &ToolContext) {
    context.turn().report("progress", json!({ "percent": 50 }));
}

/// Finds a parcel.
#[agent_function]
pub fn track(
    /// The number on the receipt.
    parcel: u32,
) -> Result<String, ToolError> {
    Err(ToolError::new(format!("There is no parcel {parcel}.")).with_suggestion("Ask for the receipt."))
}

#[foundry_agent(name = "warehouse", functions = [import, track])]
pub struct Warehouse;

#[tokio::test]
async fn a_tool_has_the_provided_state_and_the_callers_identity() -> Outcome {
    let model = ScriptedClient::new().script("seller", [Reply::tool_call("order", json!({})), "Done.".into()]);
    let (builder, orders) = (builder(&model), Mutex::new(vec![1, 2]));
    let foundry = builder.provide(Shop { orders }).build()?;
    foundry.agent::<Seller>().run("One kettle, please.").value(Customer(7)).await?;

    assert_eq!(model.requests()[1].last_tool_result().unwrap().content, "3");
    Ok(())
}

#[tokio::test]
async fn a_report_is_on_the_stream() -> Outcome {
    let model = ScriptedClient::new().script("warehouse", [Reply::tool_call("import", json!({})), "Done.".into()]);
    let run = builder(&model).build()?.agent::<Warehouse>().run("Import.");
    let mut log = Vec::new();
    let mut stream = run.stream();
    while let Some(event) = stream.next_event().await {
        match event.kind {
            EventKind::ToolCallStarted { tool, .. } => log.push(format!("calling {tool}")),
            EventKind::Custom { name, data, .. } => log.push(format!("{name}: {data}")),
            _ => {}
        }
    }
    let result = stream.into_result().await?;

    assert_eq!(log, ["calling import", r#"progress: {"percent":50}"#]);
    assert_eq!(result.text(), "Done.");
    Ok(())
}

#[tokio::test]
async fn the_model_reads_a_tool_error_and_goes_on() -> Outcome {
    let call = Reply::tool_call("track", json!({ "parcel": 9 }));
    let model = ScriptedClient::new().script("warehouse", [call, "Have you a receipt?".into()]);
    let scenario = Scenario::new(builder(&model).build()?.agent::<Warehouse>());
    scenario.say("Where is 9?").await
        .assert_call_failed("track", "There is no parcel 9.")
        .assert_call_failed("track", "Ask for the receipt.")
        .assert_answered();
    Ok(())
}
