//! The time of one turn, early and late in a session, with both compactions on and with neither.
//!
//! The sessions of a row take turns, so that a busy machine slows them alike.

use std::time::{Duration, Instant};

use foundry_harness::hybrid::{HybridCompaction, TrimOldest};
use foundry_harness::{Harness, HarnessConfig, HarnessFeatureSelections};
use foundry_runtime::{
    AgentOptions, BoxFuture, ChatClient, ChatError, ChatRequest, ChatResponse, ClientInfo,
    DeltaSink, Error, Foundry, FunctionTool, Message, Part, Registry, Role, Session, Sessions,
    ToolCall,
};
use serde_json::Value;

/// How many turns each session has had before it is measured.
const AGES: [usize; 3] = [100, 500, 900];
const MEASURED: usize = 100;

/// Calls a tool and then answers, at once.
struct Model;

impl ChatClient for Model {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        _: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        let part = match request.messages.last().map(|last| last.role) {
            Some(Role::Tool) => Part::Text("answer ".repeat(60)),
            _ => Part::ToolCall(ToolCall::new("call_1", "look", "{}")),
        };
        Box::pin(async { Ok(ChatResponse::new(Message::new(Role::Assistant, [part]))) })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("bench", "bench")
    }
}

fn harness(compacts: bool) -> Result<Harness, Error> {
    let foundry = Foundry::builder(Registry::default()).chat_client(Model);
    let look = FunctionTool::new("look", "Looks.", async |_: Value, _| {
        Ok("found ".repeat(340))
    });
    let agent = foundry
        .build()?
        .create_agent(AgentOptions::new("agent").tool(look))?;
    let features = HarnessFeatureSelections {
        enable_agent_mode_provider: false,
        enable_agent_skills: false,
        enable_approval_not_required_function_bypassing: true,
        enable_approval_response_binding: true,
        enable_background_agents: false,
        enable_compaction: compacts,
        enable_file_memory: false,
        enable_hybrid_compaction: compacts,
        enable_loop_evaluation: false,
        enable_open_telemetry: true,
        enable_todo_provider: false,
        enable_tool_auto_approval: false,
        enable_web_search: false,
    };
    let mut config = HarnessConfig::new(agent, features);
    if compacts {
        let hybrid = HybridCompaction::new(TrimOldest)
            .hard_limit_bytes(26_000)
            .trigger_margin_bytes(2_000)
            .recent_message_retention_count(4)
            .max_compaction_attempts(2);
        config = config
            .max_context_window_tokens(9_000)
            .max_output_tokens(1_000)
            .hybrid_compaction(hybrid);
    }
    Ok(config.build()?)
}

async fn turn(harness: &Harness, session: &Session, number: usize) -> Result<Duration, Error> {
    let (input, started) = (format!("{number:04} ").repeat(40), Instant::now());
    harness.run(input).session(session).await?;
    Ok(started.elapsed())
}

/// The median microseconds of a turn at each age.
async fn measure(harness: &Harness) -> Result<[f64; 3], Error> {
    let (store, mut sessions) = (Sessions::in_memory(), Vec::new());
    for age in AGES {
        let session = store.open("bench", age.to_string())?;
        for number in 0..age {
            turn(harness, &session, number).await?;
        }
        sessions.push((age, session));
    }
    let mut times = AGES.map(|_| Vec::new());
    for number in 0..MEASURED {
        for ((age, session), times) in sessions.iter().zip(&mut times) {
            times.push(turn(harness, session, age + number).await?);
        }
    }
    Ok(times.map(|mut times| {
        times.sort();
        times[MEASURED / 2].as_secs_f64() * 1e6
    }))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    println!("| Compaction | Turns 101–200 | Turns 501–600 | Turns 901–1,000 | Last ÷ first |");
    println!("|---|---|---|---|---|");
    for (name, compacts) in [("both on", true), ("both off", false)] {
        let [early, middle, late] = measure(&harness(compacts)?).await?;
        let ratio = late / early;
        println!("| {name} | {early:.0} µs | {middle:.0} µs | {late:.0} µs | {ratio:.2} |");
    }
    Ok(())
}
