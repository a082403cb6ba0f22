//! Random schemas in the forms that generators and people write, and values that tend to fit them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const KEYS: [&str; 4] = ["a", "b", "items", "$ref"];
const WORDS: [&str; 5] = ["", "a", "b", "12", "ab"];
/// Marks a node whose `type` is left out of what is sent.
const UNTYPED: &str = "x-untyped";

pub(super) struct Case {
    /// What the schema is meant to say.
    pub(super) meant: Value,
    /// The same, as its author wrote it.
    pub(super) written: Value,
    /// It has a rule that tool parameters can only describe.
    pub(super) is_inexact: bool,
    /// It has a rule that strict mode can only describe.
    pub(super) is_inexact_if_strict: bool,
}

struct Maker {
    rng: Rng,
    is_draft_7: bool,
    is_inexact: bool,
    is_inexact_if_strict: bool,
    references: Vec<String>,
}

pub(super) fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let is_draft_7 = rng.bool();
    let home = if is_draft_7 { "definitions" } else { "$defs" };
    let mut maker = Maker {
        rng,
        is_draft_7,
        is_inexact: false,
        is_inexact_if_strict: false,
        references: Vec::new(),
    };
    let leaf = maker.any(1);
    maker.references.push(format!("#/{home}/Leaf%3CT%3E"));
    if maker.rng.u8(..3) == 0 {
        maker
            .references
            .extend(["#".into(), format!("#/{home}/Node")]);
    }
    let node = maker.object(1, true);
    let mut meant = match maker.rng.u8(..8) {
        0 => maker.inexact_root(Maker::tagged),
        1 => maker.inexact_root(Maker::one_key_of),
        2 => maker.both_objects(2),
        3 => json!({"allOf": [{"$ref": format!("#/{home}/Node")}]}),
        4 => json!({"type": "array", "items": maker.member(2)}),
        _ => maker.object(3, true),
    };
    meant[home] = json!({"Leaf<T>": leaf, "Node": node});
    meant["$schema"] = json!(match is_draft_7 {
        true => "http://json-schema.org/draft-07/schema#",
        false => "https://json-schema.org/draft/2020-12/schema",
    });
    let mut written = meant.clone();
    leave_out_types(&mut written);
    Case {
        meant,
        written,
        is_inexact: maker.is_inexact,
        is_inexact_if_strict: maker.is_inexact || maker.is_inexact_if_strict,
    }
}

fn leave_out_types(value: &mut Value) {
    match value {
        Value::Object(node) => {
            if node.remove(UNTYPED).is_some() {
                node.remove("type");
            }
            node.values_mut().for_each(leave_out_types);
        }
        Value::Array(items) => items.iter_mut().for_each(leave_out_types),
        _ => {}
    }
}

impl Maker {
    fn inexact_root(&mut self, make: fn(&mut Self, u8) -> Value) -> Value {
        self.is_inexact = true;
        make(self, 2)
    }

    /// A property or an item, which may refer to what it is in.
    fn member(&mut self, depth: u8) -> Value {
        match self.rng.choice(&self.references).cloned() {
            Some(to) if self.rng.u8(..4) == 0 => json!({"$ref": to, "description": "Shared."}),
            _ => self.any(depth),
        }
    }

    fn any(&mut self, depth: u8) -> Value {
        let Some(depth) = depth.checked_sub(1) else {
            return self.scalar();
        };
        match self.rng.u8(..14) {
            0 | 1 => self.object(depth, true),
            2 => json!({"type": "array", "items": self.member(depth)}),
            3 => self.tuple(depth),
            4 => json!({"type": "object", "additionalProperties": self.member(depth)}),
            5 => json!({"anyOf": [self.any(depth), {"type": "null"}]}),
            6 => {
                self.is_inexact_if_strict = true;
                let variants = [self.scalar(), self.scalar()];
                // Constants are joined into one `enum`, which allows even one that two variants have.
                self.is_inexact |= variants.iter().all(|it| it["type"].is_null());
                json!({ "oneOf": variants })
            }
            7 => self.both_objects(depth),
            8 => self.tagged(depth),
            9 => self.one_key_of(depth),
            10 => {
                let both = json!({"allOf": [self.scalar(), self.scalar()]});
                self.note_contradiction(&both["allOf"][0], &both["allOf"][1]);
                both
            }
            _ => self.scalar(),
        }
    }

    fn scalar(&mut self) -> Value {
        let plain = json!([
            true,
            {},
            {"description": "Anything."},
            {"type": "string"},
            {"type": "boolean", "default": true},
            {"type": "integer", "format": "int64"},
            {"type": ["number", "null"]},
            {"type": ["string", "integer"]},
            {"type": ["string", "null"], "enum": ["a", null]},
            {"enum": ["a", "b"]},
            {"enum": [1, "a", null]},
            {"const": 2},
            {"oneOf": [{"const": "a", "description": "First."}, {"enum": ["b", "12"]}]},
            {"type": "array"},
            {"type": "object"},
        ]);
        let limited = json!([
            {"type": "integer", "minimum": 1},
            {"type": "integer", "exclusiveMinimum": 0, "maximum": 2},
            {"type": "number", "multipleOf": 2},
            {"type": "string", "pattern": r"^\d+$"},
            {"type": "string", "minLength": 1, "not": {"const": "a"}},
            {"type": "array", "items": {"type": "integer"}, "uniqueItems": true},
        ]);
        let inexact = json!([
            {"type": "string", "pattern": "b"},
            {"type": "string", "not": {"pattern": "b"}},
            {"type": "string", "maxLength": 5000},
            false,
        ]);
        let forms = match self.rng.u8(..12) {
            0 => {
                self.is_inexact = true;
                inexact
            }
            1 | 2 => {
                self.is_inexact_if_strict = true;
                limited
            }
            _ => plain,
        };
        self.rng.choice(forms.as_array().unwrap()).unwrap().clone()
    }

