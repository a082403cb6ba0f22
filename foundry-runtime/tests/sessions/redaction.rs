//! A secret reaches no request, event, span or record, however it comes in.

use std::collections::VecDeque;
use std::fmt::{Debug, Write as _};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use foundry_runtime::middleware::{Fallback, Redact, Retry, Telemetry, ToolResults};
use foundry_runtime::store::Store as _;
use foundry_runtime::testing::Reply;
use foundry_runtime::topology::ExternalRun;
use foundry_runtime::{
    Agent, AgentOptions, BoxFuture, ChatClient, ChatError, ChatErrorKind, ChatRequest,
    ChatResponse, ClientInfo, Delta, DeltaSink, EventKind, File, Foundry, FunctionTool, Inputs,
    Message, Node, Part, ProviderData, Registry, Role, Run, Step, ToolCall, ToolContext, ToolError,
    Workflow,
};
use serde_json::{Value, json};
use tracing::span;

use crate::support::World;

const CARD: &str = "4111 1111 1111 1111";
const PATTERNS: [&str; 2] = [r"\b\d{4}( ?\d{4}){3}\b", r"sk-[a-zé]+"];

fn redact() -> Redact {
    Redact::new(PATTERNS).unwrap()
}

/// Looks for parts of the secrets too. Ids and times have neither spaces nor such letters.
#[track_caller]
fn assert_clean(seen: &str) {
    for part in ["4111 ", " 1111", "41111111", "sk-", "qéq"] {
        assert!(!seen.contains(part), "`{part}` in {seen}");
    }
}

/// The records of the session and of all its children.
async fn stored(world: &World) -> String {
    let key = world.session().key().unwrap().clone();
    let mut all = world.log().await;
    for child in world.store.list_children(&key).await.unwrap() {
        let name = child.id.strip_prefix(&key.child_prefix()).unwrap();
        let child = world.session().child(name).unwrap();
        let records = world.store.read(child.key().unwrap(), 0).await.unwrap();
        all.extend(records.into_iter().map(|record| record.data));
    }
    all.join("\n")
}

#[derive(Debug, Default)]
struct Streamed {
    text: String,
    reasoning: String,
    events: Vec<EventKind>,
}

async fn stream(run: Run) -> Streamed {
    let (mut stream, mut seen) = (run.nested_events().stream(), Streamed::default());
    while let Some(event) = stream.next_event().await {
        match &event.kind {
            EventKind::TextDelta { text, .. } => seen.text.push_str(text),
            EventKind::ReasoningDelta { text, .. } => seen.reasoning.push_str(text),
            _ => {}
        }
        seen.events.push(event.kind);
    }
    seen
}

/// Every field of every span and event.
#[derive(Clone, Default)]
struct Traced(Arc<Mutex<String>>);

impl tracing::field::Visit for Traced {
    fn record_debug(&mut self, _: &tracing::field::Field, value: &dyn Debug) {
        writeln!(self.0.lock().unwrap(), "{value:?}").unwrap();
    }
}

impl tracing::Subscriber for Traced {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        span.record(&mut self.clone());
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, values: &span::Record<'_>) {
        values.record(&mut self.clone());
    }
    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut self.clone());
    }
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// Streams each reply in random pieces. In place of none it breaks off in the middle of a secret.
struct Splitting {
    rng: Mutex<Rng>,
    replies: Mutex<VecDeque<Option<Message>>>,
    requests: Mutex<Vec<ChatRequest>>,
}

impl Splitting {
    fn new(seed: u64, replies: impl IntoIterator<Item = Option<Message>>) -> Arc<Self> {
        Arc::new(Self {
            rng: Mutex::new(Rng::with_seed(seed)),
            replies: Mutex::new(replies.into_iter().collect()),
            requests: Mutex::default(),
        })
    }

    fn split(&self, mut text: &str, send: impl Fn(&str)) {
        let rng = &mut self.rng.lock().unwrap();
        let longest = [1, 7, 90][rng.usize(..3)];
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.ceil_char_boundary(rng.usize(..=longest)));
            send(piece);
            text = rest;
        }
    }
}

impl ChatClient for Splitting {
    fn complete<'a>(
        &'a self,
        request: &'a ChatRequest,
        sink: Option<&'a dyn DeltaSink>,
    ) -> BoxFuture<'a, Result<ChatResponse, ChatError>> {
        Box::pin(async move {
            self.requests.lock().unwrap().push(request.clone());
            let sink = sink.unwrap();
            let Some(reply) = self.replies.lock().unwrap().pop_front().flatten() else {
                sink.send(Delta::Text("It is 4111 1111 11"));
                return Err(ChatError::new(
                    ChatErrorKind::Connection,
                    format!("cut at {CARD}"),
                ));
            };
            for part in &reply.parts {
                if let Part::Provider(own) = part {
                    let thought = own.data["thinking"].as_str().unwrap();
                    self.split(thought, |piece| sink.send(Delta::Reasoning(piece)));
                }
            }
            self.split(&reply.text(), |piece| sink.send(Delta::Text(piece)));
            Ok(ChatResponse::new(reply))
        })
    }

    fn info(&self) -> ClientInfo {
        ClientInfo::new("test", "splitting")
    }
}

