use std::time::{Duration, SystemTime};

use foundry_runtime::{Edge, Runner, Sessions, Workflow};
use foundry_serve::Server;
use serde_json::{Value, json};

use crate::client::{Client, saying, start};
use crate::runners::Shop;
use crate::shapes::{answer, boss, echo, for_each};
use crate::teller::{Teller, cancelled, counter, resolved};

fn time(text: &Value) -> SystemTime {
    humantime::parse_rfc3339(text.as_str().unwrap()).unwrap()
}

/// A teller alone, as a delegate, and inside a workflow that is a node.
pub(crate) fn placings(teller: &Teller, task: &str) -> [Runner; 3] {
    let line = Workflow::sequence("line", [teller.agent(), Shop::speaker("filer")]).unwrap();
    [
        teller.agent().into(),
        boss(teller.agent(), task).into(),
        for_each("inner", line.as_node("inner")).into(),
    ]
}

fn last_results(teller: &Teller) -> Vec<String> {
    let request = teller.model.requests().pop().unwrap();
    let results = request.messages.last().unwrap().tool_results();
    results.map(|result| result.content.clone()).collect()
}

#[tokio::test]
async fn a_question_is_answered_on_another_server_wherever_it_is_asked() {
    let teller = Teller::new();
    for runner in placings(&teller, "choose") {
        let sessions = Sessions::in_memory();
        let server = || start(Server::builder(runner.clone()).sessions(sessions.clone()));
        let (one, other) = (server().await, server().await);
        let paused = one.say("t", "choose").await;
        let [question] = paused.interrupts() else {
            panic!("{paused:?}")
        };
        assert_eq!(question["reason"], "input_required");
        assert_eq!(question["message"], "Which <b>day</b>?");
        assert_eq!(question["responseSchema"]["enum"], json!(["Mon", "Tue"]));
        let details = &question["metadata"]["foundry"];
        assert_eq!(
            [&details["agent"], &details["tool"]],
            ["teller", "ask_user"]
        );
        assert!(time(&details["madeAt"]).elapsed().unwrap() < Duration::from_secs(600));
        assert!(question.get("expiresAt").is_none());
        assert_eq!(other.settled("t").await["interrupts"], json!([question]));

        let resume = |day: &str| json!([resolved(question, day.into())]);
        let resumed = other.resume("t", resume("Tue")).await;
        assert_eq!(resumed.last()["outcome"]["type"], "success");
        assert_eq!(last_results(&teller), ["Tue"]);
        let requests = teller.model.requests().len();
        let repeated = one.resume("t", resume("Tue")).await;
        assert_eq!(repeated.last()["outcome"]["type"], "success");
        let changed = one.resume("t", resume("Mon")).await;
        assert_eq!(changed.last()["code"], "unknown_interrupt");
        assert_eq!(teller.model.requests().len(), requests);
    }
}

