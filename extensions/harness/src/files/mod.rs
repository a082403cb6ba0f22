//! Stores of text files, and the tools on them.

pub(crate) mod access;
pub(crate) mod disk;
pub(crate) mod edit;
mod error;
mod in_memory;
pub(crate) mod memory;
mod operations;
mod path;
pub(crate) mod search;
mod store;
mod workspace;

pub use access::FileAccessOptions;
pub use error::{FileError, FileErrorKind};
pub use path::FilePath;
pub use store::{FileEntry, FileStore};
pub use workspace::Workspace;

/// The largest file that is read, written, edited or searched.
const MAX_FILE_BYTES: usize = 4 << 20;
