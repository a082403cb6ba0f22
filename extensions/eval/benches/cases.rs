//! How the time of a replayed evaluation grows from 1,000 cases to 10,000. Run it with `make bench-eval`.
//!
//! Each is timed whole: reading the cases, the recording and the baseline, running and checking,
//! writing the journal and the three reports, and the gate.

use std::fmt::Write as _;
use std::path::Path;
use std::time::Instant;

use foundry_eval::{Case, Evaluation, Gate, Price, Prices, Recording, ReplayMode};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, ChatRequest, Foundry, FunctionTool, Registry, Usage};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZES: [usize; 2] = [1000, 10_000];
const ROUNDS: usize = 5;
const MAX_RATIO: f64 = 12.0;

/// Looks the order up, and then says what it found.
fn model(request: &ChatRequest) -> Reply {
    let question = request.messages[0].text();
    let reply = match request.messages.len() {
        1 => Reply::tool_call("find", json!({ "order": question })),
        _ => Reply::text(format!("{question} is on its way.")),
    };
    reply.with_usage(Usage::new(100, 10))
}

async fn evaluate(folder: &Path, mode: ReplayMode) -> Result<f64> {
    let started = Instant::now();
    let recording = Recording::open(folder.join("recording.json"), mode)?;
    let client = recording.client("model", || Ok(ScriptedClient::new().respond_with(model)))?;
    let foundry = Foundry::builder(Registry::default())
        .chat_client(client)
        .build()?;
    let find = FunctionTool::new("find", "Finds an order.", |order: Value, _| async {
        Ok(order)
    });
    let clerk = foundry.create_agent(AgentOptions::new("clerk").tool(find))?;
    let evaluation = Evaluation::new(clerk, Case::read(folder.join("cases.csv"))?)
        .prices(Prices::empty().model("scripted", Price::per_million(1.0, 5.0)))
        .save_to(folder.join("report"));
    let baseline = folder.join("baseline.json");
    if mode == ReplayMode::Record {
        evaluation.run().await?.save_baseline(baseline)?;
    } else {
        let report = evaluation.baseline(baseline).run().await?;
        report.gate(Gate::pass_rate(1.0).no_case_worse().coverage(1.0))?;
    }
    recording.finish()?;
    Ok(started.elapsed().as_secs_f64())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut sets = Vec::new();
    for size in SIZES {
        let (folder, mut table) = (
            tempfile::tempdir()?,
            "input,text_contains,calls,max_cost\n".to_owned(),
        );
        for order in 0..size {
            writeln!(
                table,
                "Order {order},Order {order} is,{{find: {{order: Order {order}}}}},0.01"
            )?;
        }
        std::fs::write(folder.path().join("cases.csv"), table)?;
        evaluate(folder.path(), ReplayMode::Record).await?;
        sets.push((folder, Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (folder, times) in &mut sets {
            times.push(evaluate(folder.path(), ReplayMode::Replay).await?);
        }
    }
    let mut medians = Vec::new();
    for (size, (_, times)) in SIZES.into_iter().zip(&mut sets) {
        times.sort_by(f64::total_cmp);
        medians.push(times[ROUNDS / 2]);
        println!(
            "{size:>6} replayed cases: {:.3} s (median of {ROUNDS})",
            times[ROUNDS / 2]
        );
    }
    let ratio = medians[1] / medians[0];
    println!("ratio: {ratio:.1} (at most {MAX_RATIO})");
    match ratio <= MAX_RATIO {
        true => Ok(()),
        false => Err("the time grows too fast".into()),
    }
}
