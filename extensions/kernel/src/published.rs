//! A kernel's functions as the tools that a model calls.

use std::collections::HashSet;

use foundry_runtime::{BoxFuture, Tool, ToolContext, ToolError, ToolSpec};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::plan::Planner;
use crate::plugin::{Body, Function};
use crate::render::Renderer;
use crate::{Error, ErrorKind, Kernel};

pub(crate) struct Published {
    spec: ToolSpec,
    kernel: Kernel,
    function: Function,
}

impl Published {
    pub(crate) fn new(kernel: &Kernel, function: &Function) -> Self {
        let mut spec = function.spec().clone();
        spec.name = format!("{}-{}", function.plugin, spec.name);
        if function.is_prompt() {
            spec = with_harm(spec, &code_called_by(kernel, function));
        }
        Self {
            spec,
            kernel: kernel.clone(),
            function: function.clone(),
        }
    }

    async fn call_prompt(
        &self,
        mut arguments: Value,
        context: &ToolContext,
    ) -> Result<Value, Error> {
        // Drop undeclared arguments. They would reach the template's calls, and set parameters that
        // the model was never offered.
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|name, _| self.spec.parameters["properties"].get(name).is_some());
        }
        let call = Planner::default().invocation(
            &self.kernel,
            &self.function,
            Arguments::new(arguments)?,
        )?;
        Renderer::default().call(call, context).await
    }
}

/// The code functions that a template calls, itself or through other templates.
fn code_called_by<'a>(kernel: &'a Kernel, function: &'a Function) -> Vec<&'a ToolSpec> {
    let (mut code, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![function]);
    while let Some(function) = open.pop() {
        match &function.body {
            Body::Code(tool) => code.push(tool.spec()),
            Body::Prompt(prompt) if seen.insert(function.name()) => {
                // A kernel is only made if each of these is there.
                let calls = prompt.template.calls();
                open.extend(
                    calls.flat_map(|call| kernel.find(call.plugin.as_deref(), &call.function)),
                );
            }
            Body::Prompt(_) => {}
        }
    }
    code
}

/// Labels a prompt function as harmful as the worst function that its template calls, because
/// rendering cannot pause for each. Calls by its model are gated in that model's own run.
fn with_harm(spec: ToolSpec, called: &[&ToolSpec]) -> ToolSpec {
    if called.iter().any(|it| it.requires_approval_if_untrusted()) {
        spec.approval_if_untrusted()
    } else if called.iter().all(|it| it.is_harmless()) {
        spec.harmless()
    } else {
        spec
    }
}

impl Tool for Published {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        match &self.function.body {
            Body::Code(tool) => tool.call(arguments, context),
            Body::Prompt(_) => Box::pin(async move {
                self.call_prompt(arguments, context)
                    .await
                    .map_err(for_model)
            }),
        }
    }
}

fn for_model(error: Error) -> ToolError {
    match error.kind() {
        // As it is, so that a wait for approval or a spent budget reaches the outer run.
        ErrorKind::Function { error, .. } => error.clone(),
        ErrorKind::MissingArgument { parameter, .. } => {
            ToolError::invalid_call(format!("The parameter `{parameter}` is missing."))
        }
        ErrorKind::TooDeep { .. } => ToolError::new("Functions are nested too deeply.")
            .with_suggestion("Answer without this one."),
        _ => ToolError::internal(error),
    }
}
