//! Names, which as in Semantic Kernel match in any letter case.

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// The items with exactly this name or, failing that, with it in another letter case.
pub(crate) fn matching<T>(
    name: &str,
    items: impl IntoIterator<Item = T>,
    name_of: impl Fn(&T) -> &str,
) -> Vec<T> {
    let similar = items
        .into_iter()
        .filter(|item| name_of(item).eq_ignore_ascii_case(name));
    let (exact, rest): (Vec<_>, _) = similar.partition(|item| name_of(item) == name);
    if exact.is_empty() { rest } else { exact }
}
