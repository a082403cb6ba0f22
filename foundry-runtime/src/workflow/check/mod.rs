//! The build-time checks of a topology, for one that is made at run time.

mod flow;

use std::collections::HashSet;

use super::edge::Route;
use super::{Plan, PlanNode};
use crate::agent::check_tool_names;
use crate::machine::{EdgeShape, NodeKind, NodeShape, Routing, Shape, TopologyKind};
use crate::names;
use crate::problem::{Problem, Problems};

/// Adds the plan's problems to those that its builder found.
pub(super) fn plan(plan: &Plan, mut problems: Problems) -> Result<(), Problems> {
    let shape = &*plan.shape;
    let minimum = if shape.kind == TopologyKind::GroupChat {
        2
    } else {
        1
    };
    if shape.nodes.len() < minimum {
        problems.add(Problem::TooFewMembers {
            workflow: shape.name.clone(),
            minimum,
        });
    }
    let mut seen = HashSet::new();
    for (index, (wiring, node)) in shape.nodes.iter().zip(&plan.nodes).enumerate() {
        let name = || wiring.name.clone();
        if !names::is_acceptable(&wiring.name) {
            problems.add(Problem::InvalidName(name()));
        }
        if !seen.insert(&wiring.name) {
            problems.add(Problem::DuplicateName(name()));
        }
        if wiring.kind == NodeKind::Reducer && (index == 0 || shape.kind != TopologyKind::Graph) {
            problems.add(Problem::MisplacedReducer(name()));
        }
        let mut targets = HashSet::new();
        if let Some(edge) = wiring
            .edges
            .iter()
            .find(|edge| !targets.insert(edge.target))
        {
            problems.add(Problem::RepeatedEdge(
                name(),
                shape.nodes[edge.target].name.clone(),
            ));
        } else if let Some(agent) = node.agent() {
            let own = agent.tools().map(|tool| tool.spec());
            let handoffs = node.handoffs.iter().map(|spec| &**spec);
            problems.take(check_tool_names(agent.name(), own.chain(handoffs)));
        }
        if let Some(reason) = routing_fault(wiring, node) {
            problems.add(Problem::Routing {
                node: name(),
                reason: reason.to_owned(),
            });
        }
    }
    if let Some(cycle) = (shape.kind == TopologyKind::Graph)
        .then(|| cycle(shape))
        .flatten()
    {
        problems.add(Problem::Cycle(cycle));
    } else {
        flow::check(plan, &mut problems);
    }
    problems.into_result()
}

fn routing_fault(wiring: &NodeShape, node: &PlanNode) -> Option<&'static str> {
    let edges = || wiring.edges.iter().zip(&node.routes);
    let always = |(edge, route): (&EdgeShape, &Route)| {
        !edge.otherwise && route.condition.is_none() && edge.repeat.is_none()
    };
    let by_model = wiring.routing == Routing::LlmChoice;
    let count = node.routes.len();
    if edges().filter(|(edge, _)| edge.otherwise).count() > 1 {
        Some("two edges are `otherwise`")
    } else if edges().any(|(edge, route)| edge.otherwise && route.condition.is_some()) {
        Some("an `otherwise` edge has a condition")
    } else if by_model && edges().any(|(_, route)| route.condition.is_some()) {
        Some("`llm_choice` takes `when`, not a condition")
    } else if !by_model && edges().any(|(_, route)| !route.when.is_empty()) {
        Some("only `llm_choice` reads `when`")
    } else if by_model && count > 0 && node.agent().is_none() {
        Some("only an agent has a model for `llm_choice`")
    } else if wiring.routing == Routing::FirstMatching
        && edges()
            .position(always)
            .is_some_and(|position| position + 1 < count)
    {
        Some("an edge stands behind one without a condition")
    } else if wiring.routing == Routing::ExclusiveChoice
        && edges().filter(|(edge, _)| edge.repeat.is_none()).count() > 1
        && edges().any(always)
    {
        Some("an edge without a condition stands beside others")
    } else if !by_model && edges().any(always) && edges().any(|(edge, _)| edge.otherwise) {
        Some("an `otherwise` edge is never taken beside one without a condition")
    } else {
        None
    }
}

/// The names along one cycle, with the first again at the end.
fn cycle(shape: &Shape) -> Option<Vec<String>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Not,
        OnPath,
        Done,
    }
    let mut visits = vec![Visit::Not; shape.nodes.len()];
    for root in 0..shape.nodes.len() {
        // Each entry is a node and the next of its edges to follow.
        let mut path = Vec::from_iter((visits[root] == Visit::Not).then_some((root, 0)));
        while let Some((node, next)) = path.pop() {
            let Some(edge) = shape.nodes[node].edges.get(next) else {
                visits[node] = Visit::Done;
                continue;
            };
            visits[node] = Visit::OnPath;
            path.push((node, next + 1));
            match visits[edge.target] {
                _ if edge.repeat.is_some() => {}
                Visit::Not => path.push((edge.target, 0)),
                Visit::Done => {}
                Visit::OnPath => {
                    let on_cycle = path
                        .iter()
                        .map(|&(n, _)| n)
                        .skip_while(|&n| n != edge.target);
                    return Some(
                        on_cycle
                            .chain([edge.target])
                            .map(|n| shape.nodes[n].name.clone())
                            .collect(),
                    );
                }
            }
        }
    }
    None
}
