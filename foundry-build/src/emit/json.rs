//! `topology.json` and `diagnostics.json`. `docs/declarations.md` describes both.

use super::Output;
use super::budget::{Budget, max_items};
use crate::flow::Exposure;
use crate::model::Approval;
use crate::model::{Agent, Function, FunctionKind, Keyword as _, Model, Type};
use crate::model::{Edge, Given, Input, Nested, Step, Web, Workflow, WorkflowKind};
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
        let mut budget = Budget::new(model);
        let steps = model.types.iter().filter_map(|ty| Some(step(model, ty, ty.step.as_ref()?)));
        let nested = model.types.iter().filter_map(|ty| Some(nested(ty, ty.nested.as_ref()?)));
        let target = object! {
            "kind": analysis.target.kind.name(),
            "name": &*analysis.target.name,
            "functions": array(model.functions.iter().map(function)),
            "agents": array(model.agents().map(|(_, ty, settings)| agent(model, ty, settings))),
            "steps": array(steps),
            "workflows": array(model.workflows.iter().map(|declared| workflow(model, declared, &mut budget))),
        };
        let webs = model.webs.iter().map(|web| self::web(model, web));
        with(target, [("webs", if_any(webs)), ("nested_workflows", if_any(nested)), ("exposure", exposure(model))])
    });
    let topology = object! { "format_version": format_version(output), "package": output.package, "targets": array(targets) };
    format!("{topology:#}\n")
}

fn array(values: impl Iterator<Item = impl Into<Value>>) -> Value {
    values.collect()
}

/// Adds those keys that have a value. Most objects do without them.
fn with<const N: usize>(mut object: Value, more: [(&str, Option<Value>); N]) -> Value {
    for (key, value) in more {
        if let (Value::Object(fields), Some(value)) = (&mut object, value) {
            fields.insert(key.to_owned(), value);
            fields.sort_keys();
        }
    }
    object
}

fn if_any(values: impl Iterator<Item = impl Into<Value>>) -> Option<Value> {
    let values: Vec<Value> = values.map(Into::into).collect();
    (!values.is_empty()).then(|| values.into())
}

fn given<'a>(all: impl IntoIterator<Item = &'a Given>) -> Option<Value> {
    if_any(
        all.into_iter()
            .map(|given| object! { "type": &*given.name, "required": !given.is_optional }),
    )
}

fn step(model: &Model, ty: &Type, step: &Step) -> Value {
    let reads = step.reads.iter().map(|read| {
        object! { "node": model.name_of(&read.node), "required": !read.is_optional, "list": read.is_list }
    });
    with(
        object! { "name": &*ty.name.text, "file": &*ty.ident.place.file },
        [
            ("output", ty.output.as_deref().map(Value::from)),
            ("labels", if_any(ty.labels.words())),
            ("reads", if_any(reads)),
            (
                "item",
                step.items
                    .first()
                    .map(|item| Value::from(&*item.written.text)),
            ),
            ("given", given(&step.given)),
        ],
    )
}

fn nested(ty: &Type, nested: &Nested) -> Value {
    object! {
        "name": &*ty.name.text,
        "workflow": &*nested.name.text,
        "output": ty.output.as_deref(),
        "file": &*ty.ident.place.file,
    }
}

fn edge(model: &Model, edge: &Edge) -> Value {
    let plain = object! {
        "to": model.name_of(&edge.target),
        "when": edge.when.as_ref().map(|when| &*when.text),
        "condition": edge.condition.as_ref().map(|method| &*method.text),
        "otherwise": edge.otherwise.is_some(),
        "required": edge.is_required,
    };
    let each = edge.each.as_ref().map(|each| {
        let item = each.item.as_ref().map(|item| &*item.written.text);
        object! { "method": &*each.method.text, "item": item, "max_items": max_items(edge) }
    });
    let repeat = edge.repeat.as_ref().map(|(times, _)| Value::from(*times));
    with(plain, [("repeat", repeat), ("each", each)])
}

