//! With the real MarkItDown and a real model. `make test-live-coach` installs them and runs these.

use std::env::var;

use serde_json::json;

use crate::coach::{Coach, events, transfers};
use crate::model::Reply::Text;
use crate::model::call;
use crate::ownership::arrive;

const CV: &[u8] = include_bytes!("../../samples/cv.pdf");

#[tokio::test]
#[ignore = "needs markitdown-mcp"]
async fn a_pdf_goes_through_markitdown_for_its_owner_only() {
    let tools = var("TOOLS").expect("run `make test-live-coach`");
    let mut coach = Coach::start_with(|command| {
        command.env("PATH", format!("{tools}/markitdown-mcp/bin"));
    })
    .await;
    let note = coach
        .upload("ada", "CV.PDF", CV)
        .await
        .text()
        .await
        .unwrap();
    assert!(note.contains("I attached the file"), "{note}");
    coach
        .upload("ada", "job.txt", "\u{feff}Café owner\r\n".as_bytes())
        .await;
    coach.upload("ada", "broken.pdf", &CV[..300]).await;
    assert_eq!(coach.upload("ada", "cv.zip", CV).await.status(), 415);
    coach.restart().await;

    let read = async |user, name: &str| {
        let replies = [
            call("read_document", json!({ "name": name })),
            Text("Read."),
        ];
        coach
            .say(user, "Read it.", replies)
            .await
            .result(0)
            .to_owned()
    };
    arrive(&coach, "handoff", "ada").await;
    let text = read("ada", "CV.PDF").await;
    assert!(
        text.contains("Moved a billing service from Python to Rust"),
        "{text}"
    );
    assert_eq!(read("ada", "job.txt").await, "Café owner");
    let text = read("ada", "broken.pdf").await;
    assert!(text.contains("paste the text"), "{text}");

    arrive(&coach, "handoff", "bo").await;
    let on_disk = coach.folder.path().join("notes.txt");
    std::fs::write(&on_disk, "Private").unwrap();
    let (path, url) = (
        on_disk.to_str().unwrap(),
        format!("{}/cv.pdf", coach.model.url),
    );
    for name in ["CV.PDF", "notes.txt", path, &format!("file://{path}"), &url] {
        assert!(
            read("bo", name).await.contains("attached no file"),
            "{name}"
        );
    }
    for (user, names) in [
        ("ada", r#"["CV.PDF","broken.pdf","job.txt"]"#),
        ("bo", "[]"),
    ] {
        let replies = [call("list_documents", json!({})), Text("Listed.")];
        assert_eq!(
            coach.say(user, "List them.", replies).await.result(0),
            names
        );
    }
}

/// The model is far too small to interview anyone, so the test leaves once it has transferred.
#[tokio::test]
#[ignore = "needs the local model"]
async fn the_local_model_makes_a_transfer() {
    let coach = Coach::start_with(|command| {
        for name in ["OPENAI_BASE_URL", "OPENAI_MODEL", "OPENAI_API_KEY"] {
            command.env(name, var(name).expect("run `make test-live-coach`"));
        }
        assert_eq!(
            var("OPENAI_MODEL").unwrap(),
            "smol",
            "run `make test-live-coach`"
        );
    })
    .await;
    let mut response = coach.send("ada", "I need help with my receptionist.").await;
    let mut stream = Vec::new();
    let made = loop {
        let text = String::from_utf8_lossy(&stream);
        if let Some(made) = transfers(&events(&text)).pop() {
            break made;
        }
        let chunk = response.chunk().await.unwrap();
        let chunk = chunk.unwrap_or_else(|| panic!("there was no transfer:\n{text}"));
        stream.extend(chunk);
    };
    assert_eq!(made, "triage > receptionist");
}
