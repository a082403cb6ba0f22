//! Giving a run its input, and reading its result.

use std::time::{Duration, SystemTime};

use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AnswerPiece, CancellationToken, ErrorKind, File, Image, Part, Usage, prelude::*};

use super::{Outcome, builder};
use crate::generated;

#[foundry_agent(name = "helper", instructions = "Be brief.", functions = [], extra_instructions = today)]
pub struct Helper;

impl Helper {
    pub fn today() -> String {
        format!("It is now {}.", httpdate::fmt_http_date(SystemTime::now()))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Ticket {
    /// Whether it cannot wait a day.
    pub urgent: bool,
}

#[foundry_agent(name = "sorter", functions = [], output = Ticket, client = "cheap")]
pub struct Sorter;

fn helper(replies: impl IntoIterator<Item = impl Into<Reply>>) -> (Agent, ScriptedClient) {
    let model = ScriptedClient::new().script("helper", replies);
    (builder(&model).build().unwrap().agent::<Helper>(), model)
}

#[tokio::test]
async fn a_session_carries_the_conversation() -> Outcome {
    let (agent, model) = helper(["Hello.", "Ada."]);
    let session = Session::new();
    agent.run("I am Ada.").session(&session).await?;
    let result = agent.run("Who am I?").session(&session).await?;

    assert_eq!(result.text(), "Ada.");
    let sent: Vec<_> = model.requests()[1].messages.iter().map(Message::text).collect();
    assert_eq!(sent, ["I am Ada.", "Hello.", "Who am I?"]);
    Ok(())
}

#[tokio::test]
async fn the_answer_streams() -> Outcome {
    let (agent, _) = helper([Reply::text("Let me see.").and_tool_call("look", serde_json::json!({})), "Once upon a time.".into()]);
    let mut screen = String::new();
    let mut answer = agent.run("Tell me a story.").stream_answer();
    while let Some(piece) = answer.next_piece().await {
        match piece? {
            AnswerPiece::Text(text) => screen += &text,
            AnswerPiece::Discard => screen.clear(),
            _ => {}
        }
    }

    assert_eq!(screen, "Once upon a time.");
    Ok(())
}

#[tokio::test]
async fn a_named_client_gives_a_typed_answer() -> Outcome {
    let large = ScriptedClient::new();
    let small = ScriptedClient::new().script("sorter", [r#"{"urgent": true}"#]);
    let foundry = Foundry::builder(generated::registry())
        .chat_client(large)
        .named_client("cheap", small)
        .build()?;
    let ticket: Ticket = foundry.agent::<Sorter>().run("The site is down!").await?.output()?;

    assert!(ticket.urgent);
    Ok(())
}

#[tokio::test]
async fn files_and_images_reach_the_model() -> Outcome {
    let (agent, model) = helper(["Yes."]);
    let (png_bytes, pdf_bytes) = (b"\x89PNG", b"%PDF-1.7");
    let message = Message::user("Is this what I ordered?")
        .with_file(File::new("parcel.png", "image/png", png_bytes))
        .with_file(File::new("order.pdf", "application/pdf", pdf_bytes))
        .with_image(Image::Url("https://example.com/kettle.jpg".into()));
    agent.run(message).await?;

    let sent = &model.requests()[0].messages[0];
    let bytes: Vec<_> = sent.files().filter_map(File::bytes).collect();
    assert_eq!(bytes, [&png_bytes[..], &pdf_bytes[..]]);
    assert!(matches!(sent.parts.last(), Some(Part::Image(Image::Url(_)))));
    Ok(())
}

#[tokio::test]
async fn the_date_follows_the_instructions() -> Outcome {
    let (agent, model) = helper(["Tuesday."]);
    let before = SystemTime::now() - Duration::from_secs(1);
    agent.run("Which day is it?").await?;

    let instructions = &model.requests()[0].instructions;
    let date = instructions.strip_prefix("Be brief.\n\nIt is now ").unwrap();
    assert!(httpdate::parse_http_date(date.trim_end_matches('.'))? >= before);
    Ok(())
}

#[tokio::test]
async fn a_token_or_a_timeout_stops_a_run() {
    let (agent, _) = helper([Reply::text("Late.").after(Duration::from_secs(3600))]);
    let stop = CancellationToken::new();
    let run = agent.run("Think hard.").cancellation(stop.clone()).timeout(Duration::from_secs(60));
    stop.cancel();
    assert!(matches!(run.await.unwrap_err().kind(), ErrorKind::Cancelled));

    let late = agent.run("Think hard.").timeout(Duration::from_millis(5)).await;
    assert!(matches!(late.unwrap_err().kind(), ErrorKind::Deadline));
}

#[tokio::test]
async fn usage_is_counted() -> Outcome {
    let (agent, _) = helper([Reply::text("Hi.").with_usage(Usage::new(30, 12))]);
    let result = agent.run("Hello.").token_budget(20_000).await?;
    let tokens = result.usage().total_tokens();

    assert_eq!(tokens, 42);
    assert_eq!(result.usage_by_agent()["helper"].output_tokens, 12);
    assert_eq!(result.usage_by_model().into_values().sum::<Usage>(), result.usage());
    Ok(())
}
