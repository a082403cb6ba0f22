//! On random topologies, fresh sessions and a random model, the gate never meets an exposure that
//! the build did not predict. `FOUNDRY_GRAPHS=5000` tries more.

use crate::package::Package;
use crate::wiring::{Behaviour, Wiring, Words};
use fastrand::Rng;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{Agent, AgentOptions, Edge, FunctionTool, Runner, Session, Step, Workflow};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

const SYSTEMS: u64 = 80;
const RUNS_OF_A_WORKFLOW: usize = 3;

/// The tools of an agent with `acts` and with `fetches`.
const FUNCTIONS: &str =
    "#[agent_function(description = \"Acts.\", requires_approval = if_untrusted)] fn act() {}
    #[agent_function(description = \"Fetches.\", untrusted, harmless)] fn fetch() {}\n";

/// Three workflows of any kind. Each may nest the one before it, and delegate to that or its agents.
fn random_system(random: &mut Rng) -> Vec<String> {
    let (mut workflows, mut callable) = (Vec::new(), Vec::<String>::new());
    let mut inner: Option<String> = None;
    for letter in ['a', 'b', 'c'] {
        let kind = ["graph", "graph", "graph", "sequence", "chat", "handoff"][random.usize(..6)];
        let names: Vec<_> = (0..random.usize(2..6))
            .map(|index| format!("{letter}{index}"))
            .collect();
        let name = if kind == "handoff" {
            names[0].clone()
        } else {
            letter.to_string()
        };
        let mut statements = vec![format!("{kind}:{name} {}", names.join(" "))];
        let (has_steps, mut own) = (matches!(kind, "graph" | "sequence"), Vec::new());
        let (mut upstream, mut is_list) = (Vec::<BTreeSet<usize>>::new(), Vec::<bool>::new());
        for (index, member) in names.iter().enumerate() {
            let sources: BTreeSet<_> = match kind {
                "sequence" => index.checked_sub(1).into_iter().collect(),
                _ => (0..index.min(2)).map(|_| random.usize(..index)).collect(),
            };
            let above = sources.iter().flat_map(|source| &upstream[*source]);
            upstream.push(above.chain(&sources).copied().collect());
            is_list.push(
                kind == "graph"
                    && sources.len() == 1
                    && !is_list[*sources.first().unwrap()]
                    && random.u8(..5) == 0,
            );
            let named = upstream[index].iter().filter(|_| random.u8(..3) == 0);
            let named = named
                .map(|node| &*names[*node])
                .collect::<Vec<_>>()
                .join(",");
            let role = random.u8(..if has_steps { 8 } else { 4 });
            let delegate = random.choice(&callable);
            let mut maybe = |odds, word: &str| {
                if random.u8(..odds) == 0 {
                    format!(" {word}")
                } else {
                    String::new()
                }
            };
            let input = maybe(3, "input,").trim().to_owned();
            let labels =
                maybe(16, "untrusted") + &maybe(6, "untrusted_input") + &maybe(4, "quarantine");
            let words = match (role, &inner) {
                (4 | 5, _) => format!("step reads={named}{labels}{}", maybe(3, "inputs")),
                (6, Some(inner)) => {
                    own.push(member.clone());
                    format!(
                        "nested={inner}{}",
                        maybe(2, &format!("sees={input}{named}"))
                    )
                }
                (7, _) if index > 0 && kind == "graph" && !is_list[index] => "reducer".to_owned(),
                _ => {
                    own.push(member.clone());
                    let sees = if has_steps {
                        maybe(2, &format!("sees={input}{named}"))
                    } else {
                        String::new()
                    };
                    let delegates = delegate
                        .map(|to| maybe(3, &format!("delegates={to}")))
                        .unwrap_or_default();
                    format!(
                        "acts{}{labels}{sees}{delegates}{}",
                        maybe(8, "fetches"),
                        maybe(12, "stops")
                    )
                }
            };
            statements.push(format!("{member}: {words}"));
            for &source in sources
                .iter()
                .filter(|_| matches!(kind, "graph" | "handoff"))
            {
                let condition = if is_list[source] || kind == "handoff" {
                    String::new()
                } else {
                    maybe(4, "if")
                };
                let each = if is_list[index] { " each" } else { "" };
                statements.push(format!("{}>{member}{condition}{each}", names[source]));
            }
            if index > 0
                && !is_list[index]
                && matches!(kind, "graph" | "handoff")
                && random.u8(..5) == 0
            {
                statements.push(format!("{member}>{} if repeat=1", names[0]));
            }
        }
        workflows.push(statements.join("; "));
        (inner, callable) = (Some(name), own);
    }
    workflows
}

