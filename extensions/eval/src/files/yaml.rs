//! A list of cases in YAML.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::fields::{Fields, Holds, key};
use super::{Fault, Placed};

pub(super) fn cases(text: &str) -> Result<Placed, Fault> {
    let items = match parse::<Option<Node>>(text)? {
        Some(Node::List(items)) => items,
        None | Some(Node::Scalar(Value::Null)) => Vec::new(),
        _ => return Err("it must be a list of cases, each starting with `- `".to_owned()),
    };
    let case = |item: Spanned<Node>| {
        let place = format!("line {}", item.referenced.line());
        let case = value(item, Holds::Turns, text).and_then(|case| match case {
            Value::Object(entries) => Fields::new(entries).and_then(Fields::into_case),
            _ => Err("a case must have keys, such as `input`".to_owned()),
        });
        match case {
            Ok(case) => Ok((place, case)),
            Err(cause) => Err(format!("the case in {place}: {cause}")),
        }
    };
    items.into_iter().map(case).collect()
}

/// `no` and `007` stay text.
pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    let mut options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
    };
    if let Some(budget) = &mut options.budget {
        // The parser's own limits are for settings, and would refuse 20,000 cases.
        (budget.max_nodes, budget.max_events) = (10_000_000, 20_000_000);
        (budget.max_aliases, budget.max_merge_keys) = (1_000_000, 1_000_000);
        budget.enforce_alias_anchor_ratio = false;
    }
    serde_saphyr::from_str_with_options(text, options).map_err(|error| error.to_string())
}

/// Where text is wanted, what YAML takes for a number or a boolean is read from `source` as written.
fn value(node: Spanned<Node>, holds: Holds, source: &str) -> Result<Value, Fault> {
    let span = node.defined.span();
    match node.value {
        Node::Scalar(scalar @ (Value::Number(_) | Value::Bool(_)))
            if !matches!(holds, Holds::Number | Holds::Data) =>
        {
            let range = span.byte_offset().zip(span.byte_len());
            let written =
                range.and_then(|(at, length)| source.get(at as usize..(at + length) as usize));
            Ok(written.map_or(scalar, Value::from))
        }
        Node::Scalar(scalar) => Ok(scalar),
        Node::List(items) => items
            .into_iter()
            .map(|item| value(item, holds, source))
            .collect(),
        Node::Map(entries) => {
            let entry = |(name, node): (String, Spanned<Node>)| {
                let known = key(&name).filter(|_| holds == Holds::Turns);
                let value = value(node, known.map_or(Holds::Data, |(_, holds)| holds), source)?;
                // As in `text_contains: #12`, where a comment would drop the check.
                if value.is_null() && known.is_some_and(|(key, _)| !["note", "data"].contains(&key))
                {
                    return Err(format!(
                        "`{name}` has no value; text such as `#12` or `null` needs quotes"
                    ));
                }
                Ok((name, value))
            };
            entries.into_iter().map(entry).collect()
        }
    }
}

/// A YAML value whose parts know where they stand.
enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a mapping")
    }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E: Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Node::Map)
    }
}
