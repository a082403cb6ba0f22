//! A schema as the flat list of forms that a value may take.

use serde_json::{Map, Value};

/// Bounds the work on a schema whose references form a cycle.
const MAX_STEPS: usize = 10_000;

/// The keywords that spell alternatives, and so are not left on a [`Form`].
const STRUCTURAL: [&str; 7] = ["$ref", "$defs", "anyOf", "oneOf", "type", "enum", "const"];

/// One form of a value: of one type, or one constant.
#[derive(Clone, Default)]
pub(super) struct Form<'a> {
    /// `None` is any type.
    pub(super) kind: Option<&'a str>,
    pub(super) constant: Option<&'a Value>,
    /// The schemas that it came through, outermost first. Each adds its keywords.
    layers: Vec<&'a Map<String, Value>>,
}

impl<'a> Form<'a> {
    pub(super) fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.all(keyword).next()
    }

    /// Every layer's value for the keyword.
    pub(super) fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.layers
            .iter()
            .filter_map(move |layer| layer.get(keyword))
    }

    pub(super) fn keywords(&self) -> impl Iterator<Item = &'a str> {
        let all = self.layers.iter().flat_map(|layer| layer.keys());
        all.map(String::as_str)
            .filter(|keyword| !STRUCTURAL.contains(keyword))
    }

    pub(super) fn properties(&self) -> Vec<(&'a str, &'a Value)> {
        let all = self
            .all("properties")
            .filter_map(Value::as_object)
            .flatten();
        all.map(|(name, schema)| (name.as_str(), schema)).collect()
    }

    pub(super) fn requires(&self, name: &str) -> bool {
        self.all("required")
            .filter_map(Value::as_array)
            .flatten()
            .any(|other| other == name)
    }

    /// Whether it has room for `other`, going by type and constant alone.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let widens = (other.kind, self.kind) == (Some("integer"), Some("number"));
        match self.constant {
            Some(_) => self.constant == other.constant,
            None => self.kind.is_none() || self.kind == other.kind || widens,
        }
    }

    /// The property and constant that tell an enum's variants apart.
    pub(super) fn tag(&self) -> Option<(&'a str, &'a Value)> {
        let mut properties = self.properties().into_iter();
        properties.find_map(|(name, schema)| Some((name, schema.get("const")?)))
    }

    pub(super) fn label(&self) -> String {
        match (self.constant, self.kind, self.tag(), &self.properties()[..]) {
            (Some(constant), ..) => constant.to_string(),
            (_, _, Some((name, value)), _) => format!("an object whose `{name}` is {value}"),
            (_, _, _, [(only, _)]) => format!("an object with `{only}`"),
            (_, Some("null"), ..) => "null".to_owned(),
            (_, Some(kind @ ("integer" | "array" | "object")), ..) => format!("an {kind}"),
            (_, Some(kind), ..) => format!("a {kind}"),
            (_, None, ..) => "any value".to_owned(),
        }
    }
}

pub(super) fn forms<'a>(schema: &'a Value, root: &'a Value) -> Vec<Form<'a>> {
    let (mut forms, mut open) = (Vec::new(), vec![(schema, Form::default())]);
    for _ in 0..MAX_STEPS {
        let Some((schema, mut form)) = open.pop() else {
            break;
        };
        if *schema == false {
            continue;
        }
        form.layers.extend(schema.as_object());
        let reference = schema["$ref"]
            .as_str()
            .and_then(|path| root.pointer(path.strip_prefix('#')?));
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        if let Some(target) = reference {
            open.push((target, form));
        } else if let Some(choices) = choices {
            open.extend(choices.iter().rev().map(|choice| (choice, form.clone())));
        } else {
            split(&form, &mut forms);
        }
    }
    forms
}

/// Adds one form for each constant, or else for each type.
fn split<'a>(form: &Form<'a>, forms: &mut Vec<Form<'a>>) {
    let listed = |value: &'a Value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
    };
    let constants = form
        .get("const")
        .map(std::slice::from_ref)
        .or(form.get("enum").map(listed));
    let like = |kind, constant| Form {
        kind,
        constant,
        layers: form.layers.clone(),
    };
    match (constants, form.all("type").last()) {
        (Some(all), _) => forms.extend(all.iter().map(|one| like(Some(kind_of(one)), Some(one)))),
        (None, Some(kinds)) => {
            forms.extend(listed(kinds).iter().map(|kind| like(kind.as_str(), None)))
        }
        (None, None) => forms.push(form.clone()),
    }
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
