use foundry_runtime::providers::{Anthropic, Thinking};
use foundry_runtime::{
    ChatClient, ChatErrorKind, FinishReason, Message, Part, Role, ToolCall, ToolChoice, ToolResult,
};
use serde_json::json;

use crate::reasoning::reasoning_events;
use crate::server::{Reply, Server};
use crate::support::{
    KEY, OnTestTransport as _, Wire, block_delta, block_start, calls, next_round, question,
    stop_reason,
};

#[tokio::test]
async fn roles_alternate_and_the_cache_is_marked() {
    let call = ToolCall::new("functions.f:0", "f", r#"{"x":1}"#);
    let mut failed = ToolResult::new(&call, "No");
    failed.is_error = true;
    let mut request = question();
    request.instructions = "Be brief.".into();
    request.messages = vec![
        Message::system("Be kind."),
        Message::user("Hi"),
        Message::assistant(" \n"),
        Message::user("Hello?"),
        Message::new(Role::Assistant, [Part::ToolCall(call)]),
        Message::new(Role::Tool, [Part::ToolResult(failed)]),
        Message::system("Wrap up."),
    ];
    let server = Server::playing([Wire::Messages.saying("ok")]).await;
    let client = Anthropic::builder()
        .on_test_transport()
        .base_url(format!("{}/v1/", server.url))
        .api_key(KEY)
        .model("m");
    client
        .build()
        .unwrap()
        .complete(&request, None)
        .await
        .unwrap();
    let sent = server.last();
    assert_eq!(sent.line, "POST /v1/messages");
    assert_eq!(
        (
            &*sent.headers["x-api-key"],
            &*sent.headers["anthropic-version"]
        ),
        (KEY, "2023-06-01")
    );
    let text = |text| json!({"type": "text", "text": text});
    let cached =
        |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let result = json!({"type": "tool_result", "tool_use_id": "c00000000", "content": "No", "is_error": true});
    let expected = json!({
        "model": "m",
        "max_tokens": 16384,
        "system": [text("Be brief."), cached("Be kind.")],
        "tools": [{"name": "get_weather", "description": "Gets the weather.", "input_schema": request.tools[0].parameters}],
        "messages": [
            {"role": "user", "content": [text("Hi"), text("Hello?")]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c00000000", "name": "f", "input": {"x": 1}}]},
            {"role": "user", "content": [result, cached("Wrap up.")]},
        ],
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn thinking_leaves_out_what_it_cannot_be_combined_with() {
    let server = Server::playing([Wire::Messages.saying("ok")]).await;
    let mut request = question();
    (request.temperature, request.max_output_tokens) = (Some(0.2), Some(100));
    request.tool_choice = ToolChoice::Required;
    for (thinking, sent, limit) in [
        (
            Thinking::Budget(2000),
            json!({"type": "enabled", "budget_tokens": 2000}),
            2100,
        ),
        (Thinking::Adaptive, json!({"type": "adaptive"}), 100),
    ] {
        let builder = Anthropic::builder()
            .on_test_transport()
            .base_url(&server.url)
            .model("m")
            .prompt_caching(false);
        builder
            .thinking(thinking)
            .build()
            .unwrap()
            .complete(&request, None)
            .await
            .unwrap();
        let body = server.last().body;
        assert_eq!(
            (&body["thinking"], &body["max_tokens"]),
            (&sent, &json!(limit))
        );
        assert_eq!(
            (body.get("temperature"), body.get("tool_choice")),
            (None, None)
        );
        assert!(!body.to_string().contains("cache_control"));
    }
}

#[tokio::test]
async fn a_thinking_block_goes_back_before_its_call() {
    let body = Wire::Messages
        .sent_after(Reply::events(reasoning_events(Wire::Messages)))
        .await;
    let expected = json!([
        {"type": "thinking", "thinking": "Hm", "signature": "SIGNED"},
        {"type": "tool_use", "id": "a", "name": "get_weather", "input": {}},
    ]);
    assert_eq!(body["messages"][1]["content"], expected);
}

#[tokio::test]
async fn thinking_that_the_server_no_longer_accepts_is_dropped_once() {
    let message = "messages.1.content.0: Invalid `signature` in `thinking` block.";
    let stale = Reply::error(400, json!({"error": {"message": message}}));
    let thinking = Reply::events(reasoning_events(Wire::Messages));
    let server =
        Server::playing([thinking, stale.clone(), Wire::Messages.saying("ok"), stale]).await;
    let client = Wire::Messages.client(&server);
    let request = next_round(
        question(),
        &client.complete(&question(), None).await.unwrap(),
    );
    assert_eq!(
        client
            .complete(&request, None)
            .await
            .unwrap()
            .message
            .text(),
        "ok"
    );
    assert!(!server.last().body.to_string().contains("SIGNED"));
    let error = client.complete(&request, None).await.unwrap_err();
    assert_eq!(
        (error.kind, server.received().len()),
        (ChatErrorKind::InvalidRequest, 5)
    );
}

#[tokio::test]
async fn tool_use_that_starts_without_input() {
    let events = [
        block_start(0, json!({"type": "tool_use", "id": "a", "name": "f"})),
        block_delta(
            0,
            json!({"type": "input_json_delta", "partial_json": "{\"x\":1}"}),
        ),
        block_start(1, json!({"type": "tool_use", "id": "b", "name": "g"})),
        stop_reason("tool_use"),
    ];
    let response = Wire::Messages.read(Reply::events(events)).await.unwrap();
    assert_eq!(calls(&response), [r#"f({"x":1})"#, "g({})"]);
}

#[tokio::test]
async fn usage_counts_cached_input_and_is_not_added_up() {
    let first = json!({"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1});
    let mut last = stop_reason("end_turn");
    last["usage"] = json!({"input_tokens": null, "output_tokens": 9});
    let events = [
        json!({"type": "message_start", "message": {"usage": first}}),
        last,
    ];
    let usage = Wire::Messages
        .read(Reply::events(events))
        .await
        .unwrap()
        .usage;
    assert_eq!((usage.input_tokens, usage.output_tokens), (125, 9));
    assert_eq!(
        (usage.cache_read_tokens, usage.cache_write_tokens),
        (100, 20)
    );
}

#[tokio::test]
async fn a_paused_web_search_goes_back_as_it_came() {
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"encrypted_content": "e"}]});
    let source = json!({"type": "web_search_result_location", "url": "https://example.com", "encrypted_index": "i"});
    let events = [
        block_start(
            0,
            json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}),
        ),
        block_delta(
            0,
            json!({"type": "input_json_delta", "partial_json": "{\"query\":\"rain\"}"}),
        ),
        block_start(1, found.clone()),
        block_start(2, json!({"type": "text", "text": ""})),
        block_delta(2, json!({"type": "citations_delta", "citation": source})),
        block_delta(2, json!({"type": "text_delta", "text": "Wet."})),
        stop_reason("pause_turn"),
    ];
    let server = Server::playing([Reply::events(events)]).await;
    let (client, mut request) = (Wire::Messages.client(&server), question());
    request.web_search = true;
    let response = client.complete(&request, None).await.unwrap();
    assert_eq!(
        (&response.finish_reason, calls(&response).len()),
        (&FinishReason::Paused, 0)
    );
    assert_eq!(
        response.message.citations().next().unwrap().url,
        "https://example.com"
    );
    request.messages.push(response.message);
    client.complete(&request, None).await.unwrap();
    let body = server.last().body;
    assert_eq!(body["tools"][1]["type"], "web_search_20250305");
    let expected = json!([
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "rain"}},
        found,
        {"type": "text", "text": "Wet.", "citations": [source]},
    ]);
    assert_eq!(body["messages"][1]["content"], expected);
}
