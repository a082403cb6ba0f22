//! The build and the run-time builders judge a topology alike, and know the same default limits.

use crate::package::Package;
use crate::wiring::{Behaviour, Wiring, Words};
use foundry_build::Severity;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, Edge, ErrorKind, Foundry, FunctionTool, Problem, Registry};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A wiring, and the code that refuses it, if any.
#[rustfmt::skip]
const CASES: &[(&str, &str)] = &[
    ("graph a", ""),
    ("graph a b c d; a>b; a>c optional; b>d; c>d; d: reducer wait_any", ""),
    ("graph a b; a: step; a>b if", ""),
    ("graph a b", ""),
    ("graph a b; a>b; b>a", "FDRYMAF016"),
    ("graph a; a>a if", "FDRYMAF016"),
    ("graph a b c; b>c; c>b", "FDRYMAF016"),
    ("graph a; a>nobody", "FDRYMAF019"),
    ("graph a b; a: reducer; a>b", "FDRYMAF021"),
    ("graph a b; a>b; a>b if", "FDRYRS008"),
    ("graph a b; b: name=a", "FDRYMAF031"),
    ("graph a; a: step name=a.b", "FDRYRS006"),
    // Routing
    ("graph a b c; a>b if; a>c otherwise", ""),
    ("graph a b; a>b otherwise", ""),
    ("graph a b c; a>b; a>c otherwise", "FDRYRS009"),
    ("graph a b c; a>b otherwise; a>c", "FDRYRS009"),
    ("graph a b c; a>b otherwise; a>c otherwise", "FDRYRS009"),
    ("graph a b; a>b otherwise if", "FDRYRS009"),
    ("graph a b; a>b when", "FDRYRS009"),
    ("graph a b c; a: first_matching; a>b if; a>c", ""),
    ("graph a b c; a: first_matching; a>b; a>c if", "FDRYRS009"),
    ("graph a b c; a: first_matching; a>b otherwise; a>c", "FDRYRS009"),
    ("graph a b; a: exclusive_choice; a>b", ""),
    ("graph a b c; a: exclusive_choice; a>b if; a>c otherwise", ""),
    ("graph a b c; a: exclusive_choice; a>b if; a>c", "FDRYRS009"),
    ("graph a b c; a: exclusive_choice; a>b; a>c otherwise", "FDRYRS009"),
    ("graph a b c d; a: llm_choice; a>b when; a>c; a>d otherwise", ""),
    ("graph a b; a: llm_choice; a>b if", "FDRYRS009"),
    ("graph a b; a: step llm_choice; a>b", "FDRYRS009"),
    ("graph a b; b: step llm_choice; a>b", ""),
    // Loops
    ("graph a; a>a repeat=1", ""),
    ("graph a b c; a>b; b>a repeat=2 if; b>c", ""),
    ("graph a b c; a>b; b>a repeat=2; b>c otherwise", ""),
    ("graph a b c; a>b; b>c if; b>a repeat=2 otherwise", ""),
    ("graph a b c; b: first_matching; a>b; b>a repeat=2; b>c", ""),
    ("graph a b c; b: exclusive_choice; a>b; b>c; b>a repeat=2 if", ""),
    ("graph a b c; a>b; b>c; c>b repeat=1; c>a repeat=1", ""),
    ("graph a b c; a>b; a>c; b>a repeat=1; c>a repeat=1", ""),
    ("graph a b c; b: first_matching; a>b; b>c; b>a repeat=2", "FDRYRS009"),
    ("graph a b c; b: exclusive_choice; a>b; b>c; b>a repeat=2 otherwise", "FDRYRS009"),
    ("graph a b c; a>b; b>a repeat=2 otherwise; b>c otherwise", "FDRYRS009"),
    ("graph a b c; a>b; b>a repeat=1; b>c; c>b", "FDRYMAF016"),
    ("graph a; a>a repeat=0", "FDRYRS015"),
    ("graph a; a>a repeat=1 optional", "FDRYRS015"),
    ("graph a b; a>b repeat=1", "FDRYRS015"),
    ("graph a b c; a>b; a>c; c>b repeat=1", "FDRYRS015"),
    ("graph a b c; a>b; a>c; b>c; c>b repeat=1", "FDRYRS015"),
    ("graph a b c; a>b; b>c; b>a repeat=1; c>b repeat=1", "FDRYRS015"),
    // Lists
    ("graph a b c; a>b each if optional max_items=3; b>c", ""),
    ("graph a b c; b: nested; a>b each; b>c; c>a repeat=1", ""),
    ("graph a b; a>b each max_items=0", "FDRYRS015"),
    ("graph a b; a>b max_items=3", "FDRYRS015"),
    ("graph a; a>a each repeat=1", "FDRYRS015"),
    ("graph a b; b: reducer; a>b each", "FDRYRS015"),
    ("graph a b c; a>b each; a>c; c>b", "FDRYRS015"),
    ("graph a b c; a>b each; b>c; c>b repeat=1", "FDRYRS015"),
    ("graph a b c; a>b each; b>c if", "FDRYRS015"),
    ("graph a b c; a>b each; b>c each", "FDRYRS015"),
    ("graph a b; a>b each; b>a repeat=1", "FDRYRS015"),
    ("graph a b c; b: llm_choice; a>b each; b>c when", "FDRYRS015"),
    // What a member sees and reads
    ("graph a b c; a>b; b>c; c: sees=a", ""),
    ("graph a b c; a>b; b>c; c: step reads=a,b", ""),
    ("graph a b c; a>b; a>c; c: sees=b", "FDRYRS013"),
    ("graph a b c; a>b; a>c; c: step reads=b", "FDRYRS013"),
    ("graph a b; a>b; b>a repeat=1; a: step reads=b", "FDRYRS013"),
    ("graph a; a: sees=a", "FDRYRS013"),
    ("graph a; a: sees=nobody", "FDRYRS013"),
    ("sequence a b c; b: nested sees=a; c: step reads=a", ""),
    ("sequence a b; a: sees=b", "FDRYRS013"),
    // The other topologies
    ("sequence a", ""),
    ("sequence a b c; b: step", ""),
    ("sequence a b; b: step name=a", "FDRYMAF031"),
    ("chat a b", ""),
    ("chat a", "FDRYMAF002"),
    ("chat a b; b: name=a", "FDRYMAF031"),
    ("handoff a b; a>b; b>a", ""),
    ("handoff a b; a>b; a>b", "FDRYRS008"),
    ("handoff a b; a>b; b: name=a", "FDRYMAF031"),
    ("handoff a b; a>b; b: name=sixty_characters_fit_a_name_but_not_the_tool_that_hands_over", "FDRYRS006"),
];

