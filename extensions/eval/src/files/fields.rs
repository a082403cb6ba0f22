//! The keys that every format shares, and the case that they add up to.

use serde_json::Value;

use super::Fault;
use crate::case::Case;
use crate::check::{Check, Order};

/// What a key's value is, which tells a format how to read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    /// Text, as it was written: `1.50` keeps its zero.
    Text,
    /// The same, or a list of such.
    Texts,
    Number,
    /// Any JSON.
    Data,
    Turns,
}

const KEYS: [(&str, Holds); 28] = [
    ("name", Holds::Text),
    ("input", Holds::Text),
    ("note", Holds::Text),
    ("data", Holds::Data),
    ("turns", Holds::Turns),
    ("approve", Holds::Texts),
    ("approve_with", Holds::Data),
    ("deny", Holds::Texts),
    ("answer_with", Holds::Texts),
    ("text", Holds::Text),
    ("text_contains", Holds::Texts),
    ("text_lacks", Holds::Texts),
    ("text_matches", Holds::Texts),
    ("output", Holds::Data),
    ("output_of", Holds::Data),
    ("path", Holds::Texts),
    ("path_in_order", Holds::Texts),
    ("path_any_order", Holds::Texts),
    ("calls", Holds::Data),
    ("calls_in_order", Holds::Data),
    ("calls_any_order", Holds::Data),
    ("not_called", Holds::Texts),
    ("waits_for", Holds::Texts),
    ("asks", Holds::Texts),
    ("max_tokens", Holds::Number),
    ("max_cost", Holds::Number),
    ("max_seconds", Holds::Number),
    ("judge", Holds::Text),
];

const DENIAL: &str = "A person said no.";

