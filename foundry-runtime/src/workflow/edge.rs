use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::machine::EdgeShape;
use crate::output;

/// Takes the source's name and its output.
type Condition = dyn Fn(&str, &str) -> Result<bool, Error> + Send + Sync;

/// An edge of a graph, between two published names.
#[derive(Clone, Debug)]
#[must_use]
pub struct Edge {
    pub(super) from: String,
    pub(super) to: String,
    pub(super) shape: EdgeShape,
    pub(super) route: Route,
}

/// What decides whether an edge is taken.
#[derive(Clone, Default)]
pub(crate) struct Route {
    pub(crate) condition: Option<Arc<Condition>>,
    pub(crate) when: String,
}

impl Edge {
    /// An edge that is required and always passes.
    pub fn new(from: impl Into<String>, to: impl Into<String>) -> Self {
        Self {
            from: from.into(),
            to: to.into(),
            shape: EdgeShape::default(),
            route: Route::default(),
        }
    }

    /// Passes only if `test` accepts the source's output.
    pub fn condition(mut self, test: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.route.condition = Some(Arc::new(move |_, text| Ok(test(text))));
        self
    }

    /// Passes only if `test` accepts the source's output, decoded. One that is not a `T` fails the
    /// source.
    pub fn output_condition<T: DeserializeOwned>(
        mut self,
        test: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Self {
        let decoding = move |name: &str, text: &str| Ok(test(&output::decode(name, text)?));
        self.route.condition = Some(Arc::new(decoding));
        self
    }

    /// Tells an `llm_choice` when to take it. Without this it reads the target's description.
    pub fn when(mut self, when: impl Into<String>) -> Self {
        self.route.when = when.into();
        self.shape
            .label
            .get_or_insert_with(|| self.route.when.clone());
        self
    }

    /// Names it in events.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.shape.label = Some(label.into());
        self
    }

    /// Takes it when no other edge is taken.
    pub fn otherwise(mut self) -> Self {
        self.shape.otherwise = true;
        self.shape
            .label
            .get_or_insert_with(|| "otherwise".to_owned());
        self
    }

    /// Lets the run go on if the target fails, unless a required edge reached it too.
    pub fn optional(mut self) -> Self {
        self.shape.optional = true;
        self
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditional = self.condition.is_some();
        f.debug_struct("Route")
            .field("conditional", &conditional)
            .field("when", &self.when)
            .finish()
    }
}
