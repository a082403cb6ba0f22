//! The checksum that closes every record, in this and every later format.

use std::fmt::Write as _;

const OPENING: &str = r#","crc32":""#;
const CLOSING: &str = r#""}"#;
const DIGITS: usize = 8;

/// Starting from the position makes a record that has moved fail too.
fn crc32(position: u64, body: &str) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(position as u32);
    hasher.update(body.as_bytes());
    hasher.finalize()
}

/// Adds the checksum to a JSON object, as its last field.
pub(super) fn seal(position: u64, mut object: String) -> String {
    object.pop();
    let checksum = crc32(position, &object);
    let _ = write!(object, "{OPENING}{checksum:08x}{CLOSING}");
    object
}

fn split(data: &str) -> Option<(&str, u32)> {
    let rest = data.strip_suffix(CLOSING)?;
    let (rest, digits) = rest.split_at_checked(rest.len().checked_sub(DIGITS)?)?;
    let is_as_written = digits
        .bytes()
        .all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
    let body = rest.strip_suffix(OPENING).filter(|_| is_as_written)?;
    Some((body, u32::from_str_radix(digits, 16).ok()?))
}

/// The checksum that the record claims.
pub(super) fn checksum(data: &str) -> Option<u32> {
    split(data).map(|(_, checksum)| checksum)
}

pub(super) fn is_intact(position: u64, data: &str) -> bool {
    split(data).is_some_and(|(body, checksum)| crc32(position, body) == checksum)
}