/// The agents and functions that untrusted text can reach, each with a shortest path.
fn exposure(model: &Model) -> Option<Value> {
    let exposure = Exposure::of(model)?;
    let agents = model.agents().filter_map(|(id, ty, _)| {
        Some(object! { "name": &*ty.name.text, "path": exposure.to_agent(id)?.text })
    });
    let functions = model
        .functions
        .iter()
        .enumerate()
        .filter_map(|(id, function)| {
            Some(object! { "name": &*function.name.text, "path": exposure.to_function(id)?.text })
        });
    Some(object! { "agents": array(agents), "functions": array(functions) })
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
    let taken = function.inputs.iter().filter_map(|input| match input {
        Input::Given(given) => Some(given),
        _ => None,
    });
    let described = object! {
        "kind": function.kind.word(),
        "name": &*function.name.text,
        "description": &*function.description,
        "file": &*function.ident.place.file,
        "plugin": (function.kind == FunctionKind::Kernel).then_some(&*function.plugin),
        "groups": array(function.groups.iter().map(|group| &*group.text)),
        "requires_approval": function.approval == Approval::Always,
        "parameters": array(parameters),
    };
    let labels = [
        (function.is_untrusted, "untrusted"),
        (function.is_harmless, "harmless"),
        (
            function.approval == Approval::IfUntrusted,
            "approval_if_untrusted",
        ),
    ];
    let labels = labels
        .into_iter()
        .filter_map(|(is_set, label)| is_set.then_some(label));
    let editable = function.editable.iter().map(String::as_str);
    with(
        described,
        [
            ("given", given(taken)),
            ("labels", if_any(labels)),
            ("editable", if_any(editable)),
        ],
    )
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
        object! { "to": model.name_of(&handoff.target), "when": handoff.when.as_deref() }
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
    let described = object! {
        "name": &*ty.name.text,
        "description": &*ty.description,
        "file": &*ty.ident.place.file,
        "handoffs": array(handoffs),
        "tools": tools,
        "tools_from_other_crates": array(foreign),
        "external_tools": array(agent.scope.iter().flat_map(|scope| &scope.external).map(|set| &*set.text)),
        "output": ty.output.as_deref(),
        "client": agent.client.as_deref(),
        "temperature": agent.temperature.as_ref().and_then(|text| text.parse::<f64>().ok()),
        "max_output_tokens": agent.max_output_tokens,
    };
    let delegates = agent
        .delegates
        .iter()
        .map(|delegate| model.name_of(delegate));
    let extra = agent.extra_instructions.as_ref();
    with(
        described,
        [
            ("labels", if_any(ty.labels.words())),
            ("delegates", if_any(delegates)),
            (
                "extra_instructions",
                extra.map(|(method, _)| Value::from(&*method.text)),
            ),
            ("given", extra.and_then(|(_, taken)| given(taken))),
        ],
    )
}

/// A handoff's edges stand with its agents, since workflows share them.
fn workflow(model: &Model, workflow: &Workflow, budget: &mut Budget<'_>) -> Value {
    let members = || workflow.members.iter().map(|id| &model.types[*id]);
    let nodes = members().map(|ty| {
        let edges = ty
            .edges_in(&workflow.name.text)
            .map(|declared| edge(model, declared));
        object! {
            "name": &*ty.name.text,
            "kind": ty.role(),
            "join": workflow.join(ty).word(),
            "routing": workflow.routing(model, ty).word(),
            "edges": array(edges),
        }
    });
    let views = members().filter_map(|ty| {
        let sees = workflow.sees(ty)?;
        let nodes = sees.nodes.iter().map(|node| model.name_of(node));
        Some(object! { "member": &*ty.name.text, "input": sees.input, "nodes": array(nodes) })
    });
    let cost = budget.of(workflow);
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
        "max_model_calls": cost.calls,
    };
    with(
        described,
        [
            ("web", workflow.web.map(Value::from)),
            ("sees", if_any(views)),
            ("uncounted_callers", if_any(cost.uncounted().into_iter())),
        ],
    )
}
