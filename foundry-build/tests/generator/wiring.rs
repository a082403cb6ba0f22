//! One description of a workflow, from which both its declarations and its builder calls are made.
//!
//! Statements are separated by `;`. The first is the kind and the members, as in `graph a b c`, of
//! which the first is the entry. `b: step wait_any` sets up a member, which is otherwise an agent,
//! and `a>b if optional` is an edge or a handoff. A `nested` member is a sequence of two agents,
//! and `nested=v` is the workflow that starts with `graph:v`.

use crate::package::Package;
use foundry_runtime::flow::Sees;
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::topology::{Join, Routing};
use foundry_runtime::{
    Agent, AgentOptions, Edge, Error, Foundry, KeywordTerminationCondition, Node, Reducer,
    Registry, Step, Workflow,
};

pub(crate) const ROUTINGS: [(&str, Routing); 3] = [
    ("first_matching", Routing::FirstMatching),
    ("exclusive_choice", Routing::ExclusiveChoice),
    ("llm_choice", Routing::LlmChoice),
];

/// The words after a member's name or an edge, such as `optional` and `name=x`.
#[derive(Clone, Default)]
pub(crate) struct Words<'a>(Vec<&'a str>);

impl<'a> Words<'a> {
    pub(crate) fn all(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().copied()
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.0.contains(&word)
    }

    /// The values of `key=a,b`.
    pub(crate) fn list(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.value(key)
            .into_iter()
            .flat_map(|list| list.split_terminator(','))
    }

    pub(crate) fn value(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }
}

pub(crate) struct Wiring<'a> {
    pub(crate) kind: &'a str,
    /// `w` unless it is given. A handoff has the name of its entry.
    pub(crate) name: &'a str,
    pub(crate) members: Vec<(&'a str, Words<'a>)>,
    pub(crate) edges: Vec<(&'a str, &'a str, Words<'a>)>,
}

/// The code that a test puts behind the members and the conditions.
pub(crate) trait Behaviour {
    fn client(&self) -> ScriptedClient {
        ScriptedClient::new()
    }

    fn agent(&self, options: AgentOptions, _: &Words<'_>) -> AgentOptions {
        options
    }

    fn made(&self, _: &Agent) {}

    fn nested(&self, member: &str, workflow: &str) -> Workflow {
        panic!("`{member}` stands for `{workflow}`, which this test does not build")
    }

    fn step(&self, name: &str, _: &Words<'_>) -> Step {
        Step::new(name, |_| async { Ok("") })
    }

    fn items(&self, edge: Edge) -> Edge {
        edge.each_in_text(|_| vec![0; 0])
    }

    fn condition(&self, edge: Edge) -> Edge {
        edge.condition(|_| true)
    }
}

impl Behaviour for () {}

impl<'a> Wiring<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        let mut statements = text.split(';').map(str::split_whitespace);
        let mut heading = statements.next().unwrap();
        let kind = heading.next().unwrap();
        let (kind, name) = kind.split_once(':').unwrap_or((kind, "w"));
        let mut wiring = Self {
            kind,
            name,
            members: heading.map(|name| (name, Words::default())).collect(),
            edges: Vec::new(),
        };
        for mut statement in statements {
            let (subject, words) = (statement.next().unwrap(), Words(statement.collect()));
            if let Some((from, to)) = subject.split_once('>') {
                wiring.edges.push((from, to, words));
            } else {
                let mut members = wiring.members.iter_mut();
                members
                    .find(|(name, _)| subject.strip_suffix(':') == Some(name))
                    .unwrap()
                    .1 = words;
            }
        }
        wiring
    }

    pub(crate) fn package(&self) -> Package {
        Package::new(&[("src/lib.rs", &self.source())])
    }

    /// The same workflow, from the run-time builders.
    pub(crate) fn build(&self, behaviour: &impl Behaviour) -> Result<Workflow, Error> {
        let foundry = Foundry::builder(Registry::default());
        let foundry = foundry.chat_client(behaviour.client()).build()?;
        let (mut agents, mut nodes) = (Vec::<Agent>::new(), Vec::<Node>::new());
        for (name, words) in &self.members {
            let name = words.value("name").unwrap_or(name);
            let node = if words.has("step") {
                words
                    .list("reads")
                    .fold(behaviour.step(name, words), Step::reads)
                    .into()
            } else if let Some(inner) = words.value("nested") {
                behaviour.nested(name, inner).as_node(name)
            } else if words.has("nested") {
                let inner = ["Inner0", "Inner1"]
                    .map(|name| foundry.create_agent(AgentOptions::new(name)).unwrap());
                Workflow::sequence("inner", inner)?.as_node(name)
            } else if words.has("reducer") {
                Reducer::new(name, |outputs| outputs.concat()).into()
            } else {
                let mut options = behaviour.agent(AgentOptions::new(name).no_tools(), words);
                if words.has("typed") {
                    options = options.output::<u8>();
                }
                agents.push(foundry.create_agent(options)?);
                behaviour.made(&agents[agents.len() - 1]);
                Node::from(&agents[agents.len() - 1])
            };
            nodes.push(match words.value("sees") {
                Some(_) => {
                    node.sees(
                        words
                            .list("sees")
                            .fold(Sees::nothing(), |sees, name| match name {
                                "input" => Sees::input(),
                                node => sees.node(node),
                            }),
                    )
                }
                None => node,
            });
        }
        let workflow = match self.kind {
            "chat" => Workflow::group_chat(self.name, agents),
            "sequence" => Workflow::sequence(self.name, nodes),
            "graph" => self.graph(nodes, behaviour),
            _ => {
                let agent = |name| {
                    &agents[self
                        .members
                        .iter()
                        .position(|(own, _)| own == name)
                        .unwrap()]
                };
                let handoff = Workflow::handoff(&agents[0]);
                let edges = self.edges.iter();
                edges
                    .fold(handoff, |handoff, (from, to, _)| {
                        handoff.edge(agent(from), agent(to))
                    })
                    .build()
            }
        }?;
        Ok(
            match self.members.iter().any(|(_, words)| words.has("stops")) {
                true => workflow.terminate_when(KeywordTerminationCondition::new("true")),
                false => workflow,
            },
        )
    }

    fn graph(&self, mut nodes: Vec<Node>, behaviour: &impl Behaviour) -> Result<Workflow, Error> {
        let mut graph = Workflow::graph(self.name, nodes.remove(0));
        graph = nodes
            .into_iter()
            .fold(graph, |graph, node| graph.node(node));
        for (name, words) in &self.members {
            for (_, routing) in ROUTINGS.iter().filter(|(word, _)| words.has(word)) {
                graph = graph.routing(*name, *routing);
            }
            if words.has("wait_any") {
                graph = graph.join(*name, Join::WaitAny);
            }
        }
        for (from, to, words) in &self.edges {
            let edge = words.0.iter().fold(Edge::new(*from, *to), |edge, word| {
                match word.split_once('=').unwrap_or((word, "")) {
                    ("if", _) => behaviour.condition(edge),
                    ("when", _) => edge.when("x"),
                    ("otherwise", _) => edge.otherwise(),
                    ("optional", _) => edge.optional(),
                    ("each", _) => behaviour.items(edge),
                    ("repeat", times) => edge.repeat(times.parse().unwrap()),
                    ("max_items", items) => edge.max_items(items.parse().unwrap()),
                    _ => panic!("an edge takes no `{word}`"),
                }
            });
            graph = graph.edge(edge);
        }
        graph.build()
    }
}
