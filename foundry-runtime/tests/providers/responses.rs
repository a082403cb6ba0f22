use foundry_runtime::{Part, WebSearch};
use serde_json::json;

use crate::server::{Reply, Server};
use crate::support::{Wire, calls, completed, item_done, next_round, question};

#[tokio::test]
async fn the_request_is_stateless_and_its_tools_are_not_strict() {
    let mut request = question();
    request.instructions = "Be brief.".into();
    request.max_output_tokens = Some(99);
    let tool = json!({"type": "function", "name": "get_weather", "description": "Gets the weather.", "parameters": request.tools[0].parameters, "strict": false});
    let text = json!({"type": "input_text", "text": "What is the weather in Oslo?"});
    let expected = json!({
        "model": "m",
        "instructions": "Be brief.",
        "input": [{"type": "message", "role": "user", "content": [text]}],
        "tools": [tool],
        "max_output_tokens": 99,
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    assert_eq!(Wire::Responses.sent(&request).await, expected);
}

#[tokio::test]
async fn items_go_back_in_order_with_their_ids() {
    let text = json!({"type": "output_text", "text": "Looking.", "annotations": []});
    let output = json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"},
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary", "content": [text]},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": "{}", "status": "completed"},
    ]);
    let body = Wire::Responses
        .sent_after(Reply::json(json!({"output": output, "error": null})))
        .await;
    let input = body["input"].as_array().unwrap();
    assert_eq!(json!(input[1..4]), output);
    assert_eq!(
        input[4],
        json!({"type": "function_call_output", "call_id": "a", "output": "Rain"})
    );
}

#[tokio::test]
async fn reasoning_that_the_server_would_refuse_is_left_out() {
    let output = json!([
        {"type": "reasoning", "id": "rs_unstored", "summary": []},
        {"type": "message", "content": [{"type": "output_text", "text": "Over to billing."}]},
        {"type": "reasoning", "id": "rs_orphan", "summary": [], "encrypted_content": "e"},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "handoff", "arguments": "{}"},
    ]);
    let server = Server::playing([Reply::events([completed(output)])]).await;
    let client = Wire::Responses.client(&server);
    let mut response = client.complete(&question(), None).await.unwrap();
    response
        .message
        .parts
        .retain(|part| !matches!(part, Part::ToolCall(_)));
    client
        .complete(&next_round(question(), &response), None)
        .await
        .unwrap();
    let body = server.last().body.to_string();
    assert!(
        body.contains("Over to billing.") && !body.contains("rs_") && !body.contains("fc_1"),
        "{body}"
    );
}

#[tokio::test]
async fn tool_events_without_an_output_index_or_an_item_id() {
    let item = |name| json!({"type": "function_call", "call_id": name, "name": name, "arguments": "{\"x\":1}"});
    let events = [
        json!({"type": "response.output_item.added", "item": {"type": "function_call", "name": "f", "arguments": ""}}),
        json!({"type": "response.function_call_arguments.delta", "delta": "{\"x\":1}"}),
        json!({"type": "response.something_new"}),
        item_done(item("f")),
        item_done(item("g")),
        completed(json!([])),
    ];
    let response = Wire::Responses.read(Reply::events(events)).await.unwrap();
    assert_eq!(calls(&response), [r#"f({"x":1})"#, r#"g({"x":1})"#]);
}

#[tokio::test]
async fn hosted_web_search_gives_citations() {
    let note = json!({"type": "url_citation", "url": "https://example.com", "title": "Rain"});
    let output = json!([
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {"type": "message", "content": [{"type": "output_text", "text": "Wet.", "annotations": [note]}]},
    ]);
    let server = Server::playing([Reply::events([completed(output)])]).await;
    let client = Wire::Responses.client(&server);
    assert!(matches!(client.web_search(), WebSearch::Hosted));
    let mut request = question();
    request.web_search = true;
    let response = client.complete(&request, None).await.unwrap();
    assert_eq!(
        server.last().body["tools"][1],
        json!({"type": "web_search"})
    );
    let source = response.message.citations().next().unwrap();
    assert_eq!(
        (&*source.url, source.title.as_deref()),
        ("https://example.com", Some("Rain"))
    );
    assert!(calls(&response).is_empty());
}