/// Systems with a clean agent just past a barrier, which chance seldom makes.
const NARROW: [[&str; 2]; 4] = [
    [
        "sequence:a a0; a0: acts quarantine untrusted_input",
        "sequence:b b0 b1; b0: nested=a; b1: acts sees=b0",
    ],
    [
        "sequence:a a0 a1; a0: acts sees=; a1: acts untrusted",
        "graph:b b0; b0: nested=a; b0>b0 repeat=1",
    ],
    [
        "sequence:a a0; a0: acts quarantine fetches",
        "graph:b b0 b1; b0: acts delegates=a0; b1: acts; b0>b1",
    ],
    [
        "graph:a a0 a1 a2; a0: acts untrusted; a1: step quarantine; a2: acts; a0>a1 each; a1>a2",
        "sequence:b b0 b1; b0: nested=a; b1: acts",
    ],
];

struct World {
    random: Arc<Mutex<Rng>>,
    agents: RefCell<BTreeMap<String, Runner>>,
    workflows: RefCell<BTreeMap<String, Workflow>>,
}

impl Behaviour for World {
    /// It calls any of its tools, or answers.
    fn client(&self) -> ScriptedClient {
        let random = Arc::clone(&self.random);
        ScriptedClient::new().respond_with(move |request| {
            let mut random = random.lock().unwrap();
            match random
                .choice(&request.tools[..])
                .filter(|_| random.u8(..5) < 3)
            {
                Some(tool) => Reply::tool_call(&tool.name, json!({ "input": "Go" })),
                None => Reply::text(if random.bool() { "true" } else { "false" }),
            }
        })
    }

    fn agent(&self, mut options: AgentOptions, words: &Words<'_>) -> AgentOptions {
        let tool = |name| FunctionTool::new(name, "A tool.", |_: Value, _| async { Ok("done") });
        options = options.tool(tool("act").approval_if_untrusted());
        for word in words.all() {
            options = match word.split_once('=').unwrap_or((word, "")) {
                ("fetches", _) => options.tool(tool("fetch").untrusted().harmless()),
                ("untrusted", _) => options.untrusted(),
                ("untrusted_input", _) => options.untrusted_input(),
                ("quarantine", _) => options.quarantine::<bool>(),
                ("delegates", name) => {
                    options.tool(self.agents.borrow()[name].as_tool(name, "Helps."))
                }
                _ => options,
            };
        }
        options
    }

    fn made(&self, agent: &Agent) {
        self.agents
            .borrow_mut()
            .insert(agent.name().to_owned(), agent.into());
    }

    fn nested(&self, member: &str, workflow: &str) -> Workflow {
        let workflow = self.workflows.borrow()[workflow].clone();
        self.agents
            .borrow_mut()
            .insert(member.to_owned(), (&workflow).into());
        workflow
    }

    fn step(&self, name: &str, words: &Words<'_>) -> Step {
        let mut step = Step::new(name, |_| async { Ok(true) });
        for word in words.all() {
            step = match word {
                "untrusted" => step.untrusted(),
                "untrusted_input" => step.untrusted_input(),
                "quarantine" => step.quarantine::<bool>(),
                _ => step,
            };
        }
        if words.has("inputs") {
            step
        } else {
            step.ignores_input()
        }
    }

