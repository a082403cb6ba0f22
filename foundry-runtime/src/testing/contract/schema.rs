//! Whether a schema still accepts all that it did. A change that is not understood counts as
//! breaking.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::alternatives::{Form, forms};
use super::compare::Changes;

const ANYTHING: &Value = &Value::Bool(true);
const ANNOTATIONS: [&str; 5] = ["description", "title", "examples", "deprecated", "default"];
const LOWER_BOUNDS: [&str; 5] = [
    "minimum",
    "exclusiveMinimum",
    "minLength",
    "minItems",
    "minProperties",
];
const UPPER_BOUNDS: [&str; 5] = [
    "maximum",
    "exclusiveMaximum",
    "maxLength",
    "maxItems",
    "maxProperties",
];

struct Comparison<'a> {
    changes: &'a mut Changes,
    place: &'a str,
    /// What a property is called here.
    noun: &'a str,
    roots: [&'a Value; 2],
    /// Each pair is compared once, which ends the walk through a recursive type.
    seen: HashSet<[*const Value; 2]>,
}

pub(super) fn compare(changes: &mut Changes, place: &str, noun: &str, old: &Value, new: &Value) {
    let mut comparison = Comparison {
        changes,
        place,
        noun,
        roots: [old, new],
        seen: HashSet::new(),
    };
    comparison.schemas("", old, new);
}

impl<'a> Comparison<'a> {
    fn report(&mut self, is_breaking: bool, path: &str, what: &str) {
        let Self { place, noun, .. } = self;
        let description = match path {
            "" => format!("{place} {what}"),
            _ => format!("the {noun} `{path}` of {place} {what}"),
        };
        self.changes.add(is_breaking, description);
    }

