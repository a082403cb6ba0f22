//! Nested workflows, delegates, and the values that a run needs.

use std::sync::mpsc;

use foundry_runtime::{
    Agent, AgentOptions, Inputs, Node, Runner, Sessions, Step, ToolContext, Workflow,
};
use foundry_serve::{Server, ServerBuilder, ToolDetail};
use serde_json::json;

use crate::client::{Events, start};
use crate::disclosure::{Thinker, everything};
use crate::runners::{Plan, Shop, agent, by_token};
use crate::shapes::{answer, boss, for_each, refunder};

#[tokio::test]
async fn approvals_in_a_workflow_that_runs_for_each_item_resume_their_own_runs() {
    let shop = Shop::new();
    let inner = Workflow::sequence("inner", [refunder(&shop)]).unwrap();
    let client = start(Server::builder(for_each("handle", inner.as_node("handle")))).await;
    let paused = client.say("t", "a,b").await;
    let [first, second] = paused.interrupts() else {
        panic!("{paused:?}")
    };
    assert_eq!(second["reason"], "confirmation");
    let details = &second["metadata"]["foundry"];
    let asked = json!({ "agent": "clerk", "tool": "refund", "arguments": { "order": "A" }, "node": "handle", "item": 1, "madeAt": details["madeAt"] });
    assert_eq!(*details, asked);
    let resumed = client
        .resume("t", json!([answer(first, false), answer(second, true)]))
        .await;
    let runs = |events: &Events| {
        events
            .nested()
            .into_iter()
            .map(|(path, _)| path)
            .collect::<Vec<_>>()
    };
    assert_eq!(runs(&resumed), runs(&paused));
    let said = resumed
        .nested()
        .into_iter()
        .map(|(path, inner)| json!([path[0]["item"], inner.text()]));
    assert_eq!(
        json!(said.collect::<Vec<_>>()),
        json!([[0, "Kept."], [1, "Paid."]])
    );
    assert_eq!(
        (resumed.text().as_str(), shop.refunds()),
        ("This is editor.", 1)
    );
}

#[tokio::test]
async fn a_nested_runs_words_and_end_are_never_the_outer_runs() {
    let shop = Shop::new();
    let inner = Workflow::sequence("inner", [boss(shop.agent("boss"), "find")]).unwrap();
    let members = [inner.as_node("boss"), Shop::speaker("editor").into()];
    let outer = Workflow::sequence("outer", members).unwrap();
    let builder = Server::builder(outer)
        .tool_detail(ToolDetail::Results)
        .show_reasoning(true);
    let events = start(builder).await.say("t", "go").await;
    assert_eq!(events.text(), "This is editor.");
    assert_eq!(events.all("STEP_STARTED", "/stepName"), ["boss", "editor"]);
    assert!(!events.kinds().contains(&"TOOL_CALL_START"));
    // The early one and the last.
    assert_eq!(events.all("MESSAGES_SNAPSHOT", "").len(), 2);
    let [(_, middle), (path, deepest)] = &events.nested()[..] else {
        panic!("{events:?}")
    };
    assert_eq!(
        [middle.text(), deepest.text()],
        ["Sorted.", "That is done."]
    );
    assert_eq!([&path[0]["runner"], &path[1]["runner"]], ["inner", "boss"]);
    assert_eq!(
        middle.all("TOOL_CALL_START", "/toolCallId"),
        [path[1]["toolCallId"].clone()]
    );
}

#[tokio::test]
async fn a_nested_run_that_breaks_off_is_closed_and_keeps_its_cause() {
    let thinker = agent(Thinker, AgentOptions::new("thinker"));
    let builder = Server::builder(boss(thinker, "break")).tool_detail(ToolDetail::Results);
    let events = start(builder).await.say("t", "go").await;
    assert_eq!(
        events.nested()[0]
            .1
            .all("STEP_FINISHED", "/metadata/foundry/status"),
        ["failed"]
    );
    assert!(!format!("{events:?}").contains("reset"));
}

