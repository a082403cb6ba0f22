//! What a step is given.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, ErrorKind};
use crate::machine::Shape;
use crate::message::{File, Message};
use crate::session::{DeclaredNode, TaskOutput};
use crate::tool::ToolContext;

/// The output of a node upstream, as a step's parameter: that node's `output`, or else a `String`.
pub struct OutputOf<N: DeclaredNode>(N::Output);

impl<N: DeclaredNode> OutputOf<N> {
    /// Wraps a value, to call a step with in a test.
    pub fn new(output: N::Output) -> Self {
        Self(output)
    }

    /// The output itself.
    pub fn into_inner(self) -> N::Output {
        self.0
    }
}

impl<N: DeclaredNode> Deref for OutputOf<N> {
    type Target = N::Output;

    fn deref(&self) -> &N::Output {
        &self.0
    }
}

impl<N: DeclaredNode<Output: Clone>> Clone for OutputOf<N> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<N: DeclaredNode<Output: fmt::Debug>> fmt::Debug for OutputOf<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<N: DeclaredNode<Output: fmt::Display>> fmt::Display for OutputOf<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The item of a list that a step runs for, as its parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item<T>(pub T);

impl<T> Item<T> {
    /// The item itself.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Item<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Display> fmt::Display for Item<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A run's input, as all its steps share it.
#[derive(Debug)]
pub(crate) struct RunInput {
    pub(crate) text: String,
    messages: Vec<Message>,
}

impl RunInput {
    pub(crate) fn new(messages: Vec<Message>) -> Self {
        let texts: Vec<_> = messages.iter().map(Message::text).collect();
        let text = texts.join("\n\n");
        Self { text, messages }
    }
}

/// What a step is given: the run's input, and the outputs that were delivered to it.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub(crate) input: Arc<RunInput>,
    pub(crate) shape: Arc<Shape>,
    /// Each with the index of its source.
    pub(crate) outputs: Vec<(usize, TaskOutput)>,
    /// The nodes that the step reads, each with its output if it had finished.
    pub(crate) reads: Vec<(String, Option<TaskOutput>)>,
    pub(crate) item: Option<Arc<Value>>,
    pub(crate) context: ToolContext,
}

impl Inputs {
    /// The text that the run started from.
    pub fn input(&self) -> &str {
        &self.input.text
    }

    /// The messages that the run started from, with their images and files.
    pub fn messages(&self) -> &[Message] {
        &self.input.messages
    }

    /// The files in those messages.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.messages().iter().flat_map(Message::files)
    }

    /// The delivered outputs with their sources' published names, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.delivered().map(|(name, output)| (name, &*output.text))
    }

    fn delivered(&self) -> impl Iterator<Item = (&str, &TaskOutput)> + Clone {
        let name = |source: &usize| self.shape.nodes[*source].name.as_str();
        let outputs = self.outputs.iter();
        outputs.map(move |(source, output)| (name(source), output))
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
        named(source, self.delivered())?.decode(source)
    }

    /// The output of a node that the step [reads](super::Step::reads), if that had finished when the
    /// step first started. That of a node which ran for each item is a `Vec`.
    ///
    /// # Errors
    /// If the step does not read `node`, or the output is not a `T`.
    pub fn read<T: DeserializeOwned>(&self, node: &str) -> Result<Option<T>, Error> {
        let output = self.read_output(node)?;
        output.map(|output| output.decode(node)).transpose()
    }

    /// As [`read`](Self::read), for a declared node.
    ///
    /// # Errors
    /// As `read`.
    pub fn output_of<N: DeclaredNode>(&self) -> Result<Option<OutputOf<N>>, Error> {
        Ok(self.read(N::NODE)?.map(OutputOf))
    }

    /// As [`read`](Self::read), for a declared node that ran for each item.
    ///
    /// # Errors
    /// As `read`.
    pub fn outputs_of<N: DeclaredNode>(&self) -> Result<Option<Vec<OutputOf<N>>>, Error> {
        let outputs = self.read_output(N::NODE)?.map(TaskOutput::decode_each::<N>);
        let wrap = |outputs: Vec<_>| outputs.into_iter().map(OutputOf).collect();
        Ok(outputs.transpose()?.map(wrap))
    }

    fn read_output(&self, node: &str) -> Result<Option<&TaskOutput>, Error> {
        let reads = self.reads.iter();
        named(node, reads.map(|(name, output)| (&**name, output.as_ref())))
    }

    /// The item that the step runs for, or that its whole workflow does.
    ///
    /// # Errors
    /// If there is none, or it is not a `T`.
    pub fn item<T: DeserializeOwned>(&self) -> Result<Item<T>, Error> {
        let failed = |cause| {
            let step = self.context.turn().name().to_owned();
            Error::from(ErrorKind::Step { step, cause })
        };
        let item = self.item.as_deref();
        let item = item.ok_or_else(|| failed("no `each` edge gives it an item".to_owned()))?;
        T::deserialize(item)
            .map(Item)
            .map_err(|error| failed(format!("its item is not the expected type: {error}")))
    }

    /// The host's values, the cancellation token and an idempotency key, as a tool has them.
    pub fn context(&self) -> &ToolContext {
        &self.context
    }
}

fn named<'a, T>(name: &str, all: impl Iterator<Item = (&'a str, T)> + Clone) -> Result<T, Error> {
    let found = all.clone().find(|(known, _)| *known == name);
    found.map(|(_, found)| found).ok_or_else(|| {
        let known = all.map(|(known, _)| known.to_owned()).collect();
        let name = name.to_owned();
        ErrorKind::UnknownName { name, known }.into()
    })
}
