//! Recording model calls to a file, and answering from it.

mod book;
mod client;
mod disk;
mod error;
mod format;
mod masks;
mod miss;
mod mode;
mod places;
mod recording;
mod reply;
mod search;
mod search_tool;
mod seen;
mod tape;

pub use client::ReplayClient;
pub use error::ReplayError;
pub use mode::ReplayMode;
pub use recording::Recording;
