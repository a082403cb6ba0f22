use std::sync::Arc;

use foundry_runtime::{Tool, ToolSpec};

use crate::PromptFunction;

/// A plugin that is put together at run time. Give it to a [`KernelFactory`](crate::KernelFactory).
#[derive(Clone, Debug)]
#[must_use]
pub struct Plugin {
    pub(crate) name: String,
    pub(crate) functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) plugin: String,
    pub(crate) body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Code(Arc<dyn Tool>),
    Prompt(Arc<PromptFunction>),
}

impl Plugin {
    /// A plugin without functions.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            functions: Vec::new(),
        }
    }

    /// Adds a function: a closure in a [`FunctionTool`](foundry_runtime::FunctionTool), an agent
    /// as a tool, or any other tool.
    pub fn function(self, tool: impl Tool) -> Self {
        self.with(Body::Code(Arc::new(tool)))
    }

    /// Adds a template as a function.
    pub fn prompt(self, function: PromptFunction) -> Self {
        self.with(Body::Prompt(Arc::new(function)))
    }

    fn with(mut self, body: Body) -> Self {
        let plugin = self.name.clone();
        self.functions.push(Function { plugin, body });
        self
    }
}

impl Function {
    pub(crate) fn spec(&self) -> &ToolSpec {
        match &self.body {
            Body::Code(tool) => tool.spec(),
            Body::Prompt(prompt) => &prompt.spec,
        }
    }

    /// The function's name as a template spells it.
    pub(crate) fn name(&self) -> String {
        format!("{}.{}", self.plugin, self.spec().name)
    }

    pub(crate) fn is_prompt(&self) -> bool {
        matches!(self.body, Body::Prompt(_))
    }
}
