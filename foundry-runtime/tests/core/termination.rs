use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::*;

use crate::support::*;

#[test]
fn a_keyword_is_a_whole_word() {
    for (keyword, text, fires) in [
        ("APPROVED", "**APPROVED**.", true),
        ("APPROVED", "UNAPPROVED", false),
        ("APPROVED", "NOT_APPROVED", false),
        ("APPROVED", "approved", false),
        ("APPROVED", "UNAPPROVED, then APPROVED", true),
        ("APPROVED", "これはAPPROVEDです", true),
        ("ОДОБРЕНО", "НЕОДОБРЕНО", false),
        ("承認", "承認します", true),
        ("[DONE]", "all[DONE]", true),
        ("", "anything", false),
    ] {
        let condition = KeywordTerminationCondition::new(keyword);
        assert_eq!(
            condition.should_terminate(&AgentResponse::new("a", text)),
            fires,
            "{text}"
        );
    }
}

#[test]
fn a_verdict_is_the_last_line_and_cannot_be_negated() {
    let condition = KeywordTerminationCondition::verdict("APPROVED");
    let fires = |text| condition.should_terminate(&AgentResponse::new("a", text));
    for approval in [
        "APPROVED",
        " **APPROVED**.\r\n",
        "Looks good\nAPPROVED",
        "It is not long.\r\n\r\n## APPROVED!",
        "Verdict:\n`APPROVED`",
    ] {
        assert!(fires(approval), "{approval}");
    }
    for other in [
        "NOT APPROVED",
        "**NOT** APPROVED",
        "NOT_APPROVED",
        "UNAPPROVED",
        "**NOT**\n\nAPPROVED",
        "This can't be\nAPPROVED",
        "It isn’t\nAPPROVED",
        "NOT APPROVED\nAPPROVED",
        "APPROVED\nonce line 2 is fixed",
        "APPROVED?",
        "~~APPROVED~~",
        "> APPROVED",
        "Fix it, and I will say APPROVED.",
        "approved",
        "",
    ] {
        assert!(!fires(other), "{other}");
    }
}

#[test]
fn a_pattern_is_checked_and_can_listen_to_one_agent() {
    let error = RegexTerminationCondition::new("(").unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("a termination condition is invalid: `(`")
    );
    let condition = RegexTerminationCondition::new(r"score: \d+")
        .unwrap()
        .for_agent("judge");
    assert!(condition.should_terminate(&AgentResponse::new("judge", "score: 9")));
    assert!(!condition.should_terminate(&AgentResponse::new("author", "score: 9")));
}

#[tokio::test]
async fn conditions_see_responses_and_never_the_input() {
    let client = ScriptedClient::new()
        .script("x", ["draft", "APPROVED"])
        .script("y", ["no", "APPROVED"]);
    let notes = Notes::default();
    let seen = notes.clone();
    let chat = Workflow::group_chat("chat", [agent(&client, "x"), agent(&client, "y")])
        .unwrap()
        .terminate_when(move |response: &AgentResponse<'_>| {
            seen.add(format!(
                "{} after {}",
                response.author,
                response.history.len()
            ));
            false
        })
        .terminate_when(KeywordTerminationCondition::new("APPROVED").for_agent("y"));
    let result = chat.run("Say APPROVED").await.unwrap();
    assert_eq!(
        notes.all(),
        ["x after 1", "y after 2", "x after 3", "y after 4"]
    );
    let condition = "the keyword `APPROVED`".into();
    assert_eq!(
        *result.stop_reason(),
        StopReason::Terminated {
            agent: "y".into(),
            condition
        }
    );
}

#[tokio::test]
async fn only_a_tool_call_that_succeeded_ends_a_sequence() {
    for (outcome, turns) in [(Ok("sent"), 1), (Err(ToolError::new("no")), 2)] {
        let client = ScriptedClient::new()
            .script("x", [call("send"), "ok".into()])
            .script("y", ["ok"]);
        let first = create(
            &client,
            AgentOptions::new("x").tool(tool("send", 0, outcome)),
        );
        let sequence = Workflow::sequence("s", [first, agent(&client, "y")]).unwrap();
        let sequence = sequence.terminate_when(ToolCallTerminationCondition::new("send"));
        assert_eq!(sequence.run("go").await.unwrap().responses().len(), turns);
    }
}

#[tokio::test(start_paused = true)]
async fn no_model_call_starts_once_a_condition_has_fired() {
    let client = ScriptedClient::new()
        .script("stopper", [Reply::text("STOP").after(secs(1))])
        .script("worker", [call("slow"), "late".into()]);
    let worker = create(
        &client,
        AgentOptions::new("worker").tool(tool("slow", 2, Ok("ok"))),
    );
    let graph = Workflow::graph("g", step("start", 0))
        .node(agent(&client, "stopper"))
        .node(worker);
    let graph = graph
        .edge(Edge::new("start", "stopper"))
        .edge(Edge::new("start", "worker"));
    let graph = graph
        .build()
        .unwrap()
        .terminate_when(KeywordTerminationCondition::new("STOP"));
    let result = graph.run("go").await.unwrap();
    tokio::time::sleep(secs(10)).await;
    assert_eq!((result.text(), client.remaining()), ("STOP", 1));
    assert_eq!(
        result.stage("worker").unwrap().status,
        StageStatus::Cancelled
    );
}
