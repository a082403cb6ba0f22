//! Which value each parameter of a function gets.

use std::sync::Arc;

use serde_json::Value;

use crate::arguments::Arguments;
use crate::plugin::Function;
use crate::{ErrorKind, names};

/// The variable that a template passes where it names none.
const INPUT: &str = "input";

/// An argument that is written in a call. The positional one has no name.
pub(crate) type Given = (Option<String>, Arc<Value>);

/// A parameter takes the argument that is given for it, else the variable of its name. A required
/// first parameter that has neither takes `$input`.
pub(crate) fn bind(
    function: &Function,
    given: Vec<Given>,
    variables: &Arguments,
) -> Result<Arguments, ErrorKind> {
    let schema = &function.spec().parameters;
    let properties = schema["properties"].as_object().into_iter().flatten();
    let parameters: Vec<_> = properties.map(|(name, _)| name.as_str()).collect();
    let is_open = function.is_prompt() || takes_any_name(schema);
    let mut bound = Arguments::default();
    for (name, value) in given {
        let parameter = match &name {
            Some(name) => names::matching(name, &parameters, |name| name)
                .first()
                .map(|found| **found),
            None => parameters.first().copied(),
        };
        let parameter = match parameter {
            Some(parameter) => parameter.to_owned(),
            None if is_open => name.unwrap_or_else(|| INPUT.to_owned()),
            None => {
                return Err(ErrorKind::UnknownArgument {
                    function: function.name(),
                    argument: name.map_or("a positional argument".to_owned(), |name| {
                        format!("`{name}`")
                    }),
                    known: parameters.iter().map(|&name| name.to_owned()).collect(),
                });
            }
        };
        if is_bound(&bound, &parameter) {
            return Err(ErrorKind::RepeatedArgument {
                function: function.name(),
                parameter,
            });
        }
        bound.0.push((parameter, value));
    }
    let required = schema["required"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default();
    for (index, &parameter) in parameters.iter().enumerate() {
        if is_bound(&bound, parameter) {
            continue;
        }
        let is_required = required.iter().any(|name| name == parameter);
        let input = || variables.get(INPUT).filter(|_| index == 0 && is_required);
        match variables.get(parameter).or_else(input) {
            Some(value) => bound.0.push((parameter.to_owned(), Arc::clone(value))),
            None if is_required => {
                let parameter = parameter.to_owned();
                return Err(ErrorKind::MissingArgument {
                    function: function.name(),
                    parameter,
                });
            }
            None => {}
        }
    }
    if is_open {
        let rest = variables
            .0
            .iter()
            .filter(|(name, _)| bound.get(name).is_none());
        let rest: Vec<_> = rest.cloned().collect();
        bound.0.extend(rest);
    }
    Ok(bound)
}

fn is_bound(bound: &Arguments, parameter: &str) -> bool {
    bound.0.iter().any(|(name, _)| name == parameter)
}

/// True of a closure over a map or a `Value`. A declared function always lists what it requires.
fn takes_any_name(schema: &Value) -> bool {
    let has_parameters = schema["properties"]
        .as_object()
        .is_some_and(|all| !all.is_empty());
    match schema.get("additionalProperties") {
        Some(additional) => *additional != false,
        None => !has_parameters && schema.get("required").is_none(),
    }
}

/// The arguments as a tool takes them. The runtime turns text into other types; this does the
/// reverse, for a value that is given to a parameter of text.
pub(crate) fn to_object(arguments: &Arguments, schema: &Value) -> Value {
    let fields = arguments.0.iter().map(|(name, value)| {
        let wants_text = match &schema["properties"][name]["type"] {
            Value::Array(kinds) => kinds.iter().all(|kind| kind == "string" || kind == "null"),
            kind => kind == "string",
        };
        match &**value {
            Value::String(_) | Value::Null => (name.clone(), Value::clone(value)),
            other if wants_text => (name.clone(), other.to_string().into()),
            other => (name.clone(), other.clone()),
        }
    });
    Value::Object(fields.collect())
}
