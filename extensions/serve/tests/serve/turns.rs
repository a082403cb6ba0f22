//! What a thread keeps of each turn beside its history.

use std::time::Duration;

use foundry_runtime::middleware::Fallback;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, ChatError, ChatErrorKind, Runner, Sessions, Workflow};
use foundry_serve::{Server, ToolDetail};
use foundry_store::SqliteStore;
use serde_json::{Value, json};

use crate::client::{Client, Events, saying, start};
use crate::moods::{HALF, doomed, moody, review, story};
use crate::runners::{Shop, agent};
use crate::shapes::{answer, boss, inbox};
use crate::teller::{cancelled, resolved};

async fn approve_all(client: &Client, paused: &Events) -> Events {
    let answers = paused.interrupts().iter().map(|asked| answer(asked, true));
    client.resume("t", answers.collect()).await
}

fn entries(turn: &Value) -> &[Value] {
    turn["entries"].as_array().unwrap()
}

/// Each of a turn's calls, and what became of it.
fn calls(turn: &Value) -> Vec<String> {
    let calls = entries(turn).iter().filter_map(|entry| entry.get("call"));
    let describe = |call: &Value| {
        let outcome = match &call["result"] {
            Value::Null => "open",
            result if result["denied"] == true => "denied",
            result if result["isError"] == true => "failed",
            _ => "done",
        };
        format!("{} {outcome}", call["name"].as_str().unwrap())
    };
    calls.map(describe).collect()
}

const BATCH: [&str; 3] = ["refund done", "find_order done", "refund done"];

#[tokio::test]
async fn calls_outlast_their_turn_and_their_server_however_it_ended() {
    let runners: [fn(&Shop) -> Runner; 3] = [
        |shop| shop.graph().into(),
        |shop| doomed(shop).into(),
        |shop| boss(shop.agent("clerk"), "refund two").into(),
    ];
    let statuses = [Value::Null, json!("failed"), Value::Null];
    for (runner, status) in runners.into_iter().zip(statuses) {
        let (shop, sessions) = (Shop::new(), Sessions::in_memory());
        let server = || start(Server::builder(runner(&shop)).sessions(sessions.clone()));
        let client = server().await;
        approve_all(&client, &client.say("t", "refund two").await).await;
        assert_eq!(calls(&client.settled("t").await["turns"][0]), BATCH);
        client.say("t", "thanks").await;
        let turn = server().await.settled("t").await["turns"][0].take();
        assert_eq!(calls(&turn), BATCH);
        assert_eq!((&turn["at"], &turn["end"]["status"]), (&json!(0), &status));
    }
}

#[tokio::test]
async fn a_call_is_stored_while_its_run_still_goes_on() {
    let (shop, sessions) = (Shop::new(), Sessions::in_memory());
    let line = Workflow::sequence("line", [shop.agent("clerk"), moody(Some("silent"))]).unwrap();
    let server = || start(Server::builder(&line).sessions(sessions.clone()));
    let mut running = server().await.begin(&saying("t", "find")).await;
    running.until("TOOL_CALL_RESULT").await;
    let thread = server().await.settled("t").await;
    assert_eq!(thread["run"]["status"], "unfinished");
    assert_eq!(calls(&thread["turns"][0]), ["find_order done"]);
}

#[tokio::test]
async fn a_call_that_was_stopped_and_continued_is_one_call() {
    let runners: [fn(&Shop) -> Runner; 2] = [|shop| shop.graph().into(), |shop| inbox(shop).into()];
    for runner in runners {
        let shop = Shop::new();
        let client = start(Server::builder(runner(&shop))).await;
        let mut running = client.begin(&saying("t", "wait")).await;
        running.until("TOOL_CALL_END").await;
        drop(running);
        assert_eq!(calls(&client.settled("t").await["turns"][0]), ["wait open"]);
        shop.gate.add_permits(1);
        let mut input = saying("t", "");
        input["messages"][0]["role"] = "assistant".into();
        client.run(&input).await;
        assert_eq!(calls(&client.settled("t").await["turns"][0]), ["wait done"]);
    }
}

#[tokio::test]
async fn a_message_denies_what_waits_at_any_depth() {
    let runners: [fn(&Shop) -> Runner; 2] = [|shop| shop.graph().into(), |shop| inbox(shop).into()];
    for runner in runners {
        let client = start(Server::builder(runner(&Shop::new()))).await;
        let paused = client.say("t", "refund").await;
        let mut input = saying("t", "no");
        input["resume"] = json!([cancelled(&paused.interrupts()[0])]);
        client.run(&input).await;
        let turn = client.settled("t").await["turns"][0].take();
        assert_eq!(calls(&turn), ["refund denied"]);
        assert_eq!(turn["end"]["status"], "paused");
    }
}