fn agent_of(client: &Arc<Splitting>, options: AgentOptions) -> Agent {
    let builder = Foundry::builder(Registry::default()).chat_client(client.clone());
    builder.build().unwrap().create_agent(options).unwrap()
}

/// Prose with secrets in it, and what it should become.
fn prose(rng: &mut Rng) -> (String, String) {
    let (mut raw, mut clean) = (String::from("So "), String::from("So "));
    for _ in 0..rng.usize(..30) {
        let key = format!("sk-{}", "qé".repeat(rng.usize(2..40)));
        let secret = [CARD, "4111111111111111", &key][rng.usize(..3)];
        let word = ["tea", "天気", "2024", "x5222222222222222", "sk", "\"🙂\""][rng.usize(..6)];
        let (gap, is_secret) = ([", ", "\n", "—"][rng.usize(..3)], rng.u8(..3) == 0);
        raw.extend([if is_secret { secret } else { word }, gap]);
        clean.extend([if is_secret { "[redacted]" } else { word }, gap]);
    }
    (raw, clean)
}

#[tokio::test]
async fn no_split_of_a_reply_lets_a_secret_out() {
    let traced = Traced::default();
    // With only one, `tracing` asks whichever thread first reaches a span whether it is wanted.
    let _second = tracing::Dispatch::new(Traced::default());
    let _guard = tracing::subscriber::set_default(traced.clone());
    for seed in 0..60 {
        let (world, mut rng) = (World::new(), Rng::with_seed(seed));
        let [input, file, thought, arguments, result, answer] = [(); 6].map(|()| prose(&mut rng));
        let mut data = json!({"type": "thinking", "thinking": thought.0});
        if rng.bool() {
            data["signature"] = "signed".into();
        }
        let call = ToolCall::new("a", "look", json!({"note": arguments.0}).to_string());
        let first = [
            Part::Provider(ProviderData::new("test", data)),
            Part::ToolCall(call),
        ];
        let (head, tail) = answer
            .0
            .split_at(answer.0.floor_char_boundary(rng.usize(..answer.0.len())));
        let second = [head, tail].map(|text| Part::Text(text.into()));
        let replies = [first, second].map(|parts| Some(Message::new(Role::Assistant, parts)));
        // Each reply comes from the client itself, from its second attempt, or from the other.
        let failures = rng.usize(..3);
        let attempts = |reply: &Option<Message>| {
            [None, None][..failures]
                .iter()
                .cloned()
                .chain([reply.clone()])
                .take(2)
                .collect::<Vec<_>>()
        };
        let own = Splitting::new(seed, replies.iter().flat_map(attempts));
        let other = Splitting::new(seed, replies);

        let (expected, fails) = (arguments.1, rng.bool());
        let look = FunctionTool::new("look", "", move |got: Value, context: ToolContext| {
            assert_eq!(got["note"], expected);
            context.attach(File::text(CARD, &result.0));
            std::future::ready(match fails {
                true => Err(ToolError::new(&result.0).with_suggestion(CARD)),
                false => Ok(json!({"card": 4111111111111111u64, CARD: [result.0]})),
            })
        });
        let agent = agent_of(
            &own,
            AgentOptions::new("clerk").instructions(CARD).tool(look),
        )
        .with_middleware(redact().longest_match(rng.usize(19..60)))
        .with_middleware(Retry::new(2).backoff(Duration::ZERO, Duration::ZERO))
        .with_middleware(Fallback::new(other.clone()))
        .with_middleware(ToolResults::new().max_bytes(rng.usize(20..400)))
        .with_middleware(Telemetry::new().record_content(true));
        let message = Message::user(input.0).with_file(File::text("a.txt", file.0));
        let seen = stream(agent.run(message).session(&world.session())).await;

        assert_eq!(
            (&seen.text, &seen.reasoning),
            (&answer.1, &thought.1),
            "seed {seed}"
        );
        let history = world.session().history().await.unwrap();
        assert_eq!([history[0].text(), history[3].text()], [input.1, answer.1]);
        assert_eq!(history[0].files().next().unwrap().as_text(), Some(&*file.1));
        let log = stored(&world).await;
        assert!(!log.contains("panicked"), "{log}");
        assert_clean(&log);
        assert_clean(&format!("{seen:?} {:?} {:?}", own.requests, other.requests));
        assert_eq!(other.requests.lock().unwrap().is_empty(), failures < 2);
    }
    let traced = traced.0.lock().unwrap();
    assert_clean(&traced);
    assert!(traced.contains("[redacted]") && traced.contains("a.txt"));
    assert!(!traced.contains("$file"));
}