/// `written` as a key: "Text Contains" is `text_contains`.
pub(super) fn normal(written: &str) -> String {
    let words = written.split(|c: char| c.is_whitespace() || c == '-' || c == '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

pub(super) fn key(written: &str) -> Option<(&'static str, Holds)> {
    let name = normal(written);
    KEYS.into_iter().find(|(key, _)| *key == name)
}

pub(super) fn unknown(written: &str) -> Fault {
    let known: Vec<_> = KEYS.iter().map(|(key, _)| *key).collect();
    format!("{written:?} is none of {}", known.join(", "))
}

/// The keys of one case or turn that have a value.
pub(super) struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    pub(super) fn new(entries: impl IntoIterator<Item = (String, Value)>) -> Result<Self, Fault> {
        let mut fields = Vec::new();
        for (written, value) in entries {
            let (key, _) = key(&written).ok_or_else(|| format!("the key {}", unknown(&written)))?;
            if fields.iter().any(|(other, _)| *other == key) {
                return Err(format!("`{key}` is there twice"));
            }
            fields.push((key, value));
        }
        fields.retain(|(_, value)| !value.is_null());
        Ok(Self(fields))
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        let index = self.0.iter().position(|(other, _)| *other == key)?;
        Some(self.0.remove(index).1)
    }

    fn take_text(&mut self, key: &str) -> Result<Option<String>, Fault> {
        let text = self.take(key).map(text).transpose();
        text.map_err(|cause| format!("`{key}` {cause}"))
    }

    fn take_input(&mut self) -> Result<String, Fault> {
        self.take_text("input")?
            .ok_or_else(|| "it has no `input`".to_owned())
    }

    /// A case without a name goes by its first input.
    pub(super) fn into_case(mut self) -> Result<Case, Fault> {
        let (name, note, data) = (
            self.take_text("name")?,
            self.take_text("note")?,
            self.take("data"),
        );
        let mut case = match self.take("turns") {
            None => {
                let case = Case::new("", self.take_input()?);
                self.add_to_turn(case)?
            }
            Some(turns) => self.add_overall(of_turns(turns)?)?,
        };
        let name = name.filter(|name| !name.trim().is_empty());
        case.name = name
            .as_ref()
            .unwrap_or(&case.turns[0].input)
            .trim()
            .to_owned();
        case.note = note;
        Ok(case.with_data(data))
    }

    /// Adds a later row of a table to its case.
    pub(super) fn into_next_turn(mut self, mut case: Case) -> Result<Case, Fault> {
        if self
            .take_text("name")?
            .is_some_and(|name| name != case.name)
        {
            return Err(format!(
                "its name is not that of the turn before, {:?}",
                case.name
            ));
        }
        if let Some(note) = self
            .take_text("note")?
            .filter(|note| case.note.as_ref() != Some(note))
        {
            case.note = Some(
                case.note
                    .into_iter()
                    .chain([note])
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        self.0
            .retain(|(key, value)| *key != "data" || value != case.data());
        let case = case.say(self.take_input()?);
        self.add_to_turn(case)
    }

    fn add_to_turn(self, mut case: Case) -> Result<Case, Fault> {
        for (key, value) in self.0 {
            case = add_field(case, key, value).map_err(|cause| format!("`{key}` {cause}"))?;
        }
        case.fault().map_or(Ok(case), Err)
    }

    fn add_overall(self, mut case: Case) -> Result<Case, Fault> {
        for (key, value) in self.0 {
            let checks = checks(key, value).map_err(|cause| format!("`{key}` {cause}"))?;
            case.overall
                .extend(checks.ok_or_else(|| format!("`{key}` belongs in one of the `turns`"))?);
        }
        case.fault().map_or(Ok(case), Err)
    }
}

fn of_turns(turns: Value) -> Result<Case, Fault> {
    let mut case: Option<Case> = None;
    for (index, turn) in list(turns).into_iter().enumerate() {
        let entries = match turn {
            Value::Object(entries) => entries.into_iter().collect(),
            input => vec![("input".to_owned(), input)],
        };
        let so_far = case.take();
        let added = Fields::new(entries).and_then(|mut fields| {
            let input = fields.take_input()?;
            fields.add_to_turn(match so_far {
                Some(case) => case.say(input),
                None => Case::new("", input),
            })
        });
        case = Some(added.map_err(|cause| format!("in turn {}, {cause}", index + 1))?);
    }
    case.ok_or_else(|| "`turns` is empty".to_owned())
}

fn add_field(case: Case, key: &str, value: Value) -> Result<Case, Fault> {
    Ok(match (key, value) {
        ("approve", value) => names(value)?.into_iter().fold(case, Case::approve),
        ("approve_with", value) => {
            let corrected = by_name(value, "{refund: {cents: 2000}}")?;
            corrected.fold(case, |case, (tool, arguments)| {
                case.approve_with(tool, arguments)
            })
        }
        ("deny", Value::Object(reasons)) => {
            let deny = |case: Case, (tool, reason)| Ok::<_, Fault>(case.deny(tool, text(reason)?));
            reasons.into_iter().try_fold(case, deny)?
        }
        ("deny", value) => names(value)?
            .into_iter()
            .fold(case, |case, tool| case.deny(tool, DENIAL)),
        ("answer_with", value) => list(value).into_iter().fold(case, Case::answer_with),
        (_, value) => {
            let checks = checks(key, value)?
                .ok_or("belongs to the case, and not to a later or listed turn")?;
            checks.into_iter().fold(case, Case::check)
        }
    })
}

/// Gives `None` for a key that is no check.
fn checks(key: &str, value: Value) -> Result<Option<Vec<Check>>, Fault> {
    let each =
        |texts: Vec<String>, check: fn(String) -> Check| texts.into_iter().map(check).collect();
    let order = match key {
        _ if key.ends_with("_in_order") => Order::InOrder,
        _ if key.ends_with("_any_order") => Order::AnyOrder,
        _ => Order::Exact,
    };
    Ok(Some(match key {
        "text" => vec![Check::text(text(value)?)],
        "text_contains" => each(texts(value)?, Check::text_contains),
        "text_lacks" => each(texts(value)?, Check::text_lacks),
        "text_matches" => each(texts(value)?, Check::text_matches),
        "output" => vec![Check::output(value)],
        "output_of" => {
            let outputs = by_name(value, "{classifier: Refund}")?;
            outputs
                .map(|(member, value)| Check::output_of(member, value))
                .collect()
        }
        "path" | "path_in_order" | "path_any_order" => vec![Check::path(order, names(value)?)],
        "calls" | "calls_in_order" | "calls_any_order" => vec![Check::calls(order, calls(value)?)],
        "not_called" => each(names(value)?, Check::not_called),
        "waits_for" => each(names(value)?, Check::waits_for),
        "asks" => each(texts(value)?, Check::asks),
        "max_tokens" => match number(&value)? {
            tokens if tokens >= 0.0 && tokens.fract() == 0.0 => {
                vec![Check::max_tokens(tokens as u64)]
            }
            _ => return Err(format!("must be a whole number, not {value}")),
        },
        "max_cost" => vec![Check::max_cost(number(&value)?)],
        "max_seconds" => vec![Check::max_seconds(number(&value)?)],
        "judge" => each(texts(value)?, Check::judge),
        _ => return Ok(None),
    }))
}

fn list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        only => vec![only],
    }
}

fn text(value: Value) -> Result<String, Fault> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) => Ok(value.to_string()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(format!("must be text, not {value}; put it in quotes")),
    }
}

fn texts(value: Value) -> Result<Vec<String>, Fault> {
    list(value).into_iter().map(text).collect()
}

/// A list, or one text with commas.
fn names(value: Value) -> Result<Vec<String>, Fault> {
    match value {
        Value::String(text) => {
            let names = text.split([',', ';', '\n']).map(str::trim);
            Ok(names
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect())
        }
        _ => texts(value),
    }
}

fn number(value: &Value) -> Result<f64, Fault> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    number.ok_or_else(|| format!("must be a number, not {value}"))
}

fn by_name(value: Value, example: &str) -> Result<serde_json::map::IntoIter, Fault> {
    match value {
        Value::Object(entries) => Ok(entries.into_iter()),
        _ => Err(format!("must be like {example}, not {value}")),
    }
}

fn calls(value: Value) -> Result<Vec<(String, Value)>, Fault> {
    let mut calls = Vec::new();
    for item in list(value) {
        match item {
            Value::Object(with_arguments) => calls.extend(with_arguments),
            _ => {
                let tools = names(item)?;
                let tools = tools.iter().flat_map(|name| name.split_whitespace());
                calls.extend(tools.map(|tool| (tool.to_owned(), Value::Null)));
            }
        }
    }
    Ok(calls)
}
