use std::sync::Arc;

use foundry_runtime::{BoxFuture, ChatClient, Error, FinishReason, Message, Part, Role, Turn};

use super::{CompactionStrategy, GroupKind, History, Trigger};
use crate::side_call::SideCall;
use crate::text::{cut, is_blank};

const MAX_TOOL_BYTES: usize = 4096;

const INSTRUCTIONS: &str = "\
Summarise this conversation for the assistant, which will go on without it. Keep the user's goals \
and preferences, decisions, facts that tools found, and what is still open. Reply with only the \
summary.";

/// Has a model put one summary in the place of all older groups. If that fails, nothing changes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Summarization {
    trigger: Trigger,
    keep: usize,
    client: Option<Arc<dyn ChatClient>>,
    instructions: String,
}

impl Summarization {
    /// It asks the agent's own model, and spares the newest 8 groups.
    pub fn new(trigger: Trigger) -> Self {
        Self {
            trigger,
            keep: 8,
            client: None,
            instructions: INSTRUCTIONS.to_owned(),
        }
    }

    /// How many of the newest groups it spares.
    pub fn keep_groups(self, keep: usize) -> Self {
        Self { keep, ..self }
    }

    /// The model that writes the summary.
    pub fn client(mut self, client: impl ChatClient) -> Self {
        self.client = Some(Arc::new(client));
        self
    }

    /// What that model is told to do.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = instructions.into();
        self
    }
}

fn transcript(message: &Message) -> impl Iterator<Item = String> {
    let speaker = match message.role {
        Role::Assistant => "Assistant",
        _ => "User",
    };
    let files = message.files().map(|file| {
        let start = cut(file.as_text().unwrap_or("(not text)"), MAX_TOOL_BYTES);
        format!("The file {} was attached: {start}\n", file.name())
    });
    let parts = message.parts.iter().filter_map(move |part| match part {
        Part::Text(text) => Some(format!("{speaker}: {text}\n")),
        Part::ToolCall(call) => {
            let arguments = cut(&call.arguments, MAX_TOOL_BYTES);
            Some(format!("Assistant called {} with {arguments}\n", call.name))
        }
        Part::ToolResult(result) => {
            let content = cut(&result.content, MAX_TOOL_BYTES);
            Some(format!("{} returned {content}\n", result.name))
        }
        _ => None,
    });
    parts.chain(files)
}

impl CompactionStrategy for Summarization {
    fn compact<'a>(
        &'a self,
        turn: &'a Turn,
        history: &'a mut History,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let older = history.older_than(self.keep);
            let mut groups = older.iter().map(|&position| history.group(position));
            let messages = groups.clone().flat_map(|group| group.messages());
            if !self.trigger.holds(history) || groups.all(|g| g.kind() == GroupKind::Summary) {
                return Ok(());
            }
            let text = messages.flat_map(transcript).collect();
            let call = SideCall {
                client: self.client.as_ref(),
                instructions: &self.instructions,
                output: None,
                limit: history.request_limit,
            };
            // A summary that was cut short would lose the newest of what it stands for.
            let summary = match call.ask(turn, text).await {
                Ok(reply) if reply.finish_reason == FinishReason::Stop => reply.message.text(),
                _ => String::new(),
            };
            if is_blank(&summary) {
                tracing::warn!(
                    agent = turn.name(),
                    "no summary was made, so the history stays"
                );
                return Ok(());
            }
            history.summarize(older[0], summary.trim());
            for &position in &older[1..] {
                history.exclude(position);
            }
            Ok(())
        })
    }

    fn describe(&self) -> String {
        "model summarisation".to_owned()
    }
}
