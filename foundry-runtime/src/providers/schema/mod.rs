//! Rewrites JSON Schemas into the subsets that model servers accept.
//!
//! Every schema has its [`references`] inlined and is put in one [`normal`] form. From that come
//! the forms for a tool's [`parameters`], for [`strict`] mode and for [`gemini`]. A rule that a
//! target cannot take moves into the description, where the model still reads it.
//!
//! A tool's optional parameters are offered without `null`, and the rest is rewritten like this:
//!
//! | The schema has | It goes out as |
//! |---|---|
//! | `$ref`, `allOf` | inlined and merged; a recursive schema keeps references to its `$defs` |
//! | A union at the root, such as a tagged enum | one object with the properties of all variants; its description lists the valid sets |
//! | A root that is no object, such as a `Vec` | an object with one parameter, `value` |
//! | `true`, `false`, an array without `items` | `{}`, no such property, `"items": {}` |
//! | A tuple | `prefixItems`, and `items` that allows what any position does |
//! | Draft 4 to 7 or OpenAPI forms, `null` for a keyword | draft 2020-12 |
//! | A `pattern` that is unanchored or has lookarounds or `\s`; a length of 2,000 or more | words, because llama.cpp makes no grammar of them |
//!
//! For Gemini, `const`, `oneOf` and lists of types become `enum` and `anyOf`, and other keywords
//! become words.

mod gemini;
mod intersect;
mod node;
mod normal;
mod parameters;
mod pattern;
mod references;
mod strict;

use std::borrow::Cow;

use serde_json::{Value, json};

use self::node::visit;
use self::references::Cycles;

/// Whose rules an output schema must follow.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    not(all(feature = "openai", feature = "anthropic")),
    expect(dead_code, reason = "each protocol has its own targets")
)]
pub(super) enum Target {
    OpenAi,
    Anthropic {
        limits_unions: bool,
    },
    Gemini,
    /// Any other server, such as llama.cpp, which turns the schema into a grammar.
    Compatible,
}

impl Target {
    #[cfg(feature = "anthropic")]
    pub(super) fn anthropic(model: &str) -> Self {
        let unlimited = ["claude-opus-5-6", "claude-sonnet-5-6"];
        let limits_unions = !unlimited.iter().any(|name| model.starts_with(name));
        Self::Anthropic { limits_unions }
    }
}

/// Gateways pass Gemini's rules on, so the model's name counts and not the host.
pub(super) fn is_gemini(model: &str) -> bool {
    model.contains("gemini")
}

/// A tool's parameters as a plain object, without `$ref` unless the schema is recursive.
///
/// Most schemas need no change, and are not copied.
pub(super) fn portable(schema: &Value) -> Cow<'_, Value> {
    if schema["type"] == "object"
        && schema["properties"].is_object()
        && parameters::is_plain(schema)
    {
        return Cow::Borrowed(schema);
    }
    let mut normal = normal::form(schema, Cycles::Keep);
    parameters::name_unit_variants(schema, &mut normal);
    Cow::Owned(parameters::of(normal, !node::may_be_object(schema)))
}

/// Parameters whose only one, `value`, has this schema.
pub(super) fn wrapped(schema: &Value) -> Value {
    parameters::of(normal::form(schema, Cycles::Keep), true)
}

/// [`portable`] parameters in the subset of OpenAPI that Gemini's functions take.
pub(super) fn for_gemini(parameters: &Value) -> Value {
    let mut schema = normal::form(parameters, Cycles::Cut);
    visit(&mut schema, &mut gemini::restrict);
    schema
}

/// The schema for the protocol's own output field and whether it is strict, if the target takes it.
pub(super) fn for_output(schema: &Value, target: Target) -> Option<(Value, bool)> {
    let mut schema = normal::form(schema, Cycles::Keep);
    let mut found = match (strict::of(&schema, target), target) {
        (Some(strict), _) => (strict, true),
        (None, Target::Anthropic { .. }) => return None,
        (None, Target::OpenAi) if !node::is_plain_object(&schema) => return None,
        (None, Target::OpenAi) => {
            let root = schema.as_object_mut()?;
            root.entry("properties").or_insert_with(|| json!({}));
            visit(&mut schema, &mut normal::give_tuple_items);
            (schema, false)
        }
        // llama.cpp holds a tuple to its positions only while it has no `items`.
        (None, Target::Gemini | Target::Compatible) => (schema, false),
    };
    if target == Target::Gemini {
        visit(&mut found.0, &mut gemini::restrict);
    }
    Some(found)
}

/// Tells the model the schema in words, for when the provider cannot enforce it.
pub(super) fn instruction(schema: &Value) -> String {
    format!("Reply with JSON alone, valid against this JSON Schema:\n{schema}")
}
