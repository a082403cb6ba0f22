//! Both compactions over random histories, with reducers that behave and reducers that do not.

use std::sync::Mutex;

use fastrand::Rng;
use foundry_harness::HarnessConfig;
use foundry_harness::compaction::{
    CompactionStrategy as _, SlidingWindow, Summarization, ToolCollapse, Trigger, Truncation,
};
use foundry_harness::hybrid::{HybridCompaction, Reduction, TrimOldest, request_size};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ErrorKind, Message, Part, Role, ToolCall, ToolResult};
use serde_json::json;

use crate::support::{Ran, Rig, call, hybrid};

fn text(rng: &mut Rng) -> String {
    let length = if rng.u8(..8) == 0 { 600 } else { 40 };
    ["a", "é", "語"][rng.usize(..3)].repeat(rng.usize(1..length))
}

fn history(rng: &mut Rng) -> Vec<Message> {
    let mut messages = Vec::new();
    for _ in 0..rng.usize(..25) {
        match rng.u8(..10) {
            0 => messages.push(Message::system("Rules.")),
            1..4 => messages.push(Message::user(text(rng))),
            4..6 => messages.push(Message::assistant(text(rng))),
            _ => {
                // Providers repeat ids.
                let call = |n| ToolCall::new(format!("call_{n}"), "look", "{}");
                let calls: Vec<_> = (0..rng.usize(1..4)).map(call).collect();
                let result = |call| Part::ToolResult(ToolResult::new(call, text(rng)));
                let results = Message::new(Role::Tool, calls.iter().map(result));
                messages.push(Message::new(
                    Role::Assistant,
                    calls.into_iter().map(Part::ToolCall),
                ));
                messages.push(results);
            }
        }
    }
    messages.push(Message::user("The input."));
    messages
}

fn per_turn(rng: &mut Rng, config: HarnessConfig) -> HarnessConfig {
    let (trigger, keep) = (Trigger::tokens_exceed(rng.usize(..800)), rng.usize(..6));
    let collapse = ToolCollapse::new(trigger.clone()).keep_groups(keep);
    match rng.u8(..4) {
        0 => config
            .max_context_window_tokens(rng.u32(11..1500))
            .max_output_tokens(10),
        1 => config.compaction_strategy(collapse.then(Truncation::new(trigger).keep_groups(keep))),
        2 => config.compaction_strategy(SlidingWindow::new(trigger).keep_turns(keep)),
        _ => {
            let writer = ScriptedClient::new().respond_with(|_| "In short.".into());
            config.compaction_strategy(Summarization::new(trigger).keep_groups(keep).client(writer))
        }
    }
}

fn per_request(rng: &mut Rng, limit: usize) -> HybridCompaction {
    let own = Mutex::new(rng.fork());
    let careless = move |reduction: Reduction<'_>| {
        let (rng, mut messages) = (&mut *own.lock().unwrap(), reduction.messages.to_vec());
        let (from, to) = (rng.usize(..messages.len()), rng.usize(..messages.len()));
        match rng.u8(..3) {
            0 => messages.swap(from, to),
            1 => messages.insert(to, messages[from].clone()),
            _ => {}
        }
        messages.drain(from.min(to)..from.max(to));
        messages
    };
    let options = if rng.bool() {
        hybrid(TrimOldest, limit)
    } else {
        hybrid(careless, limit)
    };
    options.recent_message_retention_count(rng.usize(1..4))
}

fn assert_paired(messages: &[Message], seed: u64) {
    let mut open = Vec::new();
    for message in messages {
        let results: Vec<_> = message
            .tool_results()
            .map(|result| &result.call_id)
            .collect();
        assert_eq!(results, open, "seed {seed}");
        open = message.tool_calls().map(|call| &call.id).collect();
    }
    assert!(open.is_empty(), "seed {seed}");
}

#[tokio::test]
async fn no_call_loses_its_result_no_request_passes_the_limit_and_history_stays_whole() {
    let (mut shrunk, mut refused) = (0, 0);
    for seed in 0..600 {
        let (rng, mut features) = (&mut Rng::with_seed(seed), on!());
        (
            features.enable_compaction,
            features.enable_hybrid_compaction,
        ) = (seed % 3 != 0, seed % 3 != 1);
        let limit = if features.enable_hybrid_compaction {
            rng.usize(100..3000)
        } else {
            usize::MAX
        };
        let rig = Rig::new(features, |mut c| {
            if features.enable_compaction {
                c = per_turn(rng, c);
            }
            if features.enable_hybrid_compaction {
                c = c.hybrid_compaction(per_request(rng, limit));
            }
            c.harness_instructions("").tool(Ran::default().tool("look"))
        });
        let mut whole = Vec::new();
        for _ in 0..2 {
            let (input, seen) = (history(rng), rig.model_calls());
            rig.script([
                call("look").and_tool_call("look", json!({})),
                Reply::text("Done."),
            ]);
            let ended = rig.harness.run(input.clone()).session(&rig.session).await;
            whole.extend(input);
            let system = |all: &[Message]| all.iter().filter(|m| m.role == Role::System).count();
            for request in &rig.client.requests()[seen..] {
                assert_paired(&request.messages, seed);
                assert!(request_size(request) <= limit, "seed {seed}");
                assert!(
                    request.messages.contains(&"The input.".into()),
                    "seed {seed}"
                );
                assert!(system(&request.messages) >= system(&whole), "seed {seed}");
                shrunk += usize::from(request.messages.len() < whole.len());
            }
            match ended {
                Ok(result) => whole.extend(result.messages().cloned()),
                Err(error) => {
                    let is_irreducible = matches!(error.kind(), ErrorKind::Middleware { cause, .. } if cause.contains("hard_limit_bytes"));
                    assert!(is_irreducible, "seed {seed}: {error}");
                    refused += 1;
                    break;
                }
            }
            assert_eq!(rig.history().await, whole, "seed {seed}");
        }
    }
    assert!(
        shrunk > 1000 && refused > 10,
        "{shrunk} shrunk, {refused} refused"
    );
}

#[tokio::test]
async fn with_both_on_requests_stay_flat_over_1000_turns() {
    let rig = Rig::new(on!(enable_compaction, enable_hybrid_compaction), |c| {
        c.max_context_window_tokens(600)
            .max_output_tokens(100)
            .hybrid_compaction(hybrid(TrimOldest, 2200))
            .tool(Ran::default().tool("look"))
    });
    for _ in 0..1000 {
        rig.script([call("look"), Reply::text("y".repeat(100))])
            .say(&"x".repeat(100))
            .await;
    }
    let sizes: Vec<_> = rig.client.requests().iter().map(request_size).collect();
    assert_eq!(sizes[200..400].iter().max(), sizes[1800..].iter().max());
    assert!(sizes.iter().all(|&size| size <= 2200));
    assert_eq!(rig.history().await.len(), 4000);
}
