//! A client's own search tool needs its key and the network, so its calls are recorded too.

use std::sync::Arc;

use foundry_runtime::{
    BoxFuture, ChatRequest, ChatResponse, Message, Tool, ToolContext, ToolError, ToolSpec,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::book::About;
use super::reply::{Reply, Stream};
use super::tape::{Source, Tape};

/// Stands as the instructions of the request that a search is filed under.
const SEARCH: &str = "(a call of the client's search tool)";

pub(super) struct RecordedSearch {
    pub(super) tape: Arc<Tape>,
    pub(super) about: Arc<About>,
    pub(super) spec: ToolSpec,
    pub(super) live: Option<Arc<dyn Tool>>,
}

/// The text of a search's reply. Of an error it has only what the model reads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Searched {
    Result(Value),
    Error {
        message: String,
        suggestion: Option<String>,
        transient: bool,
        invalid_call: bool,
    },
}

impl Searched {
    fn of(ended: &Result<Value, ToolError>) -> Self {
        match ended {
            Ok(result) => Self::Result(result.clone()),
            Err(error) => Self::Error {
                message: error.message().into(),
                suggestion: error.suggestion().map(Into::into),
                transient: error.is_transient(),
                invalid_call: error.is_invalid_call(),
            },
        }
    }

    fn ended(self) -> Result<Value, ToolError> {
        match self {
            Self::Result(result) => Ok(result),
            Self::Error {
                message,
                suggestion,
                transient,
                invalid_call,
            } => {
                let error = match invalid_call {
                    true => ToolError::invalid_call(message),
                    false => ToolError::new(message),
                };
                let error = suggestion
                    .into_iter()
                    .fold(error, ToolError::with_suggestion);
                Err(if transient { error.transient() } else { error })
            }
        }
    }
}

impl Tool for RecordedSearch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(async move {
            let mut request = ChatRequest::new([Message::user(arguments.to_string())]);
            (request.agent, request.instructions) = (context.turn().name().into(), SEARCH.into());
            let source = self.tape.source(&self.about, self.live.as_ref(), &request);
            match source.map_err(ToolError::internal)? {
                Source::File(reply) => {
                    let response = reply.play(None).await.map_err(ToolError::internal)?;
                    let searched = serde_json::from_str::<Searched>(&response.message.text());
                    searched.map_err(ToolError::internal)?.ended()
                }
                Source::Live(live, mut slot) => {
                    let ended = live.call(arguments, context).await;
                    let text = format!("{:#}", json!(Searched::of(&ended)));
                    let response = ChatResponse::new(Message::assistant(text));
                    let reply = Reply::new(Ok(&response), Stream::default());
                    slot.fill(reply).map_err(ToolError::internal)?;
                    ended
                }
            }
        })
    }
}
