use std::sync::Arc;

use crate::error::{Error, ErrorKind};
use crate::message::Message;
use crate::session::view::is_paired;
use crate::spec::ToolSpec;
use crate::tool::{OfferedTool, Tool};

/// What one iteration of an agent is given. Of it, only a replaced history is stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunSetup {
    /// The system prompt.
    pub instructions: String,
    /// Messages that go just before the turn's input.
    pub notices: Vec<Message>,
    /// Declares the provider's hosted web search on each request.
    pub web_search: bool,
    pub(crate) tools: Vec<OfferedTool>,
    pub(crate) history: Vec<Message>,
    /// The history as it is stored, once it has been replaced.
    pub(crate) replaced: Option<Vec<Message>>,
    pub(crate) resumed: bool,
}

impl RunSetup {
    /// Adds a paragraph to the instructions.
    pub fn add_instructions(&mut self, text: &str) {
        if !self.instructions.is_empty() && !text.is_empty() {
            self.instructions.push_str("\n\n");
        }
        self.instructions.push_str(text);
    }

    /// The tools so far, without handoffs.
    pub fn tools(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|offered| &*offered.spec)
    }

    /// Offers one more tool. A name that is taken or invalid fails the turn.
    pub fn add_tool(&mut self, tool: impl Tool) {
        self.tools.push(OfferedTool::new(Arc::new(tool)));
    }

    /// Keeps only the tools that `keep` accepts. The rest are neither offered nor run.
    pub fn retain_tools(&mut self, mut keep: impl FnMut(&ToolSpec) -> bool) {
        self.tools.retain(|offered| keep(&offered.spec));
    }

    /// The conversation that the agent carries into this turn, ending with the turn's input.
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    /// Replaces what this agent carries, for this turn and all later ones. The session's own
    /// history stays whole.
    ///
    /// # Errors
    /// If a tool call and its result are parted.
    pub fn replace_history(&mut self, history: Vec<Message>) -> Result<(), Error> {
        if !is_paired(&history) {
            return Err(ErrorKind::UnpairedToolCall.into());
        }
        let before = std::mem::replace(&mut self.history, history);
        self.replaced.get_or_insert(before);
        Ok(())
    }

    /// Whether the model has already replied in this iteration, before a pause or a crash.
    pub fn is_resumed(&self) -> bool {
        self.resumed
    }
}