#[tokio::test]
async fn a_denial_has_the_reason_that_its_user_gave_and_no_other() {
    let (shop, sessions) = (Shop::new(), Sessions::in_memory());
    let clerk = shop.agent("clerk");
    let client = start(Server::builder(&clerk).sessions(sessions.clone())).await;
    let paused = client.say("t", "refund").await;
    let denial = json!({ "approved": false, "reason": "Too old. " });
    let resume = json!([resolved(&paused.interrupts()[0], denial)]);
    let events = client.resume("t", resume).await;
    let reason = "/metadata/foundry/reason";
    assert_eq!(events.all("TOOL_CALL_RESULT", reason), ["Too old."]);

    client.say("t", "refund").await;
    let session = sessions.open("local", "t").unwrap();
    let denial = session.pending_approvals().await.unwrap()[0].deny("internal-rule");
    clerk.resume(&session).answers([denial]).await.unwrap();
    let restarted = start(Server::builder(&clerk).sessions(sessions)).await;
    let thread = restarted.settled("t").await;
    assert_eq!(
        [2, 6].map(|at| &thread["messages"][at]["metadata"]["foundry"]),
        [
            &json!({ "denied": true, "reason": "Too old." }),
            &json!({ "denied": true })
        ]
    );
    assert!(!thread.to_string().contains("internal-rule"));
}

#[tokio::test]
async fn a_server_that_shows_less_hides_what_an_earlier_one_stored() {
    let (shop, sessions) = (Shop::new(), Sessions::in_memory());
    let server = |detail| {
        let builder = Server::builder(shop.graph()).sessions(sessions.clone());
        start(builder.tool_detail(detail))
    };
    server(ToolDetail::Results).await.say("t", "find").await;
    for (detail, shown) in [
        (ToolDetail::Results, [true, true]),
        (ToolDetail::Arguments, [true, false]),
        (ToolDetail::Names, [false, false]),
    ] {
        let turns = server(detail).await.settled("t").await["turns"].to_string();
        assert_eq!(
            ["A-1042", "internal-41%"].map(|it| turns.contains(it)),
            shown
        );
    }
}

#[tokio::test]
async fn each_turn_says_why_it_stopped() {
    let client = start(Server::builder(review(&Shop::new()))).await;
    for said in ["no", "APPROVED"] {
        client.say("t", said).await;
    }
    let thread = client.settled("t").await;
    let ran_out = json!({ "status": "completed", "stopReason": { "type": "last_turn" } });
    assert_eq!(thread["turns"][0]["end"], ran_out);
    assert_eq!(
        thread["run"]["stopReason"],
        json!({ "type": "terminated", "agent": "clerk", "condition": "the keyword `APPROVED`" })
    );

    let nested = Workflow::sequence("outer", [review(&Shop::new())]).unwrap();
    let client = start(Server::builder(nested)).await;
    client.say("t", "no").await;
    let turn = client.settled("t").await["turns"][0].take();
    assert_eq!(entries(&turn)[0]["remark"], "out_of_turns");
}

#[tokio::test]
async fn a_reply_that_is_not_whole_gets_a_remark_that_stays() {
    for runner in [Runner::from(moody(None)), story().into()] {
        let client = start(Server::builder(runner)).await;
        // The same text again is a new turn, though the empty reply left nothing after it.
        let moods = ["empty", "empty", "long", "rude"];
        let remarks = ["empty", "empty", "cut_short", "filtered"];
        for (mood, remark) in moods.into_iter().zip(remarks) {
            let events = client.say("t", mood).await;
            assert_eq!(events.custom("foundry.remark")[0]["remark"], remark);
        }
        client.say("t", "hello").await;
        let turns = client.settled("t").await["turns"].take();
        let turns = turns.as_array().unwrap().iter();
        let kept: Vec<_> = turns.map(|turn| &entries(turn)[0]["remark"]).collect();
        assert_eq!(kept, remarks);
    }
}

#[tokio::test]
async fn a_stopped_run_keeps_its_finished_and_unfinished_words() {
    let client = start(Server::builder(story())).await;
    let mut running = client.begin(&saying("t", "ramble")).await;
    running.until(HALF).await;
    drop(running);
    client.settled("t").await;
    client.say("t", "hello").await;
    let turn = client.settled("t").await["turns"][0].take();
    let words = entries(&turn)
        .iter()
        .map(|it| json!([it["text"], it["remark"]]));
    assert_eq!(
        words.collect::<Value>(),
        json!([["This is ada.", null], [HALF, "unfinished"]])
    );
    assert_eq!(turn["end"]["status"], "cancelled");
}

