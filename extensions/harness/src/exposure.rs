//! Keeps exposure to untrusted text with whatever the harness stores or rewrites.

use std::sync::Arc;

use foundry_runtime::{BoxFuture, Error, Message, Tool, ToolContext, ToolError, ToolSpec, Turn};
use serde_json::Value;

use crate::built_in::Tools;

/// The source of the untrusted text that an agent's todos, memory or tasks may hold. The runtime
/// exposes that agent's later turns; this reaches those that already run, as a list's items do.
const STATE: &str = "harness.exposed_by";

/// Call it before storing text that `source` may have steered.
pub(crate) async fn note(turn: &Turn, source: &str) -> Result<(), Error> {
    if turn.state::<Option<String>>(STATE)?.is_some() {
        return Ok(());
    }
    // Not the turn's state, which other turns see only after its next record.
    turn.session().set_state(turn.name(), STATE, source).await
}

/// Call it after reading what the harness has stored.
pub(crate) fn take_on_stored(turn: &Turn) -> Result<(), Error> {
    if let Some(source) = turn.state::<Option<String>>(STATE)? {
        turn.expose(source);
    }
    Ok(())
}

/// Call it before rewriting `messages`, since a summary has none of their marks.
pub(crate) fn take_on(turn: &Turn, messages: &[Message]) {
    if let Some(source) = messages.iter().find_map(Message::exposed_by) {
        turn.expose(source);
    }
}

/// Tools on the agent's own notes. They are harmless, since exposure goes in and out with the text.
pub(crate) fn bookkeeping(tools: Tools) -> Tools {
    let wrap = |tool: Arc<dyn Tool>| {
        let spec = tool.spec().clone().harmless();
        Arc::new(Bookkeeping { spec, tool }) as _
    };
    tools.into_iter().map(wrap).collect()
}

struct Bookkeeping {
    spec: ToolSpec,
    tool: Arc<dyn Tool>,
}

impl Tool for Bookkeeping {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        Box::pin(async move {
            if let Some(source) = context.exposed_by() {
                note(context.turn(), source).await?;
            }
            let outcome = self.tool.call(arguments, context).await;
            take_on_stored(context.turn())?;
            outcome
        })
    }
}
