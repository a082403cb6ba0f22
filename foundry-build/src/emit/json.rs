//! `topology.json` and `diagnostics.json`. `docs/declarations.md` describes both.

use super::budget::Budget;
use super::{Output, page};
use crate::model::{Agent, Function, FunctionKind, Keyword as _, Model, Reference, Type, TypeId};
use crate::model::{Web, Workflow, WorkflowKind};
use crate::report::Diagnostic;
use serde_json::Value;

/// Rises when a key is removed or changes its meaning. Version 2 has handoffs without `members`,
/// and is only written where there is one.
fn format_version(output: &Output<'_>) -> u32 {
    let mut models = output.analyses.iter().map(|a| &a.variants[0].model);
    1 + u32::from(models.any(|model| !model.webs.is_empty()))
}

/// Like `json!`, but it moves its values, where that copies each one at every level of nesting.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {{
        let mut object = serde_json::Map::new();
        $(object.insert($key.to_owned(), Value::from($value));)*
        // The same order whether or not another build dependency turns `preserve_order` on.
        object.sort_keys();
        Value::Object(object)
    }};
}

pub(crate) fn diagnostics(diagnostics: &[Diagnostic]) -> String {
    let all = diagnostics.iter().map(|finding| {
        object! {
            "code": finding.code,
            "severity": finding.severity.to_string(),
            "message": &*finding.message,
            "help": &*finding.help,
            "file": &*finding.file,
            "line": finding.line,
            "column": finding.column,
        }
    });
    format!("{:#}\n", array(all))
}

pub(crate) fn topology(output: &Output<'_>) -> String {
    let targets = output.analyses.iter().map(|analysis| {
        let model = &analysis.variants[0].model;
        let budget = Budget::new(model);
        let steps = model.types.iter().filter(|ty| ty.is_step);
        let target = object! {
            "kind": analysis.target.kind.name(),
            "name": &*analysis.target.name,
            "functions": array(model.functions.iter().map(function)),
            "agents": array(model.agents().map(|(_, ty, settings)| agent(model, ty, settings))),
            "steps": array(steps.map(|ty| object! { "name": &*ty.name.text, "file": &*ty.ident.place.file })),
            "workflows": array(model.workflows.iter().map(|declared| workflow(model, declared, &budget))),
        };
        let webs = model.webs.iter().map(|web| self::web(model, web));
        with(target, "webs", (!model.webs.is_empty()).then(|| array(webs)))
    });
    let topology = object! { "format_version": format_version(output), "package": output.package, "targets": array(targets) };
    format!("{topology:#}\n")
}

fn array(values: impl Iterator<Item = impl Into<Value>>) -> Value {
    values.collect()
}

/// Adds a key that most objects do without.
fn with(mut object: Value, key: &str, value: Option<impl Into<Value>>) -> Value {
    if let (Value::Object(fields), Some(value)) = (&mut object, value) {
        fields.insert(key.to_owned(), value.into());
        fields.sort_keys();
    }
    object
}

fn web(model: &Model, web: &Web) -> Value {
    let stops = web.stops(model).map(|(ty, stop)| {
        let workflow = stop.workflow.as_ref().map(|name| &*name.text);
        object! { "declared_by": &*ty.name.text, "expression": &*stop.expression.text, "workflow": workflow }
    });
    object! {
        "members": array(web.members.iter().map(|id| &*model.types[*id].name.text)),
        "stop_conditions": array(stops),
    }
}

fn function(function: &Function) -> Value {
    let parameters = function.parameters().map(|parameter| {
        let default = parameter.default.as_ref().and_then(|json| json.parse::<Value>().ok());
        object! { "name": &*parameter.name.text, "description": &*parameter.description, "default": default }
    });
    object! {
        "kind": function.kind.word(),
        "name": &*function.name.text,
        "description": &*function.description,
        "file": &*function.ident.place.file,
        "plugin": (function.kind == FunctionKind::Kernel).then_some(&*function.plugin),
        "groups": array(function.groups.iter().map(|group| &*group.text)),
        "requires_approval": function.requires_approval,
        "parameters": array(parameters),
    }
}

fn agent(model: &Model, ty: &Type, agent: &Agent) -> Value {
    let tools = match &agent.scope {
        Some(scope) => array(
            scope
                .tools
                .iter()
                .map(|id| &*model.functions[*id].name.text),
        ),
        None => Value::Null,
    };
    let handoffs = ty.marks.handoffs.iter().map(|handoff| {
        object! { "to": published_name(model, &handoff.target), "when": handoff.when.as_deref() }
    });
    let foreign = agent.scope.iter().flat_map(|scope| {
        let types = scope
            .types
            .iter()
            .filter(|ty| ty.is_foreign())
            .map(|ty| &*ty.written.text);
        types.chain(
            scope
                .functions
                .iter()
                .filter(|f| f.is_foreign())
                .map(|f| &*f.written.text),
        )
    });
    object! {
        "name": &*ty.name.text,
        "description": &*ty.description,
        "file": &*ty.ident.place.file,
        "handoffs": array(handoffs),
        "tools": tools,
        "tools_from_other_crates": array(foreign),
        "external_tools": array(agent.scope.iter().flat_map(|scope| &scope.external).map(|set| &*set.text)),
        "output": agent.output.as_deref(),
        "client": agent.client.as_deref(),
        "temperature": agent.temperature.as_ref().and_then(|text| text.parse::<f64>().ok()),
        "max_output_tokens": agent.max_output_tokens,
    }
}

/// A handoff's edges stand with its agents, since workflows share them.
fn workflow(model: &Model, workflow: &Workflow, budget: &Budget<'_>) -> Value {
    let members = || workflow.members.iter().map(|id| &model.types[*id]);
    let nodes = members().map(|ty| {
        let edges = ty.edges_in(&workflow.name.text).map(|edge| {
            object! {
                "to": published_name(model, &edge.target),
                "when": edge.when.as_ref().map(|when| &*when.text),
                "condition": edge.condition.as_ref().map(|method| &*method.text),
                "otherwise": edge.otherwise.is_some(),
                "required": edge.is_required,
            }
        });
        object! {
            "name": &*ty.name.text,
            "kind": page::role(ty),
            "join": workflow.join(ty).word(),
            "routing": workflow.routing(model, ty).word(),
            "edges": array(edges),
        }
    });
    let stops = workflow.stops(model).map(|(ty, stop)| {
        object! { "declared_by": &*ty.name.text, "expression": &*stop.expression.text }
    });
    let is_listed = workflow.web.is_none();
    let described = object! {
        "kind": workflow.kind.word(),
        "name": &*workflow.name.text,
        "method": format!("create_{}_workflow", workflow.stem),
        "members": is_listed.then(|| array(members().map(|ty| &*ty.name.text))),
        "nodes": (workflow.kind == WorkflowKind::Graph).then(|| array(nodes)),
        "stop_conditions": is_listed.then(|| array(stops)),
        "max_model_calls": budget.max_model_calls(workflow),
    };
    with(described, "web", workflow.web)
}

/// For a type in another crate, its path as written.
fn published_name<'m>(model: &'m Model, target: &'m Reference<TypeId>) -> &'m str {
    &target
        .declared()
        .map_or(&target.written, |id| &model.types[id].name)
        .text
}
