//! Replaces each `$ref` by what it names, as a member of `allOf`.

use serde_json::{Value, json};

use super::node::{Node, children, is_annotation, take_list};
use crate::output::by_schema::size;
use crate::output::reference::resolve;

/// The most values that are copied into one schema. Types that share types multiply.
const MAX_COPIED: usize = 50_000;
/// The deepest that a reference is inlined.
const MAX_DEPTH: usize = 64;

/// What becomes of a schema that is recursive, or too large without its references.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cycles {
    /// It keeps references, each to an entry of `$defs` at its root: llama.cpp knows no others.
    Keep,
    /// It says only the type of what it cannot inline.
    Cut,
}

pub(super) fn inlined(root: &Value, cycles: Cycles) -> Value {
    let mut inliner = Inliner::new(root, false);
    let whole = inliner.copy(root, At::TOP);
    if !inliner.has_cut || cycles == Cycles::Cut {
        return whole;
    }
    let mut inliner = Inliner::new(root, true);
    let mut schema = inliner.copy(root, At::TOP);
    let mut definitions = Node::new();
    while let Some((name, target)) = inliner.kept.get(definitions.len()).cloned() {
        definitions.insert(name, inliner.copy(target, At::TOP));
    }
    if let Some(root) = schema.as_object_mut().filter(|_| !definitions.is_empty()) {
        root.insert("$defs".into(), definitions.into());
    }
    schema
}

#[derive(Clone, Copy)]
struct At {
    depth: usize,
    /// How many levels into the value the schema applies.
    level: usize,
    /// The schema is merged with others, so its keywords must be at hand.
    is_merged: bool,
}

impl At {
    const TOP: Self = Self {
        depth: 0,
        level: 0,
        is_merged: true,
    };
}

struct Inliner<'a> {
    root: &'a Value,
    keeps_references: bool,
    budget: usize,
    has_cut: bool,
    /// The schemas that are being copied, each with its level.
    open: Vec<(&'a Value, usize)>,
    kept: Vec<(String, &'a Value)>,
}

impl<'a> Inliner<'a> {
    fn new(root: &'a Value, keeps_references: bool) -> Self {
        Self {
            root,
            keeps_references,
            budget: MAX_COPIED,
            has_cut: false,
            open: Vec::new(),
            kept: Vec::new(),
        }
    }

    fn copy(&mut self, target: &'a Value, at: At) -> Value {
        let mut schema = match target {
            Value::Object(node) => {
                let is_used = |key: &str| !matches!(key, "$defs" | "definitions");
                let used = node.iter().filter(|(key, _)| is_used(key));
                Value::Object(used.map(|(key, it)| (key.clone(), it.clone())).collect())
            }
            other => other.clone(),
        };
        self.budget = self.budget.saturating_sub(size(&schema));
        self.open.push((target, at.level));
        self.expand(&mut schema, at);
        self.open.pop();
        schema
    }

    fn expand(&mut self, schema: &mut Value, at: At) {
        let Value::Object(node) = schema else { return };
        node.retain(|key, _| !matches!(key.as_str(), "$defs" | "definitions"));
        split_dependencies(node);
        let rules = node.keys().filter(|key| !is_annotation(key)).count();
        let is_merged = at.is_merged || rules > 1;
        for (keyword, child) in children(node) {
            let is_alternative = matches!(keyword, "anyOf" | "oneOf");
            let in_place = is_alternative
                || matches!(
                    keyword,
                    "allOf" | "not" | "if" | "then" | "else" | "dependentSchemas"
                );
            let below = At {
                depth: at.depth + 1,
                level: at.level + usize::from(!in_place),
                is_merged: keyword == "allOf" || (is_alternative && is_merged),
            };
            self.expand(child, below);
        }
        let reference = ["$ref", "$dynamicRef", "$recursiveRef"].map(|key| node.shift_remove(key));
        // What a reference to another document, or to nothing, stands for cannot be known.
        if let Some(Value::String(reference)) = reference.into_iter().flatten().next()
            && let Some(target) = resolve(self.root, &reference)
        {
            let mut parts = vec![self.follow(&reference, target, At { is_merged, ..at })];
            parts.extend(take_list(node, "allOf"));
            node.insert("allOf".into(), parts.into());
        }
    }

    fn follow(&mut self, reference: &str, target: &'a Value, at: At) -> Value {
        let mut open = self.open.iter().rev();
        let open_at = open.find(|(open, _)| std::ptr::eq(*open, target));
        let fits = self.budget > 0 && at.depth < MAX_DEPTH;
        match open_at {
            // A schema that is its own alternative says nothing, and no grammar can be made of it.
            Some((_, level)) if *level == at.level => return json!({}),
            None if fits && (!self.keeps_references || at.is_merged || at.level == 0) => {
                let depth = at.depth + 1;
                return self.copy(target, At { depth, ..at });
            }
            _ if self.keeps_references && at.level > 0 => {
                return json!({ "$ref": format!("#/$defs/{}", self.name(reference, target)) });
            }
            _ => self.has_cut = true,
        }
        let mut stub = json!({ "description": "(a nested value, of a shape described elsewhere)" });
        if let Some(kind) = target.get("type") {
            stub["type"] = kind.clone();
        }
        stub
    }

    /// The name under which `target` is kept, which needs no escaping.
    fn name(&mut self, reference: &str, target: &'a Value) -> String {
        if let Some((name, _)) = self.kept.iter().find(|(_, it)| std::ptr::eq(*it, target)) {
            return name.clone();
        }
        let last = reference.rsplit(['/', '#']).next().unwrap_or_default();
        let mut name = match last {
            "" => "Root".to_owned(),
            last => last.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
        };
        while self.kept.iter().any(|(other, _)| *other == name) {
            name.push('_');
        }
        self.kept.push((name.clone(), target));
        name
    }
}

/// Draft 7 has names and schemas under one keyword. The schemas may hold references.
fn split_dependencies(node: &mut Node) {
    if let Some(Value::Object(all)) = node.shift_remove("dependencies") {
        let (names, schemas): (Node, Node) = all.into_iter().partition(|(_, it)| it.is_array());
        for (keyword, some) in [("dependentRequired", names), ("dependentSchemas", schemas)] {
            if !some.is_empty() {
                node.insert(keyword.into(), some.into());
            }
        }
    }
}
