//! Turns a generated call and its parameters into a [`Tool`].

use std::sync::Arc;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::{FromContext, GivenSlot, Instances, Outcome, Parameter};
use crate::future::BoxFuture;
use crate::problem::Problem;
use crate::spec::ToolSpec;
use crate::tool::{Tool, ToolContext, ToolError};

pub type Made<T = Arc<dyn Tool>> = Result<T, Problem>;

/// The instance of a function that takes no `self`.
pub fn no_instance() -> Arc<()> {
    Arc::new(())
}

/// Runs an `async` function that is marked `blocking`, on the thread that it may block.
pub fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Handle::current().block_on(future)
}

pub struct Signature(ToolSpec);

impl Signature {
    pub fn new(name: &str, description: &str, parameters: &[&dyn Parameter]) -> Made<Self> {
        let invalid = |cause| Problem::InvalidDefault {
            tool: name.to_owned(),
            cause,
        };
        Ok(Self(ToolSpec::new(
            name,
            description,
            schema(parameters).map_err(invalid)?,
        )))
    }

    pub fn with_approval(mut self) -> Self {
        self.0.requires_approval = true;
        self
    }

    pub fn labelled(self, label: fn(ToolSpec) -> ToolSpec) -> Self {
        Self(label(self.0))
    }

    pub fn needs<'a, G: FromContext<'a>>(self, _: GivenSlot<G>) -> Self {
        Self(G::declare(self.0))
    }

    /// The instance that the method is called on.
    pub fn instance<S: Send + Sync + 'static>(
        &self,
        instances: &mut Instances,
        default: Option<fn() -> S>,
    ) -> Made<Arc<S>> {
        match &mut instances.described {
            Some(specs) => {
                specs.push(self.0.clone());
                instances.get(None)
            }
            None => instances.get(default),
        }
    }

    pub fn asynchronous<S: Send + Sync + 'static>(
        self,
        this: Arc<S>,
        call: impl for<'a> Fn(&'a S, Value, &'a ToolContext) -> BoxFuture<'a, Outcome>
        + Send
        + Sync
        + 'static,
    ) -> Made {
        Ok(Arc::new(Wrapper {
            spec: self.0,
            this,
            call,
        }))
    }

    pub fn immediate<S: Send + Sync + 'static>(self, this: Arc<S>, call: impl Call<S>) -> Made {
        self.asynchronous(this, move |this, json, context| {
            Box::pin(async move { call(this, json, context) })
        })
    }

    pub fn blocking<S: Send + Sync + 'static>(self, this: Arc<S>, call: impl Call<S>) -> Made {
        self.asynchronous(Arc::new(this), move |this, json, context| {
            let (this, context, span) =
                (Arc::clone(this), context.clone(), tracing::Span::current());
            Box::pin(async move {
                let call = move || span.in_scope(|| call(&this, json, &context));
                match tokio::task::spawn_blocking(call).await {
                    Ok(outcome) => outcome,
                    // The caller catches it, like the panic of any other tool.
                    Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                    Err(error) => Err(ToolError::internal(error)),
                }
            })
        })
    }
}

/// The generated call of a function that is not awaited.
pub trait Call<S>: Fn(&S, Value, &ToolContext) -> Outcome + Copy + Send + Sync + 'static {}

impl<S, F: Fn(&S, Value, &ToolContext) -> Outcome + Copy + Send + Sync + 'static> Call<S> for F {}

/// One generator serves all parameters, so that they share `$defs`.
fn schema(parameters: &[&dyn Parameter]) -> Result<Value, String> {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for parameter in parameters {
        let property = parameter.describe(&mut generator)?;
        required.extend(property.is_required.then_some(property.name));
        properties.insert(property.name.to_owned(), property.schema.to_value());
    }
    let mut schema = json!({ "type": "object", "properties": properties, "required": required });
    let definitions = generator.take_definitions(true);
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    Ok(schema)
}

struct Wrapper<S, F> {
    spec: ToolSpec,
    this: Arc<S>,
    call: F,
}

impl<S, F> Tool for Wrapper<S, F>
where
    S: Send + Sync + 'static,
    F: for<'a> Fn(&'a S, Value, &'a ToolContext) -> BoxFuture<'a, Outcome> + Send + Sync + 'static,
{
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(&'a self, arguments: Value, context: &'a ToolContext) -> BoxFuture<'a, Outcome> {
        (self.call)(&self.this, arguments, context)
    }
}
