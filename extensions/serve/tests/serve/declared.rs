//! A workflow that `foundry-build` generated, with every shape in it.

use std::path::Path;

use fixture_inbox::generated::{Workflows as _, registry};
use fixture_inbox::inbox::Customer;
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{ChatError, ChatErrorKind, Foundry, Sessions};
use foundry_serve::{Caller, Server};
use foundry_store::SqliteStore;
use serde_json::{Value, json};

use crate::client::{Client, start};

async fn serve(model: &ScriptedClient, database: &Path) -> Client {
    let foundry = Foundry::builder(registry()).chat_client(model.clone());
    let store = SqliteStore::open(database).await.unwrap();
    let server = Server::builder(foundry.build().unwrap().create_inbox_graph_workflow())
        .sessions(Sessions::new(store))
        .authenticate(async |_| Ok(Caller::new("ann").with_value(Customer { plan: "gold" })));
    start(server).await
}

fn verdict(approved: bool) -> Reply {
    Reply::output(json!({ "approved": approved, "advice": "Be shorter." }))
}

#[tokio::test]
async fn another_server_finishes_the_loop_with_the_typed_data_of_the_first() {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("inbox.db");
    let files = json!([{ "name": "a.pdf" }, { "name": "b.pdf" }]);
    let ticket = json!({ "subject": "Refund", "hard": true, "attachments": files });
    let drafts = [
        Reply::tool_call("Lawyer", json!({ "input": "May we?" })),
        Reply::text("A long draft."),
        Reply::error(ChatError::new(ChatErrorKind::Auth, "the key was revoked")),
    ];
    let gist = || Reply::output(json!({ "gist": "a bill" }));
    let before = ScriptedClient::new()
        .script("Classifier", [Reply::output(ticket)])
        .script("Reader", [gist(), gist()])
        .script("Searcher", ["An old case."])
        .script("Reporter", ["It happened before."])
        .script("Drafter", drafts)
        .script("Lawyer", ["Yes."])
        .script("Critic", [verdict(false)]);
    let events = serve(&before, &database).await.say("t", "Dear shop").await;
    before.assert_finished();
    assert_eq!(events.last()["type"], "RUN_ERROR");
    assert_eq!(events.nested().len(), 2);

    let after = ScriptedClient::new()
        .script("Drafter", ["Short."])
        .script("Critic", [verdict(true)]);
    let last = json!({ "id": "m", "role": "assistant", "content": "A long draft." });
    let go_on = json!({ "threadId": "t", "runId": "r", "messages": [last] });
    let events = serve(&after, &database).await.run(&go_on).await;
    after.assert_finished();
    let instructions = &after.requests_from("Drafter")[0].instructions;
    assert!(instructions.ends_with("on the gold plan."));
    let receipt: Value = serde_json::from_str(events.last()["result"].as_str().unwrap()).unwrap();
    let expected = json!({
        "subject": "Refund",
        "reply": "Short.",
        "gists": ["a bill", "a bill"],
        "findings": "It happened before.",
    });
    assert_eq!(receipt, expected);
}