    fn object(&mut self, depth: u8, may_be_closed: bool) -> Value {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for key in KEYS {
            if self.rng.bool() {
                properties.insert(key.into(), self.member(depth));
                required.extend(self.rng.bool().then_some(key));
            }
        }
        let mut object = json!({"type": "object", "properties": properties, "required": required});
        match self.rng.u8(..8) {
            0 | 1 if may_be_closed && depth > 1 => object["additionalProperties"] = false.into(),
            2 => object[UNTYPED] = true.into(),
            _ => {}
        }
        object
    }

    /// A property that no value can fit is left out, and is then no longer refused.
    fn note_contradiction(&mut self, one: &Value, other: &Value) {
        let is_simple = |it: &Value| {
            ["string", "integer", "boolean"]
                .iter()
                .any(|kind| it["type"] == *kind)
        };
        self.is_inexact |= !is_simple(one) || one["type"] != other["type"];
    }

    fn both_objects(&mut self, depth: u8) -> Value {
        let (one, other) = (self.object(depth, false), self.object(depth, false));
        for key in KEYS {
            if let [Some(one), Some(other)] = [&one, &other].map(|it| it["properties"].get(key)) {
                self.note_contradiction(one, other);
            }
        }
        json!({"allOf": [one, other]})
    }

    fn tuple(&mut self, depth: u8) -> Value {
        let positions = json!([self.member(depth), self.member(depth)]);
        let (first, rest) = match self.is_draft_7 {
            true => ("items", "additionalItems"),
            false => ("prefixItems", "items"),
        };
        match self.rng.u8(..3) {
            0 => json!({"type": "array", first: positions, "minItems": 2, "maxItems": 2}),
            1 => json!({"type": "array", first: positions, rest: self.rng.bool()}),
            _ => json!({"type": "array", first: positions}),
        }
    }

    /// An internally tagged enum, perhaps flattened into a struct.
    fn tagged(&mut self, depth: u8) -> Value {
        let variants = ["x", "y"].map(|tag| {
            let own = format!("of_{tag}");
            let properties = json!({"kind": {"const": tag}, own: self.member(depth)});
            json!({"type": "object", "properties": properties, "required": ["kind"]})
        });
        let mut union = match self.rng.bool() {
            true => self.object(depth, false),
            false => json!({}),
        };
        union["oneOf"] = json!(variants);
        union
    }

    fn one_key_of(&mut self, depth: u8) -> Value {
        self.is_inexact_if_strict = true;
        let properties = json!({"a": self.member(depth), "b": self.member(depth)});
        let union = if self.rng.bool() { "oneOf" } else { "anyOf" };
        json!({"type": "object", "properties": properties, union: [{"required": ["a"]}, {"required": ["b"]}]})
    }
}

/// A value that often fits `schema`. A validator says whether it does.
pub(super) fn sample(rng: &mut Rng, schema: &Value, root: &Value, depth: u8) -> Value {
    let list = |key: &str| schema[key].as_array().cloned().unwrap_or_default();
    let Some(depth) = depth.checked_sub(1).filter(|_| rng.u8(..30) > 0) else {
        return rng
            .choice([json!(1), json!("a"), json!([]), json!({})])
            .unwrap();
    };
    if let Some(constant) = schema.get("const").cloned().or(rng.choice(list("enum"))) {
        return constant;
    }
    let target = schema["$ref"].as_str();
    let target = target.and_then(|to| root.pointer(&to[1..].replace("%3CT%3E", "<T>")));
    let mut parts = list("allOf");
    parts.extend(target.cloned());
    parts.extend(rng.choice(list("anyOf")));
    parts.extend(rng.choice(list("oneOf")));
    let kind = rng.choice(list("type")).unwrap_or(schema["type"].clone());
    let mut value = match kind.as_str() {
        Some("null") => Value::Null,
        Some("boolean") => rng.bool().into(),
        Some("integer") => rng.i8(-1..4).into(),
        Some("number") => rng.choice([json!(0.5), json!(2)]).unwrap(),
        Some("array") => {
            let mut items = [list("prefixItems"), list("items")].concat();
            if items.is_empty() || rng.u8(..4) == 0 {
                items.extend(vec![schema["items"].clone(); rng.usize(..3)]);
            }
            items
                .iter()
                .map(|it| sample(rng, it, root, depth))
                .collect()
        }
        Some("object") => {
            let mut fields = schema["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            fields.retain(|name, _| list("required").contains(&json!(name)) || rng.bool());
            let more = schema
                .get("additionalProperties")
                .filter(|it| it.is_object());
            fields.extend(more.map(|it| ("7".into(), it.clone())));
            let fields = fields.into_iter();
            fields
                .map(|(name, it)| (name, sample(rng, &it, root, depth)))
                .collect()
        }
        _ => rng.choice(WORDS).unwrap().into(),
    };
    for part in parts {
        match (&mut value, sample(rng, &part, root, depth)) {
            (Value::Object(fields), Value::Object(more)) => fields.extend(more),
            (_, other) if kind.is_null() => value = other,
            _ => {}
        }
    }
    value
}
