//! What no case reached.

use foundry_eval::{Case, Check, Coverage, Gate, Outcome, Report};
use foundry_runtime::testing::Reply;
use foundry_runtime::{Agent, AgentOptions, Edge, Runner, Workflow};

use crate::shop::{agent, assert_says, clerk, evaluation, obey, tool};

fn saying(name: &str, text: &'static str) -> Agent {
    agent(AgentOptions::new(name), move |_| Reply::text(text))
}

pub(crate) fn front_desk() -> Workflow {
    let triage = agent(AgentOptions::new("triage"), |_| {
        Reply::handoff("clerk").with_usage(foundry_runtime::Usage::new(50, 5))
    });
    let helper = |name: &str| {
        let tools = clerk().tools().cloned().collect::<Vec<_>>();
        let options = tools
            .into_iter()
            .fold(AgentOptions::new(name), AgentOptions::tool);
        agent(options, |request| {
            let mut own = request.clone();
            own.messages
                .retain(|message| message.author.as_deref() != Some("triage"));
            obey(&own)
        })
    };
    let desk = Workflow::handoff(&triage).edge(&triage, &helper("clerk"));
    desk.edge_when(&triage, &saying("lawyer", "No comment."), "a threat")
        .build()
        .unwrap()
}

/// A choice between a nested sequence with a delegate, a loop, and a node for each item.
pub(crate) fn warehouse() -> Workflow {
    let scout = agent(
        AgentOptions::new("scout")
            .tool(tool("look"))
            .tool(tool("count")),
        obey,
    );
    let picker = agent(
        AgentOptions::new("picker").delegate(scout),
        |request| match request.last_tool_result() {
            Some(_) => Reply::text("picked"),
            None => Reply::tool_call("scout", serde_json::json!({ "input": "call look" })),
        },
    );
    let shipping = Workflow::sequence("shipping", [picker, saying("packer", "packed")]).unwrap();
    let is = |word: &'static str| move |text: &str| text == word;
    Workflow::graph("warehouse", agent(AgentOptions::new("router"), obey))
        .node(shipping)
        .node(saying("writer", "draft"))
        .node(saying("critic", "again"))
        .node(saying("archive", "filed"))
        .node(saying("reader", "read"))
        .edge(
            Edge::new("router", "shipping")
                .condition(is("ship"))
                .label("is an order"),
        )
        .edge(
            Edge::new("router", "writer")
                .condition(is("write"))
                .label("needs a letter"),
        )
        .edge(
            Edge::new("router", "reader")
                .condition(is("none"))
                .each_in_text(|_| Vec::<String>::new()),
        )
        .edge(Edge::new("writer", "critic"))
        .edge(
            Edge::new("critic", "writer")
                .condition(is("again"))
                .repeat(1),
        )
        .edge(Edge::new("critic", "archive").otherwise())
        .build()
        .unwrap()
}

async fn run(runner: impl Into<Runner>, inputs: &[&str]) -> Report {
    let cases = inputs.iter().map(|&input| {
        Case::new(input, input)
            .deny("refund", "No.")
            .check(Check::text_lacks("zzz"))
    });
    let report = evaluation(runner, cases).run().await.unwrap();
    assert_eq!(report.count(Outcome::Passed), inputs.len(), "{report}");
    report
}

fn unreached(coverage: &Coverage) -> Vec<String> {
    coverage.unreached().map(ToString::to_string).collect()
}

#[tokio::test]
async fn of_handoffs_and_tools() {
    let report = run(front_desk(), &["call find", "call refund"]).await;
    assert_eq!(
        unreached(&report.coverage()),
        [
            "handoff triage → lawyer (a threat) in triage",
            "tool refund of clerk",
            "tool ask of clerk",
            "tool crash of clerk",
            "tool hang of clerk",
            "agent lawyer in triage",
        ]
    );
    assert_says(
        report.gate(Gate::pass_rate(1.0).coverage(0.5)).unwrap_err(),
        &["the coverage is 40.0%", "lawyer"],
    );
}

#[tokio::test]
async fn of_nested_workflows_and_delegates_that_never_ran() {
    let coverage = run(warehouse(), &["write", "none"]).await.coverage();
    assert_eq!(
        unreached(&coverage),
        [
            "edge router → shipping (is an order) in warehouse",
            "step shipping in warehouse",
            "agent reader in warehouse",
            "agent picker in shipping",
            "tool scout of picker",
            "edge picker → packer in shipping",
            "agent packer in shipping",
            "agent scout",
            "tool look of scout",
            "tool count of scout",
        ]
    );
}

#[tokio::test]
async fn of_nested_runs_and_on_the_diagram() {
    let coverage = run(warehouse(), &["ship", "write", "none"])
        .await
        .coverage();
    assert_eq!(
        unreached(&coverage),
        ["agent reader in warehouse", "tool count of scout"]
    );
    assert_eq!(
        coverage.to_string(),
        "7/8 agents, 1/1 steps, 2/3 tools, 7/7 edges"
    );
    let mermaid = coverage.to_mermaid();
    assert_says(
        &mermaid,
        &[
            r#"("reader"):::unreached"#,
            r#"(["count"]):::unreached"#,
            r#"-->|"is an order"|"#,
        ],
    );
    assert_eq!(mermaid.matches(":::unreached").count(), 2);
    let links: Vec<_> = mermaid
        .lines()
        .filter(|line| line.contains(" --") || line.contains(" -."))
        .collect();
    assert_says(&mermaid, &[&format!("linkStyle {} ", links.len() - 1)]);
}
