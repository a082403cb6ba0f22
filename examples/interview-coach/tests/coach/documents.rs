//! Attached files. The real MarkItDown has its tests in `live`.

use std::sync::Arc;

use base64::prelude::*;
use foundry_mcp::McpServer;
use foundry_runtime::{FunctionTool, Tool, ToolError};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::coach::Coach;

const JOB: &str = "£52,000\nin España 🙂";

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

/// A coach whose MarkItDown gives back what it is sent, unless that says to do otherwise.
async fn with_converter(seconds: &str) -> Coach {
    let convert = FunctionTool::new(
        "convert_to_markdown",
        "Converts.",
        async |call: Value, _| {
            let (head, data) = call["uri"].as_str().unwrap().split_once(',').unwrap();
            let text = String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap();
            match text.split(' ').nth(1) {
                Some("freeze") => std::future::pending().await,
                Some("fail") => Err(ToolError::new("File conversion failed.")),
                Some("scan") => Ok("\n".to_owned()),
                _ => Ok(format!("{head} {text}")),
            }
        },
    );
    let server = McpServer::builder("markitdown").tools([Arc::new(convert) as Arc<dyn Tool>]);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn((server.build().unwrap().http()).serve(listener, std::future::pending()));
    Coach::start_with(|command| {
        command.args([
            "--mode",
            "single",
            "--markitdown",
            &url,
            "--markitdown-timeout",
            seconds,
        ]);
    })
    .await
}

#[tokio::test]
async fn text_reads_the_same_however_it_was_saved_and_needs_no_markitdown() {
    let mut coach = Coach::start("single").await;
    let windows = format!("\u{feff}{}\r\n", JOB.replace('\n', "\r\n"));
    let files = [
        ("plain.txt", JOB.into()),
        ("PLAIN.MD", JOB.into()),
        ("notepad.txt", windows.clone().into_bytes()),
        ("mac.txt", JOB.replace('\n', "\r").into_bytes()),
        ("unicode.txt", utf16(&windows, u16::to_le_bytes)),
        ("big-endian.md", utf16(&windows, u16::to_be_bytes)),
    ];
    for (name, bytes) in &files {
        assert_eq!(coach.upload("ada", name, bytes).await.status(), 200);
    }
    coach.restart().await;
    for (name, _) in &files {
        assert_eq!(coach.document("ada", name).await, JOB, "{name}");
    }
    assert!(
        coach
            .document("bo", "plain.txt")
            .await
            .contains("attached no file")
    );
}

#[tokio::test]
async fn what_cannot_be_read_for_certain_is_refused_by_name_and_replaces_nothing() {
    let coach = with_converter("60").await;
    coach.upload("ada", "job.txt", JOB.as_bytes()).await;
    let (ansi, rtf) = (
        b"Engineer\r\n\xa352,000 in Espa\xf1a",
        b"{\\rtf1\\ansi Engineer}",
    );
    let unmarked = utf16("Engineer", u16::to_le_bytes);
    let refusals: [(&str, &[u8], u16, &str); 17] = [
        ("job.txt", ansi, 422, "is not UTF-8 text (see line 2)"),
        ("job.html", ansi, 422, "Save it with the encoding UTF-8"),
        ("job.txt", &unmarked, 422, "with the encoding UTF-8"),
        ("job.txt", b"\x89PNG\r\n\x1a\n\0\0\xff", 422, "binary data"),
        ("job.txt", b"", 422, "is empty"),
        ("job.md", b"\xef\xbb\xbf \r\n", 422, "is empty"),
        ("job.pdf", b"", 422, "is empty"),
        ("job.txt", rtf, 422, "Rich Text"),
        ("job.docx", rtf, 422, "Rich Text"),
        (
            "job.docx",
            b"\xd0\xcf\x11\xe0\xa1\xb1",
            422,
            "old .doc file",
        ),
        (
            "job.docx",
            b"PK\x03\x04xl/workbook.xml",
            422,
            "not a Word document",
        ),
        ("job.txt", b"%PDF-1.7 words %%EOF", 422, "is a PDF"),
        ("job.pdf", b"<html>Not found", 422, "is not a PDF"),
        ("job.pdf", b"%PDF-1.7 words", 422, "cut short"),
        ("job.pdf", b"%PDF-1.7 fail %%EOF", 422, "is damaged"),
        ("job.pdf", b"%PDF-1.7 scan %%EOF", 422, "may be a scan"),
        ("job.zip", b"PK", 415, ".pdf, .docx, .html, .md or .txt"),
    ];
    for (name, bytes, status, words) in refusals {
        let message = coach.refusal(name, bytes, status).await;
        assert!(message.contains(words), "{message}");
    }
    let names = coach.result_of("ada", "list_documents", json!({})).await;
    assert_eq!(names, r#"["job.txt"]"#);
    assert_eq!(coach.document("ada", "job.txt").await, JOB);
}

#[tokio::test]
async fn a_frozen_markitdown_times_out_and_the_next_file_is_read() {
    let coach = with_converter("2").await;
    let message = coach.refusal("cv.pdf", b"%PDF-1.7 freeze %%EOF", 504).await;
    assert!(message.contains("did not answer within 2 s"), "{message}");
    let html = utf16("\u{feff}<p>£", u16::to_le_bytes);
    assert_eq!(coach.upload("ada", "job.html", &html).await.status(), 200);
    let sent = "data:text/html;charset=utf-8;base64 <p>£";
    assert_eq!(coach.document("ada", "job.html").await, sent);
}

#[tokio::test]
async fn the_sender_of_a_long_file_is_told_how_much_is_read() {
    let coach = Coach::start("single").await;
    for (length, is_cut) in [(40_000, false), (40_001, true)] {
        let note = coach
            .upload("ada", "cv.txt", "é".repeat(length).as_bytes())
            .await;
        assert_eq!(
            note.text()
                .await
                .unwrap()
                .contains("Only its first 40 thousand"),
            is_cut
        );
    }
}

#[tokio::test]
async fn a_removed_file_is_gone_from_the_agents_and_the_disk() {
    let coach = Coach::start("single").await;
    coach
        .upload("ada", "cv.txt", "Payslip ".repeat(2000).as_bytes())
        .await;
    coach.upload("bo", "cv.txt", b"Rust").await;
    let is_on_disk = || {
        let files = std::fs::read_dir(coach.folder.path().join("coach-data")).unwrap();
        let mut contents = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains("Payslip"))
    };
    assert!(is_on_disk());
    for _ in ["once", "again"] {
        let removal = coach.request("ada", Method::DELETE, "uploads?name=cv.txt");
        assert_eq!(removal.send().await.unwrap().status(), 204);
    }
    assert!(!is_on_disk());
    assert!(
        coach
            .document("ada", "cv.txt")
            .await
            .contains("attached no file")
    );
    assert_eq!(coach.document("bo", "cv.txt").await, "Rust");
}
