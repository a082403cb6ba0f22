//! Whether what happened fits what was expected.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization as _;

/// How a list of calls or members must fit the expected one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// These and no others, in this order.
    Exact,
    /// These in this order, with any others around them.
    InOrder,
    /// These in any order, with any others around them.
    AnyOrder,
}

impl Order {
    /// Each expected item needs an actual one of its own.
    pub(super) fn holds<E, A>(
        self,
        expected: &[E],
        actual: &[A],
        fits: impl Fn(&E, &A) -> bool,
    ) -> bool {
        match self {
            Self::Exact => {
                expected.len() == actual.len()
                    && expected.iter().zip(actual).all(|(e, a)| fits(e, a))
            }
            Self::InOrder => {
                let mut rest = actual.iter();
                expected.iter().all(|e| rest.any(|a| fits(e, a)))
            }
            Self::AnyOrder => {
                let fits = |e: usize, a: usize| fits(&expected[e], &actual[a]);
                let mut owners = vec![None; actual.len()];
                (0..expected.len())
                    .all(|e| claim(e, &fits, &mut owners, &mut vec![false; actual.len()]))
            }
        }
    }
}

/// Finds an actual item for `expected`, and moves earlier claims aside if it must. To take the first
/// that fits would let a loose expectation use up the only item that a strict one can have.
fn claim(
    expected: usize,
    fits: &impl Fn(usize, usize) -> bool,
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    for actual in 0..owners.len() {
        if tried[actual] || !fits(expected, actual) {
            continue;
        }
        tried[actual] = true;
        if owners[actual].is_none_or(|owner| claim(owner, fits, owners, tried)) {
            owners[actual] = Some(expected);
            return true;
        }
    }
    false
}

/// Whether `actual` is `expected`, but for more fields in any object. `2` is `2.0`.
pub(super) fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(name, value)| includes(actual.get(name).unwrap_or(&Value::Null), value)),
        (Value::Array(actual), Value::Array(expected)) => {
            Order::Exact.holds(expected, actual, |e, a| includes(a, e))
        }
        (Value::Number(a), Value::Number(e)) if a.is_f64() || e.is_f64() => {
            a.as_f64() == e.as_f64()
        }
        _ => actual == expected,
    }
}

/// `text` without the differences that nobody can see: how an accent is encoded, and whether a space
/// may break a line. Spreadsheets and models write both kinds.
pub(super) fn plain(text: &str) -> String {
    let spaced = |c| {
        if matches!(c, '\u{a0}' | '\u{202f}') {
            ' '
        } else {
            c
        }
    };
    text.nfc().map(spaced).collect()
}
