//! The tools that each agent resolves.

use super::names::{HANDOFF_PREFIX, is_blank};
use super::{Checker, collisions, where_is};
use crate::digest::HashSet;
use crate::model::{
    Agent, Approval, Function, FunctionKind, Instructions, Name, Referent, Scope, Type,
};
use crate::rules::Code;
use crate::suggest;
use std::collections::{BTreeMap, BTreeSet};

impl<'m> Checker<'m> {
    pub(super) fn scopes(&mut self) {
        let model = self.model;
        let all: Vec<_> = model.functions_of(FunctionKind::Agent).collect();
        let owners: HashSet<_> = all.iter().filter_map(|function| function.owner).collect();
        // Whether each group has a function.
        let mut groups = BTreeMap::new();
        groups.extend(
            model
                .types
                .iter()
                .flat_map(|ty| &ty.marks.groups)
                .map(|group| (&*group.text, false)),
        );
        groups.extend(
            all.iter()
                .flat_map(|function| &function.groups)
                .map(|group| (&*group.text, true)),
        );
        let declared: BTreeMap<_, _> = all
            .iter()
            .map(|function| (&*function.name.text, *function))
            .collect();

        for ty in &model.types {
            self.repeats(
                ty.marks.groups.iter().map(|group| (&group.text, group)),
                |name| format!("group `{name}`"),
            );
        }
        let guarded: Vec<_> = all
            .iter()
            .copied()
            .filter(|f| f.approval != Approval::Never)
            .collect();
        let mut clashes = BTreeSet::new();
        let mut everything_is_checked = false;
        for (_, ty, agent) in model.agents() {
            let Some(scope) = &agent.scope else {
                if !std::mem::replace(&mut everything_is_checked, true) {
                    self.distinct_tools(ty, &all, &mut clashes);
                }
                self.handoff_tools(ty, |name| declared.get(name).copied());
                self.unlisted_approvals(ty, &guarded);
                continue;
            };
            let before = self.findings.len();
            for reference in &scope.types {
                let what = ("type", "has no agent function");
                let help = |name: &str| {
                    format!("put `#[agent_function]` on a method of `{name}`, or remove the entry")
                };
                self.expect_type(
                    Code::NoFunctions,
                    reference,
                    |id, _| owners.contains(&id),
                    what,
                    help,
                );
            }
            self.listed_functions(scope, &all);
            scope
                .groups
                .iter()
                .for_each(|group| self.listed_group(group, &groups));
            let is_sound = self.findings.len() == before;
            let tools: Vec<_> = scope.tools.iter().map(|id| &model.functions[*id]).collect();
            self.distinct_tools(ty, &tools, &mut clashes);
            self.handoff_tools(ty, |name| {
                tools.iter().find(|tool| tool.name.text == name).copied()
            });
            if is_sound {
                self.mentioned_tools(ty, agent, &tools, &declared);
            }
        }
    }

    fn unlisted_approvals(&mut self, ty: &Type, guarded: &[&Function]) {
        let what = match guarded {
            [] => return,
            [only] => format!("`{}`, which requires", only.name.text),
            [first, rest @ ..] => {
                format!("`{}` and {} more that require", first.name.text, rest.len())
            }
        };
        let message = format!(
            "`{}` lists no tools, so it has every function, also {what} approval",
            ty.ident.text
        );
        let help = "list the tools that it needs in `functions = […]`; an empty list gives it none";
        self.lint(
            Code::UnlistedApproval,
            &ty.allowed,
            &ty.ident.place,
            message,
            help,
        );
    }