#[tokio::test]
async fn a_retry_is_an_event() {
    let client = start(Server::builder(moody(None))).await;
    let mut running = client.begin(&saying("t", "flaky")).await;
    let retry = running.until("foundry.retry").await;
    assert_eq!(
        retry["value"],
        json!({ "agent": "moody", "waitMs": 1500.0 })
    );
}

#[tokio::test]
async fn times_leave_out_the_wait_and_a_node_that_never_ran_says_so() {
    let client = start(Server::builder(doomed(&Shop::new()))).await;
    let began = std::time::Instant::now();
    let paused = client.say("t", "refund").await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    let run = approve_all(&client, &paused)
        .await
        .custom("foundry.run")
        .remove(0);
    let at_most = began.elapsed().as_secs_f64() * 1000.0 - 200.0;
    for time in [&run["durationMs"], &run["stages"][0]["durationMs"]] {
        assert!(time.as_f64().unwrap() <= at_most, "{time} {at_most}");
    }
    let never_ran = [0, 1, 2].map(|at| run["stages"][at]["neverRan"] == true);
    assert_eq!(never_ran, [false, false, true]);
}

#[tokio::test]
async fn a_late_turn_sends_no_more_turns_than_an_early_one() {
    let client = start(Server::builder(Shop::new().graph())).await;
    let (mut input, mut copy) = (saying("t", "find"), Vec::new());
    input["forwardedProps"] = json!({ "foundry": { "mark": "" } });
    for _ in 0..6 {
        let rest = client
            .run(&input)
            .await
            .custom("foundry.messages")
            .remove(0);
        let turns = rest["turns"].as_array().unwrap();
        assert!(turns.len() <= 2);
        copy.truncate(rest["keepTurns"].as_u64().unwrap().try_into().unwrap());
        copy.extend_from_slice(turns);
        input["forwardedProps"]["foundry"]["mark"] = rest["mark"].clone();
    }
    assert_eq!(copy.len(), 6);
    assert_eq!(client.settled("t").await["turns"], json!(copy));
}

#[tokio::test]
async fn a_fallback_is_a_retry_without_a_wait() {
    let down = Reply::error(ChatError::new(ChatErrorKind::Server, "down"));
    let spare = Fallback::new(ScriptedClient::new().script("ada", ["Here."]));
    let model = ScriptedClient::new().script("ada", [down]);
    let ada = agent(model, AgentOptions::new("ada").middleware(spare));
    let events = start(Server::builder(ada)).await.say("t", "hi").await;
    let retry = json!({ "agent": "ada", "waitMs": 0.0 });
    assert_eq!(events.custom("foundry.retry"), [retry]);
}

/// Users' stores hold changes in this form, so every later release must read it.
#[tokio::test]
async fn a_stored_change_is_read_whole() {
    let (ada, sessions) = (Shop::speaker("ada"), Sessions::in_memory());
    let session = sessions.open("local", "t").unwrap();
    for said in ["one", "two"] {
        ada.run(said).session(&session).await.unwrap();
    }
    let result = json!({ "content": "", "isError": true, "denied": true, "reason": "No." });
    let call =
        json!({ "name": "pay", "arguments": "{}", "parentMessageId": "m", "result": result });
    let path = json!([{ "id": "1", "runner": "inner", "node": "ada", "item": 0 }]);
    let entries = json!([
        { "id": "m", "after": 0, "agent": "ada", "pass": 2, "text": "Hal", "remark": "unfinished" },
        { "id": "c", "after": 1, "agent": "bo", "path": path, "call": call },
    ]);
    let end = json!({ "status": "completed", "stopReason": { "type": "loop_bound", "targets": ["ada"] } });
    let numbered = json!([[0, entries[0]], [1, entries[1]]]);
    let change = json!({ "turn": 0, "at": 0, "detail": 1, "entries": numbered, "end": end });
    let stored = session.set_state("<foundry-serve>", "turns-0", change);
    stored.await.unwrap();
    let client = start(Server::builder(ada).sessions(sessions)).await;
    let turns = json!([{ "at": 0, "entries": entries, "end": end }]);
    assert_eq!(client.settled("t").await["turns"], turns);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_are_saved_between_the_writes_of_items_that_run_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("turns.db")).await;
    let builder = Server::builder(inbox(&Shop::new()));
    let client = start(builder.sessions(Sessions::new(store.unwrap()))).await;
    let events = client.say("t", &["find"; 20].join(",")).await;
    assert_eq!(events.last()["result"], "This is polisher.");
    let thread = client.settled("t").await;
    assert_eq!(calls(&thread["turns"][0]), ["find_order done"; 20]);
    assert_eq!(thread["run"]["nested"].as_array().unwrap().len(), 40);
}
