//! A tool's parameters, whose root must be a plain object everywhere.

use serde_json::{Value, json};

use super::intersect::intersect;
use super::node::{
    Node, UNIONS, any_of, constants, describe, distinct, is, list, put_in_words, set_types,
    take_list, types, visit,
};
use super::normal::{TYPES, give_tuple_items, has_grammar, is_well_formed};

/// Whether every server takes a schema as it is. It may say no to one that they would.
pub(super) fn is_plain(schema: &Value) -> bool {
    let Value::Object(node) = schema else {
        return false;
    };
    let is_typed = |kind| schema["type"] == kind;
    node.iter().all(|(keyword, value)| match keyword.as_str() {
        "type" => {
            TYPES.iter().any(|name| value == name)
                && (value != "array" || node.contains_key("items"))
        }
        "properties" => {
            is_typed("object")
                && value
                    .as_object()
                    .is_some_and(|all| all.values().all(is_plain))
        }
        "required" => value.as_array().is_some_and(|names| {
            names.iter().enumerate().all(|(index, name)| {
                let declared = name
                    .as_str()
                    .and_then(|name| schema["properties"].get(name));
                declared.is_some() && !names[..index].contains(name)
            })
        }),
        "items" => is_typed("array") && is_plain(value),
        "additionalProperties" => value.is_boolean() || is_plain(value),
        "enum" => {
            is_typed("string")
                && (value.as_array())
                    .is_some_and(|all| !all.is_empty() && all.iter().all(Value::is_string))
        }
        "description" | "title" | "default" | "examples" | "format" | "pattern" | "minimum"
        | "maximum" | "minLength" | "maxLength" | "minItems" | "maxItems" | "uniqueItems" => {
            is_well_formed(keyword, value) && has_grammar(keyword, value)
        }
        _ => false,
    })
}

/// The parameters for a schema in normal form, or with `wraps` for one parameter of that schema.
pub(super) fn of(schema: Value, wraps: bool) -> Value {
    let Value::Object(mut root) = schema else {
        return json!({ "type": "object", "properties": {} });
    };
    let definitions = root.shift_remove("$defs");
    let mut schema = match wraps {
        true if types(&root) == ["null"] => json!({ "type": "object", "properties": {} }),
        true => json!({ "type": "object", "properties": { "value": root }, "required": ["value"] }),
        false => flattened(root).into(),
    };
    if let Some(definitions) = definitions {
        schema["$defs"] = definitions;
    }
    visit(&mut schema, &mut |node| {
        drop_null_from_optional_properties(node);
        give_tuple_items(node);
    });
    schema
}

/// `FunctionTool` calls an enum an object even if some variants are bare names, which normal form
/// then drops. serde also reads such a variant from `{"Name": null}`.
pub(super) fn name_unit_variants(original: &Value, normal: &mut Value) {
    let variants = original["oneOf"].as_array().into_iter().flatten();
    let variants = variants.filter(|it| original["type"] == "object" && it["type"] == "string");
    let mut named = Vec::new();
    for variant in variants.filter_map(Value::as_object) {
        let names = constants(variant).into_iter().flatten();
        for name in names.filter_map(Value::as_str) {
            let mut unit = json!({
                "type": "object",
                "properties": { name: { "type": "null" } },
                "required": [name],
                "additionalProperties": false,
            });
            if let Some(description) = variant.get("description") {
                unit["description"] = description.clone();
            }
            named.push(unit);
        }
    }
    if let Some(root) = normal.as_object_mut().filter(|_| !named.is_empty()) {
        root.shift_remove("not");
        named.extend(take_list(root, "oneOf"));
        root.insert("oneOf".into(), named.into());
    }
}

/// One object with the properties of all variants, whose description says which go together.
fn flattened(mut root: Node) -> Node {
    let mut variants = Vec::new();
    for union in UNIONS {
        for variant in take_list(&mut root, union) {
            collect_objects(variant, &mut variants);
        }
    }
    if !variants.is_empty() {
        root.shift_remove("type");
        intersect(&mut root, merged(&variants));
        let lines = distinct(variants.iter().map(|it| summary(it).into()));
        if lines.len() > 1 {
            let lines: Vec<_> = lines.iter().filter_map(Value::as_str).collect();
            let lines = lines.join("\n- ");
            describe(
                &mut root,
                &format!("Give one of these sets of parameters:\n- {lines}"),
            );
        }
    }
    root.insert("type".into(), "object".into());
    let required = list(&root, "required").to_vec();
    if let Value::Object(properties) = root.entry("properties").or_insert_with(|| json!({})) {
        for name in required.iter().filter_map(Value::as_str) {
            properties.entry(name).or_insert_with(|| json!({}));
        }
    }
    put_in_words(&mut root, |keyword, _| {
        !matches!(keyword, "allOf" | "enum" | "const" | "not")
    });
    root
}

