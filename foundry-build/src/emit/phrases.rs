//! How the graph page words a declaration, in Markdown.

use super::budget::Cost;
use super::markdown::{code, list, plain};
use crate::model::{Agent, Approval, Function, FunctionKind, Model, Step, Stop, Type};

/// The most functions or agents that are repeated, when the page has them elsewhere.
pub(super) const MAX_LISTED: usize = 20;

pub(super) fn bound(cost: Cost) -> String {
    let count = |calls: u64| match calls {
        u64::MAX => "too many to count".to_owned(),
        calls => calls.to_string(),
    };
    let mut text = count(cost.calls);
    if cost.undelegated != cost.calls {
        text += &format!(", or {} if no delegate is called", count(cost.undelegated));
    }
    match &cost.uncounted()[..] {
        [] => text,
        callers => format!(
            "{text}, plus any made by {}, which the build cannot count",
            callers.join(" or ")
        ),
    }
}

pub(super) fn condition(stop: &Stop) -> String {
    stop.meaning
        .as_deref()
        .map_or_else(|| code(&stop.expression.text), plain)
}

pub(super) fn takes(model: &Model, step: &Step) -> String {
    let if_any = |is_optional| if is_optional { " if there is one" } else { "" };
    let reads = step.reads.iter().map(|read| {
        let what = if read.is_list { "list" } else { "output" };
        format!(
            "the {what} of {}{}",
            code(model.name_of(&read.node)),
            if_any(read.is_optional)
        )
    });
    let items = step
        .items
        .iter()
        .map(|item| format!("its item, a {}", code(&item.written.text)));
    let given = step.given.iter().map(|given| {
        format!(
            "the given {}{}",
            code(&given.name),
            if_any(given.is_optional)
        )
    });
    let whole = [
        (step.takes_inputs, "the input and what is delivered"),
        (step.takes_context, "the context"),
    ];
    let whole = whole
        .into_iter()
        .filter(|(is_taken, _)| *is_taken)
        .map(|(_, what)| what.to_owned());
    list(reads.chain(items).chain(given).chain(whole))
}

pub(super) fn describe_tools(model: &Model, agent: &Agent) -> String {
    let Some(scope) = &agent.scope else {
        let names = model
            .functions_of(FunctionKind::Agent)
            .map(|function| code(&function.name.text));
        let names: Vec<_> = names.take(MAX_LISTED + 1).collect();
        return match names.len() {
            1..=MAX_LISTED => format!("every registered function: {}", names.join(", ")),
            _ => "every registered function".to_owned(),
        };
    };
    let own = scope
        .tools
        .iter()
        .map(|id| &model.functions[*id])
        .map(|function| {
            format!(
                "{}{}",
                code(&function.name.text),
                match function.approval {
                    Approval::Always => " (approval)",
                    Approval::IfUntrusted => " (approval if exposed)",
                    Approval::Never => "",
                }
            )
        });
    let types = scope
        .types
        .iter()
        .filter(|ty| ty.is_foreign())
        .map(|ty| format!("all of {}", code(&ty.written.text)));
    let functions = scope
        .functions
        .iter()
        .filter(|f| f.is_foreign())
        .map(|f| code(&f.written.text));
    let external = scope
        .external
        .iter()
        .map(|set| format!("the external set {}", code(&set.text)));
    let delegates = agent
        .delegates
        .iter()
        .map(|delegate| format!("the delegate {}", code(model.name_of(delegate))));
    let all = list(
        own.chain(types)
            .chain(functions)
            .chain(external)
            .chain(delegates),
    );
    if all.is_empty() {
        "none".to_owned()
    } else {
        all
    }
}

pub(super) fn settings(ty: &Type, agent: &Agent) -> String {
    let tokens = agent.max_output_tokens.map(|tokens| tokens.to_string());
    let extra = agent
        .extra_instructions
        .as_ref()
        .map(|(method, _)| method.text.clone());
    let all = [
        ("extra instructions", &extra),
        ("output", &ty.output),
        ("client", &agent.client),
        ("temperature", &agent.temperature),
        ("max output tokens", &tokens),
    ];
    list(
        all.into_iter()
            .filter_map(|(name, value)| Some(format!("{name} {}", code(value.as_ref()?)))),
    )
}

pub(super) fn signature(function: &Function) -> String {
    let parameters = function
        .parameters()
        .map(|parameter| match &parameter.default {
            Some(default) => format!("{} = {default}", parameter.name.text),
            None => parameter.name.text.clone(),
        });
    code(&format!("{}({})", function.name.text, list(parameters)))
}

pub(super) fn approval(function: &Function) -> String {
    let when = match function.approval {
        Approval::Always => "required",
        Approval::IfUntrusted => "if exposed",
        Approval::Never if function.is_harmless => "none: harmless",
        Approval::Never => "",
    };
    match list(function.editable.iter().map(|name| code(name))) {
        editable if editable.is_empty() => when.to_owned(),
        editable => format!("{when} (may correct {editable})"),
    }
}
