//! A real model, through all three protocols. `make test-live-providers` starts it.

use std::sync::Arc;

use foundry_runtime::providers::{Anthropic, OpenAi, OutputMode};
use foundry_runtime::{
    ChatClient, ChatErrorKind, ChatRequest, ChatResponse, File, Message, OutputSchema, Part, Role,
    ToolChoice,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::files::{after_tool, png};
use crate::histories::random_history;
use crate::support::{OnTestTransport as _, WIRES, Wire, next_round, question, stream};

/// The client that the environment names, with `key` in place of its own if there is one.
fn client(wire: Wire, mode: OutputMode, key: &str) -> Arc<dyn ChatClient> {
    let openai = OpenAi::builder()
        .on_test_transport()
        .api_key(key)
        .env()
        .output_mode(mode);
    match wire {
        Wire::Chat => Arc::new(openai.build().unwrap()),
        Wire::Responses => Arc::new(openai.responses().build().unwrap()),
        Wire::Messages => Arc::new(
            Anthropic::builder()
                .on_test_transport()
                .api_key(key)
                .env()
                .output_mode(mode)
                .build()
                .unwrap(),
        ),
    }
}

async fn ask(client: &dyn ChatClient, request: &ChatRequest, streamed: bool) -> ChatResponse {
    if !streamed {
        return client.complete(request, None).await.unwrap();
    }
    let (response, seen) = stream(client, request).await;
    let response = response.unwrap();
    assert_eq!(seen.text, response.message.text());
    response
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn a_tool_round_whole_and_streamed() {
    for (wire, streamed) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
        let client = client(wire, OutputMode::Native, "");
        let mut request = question();
        request.max_output_tokens = Some(40);
        let first = ask(&*client, &request, streamed).await;
        let call = first
            .message
            .tool_calls()
            .next()
            .unwrap_or_else(|| panic!("{wire:?}: {first:?}"));
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
        assert_eq!(
            (&*call.name, arguments["city"].as_str()),
            ("get_weather", Some("Oslo"))
        );
        assert!(
            first.usage.input_tokens > 100 && first.usage.output_tokens > 10,
            "{first:?}"
        );

        let mut request = next_round(request, &first);
        request.max_output_tokens = Some(24);
        let second = ask(&*client, &request, streamed).await;
        assert!(
            second.message.text().to_lowercase().contains("rain"),
            "{wire:?}: {second:?}"
        );
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Capital {
    city: String,
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn structured_output_whole_and_streamed() {
    // llama.cpp reads the schema field of Chat Completions only.
    let modes = WIRES.map(|wire| (wire, OutputMode::Tool)).into_iter();
    for (wire, mode) in modes.chain([(Wire::Chat, OutputMode::Native)]) {
        let mut request = ChatRequest::new([Message::user("What is the weather in Oslo?")]);
        request.output = Some(Arc::new(OutputSchema::of::<Capital>()));
        request.max_output_tokens = Some(40);
        for streamed in [false, true] {
            let text = ask(&*client(wire, mode, ""), &request, streamed)
                .await
                .message
                .text();
            let capital: Capital =
                serde_json::from_str(&text).unwrap_or_else(|e| panic!("{wire:?}: {e} in {text}"));
            assert!(capital.city.contains("Oslo"), "{wire:?} {mode:?}: {text}");
        }
    }
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn a_named_tool_choice_is_obeyed() {
    let mut request = question();
    let mut other = (*request.tools[0]).clone();
    other.name = "book_hotel".into();
    request.tools.push(other.into());
    request.tool_choice = ToolChoice::Named("book_hotel".into());
    request.max_output_tokens = Some(40);
    for wire in WIRES {
        let response = ask(&*client(wire, OutputMode::Native, ""), &request, false).await;
        let called = response.message.tool_calls().next().map(|call| &*call.name);
        assert_eq!(called, Some("book_hotel"), "{wire:?}: {response:?}");
    }
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn the_servers_own_errors_have_their_kinds() {
    let too_long = ChatRequest::new([Message::user("rain ".repeat(10_000))]);
    for wire in WIRES {
        let (outcome, _) = stream(&*client(wire, OutputMode::Native, ""), &too_long).await;
        assert_eq!(
            outcome.unwrap_err().kind,
            ChatErrorKind::ContextLength,
            "{wire:?}"
        );
        let (outcome, _) = stream(&*client(wire, OutputMode::Native, "wrong"), &question()).await;
        assert_eq!(outcome.unwrap_err().kind, ChatErrorKind::Auth, "{wire:?}");
    }
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn any_history_passes_a_template_that_enforces_alternation() {
    let turns = json!([{"role": "user", "content": "a"}, {"role": "user", "content": "b"}]);
    let unordered = OpenAi::builder().env().body_field("messages", turns);
    let outcome = unordered.build().unwrap().complete(&question(), None).await;
    assert!(outcome.unwrap_err().message.contains("must alternate"));

    for wire in WIRES {
        let client = client(wire, OutputMode::Native, "");
        for seed in 0..16 {
            let mut request = ChatRequest::new(random_history(seed, false));
            // The agent loop never sends the model's own words last.
            request.messages.push(Message::user("Go on."));
            request.max_output_tokens = Some(1);
            let outcome = client.complete(&request, None).await;
            assert!(outcome.is_ok(), "{wire:?}, seed {seed}: {outcome:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn a_text_file_is_read() {
    let file = File::text("pet.txt", "The dog's name is Biscuit.");
    let mut message = Message::new(Role::User, []).with_file(file);
    message
        .parts
        .push(Part::Text("What is the dog's name?".into()));
    let mut request = ChatRequest::new([message]);
    (request.max_output_tokens, request.temperature) = (Some(24), Some(0.0));
    for wire in WIRES {
        let response = ask(&*client(wire, OutputMode::Native, ""), &request, false).await;
        let text = response.message.text();
        assert!(text.contains("Biscuit"), "{wire:?}: {text}");
    }
}

#[tokio::test]
#[ignore = "needs a model: run `make test-live-providers`"]
async fn a_server_without_pdfs_refuses_the_users_by_name_and_goes_on_after_a_tools() {
    let pdf = File::new("terms.pdf", "application/pdf", "%PDF-1.4");
    for wire in [Wire::Chat, Wire::Responses] {
        let client = client(wire, OutputMode::Native, "");
        let given = ChatRequest::new([Message::user("Read it.").with_file(pdf.clone())]);
        let error = client.complete(&given, None).await.unwrap_err();
        assert!(error.message.contains("terms.pdf"), "{wire:?}: {error}");

        let mut returned = after_tool([pdf.clone(), png()]);
        returned.max_output_tokens = Some(1);
        let outcome = client.complete(&returned, None).await;
        assert!(outcome.is_ok(), "{wire:?}: {outcome:?}");
    }
}
