/// 128 bits from the system's generator, as text. Whoever knows an approval's id can answer it.
///
/// # Panics
/// If the system has no generator, as the standard library's hash maps would have already.
pub(crate) fn id() -> String {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).expect("the system gives random bytes");
    let mut text = String::with_capacity(32);
    for nibble in bytes.into_iter().flat_map(|byte| [byte >> 4, byte & 15]) {
        text.push(char::from(b"0123456789abcdef"[usize::from(nibble)]));
    }
    text
}
