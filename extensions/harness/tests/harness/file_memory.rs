use foundry_harness::Workspace;
use foundry_runtime::testing::Reply;
use foundry_runtime::{Session, Sessions};
use serde_json::{Value, json};

use crate::support::{Rig, texts};

fn rig() -> Rig {
    Rig::new(on!(enable_file_memory), |c| {
        c.file_memory_store(Workspace::in_memory())
    })
}

async fn write(rig: &Rig, name: &str, content: &str, description: Option<&str>) {
    let file = json!({ "file_name": name, "content": content, "description": description });
    rig.ok("file_memory_write", file).await;
}

async fn read(rig: &Rig, name: &str) -> String {
    rig.ok("file_memory_read", json!({ "file_name": name }))
        .await
}

#[tokio::test]
async fn sessions_are_isolated() {
    let ann = rig();
    let bob = ann.in_session(Session::new());
    write(&ann, "a.md", "Ann's", None).await;
    assert_eq!(read(&bob, "a.md").await, "`a.md` was not found.");
    write(&bob, "a.md", "Bob's", None).await;
    assert_eq!(read(&ann, "a.md").await, "Ann's");
}

#[tokio::test]
async fn a_fork_gets_a_copy_and_a_session_that_is_made_again_starts_empty() {
    let sessions = Sessions::in_memory();
    let original = rig().in_session(sessions.open("ann", "one").unwrap());
    write(&original, "a.md", "Before", Some("Notes")).await;
    let last = original.session.checkpoints().await.unwrap().pop().unwrap();
    let fork = original.in_session(original.session.fork(last.position, "two").await.unwrap());
    assert_eq!(fork.ok("file_memory_ls", json!({})).await, "- a.md: Notes");
    write(&fork, "a.md", "After", None).await;
    assert_eq!(read(&original, "a.md").await, "Before");

    original.session.delete().await.unwrap();
    let again = original.in_session(sessions.open("ann", "one").unwrap());
    assert_eq!(read(&again, "a.md").await, "`a.md` was not found.");
}

#[tokio::test]
async fn only_plain_names_are_taken() {
    let rig = rig();
    for name in ["a/b.md", "a\\b.md", "..", ".", "", "/etc", "C:x", "a\nb"] {
        let file = json!({ "file_name": name, "content": "x" });
        rig.fails("file_memory_write", file, "is not allowed").await;
    }
    assert_eq!(
        rig.ok("file_memory_ls", json!({})).await,
        "There are no files."
    );
}

#[tokio::test]
async fn the_next_index_shows_new_files_each_with_its_own_description() {
    let rig = rig();
    write(&rig, "a.md", "1", Some("The\nplan")).await;
    write(&rig, "a.txt", "2", Some("Other")).await;
    write(&rig, "b.md", "3", Some("Cleared")).await;
    write(&rig, "b.md", "4", None).await;
    write(&rig, "c.md", "5", Some("Gone")).await;
    rig.ok("file_memory_delete", json!({ "file_name": "c.md" }))
        .await;
    let sent = texts(&rig.next_request().await.messages);
    let index = "Your memory files:\n- a.md: The plan\n- a.txt: Other\n- b.md";
    assert_eq!(sent[sent.len() - 2], index);
    let listed = rig.ok("file_memory_ls", json!({ "glob_pattern": "*.MD" }));
    assert_eq!(listed.await, "- a.md: The plan\n- b.md");
}

#[tokio::test]
async fn the_index_holds_the_first_50_names() {
    let rig = rig();
    let files = rig.harness.memory(&rig.session).await.unwrap();
    for number in 10..63 {
        files.write(&format!("{number}.md"), "x").await.unwrap();
    }
    let index = rig.next_request().await.messages[0].text();
    assert!(index.ends_with("- 58.md\n- 59.md\n(3 more)"), "{index}");
}

