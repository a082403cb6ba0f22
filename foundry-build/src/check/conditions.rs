//! Termination conditions, and agents that no workflow has.

use super::Checker;
use crate::digest::{HashMap, HashSet};
use crate::model::{Model, Stop, Type, Workflow, WorkflowKind};
use crate::rules::Code;
use crate::suggest;

impl Checker<'_> {
    pub(super) fn conditions(&mut self) {
        let model = self.model;
        let mut workflows_of = vec![Vec::new(); model.types.len()];
        for workflow in &model.workflows {
            workflow
                .all_members()
                .for_each(|id| workflows_of[id].push(workflow));
        }
        add_large_handoffs(model, &mut workflows_of);
        // An agent may only look unused because the path to it is wrong.
        let has_lost_edge = [Code::HandoffTarget, Code::HandoffSource, Code::EdgeTarget]
            .iter()
            .any(|code| self.has(*code));
        let delegates = model.types.iter().flat_map(Type::delegates);
        let delegates: HashSet<_> = delegates
            .filter_map(|delegate| delegate.declared())
            .collect();
        for (id, (ty, workflows)) in model.types.iter().zip(&workflows_of).enumerate() {
            let stops = &ty.marks.stops;
            if workflows.is_empty() && has_lost_edge {
                continue;
            }
            if workflows.is_empty()
                && ty.agent.is_some()
                && stops.is_empty()
                && !delegates.contains(&id)
            {
                let message = format!("agent `{}` is in no workflow", ty.ident.text);
                let help = "nothing to do if it runs alone; otherwise add a handoff, a membership or an edge";
                self.lint(
                    Code::UnusedAgent,
                    &ty.allowed,
                    &ty.ident.place,
                    message,
                    help,
                );
            }
            for stop in stops {
                let before = self.findings.len();
                self.condition(ty, stop, workflows);
                let is_wired = self.findings[before..]
                    .iter()
                    .all(|found| found.code == Code::RunConditionInChat);
                if is_wired && !has_lost_edge {
                    self.triggers(ty, stop, workflows);
                }
            }
            let keyed = stops
                .iter()
                .map(|stop| ((stop.is_for_chats, stop.key), &stop.expression));
            self.repeats(keyed, |_| "this termination condition".to_owned());
        }
    }

    fn condition(&mut self, ty: &Type, stop: &Stop, workflows: &[&Workflow]) {
        let (name, place) = (&ty.ident.text, &stop.expression.place);
        let is_chat = |workflow: &Workflow| workflow.kind == WorkflowKind::GroupChat;
        let candidates: Vec<_> = workflows
            .iter()
            .filter(|w| !stop.is_for_chats || is_chat(w))
            .collect();
        let (code, noun, help) = if stop.is_for_chats {
            (
                Code::CannotTakePart,
                "group chat",
                "add it to a chat, or use `#[workflow_run_termination_condition]`",
            )
        } else {
            (
                Code::IdleCondition,
                "workflow",
                "add it to a workflow, or remove the condition",
            )
        };
        let mut stopped = workflows
            .iter()
            .filter(|workflow| stop.applies_to(workflow))
            .peekable();
        if candidates.is_empty() {
            self.error(
                code,
                place,
                format!("`{name}` has a termination condition, but is in no {noun}"),
                help,
            );
        } else if let (None, Some(wanted)) = (stopped.peek(), &stop.workflow) {
            let names: Vec<_> = candidates
                .iter()
                .map(|workflow| workflow.name.text.as_str())
                .collect();
            let help = suggest::nearest_or(
                &wanted.text,
                names.clone(),
                format!("it is in `{}`", names.join("`, `")),
            );
            self.error(
                code,
                &wanted.place,
                format!("`{name}` is in no {noun} named `{}`", wanted.text),
                help,
            );
        } else if ty.agent.is_none() {
            // A type that is no step, workflow or reducer is already reported as a member.
            if ty.can_run() || !ty.marks.reducers.is_empty() {
                let message = format!("`{name}` has a termination condition, but is not an agent");
                self.error(
                    Code::CannotTakePart,
                    place,
                    message,
                    "move the condition to an agent of the workflow",
                );
            }
        } else if let Some(chat) = stopped.find(|workflow| !stop.is_for_chats && is_chat(workflow))
        {
            let message = format!(
                "`{name}` is in group chat `{}`, and uses the workflow-level condition",
                chat.name.text
            );
            let help = "`#[agent_termination_condition]` ends its chats, and leaves its other workflows alone";
            self.lint(Code::RunConditionInChat, &ty.allowed, place, message, help);
        }
    }
}

/// Adds the handoff workflows that are too large to list their members. To stay linear, an agent
/// gets only those that the checks need: any one that reaches it, and each that reaches it and is
/// named by the `workflow` of one of its conditions.
fn add_large_handoffs<'m>(model: &'m Model, workflows_of: &mut [Vec<&'m Workflow>]) {
    let large = || model.workflows.iter().filter(|w| w.web.is_some());
    let reach = |workflow: &Workflow, seen: &mut HashSet<_>| {
        let (mut found, mut work) = (Vec::new(), workflow.members.clone());
        while let Some(id) = work.pop() {
            if seen.insert(id) {
                found.push(id);
                work.extend(model.types[id].handoff_targets(&model.types));
            }
        }
        found
    };
    let mut seen = HashSet::default();
    for workflow in large() {
        for id in reach(workflow, &mut seen).into_iter().skip(1) {
            workflows_of[id].push(workflow);
        }
    }
    let by_name: HashMap<_, _> = large().map(|w| (&w.name.text, w)).collect();
    let mut members_of = HashMap::default();
    for &id in model.webs.iter().flat_map(|web| &web.members) {
        let stops = model.types[id].marks.stops.iter();
        for &named in stops.filter_map(|stop| by_name.get(&stop.workflow.as_ref()?.text)) {
            if workflows_of[id].iter().any(|own| std::ptr::eq(*own, named)) {
                continue;
            }
            let members = members_of.entry(&named.name.text).or_insert_with(|| {
                let mut members = HashSet::default();
                reach(named, &mut members);
                members
            });
            workflows_of[id].extend(members.contains(&id).then_some(named));
        }
    }
}
