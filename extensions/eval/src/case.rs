//! A conversation to try, and what must hold of it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::check::Check;
use crate::error::EvalError;

/// A conversation of one or more turns, with its checks. Each repeat has a session of its own.
///
/// Answers and checks belong to the latest turn.
///
/// ```
/// # use foundry_eval::{Case, Check};
/// let case = Case::new("late parcel", "Where is order 1002?")
///     .check(Check::text_contains("Friday"))
///     .say("Too late. Refund it.")
///     .approve("refund_order")
///     .check(Check::waits_for("refund_order"));
/// ```
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) name: String,
    pub(crate) note: Option<String>,
    data: Value,
    /// Never empty.
    pub(crate) turns: Vec<CaseTurn>,
    pub(crate) overall: Vec<Check>,
    /// The file and the row or line that it is from.
    pub(crate) origin: Option<String>,
    /// What a builder's method could not take.
    fault: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CaseTurn {
    pub(crate) input: String,
    /// By tool.
    pub(crate) decisions: BTreeMap<String, Decision>,
    pub(crate) replies: Vec<Value>,
    pub(crate) checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Approve,
    ApproveWith(Value),
    Deny(String),
}

impl Case {
    /// A case that starts with the user's `input`. Reports and baselines know it by `name`.
    pub fn new(name: impl Into<String>, input: impl Into<String>) -> Self {
        let case = Self {
            name: name.into(),
            note: None,
            data: Value::Null,
            turns: Vec::new(),
            overall: Vec::new(),
            origin: None,
            fault: None,
        };
        case.say(input)
    }

    /// Adds a turn: the user's next message.
    #[must_use]
    pub fn say(mut self, input: impl Into<String>) -> Self {
        self.turns.push(CaseTurn {
            input: input.into(),
            ..CaseTurn::default()
        });
        self
    }

    /// Approves each call of `tool` that waits in this turn.
    #[must_use]
    pub fn approve(self, tool: impl Into<String>) -> Self {
        self.decide(tool.into(), Decision::Approve)
    }

    /// As [`approve`](Self::approve), with these arguments in place of the model's.
    #[must_use]
    pub fn approve_with(mut self, tool: impl Into<String>, arguments: impl Serialize) -> Self {
        let arguments = self.json(arguments);
        self.decide(tool.into(), Decision::ApproveWith(arguments))
    }

    /// Denies each call of `tool` that waits in this turn. The model is told the reason.
    #[must_use]
    pub fn deny(self, tool: impl Into<String>, reason: impl Into<String>) -> Self {
        self.decide(tool.into(), Decision::Deny(reason.into()))
    }

    /// Answers this turn's next question. Text is read as JSON if the question takes no text.
    #[must_use]
    pub fn answer_with(mut self, value: impl Serialize) -> Self {
        let value = self.json(value);
        self.turn().replies.push(value);
        self
    }

    /// Adds a check of this turn.
    #[must_use]
    pub fn check(mut self, check: Check) -> Self {
        self.turn().checks.push(check);
        self
    }

    /// Adds a check of the whole case: its last answer, and the calls, path, tokens, cost and time of
    /// all its turns.
    #[must_use]
    pub fn check_overall(mut self, check: Check) -> Self {
        self.overall.push(check);
        self
    }

    /// Sets a note for whoever reads the report, such as where the case is from.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.note = Some(note.into());
        self
    }

    /// Sets what [`data`](Self::data) gives.
    #[must_use]
    pub fn with_data(mut self, data: impl Serialize) -> Self {
        self.data = self.json(data);
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Your own data, or null. [`each_run`](crate::Evaluation::each_run) can make a run's values from it.
    pub fn data(&self) -> &Value {
        &self.data
    }

    fn turn(&mut self) -> &mut CaseTurn {
        let last = self.turns.len() - 1;
        &mut self.turns[last]
    }

    fn decide(mut self, tool: String, decision: Decision) -> Self {
        let earlier = self.turn().decisions.insert(tool.clone(), decision.clone());
        if earlier.is_some_and(|earlier| earlier != decision) {
            self.fault = Some(format!("a turn has two answers for `{tool}`"));
        }
        self
    }

    fn json(&mut self, value: impl Serialize) -> Value {
        serde_json::to_value(value).unwrap_or_else(|error| {
            self.fault = Some(format!("a value cannot be written as JSON: {error}"));
            Value::Null
        })
    }

    pub(crate) fn checks(&self) -> impl Iterator<Item = &Check> {
        self.turns
            .iter()
            .flat_map(|turn| &turn.checks)
            .chain(&self.overall)
    }

    /// Why it cannot be run, if it cannot.
    pub(crate) fn fault(&self) -> Option<String> {
        self.fault
            .clone()
            .or_else(|| self.checks().find_map(Check::fault))
    }

    pub(crate) fn error(&self, cause: impl Into<String>) -> EvalError {
        EvalError::Case {
            name: self.name.clone(),
            origin: self.origin.clone(),
            cause: cause.into(),
        }
    }

    /// Changes with what the case says or checks, and not with its note or the order of its checks.
    /// Baselines hold it, so it must stay the same for the same case.
    pub(crate) fn fingerprint(&self) -> String {
        let labels = |checks: &[Check]| {
            let mut labels: Vec<_> = checks.iter().map(|check| check.label.clone()).collect();
            labels.sort_unstable();
            labels
        };
        let turn = |turn: &CaseTurn| {
            json!([
                turn.input,
                turn.decisions,
                turn.replies,
                labels(&turn.checks)
            ])
        };
        let turns: Value = self.turns.iter().map(turn).collect();
        let mut whole = json!([turns, labels(&self.overall), self.data]);
        whole.sort_all_objects();
        let fnv1a = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        format!(
            "{:016x}",
            whole.to_string().bytes().fold(0xcbf2_9ce4_8422_2325, fnv1a)
        )
    }
}
