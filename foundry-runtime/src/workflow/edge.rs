use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind};
use crate::limits::MAX_ITEMS;
use crate::machine::EdgeShape;
use crate::message::Message;
use crate::session::record::List;
use crate::session::{TaskOutput, decode_output};

/// Takes the source's name, its output, and whether that is known to be a string.
type Condition = dyn Fn(&str, &str, bool) -> Result<bool, Error> + Send + Sync;

/// Takes the source's name and its output.
type MakeList = dyn Fn(&str, &TaskOutput) -> Result<List, Error> + Send + Sync;

/// An edge of a graph, between two published names.
#[derive(Clone, Debug)]
#[must_use]
pub struct Edge {
    pub(crate) from: String,
    pub(crate) to: String,
    pub(crate) shape: EdgeShape,
    pub(super) route: Route,
}

/// What decides whether an edge is taken, and what it carries.
#[derive(Clone, Default)]
pub(crate) struct Route {
    pub(crate) condition: Option<Arc<Condition>>,
    pub(crate) when: String,
    pub(crate) each: Option<Arc<MakeList>>,
    pub(crate) max_items: Option<usize>,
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
        self.route.condition = Some(Arc::new(move |_, text, _| Ok(test(text))));
        self
    }

    /// Passes only if `test` accepts the source's output, decoded. One that is not a `T` fails the
    /// source.
    pub fn output_condition<T: DeserializeOwned>(
        mut self,
        test: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Self {
        let decoding = move |name: &str, text: &str, is_string| {
            Ok(test(&decode_output(name, text, is_string)?))
        };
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

    /// Makes it lead back, to its own source or a node upstream, at most `times` each time that the
    /// loop is entered. A node that takes it takes no other edge.
    pub fn repeat(mut self, times: u32) -> Self {
        self.shape.repeat = Some(times);
        self
    }

    /// Runs the target once for each item that `list` makes of the source's output, decoded. The
    /// target's output is then an array. An [`optional`](Self::optional) edge leaves failed items out.
    pub fn each<O: DeserializeOwned, T: Serialize + 'static>(
        self,
        list: impl Fn(&O) -> Vec<T> + Send + Sync + 'static,
    ) -> Self {
        self.listing(move |name, output| to_list(name, list(&output.decode(name)?)))
    }

    /// As [`each`](Self::each), for a source whose output is plain text.
    pub fn each_in_text<T: Serialize + 'static>(
        self,
        list: impl Fn(&str) -> Vec<T> + Send + Sync + 'static,
    ) -> Self {
        self.listing(move |name, output| to_list(name, list(&output.text)))
    }

    fn listing(
        mut self,
        list: impl Fn(&str, &TaskOutput) -> Result<List, Error> + Send + Sync + 'static,
    ) -> Self {
        self.route.each = Some(Arc::new(list));
        self.shape.each = Some(self.route.max_items.unwrap_or(MAX_ITEMS));
        self
    }

    /// The most items of [`each`](Self::each): 256 unless set. More fail the target before any starts.
    pub fn max_items(mut self, items: usize) -> Self {
        self.route.max_items = Some(items);
        self.shape.each = self.shape.each.map(|_| items);
        self
    }
}

fn to_list<T: Serialize + 'static>(source: &str, items: Vec<T>) -> Result<List, Error> {
    let items = items
        .iter()
        .map(|item| serde_json::to_value(item).map(Arc::new));
    let items = items
        .collect::<Result<_, _>>()
        .map_err(|error| ErrorKind::Output {
            name: source.to_owned(),
            cause: format!("an item made of it cannot be written as JSON: {error}"),
        })?;
    let of_messages = TypeId::of::<T>() == TypeId::of::<Message>();
    Ok(List { items, of_messages })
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
