//! Whether a built-in termination condition can fire, and only when it should.
//!
//! An agent brings its condition into all of its workflows, so it is enough to fire in one.

use super::Checker;
use super::names::HANDOFF_PREFIX;
use crate::model::{BuiltIn, FunctionKind, Model, Stop, Trigger, Type, Workflow, WorkflowKind};
use crate::rules::Code;
use crate::suggest;
use std::collections::BTreeSet;

/// Keywords that a reviewer also writes, after a "not", to reject.
const APPROVALS: [&str; 4] = ["ACCEPT", "ACCEPTED", "APPROVE", "APPROVED"];

/// A cause, and its fix.
type Fault = (String, String);

impl<'m> Checker<'m> {
    pub(super) fn triggers(&mut self, ty: &Type, stop: &Stop, workflows: &[&Workflow]) {
        let place = &stop.expression.place;
        for condition in &stop.built_ins {
            let applying = workflows.iter().copied().filter(|w| stop.applies_to(w));
            if let Some((cause, help)) = self.why_dead(condition, &applying.collect::<Vec<_>>()) {
                let message = format!("this condition can never fire: {cause}");
                self.lint(Code::DeadCondition, &ty.allowed, place, message, help);
            }
            if let (Trigger::Keyword, Some(word)) = (condition.trigger, &condition.subject)
                && APPROVALS.iter().any(|own| own.eq_ignore_ascii_case(word))
            {
                let message = format!("the keyword `{word}` also fires on \"NOT {word}\"");
                let help = format!(
                    "use `KeywordTerminationCondition::verdict({word:?})`, and tell the agent to end with that word on a line of its own"
                );
                self.lint(Code::NegatedKeyword, &ty.allowed, place, message, help);
            }
        }
    }

    fn why_dead(&self, condition: &BuiltIn, workflows: &[&Workflow]) -> Option<Fault> {
        let subject = condition.subject.as_deref();
        if let (Trigger::Keyword | Trigger::Verdict, Some("")) = (condition.trigger, subject) {
            return Some((
                "its keyword is empty".to_owned(),
                "give it a word".to_owned(),
            ));
        }
        let model = self.model;
        let mut agents = workflows
            .iter()
            .flat_map(|workflow| {
                let web = workflow.web.map(|web| &model.webs[web].members);
                let members = web.unwrap_or(&workflow.members).iter();
                members.map(|id| (&model.types[*id], workflow.kind == WorkflowKind::Handoff))
            })
            .filter(|(ty, _)| ty.agent.is_some());
        // The agents of another crate are known at start-up, which makes the same check.
        let leaves_crate = |(ty, is_handoff): (&Type, bool)| {
            is_handoff && ty.marks.handoffs.iter().any(|h| h.target.is_foreign())
        };
        let speaker = condition.speaker.as_deref();
        let heard = agents
            .clone()
            .filter(|(ty, _)| speaker.is_none_or(|name| name == ty.name.text));
        let fault = match (condition.trigger, subject) {
            _ if heard.clone().next().is_none() => {
                self.unknown_speaker(speaker?, agents.clone().map(|(ty, _)| ty))
            }
            (Trigger::ToolCall, Some(tool)) => self.unknown_tool(tool, speaker, heard)?,
            (Trigger::Verdict, _) if heard.clone().all(|(ty, _)| ty.output.is_some()) => (
                "an agent with an `output` answers in JSON, and never with a bare word".to_owned(),
                "remove `output`, or decode the text in a condition of your own".to_owned(),
            ),
            _ => return None,
        };
        (!agents.any(leaves_crate)).then_some(fault)
    }

    fn unknown_speaker(&self, name: &str, agents: impl Iterator<Item = &'m Type> + Clone) -> Fault {
        let cause = format!("`for_agent` names `{name}`, which is no agent of the workflow");
        let help = match agents.clone().find(|ty| ty.ident.text == name) {
            Some(ty) => format!(
                "did you mean `{}`, the name that `{name}` publishes?",
                ty.name.text
            ),
            None => self.guess(
                name,
                agents.map(|ty| ty.name.text.as_str()).collect(),
                "add it to the workflow",
            ),
        };
        (cause, help)
    }

    fn unknown_tool(
        &self,
        tool: &str,
        speaker: Option<&str>,
        heard: impl Iterator<Item = (&'m Type, bool)>,
    ) -> Option<Fault> {
        let mut tools = Vec::new();
        for (ty, is_handoff) in heard {
            let own = tool_names(self.model, ty, is_handoff)?;
            if own.iter().any(|name| name == tool) {
                return None;
            }
            tools.extend(own);
        }
        let is_slip = tools.iter().any(|name| suggest::is_slip(tool, name));
        if !is_slip && (self.may_add_tools)() {
            return None;
        }
        let cause = match speaker {
            Some(name) => format!("`{name}` has no tool `{tool}`"),
            None => format!("no agent of the workflow has a tool `{tool}`"),
        };
        let mut functions = self.model.functions_of(FunctionKind::Agent);
        let help = match functions.find(|f| f.name.text == tool || f.ident.text == tool) {
            Some(f) if f.name.text == tool => "add it to the agent's `functions`".to_owned(),
            Some(f) => format!(
                "did you mean `{}`, the name that `{tool}` publishes?",
                f.name.text
            ),
            None => self.guess(
                tool,
                tools.iter().map(String::as_str).collect(),
                "give an agent that tool",
            ),
        };
        Some((cause, help))
    }

    fn guess(&self, name: &str, known: BTreeSet<&str>, add: &str) -> String {
        const MAX_NAMED: usize = 8;
        let otherwise = match Vec::from_iter(known.iter().copied()) {
            all if all.is_empty() || all.len() > MAX_NAMED => add.to_owned(),
            all => format!("{add}, or name one of `{}`", all.join("`, `")),
        };
        suggest::nearest_or(name, self.searches.among(known), otherwise)
    }
}

/// The names of an agent's tools, or `None` if some are only known at start-up.
fn tool_names(model: &Model, ty: &Type, is_handoff: bool) -> Option<Vec<String>> {
    let agent = ty.agent.as_ref()?;
    let mut names: Vec<_> = match &agent.scope {
        None => model
            .functions_of(FunctionKind::Agent)
            .map(|f| f.name.text.clone())
            .collect(),
        Some(scope) => {
            let is_declared = scope.external.is_empty()
                && scope.types.iter().all(|ty| ty.declared().is_some())
                && scope.functions.iter().all(|f| f.declared().is_some());
            let tools = is_declared.then_some(&scope.tools)?.iter();
            tools
                .map(|id| model.functions[*id].name.text.clone())
                .collect()
        }
    };
    for delegate in &agent.delegates {
        names.push(model.types[delegate.declared()?].name.text.clone());
    }
    let targets = ty.handoff_targets(&model.types).filter(|_| is_handoff);
    names.extend(targets.map(|id| format!("{HANDOFF_PREFIX}{}", model.types[id].name.text)));
    Some(names)
}
