//! Changes of names and wording, and the checked-in file.

use std::process::Command;

use foundry_runtime::Registry;
use foundry_runtime::testing::Contract;
use serde_json::{Value, json};

use crate::failure;

pub(crate) fn contract(json: &Value) -> Contract {
    Contract::from_json(&json.to_string()).unwrap()
}

pub(crate) fn changes(old: &Value, new: &Value) -> Vec<String> {
    let changes = contract(new).changes_since(&contract(old));
    changes.iter().map(ToString::to_string).collect()
}

fn desk() -> Value {
    let tool =
        |description| json!({ "description": description, "parameters": { "type": "object" } });
    json!({
        "format": 1,
        "agents": {
            "billing": { "description": "Bills.", "tools": ["pay", "track"] },
            "triage": { "description": "Routes.", "tools": ["track"], "handoffs": { "billing": "Money" } },
        },
        "tools": { "pay": tool("Pays."), "track": tool("Tracks.") },
        "kernel_functions": { "Clock-now": tool("Tells the time.") },
        "workflows": { "sequence close": ["triage", "billing"] },
    })
}

fn after(edit: impl FnOnce(&mut Value)) -> Vec<String> {
    let mut new = desk();
    edit(&mut new);
    changes(&desk(), &new)
}

fn after_renaming(old: &str, new: &str) -> Vec<String> {
    after(|desk| *desk = serde_json::from_str(&desk.to_string().replace(old, new)).unwrap())
}

#[test]
fn a_rename_is_breaking_and_is_reported_once() {
    assert_eq!(
        after_renaming("track", "trace"),
        ["BREAKING: the tool `track` is now named `trace`"]
    );
    assert_eq!(
        after_renaming("Clock", "Time"),
        ["BREAKING: the kernel function `Clock-now` is now named `Time-now`"]
    );
    assert_eq!(
        after_renaming("billing", "money")[..2],
        [
            "BREAKING: the agent `billing` is now named `money`",
            "BREAKING: the handoff from `triage` to `billing` is now named `money`",
        ]
    );
}

#[test]
fn losing_a_tool_breaks_and_gaining_one_does_not() {
    assert_eq!(
        after(|desk| desk["agents"]["triage"]["tools"] = json!(["pay"])),
        [
            "BREAKING: the agent `triage` no longer has the tool `track`",
            "compatible: the agent `triage` now has the tool `pay`",
        ]
    );
}

#[test]
fn wording_approval_and_order_are_noticed() {
    let changes = after(|desk| {
        desk["tools"]["pay"]["requires_approval"] = true.into();
        desk["tools"]["track"]["description"] = "Follows.".into();
        desk["agents"]["triage"]["handoffs"]["billing"] = "Refunds".into();
        desk["workflows"]["sequence close"] = json!(["billing", "triage"]);
    });
    assert_eq!(changes.len(), 4, "{changes:?}");
    assert!(
        changes
            .iter()
            .all(|change| change.starts_with("compatible"))
    );
}

#[test]
fn tools_that_share_a_name_are_compared_for_each_agent() {
    let changes = after(|desk| {
        let track = desk["tools"]
            .as_object_mut()
            .unwrap()
            .remove("track")
            .unwrap();
        let agents = &mut desk["agents"];
        agents["billing"]["tools"] = json!(["pay"]);
        agents["triage"]["tools"] = json!([]);
        agents["billing"]["own_tools"]["track"] = track.clone();
        agents["triage"]["own_tools"]["track"] = track;
        agents["triage"]["own_tools"]["track"]["description"] = "Another.".into();
    });
    assert_eq!(
        changes,
        ["compatible: the tool `track` of `triage` has a new description"]
    );
}

#[test]
fn an_output_is_part_of_the_contract() {
    assert_eq!(
        after(|desk| desk["agents"]["triage"]["output"] = json!({ "type": "object" })),
        ["BREAKING: the output of `triage` must now follow a schema"]
    );
}

#[test]
fn the_file_matches_however_it_was_saved() {
    let (folder, contract) = (tempfile::tempdir().unwrap(), contract(&desk()));
    let path = folder.path().join("contract.json");
    std::fs::write(
        &path,
        format!("\u{feff}{}", contract.to_json().replace('\n', "\r\n")),
    )
    .unwrap();
    contract.assert_matches(&path);

    let message = failure(|| {
        Contract::of(Registry::default())
            .unwrap()
            .assert_matches(&path)
    });
    assert!(
        message.contains("has changed:\n  BREAKING: the tool `pay` is gone"),
        "{message}"
    );
    assert!(message.ends_with("FOUNDRY_UPDATE_CONTRACT=1."), "{message}");
}

#[test]
fn a_missing_or_foreign_file_fails_and_is_left_alone() {
    let (folder, contract) = (tempfile::tempdir().unwrap(), contract(&desk()));
    let path = folder.path().join("contract.json");
    assert!(failure(|| contract.assert_matches(&path)).contains("cannot be read"));
    assert!(!path.exists());
    for (text, why) in [
        ("<<<<<<< HEAD", "line 1"),
        (r#"{"format":2}"#, "format is 2"),
        (r#"{"name":1}"#, "`name`"),
    ] {
        std::fs::write(&path, text).unwrap();
        assert!(failure(|| contract.assert_matches(&path)).contains(why));
    }
}

/// Runs itself again, since the setting cannot be made safely in a process with other tests.
#[test]
fn the_update_setting_writes_the_file() {
    if let Some(path) = std::env::var_os("CONTRACT_UNDER_TEST") {
        return contract(&desk()).assert_matches(path);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/contract.json");
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "contract::the_update_setting_writes_the_file"])
        .env("CONTRACT_UNDER_TEST", &path)
        .env("FOUNDRY_UPDATE_CONTRACT", "1")
        .output();
    assert!(output.unwrap().status.success());
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        contract(&desk()).to_json()
    );
}
