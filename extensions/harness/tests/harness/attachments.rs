//! Files in messages and results, under both compactions.

use foundry_harness::compaction::{
    CompactionStrategy, SlidingWindow, Summarization, ToolCollapse, Trigger, Truncation,
};
use foundry_harness::hybrid::{TrimOldest, messages_size, request_size};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{ChatRequest, File, FunctionTool, Message, Part};
use serde_json::{Value, json};

use crate::support::{Rig, exchange, hybrid, texts};

const NOTE: &str = "[Files no longer shown (1): `bill.pdf`]";

fn bill() -> File {
    File::new("bill.pdf", "application/pdf", [7; 3000])
}

fn fetch() -> FunctionTool {
    FunctionTool::new("fetch", "", async |_: Value, _| Ok(bill()))
}

fn is_named_and_gone(request: &ChatRequest) -> bool {
    let mut files = request.messages.iter().flat_map(Message::files);
    files.next().is_none() && texts(&request.messages).contains(&NOTE.to_owned())
}

#[test]
fn a_file_counts_as_it_is_sent() {
    let size = |file| messages_size(&[Message::user("").with_file(file)]);
    assert_eq!(size(bill()), 8 + 15 + 4000);
    assert_eq!(size(File::text("a", "\"\n")), 1 + 10 + 2);
    let mut messages = exchange("1", "");
    let without = messages_size(&messages);
    if let Part::ToolResult(result) = &mut messages[1].parts[0] {
        result.files.push(bill());
    }
    assert_eq!(messages_size(&messages), without + size(bill()));
}

async fn after(strategy: impl CompactionStrategy) -> ChatRequest {
    let rig = Rig::new(on!(enable_compaction), |c| {
        c.tool(fetch()).compaction_strategy(strategy)
    });
    rig.ok("fetch", json!({})).await;
    rig.next_request().await
}

#[tokio::test]
async fn every_strategy_counts_a_file_and_names_it_when_it_goes() {
    let over = || Trigger::tokens_exceed(500);
    let summariser = ScriptedClient::new().respond_with(|_| "A bill came.".into());
    let summary = Summarization::new(over())
        .keep_groups(0)
        .client(summariser.clone());
    let drop_all = Truncation::new(Trigger::tokens_exceed(0)).keep_groups(0);
    for request in [
        after(ToolCollapse::new(over()).keep_groups(0)).await,
        after(ToolCollapse::new(over()).keep_groups(0).then(drop_all)).await,
        after(Truncation::new(over()).keep_groups(0)).await,
        after(SlidingWindow::new(over())).await,
        after(summary).await,
    ] {
        assert!(is_named_and_gone(&request), "{:?}", request.messages);
    }
    assert!(
        summariser.requests()[0]
            .last_user_text()
            .contains("The file bill.pdf")
    );
    let roomy = after(Truncation::new(Trigger::tokens_exceed(1100)).keep_groups(0)).await;
    assert_eq!(roomy.messages.iter().flat_map(Message::files).count(), 1);
}

#[tokio::test]
async fn hybrid_compaction_names_a_file_that_it_drops_within_its_limit() {
    for padding in [0, 600, 4400] {
        let limits = hybrid(TrimOldest, 5000);
        let rig = Rig::new(on!(enable_hybrid_compaction), |c| {
            c.tool(fetch()).hybrid_compaction(limits)
        });
        rig.ok("fetch", json!({})).await;
        assert_eq!(
            rig.last_request().last_tool_result().unwrap().files,
            [bill()]
        );
        rig.script(["Fine."]).say(&"?".repeat(padding + 1)).await;
        let request = rig.last_request();
        assert!(is_named_and_gone(&request), "{:?}", request.messages);
        assert!(request_size(&request) <= 5000);
    }
}
