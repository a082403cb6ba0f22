mod warning;

use serde::{Deserialize, Serialize};

pub use warning::Warning;

use crate::names;

/// One reason why an agent, a workflow or a [`Foundry`](crate::Foundry) cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Problem {
    /// This tool type or step type has no instance.
    #[error("`{0}` has no `Default`, so pass an instance of it to `.provide(…)`")]
    MissingInstance(String),
    /// A parameter's `default` literal is not a value of its type.
    #[error("in tool `{tool}`, {cause}")]
    InvalidDefault {
        /// The tool.
        tool: String,
        /// Which parameter, and why it does not fit.
        cause: String,
    },
    /// No default client is set.
    #[error("no model is set; call `.chat_client(…)`, for instance with `OpenAi::from_env()?`")]
    MissingDefaultClient,
    /// An agent names this client, which is not set.
    #[error("no client is named `{0}`; call `.named_client({0:?}, …)`")]
    MissingClient(String),
    /// An agent names this tool set, which is not bound.
    #[error(
        "no tool set is named `{0}`; call `.external_tools({0:?}, …)`, or add its crate's `.registry(…)`"
    )]
    MissingToolSet(String),
    /// More than one registry or binding has a tool set of this name.
    #[error("more than one tool set is named `{0}`; rename all but one")]
    AmbiguousToolSet(String),
    /// No registry declares this type or function.
    #[error("`{0}` is in no registry; add its crate's with `.registry(…)`")]
    NotRegistered(String),
    /// Two agents, or two members of a workflow, have this name.
    #[error("`{0}` is the name of more than one agent or member; give each its own `name`")]
    DuplicateName(String),
    /// A setting refers to this name, which nothing has.
    #[error("nothing is named `{0}`")]
    UnknownName(String),
    /// Providers refuse this name.
    #[error("the name {0:?} must be {rule}", rule = names::RULE)]
    InvalidName(String),
    /// An agent has two tools of one name.
    #[error("`{agent}` has two tools named `{tool}`; rename one, or narrow the agent's tools")]
    DuplicateTool {
        /// The agent.
        agent: String,
        /// The name.
        tool: String,
    },
    /// A termination condition cannot be made, for this reason.
    #[error("a termination condition is invalid: {0}")]
    InvalidCondition(String),
    /// A workflow has too few members.
    #[error("`{workflow}` needs at least {minimum} members")]
    TooFewMembers {
        /// The workflow.
        workflow: String,
        /// The fewest that it can have.
        minimum: usize,
    },
    /// This reducer is a graph's entry or a member of a sequence.
    #[error("the reducer `{0}` can only stand behind edges in a graph")]
    MisplacedReducer(String),
    /// The edge or handoff from the first name to the second is given twice.
    #[error("the edge from `{0}` to `{1}` is given twice")]
    RepeatedEdge(String, String),
    /// These nodes lead back to the first.
    #[error("the graph has a cycle, {}; to loop, put `repeat` on the edge that leads back", .0.join(" → "))]
    Cycle(Vec<String>),
    /// A node's edges cannot work in its routing mode.
    #[error("the routing of `{node}` cannot work: {reason}")]
    Routing {
        /// The node.
        node: String,
        /// Why not.
        reason: String,
    },
    /// A node sees or reads one that does not come before it.
    #[error("`{node}` sees or reads `{other}`, which is not upstream of it")]
    NotUpstream {
        /// The node that would have the output.
        node: String,
        /// The name that it gives.
        other: String,
    },
    /// An edge breaks a rule of `repeat` or `each`.
    #[error("the edge from `{from}` to `{to}` cannot work: {reason}")]
    LoopOrList {
        /// Its source.
        from: String,
        /// Its target.
        to: String,
        /// Why not.
        reason: String,
    },
    /// This declared agent or workflow is among its own delegates or members.
    #[error("`{0}` contains itself, as a delegate or a nested workflow")]
    SelfContaining(String),
}

impl Problem {
    /// Adds the name among `known` that was probably meant, if this is about a name that nothing has.
    pub(crate) fn among<'a>(self, known: impl IntoIterator<Item = &'a str>) -> Problems {
        let (subject, name) = match &self {
            Self::MissingClient(name) => ("no client", name),
            Self::MissingToolSet(name) => ("no tool set", name),
            Self::UnknownName(name) => ("nothing", name),
            _ => return self.into(),
        };
        let text = names::nearest(name, known)
            .map(|near| format!("{subject} is named `{name}`; did you mean `{near}`?"));
        Problems(vec![(self, text)])
    }
}

/// Collects problems, each once, so that one error can name them all. A problem may come with a
/// better sentence than its own, for which the released variants have no field.
#[derive(Debug, Default)]
pub(crate) struct Problems(pub(crate) Vec<(Problem, Option<String>)>);

impl Problems {
    pub(crate) fn add(&mut self, problems: impl Into<Self>) {
        for (problem, text) in problems.into().0 {
            if self.0.iter().all(|(known, _)| *known != problem) {
                self.0.push((problem, text));
            }
        }
    }

    /// The value, or else `None` with its problems added.
    pub(crate) fn take<T>(&mut self, result: Result<T, impl Into<Self>>) -> Option<T> {
        result.map_err(|problems| self.add(problems)).ok()
    }

    pub(crate) fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![(problem, None)])
    }
}
