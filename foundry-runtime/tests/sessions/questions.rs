//! Questions from tools and steps, and their expiry.

use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use foundry_runtime::testing::{Reply, Scenario};
use foundry_runtime::{
    Agent, AgentOptions, ApprovalAnswer, Edge, ErrorKind, FunctionTool, Inputs, Question, Runner,
    Step, StopReason, ToolContext, ToolError, Workflow,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{World, kind, refund};

fn with_tool<F>(world: &World, body: fn(ToolContext) -> F) -> Agent
where
    F: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    world.script("clerk", [Reply::tool_call("book", json!({}))]);
    let tool = FunctionTool::new("book", "", move |_: Value, context| body(context));
    world.create(AgentOptions::new("clerk").tool(tool))
}

fn asking<T: DeserializeOwned + JsonSchema + Serialize + 'static>() -> Workflow {
    let step = Step::new("ask", |inputs: Inputs| async move {
        inputs.context().ask::<T>("Which?").await
    });
    Workflow::sequence("one", [step]).unwrap()
}

async fn pending(world: &World) -> Vec<Question> {
    world.session().pending_questions().await.unwrap()
}

/// Answers one question at a time, the last first, through a new handle each time.
async fn answer_all(world: &World, runner: &Runner, answer: impl Fn(&str) -> Value) -> String {
    let mut result = runner.run("go").session(&world.session()).await.unwrap();
    while let Some(question) = pending(world).await.pop() {
        let given = question.answer(answer(question.text()));
        world.session().answer(given).await.unwrap();
        world.session().prune().await.unwrap();
        result = runner.resume(&world.session()).await.unwrap();
    }
    assert_eq!(*result.stop_reason(), StopReason::Completed);
    result.text().to_owned()
}

