//! The contract as data, and how it is read from a registry.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::ToolSource;
use crate::foundry::Registry;
use crate::foundry::declarations::{
    AgentDecl, Declarations, FunctionDecl, FunctionKind, NodeBody, TopologyDecl, WorkflowDecl,
};
use crate::foundry::flows::Flows;
use crate::problem::Problem;
use crate::type_key::TypeKey;

pub(super) const FORMAT: u32 = 1;

pub(super) type Tools = BTreeMap<String, ToolContract>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Snapshot {
    pub(super) format: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) agents: BTreeMap<String, AgentContract>,
    /// The agent functions whose names no other has.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) tools: Tools,
    /// Under the names that a model calls them by.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) kernel_functions: Tools,
    /// The members' published names, under the workflow's kind and name.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) workflows: BTreeMap<String, Vec<String>>,
    /// Loops, lists, reads, views, nested workflows and labels, each as a sentence.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) flows: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AgentContract {
    pub(super) description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) tools: BTreeSet<String>,
    /// Its tools whose names another function has too.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) own_tools: Tools,
    /// Tool sets, and the paths of tools and handoff targets, that other crates declare.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) external: BTreeSet<String>,
    /// When to hand off, by target.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) handoffs: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) delegates: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) output: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolContract {
    pub(super) description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) requires_approval: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) labels: BTreeSet<String>,
    pub(super) parameters: Value,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Snapshot {
    pub(super) fn of(registry: Registry) -> Result<Self, Problem> {
        let mut snapshot = Self {
            format: FORMAT,
            ..Self::default()
        };
        let (Some(declared), flows) = (registry.declarations, registry.flows) else {
            return Ok(snapshot);
        };
        let mut functions = Vec::new();
        for function in &declared.functions {
            match function.kind {
                FunctionKind::Agent => functions.push((function, describe(function)?)),
                FunctionKind::Kernel { plugin, .. } => {
                    let name = format!("{plugin}-{}", function.name);
                    snapshot.kernel_functions.insert(name, describe(function)?);
                }
            }
        }
        for (function, tool) in &functions {
            if functions
                .iter()
                .filter(|(other, _)| other.name == function.name)
                .count()
                == 1
            {
                snapshot
                    .tools
                    .insert(function.name.to_owned(), tool.clone());
            }
        }
        for agent in &declared.agents {
            let mut contract = snapshot.agent(agent, &functions, &declared);
            for &delegate in flows.delegates_of(agent.key) {
                let name = super::flows::name_of(delegate, &declared, &flows);
                contract.delegates.insert(name.to_owned());
            }
            snapshot.agents.insert(agent.options.name.clone(), contract);
        }
        let workflows = declared
            .workflows
            .iter()
            .map(|w| workflow(w, &declared, &flows));
        snapshot.workflows = workflows.collect();
        snapshot.flows = super::flows::sentences(&declared, &flows);
        Ok(snapshot)
    }

    /// What `agent` is offered, by name.
    pub(super) fn tools_of(&self, agent: &AgentContract) -> Tools {
        let shared = agent
            .tools
            .iter()
            .filter_map(|name| self.tools.get_key_value(name));
        let all = shared.chain(&agent.own_tools);
        all.map(|(name, tool)| (name.clone(), tool.clone()))
            .collect()
    }

    fn agent(
        &self,
        AgentDecl {
            options, handoffs, ..
        }: &AgentDecl,
        functions: &[(&FunctionDecl, ToolContract)],
        declared: &Declarations,
    ) -> AgentContract {
        let mut agent = AgentContract {
            description: options.description.clone(),
            output: options
                .output
                .as_ref()
                .map(|output| output.schema.schema.clone()),
            ..AgentContract::default()
        };
        for (function, tool) in functions {
            let sources = options.tools.as_ref();
            if !sources.is_none_or(|all| all.iter().any(|source| offers(source, function))) {
                continue;
            }
            if self.tools.contains_key(function.name) {
                agent.tools.insert(function.name.to_owned());
            } else {
                agent
                    .own_tools
                    .insert(function.name.to_owned(), tool.clone());
            }
        }
        for source in options.tools.iter().flatten() {
            let is_local = functions
                .iter()
                .any(|(function, _)| offers(source, function));
            agent.external.extend(match source {
                ToolSource::External(set) => Some(set.clone()),
                ToolSource::Type(key) | ToolSource::Function(key) if !is_local => {
                    Some(key.name.to_owned())
                }
                _ => None,
            });
        }
        for handoff in handoffs {
            let Some(target) = declared.agents.iter().find(|a| a.key == handoff.target) else {
                agent.external.insert(handoff.target.name.to_owned());
                continue;
            };
            let when = handoff.when.unwrap_or(&target.options.description);
            agent
                .handoffs
                .insert(target.options.name.clone(), when.to_owned());
        }
        agent
    }
}

fn describe(function: &FunctionDecl) -> Result<ToolContract, Problem> {
    let spec = function.spec()?;
    Ok(ToolContract {
        labels: super::flows::tool_labels(&spec),
        description: spec.description,
        requires_approval: spec.requires_approval,
        parameters: spec.parameters,
    })
}

fn offers(source: &ToolSource, function: &FunctionDecl) -> bool {
    match source {
        ToolSource::Type(key) | ToolSource::Function(key) => {
            function.key == *key || function.owner == Some(*key)
        }
        ToolSource::Group(group) => function.groups.contains(&group.as_str()),
        ToolSource::External(_) | ToolSource::Tool(_) => false,
    }
}

fn workflow(
    workflow: &WorkflowDecl,
    declared: &Declarations,
    flows: &Flows,
) -> (String, Vec<String>) {
    let name_of = |key: &TypeKey| super::flows::name_of(*key, declared, flows).to_owned();
    let (kind, members) = match &workflow.topology {
        TopologyDecl::Handoff { entry } => ("handoff", vec![name_of(entry)]),
        TopologyDecl::GroupChat { members } => {
            ("group chat", members.iter().map(name_of).collect())
        }
        TopologyDecl::Sequence { members } => ("sequence", members.iter().map(name_of).collect()),
        TopologyDecl::Graph { nodes, .. } => {
            // The order in which nodes are declared means nothing.
            let names = nodes.iter().map(|node| match &node.body {
                NodeBody::Member(key) => name_of(key),
                NodeBody::Reducer(reducer) => reducer.name().to_owned(),
            });
            ("graph", Vec::from_iter(names.collect::<BTreeSet<_>>()))
        }
    };
    (format!("{kind} {}", workflow.name), members)
}
