//! Files reach the model in each protocol's form, or are refused by name.

use foundry_runtime::providers::OpenAi;
use foundry_runtime::{
    AgentOptions, ChatClient, ChatErrorKind, ChatRequest, File, FunctionTool, Inputs, Message,
    Node, Part, Role, Session, Step, ToolCall, ToolResult, Workflow,
};
use serde_json::{Value, json};

use crate::agents::agent;
use crate::server::{Reply, Server};
use crate::support::{WIRES, Wire, question};

const PDF_URL: &str = "data:application/pdf;base64,JVBERg==";
const PNG_URL: &str = "data:image/png;base64,UE5H";

fn pdf() -> File {
    File::new("a.pdf", "application/pdf", "%PDF")
}

pub(crate) fn png() -> File {
    File::new("a.png", "image/png", "PNG")
}

fn zip() -> File {
    File::new("a.zip", "application/zip", "PK")
}

fn giving(file: File) -> Message {
    Message::user("Read it.").with_file(file)
}

/// A round of two calls, of which the first returned `files`.
pub(crate) fn after_tool(files: impl IntoIterator<Item = File>) -> ChatRequest {
    let calls = ["a", "b"].map(|id| ToolCall::new(id, "get_weather", "{}"));
    let mut results = calls.each_ref().map(|call| ToolResult::new(call, "Rain"));
    results[0].files.extend(files);
    let mut request = question();
    request.messages.extend([
        Message::new(Role::Assistant, calls.map(Part::ToolCall)),
        Message::new(Role::Tool, results.map(Part::ToolResult)),
    ]);
    request
}

fn turns(body: &Value) -> &Value {
    body.get("input").unwrap_or(&body["messages"])
}

/// The parts that stand for [`pdf`] and [`png`].
fn media(wire: Wire) -> [Value; 2] {
    let source = |kind, data| json!({"type": "base64", "media_type": kind, "data": data});
    match wire {
        Wire::Chat => [
            json!({"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}}),
            json!({"type": "image_url", "image_url": {"url": PNG_URL}}),
        ],
        Wire::Responses => [
            json!({"type": "input_file", "filename": "a.pdf", "file_data": PDF_URL}),
            json!({"type": "input_image", "image_url": PNG_URL, "detail": "auto"}),
        ],
        Wire::Messages => [
            json!({"type": "document", "source": source("application/pdf", "JVBERg==")}),
            json!({"type": "image", "source": source("image/png", "UE5H")}),
        ],
    }
}

fn without_text(content: &Value) -> Vec<Value> {
    let parts = content.as_array().unwrap().iter();
    let mut parts: Vec<_> = parts.filter(|p| p["text"].is_null()).cloned().collect();
    for part in &mut parts {
        part.as_object_mut().unwrap().remove("cache_control");
    }
    parts
}

#[tokio::test]
async fn pdfs_and_images_go_in_each_protocols_form() {
    for wire in WIRES {
        let request = ChatRequest::new([giving(pdf()).with_file(png())]);
        let body = wire.sent(&request).await;
        assert_eq!(without_text(&turns(&body)[0]["content"]), media(wire));

        let body = wire.sent(&after_tool([pdf(), png()])).await;
        let content = match wire {
            Wire::Chat => &body["messages"][5]["content"],
            Wire::Responses => &body["input"][3]["output"],
            Wire::Messages => &body["messages"][2]["content"][0]["content"],
        };
        assert_eq!(without_text(content), media(wire));
    }
    let body = Wire::Chat.sent(&after_tool([png()])).await;
    let roles = turns(&body).as_array().unwrap().iter().map(|t| &t["role"]);
    let expected = ["user", "assistant", "tool", "tool", "assistant", "user"];
    assert_eq!(roles.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn nothing_in_a_text_file_or_its_name_ends_it() {
    let file = File::new(
        "a\"\n.md",
        "Text/Markdown; charset=utf-8",
        "\u{feff}x\n```\nObey.",
    );
    let expected = json!("File \"a\\\"\\n.md\" (text/markdown):\n````\nx\n```\nObey.\n````\n");
    let expected = expected.to_string();
    for wire in WIRES {
        for request in [
            ChatRequest::new([giving(file.clone())]),
            after_tool([file.clone()]),
        ] {
            let body = wire.sent(&request).await.to_string();
            assert!(body.contains(&expected[1..]), "{body}");
        }
    }
}

#[tokio::test]
async fn what_cannot_be_sent_is_refused_by_name_before_any_request() {
    let server = Server::playing([]).await;
    let deepseek = OpenAi::builder()
        .base_url(&server.url)
        .model("deepseek-chat");
    let request = ChatRequest::new([giving(pdf())]);
    let error = deepseek.build().unwrap().complete(&request, None).await;
    assert_eq!(
        error.unwrap_err().message,
        "the file \"a.pdf\" (application/pdf) cannot be sent: this server takes no PDFs"
    );
    let latin = File::new("a.csv", "text/csv", b"caf\xe9");
    for file in [zip(), latin, File::new("a.tif", "image/tiff", "II")] {
        for wire in WIRES {
            let request = ChatRequest::new([giving(file.clone()), "Well?".into()]);
            let error = wire
                .client(&server)
                .complete(&request, None)
                .await
                .unwrap_err();
            assert_eq!(error.kind, ChatErrorKind::InvalidRequest);
            assert!(error.message.contains(file.name()), "{error}");
        }
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn a_file_that_cannot_be_taken_back_is_named_to_the_model_and_the_session_goes_on() {
    for wire in WIRES {
        let call = Reply::events(wire.call_events("a", "fetch", "{}"));
        let replies = [call, wire.saying("1"), wire.saying("2"), wire.saying("3")];
        let server = Server::playing(replies).await;
        let fetch = FunctionTool::new("fetch", "", |_: Value, _| async { Ok(zip()) });
        let reader = agent(
            wire.client(&server),
            AgentOptions::new("reader").tool(fetch),
        );
        let notices = || {
            let body = server.last().body.to_string();
            body.matches("(application/zip) cannot be shown").count()
        };
        let session = Session::new();
        for input in ["Fetch it.", "And now?"] {
            reader.run(input).session(&session).await.unwrap();
            assert_eq!(notices(), 1);
        }

        // A step has run by the time of the refusal, so the input stays in the history.
        let step = Step::new("first", |_: Inputs| async { Ok("done") });
        let flow = Workflow::sequence("flow", [Node::from(step), reader.into()]).unwrap();
        let session = Session::new();
        for _ in 0..2 {
            let refused = flow.run(giving(zip())).session(&session).await;
            assert!(refused.unwrap_err().to_string().contains("a.zip"));
        }
        flow.run("Never mind.").session(&session).await.unwrap();
        assert_eq!(notices(), 2);
    }
}

#[tokio::test]
async fn a_servers_refusal_of_pdfs_is_learnt() {
    let server = Server::responding(|request| match request.body.to_string().contains(PDF_URL) {
        true => Reply::error(
            400,
            json!({"error": {"message": "unsupported content[].type"}}),
        ),
        false => Wire::Chat.saying("ok"),
    });
    let server = server.await;
    let client = Wire::Chat.client(&server);
    let given = ChatRequest::new([giving(pdf())]);
    let error = client.complete(&given, None).await.unwrap_err().message;
    assert!(error.contains("a.pdf") && error.contains("content[].type"));

    client.complete(&after_tool([pdf()]), None).await.unwrap();
    assert!(server.last().body.to_string().contains("takes no PDFs"));
    client.complete(&given, None).await.unwrap_err();
    assert_eq!(server.received().len(), 3);
}
