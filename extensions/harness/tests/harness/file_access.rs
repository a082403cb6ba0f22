use foundry_harness::{AutoApprove, FileAccessOptions, Workspace};
use foundry_runtime::testing::Reply;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Rig, config};

pub(crate) fn unasked(store: &Workspace) -> Rig {
    let options = FileAccessOptions::new()
        .read_without_approval()
        .write_without_approval();
    Rig::new(on!(), |c| {
        c.file_access_store(store.clone())
            .file_access_options(options)
    })
}

fn both_stores(directory: &TempDir) -> [(Rig, Workspace); 2] {
    let stores = [
        Workspace::in_memory(),
        Workspace::on_disk(directory).unwrap(),
    ];
    stores.map(|store| (unasked(&store), store))
}

#[tokio::test]
async fn no_tool_takes_a_path_that_leads_out() {
    let outer = tempfile::tempdir().unwrap();
    let directory = tempfile::tempdir_in(&outer).unwrap();
    let outside = outer.path().join("x");
    std::fs::write(&outside, "private").unwrap();
    let paths = [
        "../x",
        "a/../../x",
        "..\\x",
        "./x",
        "C:\\x",
        "c:x",
        "\\\\host\\x",
        "x\0",
    ];
    for (rig, _) in both_stores(&directory) {
        for path in paths.into_iter().chain(outside.to_str()) {
            let name = |mut rest: serde_json::Value| {
                rest["file_name"] = path.into();
                rest
            };
            for (tool, arguments) in [
                ("read", name(json!({}))),
                ("delete", name(json!({}))),
                ("write", name(json!({ "content": "", "overwrite": true }))),
                (
                    "replace",
                    name(json!({ "old_string": "p", "new_string": "" })),
                ),
                ("replace_lines", name(json!({ "edits": [] }))),
                ("ls", json!({ "directory": path })),
                ("grep", json!({ "regex_pattern": "p", "directory": path })),
            ] {
                let rig = rig.in_session(Default::default());
                rig.fails(&format!("file_access_{tool}"), arguments, "is not allowed")
                    .await;
            }
        }
    }
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "private");
}

#[tokio::test]
async fn a_file_survives_a_write_without_overwrite() {
    let directory = tempfile::tempdir().unwrap();
    for (rig, store) in both_stores(&directory) {
        let file = |content| json!({ "file_name": "a/b.md", "content": content });
        rig.ok("file_access_write", file("first")).await;
        rig.fails("file_access_write", file("second"), "already exists")
            .await;
        assert_eq!(store.read("a/b.md").await.unwrap().unwrap(), "first");
        let mut forced = file("third");
        forced["overwrite"] = true.into();
        rig.ok("file_access_write", forced).await;
        assert_eq!(store.read("a/b.md").await.unwrap().unwrap(), "third");
        assert_eq!(store.list("a").await.unwrap().len(), 1);
        let below_a_file = json!({ "file_name": "a/b.md/c", "content": "" });
        rig.fails("file_access_write", below_a_file, "as a directory")
            .await;
        rig.fails(
            "file_access_read",
            json!({ "file_name": "a" }),
            "not a regular file",
        )
        .await;
    }
}

