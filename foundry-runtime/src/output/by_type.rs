//! Converts a value to what a Rust type asks for, where the meaning is certain.
//!
//! Whoever reads an output has its type but no schema. So the value is decoded again and again:
//! each failure names a part and what was refused in it, and that part's conversions are searched
//! for the one way to get past it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::by_schema::size;
use super::convert::Converter;
use super::probe::{Misfit, Outcome, Refused, step};

/// Bounds the values that are looked at or copied. It is enough for about 1,000 conversions.
const MAX_WORK: usize = 4_000_000;
/// Bounds how deep strings that hold JSON can make a value.
const MAX_DEPTH: usize = 128;

/// By JSON pointer within a part, which puts an edit before those inside its result.
type Edits = BTreeMap<String, Edit>;

#[derive(Clone, PartialEq)]
enum Edit {
    Replace(Value),
    /// Leaves out a field that is null.
    Remove,
    /// Its conversion was tried, and refused.
    Keep,
}

/// `value` as `probe` accepts it, if it needs converting and there is just one way to do so.
pub(super) fn repair(
    value: Value,
    converter: &Converter<'_>,
    probe: &dyn Fn(&Value) -> Outcome,
) -> Option<Value> {
    let mut search = Search {
        value,
        converter,
        probe,
        work: MAX_WORK,
    };
    // A value that fits though its text does not has a key twice, which is ambiguous.
    let mut misfit = search.run()?.err()?;
    loop {
        match search.get_past(&misfit)? {
            Ok(()) => return Some(search.value),
            Err(next) => misfit = next,
        }
    }
}

/// Each method returns `None` to give up.
struct Search<'a> {
    value: Value,
    converter: &'a Converter<'a>,
    probe: &'a dyn Fn(&Value) -> Outcome,
    work: usize,
}

