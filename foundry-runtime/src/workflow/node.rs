use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Plan, Step, Workflow};
use crate::agent::Agent;
use crate::error::Error;
use crate::machine::NodeKind;
use crate::session::TaskOutput;
use crate::trust::Trust;

/// A member of a sequence or graph: an [`Agent`], a [`Step`], a [`Reducer`] or a [`Workflow`].
#[derive(Clone, Debug)]
pub struct Node {
    pub(crate) body: Body,
    pub(crate) sees: Option<Sees>,
}

impl Node {
    /// Shows an agent or a workflow this, in place of the input and the outputs delivered to it.
    /// It still sees its item, and a loop's feedback.
    #[must_use]
    pub fn sees(self, sees: Sees) -> Self {
        Self {
            sees: Some(sees),
            ..self
        }
    }
}

/// What a [`Node`] is shown: perhaps the run's input, and then outputs from anywhere upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Sees {
    pub(crate) input: bool,
    pub(crate) nodes: Vec<String>,
}

impl Sees {
    /// The run's input, and the runs before it in the session.
    pub fn input() -> Self {
        Self {
            input: true,
            ..Self::nothing()
        }
    }

    /// Neither the input nor any earlier run.
    pub fn nothing() -> Self {
        Self {
            input: false,
            nodes: Vec::new(),
        }
    }

    /// Adds the output of the node with this published name. It is left out if that has not finished.
    pub fn node(mut self, name: impl Into<String>) -> Self {
        self.nodes.push(name.into());
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Agent(Agent),
    Step(Step),
    Reducer(Reducer),
    Workflow(Nested),
}

/// A workflow in a node's place.
#[derive(Clone, Debug)]
pub(crate) struct Nested {
    pub(crate) name: String,
    pub(crate) plan: Arc<Plan>,
    /// Whether an answer is of the node's type, if it has one.
    pub(crate) check: Option<Check>,
}

/// Takes the node's name and its output.
type Check = fn(&str, &TaskOutput) -> Result<(), Error>;

impl Body {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Agent(agent) => agent.name(),
            Self::Step(step) => step.name(),
            Self::Reducer(reducer) => &reducer.name,
            Self::Workflow(nested) => &nested.name,
        }
    }

    pub(crate) fn kind(&self) -> NodeKind {
        match self {
            Self::Agent(_) => NodeKind::Agent,
            Self::Step(_) | Self::Workflow(_) => NodeKind::Step,
            Self::Reducer(_) => NodeKind::Reducer,
        }
    }

    pub(crate) fn trust(&self) -> Trust {
        match self {
            Self::Agent(agent) => agent.definition().trust,
            Self::Step(step) => step.trust,
            Self::Reducer(_) => Trust::default(),
            Self::Workflow(nested) => Trust {
                has_untrusted_input: nested.plan.nodes[0].body.trust().has_untrusted_input,
                ..Trust::default()
            },
        }
    }

    /// Whether its output is a value of a declared type, and not just text.
    pub(crate) fn is_typed(&self) -> bool {
        match self {
            Self::Agent(agent) => agent.output_schema().is_some(),
            Self::Step(step) => step.is_typed,
            Self::Reducer(_) => false,
            Self::Workflow(nested) => nested.check.is_some(),
        }
    }
}

type Reduce = dyn Fn(&[String]) -> String + Send + Sync;

/// A pure function that merges the outputs delivered to it, which come sorted by source.
#[derive(Clone)]
pub struct Reducer {
    name: String,
    reduce: Arc<Reduce>,
}

impl Reducer {
    /// A reducer with this published name.
    pub fn new(
        name: impl Into<String>,
        reduce: impl Fn(&[String]) -> String + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            reduce: Arc::new(reduce),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn reduce(&self, outputs: &[String]) -> String {
        (self.reduce)(outputs)
    }
}

impl fmt::Debug for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reducer").field(&self.name).finish()
    }
}

impl From<Body> for Node {
    fn from(body: Body) -> Self {
        Self { body, sees: None }
    }
}

impl From<Agent> for Node {
    fn from(agent: Agent) -> Self {
        Body::Agent(agent).into()
    }
}

impl From<&Agent> for Node {
    fn from(agent: &Agent) -> Self {
        agent.clone().into()
    }
}

impl From<Step> for Node {
    fn from(step: Step) -> Self {
        Body::Step(step).into()
    }
}

impl From<Reducer> for Node {
    fn from(reducer: Reducer) -> Self {
        Body::Reducer(reducer).into()
    }
}

/// The workflow runs under its own name, on what an agent in its place would be given.
impl From<Workflow> for Node {
    fn from(workflow: Workflow) -> Self {
        workflow.as_node(workflow.name())
    }
}

impl Workflow {
    /// This workflow as a member of a sequence or graph, with the published name `name`. It is given
    /// what an agent in its place would be, and its answer is the member's output.
    pub fn as_node(&self, name: impl Into<String>) -> Node {
        self.nest(name.into(), None)
    }

    /// As [`as_node`](Self::as_node). An answer that is not a `T` fails the member.
    pub fn as_typed_node<T: DeserializeOwned>(&self, name: impl Into<String>) -> Node {
        let check: Check = |name, answer| answer.decode::<T>(name).map(drop);
        self.nest(name.into(), Some(check))
    }

    fn nest(&self, name: String, check: Option<Check>) -> Node {
        let plan = Arc::clone(&self.0);
        Body::Workflow(Nested { name, plan, check }).into()
    }
}
