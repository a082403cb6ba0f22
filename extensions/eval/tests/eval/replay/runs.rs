//! Whole runs and real clients, recorded and then replayed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foundry_runtime::middleware::Fallback;
use foundry_runtime::providers::OpenAi;
use foundry_runtime::topology::Join;
use foundry_runtime::{
    BoxFuture, ChatErrorKind, ChatResponse, ClientInfo, DeltaSink, Edge, FunctionTool, Inputs,
    Part, Role, Step, ToolCall, ToolContext, ToolError, Usage, WebSearch, Workflow,
};
use serde_json::{Value, json};

use super::server::serve;
use super::*;

fn gather(name: &str) -> Step {
    Step::new(name, |inputs: Inputs| async move {
        Ok(inputs
            .iter()
            .map(|(_, text)| text)
            .collect::<Vec<_>>()
            .join("+"))
    })
}

/// Calls a tool twice under new ids, and then answers. No two answers are alike, and each comes
/// `pace` of its number seconds late.
fn restless(pace: fn(u64) -> u64) -> ScriptedClient {
    let count = AtomicU64::new(0);
    ScriptedClient::new().respond_with(move |request| {
        let (count, last) = (
            count.fetch_add(1, Ordering::Relaxed),
            request.messages.last().unwrap(),
        );
        let message = if last.role == Role::Tool {
            let results: Vec<_> = last.tool_results().map(|r| r.content.as_str()).collect();
            Message::assistant(results.join("&"))
        } else {
            let call = |n| {
                ToolCall::new(
                    fastrand::u64(..).to_string(),
                    "look",
                    json!({ "n": n }).to_string(),
                )
            };
            Message::new(
                Role::Assistant,
                [count, count + 100].map(|n| Part::ToolCall(call(n))),
            )
        };
        let reply = Reply::from(ChatResponse::new(message)).with_usage(Usage::new(10, 1));
        reply.after(Duration::from_secs(pace(count)))
    })
}