#[tokio::test]
async fn ls_puts_directories_first_and_grep_goes_down() {
    let directory = tempfile::tempdir().unwrap();
    for (rig, store) in both_stores(&directory) {
        for file in ["a.md", "z/b.md", "z/deep/c.rs", "z/deep/d.txt", ".git/HEAD"] {
            store.write(file, "needle").await.unwrap();
        }
        let ls = async |arguments| rig.ok("file_access_ls", arguments).await;
        assert_eq!(ls(json!({ "directory": "." })).await, ".git/\nz/\na.md");
        assert_eq!(
            ls(json!({ "directory": "z/", "glob_pattern": "*.md" })).await,
            "b.md"
        );
        assert_eq!(ls(json!({ "directory": "y" })).await, "`y` was not found.");
        let grep = async |glob: Option<&str>, directory: Option<&str>| {
            let search =
                json!({ "regex_pattern": "NEEDLE", "glob_pattern": glob, "directory": directory });
            let found = rig.json("file_access_grep", search).await;
            let files = found["files"].as_array().unwrap().iter();
            files
                .map(|file| file["file_name"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            grep(None, None).await,
            ["a.md", "z/b.md", "z/deep/c.rs", "z/deep/d.txt"]
        );
        assert_eq!(
            grep(Some("*.{md,rs}"), Some("z")).await,
            ["z/b.md", "z/deep/c.rs"]
        );
        assert_eq!(grep(Some("z/**/*.txt"), None).await, ["z/deep/d.txt"]);
    }
}

#[tokio::test]
async fn a_file_saved_on_windows_reads_as_a_clean_one_and_keeps_its_form() {
    let store = Workspace::in_memory();
    store
        .write("a.txt", "\u{feff}one\r\ntwo\r\nthree\r\n")
        .await
        .unwrap();
    let rig = unasked(&store);
    let read = rig.ok("file_access_read", json!({ "file_name": "a.txt" }));
    assert_eq!(read.await, "one\ntwo\nthree\n");
    let found = rig.json("file_access_grep", json!({ "regex_pattern": "^one$" }));
    assert_eq!(found.await["files"][0]["matching_lines"][0]["line"], "one");
    let edit = json!({ "file_name": "a.txt", "old_string": "two\nthree", "new_string": "2\n3" });
    rig.ok("file_access_replace", edit).await;
    let edits = json!({ "file_name": "a.txt", "edits": [{ "line_number": 1, "new_line": "1\n" }] });
    rig.ok("file_access_replace_lines", edits).await;
    assert_eq!(
        store.read("a.txt").await.unwrap().unwrap(),
        "\u{feff}1\r\n2\r\n3\r\n"
    );
}

#[tokio::test]
async fn reads_writes_and_searches_have_limits() {
    let directory = tempfile::tempdir().unwrap();
    let save = |name, bytes: &[u8]| std::fs::write(directory.path().join(name), bytes).unwrap();
    save(
        "long.txt",
        format!("{}\n", "x".repeat(1023)).repeat(300).as_bytes(),
    );
    save("huge.txt", &vec![b'x'; (4 << 20) + 1]);
    save("image.png", &[0x89, 0xff, b'x']);
    let rig = unasked(&Workspace::on_disk(&directory).unwrap());
    let from = |line| json!({ "file_name": "long.txt", "start_line": line });
    let page = rig.ok("file_access_read", from(1)).await;
    assert!(page.ends_with("read on from `start_line` 65.]"));
    assert_eq!(rig.ok("file_access_read", from(299)).await.len(), 2048);
    rig.fails("file_access_read", from(301), "300 lines").await;
    rig.fails(
        "file_access_read",
        json!({ "file_name": "huge.txt" }),
        "over the limit",
    )
    .await;
    rig.fails(
        "file_access_read",
        json!({ "file_name": "image.png" }),
        "not UTF-8",
    )
    .await;
    let found = rig
        .json("file_access_grep", json!({ "regex_pattern": "x" }))
        .await;
    assert_eq!(
        found["files"][0]["matching_lines"]
            .as_array()
            .unwrap()
            .len(),
        200
    );
    assert_eq!(found["files_skipped"], 2);
    assert!(found["note"].as_str().unwrap().contains("limit"));
    let too_much = json!({ "file_name": "new.txt", "content": "x".repeat((4 << 20) + 1) });
    rig.fails("file_access_write", too_much, "over the limit")
        .await;
}

#[test]
fn options_remove_the_writers_or_waive_approval() {
    let guarded_of = |options| {
        let config = config(on!()).file_access_store(Workspace::in_memory());
        let harness = config.file_access_options(options).build().unwrap();
        let agent = harness.agent();
        let guarded = agent.tools().filter(|tool| tool.spec().requires_approval);
        (guarded.count(), agent.tools().count())
    };
    let all = FileAccessOptions::new();
    assert_eq!(guarded_of(all), (7, 7));
    assert_eq!(guarded_of(all.read_only()), (3, 3));
    assert_eq!(guarded_of(all.read_without_approval()), (4, 7));
    assert_eq!(guarded_of(all.write_without_approval()), (3, 7));
}

#[tokio::test]
async fn the_provided_predicates_cover_readers_or_all() {
    for (predicate, asked) in [
        (AutoApprove::read_only_file_access(), 1),
        (AutoApprove::all_file_access(), 0),
    ] {
        let rig = Rig::new(on!(enable_tool_auto_approval), |c| {
            c.file_access_store(Workspace::in_memory())
                .auto_approve(predicate)
        });
        rig.ok("file_access_ls", json!({})).await;
        let delete = Reply::tool_call("file_access_delete", json!({ "file_name": "a" }));
        let result = rig.script([delete, "Done.".into()]).say("Go.").await;
        assert_eq!(result.pending_approvals().len(), asked);
    }
}
