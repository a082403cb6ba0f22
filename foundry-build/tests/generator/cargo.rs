//! Packages that real Cargo checks. They share one target directory.

use crate::package::{repository, write};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) struct Project {
    pub(crate) directory: PathBuf,
}

pub(crate) struct Checked {
    pub(crate) is_success: bool,
    pub(crate) messages: Vec<Value>,
    pub(crate) stderr: String,
}

/// An error or a warning from rustc, at its primary span.
#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) target: String,
    pub(crate) text: String,
    pub(crate) file: String,
    pub(crate) line: usize,
    pub(crate) column: usize,
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumer packages")
}

impl Project {
    /// A package with a build script, and with `manifest` at the end of its dependencies.
    pub(crate) fn new(name: &str, manifest: &str) -> Self {
        let project = Self {
            directory: scratch().join(name),
        };
        let _ = fs::remove_dir_all(&project.directory);
        let [build, runtime] =
            ["foundry-build", "foundry-runtime"].map(|name| repository().join(name));
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = '2024'\n[workspace]\n\
             [profile.dev]\ndebug = false\nincremental = false\n[lints.rust]\ndead_code = 'allow'\n\
             [build-dependencies]\nfoundry-build.path = {build:?}\n\
             [dependencies]\nfoundry-runtime = {{ path = {runtime:?}, default-features = false }}\n{manifest}"
        );
        project.write("Cargo.toml", &manifest);
        project.write(
            "Cargo.lock",
            &fs::read_to_string(repository().join("Cargo.lock")).unwrap(),
        );
        project.write("build.rs", "fn main() { foundry_build::generate(); }");
        project
    }

    pub(crate) fn write(&self, name: &str, contents: &str) {
        write(&self.directory.join(name), contents);
    }

    pub(crate) fn check(&self, arguments: &[&str]) -> Checked {
        self.check_with(arguments, &[])
    }

    pub(crate) fn check_with(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Checked {
        let output = Command::new(env!("CARGO"))
            .args([
                "check",
                "--offline",
                "--keep-going",
                "--message-format=json",
                "--color=never",
            ])
            .args(arguments)
            .envs(variables.iter().copied())
            .env("CARGO_TARGET_DIR", scratch().join("target"))
            .env_remove("RUSTFLAGS")
            .current_dir(&self.directory)
            .output()
            .unwrap();
        Checked {
            is_success: output.status.success(),
            messages: String::from_utf8(output.stdout)
                .unwrap()
                .lines()
                .map(|line| line.parse().unwrap())
                .collect(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Checked {
    pub(crate) fn of_kind(&self, reason: &str) -> impl Iterator<Item = &Value> {
        self.messages
            .iter()
            .filter(move |message| message["reason"] == reason)
    }

    pub(crate) fn rustc_messages(&self) -> Vec<Message> {
        let placed = self.of_kind("compiler-message").filter_map(|outer| {
            let inner = &outer["message"];
            let span = inner["spans"]
                .as_array()?
                .iter()
                .find(|span| span["is_primary"] == true)?;
            Some(Message {
                target: outer["target"]["name"].as_str()?.to_owned(),
                text: inner["message"].as_str()?.to_owned(),
                file: span["file_name"].as_str()?.to_owned(),
                line: span["line_start"].as_u64()? as usize,
                column: span["column_start"].as_u64()? as usize,
            })
        });
        placed
            .filter(|message| !message.target.starts_with("foundry_"))
            .collect()
    }

    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        let messages = self.rustc_messages();
        assert!(
            self.is_success && messages.is_empty(),
            "{messages:#?}\n{}",
            self.stderr
        );
    }

    pub(crate) fn did_nothing(&self) -> bool {
        self.of_kind("compiler-artifact")
            .all(|artifact| artifact["fresh"] == true)
    }
}

impl Message {
    /// Whether it is the error that a registry of stubs closes with.
    pub(crate) fn is_closing(&self) -> bool {
        self.text.contains("no registry was generated")
    }
}
