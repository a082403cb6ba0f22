use std::fmt;

use super::{FileError, FileErrorKind};

const MAX_BYTES: usize = 1024;
const MAX_SEGMENT_BYTES: usize = 255;

/// A path that stays inside a store: relative, with `/` between plain names. The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FilePath(String);

impl FilePath {
    /// Checks a path. `\` counts as `/`, and the empty path is the root.
    ///
    /// # Errors
    /// If it is absolute, has a drive prefix, a `.` or `..` segment or a control character, or is
    /// over 1,024 bytes.
    pub fn new(path: &str) -> Result<Self, FileError> {
        let plain = path.replace('\\', "/");
        let segments: Vec<_> = plain.split('/').filter(|name| !name.is_empty()).collect();
        let rule = if plain.len() > MAX_BYTES {
            "a path is at most 1,024 bytes"
        } else if plain.starts_with('/') {
            "a path must be relative"
        } else if matches!(plain.as_bytes(), [drive, b':', ..] if drive.is_ascii_alphabetic()) {
            "a path cannot have a drive prefix"
        } else if segments.iter().any(|name| matches!(*name, "." | "..")) {
            "a path cannot have `.` or `..` in it"
        } else if plain.contains(char::is_control) {
            "a path cannot have control characters"
        } else if segments.iter().any(|name| name.len() > MAX_SEGMENT_BYTES) {
            "a name is at most 255 bytes"
        } else {
            return Ok(Self(segments.join("/")));
        };
        Err(FileErrorKind::InvalidPath(rule).at(path))
    }

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its names, from the root down.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split_terminator('/')
    }

    pub(crate) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn join(&self, below: &Self) -> Self {
        let segments: Vec<_> = self.segments().chain(below.segments()).collect();
        Self(segments.join("/"))
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
