use axum::http::StatusCode;
use foundry_runtime::testing::Reply;
use foundry_runtime::{ChatError, ChatErrorKind, File, Message};
use foundry_serve::{Server, ToolDetail};
use serde_json::{Value, json};

use crate::client::{saying, start};
use crate::teller::Teller;

/// `%PDF-1.7`
const PDF: &str = "JVBERi0xLjc=";

fn document(name: &str, media_type: &str, data: &str) -> Value {
    let source = json!({ "type": "data", "value": data, "mimeType": media_type });
    json!({ "type": "document", "source": source, "metadata": { "filename": name } })
}

fn sending(content: Value) -> Value {
    let mut input = saying("t", "");
    input["messages"][0]["content"] = content;
    input
}

#[tokio::test]
async fn files_reach_the_model_and_are_shown_by_name() {
    let teller = Teller::new();
    let client = start(Server::builder(teller.agent())).await;
    let older =
        json!({ "type": "binary", "mimeType": "text/csv", "data": "YSxi", "filename": "b.csv" });
    let text = json!({ "type": "text", "text": "Read" });
    let content = json!([text, document("a.pdf", "application/pdf", PDF), older]);
    let events = client.run(&sending(content)).await;
    let expected = Message::user("Read")
        .with_file(File::new("a.pdf", "application/pdf", "%PDF-1.7"))
        .with_file(File::new("b.csv", "text/csv", "a,b"));
    assert_eq!(teller.model.requests()[0].messages, [expected]);
    let thread = client.settled("t").await;
    let shown = &thread["messages"][0];
    assert_eq!(*shown, events.snapshot()[0]);
    assert_eq!(
        shown["content"][1]["metadata"],
        json!({ "filename": "a.pdf", "size": 8 })
    );
    assert!(!thread.to_string().contains(PDF));

    // A client's copy of the stored message is no new turn, and its handles make none.
    let mut input = sending(shown["content"].clone());
    assert_eq!(client.run(&input).await.last()["code"], "unknown_file");
    input["messages"] = json!([shown]);
    assert_eq!(
        client.run(&input).await.last()["outcome"]["type"],
        "success"
    );
    assert_eq!(teller.model.requests().len(), 1);
}

#[tokio::test]
async fn a_message_with_a_file_can_be_sent_again_after_a_failure() {
    let teller = Teller::new();
    let failure = Reply::error(ChatError::new(ChatErrorKind::Timeout, "slow"));
    let _ = teller.model.clone().script("teller", [failure]);
    let client = start(Server::builder(teller.agent())).await;
    let input = sending(json!([document("a.pdf", "application/pdf", PDF)]));
    assert_eq!(client.run(&input).await.last()["code"], "model_unavailable");
    let events = client.run(&input).await;
    assert_eq!(events.text(), r#"Files: ["a.pdf"]"#);
    assert_eq!(events.snapshot().len(), 2);
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_refused_with_its_cause() {
    let client = start(Server::builder(Teller::new().agent()).max_upload_bytes(7)).await;
    let address = format!("http://{}/", client.address);
    let from = |source: Value| json!({ "type": "document", "source": source });
    for (part, cause) in [
        (
            document("a.pdf", "application/pdf", "%%"),
            "`a.pdf` is not in standard Base64",
        ),
        (document("a.txt", "text/plain", "/w=="), "not UTF-8"),
        (document("a.pdf", "", "AA=="), "`mimeType`"),
        (document("a.pdf", "a/b,c", "AA=="), "`mimeType`"),
        (
            document("../a.pdf", "application/pdf", "AA=="),
            "a file's name",
        ),
        (
            from(json!({ "type": "url", "value": address })),
            "by address or id",
        ),
        (
            from(json!({ "type": "file", "value": "1", "provider": "openai" })),
            "by address or id",
        ),
        (
            json!({ "type": "binary", "mimeType": "application/pdf", "url": address }),
            "by address or id",
        ),
    ] {
        let answer = client.post(&sending(json!([part]))).await;
        assert_eq!(answer.status, StatusCode::BAD_REQUEST, "{cause}");
        assert!(answer.text.contains(cause), "{}", answer.text);
    }
    let large = sending(json!([document("a.pdf", "application/pdf", PDF)]));
    let answer = client.post(&large).await;
    assert_eq!(answer.status, StatusCode::PAYLOAD_TOO_LARGE);
    assert!(answer.text.contains("`a.pdf` is over the limit of 7 bytes"));
    assert_eq!(client.get("/threads").await.json()["threads"], json!([]));
}

#[tokio::test]
async fn a_tools_files_are_named_only_with_its_results() {
    let named = json!([{ "filename": "internal-may.txt", "mimeType": "text/plain", "size": 16 }]);
    for (detail, files) in [
        (ToolDetail::Arguments, Value::Null),
        (ToolDetail::Results, named),
    ] {
        let client = start(Server::builder(Teller::new().agent()).tool_detail(detail)).await;
        let events = client.say("t", "statement").await;
        assert_eq!(events.snapshot()[2]["metadata"]["foundry"]["files"], files);
        let seen = format!("{events:?}{}", client.settled("t").await);
        assert_eq!(seen.contains("internal-"), detail == ToolDetail::Results);
        assert!(!seen.contains("internal-balance"));
    }
}