/// Two branches and four items, of which three are the same, and an agent that reads them all.
fn wide(client: &ReplayClient) -> Workflow {
    let look = || {
        FunctionTool::new("look", "Looks.", |v: Value, _| async move {
            Ok(v["n"].to_string())
        })
    };
    let member = |name| agent(client, AgentOptions::new(name).tool(look()));
    let graph = Workflow::graph("wide", gather("start"));
    let graph = ["left", "right", "each", "last"]
        .map(member)
        .into_iter()
        .fold(graph, |g, a| g.node(a));
    let graph = graph
        .edge(Edge::new("start", "left"))
        .edge(Edge::new("start", "right"));
    let graph = graph.edge(Edge::new("start", "each").each_in_text(|_| vec![1, 1, 2, 1]));
    let edges = ["left", "right", "each"].map(|from| Edge::new(from, "last"));
    edges
        .into_iter()
        .fold(graph, |graph, edge| graph.edge(edge))
        .build()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn branches_and_items_replay_whatever_order_they_ended_in() {
    let paces: [fn(u64) -> u64; 2] = [|n| 100 - n, |n| 100 + n];
    let mut files = Vec::new();
    for pace in paces {
        let place = Place::new();
        let recorded = wide(&place.client(ReplayMode::Record, restless(pace)))
            .run("go")
            .await
            .unwrap();
        let replayed = wide(&place.replay()).run("go").await.unwrap();
        let [then, now] = [&recorded, &replayed].map(|result| {
            let mut stages: Vec<_> = result
                .stages()
                .iter()
                .map(|s| (&s.name, s.item, &s.text))
                .collect();
            stages.sort();
            (stages, result.usage_by_model(), result.usage_by_agent())
        });
        assert_eq!(then, now);
        assert_eq!(replayed.usage_by_call().len(), 14);
        files.push(place.text());
    }
    assert_eq!(files[0], files[1]);
}

#[tokio::test(start_paused = true)]
async fn runs_that_overtake_each_other_with_the_same_requests_keep_their_replies() {
    let look = |id: &str, seconds| {
        let call = Part::ToolCall(ToolCall::new(id, "look", "{}"));
        Reply::from(ChatResponse::new(Message::new(Role::Assistant, [call])))
            .after(Duration::from_secs(seconds))
    };
    let replies = [
        look("x", 30),
        look("y", 10),
        look("z", 20),
        "1st".into(),
        "2nd".into(),
        "3rd".into(),
    ];
    let (place, live) = (Place::new(), echo("read").script("each", replies));
    let mut answers = Vec::new();
    for mode in [ReplayMode::Record, ReplayMode::Replay] {
        let client = place.client(mode, live.clone());
        let look = FunctionTool::new("look", "Looks.", |_: Value, _| async { Ok("same") });
        let each = agent(&client, AgentOptions::new("each").tool(look));
        let run = async |_| each.run("go").await.unwrap().text().to_owned();
        answers.push(futures_util::future::join_all((0..3).map(run)).await);
    }
    assert_eq!(answers[0], ["3rd", "1st", "2nd"]);
    assert_eq!(answers[0], answers[1]);
}

/// For each item, a step that takes as many seconds, and `clerk`, which is not shown the item.
fn converging(client: &ReplayClient, seconds: [u64; 2]) -> Workflow {
    let clerk = agent(client, AgentOptions::new("clerk"));
    let each = Step::new("each", move |inputs: Inputs| {
        let clerk = clerk.clone();
        async move {
            tokio::time::sleep(Duration::from_secs(*inputs.item()?)).await;
            Ok(inputs.context().run(clerk, "same").await?.text().to_owned())
        }
    });
    let graph = Workflow::graph("list", gather("start")).node(each);
    let edge = Edge::new("start", "each").each_in_text(move |_| seconds.to_vec());
    graph.edge(edge).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn runs_and_items_that_ask_the_same_get_their_own_replies() {
    let (place, live) = (
        Place::new(),
        ScriptedClient::new().script("clerk", ["A", "B", "C", "D", "E", "F"]),
    );
    let run = async |mode, tag: &str, seconds| {
        let workflow = converging(&place.client(mode, live.clone()), seconds);
        let result = workflow.run("go").tag(tag).await.unwrap();
        result.output::<Vec<String>>().unwrap().concat()
    };
    assert_eq!(run(ReplayMode::RecordMissing, "one", [2, 1]).await, "BA");
    assert_eq!(run(ReplayMode::RecordMissing, "two", [1, 2]).await, "CD");
    assert_eq!(run(ReplayMode::Replay, "two", [2, 1]).await, "CD");
    assert_eq!(run(ReplayMode::Replay, "one", [1, 2]).await, "BA");
    assert_eq!(run(ReplayMode::Replay, "renamed", [1, 2]).await, "BA");
    let tags: Vec<_> = live
        .requests()
        .into_iter()
        .map(|request| request.tag)
        .collect();
    assert_eq!(tags, ["one/1", "one/0", "two/0", "two/1"]);
}

#[tokio::test]
async fn agents_that_ask_the_same_get_their_own_replies() {
    let place = Place::new();
    let client = place.client(
        ReplayMode::Record,
        ScriptedClient::new().script("a", ["A"]).script("b", ["B"]),
    );
    for name in ["a", "b"] {
        agent(&client, AgentOptions::new(name))
            .run("go")
            .await
            .unwrap();
    }
    drop(client);
    let result = agent(&place.replay(), AgentOptions::new("b"))
        .run("go")
        .await;
    assert_eq!(result.unwrap().text(), "B");
}

#[tokio::test(start_paused = true)]
async fn a_race_has_the_same_winner() {
    let place = Place::new();
    let race = async |client: ReplayClient| {
        let member = |name| agent(&client, AgentOptions::new(name).instructions(name));
        let graph = Workflow::graph("race", gather("start"))
            .node(member("slow"))
            .node(member("quick"));
        let edges = [
            ("start", "slow"),
            ("start", "quick"),
            ("slow", "end"),
            ("quick", "end"),
        ];
        let graph = edges
            .into_iter()
            .fold(graph.node(gather("end")), |g, (from, to)| {
                g.edge(Edge::new(from, to))
            });
        let result = graph
            .join("end", Join::WaitAny)
            .build()
            .unwrap()
            .run("go")
            .await;
        result.unwrap().text().to_owned()
    };
    let after = |text, seconds| [Reply::text(text).after(Duration::from_secs(seconds))];
    let live = ScriptedClient::new()
        .script("slow", after("S", 60))
        .script("quick", after("Q", 30));
    assert_eq!(race(place.client(ReplayMode::Record, live)).await, "Q");
    assert_eq!(race(place.replay()).await, "Q");
    let alone = agent(
        &place.replay(),
        AgentOptions::new("slow").instructions("slow"),
    )
    .run("go");
    assert!(alone.await.is_err());
}

#[tokio::test]
async fn clients_share_a_file_and_a_fallback_replays() {
    let place = Place::new();
    for mode in [ReplayMode::Record, ReplayMode::Replay] {
        let recording = place.open(mode);
        let too_long = Reply::error(ChatError::new(ChatErrorKind::ContextLength, "too long"));
        let small = recording.client(
            "small",
            || Ok(ScriptedClient::new().script("a", [too_long])),
        );
        let big = recording.client("big", || {
            assert_eq!(mode, ReplayMode::Record);
            Ok(echo("big"))
        });
        let a = agent(
            &small.unwrap(),
            AgentOptions::new("a").middleware(Fallback::new(big.unwrap())),
        );
        assert_eq!(a.run("go").await.unwrap().text(), "big go");
        recording.finish().unwrap();
    }
}

#[tokio::test]
async fn a_providers_streams_replay_and_its_secrets_are_not_written() {
    let chunk = |delta: Value| {
        format!(
            "data: {}\n\n",
            json!({ "model": "m-1", "choices": [{ "delta": delta }] })
        )
    };
    let deltas = [
        ("reasoning_content", "Hm"),
        ("reasoning_content", "m."),
        ("content", "Hé"),
        ("content", "llo you"),
    ];
    let begun = deltas
        .map(|(key, text)| chunk(json!({ key: text })))
        .concat();
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] });
    let whole = json!({ "choices": [{ "message": { "content": "Not streamed then" }, "finish_reason": "stop" }] });
    let address = serve(vec![
        (200, format!("{begun}data: {end}\n\ndata: [DONE]\n\n")),
        (200, begun),
        (
            401,
            json!({ "error": { "message": "Refused: HEAD" } }).to_string(),
        ),
        (200, whole.to_string()),
    ]);
    let live = OpenAi::builder()
        .base_url(format!("{address}?key=SECRET-query"))
        .model("m");
    let live = live
        .api_key("SECRET-key")
        .header("x-team", "SECRET-header")
        .chat_completions();
    let place = Place::new();
    let client = place.client(ReplayMode::Record, live.build().unwrap());
    let expected = ["[Hm]", "[m.]", "Hé", "llo you"].map(String::from).to_vec();
    assert_eq!(
        pieces(&client, &question("whole")).await,
        (expected.clone(), true)
    );
    assert_eq!(
        pieces(&client, &question("cut off")).await,
        (expected.clone(), false)
    );
    assert!(
        ask(&client, "refused")
            .await
            .unwrap_err()
            .message
            .contains("x-team")
    );
    ask(&client, "plain").await.unwrap();
    let journal = std::fs::read_to_string(place.journal()).unwrap();
    drop(client);
    for written in [journal, place.text()] {
        assert!(
            written.contains("refused")
                && !written.contains("SECRET")
                && !written.contains("x-team")
        );
    }

    let client = place.replay();
    assert_eq!(
        pieces(&client, &question("whole")).await,
        (expected.clone(), true)
    );
    assert_eq!(
        pieces(&client, &question("cut off")).await,
        (expected, false)
    );
    assert_eq!(
        pieces(&client, &question("plain")).await.0,
        ["Not ", "streamed ", "then"]
    );
    let refused = ask(&client, "refused").await.unwrap_err();
    assert_eq!(
        (refused.kind, refused.status),
        (ChatErrorKind::Auth, Some(401))
    );
    assert_eq!(client.info(), ClientInfo::new("openai", "m"));
}

