use foundry_runtime::StageStatus::{Completed, Skipped};
use foundry_runtime::testing::{Contract, Exchange, Scenario, ScriptedClient};
use foundry_runtime::{ChatClient, Foundry};

use crate::branches::Planner;
use crate::generated::{self, Workflows as _};
use crate::script;

async fn ask(client: impl ChatClient, question: &str) -> Exchange {
    let foundry = Foundry::builder(generated::registry())
        .chat_client(client)
        .build()
        .unwrap();
    Scenario::new(foundry.create_research_graph_workflow())
        .say(question)
        .await
}

fn scripted() -> ScriptedClient {
    ScriptedClient::new().respond_with(script::reply)
}

fn survey() -> Scenario {
    let builder = Foundry::builder(generated::registry()).chat_client(scripted());
    Scenario::new(builder.build().unwrap().create_survey_graph_workflow())
}

#[tokio::test]
async fn each_question_of_the_plan_gets_its_own_researcher() {
    survey()
        .say("Why did trips at the market fall?")
        .await
        .assert_path(&["outliner", "researcher", "researcher", "report"])
        .assert_text_contains("start at the market?\nI found {\"total\":4900")
        .assert_text_contains("Roadworks");
}

#[tokio::test]
async fn a_plan_without_questions_still_reaches_the_report() {
    survey()
        .say("Hello")
        .await
        .assert_text("There is nothing to look up.");
}

#[tokio::test]
async fn both_branches_meet_at_one_summary() {
    let client = scripted();
    ask(client.clone(), "Why did trips at the market fall?")
        .await
        .assert_text_contains("Roadworks")
        .assert_text_contains(r#"{"total":4900,"change_percent":-36}"#);
    assert_eq!(client.requests_from("summariser").len(), 1);
}

#[tokio::test]
async fn a_branch_that_is_not_taken_does_not_block_the_join() {
    ask(scripted(), "How many trips start at the harbour?")
        .await
        .assert_path(&["planner", "analyst", "summariser"])
        .assert_status("librarian", Skipped)
        .assert_not_called("search_notes");
}

#[tokio::test]
async fn a_question_that_needs_no_source_goes_straight_to_the_summariser() {
    ask(scripted(), "Hello")
        .await
        .assert_path(&["planner", "summariser"]);
}

#[test]
fn the_contract_is_unchanged() {
    Contract::of(generated::registry())
        .unwrap()
        .assert_matches("contract.json");
}

#[tokio::test]
#[ignore = "needs a model: make test-live-examples"]
async fn live_graph_completes() {
    let model = examples_common::real_model().unwrap();
    // The smallest models plan no work at all unless the question spells it out.
    let question = "It is true that I need notes and figures. Count trips at the harbour.";
    let turn = ask(model, question).await;
    println!("{turn}");
    let plan = turn.result().output_of::<Planner>().unwrap();
    let status = |is_needed| if is_needed { Completed } else { Skipped };
    turn.assert_status("librarian", status(plan.needs_notes))
        .assert_status("analyst", status(plan.needs_figures))
        .assert_status("summariser", Completed);
}
