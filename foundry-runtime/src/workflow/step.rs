use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Inputs;
use crate::future::BoxFuture;
use crate::session::TaskOutput;
use crate::tool::ToolError;
use crate::trust::{Inert, Trust};
use crate::type_key::TypeKey;

type Body = dyn Fn(Inputs) -> BoxFuture<'static, Result<TaskOutput, ToolError>> + Send + Sync;

/// Plain code that stands in a sequence or graph where an agent can.
#[derive(Clone)]
pub struct Step {
    name: String,
    body: Arc<Body>,
    pub(crate) is_typed: bool,
    reads: Vec<String>,
    pub(crate) needs: Vec<TypeKey>,
    pub(crate) trust: Trust,
    pub(crate) ignores_input: bool,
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
            Box::pin(async move { Ok(TaskOutput::of(serde_json::to_value(running.await?)?)) })
        };
        Self {
            name: name.into(),
            body: Arc::new(body),
            is_typed: false,
            reads: Vec::new(),
            needs: Vec::new(),
            trust: Trust::default(),
            ignores_input: false,
        }
    }

    /// As [`new`](Self::new), for a value that must arrive as it left. A string is then never read
    /// as JSON, so `None` and `Some("null")` stay distinct.
    pub fn typed<R, F>(
        name: impl Into<String>,
        body: impl Fn(Inputs) -> F + Send + Sync + 'static,
    ) -> Self
    where
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self {
            is_typed: true,
            ..Self::new(name, body)
        }
    }

    /// Lets it [read](Inputs::read) the output of `node`, which may be anywhere upstream.
    #[must_use]
    pub fn reads(mut self, node: impl Into<String>) -> Self {
        self.reads.push(node.into());
        self
    }

    /// Has a run that was not [given](crate::Run::value) a `T` refused before it starts.
    #[must_use]
    pub fn needs<T: Send + Sync + 'static>(mut self) -> Self {
        self.needs.push(TypeKey::of::<T>());
        self
    }

    /// Lets nothing but a `T` leave it, so that whatever untrusted text it has read stops there. An
    /// output that is not a `T` fails the step.
    #[must_use]
    pub fn quarantine<T: Inert + DeserializeOwned>(mut self) -> Self {
        (self.trust, self.is_typed) = (self.trust.quarantined::<T>(), true);
        self
    }

    /// Says that its output may hold text that an outsider wrote.
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        self.trust.is_untrusted = true;
        self
    }

    /// Says that the input of a run that starts with it may hold text that an outsider wrote.
    #[must_use]
    pub fn untrusted_input(mut self) -> Self {
        self.trust.has_untrusted_input = true;
        self
    }

    /// Says that it reads neither the run's input nor the session, so untrusted text there does not
    /// reach its output.
    #[must_use]
    pub fn ignores_input(mut self) -> Self {
        self.ignores_input = true;
        self
    }

    /// The published name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn read_names(&self) -> &[String] {
        &self.reads
    }

    pub(crate) fn run(&self, inputs: Inputs) -> BoxFuture<'static, Result<TaskOutput, ToolError>> {
        (self.body)(inputs)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.name).finish()
    }
}