/// A model with a name, and a search tool of its own.
pub(super) struct Named(pub(super) &'static str, pub(super) ScriptedClient);

impl ChatClient for Named {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        self.1.complete(request, sink)
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("test", self.0)
    }

    fn web_search(&self) -> WebSearch {
        let search = FunctionTool::new(
            "web_search",
            "Searches.",
            |arguments: Value, _| async move {
                match arguments["query"].as_str() {
                    Some("rust") => Ok("A language."),
                    _ => Err(ToolError::internal("SECRET").with_suggestion("Ask for rust.")),
                }
            },
        );
        WebSearch::Tool(Arc::new(search.untrusted()))
    }
}

pub(super) async fn searches(client: &ReplayClient) {
    let (WebSearch::Tool(tool), context) = (client.web_search(), ToolContext::new()) else {
        panic!("it has no search tool");
    };
    assert!(tool.spec().is_untrusted());
    let found = tool.call(json!({ "query": "rust" }), &context).await;
    assert_eq!(found.unwrap(), "A language.");
    let failed = tool.call(json!({ "query": "iron" }), &context).await;
    assert_eq!(failed.unwrap_err().suggestion(), Some("Ask for rust."));
}

#[tokio::test]
async fn a_clients_own_search_tool_replays() {
    let place = Place::new();
    searches(&place.client(ReplayMode::Record, Named("m", echo("")))).await;
    assert!(!place.text().contains("SECRET"));
    searches(&place.replay()).await;
}
