use std::error::Error as _;

use foundry_harness::hybrid::{
    AssemblyError, AssemblyEvent, AssemblyPhase, ContextReducer, Outcome, Reduction, TrimOldest,
    request_size,
};
use foundry_runtime::middleware::{Middleware, ModelCall, NextModelCall};
use foundry_runtime::{
    BoxFuture, ChatRequest, ChatResponse, Error, Image, Input, Message, OutputSchema, Role,
    RunResult, ToolSpec, Turn,
};
use serde_json::json;

use crate::support::{Ran, Rig, call, exchange, hybrid, texts};

/// The messages and the instructions, "Be brief.", are 569 bytes. The protected part is 25.
fn conversation() -> Vec<Message> {
    let mut messages = vec![Message::system("Rules."), Message::user("x".repeat(100))];
    messages.extend(exchange("a", &"y".repeat(400)));
    messages.extend(exchange("b", &"z".repeat(20)));
    messages.push(Message::user("The input."));
    messages
}

fn rig(reducer: impl ContextReducer, limit: usize) -> Rig {
    let rig = Rig::new(on!(enable_hybrid_compaction), |c| {
        c.harness_instructions("")
            .hybrid_compaction(hybrid(reducer, limit))
    });
    drop(rig.client.clone().respond_with(|_| "Fine.".into()));
    rig
}

async fn follow(
    rig: &Rig,
    input: impl Into<Input>,
) -> (Vec<AssemblyEvent>, Result<RunResult, Error>) {
    let mut stream = rig.harness.run(input).session(&rig.session).stream();
    let mut events = Vec::new();
    while let Some(event) = stream.next_event().await {
        events.extend(AssemblyEvent::from_event(&event));
    }
    (events, stream.into_result().await)
}

/// The outcome, the attempts and how many messages were sent.
async fn assemble(reducer: impl ContextReducer, limit: usize) -> (Outcome, usize, usize) {
    let rig = rig(reducer, limit);
    let last = follow(&rig, conversation()).await.0.pop().unwrap();
    let sent = rig.client.requests().pop();
    assert!(
        sent.iter()
            .all(|sent| request_size(sent) == last.bytes && last.bytes <= limit)
    );
    (
        last.outcome.unwrap(),
        last.attempts,
        sent.map_or(0, |sent| sent.messages.len()),
    )
}

fn changing(change: fn(&mut Vec<Message>)) -> impl ContextReducer {
    move |reduction: Reduction<'_>| {
        let mut messages = reduction.messages.to_vec();
        change(&mut messages);
        messages
    }
}

fn cause(error: &Error) -> &AssemblyError {
    error.source().unwrap().downcast_ref().unwrap()
}

#[tokio::test]
async fn two_rounds_assemble_twice_and_events_hold_no_content() {
    let rig = Rig::new(on!(enable_hybrid_compaction), |c| {
        c.tool(Ran::default().tool("look"))
            .hybrid_compaction(hybrid(TrimOldest, 5000))
    });
    let (events, _) = follow(rig.script([call("look"), "Done.".into()]), "Private.").await;
    let phases: Vec<_> = events.iter().map(|event| event.phase).collect();
    let one = [
        AssemblyPhase::Started,
        AssemblyPhase::Completed,
        AssemblyPhase::Composed,
    ];
    assert_eq!(phases, one.repeat(2));
    let assemblies = events.chunk_by(|a, b| a.assembly_id == b.assembly_id);
    assert_eq!(assemblies.map(<[_]>::len).collect::<Vec<_>>(), [3, 3]);
    assert_eq!(events[5].bytes, request_size(&rig.last_request()));
    assert!(!json!(events).to_string().contains("Private"));
}

#[tokio::test]
async fn each_size_has_its_outcome() {
    assert_eq!(
        assemble(TrimOldest, 712).await,
        (Outcome::WithinLimit, 0, 7)
    );
    assert_eq!(assemble(TrimOldest, 711).await, (Outcome::Reduced, 1, 6));
    assert_eq!(assemble(TrimOldest, 100).await, (Outcome::Reduced, 1, 4));
    assert_eq!(assemble(TrimOldest, 25).await, (Outcome::Reduced, 1, 2));
    assert_eq!(assemble(TrimOldest, 24).await, (Outcome::Irreducible, 2, 0));
}

#[tokio::test]
async fn a_reducer_is_asked_again_while_attempts_remain() {
    let halve = || changing(|m| m[1] = Message::assistant(&m[1].text()[..m[1].text().len() / 2]));
    assert_eq!(assemble(halve(), 500).await, (Outcome::Reduced, 2, 7));
    assert_eq!(
        assemble(halve(), 490).await,
        (Outcome::PreservationFallback, 2, 2)
    );
}