fn collect_objects(variant: Value, found: &mut Vec<Node>) {
    let Value::Object(mut variant) = variant else {
        return;
    };
    let inner = UNIONS.map(|union| take_list(&mut variant, union)).concat();
    if inner.is_empty() || variant.contains_key("properties") {
        found.extend((types(&variant).is_empty() || is(&variant, "object")).then_some(variant));
    }
    for variant in inner {
        collect_objects(variant, found);
    }
}

fn properties(variant: &Node) -> impl Iterator<Item = (&String, &Value)> {
    let all = variant.get("properties").and_then(Value::as_object);
    all.into_iter().flatten()
}

/// An object that allows what any of the variants does.
fn merged(variants: &[Node]) -> Node {
    let mut all = Node::new();
    for (name, property) in variants.iter().flat_map(properties) {
        if let Value::Array(forms) = all.entry(name).or_insert_with(|| json!([])) {
            forms.push(property.clone());
        }
    }
    for forms in all.values_mut() {
        *forms = either(forms.as_array().map_or(&[], Vec::as_slice));
    }
    let mut required = list(&variants[0], "required").to_vec();
    required.retain(|name| {
        variants
            .iter()
            .all(|it| list(it, "required").contains(name))
    });
    let mut object = Node::from_iter([
        ("properties".into(), all.into()),
        ("required".into(), required.into()),
    ]);
    let more = |variant: &Node| match variant.contains_key("patternProperties") {
        true => Some(Value::Bool(true)),
        false => variant.get("additionalProperties").cloned(),
    };
    let stated: Vec<_> = variants.iter().filter_map(more).collect();
    let is_complete = stated.len() == variants.len();
    let open: Vec<_> = stated.into_iter().filter(|it| it != false).collect();
    let more = match (is_complete, open.is_empty()) {
        (false, true) => return object,
        (true, true) => false.into(),
        (true, false) if open.iter().all(Value::is_object) => any_of(open),
        (_, false) => true.into(),
    };
    object.insert("additionalProperties".into(), more);
    object
}

/// A property's schema, from its forms in the variants. Those of a tag become one `enum`.
fn either(forms: &[Value]) -> Value {
    let names = |form| constants(Value::as_object(form)?).filter(|_| form["type"] == "string");
    let tags = forms.iter().map(names).collect::<Option<Vec<_>>>();
    match tags.filter(|_| forms.iter().any(|form| *form != forms[0])) {
        Some(tags) => {
            let mut tag = Node::from_iter([
                ("type".into(), "string".into()),
                ("enum".into(), distinct(tags.concat()).into()),
            ]);
            for text in forms.iter().filter_map(|form| form["description"].as_str()) {
                describe(&mut tag, text);
            }
            tag.into()
        }
        None => any_of(forms.iter().cloned()),
    }
}

/// For example `kind = "walk", steps, pace (optional): Goes on foot.`
fn summary(variant: &Node) -> String {
    let required = list(variant, "required");
    let declared = properties(variant).map(|(name, property)| {
        let is_required = required.iter().any(|key| key == name);
        match property.as_object().and_then(constants) {
            _ if !is_required => format!("{name} (optional)"),
            Some([only]) => format!("{name} = {only}"),
            _ => name.clone(),
        }
    });
    let others = required.iter().filter_map(Value::as_str);
    let others = others.filter(|name| properties(variant).all(|(key, _)| key != name));
    let names: Vec<_> = declared.chain(others.map(str::to_owned)).collect();
    let names = match names.is_empty() {
        true => "none".to_owned(),
        false => names.join(", "),
    };
    match variant.get("description").and_then(Value::as_str) {
        Some(description) => format!("{names}: {description}"),
        None => names,
    }
}

/// A property that may be left out need not also be `null`, and then has a single type.
fn drop_null_from_optional_properties(node: &mut Node) {
    let required = list(node, "required").to_vec();
    let Some(Value::Object(properties)) = node.get_mut("properties") else {
        return;
    };
    for (name, property) in properties {
        if let Value::Object(property) = property
            && !required.iter().any(|key| key == name)
        {
            drop_null(property);
        }
    }
}

fn drop_null(node: &mut Node) {
    let is_null = |variant: &Value| variant["type"] == "null";
    if let [first, second] = list(node, "anyOf")
        && is_null(first) != is_null(second)
        && !node.contains_key("type")
        && let Some(Value::Object(only)) =
            take_list(node, "anyOf").into_iter().find(|it| !is_null(it))
    {
        intersect(node, only);
    }
    if is(node, "null") && types(node).len() > 1 {
        let others = types(node).iter().filter(|name| *name != "null");
        set_types(node, others.cloned().collect());
        if let Some(Value::Array(values)) = node.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
    }
    if node.get("default") == Some(&Value::Null) {
        node.shift_remove("default");
    }
}
