//! From a machine's task to the code and the data that it runs with.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::{Assignment, Handed};
use crate::error::{Error, ErrorKind};
use crate::machine::{Delivery, Duty, Graph, Machine, Shape, Task, TopologyKind};
use crate::session::state::RunState;
use crate::store::StoreError;
use crate::turn::{GraphPosition, Scope, Turn};
use crate::workflow::{Body, Plan, PlanNode, RunInput};

/// Turns the machine's tasks into work. The run's stored shape may be older than the plan.
pub(in crate::run) struct Assigner<'a> {
    pub(super) plan: &'a Plan,
    pub(super) shape: &'a Arc<Shape>,
    scope: &'a Arc<Scope>,
    branch_heads: OnceLock<Vec<usize>>,
    indices: OnceLock<HashMap<String, usize>>,
    input: OnceLock<Arc<RunInput>>,
}

impl<'a> Assigner<'a> {
    pub(in crate::run) fn new(
        plan: &'a Plan,
        shape: &'a Arc<Shape>,
        scope: &'a Arc<Scope>,
    ) -> Self {
        Self {
            plan,
            shape,
            scope,
            branch_heads: OnceLock::new(),
            indices: OnceLock::new(),
            input: OnceLock::new(),
        }
    }

    pub(in crate::run) fn max_concurrency(&self) -> usize {
        self.plan.shape.max_concurrency
    }

    pub(in crate::run) fn assign(
        &self,
        machine: &Machine,
        task: Task,
    ) -> Result<Assignment<'_>, Error> {
        let duty = machine.duty(task).ok_or(StoreError::Conflict)?;
        let node = &self.plan.nodes[self.in_plan(task.node)?];
        let handed = match machine.graph() {
            Some(graph) => {
                let hand = |run: &RunState| self.hand(graph, run, task.node, duty, node);
                self.scope.session.with_run(hand)?
            }
            None => Handed::default(),
        };
        let turn = Turn::new(
            Arc::clone(self.scope),
            task,
            node.agent().map(|agent| Box::new(agent.clone()) as _),
            machine
                .graph()
                .and_then(|graph| self.position(graph, task.node, duty)),
        );
        if let Some(index) = duty.item() {
            turn.set_item(index);
        }
        Ok(Assignment {
            assigner: self,
            node,
            duty,
            turn,
            handed,
        })
    }

    /// Where the plan has the node that the run's shape has at `node`.
    pub(super) fn in_plan(&self, node: usize) -> Result<usize, ErrorKind> {
        let (name, now) = (&self.shape.nodes[node].name, &self.plan.shape);
        let is_unmoved = now.nodes.get(node).is_some_and(|node| node.name == *name);
        let index = is_unmoved.then_some(node).or_else(|| now.position(name));
        index.ok_or_else(|| ErrorKind::Changed {
            difference: format!("`{name}` is gone"),
        })
    }

    fn hand(
        &self,
        graph: &Graph,
        run: &RunState,
        node: usize,
        duty: Duty,
        plan: &PlanNode,
    ) -> Handed {
        let output = |task: Task| Some((task.node, run.tasks.get(&task.id)?.handed_on()?));
        let delivered = || {
            let deliveries = graph.deliveries(node);
            let mut outputs: Vec<_> = deliveries.filter_map(|edge| output(edge.from)).collect();
            outputs.sort_by_key(|&(source, _)| &self.shape.nodes[source].name);
            outputs
        };
        let mut handed = Handed::default();
        match duty {
            Duty::Whole | Duty::List => handed.outputs = delivered(),
            Duty::Item(index) => {
                let list = run.tasks.get(&graph.task(node, Duty::List).id);
                let item =
                    list.and_then(|task| task.list.as_ref()?.item(index, task.exposed_by.clone()));
                handed.item = graph
                    .deliveries(node)
                    .next()
                    .map(|edge| edge.from.node)
                    .zip(item);
            }
            Duty::Gather => {
                handed.outputs = graph.completed_items(node).filter_map(output).collect()
            }
        }
        handed.spent = graph.spent_edges(node).collect();
        if let Some((own, Delivery { from, .. })) = graph.feedback(node) {
            let tasks = [Some(own), Some(from).filter(|from| *from != own)];
            handed.feedback = tasks.into_iter().flatten().filter_map(output).collect();
        }
        let names = match (&plan.body, &plan.sees) {
            (Body::Step(step), _) => step.read_names(),
            (_, Some(sees)) => &sees.nodes,
            (_, None) => &[],
        };
        let read = |name: &String| {
            let source = *self.indices().get(name.as_str())?;
            let (_, output) = output(graph.read(node, source)?)?;
            let is_typed = self
                .in_plan(source)
                .is_ok_and(|at| self.plan.nodes[at].body.is_typed());
            Some(output.typed(is_typed || graph.is_fanned_out(source)))
        };
        handed.reads = names
            .iter()
            .map(|name| (name.clone(), read(name)))
            .collect();
        handed
    }

    fn indices(&self) -> &HashMap<String, usize> {
        let names = self.shape.nodes.iter().map(|node| node.name.clone());
        self.indices.get_or_init(|| names.zip(0..).collect())
    }

    fn position(&self, graph: &Graph, node: usize, duty: Duty) -> Option<GraphPosition> {
        if self.scope.events.is_none() || self.shape.kind != TopologyKind::Graph {
            return None;
        }
        let nodes = &self.shape.nodes;
        let head = self.branch_heads.get_or_init(|| self.shape.branch_heads())[node];
        let mut deliveries: Vec<_> = match graph.feedback(node) {
            Some((_, repeated)) => vec![repeated],
            None => graph.deliveries(node).collect(),
        };
        deliveries.sort_by_key(|edge| &nodes[edge.from.node].name);
        let label = |edge: Delivery| nodes[edge.from.node].edges[edge.edge].label.clone();
        let from = deliveries
            .iter()
            .filter(|_| self.scope.settings.nested_events);
        Some(GraphPosition {
            graph: self.shape.name.clone(),
            node: nodes[node].name.clone(),
            branch: nodes[head].name.clone(),
            from: from
                .map(|edge| nodes[edge.from.node].name.clone())
                .collect(),
            edge_label: deliveries.into_iter().find_map(label),
            active_branches: 0,
            pass: graph.pass(node),
            item: duty.item(),
        })
    }

    pub(super) fn input(&self) -> Arc<RunInput> {
        let read = || {
            let mut messages = self.scope.session.known().input().to_vec();
            self.scope.settings.restore_files(&mut messages);
            Arc::new(RunInput::new(messages))
        };
        Arc::clone(self.input.get_or_init(read))
    }
}
