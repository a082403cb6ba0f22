//! Model calls that are no part of the conversation: summaries and verdicts.

use std::sync::Arc;

use foundry_runtime::middleware::ModelCall;
use foundry_runtime::{ChatClient, ChatRequest, ChatResponse, Error, Message, OutputSchema, Turn};

use crate::size::request_size;

const GAP: &str = "\n[…]\n";

pub(crate) struct SideCall<'a> {
    /// The client to ask. `None` means the agent's own.
    pub(crate) client: Option<&'a Arc<dyn ChatClient>>,
    pub(crate) instructions: &'a str,
    pub(crate) output: Option<OutputSchema>,
    /// Hybrid compaction's hard limit, which holds for these requests too.
    pub(crate) limit: Option<usize>,
}

impl SideCall<'_> {
    /// Sends `text`, without its middle if it is too long.
    pub(crate) async fn ask(self, turn: &Turn, mut text: String) -> Result<ChatResponse, Error> {
        let failure = |cause| Error::middleware("the harness", cause);
        let client = self.client.or(turn.agent().map(|agent| agent.client()));
        let client = client.ok_or_else(|| failure("there is no model to ask"))?;
        let mut request = ChatRequest::default();
        self.instructions.clone_into(&mut request.instructions);
        request.output = self.output.map(Arc::new);
        let fixed = request_size(&request);
        if let Some(limit) = self.limit.filter(|&limit| fixed + text.len() > limit) {
            let room = limit.checked_sub(fixed + GAP.len());
            let half = room.ok_or_else(|| failure("`hard_limit_bytes` leaves no room to ask"))? / 2;
            let middle = text.floor_char_boundary(half)..text.ceil_char_boundary(text.len() - half);
            text.replace_range(middle, GAP);
        }
        request.messages.push(Message::user(text));
        let call = ModelCall::new(Arc::clone(client), request);
        turn.call_model(call).await
    }
}
