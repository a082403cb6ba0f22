//! Keeps exposure to untrusted text with whatever the harness stores or rewrites.

use std::sync::Arc;

use foundry_runtime::{BoxFuture, Error, Message, Tool, ToolContext, ToolError, ToolSpec, Turn};
use serde_json::Value;

use crate::built_in::Tools;

/// The state key for the source of any untrusted text in an agent's todos, memory or tasks. The
/// runtime exposes that agent's later turns by itself. This key tells turns that are already
/// running, such as the other items of a list.
const STATE: &str = "harness.exposed_by";

/// Records that the agent's notes may hold text that `source` has steered. Call it before storing
/// any.
pub(crate) async fn note(turn: &Turn, source: &str) -> Result<(), Error> {
    if turn.state::<Option<String>>(STATE)?.is_some() {
        return Ok(());
    }
    // This goes straight to the session, since other turns see a turn's state only after its next
    // record.
    turn.session().set_state(turn.name(), STATE, source).await
}

/// Exposes the turn if the agent's notes may hold untrusted text. Call it after reading them.
pub(crate) fn take_on_stored(turn: &Turn) -> Result<(), Error> {
    if let Some(source) = turn.state::<Option<String>>(STATE)? {
        turn.expose(source);
    }
    Ok(())
}

/// Exposes the turn if any of `messages` is marked untrusted. Call it before rewriting them, since
/// a summary loses those marks.
pub(crate) fn take_on(turn: &Turn, messages: &[Message]) {
    if let Some(source) = messages.iter().find_map(Message::exposed_by) {
        turn.expose(source);
    }
}

/// Marks tools on the agent's own notes as harmless. That is safe because an exposed call marks the
/// notes, and marked notes expose whoever reads them.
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
