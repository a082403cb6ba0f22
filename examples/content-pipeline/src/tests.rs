use foundry_runtime::testing::{Contract, Scenario, ScriptedClient, step_inputs};
use foundry_runtime::{ChatClient, Foundry, ToolContext};
use serde_json::json;

use crate::{Publisher, generated, script};

fn pipeline(client: impl ChatClient) -> Scenario {
    let builder = Foundry::builder(generated::registry()).chat_client(client);
    Scenario::new(builder.build_workflow("content-pipeline").unwrap())
}

#[tokio::test]
async fn the_change_log_becomes_a_page_in_plain_words() {
    pipeline(ScriptedClient::new().respond_with(script::reply))
        .say("Announce version 2.1.")
        .await
        .assert_path(&["writer", "editor", "publisher"])
        .assert_called_with("list_changes", json!({ "version": "2.1" }))
        .assert_text_contains("Exports use half the memory. Folders sync to work offline.");
}

#[test]
fn the_publisher_counts_the_editors_words() {
    let inputs = step_inputs("", [("editor", "It is out.\n")], ToolContext::new());
    assert_eq!(
        Publisher.run(&inputs).unwrap(),
        "---\nwords: 3\n---\n\nIt is out."
    );
}

#[tokio::test]
async fn an_empty_text_is_not_published() {
    let client = ScriptedClient::new()
        .script("writer", ["Draft"])
        .script("editor", [" "]);
    pipeline(client)
        .say("Announce it.")
        .await
        .assert_failed("nothing to publish");
}

#[test]
fn the_contract_is_unchanged() {
    Contract::of(generated::registry())
        .unwrap()
        .assert_matches("contract.json");
}

#[tokio::test]
#[ignore = "needs a model: make test-live-examples"]
async fn live_sequence_completes() {
    let turn = pipeline(examples_common::real_model().unwrap())
        .say("Announce version 2.1.")
        .await;
    println!("{turn}");
    turn.assert_path(&["writer", "editor", "publisher"])
        .assert_text_contains("---\nwords: ");
}
