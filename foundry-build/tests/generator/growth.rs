//! What the outputs leave out past a stated size, and that the checks miss nothing there.

use crate::package::Package;
use serde_json::Value;

/// `A0` hands off to each other agent, which hands back.
fn hub(agents: usize, on_last: &str) -> Package {
    let spokes = 1..agents - 1;
    let mut source: String = spokes
        .clone()
        .map(|n| format!("#[agent_handoffs_to(A{n})]"))
        .collect();
    source +=
        "#[foundry_agent] #[foundry_allow(FDRYMAF004)] #[agent_handoffs_to(Last)] struct A0;\n";
    source.extend(
        spokes.map(|n| format!("#[foundry_agent] #[agent_handoffs_to(A0)] struct A{n};\n")),
    );
    source += &format!("#[foundry_agent] {on_last} struct Last;\n");
    Package::new(&[("src/lib.rs", &source)])
}

fn stop(workflow: &str) -> String {
    format!("#[workflow_run_termination_condition(done(), workflow = {workflow:?})]")
}

#[test]
fn handoffs_of_more_than_64_agents_share_one_list() {
    let topology = |package: &Package| {
        assert_eq!(package.report().diagnostics, []);
        package.output("topology.json").parse::<Value>().unwrap()
    };
    let listed = topology(&hub(64, &stop("A7")));
    assert_eq!(listed["format_version"], 1);
    assert_eq!(listed["targets"][0]["workflows"][9]["members"][63], "Last");

    let package = hub(65, &stop("A7"));
    let shared = topology(&package);
    let (workflow, web) = (
        &shared["targets"][0]["workflows"][9],
        &shared["targets"][0]["webs"][0],
    );
    assert_eq!(shared["format_version"], 2);
    assert_eq!(
        (&workflow["members"], &workflow["web"]),
        (&Value::Null, &0.into())
    );
    assert_eq!(workflow["max_model_calls"], 17 * 40);
    assert_eq!(web["members"][64], "Last");
    assert_eq!(web["stop_conditions"][0]["workflow"], "A7");
    let page = package.output("AgentTopologyGraph.md");
    assert_eq!(page.matches("```mermaid").count(), 1);
    assert_eq!(
        page.matches("drawn under the handoffs around `A0`").count(),
        64
    );
}

#[test]
fn a_condition_must_name_a_large_handoff_that_reaches_its_agent() {
    // `Entry` is in the web, but no other agent's workflow reaches it.
    let entry = format!(
        "#[agent_handoffs_to(A0)] {} struct Entry; #[foundry_agent]",
        stop("A7")
    );
    let found = hub(70, &entry).report().diagnostics;
    assert!(
        matches!(&found[..], [only] if only.code == "FDRYMAF009"),
        "{found:#?}"
    );
}

#[test]
fn every_misspelt_name_is_reported_and_the_first_20_get_a_guess() {
    let agents = (0..30)
        .map(|n| format!("#[foundry_agent] #[agent_handoffs_to(Agnet{n})] struct Agent{n};\n"));
    let found = Package::new(&[("src/lib.rs", &agents.collect::<String>())])
        .report()
        .diagnostics;
    let guessed = found
        .iter()
        .enumerate()
        .map(|(n, found)| found.help == format!("did you mean `Agent{n}`?"));
    assert!(guessed.eq((0..30).map(|n| n < 20)), "{found:#?}");
}
