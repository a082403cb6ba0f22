//! Listing and searching conversations.

use axum::http::{Request, StatusCode};
use foundry_runtime::Sessions;
use foundry_runtime::store::{MemoryStore, Store as _};
use foundry_serve::Server;
use serde_json::{Value, json};

use crate::client::{Client, start};
use crate::runners::{Shop, by_token};

async fn titles(client: &Client, query: &str) -> Value {
    let listed = client.get(&format!("/threads?{query}")).await.json();
    let threads = listed["threads"].as_array().unwrap().iter();
    let titles: Value = threads.map(|thread| thread["title"].clone()).collect();
    json!([titles, listed["more"]])
}

#[tokio::test]
async fn titles_are_first_messages_and_can_be_searched() {
    let (ada, sessions) = (Shop::speaker("ada"), Sessions::in_memory());
    let elsewhere = sessions.open("alice", "old").unwrap();
    ada.run("An old order").session(&elsewhere).await.unwrap();
    let builder = Server::builder(ada).sessions(sessions);
    let nobody = start(builder.authenticate(by_token)).await;
    let alice = nobody.signed_in("alice-token");
    alice.say("a", "Where is\n my  ORDER?").await;
    alice.say("a", "Second").await;
    alice.say("b", &"É".repeat(300)).await;
    let (long, order) = ("É".repeat(200), "Where is my ORDER?");
    assert_eq!(
        titles(&alice, "limit=2").await,
        json!([[long, order], true])
    );
    let found = titles(&alice, "search=order&limit=2").await;
    assert_eq!(found, json!([[order, "An old order"], false]));
    let found = titles(&alice, "search=order+where").await;
    assert_eq!(found, json!([[order], false]));
    let found = titles(&alice, "search=%C3%A9").await;
    assert_eq!(found, json!([[long], false]));
    let bob = nobody.signed_in("bob-token");
    assert_eq!(titles(&bob, "search=order").await, json!([[], false]));
    let refused = alice.get("/threads?limit=many").await;
    assert_eq!(refused.status, StatusCode::BAD_REQUEST);
}

#[tokio::test]
async fn a_title_goes_with_its_thread_in_every_server() {
    let store = MemoryStore::new();
    let server =
        || start(Server::builder(Shop::speaker("ada")).sessions(Sessions::new(store.clone())));
    let (first, second) = (server().await, server().await);
    first.say("t", "Before").await;
    assert_eq!(titles(&second, "limit=9").await[0], json!(["Before"]));
    first.send(Request::delete("/threads/t"), ()).await;
    assert_eq!(store.list("local").await.unwrap(), []);
    first.say("t", "After").await;
    assert_eq!(titles(&second, "limit=9").await[0], json!(["After"]));
}