fn code_of(problem: &Problem) -> &'static str {
    match problem {
        Problem::TooFewMembers { .. } => "FDRYMAF002",
        Problem::Cycle(_) => "FDRYMAF016",
        Problem::UnknownName(_) => "FDRYMAF019",
        Problem::MisplacedReducer(_) => "FDRYMAF021",
        Problem::DuplicateName(_) => "FDRYMAF031",
        Problem::InvalidName(_) => "FDRYRS006",
        Problem::RepeatedEdge(..) => "FDRYRS008",
        Problem::Routing { .. } => "FDRYRS009",
        Problem::NotUpstream { .. } => "FDRYRS013",
        Problem::LoopOrList { .. } => "FDRYRS015",
        other => panic!("no code stands for {other:?}"),
    }
}

/// The codes by which the build refuses a wiring, and those by which the builders do.
fn verdicts(text: &str) -> [BTreeSet<&'static str>; 2] {
    let wiring = Wiring::parse(text);
    let findings = wiring.package().report().diagnostics.into_iter();
    let errors = findings.filter(|found| found.severity == Severity::Error);
    let built = match wiring.build(&()).as_ref().map_err(|error| error.kind()) {
        Ok(_) => BTreeSet::new(),
        Err(ErrorKind::Setup(problems)) => problems.iter().map(code_of).collect(),
        Err(other) => panic!("{other:?}"),
    };
    [errors.map(|error| error.code).collect(), built]
}

#[test]
fn both_refuse_each_case_for_the_same_reason() {
    for (text, code) in CASES {
        let expected = BTreeSet::from_iter(code.split_whitespace());
        assert_eq!(verdicts(text), [expected.clone(), expected], "{text}");
    }
}

/// The builders show the model that text, and released programs may rely on it.
#[test]
fn only_the_build_refuses_when_on_an_otherwise_edge() {
    let [declared, built] = verdicts("graph a b c; a: llm_choice; a>b; a>c otherwise when");
    assert!(declared.contains("FDRYRS009") && built.is_empty());
}

#[test]
fn both_judge_every_pair_of_edges_alike_in_every_mode() {
    let kinds = [
        "",
        "if",
        "when",
        "otherwise",
        "otherwise if",
        "repeat=1",
        "repeat=1 otherwise",
    ];
    for mode in ["", "first_matching", "exclusive_choice", "llm_choice"] {
        for (first, second) in kinds
            .iter()
            .flat_map(|first| kinds.map(|second| (first, second)))
        {
            let target = |kind: &str, back, on| if kind.contains("repeat") { back } else { on };
            let (one, other) = (target(first, "z", "b"), target(second, "a", "c"));
            let text =
                format!("graph z a b c; a: {mode}; z>a; a>{one} {first}; a>{other} {second}");
            let [declared, built] = verdicts(&text);
            assert_eq!(declared, built, "{text}");
        }
    }
}

/// A model that takes every call that it may, and then hands off if it can. The number is the
/// length of every list.
struct Spendthrift(ScriptedClient, usize);

