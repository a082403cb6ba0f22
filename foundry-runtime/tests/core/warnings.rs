//! Mistakes in what is made at run time.

use foundry_runtime::flow::Sees;
use foundry_runtime::middleware::Middleware;
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::topology::{Join, Routing};
use foundry_runtime::*;

use crate::support::*;

fn texts(workflow: &Workflow) -> Vec<String> {
    workflow.warnings().iter().map(Warning::to_string).collect()
}

#[track_caller]
fn assert_warns(workflow: &Workflow, phrases: &[&str]) {
    let found = texts(workflow);
    let is_expected = |text: &String| phrases.iter().all(|phrase| text.contains(phrase));
    assert!(
        matches!(&found[..], [only] if is_expected(only)),
        "{found:#?}"
    );
}

fn critic() -> Agent {
    let options = AgentOptions::new("critic").tool(tool("approve", 0, Ok("ok")));
    create(&ScriptedClient::new(), options)
}

fn chat(critic: Agent) -> Workflow {
    Workflow::group_chat("review", [agent(&ScriptedClient::new(), "writer"), critic]).unwrap()
}

#[test]
fn a_condition_that_cannot_fire_names_what_was_meant() {
    let on_call = ToolCallTerminationCondition::new;
    let with = |condition| chat(critic()).terminate_when(condition);
    assert_eq!(
        texts(&with(on_call("aprove"))),
        [
            "FDRYRS019: `review` can never stop on a call of `aprove`: none of its agents has such a tool; \
          help: did you mean `approve`?"
        ]
    );
    assert_warns(&with(on_call("ship")), &["one of `approve`"]);
    assert_warns(
        &with(on_call("approve").for_agent("writer")),
        &["`writer` has no such tool"],
    );
    assert_warns(
        &with(on_call("approve").for_agent("Critic")),
        &["did you mean `critic`?"],
    );
    assert_eq!(with(on_call("approve").for_agent("critic")).warnings(), []);

    let steps = Workflow::sequence("s", [step("a", 0)]).unwrap();
    let steps = steps.terminate_when(KeywordTerminationCondition::new("DONE"));
    assert_warns(&steps, &["it has no agent"]);
    assert_warns(
        &Workflow::sequence("outer", [steps]).unwrap(),
        &["`s` can never stop"],
    );
}

#[test]
fn tools_of_middleware_and_handoffs_are_no_false_alarm() {
    struct Adding;
    impl Middleware for Adding {}
    let open = || chat(critic().with_middleware(Adding));
    let on_call = ToolCallTerminationCondition::new;
    assert_eq!(open().terminate_when(on_call("ship")).warnings(), []);
    assert_warns(&open().terminate_when(on_call("aprove")), &["`approve`?"]);

    let (from, to) = (agent(&ScriptedClient::new(), "desk"), critic());
    let handoff = Workflow::handoff(&from).edge(&from, &to).build().unwrap();
    assert_eq!(
        handoff
            .terminate_when(on_call("handoff_to_critic"))
            .warnings(),
        []
    );
}

#[test]
fn each_setting_warns_exactly_where_it_does_nothing() {
    type Setting = (
        &'static str,
        fn(Workflow) -> Workflow,
        &'static [&'static str],
    );
    let settings: [Setting; 5] = [
        ("max_iterations", |w| w.max_iterations(3), &["review"]),
        ("max_transfers", |w| w.max_transfers(3), &["critic"]),
        ("max_concurrency", |w| w.max_concurrency(3), &["g"]),
        (
            "share_tool_results",
            |w| w.share_tool_results(true),
            &["review", "critic"],
        ),
        (
            "restart_at_entry",
            |w| w.restart_at_entry(true),
            &["critic"],
        ),
    ];
    for workflow in [
        chat(critic()),
        Workflow::handoff(&critic()).build().unwrap(),
        Workflow::sequence("s", [critic()]).unwrap(),
        wire([critic()], []).build().unwrap(),
    ] {
        for (name, set, readers) in settings {
            let changed = set(workflow.clone());
            if readers.contains(&workflow.name()) {
                assert_eq!(changed.warnings(), []);
            } else {
                assert_warns(&changed, &["FDRYRS025", name, workflow.name()]);
            }
        }
    }
}

