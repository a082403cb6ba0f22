//! Reasoning and commentary are kept out of the answer, whole and streamed.

use foundry_runtime::{ChatRequest, ChatResponse, FinishReason};
use serde_json::{Value, json};

use crate::server::{Reply, Server, Then};
use crate::support::{
    Streamed, WIRES, Wire, block_delta, completed, delta, finish, question, stop_reason, stream,
};

/// A reply of `text`, streamed in `pieces`.
fn in_pieces(wire: Wire, pieces: &[&str]) -> Vec<Value> {
    let mut events = wire.text_events(&pieces.concat());
    let at = events.len() - 2;
    let deltas = pieces.iter().map(|piece| match wire {
        Wire::Chat => delta(json!({"content": piece})),
        Wire::Responses => json!({"type": "response.output_text.delta", "delta": piece}),
        Wire::Messages => block_delta(0, json!({"type": "text_delta", "text": piece})),
    });
    events.splice(at..=at, deltas);
    events
}

async fn read(wire: Wire, events: Vec<Value>, request: &ChatRequest) -> (ChatResponse, Streamed) {
    let server = Server::playing([Reply::events(events)]).await;
    let client = wire.client(&server);
    let (response, streamed) = stream(&*client, request).await;
    let response = response.unwrap();
    let whole = client.complete(request, None).await.unwrap();
    assert_eq!(whole.message.text(), response.message.text());
    (response, streamed)
}

