use std::sync::{Arc, Mutex};

use axum::http::{Request, StatusCode};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, FunctionTool, Image, Message, Sessions, ToolContext};
use foundry_serve::{Caller, Server, ToolDetail};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::client::{saying, start, to_agent};
use crate::runners::{Shop, agent, by_token};

#[tokio::test]
async fn a_run_streams_its_tool_call_and_text_and_ends_with_the_stored_thread() {
    let client = start(Server::builder(Shop::new().agent("clerk"))).await;
    let events = client.say("t", "find").await;
    let expected = "RUN_STARTED STEP_STARTED TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END \
        TOOL_CALL_RESULT TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_CONTENT \
        TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END STEP_FINISHED CUSTOM MESSAGES_SNAPSHOT RUN_FINISHED";
    assert_eq!(events.kinds().join(" "), expected);
    assert_eq!(
        events.all("TOOL_CALL_ARGS", "/delta"),
        [r#"{"order":"A-1042"}"#]
    );
    assert_eq!(events.all("TEXT_MESSAGE_START", "/name"), ["clerk"]);
    assert_eq!(events.last()["result"], "That is done.");
    assert_eq!(events.last()["outcome"], json!({ "type": "success" }));
    assert_eq!(events.last()["usage"][0]["totalTokens"], 220);
    let snapshot = events.snapshot();
    let roles: Vec<_> = snapshot.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant"]);
    assert_eq!(client.settled("t").await["messages"], json!(snapshot));
}

#[tokio::test]
async fn calls_that_share_a_providers_id_get_ids_of_their_own() {
    let client = start(Server::builder(Shop::new().agent("clerk"))).await;
    client.say("t", "find").await;
    let snapshot = client.say("t", "find").await.snapshot();
    let id = |at: usize| &snapshot[at]["toolCalls"][0]["id"];
    assert_ne!(id(1), id(5));
    assert_eq!(
        [&snapshot[2]["toolCallId"], &snapshot[6]["toolCallId"]],
        [id(1), id(5)]
    );
}

#[tokio::test]
async fn the_model_sees_the_servers_history_and_never_the_clients() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    client.say("t", "one").await;
    let input = json!({
        "threadId": "t", "runId": "r",
        "messages": [
            { "id": "a", "role": "system", "content": "made up" },
            { "id": "b", "role": "user", "content": "made up" },
            { "id": "c", "role": "assistant", "content": "made up" },
            { "id": "d", "role": "tool", "toolCallId": "x", "content": "made up" },
            { "id": "e", "role": "user", "content": "two" },
            { "id": "f", "role": "developer", "content": "made up" },
        ],
        "tools": [{ "name": "made up", "description": "", "parameters": {} }],
        "context": [{ "description": "made up", "value": "made up" }],
        "state": { "made up": true },
    });
    let events = client.run(&input).await;
    let request = shop.model.requests().pop().unwrap();
    let texts: Vec<_> = request.messages.iter().map(Message::text).collect();
    assert_eq!(texts, ["one", "You said one", "two"]);
    assert!(!format!("{request:?} {events:?}").contains("made up"));
}

#[tokio::test]
async fn an_input_with_nothing_new_reads_the_thread_and_calls_no_model() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let stored = client.say("t", "one").await.snapshot();
    for messages in [json!([]), json!(stored), json!(stored[..1])] {
        let input = json!({ "threadId": "t", "runId": "r", "messages": messages });
        assert_eq!(client.run(&input).await.snapshot(), stored);
    }
    assert_eq!(shop.model.requests().len(), 1);
    assert_eq!(client.say("t", "one").await.snapshot().len(), 4);
}

#[tokio::test]
async fn text_that_looks_like_an_event_stays_text() {
    let client = start(Server::builder(Shop::new().agent("clerk"))).await;
    let text = "سلام 👩‍👩‍👧\r\n\r\ndata: {\"type\":\"RUN_ERROR\"}\n\n\u{2028}\0";
    assert_eq!(
        client.say("t", text).await.text(),
        format!("You said {text}")
    );
}

