//! A run's records and its machine, as the stages and loops of a result.

use std::time::Duration;

use super::state::RunState;
use super::{Loop, Stage, StageEdge, StageStatus, request};
use crate::machine::{Delivery, EdgeStatus, Machine, NodeStatus, Task, TaskEnd, TaskView};

pub(super) fn loops(run: &RunState, machine: &Machine) -> Vec<Loop> {
    let was_refused = |repeat: &Delivery| {
        let source = run.tasks.get(&repeat.from.id);
        source.is_some_and(|task| task.spent.contains(&repeat.edge))
    };
    let loops = machine.graph().into_iter().flat_map(|graph| graph.loops());
    loops
        .map(|view| Loop {
            target: run.shape.nodes[view.target].name.clone(),
            passes: view.passes,
            hit_bound: view.repeats.iter().any(was_refused),
        })
        .collect()
}

pub(super) fn list(run: &RunState, machine: &Machine) -> Vec<Stage> {
    let Some(graph) = machine.graph() else {
        let ended = run.outcomes.iter().filter_map(|outcome| {
            let task = Task {
                id: outcome.task,
                node: run.tasks.get(&outcome.task)?.node,
            };
            let (status, taken) = match &outcome.end {
                TaskEnd::Completed(edges) => (NodeStatus::Completed, edges.first()),
                TaskEnd::Terminated => (NodeStatus::Completed, None),
                TaskEnd::Failed | TaskEnd::Listed(_) => (NodeStatus::Failed, None),
            };
            Some(stage(
                run,
                task,
                status,
                taken.map(|&edge| (edge, EdgeStatus::Delivered)),
            ))
        });
        let running = machine.running().into_iter();
        return ended
            .chain(running.map(|task| stage(run, task, NodeStatus::Running, [])))
            .collect();
    };
    let views = graph.views();
    let of_view = |view: &TaskView| {
        let edges = views.edges[view.edges.clone()].iter().copied().enumerate();
        let mut stage = stage(run, view.task, view.status, edges);
        stage.kind = view.duty.kind(stage.kind);
        (stage.pass, stage.item) = (view.pass, view.duty.item());
        stage
    };
    views.tasks.iter().map(of_view).collect()
}

fn stage(
    run: &RunState,
    task: Task,
    status: NodeStatus,
    edges: impl IntoIterator<Item = (usize, EdgeStatus)>,
) -> Stage {
    let (node, state) = (&run.shape.nodes[task.node], run.tasks.get(&task.id));
    let waiting = state.filter(|_| status == NodeStatus::Running);
    let unanswered = || waiting.into_iter().flat_map(|task| task.unanswered());
    let (pending_approvals, pending_questions) = request::for_host(unanswered());
    let edge = |(index, status): (usize, EdgeStatus)| {
        let target = run.shape.nodes[node.edges.get(index)?.target].name.clone();
        Some(StageEdge { target, status })
    };
    let span = |from: u64, to: u64| Duration::from_micros(to.saturating_sub(from));
    Stage {
        name: node.name.clone(),
        kind: node.kind,
        status: match status {
            NodeStatus::Completed => StageStatus::Completed,
            NodeStatus::Failed => StageStatus::Failed,
            NodeStatus::Skipped => StageStatus::Skipped,
            NodeStatus::Cancelled => StageStatus::Cancelled,
            NodeStatus::Running if unanswered().next().is_some() => StageStatus::Paused,
            NodeStatus::Running | NodeStatus::Waiting => StageStatus::Pending,
        },
        started: state
            .map(|s| span(run.started_at, s.started_at))
            .unwrap_or_default(),
        duration: state
            .map(|s| span(s.started_at, s.updated_at))
            .unwrap_or_default(),
        text: state.map(|s| s.text()).unwrap_or_default(),
        edges: edges.into_iter().filter_map(edge).collect(),
        usage: state.map(|s| s.usage).unwrap_or_default(),
        messages: state.map(|s| s.messages.clone()).unwrap_or_default(),
        finish_reason: state.and_then(|s| s.finish_reason.clone()),
        tool_failures: state.map(|s| s.tool_failures.clone()).unwrap_or_default(),
        error: state.and_then(|s| s.error.clone()),
        pass: None,
        item: None,
        pending_approvals,
        pending_questions,
        is_string: state.is_some_and(|s| s.is_string),
    }
}
