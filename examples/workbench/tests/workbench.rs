//! The program, as a user runs it, with its scripted model.

use std::fs;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

struct Desk {
    folder: TempDir,
    state: TempDir,
}

impl Desk {
    fn new() -> Self {
        let [folder, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        Self { folder, state }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_workbench"));
        command
            .arg(self.folder.path())
            .arg("--state")
            .arg(self.state.path());
        command
            .env_clear()
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Starts the program, types these lines and returns the screen.
    fn typing(&self, lines: &str) -> String {
        let mut child = self.command().stdin(Stdio::piped()).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(lines.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn it_plans_asks_before_it_writes_and_remembers_always_across_a_restart() {
    let desk = Desk::new();
    let screen = desk.typing("Start a changelog.\n/todos\ngo\ny\n");
    assert!(
        screen.contains("· load_skill") && screen.contains("[ ] Start CHANGELOG.md"),
        "{screen}"
    );
    assert!(
        screen.contains("│ ## Unreleased") && !desk.file("CHANGELOG.md").exists(),
        "{screen}"
    );

    let screen = desk.typing("what?\na\n/todos\n");
    assert_eq!(screen.matches("wants to call").count(), 1, "{screen}");
    assert!(
        screen.contains("[x] Note it in NOTES.md") && desk.file("NOTES.md").exists(),
        "{screen}"
    );

    fs::remove_file(desk.file("CHANGELOG.md")).unwrap();
    let screen = desk.typing("/rules\nOnce more.\n");
    assert!(
        screen.contains("always allow file_access_write") && !screen.contains("wants to"),
        "{screen}"
    );
    assert!(desk.file("CHANGELOG.md").exists());
    assert!(
        desk.typing("/new\n/rules\n")
            .contains("plan> /rules\nNone.")
    );
}

#[test]
fn a_refusal_writes_nothing() {
    let desk = Desk::new();
    let screen = desk.typing("Start a changelog.\ngo\ny\nn\n");
    assert!(screen.contains("dropped the plan"), "{screen}");
    assert_eq!(fs::read_dir(desk.folder.path()).unwrap().count(), 0);
}

#[test]
fn a_broken_skill_is_named_and_its_text_cannot_command_the_terminal() {
    let desk = Desk::new();
    for (name, front) in [
        ("broken", "name: broken"),
        ("loud", "name: loud\ndescription: \"\\e[2J\""),
    ] {
        fs::create_dir_all(desk.file(".skills").join(name)).unwrap();
        fs::write(
            desk.file(&format!(".skills/{name}/SKILL.md")),
            format!("---\n{front}\n---\n"),
        )
        .unwrap();
    }
    let screen = desk.typing("/skills\n");
    assert!(
        screen.contains("SKILL.md was skipped") && screen.contains("`description`"),
        "{screen}"
    );
    assert!(screen.contains("loud: \u{fffd}[2J"), "{screen}");
}

#[test]
fn its_state_may_not_lie_in_the_folder() {
    let desk = Desk::new();
    let output = desk
        .command()
        .arg("--state")
        .arg(desk.file("state"))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("--state"));
    assert_eq!(output.status.code(), Some(1));
}