    fn schemas(&mut self, path: &str, old: &'a Value, new: &'a Value) {
        if !self.seen.insert([old, new]) {
            return;
        }
        let (old, new) = (forms(old, self.roots[0]), forms(new, self.roots[1]));
        let objects =
            |forms: &[Form<'_>]| forms.iter().filter(|f| f.kind == Some("object")).count();
        let has_variants = objects(&old) > 1 || objects(&new) > 1;
        let continues = |was: &Form<'_>, is: &Form<'_>| {
            is.covers(was)
                && (!has_variants || is.kind != Some("object") || is_same_variant(was, is))
        };
        for was in &old {
            let candidates = new.iter().filter(|is| continues(was, is));
            // Reversed, so that the first of equally close forms wins.
            match candidates.rev().max_by_key(|is| closeness(was, is)) {
                Some(is) => self.form(path, was, is),
                None => self.report(true, path, &format!("no longer accepts {}", was.label())),
            }
        }
        for is in new
            .iter()
            .filter(|is| !old.iter().any(|was| continues(is, was)))
        {
            self.report(false, path, &format!("now accepts {}", is.label()));
        }
    }

    fn form(&mut self, path: &str, old: &Form<'a>, new: &Form<'a>) {
        if new.kind == Some("object") {
            self.properties(path, old, new);
        }
        for keyword in old
            .keywords()
            .chain(new.keywords())
            .collect::<BTreeSet<_>>()
        {
            let (was, is) = (old.get(keyword), new.get(keyword));
            let (was_or_any, is_or_any) = (was.unwrap_or(ANYTHING), is.unwrap_or(ANYTHING));
            match (
                keyword,
                was.and_then(Value::as_array),
                is.and_then(Value::as_array),
            ) {
                ("properties" | "required", ..) => {}
                ("items", ..) => self.schemas(&format!("{path}[]"), was_or_any, is_or_any),
                ("additionalProperties", ..) => {
                    self.schemas(&join(path, "*"), was_or_any, is_or_any)
                }
                ("prefixItems", Some(was), Some(is)) if was.len() == is.len() => {
                    for (index, (was, is)) in was.iter().zip(is).enumerate() {
                        self.schemas(&format!("{path}[{index}]"), was, is);
                    }
                }
                _ if old.all(keyword).eq(new.all(keyword)) => {}
                ("description", ..) => self.report(false, path, "has a new description"),
                _ => {
                    let show =
                        |value: Option<&Value>| value.map_or("none".to_owned(), Value::to_string);
                    let what =
                        format!("changed its `{keyword}` from {} to {}", show(was), show(is));
                    self.report(narrows(keyword, was, is), path, &what);
                }
            }
        }
    }

    fn properties(&mut self, path: &str, old: &Form<'a>, new: &Form<'a>) {
        let (before, mut added) = (old.properties(), new.properties());
        let mut gone = Vec::new();
        for (name, was) in before {
            let Some(index) = added.iter().position(|(other, _)| *other == name) else {
                gone.push((name, was));
                continue;
            };
            let path = join(path, name);
            match (old.requires(name), new.requires(name)) {
                (false, true) => self.report(true, &path, "is now required"),
                (true, false) => self.report(false, &path, "is now optional"),
                _ => {}
            }
            self.schemas(&path, was, added.remove(index).1);
        }
        for (name, was) in gone {
            let fate = match added.iter().position(|(_, is)| *is == was) {
                Some(index) => format!("is now named `{}`", added.remove(index).0),
                None => "is gone".to_owned(),
            };
            self.report(true, &join(path, name), &fate);
        }
        for (name, _) in added {
            match new.requires(name) {
                true => self.report(true, &join(path, name), "is new, and required"),
                false => self.report(false, &join(path, name), "is new, and optional"),
            }
        }
    }
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() {
        name.to_owned()
    } else {
        format!("{path}.{name}")
    }
}

fn shared_properties(one: &Form<'_>, other: &Form<'_>) -> usize {
    let others = other.properties();
    let is_shared = |(name, _): &(&str, _)| others.iter().any(|(other, _)| other == name);
    one.properties().into_iter().filter(is_shared).count()
}

fn is_same_variant(one: &Form<'_>, other: &Form<'_>) -> bool {
    let both_empty = one.properties().is_empty() && other.properties().is_empty();
    one.tag() == other.tag() && (both_empty || shared_properties(one, other) > 0)
}

fn closeness(old: &Form<'_>, new: &Form<'_>) -> (bool, bool, usize, usize) {
    let is_equal = |keyword: &&str| old.all(keyword).eq(new.all(keyword));
    let equal_keywords = old.keywords().filter(is_equal).count();
    (
        old.constant == new.constant,
        old.kind == new.kind,
        shared_properties(old, new),
        equal_keywords,
    )
}

/// Whether the keyword's new value may refuse what the old one allowed.
fn narrows(keyword: &str, old: Option<&Value>, new: Option<&Value>) -> bool {
    let (old, new) = match (old, new) {
        _ if ANNOTATIONS.contains(&keyword) => return false,
        (_, None) => return false,
        (None, _) => return true,
        (Some(old), Some(new)) => (old, new),
    };
    match (
        old.as_f64(),
        new.as_f64(),
        number_range(old),
        number_range(new),
    ) {
        (Some(old), Some(new), ..) if LOWER_BOUNDS.contains(&keyword) => new > old,
        (Some(old), Some(new), ..) if UPPER_BOUNDS.contains(&keyword) => new < old,
        (.., Some(old), Some(new)) if keyword == "format" => new.0 > old.0 || new.1 < old.1,
        _ => true,
    }
}

/// The least and greatest number of a `format` that stands for a Rust number type.
fn number_range(format: &Value) -> Option<(f64, f64)> {
    let format = format.as_str()?;
    let span = |bits: &str| {
        Some(2_f64.powi(if bits.is_empty() {
            64
        } else {
            bits.parse().ok()?
        }))
    };
    match (
        format,
        format.strip_prefix("uint"),
        format.strip_prefix("int"),
    ) {
        ("float", ..) => Some((f32::MIN.into(), f32::MAX.into())),
        ("double", ..) => Some((f64::MIN, f64::MAX)),
        (_, Some(bits), _) => Some((0.0, span(bits)?)),
        (_, _, Some(bits)) => span(bits).map(|span| (-span / 2.0, span / 2.0)),
        _ => None,
    }
}