#[tokio::test]
async fn an_answer_that_does_not_fit_refuses_its_whole_resume() {
    let (teller, sessions) = (Teller::new(), Sessions::in_memory());
    let runner = for_each("teller", teller.agent());
    let client = start(Server::builder(runner).sessions(sessions.clone())).await;
    let paused = client.say("t", "survey,pay").await;
    let [approval, question] = paused.interrupts() else {
        panic!("{paused:?}")
    };
    assert_eq!(question["metadata"]["foundry"]["item"], 0);
    let stored = async || sessions.list("local").await.unwrap()[0].updated_at;
    let before = (stored().await, client.settled("t").await);
    let person = |age: Value| json!({ "name": "Ada", "age": age, "member": true });
    for (payload, cause) in [
        (person(json!(17)), "`age` must be at least 18"),
        (person(json!("old")), "`age` must be of type integer"),
        (json!({ "approved": true }), "`name` is missing"),
        (Value::Null, "must be of type object"),
    ] {
        let resume = json!([answer(approval, true), resolved(question, payload)]);
        let refused = client.resume("t", resume).await;
        assert_eq!(refused.kinds(), ["RUN_STARTED", "RUN_ERROR"]);
        let error = refused.last();
        assert_eq!(error["code"], "invalid_resume");
        assert_eq!(error["metadata"]["foundry"]["interruptId"], question["id"]);
        assert!(
            error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
    let partial = client.resume("t", json!([answer(approval, true)])).await;
    assert_eq!(partial.last()["code"], "interrupts_pending");
    assert_eq!((stored().await, client.settled("t").await), before);
    assert!(teller.paid().is_empty());
    let resume = json!([
        answer(approval, true),
        resolved(question, person(json!(36)))
    ]);
    let resumed = client.resume("t", resume).await;
    assert_eq!(resumed.last()["result"], "This is editor.");
    assert_eq!(teller.paid().len(), 1);
}

#[tokio::test]
async fn each_item_and_each_pass_gets_its_own_answer() {
    let lists = Workflow::graph("lists", echo("split")).node(counter());
    let words = |text: &str| text.split(',').map(str::to_owned).collect::<Vec<_>>();
    let each = Edge::new("split", "counter")
        .each_in_text(words)
        .max_items(2);
    let client = start(Server::builder(lists.edge(each).build().unwrap())).await;
    let paused = client.say("t", "a,b").await;
    let by_item = |question: &Value| {
        let details = &question["metadata"]["foundry"];
        assert!(details["agent"] == "counter" && details.get("tool").is_none());
        resolved(question, json!(details["item"].as_u64().unwrap() + 10))
    };
    let resume = paused.interrupts().iter().rev().map(by_item).collect();
    let resumed = client.resume("t", resume).await;
    let result = resumed.last()["result"].as_str().unwrap();
    assert!(result.find("counted 10").unwrap() < result.find("counted 11").unwrap());

    let again = Edge::new("counter", "counter").repeat(1);
    let passes = Workflow::graph("passes", counter()).edge(again);
    let client = start(Server::builder(passes.build().unwrap())).await;
    let mut events = client.say("t", "go").await;
    for pass in [1, 2] {
        let question = &events.interrupts()[0];
        assert_eq!(question["metadata"]["foundry"]["pass"], pass);
        let resume = json!([resolved(question, json!(pass))]);
        events = client.resume("t", resume).await;
    }
    assert_eq!(events.last()["result"], "counted 2");
}

#[tokio::test]
async fn a_question_can_be_declined_or_talked_past() {
    let teller = Teller::new();
    let client = start(Server::builder(teller.agent())).await;
    let paused = client.say("t", "statement anything").await;
    let question = &paused.interrupts()[0];
    assert_eq!(question["responseSchema"], json!({}));
    let declined = client.resume("t", json!([cancelled(question)])).await;
    let [result] = &declined.all("TOOL_CALL_RESULT", "")[..] else {
        panic!("{declined:?}")
    };
    assert_eq!(
        result["toolCallId"],
        paused.snapshot()[1]["toolCalls"][1]["id"]
    );
    assert_eq!(result["metadata"]["foundry"]["isError"], true);
    assert!(
        declined.text().contains("not answered"),
        "{}",
        declined.text()
    );

    let paused = client.say("t", "write").await;
    let (question, mut input) = (&paused.interrupts()[0], saying("t", "never mind"));
    input["resume"] = json!([resolved(question, json!("Because."))]);
    assert_eq!(client.run(&input).await.last()["code"], "invalid_resume");
    input["resume"] = json!([cancelled(question)]);
    assert_eq!(client.run(&input).await.text(), "Files: []");
}

#[tokio::test]
async fn requests_say_when_they_expire() {
    let hour = Duration::from_secs(3600);
    for runner in placings(&Teller::new(), "pay") {
        let client = start(Server::builder(runner).requests_expire_in(hour)).await;
        let paused = client.say("t", "pay").await;
        let request = &paused.interrupts()[0];
        let made = time(&request["metadata"]["foundry"]["madeAt"]);
        assert_eq!(time(&request["expiresAt"]), made + hour);
    }
    let never = Server::builder(Teller::new().agent()).requests_expire_in(Duration::MAX);
    let paused = start(never).await.say("t", "write").await;
    assert_eq!(
        paused.interrupts()[0]["expiresAt"],
        "9999-12-31T23:59:59.000Z"
    );
}

/// Pauses a thread, and returns its one request once that has expired.
async fn expired(client: &Client, thread: &str) -> Value {
    let paused = client.say(thread, "pay").await;
    let request = paused.interrupts()[0].clone();
    let left = time(&request["expiresAt"]).duration_since(SystemTime::now());
    tokio::time::sleep(left.unwrap_or_default() + Duration::from_millis(2)).await;
    request
}

#[tokio::test]
async fn a_thread_goes_on_after_its_requests_have_expired() {
    let check = async |place: usize| {
        let teller = Teller::new();
        let runner = placings(&teller, "pay")[place].clone();
        let server = Server::builder(runner).requests_expire_in(Duration::from_secs(2));
        let client = start(server).await;
        let (request, ..) = tokio::join!(
            expired(&client, "cancels"),
            expired(&client, "continues"),
            expired(&client, "talks"),
        );
        let thread = client.settled("cancels").await;
        assert_eq!(thread["interrupts"], json!([]));
        assert_eq!(thread["run"]["status"], "paused");
        let late = client
            .resume("cancels", json!([answer(&request, true)]))
            .await;
        assert_eq!(late.last()["code"], "unknown_interrupt");
        let mut going_on = saying("continues", "");
        going_on["messages"][0]["role"] = "assistant".into();
        for events in [
            client.resume("cancels", json!([cancelled(&request)])).await,
            client.run(&going_on).await,
        ] {
            assert_eq!(events.custom("foundry.run")[0]["status"], "completed");
            assert!(last_results(&teller)[0].contains("expired"));
        }
        assert_eq!(
            client.say("talks", "hello").await.last()["type"],
            "RUN_FINISHED"
        );
        assert!(teller.paid().is_empty());
    };
    tokio::join!(check(0), check(1), check(2));
}
