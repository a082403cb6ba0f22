//! The build and the run-time builders judge a topology alike, and know the same default limits.

use crate::wiring::{Behaviour, Wiring};
use foundry_build::Severity;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{AgentOptions, ErrorKind, FunctionTool, Problem};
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
        other => panic!("no code stands for {other:?}"),
    }
}

/// The codes by which the build refuses a wiring, and those by which the builders do.
pub(crate) fn verdicts(text: &str) -> [BTreeSet<&'static str>; 2] {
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
    let kinds = ["", "if", "when", "otherwise", "otherwise if"];
    for mode in ["", "first_matching", "exclusive_choice", "llm_choice"] {
        for (first, second) in kinds
            .iter()
            .flat_map(|first| kinds.map(|second| (first, second)))
        {
            let text = format!("graph a b c; a: {mode}; a>b {first}; a>c {second}");
            let [declared, built] = verdicts(&text);
            assert_eq!(declared, built, "{text}");
        }
    }
}

/// A model that takes every call that it may, and then hands off if it can.
struct Spendthrift(ScriptedClient);

impl Spendthrift {
    fn new(rounds: usize) -> Self {
        let calls = std::sync::Mutex::new(0_usize);
        Self(ScriptedClient::new().respond_with(move |request| {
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
        }))
    }
}

impl Behaviour for Spendthrift {
    fn client(&self) -> ScriptedClient {
        self.0.clone()
    }

    fn agent(&self, options: AgentOptions) -> AgentOptions {
        options.tool(FunctionTool::new("work", "Works.", |_: Value, _| async {
            Ok("done")
        }))
    }
}

pub(crate) fn most_model_calls(wiring: &Wiring<'_>) -> usize {
    let package = wiring.package();
    assert!(!package.report().has_errors());
    let topology: Value = package.output("topology.json").parse().unwrap();
    topology["targets"][0]["workflows"][0]["max_model_calls"]
        .as_u64()
        .unwrap() as usize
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
    for text in ["chat a b c", "handoff a b; a>b; b>a"] {
        let wiring = Wiring::parse(text);
        assert_eq!(
            calls_made(&wiring, 1).await * rounds,
            most_model_calls(&wiring),
            "{text}"
        );
    }
}
