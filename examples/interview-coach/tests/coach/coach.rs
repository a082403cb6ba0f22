//! Starts the program, and talks to it as its page does.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::model::{Model, Reply, call};

pub(crate) const MODES: [&str; 2] = ["single", "handoff"];

/// The program with no environment, so with no MarkItDown and nobody's real keys.
pub(crate) fn program(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_interview-coach"));
    command.current_dir(folder).env_clear().kill_on_drop(true);
    command
}

pub(crate) struct Coach {
    pub(crate) model: Arc<Model>,
    pub(crate) folder: TempDir,
    command: Command,
    pub(crate) process: Child,
    pub(crate) url: String,
    http: reqwest::Client,
    /// The conversation. It is the same for every user, so that its name alone tells nothing.
    pub(crate) thread: &'static str,
}

impl Coach {
    pub(crate) async fn start(mode: &str) -> Self {
        Self::start_with(|command| {
            command.args(["--mode", mode]);
        })
        .await
    }

    pub(crate) async fn start_with(adjust: impl FnOnce(&mut Command)) -> Self {
        let (model, folder) = (Model::start().await, tempfile::tempdir().unwrap());
        let mut command = program(folder.path());
        command
            .args(["--port", "0"])
            .env("OPENAI_BASE_URL", &model.url)
            .env("OPENAI_MODEL", "scripted")
            .env(
                "COACH_USERS",
                "ada=made-up-token-of-ada, 波=made-up-token-of-bo",
            )
            .stderr(std::fs::File::create(folder.path().join("log")).unwrap())
            .stdout(Stdio::piped());
        adjust(&mut command);
        let (process, url) = launch(&mut command, folder.path()).await;
        #[allow(
            deprecated,
            reason = "nothing here uses TLS, but the client wants a back end"
        )]
        rustls::crypto::ring::default_provider()
            .install_default()
            .ok();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        Self {
            model,
            folder,
            command,
            process,
            url,
            http,
            thread: "main",
        }
    }

    /// Kills it without warning, and starts it again on the same data.
    pub(crate) async fn restart(&mut self) {
        self.process.kill().await.unwrap();
        (self.process, self.url) = launch(&mut self.command, self.folder.path()).await;
    }

    pub(crate) fn request(&self, user: &str, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        request.bearer_auth(format!("made-up-token-of-{user}"))
    }

    pub(crate) async fn get(&self, user: &str, path: &str) -> Response {
        self.request(user, Method::GET, path).send().await.unwrap()
    }

    pub(crate) async fn read(&self, user: &str, path: &str) -> Value {
        let response = self.get(user, path).await.error_for_status().unwrap();
        response.json().await.unwrap()
    }

    pub(crate) async fn upload(&self, user: &str, name: &str, bytes: &[u8]) -> Response {
        let request = self.request(user, Method::POST, &format!("uploads?name={name}"));
        request.body(bytes.to_vec()).send().await.unwrap()
    }

    /// The message with which an upload is refused.
    pub(crate) async fn refusal(&self, name: &str, bytes: &[u8], status: u16) -> String {
        let response = self.upload("ada", name, bytes).await;
        assert_eq!(response.status(), status, "{name}");
        let body: Value = response.json().await.unwrap();
        let message = body["error"]["message"].as_str().unwrap();
        assert!(message.starts_with(name), "{message}");
        message.to_owned()
    }

    /// What the model reads as the result of this call.
    pub(crate) async fn result_of(&self, user: &str, tool: &str, arguments: Value) -> String {
        let replies = [call(tool, arguments), Reply::Text("Done.")];
        self.say(user, "Go on.", replies).await.result(0).to_owned()
    }

    pub(crate) async fn document(&self, user: &str, name: &str) -> String {
        self.result_of(user, "read_document", json!({ "name": name }))
            .await
    }

    pub(crate) async fn send(&self, user: &str, text: &str) -> Response {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed).to_string();
        let message = json!({ "id": id, "role": "user", "content": text });
        let input = json!({ "threadId": self.thread, "runId": id, "messages": [message] });
        let response = self
            .request(user, Method::POST, "agent")
            .json(&input)
            .send();
        response.await.unwrap().error_for_status().unwrap()
    }

    /// One turn, in which the model gives exactly these replies.
    pub(crate) async fn say(
        &self,
        user: &str,
        text: &str,
        replies: impl IntoIterator<Item = Reply>,
    ) -> Turn {
        self.model.script(replies);
        let events = events(&self.send(user, text).await.text().await.unwrap());
        let last = events.last().unwrap();
        assert_eq!(
            last["type"],
            "RUN_FINISHED",
            "{last}\n{}",
            log(self.folder.path())
        );
        Turn {
            events,
            requests: self.model.requests(),
        }
    }
}

async fn launch(command: &mut Command, folder: &Path) -> (Child, String) {
    let mut process = command.spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap();
    let line = line.unwrap_or_else(|| panic!("it did not start: {}", log(folder)));
    (process, line.rsplit(' ').next().unwrap().to_owned())
}

pub(crate) fn log(folder: &Path) -> String {
    std::fs::read_to_string(folder.join("log")).unwrap()
}

/// The complete events in a stream's text.
pub(crate) fn events(stream: &str) -> Vec<Value> {
    let lines = stream
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    let data = lines.filter_map(|line| line.strip_prefix("data:"));
    data.map(|data| data.parse().unwrap()).collect()
}

pub(crate) fn transfers(events: &[Value]) -> Vec<String> {
    let transfers = events
        .iter()
        .filter(|event| event["name"] == "foundry.handoff");
    let name = |event: &Value, end: &str| event["value"][end].as_str().unwrap().to_owned();
    transfers
        .map(|e| format!("{} > {}", name(e, "from"), name(e, "to")))
        .collect()
}

pub(crate) struct Turn {
    events: Vec<Value>,
    /// What the model was sent.
    pub(crate) requests: Vec<Value>,
}

impl Turn {
    fn field(&self, kind: &str, field: &str) -> Vec<&str> {
        let events = self.events.iter().filter(|event| event["type"] == kind);
        events.map(|event| event[field].as_str().unwrap()).collect()
    }

    pub(crate) fn text(&self) -> String {
        self.field("TEXT_MESSAGE_CONTENT", "delta").concat()
    }

    pub(crate) fn speaker(&self) -> &str {
        self.field("TEXT_MESSAGE_START", "name").pop().unwrap()
    }

    pub(crate) fn transfers(&self) -> Vec<String> {
        transfers(&self.events)
    }

    pub(crate) fn instructions(&self, request: usize) -> &str {
        self.requests[request]["messages"][0]["content"]
            .as_str()
            .unwrap()
    }

    pub(crate) fn offered(&self, request: usize) -> Vec<&str> {
        let tools = self.requests[request]["tools"].as_array().unwrap().iter();
        let mut names: Vec<_> = tools
            .map(|t| t["function"]["name"].as_str().unwrap())
            .collect();
        names.sort_unstable();
        names
    }

    /// What the model read as the result of its reply to this request.
    pub(crate) fn result(&self, request: usize) -> &str {
        let messages = self.requests[request + 1]["messages"].as_array().unwrap();
        let last = messages.last().unwrap();
        assert_eq!(last["role"], "tool");
        last["content"].as_str().unwrap()
    }
}
