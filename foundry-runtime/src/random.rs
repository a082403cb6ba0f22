use std::fmt::Write as _;

/// 128 bits from the system's generator, as text. Whoever knows an approval's id can answer it.
///
/// # Panics
/// If the system has no generator, as the standard library's hash maps would have already.
pub(crate) fn id() -> String {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).expect("the system gives random bytes");
    let mut text = String::with_capacity(32);
    let _ = write!(text, "{:032x}", u128::from_le_bytes(bytes));
    text
}
