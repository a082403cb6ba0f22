use foundry_runtime::Sessions;
use foundry_serve::{Server, ToolDetail};
use serde_json::{Value, json};

use crate::client::start;
use crate::questions::placings;
use crate::runners::Shop;
use crate::shapes::{answer, for_each};
use crate::teller::{Teller, payment, resolved};

fn with(change: impl FnOnce(&mut Value)) -> Value {
    let mut arguments = payment();
    change(&mut arguments);
    arguments
}

fn without(name: &str) -> Value {
    with(|all| drop(all.as_object_mut().unwrap().remove(name)))
}

fn edit(interrupt: &Value, arguments: &Value) -> Value {
    resolved(
        interrupt,
        json!({ "approved": true, "editedArgs": arguments }),
    )
}

fn parsed(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn only_what_a_tool_lists_can_change_wherever_it_is_called() {
    for place in 0..3 {
        let (teller, sessions) = (Teller::new(), Sessions::in_memory());
        let runner = placings(&teller, "pay")[place].clone();
        let server = || start(Server::builder(runner.clone()).sessions(sessions.clone()));
        let paused = server().await.say("t", "pay").await;
        let (request, client) = (&paused.interrupts()[0], server().await);
        for (arguments, cause) in [
            (with(|all| all["to"]["account"] = "B".into()), "`to` cannot"),
            (with(|all| all["to"]["bank"] = Value::Null), "`to` cannot"),
            (
                with(|all| all["to"]["shares"] = json!([1, 1])),
                "`to` cannot",
            ),
            (
                with(|all| all["to"]["shares"] = json!([1.5])),
                "`to` cannot",
            ),
            (with(|all| all["urgent"] = true.into()), "`urgent` cannot"),
            (with(|all| all["urgent"] = Value::Null), "`urgent` cannot"),
            (with(|all| all["Cents"] = 1.into()), "`Cents` cannot"),
            (without("to"), "`to` cannot"),
            (without("cents"), "`cents` is missing"),
            (with(|all| all["cents"] = 0.into()), "must be at least 1"),
            (json!([]), "must be an object"),
        ] {
            let refused = client.resume("t", json!([edit(request, &arguments)])).await;
            let error = refused.last();
            assert_eq!(error["code"], "invalid_resume", "{arguments}");
            assert!(
                error["message"].as_str().unwrap().contains(cause),
                "{error}"
            );
        }
        assert!(teller.paid().is_empty());

        let mut corrected = without("note");
        corrected["cents"] = 2000.into();
        let mut as_javascript = corrected.clone();
        as_javascript["to"]["shares"] = json!([1]);
        for _ in ["sent", "sent again"] {
            let resumed = client
                .resume("t", json!([edit(request, &as_javascript)]))
                .await;
            assert_eq!(resumed.last()["outcome"]["type"], "success");
        }
        for other in [edit(request, &payment()), answer(request, true)] {
            let refused = client.resume("t", json!([other])).await;
            assert_eq!(refused.last()["code"], "unknown_interrupt");
        }
        assert_eq!(teller.paid(), [corrected]);
    }
}

#[tokio::test]
async fn the_schema_offers_the_editable_parameters_and_tells_nothing_of_the_rest() {
    let client = start(Server::builder(Teller::new().agent())).await;
    let paused = client.say("t", "pay").await;
    let request = &paused.interrupts()[0];
    assert_eq!(
        request["metadata"]["foundry"]["editable"],
        json!(["cents", "note"])
    );
    let schema = &request["responseSchema"];
    let expected = json!({
        "to": { "const": payment()["to"], "readOnly": true },
        "cents": { "type": "integer", "minimum": 1 },
        "note": { "$ref": "#/$defs/Note" },
    });
    assert_eq!(schema["properties"]["editedArgs"]["properties"], expected);
    assert_eq!(
        schema["properties"]["editedArgs"]["required"],
        json!(["to", "cents"])
    );
    assert_eq!(schema["$defs"], json!({ "Note": { "type": "string" } }));
}

#[tokio::test]
async fn a_tool_that_lists_nothing_takes_no_edited_arguments_at_all() {
    let shop = Shop::new();
    let client = start(Server::builder(shop.agent("clerk"))).await;
    let paused = client.say("t", "refund").await;
    let request = &paused.interrupts()[0];
    assert!(!request.to_string().contains("edit"));
    for arguments in [json!({ "order": "A-1042" }), json!({}), Value::Null] {
        let refused = client.resume("t", json!([edit(request, &arguments)])).await;
        assert_eq!(refused.last()["code"], "invalid_resume");
    }
    assert_eq!(shop.refunds(), 0);
}

#[tokio::test]
async fn a_thread_shows_what_ran_as_far_as_it_shows_arguments() {
    let corrected = with(|all| all["cents"] = 2000.into());
    for detail in [ToolDetail::Names, ToolDetail::Arguments] {
        let shown = |arguments: &Value| match detail {
            ToolDetail::Names => json!({}),
            _ => arguments.clone(),
        };
        let client = start(Server::builder(Teller::new().agent()).tool_detail(detail)).await;
        // The correction makes the first call the same as the second, which is denied.
        let paused = client.say("t", "pay less pay").await;
        let [first, second, third] = paused.interrupts() else {
            panic!("{paused:?}")
        };
        let resume = json!([
            edit(first, &corrected),
            answer(second, false),
            edit(third, &payment())
        ]);
        let resumed = client.resume("t", resume).await;
        assert!(!resumed.kinds().contains(&"TOOL_CALL_START"));
        let results = resumed.all("TOOL_CALL_RESULT", "");
        let [live, denied, unchanged] = [first, second, third].map(|request| {
            let result = results
                .iter()
                .find(|it| it["toolCallId"] == request["toolCallId"]);
            &result.unwrap()["metadata"]["foundry"]
        });
        assert_eq!(parsed(&live["correctedArguments"]), shown(&corrected));
        assert_eq!([&live["isError"], &denied["isError"]], [false, true]);
        assert!(unchanged.get("correctedArguments").is_none());

        let messages = &client.settled("t").await["messages"];
        assert_eq!(*messages, json!(resumed.snapshot()));
        let ran = &messages[1]["toolCalls"][0]["function"]["arguments"];
        assert_eq!(parsed(ran), shown(&corrected));
        let proposed = &messages[2]["metadata"]["foundry"]["proposedArguments"];
        assert_eq!(parsed(proposed), shown(&payment()));
        assert_eq!(messages[2]["content"], "");
        assert!(messages[4].get("metadata").is_none());
    }
}

#[tokio::test]
async fn a_graphs_summary_has_the_correction() {
    let client = start(Server::builder(for_each("teller", Teller::new().agent()))).await;
    let paused = client.say("t", "pay").await;
    let corrected = with(|all| all["note"] = "May".into());
    client
        .resume("t", json!([edit(&paused.interrupts()[0], &corrected)]))
        .await;
    let thread = client.settled("t").await;
    let stages = thread["run"]["stages"].as_array().unwrap();
    let call = stages.iter().find_map(|stage| stage["tools"].get(0));
    assert_eq!(parsed(&call.unwrap()["correctedArguments"]), corrected);
}
