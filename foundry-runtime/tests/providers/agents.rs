//! The clients under the agent loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foundry_runtime::providers::OutputMode;
use foundry_runtime::{
    Agent, AgentOptions, ChatClient, Edge, EventKind, Foundry, FunctionTool, Registry, WebSearch,
    Workflow,
};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::call_identity::cut_calls;
use crate::copilot;
use crate::reasoning::reasoning_events;
use crate::server::{Reply, Server, Then};
use crate::support::{KEY, WIRES, Wire, quick_retries};

pub(crate) fn agent(client: impl ChatClient, options: AgentOptions) -> Agent {
    let foundry = Foundry::builder(Registry::default())
        .chat_client(client)
        .build()
        .unwrap();
    foundry.create_agent(options).unwrap()
}

/// Options with the tool `get_weather`, and the count of its runs.
pub(crate) fn forecaster() -> (AgentOptions, Arc<AtomicUsize>) {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let tool = FunctionTool::new("get_weather", "Gets the weather.", move |_: Value, _| {
        counter.fetch_add(1, Ordering::SeqCst);
        async { Ok("Rain") }
    });
    (AgentOptions::new("forecaster").tool(tool), runs)
}

#[tokio::test]
async fn faults_around_a_tool_round_run_the_tool_once_and_repeat_no_text() {
    for wire in WIRES {
        let call = wire.call_events("a", "get_weather", "{}");
        let server = Server::playing([
            Reply::error(429, json!({})).header("retry-after", "0"),
            Reply::events(call[..call.len() - 1].to_vec()).then(Then::Cut),
            Reply::events(call),
            Reply::error(502, json!({})),
            Reply::nothing(Then::Cut),
            wire.saying("It rains."),
        ])
        .await;
        let (options, runs) = forecaster();
        let mut events = agent(wire.client(&server), options).run("Rain?").stream();
        let (mut text, mut retries) = (String::new(), 0);
        while let Some(event) = events.next().await {
            match event.kind {
                EventKind::TextDelta { text: piece, .. } => text.push_str(&piece),
                EventKind::ModelCallRetried { .. } => retries += 1,
                _ => {}
            }
        }
        assert_eq!(
            (&*text, runs.load(Ordering::SeqCst)),
            ("It rains.", 1),
            "{wire:?}"
        );
        assert_eq!((server.received().len(), retries), (6, 4));
    }
}

#[tokio::test]
async fn a_call_that_the_token_limit_cut_never_runs() {
    for (wire, cut) in cut_calls("get_weather") {
        let server = Server::playing([cut, wire.saying("Sorry.")]).await;
        let (options, runs) = forecaster();
        let result = agent(wire.client(&server), options)
            .run("Rain?")
            .await
            .unwrap();
        assert_eq!(
            (result.text(), runs.load(Ordering::SeqCst)),
            ("Sorry.", 0),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn the_loop_sends_reasoning_back() {
    for wire in WIRES {
        let server =
            Server::playing([Reply::events(reasoning_events(wire)), wire.saying("Wet.")]).await;
        let result = agent(wire.client(&server), forecaster().0)
            .run("Rain?")
            .await
            .unwrap();
        assert_eq!(result.text(), "Wet.");
        assert!(
            server.last().body.to_string().contains("SIGNED"),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn the_answer_tool_gives_a_typed_result_after_a_tool_round() {
    for wire in WIRES {
        let calls = [
            ("get_weather", "{}"),
            ("final_answer", r#"{"value": [3, 5]}"#),
        ];
        let replies =
            calls.map(|(name, arguments)| Reply::events(wire.call_events("a", name, arguments)));
        let server = Server::playing(replies).await;
        let client = wire.client_with(&server.url, quick_retries(), OutputMode::Tool);
        let result = agent(client, forecaster().0.output::<Vec<u8>>())
            .run("Rain?")
            .await
            .unwrap();
        assert_eq!(result.output::<Vec<u8>>().unwrap(), [3, 5], "{wire:?}");
    }
}

#[tokio::test]
async fn agents_of_one_workflow_use_different_clients() {
    let first = Server::playing([
        Reply::events(reasoning_events(Wire::Messages)),
        Wire::Messages.saying("Wet."),
    ])
    .await;
    let second = Server::playing([Wire::Responses.saying("Take a coat.")]).await;
    let foundry = Foundry::builder(Registry::default())
        .chat_client(Wire::Responses.client(&second))
        .named_client("thinker", Wire::Messages.client(&first))
        .build()
        .unwrap();
    let graph = Workflow::graph(
        "advice",
        foundry
            .create_agent(forecaster().0.client("thinker"))
            .unwrap(),
    )
    .node(foundry.create_agent(AgentOptions::new("adviser")).unwrap())
    .edge(Edge::new("forecaster", "adviser"));
    assert_eq!(
        graph.build().unwrap().run("Rain?").await.unwrap().text(),
        "Take a coat."
    );
    let body = second.last().body.to_string();
    assert!(body.contains("Wet.") && !body.contains("SIGNED"), "{body}");
}

#[tokio::test]
async fn copilots_search_is_a_tool_whose_rate_limit_the_model_reads() {
    let search = Reply::events(Wire::Chat.call_events("a", "web_search", r#"{"query": "rain"}"#));
    let found = ["It rains in Oslo.", "Too many requests"]
        .map(|text| Reply::json(copilot::search_result(text)));
    let [found, limited] = found;
    let three_tries = std::iter::repeat_n(limited, 3);
    let replies = [search.clone(), found, search]
        .into_iter()
        .chain(three_tries);
    let server = Server::playing(replies.chain([Wire::Chat.saying("Wet.")])).await;
    let github = copilot::github(1800).await;
    let client = copilot::builder(&github.url, &server.url)
        .oauth_token(KEY)
        .build()
        .unwrap();
    let WebSearch::Tool(tool) = ChatClient::web_search(&client) else {
        panic!("no search tool")
    };
    let result = agent(client, AgentOptions::new("searcher").tool(tool))
        .run("Rain?")
        .await
        .unwrap();
    assert_eq!(result.text(), "Wet.");
    let body = server.last().body.to_string();
    assert!(
        body.contains("It rains in Oslo.") && body.contains("Too many searches"),
        "{body}"
    );
}
