//! Links in a workspace, which lead to another temporary directory.

use std::fs;
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foundry_harness::{FileErrorKind, Workspace};
use serde_json::json;
use tempfile::TempDir;

use crate::file_access::unasked;

struct Place {
    _directory: TempDir,
    root: PathBuf,
    outside: PathBuf,
    store: Workspace,
}

impl Place {
    fn new() -> Self {
        let _directory = tempfile::tempdir().unwrap();
        let [root, outside] = ["root", "outside"].map(|name| _directory.path().join(name));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("file"), "private").unwrap();
        let store = Workspace::on_disk(&root).unwrap();
        Self {
            _directory,
            root,
            outside,
            store,
        }
    }

    fn assert_outside_is_untouched(&self) {
        assert_eq!(fs::read_dir(&self.outside).unwrap().count(), 1);
        assert_eq!(
            fs::read_to_string(self.outside.join("file")).unwrap(),
            "private"
        );
    }
}

#[tokio::test]
async fn links_are_neither_followed_nor_listed() {
    let place = Place::new();
    symlink(&place.outside, place.root.join("folder")).unwrap();
    symlink("../outside/file", place.root.join("link")).unwrap();
    symlink("../outside/new", place.root.join("dangling")).unwrap();
    let rig = unasked(&place.store);
    for name in ["link", "dangling", "folder/file", "folder/new/deep"] {
        let write = json!({ "file_name": name, "content": "", "overwrite": true });
        rig.fails("file_access_write", write, "symbolic link").await;
        for tool in ["file_access_read", "file_access_delete"] {
            rig.fails(tool, json!({ "file_name": name }), "symbolic link")
                .await;
        }
    }
    rig.fails(
        "file_access_ls",
        json!({ "directory": "folder" }),
        "symbolic link",
    )
    .await;
    assert_eq!(
        rig.ok("file_access_ls", json!({})).await,
        "There are no files."
    );
    let found = rig.json("file_access_grep", json!({ "regex_pattern": "private" }));
    assert_eq!(found.await, json!({ "files": [] }));
    place.assert_outside_is_untouched();
}

/// One thread keeps turning a directory and a file into links and back, while the calls go on
/// until both states have been met many times.
#[tokio::test]
async fn a_link_that_is_swapped_in_during_a_call_leads_nowhere() {
    let place = Place::new();
    let stop = Arc::new(AtomicBool::new(false));
    let swapper = std::thread::spawn({
        let (root, outside, stop) = (place.root.clone(), place.outside.clone(), stop.clone());
        move || {
            let [folder, file, spare] = ["folder", "file", "spare"].map(|name| root.join(name));
            while !stop.load(Ordering::Relaxed) {
                // Each step may lose its own race with the calls.
                let _ = fs::remove_dir_all(&folder);
                let _ = symlink(&outside, &folder);
                let _ = symlink(outside.join("file"), &spare).and(fs::rename(&spare, &file));
                let _ = fs::remove_file(&folder);
                let _ = fs::create_dir(&folder);
                let _ = fs::write(&spare, "public").and(fs::rename(&spare, &file));
            }
        }
    });
    let (mut refused, mut served) = (0, 0);
    while refused < 200 || served < 200 {
        for name in ["folder/file", "file"] {
            match place.store.read(name).await {
                Ok(text) => {
                    assert_ne!(text.as_deref(), Some("private"));
                    served += 1;
                }
                Err(error) => refused += usize::from(matches!(error.kind, FileErrorKind::Symlink)),
            }
            let _ = place.store.write(name, "changed").await;
            let _ = place.store.delete(name).await;
        }
    }
    stop.store(true, Ordering::Relaxed);
    swapper.join().unwrap();
    place.assert_outside_is_untouched();
}

#[tokio::test]
async fn a_write_keeps_the_mode_and_does_not_go_through_a_hard_link() {
    let place = Place::new();
    let (script, locked) = (place.root.join("run.sh"), place.root.join("locked"));
    fs::hard_link(place.outside.join("file"), &script).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    place.store.write("run.sh", "new").await.unwrap();
    assert_eq!(
        fs::metadata(&script).unwrap().permissions().mode() & 0o777,
        0o750
    );
    place.assert_outside_is_untouched();

    fs::write(&locked, "kept").unwrap();
    fs::set_permissions(&locked, fs::Permissions::from_mode(0o444)).unwrap();
    place.store.write("locked", "new").await.unwrap_err();
    assert_eq!(fs::read_to_string(&locked).unwrap(), "kept");
}

#[tokio::test]
async fn a_named_pipe_is_refused_without_waiting() {
    let place = Place::new();
    let made = std::process::Command::new("mkfifo")
        .arg(place.root.join("pipe"))
        .status();
    assert!(made.unwrap().success());
    let error = place.store.read("pipe").await.unwrap_err();
    assert!(matches!(error.kind, FileErrorKind::NotAFile));
}
