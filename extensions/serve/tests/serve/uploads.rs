//! Removing a file, and the words that refuse one for its size.

use std::sync::{Arc, Mutex};

use axum::http::{Request, StatusCode};
use foundry_serve::{Page, Server, ServerBuilder};

use crate::access::keep;
use crate::client::start;
use crate::runners::{Shop, by_token};

fn application() -> ServerBuilder {
    let builder = Server::builder(Shop::speaker("ada")).page(Page::new());
    builder.authenticate(by_token).uploads(keep)
}

#[tokio::test]
async fn a_removal_reaches_the_hook_with_its_caller_and_a_sound_name() {
    let removed = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&removed);
    let nobody = start(application().on_upload_removed(move |caller, name| {
        (noted.lock().unwrap()).push(format!("{} {name}", caller.owner()));
        async { Ok(()) }
    }))
    .await;
    let alice = nobody.signed_in("alice-token");
    let without_hook = start(application()).await.signed_in("alice-token");
    for (client, name, status) in [
        (&alice, "r%C3%A9sum%C3%A9.txt", StatusCode::NO_CONTENT),
        (&alice, "..%2Fa", StatusCode::BAD_REQUEST),
        (&nobody, "a.txt", StatusCode::UNAUTHORIZED),
        (&without_hook, "a.txt", StatusCode::METHOD_NOT_ALLOWED),
    ] {
        let request = Request::delete(format!("/uploads?name={name}"));
        assert_eq!(client.send(request, ()).await.status, status, "{name}");
    }
    assert_eq!(*removed.lock().unwrap(), ["alice résumé.txt"]);
    for (client, removes) in [(alice, true), (without_hook, false)] {
        let settings = client.get("/page/settings").await.json();
        assert_eq!(settings["removesUploads"], removes);
    }
}

#[tokio::test]
async fn a_large_file_is_refused_by_name_and_in_plain_units() {
    for (limit, words) in [(100, "100 bytes"), (1536, "1.5 KB"), (2048, "2 KB")] {
        let client = start(application().max_upload_bytes(limit)).await;
        let client = client.signed_in("alice-token");
        let request = Request::post("/uploads?name=cv.pdf");
        let answer = client.send(request, vec![0; limit + 1]).await;
        assert_eq!(answer.status, StatusCode::PAYLOAD_TOO_LARGE);
        let message = format!("cv.pdf is over the limit of {words}.");
        assert_eq!(answer.json()["error"]["message"], message);
    }
}