    fn listed_functions(&mut self, scope: &Scope, all: &[&Function]) {
        for reference in &scope.functions {
            let Name { text: name, place } = &reference.written;
            let (message, help) = match reference.target {
                Referent::Missing => {
                    let help = where_is(
                        name,
                        self.searches
                            .among(all)
                            .map(|function| (&function.ident.text, &function.path)),
                    );
                    (format!("cannot find function `{name}` in this scope"), help)
                }
                Referent::Undeclared => {
                    let last = name.rsplit("::").next().unwrap_or(name);
                    let idents = self
                        .searches
                        .among(all)
                        .map(|function| function.ident.text.as_str());
                    let help = suggest::nearest_or(
                        last,
                        idents,
                        "put `#[agent_function]` on it, or remove the entry",
                    );
                    (format!("`{name}` is not an agent function"), help)
                }
                _ => continue,
            };
            self.error(Code::NoFunctions, place, message, help);
        }
    }

    fn listed_group(&mut self, Name { text: name, place }: &Name, groups: &BTreeMap<&str, bool>) {
        match groups.get(name.as_str()) {
            Some(true) => {}
            Some(false) => {
                let help = "put `#[agent_function]` on a method of the group's type";
                self.error(
                    Code::NoFunctions,
                    place,
                    format!("group `{name}` has no agent function"),
                    help,
                );
            }
            None => {
                let declare = format!(
                    "put `#[agent_function_group({name:?})]` on a type; a group in another crate goes in `external_tools`"
                );
                let help =
                    suggest::nearest_or(name, self.searches.among(groups.keys().copied()), declare);
                self.error(
                    Code::UnknownGroup,
                    place,
                    format!("no function group is named `{name}`"),
                    help,
                );
            }
        }
    }

    fn distinct_tools(
        &mut self,
        agent: &Type,
        tools: &[&'m Function],
        reported: &mut BTreeSet<&'m crate::finding::Place>,
    ) {
        let named = tools
            .iter()
            .filter(|tool| !is_blank(&tool.name))
            .map(|tool| (&tool.name.text, *tool));
        for (first, again) in collisions(named) {
            let is_one_type = again.owner.is_some() && again.owner == first.owner;
            if !is_one_type && reported.insert(&again.name.place) {
                let message = format!(
                    "agent `{}` has two tools named `{}`; the other is at {}",
                    agent.ident.text, again.name.text, first.name.place,
                );
                let help = "give one of them another `name`, or narrow the agent's tools";
                self.error(Code::DuplicateTool, &again.name.place, message, help);
            }
        }
    }

    fn handoff_tools(&mut self, agent: &Type, tool_named: impl Fn(&str) -> Option<&'m Function>) {
        for handoff in &agent.marks.handoffs {
            let Some(target) = handoff.target.declared() else {
                continue;
            };
            let name = format!("{HANDOFF_PREFIX}{}", self.model.types[target].name.text);
            if let Some(tool) = tool_named(&name) {
                let message = format!(
                    "agent `{}` has two tools named `{name}`: this handoff, and the function at {}",
                    agent.ident.text, tool.name.place,
                );
                self.error(
                    Code::DuplicateTool,
                    &handoff.target.written.place,
                    message,
                    "give the function another `name`",
                );
            }
        }
    }

    fn mentioned_tools(
        &mut self,
        ty: &Type,
        agent: &Agent,
        tools: &[&Function],
        declared: &BTreeMap<&str, &Function>,
    ) {
        let Some(Instructions::Literal(instructions)) = &agent.instructions else {
            return;
        };
        let quoted = instructions.text.split('`').skip(1).step_by(2);
        for name in quoted
            .map(|name| name.trim_end_matches("()"))
            .collect::<BTreeSet<_>>()
        {
            if let Some(function) = declared.get(name)
                && !tools.iter().any(|tool| tool.name.text == name)
            {
                let message = format!(
                    "the instructions of `{}` name the tool `{name}`, declared at {}, which the agent does not have",
                    ty.ident.text, function.name.place,
                );
                let help = "add it to the agent's `functions`, or take it out of the instructions";
                self.lint(
                    Code::MissingTool,
                    &ty.allowed,
                    &instructions.place,
                    message,
                    help,
                );
            }
        }
    }
}
