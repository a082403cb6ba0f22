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
