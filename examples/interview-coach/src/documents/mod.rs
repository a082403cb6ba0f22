//! Attached files. Each is read when it arrives, so that its sender learns at once if it cannot be.

mod markitdown;
mod reading;
pub(crate) mod uploads;

pub(crate) use markitdown::MarkItDown;
pub(crate) use uploads::Documents;

pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;

pub(crate) const NO_CONVERTER: &str = "MarkItDown is not available, so only .txt and .md files can \
    be read. Paste the text of any other.";
