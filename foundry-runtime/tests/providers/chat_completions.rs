//! Chat Completions: the request, and the shapes that chunks come in.

use foundry_runtime::providers::OpenAi;
use foundry_runtime::{
    ChatClient, ChatErrorKind, ChatRequest, FinishReason, Image, Message, ToolChoice, Usage,
};
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{KEY, OnTestTransport as _, Wire, calls, delta, finish, question, stream};

fn usage(input: u64, output: u64) -> Value {
    json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}})
}

#[tokio::test]
async fn the_request_holds_what_was_asked_and_no_more() {
    let server = Server::playing([Wire::Chat.saying("ok")]).await;
    let mut request = question();
    request.instructions = "Be brief.".into();
    request.temperature = Some(0.5);
    request.max_output_tokens = Some(9);
    stream(&*Wire::Chat.client(&server), &request)
        .await
        .0
        .unwrap();
    let sent = server.last();
    assert_eq!(sent.line, "POST /chat/completions");
    assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
    let function = json!({"name": "get_weather", "description": "Gets the weather.", "parameters": request.tools[0].parameters});
    let expected = json!({
        "model": "m",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "What is the weather in Oslo?"},
        ],
        "tools": [{"type": "function", "function": function}],
        "temperature": 0.5,
        "max_tokens": 9,
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn a_local_server_gets_no_key_and_the_users_own_fields() {
    let server = Server::playing([Wire::Chat.saying("ok")]).await;
    let builder = OpenAi::builder()
        .on_test_transport()
        .base_url(format!("{}/v1/?tenant=a", server.url))
        .model("m");
    let builder = builder
        .header("X-Title", "Shop")
        .body_field("reasoning_effort", "low");
    let client = builder
        .body_field("stream_options", Value::Null)
        .build()
        .unwrap();
    stream(&client, &question()).await.0.unwrap();
    let sent = server.last();
    assert_eq!(sent.line, "POST /v1/chat/completions?tenant=a");
    assert_eq!(
        (sent.headers.get("authorization"), &*sent.headers["x-title"]),
        (None, "Shop")
    );
    assert_eq!(
        (
            sent.body.get("stream_options"),
            &sent.body["reasoning_effort"]
        ),
        (None, &json!("low"))
    );
    assert_eq!(
        (&*client.info().provider, &*client.info().model),
        ("openai", "m")
    );
}

#[tokio::test]
async fn images_are_sent_in_every_protocol() {
    let message = Message::user("See").with_image(Image::Url("https://example.com/a.png".into()));
    let inline = Image::Base64 {
        media_type: "image/png".into(),
        data: "AAAA".into(),
    };
    let request = ChatRequest::new([message.with_image(inline)]);
    let chat = &Wire::Chat.sent(&request).await["messages"][0]["content"];
    assert_eq!(
        chat[1],
        json!({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}})
    );
    assert_eq!(chat[2]["image_url"]["url"], "data:image/png;base64,AAAA");
    let responses = &Wire::Responses.sent(&request).await["input"][0]["content"];
    assert_eq!(
        responses[2],
        json!({"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"})
    );
    let messages = &Wire::Messages.sent(&request).await["messages"][0]["content"];
    assert_eq!(
        messages[1]["source"],
        json!({"type": "url", "url": "https://example.com/a.png"})
    );
    assert_eq!(
        messages[2]["source"],
        json!({"type": "base64", "media_type": "image/png", "data": "AAAA"})
    );
}