#[test]
fn settings_of_nodes_that_do_nothing_warn() {
    let line = |last: Node| wire([step("a", 0).into(), last], [Edge::new("a", "b")]);
    let plain = || line(step("b", 0).into());
    assert_eq!(plain().build().unwrap().warnings(), []);
    for (graph, phrase) in [
        (
            plain().join("b", Join::WaitAny),
            "`join` does nothing on `b`",
        ),
        (
            plain().routing("b", Routing::FirstMatching),
            "`routing` does nothing on `b`",
        ),
        (plain().node(step("c", 0)), "`c` cannot be reached"),
        (
            line(Node::from(step("b", 0)).sees(Sees::nothing())),
            "`sees`",
        ),
        (
            line(step("b", 0).untrusted_input().into()),
            "`untrusted_input`",
        ),
    ] {
        assert_warns(&graph.build().unwrap(), &[phrase]);
    }
    let error = plain()
        .node(step("polish", 0))
        .edge(Edge::new("b", "polsih"));
    assert_eq!(
        error.build().unwrap_err().to_string(),
        "nothing is named `polsih`; did you mean `polish`?"
    );
}

#[tokio::test]
async fn a_typed_classifier_needs_an_otherwise() {
    let client = ScriptedClient::new().script("sort", ["[1]"]);
    let sort = create(&client, AgentOptions::new("sort").output::<Vec<u8>>());
    let urgent = Edge::new("sort", "page").output_condition(Vec::<u8>::is_empty);
    let graph = wire([Node::from(sort), step("page", 0).into()], [urgent]);
    let routed = |routing| graph.clone().routing("sort", routing);

    let leaking = routed(Routing::FirstMatching).build().unwrap();
    assert_warns(
        &leaking,
        &["FDRYRS023", "its JSON is the answer", "`otherwise`"],
    );
    assert_eq!(leaking.run("go").await.unwrap().text(), "[1]");
    assert_eq!(
        routed(Routing::ExclusiveChoice).build().unwrap().warnings(),
        []
    );
    let queue = Edge::new("sort", "queue").otherwise();
    let whole = routed(Routing::FirstMatching)
        .node(step("queue", 0))
        .edge(queue);
    assert_eq!(whole.build().unwrap().warnings(), []);
}

#[test]
fn a_misspelt_name_at_start_up_is_not_offered_for_registration() {
    let client = ScriptedClient::new();
    let foundry = builder(&client)
        .named_client("cheap", client.clone())
        .external_tools("browser", [tool("open", 0, Ok("ok"))])
        .build()
        .unwrap();
    let error = |options| foundry.create_agent(options).unwrap_err();
    let typo = error(AgentOptions::new("a").client("chaep"));
    assert_eq!(
        typo.to_string(),
        "no client is named `chaep`; did you mean `cheap`?"
    );
    assert_eq!(
        *typo.kind(),
        ErrorKind::Setup(vec![Problem::MissingClient("chaep".into())])
    );
    assert_eq!(
        error(AgentOptions::new("a").external_tools("browsr")).to_string(),
        "no tool set is named `browsr`; did you mean `browser`?"
    );
    let absent = error(AgentOptions::new("a").client("local")).to_string();
    assert!(
        absent.contains(r#"`.named_client("local", …)`"#),
        "{absent}"
    );
}

#[test]
fn without_a_subscriber_a_warning_is_on_standard_error_once() {
    const NAME: &str = "warnings::without_a_subscriber_a_warning_is_on_standard_error_once";
    if std::env::var_os("AS_PROGRAM").is_some() {
        (0..3).for_each(|_| drop(chat(critic()).max_transfers(1)));
        drop(critic().run("go").answers([ApprovalAnswer::approve("id")]));
        return;
    }
    let mut program = std::process::Command::new(std::env::current_exe().unwrap());
    let output = program
        .args(["--exact", NAME, "--nocapture"])
        .env("AS_PROGRAM", "1")
        .output();
    let printed = String::from_utf8(output.unwrap().stderr).unwrap();
    assert_eq!(
        printed
            .matches("warning: FDRYRS025: `max_transfers`")
            .count(),
        1,
        "{printed}"
    );
    assert!(printed.contains("`answers` does nothing"), "{printed}");
}
