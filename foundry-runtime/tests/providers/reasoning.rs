//! Reasoning goes back unchanged on the tool round, and only to where it came from.

use foundry_runtime::providers::OpenAi;
use foundry_runtime::{ChatClient, Message};
use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{
    OnTestTransport as _, WIRES, Wire, block_delta, block_start, delta, finish, item_done,
    next_round, question, stream,
};

/// A reply in which the model reasons, with the signature `SIGNED`, and then calls a tool.
pub(crate) fn reasoning_events(wire: Wire) -> Vec<Value> {
    let mut events = match wire {
        Wire::Chat => vec![delta(json!({
            "reasoning": "Hm",
            "reasoning_details": [{"type": "reasoning.text", "text": "Hm", "signature": "SIGNED"}],
        }))],
        Wire::Responses => vec![
            json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm"}),
            item_done(
                json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"}),
            ),
        ],
        Wire::Messages => vec![
            block_start(
                7,
                json!({"type": "thinking", "thinking": "", "signature": ""}),
            ),
            block_delta(7, json!({"type": "thinking_delta", "thinking": "Hm"})),
            block_delta(7, json!({"type": "signature_delta", "signature": "SIGNED"})),
        ],
    };
    events.extend(wire.call_events("a", "get_weather", "{}"));
    events
}

async fn chat_turn_after(deltas: impl IntoIterator<Item = Value>) -> Value {
    let events = deltas
        .into_iter()
        .map(delta)
        .chain(Wire::Chat.call_events("a", "f", "{}"));
    Wire::Chat.sent_after(Reply::events(events)).await["messages"][1].take()
}

#[tokio::test]
async fn each_text_field_goes_back_under_its_own_name() {
    for field in ["reasoning_content", "reasoning", "reasoning_text"] {
        let turn = chat_turn_after([
            json!({field: "Let me "}),
            json!({field: "see.\n"}),
            json!({field: null}),
        ])
        .await;
        let call =
            json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}});
        assert_eq!(
            turn,
            json!({"role": "assistant", "tool_calls": [call], field: "Let me see.\n"})
        );
    }
}

#[tokio::test]
async fn reasoning_details_are_joined_into_their_blocks() {
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "Let me ", "signature": null}),
        json!({"type": "reasoning.text", "index": 0, "text": "see."}),
        json!({"type": "reasoning.text", "index": 0, "signature": "s1"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "e1"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "e2"}),
    ];
    let turn = chat_turn_after(
        pieces
            .iter()
            .map(|piece| json!({"reasoning_details": [piece]})),
    )
    .await;
    let text =
        json!({"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "s1"});
    assert_eq!(
        turn["reasoning_details"],
        json!([text, pieces[3], pieces[4]])
    );
}

#[tokio::test]
async fn a_thought_signature_stays_on_the_first_call_only() {
    let signature = json!({"google": {"thought_signature": "s1"}});
    let call = json!({"id": "", "function": {"name": "f", "arguments": "{}"}});
    let mut signed = call.clone();
    signed["extra_content"] = signature.clone();
    let reply = Reply::events([delta(json!({"tool_calls": [signed, call]})), finish("stop")]);
    let sent = &Wire::Chat.sent_after(reply).await["messages"][1]["tool_calls"];
    assert_eq!(sent[0]["extra_content"], signature);
    assert_eq!(
        (&sent[1]["type"], sent[1].get("extra_content")),
        (&json!("function"), None)
    );
}

#[tokio::test]
async fn a_signature_survives_storage_and_reaches_only_its_own_server() {
    for wire in WIRES {
        let home = Server::playing([Reply::events(reasoning_events(wire))]).await;
        let (response, streamed) = stream(&*wire.client(&home), &question()).await;
        assert_eq!((&*streamed.reasoning, &*streamed.text), ("Hm", ""));
        let mut request = next_round(question(), &response.unwrap());
        let stored = serde_json::to_string(&request.messages).unwrap();
        request.messages = serde_json::from_str::<Vec<Message>>(&stored).unwrap();

        wire.client(&home).complete(&request, None).await.unwrap();
        assert!(home.last().body.to_string().contains("SIGNED"), "{wire:?}");
        for other in WIRES {
            let body = other.sent(&request).await.to_string();
            assert!(
                !body.contains("SIGNED") && !body.contains("Hm"),
                "{wire:?} to {other:?}: {body}"
            );
            assert!(body.contains("Rain"), "{body}");
        }
    }
}

#[tokio::test]
async fn another_model_on_the_same_server_gets_none() {
    let server = Server::playing([Reply::events(reasoning_events(Wire::Chat))]).await;
    let response = Wire::Chat
        .client(&server)
        .complete(&question(), None)
        .await
        .unwrap();
    let other = OpenAi::builder()
        .on_test_transport()
        .base_url(&server.url)
        .model("other")
        .build()
        .unwrap();
    other
        .complete(&next_round(question(), &response), None)
        .await
        .unwrap();
    assert!(!server.last().body.to_string().contains("SIGNED"));
}