#[tokio::test]
async fn a_stream_lags_by_the_longest_match_and_json_comes_whole_and_valid() {
    let typed = json!({"n": 4111111111111111u64, "s": format!("{}\n{CARD}", "a".repeat(600))});
    let replies =
        ["tea ".repeat(500), typed.to_string()].map(|text| Some(Message::assistant(text)));
    let client = Splitting::new(1, replies);
    let agent = agent_of(&client, AgentOptions::new("clerk")).with_middleware(redact());

    let seen = stream(agent.run("Go.")).await;
    let last = seen.events.iter().rev().find_map(|event| match event {
        EventKind::TextDelta { text, .. } => Some(text.len()),
        _ => None,
    });
    assert!((256..=290).contains(&last.unwrap()), "{last:?}");

    let seen: Value = serde_json::from_str(&stream(agent.run("Go.")).await.text).unwrap();
    let text = format!("{}\n[redacted]", "a".repeat(600));
    assert_eq!(seen, json!({"n": "[redacted]", "s": text}));

    let failed = stream(agent.run("Go.")).await;
    assert!(format!("{failed:?}").contains("cut at [redacted]") && failed.text.is_empty());
}

#[tokio::test]
async fn one_agents_patterns_hold_for_its_workflow_and_nested_runs() {
    let world = World::new();
    let broken = FunctionTool::new("broken", "", |_: Value, _| async {
        Err::<(), _>(ToolError::internal(CARD))
    });
    let clerk = world.create(
        AgentOptions::new("clerk")
            .tool(broken)
            .tool(world.tool("pay").requires_approval()),
    );
    let calls = ["broken", "pay"].map(|tool| Reply::tool_call(tool, json!({})));
    world.script("clerk", calls.into_iter().chain([Reply::text(CARD)]));
    let pass = FunctionTool::new("pass", "", move |_: Value, context: ToolContext| {
        let clerk = clerk.clone();
        async move { Ok(context.run(clerk, CARD).await?.text().to_owned()) }
    });
    world.script("boss", [Reply::tool_call("pass", json!({}))]);
    let boss = world.create(AgentOptions::new("boss").tool(pass));
    let inner = Workflow::sequence("inner", [world.agent("last").with_middleware(redact())]);
    let echo = Step::new("echo", |inputs: Inputs| async move {
        Ok(inputs.input().to_owned())
    });
    let flow = Workflow::sequence(
        "flow",
        [Node::from(echo), boss.into(), inner.unwrap().into()],
    )
    .unwrap();

    let paused = stream(flow.run(CARD).session(&world.session())).await;
    world.approve_all().await;
    let resumed = stream(flow.resume(&world.session())).await;
    assert!(resumed.text.starts_with("[redacted]"), "{resumed:?}");
    assert_eq!(world.client.requests_from("clerk").len(), 3);
    assert_clean(&format!(
        "{paused:?} {resumed:?} {:?}",
        world.client.requests()
    ));
    assert_clean(&stored(&world).await);
}

#[tokio::test]
async fn an_external_run_is_redacted_through_handles_that_know_nothing() {
    let world = World::new();
    world.script("clerk", [Reply::text(CARD)]);
    let runner = world.agent("clerk").with_middleware(redact()).into();
    let run = || ExternalRun::new(&world.session(), "claim");
    let progress = run().open(&runner, Some(CARD.into())).await.unwrap();
    run()
        .run_task(&runner, progress.running[0], &mut 0)
        .await
        .unwrap();
    assert_eq!(run().close(None).await.unwrap().text(), "[redacted]");
    assert_clean(&stored(&world).await);
}

#[tokio::test]
async fn answers_and_injected_messages_are_redacted_before_they_are_stored() {
    for is_same_handle in [true, false] {
        let mut world = World::new();
        world.script(
            "clerk",
            [Reply::tool_call("ask_user", json!({"question": "Card?"}))],
        );
        let mut clerk = world.create(AgentOptions::new("clerk").tool(FunctionTool::ask_user()));
        match is_same_handle {
            true => clerk = clerk.with_middleware(redact()),
            false => world.sessions = world.sessions.redact(&redact()),
        }
        let first = world.session();
        let paused = clerk.run(CARD).session(&first).await.unwrap();
        let session = if is_same_handle {
            first
        } else {
            world.session()
        };
        session.inject(format!("Or {CARD}")).await.unwrap();
        session
            .answer(paused.pending_questions()[0].answer(CARD))
            .await
            .unwrap();
        assert_eq!(
            clerk.resume(&session).await.unwrap().text(),
            "Or [redacted]"
        );
        assert_clean(&stored(&world).await);
    }
}

#[tokio::test]
async fn what_a_session_held_before_is_not_sent() {
    let world = World::new();
    world
        .agent("clerk")
        .run(CARD)
        .session(&world.session())
        .await
        .unwrap();
    let clerk = world.agent("clerk").with_middleware(redact());
    clerk.run("Again.").session(&world.session()).await.unwrap();
    assert_clean(&format!("{:?}", world.client.requests()[1]));
}

#[test]
fn a_bad_pattern_is_named_by_its_number_and_none_is_printed() {
    let error = Redact::new(["a", "sk-("]).unwrap_err().to_string();
    assert!(error.starts_with("redact: pattern 2 is invalid"), "{error}");
    assert_clean(&format!("{error} {:?}", redact()));
    assert!(Redact::new([""; 0]).is_err());
}
