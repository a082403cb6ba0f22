use std::fmt;

use foundry_runtime::{BoxFuture, ToolContext};
use serde::Serialize;
use serde_json::Value;

use crate::arguments::Arguments;
use crate::plan::{PlannedCall, Planner};
use crate::render::Renderer;
use crate::{Error, Kernel};

/// A call of one function. Await it for the result, which for a prompt function is a string.
#[must_use = "a call does nothing until it is awaited"]
pub struct Invocation {
    call: Result<PlannedCall, Error>,
    context: Option<ToolContext>,
}

impl Invocation {
    pub(crate) fn new(
        kernel: &Kernel,
        plugin: &str,
        function: &str,
        arguments: impl Serialize,
    ) -> Self {
        let plan = || {
            let function = kernel.find(Some(plugin), function)?;
            Planner::default().invocation(kernel, function, Arguments::new(arguments)?)
        };
        Self {
            call: plan(),
            context: None,
        }
    }

    /// Gives the function a context: the host's values, a cancellation token, an idempotency key.
    pub fn context(mut self, context: ToolContext) -> Self {
        self.context = Some(context);
        self
    }
}

impl IntoFuture for Invocation {
    type Output = Result<Value, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            Renderer::default()
                .call(self.call?, &self.context.unwrap_or_default())
                .await
        })
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = self.call.as_ref().map(|call| &call.function);
        f.debug_tuple("Invocation").field(&function).finish()
    }
}