impl Search<'_> {
    fn spend(&mut self, work: usize) -> Option<()> {
        self.work = self.work.checked_sub(work + 1)?;
        Some(())
    }

    fn run(&mut self) -> Option<Result<(), Misfit>> {
        let (outcome, visited) = (self.probe)(&self.value);
        self.spend(visited)?;
        Some(outcome)
    }

    /// Converts the part that failed, and returns how decoding goes on from there.
    fn get_past(&mut self, misfit: &Misfit) -> Option<Result<(), Misfit>> {
        let part = misfit.part.as_str();
        let found = self.value.pointer(part)?;
        if part.matches('/').count() > MAX_DEPTH {
            return None;
        }
        if found.is_null() {
            return remove(&mut self.value, part).and_then(|()| self.run());
        }
        // This reads addresses in the value that failed, so it comes before any change.
        let mut trials = self.next_trials(misfit, &Edits::new())?;
        let original = self.value.pointer_mut(part)?.take();
        let mut solution: Option<Edits> = None;
        let mut next = 0;
        while let Some(edits) = trials.get(next).cloned() {
            next += 1;
            match self.attempt(part, &original, &edits)? {
                Err(again) if again.part == part => {
                    for more in self.next_trials(&again, &edits)? {
                        self.spend(trials.len())?;
                        if !trials.contains(&more) {
                            trials.push(more);
                        }
                    }
                }
                // Nothing else is left to try, and nothing in it is needless.
                outcome if trials.len() == 1 && edits.len() == 1 => return Some(outcome),
                _ => {
                    let least = self.least(part, &original, edits)?;
                    if *solution.get_or_insert_with(|| least.clone()) != least {
                        return None;
                    }
                }
            }
        }
        self.attempt(part, &original, &solution?)
    }

    fn attempt(
        &mut self,
        part: &str,
        original: &Value,
        edits: &Edits,
    ) -> Option<Result<(), Misfit>> {
        self.spend(size(original) + edits.len())?;
        let mut edited = original.clone();
        for (pointer, edit) in edits {
            match (edit, edited.pointer_mut(pointer)) {
                (Edit::Replace(value), Some(old)) => *old = value.clone(),
                (Edit::Remove, _) => drop(remove(&mut edited, pointer)),
                _ => {}
            }
        }
        *self.value.pointer_mut(part)? = edited;
        self.run()
    }

    /// `edits` without those that the part passes without.
    fn least(&mut self, part: &str, original: &Value, mut edits: Edits) -> Option<Edits> {
        edits.retain(|_, edit| *edit != Edit::Keep);
        for pointer in edits.keys().rev().cloned().collect::<Vec<_>>() {
            let edit = edits.remove(&pointer)?;
            let outcome = self.attempt(part, original, &edits)?;
            if outcome.is_err_and(|again| again.part == part) {
                edits.insert(pointer, edit);
            }
        }
        Some(edits)
    }

    /// The ways to answer a misfit, after the `edits` that led to it.
    fn next_trials(&mut self, misfit: &Misfit, edits: &Edits) -> Option<Vec<Edits>> {
        let mut trials = Vec::new();
        for refused in &misfit.refused {
            self.spend(size(self.value.pointer(&misfit.part)?))?;
            let mut suspects = Vec::new();
            let part = self.value.pointer(&misfit.part)?;
            collect(part, refused, &mut String::new(), &mut suspects)?;
            // Equal scalars cannot be told apart, so all are converted. One that should not have
            // been is then refused as a string, which can be told apart, and is put back.
            let together = match refused {
                Refused::Scalar(_) => suspects.len().max(1),
                Refused::Text(_) | Refused::Object => 1,
            };
            let mut work = 0;
            for group in suspects.chunks(together) {
                let (_, value) = group[0];
                let mut choices: Vec<_> = match value {
                    Value::Null => vec![Edit::Remove],
                    _ => (self
                        .converter
                        .readings(value)
                        .into_iter()
                        .map(Edit::Replace))
                    .collect(),
                };
                work += size(value) + edits.len();
                if work > self.work {
                    return None;
                }
                if group.iter().all(|(pointer, _)| edits.contains_key(pointer)) {
                    choices = vec![Edit::Keep];
                }
                for choice in choices {
                    let mut more = edits.clone();
                    for (pointer, _) in group {
                        if choice == Edit::Keep || !edits.contains_key(pointer) {
                            more.insert(pointer.clone(), choice.clone());
                        }
                    }
                    trials.push(more);
                }
            }
            self.spend(work)?;
        }
        Some(trials)
    }
}

/// Adds each value in `value` that may be the `refused` one.
fn collect<'a>(
    value: &'a Value,
    refused: &Refused,
    pointer: &mut String,
    suspects: &mut Vec<(String, &'a Value)>,
) -> Option<()> {
    let is_suspect = match (refused, value) {
        (Refused::Text(address), Value::String(text)) => text.as_ptr().addr() == *address,
        (Refused::Scalar(scalar), _) => scalar == value,
        (Refused::Object, _) => value.is_object(),
        _ => false,
    };
    if is_suspect {
        // Long keys make a pointer far larger than the value that it points to.
        (pointer.len() <= 1024 && suspects.len() < 10_000).then_some(())?;
        suspects.push((pointer.clone(), value));
    }
    let mut descend = |key: &str, child| {
        let length = pointer.len();
        pointer.push_str(&step(key));
        let collected = collect(child, refused, pointer, suspects);
        pointer.truncate(length);
        collected
    };
    match value {
        Value::Object(fields) => fields.iter().try_for_each(|(key, it)| descend(key, it)),
        Value::Array(items) => {
            (items.iter().enumerate()).try_for_each(|(index, it)| descend(&index.to_string(), it))
        }
        _ => Some(()),
    }
}

/// Removes a field. An array's item stays, because the others would move.
fn remove(value: &mut Value, pointer: &str) -> Option<()> {
    let (parent, last) = pointer.rsplit_once('/')?;
    let key = last.replace("~1", "/").replace("~0", "~");
    let fields = value.pointer_mut(parent)?.as_object_mut()?;
    fields.shift_remove(&key).map(drop)
}
