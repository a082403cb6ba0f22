use serde_json::json;

use crate::coach::{Coach, log, program};
use crate::model::Reply::Text;
use crate::model::{Model, call};

#[tokio::test]
async fn without_markitdown_the_coach_says_so_and_takes_pasted_text() {
    let coach = Coach::start("single").await;
    assert!(log(coach.folder.path()).contains("pip install markitdown-mcp"));
    let settings = coach.read("ada", "page/settings").await;
    assert!(settings["greeting"].to_string().contains("Paste the text"));
    let upload = coach.upload("ada", "cv.pdf", b"%PDF").await;
    assert_eq!(upload.status(), 501);
    assert!(upload.text().await.unwrap().contains("Paste the text"));

    let replies = [
        call("add_interview", json!({})),
        call("update_interview", json!({ "cv": "Rust" })),
        Text("Saved."),
    ];
    let turn = coach.say("ada", "My CV: Rust", replies).await;
    assert!(turn.instructions(0).contains("Paste the text"));
    assert_eq!(coach.read("ada", "interviews/1").await["cv"], "Rust");
}

#[tokio::test]
async fn the_model_is_reached_through_the_proxy() {
    // A plain proxy gets the whole request, so a second model can stand in for one.
    let proxy = Model::start().await;
    proxy.script([Text("By proxy.")]);
    let coach = Coach::start_with(|command| {
        command.env_remove("NO_PROXY").env_remove("no_proxy");
        command.args([
            "--mode",
            "single",
            "--proxy",
            proxy.url.trim_end_matches("/v1"),
        ]);
    })
    .await;
    let turn = coach.say("ada", "Hi", []).await;
    assert_eq!((turn.requests.len(), proxy.requests().len()), (0, 1));
}

#[tokio::test]
async fn flags_go_over_the_file_and_the_file_over_the_defaults() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}mode = \"single\"\r\nmodel = \"from-file\"\r\n",
    )
    .unwrap();
    for (flags, speaker, model) in [
        (&[][..], "coach", "from-file"),
        (&["--mode", "handoff"], "triage", "from-file"),
        (&["--model", "from-flag"], "coach", "from-flag"),
    ] {
        let coach = Coach::start_with(|command| {
            command
                .env_remove("COACH_USERS")
                .arg("--config")
                .arg(file.path())
                .args(flags);
        })
        .await;
        let turn = coach.say("anyone", "Hi", [Text("Hello.")]).await;
        assert_eq!(
            (turn.speaker(), &turn.requests[0]["model"]),
            (speaker, &json!(model))
        );
        assert!(
            coach
                .folder
                .path()
                .join("coach-data/interviews.db")
                .exists()
        );
    }
}

#[tokio::test]
async fn a_bad_setting_is_named_and_nothing_is_written() {
    let twice = "a=made-up-token-0001,b=made-up-token-0001";
    for (flags, file, users, words) in [
        (&[][..], "", None, "OPENAI_MODEL"),
        (&["--provider", "azure"], "", None, "AZURE_OPENAI"),
        (
            &["--provider", "anthropic", "--mode", "single"],
            "",
            None,
            "ANTHROPIC_MODEL",
        ),
        (&["--provider", "copilot"], "", None, "integration id"),
        (&[], "provider = \"anthropic\"", None, "ANTHROPIC_MODEL"),
        (&["--mode", "solo"], "", None, "single, handoff"),
        (&["--config", "missing.toml"], "", None, "missing.toml"),
        (&[], "markitdown-timeout = 0", None, "nonzero"),
        (&[], "prot = 1", None, "unknown field `prot`"),
        (&[], "", Some(""), "name=token"),
        (&[], "", Some("a=short"), "16 or more"),
        (&[], "", Some(twice), "same token"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("coach.toml"), file).unwrap();
        let mut command = program(folder.path());
        command
            .args(flags)
            .envs(users.map(|users| ("COACH_USERS", users)));
        let output = command.output().await.unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && message.contains(words),
            "{message}"
        );
        assert!(!message.contains("made-up") && !folder.path().join("coach-data").exists());
    }
}
