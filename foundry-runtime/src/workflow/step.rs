use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind};
use crate::future::BoxFuture;
use crate::machine::Shape;
use crate::output;
use crate::tool::{ToolContext, ToolError, into_text};

type Body = dyn Fn(Inputs) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync;

/// Plain code that stands in a sequence or graph where an agent can.
#[derive(Clone)]
pub struct Step {
    name: String,
    body: Arc<Body>,
}

impl Step {
    /// A step with this published name. A string that it returns is its output, and any other value
    /// is written as JSON.
    pub fn new<R, F>(
        name: impl Into<String>,
        body: impl Fn(Inputs) -> F + Send + Sync + 'static,
    ) -> Self
    where
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let body = move |inputs| -> BoxFuture<'static, _> {
            let running = body(inputs);
            Box::pin(async move { Ok(into_text(serde_json::to_value(running.await?)?)) })
        };
        Self {
            name: name.into(),
            body: Arc::new(body),
        }
    }

    /// The published name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn run(&self, inputs: Inputs) -> BoxFuture<'static, Result<String, ToolError>> {
        (self.body)(inputs)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.name).finish()
    }
}

/// What a step is given: the run's input, and the outputs that were delivered to it.
#[derive(Clone, Debug)]
pub struct Inputs {
    input: Arc<str>,
    shape: Arc<Shape>,
    /// Each with the index of its source.
    outputs: Vec<(usize, Arc<str>)>,
    context: ToolContext,
}

impl Inputs {
    pub(crate) fn new(
        input: Arc<str>,
        shape: Arc<Shape>,
        outputs: Vec<(usize, Arc<str>)>,
        context: ToolContext,
    ) -> Self {
        Self {
            input,
            shape,
            outputs,
            context,
        }
    }

    /// The text that the run started from.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The delivered outputs with their sources' published names, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.outputs
            .iter()
            .map(|(source, text)| (self.shape.nodes[*source].name.as_str(), &**text))
    }

    /// The output of `source`, if it delivered one.
    pub fn get(&self, source: &str) -> Option<&str> {
        self.iter()
            .find_map(|(name, text)| (name == source).then_some(text))
    }

    /// The output of `source`, decoded.
    ///
    /// # Errors
    /// If it delivered none, or that is not a `T`.
    pub fn output<T: DeserializeOwned>(&self, source: &str) -> Result<T, Error> {
        let known = || self.iter().map(|(name, _)| name.to_owned()).collect();
        let missing = || ErrorKind::UnknownName {
            name: source.to_owned(),
            known: known(),
        };
        output::decode(source, self.get(source).ok_or_else(missing)?)
    }

    /// The host's values, the cancellation token and an idempotency key, as a tool has them.
    pub fn context(&self) -> &ToolContext {
        &self.context
    }
}