#[tokio::test]
async fn an_invalid_proposal_is_never_sent() {
    let invalid: [fn(&mut Vec<Message>); 9] = [
        |_| {},
        |m| drop(m.remove(0)),
        |m| m[6] = Message::user("The"),
        |m| drop(m.remove(2)),
        |m| drop(m.remove(3)),
        |m| *m = [0, 4, 5, 2, 3, 6].map(|at| m[at].clone()).into(),
        |m| *m = [0, 4, 5, 4, 5, 6].map(|at| m[at].clone()).into(),
        |m| *m = [6, 0, 4].map(|at| m[at].clone()).into(),
        |m| *m = vec![m[0].clone(), m[6].clone(), Message::assistant("So")],
    ];
    for change in invalid {
        assert_eq!(
            assemble(changing(change), 600).await,
            (Outcome::WithinLimit, 1, 7)
        );
        assert_eq!(
            assemble(changing(change), 560).await,
            (Outcome::PreservationFallback, 1, 2)
        );
    }
}

struct Failing;

impl ContextReducer for Failing {
    fn reduce<'a>(&'a self, _: Reduction<'a>) -> BoxFuture<'a, Result<Vec<Message>, Error>> {
        Box::pin(async { Err(Error::middleware("mine", "broke")) })
    }
}

#[tokio::test]
async fn invented_tool_content_and_reducer_errors_fail_the_call() {
    let invent = || changing(|m| m[3] = exchange("a", "made up")[1].clone());
    assert_eq!(
        assemble(invent(), 600).await,
        (Outcome::ReducerFailed, 1, 0)
    );
    assert_eq!(assemble(Failing, 600).await, (Outcome::ReducerFailed, 1, 0));
    let error = follow(&rig(invent(), 600), conversation())
        .await
        .1
        .unwrap_err();
    assert_eq!(cause(&error), &AssemblyError::InventedToolContent);
}

#[tokio::test]
async fn an_oversized_request_never_reaches_the_provider() {
    let rig = rig(TrimOldest, 100);
    let (events, ended) = follow(&rig, "x".repeat(92)).await;
    let expected = AssemblyError::Irreducible {
        size: 101,
        limit: 100,
    };
    assert_eq!(cause(&ended.unwrap_err()), &expected);
    let phases: Vec<_> = events.iter().map(|event| event.phase).collect();
    assert_eq!(phases, [AssemblyPhase::Started, AssemblyPhase::Terminated]);
    assert_eq!(rig.model_calls(), 0);
    assert_eq!(rig.say("Shorter.").await.text(), "Fine.");
}

struct DropsResults;

impl Middleware for DropsResults {
    fn around_model_call<'a>(
        &'a self,
        _: &'a Turn,
        mut call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        call.request
            .messages
            .retain(|message| message.role != Role::Tool);
        next.run(call)
    }
}

#[tokio::test]
async fn broken_pairing_is_irreducible() {
    let agent = rig(TrimOldest, 5000)
        .harness
        .agent()
        .with_middleware(DropsResults);
    let error = agent.run(conversation()).await.unwrap_err();
    assert_eq!(cause(&error), &AssemblyError::BrokenPairing);
}

#[tokio::test]
async fn in_a_tool_loop_the_input_and_the_newest_exchange_stay_and_the_history_is_whole() {
    let rig = Rig::new(on!(enable_hybrid_compaction), |c| {
        let c = c.harness_instructions("").tool(Ran::default().tool("look"));
        c.hybrid_compaction(hybrid(TrimOldest, 130))
    });
    rig.script(vec![call("look"); 6])
        .script(["Done."])
        .say("Go.")
        .await;
    assert_eq!(texts(&rig.last_request().messages), ["Go.", "", ""]);
    assert_eq!(rig.history().await.len(), 14);
}

#[test]
fn size_counts_all_that_is_sent() {
    let image = Image::Base64 {
        media_type: "image/png".into(),
        data: "AAAA".into(),
    };
    let mut request = ChatRequest::new([Message::user("é").with_image(image)]);
    assert_eq!(request_size(&request), 2 + 9 + 4);
    request.instructions = "abc".into();
    request
        .tools
        .push(ToolSpec::new("t", "dd", json!({ "a": 1 })).into());
    request.output = Some(OutputSchema::new("o", json!({})).into());
    request.messages.extend(exchange("id", "result"));
    assert_eq!(request_size(&request), 15 + 3 + 10 + 3 + 8 + 12);
}
