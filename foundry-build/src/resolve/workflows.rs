//! Gathers what the attributes of many types add up to: workflows, and each agent's tools.

use crate::digest::{HashMap, HashSet};
use crate::model::{FunctionKind, Keyword as _, Membership, Model, Name, Type, TypeId};
use crate::model::{Workflow, WorkflowKind};
use std::collections::BTreeMap;

pub(super) fn assemble(model: &mut Model) {
    let types = &model.types;
    let (mut workflows, webs) = super::handoffs::workflows(types);
    workflows.extend(ordered(types, WorkflowKind::GroupChat, |ty| {
        &ty.marks.chats
    }));
    workflows.extend(ordered(types, WorkflowKind::Sequence, |ty| {
        &ty.marks.sequences
    }));
    workflows.extend(graphs(types));
    (model.workflows, model.webs) = (workflows, webs);
    fill_scopes(model);
    find_nested(model);
    find_outer_items(model);
}

fn find_outer_items(
    Model {
        types, workflows, ..
    }: &mut Model,
) {
    for workflow in workflows.iter().filter(|w| w.kind != WorkflowKind::Handoff) {
        let edges = workflow
            .members
            .iter()
            .flat_map(|id| types[*id].edges_in(&workflow.name.text));
        let lists =
            edges.filter(|edge| edge.each.is_some() && workflow.kind == WorkflowKind::Graph);
        let mapped: HashSet<_> = lists.filter_map(|edge| edge.target.declared()).collect();
        for id in &workflow.members {
            if let Some(step) = &mut types[*id].step {
                step.takes_outer_item |= !step.items.is_empty() && !mapped.contains(id);
            }
        }
    }
}

fn find_nested(
    Model {
        types, workflows, ..
    }: &mut Model,
) {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
    for (index, workflow) in workflows.iter().enumerate() {
        by_name.entry(&workflow.name.text).or_default().push(index);
    }
    for nested in types.iter_mut().filter_map(|ty| ty.nested.as_mut()) {
        nested.candidates = by_name.get(&nested.name.text).cloned().unwrap_or_default();
    }
}

pub(super) fn workflow(
    kind: WorkflowKind,
    name: Name,
    base: &str,
    members: Vec<TypeId>,
) -> Workflow {
    let stem = format!("{}_{}", snake_case(base), kind.word())
        .trim_start_matches('_')
        .to_owned();
    Workflow {
        kind,
        name,
        stem,
        members,
        unreachable: Vec::new(),
        web: None,
    }
}

/// `start` and all that it leads to, breadth first.
fn reachable(start: TypeId, next: impl Fn(TypeId) -> Vec<TypeId>) -> Vec<TypeId> {
    let (mut found, mut seen) = (vec![start], HashSet::from_iter([start]));
    let mut index = 0;
    while let Some(id) = found.get(index) {
        found.extend(next(*id).into_iter().filter(|id| seen.insert(*id)));
        index += 1;
    }
    found
}

fn ordered(
    types: &[Type],
    kind: WorkflowKind,
    of: impl Fn(&Type) -> &Vec<Membership>,
) -> Vec<Workflow> {
    let mut by_name: BTreeMap<&str, Vec<(TypeId, &Membership)>> = BTreeMap::new();
    for (id, ty) in types.iter().enumerate() {
        for membership in of(ty) {
            let members = by_name.entry(&membership.workflow.text).or_default();
            if members.last().is_none_or(|(last, _)| *last != id) {
                members.push((id, membership));
            }
        }
    }
    let workflows = by_name.into_iter().map(|(text, mut members)| {
        let name = members[0].1.workflow.clone();
        members.sort_by_key(|(id, membership)| {
            (
                membership.order.as_ref().map_or(0, |(order, _)| *order),
                &types[*id].name.text,
            )
        });
        workflow(
            kind,
            name,
            text,
            members.into_iter().map(|(id, _)| id).collect(),
        )
    });
    workflows.collect()
}

