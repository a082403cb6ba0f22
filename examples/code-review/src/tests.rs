use std::sync::Arc;

use foundry_runtime::testing::{Contract, Scenario, ScriptedClient};
use foundry_runtime::{ChatClient, Foundry, StopReason};

use crate::draft::Draft;
use crate::generated::{self, Workflows as _};
use crate::{SAMPLE, script};

fn foundry(client: impl ChatClient, code: &str) -> (Foundry, Arc<Draft>) {
    let draft = Arc::new(Draft::new(code));
    let builder = Foundry::builder(generated::registry()).chat_client(client);
    (
        builder.provide_shared(Arc::clone(&draft)).build().unwrap(),
        draft,
    )
}

fn revise(code: &str) -> Scenario {
    let (foundry, _) = foundry(ScriptedClient::new().respond_with(script::reply), code);
    Scenario::new(foundry.create_revision_graph_workflow())
}

#[tokio::test]
async fn the_loop_ends_once_the_findings_are_fixed() {
    revise(SAMPLE)
        .say("Check the code.")
        .await
        .assert_path(&["fixer", "inspector", "fixer", "inspector", "conclude"])
        .assert_text("Approved");
}

#[tokio::test]
async fn the_bound_ends_a_loop_that_cannot_fix_them() {
    let turn = revise("todo!()").say("Check the code.").await;
    turn.assert_passes("fixer", 4)
        .assert_text_contains("Not approved: line 1");
    assert!(turn.result().loops()[0].hit_bound);
}

fn review(client: impl ChatClient, code: &str) -> (Scenario, Arc<Draft>) {
    let (foundry, draft) = foundry(client, code);
    let chat = foundry
        .create_code_review_group_chat_workflow()
        .max_iterations(3);
    (Scenario::new(chat), draft)
}

#[tokio::test]
async fn the_chat_stops_once_the_findings_are_fixed() {
    let (chat, draft) = review(ScriptedClient::new().respond_with(script::reply), SAMPLE);
    assert_eq!(draft.check().len(), 2);
    chat.say("Check the code.")
        .await
        .assert_path(&["reviewer", "author", "reviewer"])
        .assert_called("replace_code")
        .assert_terminated_by("reviewer");
    assert!(
        draft.read().contains("price.parse()?;\n    Ok("),
        "{}",
        draft.read()
    );
}

#[tokio::test]
async fn only_the_reviewer_can_approve() {
    let client = ScriptedClient::new()
        .script("reviewer", ["NOT APPROVED", "Still no."])
        .script("author", ["APPROVED"]);
    let turn = review(client.clone(), SAMPLE)
        .0
        .say("Is it APPROVED?")
        .await;
    assert_eq!(*turn.result().stop_reason(), StopReason::LastTurn);
    client.assert_finished();
}

#[test]
fn an_edit_must_match_one_place() {
    let draft = Draft::new("a + a");
    assert_eq!(
        draft.replace("a", "b").unwrap_err().message(),
        "That text occurs 2 times."
    );
    assert_eq!(draft.read(), "a + a");
}

#[test]
fn the_contract_is_unchanged() {
    Contract::of(generated::registry())
        .unwrap()
        .assert_matches("contract.json");
}

#[tokio::test]
#[ignore = "needs a model: make test-live-examples"]
async fn live_group_chat_completes() {
    let (chat, _) = review(examples_common::real_model().unwrap(), SAMPLE);
    let turn = chat.say("Check the code.").await;
    println!("{turn}");
    let responses = turn
        .assert_called("check_code")
        .assert_answered()
        .result()
        .responses();
    let speakers: Vec<_> = responses.iter().map(|(name, _)| *name).collect();
    assert!(speakers.starts_with(&["reviewer", "author"]), "{turn}");
}
