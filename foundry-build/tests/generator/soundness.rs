//! On random graphs and outcomes, a read that the build accepts never finds its value missing, and
//! no run exceeds the page's bound. `FOUNDRY_GRAPHS=20000` tries more graphs.

use crate::agreement::bound;
use crate::package::Package;
use crate::wiring::{Behaviour, Wiring, Words};
use fastrand::Rng;
use foundry_build::Severity;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ChatError, ChatErrorKind, Edge, Inputs, Step, ToolError};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const GRAPHS: u64 = 200;
const RUNS_OF_A_GRAPH: usize = 16;
const MOST_ITEMS: usize = 2;
/// The calls that the bound allows a turn, of which these agents make one.
const ROUNDS: usize = 40;

/// A step and a node that it reads.
type Read = (String, String);

struct Graph {
    /// The words of each member.
    members: Vec<String>,
    edges: Vec<String>,
}

impl Graph {
    /// Every node is reachable. Most of these graphs keep the rules, and the rest just miss.
    fn random(random: &mut Rng) -> Self {
        let count = random.usize(3..9);
        let mut sources = vec![BTreeSet::new()];
        for node in 1..count {
            let picks = (0..random.usize(1..4)).map(|_| random.usize(node.saturating_sub(4)..node));
            sources.push(picks.collect());
        }
        let is_list: Vec<_> = sources
            .iter()
            .map(|own| own.len() == 1 && random.u8(..6) == 0)
            .collect();
        let mut graph = Self {
            members: Vec::new(),
            edges: Vec::new(),
        };
        for node in 0..count {
            let mut pick = |words: &[&'static str]| words[random.usize(..words.len())];
            let kind = pick(&["step", "step", "step", "step", "", "", "nested"]);
            let routing = match pick(&[
                "",
                "",
                "",
                "first_matching",
                "exclusive_choice",
                "llm_choice",
            ]) {
                routing if is_list[node] || routing == "llm_choice" && !kind.is_empty() => "",
                routing => routing,
            };
            graph
                .members
                .push(format!("{kind} {routing} {}", pick(&["", "", "wait_any"])));
            let targets: Vec<_> = (node..count)
                .filter(|to| sources[*to].contains(&node))
                .collect();
            let is_choice = routing.ends_with("_matching")
                || routing == "exclusive_choice"
                || pick(&["", "", "x"]) == "x";
            for (index, &to) in targets.iter().enumerate() {
                let condition = match (is_choice, index + 1 == targets.len()) {
                    _ if is_list[node] || routing == "llm_choice" => "",
                    (true, true) => pick(&["if", "otherwise", "otherwise"]),
                    (true, false) => "if",
                    (false, _) => pick(&["", "", "", "if"]),
                };
                let each = if is_list[to] {
                    format!("each max_items={MOST_ITEMS}")
                } else {
                    String::new()
                };
                graph.edges.push(format!(
                    "n{node}>n{to} {condition} {each} {}",
                    pick(&["", "", "", "", "optional"])
                ));
            }
            if !is_list[node] && pick(&["", "", "", "x"]) == "x" {
                let condition = if routing == "llm_choice" {
                    ""
                } else {
                    pick(&["if", "if", ""])
                };
                let target = [0, node, random.usize(..=node)][random.usize(..3)];
                graph.edges.push(format!(
                    "n{node}>n{target} {condition} repeat={}",
                    random.u8(1..3)
                ));
            }
        }
        graph
    }

    /// The wiring in which each step reads the nodes that `is_read` picks for it.
    fn text(&self, is_read: impl Fn(&Read) -> bool) -> String {
        let names = || (0..self.members.len()).map(|node| format!("n{node}"));
        let members = names().zip(&self.members).map(|(name, words)| {
            let reads = names()
                .filter(|node| words.starts_with("step") && is_read(&(name.clone(), node.clone())));
            format!(
                "{name}: {words} reads={}",
                reads.collect::<Vec<_>>().join(",")
            )
        });
        let statements: Vec<_> = members.chain(self.edges.clone()).collect();
        format!(
            "graph {}; {}",
            names().collect::<Vec<_>>().join(" "),
            statements.join("; ")
        )
    }
}

/// What the build says when every step reads every node without an `Option`.
struct Judged {
    package: Package,
    is_refused: bool,
    not_upstream: BTreeSet<Read>,
    unsure: BTreeSet<Read>,
}

fn judge(graph: &Graph) -> Judged {
    let text = graph.text(|_| true);
    let wiring = Wiring::parse(&text);
    let (source, package) = (wiring.source(), wiring.package());
    let findings = package.report().diagnostics;
    let reads = |code: &str| {
        let found = findings.iter().filter(|finding| finding.code == code);
        let reads = found.map(|finding| {
            let (_, comment) = source
                .lines()
                .nth(finding.line - 1)
                .unwrap()
                .split_once("// ")
                .unwrap();
            let (step, node) = comment.split_once(" reads ").unwrap();
            (step.to_owned(), node.to_owned())
        });
        reads.collect()
    };
    let mut errors = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error);
    Judged {
        is_refused: errors.any(|error| !["FDRYRS013", "FDRYRS014"].contains(&error.code)),
        not_upstream: reads("FDRYRS013"),
        unsure: reads("FDRYRS014"),
        package,
    }
}