#[tokio::test]
async fn disclosure_holds_for_nested_runs_and_a_tools_run_speaks_only_with_its_result() {
    let shop = Shop::new();
    let as_node = |agent: Agent| {
        let inner = Workflow::sequence("inner", [agent]).unwrap();
        Workflow::sequence(
            "outer",
            [inner.as_node("inner"), Shop::speaker("editor").into()],
        )
        .unwrap()
    };
    let in_step = |agent: Agent| {
        let step = Step::new("step", move |inputs: Inputs| {
            let (agent, context): (_, ToolContext) = (agent.clone(), inputs.context().clone());
            async move { Ok(context.run(agent, inputs.input()).await?.text().len()) }
        });
        Workflow::sequence("outer", [step]).unwrap()
    };
    for detail in [
        ToolDetail::Names,
        ToolDetail::Arguments,
        ToolDetail::Results,
    ] {
        for way in ["node", "step", "delegate", "node in a delegate"] {
            let host = |agent: Agent, said: &str| -> ServerBuilder {
                let runner: Runner = match way {
                    "node" => as_node(agent).into(),
                    "step" => in_step(agent).into(),
                    "delegate" => boss(agent, said).into(),
                    _ => boss(as_node(agent), said).into(),
                };
                Server::builder(runner).tool_detail(detail)
            };
            let speaks = way == "node" || detail == ToolDetail::Results;
            let seen = everything(host(shop.agent("clerk"), "find"), "find").await;
            let shown =
                ["find_order", "A-1042", "internal-41%", "That "].map(|part| seen.contains(part));
            let expected = [
                true,
                detail >= ToolDetail::Arguments,
                detail == ToolDetail::Results,
                speaks,
            ];
            assert_eq!(shown, expected, "{way}, {detail:?}");
            for reasoning in [false, true] {
                let thinker = host(agent(Thinker, AgentOptions::new("thinker")), "2+2");
                let seen = everything(thinker.show_reasoning(reasoning), "2+2").await;
                assert_eq!(
                    seen.contains("Let me see"),
                    reasoning && speaks,
                    "{way}, {detail:?}"
                );
            }
        }
    }
    let reporting = Server::builder(boss(shop.agent("clerk"), "whoami")).show_report("progress");
    let events = start(reporting).await.say("t", "go").await;
    assert_eq!(events.nested()[0].1.all("CUSTOM", "/name"), ["progress"]);
    assert!(events.custom("progress").is_empty());
}

#[tokio::test]
async fn a_run_that_lacks_a_value_is_refused_and_the_host_is_told_its_type() {
    let (shop, sessions, (sender, told)) = (Shop::new(), Sessions::in_memory(), mpsc::channel());
    let plan = Step::new("plan", async |inputs: Inputs| {
        Ok(inputs.context().given::<Plan>()?.0)
    });
    let members = [refunder(&shop).into(), Node::from(plan.needs::<Plan>())];
    let workflow = Workflow::sequence("plans", members).unwrap();
    let builder = || Server::builder(workflow.clone()).sessions(sessions.clone());
    let lacking =
        start(builder().on_failure(move |failure| sender.send(failure.error.to_string()).unwrap()))
            .await;
    let refused = lacking.say("t", "go").await;
    assert_eq!(refused.kinds(), ["RUN_STARTED", "RUN_ERROR"]);
    assert_eq!(refused.last()["code"], "missing_value");
    assert!(told.try_recv().unwrap().contains("Plan"));
    assert_eq!(lacking.get("/threads").await.json()["threads"], json!([]));

    let giving = start(builder().authenticate(by_token))
        .await
        .signed_in("local-token");
    let resume = json!([answer(&giving.say("t", "go").await.interrupts()[0], true)]);
    assert_eq!(
        lacking.resume("t", resume.clone()).await.last()["code"],
        "missing_value"
    );
    assert_eq!(shop.refunds(), 0);
    assert_eq!(giving.resume("t", resume).await.last()["result"], "gold");
}
