use foundry_runtime::{
    AgentOptions, BoxFuture, ChatClient, ChatError, ChatErrorKind, ChatRequest, ChatResponse,
    ClientInfo, Delta, DeltaSink, Message,
};
use foundry_serve::{Server, ServerBuilder, ToolDetail};
use serde_json::json;

use crate::client::start;
use crate::runners::{Shop, agent};

/// Everything that a client can get about one turn.
pub(crate) async fn everything(builder: ServerBuilder, said: &str) -> String {
    let client = start(builder).await;
    let events = client.say("t", said).await;
    format!("{} {}", json!(events.0), client.settled("t").await)
}

#[tokio::test]
async fn each_level_of_tool_detail_shows_its_part_and_no_more() {
    for (detail, arguments, results) in [
        (Some(ToolDetail::Names), false, false),
        (None, true, false),
        (Some(ToolDetail::Results), true, true),
    ] {
        let shop = Shop::new();
        let host =
            |builder: ServerBuilder| detail.into_iter().fold(builder, ServerBuilder::tool_detail);
        let desk = everything(host(Server::builder(shop.desk())), "find").await;
        assert!(desk.contains("find_order"));
        assert_eq!(desk.contains("A-1042"), arguments);
        assert_eq!(desk.contains("About a charge"), arguments);
        assert_eq!(desk.contains("internal-41%"), results);
        let graph = everything(host(Server::builder(shop.graph())), "find").await;
        assert_eq!(graph.contains("internal-draft"), results);
        assert_eq!(graph.contains("internal-41%"), results);
        let approval = everything(host(Server::builder(shop.desk())), "refund").await;
        assert!(approval.contains("A-1042"));
    }
}

#[tokio::test]
async fn only_named_reports_are_passed_on() {
    let client = start(Server::builder(Shop::new().agent("clerk")).show_report("progress")).await;
    let events = client.say("t", "whoami").await;
    assert_eq!(events.all("CUSTOM", "/name"), ["progress", "foundry.run"]);
    assert_eq!(events.custom("progress"), [50]);
}

/// Reasons aloud, and breaks off in mid-sentence when it is told `break`.
pub(crate) struct Thinker;

impl ChatClient for Thinker {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            sink.unwrap().send(Delta::Reasoning("Let me see."));
            sink.unwrap().send(Delta::Text("Four."));
            match request.messages.last().unwrap().text().as_str() {
                "break" => Err(ChatError::new(ChatErrorKind::Connection, "reset")),
                _ => Ok(ChatResponse::new(Message::assistant("Four."))),
            }
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("test", "thinker")
    }
}

#[tokio::test]
async fn reasoning_is_streamed_only_when_asked_for() {
    let builder = || Server::builder(agent(Thinker, AgentOptions::new("thinker")));
    assert!(!everything(builder(), "2+2").await.contains("Let me see"));
    let client = start(builder().show_reasoning(true)).await;
    for (said, ending) in [("2+2", "RUN_FINISHED"), ("break", "RUN_ERROR")] {
        let events = client.say("t", said).await;
        assert_eq!(
            events.all("REASONING_MESSAGE_CONTENT", "/delta"),
            ["Let me see."]
        );
        assert_eq!(events.last()["type"], ending);
    }
}