#[tokio::test]
async fn a_tool_asks_several_times_and_gets_each_answer() {
    let world = World::new();
    let clerk = with_tool(&world, |context| async move {
        let seats = context.ask::<u8>("How many?").await?;
        let first = context.ask::<String>("Name?").await?;
        let second = context.ask::<String>("Name?").await?;
        Ok(format!("{seats}: {first}, {second}"))
    });
    let before = SystemTime::now() - Duration::from_secs(1);
    let scenario = Scenario::new(clerk).in_session(&world.session());
    let asked = scenario.say("go").await;
    assert_eq!(asked.result().pending_approvals(), []);
    let question = &asked.assert_asks("How many?").result().pending_questions()[0];
    assert_eq!((question.agent(), question.tool()), ("clerk", Some("book")));
    assert_eq!(question.schema()["maximum"], 255);
    assert!(question.made_at() > before && question.expires_at().is_none());
    let again = scenario.resume().await;
    assert_eq!(again.result().pending_questions()[0], *question);

    scenario.answer_with(2).await.assert_asks("Name?");
    scenario.answer_with("Ada").await.assert_asks("Name?");
    scenario.answer_with("Bo").await.assert_text("2: Ada, Bo");
    assert_eq!(world.client.requests().len(), 2);
    assert!(world.log().await[2].starts_with(r#"{"version":2"#));
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
enum Delivery {
    Post { days: u32, to: Option<(char, bool)> },
    Hand,
}

#[tokio::test]
async fn an_answer_of_another_type_is_refused_and_the_question_stays_open() {
    let (world, workflow) = (World::new(), asking::<Delivery>());
    workflow.run("go").session(&world.session()).await.unwrap();
    let (question, log) = (pending(&world).await.remove(0), world.log().await);
    let wrong = [
        (json!("post"), "must be of type object"),
        (json!({ "by": "air" }), "`"),
        (json!({ "by": "post" }), "`days` is missing"),
        (
            json!({ "by": "post", "days": "2" }),
            "`days` must be of type integer",
        ),
        (
            json!({ "by": "post", "days": 2.5 }),
            "`days` must be of type integer",
        ),
        (json!({ "by": "post", "days": -1 }), "`days` must be from 0"),
        (
            json!({ "by": "post", "days": 1_u64 << 32 }),
            "`days` must be from 0",
        ),
        (
            json!({ "by": "post", "days": 1, "to": ["ab", true] }),
            "`to[0]` must have at most 1",
        ),
        (
            json!({ "by": "post", "days": 1, "to": ["a"] }),
            "`to` must have at least 2",
        ),
    ];
    let wrong = wrong.map(|(value, cause)| (question.answer(value), cause));
    let no_value = (ApprovalAnswer::approve(question.id()), "takes a value");
    for (answer, expected) in wrong.into_iter().chain([no_value]) {
        let resumed = workflow.resume(&world.session()).answers([answer.clone()]);
        for refused in [
            kind(world.session().answer(answer).await),
            kind(resumed.await),
        ] {
            let says_why = refused.to_string().contains(expected);
            assert!(
                says_why && matches!(refused, ErrorKind::InvalidAnswer { .. }),
                "{refused}"
            );
        }
    }
    assert_eq!(world.log().await, log);
    let resumed = workflow.resume(&world.session());
    let result = resumed.answers([question.answer(Delivery::Hand)]).await;
    assert_eq!(result.unwrap().text(), r#"{"by":"hand"}"#);
}

#[tokio::test]
async fn an_answer_that_only_its_type_can_refuse_is_asked_for_again() {
    let scenario = Scenario::new(asking::<Ipv4Addr>());
    scenario.say("go").await.assert_asks("Which?");
    scenario.answer_with("nowhere").await.assert_asks("Which?");
    scenario
        .answer_with("127.0.0.1")
        .await
        .assert_text("127.0.0.1");
}

#[tokio::test]
async fn null_is_an_answer_and_survives_the_store() {
    let (world, runner) = (World::new(), asking::<Option<u8>>().into());
    assert_eq!(answer_all(&world, &runner, |_| Value::Null).await, "null");
}

#[tokio::test]
async fn joined_questions_are_listed_together_and_known_by_their_text() {
    let world = World::new();
    let clerk = with_tool(&world, |context| async move {
        let ask = |text| context.ask::<String>(text).into_future();
        // The order changes once the first answer is in.
        let first = context.turn().session().pending_questions().await?.len() == 1;
        let (a, b) = match first {
            true => tokio::try_join!(ask("b"), ask("a")).map(|(b, a)| (a, b))?,
            false => tokio::try_join!(ask("a"), ask("b"))?,
        };
        Ok(format!("{a}{b}"))
    });
    let paused = clerk.run("go").session(&world.session()).await.unwrap();
    let [a, b] = paused.pending_questions() else {
        panic!("{paused:?}");
    };
    let half = clerk
        .resume(&world.session())
        .answers([b.answer("B")])
        .await;
    assert_eq!(half.unwrap().pending_questions(), std::slice::from_ref(a));
    let result = clerk
        .resume(&world.session())
        .answers([a.answer("A")])
        .await;
    assert_eq!(result.unwrap().text(), "AB");
}

#[tokio::test]
async fn a_tool_that_ignores_errors_still_waits_and_a_key_outlasts_a_changing_text() {
    let world = World::new();
    let clerk = with_tool(&world, |context| async move {
        let text = format!("Go at {:?}?", SystemTime::now());
        let answer = context.ask::<bool>(text).key("go").await;
        Ok(answer.unwrap_or(true).to_string())
    });
    assert_eq!(
        answer_all(&world, &clerk.into(), |_| json!(false)).await,
        "false"
    );
}

#[tokio::test]
async fn a_question_from_another_thread_pauses_and_frees_it() {
    let world = World::new();
    let clerk = with_tool(&world, |context| async move {
        let runtime = tokio::runtime::Handle::current();
        let ask = move || runtime.block_on(context.ask::<String>("Name?").into_future());
        tokio::task::spawn_blocking(ask).await?
    });
    assert_eq!(
        answer_all(&world, &clerk.into(), |_| json!("Ada")).await,
        "Ada"
    );
}

#[tokio::test]
async fn each_item_pass_and_nested_run_gets_its_own_answer() {
    let ask = Step::new("ask", |inputs: Inputs| async move {
        let item = inputs.item::<u32>()?.into_inner();
        let before = inputs.get("ask").unwrap_or_default();
        let answer = inputs.context().ask::<String>(format!("{item}")).await?;
        Ok(format!("{before}{answer}"))
    });
    let twice = Workflow::graph("twice", ask).edge(Edge::new("ask", "ask").repeat(1));
    let graph = Workflow::graph("all", Step::new("list", |_| async { Ok([1, 2, 3]) }))
        .node(twice.build().unwrap())
        .edge(Edge::new("list", "twice").each(Vec::<u32>::clone));
    let (world, asked) = (World::new(), std::cell::Cell::new(0));
    let answer = |item: &str| json!(format!("<{item}:{}>", asked.replace(asked.get() + 1)));
    let text = answer_all(&world, &graph.build().unwrap().into(), answer).await;
    assert_eq!(text, r#"["<1:4><1:5>","<2:2><2:3>","<3:0><3:1>"]"#);
}

#[tokio::test]
async fn a_model_asks_its_own_question_with_or_without_choices() {
    let world = World::new();
    let ask = |arguments| Reply::tool_call("ask_user", arguments);
    let with_choices = json!({ "question": "Size?", "choices": ["S", "M"] });
    world.script(
        "clerk",
        [ask(with_choices), ask(json!({ "question": "Why?" }))],
    );
    let clerk = world.create(AgentOptions::new("clerk").tool(FunctionTool::ask_user()));
    let scenario = Scenario::new(clerk);
    scenario.say("go").await.assert_asks("Size?");
    scenario
        .answer_with("XL")
        .await
        .assert_failed(r#"must be one of ["S","M"]"#);
    scenario.answer_with("M").await.assert_asks("Why?");
    let declined = scenario.answer_questions(|question| question.decline("Private."));
    declined
        .await
        .assert_text_contains("not answered. Private.");
}

#[tokio::test]
async fn a_new_message_ends_a_question() {
    let world = World::new();
    let clerk = with_tool(&world, |context| async move { context.ask("Name?").await });
    let paused = clerk.run("go").session(&world.session()).await.unwrap();
    clerk.run("stop").session(&world.session()).await.unwrap();
    let sent = world.client.requests().pop().unwrap();
    let told = &sent.messages[2].tool_results().next().unwrap().content;
    assert!(told.contains("instead of answering its question"), "{told}");
    let late = world
        .session()
        .answer(paused.pending_questions()[0].answer("Ada"))
        .await;
    assert!(matches!(kind(late), ErrorKind::UnknownApproval { .. }));
}

#[tokio::test]
async fn an_expired_question_fails_in_a_way_that_the_tool_can_handle() {
    let world = World::new();
    let clerk = with_tool(&world, |context| async move {
        match context
            .ask::<String>("Seat?")
            .expires_in(Duration::ZERO)
            .await
        {
            Err(error) if error.is_expired() => Ok("any".to_owned()),
            answered => answered,
        }
    });
    assert_eq!(clerk.run("go").await.unwrap().text(), "any");
}

#[tokio::test]
async fn an_expired_request_is_denied_at_every_depth_and_cannot_be_answered() {
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let inner = Workflow::sequence("inner", [world.agent("clerk")]).unwrap();
    let outer = Workflow::sequence("outer", [inner]).unwrap();
    let (run, time) = (
        outer.run("go").session(&world.session()),
        Duration::from_millis(1500),
    );
    let paused = run.requests_expire_in(time).await.unwrap();
    let request = &paused.pending_approvals()[0];
    assert_eq!(request.expires_at(), Some(request.made_at() + time));

    tokio::time::sleep(time).await;
    assert_eq!(world.session().pending_approvals().await.unwrap(), []);
    let late = kind(world.session().answer(request.approve()).await);
    assert!(matches!(late, ErrorKind::UnknownApproval { .. }));
    let result = outer.resume(&world.session()).await.unwrap();
    assert!(result.text().contains("before the request expired"));
    assert!(world.calls().is_empty());
}

#[tokio::test]
async fn an_answer_in_time_holds_however_late_the_run_is_resumed() {
    let world = World::new();
    world.script("clerk", [refund(1)]);
    let inner = Workflow::sequence("inner", [world.agent("clerk")]).unwrap();
    let outer = Workflow::sequence("outer", [inner]).unwrap();
    let (run, time) = (
        outer.run("go").session(&world.session()),
        Duration::from_millis(1500),
    );
    run.requests_expire_in(time).await.unwrap();
    world.approve_all().await;
    tokio::time::sleep(time).await;
    assert_eq!(
        outer.resume(&world.session()).await.unwrap().text(),
        "refund 1"
    );
}
