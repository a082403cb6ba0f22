//! Recording model calls, and replaying them.

mod files;
mod matching;
mod runs;
pub(crate) mod server;
mod version_1;

use std::path::PathBuf;
use std::sync::Mutex;

use foundry_eval::{Recording, ReplayClient, ReplayMode};
use foundry_runtime::testing::{Reply, ScriptedClient};
use foundry_runtime::{
    Agent, AgentOptions, ChatClient, ChatError, ChatRequest, Delta, Foundry, Message, Registry,
};
use tempfile::TempDir;

/// Where a test keeps its recording.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("calls.json")
    }

    fn journal(&self) -> PathBuf {
        self.0.path().join("calls.json.journal")
    }

    fn text(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap()
    }

    fn open(&self, mode: ReplayMode) -> Recording {
        Recording::open(self.path(), mode).unwrap()
    }

    /// The file is written when this is dropped.
    fn client(&self, mode: ReplayMode, live: impl ChatClient) -> ReplayClient {
        self.open(mode).client("model", || Ok(live)).unwrap()
    }

    fn replay(&self) -> ReplayClient {
        self.open(ReplayMode::Replay).replay_only("model")
    }

    /// Records each question with an [`echo`], and finishes.
    async fn record(&self, tag: &'static str, questions: &[&str]) {
        let recording = self.open(ReplayMode::Record);
        let client = recording.client("model", || Ok(echo(tag))).unwrap();
        for question in questions {
            ask(&client, question).await.unwrap();
        }
        recording.finish().unwrap();
    }
}

/// Answers with `tag` and the last message's text.
fn echo(tag: &'static str) -> ScriptedClient {
    ScriptedClient::new().respond_with(move |request| {
        let last = request.messages.last().map(Message::text);
        Reply::text(format!("{tag} {}", last.unwrap_or_default()))
    })
}

fn question(text: &str) -> ChatRequest {
    ChatRequest::new([Message::user(text)])
}

async fn ask(client: &impl ChatClient, text: &str) -> Result<String, ChatError> {
    let response = client.complete(&question(text), None).await?;
    Ok(response.message.text())
}

/// The pieces that are streamed, with reasoning in brackets, and whether the call succeeded.
async fn pieces(client: &impl ChatClient, request: &ChatRequest) -> (Vec<String>, bool) {
    let pieces = Mutex::new(Vec::new());
    let sink = |delta: Delta<'_>| {
        pieces.lock().unwrap().push(match delta {
            Delta::Text(text) => text.to_owned(),
            Delta::Reasoning(text) => format!("[{text}]"),
            other => panic!("{other:?}"),
        });
    };
    let is_ok = client.complete(request, Some(&sink)).await.is_ok();
    (pieces.into_inner().unwrap(), is_ok)
}

fn agent(client: &ReplayClient, options: AgentOptions) -> Agent {
    let foundry = Foundry::builder(Registry::default()).chat_client(client.clone());
    foundry.build().unwrap().create_agent(options).unwrap()
}
