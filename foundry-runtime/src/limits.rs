//! The limits that hold unless the application sets others.

/// Model calls in one turn.
pub(crate) const MAX_ROUNDS: u32 = 40;
/// Turns in a group chat.
pub(crate) const CHAT_TURNS: u32 = 10;
/// Transfers in one run of a handoff.
pub(crate) const TRANSFERS: u32 = 16;
/// Tasks of one run that go on at once.
pub(crate) const CONCURRENCY: usize = 16;
/// Items in the list that a node runs for.
pub(crate) const MAX_ITEMS: usize = 256;