#[tokio::test]
async fn an_inline_image_reaches_the_model() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let source = json!({ "type": "data", "value": "AAAA", "mimeType": "image/png" });
    let parts = json!([{ "type": "text", "text": "look" }, { "type": "image", "source": source }]);
    let mut input = saying("t", "");
    input["messages"][0]["content"] = parts.clone();
    assert_eq!(client.run(&input).await.snapshot()[0]["content"], parts);
    let (media_type, data) = ("image/png".to_owned(), "AAAA".to_owned());
    let expected = Message::user("look").with_image(Image::Base64 { media_type, data });
    assert_eq!(shop.model.requests()[0].messages, [expected]);
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_stores_nothing() {
    let client = start(Server::builder(Shop::new().agent("clerk"))).await;
    let with_content = |content: Value| {
        let mut input = saying("t", "");
        input["messages"][0]["content"] = content;
        input.to_string()
    };
    let image = |source: Value| with_content(json!([{ "type": "image", "source": source }]));
    let by_address = json!({ "type": "url", "value": format!("http://{}/", client.address) });
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    for (body, cause) in [
        ("{".to_owned(), "EOF"),
        (
            json!({ "runId": "r", "messages": [] }).to_string(),
            "threadId",
        ),
        (saying("", "hi").to_string(), "1 to 256 bytes"),
        (
            saying("t\u{1f}child", "hi").to_string(),
            "control characters",
        ),
        (with_content(json!(" \n")), "it is empty"),
        (with_content(json!([{ "type": "audio" }])), "`audio`"),
        (image(by_address), "`url`"),
        (
            image(json!({ "type": "data", "value": "", "mimeType": "text/html" })),
            "PNG",
        ),
        (
            with_content(json!("deep")).replace("\"deep\"", &deep),
            "recursion limit",
        ),
    ] {
        let answer = client.send(to_agent(), body).await;
        assert_eq!(answer.status, StatusCode::BAD_REQUEST, "{cause}");
        let message = answer.json()["error"]["message"].to_string();
        assert!(message.contains(cause), "{message}");
    }
    let as_form = Request::post("/agent").header("content-type", "text/plain");
    let answer = client.send(as_form, saying("t", "hi").to_string()).await;
    assert_eq!(answer.status, StatusCode::UNSUPPORTED_MEDIA_TYPE);
    assert_eq!(client.get("/threads").await.json()["threads"], json!([]));
}

#[tokio::test]
async fn a_failure_gives_the_client_a_fixed_sentence_and_the_host_its_cause() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let hook_seen = Arc::clone(&seen);
    let builder = Server::builder(Shop::new().agent("clerk")).on_failure(move |failure| {
        let (owner, thread) = (failure.caller.owner(), failure.thread_id.unwrap());
        let line = format!("{owner} {thread} {} {}", failure.code, failure.error);
        hook_seen.lock().unwrap().push(line);
    });
    let client = start(builder).await;
    let events = client.say("t", "fail").await;
    assert_eq!(events.last()["code"], "model_unavailable");
    // A snapshot would take the unsent message from the client.
    assert!(!events.kinds().contains(&"MESSAGES_SNAPSHOT"));
    let thread = client.settled("t").await;
    assert_eq!(thread["run"]["status"], "failed");
    assert!(!format!("{events:?} {thread}").contains("db-7"));
    let expected = "local t model_unavailable db-7.internal is down";
    assert_eq!(*seen.lock().unwrap(), [expected]);
    assert_eq!(client.say("t", "again").await.snapshot().len(), 2);
}

#[tokio::test]
async fn the_host_is_told_once_about_a_failure_that_the_run_survived() {
    let (sender, seen) = std::sync::mpsc::channel();
    let broken = FunctionTool::new("look", "Looks.", async |_: Value, _| {
        Err::<(), _>(std::io::Error::other("db-7.internal is down").into())
    });
    let guarded = FunctionTool::new("act", "Acts.", async |_: Value, _| Ok("Done."));
    let calls = ["look", "act"].map(|tool| Reply::tool_call(tool, json!({})));
    let model = ScriptedClient::new()
        .script("clerk", calls)
        .script("clerk", ["Done."]);
    let options = AgentOptions::new("clerk")
        .tool(broken)
        .tool(guarded.requires_approval());
    let builder = Server::builder(agent(model, options)).tool_detail(ToolDetail::Results);
    let client = start(builder.on_failure(move |failure| {
        sender
            .send((failure.recovered, failure.error.to_string()))
            .unwrap();
    }))
    .await;
    let paused = client.say("t", "go").await;
    assert!(!format!("{paused:?}").contains("db-7"));
    let denial = json!([{ "interruptId": paused.interrupts()[0]["id"], "status": "cancelled" }]);
    assert_eq!(client.resume("t", denial).await.text(), "Done.");
    let cause = "the tool `look` of `clerk` failed: db-7.internal is down";
    assert_eq!(
        seen.try_iter().collect::<Vec<_>>(),
        [(true, cause.to_owned())]
    );
}

