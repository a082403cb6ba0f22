//! Whatever JSON a server sends, the client does not panic, and can send the reply back.

use serde_json::{Value, json};

use crate::reasoning::reasoning_events;
use crate::server::{Reply, Server};
use crate::support::{WIRES, Wire, block_delta, next_round, question, stream};

const CASES: usize = 500;

fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(children).filter(|_| random.u8(..5) != 0) {
        Some(child) => mutate(child, random),
        None => {
            let odd = [
                json!(null),
                json!(""),
                json!("é"),
                json!(u64::MAX),
                json!(-1.5),
                json!([]),
                json!([7]),
                json!({}),
            ];
            *value = random.choice(odd).unwrap();
        }
    }
}

#[tokio::test]
async fn mutated_replies() {
    let mut random = fastrand::Rng::with_seed(4);
    for wire in WIRES {
        let mut original = wire.text_events("Hi");
        if wire == Wire::Messages {
            original.insert(
                1,
                block_delta(
                    0,
                    json!({"type": "citations_delta", "citation": {"url": "u"}}),
                ),
            );
            original.insert(
                0,
                json!({"type": "message_start", "message": {"usage": {"input_tokens": 1}}}),
            );
        }
        original.splice(original.len() - 1.., reasoning_events(wire));
        let replies = (0..CASES).map(|_| {
            let mut events = original.clone();
            for _ in 0..random.usize(1..4) {
                let position = random.usize(..events.len());
                mutate(&mut events[position], &mut random);
            }
            Reply::events(events)
        });
        let server = Server::playing(replies).await;
        let client = wire.client(&server);
        let (mut request, mut replies) = (question(), 0);
        for _ in 0..CASES {
            request.single_attempt = true;
            if let (Ok(response), _) = stream(&*client, &request).await {
                assert!(
                    response
                        .message
                        .tool_calls()
                        .all(|call| !call.id.is_empty())
                );
                request = next_round(question(), &response);
                replies += 1;
            }
        }
        assert!(
            (CASES / 10..CASES).contains(&replies),
            "{wire:?} read {replies}"
        );
    }
}
