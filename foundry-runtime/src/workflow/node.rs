use std::fmt;
use std::sync::Arc;

use super::Step;
use crate::agent::Agent;
use crate::machine::NodeKind;

/// A member of a sequence or graph: an [`Agent`], a [`Step`], a [`Reducer`] or a [`Workflow`].
#[derive(Clone, Debug)]
pub struct Node(pub(crate) Body);

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Agent(Agent),
    Step(Step),
    Reducer(Reducer),
}

impl Body {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Agent(agent) => agent.name(),
            Self::Step(step) => step.name(),
            Self::Reducer(reducer) => &reducer.name,
        }
    }

    pub(crate) fn kind(&self) -> NodeKind {
        match self {
            Self::Agent(_) => NodeKind::Agent,
            Self::Step(_) => NodeKind::Step,
            Self::Reducer(_) => NodeKind::Reducer,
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

impl From<Agent> for Node {
    fn from(agent: Agent) -> Self {
        Self(Body::Agent(agent))
    }
}

impl From<&Agent> for Node {
    fn from(agent: &Agent) -> Self {
        agent.clone().into()
    }
}

impl From<Step> for Node {
    fn from(step: Step) -> Self {
        Self(Body::Step(step))
    }
}

impl From<Reducer> for Node {
    fn from(reducer: Reducer) -> Self {
        Self(Body::Reducer(reducer))
    }
}
