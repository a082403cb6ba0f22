//! From the `#[agent_function]`s of this crate to tools.

use std::sync::Arc;

use foundry_runtime::{BoxFuture, Error, Tool, ToolContext, ToolError, ToolSpec, Toolbox};
use serde_json::Value;

pub(crate) type Tools = Vec<Arc<dyn Tool>>;

/// The tools that `T` declares, on this instance.
pub(crate) fn tools_of<T: Send + Sync + 'static>(instance: Arc<T>) -> Result<Tools, Error> {
    Toolbox::new(crate::generated::registry())
        .provide_shared(instance)
        .of_type::<T>()
}

/// `tool`, with the host's choice of whether it needs approval.
pub(crate) fn with_approval(tool: Arc<dyn Tool>, required: bool) -> Arc<dyn Tool> {
    respecified(tool, |mut spec| {
        spec.requires_approval = required;
        spec
    })
}

/// `tool`, with a changed spec.
pub(crate) fn respecified(
    tool: Arc<dyn Tool>,
    change: impl FnOnce(ToolSpec) -> ToolSpec,
) -> Arc<dyn Tool> {
    let spec = change(tool.spec().clone());
    Arc::new(Respecified { spec, tool })
}

struct Respecified {
    spec: ToolSpec,
    tool: Arc<dyn Tool>,
}

impl Tool for Respecified {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        self.tool.call(arguments, context)
    }
}