#[tokio::test]
async fn grep_ignores_case_in_any_script_and_gives_lines_and_a_snippet() {
    let rig = rig();
    let text = format!(
        "{}\nПривет, world\nnone\nпривет{}",
        "é".repeat(60),
        "ü".repeat(400)
    );
    write(&rig, "a.md", &text, Some("привет")).await;
    write(&rig, "b.txt", "привет", None).await;
    let search = json!({ "regex_pattern": "^ПРИВЕТ", "glob_pattern": "*.md" });
    let snippet = format!(
        "{}\nПривет, world\nnone\nпривет{}",
        "é".repeat(49),
        "ü".repeat(31)
    );
    let expected = json!({ "files": [{
        "file_name": "a.md",
        "snippet": snippet,
        "matching_lines": [
            { "line_number": 2, "line": "Привет, world" },
            { "line_number": 4, "line": format!("привет{}…", "ü".repeat(144)) },
        ],
    }] });
    assert_eq!(rig.json("file_memory_grep", search).await, expected);
    let broken = json!({ "regex_pattern": "(" });
    rig.fails("file_memory_grep", broken, "`regex_pattern` is invalid")
        .await;
}

fn replacement(old: &str, new: &str, all: bool) -> Value {
    json!({ "file_name": "a.md", "old_string": old, "new_string": new, "replace_all": all })
}

#[tokio::test]
async fn replace_needs_exactly_one_place_unless_told_otherwise() {
    let (rig, tool) = (rig(), "file_memory_replace");
    let missing = rig.ok(tool, replacement("a", "b", false)).await;
    assert_eq!(missing, "`a.md` was not found.");
    write(&rig, "a.md", "one two two", None).await;
    rig.fails(tool, replacement("", "x", true), "is empty")
        .await;
    rig.fails(tool, replacement("three", "x", false), "not in the file")
        .await;
    rig.fails(tool, replacement("two", "x", false), "2 times")
        .await;
    rig.fails(
        tool,
        replacement("o", &"x".repeat(2 << 20), true),
        "would be over",
    )
    .await;
    rig.ok(tool, replacement("two", "2", true)).await;
    assert_eq!(read(&rig, "a.md").await, "one 2 2");
}

#[tokio::test]
async fn replace_lines_is_verbatim_and_all_or_nothing() {
    let (rig, tool) = (rig(), "file_memory_replace_lines");
    write(&rig, "a.md", "a\nb\nc\nd", None).await;
    let edits = |edits: &[(usize, &str)]| {
        let edit = |(number, line): &_| json!({ "line_number": number, "new_line": line });
        json!({ "file_name": "a.md", "edits": edits.iter().map(edit).collect::<Value>() })
    };
    rig.fails(tool, edits(&[(1, "x\n"), (1, "y\n")]), "twice")
        .await;
    rig.fails(tool, edits(&[(1, "x\n"), (5, "y\n")]), "4 lines")
        .await;
    rig.fails(tool, edits(&[(0, "x\n")]), "4 lines").await;
    rig.ok(tool, edits(&[(3, "C"), (1, "1\n2\n"), (2, "")]))
        .await;
    assert_eq!(read(&rig, "a.md").await, "1\n2\nCd");
}

#[tokio::test]
async fn edits_in_one_reply_all_take_effect() {
    let directory = tempfile::tempdir().unwrap();
    let store = Workspace::on_disk(&directory).unwrap();
    let rig = Rig::new(on!(enable_file_memory), |c| c.file_memory_store(store));
    write(&rig, "a.md", "x y z", None).await;
    let tool = "file_memory_replace";
    let batch = Reply::tool_call(tool, replacement("x", "1", false))
        .and_tool_call(tool, replacement("y", "2", false))
        .and_tool_call(tool, replacement("z", "3", false));
    rig.script([batch, "Done.".into()]).say("Go.").await;
    assert_eq!(read(&rig, "a.md").await, "1 2 3");
}
