//! What is made at run time gets the checks that declarations do.

use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::topology::Routing;
use foundry_runtime::*;

use crate::support::*;

fn problems<T: std::fmt::Debug>(built: Result<T, Error>) -> Vec<Problem> {
    match built.unwrap_err().kind() {
        ErrorKind::Setup(problems) => problems.clone(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn handles_can_be_shared_between_threads() {
    fn shareable<T: Clone + Send + Sync + 'static>() {}
    fn sendable<T: Send + 'static>() {}
    shareable::<(
        Foundry,
        Agent,
        Workflow,
        Runner,
        Session,
        Sessions,
        RunResult,
        Error,
    )>();
    sendable::<(Run, RunStream)>();
}

#[test]
fn an_agent_names_every_cause_at_once() {
    let foundry = Foundry::builder(Registry::default()).build().unwrap();
    let options = AgentOptions::new("my agent")
        .client("fast")
        .external_tools("docs");
    let options = options
        .tool(tool("t", 0, Ok("")))
        .tool(tool("t", 0, Ok("")))
        .function_type::<String>();
    assert_eq!(
        foundry.create_agent(options).unwrap_err().to_string(),
        "5 things need setting up:\n\
         - the name \"my agent\" must be 1 to 64 of A-Z, a-z, 0-9, `_` and `-`\n\
         - no tool set is named `docs`; call `.external_tools(\"docs\", …)`, or add its crate's `.registry(…)`\n\
         - `alloc::string::String` is in no registry; add its crate's with `.registry(…)`\n\
         - `my agent` has two tools named `t`; rename one, or narrow the agent's tools\n\
         - no client is named `fast`; call `.named_client(\"fast\", …)`"
    );
    assert_eq!(
        problems(foundry.create_agent(AgentOptions::new("a"))),
        [Problem::MissingDefaultClient]
    );
}

#[tokio::test]
async fn agents_of_one_workflow_call_their_own_clients_and_tool_sets() {
    let (default, fast) = (
        ScriptedClient::new().script("x", ["1"]),
        ScriptedClient::new().script("y", ["2"]),
    );
    let foundry = builder(&default).named_client("fast", fast.clone());
    let foundry = foundry
        .external_tools("docs", [tool("read", 0, Ok(""))])
        .build()
        .unwrap();
    let x = foundry.create_agent(AgentOptions::new("x")).unwrap();
    let y = AgentOptions::new("y")
        .client("fast")
        .external_tools("docs")
        .external_tools("docs");
    Workflow::sequence("s", [x, foundry.create_agent(y).unwrap()])
        .unwrap()
        .run("go")
        .await
        .unwrap();
    assert_eq!(
        (
            last_request(&default, "x").tools.len(),
            last_request(&fast, "y").tools.len()
        ),
        (0, 1)
    );
}

#[test]
fn a_tool_set_bound_twice_or_a_replacement_of_nothing_is_refused() {
    let set = || [tool("read", 0, Ok(""))];
    let foundry = builder(&ScriptedClient::new())
        .external_tools("docs", set())
        .external_tools("docs", set());
    let built = foundry
        .build()
        .unwrap()
        .create_agent(AgentOptions::new("a").external_tools("docs"));
    assert_eq!(problems(built), [Problem::AmbiguousToolSet("docs".into())]);
    let built = builder(&ScriptedClient::new())
        .replace_tool(tool("raed", 0, Ok("")))
        .build();
    assert_eq!(problems(built), [Problem::UnknownName("raed".into())]);
}

#[test]
fn a_graph_names_every_fault() {
    let graph = Workflow::graph("g", Reducer::new("r", |_| String::new()))
        .node(step("a", 0))
        .node(step("b", 0));
    let edges = [
        ("r", "a"),
        ("r", "a"),
        ("a", "b"),
        ("b", "a"),
        ("b", "typo"),
    ];
    let graph = edges
        .into_iter()
        .fold(graph, |graph, (from, to)| graph.edge(Edge::new(from, to)));
    assert_eq!(
        problems(graph.build()),
        [
            Problem::UnknownName("typo".into()),
            Problem::MisplacedReducer("r".into()),
            Problem::RepeatedEdge("r".into(), "a".into()),
            Problem::Cycle(vec!["a".into(), "b".into(), "a".into()]),
        ]
    );
}

#[test]
fn routing_that_cannot_work_is_refused() {
    let (a, b) = (|| Edge::new("in", "a"), || Edge::new("in", "b"));
    for (routing, first, second, reason) in [
        (
            Routing::FirstMatching,
            a(),
            b().condition(|_| true),
            "behind one without",
        ),
        (
            Routing::ExclusiveChoice,
            a().condition(|_| true),
            b(),
            "beside others",
        ),
        (
            Routing::AllMatching,
            a().otherwise(),
            b().otherwise(),
            "two edges",
        ),
        (
            Routing::AllMatching,
            a().when("x"),
            b(),
            "only `llm_choice`",
        ),
        (
            Routing::LlmChoice,
            a().condition(|_| true),
            b(),
            "not a condition",
        ),
        (
            Routing::LlmChoice,
            a().when("x"),
            b().when("y"),
            "only an agent",
        ),
    ] {
        let graph = Workflow::graph("g", step("in", 0))
            .node(step("a", 0))
            .node(step("b", 0));
        let error = graph
            .edge(first)
            .edge(second)
            .routing("in", routing)
            .build()
            .unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn chats_sequences_and_handoffs_are_checked() {
    let client = ScriptedClient::new();
    let too_few = Problem::TooFewMembers {
        workflow: "c".into(),
        minimum: 2,
    };
    assert_eq!(
        problems(Workflow::group_chat("c", [agent(&client, "a")])),
        [too_few]
    );
    let twice = Workflow::sequence("s", [step("a", 0), step("a", 0)]);
    assert_eq!(problems(twice), [Problem::DuplicateName("a".into())]);

    let from = create(
        &client,
        AgentOptions::new("a").tool(tool("handoff_to_b", 0, Ok(""))),
    );
    let long = "x".repeat(60);
    let handoff = Workflow::handoff(&from)
        .edge(&from, &agent(&client, "b"))
        .edge(&from, &agent(&client, &long));
    let taken = Problem::DuplicateTool {
        agent: "a".into(),
        tool: "handoff_to_b".into(),
    };
    assert_eq!(
        problems(handoff.build()),
        [taken, Problem::InvalidName(format!("handoff_to_{long}"))]
    );
}