impl Spendthrift {
    fn new(rounds: usize) -> Self {
        let calls = std::sync::Mutex::new(0_usize);
        Self(
            ScriptedClient::new().respond_with(move |request| {
                let mut calls = calls.lock().unwrap();
                let mut names = request.tools.iter().map(|tool| &tool.name);
                let target = names.find_map(|name| name.strip_prefix("handoff_to_"));
                let is_repair = request
                    .messages
                    .iter()
                    .any(|message| message.text() == "no number");
                *calls += usize::from(!request.tools.is_empty() && !is_repair);
                match target {
                    _ if !calls.is_multiple_of(rounds) => Reply::tool_call("work", json!({})),
                    Some(target) => Reply::handoff(target),
                    None if is_repair => Reply::text("7"),
                    None => Reply::text("no number"),
                }
            }),
            256,
        )
    }
}

impl Behaviour for Spendthrift {
    fn client(&self) -> ScriptedClient {
        self.0.clone()
    }

    fn items(&self, edge: Edge) -> Edge {
        let length = self.1;
        edge.each_in_text(move |_| vec![0; length])
    }

    fn agent(&self, options: AgentOptions, _: &Words<'_>) -> AgentOptions {
        options.tool(FunctionTool::new("work", "Works.", |_: Value, _| async {
            Ok("done")
        }))
    }
}

/// The page's bound for the workflow of a wiring, once the package has been reported on.
pub(crate) fn bound(package: &Package) -> usize {
    let topology: Value = package.output("topology.json").parse().unwrap();
    let mut workflows = topology["targets"][0]["workflows"]
        .as_array()
        .unwrap()
        .iter();
    let own = workflows
        .find(|workflow| workflow["name"] != "inner")
        .unwrap();
    own["max_model_calls"].as_u64().unwrap() as usize
}

fn most_model_calls(wiring: &Wiring<'_>) -> usize {
    let package = wiring.package();
    assert!(!package.report().has_errors());
    bound(&package)
}

async fn calls_made(wiring: &Wiring<'_>, rounds: usize) -> usize {
    let model = Spendthrift::new(rounds);
    // Some of these runs end at a limit.
    let _ = wiring.build(&model).unwrap().run("Go").await;
    model.0.requests().len()
}

#[tokio::test]
async fn the_pages_bound_is_what_the_runtimes_default_limits_allow() {
    let alone = Wiring::parse("sequence a");
    let rounds = most_model_calls(&alone);
    assert_eq!(calls_made(&alone, usize::MAX).await, rounds);
    for text in [
        "sequence a; a: typed",
        "graph a b c; a: llm_choice; a>b; a>c; b: step; c: step",
    ] {
        let wiring = Wiring::parse(text);
        assert_eq!(
            calls_made(&wiring, rounds).await,
            most_model_calls(&wiring),
            "{text}"
        );
    }
    for text in [
        "chat a b c",
        "handoff a b; a>b; b>a",
        "graph a b; a>b each",
        "graph a b c; b: nested; a>b; b>c; c>c repeat=2; c>a repeat=1",
    ] {
        let wiring = Wiring::parse(text);
        assert_eq!(
            calls_made(&wiring, 1).await * rounds,
            most_model_calls(&wiring),
            "{text}"
        );
    }
}

#[tokio::test]
async fn one_item_past_the_pages_default_is_refused() {
    let model = Spendthrift(Spendthrift::new(1).0, 257);
    let graph = Wiring::parse("graph a b; a>b each").build(&model).unwrap();
    assert!(graph.run("Go").await.is_err() && model.0.requests().len() == 1);
}

#[tokio::test]
async fn the_bound_of_delegates_is_what_the_runtime_lets_one_reply_call() {
    let source =
        "#[foundry_agent(delegates = [B])] #[agent_sequence_member(\"w\", order = 1)] struct A;
        #[foundry_agent] struct B;";
    let package = Package::new(&[("src/lib.rs", source)]);
    package.report();
    let ask = || json!({ "input": "?" });
    let flood = (0..300).fold(Reply::tool_call("B", ask()), |reply, _| {
        reply.and_tool_call("B", ask())
    });
    let client = ScriptedClient::new()
        .script("A", [flood])
        .respond_with(|_| Reply::text("ok"));
    let foundry = Foundry::builder(Registry::default())
        .chat_client(client.clone())
        .build()
        .unwrap();
    let delegate = foundry.create_agent(AgentOptions::new("B")).unwrap();
    let agent = foundry
        .create_agent(AgentOptions::new("A").delegate(delegate))
        .unwrap();
    agent.run("Go").await.unwrap();
    let rounds = most_model_calls(&Wiring::parse("sequence a"));
    assert_eq!(
        bound(&package),
        rounds + rounds * client.requests_from("B").len() * rounds
    );
}
