//! The names that providers accept for tools and schemas.

const MAX_LENGTH: usize = 64;

pub(crate) const RULE: &str = "1 to 64 of A-Z, a-z, 0-9, `_` and `-`";

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

pub(crate) fn is_acceptable(name: &str) -> bool {
    (1..=MAX_LENGTH).contains(&name.len()) && name.chars().all(is_allowed)
}

/// The nearest name that providers accept.
pub(crate) fn acceptable(name: &str) -> String {
    let replaced = name.chars().map(|c| if is_allowed(c) { c } else { '_' });
    let name: String = replaced.take(MAX_LENGTH).collect();
    if name.is_empty() {
        "_".to_owned()
    } else {
        name
    }
}

pub(crate) fn handoff_tool(agent: &str) -> String {
    format!("handoff_to_{agent}")
}

/// Names in backticks, for an error message.
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() {
        "none".to_owned()
    } else {
        quoted.join(", ")
    }
}

/// The one of `known` that `name` is most likely a slip for.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = Some(fold(name)).filter(|wanted| wanted.len() <= 2 * MAX_LENGTH)?;
    let most = (wanted.len() / 3).max(1);
    let others = known.into_iter().filter(|other| *other != name);
    let scored = others.map(|other| (distance(&wanted, &fold(other)), other));
    let (_, near) = scored.filter(|(edits, _)| *edits <= most).min()?;
    Some(near)
}

/// Whether at most one edit, and changes of case, turn one name into the other.
pub(crate) fn is_slip(a: &str, b: &str) -> bool {
    a.len().abs_diff(b.len()) <= 1 && distance(&fold(a), &fold(b)) <= 1
}

fn fold(name: &str) -> Vec<char> {
    name.to_lowercase().chars().collect()
}

/// Help for a `name` that is none of `known`: the nearest, or else all of them.
pub(crate) fn guess<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: std::collections::BTreeSet<_> = known.into_iter().collect();
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "add it, or remove what names it".to_owned(),
        None => format!("add it, or name one of {}", list(known)),
    }
}

/// Edit distance, in which swapping two neighbours is one edit.
fn distance(a: &[char], b: &[char]) -> usize {
    let mut rows = vec![(0..=b.len()).collect::<Vec<_>>()];
    for i in 0..a.len() {
        let mut row = vec![i + 1];
        for j in 0..b.len() {
            let replaced = rows[i][j] + usize::from(a[i] != b[j]);
            let mut best = replaced.min(rows[i][j + 1].min(row[j]) + 1);
            if i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                best = best.min(rows[i - 1][j - 1] + 1);
            }
            row.push(best);
        }
        rows.push(row);
    }
    rows[a.len()][b.len()]
}