/// Members that take their time and sometimes fail, conditions that toss a coin, and lists of any
/// length.
#[derive(Clone)]
struct Chance(Arc<Mutex<State>>);

struct State {
    random: Rng,
    found: BTreeSet<Read>,
    missed: BTreeSet<Read>,
    /// Of the current run, with each turn counted as the bound counts it.
    calls: usize,
}

impl Chance {
    fn below(&self, limit: usize) -> usize {
        self.0.lock().unwrap().random.usize(..limit)
    }

    fn delay(&self) -> Duration {
        Duration::from_millis([0, 0, 1, 5, 25][self.below(5)])
    }
}

impl Behaviour for Chance {
    fn client(&self) -> ScriptedClient {
        let this = self.clone();
        ScriptedClient::new().respond_with(move |request| {
            this.0.lock().unwrap().calls += if request.output.is_some() { 1 } else { ROUNDS };
            let reply = match &request.output {
                _ if this.below(12) == 0 => {
                    Reply::error(ChatError::new(ChatErrorKind::Config, "unlucky"))
                }
                Some(route) => {
                    let names = route.schema["properties"]["next"]["enum"]
                        .as_array()
                        .unwrap();
                    Reply::output(json!({ "next": names.get(this.below(names.len() + 1)) }))
                }
                None => Reply::text("done"),
            };
            reply.after(this.delay())
        })
    }

    fn step(&self, name: &str, words: &Words<'_>) -> Step {
        let reads: Vec<Read> = words
            .list("reads")
            .map(|node| (name.to_owned(), node.to_owned()))
            .collect();
        let this = self.clone();
        Step::new(name, move |inputs: Inputs| {
            for read in &reads {
                let mut state = this.0.lock().unwrap();
                // An output that is not JSON is still there.
                match inputs.read::<Value>(&read.1) {
                    Ok(None) => state.missed.insert(read.clone()),
                    _ => state.found.insert(read.clone()),
                };
            }
            let (delay, fails) = (this.delay(), this.below(12) == 0);
            async move {
                tokio::time::sleep(delay).await;
                if fails {
                    Err(ToolError::internal("unlucky"))
                } else {
                    Ok(1)
                }
            }
        })
    }

    fn condition(&self, edge: Edge) -> Edge {
        let this = self.clone();
        edge.condition(move |_| this.below(2) == 0)
    }

