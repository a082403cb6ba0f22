//! The nearest real name to a misspelt one.

use crate::limits::MAX_SEARCHES;
use std::cell::Cell;

/// Longer names are not typed by hand, and comparing them is quadratic.
const MAX_LENGTH: usize = 128;

pub(crate) fn nearest<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = fold(name);
    let most = (wanted.len() / 3).max(1);
    let is_near =
        |other: &Vec<char>| other.len() <= MAX_LENGTH && other.len().abs_diff(wanted.len()) <= most;
    let scored = names
        .into_iter()
        .filter(|other| *other != name)
        .filter_map(|other| {
            let distance = distance(&wanted, &Some(fold(other)).filter(is_near)?);
            (distance <= most).then_some((distance, other))
        });
    scored.min().map(|(_, other)| other)
}

/// Whether at most one edit, and changes of case, turn one name into the other.
pub(crate) fn is_slip(a: &str, b: &str) -> bool {
    let (a, b) = (fold(a), fold(b));
    a.len() <= MAX_LENGTH && a.len().abs_diff(b.len()) <= 1 && distance(&a, &b) <= 1
}

fn fold(name: &str) -> Vec<char> {
    name.to_lowercase().chars().collect()
}

/// Help that names the nearest of `names`, or else says `otherwise`.
pub(crate) fn nearest_or<'a>(
    name: &str,
    names: impl IntoIterator<Item = &'a str>,
    otherwise: impl Into<String>,
) -> String {
    nearest(name, names).map_or_else(
        || otherwise.into(),
        |near| format!("did you mean `{near}`?"),
    )
}

/// Counts the searches for a near name. Each reads all of a target's names, so without a cap a
/// target with many misspellings would take quadratic time.
#[derive(Default)]
pub(crate) struct Searches(Cell<usize>);

impl Searches {
    /// `names`, or none of them once the searches are used up.
    pub(crate) fn among<I: IntoIterator>(
        &self,
        names: I,
    ) -> impl Iterator<Item = I::Item> + use<I> {
        self.0.set(self.0.get() + 1);
        (self.0.get() <= MAX_SEARCHES)
            .then_some(names)
            .into_iter()
            .flatten()
    }
}

/// Edit distance, in which swapping two neighbours is one edit.
fn distance(mut a: &[char], mut b: &[char]) -> usize {
    // A shared start costs no edit, and numbered names are mostly that.
    while let ([x, rest_a @ ..], [y, rest_b @ ..]) = (a, b)
        && x == y
    {
        (a, b) = (rest_a, rest_b);
    }
    let mut rows = vec![(0..=b.len()).collect::<Vec<_>>()];
    for i in 0..a.len() {
        let mut row = vec![i + 1];
        for j in 0..b.len() {
            let mut best =
                (rows[i][j] + usize::from(a[i] != b[j])).min(rows[i][j + 1].min(row[j]) + 1);
            if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                best = best.min(rows[i - 1][j - 1] + 1);
            }
            row.push(best);
        }
        rows.push(row);
    }
    rows[a.len()][b.len()]
}