fn graphs(types: &[Type]) -> Vec<Workflow> {
    let mut by_name: BTreeMap<&str, (&Name, Vec<TypeId>)> = BTreeMap::new();
    for (id, Type { marks, .. }) in types.iter().enumerate() {
        let mentions = (marks.entries.iter().map(|entry| (&entry.graph, None)))
            .chain(
                marks
                    .edges
                    .iter()
                    .map(|edge| (&edge.graph, edge.target.declared())),
            )
            .chain(marks.nodes.iter().map(|node| (&node.graph, None)))
            .chain(marks.reducers.iter().map(|reducer| (&reducer.graph, None)));
        for (graph, target) in mentions {
            let (first, nodes) = by_name.entry(&graph.text).or_insert((graph, Vec::new()));
            if graph.place < first.place {
                *first = graph;
            }
            nodes.extend([id].into_iter().chain(target));
        }
    }
    let graphs = by_name.into_iter().map(|(text, (name, mut nodes))| {
        nodes.sort_unstable();
        nodes.dedup();
        let is_entry = |id: &&TypeId| {
            types[**id]
                .marks
                .entries
                .iter()
                .any(|entry| entry.graph.text == text)
        };
        let targets = |id: TypeId| {
            types[id]
                .edges_in(text)
                .filter_map(|edge| edge.target.declared())
                .collect()
        };
        let members = nodes
            .iter()
            .find(is_entry)
            .map(|entry| reachable(*entry, targets))
            .unwrap_or_default();
        let reached: HashSet<_> = members.iter().copied().collect();
        nodes.retain(|id| !reached.contains(id));
        Workflow {
            unreachable: nodes,
            ..workflow(WorkflowKind::Graph, name.clone(), text, members)
        }
    });
    graphs.collect()
}

fn fill_scopes(
    Model {
        types, functions, ..
    }: &mut Model,
) {
    let mut by_owner: HashMap<_, Vec<_>> = HashMap::default();
    let mut by_group: HashMap<_, Vec<_>> = HashMap::default();
    for (id, function) in functions
        .iter()
        .enumerate()
        .filter(|(_, f)| f.kind == FunctionKind::Agent)
    {
        by_owner.entry(function.owner).or_default().push(id);
        function
            .groups
            .iter()
            .for_each(|group| by_group.entry(&group.text).or_default().push(id));
    }
    for scope in types
        .iter_mut()
        .filter_map(|ty| ty.agent.as_mut()?.scope.as_mut())
    {
        let owned = scope
            .types
            .iter()
            .filter_map(|ty| by_owner.get(&Some(ty.declared()?)));
        let grouped = scope
            .groups
            .iter()
            .filter_map(|group| by_group.get(&group.text));
        scope.tools.extend(owned.chain(grouped).flatten());
        scope.tools.extend(
            scope
                .functions
                .iter()
                .filter_map(|function| function.declared()),
        );
        scope.tools.sort_unstable();
        scope.tools.dedup();
    }
}

/// `HTTPTriageAgent` gives `http_triage_agent`, and `Code review!` gives `code_review`.
fn snake_case(name: &str) -> String {
    let continues_identifier = |c: char| {
        c.is_ascii_alphanumeric()
            || c.is_alphabetic() && syn::parse_str::<syn::Ident>(&format!("a{c}")).is_ok()
    };
    let mut words = Vec::new();
    for part in name
        .split(|c| !continues_identifier(c))
        .filter(|part| !part.is_empty())
    {
        let letters: Vec<_> = part.chars().collect();
        let mut word = String::new();
        for (index, letter) in letters.iter().enumerate() {
            let before_lower = letters
                .get(index + 1)
                .is_some_and(|next| next.is_lowercase());
            if index > 0
                && letter.is_uppercase()
                && (!letters[index - 1].is_uppercase() || before_lower)
            {
                word.push('_');
            }
            word.extend(letter.to_lowercase());
        }
        words.push(word);
    }
    words.join("_")
}
