//! What must hold of a turn or a case.

mod apply;
mod judge;
mod matching;

use std::fmt;
use std::sync::Arc;

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::apply::Finding;
pub(crate) use self::judge::ask_judge;
pub use self::matching::Order;
use crate::observed::Observed;

/// Something that must hold of a turn or of a whole case. A case file has each under the name of its
/// constructor.
///
/// But for a pattern, texts are compared in Unicode's NFC form, with no-break spaces as spaces.
///
/// One that cannot be applied, such as a broken pattern, stops the evaluation before it starts.
#[derive(Clone)]
pub struct Check {
    /// As a case file has it. A baseline knows a case by these, so their form must stay.
    pub(crate) label: String,
    pub(crate) kind: Kind,
}

type Closure = dyn Fn(&Observed<'_>) -> bool + Send + Sync;

#[derive(Clone)]
pub(crate) enum Kind {
    Text(String),
    TextContains(String),
    TextLacks(String),
    TextMatches(Regex),
    Output(Option<String>, Value),
    Path(Order, Vec<String>),
    Calls(Order, Vec<(String, Value)>),
    NotCalled(String),
    WaitsFor(String),
    Asks(String),
    MaxTokens(u64),
    MaxCost(f64),
    MaxSeconds(f64),
    Judge(String),
    Closure(Arc<Closure>),
    /// With the cause.
    Invalid(String),
}

impl Check {
    /// The answer is `text`, but for white space at either end.
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into().trim().to_owned();
        Self::new("text", json!(text), Kind::Text(text))
    }

    /// `text` is part of the answer.
    pub fn text_contains(text: impl Into<String>) -> Self {
        Self::of_text("text_contains", text.into(), Kind::TextContains)
    }

    /// `text` is no part of the answer.
    pub fn text_lacks(text: impl Into<String>) -> Self {
        Self::of_text("text_lacks", text.into(), Kind::TextLacks)
    }

    /// The regular expression matches somewhere in the answer. Start it with `(?i)` to ignore case.
    pub fn text_matches(pattern: impl Into<String>) -> Self {
        Self::of_text("text_matches", pattern.into(), |pattern| {
            Regex::new(&pattern)
                .map_or_else(|error| Kind::Invalid(error.to_string()), Kind::TextMatches)
        })
    }

    /// The typed answer is `value`. Its objects may have more fields.
    pub fn output(value: impl Serialize) -> Self {
        let (shown, kind) = expecting(None, value);
        Self::new("output", shown, kind)
    }

    /// As [`output`](Self::output), for the last output of the member with this published name.
    pub fn output_of(member: impl Into<String>, value: impl Serialize) -> Self {
        let member = member.into();
        let (shown, kind) = expecting(Some(member.clone()), value);
        Self::new("output_of", json!({ member: shown }), kind)
    }

    /// These agents, steps and reducers started, once for each pass and item. Parallel branches
    /// start in any order.
    pub fn path(order: Order, members: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let members: Vec<String> = members.into_iter().map(Into::into).collect();
        let (shown, is_empty) = (json!(members), members.is_empty());
        Self::of_list("path", order, shown, is_empty, Kind::Path(order, members))
    }

    /// These tools returned a result, each for at least these arguments: `json!({})` takes any.
    /// A call that failed fits nothing, and one that was denied is not counted.
    pub fn calls(
        order: Order,
        calls: impl IntoIterator<Item = (impl Into<String>, Value)>,
    ) -> Self {
        let named = calls.into_iter().map(|(tool, arguments)| match arguments {
            Value::Null => (tool.into(), json!({})),
            _ => (tool.into(), arguments),
        });
        let calls: Vec<(String, Value)> = named.collect();
        let shown = calls
            .iter()
            .map(|(tool, arguments)| match *arguments == json!({}) {
                true => json!(tool),
                false => json!({ tool: arguments }),
            });
        let (shown, is_empty) = (shown.collect(), calls.is_empty());
        let kind = match calls.iter().find(|(_, arguments)| !arguments.is_object()) {
            Some((tool, _)) => Kind::Invalid(format!("the arguments of `{tool}` must have names")),
            None => Kind::Calls(order, calls),
        };
        Self::of_list("calls", order, shown, is_empty, kind)
    }

    /// No call of `tool` was tried. One that was denied does not count.
    pub fn not_called(tool: impl Into<String>) -> Self {
        Self::of_text("not_called", tool.into(), Kind::NotCalled)
    }

    /// The run paused for the approval of a call of `tool`.
    pub fn waits_for(tool: impl Into<String>) -> Self {
        Self::of_text("waits_for", tool.into(), Kind::WaitsFor)
    }

    /// The run paused for a question that contains `text`.
    pub fn asks(text: impl Into<String>) -> Self {
        Self::of_text("asks", text.into(), Kind::Asks)
    }

    /// At most this many tokens were read and written. It is an error if a model reported none.
    pub fn max_tokens(tokens: u64) -> Self {
        Self::new("max_tokens", json!(tokens), Kind::MaxTokens(tokens))
    }

    /// The cost is at most this many US dollars. It is an error if the cost is unknown.
    pub fn max_cost(dollars: f64) -> Self {
        Self::of_limit("max_cost", dollars, Kind::MaxCost)
    }

    /// It took at most this long. A replay takes next to no time.
    pub fn max_seconds(seconds: f64) -> Self {
        Self::of_limit("max_seconds", seconds, Kind::MaxSeconds)
    }

    /// The evaluation's [judge](crate::Evaluation::judge) finds that the answer meets the rubric.
    pub fn judge(rubric: impl Into<String>) -> Self {
        Self::of_text("judge", rubric.into(), Kind::Judge)
    }

    /// The closure gives `true`. If it panics, that is the case's error.
    pub fn that(
        name: impl Into<String>,
        holds: impl Fn(&Observed<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self::new("that", json!(name.into()), Kind::Closure(Arc::new(holds)))
    }

    fn new(key: &str, mut shown: Value, kind: Kind) -> Self {
        shown.sort_all_objects();
        let label = format!("{key}: {shown}");
        Self { label, kind }
    }

    fn of_text(key: &str, text: String, kind: impl FnOnce(String) -> Kind) -> Self {
        let shown = json!(text);
        let kind = match text.is_empty() {
            true => Kind::Invalid("it is empty".to_owned()),
            false => kind(text),
        };
        Self::new(key, shown, kind)
    }

    fn of_list(key: &str, order: Order, shown: Value, is_empty: bool, kind: Kind) -> Self {
        let key = match order {
            Order::Exact => return Self::new(key, shown, kind),
            Order::InOrder => format!("{key}_in_order"),
            Order::AnyOrder => format!("{key}_any_order"),
        };
        let kind = match is_empty {
            true => Kind::Invalid("it is empty, so anything would pass".to_owned()),
            false => kind,
        };
        Self::new(&key, shown, kind)
    }

    fn of_limit(key: &str, limit: f64, kind: fn(f64) -> Kind) -> Self {
        let kind = match limit.is_finite() && limit >= 0.0 {
            true => kind(limit),
            false => Kind::Invalid(format!("{limit} is no limit")),
        };
        Self::new(key, json!(limit), kind)
    }

    /// Why it cannot be applied, if it cannot.
    pub(crate) fn fault(&self) -> Option<String> {
        match &self.kind {
            Kind::Invalid(cause) => Some(format!("`{}` cannot be checked: {cause}", self.label)),
            _ => None,
        }
    }
}

fn expecting(member: Option<String>, value: impl Serialize) -> (Value, Kind) {
    match serde_json::to_value(value) {
        Ok(value) => (value.clone(), Kind::Output(member, value)),
        Err(error) => (Value::Null, Kind::Invalid(error.to_string())),
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}
