use std::fmt;
use std::sync::Arc;

use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::tool::{ToolContext, ToolError, with_retries};
use crate::turn::Turn;

type Write = dyn Fn(ToolContext) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync;

/// The part of an agent's instructions that is written anew for each turn.
#[derive(Clone)]
pub(crate) struct ExtraInstructions(Arc<Write>);

impl ExtraInstructions {
    pub(super) fn new<F>(write: impl Fn(ToolContext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        Self(Arc::new(move |context| Box::pin(write(context))))
    }

    pub(super) async fn write(&self, turn: &Turn) -> Result<String, Error> {
        let key = format!("{}-instructions-{}", turn.scope().nonce, turn.task().id);
        let context = ToolContext::of_step(turn.clone(), key);
        with_retries(&context, &*self.0).await.map_err(|error| {
            let name = format!("the extra instructions of `{}`", turn.name());
            let cause = error.cause();
            let failed = || ErrorKind::Middleware { name, cause }.into();
            error.fatal().unwrap_or_else(failed)
        })
    }
}

impl fmt::Debug for ExtraInstructions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ExtraInstructions")
    }
}
