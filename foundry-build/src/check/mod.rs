//! Stage three: the rules that look at the whole model.

mod conditions;
mod functions;
mod graphs;
mod handoffs;
mod loops;
mod members;
mod names;
mod nesting;
mod reads;
mod routing;
mod scopes;
mod settings;
mod triggers;
mod trust;

use crate::digest::{HashMap, HashSet};
use crate::finding::{Finding, Place};
use crate::model::{Model, Name, Reference, Referent, Type, TypeId};
use crate::rules::Code;
use crate::suggest;
use petgraph::graph::{DiGraph, NodeIndex};
use std::hash::Hash;

struct Checker<'m> {
    model: &'m Model,
    findings: Vec<Finding>,
    /// Whether an attribute could not be read, so that the model may say less than was meant.
    is_partial: bool,
    searches: suggest::Searches,
    may_add_tools: &'m dyn Fn() -> bool,
}

pub(crate) fn check(
    model: &Model,
    is_partial: bool,
    may_add_tools: &dyn Fn() -> bool,
) -> Vec<Finding> {
    let mut checker = Checker {
        model,
        findings: Vec::new(),
        is_partial,
        searches: suggest::Searches::default(),
        may_add_tools,
    };
    checker.names();
    checker.functions();
    checker.scopes();
    checker.handoffs();
    checker.members();
    checker.graphs();
    checker.nesting();
    checker.data();
    checker.trust();
    checker.conditions();
    checker.settings();
    checker
        .findings
        .retain(|finding| !(is_partial && finding.code.is_about_absence()));
    checker.findings
}

impl<'m> Checker<'m> {
    fn error(&mut self, code: Code, place: &Place, message: String, help: impl Into<String>) {
        self.findings
            .push(Finding::new(code, place, message).help(help));
    }

    /// Reports a finding that `#[foundry_allow]` can silence.
    fn lint(
        &mut self,
        code: Code,
        allowed: &[Code],
        place: &Place,
        message: String,
        help: impl Into<String>,
    ) {
        self.findings.push(
            Finding::new(code, place, message)
                .help(help)
                .unless(allowed),
        );
    }

    fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    /// Reports each of `names` whose key has come before. `what` describes the repeated thing.
    fn repeats<'n, K: Eq + Hash>(
        &mut self,
        names: impl Iterator<Item = (K, &'n Name)>,
        what: impl Fn(&str) -> String,
    ) {
        for (first, again) in collisions(names) {
            let message = format!(
                "{} is repeated: it is first declared at {}",
                what(&again.text),
                first.place
            );
            self.error(
                Code::Repeated,
                &again.place,
                message,
                "remove one of the two",
            );
        }
    }

    /// Reports `reference` unless it names a type that `fits`. A foreign path is left to the caller.
    fn expect_type(
        &mut self,
        code: Code,
        reference: &Reference<TypeId>,
        fits: impl Fn(TypeId, &Type) -> bool,
        (noun, fault): (&str, &str),
        help: impl FnOnce(&str) -> String,
    ) {
        let types = &self.model.types;
        let candidates = types.iter().enumerate().filter(|(id, ty)| fits(*id, ty));
        let name = reference.written.text.as_str();
        let (message, help) = match reference.target {
            Referent::Declared(id) if fits(id, &types[id]) => return,
            Referent::Foreign | Referent::Faulty => return,
            Referent::Missing => {
                let candidates = candidates.map(|(_, ty)| (&ty.ident.text, &ty.path));
                (
                    format!("cannot find {noun} `{name}` in this scope"),
                    where_is(name, self.searches.among(candidates)),
                )
            }
            _ => (format!("{noun} `{name}` {fault}"), help(name)),
        };
        self.error(code, &reference.written.place, message, help);
    }
}

/// Help for a path that names nothing: where the item is, or its nearest namesake.
fn where_is<'a>(
    written: &str,
    candidates: impl Iterator<Item = (&'a String, &'a Option<Vec<String>>)>,
) -> String {
    let name = written.rsplit("::").next().unwrap_or(written);
    let candidates: Vec<_> = candidates.collect();
    match candidates.iter().find(|(ident, _)| *ident == name) {
        Some((_, Some(path))) => format!("import it, or write `crate::{}`", path.join("::")),
        _ => {
            let idents = candidates.iter().map(|(ident, _)| ident.as_str());
            suggest::nearest_or(
                name,
                idents,
                "declare or import it, and check any `cfg` on it",
            )
        }
    }
}

/// Each value whose key has come before, after the first value with that key.
fn collisions<K: Eq + Hash, V: Copy>(values: impl Iterator<Item = (K, V)>) -> Vec<(V, V)> {
    let mut firsts = HashMap::default();
    let repeated = values.filter_map(|(key, value)| match firsts.get(&key) {
        Some(first) => Some((*first, value)),
        None => firsts.insert(key, value).map(|first| (first, value)),
    });
    repeated.collect()
}

/// A strongly connected set of types, and a shortest cycle through the first of them.
struct Cycle<'m> {
    members: Vec<TypeId>,
    edges: Vec<(TypeId, &'m Reference<TypeId>)>,
}

fn cycles<'m>(edges: impl Iterator<Item = (TypeId, &'m Reference<TypeId>)>) -> Vec<Cycle<'m>> {
    let mut graph = DiGraph::new();
    let mut nodes = HashMap::default();
    for (source, reference) in edges {
        let Some(target) = reference.declared() else {
            continue;
        };
        let [from, to] =
            [source, target].map(|id| *nodes.entry(id).or_insert_with(|| graph.add_node(id)));
        graph.add_edge(from, to, reference);
    }
    let sets = petgraph::algo::kosaraju_scc(&graph).into_iter();
    let cyclic = sets.filter(|set| set.len() > 1 || graph.contains_edge(set[0], set[0]));
    let cycles = cyclic.map(|mut set| {
        set.sort_by_key(|node| graph[*node]);
        Cycle {
            edges: shortest_cycle(&graph, &set),
            members: set.iter().map(|node| graph[*node]).collect(),
        }
    });
    cycles.collect()
}

fn shortest_cycle<E: Copy>(graph: &DiGraph<TypeId, E>, set: &[NodeIndex]) -> Vec<(TypeId, E)> {
    use petgraph::visit::EdgeRef as _;
    let (start, set) = (set[0], HashSet::<_>::from_iter(set));
    let mut reached_by = HashMap::default();
    let mut queue = std::collections::VecDeque::from([start]);
    while let Some(node) = queue
        .pop_front()
        .filter(|_| !reached_by.contains_key(&start))
    {
        for edge in graph
            .edges(node)
            .filter(|edge| set.contains(&edge.target()))
        {
            reached_by.entry(edge.target()).or_insert_with(|| {
                queue.push_back(edge.target());
                edge
            });
        }
    }
    let backwards = std::iter::successors(reached_by.get(&start), |edge| {
        reached_by
            .get(&edge.source())
            .filter(|_| edge.source() != start)
    });
    let mut edges: Vec<_> = backwards
        .map(|edge| (graph[edge.source()], *edge.weight()))
        .collect();
    edges.reverse();
    edges
}

impl Cycle<'_> {
    fn describe(&self, model: &Model) -> String {
        let edges = self
            .edges
            .iter()
            .map(|(source, Reference { written, .. })| {
                format!(
                    "`{}` -> `{}` ({})",
                    model.types[*source].ident.text, written.text, written.place
                )
            });
        edges.collect::<Vec<_>>().join(", ")
    }

    /// The edge that closes the cycle.
    fn place(&self) -> &Place {
        &self.edges[self.edges.len() - 1].1.written.place
    }
}
