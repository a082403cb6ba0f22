use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Tool, ToolContext, ToolError};
use crate::future::BoxFuture;
use crate::spec::{ToolSpec, schema_of};

type Body =
    dyn Fn(Value, ToolContext) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;

/// A tool made from a closure at run time.
///
/// ```
/// # use foundry_runtime::FunctionTool;
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Sum {
///     /// The numbers to add.
///     numbers: Vec<f64>,
/// }
///
/// let tool = FunctionTool::new("add", "Adds numbers.", |sum: Sum, _context| async move {
///     Ok(sum.numbers.iter().sum::<f64>())
/// });
/// ```
pub struct FunctionTool {
    pub(crate) spec: ToolSpec,
    body: Box<Body>,
}

impl FunctionTool {
    /// A tool whose parameters are the fields of `A`. With a [`Value`] it takes any object.
    pub fn new<A, R, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        body: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let mut parameters = schema_of::<A>();
        if let Some(keywords) = parameters.as_object_mut() {
            keywords.entry("type").or_insert(json!("object"));
            keywords.entry("properties").or_insert(json!({}));
        }
        Self::from_spec(ToolSpec::new(name, description, parameters), body)
    }

    /// A tool with a schema that is only known at run time.
    pub fn from_spec<A, R, F>(
        spec: ToolSpec,
        body: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let body = move |arguments, context| -> BoxFuture<'static, _> {
            let running = decode(arguments).map(|arguments| body(arguments, context));
            Box::pin(async move { Ok(serde_json::to_value(running?.await?)?) })
        };
        Self {
            spec,
            body: Box::new(body),
        }
    }

    /// Makes each call wait for the host's approval.
    #[must_use]
    pub fn requires_approval(mut self) -> Self {
        self.spec.requires_approval = true;
        self
    }

    /// As [`ToolSpec::editable`].
    #[must_use]
    pub fn editable(mut self, parameters: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec = self.spec.editable(parameters);
        self
    }

    /// As [`ToolSpec::untrusted`].
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        self.spec = self.spec.untrusted();
        self
    }

    /// As [`ToolSpec::harmless`].
    #[must_use]
    pub fn harmless(mut self) -> Self {
        self.spec = self.spec.harmless();
        self
    }

    /// As [`ToolSpec::approval_if_untrusted`].
    #[must_use]
    pub fn approval_if_untrusted(mut self) -> Self {
        self.spec = self.spec.approval_if_untrusted();
        self
    }

    /// As [`ToolSpec::needs`]. The tool reads the value with [`ToolContext::given`].
    #[must_use]
    pub fn needs<T: Send + Sync + 'static>(mut self) -> Self {
        self.spec = self.spec.needs::<T>();
        self
    }
}

fn decode<A: DeserializeOwned>(arguments: Value) -> Result<A, ToolError> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        ToolError::invalid_call(match error.path().iter().next() {
            Some(_) => format!(
                "The parameter `{}` is invalid: {}.",
                error.path(),
                error.inner()
            ),
            None => format!("The arguments are invalid: {}.", error.inner()),
        })
    })
}

impl Tool for FunctionTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<Value, ToolError>> {
        (self.body)(arguments, context.clone())
    }
}

impl fmt::Debug for FunctionTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FunctionTool")
            .field("spec", &self.spec)
            .finish_non_exhaustive()
    }
}
