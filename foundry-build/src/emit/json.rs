//! `topology.json` and `diagnostics.json`. `docs/declarations.md` describes both.

use super::{Output, budget, page};
use crate::model::{Agent, Function, FunctionKind, Keyword as _, Model, Reference, Type, TypeId};
use crate::model::{Workflow, WorkflowKind};
use crate::report::Diagnostic;
use serde_json::Value;

/// Rises when a key is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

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
        let steps = model.types.iter().filter(|ty| ty.is_step);
        object! {
            "kind": analysis.target.kind.name(),
            "name": &*analysis.target.name,
            "functions": array(model.functions.iter().map(function)),
            "agents": array(model.agents().map(|(_, ty, settings)| agent(model, ty, settings))),
            "steps": array(steps.map(|ty| object! { "name": &*ty.name.text, "file": &*ty.ident.place.file })),
            "workflows": array(model.workflows.iter().map(|declared| workflow(model, declared))),
        }
    });
    let topology = object! { "format_version": FORMAT_VERSION, "package": output.package, "targets": array(targets) };
    format!("{topology:#}\n")
}

fn array(values: impl Iterator<Item = impl Into<Value>>) -> Value {
    values.collect()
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
        "tools": tools,
        "tools_from_other_crates": array(foreign),
        "external_tools": array(agent.scope.iter().flat_map(|scope| &scope.external).map(|set| &*set.text)),
        "output": agent.output.as_deref(),
        "client": agent.client.as_deref(),
        "temperature": agent.temperature.as_ref().and_then(|text| text.parse::<f64>().ok()),
        "max_output_tokens": agent.max_output_tokens,
    }
}

fn workflow(model: &Model, workflow: &Workflow) -> Value {
    let is_graph = workflow.kind == WorkflowKind::Graph;
    let members = || workflow.members.iter().map(|id| &model.types[*id]);
    let nodes = members().map(|ty| {
        object! {
            "name": &*ty.name.text,
            "kind": page::role(ty),
            "join": is_graph.then(|| workflow.join(ty).word()),
            "routing": is_graph.then(|| workflow.routing(model, ty).word()),
        }
    });
    let stops = workflow.stops(model).map(|(ty, stop)| {
        object! { "declared_by": &*ty.name.text, "expression": &*stop.expression.text }
    });
    object! {
        "kind": workflow.kind.word(),
        "name": &*workflow.name.text,
        "method": format!("create_{}_workflow", workflow.stem),
        "members": array(nodes),
        "edges": array(members().flat_map(|ty| edges(model, workflow, ty))),
        "stop_conditions": array(stops),
        "max_model_calls": budget::max_model_calls(model, workflow),
    }
}

fn edges(model: &Model, workflow: &Workflow, source: &Type) -> Vec<Value> {
    let from = &*source.name.text;
    let name = |target: &Reference<TypeId>| {
        target
            .declared()
            .map_or(&target.written, |id| &model.types[id].name)
            .text
            .clone()
    };
    match workflow.kind {
        WorkflowKind::Handoff => (source.marks.handoffs.iter())
            .map(|handoff| object! { "from": from, "to": name(&handoff.target), "when": handoff.when.as_deref() })
            .collect(),
        WorkflowKind::Graph => (source.edges_in(&workflow.name.text))
            .map(|edge| {
                object! {
                    "from": from,
                    "to": name(&edge.target),
                    "when": edge.when.as_ref().map(|when| &*when.text),
                    "condition": edge.condition.as_ref().map(|method| &*method.text),
                    "otherwise": edge.otherwise.is_some(),
                    "required": edge.is_required,
                }
            })
            .collect(),
        WorkflowKind::GroupChat | WorkflowKind::Sequence => Vec::new(),
    }
}