    fn condition(&self, edge: Edge) -> Edge {
        let random = Arc::clone(&self.random);
        edge.condition(move |_| random.lock().unwrap().bool())
    }

    fn items(&self, edge: Edge) -> Edge {
        edge.each_in_text(|_| vec![0; 2])
    }
}

/// The agents whose calls the gate holds in one run, in which every request is approved.
async fn held_in(runner: &Runner) -> BTreeSet<String> {
    let (session, mut held) = (Session::new(), BTreeSet::new());
    let mut run = runner.run("Go").session(&session);
    // A run may end at a limit, and has still shown what it had.
    while let Ok(result) = run.await {
        let requests = result.pending_approvals();
        if requests.is_empty() {
            break;
        }
        assert!(
            requests
                .iter()
                .all(|request| request.exposed_by().is_some())
        );
        held.extend(requests.iter().map(|request| request.agent().to_owned()));
        run = runner
            .resume(&session)
            .answers(requests.iter().map(|request| request.approve()));
    }
    held
}

fn predicted(source: &str) -> BTreeSet<String> {
    let package = Package::new(&[("src/lib.rs", source)]);
    let findings = package.report().diagnostics;
    // No step here is compiled, so it does not matter how each takes what it reads.
    let mut errors = findings
        .iter()
        .filter(|found| found.severity == foundry_build::Severity::Error);
    assert!(
        errors.all(|error| error.code == "FDRYRS014"),
        "{findings:#?}\n{source}"
    );
    let topology: Value = package.output("topology.json").parse().unwrap();
    let agents = topology["targets"][0]["exposure"]["agents"]
        .as_array()
        .into_iter()
        .flatten();
    agents
        .map(|agent| agent["name"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn the_gate_meets_no_exposure_that_the_build_did_not_predict() {
    let systems = std::env::var("FOUNDRY_GRAPHS").map_or(SYSTEMS, |count| count.parse().unwrap());
    let (mut clean, mut exposed, mut met) = (0, 0, 0);
    for seed in 0..systems {
        let mut random = Rng::with_seed(seed);
        let texts = match NARROW.get(seed as usize) {
            Some(texts) => texts.map(str::to_owned).into(),
            None => random_system(&mut random),
        };
        let wirings: Vec<_> = texts.iter().map(|text| Wiring::parse(text)).collect();
        let predicted = predicted(
            &(FUNCTIONS.to_owned() + &wirings.iter().map(Wiring::source).collect::<String>()),
        );
        assert!(
            seed >= NARROW.len() as u64 || predicted.len() == 1,
            "{predicted:?}"
        );
        let (agents, workflows) = Default::default();
        let world = World {
            random: Arc::new(Mutex::new(random)),
            agents,
            workflows,
        };
        let mut held = BTreeSet::new();
        for wiring in &wirings {
            let workflow = wiring
                .build(&world)
                .unwrap_or_else(|error| panic!("{error}: {texts:#?}"));
            for _ in 0..RUNS_OF_A_WORKFLOW {
                held.extend(held_in(&Runner::from(&workflow)).await);
            }
            world
                .workflows
                .borrow_mut()
                .insert(workflow.name().to_owned(), workflow);
        }
        let agents: Vec<_> = wirings
            .iter()
            .flat_map(|wiring| &wiring.members)
            .filter(|(_, words)| words.has("acts"))
            .collect();
        for (name, _) in &agents {
            let alone = world.agents.borrow()[*name].clone();
            held.extend(held_in(&alone).await);
        }
        let surprises: Vec<_> = held.difference(&predicted).collect();
        assert!(
            surprises.is_empty(),
            "seed {seed}: {surprises:?} in {texts:#?}"
        );
        (clean, exposed, met) = (
            clean + agents.len() - predicted.len(),
            exposed + predicted.len(),
            met + held.len(),
        );
    }
    println!(
        "{clean} agents proved clean; {exposed} predicted to be exposed, of which the gate held {met}"
    );
    assert!(clean > systems as usize && met * 2 > exposed);
}