#[tokio::test]
async fn a_named_choice_is_sent_as_the_only_tool_because_llama_cpp_ignores_names() {
    let mut request = question();
    let mut other = (*request.tools[0]).clone();
    other.name = "other".into();
    request.tools.push(other.into());
    request.tool_choice = ToolChoice::Named("other".into());
    for (wire, choice) in [
        (Wire::Chat, json!("required")),
        (Wire::Responses, json!("required")),
        (Wire::Messages, json!({"type": "any"})),
    ] {
        let body = wire.sent(&request).await;
        assert_eq!(body["tool_choice"], choice);
        let tools = body["tools"].to_string();
        assert!(
            tools.contains("other") && !tools.contains("get_weather"),
            "{tools}"
        );
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_honoured_is_not_sent() {
    let server = Server::playing([Wire::Chat.saying("ok")]).await;
    let (mut searching, mut choosing) = (question(), question());
    searching.web_search = true;
    choosing.tool_choice = ToolChoice::Named("absent".into());
    for request in [searching, choosing] {
        let error = Wire::Chat
            .client(&server)
            .complete(&request, None)
            .await
            .unwrap_err();
        assert_eq!(error.kind, ChatErrorKind::Config);
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn empty_choices_first_and_last() {
    let first = json!({"choices": [], "id": "", "prompt_filter_results": []});
    let text = json!({"id": "r1", "model": "m-1", "choices": [{"delta": {"content": "Hi"}}]});
    let response = Wire::Chat
        .read(Reply::events([first, text, finish("stop"), usage(3, 1)]))
        .await
        .unwrap();
    assert_eq!(
        (response.message.text(), response.usage),
        ("Hi".into(), Usage::new(3, 1))
    );
    assert_eq!(
        (response.id.as_deref(), response.model.as_deref()),
        (Some("r1"), Some("m-1"))
    );
}

#[tokio::test]
async fn null_tool_calls_and_unknown_fields() {
    let odd =
        delta(json!({"content": "Hi", "tool_calls": null, "role": "narrator", "audio": {"x": 1}}));
    let response = Wire::Chat
        .read(Reply::events([odd, finish("out_of_ideas")]))
        .await
        .unwrap();
    assert_eq!(
        (response.message.text(), calls(&response).len()),
        ("Hi".into(), 0)
    );
    assert_eq!(
        response.finish_reason,
        FinishReason::Other("out_of_ideas".into())
    );
}

#[tokio::test]
async fn a_finish_reason_twice() {
    for reasons in [["length", "length"], ["length", "stop"], ["stop", "length"]] {
        let events = [
            delta(json!({"content": "Hi"})),
            finish(reasons[0]),
            finish(reasons[1]),
        ];
        let response = Wire::Chat.read(Reply::events(events)).await.unwrap();
        assert_eq!(response.finish_reason, FinishReason::Length, "{reasons:?}");
    }
}

#[tokio::test]
async fn no_finish_reason_or_the_wrong_one() {
    let call = &Wire::Chat.call_events("a", "f", "{}")[0];
    for end in ["[DONE]".to_owned(), finish("stop").to_string()] {
        let response = Wire::Chat
            .read(Reply::sse(format!("data: {call}\n\ndata: {end}\n\n")))
            .await;
        assert_eq!(response.unwrap().finish_reason, FinishReason::ToolCalls);
    }
}

#[tokio::test]
async fn usage_twice_is_not_added() {
    let mut last = usage(10, 7);
    last["usage"]["prompt_tokens_details"] = json!({"cached_tokens": 8});
    last["usage"]["completion_tokens_details"] = json!({"reasoning_tokens": 4});
    let events = [
        usage(10, 1),
        finish("stop"),
        last,
        json!({"choices": [], "usage": null}),
    ];
    let usage = Wire::Chat.read(Reply::events(events)).await.unwrap().usage;
    assert_eq!((usage.input_tokens, usage.output_tokens), (10, 7));
    assert_eq!((usage.cache_read_tokens, usage.reasoning_tokens), (8, 4));
}

#[tokio::test]
async fn content_as_a_list_of_parts() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]});
    let events = [
        delta(json!({"content": [thinking, {"type": "text", "text": "Hi"}]})),
        finish("stop"),
    ];
    let server = Server::playing([Reply::events(events)]).await;
    let (response, streamed) = stream(&*Wire::Chat.client(&server), &question()).await;
    assert_eq!(
        (response.unwrap().message.text(), streamed.reasoning),
        ("Hi".into(), "Hm".into())
    );
}
