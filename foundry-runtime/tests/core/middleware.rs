//! The seam itself.

use foundry_runtime::middleware::*;
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::*;

use crate::support::*;

struct Mark(Notes, &'static str, Layer);

impl Middleware for Mark {
    fn layer(&self) -> Layer {
        self.2
    }

    fn around_model_call<'a>(
        &'a self,
        _: &'a Turn,
        call: ModelCall,
        next: NextModelCall<'a>,
    ) -> BoxFuture<'a, Result<ChatResponse, Error>> {
        self.0.add(self.1);
        next.run(call)
    }
}

#[tokio::test]
async fn layers_fix_the_order_and_ties_go_by_who_came_first() {
    let (notes, client) = (Notes::default(), ScriptedClient::new().script("a", ["ok"]));
    let mark = |name, layer| Mark(notes.clone(), name, layer);
    let foundry = builder(&client).middleware(mark("request", Layer::Request));
    let foundry = foundry
        .middleware(mark("for all", Layer::Application))
        .build()
        .unwrap();
    let options = AgentOptions::new("a").middleware(mark("own", Layer::Application));
    let agent = foundry
        .create_agent(options)
        .unwrap()
        .with_middleware(mark("control", Layer::Control));
    agent.run("go").await.unwrap();
    assert_eq!(notes.all(), ["control", "for all", "own", "request"]);
}

/// Counts runs in the session, tells the model, and carries only the last two messages.
struct Forgetful;

impl Middleware for Forgetful {
    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let runs = turn.update_state("runs", |runs: &mut u32| {
                *runs += 1;
                *runs
            })?;
            setup.add_instructions(&format!("{} carried", setup.history().len()));
            setup.notices.push(Message::user(format!("run {runs}")));
            setup.replace_history(
                setup.history()[setup.history().len().saturating_sub(2)..].to_vec(),
            )
        })
    }
}

#[tokio::test]
async fn state_and_carried_history_are_stored_and_notices_are_not() {
    let client = ScriptedClient::new().script("a", ["1", "2", "3"]);
    let agent = create(
        &client,
        AgentOptions::new("a")
            .instructions("Base")
            .middleware(Forgetful),
    );
    let sessions = Sessions::in_memory();
    for input in ["a", "b", "c"] {
        agent
            .run(input)
            .session(&sessions.open("me", "s").unwrap())
            .await
            .unwrap();
    }
    assert_eq!(last_request(&client, "a").instructions, "Base\n\n4 carried");
    assert_eq!(
        last_sent(&client, "a"),
        ["Assistant: 2", "User: run 3", "User: c"]
    );
    let session = sessions.open("me", "s").unwrap();
    assert_eq!(session.history().await.unwrap().len(), 6);
    assert_eq!(session.state::<u32>("a", "runs").await.unwrap(), Some(3));
}

struct Thrice(fn(Vec<Message>) -> Flow);

impl Middleware for Thrice {
    fn after_run<'a>(
        &'a self,
        turn: &'a Turn,
        response: AgentResponse<'a>,
    ) -> BoxFuture<'a, Result<Flow, Error>> {
        let flow = match turn.iteration() {
            2 => Flow::Finish(StopReason::IterationLimit),
            _ => self.0(vec![Message::user(format!("not {}", response.text))]),
        };
        Box::pin(async { Ok(flow) })
    }
}

#[tokio::test]
async fn an_agent_can_be_sent_round_again_with_or_without_its_context() {
    let kept = [
        "User: run 3",
        "User: go",
        "Assistant: 1",
        "User: not 1",
        "Assistant: 2",
        "User: not 2",
    ];
    let fresh = ["User: run 1", "User: go", "User: not 1", "User: not 2"];
    for (flow, expected) in [
        (Flow::Continue as fn(_) -> _, &kept[..]),
        (Flow::Restart, &fresh),
    ] {
        let client = ScriptedClient::new().script("a", ["1", "2", "3"]);
        let agent = create(
            &client,
            AgentOptions::new("a")
                .middleware(Thrice(flow))
                .middleware(Forgetful),
        );
        let result = agent.run("go").await.unwrap();
        assert_eq!(last_sent(&client, "a"), expected);
        assert_eq!(
            (result.text(), result.stop_reason()),
            ("3", &StopReason::IterationLimit)
        );
        assert_eq!(result.messages().count(), 5);
    }
}

#[tokio::test]
async fn a_middlewares_own_error_can_be_downcast() {
    struct Refuse;
    impl Middleware for Refuse {
        fn before_run<'a>(
            &'a self,
            _: &'a Turn,
            _: &'a mut RunSetup,
        ) -> BoxFuture<'a, Result<(), Error>> {
            Box::pin(async { Err(Error::middleware("guard", std::fmt::Error)) })
        }
    }
    let error = agent(&ScriptedClient::new(), "a")
        .with_middleware(Refuse)
        .run("go")
        .await
        .unwrap_err();
    assert!(
        std::error::Error::source(&error)
            .unwrap()
            .is::<std::fmt::Error>()
    );
}
