//! Middleware refuses an input or an answer.

use std::future::{pending, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use foundry_runtime::middleware::{Check, Middleware};
use foundry_runtime::testing::Reply;
use foundry_runtime::topology::ExternalRun;
use foundry_runtime::{
    AgentOptions, AnswerPiece, BoxFuture, Error, ErrorKind, Foundry, Message, Registry, Turn,
    Workflow,
};

use crate::support::{World, kind, texts};

/// Counts the inputs that it sees.
#[derive(Default)]
struct Manners(Arc<AtomicU32>);

fn judge(message: &Message) -> BoxFuture<'static, Result<Check, Error>> {
    match &*message.text() {
        "rude words" => Box::pin(ready(Ok(Check::Refuse("it is rude".into())))),
        "slow" => Box::pin(pending()),
        "panic" => panic!("on purpose"),
        _ => Box::pin(ready(Ok(Check::Pass))),
    }
}

impl Middleware for Manners {
    fn name(&self) -> Option<&str> {
        Some("manners")
    }

    fn check_input<'a>(&'a self, input: &'a [Message]) -> BoxFuture<'a, Result<Check, Error>> {
        self.0.fetch_add(1, Ordering::Relaxed);
        judge(&input[0])
    }

    fn check_answer<'a>(
        &'a self,
        _: &'a Turn,
        reply: &'a Message,
    ) -> BoxFuture<'a, Result<Check, Error>> {
        judge(reply)
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_input_is_neither_stored_nor_sent() {
    let (world, checks) = (World::new(), Arc::default());
    let builder = Foundry::builder(Registry::default()).chat_client(world.client.clone());
    let foundry = builder
        .middleware(Manners(Arc::clone(&checks)))
        .build()
        .unwrap();
    let members = ["a", "b"].map(|name| foundry.create_agent(AgentOptions::new(name)).unwrap());
    let flow = Workflow::sequence("flow", members).unwrap();
    let run = |input: &str| flow.run(input).session(&world.session());
    let refusal = ErrorKind::InputRefused {
        by: "manners".into(),
        reason: "it is rude".into(),
    };
    assert_eq!(kind(run("rude words").await), refusal);
    assert_eq!(
        refusal.to_string(),
        "`manners` refused the input: it is rude"
    );
    let external = ExternalRun::new(&world.session(), "claim");
    assert_eq!(
        kind(
            external
                .open(&(&flow).into(), Some("rude words".into()))
                .await
        ),
        refusal
    );
    let slow = run("slow").timeout(Duration::from_secs(1));
    assert_eq!(kind(slow.await), ErrorKind::Deadline);
    assert!(matches!(kind(run("panic").await), ErrorKind::Panic { .. }));
    assert!(world.log().await.is_empty() && world.client.requests().is_empty());

    run("Hello.").await.unwrap();
    assert_eq!(checks.load(Ordering::Relaxed), 5);
}

#[tokio::test]
async fn a_refused_answer_is_streamed_but_not_kept() {
    let world = World::new();
    world.script("clerk", ["rude words", "Good day."].map(Reply::text));
    let clerk = world.agent("clerk").with_middleware(Manners::default());
    let mut stream = clerk.run("Hi").session(&world.session()).stream_answer();
    let mut pieces = Vec::new();
    while let Some(piece) = stream.next_piece().await {
        pieces.push(piece.map_err(|error| error.kind().clone()));
    }
    let text = |text: &str| Ok(AnswerPiece::Text(text.into()));
    let (by, agent, reason) = ("manners".into(), "clerk".into(), "it is rude".into());
    let refusal = Err(ErrorKind::AnswerRefused { by, agent, reason });
    assert_eq!(
        pieces,
        [
            text("rude "),
            text("words"),
            Ok(AnswerPiece::Discard),
            refusal
        ]
    );
    let log = world.log().await;
    assert!(log.iter().all(|record| !record.contains("rude words")));
    assert!(log.last().unwrap().contains(r#""version":2"#));

    assert_eq!(
        clerk.resume(&world.session()).await.unwrap().text(),
        "Good day."
    );
    assert_eq!(
        texts(&world.session().history().await.unwrap()),
        ["Hi", "Good day."]
    );
}