    fn items(&self, edge: Edge) -> Edge {
        let this = self.clone();
        edge.each_in_text(move |_| {
            vec![0; [0, 1, MOST_ITEMS, MOST_ITEMS, MOST_ITEMS, MOST_ITEMS + 1][this.below(6)]]
        })
    }
}

#[tokio::test(start_paused = true)]
async fn an_accepted_read_is_never_missing_and_no_run_exceeds_the_bound() {
    let graphs = std::env::var("FOUNDRY_GRAPHS").map_or(GRAPHS, |count| count.parse().unwrap());
    let (mut valid, mut proved, mut refused, mut rightly_refused, mut at_bound) = (0, 0, 0, 0, 0);
    for seed in 0..graphs {
        let mut random = Rng::with_seed(seed);
        let graph = Graph::random(&mut random);
        let judged = judge(&graph);
        let text = graph.text(|read| !judged.is_refused && !judged.not_upstream.contains(read));
        let (found, missed) = Default::default();
        let chance = Chance(Arc::new(Mutex::new(State {
            random,
            found,
            missed,
            calls: 0,
        })));
        let built = Wiring::parse(&text).build(&chance);
        assert_eq!(
            built.is_err(),
            judged.is_refused,
            "seed {seed}: {text}\n{built:?}"
        );
        let Ok(workflow) = built else { continue };

        let most = bound(&judged.package);
        for _ in 0..RUNS_OF_A_GRAPH {
            // A run that fails has still made its reads and its calls.
            let ended =
                tokio::time::timeout(Duration::from_secs(3600), workflow.run("Go").into_future())
                    .await;
            assert!(ended.is_ok(), "seed {seed} never ends: {text}");
            let calls = std::mem::take(&mut chance.0.lock().unwrap().calls);
            assert!(
                calls <= most,
                "seed {seed}: {calls} calls of {most}: {text}"
            );
            at_bound += usize::from(calls == most && most > 0);
        }
        let state = chance.0.lock().unwrap();
        let unsound: Vec<_> = state.missed.difference(&judged.unsure).collect();
        assert!(unsound.is_empty(), "seed {seed}: {unsound:?} in {text}");
        valid += 1;
        proved += state.found.difference(&judged.unsure).count();
        refused += state
            .found
            .union(&state.missed)
            .filter(|read| judged.unsure.contains(read))
            .count();
        rightly_refused += state.missed.len();
    }
    println!(
        "{valid} valid graphs of {graphs}; {proved} accepted reads made; {refused} refused reads made, \
         of which {rightly_refused} were seen missing; {at_bound} runs reached the bound"
    );
    let plenty = graphs as usize / 4;
    assert!(
        [valid, proved, rightly_refused, at_bound]
            .iter()
            .all(|count| *count > plenty)
    );
}

#[test]
fn the_proof_goes_beyond_dominators() {
    for (wiring, is_sure) in [
        // Parallel branches that a join waits for
        ("a>n; a>b; n>r; b>r", true),
        ("a>n if; a>b; n>r; b>r", false),
        ("a>n optional; a>b; n>r; b>r", false),
        ("a>n; a>b; n>r; b>r; r: step reads=n wait_any", false),
        // Both arms of a choice lead to it, on one of two parallel branches.
        (
            "a>b; a>r; b>c if; b>d otherwise; c>n; d>n; n>r; n: wait_any",
            true,
        ),
        ("a>b; a>r; b>c if; b>d if; c>n; d>n; n>r", false),
        // It runs whenever the reader does.
        ("a>b if; b>n; b>r; n>r", true),
        // Each way into a race has waited for it.
        (
            "a>n; a>b; n>b; b>c; b>d; c>r; d>r; r: step reads=n wait_any",
            true,
        ),
    ] {
        let text = format!("graph a b c d n r; r: step reads=n; {wiring}");
        let report = Wiring::parse(&text).package().report();
        assert_eq!(
            !report.has_errors(),
            is_sure,
            "{wiring}\n{:#?}",
            report.diagnostics
        );
    }
}