#[tokio::test]
async fn a_client_that_leaves_stops_its_run_and_can_continue_it() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    drop(client.begin_tool("t", "wait").await);
    let thread = client.settled("t").await;
    assert_eq!(thread["run"]["status"], "cancelled");
    shop.gate.add_permits(1);
    let input = json!({ "threadId": "t", "runId": "r", "messages": thread["messages"] });
    let events = client.run(&input).await;
    let announced = thread["messages"][1]["toolCalls"][0]["id"].clone();
    assert_eq!(events.all("TOOL_CALL_RESULT", "/toolCallId"), [announced]);
    assert_eq!(events.text(), "That is done.");
    assert_eq!(shop.model.requests().len(), 2);
}

#[tokio::test]
async fn threads_are_listed_and_deleted() {
    let sessions = Sessions::in_memory();
    let client =
        start(Server::builder(Shop::new().agent("clerk")).sessions(sessions.clone())).await;
    client.say("a/b ü", "one").await;
    let listed = client.get("/threads").await.json();
    assert_eq!(listed["threads"][0]["id"], "a/b ü");
    assert!(listed["threads"][0]["updatedAt"].as_u64().unwrap() > 1_700_000_000_000);
    let deleted = client
        .send(Request::delete("/threads/a%2Fb%20%C3%BC"), ())
        .await;
    assert_eq!(deleted.status, StatusCode::NO_CONTENT);
    assert_eq!(sessions.list("local").await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn five_hundred_conversations_at_once_never_mix() {
    const COUNT: usize = 500;
    // Both ends of every connection are in this process.
    rlimit::increase_nofile_limit(4096).unwrap();
    // No run passes its tool until all are in theirs.
    let barrier = Arc::new(Barrier::new(COUNT));
    let meet = FunctionTool::new("meet", "Meets.", move |given: Value, at: ToolContext| {
        let barrier = Arc::clone(&barrier);
        async move {
            barrier.wait().await;
            let owner = at.get::<Caller>().unwrap().owner();
            Ok(format!("{owner} said {}", given["said"].as_str().unwrap()))
        }
    });
    let model = ScriptedClient::new().respond_with(|request| {
        let last = request.messages.last().unwrap();
        match last.tool_results().next() {
            Some(result) => Reply::text(&result.content),
            None => Reply::tool_call("meet", json!({ "said": last.text() })),
        }
    });
    let builder = Server::builder(agent(model, AgentOptions::new("host").tool(meet)));
    let client = start(
        builder
            .authenticate(by_token)
            .tool_detail(ToolDetail::Results),
    )
    .await;
    let converse = |number: usize| {
        // Fifty owners use the same ten thread ids.
        let (owner, thread) = (format!("user{}", number / 10), format!("t{}", number % 10));
        let client = client.signed_in(&format!("{owner}-token"));
        tokio::spawn(async move {
            let mut expected = Vec::new();
            for turn in 0..2 {
                let said = format!("turn {turn} of {number}");
                let answer = format!("{owner} said {said}");
                let events = client.say(&thread, &said).await;
                assert_eq!(events.text(), answer);
                let arguments = json!({ "said": said }).to_string();
                assert_eq!(events.all("TOOL_CALL_ARGS", "/delta"), [arguments]);
                assert_eq!(
                    events.all("TOOL_CALL_RESULT", "/content"),
                    [answer.as_str()]
                );
                assert_eq!(events.last()["threadId"], thread);
                expected.extend([json!(said), Value::Null, json!(answer), json!(answer)]);
                let stored = events.snapshot().into_iter().map(|m| m["content"].clone());
                assert_eq!(stored.collect::<Vec<_>>(), expected);
            }
        })
    };
    let conversations = futures_util::future::try_join_all((0..COUNT).map(converse));
    assert_eq!(conversations.await.unwrap().len(), COUNT);
}
