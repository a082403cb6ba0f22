//! The rules of `repeat`, `each`, `sees` and `reads`, on a graph without cycles.
//!
//! The machine relies on them. `foundry-build` has the same rules, and its tests compare the two.

use std::collections::{HashMap, HashSet};

use crate::machine::{EdgeShape, NodeKind, Routing, Shape, loops};
use crate::problem::{Problem, Problems};
use crate::workflow::edge::Route;
use crate::workflow::{Body, Plan, PlanNode};

/// An edge's source and target, and what is wrong with it.
type Fault = (usize, usize, &'static str);

pub(super) fn check(plan: &Plan, problems: &mut Problems) {
    let shape = &*plan.shape;
    let mut faults = misfits(plan);
    if faults.is_empty() {
        faults = [lists(shape), loops(shape)].concat();
    }
    if faults.is_empty() {
        sources(plan, problems);
    }
    for (from, to, reason) in faults {
        let [from, to] = [from, to].map(|node| shape.nodes[node].name.clone());
        let reason = reason.to_owned();
        problems.add(Problem::LoopOrList { from, to, reason });
    }
}

/// Every edge, with its source.
fn edges(shape: &Shape) -> impl Iterator<Item = (usize, &EdgeShape)> {
    let nodes = shape.nodes.iter().enumerate();
    nodes.flat_map(|(from, node)| node.edges.iter().map(move |edge| (from, edge)))
}

/// The edges whose settings cannot work anywhere.
fn misfits(plan: &Plan) -> Vec<Fault> {
    let misfit = |edge: &EdgeShape, route: &Route| match (edge.repeat, edge.each, route.max_items) {
        (Some(0), ..) | (.., Some(0)) => Some("its bound is 0"),
        (Some(_), Some(_), _) => Some("it has both `each` and `repeat`"),
        (Some(_), ..) if edge.optional => Some("a `repeat` edge cannot be optional"),
        (_, None, Some(_)) => Some("it has `max_items` without `each`"),
        _ => None,
    };
    let mut faults = Vec::new();
    for (from, (wiring, node)) in plan.shape.nodes.iter().zip(&plan.nodes).enumerate() {
        for (edge, route) in wiring.edges.iter().zip(&node.routes) {
            faults.extend(misfit(edge, route).map(|reason| (from, edge.target, reason)));
        }
    }
    faults.extend(after_lists(plan));
    faults
}

/// For each node that runs for each item, the source of its list.
fn mapped(shape: &Shape) -> HashMap<usize, usize> {
    let lists = edges(shape).filter(|(_, edge)| edge.each.is_some());
    lists.map(|(from, edge)| (edge.target, from)).collect()
}

fn after_lists(plan: &Plan) -> Vec<Fault> {
    let mut faults = Vec::new();
    for from in mapped(&plan.shape).into_keys() {
        let wiring = &plan.shape.nodes[from];
        for (edge, route) in wiring.edges.iter().zip(&plan.nodes[from].routes) {
            let decides = route.condition.is_some() || wiring.routing == Routing::LlmChoice;
            if decides || edge.each.is_some() || edge.repeat.is_some() {
                let reason = "its source runs for each item, so it takes no condition, `llm_choice`, `each` or `repeat`";
                faults.push((from, edge.target, reason));
            }
        }
    }
    faults.sort_unstable();
    faults
}

fn lists(shape: &Shape) -> Vec<Fault> {
    let mapped = mapped(shape);
    let faults = edges(shape).filter_map(|(from, edge)| {
        let reason = if *mapped.get(&edge.target)? != from {
            "its target runs for each item of another edge"
        } else if shape.nodes[edge.target].kind == NodeKind::Reducer {
            "a reducer cannot run for each item"
        } else {
            return None;
        };
        Some((from, edge.target, reason))
    });
    faults.collect()
}

fn loops(shape: &Shape) -> Vec<Fault> {
    let mut faults = Vec::new();
    for body in loops::bodies(shape) {
        for (from, edge) in edges(shape) {
            let reason = match (edge.target == body.target, edge.repeat.is_some()) {
                _ if body.contains(from) || !body.contains(edge.target) => continue,
                (true, false) => continue,
                (true, true) => "it has `repeat`, but its target is not upstream",
                (false, true) => "its loop overlaps another without lying inside it",
                (false, false) => "it enters a loop elsewhere than at the loop's target",
            };
            faults.push((from, edge.target, reason));
        }
    }
    faults
}

fn named(node: &PlanNode) -> impl Iterator<Item = &String> {
    let reads = match &node.body {
        Body::Step(step) => step.read_names(),
        _ => &[],
    };
    node.sees.iter().flat_map(|sees| &sees.nodes).chain(reads)
}

fn sources(plan: &Plan, problems: &mut Problems) {
    let shape = &*plan.shape;
    if plan.nodes.iter().all(|node| named(node).next().is_none()) {
        return;
    }
    let mut before = vec![Vec::new(); shape.nodes.len()];
    for (from, edge) in edges(shape).filter(|(_, edge)| edge.repeat.is_none()) {
        before[edge.target].push(from);
    }
    for (index, node) in plan.nodes.iter().enumerate() {
        let mut missing: Vec<_> = named(node).collect();
        let (mut to_visit, mut seen) = (before[index].clone(), HashSet::new());
        while let Some(upstream) = to_visit.pop().filter(|_| !missing.is_empty()) {
            if seen.insert(upstream) {
                missing.retain(|name| **name != shape.nodes[upstream].name);
                to_visit.extend(&before[upstream]);
            }
        }
        for other in missing {
            let (node, other) = (shape.nodes[index].name.clone(), other.clone());
            problems.add(Problem::NotUpstream { node, other });
        }
    }
}
