//! With the real MarkItDown and a real model. `make test-live-coach` installs them and runs these.

use std::env::var;
use std::time::Duration;

use serde_json::json;

use crate::coach::{Coach, events, transfers};
use crate::model::Reply::{Hang, Text};
use crate::model::{call, handoff};
use crate::ownership::arrive;

const CV: &[u8] = include_bytes!("../../samples/cv.pdf");

const WORD: &[u8] = include_bytes!("../../samples/job.docx");

async fn with_markitdown(flags: &[&str]) -> Coach {
    let tools = var("TOOLS").expect("run `make test-live-coach`");
    Coach::start_with(|command| {
        command
            .env("PATH", format!("{tools}/markitdown-mcp/bin"))
            .args(flags);
    })
    .await
}

#[tokio::test]
#[ignore = "needs markitdown-mcp"]
async fn files_go_through_markitdown_for_their_owner_only() {
    let coach = with_markitdown(&["--markitdown-timeout", "120"]).await;
    let html = "<meta charset=windows-1250><p>£52,000 in España".as_bytes();
    for (name, bytes) in [("CV.PDF", CV), ("job.docx", WORD), ("job.html", html)] {
        let note = coach.upload("ada", name, bytes).await.text().await.unwrap();
        assert!(note.contains("I attached the file"), "{note}");
    }
    let hollow = [&CV[..300], b"\n%%EOF"].concat();
    for (name, bytes, words) in [
        ("hollow.pdf", &hollow[..], "is damaged"),
        (
            "raw.pdf",
            b"%PDF-1.4\nThis is just some text, and no objects at all in it.\n%%EOF\n",
            "is damaged",
        ),
        ("short.docx", &WORD[..WORD.len() / 2], "is damaged"),
        ("blank.html", b"<html><body></body></html>", "holds no text"),
    ] {
        let message = coach.refusal(name, bytes, 422).await;
        assert!(message.contains(words), "{message}");
    }

    arrive(&coach, "handoff", "ada").await;
    let text = coach.document("ada", "CV.PDF").await;
    assert!(
        text.contains("Moved a billing service from Python to Rust"),
        "{text}"
    );
    assert!(coach.document("ada", "job.docx").await.contains("£52,000"));
    assert_eq!(coach.document("ada", "job.html").await, "£52,000 in España");

    arrive(&coach, "handoff", "bo").await;
    let on_disk = coach.folder.path().join("notes.txt");
    std::fs::write(&on_disk, "Private").unwrap();
    let (path, url) = (
        on_disk.to_str().unwrap(),
        format!("{}/cv.pdf", coach.model.url),
    );
    for name in ["CV.PDF", "notes.txt", path, &format!("file://{path}"), &url] {
        assert!(
            coach
                .document("bo", name)
                .await
                .contains("attached no file"),
            "{name}"
        );
    }
    for (user, names) in [("ada", r#"["CV.PDF","job.docx","job.html"]"#), ("bo", "[]")] {
        assert_eq!(
            coach.result_of(user, "list_documents", json!({})).await,
            names
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs markitdown-mcp"]
async fn a_frozen_markitdown_is_ended_and_replaced() {
    let coach = with_markitdown(&["--markitdown-timeout", "10"]).await;
    let mut children = std::process::Command::new("pgrep");
    children.args(["-P", &coach.process.id().unwrap().to_string()]);
    let mut children = || String::from_utf8(children.output().unwrap().stdout).unwrap();
    let frozen = children().trim().to_owned();
    let stop = std::process::Command::new("kill")
        .args(["-STOP", &frozen])
        .status();
    assert!(stop.unwrap().success());

    let message = coach.refusal("cv.pdf", CV, 504).await;
    assert!(message.contains("did not answer within 10 s"), "{message}");
    assert_eq!(coach.upload("ada", "cv.pdf", CV).await.status(), 200);
    let ended = async {
        while children().lines().any(|child| child == frozen) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    let ended = tokio::time::timeout(Duration::from_secs(30), ended).await;
    ended.expect("the frozen program was left behind");
}

/// The replies that `tests/live/page.cjs` expects, in its order.
#[tokio::test]
#[ignore = "needs Node.js, playwright-core, axe-core and Chromium"]
async fn the_page_in_chromium() {
    let coach = Coach::start("handoff").await;
    let exchange = json!({
        "phase": "behavioural",
        "question": "Tell me about a **setback**.",
        "answer": "A deploy failed: <b>2 * 3 * 4</b> hosts.\n# I rolled it back.",
        "feedback": "A clear action. Add:\n\n- the result\n- what you changed afterwards",
    });
    coach.model.script([
        handoff("receptionist"),
        call("read_document", json!({ "name": "job.txt" })),
        call("update_interview", json!({
            "role": "Site reliability engineer", "job_description": "£52,000, in España. On call.",
        })),
        handoff("behavioural_interviewer"),
        Text("Tell me about a **setback**."),
        call("update_interview", json!({ "exchange": exchange })),
        Hang,
        Text("A clear action. What was the result?"),
    ]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/page.cjs");
    let mut node = tokio::process::Command::new("node");
    node.args(["--test-reporter=spec", script])
        .env("SERVER_URL", &coach.url);
    let status = node.status().await.expect("Node.js must be installed");
    assert!(status.success());
    assert!(
        json!(coach.model.requests())
            .to_string()
            .contains("£52,000, España")
    );

    // The files that were refused or removed on the page are not on the server.
    arrive(&coach, "handoff", "ada").await;
    let names = coach.result_of("ada", "list_documents", json!({})).await;
    assert_eq!(names, r#"["job.txt"]"#);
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