#[tokio::test]
async fn a_leading_think_block_is_reasoning_however_it_is_cut() {
    for (text, reasoning, answer) in [
        (
            "<think>Not APPROVED.</think>Fix line 2.",
            "Not APPROVED.",
            "Fix line 2.",
        ),
        (
            "\n<think>\na </ b\n</think>\n\n雨 </think>",
            "\na </ b\n",
            "雨 </think>",
        ),
        ("<think></think> <think>b</think><b>", "b", "<b>"),
        ("<thinking>a</thinking>[1]", "a", "[1]"),
        ("[THINK]a[/THINK]<", "a", "<"),
        ("◁think▷a◁/think▷b", "a", "b"),
        ("<think>a</think>", "a", ""),
        ("Write <think>a</think>", "", "Write <think>a</think>"),
        (" <thin air", "", " <thin air"),
        ("<thi", "", "<thi"),
        ("<think>Yes.", "Yes.", "<think>Yes."),
    ] {
        let ends = text.char_indices().map(|(at, _)| text.split_at(at));
        let letters = text.split_inclusive(|_| true).collect();
        let cuts = ends.map(|(head, tail)| (Wire::Chat, vec![head, tail]));
        for (wire, pieces) in cuts.chain(WIRES.map(|wire| (wire, Vec::clone(&letters)))) {
            let (response, streamed) = read(wire, in_pieces(wire, &pieces), &question()).await;
            assert_eq!(
                (
                    &*response.message.text(),
                    &*streamed.text,
                    &*streamed.reasoning
                ),
                (answer, answer, reasoning),
                "{wire:?} {pieces:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_block_that_the_limit_cut_is_no_answer() {
    let events = vec![
        delta(json!({"content": "<think>APPROVED?"})),
        finish("length"),
    ];
    let (response, streamed) = read(Wire::Chat, events, &question()).await;
    assert_eq!((&*response.message.text(), &*streamed.text), ("", ""));
    assert_eq!(response.finish_reason, FinishReason::Length);
}

#[tokio::test]
async fn a_template_may_have_opened_the_block() {
    for (text, answer) in [
        ("Hm.\n</think>\n\nYes.", Some("Yes.")),
        ("End with </think>\nso.", None),
        ("```\n</think>\n```", None),
    ] {
        let response = Wire::Chat.read(Wire::Chat.saying(text)).await.unwrap();
        assert_eq!(response.message.text(), answer.unwrap_or(text));
    }
}

#[tokio::test]
async fn tags_that_the_prompt_asks_for_stay_in_the_answer() {
    let mut request = question();
    request.instructions = "Reason in <thinking> tags.".into();
    let text = "<thinking>a</thinking>b";
    let (response, streamed) = read(Wire::Chat, Wire::Chat.text_events(text), &request).await;
    assert_eq!((&*response.message.text(), &*streamed.text), (text, text));
}

#[tokio::test]
async fn a_block_goes_back_only_with_the_call_that_it_led_to() {
    let mut events = vec![delta(json!({"content": "<think>Hm</think>\nLooking."}))];
    events.extend(Wire::Chat.call_events("a", "f", "{}"));
    let body = Wire::Chat.sent_after(Reply::events(events)).await;
    assert_eq!(
        body["messages"][1]["content"],
        "<think>Hm</think>\nLooking."
    );
    for wire in WIRES {
        let body = wire
            .sent_after(wire.saying("<think>Hm</think>Wet."))
            .await
            .to_string();
        assert!(body.contains("\"Wet.\"") && !body.contains("Hm"), "{body}");
    }
}

#[tokio::test]
async fn half_a_tag_from_a_broken_attempt_is_forgotten() {
    let broken = Reply::events([delta(json!({"content": "<thi"}))]).then(Then::Cut);
    let server = Server::playing([broken, Wire::Chat.saying("<think>a</think>b")]).await;
    let (_, streamed) = stream(&*Wire::Chat.client(&server), &question()).await;
    assert_eq!((&*streamed.reasoning, &*streamed.text), ("a", "b"));
}

#[tokio::test]
async fn commentary_is_the_text_only_where_no_answer_follows() {
    let item = |phase, text| json!({"type": "message", "role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text, "annotations": []}]});
    let both = [
        item("commentary", "Let me see."),
        item("final_answer", "Wet."),
    ];
    for (items, reasoning, answer) in [
        (&both[..], "Let me see.", "Wet."),
        (&both[..1], "", "Let me see."),
    ] {
        let mut events = Vec::new();
        for item in items {
            events.push(json!({"type": "response.output_item.added", "item": {"type": "message", "phase": item["phase"]}}));
            events.push(
                json!({"type": "response.output_text.delta", "delta": item["content"][0]["text"]}),
            );
        }
        events.push(completed(json!(items)));
        let (response, streamed) = read(Wire::Responses, events.clone(), &question()).await;
        assert_eq!(
            (
                &*response.message.text(),
                &*streamed.text,
                &*streamed.reasoning
            ),
            (answer, answer, reasoning)
        );
        let body = Wire::Responses.sent_after(Reply::events(events)).await;
        assert_eq!(&body["input"].as_array().unwrap()[1..=items.len()], items);
    }
}

#[tokio::test]
async fn an_empty_reply_names_the_limit_or_the_filter_in_every_protocol() {
    use FinishReason::{ContentFilter, Length};
    let chat = |reason| Reply::events([finish(reason)]);
    let responses = |reason| {
        Reply::events([
            json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}}),
        ])
    };
    let messages = |reason| Reply::events([stop_reason(reason)]);
    let no_message = json!({"choices": [{"finish_reason": "content_filter"}]});
    for (wire, reply, reason) in [
        (Wire::Chat, chat("MAX_TOKENS"), Length),
        (
            Wire::Chat,
            chat("content_filter: PROHIBITED_CONTENT"),
            ContentFilter,
        ),
        (Wire::Chat, chat("SAFETY"), ContentFilter),
        (Wire::Chat, Reply::json(no_message), ContentFilter),
        (Wire::Responses, responses("max_output_tokens"), Length),
        (Wire::Responses, responses("content_filter"), ContentFilter),
        (Wire::Messages, messages("max_tokens"), Length),
        (Wire::Messages, messages("content_filter"), ContentFilter),
    ] {
        assert_eq!(
            wire.read(reply).await.unwrap().finish_reason,
            reason,
            "{wire:?}"
        );
    }
}
